package interp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"golang.org/x/tools/txtar"

	"github.com/runnel-go/runnel/display"
)

// A transcript is an Output that writes down everything.
type transcript struct {
	mu      sync.Mutex
	text    strings.Builder
	input   []string
	watched chan *Job // if set, Watch sends the job and waits for its end
}

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(p)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}

func (t *transcript) Stdout() io.Writer { return t }
func (t *transcript) Stderr() io.Writer { return t }
func (t *transcript) Report(err error)  { _, _ = fmt.Fprintf(t, "reported: %v\n", err) }

func (t *transcript) Show(view display.View) {
	_, _ = io.WriteString(t, display.Render(view, display.Layout{}))
}

func (t *transcript) Watch(ctx context.Context, job *Job, _ bool) {
	if t.watched != nil {
		t.watched <- job
		<-job.Done()
	}
	if job.Await(ctx, 0); job.Ended() {
		t.Show(job.Snapshot().Frame(ctx, display.Viewport{}))
	}
}

func (t *transcript) ReadLine(context.Context) (line string, err error) {
	if len(t.input) == 0 {
		return "", io.EOF
	}
	line, t.input = t.input[0], t.input[1:]
	return line, nil
}

func newSession(t testing.TB, options Options) *Session {
	s, err := New(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

// mustRun returns what a cell showed.
func mustRun(t testing.TB, s *Session, id, source string) *transcript {
	t.Helper()
	out := &transcript{}
	if err := s.Run(t.Context(), Cell{ID: id, Source: source, Output: out}); err != nil {
		t.Fatalf("%s: %v", source, err)
	}
	return out
}

// eachArchive runs a subtest for each file that pattern matches.
func eachArchive(t *testing.T, pattern string, test func(t *testing.T, path string, archive *txtar.Archive)) {
	paths, _ := filepath.Glob(pattern)
	if len(paths) == 0 {
		t.Fatal("no test data")
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			archive, err := txtar.ParseFile(path)
			if err != nil {
				t.Fatal(err)
			}
			test(t, path, archive)
		})
	}
}

// TestTranscripts runs the sessions in testdata. Each "cell" section may be
// followed by a "want" section, in which "*" matches any text on one line and
// "..." any text at all. Other sections are files.
func TestTranscripts(t *testing.T) {
	eachArchive(t, "testdata/*.txtar", func(t *testing.T, _ string, archive *txtar.Archive) {
		t.Chdir(t.TempDir())
		s := newSession(t, Options{Compile: CompileNever})
		for i, section := range archive.Files {
			switch section.Name {
			case "want":
			case "cell":
				want := ""
				if next := archive.Files[min(i+1, len(archive.Files)-1)]; next.Name == "want" {
					want = string(next.Data)
				}
				checkCell(t, s, string(section.Data), want)
			default:
				if err := os.WriteFile(section.Name, section.Data, 0o600); err != nil {
					t.Fatal(err)
				}
			}
		}
	})
}

func checkCell(t *testing.T, s *Session, source, want string) {
	out := &transcript{}
	if err := s.Run(t.Context(), Cell{Source: source, Output: out}); err != nil {
		_, _ = fmt.Fprintf(out, "error: %v\n", err)
	}
	pattern := strings.NewReplacer(`\.\.\.`+"\n", `(?s:.*)`, `\*`, `.*`).Replace(regexp.QuoteMeta(want))
	if !regexp.MustCompile("^" + pattern + "$").MatchString(out.String()) {
		t.Errorf("cell:\n%sgot:\n%swant:\n%s", source, out, want)
	}
}

const endless = `env.AddSource(func(ctx engine.Context, emit func(int)) error { emit(1); <-ctx.Done(); return nil })`

func TestRerunReplacesJobsAndSinks(t *testing.T) {
	s := newSession(t, Options{})
	mustRun(t, s, "a", endless+".CollectAsync(); _ = 0")
	mustRun(t, s, "b", endless+".CollectAsync(); _ = 0")
	mustRun(t, s, "a", endless+".CollectAsync(); _ = 0")
	if jobs := s.Jobs(); len(jobs) != 3 || !jobs[0].Ended() || jobs[1].Ended() || jobs[2].Ended() {
		t.Errorf("jobs: %s", mustRun(t, s, "", ":jobs"))
	}
	mustRun(t, s, "c", `env.FromData("old").Print()`)
	mustRun(t, s, "c", `env.FromData("new").Print()`)
	if got := mustRun(t, s, "d", "_, _ = env.Execute()").String(); got != "new\n" {
		t.Errorf("printed %q", got)
	}
}

