package window

import (
	"iter"
	"maps"
	"slices"

	"github.com/runnel-go/runnel/engine/internal/column"
	"github.com/runnel-go/runnel/engine/internal/flow"
)

// The methods in this file implement [flow.Inspectable].

func (g *grid) Holdings() flow.Holdings {
	h := flow.Holdings{Due: [2]int64{flow.MaxTime, flow.MaxTime}}
	for _, t := range g.byStart {
		h.Windows += t.keys.Len()
		h.Records += recordsIn(t.store)
		if h.Next == (flow.Span{}) || t.span.End < h.Next.End {
			h.Next = t.span
		}
	}
	return h
}

func (g *grid) Held(key column.Column) iter.Seq[flow.Held] {
	return func(yield func(flow.Held) bool) {
		for _, start := range slices.Sorted(maps.Keys(g.byStart)) {
			t := g.byStart[start]
			for slot := range t.keys.Select(key) {
				h := flow.Held{Key: t.keys.Key(slot), Window: t.span}
				if describe(&h, t.store, slot); !yield(h) {
					return
				}
			}
		}
	}
}

func (g *general) Holdings() flow.Holdings {
	h := flow.Holdings{Records: recordsIn(g.store), Due: [2]int64{flow.MaxTime, flow.MaxTime}}
	for slot := range int32(g.table.Slots()) {
		for _, id := range g.byKey.of(slot) {
			p := &g.panes[id]
			if h.Windows++; p.unfired > 0 && (h.Next == (flow.Span{}) || p.End < h.Next.End) {
				h.Next = p.Span
			}
			h.Fullest = max(h.Fullest, int(p.unfired))
		}
	}
	if g.Trigger.Rule == Custom {
		h.Timers, h.Due = g.timers[0].Len()+g.timers[1].Len(), [2]int64{g.timers[0].Earliest(), g.timers[1].Earliest()}
	}
	return h
}

func (g *general) Held(key column.Column) iter.Seq[flow.Held] {
	return func(yield func(flow.Held) bool) {
		for slot := range g.table.Select(key) {
			for _, id := range g.byKey.of(slot) {
				p := &g.panes[id]
				h := flow.Held{Key: g.table.Key(slot), Window: p.Span}
				if p.filled {
					describe(&h, g.store, id)
				}
				switch g.Trigger.Rule {
				case Count:
					h.Waiting = int(p.unfired)
				case Custom, Continuous: // the others' timers say no more than the window's end
					h.Timers = [2][]int64{g.timers[0].Pending(id), g.timers[1].Pending(id)}
				}
				if !yield(h) {
					return
				}
			}
		}
	}
}

// describe fills in what a cell holds.
func describe(h *flow.Held, s store, cell int32) {
	switch s := unwatched(s).(type) {
	case *reduceStore:
		h.Value = s.accs.Value(int(cell))
	case *aggregateStore:
		h.Value = s.accs.Elem.Value(s.accs.At(cell))
	case *listStore:
		for input, l := range s.inputs {
			for _, p := range l.appendPositions(nil, cell) {
				h.Records[input] = append(h.Records[input], l.values.Value(int(p)))
			}
		}
	}
}

// recordsIn counts the records that a store keeps whole.
func recordsIn(s store) (n int) {
	if s, ok := unwatched(s).(*listStore); ok {
		for _, l := range s.inputs {
			n += len(l.next) - len(l.free)
		}
	}
	return n
}
