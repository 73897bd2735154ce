package window

import (
	"slices"

	"github.com/runnel-go/runnel/engine/internal/column"
	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/keys"
	"github.com/runnel-go/runnel/engine/internal/operator"
	"github.com/runnel-go/runnel/engine/internal/timer"
)

// general decides record by record, as Flink's window operator does, but puts
// off the work on the store so that user functions are still called in runs.
// A flush does the additions, then the firings, then the purges. That is the
// right order because a pane takes no addition while it is queued for the others.
type general struct {
	*Spec
	sub     *flow.Subtask
	store   store
	trigger trigger
	evictor *evictor
	// lazy is set for plain sessions, which leave their timer where it is as
	// they grow and move it on when it goes off.
	lazy bool

	table *keys.Table
	byKey paneLists
	panes []pane // by id, which is also the cell in the store and the owner of timers
	free  []int32

	timers    [2]timer.Queue // by clock
	watermark int64
	now       int64
	ended     bool

	input           int
	batch           *flow.Batch
	additions       operator.Picks
	firing          firing
	purges, retired []int32
	slots, due      []int32
	touching        []int32
	spanOf          func(int32) flow.Span
}

// A pane is one key's window.
type pane struct {
	flow.Span
	slot    int32
	unfired int32 // records added since it last fired
	filled  bool
	queued  bool // to be fired or purged
}

func newGeneral(spec *Spec, s *flow.Subtask) *general {
	g := &general{
		Spec: spec, sub: s, store: storeMaker(spec, s)(), table: keys.NewTable(spec.Key),
		lazy: spec.Assigner.Layout == Sessions && spec.firesOnce(), watermark: flow.MinTime, now: flow.MinTime,
	}
	g.spanOf = func(id int32) flow.Span { return g.panes[id].Span }
	g.trigger, g.firing.final = newTrigger(g), true
	if spec.Evictor != nil {
		g.evictor = newEvictor(g)
	}
	return g
}

func (g *general) Process(input int, b *flow.Batch) {
	g.input, g.batch = input, b
	g.Tick(g.sub.Job().Now())
	if g.table.Crowded() {
		g.table.Sweep(func(slot int32) bool { return g.byKey.last(slot) == noPane })
	}
	if b.Len > 0 {
		g.slots = g.table.Lookup(g.slots, b.Keys, b.Hashes, column.Identity(b.Len))
		g.byKey.reserve(g.table.Slots())
		g.warm()
	}
	pos := 0
	for _, m := range b.Marks {
		for ; pos < int(m.Pos); pos++ {
			g.place(pos)
		}
		g.watermark = m.Time
		g.advance(flow.EventTime, m.Time)
		g.firing.Mark(m)
	}
	for ; pos < b.Len; pos++ {
		g.place(pos)
	}
	g.flush()
}

// warm brings the last pane of each of the batch's keys into the cache.
func (g *general) warm() {
	g.due = column.Resize(g.due, len(g.slots))
	for i, slot := range g.slots {
		g.due[i] = g.byKey.last(slot)
	}
	column.Warm(g.panes, g.due)
}

// place puts record i into its windows.
func (g *general) place(i int) {
	a, slot, t := &g.Assigner, g.slots[i], g.now
	if a.NeedsTimestamps() {
		t = g.batch.Time(i)
		checkTime(g.sub, g.batch, i, t)
	}
	taken := false
	switch a.Layout {
	case Global:
		taken = g.offer(g.find(slot, flow.Forever), i)
	case Sessions:
		taken = g.offer(g.session(slot, flow.Span{Start: t, End: t + a.Size}), i)
	default:
		for start := a.lastStart(t); start > t-a.Size; start -= a.Slide {
			taken = g.offer(g.find(slot, flow.Span{Start: start, End: start + a.Size}), i) || taken
		}
	}
	if !taken {
		g.refuse(g.sub, g.batch, i, g.watermark, g.flush)
	}
}

// tooLate stands for a pane that is past its lateness.
const tooLate = -1

func (g *general) offer(id int32, i int) bool {
	if id == tooLate {
		return false
	}
	if g.panes[id].queued || len(g.additions.Cells) >= maxQueued {
		g.flush()
	}
	p := &g.panes[id]
	p.filled = true
	p.unfired++
	if g.additions.Add(int32(i), id); !g.lazy {
		g.act(id, g.trigger.onRecord(id, i))
	}
	return true
}

