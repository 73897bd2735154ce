package flow

import (
	"slices"
	"sync"
)

// A Split is a part of a source's input that has its own watermark, such as a file.
type Split struct {
	Index int // in the order in which the source lists its splits
}

// A Segment is a run of consecutive records of one split. The segments of a job
// are totally ordered. One subtask of each operator processes all of a segment,
// and receivers restore the order, so records keep it through parallel operators.
type Segment struct {
	Source int // the index of its source in Counts
	// Counts holds, for each segmented source, how many of its segments precede this one.
	Counts []int64
	Split  *Split // nil if the segment only propagates the watermark
	IsLast bool   // of its split
	// IsDeferred is set if the segment is read only for the split's first timestamp.
	// The watermark operator buffers its records until the split's next segment.
	IsDeferred bool
	// ReleasesDeferred is set for that next segment.
	ReleasesDeferred bool
}

// GetIndex returns how many segments of the same source precede s.
func (s *Segment) GetIndex() int64 { return s.Counts[s.Source] }

// IsNext reports whether no segment that precedes s is outstanding, given the
// index of the next expected segment of each of the sources.
func (s *Segment) IsNext(sources []int, nextIndexes []int64) bool {
	return !slices.ContainsFunc(sources, func(source int) bool { return nextIndexes[source] < s.Counts[source] })
}

// A Sequencer orders the segments of a job.
type Sequencer struct {
	mu     sync.Mutex
	counts []int64
}

// AddSource returns the index of a new source. It is called before the job runs.
func (q *Sequencer) AddSource() int {
	q.counts = append(q.counts, 0)
	return len(q.counts) - 1
}

// GetSourceCount returns how many sources have been added.
func (q *Sequencer) GetSourceCount() int { return len(q.counts) }

// NewSegment returns the source's next segment, or nil if isBarrierPending is true.
// The check is atomic with the numbering, so the segments before a barrier are a prefix of the order.
func (q *Sequencer) NewSegment(source int, isBarrierPending func() bool) *Segment {
	q.mu.Lock()
	defer q.mu.Unlock()
	if isBarrierPending() {
		return nil
	}
	segment := &Segment{Source: source, Counts: slices.Clone(q.counts)}
	q.counts[source]++
	return segment
}

// A SegmentOutput connects one subtask of a source to the job's segment order.
type SegmentOutput interface {
	// BeginSegment starts a segment. It returns nil if the subtask must pass a barrier first.
	BeginSegment() *Segment
	// BeginSegmentBeforeBarrier is BeginSegment for ReleaseDeferred, which comes before any subtask passes the barrier.
	BeginSegmentBeforeBarrier() *Segment
	// EndSegment is called once the segment's records have been pushed.
	EndSegment()
	// IsBarrierPending reports whether a barrier has been triggered that the subtask has not passed.
	IsBarrierPending() bool
	// GetBarrierID returns the ID of the latest barrier that was triggered.
	GetBarrierID() int64
}

// A SegmentedReader is a [Reader] that pushes its records in segments.
type SegmentedReader interface {
	// Connect is called before Read. The trackers are those of the watermark
	// operators downstream. Segments may be deferred only if canDefer is set.
	Connect(output SegmentOutput, trackers []*SplitTracker, canDefer bool)
	// ReleaseDeferred ends the deferral of all records before the pending barrier.
	// If it returns false, the subtask is woken when it should call again.
	ReleaseDeferred() (isComplete bool)
}

// A SplitWatermarker is an [Operator] that can generate a watermark for each split.
type SplitWatermarker interface {
	// TrackSplits is called before Process, with the tracker that all its subtasks share.
	TrackSplits(tracker *SplitTracker)
	// SuspendWatermarks is called instead if records cannot be attributed to their splits.
	// The watermark then stays at its minimum until the input ends.
	SuspendWatermarks()
	// EndSegment is called after the records of each segment of the subtask's task.
	EndSegment(segment *Segment)
}
