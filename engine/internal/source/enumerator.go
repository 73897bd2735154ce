package source

import (
	"container/heap"
	"slices"
	"sync"

	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/format"
)

// maxOpenFiles bounds the descriptors and buffers of one enumerator.
const maxOpenFiles = 48

// An enumerator cuts splits into segments for its readers.
//
// Without a watermark operator downstream, it reads the splits as listed. With
// one, it first probes each split for its first timestamp, and then always reads
// the one that is furthest behind in event time, so that the watermark keeps up.
type enumerator struct {
	readers  []*fileReader
	trackers []*flow.SplitTracker // the first decides the order
	canDefer bool
	files    fileSet

	mu          sync.Mutex
	schedule    schedule
	queued      []*cursor  // not yet probed
	active      cursorHeap // the root is read next
	opened      []*cursor
	needsProbes bool
	awaited     *flow.Segment // nothing is read until its result is committed
	needsFlush  bool          // the watermark of the latest splits has yet to be propagated
	isUnlisted  bool
	isExhausted bool
	hasFailed   bool

	position   []byte // as of the barrier positionID
	positionID int64

	// A watched file that has been read to its end keeps its watermark until it expires.
	caughtUp    map[*split]*cursor
	expired     []*flow.Split
	newest      *flow.Split // the one with the largest first timestamp
	newestStart int64

	deferred   []*cursor // those that may have deferred records
	releasedID int64     // the latest barrier before which they were all released
}

// A segmentWork is what a reader has to do for a segment, apart from pushing its out.
type segmentWork struct {
	isProbe bool
	chunk   *format.Chunk // to parse; may be nil
	file    *openFile     // of chunk
	err     error         // to fail with afterwards
}

// setUnlisted holds back or releases the watermark for splits that are not yet known.
func (e *enumerator) setUnlisted(isUnlisted bool) {
	if isUnlisted == e.isUnlisted {
		return
	}
	e.isUnlisted = isUnlisted
	delta := -1
	if isUnlisted {
		delta = 1
	}
	for _, tracker := range e.trackers {
		tracker.AddUnlisted(delta)
	}
}

// getPosition returns the position of all readers for the first, and an empty one for the others.
func (e *enumerator) getPosition(r *fileReader) (position []byte, err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	switch {
	case len(e.readers) == 1 || r.output == nil || r.hasEnded:
		if r.index == 0 {
			return e.schedule.position(r)
		}
	case e.position == nil || e.positionID != r.output.GetBarrierID():
		// The first reader at a barrier fixes the position, because it may read on before the others get there.
		e.positionID = r.output.GetBarrierID()
		e.position, err = e.schedule.position(r)
	}
	if r.index > 0 {
		return []byte("{}"), err
	}
	return e.position, err
}

// takeSegment begins a segment on r's output. If it returns nil and true, r is woken when it should call again.
func (e *enumerator) takeSegment(r *fileReader, limit int) (work *segmentWork, more bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if r.output.IsBarrierPending() { // even at the end of input, or r's final position could be ahead of the barrier
		return nil, true
	}
	if !e.hasFailed && !e.isExhausted {
		e.hasFailed = true // unless readSegment returns
		work = e.readSegment(r, limit)
		e.hasFailed = work != nil && work.err != nil
	}
	r.isWaiting = work == nil
	for _, other := range e.readers {
		if other.isWaiting && other != r && (work != nil || e.isExhausted) {
			other.isWaiting = false
			other.sub.Wake()
		}
	}
	return work, !e.isExhausted
}

func (e *enumerator) readSegment(r *fileReader, limit int) *segmentWork {
	if e.awaited != nil && !e.trackers[0].IsCommitted(e.awaited, r.sub.Wake) {
		return nil
	}
	e.awaited = nil
	if e.needsFlush && len(e.expired) == 0 {
		return e.flushWatermark(r)
	}
	if len(e.queued)+len(e.active)+len(e.expired) == 0 {
		e.listSplits(r)
	}
	if len(e.expired) > 0 {
		return e.endExpired(r)
	}
	if len(e.queued)+len(e.active) == 0 {
		return nil
	}
	c, isProbe := e.selectCursor()
	custom := e.readers[0].custom
	if custom != nil && !custom.feed.started && r.index > 0 { // only its own subtask can start the function's thread
		return nil
	}
	if c.file == nil && !c.isAtEnd {
		e.openCursor(r, c)
	}
	if custom != nil && !c.isAtEnd && !custom.isReady() {
		return nil
	}
	segment := r.output.BeginSegment()
	if segment == nil {
		return nil
	}
	work := &segmentWork{isProbe: isProbe}
	if isProbe {
		c.probeSize = min(max(1, 2*c.probeSize), r.sub.Job().BatchSize)
		limit, e.awaited = c.probeSize, segment
	}
	if !c.isAtEnd {
		c.read(r, limit, work)
	}
	e.completeSegment(r, c, segment, isProbe)
	return work
}

