package flow

import (
	"reflect"

	"github.com/runnel-go/runnel/engine/host"
	"github.com/runnel-go/runnel/engine/internal/column"
)

// A Collector gathers what functions emit into batches. Each value takes the
// timestamp of the call that emitted it, and marks keep their place between calls.
type Collector struct {
	_ column.Apart

	// Marks are those of the run in progress. An operator that cuts the run
	// shortens them to match.
	Marks []Mark
	// Windowed makes each value take its call's window too.
	Windowed bool

	sub     *Subtask
	emitter host.Emitter
	running *Caller
	out     Batch   // the emitted values up to out.Len have their timestamps and marks
	origins []int32 // the call that emitted each value
	passed  int     // of Marks
	room    int     // how many values to gather before pushing them
	total   int64
	copies  bool // each value is copied as it is emitted
	copier  column.Copier
	// A push can be cut short by a panic or by the job's end, after which the
	// function's deferred calls may still emit. Until it returns, they go to spare.
	pushing bool
	spare   column.Column
}

// NewCollector returns the subtask's collector of values of type t.
func (s *Subtask) NewCollector(t reflect.Type) *Collector {
	c := &Collector{sub: s, out: Batch{Values: column.New(t, 0)}, spare: column.New(t, 1), copies: column.TypeOf(t).Shares}
	c.emitter.Full = c.full
	c.prepare()
	s.collector = c
	return c
}

// Emitted returns how many values the subtask's collector has pushed, which decides how many it gathers.
func (s *Subtask) Emitted() int64 {
	if s.collector == nil {
		return 0
	}
	return s.collector.total
}

// SetEmitted restores what Emitted returned.
func (s *Subtask) SetEmitted(n int64) {
	if c := s.collector; c != nil {
		c.total = n
		c.prepare()
	}
}

// Run makes calls lo to hi of the subtask's frame and passes the given marks,
// whose positions count calls.
func (c *Collector) Run(call *Caller, lo, hi int, marks []Mark) {
	c.Marks, c.passed, c.running = marks, 0, call
	call.EmitTo(&c.emitter)
	call.Run(lo, hi)
	c.settle(hi)
	c.Marks, c.passed, c.running = nil, 0, nil
}

// Mark passes a mark between runs.
func (c *Collector) Mark(m Mark) { c.out.Mark(m) }

// Flush pushes what has been gathered.
func (c *Collector) Flush() {
	c.checkIntact()
	c.push()
}

func (c *Collector) push() {
	c.pushing, c.emitter.Base, c.emitter.Len, c.emitter.Cap = true, c.spare.At(0), 0, 1
	c.sub.Push(&c.out)
	c.pushing = false
	c.total += int64(c.out.Len)
	c.out.Reset()
	c.prepare()
}

func (c *Collector) checkIntact() {
	if c.sub.Thread.Check(); c.pushing {
		c.sub.Thread.active.Fail(errRecovered)
	}
}

func (c *Collector) flushBefore(call int) {
	c.checkIntact()
	if c.settle(call); !c.out.Empty() {
		c.push()
	}
}

func (c *Collector) prepare() {
	c.room = Ramp(c.total, c.sub.Job().BatchSize)
	c.out.Values.Reserve(c.room)
	c.origins = column.Resize(c.origins, c.room)
	e := &c.emitter
	e.Base, e.Origin, e.Len, e.Cap = c.out.Values.At(0), &c.origins[0], 0, c.room
	if c.copies {
		e.Cap = 1 // each value must be copied before the function can change it again
	}
}

func (c *Collector) full() {
	e := &c.emitter
	e.Len-- // so that there is room should the check not return
	c.checkIntact()
	if c.running == nil {
		panic("emit was called after its function had returned")
	}
	if c.copies {
		c.copier.Unshare(c.out.Values.Type, c.out.Values.At(e.Len))
	}
	if e.Len++; e.Len < c.room {
		e.Cap++
		return
	}
	c.settle(c.running.call.I)
	c.push()
}

// settle completes the values emitted so far and passes the marks before the given call.
func (c *Collector) settle(call int) {
	out, origins := &c.out, c.origins[c.out.Len:c.emitter.Len]
	if len(origins) > 0 {
		frame := c.sub.Frame.Batch
		out.Times = pick(out.Times, out.Len, frame.Times, origins, MinTime)
		if c.Windowed {
			out.Spans = pick(out.Spans, out.Len, frame.Spans, origins, Span{})
		}
	}
	for ; c.passed < len(c.Marks) && int(c.Marks[c.passed].Pos) <= call; c.passed++ {
		m := c.Marks[c.passed]
		for len(origins) > 0 && origins[0] < m.Pos {
			origins = origins[1:]
			out.Len++
		}
		out.Mark(m)
	}
	out.Len = c.emitter.Len
}
