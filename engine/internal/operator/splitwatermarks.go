package operator

import (
	"slices"

	"github.com/runnel-go/runnel/engine/internal/column"
	"github.com/runnel-go/runnel/engine/internal/flow"
)

// TrackSplits implements [flow.SplitWatermarker].
func (a *assigner) TrackSplits(tracker *flow.SplitTracker) {
	a.tracker, a.limit = tracker, flow.MinTime
}

// SuspendWatermarks implements [flow.SplitWatermarker].
func (a *assigner) SuspendWatermarks() { a.limit = flow.MinTime }

func (a *assigner) processSegment(b *flow.Batch, times []int64, largest int64) {
	segment := a.sub.Thread.Segment
	if !a.tracker.IsTracking(segment) { // the output of a timer belongs to no split
		a.emit(b, times, flow.MinTime)
		return
	}
	a.beginSegment(segment)
	if !segment.IsDeferred {
		a.result.Timestamp = max(a.result.Timestamp, largest)
		a.emit(b, times, largest)
		return
	}
	if a.result.Deferred == nil {
		a.result.Timestamp = times[0]
	}
	deferred := new(flow.Batch)
	deferred.Append(b, column.Identity(b.Len))
	deferred.Times = slices.Clone(times)
	if deferred.Values.Type.Shares {
		deferred.Values.Unshare(0, b.Len)
	}
	a.result.Deferred = append(a.result.Deferred, deferred)
}

// beginSegment emits the deferred records that precede the segment. It is idempotent.
func (a *assigner) beginSegment(segment *flow.Segment) {
	if a.result.Segment == segment {
		return
	}
	limit, deferred := a.tracker.BeginSegment(segment)
	a.limit, a.result = limit, flow.SegmentResult{Segment: segment, Timestamp: flow.MinTime}
	for _, b := range deferred {
		_, largest := extremes(b.Times)
		a.result.Timestamp = max(a.result.Timestamp, largest)
		a.emit(b, b.Times, largest)
	}
}

// EndSegment implements [flow.SplitWatermarker].
func (a *assigner) EndSegment(segment *flow.Segment) {
	if !a.tracker.IsTracking(segment) {
		return
	}
	a.beginSegment(segment)
	a.largest = max(a.largest, a.tracker.EndSegment(a.result))
	a.result = flow.SegmentResult{}
	// Only a mark inside a segment advances the channels of the other subtasks, so a parallel job sends one whatever the interval.
	job := a.sub.Job()
	if a.sent < a.largest && (job.WatermarkInterval == 0 || !job.IsSerial) {
		a.sent, a.out = a.largest, flow.Batch{Marks: a.out.Marks[:0]}
		a.mark(0)
		a.sub.Push(&a.out)
	}
}
