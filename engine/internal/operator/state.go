package operator

import (
	"github.com/runnel-go/runnel/engine/internal/codec"
	"github.com/runnel-go/runnel/engine/internal/column"
	"github.com/runnel-go/runnel/engine/internal/state"
)

// This file is the format of the operators' saved state. Checkpoints outlive
// versions, so a change here needs a new format version.

var _ = []state.Stateful{(*rolling)(nil), (*process)(nil), (*assigner)(nil), (*intervalJoin)(nil), (*sorter)(nil)}

func (r *rolling) Layout() state.Layout {
	return state.Layout{}.With(state.KeyRole, r.table.Keys.Type.Reflect).With(state.ValueRole, r.state.Type.Reflect)
}

func (r *rolling) Save(s *state.Saver) {
	form := codec.For(r.state.Type.Reflect)
	for slot := range r.table.Slots() {
		s.Entry(r.table, int32(slot)).Value(form, r.state.At(slot))
	}
}

func (r *rolling) Load(l *state.Loader) {
	form := codec.For(r.state.Type.Reflect)
	for e := range l.Entries(r.table.Keys.Type.Reflect) {
		slot := e.Slot(r.table)
		r.state.Reserve(r.table.Slots())
		e.Value(form, r.state.At(int(slot)))
	}
}

func (p *process) Layout() (l state.Layout) {
	if p.spec.State != nil || p.onTimer != nil {
		l = l.With(state.KeyRole, p.spec.Key).With(state.StateRole, p.spec.State)
	}
	if p.onTimer != nil {
		l.Settings.Kind = state.Timers
	}
	return l.With(state.BroadcastStateRole, p.spec.Shared)
}

// An entry of a process is a key's state, or else begins with the clock of a timer.
const stateEntry = 2

func (p *process) Save(s *state.Saver) {
	if p.spec.Shared != nil {
		s.Own.Value(codec.For(p.spec.Shared), p.shared.Value(0).UnsafePointer())
	}
	if p.spec.State != nil {
		form := codec.For(p.spec.State)
		for slot := range int32(p.table.Slots()) {
			if p.state.IsZero(slot) {
				continue
			}
			w := s.Entry(p.table, slot)
			if w.Uint(stateEntry); w.Bool(p.spec.TTL > 0) {
				w.Int(p.lastUsed[slot])
			}
			w.Value(form, p.state.At(slot))
		}
	}
	for clock := range p.timers {
		for slot, at := range p.timers[clock].All() {
			w := s.Entry(p.table, slot)
			w.Uint(uint64(clock))
			w.Int(at)
		}
	}
}

func (p *process) Load(l *state.Loader) {
	if p.spec.Shared != nil && len(l.Own) > 0 {
		l.Own[p.sub.Index%len(l.Own)].Value(codec.For(p.spec.Shared), p.shared.Value(0).UnsafePointer())
	}
	now := p.sub.Job().Now()
	for e := range l.Entries(p.spec.Key) {
		slot := e.Slot(p.table)
		if p.spec.State != nil {
			p.state.Reserve(p.table.Slots())
		}
		if p.spec.TTL > 0 {
			p.lastUsed, p.nextExpiry = column.Resize(p.lastUsed, p.table.Slots()), now+p.expiryPeriod()
		}
		if kind := e.Uint(); kind < stateEntry {
			p.timers[kind].Add(slot, e.Int())
			continue
		}
		lastUsed := now
		if e.Bool() {
			lastUsed = e.Int()
		}
		if e.Value(codec.For(p.spec.State), p.state.At(slot)); p.spec.TTL > 0 {
			p.lastUsed[slot] = lastUsed
		}
	}
}

func (a *assigner) Layout() state.Layout {
	return state.Layout{Settings: state.Settings{Kind: state.MaxTimestamp}}
}

func (a *assigner) Save(s *state.Saver) { s.Own.Int(a.largest) }

