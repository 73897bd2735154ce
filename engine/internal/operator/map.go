// Package operator holds the operators that involve no windows.
package operator

import (
	"github.com/runnel-go/runnel/engine/internal/column"
	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/udf"
)

// stateless is embedded by operators that have nothing left to do at the end.
type stateless struct{}

func (stateless) Finish() {}

var oneColumn = flow.Roles{flow.Column}

// Map replaces each record by a function's result. It has a function for each input.
type Map struct{ Funcs []*udf.Func }

// New implements [flow.Spec].
func (m Map) New(s *flow.Subtask) flow.Operator {
	op := &mapper{sub: s, results: column.New(m.Funcs[0].Out, 0)}
	for _, fn := range m.Funcs {
		op.calls = append(op.calls, s.Bind(fn, oneColumn, oneColumn))
	}
	return op
}

type mapper struct {
	stateless
	sub     *flow.Subtask
	calls   []*flow.Caller
	results column.Column
	out     flow.Batch
}

func (m *mapper) Process(input int, b *flow.Batch) {
	m.calls[input].Map(b.Values, &m.results, b.Len)
	m.out = flow.Batch{Len: b.Len, Values: m.results, Times: b.Times, Marks: b.Marks, Rows: b.Rows, Spans: b.Spans}
	m.sub.Push(&m.out)
}

// Filter keeps the records for which a function is true.
type Filter struct{ Func *udf.Func }

// New implements [flow.Spec].
func (f Filter) New(s *flow.Subtask) flow.Operator {
	return &filter{sub: s, call: s.Bind(f.Func, oneColumn, oneColumn), verdicts: column.New(f.Func.Out, 0)}
}

type filter struct {
	stateless
	sub      *flow.Subtask
	call     *flow.Caller
	verdicts column.Column
	kept     []int32
	out      flow.Batch

	copier column.Copier
	copies column.Column // of the kept records, at their positions in the input
}

// run calls the function for each record of b, and returns the batch to take
// the kept records from. If the function may store a reference to its own memory
// in a record, that batch holds copies.
func (f *filter) run(b *flow.Batch) *flow.Batch {
	if b.Len == 0 || !b.Values.Type.Shares || !f.call.MayShareArg(0) {
		f.call.Map(b.Values, &f.verdicts, b.Len)
		return b
	}
	t := b.Values.Type
	f.copies.Type = t
	f.copies.Copy(0, b.Values, b.Len)
	f.call.SetAfterCall(func(i int) {
		if *(*bool)(f.verdicts.At(i)) {
			f.copier.Unshare(t, f.copies.At(i))
		}
	})
	f.call.Map(b.Values, &f.verdicts, b.Len)
	copied := *b
	copied.Values = f.copies
	return &copied
}

func (f *filter) Process(_ int, b *flow.Batch) {
	b = f.run(b)
	f.kept = column.Resize(f.kept, b.Len)
	kept, n := f.kept, 0
	for i, keep := range column.As[uint8](f.verdicts, b.Len) { // without a branch to mispredict
		kept[n] = int32(i)
		n += int(keep)
	}
	f.out.Reset()
	f.out.Append(b, kept[:n])
	before := 0
	for _, m := range b.Marks {
		if int(m.Pos) == b.Len {
			before = n
		}
		for before < n && kept[before] < m.Pos {
			before++
		}
		m.Pos = int32(before)
		f.out.Marks = append(f.out.Marks, m)
	}
	f.sub.Push(&f.out)
}
