// Package timer keeps the timers of an operator.
package timer

import (
	"container/heap"
	"iter"
	"math"
	"slices"

	"github.com/runnel-go/runnel/engine/internal/btree"
	"github.com/runnel-go/runnel/engine/internal/column"
)

// Never is what [Queue.Next] returns when there are no timers.
const Never = math.MaxInt64

// A Queue is a set of timers, each a time and an owner such as a key's slot.
// Timers of one time share a bucket, so only distinct times pay for ordering.
// A deleted timer stays in its bucket and is passed over there. If it is set
// again it goes to the back, so that the order depends only on the live timers.
type Queue struct {
	// An owner's first two times lie in a flat table, as time^MinInt64 so that 0 means none.
	inline [][2]int64
	more   []timeSet // its other times

	buckets map[int64]*bucket
	order   bucketHeap
	recent  [512]*bucket // by time, in front of the map
	spare   []*bucket

	live, entries int
	seen          []bool // by owner; all false between calls
}

type timeSet = btree.Tree[struct{}]

type bucket struct {
	time    int64
	owners  []int32
	taken   int
	repeats bool // an owner may be listed twice
}

// Len returns the number of timers.
func (q *Queue) Len() int { return q.live }

// Next returns a time before which no timer is due.
func (q *Queue) Next() int64 {
	if len(q.order) == 0 {
		return Never
	}
	return q.order[0].time
}

// Warm brings the given owners' timers into the cache.
func (q *Queue) Warm(owners []int32) {
	column.Warm(q.inline, owners)
	column.Warm(q.more, owners)
}

// Add sets a timer unless it is set, and reports whether it was new.
func (q *Queue) Add(owner int32, time int64) bool {
	time = max(time, math.MinInt64+1)
	if int(owner) >= len(q.inline) {
		q.inline = column.Resize(q.inline, int(owner)+1)
	}
	if own, code := &q.inline[owner], time^math.MinInt64; own[0] == code || own[1] == code || !q.enrol(owner, time) {
		return false
	}
	b := *q.recently(time)
	if b == nil || b.time != time {
		b = q.bucket(time)
	}
	b.owners, b.repeats = append(b.owners, owner), b.repeats || q.entries >= q.live
	if q.entries++; q.entries > 2*q.live+4096 {
		q.compact()
	}
	return true
}

func (q *Queue) recently(time int64) **bucket {
	return &q.recent[uint64(time)*0x9e3779b97f4a7c15>>32%uint64(len(q.recent))]
}

// noOthers is the empty set of an owner beyond Queue.more. It is never changed.
var noOthers timeSet

func (q *Queue) others(owner int32) *timeSet {
	if int(owner) < len(q.more) {
		return &q.more[owner]
	}
	return &noOthers
}

func (q *Queue) hasOther(owner int32, time int64) bool {
	others := q.others(owner)
	if others.Len() == 0 {
		return false
	}
	entry, ok := others.Floor(time)
	return ok && entry.Key == time
}

func (q *Queue) enrol(owner int32, time int64) bool {
	switch own := &q.inline[owner]; {
	case q.hasOther(owner, time):
		return false
	case own[0] == 0:
		own[0] = time ^ math.MinInt64
	case own[1] == 0:
		own[1] = time ^ math.MinInt64
	default:
		q.more = column.Resize(q.more, max(len(q.more), int(owner)+1))
		q.more[owner].Insert(time, struct{}{})
	}
	q.live++
	return true
}

func (q *Queue) bucket(time int64) *bucket {
	b := q.buckets[time]
	if b == nil {
		if n := len(q.spare); n > 0 {
			b, q.spare = q.spare[n-1], q.spare[:n-1]
		} else {
			b = new(bucket)
		}
		if q.buckets == nil {
			q.buckets = map[int64]*bucket{}
		}
		b.time, q.buckets[time] = time, b
		heap.Push(&q.order, b)
	}
	*q.recently(time) = b
	return b
}

// Delete removes a timer and reports whether it was set.
func (q *Queue) Delete(owner int32, time int64) bool {
	if int(owner) >= len(q.inline) {
		return false
	}
	time = max(time, math.MinInt64+1)
	switch own := &q.inline[owner]; time ^ math.MinInt64 {
	case own[0]:
		own[0] = 0
	case own[1]:
		own[1] = 0
	default:
		if !q.others(owner).Delete(time) {
			return false
		}
	}
	q.live--
	return true
}

