package job

import (
	"slices"

	"github.com/runnel-go/runnel/engine/internal/column"
	"github.com/runnel-go/runnel/engine/internal/flow"
)

// An inputGate releases the messages of its pipes in segment order.
//
// It cannot deadlock: every task handles segments in the same order, so the
// buffers that the earliest unfinished segment needs are never held by a later one.
type inputGate struct {
	pipes       []*pipe
	sources     []int
	nextIndexes []int64 // by source
	// If ownsSegments is set, the receiver gets all of every stride-th segment.
	// Otherwise it gets a part of each, and stride is 1.
	ownsSegments bool
	stride       int64
}

// accept handles a message from the inbox.
func (t *task) accept(m message) {
	gate := m.pipe.gate
	if gate == nil {
		t.admit(m)
		return
	}
	m.pipe.queue = append(m.pipe.queue, m)
	for !t.halted {
		next, ok := gate.takeNext()
		if !ok {
			return
		}
		t.admit(next)
	}
}

func (g *inputGate) takeNext() (m message, ok bool) {
	for _, p := range g.pipes {
		if len(p.queue) == 0 {
			continue
		}
		m = p.queue[0]
		if m.segment != nil && !m.segment.IsNext(g.sources, g.nextIndexes) {
			continue
		}
		p.queue = slices.Delete(p.queue, 0, 1)
		if m.endsSegment {
			g.nextIndexes[m.segment.Source] += g.stride
		}
		return m, true
	}
	return message{}, false
}

// receiveSegment is receiveBatch for a message that is part of a segment.
func (t *task) receiveSegment(m message) {
	if m.pipe.gate.ownsSegments {
		t.thread.Segment = m.segment
	}
	m.pipe.to.isInSegment = true
	t.receiveBatch(m)
	m.pipe.to.isInSegment = false
	if m.endsSegment && m.pipe.gate.ownsSegments {
		t.endSegment()
	}
	t.thread.Segment = nil
}

// endSegment completes the task's current segment.
func (t *task) endSegment() {
	for _, st := range t.watermarkers {
		previous := t.thread.Enter(st.sub)
		st.operator.(flow.SplitWatermarker).EndSegment(t.thread.Segment)
		t.thread.Enter(previous)
	}
	for _, e := range t.exchanges {
		if e.isSegmented {
			e.endSegment()
		}
	}
	t.thread.Segment = nil
}

// getSegmentPipes returns the pipes that carry the current segment.
func (e *exchange) getSegmentPipes() []*pipe {
	if !e.routesSegments {
		return e.pipes
	}
	i := int(e.thread.Segment.GetIndex() % int64(len(e.pipes)))
	return e.pipes[i : i+1]
}

func (e *exchange) endSegment() {
	for _, p := range e.getSegmentPipes() {
		e.prepareBuffer(p)
		p.endsSegment = true
		p.send()
	}
}

// pushRouted is push for an exchange that sends each segment to one receiver.
func (e *exchange) pushRouted(b *flow.Batch) {
	if e.thread.Segment != nil {
		e.write(e.getSegmentPipes()[0], b, column.Identity(b.Len), false)
		return
	}
	// Outside a segment a mark could overtake segments on their way to other receivers, so it conveys only idleness.
	untimed := *b
	untimed.Marks = slices.Clone(b.Marks)
	for i := range untimed.Marks {
		untimed.Marks[i].Time = flow.MinTime
	}
	share := column.Identity(b.Len)
	for _, p := range e.pipes {
		e.write(p, &untimed, share, false)
		share = nil
	}
}

// setWatermark notes a mark that arrives on c.
func (c *channel) setWatermark(m flow.Mark) {
	c.idle = m.Idle
	if !c.isSegmented {
		c.watermark = m.Time
		return
	}
	c.watermark = max(c.watermark, m.Time)
	if c.isInSegment {
		for _, sibling := range c.siblings {
			sibling.watermark = max(sibling.watermark, m.Time)
		}
	}
}
