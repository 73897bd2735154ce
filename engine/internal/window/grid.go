package window

import (
	"slices"

	"github.com/runnel-go/runnel/engine/internal/column"
	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/keys"
	"github.com/runnel-go/runnel/engine/internal/timer"
)

// grid runs windows that all keys share and that fire once. Each window is a
// table of its own, so firing is one pass down its columns and frees it whole.
type grid struct {
	*Spec
	sub      *flow.Subtask
	newStore func() store

	tables  []*table // by id
	byStart map[int64]*table
	ends    timer.Queue
	spare   []*table
	freeIDs []int32
	cache   keys.Cache

	now     int64 // the watermark or the processing time, as of the latest grid line passed
	nextEnd int64 // the first time after now that is some window's last

	// Times from lo to before hi belong to the windows in current.
	lo, hi  int64
	current []*table

	// The batch in hand.
	input   int
	batch   *flow.Batch
	touched []*table
	queued  int
	passed  int // marks

	slots, due []int32
	firing     firing
	marks      flow.Batch
}

type table struct {
	id      int32
	span    flow.Span
	spanOf  func(int32) flow.Span
	keys    *keys.Table
	store   store // its cells are the keys' slots
	pending []int32
}

func newGrid(spec *Spec, s *flow.Subtask) *grid {
	g := &grid{
		Spec: spec, sub: s, newStore: storeMaker(spec, s), byStart: map[int64]*table{},
		now: flow.MinTime, nextEnd: flow.MinTime + 1,
	}
	if spec.Key != nil && spec.Assigner.Layout == Grid {
		g.cache = keys.NewCache(spec.Key)
	}
	return g
}

func (g *grid) Process(input int, b *flow.Batch) {
	g.input, g.batch, g.passed = input, b, 0
	g.cache.Load(b.Keys, b.Hashes)
	switch {
	case g.Assigner.Layout == Partition:
		g.current = append(g.current[:0], g.table(flow.Forever))
		g.queue(0, b.Len)
	case g.Assigner.Clock == flow.ProcessingTime:
		g.Tick(g.sub.Job().Now())
		if g.resolve(g.now + 1); len(g.current) == 0 {
			if g.sub.Counts.InGap.Add(int64(b.Len)); g.sub.Watcher != nil && b.Len > 0 {
				g.sub.Watcher.Refused(flow.BetweenWindows, g.sub.Watermark)
			}
		}
		g.queue(0, b.Len)
	default:
		pos := 0
		for k, m := range b.Marks {
			if m.Time >= g.nextEnd { // other marks change no window's fate
				g.assign(pos, int(m.Pos))
				pos = int(m.Pos)
				g.advance(m.Time, k)
			}
		}
		g.assign(pos, b.Len)
	}
	g.addQueued()
	g.passMarks(len(b.Marks))
	g.batch = nil
}

// assign takes records in runs that belong to the same windows.
func (g *grid) assign(pos, end int) {
	b := g.batch
	for pos < end {
		if t := b.Time(pos); t < g.lo || t >= g.hi {
			checkTime(g.sub, b, pos, t)
			g.resolve(t)
		}
		run, lo, width := pos+1, g.lo, uint64(g.hi-g.lo)
		for _, t := range b.Times[run:end] {
			if uint64(t-lo) >= width {
				break
			}
			run++
		}
		g.queue(pos, run)
		for i := pos; len(g.current) == 0 && i < run; i++ {
			watermark, before := g.sub.Watermark, flow.MarksBefore(b.Marks, i)
			if before > 0 {
				watermark = b.Marks[before-1].Time
			}
			g.refuse(g.sub, b, i, watermark, func() { g.passMarks(before) })
		}
		pos = run
	}
}

// resolve finds the open windows that hold time t.
func (g *grid) resolve(t int64) {
	a := &g.Assigner
	g.lo = a.lastStart(t)
	g.hi, g.current = g.lo+a.Slide, g.current[:0]
	for start := g.lo; start > t-a.Size && start+a.Size-1 > g.now; start -= a.Slide {
		g.current = append(g.current, g.table(flow.Span{Start: start, End: start + a.Size}))
	}
	if ending := g.lo + a.Size%a.Slide; t < ending { // a window ends part of the way to the next start
		g.hi = ending
	} else {
		g.lo = ending
	}
}