func TestBackgroundJobSpeaksToItsOwnCell(t *testing.T) {
	s := newSession(t, Options{})
	first := mustRun(t, s, "", `words := make(chan string)
env.FromCollection(words).AddSink(func(w string) { fmt.Println("got", w); panic("boom") })
_, _ = env.ExecuteAsync()`)
	second := mustRun(t, s, "", `words <- "a"; close(words)`)
	<-s.Jobs()[0].Done()
	s.Jobs()[0].settle()
	if got := first.String(); !strings.HasPrefix(got, "got a\nreported: job 1 failed") || strings.Count(got, "reported") != 1 || second.String() != "" {
		t.Errorf("the first cell got %q and the second %q", got, second)
	}
}

func TestInterruptingAWatchCancelsTheJob(t *testing.T) {
	s := newSession(t, Options{})
	ctx, interrupt := context.WithCancel(t.Context())
	out := &transcript{watched: make(chan *Job)}
	go func() { <-out.watched; interrupt() }()
	if err := s.Run(ctx, Cell{Source: endless + ".CollectAsync()", Output: out}); !errors.Is(err, ErrInterrupted) || !s.Jobs()[0].Ended() {
		t.Errorf("error %v after %s", err, out)
	}
}

func TestCapturedFilesKeepTheirOrder(t *testing.T) {
	s := newSession(t, Options{CaptureOutput: true, MergeOutput: true})
	got := mustRun(t, s, "", `for range 200 { fmt.Print("a"); os.Stdout.WriteString("b"); fmt.Print("c"); os.Stderr.WriteString("d") }
os.Stdout.Write(bytes.Repeat([]byte("e"), 200_000))
42`)
	if want := strings.Repeat("abcd", 200) + strings.Repeat("e", 200_000) + "42\n"; got.String() != want {
		t.Errorf("got %d bytes, want %d: %.820s", len(got.String()), len(want), got)
	}
}

func TestCapturedInputIsAskedForOnlyWhenRead(t *testing.T) {
	s := newSession(t, Options{CaptureInput: true})
	out := &transcript{input: []string{"one", "two"}}
	for _, source := range []string{"var w string; _, _ = fmt.Scanln(&w); w", "time.Sleep(100 * time.Millisecond)", "all, err := io.ReadAll(os.Stdin); fmt.Print(string(all), err)", "again, _ := io.ReadAll(os.Stdin); string(again)"} {
		if strings.HasPrefix(source, "again") {
			out.input = []string{"three"}
		}
		if err := s.Run(t.Context(), Cell{Source: source, Output: out}); err != nil {
			t.Fatal(err)
		}
	}
	if want := "\"one\"\ntwo\n<nil>\"three\\n\"\n"; out.String() != want {
		t.Errorf("got %q, want %q", out, want)
	}
}

func TestIsComplete(t *testing.T) {
	s := newSession(t, Options{})
	for source, want := range map[string]bool{
		"": true, "x := 1": true, ":vars": true, ":time": true, ":load a(.cells": true, ":time f(\n)": true,
		"f(": false, "env.": false, ":time f(": false, ":vars\nif x {": false, "s := `\n:vars": false,
	} {
		if got := s.IsComplete(source); got != want {
			t.Errorf("IsComplete(%q) = %v", source, got)
		}
	}
}

func BenchmarkSmallCell(b *testing.B) {
	s := newSession(b, Options{CaptureOutput: true, CaptureInput: true})
	for b.Loop() {
		mustRun(b, s, "", "x := 20; x + 22")
	}
}

// BenchmarkCellAfter2000 runs the same small cell in a session that has 2,000 declarations.
func BenchmarkCellAfter2000(b *testing.B) {
	s := newSession(b, Options{CaptureOutput: true, CaptureInput: true})
	for i := range 2000 {
		mustRun(b, s, "", fmt.Sprintf([]string{"v%d := 1", "func f%d() {}", "type T%d struct{ N int }"}[i%3], i))
	}
	for b.Loop() {
		mustRun(b, s, "", "x := 20; x + 22")
	}
}

func BenchmarkThreeRecordKeyedJob(b *testing.B) {
	s := newSession(b, Options{CaptureOutput: true, CaptureInput: true})
	mustRun(b, s, "", "type Word struct { Text string; Count int }")
	for b.Loop() {
		mustRun(b, s, "", `env.FromData("a", "b", "a").Map(func(s string) Word { return Word{s, 1} }).KeyBy("Text").Sum("Count").CollectAsync()`)
	}
}

func TestCompilingUsesNoneOfAShortSourcesTime(t *testing.T) {
	s := newSession(t, Options{Compile: CompileAlways})
	mustRun(t, s, "", fmt.Sprintf("%s.Map(func(i int) int { return i + %d }).CollectAsync()", endless, os.Getpid())) // never built before
	if mode := s.Jobs()[0].client.Stats().Mode; mode == "interpreted" {
		t.Error("the cell went on while its job was waiting for the compiler")
	}
}
