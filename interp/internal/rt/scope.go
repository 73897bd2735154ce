// Package rt is the runtime of lowered code: its threads and how they are
// stopped, the lock on session variables, and the operations that need more
// than a value's layout.
package rt

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/runnel-go/runnel/engine/host"
	"github.com/runnel-go/runnel/interp/internal/source"
)

// A World is what the threads of one session share.
type World struct {
	// Limiter, if set, is asked before each large allocation. It is set before any thread runs.
	Limiter Limiter

	lock       lock
	groupCount atomic.Int64

	mu      sync.Mutex
	threads map[*Thread]bool
	sites   map[string][]*source.Site // by the file name that compiled code reports
}

// NewWorld returns an empty world.
func NewWorld() *World {
	return &World{threads: map[*Thread]bool{}, sites: map[string][]*source.Site{}}
}

// Close stops every thread. It waits for those that are running deferred calls
// after a panic, since one of these calls may be what let the last cell end.
func (w *World) Close() {
	for limit := time.Now().Add(panicGrace); time.Now().Before(limit); time.Sleep(time.Millisecond) {
		if !slices.ContainsFunc(w.running(), func(t *Thread) bool { return t.panicking.Load() }) {
			break
		}
	}
	for _, t := range w.running() {
		t.scope.Cancel(context.Canceled)
	}
}

const panicGrace = 2 * time.Second

func (w *World) running() []*Thread {
	w.mu.Lock()
	defer w.mu.Unlock()
	threads := make([]*Thread, 0, len(w.threads))
	for t := range w.threads {
		threads = append(threads, t)
	}
	return threads
}

// An Owner receives what a scope's code prints, and the failures of its goroutines.
type Owner interface {
	Stdout() io.Writer
	Stderr() io.Writer
	Report(err error)
}

// A Scope is a thread and the goroutines that it starts. They stop together.
type Scope struct {
	Owner Owner
	Host  host.Host
	// Hot, if set, is told when code in this scope is worth compiling.
	Hot func()
	// Group is a new one, unless it is replaced before the scope runs anything.
	Group *Group

	world   *World
	subtask *Thread // nil in a cell
	ctx     context.Context
	cancel  context.CancelCauseFunc
}

// NewScope returns a scope that lasts until it is cancelled.
func (w *World) NewScope(owner Owner) *Scope {
	s := &Scope{Owner: owner, Group: w.NewGroup(), world: w}
	s.ctx, s.cancel = context.WithCancelCause(context.Background())
	return s
}

// orphans is the scope of goroutines that no cell started, such as a finalizer's.
var orphans = NewWorld().NewScope(standardFiles{})

type standardFiles struct{}

func (standardFiles) Stdout() io.Writer { return os.Stdout }
func (standardFiles) Stderr() io.Writer { return os.Stderr }
func (standardFiles) Report(err error)  { _, _ = io.WriteString(os.Stderr, err.Error()+"\n") }

// Cancel stops the scope's threads at their next loop, call or wait.
func (s *Scope) Cancel(cause error) {
	s.cancel(cause)
	for _, t := range s.world.running() {
		if t.scope == s {
			t.poke()
		}
	}
}

// How long a cancelled thread gets to unwind before it is left behind.
const (
	blockedGrace = 20 * time.Millisecond
	unwindGrace  = 130 * time.Millisecond
)

// Run runs body on a new thread and returns its failure, if any. A cancelled
// thread that is stuck inside a library call is left behind; it ends when the
// call returns.
func (s *Scope) Run(role Role, body func(t *Thread)) error {
	t, result := &Thread{scope: s, role: role}, make(chan error, 1)
	if role == Subtask {
		s.subtask = t
	}
	go t.run(body, func(err error) { result <- err })
	select {
	case err := <-result:
		return err
	case <-s.ctx.Done():
	}
	for waited := blockedGrace; ; waited += blockedGrace {
		select {
		case err := <-result:
			return err
		case <-time.After(blockedGrace):
		}
		if t.inside.Load() > 0 && (t.stuck.Load() || waited >= unwindGrace) {
			s.world.lock.release(t, false)
			return context.Cause(s.ctx)
		}
	}
}

// spawn runs body on this goroutine, which a go statement or a library started.
// Its failure fails a job, as it would end a program, but a cell is only told.
func (s *Scope) spawn(body func()) {
	t := &Thread{scope: s, role: Goroutine, spawned: true}
	t.Racing = true
	t.run(func(*Thread) { body() }, func(err error) {
		switch {
		case err == nil || errors.Is(err, errGoexit):
		case s.subtask != nil && !s.subtask.ended.Load() && s.ctx.Err() == nil:
			s.Cancel(err)
		case s.ctx.Err() == nil || errors.As(err, new(*PanicError)):
			s.Owner.Report(err)
		}
	})
}
