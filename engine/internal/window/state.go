package window

import (
	"errors"
	"reflect"

	"github.com/runnel-go/runnel/engine/internal/codec"
	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/state"
)

// This file is the format of the windows' saved state. Checkpoints outlive
// versions, so a change here needs a new format version.

var _ = []state.Stateful{(*grid)(nil), (*general)(nil)}

// A cellSaver saves what is kept for each pane or key.
type cellSaver interface {
	save(w *codec.Writer, cell int32)
	load(r *codec.Reader, cell int32)
}

var (
	stateKinds    = map[Layout]state.Kind{Grid: state.AlignedWindow, Sessions: state.SessionWindow, Global: state.GlobalWindow, Partition: state.PartitionWindow}
	stateTriggers = map[Rule]state.Trigger{
		Default: state.NeverTrigger, AtEnd: state.EndTrigger, Count: state.CountTrigger, Continuous: state.ContinuousTrigger, Custom: state.CustomTrigger,
	}
)

func (spec *Spec) getStateSettings() state.Settings {
	a, t := spec.Assigner, spec.Trigger
	s := state.Settings{Kind: stateKinds[a.Layout], Size: a.Size, Slide: a.Slide, Offset: a.Offset, IsProcessingTime: a.Clock == flow.ProcessingTime}
	if a.Layout != Partition && !spec.firesOnce() {
		s.Trigger, s.TriggerInterval, s.IsTriggerProcessingTime = stateTriggers[t.Rule], t.N, t.Clock == flow.ProcessingTime
		s.Lateness, s.HasEvictor = spec.Lateness, spec.Evictor != nil
	}
	return s
}

// Layout implements [state.Stateful].
func (spec *Spec) Layout() state.Layout {
	l := state.Layout{Settings: spec.getStateSettings()}.With(state.KeyRole, spec.Key).With(state.TriggerStateRole, spec.Trigger.State)
	switch fn := spec.Function; {
	case spec.keepsRecords():
		for _, elem := range spec.Elems {
			l = l.With(state.RecordsRole, elem)
		}
		return l
	case fn.Reduce != nil:
		return l.With(state.ValueRole, spec.Elems[0])
	default:
		return l.With(state.AccumulatorRole, fn.Add.In[0].Elem())
	}
}

func saveSpan(w *codec.Writer, span flow.Span) {
	w.Int(span.Start)
	w.Int(span.End - span.Start)
}

func loadSpan(r *codec.Reader) flow.Span {
	start := r.Int()
	return flow.Span{Start: start, End: start + r.Int()}
}

func (g *grid) Save(s *state.Saver) {
	for _, t := range g.tables {
		for slot := int32(0); t != nil && int(slot) < t.keys.Slots(); slot++ {
			w := s.Entry(t.keys, slot)
			saveSpan(w, t.span)
			t.store.save(w, slot)
		}
	}
}

var errPartitionsMerge = errors.New("each subtask has folded its own partition, and they cannot be merged; do not lower this operator's parallelism")

func (g *grid) Load(l *state.Loader) {
	if g.Assigner.NeedsTimestamps() && g.sub.Watermark != flow.MinTime {
		g.advance(g.sub.Watermark, 0)
	}
	for e := range l.Entries(g.Key) {
		t := g.table(loadSpan(e.Reader))
		known, slot := t.keys.Slots(), e.Slot(t.keys)
		if int(slot) < known && !g.keepsRecords() {
			e.Fail(errPartitionsMerge)
		}
		t.store.reserve(t.keys.Slots())
		t.store.load(e.Reader, slot)
	}
}

// An entry of the general operator is a pane, or else begins with the clock of a pane's timer.
const paneEntry = 2

