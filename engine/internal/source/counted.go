// Package source holds the built-in sources.
package source

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/runnel-go/runnel/engine/internal/codec"
	"github.com/runnel-go/runnel/engine/internal/column"
	"github.com/runnel-go/runnel/engine/internal/flow"
)

// share returns the size of subtask i's part of count things. As in Flink, the
// first subtasks get one more if the count does not divide evenly.
func share(count uint64, i, subtasks int) uint64 {
	if uint64(i) < count%uint64(subtasks) {
		return count/uint64(subtasks) + 1
	}
	return count / uint64(subtasks)
}

// Positions decodes what the readers of a source returned as their positions.
func Positions[T any](positions [][]byte) ([]T, error) {
	decoded := make([]T, len(positions))
	for i, p := range positions {
		if err := json.Unmarshal(p, &decoded[i]); err != nil {
			return nil, fmt.Errorf("the checkpoint is of another kind of source: %w", err)
		}
	}
	return decoded, nil
}

// A run is Count records, numbered from First.
type run struct {
	First uint64 `json:"First"`
	Count uint64 `json:"Count"`
}

// numbered is a known number of records, which fill makes from their numbers.
type numbered struct {
	format1Identity string // what a position from format 1 must be of
	elem            reflect.Type
	count           uint64
	fill            func(values *column.Column, first uint64, n int)
}

type countedPosition struct {
	Format1Identity string `json:"Of,omitempty"`
	Left            []run  `json:"Left"`
}

type counted struct {
	numbered
	sub  *flow.Subtask
	left []run
	out  flow.Batch
}

func (s numbered) readers(subtasks []*flow.Subtask, positions [][]byte) (readers []flow.Reader, err error) {
	earlier, err := Positions[countedPosition](positions)
	if err != nil {
		return nil, err
	}
	var left []run
	if len(earlier) == 0 {
		left = []run{{0, s.count}}
	}
	for _, p := range earlier {
		if p.Format1Identity != "" && p.Format1Identity != s.format1Identity {
			return nil, fmt.Errorf("the checkpoint is of a source of %s, but this one has %s", p.Format1Identity, s.format1Identity)
		}
		if slices.ContainsFunc(p.Left, func(r run) bool { return r.Count > s.count || r.First > s.count-r.Count }) {
			return nil, fmt.Errorf("the saved position lies beyond the %d records of this source", s.count)
		}
		left = append(left, p.Left...)
	}
	for i, runs := range divideRuns(left, len(subtasks)) {
		if len(earlier) == len(subtasks) {
			runs = earlier[i].Left
		}
		total := max(share(s.count, i, len(subtasks)), sum(runs))
		subtasks[i].Counts.Total.Store(int64(total))
		subtasks[i].Counts.Done.Store(int64(total - sum(runs)))
		readers = append(readers, &counted{s, subtasks[i], runs, flow.Batch{Values: column.New(s.elem, 0)}})
	}
	return readers, nil
}

func sum(runs []run) (count uint64) {
	for _, r := range runs {
		count += r.Count
	}
	return count
}

// divideRuns gives each of n subtasks an equal stretch of the records, in order.
func divideRuns(runs []run, n int) [][]run {
	slices.SortFunc(runs, func(a, b run) int { return cmp.Compare(a.First, b.First) })
	parts, count := make([][]run, n), sum(runs)
	for i := range parts {
		for room := share(count, i, n); room > 0; {
			taken := min(room, runs[0].Count)
			parts[i], room = append(parts[i], run{runs[0].First, taken}), room-taken
			runs = advance(runs, taken)
		}
	}
	return parts
}

func advance(runs []run, n uint64) []run {
	if runs[0] = (run{runs[0].First + n, runs[0].Count - n}); runs[0].Count == 0 {
		return runs[1:]
	}
	return runs
}

func (r *counted) Read(limit int) (int, bool) {
	if len(r.left) == 0 {
		return 0, false
	}
	n := int(min(r.left[0].Count, uint64(limit)))
	r.out.Len = n
	r.out.Values.Reserve(n)
	r.fill(&r.out.Values, r.left[0].First, n)
	if r.sub.IsOutputMutable() {
		r.out.Values.Unshare(0, n)
	}
	r.left = advance(r.left, uint64(n))
	r.sub.Counts.Done.Add(int64(n))
	r.sub.Push(&r.out)
	return n, len(r.left) > 0
}

func (r *counted) Position() ([]byte, error) { return json.Marshal(countedPosition{Left: r.left}) }

// Sequence is the numbers From to To.
type Sequence struct{ From, To int64 }

// Location implements [flow.Endpoint].
func (q Sequence) Location() string { return fmt.Sprintf("sequence:%d..%d", q.From, q.To) }

// Readers implements [flow.Source].
func (q Sequence) Readers(subtasks []*flow.Subtask) ([]flow.Reader, error) {
	return q.Resume(subtasks, nil)
}

// Resume implements [flow.Resumable].
func (q Sequence) Resume(subtasks []*flow.Subtask, positions [][]byte) ([]flow.Reader, error) {
	count := uint64(q.To-q.From) + 1
	if count == 0 {
		return nil, errors.New("a sequence cannot hold every int64")
	}
	return numbered{fmt.Sprintf("the numbers %d to %d", q.From, q.To), reflect.TypeFor[int64](), count, func(values *column.Column, first uint64, n int) {
		numbers, from := column.As[int64](*values, n), q.From+int64(first)
		for i := range numbers {
			numbers[i] = from + int64(i)
		}
	}}.readers(subtasks, positions)
}

// Values is a fixed list of records. Each run gets copies of them.
type Values struct{ Records column.Column }

// Location implements [flow.Endpoint]. It reads every record.
func (v Values) Location() string {
	count := v.Records.Cap()
	return fmt.Sprintf("collection:count=%d,digest=%016x", count, codec.Digest(0, v.Records, count))
}

// Readers implements [flow.Source].
func (v Values) Readers(subtasks []*flow.Subtask) ([]flow.Reader, error) {
	return v.Resume(subtasks, nil)
}

// Resume implements [flow.Resumable].
func (v Values) Resume(subtasks []*flow.Subtask, positions [][]byte) ([]flow.Reader, error) {
	count := v.Records.Cap()
	return numbered{fmt.Sprint(count, " records"), v.Records.Type.Reflect, uint64(count), func(values *column.Column, first uint64, n int) {
		values.Copy(0, v.Records.From(int(first)), n)
	}}.readers(subtasks, positions)
}
