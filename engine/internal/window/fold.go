package window

import (
	"reflect"

	"github.com/runnel-go/runnel/engine/internal/column"
	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/operator"
)

// A folder runs Reduce or Aggregate, for which a window keeps a single value.
type folder struct {
	Function
	sub      *flow.Subtask
	acc      reflect.Type
	form     lazyForm
	overlaps bool // a record may go into several windows
	// mayBeShared is set if an accumulator may refer to memory of the functions, such as a lookup table.
	mayBeShared bool
	// readsInPlace is set if Result can read the accumulator of an open window without a copy.
	readsInPlace bool

	fold, merge *flow.Caller
	result      *flow.Producer

	first, rest operator.Picks
	current     addition
	window      func(call int) flow.Span
	copies      column.Column
	values      column.Column
	pair        []int32
}

func newFolder(spec *Spec, s *flow.Subtask) *folder {
	f := &folder{Function: spec.Function, sub: s, pair: make([]int32, 2), copies: column.New(spec.Elems[0], 0)}
	f.overlaps = spec.Assigner.Layout == Grid && spec.Assigner.Size > spec.Assigner.Slide
	f.window = func(call int) flow.Span { return f.current.spanOf(f.current.cells[call]) }
	if f.Reduce != nil {
		f.acc = spec.Elems[0]
		f.fold = s.Bind(f.Reduce, flow.Roles{flow.Indexed, flow.Indexed}, flow.Roles{flow.Indexed})
		f.fold.MarkReducer()
		f.mayBeShared = f.fold.IsOutputShared()
	} else {
		f.acc = f.Add.In[0].Elem()
		f.fold = s.Bind(f.Add, flow.Roles{column.PointerRole(f.acc), flow.Indexed}, nil)
		f.fold.MarkState(0)
		f.mayBeShared = f.fold.MayShareArg(0)
	}
	f.values = column.New(f.acc, 0)
	if f.Result != nil {
		f.result = s.NewProducer(f.Result, f.role(f.Result.In[0]))
	}
	if m := f.Merge; m != nil && m.Out != nil {
		f.merge = s.Bind(m, flow.Roles{f.role(m.In[0]), f.role(m.In[1])}, flow.Roles{flow.Indexed})
		f.merge.MarkReducer()
		f.mayBeShared = f.mayBeShared || f.merge.IsOutputShared()
	} else if m != nil {
		f.merge = s.Bind(m, flow.Roles{column.PointerRole(f.acc), f.role(m.In[1])}, nil)
		f.mayBeShared = f.mayBeShared || f.merge.MayShareArg(0)
	}
	firesOnce := spec.Assigner.Layout == Partition || spec.firesOnce() || spec.Trigger.Purging || spec.Evictor != nil
	f.readsInPlace = f.result != nil && !firesOnce && f.result.IsArgReadOnly(0)
	if f.result != nil && f.mayBeShared || f.readsInPlace {
		f.result.MarkState(0)
	}
	return f
}

// role returns how a parameter gets an accumulator from a plain column: by value or by pointer.
func (f *folder) role(param reflect.Type) flow.Role {
	if f.sub.Identical(param, f.acc) {
		return flow.Indexed
	}
	return flow.Address
}

func (f *folder) newStore() store {
	if f.Reduce != nil {
		return &reduceStore{folder: f, accs: column.New(f.acc, 0)}
	}
	return &aggregateStore{folder: f, accs: column.NewCells(f.acc)}
}

// own returns the records of an addition, copied if other windows get them too.
func (f *folder) own(a addition, records []int32) (column.Column, []int32) {
	if !f.overlaps || !f.copies.Type.Shares || !f.sub.IsInputMutable() {
		return a.batch.Values, records
	}
	f.copies.Gather(0, a.batch.Values, records)
	f.copies.Unshare(0, len(records))
	return f.copies, column.Identity(len(records))
}

// run calls the folding function, whose accumulators are in the given column.
func (f *folder) run(a addition, accs column.Column) {
	values, positions := f.own(a, a.records)
	f.current = a
	accs.Warm(a.cells)
	f.sub.Frame = flow.Frame{Batch: a.batch, Index: a.records, Watermark: f.sub.Watermark, Window: f.window}
	f.fold.Arg(0, accs, a.cells)
	f.fold.Arg(1, values, positions)
	f.fold.Result(0, accs, a.cells)
	f.fold.Run(0, len(a.cells))
}