// Load takes the least of several timestamps, as the subtask may now read what
// any of them would have.
func (a *assigner) Load(l *state.Loader) {
	for i, r := range l.Own {
		if largest := r.Int(); i == 0 || largest < a.largest {
			a.largest = largest
		}
	}
	if a.sub.Job().WatermarkInterval == 0 {
		a.sent = a.largest
	}
}

func (j *intervalJoin) Layout() state.Layout {
	settings := state.Settings{Kind: state.IntervalJoin, LowerBound: j.sides[0].lower, UpperBound: j.sides[0].upper}
	return state.Layout{Settings: settings}.With(state.KeyRole, j.table.Keys.Type.Reflect).
		With(state.LeftRecordsRole, j.sides[0].values.Type.Reflect).With(state.RightRecordsRole, j.sides[1].values.Type.Reflect)
}

func (j *intervalJoin) Save(s *state.Saver) {
	for input := range j.sides {
		side := &j.sides[input]
		form := codec.For(side.values.Type.Reflect)
		for slot := range int32(len(side.buffers)) {
			records := side.unexpired(slot, j.watermark)
			if len(records) == 0 {
				continue
			}
			w := s.Entry(j.table, slot)
			w.Bool(input == 1)
			w.Len(len(records))
			for _, r := range records {
				w.Int(r.time)
				w.Bool(r.spared)
				w.Value(form, side.values.At(int(r.cell)))
			}
		}
	}
}

func (j *intervalJoin) Load(l *state.Loader) {
	j.watermark = j.sub.Watermark
	for e := range l.Entries(j.table.Keys.Type.Reflect) {
		slot, input := e.Slot(j.table), 0
		if j.reserveKeys(); e.Bool() {
			input = 1
		}
		side := &j.sides[input]
		form := codec.For(side.values.Type.Reflect)
		for range e.Len() {
			r := buffered{time: e.Int(), spared: e.Bool()}
			r.cell = side.claim(r.time, j.watermark)
			side.add(slot, r, j.watermark)
			e.Value(form, side.values.At(int(r.cell)))
		}
	}
}

func (s *sorter) Layout() state.Layout {
	l := state.Layout{}.With(state.KeyRole, s.Key).With(state.RecordsRole, s.Elem)
	if s.Selector != nil {
		l = l.With(state.RankRole, s.Selector.Out)
	}
	return l
}

// Save writes each key, since they keep their order, and then each row.
func (s *sorter) Save(saver *state.Saver) {
	for slot := range int32(s.table.Slots()) {
		saver.Entry(s.table, slot).Bool(false)
	}
	save := func(rows *sortRows, parts []column.Column, i int) {
		w := saver.Entry(s.table, rows.slots[i])
		w.Bool(true)
		for k := 1; k < len(parts); k++ {
			w.Value(s.forms[k], parts[k].At(i))
		}
	}
	row := sortRows{slots: make([]int32, 1), values: column.New(s.Elem, 1)}
	if s.Selector != nil {
		row.ranks = column.New(s.Selector.Out, 1)
	}
	parts := row.parts()
	for _, run := range s.runs {
		file := s.open(run)
		for range run.left {
			s.readRow(file, parts, 0)
			save(&row, parts, 0)
		}
	}
	parts = s.held.parts()
	for i := range s.held.slots {
		save(&s.held, parts, i)
	}
}

func (s *sorter) Load(l *state.Loader) {
	for e := range l.Entries(s.Key) {
		slot, n := e.Slot(s.table), len(s.held.slots)
		if !e.Bool() {
			continue
		}
		s.held.slots = append(s.held.slots, slot)
		s.held.values.Reserve(n + 1)
		if e.Value(s.forms[1], s.held.values.At(n)); s.Selector != nil {
			s.held.ranks.Reserve(n + 1)
			e.Value(s.forms[2], s.held.ranks.At(n))
		}
		s.account(s.held.values.From(n), 1)
	}
}