func (g *general) Save(s *state.Saver) {
	entry := func(id int32, kind int) *codec.Writer {
		w := s.Entry(g.table, g.panes[id].slot)
		w.Uint(uint64(kind))
		saveSpan(w, g.panes[id].Span)
		return w
	}
	for slot := range int32(g.table.Slots()) {
		for _, id := range g.byKey.of(slot) {
			w := entry(id, paneEntry)
			w.Int(int64(g.panes[id].unfired))
			w.Bool(g.panes[id].filled)
			g.trigger.save(w, id)
			g.store.save(w, id)
		}
	}
	for clock := range g.timers {
		for id, at := range g.timers[clock].All() {
			entry(id, clock).Int(at)
		}
	}
}

func (g *general) Load(l *state.Loader) {
	g.watermark = g.sub.Watermark
	for e := range l.Entries(g.Key) {
		slot, kind, span := e.Slot(g.table), e.Uint(), loadSpan(e.Reader)
		g.byKey.reserve(g.table.Slots())
		if kind < paneEntry {
			g.timers[kind].Add(g.byKey.findLatest(g.panes, slot, span.Start), e.Int())
			continue
		}
		id := int32(len(g.panes))
		g.panes = append(g.panes, pane{Span: span, slot: slot, unfired: int32(e.Int()), filled: e.Bool()})
		g.byKey.insert(g.panes, id)
		g.trigger.reset(id)
		g.trigger.load(e.Reader, id)
		g.store.reserve(len(g.panes))
		g.store.load(e.Reader, id)
	}
}

func (b *builtin) save(w *codec.Writer, id int32) {
	w.Int(b.state[id].n)
	w.Bool(b.state[id].set)
}

func (b *builtin) load(r *codec.Reader, id int32) { b.state[id] = builtinState{r.Int(), r.Bool()} }

func (c *custom) save(w *codec.Writer, id int32) {
	if c.stateful() {
		w.Value(codec.For(c.state.Elem.Reflect), c.state.At(id))
	}
}

func (c *custom) load(r *codec.Reader, id int32) {
	if c.stateful() {
		r.Value(codec.For(c.state.Elem.Reflect), c.state.At(id))
	}
}

// A lazyForm is looked up by the first checkpoint, so that other jobs do not pay for it.
type lazyForm struct{ form *codec.Form }

func (l *lazyForm) of(t reflect.Type) *codec.Form {
	if l.form == nil {
		l.form = codec.For(t)
	}
	return l.form
}

func (s *reduceStore) save(w *codec.Writer, cell int32) {
	if w.Bool(s.filled[cell]) {
		w.Value(s.form.of(s.acc), s.accs.At(int(cell)))
	}
}

func (s *reduceStore) load(r *codec.Reader, cell int32) {
	if s.setFilled(cell, r.Bool()); s.filled[cell] {
		r.Value(s.form.of(s.acc), s.accs.At(int(cell)))
	}
}

func (s *aggregateStore) save(w *codec.Writer, cell int32) {
	w.Value(s.form.of(s.acc), s.accs.At(cell))
}

func (s *aggregateStore) load(r *codec.Reader, cell int32) {
	r.Value(s.form.of(s.acc), s.accs.At(cell))
}

func (s *listStore) save(w *codec.Writer, cell int32) {
	for input, l := range s.inputs {
		s.positions[0] = l.appendPositions(s.positions[0][:0], cell)
		w.Uint(uint64(len(s.positions[0])))
		for _, p := range s.positions[0] {
			if w.Value(s.forms[input].of(s.Elems[input]), l.values.At(int(p))); l.timed {
				w.Int(l.times[p])
			}
		}
	}
}

func (s *listStore) load(r *codec.Reader, cell int32) {
	for input, l := range s.inputs {
		for n := r.Uint(); n > 0 && r.Err() == nil; n-- {
			s.positions[0] = l.allocate(s.positions[0], 1)
			p := s.positions[0][0]
			l.link(cell, p)
			l.values.Reserve(len(l.next))
			if r.Value(s.forms[input].of(s.Elems[input]), l.values.At(int(p))); l.timed {
				l.times = append(l.times, r.Int())
			}
		}
	}
}
