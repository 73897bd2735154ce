package flow

import (
	"fmt"
	"reflect"
	"runtime"
	"strings"
	"sync/atomic"

	"github.com/runnel-go/runnel/engine/internal/accum"
)

// A Subtask is one parallel instance of an operator or a source.
type Subtask struct {
	Thread             *Thread
	Label              string // the operator and where it was written
	Index, Parallelism int
	Identical          func(a, b reflect.Type) bool

	// Out takes the main output, and Sides the side outputs that someone reads.
	Out   func(b *Batch)
	Sides []*Side

	// Wake and Go serve sources. Go runs body on a thread of its own, which
	// becomes the subtask's.
	Wake func()
	Go   func(body func())

	// Watermark is the watermark before the batch in hand.
	Watermark int64
	Frame     Frame
	Timers    Timers

	Counts       Counts
	Accumulators accum.Set

	// These serve the debugger. Serves is set for the subtask of a key selector,
	// whose time counts as that subtask's.
	Evidence Evidence
	Peek     atomic.Pointer[Peek]
	Watcher  Watcher
	Serves   *Subtask

	callers   []*Caller
	copies    copyPolicy
	objects   []*object
	collector *Collector
	cleanups  []func()
}

// Counts may be read while the subtask runs.
type Counts struct {
	In, Out              atomic.Int64 // records
	Late, InGap, Unfired atomic.Int64 // records that reached no result
	Done, Total          atomic.Int64 // a source's progress, in its own unit; Total is -1 if unknown
	Watermark            atomic.Int64 // the latest that it sent on
	Idle, Ended          atomic.Bool
}

// A Frame tells the context what the calls of the run in hand are about.
type Frame struct {
	// Batch has the records, keys, timestamps, windows and marks, as far as
	// there are any. Call i is about position Index[i], or i if Index is nil.
	Batch *Batch
	Index []int32
	// Slots, if set, gives each call's position in Batch.Keys.
	Slots []int32
	// Watermark holds before the batch's first mark, unless Watermarks gives
	// one for each call.
	Watermark  int64
	Watermarks []int64
	// Window, if set, gives each call's window.
	Window func(call int) Span
}

func (f *Frame) position(call int) int {
	if f.Index != nil {
		return int(f.Index[call])
	}
	return call
}

func (f *Frame) key(call int) reflect.Value {
	switch {
	case f.Batch == nil || f.Batch.Keys.Type == nil:
		return reflect.Value{}
	case f.Slots != nil:
		return f.Batch.Keys.Value(int(f.Slots[call]))
	}
	return f.Batch.Keys.Value(f.position(call))
}

// Job returns the job that s is part of.
func (s *Subtask) Job() *Job { return s.Thread.Job }

// Push sends b down the main output, and its marks down the side outputs.
func (s *Subtask) Push(b *Batch) {
	for _, side := range s.Sides {
		side.flush(b.Marks)
	}
	if b.Empty() {
		return
	}
	s.Counts.Out.Add(int64(b.Len))
	if n := len(b.Marks); n > 0 {
		s.Counts.Watermark.Store(b.Marks[n-1].Time)
		s.Counts.Idle.Store(b.Marks[n-1].Idle)
	}
	if peek := s.Peek.Load(); peek != nil {
		(*peek)(true, b)
	}
	s.Out(b)
}

// Fail fails the job and does not return.
func (s *Subtask) Fail(cause error) {
	s.Job().Abort(s.failure(cause))
	runtime.Goexit()
}

// FailAt is Fail for a record that no function is working on.
func (s *Subtask) FailAt(b *Batch, i int, cause error) {
	s.Fail(fmt.Errorf("record %s: %w", show(b.Values.Value(i)), cause))
}

func (s *Subtask) failure(cause error) error {
	parts := []string{s.Label}
	if c := s.Thread.call; c != nil && c.sub == s {
		parts = append(parts, c.subject()...)
	}
	return fmt.Errorf("%s: %w", strings.Join(parts, ": "), cause)
}

// OnEnd registers engine code to run when the subtask ends, however it ends. It
// is called while the operator is made.
func (s *Subtask) OnEnd(cleanup func()) { s.cleanups = append(s.cleanups, cleanup) }

// Release runs what OnEnd registered.
func (s *Subtask) Release() {
	for _, cleanup := range s.cleanups {
		cleanup()
	}
}
