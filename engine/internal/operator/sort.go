package operator

import (
	"bufio"
	"cmp"
	"container/heap"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"reflect"
	"slices"
	"sync/atomic"

	"github.com/runnel-go/runnel/engine/internal/codec"
	"github.com/runnel-go/runnel/engine/internal/column"
	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/keys"
	"github.com/runnel-go/runnel/engine/internal/udf"
)

// Sort emits a subtask's records in order when input ends, key by key if they
// have keys. Equal records keep their order. Whenever those in memory exceed
// Budget bytes, they are sorted and moved to a temporary file.
type Sort struct {
	Key, Elem  reflect.Type
	Selector   *udf.Func // one of these two is set
	Comparator *udf.Func
	Descending bool
	Budget     int64
}

// New implements [flow.Spec].
func (spec Sort) New(s *flow.Subtask) flow.Operator {
	op := &sorter{Sort: spec, sub: s, table: keys.NewTable(spec.Key), pair: make([]int32, 2), verdict: make([]int, 1)}
	op.held.values, op.out.Values = column.New(spec.Elem, 0), column.New(spec.Elem, 0)
	local := codec.Local()
	op.writer, op.reader, op.gauge = local.NewWriter(), local.NewReader(nil), local.NewWriter()
	if spec.Selector != nil {
		op.call = s.Bind(spec.Selector, oneColumn, oneColumn)
		op.order, _ = udf.Comparison(spec.Selector.Out) // SortPartition has accepted the type
		op.selected, op.held.ranks = column.New(spec.Selector.Out, 0), column.New(spec.Selector.Out, 0)
	} else {
		op.call = s.Bind(spec.Comparator, flow.Roles{flow.Indexed, flow.Indexed}, oneColumn)
	}
	for _, part := range op.held.parts() {
		op.forms = append(op.forms, codec.For(part.Type.Reflect))
	}
	s.OnEnd(op.removeFile)
	return op
}

type sorter struct {
	Sort
	sub   *flow.Subtask
	call  *flow.Caller
	order func(a, b column.Pointer) int
	table *keys.Table

	held  sortRows
	bytes int64 // an estimate of the memory that held takes

	writer *codec.Writer // of the file
	reader *codec.Reader
	gauge  *codec.Writer
	forms  []*codec.Form // of the parts of a row
	file   atomic.Pointer[os.File]
	size   int64
	runs   []*sortRun

	selected    column.Column
	slots, pair []int32
	verdict     []int
	scratch     []byte
	out         flow.Batch
}

// sortRows holds records with what they are sorted by.
type sortRows struct {
	slots         []int32
	ranks, values column.Column // ranks is absent with a comparator
}

// A sortRun is a sorted stretch of the file.
type sortRun struct {
	offset, size int64
	left         int
	reader       *bufio.Reader
}

func (s *sorter) Process(_ int, b *flow.Batch) {
	if b.Len == 0 {
		return
	}
	n := len(s.held.slots)
	s.slots = s.table.Lookup(s.slots, b.Keys, b.Hashes, column.Identity(b.Len))
	s.held.slots = append(s.held.slots, s.slots...)
	if s.Selector != nil {
		s.call.Map(b.Values, &s.selected, b.Len)
		s.held.ranks.Copy(n, s.selected, b.Len)
	}
	s.held.values.Copy(n, b.Values, b.Len)
	if s.account(b.Values, b.Len); s.bytes > s.Budget {
		s.spill()
	}
}

// account adds the memory of n rows with the given values.
func (s *sorter) account(values column.Column, n int) {
	rowSize := int64(s.Elem.Size()) + 22
	if s.Selector != nil {
		rowSize += int64(s.selected.Type.Size)
	}
	s.bytes += 2 * rowSize * int64(n) // columns double as they grow
	if !values.Type.Flat() {
		s.gauge.Reset()
		s.gauge.Column(values, n)
		s.bytes += s.gauge.Referenced
	}
}

// compare orders two rows, and equal ones by their position.
func (s *sorter) compare(rows *sortRows, i, j int32) int {
	if rows.slots[i] != rows.slots[j] {
		return cmp.Compare(rows.slots[i], rows.slots[j])
	}
	var order int
	if s.Selector != nil {
		order = s.order(rows.ranks.At(int(i)), rows.ranks.At(int(j)))
	} else {
		s.pair[0], s.pair[1] = i, j
		s.call.Run(0, 1)
		order = cmp.Compare(s.verdict[0], 0)
	}
	if s.Descending {
		order = -order
	}
	return cmp.Or(order, int(i-j))
}

func (s *sorter) beginComparing(rows *sortRows) {
	if s.Comparator != nil {
		s.sub.Frame = flow.Frame{Batch: &flow.Batch{Values: rows.values}, Index: s.pair, Watermark: flow.MaxTime}
		s.call.Arg(0, rows.values, s.pair[:1])
		s.call.Arg(1, rows.values, s.pair[1:])
		s.call.Result(0, column.Of(s.verdict), nil)
	}
}

