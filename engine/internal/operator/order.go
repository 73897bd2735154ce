package operator

import (
	"cmp"
	"math/rand/v2"
	"slices"

	"github.com/runnel-go/runnel/engine/internal/column"
	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/udf"
)

// An ordering sorts the rows that a sorter holds. Every step of it is stable.
type ordering struct {
	*sorter
	digits   []func(row int32) uint64 // the most significant first
	complete bool                     // rows whose digits are equal are equal

	entries, spare []sortEntry

	random        *rand.Rand
	pivots, later []int32
	verdicts      []int
	frameBatch    flow.Batch
}

type sortEntry struct {
	digit uint64
	row   int32
}

// sorted returns the positions of the held rows, in order.
func (s *sorter) sorted() []int32 {
	o := &ordering{sorter: s, random: rand.New(rand.NewPCG(1, 1)), frameBatch: flow.Batch{Values: s.held.values}}
	if s.Key != nil {
		o.digits = append(o.digits, func(row int32) uint64 { return uint64(s.held.slots[row]) })
	}
	if s.Selector != nil {
		var digits []udf.Digit
		digits, o.complete = udf.Digits(s.Selector.Out)
		for _, digit := range digits {
			o.digits = append(o.digits, func(row int32) uint64 {
				if s.Descending {
					return ^digit(s.held.ranks.At(int(row)))
				}
				return digit(s.held.ranks.At(int(row)))
			})
		}
	}
	rows := make([]int32, len(s.held.slots))
	for i := range rows {
		rows[i] = int32(i)
	}
	if len(o.digits) > 0 {
		o.entries, o.spare = make([]sortEntry, len(rows)), make([]sortEntry, len(rows))
	}
	o.sort(rows, o.entries, 0)
	return rows
}

// fewRows is where comparing gets cheaper than counting.
const fewRows = 48

// sort orders rows that agree in the digits before depth. It has an entry to work in for each.
func (o *ordering) sort(rows []int32, entries []sortEntry, depth int) {
	compare := func(a, b int32) int {
		o.sub.Thread.Check()
		return o.compare(&o.held, a, b)
	}
	switch last := depth == len(o.digits); {
	case len(rows) < 2 || last && o.complete:
		return
	case last && o.Comparator != nil:
		o.quicksort(rows)
		return
	case last:
		slices.SortFunc(rows, compare)
		return
	case depth > 0 && !o.complete && slices.IsSortedFunc(rows, compare): // equal strings need no more digits
		return
	}
	for i, row := range rows {
		entries[i] = sortEntry{o.digits[depth](row), row}
	}
	o.sortEntries(entries)
	for i, e := range entries {
		rows[i] = e.row
	}
	for lo, hi := 0, 0; lo < len(rows); lo = hi {
		for hi < len(rows) && entries[hi].digit == entries[lo].digit {
			hi++
		}
		if hi-lo > 1 {
			o.sort(rows[lo:hi], entries[lo:hi], depth+1)
		}
	}
}

// sortEntries is a radix sort that passes over the bytes in which all digits agree.
func (o *ordering) sortEntries(entries []sortEntry) {
	if len(entries) <= fewRows {
		slices.SortFunc(entries, func(a, b sortEntry) int { return cmp.Or(cmp.Compare(a.digit, b.digit), int(a.row-b.row)) })
		return
	}
	var varying uint64
	for _, e := range entries {
		varying |= e.digit ^ entries[0].digit
	}
	from, to := entries, o.spare[:len(entries)]
	for shift := 0; shift < 64; shift += 8 {
		if o.sub.Thread.Check(); byte(varying>>shift) == 0 {
			continue
		}
		var next [256]int
		for _, e := range from {
			next[byte(e.digit>>shift)]++
		}
		start := 0
		for b, n := range next {
			next[b], start = start, start+n
		}
		for _, e := range from {
			at := &next[byte(e.digit>>shift)]
			to[*at] = e
			*at++
		}
		from, to = to, from
	}
	copy(entries, from)
}

// quicksort compares whole runs of rows with a pivot, since a run of calls costs little more than one.
func (o *ordering) quicksort(rows []int32) {
	for len(rows) > 1 {
		before, after := o.partition(rows)
		if len(before) > len(after) {
			before, after = after, before
		}
		o.quicksort(before)
		rows = after
	}
}

// partition returns the rows that belong before and after a random one and its equals.
func (o *ordering) partition(rows []int32) (before, after []int32) {
	n, at := len(rows), o.random.IntN(len(rows))
	o.pivots, o.later, o.verdicts = column.Resize(o.pivots, n), column.Resize(o.later, n), column.Resize(o.verdicts, n)
	equal, later, verdicts := o.pivots, o.later, o.verdicts
	for i := range o.pivots {
		o.pivots[i] = rows[at]
	}
	o.sub.Frame = flow.Frame{Batch: &o.frameBatch, Index: rows, Watermark: flow.MaxTime}
	o.call.Arg(0, o.held.values, rows)
	o.call.Arg(1, o.held.values, o.pivots)
	o.call.Result(0, column.Of(verdicts), nil)
	o.call.Run(0, at)
	o.call.Run(at+1, n)
	verdicts[at] = 0

	var less, same, more int
	for i, row := range rows { // without branches, which would go either way
		below, above := count(verdicts[i] < 0), count(verdicts[i] > 0)
		if o.Descending {
			below, above = above, below
		}
		rows[less], equal[same], later[more] = row, row, row
		less, same, more = less+below, same+1-below-above, more+above
	}
	copy(rows[less:], equal[:same])
	copy(rows[less+same:], later[:more])
	return rows[:less], rows[less+same:]
}

func count(b bool) int {
	if b {
		return 1
	}
	return 0
}
