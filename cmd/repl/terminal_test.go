//go:build unix

package main

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"
)

const (
	ctrlC, ctrlD, ctrlR = "\x03", "\x04", "\x12"
	left, home          = "\x1b[D", "\x1b[H"
)

func TestEntryOverSeveralLines(t *testing.T) {
	c := prompt(t)
	c.press("func double(n int) int {\r")
	c.await(`\{\n \.\.\.$`)
	c.press("return 2 * n\r")
	c.await(`\.\.\.     return 2 \* n\n`)
	c.press("}\r")
	c.await(`\n \.\.\. \}\n\[2\]>$`)
	c.press("dou\t(21)\r")
	c.await(`double\(21\)\n42\n\[3\]>$`)
	c.press(ctrlD)
	if status := c.exit(); status != 0 || !strings.HasSuffix(c.sent(), "\x1b[?2004l\x1b[?25h") {
		t.Errorf("status %d; the last bytes were %q", status, c.sent()[len(c.sent())-30:])
	}
}

func TestFirstSinkSaysWhatRunsIt(t *testing.T) {
	c := prompt(t)
	c.enter("env.FromData(1).Print()")
	c.await(`env.Execute\(\) runs it\n\[2\]>$`)
	c.enter("env.FromData(2).Print()")
	c.await(`\(2\).Print\(\)\n\[3\]>$`)
}

func TestPastedProgramKeepsItsTabs(t *testing.T) {
	const source = "func f() string {\r\tstr\t:= `a\tb\r\tc`\r\treturn str\r}\rf()\r"
	for _, keys := range []string{"\x1b[200~" + source + "\x1b[201~\r", source} {
		c := prompt(t)
		c.press(keys)
		c.await(regexp.QuoteMeta(`"a\tb\n\tc"`))
	}
}

func TestHistoryOutlivesTheSession(t *testing.T) {
	path := filepath.Join(t.TempDir(), "history")
	c := prompt(t, "RUNNEL_HISTORY="+path)
	c.enter("max(\n\t6*7,\n)")
	c.enter("1 + 1")
	c.await(`\n2\n\[3\]>$`)
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Fatalf("history file: %v, %v", info, err)
	}
	c = prompt(t, "RUNNEL_HISTORY="+path)
	c.press(ctrlR + "6*")
	c.await(`max\(\n.*6\*7,\n.*\)\nsearch: 6\*$`)
	c.press("\r")
	c.await(`\)\n42\n\[2\]>$`)
}

func TestCursorCountsColumns(t *testing.T) {
	c := prompt(t)
	c.press(`"한글👩‍💻`)
	c.awaitCursor(len(`[1]> "`) + 6)
	c.press(left + left)
	c.awaitCursor(len(`[1]> "`) + 2)
}

func TestColour(t *testing.T) {
	colour := regexp.MustCompile("\x1b\\[[0-9;]*m")
	for env, want := range map[string]bool{"NO_COLOR=": true, "NO_COLOR=1": false} {
		c := prompt(t, env)
		c.enter(`for range 2 { _ = "a" + missing }`)
		c.await(`cell 1:1:25: undefined: missing`)
		if got := colour.MatchString(c.sent()); got != want {
			t.Errorf("%s: coloured = %v", env, got)
		}
	}
}

func TestControlCharactersNeverReachTheTerminal(t *testing.T) {
	const source = `title := "\x1b]0;x\a"
fmt.Println(title)
fmt.Fprintln(os.Stdout, title)
log.Print(title)
env.FromData(title).Print()
env.Execute()
env.FromData(title).CollectAsync()`
	c := prompt(t)
	c.enter(source)
	c.enter("panic(title)")
	c.await(`\[3\]>$`)
	script := open(t, program(t, "run", write(t, "a.cells", source+"\n// %%\npanic(title)")))
	script.exit()
	for _, sent := range []string{c.sent(), script.sent()} {
		if strings.Contains(sent, "\x1b]") || strings.Contains(sent, "\a") || strings.Count(sent, `\x1b]0;x\a`) < 6 {
			t.Errorf("the terminal got %q", sent)
		}
	}
}

func TestInterruptKeepsTheSession(t *testing.T) {
	c := prompt(t)
	c.enter("n := 7")
	for i, blocked := range []string{"for {}", "time.Sleep(time.Hour)", "<-make(chan int)", "fmt.Scanln()", "os.Stdin.Fd(); fmt.Scanln()"} {
		c.enter(fmt.Sprintf("fmt.Println(\"begun\", %d); %s", i, blocked))
		c.await(fmt.Sprintf("begun %d", i))
		time.Sleep(20 * time.Millisecond) // either order is right, but this makes it likely to be blocked
		c.press(ctrlC)
		c.await(fmt.Sprintf(`interrupted\n\[%d\]>$`, i+3))
	}
	c.enter("n")
	c.await(`\n7\n`)
}

func TestCellReadsTheKeyboard(t *testing.T) {
	c := prompt(t)
	c.enter(`var name string; fmt.Print("name? "); fmt.Scanln(&name); rest, err := io.ReadAll(os.Stdin); fmt.Printf("%s %q %v", name, rest, err)`)
	c.await(`\nname\?$`)
	c.press("Ada\rmore\r" + ctrlD)
	c.await(`name\? Ada\nmore\n\nAda "more\\n" <nil>\n\[2\]>$`)
}