func (s *sorter) check(err error) {
	if err != nil {
		s.sub.Fail(fmt.Errorf("sorting through a temporary file: %w", err))
	}
}

// parts returns the columns that make up a row in the file.
func (r *sortRows) parts() []column.Column {
	parts := []column.Column{column.Of(r.slots), r.values}
	if r.ranks.Type != nil {
		parts = append(parts, r.ranks)
	}
	return parts
}

// warmRun is how many rows are brought into the cache at a time.
const warmRun = 1024

func (s *sorter) spill() {
	if s.file.Load() == nil {
		file, err := os.CreateTemp("", "runnel-sort-")
		s.check(err)
		_ = os.Remove(file.Name()) // where an open file can be removed, not even a crash leaves it behind
		s.file.Store(file)
	}
	run, parts := &sortRun{offset: s.size, left: len(s.held.slots)}, s.held.parts()
	w := bufio.NewWriterSize(s.file.Load(), 64<<10)
	for rows := range slices.Chunk(s.sorted(), warmRun) {
		for _, part := range parts {
			part.Warm(rows)
		}
		for _, i := range rows {
			run.size += s.writeRow(w, parts, int(i))
		}
	}
	s.check(w.Flush())
	for _, part := range parts {
		part.Clear(run.left)
	}
	s.runs, s.size, s.held.slots, s.bytes = append(s.runs, run), s.size+run.size, s.held.slots[:0], 0
}

// writeRow returns the size of row i of parts in a run.
func (s *sorter) writeRow(run *bufio.Writer, parts []column.Column, i int) int64 {
	s.writer.Reset()
	for k, part := range parts {
		s.writer.Value(s.forms[k], part.At(i))
	}
	s.check(s.writer.Err())
	s.scratch = append(binary.AppendUvarint(s.scratch[:0], uint64(len(s.writer.Data))), s.writer.Data...)
	_, err := run.Write(s.scratch)
	s.check(err)
	return int64(len(s.scratch))
}

func (s *sorter) open(run *sortRun) *bufio.Reader {
	return bufio.NewReaderSize(io.NewSectionReader(s.file.Load(), run.offset, run.size), int(min(run.size, 32<<10)))
}

// readRow replaces row i of parts by the next one of a run.
func (s *sorter) readRow(run *bufio.Reader, parts []column.Column, i int) {
	size, err := binary.ReadUvarint(run)
	s.check(err)
	s.scratch = column.Resize(s.scratch, int(size))
	_, err = io.ReadFull(run, s.scratch)
	s.check(err)
	s.reader.Reset(s.scratch)
	for k, part := range parts {
		s.reader.Value(s.forms[k], part.At(i))
	}
	s.check(s.reader.Err())
}

func (s *sorter) removeFile() {
	if file := s.file.Load(); file != nil { // its contents are of no further use
		_ = file.Close()
		_ = os.Remove(file.Name())
	}
}

func (s *sorter) Finish() {
	if len(s.runs) > 0 {
		s.spill()
		s.merge()
		return
	}
	for part := range slices.Chunk(s.sorted(), s.sub.Job().BatchSize) {
		s.out.Values.Gather(0, s.held.values, part)
		s.push(len(part))
	}
}

func (s *sorter) push(n int) {
	s.sub.Thread.Check()
	s.out.Len = n
	s.sub.Push(&s.out)
}

// merge keeps the next row of each run in held, at the run's position.
func (s *sorter) merge() {
	s.held.slots = make([]int32, len(s.runs))
	s.held.values.Reserve(len(s.runs))
	if s.Selector != nil {
		s.held.ranks.Reserve(len(s.runs))
	}
	parts := s.held.parts()
	advance := func(i int32) bool {
		run := s.runs[i]
		if run.left--; run.left < 0 {
			return false
		}
		s.readRow(run.reader, parts, int(i))
		return true
	}
	s.beginComparing(&s.held)
	heads := &runHeap{sorter: s}
	for i, run := range s.runs {
		run.reader = s.open(run)
		if advance(int32(i)) {
			heap.Push(heads, int32(i))
		}
	}
	for n := 0; heads.Len() > 0; {
		s.out.Values.Gather(n, s.held.values, heads.runs[:1])
		if advance(heads.runs[0]) {
			heap.Fix(heads, 0)
		} else {
			heap.Pop(heads)
		}
		if n++; n == s.sub.Job().BatchSize || heads.Len() == 0 {
			s.push(n)
			n = 0
		}
	}
}

type runHeap struct {
	sorter *sorter
	runs   []int32
}

func (h *runHeap) Len() int { return len(h.runs) }
func (h *runHeap) Less(i, j int) bool {
	return h.sorter.compare(&h.sorter.held, h.runs[i], h.runs[j]) < 0
}
func (h *runHeap) Swap(i, j int) { h.runs[i], h.runs[j] = h.runs[j], h.runs[i] }
func (h *runHeap) Push(run any)  { h.runs = append(h.runs, run.(int32)) }
func (h *runHeap) Pop() any {
	h.runs = h.runs[:len(h.runs)-1]
	return nil
}
