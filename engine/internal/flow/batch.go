// Package flow is what operators are written against: batches of records, the
// subtask that an operator runs in, and the calling of user functions. It knows
// nothing of how batches travel between operators.
package flow

import (
	"math"
	"sort"

	"github.com/runnel-go/runnel/engine/internal/column"
)

// Times are epoch milliseconds.
const (
	MinTime = math.MinInt64 // the watermark before the first, and the timestamp of a record that has none
	MaxTime = math.MaxInt64 // the watermark once input has ended
)

// A Batch is a run of records with the watermarks that lie among them. Whoever
// is handed one may read it until the call returns, and must not change it.
// What the records refer to becomes the receiver's own.
//
// Each slice but Marks is empty or has one element for each record.
type Batch struct {
	Len    int
	Values column.Column
	Times  []int64
	Marks  []Mark

	Keys   column.Column // absent unless the batch came through KeyBy
	Hashes []uint64

	Rows  []int32 // for rolling results: which key each one updates
	Spans []Span  // for results of windows
}

// A Mark is a watermark that comes after the first Pos records of its batch.
// Neither Pos nor Time ever decreases. The end of input has no mark.
type Mark struct {
	Time int64
	Pos  int32
	Idle bool // the sender is not to hold others back until its next mark
}

// A Span is a window: the times from Start up to, but not including, End.
type Span struct{ Start, End int64 }

// Forever is the span of a global window.
var Forever = Span{MinTime, MaxTime}

// Last returns the latest time in s.
func (s Span) Last() int64 {
	if s.End == MaxTime {
		return MaxTime
	}
	return s.End - 1
}

// Empty reports whether b has neither records nor marks.
func (b *Batch) Empty() bool { return b.Len == 0 && len(b.Marks) == 0 }

// Reset empties b and keeps its memory.
func (b *Batch) Reset() {
	b.Len, b.Times, b.Marks = 0, b.Times[:0], b.Marks[:0]
	b.Hashes, b.Rows, b.Spans = b.Hashes[:0], b.Rows[:0], b.Spans[:0]
}

// Reclaim is Reset for a batch that another thread has read. It zeroes the
// memory too: a processor takes over whole cache lines that way without first
// fetching them, which halves the cost of filling them.
func (b *Batch) Reclaim() {
	for _, c := range [...]column.Column{b.Values, b.Keys} {
		if c.Type != nil && b.Len > 0 {
			c.Clear(b.Len)
		}
	}
	clear(b.Times)
	clear(b.Hashes)
	b.Reset()
}

// Time returns the timestamp of record i.
func (b *Batch) Time(i int) int64 {
	if len(b.Times) == 0 {
		return MinTime
	}
	return b.Times[i]
}

// Mark adds a watermark after the records that b holds.
func (b *Batch) Mark(m Mark) {
	m.Pos = int32(b.Len)
	b.Marks = append(b.Marks, m)
}

// MarksBefore returns how many of the marks come before record i.
func MarksBefore(marks []Mark, i int) int {
	return sort.Search(len(marks), func(k int) bool { return int(marks[k].Pos) > i })
}

// Append adds the records of src at the given positions, without marks or keys.
func (b *Batch) Append(src *Batch, positions []int32) {
	if len(positions) == 0 {
		return
	}
	if b.Values.Type == nil {
		b.Values.Type = src.Values.Type
	}
	b.Values.Gather(b.Len, src.Values, positions)
	b.Times = pick(b.Times, b.Len, src.Times, positions, MinTime)
	b.Rows = pick(b.Rows, b.Len, src.Rows, positions, 0)
	b.Spans = pick(b.Spans, b.Len, src.Spans, positions, Span{})
	b.Len += len(positions)
}

// AppendKeyed is Append with keys.
func (b *Batch) AppendKeyed(src *Batch, positions []int32) {
	if src.Keys.Type != nil {
		b.Keys.Type = src.Keys.Type
		b.Keys.Gather(b.Len, src.Keys, positions)
		b.Hashes = pick(b.Hashes, b.Len, src.Hashes, positions, 0)
	}
	b.Append(src, positions)
}

// pick appends src's elements to dst, which stands for n records. If only one
// of the two is present, the other's records get the value absent.
func pick[T any](dst []T, n int, src []T, positions []int32, absent T) []T {
	if len(src) == 0 && len(dst) == 0 {
		return dst
	}
	had := len(dst)
	dst = column.Resize(dst, n+len(positions))
	if len(src) == 0 {
		n = len(dst)
	}
	for i := had; i < n; i++ {
		dst[i] = absent
	}
	added := dst[n:]
	for i, p := range positions[:len(added)] {
		added[i] = src[p]
	}
	return dst
}

// View makes b show records lo to hi of src, with the marks that follow them.
func (b *Batch) View(src *Batch, lo, hi int) {
	marks := b.Marks[:0]
	first := 0
	if lo > 0 {
		first = MarksBefore(src.Marks, lo)
	}
	for _, m := range src.Marks[first:MarksBefore(src.Marks, hi)] {
		m.Pos -= int32(lo)
		marks = append(marks, m)
	}
	*b = Batch{
		Len: hi - lo, Values: src.Values.From(lo), Times: part(src.Times, lo, hi), Marks: marks,
		Keys: src.Keys.From(lo), Hashes: part(src.Hashes, lo, hi),
		Rows: part(src.Rows, lo, hi), Spans: part(src.Spans, lo, hi),
	}
}

func part[T any](s []T, lo, hi int) []T {
	if len(s) == 0 {
		return nil
	}
	return s[lo:hi]
}

// Ramp returns how many records to take together after done have passed. A
// stream starts record by record, so that small inputs behave as they would in
// Flink and slow ones show their first results at once. It ignores the clock,
// so runs repeat.
func Ramp(done int64, limit int) int { return int(min(1+done/16, int64(limit))) }
