package timer

import (
	"math"
	"slices"
)

// Pending returns the times of an owner's timers, in order.
func (q *Queue) Pending(owner int32) []int64 {
	if int(owner) >= len(q.inline) {
		return nil
	}
	var times []int64
	for entry := range q.others(owner).After(math.MinInt64) {
		times = append(times, entry.Key)
	}
	for _, code := range q.inline[owner] {
		if code != 0 {
			times = append(times, code^math.MinInt64)
		}
	}
	slices.Sort(times)
	return times
}

// Earliest returns the time of the first timer, or [Never]. Unlike Next it
// passes over deleted ones, and so has to look at every owner.
func (q *Queue) Earliest() int64 {
	earliest := int64(Never)
	for owner, codes := range q.inline {
		for _, code := range codes {
			if code != 0 {
				earliest = min(earliest, code^math.MinInt64)
			}
		}
		if others := q.others(int32(owner)); others.Len() > 0 {
			earliest = min(earliest, others.First().Key)
		}
	}
	return earliest
}