// Count returns how many timers an owner has.
func (q *Queue) Count(owner int32) (n int) {
	if int(owner) >= len(q.inline) {
		return 0
	}
	for _, code := range q.inline[owner] {
		if code != 0 {
			n++
		}
	}
	return n + q.others(owner).Len()
}

// DeleteAll removes an owner's timers.
func (q *Queue) DeleteAll(owner int32) {
	if n := q.Count(owner); n > 0 {
		if q.live, q.inline[owner] = q.live-n, [2]int64{}; int(owner) < len(q.more) {
			q.more[owner] = timeSet{}
		}
	}
}

// Pop removes up to limit timers of the earliest time, if that is at most upTo.
// It returns their owners, in the order they were set, in the memory of owners.
func (q *Queue) Pop(upTo int64, limit int, owners []int32) (int64, []int32) {
	owners = owners[:0]
	for len(q.order) > 0 && q.order[0].time <= upTo {
		b := q.order[0]
		q.dropRepeats(b)
		q.Warm(b.owners[b.taken:min(b.taken+limit, len(b.owners))])
		for ; b.taken < len(b.owners) && len(owners) < limit; b.taken++ {
			if q.entries--; q.Delete(b.owners[b.taken], b.time) {
				owners = append(owners, b.owners[b.taken])
			}
		}
		if b.taken == len(b.owners) {
			heap.Pop(&q.order)
			q.retire(b)
		}
		if len(owners) > 0 {
			return b.time, owners
		}
	}
	return 0, owners
}

// dropRepeats keeps only the last entry of each owner.
func (q *Queue) dropRepeats(b *bucket) {
	if !b.repeats {
		return
	}
	q.seen = column.Resize(q.seen, len(q.inline))
	first := len(b.owners)
	for _, owner := range slices.Backward(b.owners[b.taken:]) {
		if !q.seen[owner] {
			first--
			q.seen[owner], b.owners[first] = true, owner
		}
	}
	for _, owner := range b.owners[first:] {
		q.seen[owner] = false
	}
	q.entries, b.taken, b.repeats = q.entries-(first-b.taken), first, false
}

func (q *Queue) has(owner int32, time int64) bool {
	return q.hasOther(owner, time) || slices.Contains(q.inline[owner][:], time^math.MinInt64)
}

// All yields each timer's owner and time. Those of one time come in the order they were set.
func (q *Queue) All() iter.Seq2[int32, int64] {
	return func(yield func(int32, int64) bool) {
		if q.entries > q.live {
			q.compact()
		}
		for _, b := range q.order {
			for _, owner := range b.owners[b.taken:] {
				if !yield(owner, b.time) {
					return
				}
			}
		}
	}
}

func (q *Queue) retire(b *bucket) {
	delete(q.buckets, b.time)
	if recent := q.recently(b.time); *recent == b {
		*recent = nil
	}
	// A large bucket that went on to serve a few timers would waste its memory.
	if len(q.spare) < 16 && cap(b.owners) <= 1024 {
		b.owners, b.taken = b.owners[:0], 0
		q.spare = append(q.spare, b)
	}
}

// compact drops the entries of deleted timers.
func (q *Queue) compact() {
	kept := q.order[:0]
	for _, b := range q.order {
		q.dropRepeats(b)
		owners := b.owners[:0]
		for _, owner := range b.owners[b.taken:] {
			if q.has(owner, b.time) {
				owners = append(owners, owner)
			}
		}
		if b.owners, b.taken = owners, 0; len(owners) > 0 {
			kept = append(kept, b)
		} else {
			q.retire(b)
		}
	}
	q.order, q.entries = kept, q.live
	heap.Init(&q.order)
}

type bucketHeap []*bucket

func (h bucketHeap) Len() int           { return len(h) }
func (h bucketHeap) Less(i, j int) bool { return h[i].time < h[j].time }
func (h bucketHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *bucketHeap) Push(b any)        { *h = append(*h, b.(*bucket)) }
func (h *bucketHeap) Pop() any {
	last := len(*h) - 1
	b := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return b
}

// Deadline returns the processing time at which the earliest timer is past.
func (q *Queue) Deadline() int64 { return min(q.Next(), Never-1) + 1 }
