package eval

import (
	"bytes"
	"context"
	"io"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/runnel-go/runnel/engine"
	"github.com/runnel-go/runnel/engine/host"
	"github.com/runnel-go/runnel/interp/internal/native"
)

// A testSession is an evaluator that owns its own cells.
type testSession struct {
	*Evaluator
	t      testing.TB
	mode   Mode
	cells  int
	stdout io.Writer

	mu      sync.Mutex
	printed bytes.Buffer
	reports []error
	jobs    []*engine.JobClient
}

func newTestSession(t testing.TB, mode Mode) *testSession {
	if err := native.Available(); err != nil && mode != Never {
		t.Skip("nothing can be compiled here: ", err)
	}
	s := &testSession{Evaluator: New(mode), t: t, mode: mode}
	s.stdout = s
	t.Cleanup(func() {
		for _, job := range s.jobs {
			job.Cancel()
		}
		s.Close()
	})
	return s
}

func (s *testSession) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.printed.Write(p)
}

func (s *testSession) Stdout() io.Writer   { return s.stdout }
func (s *testSession) Stderr() io.Writer   { return io.Discard }
func (s *testSession) SinkAdded(host.Sink) {}

func (s *testSession) Report(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reports = append(s.reports, err)
}

func (s *testSession) JobStarted(job *engine.JobClient) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.jobs = append(s.jobs, job)
}

// output returns what has been printed since the last call.
func (s *testSession) output() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.printed.Reset()
	return s.printed.String()
}

// patience allows for compiling with a cold cache on a busy machine.
const patience = 5 * time.Minute

func (s *testSession) try(source string) ([]any, error) {
	ctx, cancel := context.WithTimeout(s.t.Context(), patience)
	defer cancel()
	return s.tryUntil(ctx, source)
}

func (s *testSession) tryUntil(ctx context.Context, source string) ([]any, error) {
	s.cells++
	return s.Eval(ctx, Cell{Name: "cell " + strconv.Itoa(s.cells), Source: source, Owner: s})
}

func (s *testSession) must(source string) []any {
	s.t.Helper()
	values, err := s.try(source)
	if err != nil {
		s.t.Fatal(err)
	}
	return values
}