func TestBackgroundOutputLeavesTheEntryAlone(t *testing.T) {
	source, lines := socket(t)
	c := prompt(t)
	c.enter(source + ".Print(); env.ExecuteAsync()")
	c.press("unfinished(")
	c.await(`\[2\]> unfinished\($`)
	lines() <- "from the job"
	if text := c.await(`\nfrom the job\n\[2\]> unfinished\($`); strings.Count(text, "unfinished") != 1 {
		t.Errorf("a stale entry remains:\n%s", text)
	}
}

// socket returns the code of a source, and a function that waits for it to connect and then sends it lines.
func socket(t *testing.T) (string, func() chan<- string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	return fmt.Sprintf(`env.SocketTextStream("127.0.0.1", %d)`, listener.Addr().(*net.TCPAddr).Port), func() chan<- string {
		lines := make(chan string, 100)
		t.Cleanup(func() { close(lines) })
		go func() {
			if conn, err := listener.Accept(); err == nil {
				for line := range lines {
					_, _ = fmt.Fprintln(conn, line)
				}
				_ = conn.Close()
			}
		}()
		return lines
	}
}

func TestLiveWordCount(t *testing.T) {
	source, connect := socket(t)
	c := prompt(t)
	c.enter(`type Word struct { Text string; Count int }
counts := ` + source + `.
	FlatMap(func(line string, emit func(Word)) { for _, w := range strings.Fields(line) { emit(Word{w, 1}) } }).
	KeyBy("Text").Sum("Count")`)
	c.enter("counts.CollectAsync()")
	lines := connect()
	lines <- "to be or"
	c.await(`to +│ +1 │\n│ be +│ +1 │\n│ or +│ +1 │\n└.*\njob 1 · running`)
	lines <- "not to be"
	if text := c.await(`to +│ +2 │\n│ be +│ +2 │\n│ or +│ +1 │\n│ not +│ +1 │\n└`); strings.Count(text, "┌") != 1 {
		t.Errorf("the table was not redrawn in place:\n%s", text)
	}

	c.press(" ")
	c.await(`paused`)
	lines <- "to"
	c.press("b")
	c.await(`background.*\n\[3\]>$`)
	c.enter(":show 1")
	c.await(`(?s)to +│ +3 │.*Ctrl-C stop$`)
	c.press(ctrlC)
	c.await(`(?s)job 1 · cancelled.*\n\[4\]>$`)
	c.enter("counts")
	c.await(`(?s)\[4\]> counts\n.*Word.*\[5\]>$`)
}

func TestTallTableFitsScrollsAndResizes(t *testing.T) {
	source, connect := socket(t)
	c := prompt(t)
	c.enter(source + ".CollectAsync()")
	lines := connect()
	for i := range 100 {
		lines <- fmt.Sprintf("row%d", i)
	}
	c.await(`(?s)┌.*row99 │\n└.*rows \d+–100 of 100.*Ctrl-C stop$`)
	c.press(home)
	c.await(`(?s)┌.*│ row0 .*rows 1–\d+ of 100.*paused`)
	c.resize(60, 14)
	c.await(`(?s)┌.*│ row0 .*rows 1–[2-9] of 100.*paused`)
	c.press(" ")
	if text := c.await(`(?s)row99 │.*Space pause.*stop$`); strings.Count(text, "┌") != 1 {
		t.Errorf("stale rows remain:\n%s", text)
	}
}

func TestBackgroundFailureIsReportedOnce(t *testing.T) {
	source, connect := socket(t)
	c := prompt(t)
	c.enter(source + ".Map(strconv.Atoi).CollectAsync()")
	c.await(`Ctrl-C stop$`)
	c.press("\r")
	c.await(`\[2\]>$`)
	connect() <- "twelve"
	c.await(`(?s)job 1 failed.*twelve.*\[2\]>$`)
	c.enter("6 * 7")
	if text := c.await(`42\n\[3\]>$`); strings.Count(text, "job 1 failed") != 1 {
		t.Errorf("the screen is:\n%s", text)
	}
}

func TestTerminationRestoresTheTerminal(t *testing.T) {
	c := prompt(t)
	c.enter("env.FromSequence(0, math.MaxInt64).CollectAsync()")
	c.await(`Ctrl-C stop$`)
	if err := c.cmd.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	if c.exit(); !strings.HasSuffix(c.sent(), "\x1b[?25h") {
		t.Errorf("the cursor stays hidden")
	}
}

func BenchmarkStartToPrompt(b *testing.B) {
	for b.Loop() {
		c := prompt(b)
		b.StopTimer()
		c.kill()
		b.StartTimer()
	}
}

func BenchmarkKeyedJobFromEnterToResult(b *testing.B) {
	c := prompt(b)
	c.enter("type Word struct { Text string; Count int }")
	c.await(`\[2\]>$`)
	for next := 3; b.Loop(); next++ {
		c.enter(`env.FromData("a", "b", "a").Map(func(s string) Word { return Word{s, 1} }).KeyBy("Text").Sum("Count").CollectAsync()`)
		done := fmt.Sprintf("[%d]> ", next)
		c.until(done, func() bool { return strings.Contains(c.screen.String(), done) })
	}
	c.await(`│ a +│ +2 │`)
}
