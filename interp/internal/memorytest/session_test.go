// Package memorytest tests the memory use of whole sessions. The heap and its
// limit belong to the process, so no test here runs in parallel.
package memorytest

import (
	"context"
	"io"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/runnel-go/runnel/display"
	"github.com/runnel-go/runnel/interp"
	"github.com/runnel-go/runnel/interp/internal/memory"
)

const (
	mebibyte = 1 << 20
	timeout  = 2 * time.Minute
)

// An output collects what cells print, and keeps reported errors as a script does.
type output struct {
	mu       sync.Mutex
	text     strings.Builder
	reported []error
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) Stdout() io.Writer { return o }
func (o *output) Stderr() io.Writer { return o }

func (o *output) Show(view display.View) {
	_, _ = io.WriteString(o, display.Render(view, display.Layout{}))
}

func (o *output) Watch(ctx context.Context, job *interp.Job, _ bool) {
	job.Await(ctx, 0)
	o.Show(job.Snapshot().Frame(ctx, display.Viewport{}))
}

func (o *output) Report(err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.reported = append(o.reported, err)
}

func (o *output) ReadLine(context.Context) (string, error) { return "", io.EOF }

func (o *output) takeText() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	defer o.text.Reset()
	return o.text.String()
}

func (o *output) listReported() []error {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.reported
}

type session struct {
	*interp.Session
	t   *testing.T
	out *output
}

func newSession(t *testing.T, mode interp.CompileMode) *session {
	s, err := interp.New(interp.Options{Compile: mode})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	started := &session{s, t, new(output)}
	started.mustRun(`env.FromData(1).Map(func(n int) string { return fmt.Sprint(n) }).ElementType()`) // loads the libraries' types
	return started
}

// run runs a cell under its source as its ID, so that a repeated cell is a rerun.
func (s *session) run(source string) (string, error) {
	ctx, cancel := context.WithTimeout(s.t.Context(), timeout)
	defer cancel()
	err := s.Run(ctx, interp.Cell{ID: source, Source: source, Output: s.out})
	return s.out.takeText(), err
}

// mustRun returns the output of the last cell.
func (s *session) mustRun(sources ...string) (text string) {
	s.t.Helper()
	for _, source := range sources {
		var err error
		text, err = s.run(source)
		if err != nil {
			s.t.Fatalf("%s: %v", source, err)
		}
	}
	return text
}

func (s *session) expectOutput(source string, patterns ...string) {
	s.t.Helper()
	expectMatch(s.t, s.mustRun(source), patterns...)
}

func expectMatch(t *testing.T, text string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(text) {
			t.Errorf("expected a match of %q in:\n%s", pattern, text)
		}
	}
}

func measureLiveHeap() int64 {
	runtime.GC()
	runtime.GC()
	return memory.ReadUsage().Live
}

// expectGrowthBelow runs an empty cell first, which waits for ended jobs to be released.
func (s *session) expectGrowthBelow(baseline, limit int64) {
	s.t.Helper()
	s.mustRun("")
	growth := measureLiveHeap() - baseline
	if growth >= limit {
		s.t.Errorf("the live heap grew by %s, expected less than %s", memory.FormatBytes(growth), memory.FormatBytes(limit))
	}
}

func waitUntil(t *testing.T, description string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(timeout); !condition(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("timed out waiting until " + description)
		}
	}
}

// skipUnlessCompiled checks the mode of the latest job.
func (s *session) skipUnlessCompiled() {
	jobs := s.Jobs()
	mode := jobs[len(jobs)-1].Snapshot().Status.Stats.Mode
	if mode != "compiled" {
		s.t.Skip("the job is " + mode)
	}
}
