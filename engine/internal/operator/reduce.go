package operator

import (
	"reflect"

	"github.com/runnel-go/runnel/engine/internal/column"
	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/keys"
	"github.com/runnel-go/runnel/engine/internal/udf"
)

// Reduce folds each record into its key's value and emits that value.
type Reduce struct {
	Key, Elem reflect.Type
	Func      *udf.Func
}

// New implements [flow.Spec].
func (r Reduce) New(s *flow.Subtask) flow.Operator {
	indexed := flow.Roles{flow.Indexed, flow.Indexed}
	call := s.Bind(r.Func, indexed, indexed)
	call.MarkReducer()
	return &rolling{
		sub: s, call: call, table: keys.NewTable(r.Key),
		state: column.New(r.Elem, 0), results: column.New(r.Elem, 0),
	}
}

type rolling struct {
	stateless
	sub   *flow.Subtask
	call  *flow.Caller
	table *keys.Table
	state column.Column // by slot

	results     column.Column
	slots, rows []int32
	first, rest Picks
	out         flow.Batch
}

// Picks pairs records of a batch with the places in some state that they go to.
type Picks struct{ Records, Cells []int32 }

// Add appends a pair.
func (p *Picks) Add(record, cell int32) {
	p.Records, p.Cells = append(p.Records, record), append(p.Cells, cell)
}

// Resize gives p room for n pairs, or cuts it down to them.
func (p *Picks) Resize(n int) {
	p.Records, p.Cells = column.Resize(p.Records, n), column.Resize(p.Cells, n)
}

// Reset empties p.
func (p *Picks) Reset() { p.Records, p.Cells = p.Records[:0], p.Cells[:0] }

func (r *rolling) Process(_ int, b *flow.Batch) {
	if b.Len > 0 {
		r.reduce(b)
	}
	r.rows = column.Resize(r.rows, b.Len)
	step, offset := int32(r.sub.Parallelism), int32(r.sub.Index)
	for i, slot := range r.slots[:b.Len] {
		r.rows[i] = slot*step + offset
	}
	r.out = flow.Batch{Len: b.Len, Values: r.results, Times: b.Times, Marks: b.Marks, Rows: r.rows}
	r.sub.Push(&r.out)
}

func (r *rolling) reduce(b *flow.Batch) {
	known := r.table.Slots()
	r.slots = r.table.Lookup(r.slots, b.Keys, b.Hashes, column.Identity(b.Len))
	r.state.Reserve(r.table.Slots())
	r.results.Reserve(b.Len)
	r.state.Warm(r.slots)
	rest := Picks{column.Identity(b.Len), r.slots}
	if r.table.Slots() > known {
		rest = r.adoptFirsts(b, int32(known))
	}
	r.sub.Frame.Index = rest.Records
	r.call.Arg(0, r.state, rest.Cells)
	r.call.Arg(1, b.Values, rest.Records)
	r.call.Result(0, r.state, rest.Cells)
	r.call.Result(1, r.results, rest.Records)
	if !r.mustCopyResults() {
		r.call.Run(0, len(rest.Records))
		return
	}
	for i, record := range rest.Records { // each result must be copied before the next call can change it
		r.call.Run(i, i+1)
		r.results.Unshare(int(record), int(record)+1)
	}
}

// mustCopyResults reports whether a result and the state that it refers to may be written separately.
func (r *rolling) mustCopyResults() bool {
	return r.state.Type.Shares && (r.sub.IsInputMutable() || r.call.IsOutputShared())
}

// adoptFirsts makes each new key's first record its value, and returns the
// other records. New slots come in rising order from next.
func (r *rolling) adoptFirsts(b *flow.Batch, next int32) Picks {
	r.first.Reset()
	r.rest.Reset()
	for i, slot := range r.slots {
		if slot == next {
			next++
			r.first.Add(int32(i), slot)
		} else {
			r.rest.Add(int32(i), slot)
		}
	}
	r.state.Scatter(r.first.Cells, b.Values, r.first.Records)
	r.results.Scatter(r.first.Records, b.Values, r.first.Records)
	if r.mustCopyResults() {
		for _, record := range r.first.Records {
			r.results.Unshare(int(record), int(record)+1)
		}
	}
	return r.rest
}
