package source

import (
	"cmp"
	"slices"
	"time"

	"github.com/runnel-go/runnel/engine/internal/flow"
)

// defaultIdleTimeout is how long after its last modification a watched file
// holds the watermark back, if the watermark strategy has no idleness.
const defaultIdleTimeout = time.Minute

// takeCaughtUp returns the cursor that read s to its end and still holds the watermark, or nil.
func (e *enumerator) takeCaughtUp(s *split) *cursor {
	c := e.caughtUp[s]
	delete(e.caughtUp, s)
	return c
}

// expireCaughtUp moves the files that are not expected to get more records to expired: those without a
// timestamp, those that are idle, and those whose records all precede another file's first, as a previous day's do.
func (e *enumerator) expireCaughtUp() {
	for s, c := range e.caughtUp {
		tracker := e.trackers[0]
		timestamp := tracker.GetTimestamp(c.id)
		isSuperseded := e.newest != nil && e.newest != c.id && timestamp <= e.newestStart
		isIdle := time.Since(c.modified) > cmp.Or(tracker.IdleTimeout, defaultIdleTimeout)
		if timestamp == flow.MinTime || isSuperseded || isIdle {
			e.expired = append(e.expired, c.id)
			delete(e.caughtUp, s)
		}
	}
	slices.SortFunc(e.expired, func(a, b *flow.Split) int { return cmp.Compare(a.Index, b.Index) })
}

// endExpired begins an empty segment that ends the first expired split.
func (e *enumerator) endExpired(r *fileReader) *segmentWork {
	segment := r.output.BeginSegment()
	if segment == nil {
		return nil
	}
	segment.Split, segment.IsLast, e.expired = e.expired[0], true, e.expired[1:]
	if len(e.expired) == 0 {
		e.awaited, e.needsFlush = segment, true
	}
	return new(segmentWork)
}
