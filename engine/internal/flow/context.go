package flow

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/runnel-go/runnel/engine/internal/accum"
)

// Context implements engine.Context, which documents its methods. It works out
// its answers when asked, so a function that asks nothing pays nothing.
type Context struct {
	context.Context
	sub *Subtask
}

// CleanupTimeout is how long user code may take to clean up once its job has stopped.
const CleanupTimeout = 5 * time.Second

// newContext returns the context for the function or method with the given name.
func (s *Subtask) newContext(method string) *Context {
	job := s.Job()
	if method == "Close" || method == "PrepareCommit" || method == "Commit" {
		return &Context{job.cleanupContext(), s}
	}
	return &Context{job.Context, s}
}

// cleanupContext returns a context that is cancelled CleanupTimeout after j.Context.
func (j *Job) cleanupContext() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	context.AfterFunc(j.Context, func() { time.AfterFunc(CleanupTimeout, cancel) })
	return ctx
}

// current returns the frame and the number of the call in progress, or nil in
// Open, in Close and in a source.
func (c *Context) current() (*Frame, int) {
	s := c.sub
	if call := s.Thread.call; call != nil && call.sub == s && s.Frame.Batch != nil {
		return &s.Frame, call.call.I
	}
	return nil, 0
}

func (c *Context) Key() any {
	if f, i := c.current(); f != nil {
		if key := f.key(i); key.IsValid() {
			return key.Interface()
		}
	}
	return nil
}

func (c *Context) Timestamp() time.Time {
	if f, i := c.current(); f != nil {
		if t := f.Batch.Time(f.position(i)); t != MinTime {
			return Time(t)
		}
	}
	return time.Time{}
}

func (c *Context) Watermark() time.Time {
	f, i := c.current()
	switch {
	case f == nil:
		return Time(c.sub.Watermark)
	case f.Watermarks != nil:
		return Time(f.Watermarks[i])
	}
	if n := MarksBefore(f.Batch.Marks, f.position(i)); n > 0 {
		return Time(f.Batch.Marks[n-1].Time)
	}
	return Time(f.Watermark)
}

func (c *Context) Window() (start, end time.Time) {
	var span Span
	switch f, i := c.current(); {
	case f != nil && f.Window != nil:
		span = f.Window(i)
	case f != nil && len(f.Batch.Spans) > 0:
		span = f.Batch.Spans[f.position(i)]
	default:
		return start, end
	}
	return Time(span.Start), Time(span.End)
}

// Time converts epoch milliseconds as time.UnixMilli does.
func Time(ms int64) time.Time { return time.UnixMilli(ms) }

func (c *Context) ProcessingTime() time.Time { return Time(c.sub.Job().Now()) }
func (c *Context) Subtask() int              { return c.sub.Index }
func (c *Context) Parallelism() int          { return c.sub.Parallelism }

func (c *Context) RegisterEventTimeTimer(t time.Time)      { c.setTimer(EventTime, t, true) }
func (c *Context) DeleteEventTimeTimer(t time.Time)        { c.setTimer(EventTime, t, false) }
func (c *Context) RegisterProcessingTimeTimer(t time.Time) { c.setTimer(ProcessingTime, t, true) }
func (c *Context) DeleteProcessingTimeTimer(t time.Time)   { c.setTimer(ProcessingTime, t, false) }

func (c *Context) setTimer(clock Clock, t time.Time, on bool) {
	call := c.keyedCall()
	c.sub.Timers.SetTimer(call, clock, t.UnixMilli(), on)
}

func (c *Context) ClearState() {
	call := c.keyedCall()
	c.sub.Timers.ClearState(call)
}

var errNotKeyed = errors.New("timers and state exist only for a record or timer of Process after KeyBy, and in triggers")

func (c *Context) keyedCall() int {
	f, i := c.current()
	if f == nil || c.sub.Timers == nil {
		c.sub.Fail(errNotKeyed)
	}
	return i
}

func (c *Context) Output(name string, v any) {
	s := c.sub
	f, i := c.current()
	if f == nil {
		s.Fail(fmt.Errorf("the side output %q cannot be written from a source, Open or Close", name))
	}
	if side := s.Side(name); side != nil {
		side.write(v, f.Batch.Time(f.position(i)), i)
	}
}

func (c *Context) IntCounter(name string) interface{ Add(int) }    { return counter[int](c, name) }
func (c *Context) LongCounter(name string) interface{ Add(int64) } { return counter[int64](c, name) }
func (c *Context) DoubleCounter(name string) interface{ Add(float64) } {
	return counter[float64](c, name)
}

func counter[N accum.Number](c *Context, name string) interface{ Add(N) } {
	counter, err := accum.Counter[N](&c.sub.Accumulators, name)
	c.check(err)
	return counter
}

func (c *Context) Histogram(name string) interface{ Add(int) } {
	h, err := c.sub.Accumulators.Histogram(name)
	c.check(err)
	return h
}

func (c *Context) AddAccumulator(name string, custom any) {
	c.check(c.sub.Accumulators.AddCustom(name, custom, c.sub.Identical))
}

func (c *Context) check(err error) {
	if err != nil {
		c.sub.Fail(err)
	}
}