// takeRelease begins a segment that releases the deferred records of one split, if there is any and it can.
func (e *enumerator) takeRelease(r *fileReader) (hasBegun, isComplete bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	barrierID := r.output.GetBarrierID()
	for e.releasedID < barrierID && len(e.deferred) > 0 {
		if e.hasFailed || e.awaited != nil && !e.trackers[0].IsCommitted(e.awaited, r.sub.Wake) {
			return false, false
		}
		c := e.deferred[0]
		e.deferred = e.deferred[1:]
		if c.hasDeferred {
			segment := r.output.BeginSegmentBeforeBarrier()
			segment.Split = c.id
			c.commit(r, segment)
			return true, false
		}
	}
	e.releasedID = barrierID
	return false, true
}

// flushWatermark begins an empty segment, which sees the results of all earlier ones.
func (e *enumerator) flushWatermark(r *fileReader) *segmentWork {
	if r.output.BeginSegment() == nil {
		return nil
	}
	e.needsFlush = false
	return new(segmentWork)
}

// listSplits queues the schedule's next splits.
func (e *enumerator) listSplits(r *fileReader) {
	splits, more := e.schedule.takeSplits(r)
	e.deferred = nil
	for i, s := range splits {
		c := &cursor{split: *s, saved: s, timestamp: flow.MinTime, startOffset: s.From, sizeBytes: s.length()}
		e.queued = append(e.queued, c)
		previous := e.takeCaughtUp(s)
		if previous != nil {
			c.id = previous.id
			c.id.Index = i
			continue
		}
		c.id = &flow.Split{Index: i}
		for _, tracker := range e.trackers {
			tracker.AddSplit(c.id)
		}
	}
	e.expireCaughtUp()
	// A format function cannot be suspended, so it gets one whole file after another.
	e.needsProbes = len(e.trackers) > 0 && (len(splits) > 1 || r.Watch > 0) && r.Custom == nil
	e.isExhausted = len(splits) == 0 && !more
	e.setUnlisted(false)
	if e.isExhausted && r.Custom != nil {
		close(e.readers[0].custom.files)
	}
}

// selectCursor returns the cursor to read next. There must be one.
func (e *enumerator) selectCursor() (c *cursor, isProbe bool) {
	if !e.needsProbes {
		return e.queued[0], false
	}
	for len(e.queued) > 0 {
		c = e.queued[0]
		c.timestamp = e.trackers[0].GetTimestamp(c.id)
		if c.timestamp == flow.MinTime && !c.isAtEnd {
			return c, true
		}
		if c.probeSize > 0 && c.startOffset == 0 && (e.newest == nil || c.timestamp > e.newestStart) {
			e.newest, e.newestStart = c.id, c.timestamp
		}
		heap.Push(&e.active, c)
		e.queued = e.queued[1:]
	}
	for { // timestamps only rise, so only the root's has to be current
		c = e.active[0]
		if c.file != nil && c.From < c.minimumOffset {
			return c, false
		}
		c.timestamp = e.trackers[0].GetTimestamp(c.id)
		heap.Fix(&e.active, 0)
		if c == e.active[0] {
			return c, false
		}
	}
}

// openCursor first closes the file that is needed last, if too many are open.
func (e *enumerator) openCursor(r *fileReader, c *cursor) {
	if len(e.opened) >= maxOpenFiles {
		e.closeCursor(slices.MaxFunc(e.opened, compareCursors))
	}
	err := c.open(r)
	if err != nil {
		r.sub.Fail(err)
	}
	if c.file != nil && c.file.isRegular { // a pipe cannot be reopened
		e.opened = append(e.opened, c)
	}
}

func (e *enumerator) closeCursor(c *cursor) {
	if c.file != nil {
		e.files.release(c.file)
		e.opened = slices.DeleteFunc(e.opened, func(other *cursor) bool { return other == c })
		c.file, c.decoder = nil, nil
	}
}

// completeSegment describes the segment that has been read from c, and advances the saved position.
func (e *enumerator) completeSegment(r *fileReader, c *cursor, segment *flow.Segment, isProbe bool) {
	segment.Split, segment.IsDeferred = c.id, isProbe && e.canDefer
	if c.isAtEnd {
		e.closeCursor(c)
	}
	if segment.IsDeferred {
		if !c.hasDeferred {
			e.deferred = append(e.deferred, c)
		}
		c.hasDeferred, c.deferredBadRows, r.badRows = true, append(c.deferredBadRows, r.badRows...), nil
		return
	}
	staysTracked := c.growing && e.needsProbes
	segment.IsLast = c.isAtEnd && !staysTracked
	c.Done = c.isAtEnd && r.Watch == 0
	c.commit(r, segment)
	if !c.isAtEnd {
		return
	}
	c.setProgress(r, c.sizeBytes)
	if staysTracked {
		e.caughtUp[c.saved] = c
	}
	if len(e.queued) > 0 {
		e.queued = e.queued[1:]
	} else {
		heap.Pop(&e.active)
	}
	if r.Watch > 0 && len(e.trackers) > 0 && len(e.queued)+len(e.active) == 0 {
		e.awaited, e.needsFlush = segment, true
	}
}
