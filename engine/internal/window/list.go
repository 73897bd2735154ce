package window

import (
	"cmp"
	"reflect"

	"github.com/runnel-go/runnel/engine/internal/column"
	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/operator"
)

// lists keeps the records of many cells in one column, linked in order of arrival.
type lists struct {
	values column.Column
	next   []int32
	times  []int64 // only if timed
	timed  bool
	free   []int32
	cells  []list

	cursors []cursor
}

// A cursor is at a position in a list, whose positions are to be noted from out up to end.
type cursor struct{ at, out, end int32 }

type list struct{ head, tail, count int32 }

func (l *lists) link(cell, position int32) {
	c := &l.cells[cell]
	if c.count == 0 {
		c.head = position
	} else {
		l.next[c.tail] = position
	}
	c.tail = position
	c.count++
}

// allocate returns n unused positions, in the memory of buffer.
func (l *lists) allocate(buffer []int32, n int) []int32 {
	stillFree := max(0, len(l.free)-n)
	positions := append(buffer[:0], l.free[stillFree:]...)
	first := len(l.next)
	l.free, l.next = l.free[:stillFree], column.Resize(l.next, first+n-len(positions))
	for p := first; p < len(l.next); p++ {
		positions = append(positions, int32(p))
	}
	return positions
}

func (l *lists) release(position int32) {
	if !l.values.Type.Flat() {
		l.values.Type.Zero(l.values.At(int(position)))
	}
	l.free = append(l.free, position)
}

func (l *lists) appendPositions(positions []int32, cell int32) []int32 {
	c := l.cells[cell]
	for p := c.head; c.count > 0; p, c.count = l.next[p], c.count-1 {
		positions = append(positions, p)
	}
	return positions
}

// walk returns the positions of several cells, cell after cell. It takes a step
// in each list in turn, so that their cache misses overlap.
func (l *lists) walk(positions, cells []int32) []int32 {
	cursors, n := l.cursors[:0], int32(0)
	for _, cell := range cells {
		if c := l.cells[cell]; c.count > 0 {
			cursors = append(cursors, cursor{c.head, n, n + c.count})
			n += c.count
		}
	}
	l.cursors, positions = cursors, column.Resize(positions[:0], int(n))
	for next := l.next; len(cursors) > 0; {
		left := 0
		for _, c := range cursors {
			if positions[c.out] = c.at; c.out+1 < c.end {
				cursors[left] = cursor{next[c.at], c.out + 1, c.end}
				left++
			}
		}
		cursors = cursors[:left]
	}
	return positions
}

// A lister runs the functions for which a window keeps all its records.
type lister struct {
	*Spec
	sub *flow.Subtask

	// One of these three is set.
	process *flow.Producer
	pairs   *operator.Pairs
	folded  store // for Reduce or Aggregate after an evictor

	forms     [2]lazyForm
	args      []column.Column
	positions [2][]int32
	owners    []int32
	records   flow.Batch
}

func newLister(spec *Spec, s *flow.Subtask) *lister {
	l := &lister{Spec: spec, sub: s}
	switch fn := spec.Function; {
	case fn.Process != nil:
		roles := make(flow.Roles, len(spec.Elems))
		for input := range spec.Elems {
			roles[input], l.args = flow.Column, append(l.args, column.New(fn.Process.In[input], 0))
		}
		l.process = s.NewProducer(fn.Process, roles...)
	case fn.Join != nil:
		l.pairs = operator.NewPairs(s, fn.Join)
	default:
		l.folded = newFolder(spec, s).newStore()
	}
	return l
}

func (l *lister) newStore() store {
	s := &listStore{lister: l}
	for _, elem := range l.Elems {
		s.inputs = append(s.inputs, &lists{values: column.New(elem, 0), timed: l.Evictor != nil})
	}
	return s
}

type listStore struct {
	*lister
	inputs []*lists
}

func (s *listStore) reserve(cells int) {
	for _, l := range s.inputs {
		l.cells = column.Resize(l.cells, max(cells, len(l.cells)))
	}
}

func (s *listStore) add(a addition) {
	l := s.inputs[a.input]
	positions := l.allocate(s.positions[0], len(a.cells))
	for i, cell := range a.cells {
		l.link(cell, positions[i])
	}
	l.values.Reserve(len(l.next))
	l.values.Scatter(positions, a.batch.Values, a.records)
	if l.timed {
		l.times = column.Resize(l.times, len(l.next))
		for i, p := range positions {
			l.times[p] = a.batch.Time(int(a.records[i]))
		}
	}
	s.positions[0] = positions
}

func (s *listStore) merge(cell, other int32) {
	for _, l := range s.inputs {
		if o := l.cells[other]; o.count > 0 {
			l.link(cell, o.head)
			l.cells[cell].tail = o.tail
			l.cells[cell].count += o.count - 1
			l.cells[other] = list{}
		}
	}
}

