package flow

import (
	"github.com/runnel-go/runnel/engine/internal/column"
	"github.com/runnel-go/runnel/engine/internal/udf"
)

// An Agenda is a run of calls that an operator is putting together and that are
// not about records of an input batch, such as the firings of windows.
type Agenda struct {
	Batch      // timestamps, windows and marks; no values
	Slots      []int32
	Watermarks []int64
}

// Add appends a call about the key in the given slot.
func (a *Agenda) Add(slot int32, timestamp, watermark int64) {
	a.Slots, a.Times, a.Watermarks = append(a.Slots, slot), append(a.Times, timestamp), append(a.Watermarks, watermark)
	a.Len++
}

// Reset empties a.
func (a *Agenda) Reset() {
	a.Batch.Reset()
	a.Slots, a.Watermarks = a.Slots[:0], a.Watermarks[:0]
}

// Frame returns the frame for a's calls.
func (a *Agenda) Frame() Frame {
	return Frame{Batch: &a.Batch, Slots: a.Slots, Watermarks: a.Watermarks}
}

// Push sends on one value for each call, with the marks.
func (a *Agenda) Push(s *Subtask, values column.Column) {
	s.Push(&Batch{Len: a.Len, Values: values, Times: a.Times, Spans: a.Spans, Marks: a.Marks})
}

// A Producer calls a function that either returns one result or emits any number.
type Producer struct {
	*Caller
	collector *Collector
	results   column.Column
}

// NewProducer binds fn. The roles leave out the context and emit.
func (s *Subtask) NewProducer(fn *udf.Func, in ...Role) *Producer {
	if fn.Out != nil {
		return &Producer{Caller: s.Bind(fn, in, Roles{Column}), results: column.New(fn.Out, 0)}
	}
	p := &Producer{Caller: s.Bind(fn, append(in, Emit), nil), collector: s.NewCollector(fn.Emits())}
	p.collector.Windowed = true
	return p
}

// Produce makes the calls of a, whose arguments have been set, and pushes the results.
func (p *Producer) Produce(a *Agenda) {
	p.sub.Frame = a.Frame()
	if p.collector != nil {
		p.collector.Run(p.Caller, 0, a.Len, a.Marks)
		p.collector.Flush()
		return
	}
	p.results.Reserve(a.Len)
	p.Result(0, p.results, nil)
	p.Run(0, a.Len)
	a.Push(p.sub, p.results)
}
