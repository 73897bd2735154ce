package operator

import (
	"iter"

	"github.com/runnel-go/runnel/engine/internal/column"
	"github.com/runnel-go/runnel/engine/internal/flow"
)

// The methods in this file implement [flow.Inspectable].

var noTimers = [2]int64{flow.MaxTime, flow.MaxTime}

func (r *rolling) Holdings() flow.Holdings { return flow.Holdings{Keys: r.table.Len(), Due: noTimers} }

func (r *rolling) Held(key column.Column) iter.Seq[flow.Held] {
	return func(yield func(flow.Held) bool) {
		for slot := range r.table.Select(key) {
			if !yield(flow.Held{Key: r.table.Key(slot), Value: r.state.Value(int(slot))}) {
				return
			}
		}
	}
}

func (p *process) Holdings() flow.Holdings {
	h := flow.Holdings{Timers: p.timers[0].Len() + p.timers[1].Len(), Due: [2]int64{p.timers[0].Earliest(), p.timers[1].Earliest()}}
	if p.table != nil {
		for slot := range p.table.Select(column.Column{}) {
			if p.hasState(slot) || p.timers[0].Count(slot)+p.timers[1].Count(slot) > 0 {
				h.Keys++
			}
		}
	}
	return h
}

// hasState leaves out state that has expired but has not been swept yet.
func (p *process) hasState(slot int32) bool {
	return p.spec.State != nil && !p.state.IsZero(slot) && (p.spec.TTL == 0 || p.sub.Job().Now()-p.lastUsed[slot] < p.spec.TTL)
}

func (p *process) Held(key column.Column) iter.Seq[flow.Held] {
	return func(yield func(flow.Held) bool) {
		if p.spec.Shared != nil && key.Type == nil && !yield(flow.Held{Value: p.shared.Value(0).Elem()}) || p.table == nil {
			return
		}
		for slot := range p.table.Select(key) {
			h := flow.Held{Key: p.table.Key(slot), Timers: [2][]int64{p.timers[0].Pending(slot), p.timers[1].Pending(slot)}}
			if p.hasState(slot) {
				h.Value = p.state.Elem.Value(p.state.At(slot))
			}
			if (h.Value.IsValid() || len(h.Timers[0])+len(h.Timers[1]) > 0) && !yield(h) {
				return
			}
		}
	}
}

func (j *intervalJoin) Holdings() flow.Holdings {
	h := flow.Holdings{Due: noTimers}
	for slot := range j.table.Select(column.Column{}) {
		if n := len(j.sides[0].unexpired(slot, j.watermark)) + len(j.sides[1].unexpired(slot, j.watermark)); n > 0 {
			h.Keys, h.Records = h.Keys+1, h.Records+n
		}
	}
	return h
}

func (j *intervalJoin) Held(key column.Column) iter.Seq[flow.Held] {
	return func(yield func(flow.Held) bool) {
		for slot := range j.table.Select(key) {
			h := flow.Held{Key: j.table.Key(slot)}
			for input := range j.sides {
				for _, r := range j.sides[input].unexpired(slot, j.watermark) {
					h.Records[input] = append(h.Records[input], j.sides[input].values.Value(int(r.cell)))
				}
			}
			if len(h.Records[0])+len(h.Records[1]) > 0 && !yield(h) {
				return
			}
		}
	}
}

// Origins remembers, for a watcher, which record is stored where.
type Origins [2]map[int32]int

// Store notes that a record of the given input lies at a position.
func (o *Origins) Store(input int, position int32, record int) {
	if o[input] == nil {
		o[input] = map[int32]int{}
	}
	o[input][position] = record
}

// leastLeap is the smallest leap in time, in milliseconds, that is worth noting.
const leastLeap = 5000

// noteLeaps looks for a record that leaps ahead, but only in a batch whose end
// has been left far behind by its largest timestamp.
func (a *assigner) noteLeaps(b *flow.Batch, times []int64, largest int64) {
	e, before := &a.sub.Evidence, a.largest
	if e.Earliest.Number == 0 {
		e.Earliest, before = a.sub.Stamp(b, 0, times[0]), max(before, times[0])
	}
	end := before
	if n := len(times); n > 1 {
		end = min(times[n-1], times[n-2])
	}
	if least := max(leastLeap, e.Leap.By); largest-before < least || largest-end < least {
		return
	}
	for i, t := range times {
		if (t-before)/2 > e.Leap.By {
			e.Leap = flow.Leap{Stamped: a.sub.Stamp(b, i, t), By: t - before}
		}
		before = max(before, t)
	}
}