func (g *grid) table(span flow.Span) *table {
	t := g.byStart[span.Start]
	if t != nil {
		return t
	}
	if n := len(g.spare); n > 0 {
		t, g.spare = g.spare[n-1], g.spare[:n-1]
	} else {
		t = &table{keys: keys.NewTable(g.Key), store: g.newStore()}
		t.spanOf = func(int32) flow.Span { return t.span }
	}
	if n := len(g.freeIDs); n > 0 {
		t.id, g.freeIDs = g.freeIDs[n-1], g.freeIDs[:n-1]
	} else {
		t.id, g.tables = int32(len(g.tables)), append(g.tables, nil)
	}
	t.span, g.tables[t.id], g.byStart[span.Start] = span, t, t
	g.ends.Add(t.id, span.Last())
	return t
}

// maxQueued bounds the memory that a batch takes when windows overlap very much.
const maxQueued = 1 << 16

func (g *grid) queue(lo, hi int) {
	if lo == hi {
		return
	}
	records := column.Identity(hi)[lo:]
	for _, t := range g.current {
		if len(t.pending) == 0 {
			g.touched = append(g.touched, t)
		}
		t.pending = append(t.pending, records...)
		if g.queued += len(records); g.queued > maxQueued {
			g.addQueued()
		}
	}
}

func (g *grid) addQueued() {
	crowded := len(g.byStart) > 64 // too many windows for each to have working memory
	for _, t := range g.touched {
		g.slots = g.cache.Lookup(t.keys, g.slots, t.pending)
		t.store.reserve(t.keys.Slots())
		t.store.add(addition{g.input, g.batch, t.pending, g.slots, t.spanOf})
		if t.pending = t.pending[:0]; crowded {
			t.pending = nil
		}
	}
	g.touched, g.queued = g.touched[:0], 0
}

// passMarks sends on the first n marks of the batch in hand.
func (g *grid) passMarks(n int) {
	if g.passed < n {
		g.marks.Reset()
		for ; g.passed < n; g.passed++ {
			g.marks.Mark(g.batch.Marks[g.passed])
		}
		g.sub.Push(&g.marks)
	}
}

// advance fires the windows whose last time is at most now. The given number of marks precede their results.
func (g *grid) advance(now int64, marks int) {
	g.now, g.lo, g.hi = now, 0, 0
	if a := &g.Assigner; now != flow.MaxTime {
		g.nextEnd = a.lastStart(now+1-a.Size) + a.Slide + a.Size - 1
	}
	if g.ends.Next() > now {
		return
	}
	g.addQueued()
	g.passMarks(marks)
	watermark := now
	if g.Assigner.Clock == flow.ProcessingTime && now != flow.MaxTime {
		watermark = g.sub.Watermark
	}
	for {
		if _, g.due = g.ends.Pop(now, 1, g.due); len(g.due) == 0 {
			return
		}
		g.fire(g.tables[g.due[0]], watermark)
	}
}

func (g *grid) fire(t *table, watermark int64) {
	f, last := &g.firing, t.span.Last()
	for cells := range slices.Chunk(column.Identity(t.keys.Slots()), g.sub.Job().BatchSize) {
		g.sub.Thread.Check()
		f.Reset()
		f.Len, f.Slots = len(cells), append(f.Slots, cells...)
		f.Times, f.Watermarks, f.Spans = repeat(f.Times, last, f.Len), repeat(f.Watermarks, watermark, f.Len), repeat(f.Spans, t.span, f.Len)
		f.Keys, f.cells, f.final = t.keys.Keys, cells, true
		t.store.fire(f)
	}
	delete(g.byStart, t.span.Start)
	g.tables[t.id], g.freeIDs = nil, append(g.freeIDs, t.id)
	if len(g.spare) < 4 || len(g.spare) < 1024 && t.keys.Slots()+recordsIn(t.store) <= 2048 { // short windows come and go in bursts
		t.store.reset()
		t.keys.Reset()
		g.spare = append(g.spare, t)
	}
}

// repeat returns n times v in the memory of s.
func repeat[T any](s []T, v T, n int) []T {
	s = column.Resize(s, n)
	for i := range s {
		s[i] = v
	}
	return s
}

func (g *grid) Finish() {
	if g.Assigner.Layout == Partition && g.Key == nil && g.Function.Reduce == nil {
		t := g.table(flow.Forever) // a partition without records still has a result
		t.keys.Lookup(nil, column.Column{}, nil, nil)
		t.store.reserve(1)
	}
	g.advance(flow.MaxTime, 0)
}

func (g *grid) Deadline() int64 {
	if g.Assigner.Clock == flow.ProcessingTime {
		return g.ends.Deadline()
	}
	return flow.MaxTime
}

// Tick ignores a clock that has been set back, which would reopen windows.
func (g *grid) Tick(now int64) { g.advance(max(g.now, now-1), 0) }