func (g *general) find(slot int32, span flow.Span) int32 {
	if id := g.byKey.last(slot); id >= 0 && g.panes[id].End == span.End {
		return id
	}
	id := g.byKey.findLatest(g.panes, slot, span.Start)
	if id != noPane && g.panes[id].Start == span.Start {
		return id
	}
	return g.open(slot, span)
}

func (g *general) cleanupTime(span flow.Span) int64 { return span.Last() + g.Lateness }

func (g *general) open(slot int32, span flow.Span) int32 {
	if g.Assigner.NeedsTimestamps() && g.cleanupTime(span) <= g.watermark {
		return tooLate
	}
	id := int32(len(g.panes))
	if n := len(g.free); n > 0 {
		id, g.free = g.free[n-1], g.free[:n-1]
	} else {
		g.panes = column.Resize(g.panes, len(g.panes)+1)
		g.store.reserve(len(g.panes))
	}
	g.panes[id] = pane{Span: span, slot: slot}
	g.byKey.insert(g.panes, id)
	if g.trigger.reset(id); g.Assigner.HasTime() {
		g.timers[g.Assigner.Clock].Add(id, g.cleanupTime(span))
	}
	return id
}

// session returns the pane that covers span, after merging all that touch it.
func (g *general) session(slot int32, span flow.Span) int32 {
	if id := g.byKey.last(slot); id >= 0 && g.lazy { // most records extend their key's last session
		if p := &g.panes[id]; p.Start <= span.Start && span.Start <= p.End {
			p.End = max(p.End, span.End)
			return id
		}
	}
	ids := g.findTouching(slot, span)
	if len(ids) == 0 {
		return g.open(slot, span)
	}
	id, others := ids[0], ids[1:]
	p := &g.panes[id]
	span = flow.Span{Start: min(span.Start, p.Start), End: max(span.End, g.panes[ids[len(ids)-1]].End)}
	if span == p.Span {
		return id
	}
	if span.Start < p.Start {
		g.byKey.remove(g.panes, id)
		p.Start = span.Start
		g.byKey.insert(g.panes, id)
	}
	p.End = span.End
	if !g.lazy {
		g.deleteTimers(id)
		g.timers[g.Assigner.Clock].Add(id, g.cleanupTime(span))
		if len(others) == 0 {
			g.trigger.onMerge(id, noPane)
		}
	}
	for _, other := range others {
		g.absorb(id, other)
	}
	return id
}

// findTouching returns a slot's sessions that overlap or touch span, in order. The next call reuses the slice.
func (g *general) findTouching(slot int32, span flow.Span) []int32 {
	g.touching = g.touching[:0]
	id := g.byKey.findLatest(g.panes, slot, span.End)
	for id != noPane && g.panes[id].End >= span.Start {
		g.touching = append(g.touching, id)
		id = g.byKey.findLatest(g.panes, slot, g.panes[id].Start-1)
	}
	slices.Reverse(g.touching)
	return g.touching
}

func (g *general) absorb(id, other int32) {
	p, q := &g.panes[id], &g.panes[other]
	if p.queued || q.queued {
		g.flush()
	}
	if g.addQueued(); q.filled {
		g.aim(id, flow.MinTime)
		g.store.merge(id, other)
	}
	p.filled, p.unfired, q.unfired = p.filled || q.filled, p.unfired+q.unfired, 0
	if !g.lazy {
		g.trigger.onMerge(id, other)
	}
	g.retire(other)
}

// aim sets the frame for a single call about a pane.
func (g *general) aim(id int32, timestamp int64) {
	g.sub.Frame = g.firing.single(g.table.Keys, g.panes[id].slot, g.panes[id].Span, timestamp, g.watermark)
}

func (g *general) act(id int32, action Action) {
	if action&Fire != 0 && g.panes[id].filled {
		g.fire(id, action&Purge != 0)
	}
	if action&Purge == 0 {
		return
	}
	g.purge(id)
	if g.Assigner.Layout == Global && g.trigger.isBlank(id) && g.timers[0].Count(id)+g.timers[1].Count(id) == 0 {
		g.retire(id)
	}
}

