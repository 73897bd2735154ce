package main

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

const (
	asProgram = "RUNNEL_TEST_AS_PROGRAM"
	patience  = time.Minute
)

// TestMain lets the test binary stand in for the program.
func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		main()
	}
	os.Exit(m.Run())
}

func program(t testing.TB, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, os.Args[0], args...)
	cmd.Env = append(os.Environ(), asProgram+"=1", "TERM=xterm", "NO_COLOR=", "RUNNEL_HISTORY=", "TZ=UTC", "GORACE=atexit_sleep_ms=0 halt_on_error=1")
	return cmd
}

func write(t testing.TB, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestWithoutTerminal(t *testing.T) {
	const failing = "fmt.Println(1)\n// %%\n\nmissing\n// %%\nfmt.Println(3)"
	const mainFirst = "// Doc.\npackage main\n\nimport \"fmt\"\n\nfunc main() {\n\tfmt.Println(f())\n}\n\n// Later.\nfunc f() int { return 42 }\n\n"
	const failsUnseen = "env.FromData(`x`).Map(strconv.Atoi).Print()\njob, _ := env.ExecuteAsync()\n_ = <-job.Done()"
	const endless = `env.AddSource(func(ctx engine.Context, emit func(string)) error { emit("seen"); <-ctx.Done(); return nil })`
	for _, c := range []struct {
		name           string
		args           []string // FILE stands for a file that holds input
		input          string
		stdout, stderr string // patterns for the whole of each
		status         int
	}{
		{name: "piped", input: "\ufefffunc f() int {\r\n\treturn 42\r\n}\r\n\r\nf()\r\n:type f", stdout: `42\nfunc\(\) int\n`},
		{name: "piped goes on after an error", input: "missing\n1 + 1\n", stdout: `2\n`, stderr: `cell 1:1:1: undefined: missing\n.*`, status: 1},
		{name: "piped input ends mid-entry", input: "func f() {\n", stderr: `cell 1:.*`, status: 1},
		{name: "data passes unchanged", input: `fmt.Print("a\x1b\r"); os.Stdout.WriteString("b"); fmt.Print("c")`, stdout: "a\x1b\rbc"},
		{name: "stops at a failure", args: []string{"run", "FILE"}, input: failing, stdout: `1\n`, stderr: `cell 2:2:1: undefined: missing\n.*input:3\)\n`, status: 1},
		{name: "keeps going", args: []string{"run", "FILE", "--keep-going", "--compile=never"}, input: failing, stdout: `1\n3\n`, stderr: `cell 2.*`, status: 1},
		{
			name: "bounded table", args: []string{"run", "FILE"}, input: "env.FromSequence(1, 5000).CollectAsync()\n// %%\n\"after\"",
			stdout: `┌[^┌]* 5000 │\n└[─]*┘\n.*4,000 earlier rows left out\n"after"\n`, stderr: `job 1 · finished · 5,000 rows[^\n]*\n`,
		},
		{
			name: "endless table", args: []string{"run", "FILE"}, input: endless + ".CollectAsync()\n// %%\n\"after\"",
			stdout: `"after"\n┌[^┌]*┘\n`, stderr: `job 1 · cancel[^\n]*\njob 1 was cut short[^\n]*\n`,
		},
		{
			name: "a function said to end", args: []string{"run", "FILE"}, input: "env.AddSource(func(emit func(int)) { for i := range 3 { time.Sleep(400 * time.Millisecond); emit(i) } }, engine.Bounded()).CollectAsync()",
			stdout: `┌[^┌]* 2 │\n└[─]*┘\n`, stderr: `job 1 · finished · 3 rows[^\n]*\n`,
		},
		{
			name: "a channel said to end", input: "c := make(chan int)\ngo func() { time.Sleep(time.Second); c <- 7; close(c) }()\nenv.FromCollection(c, engine.Bounded()).CollectAsync()",
			stdout: `┌[^┌]* 7 │\n└[─]*┘\n`, stderr: `job 1 · finished · 1 row[^\n]*\n`,
		},
		{
			name: "a goroutine's panic", args: []string{"run", "FILE"}, input: "var wg sync.WaitGroup\nwg.Go(func() { panic(`no`) })\nwg.Wait()\n// %%\n42",
			stdout: `42\n`, stderr: `cell 1:2:\d+: panic: no\n.*`, status: 1,
		},
		{
			name: "a goroutine's panic as the script ends", args: []string{"run", "FILE"},
			input:  "done := make(chan int)\ngo func() { defer time.Sleep(100 * time.Millisecond); defer close(done); panic(`no`) }()\n_ = <-done",
			stderr: `cell 1:2:\d+: panic: no\n.*`, status: 1,
		},
		{name: "a job's failure that the cell deals with", input: "env.FromData(`x`).Map(strconv.Atoi).Print()\nif _, err := env.Execute(); err != nil { fmt.Println(`expected`) }", stdout: `expected\n`, stderr: `job 1 failed.*`},
		{name: "a job's failure that a later cell deals with", input: failsUnseen + "\nif job.Err() != nil { fmt.Println(`expected`) }", stdout: `expected\n`, stderr: `job 1 failed.*`},
		{name: "a job's failure that nothing deals with", args: []string{"run", "FILE"}, input: failsUnseen + "\n// %%\n42", stdout: `42\n`, stderr: `job 1 failed.*`, status: 1},
		{name: "job without a table is cut short", input: endless + ".AddSink(func(string) {})\n_, _ = env.ExecuteAsync()", stderr: `job 1 was cut short[^\n]*\n`},
		{
			name: "waits for a bounded job", args: []string{"run", "FILE"}, stdout: `2\n`,
			input: "env.FromData(2).Map(func(n int) int { time.Sleep(time.Second); return n }).Print()\n_, _ = env.ExecuteAsync()",
		},
		{
			name: "a bounded job fails after the last cell", args: []string{"run", "FILE"}, stderr: `job 1 failed.*late.*`, status: 1,
			input: "env.FromData(2).AddSink(func(int) { time.Sleep(time.Second); panic(`late`) })\n_, _ = env.ExecuteAsync()",
		},
		{name: "does not wait for unread results", input: "unread := env.FromSequence(1, 1e6).CollectAsync()", stderr: `job 1 was cut short[^\n]*\n`},
		{name: "a sink that is never executed", args: []string{"run", "FILE"}, input: "_ = env.FromData(1).Print()", stderr: `Print: cell 1:1: this sink was never executed[^\n]*\n`},
		{
			name: "status lines", input: "env.SetParallelism(1)\nenv.FromData(7).Print()\nenv.Execute()\nenv.FromData(8).Print()\nenv.ExecuteAsync()",
			stdout: `7\n8\n`, stderr: `job [^\n]*finished in.*job 2 .*`,
		},
		{
			name: "accumulators are results", args: []string{"run", "FILE"}, stdout: `┌.*seen.*┘\n`, stderr: `job [^\n]*finished in[^\n]*\n`,
			input: "env.FromData(1).AddSink(func(ctx engine.Context, n int) { ctx.IntCounter(`seen`).Add(n) })\nenv.Execute()",
		},
		{name: "a cell has no arguments", args: []string{"run", "FILE"}, input: "len(os.Args)", stdout: `1\n`},
		{name: "println of references", input: "println((*int)(nil), []int(nil), error(nil), 1.5)", stderr: `0x0 \[0/0\]0x0 \(0x0,0x0\) 1.5\n`},
		{name: "piped program", input: mainFirst + "f() + 1", stdout: `42\n43\n`},
		{name: "piped program ends at a separator", input: mainFirst + "// %%\nfunc f() int { return 7 }\nf()\n", stdout: `42\n7\n`},
		{
			name: "failed table", args: []string{"run", "FILE"}, input: "env.FromData(\"x\").Map(strconv.Atoi).CollectAsync()\n// %%\n\"after\"",
			stdout: `┌.*┘\n`, stderr: `job 1 · failed.*invalid syntax.*`, status: 1,
		},
		{name: "missing file", args: []string{"run", "no-such.cells"}, stderr: `runnel: open no-such.cells: [^\n]*\n`, status: 1},
		{name: "no file", args: []string{"run"}, stderr: `runnel: run takes 1 argument, not 0\n.*`, status: 2},
		{name: "bad mode", args: []string{"--compile=soon"}, stderr: `.*want auto, always or never.*`, status: 2},
		{name: "unknown subcommand", args: []string{"walk"}, stderr: `runnel: unexpected "walk".*`, status: 2},
		{name: "help", args: []string{"--help"}, stdout: `Usage:.*runnel run.*`},
	} {
		t.Run(c.name, func(t *testing.T) {
			cmd := program(t, c.args...)
			if len(c.args) > 1 && c.args[1] == "FILE" {
				cmd.Args[2] = write(t, "input", c.input)
			} else {
				cmd.Stdin = strings.NewReader(c.input)
			}
			var stdout, stderr strings.Builder
			cmd.Stdout, cmd.Stderr = &stdout, &stderr
			_ = cmd.Run()
			whole := func(pattern, text string) bool { return regexp.MustCompile(`(?s)^` + pattern + `$`).MatchString(text) }
			if status := cmd.ProcessState.ExitCode(); status != c.status || !whole(c.stdout, stdout.String()) || !whole(c.stderr, stderr.String()) {
				t.Errorf("status %d\nstdout:\n%.2000s\nstderr:\n%s", status, &stdout, &stderr)
			}
		})
	}
}