// emit pushes the results for the accumulators in f.values.
func (f *folder) emit(fired *firing) {
	isWritten := f.Reduce == nil || f.sub.IsInputMutable()
	if !fired.final && !f.readsInPlace && (isWritten || f.mayBeShared) || f.mayBeShared && f.result == nil {
		f.values.Unshare(0, fired.Len)
	}
	if f.result == nil {
		fired.Push(f.sub, f.values)
		return
	}
	f.result.Arg(0, f.values, column.Identity(fired.Len))
	f.result.Produce(&fired.Agenda)
}

type reduceStore struct {
	*folder
	accs   column.Column
	filled []bool
	empty  int // cells that are not filled
}

func (s *reduceStore) reserve(cells int) {
	s.accs.Reserve(cells)
	if added := cells - len(s.filled); added > 0 {
		s.filled, s.empty = column.Resize(s.filled, cells), s.empty+added
	}
}

func (s *reduceStore) add(a addition) {
	if s.empty > 0 { // a cell's first record becomes its value, without a call
		s.split(a)
		s.empty -= len(s.first.Cells)
		values, positions := s.own(a, s.first.Records)
		s.accs.Scatter(s.first.Cells, values, positions)
		a.records, a.cells = s.rest.Records, s.rest.Cells
	}
	s.run(a, s.accs)
}

// split divides the records into the first of their cells and the rest, without a branch to mispredict.
func (s *reduceStore) split(a addition) {
	s.first.Resize(len(a.cells))
	s.rest.Resize(len(a.cells))
	filled, first, rest, n := s.filled, s.first, s.rest, 0
	for i, cell := range a.cells {
		record := a.records[i]
		rest.Records[n], rest.Cells[n] = record, cell
		first.Records[i-n], first.Cells[i-n] = record, cell
		n += column.OneIf(filled[cell])
		filled[cell] = true
	}
	s.first.Resize(len(a.cells) - n)
	s.rest.Resize(n)
}

func (s *reduceStore) setFilled(cell int32, filled bool) {
	s.empty += column.OneIf(s.filled[cell]) - column.OneIf(filled)
	s.filled[cell] = filled
}

func (s *reduceStore) merge(cell, other int32) {
	if s.pair[0], s.pair[1] = cell, other; !s.filled[cell] {
		s.setFilled(cell, true)
		s.accs.Scatter(s.pair[:1], s.accs, s.pair[1:])
		return
	}
	s.fold.Arg(0, s.accs, s.pair[:1])
	s.fold.Arg(1, s.accs, s.pair[1:])
	s.fold.Result(0, s.accs, s.pair[:1])
	s.fold.Run(0, 1)
}

func (s *reduceStore) fire(f *firing) {
	s.values.Gather(0, s.accs, f.cells)
	s.emit(f)
}

func (s *reduceStore) clear(cell int32) {
	s.setFilled(cell, false)
	s.accs.Type.Zero(s.accs.At(int(cell)))
}

func (s *reduceStore) reset() {
	s.accs.Clear(len(s.filled))
	clear(s.filled)
	s.filled, s.empty = s.filled[:0], 0
}

type aggregateStore struct {
	*folder
	accs column.Cells
	used int32
}

func (s *aggregateStore) reserve(cells int) {
	s.accs.Reserve(cells)
	s.used = max(s.used, int32(cells))
}

func (s *aggregateStore) add(a addition) { s.run(a, s.accs.Column()) }

func (s *aggregateStore) merge(cell, other int32) {
	s.pair[0], s.pair[1] = cell, other
	s.accs.CopyTo(&s.values, s.pair)
	call, both := s.folder.merge, column.Identity(2)
	if call.Arg(1, s.values, both[1:]); s.Merge.Out == nil {
		call.Arg(0, s.accs.Column(), s.pair[:1])
		call.Run(0, 1)
		return
	}
	call.Arg(0, s.values, both[:1])
	call.Result(0, s.values, both[:1])
	call.Run(0, 1)
	s.accs.Elem.Assign(s.accs.At(cell), s.values.At(0))
}

func (s *aggregateStore) fire(f *firing) {
	s.accs.CopyTo(&s.values, f.cells)
	s.emit(f)
}

func (s *aggregateStore) clear(cell int32) { s.accs.Zero(cell) }

func (s *aggregateStore) reset() {
	for cell := range s.used {
		s.clear(cell)
	}
	s.used = 0
}
