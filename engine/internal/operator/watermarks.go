package operator

import (
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/runnel-go/runnel/engine/internal/column"
	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/udf"
)

// MaxTimestamp bounds timestamps, so that adding any duration to one cannot overflow.
const MaxTimestamp = 1 << 62

// Watermarks stamps records, and replaces the stream's watermarks by ones that
// trail the largest timestamp by Delay and one millisecond.
type Watermarks struct {
	Timestamp       *udf.Func // gives a time.Time or an int64
	Delay, Idleness int64
}

// New implements [flow.Spec].
func (w Watermarks) New(s *flow.Subtask) flow.Operator {
	return &assigner{
		Watermarks: w, sub: s, call: s.Bind(w.Timestamp, oneColumn, oneColumn), selected: column.New(w.Timestamp.Out, 0),
		largest: -MaxTimestamp - 1, sent: -MaxTimestamp - 1, active: s.Job().Now(), sentAt: s.Job().Now(),
		limit: flow.MaxTime,
	}
}

type assigner struct {
	Watermarks
	stateless
	sub      *flow.Subtask
	call     *flow.Caller
	selected column.Column
	times    []int64
	out      flow.Batch

	largest, sent  int64 // timestamps: the largest seen, and the one behind the latest watermark
	active, sentAt int64 // processing times: of the latest record and of the latest periodic watermark
	idle           bool

	limit   int64 // largest does not rise above it: the timestamp that the other splits have reached
	tracker *flow.SplitTracker
	result  flow.SegmentResult // of the current segment
}

func (a *assigner) Process(_ int, b *flow.Batch) {
	if b.Len == 0 {
		return
	}
	times := a.timestamps(b)
	smallest, largest := extremes(times)
	if smallest < -MaxTimestamp || largest > MaxTimestamp {
		i := slices.IndexFunc(times, func(t int64) bool { return t < -MaxTimestamp || t > MaxTimestamp })
		a.sub.FailAt(b, i, fmt.Errorf("the timestamp %d is out of range; it must count milliseconds since 1970", times[i]))
	}
	if a.tracker != nil {
		a.processSegment(b, times, largest)
	} else {
		a.emit(b, times, largest)
	}
}

// emit pushes the records of b with their timestamps, of which largest is the maximum.
func (a *assigner) emit(b *flow.Batch, times []int64, largest int64) {
	job := a.sub.Job()
	a.out = flow.Batch{Len: b.Len, Values: b.Values, Times: times, Rows: b.Rows, Spans: b.Spans, Marks: a.out.Marks[:0]}
	if a.idle {
		a.idle = false
		a.mark(0)
	}
	largest = max(min(largest, a.limit), a.largest)
	if a.sub.Parallelism == 1 && job.WatermarkInterval == 0 {
		a.markEach(times)
	}
	a.noteLeaps(b, times, largest)
	if a.largest = largest; job.WatermarkInterval == 0 && a.sent < largest {
		a.sent = largest
		a.mark(b.Len)
	}
	a.sub.Push(&a.out)
	if a.Idleness > 0 { // afterwards, since being held up downstream is not being idle
		a.active = job.Now()
	}
}

func extremes(times []int64) (smallest, largest int64) {
	smallest, largest = flow.MaxTime, flow.MinTime
	for _, t := range times {
		smallest, largest = min(smallest, t), max(largest, t)
	}
	return smallest, largest
}

// markEach puts a mark after every record that raises the largest timestamp.
func (a *assigner) markEach(times []int64) {
	largest, limit := a.largest, a.limit
	for i, t := range times {
		if t > largest && limit > largest {
			largest = min(t, limit)
			a.sent = largest
			a.mark(i + 1)
		}
	}
}

func (a *assigner) timestamps(b *flow.Batch) []int64 {
	a.call.Map(b.Values, &a.selected, b.Len)
	if a.Timestamp.Out.Kind() != reflect.Struct {
		return column.As[int64](a.selected, b.Len)
	}
	a.times = column.Resize(a.times, b.Len)
	for i, t := range column.As[time.Time](a.selected, b.Len) {
		a.times[i] = t.UnixMilli()
	}
	return a.times
}

func (a *assigner) mark(pos int) {
	m := flow.Mark{Time: a.sent - a.Delay - 1, Pos: int32(pos), Idle: a.idle}
	if a.sent < -MaxTimestamp {
		m.Time = flow.MinTime
	}
	a.out.Marks = append(a.out.Marks, m)
}

func (a *assigner) idleAt() int64 {
	if a.Idleness == 0 || a.idle {
		return flow.MaxTime
	}
	return a.active + a.Idleness
}

func (a *assigner) Deadline() int64 {
	if a.sent < a.largest {
		return min(a.idleAt(), a.sentAt+a.sub.Job().WatermarkInterval)
	}
	return a.idleAt()
}

func (a *assigner) Tick(now int64) {
	a.out = flow.Batch{Marks: a.out.Marks[:0]}
	if a.sent < a.largest {
		a.sent, a.sentAt = a.largest, now
		a.mark(0)
	}
	if now >= a.idleAt() {
		a.idle = true
		a.mark(0)
	}
	a.sub.Push(&a.out)
}
