package interp

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"

	"github.com/runnel-go/runnel/engine/oracle"
)

var updateExports = flag.Bool("update-exports", false, "rewrite the main.go and message sections of testdata/export")

// TestExport runs the sessions in testdata/export. Their sections are:
//
//	cell [ID]        a cell that must succeed
//	failing          one that must fail
//	export [STREAM]  what the command says; if it is an error, nothing may be written
//	main.go          the program, if it is worth reading
//	stdout           what the program prints
//	same             the program prints what the cell before the export printed
func TestExport(t *testing.T) {
	eachArchive(t, "testdata/export/*.txtar", func(t *testing.T, path string, archive *txtar.Archive) {
		s := newSession(t, Options{Compile: CompileNever})
		var dir, printed string
		for i, section := range archive.Files {
			got, want := "", string(section.Data)
			switch kind, argument, _ := strings.Cut(section.Name, " "); kind {
			case "cell":
				printed = mustRun(t, s, argument, want).String()
				continue
			case "failing":
				if s.Run(t.Context(), Cell{Source: want, Output: &transcript{}}) == nil {
					t.Fatalf("no error from %s", want)
				}
				continue
			case "export":
				dir = filepath.Join(t.TempDir(), "my job")
				got = tryExport(t, s, dir, argument)
			case "main.go":
				text, _ := os.ReadFile(filepath.Join(dir, "main.go"))
				got = string(text)
			case "stdout":
				got = runExported(t, dir)
			case "same":
				if got, want = runExported(t, dir), printed; want == "" {
					t.Error("the session printed nothing")
				}
			default:
				t.Fatalf("unknown section %s", section.Name)
			}
			if *updateExports && section.Name != "same" && section.Name != "stdout" {
				archive.Files[i].Data = []byte(got)
			} else if got != want {
				t.Errorf("section %d, %s:\n%s\nwant:\n%s", i+1, section.Name, got, want)
			}
		}
		if *updateExports {
			if err := os.WriteFile(path, txtar.Format(archive), 0o600); err != nil {
				t.Fatal(err)
			}
		}
	})
}

func tryExport(t *testing.T, s *Session, dir, stream string) string {
	out := &transcript{}
	if err := s.Run(t.Context(), Cell{Source: fmt.Sprintf(":export %q %s", dir, stream), Output: out, Unrecorded: true}); err != nil {
		if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("a refused export made its folder: %v", err)
		}
		_, message, _ := strings.Cut(err.Error(), ":export: ")
		return "error: " + message + "\n"
	}
	return strings.ReplaceAll(out.String(), dir, "DIR")
}

// runExported builds and vets a module without the network, and returns what it prints.
func runExported(t *testing.T, dir string) string {
	t.Helper()
	if _, err := os.Stat(dir); err != nil {
		t.Error("nothing was exported")
		return ""
	}
	var stdout, stderr bytes.Buffer
	for _, args := range [][]string{{"go", "build", "-trimpath", "-ldflags=-w", "-o", "job"}, {"go", "vet", "-trimpath", "."}, {"./job"}} {
		cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
		cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = dir, append(os.Environ(), "GOPROXY=off", "GOWORK=off", "GOFLAGS="), &stdout, &stderr
		if err := cmd.Run(); err != nil {
			t.Fatalf("%v: %v\n%s", args, err, &stderr)
		}
	}
	return stdout.String()
}

func TestExportKeepsAFolderThatIsInUse(t *testing.T) {
	s, dir := newSession(t, Options{Compile: CompileNever}), t.TempDir()
	mustRun(t, s, "", "env.FromData(1).Print()")
	mine := filepath.Join(dir, "main.go")
	if err := os.WriteFile(mine, []byte("mine"), 0o600); err != nil {
		t.Fatal(err)
	}
	err := s.Run(t.Context(), Cell{Source: fmt.Sprintf(":export %q", dir), Output: &transcript{}})
	entries, _ := os.ReadDir(dir)
	if text, _ := os.ReadFile(mine); err == nil || !strings.Contains(err.Error(), "is not empty") || string(text) != "mine" || len(entries) != 1 {
		t.Errorf("error %v, main.go %q, %d files", err, text, len(entries))
	}
}

func TestExportedJobsGiveFlinksAnswers(t *testing.T) {
	cases, err := oracle.Load("../engine/testdata/oracle")
	if err != nil {
		t.Fatal(err)
	}
	s, dir := newSession(t, Options{Compile: CompileNever}), t.TempDir()
	mustRun(t, s, "", oracle.Source)
	mustRun(t, s, "", "type Case struct { name string; parallelism int; input []string; dir string; files []string }\nvar cases []Case")
	for _, c := range cases {
		files := t.TempDir()
		if err := c.WriteFiles(files); err != nil {
			t.Fatal(err)
		}
		mustRun(t, s, "", fmt.Sprintf("cases = append(cases, Case{%q, %d, %#v, %q, %#v})", c.Name, c.Parallelism, c.Input, files, c.Files))
	}
	mustRun(t, s, "", `for _, c := range cases {
		lines, err := Run(c.name, engine.CreateLocalEnvironment().SetParallelism(c.parallelism), c.input, c.dir, c.files)
		if err != nil { panic(err) }
		for _, line := range lines { fmt.Println(line) }
		fmt.Println("end of case")
	}`)
	mustRun(t, s, "", fmt.Sprintf(":export %q", dir))
	outputs := strings.Split(runExported(t, dir), "end of case\n")
	if len(outputs) != len(cases)+1 {
		t.Fatalf("%d outputs for %d cases", len(outputs)-1, len(cases))
	}
	for i, c := range cases {
		if err := c.Check(strings.FieldsFunc(outputs[i], func(r rune) bool { return r == '\n' })); err != nil {
			t.Error(err)
		}
	}
}

func TestExportLeavesOutOnlyTheSinksThatARerunWithdrew(t *testing.T) {
	s, dir := newSession(t, Options{Compile: CompileNever}), t.TempDir()
	script := filepath.Join(t.TempDir(), "sinks.go")
	if err := os.WriteFile(script, []byte(`env.FromData("loaded").Print()`), 0o600); err != nil {
		t.Fatal(err)
	}
	mustRun(t, s, "", `env.FromData("from a console").Print()`)
	mustRun(t, s, "a", fmt.Sprintf(":load %q", script))
	mustRun(t, s, "a", fmt.Sprintf(":load %q", script))
	mustRun(t, s, "", fmt.Sprintf(":export %q", dir))
	text, err := os.ReadFile(filepath.Join(dir, "main.go"))
	if program := string(text); strings.Count(program, `"from a console"`) != 1 || strings.Count(program, `"loaded"`) != 1 {
		t.Errorf("error %v, main.go:\n%s", err, program)
	}
}