func (g *general) fire(id int32, final bool) {
	if g.panes[id].queued || g.firing.Len >= g.sub.Job().BatchSize {
		g.flush()
	}
	p, f := &g.panes[id], &g.firing
	if !p.filled { // the evictor emptied it in that flush
		return
	}
	if p.unfired = 0; g.evictor != nil && !g.evictor.canWait() {
		g.addQueued()
		if p.filled = g.evictor.evict(id, false); !p.filled && g.Function.Reduce != nil {
			return
		}
	}
	p.queued = true
	f.Add(p.slot, p.Last(), g.watermark)
	f.Spans, f.cells, f.final = append(f.Spans, p.Span), append(f.cells, id), f.final && final
}

func (g *general) purge(id int32) {
	p := &g.panes[id]
	if p.unfired > 0 {
		g.sub.Counts.Unfired.Add(int64(p.unfired))
	}
	if p.filled {
		g.purges = append(g.purges, id)
	}
	p.queued, p.filled, p.unfired = p.queued || p.filled, false, 0
}

func (g *general) retire(id int32) {
	g.purge(id)
	g.deleteTimers(id)
	g.byKey.remove(g.panes, id)
	g.retired = append(g.retired, id)
}

func (g *general) deleteTimers(id int32) {
	g.timers[flow.EventTime].DeleteAll(id)
	g.timers[flow.ProcessingTime].DeleteAll(id)
}

func (g *general) advance(clock flow.Clock, upTo int64) {
	for g.timers[clock].Next() <= upTo {
		var at int64
		if at, g.due = g.timers[clock].Pop(upTo, 256, g.due); len(g.due) == 0 {
			return
		}
		g.sub.Thread.Check()
		column.Warm(g.panes, g.due)
		for _, id := range g.due {
			g.ring(id, clock, at)
		}
	}
}

func (g *general) ring(id int32, clock flow.Clock, at int64) {
	cleanup := g.cleanupTime(g.panes[id].Span)
	over := g.Assigner.HasTime() && clock == g.Assigner.Clock && at == cleanup
	action := Fire
	switch {
	case !g.lazy:
		action = g.trigger.onTime(id, clock, at)
	case !over:
		g.timers[clock].Add(id, cleanup)
		return
	}
	if over {
		g.act(id, action|Purge)
		g.retire(id)
	} else {
		g.act(id, action)
	}
}

func (g *general) addQueued() {
	if len(g.additions.Cells) > 0 {
		g.store.add(addition{g.input, g.batch, g.additions.Records, g.additions.Cells, g.spanOf})
		g.additions.Reset()
	}
}

func (g *general) flush() {
	g.addQueued()
	f := &g.firing
	if g.evictor != nil && g.evictor.canWait() {
		for _, id := range f.cells {
			g.evictor.evict(id, false)
		}
	}
	if f.Keys = g.table.Keys; f.Len > 0 {
		g.store.fire(f)
	} else if len(f.Marks) > 0 {
		f.Push(g.sub, column.Column{})
	}
	for _, id := range f.cells {
		p := &g.panes[id]
		if p.queued = false; g.evictor != nil && p.filled {
			p.filled = g.evictor.evict(id, true)
		}
	}
	for _, id := range g.purges {
		g.panes[id].queued = false
		g.store.clear(id)
	}
	f.Reset()
	f.cells, f.final = f.cells[:0], true
	g.purges, g.free, g.retired = g.purges[:0], append(g.free, g.retired...), g.retired[:0]
}

func (g *general) Finish() {
	g.ended = true
	if g.Assigner.Clock == flow.ProcessingTime || g.Trigger.Clock == flow.ProcessingTime {
		g.advance(flow.ProcessingTime, flow.MaxTime)
	}
	g.watermark = flow.MaxTime
	g.advance(flow.EventTime, flow.MaxTime)
	g.flush()
	for _, p := range g.panes {
		g.sub.Counts.Unfired.Add(int64(p.unfired))
	}
}

func (g *general) Deadline() int64 { return g.timers[flow.ProcessingTime].Deadline() }

func (g *general) Tick(now int64) {
	g.now = max(g.now, now)
	g.advance(flow.ProcessingTime, g.now-1)
	g.flush()
}