func (s *listStore) clear(cell int32) {
	for _, l := range s.inputs {
		s.positions[0] = l.appendPositions(s.positions[0][:0], cell)
		for _, p := range s.positions[0] {
			l.release(p)
		}
		l.cells[cell] = list{}
	}
}

func (s *listStore) reset() {
	for _, l := range s.inputs {
		if clear(l.cells); !l.values.Type.Flat() {
			l.values.Clear(len(l.next))
		}
		l.next, l.free, l.cells = l.next[:0], l.free[:0], l.cells[:0]
	}
}

func (s *listStore) fire(f *firing) {
	switch {
	case s.process != nil:
		for input := range s.inputs {
			s.process.Arg(input, s.arguments(input, f), nil)
		}
		s.process.Produce(&f.Agenda)
	case s.pairs != nil:
		s.join(f)
	default:
		s.fold(f)
	}
}

// gather copies the records of the firing cells to values.
func (s *listStore) gather(values *column.Column, input int, f *firing) {
	l := s.inputs[input]
	positions := l.walk(s.positions[0], f.cells)
	values.Type = l.values.Type
	values.Gather(0, l.values, positions)
	isUsedAgain := !f.final || s.Assigner.Size > s.Assigner.Slide && s.Assigner.Layout == Grid
	if isUsedAgain && s.sub.IsInputMutable() {
		values.Unshare(0, len(positions))
	}
	s.positions[0] = positions
}

// arguments returns a slice or an iterator of each firing cell's records.
func (s *listStore) arguments(input int, f *firing) column.Column {
	var values column.Column // new memory, since the function may keep it
	s.gather(&values, input, f)
	args, lo := &s.args[input], 0
	args.Reserve(f.Len)
	var iterator func(column.Column, int) reflect.Value
	if t := args.Type.Reflect; t.Kind() != reflect.Slice {
		iterator = column.Iterators(t)
	}
	for i, cell := range f.cells {
		hi := lo + int(s.inputs[input].cells[cell].count)
		if iterator == nil {
			args.SetSlice(i, values, lo, hi)
		} else {
			args.Set(i, iterator(values.From(lo), hi-lo))
		}
		lo = hi
	}
	return *args
}

func (s *listStore) join(f *firing) {
	left, right, marks := s.inputs[0], s.inputs[1], f.Marks
	s.positions = [2][]int32{left.walk(s.positions[0], f.cells), right.walk(s.positions[1], f.cells)}
	lefts, rights := s.positions[0], s.positions[1]
	for i := 0; ; i++ {
		for ; len(marks) > 0 && int(marks[0].Pos) == i; marks = marks[1:] {
			s.pairs.Mark(marks[0])
		}
		if i == f.Len {
			break
		}
		m, n := left.cells[f.cells[i]].count, right.cells[f.cells[i]].count
		for _, l := range lefts[:m] {
			for _, r := range rights[:n] {
				s.pairs.Add(f.Slots[i], f.Times[i], f.Watermarks[i])
				s.pairs.Spans = append(s.pairs.Spans, f.Spans[i])
				if s.pairs.Pair(l, r); s.pairs.Len >= s.sub.Job().BatchSize {
					s.pairs.Flush(f.Keys, left.values, right.values)
				}
			}
		}
		lefts, rights = lefts[m:], rights[n:]
	}
	s.pairs.Flush(f.Keys, left.values, right.values)
}

// fold runs what is left in each window through a store whose cells are the firing's calls.
func (s *listStore) fold(f *firing) {
	l, records := s.inputs[0], &s.records
	records.Reset()
	s.gather(&records.Values, 0, f)
	s.owners = column.Resize(s.owners, len(s.positions[0]))
	owners := s.owners
	for i, cell := range f.cells {
		n := l.cells[cell].count
		for k := range owners[:n] {
			owners[k] = int32(i)
		}
		owners = owners[n:]
	}
	if fn := cmp.Or(s.Function.Reduce, s.Function.Add); fn.Context != nil || fn.Object != nil { // Open is given one too
		s.describe(records, f)
	}
	s.folded.reserve(f.Len)
	s.folded.add(addition{0, records, column.Identity(len(s.owners)), s.owners, func(i int32) flow.Span { return f.Spans[i] }})
	s.folded.fire(&firing{Agenda: f.Agenda, cells: column.Identity(f.Len), final: true})
	s.folded.reset()
}

// describe gives the gathered records the timestamps and keys that a Context tells of.
func (s *listStore) describe(records *flow.Batch, f *firing) {
	slots := s.positions[1][:0]
	for i, p := range s.positions[0] {
		records.Times, slots = append(records.Times, s.inputs[0].times[p]), append(slots, f.Slots[s.owners[i]])
	}
	if records.Keys.Type = f.Keys.Type; f.Keys.Type != nil {
		records.Keys.Gather(0, f.Keys, slots)
	}
	s.positions[1] = slots
}
