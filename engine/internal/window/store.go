package window

import (
	"github.com/runnel-go/runnel/engine/internal/column"
	"github.com/runnel-go/runnel/engine/internal/flow"
)

// A store holds the contents of windows in numbered cells, which start empty.
type store interface {
	cellSaver
	reserve(cells int)
	add(a addition)
	// merge adds the contents of other, which is then cleared, to cell.
	merge(cell, other int32)
	// fire pushes the results of some cells.
	fire(f *firing)
	clear(cell int32)
	reset() // clears all
}

// An addition puts records of a batch into cells, in order.
type addition struct {
	input          int
	batch          *flow.Batch
	records, cells []int32
	spanOf         func(cell int32) flow.Span
}

// A firing has one call for each of its cells.
type firing struct {
	flow.Agenda
	cells []int32
	final bool // they will all be cleared, so results may share their memory

	one flow.Agenda
}

// single returns the frame for one call about a window.
func (f *firing) single(keys column.Column, slot int32, span flow.Span, timestamp, watermark int64) flow.Frame {
	f.one.Reset()
	f.one.Add(slot, timestamp, watermark)
	f.one.Keys, f.one.Spans = keys, append(f.one.Spans, span)
	return f.one.Frame()
}

func (spec *Spec) keepsRecords() bool {
	return spec.Function.Process != nil || spec.Function.Join != nil || spec.Evictor != nil
}

// storeMaker binds the window's functions once, for all the stores that it makes.
func storeMaker(spec *Spec, s *flow.Subtask) func() store {
	if spec.keepsRecords() {
		return watched(spec, s, newLister(spec, s).newStore)
	}
	return watched(spec, s, newFolder(spec, s).newStore)
}
