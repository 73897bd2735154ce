package flow

import (
	"container/heap"
	"slices"
	"sync"
	"time"
)

// A SplitTracker holds the largest timestamp of each unfinished split, for all
// subtasks of one watermark operator. Results are committed in segment order, so
// what a subtask reads never reflects a segment that follows its own.
type SplitTracker struct {
	// IdleTimeout is the operator's idleness, or 0. It is set before the job runs.
	IdleTimeout time.Duration

	mu            sync.Mutex
	sources       []int
	nextIndexes   []int64 // by source: the first segment that is not committed
	unlistedCount int     // sources that have yet to add their first splits
	splits        map[*Split]*trackedSplit
	byTimestamp   splitHeap
	largest       int64 // in any split
	uncommitted   []SegmentResult
	waiters       []func()
}

// A SegmentResult is what a watermark operator has seen of a segment.
type SegmentResult struct {
	Segment   *Segment
	Timestamp int64    // the largest, or the first if the segment is deferred; MinTime if there is none
	Deferred  []*Batch // the records of a deferred segment
}

type trackedSplit struct {
	timestamp int64
	deferred  []*Batch
	heapIndex int
}

// NewSplitTracker returns a tracker of the given ones among sourceCount sources.
func NewSplitTracker(sources []int, sourceCount int) *SplitTracker {
	return &SplitTracker{sources: sources, nextIndexes: make([]int64, sourceCount), splits: map[*Split]*trackedSplit{}, largest: MinTime}
}

// IsTracking reports whether segment is not nil and is of one of the tracker's sources.
func (t *SplitTracker) IsTracking(segment *Segment) bool {
	return segment != nil && slices.Contains(t.sources, segment.Source)
}

// AddUnlisted changes by delta the number of sources whose splits are unknown. Any holds the watermark back.
func (t *SplitTracker) AddUnlisted(delta int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.unlistedCount += delta
}

// AddSplit holds the watermark back until the split has a timestamp or has ended.
func (t *SplitTracker) AddSplit(split *Split) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.splits[split] = &trackedSplit{timestamp: MinTime}
	heap.Push(&t.byTimestamp, t.splits[split])
}

// GetTimestamp returns the committed timestamp of an unfinished split, or MinTime.
func (t *SplitTracker) GetTimestamp(split *Split) int64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.splits[split].timestamp
}

// IsCommitted reports whether segment is committed. If not, wake is called at the next commit.
func (t *SplitTracker) IsCommitted(segment *Segment, wake func()) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.nextIndexes[segment.Source] > segment.GetIndex() {
		return true
	}
	t.waiters = append(t.waiters, wake)
	return false
}

// BeginSegment returns the lowest timestamp of the other splits, and the deferred records that precede the segment's own.
func (t *SplitTracker) BeginSegment(segment *Segment) (limit int64, deferred []*Batch) {
	t.mu.Lock()
	defer t.mu.Unlock()
	split := t.splits[segment.Split]
	if split != nil && segment.ReleasesDeferred {
		deferred, split.deferred = split.deferred, nil
	}
	return t.getLowestExcept(split), deferred
}

func (t *SplitTracker) getLowestExcept(excluded *trackedSplit) int64 {
	if t.unlistedCount > 0 {
		return MinTime
	}
	lowest := int64(MaxTime)
	for _, split := range t.byTimestamp[:min(3, len(t.byTimestamp))] { // the root and its children
		if split != excluded {
			lowest = min(lowest, split.timestamp)
		}
	}
	return lowest
}

// EndSegment records a result, and returns the timestamp that all unfinished splits have reached after its segment.
func (t *SplitTracker) EndSegment(result SegmentResult) int64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	split := t.splits[result.Segment.Split]
	reached := max(t.largest, result.Timestamp)
	if split != nil && !result.Segment.IsLast {
		reached = max(split.timestamp, result.Timestamp)
	}
	reached = min(reached, t.getLowestExcept(split))
	t.uncommitted = append(t.uncommitted, result)
	for {
		i := slices.IndexFunc(t.uncommitted, func(r SegmentResult) bool { return r.Segment.IsNext(t.sources, t.nextIndexes) })
		if i < 0 {
			return reached
		}
		t.commit(t.uncommitted[i])
		t.uncommitted = slices.Delete(t.uncommitted, i, i+1)
	}
}

func (t *SplitTracker) commit(result SegmentResult) {
	segment := result.Segment
	t.nextIndexes[segment.Source]++
	t.largest = max(t.largest, result.Timestamp)
	switch split := t.splits[segment.Split]; {
	case split == nil:
	case segment.IsLast:
		heap.Remove(&t.byTimestamp, split.heapIndex)
		delete(t.splits, segment.Split)
	default:
		split.timestamp = max(split.timestamp, result.Timestamp)
		split.deferred = append(split.deferred, result.Deferred...)
		heap.Fix(&t.byTimestamp, split.heapIndex)
	}
	for _, wake := range t.waiters {
		wake()
	}
	t.waiters = t.waiters[:0]
}

type splitHeap []*trackedSplit

func (h splitHeap) Len() int           { return len(h) }
func (h splitHeap) Less(i, j int) bool { return h[i].timestamp < h[j].timestamp }

func (h splitHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].heapIndex, h[j].heapIndex = i, j
}

func (h *splitHeap) Push(value any) {
	split := value.(*trackedSplit)
	split.heapIndex = len(*h)
	*h = append(*h, split)
}

func (h *splitHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
