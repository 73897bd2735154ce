package job

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/runnel-go/runnel/engine/internal/column"
	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/keys"
	"github.com/runnel-go/runnel/engine/internal/plan"
)

// The buffers of a pipe bound what is in flight from one subtask to another. A
// quick receiver gets many, so that a thread seldom has to sleep. A slow one
// gets few, since barriers and watermarks wait behind them.
const (
	minBuffers, maxBuffers = 2, 16
	quickWait, slowWait    = time.Millisecond, 10 * time.Millisecond // for a buffer to come back
)

// roundBytes bounds the records in one buffer of each pipe together, so that wide ones stay in the cache.
const roundBytes = 256 << 10

// A pipe carries batches from one subtask to one in another task. Each pipe has
// its own buffers, so a receiver can leave one unread without blocking others.
type pipe struct {
	to      *channel
	free    chan *flow.Batch
	made    int
	limit   int // of made
	filling *flow.Batch
	load    int // records and marks put into filling

	barrier *barrier // the latest that the receiver has taken from it

	segment     *flow.Segment // of filling
	endsSegment bool
	gate        *inputGate // nil unless the receiver restores the order of segments
	queue       []message  // received, and not yet released by gate
}

// A message is a filled buffer, a barrier, or else the end of its pipe.
type message struct {
	pipe    *pipe
	batch   *flow.Batch
	barrier *barrier

	segment     *flow.Segment // the one that batch is part of, if any
	endsSegment bool
}

// An exchange divides one subtask's output among the subtasks of the next operator.
type exchange struct {
	thread    *flow.Thread
	partition plan.Partition
	pipes     []*pipe
	capacity  int
	timeout   time.Duration
	since     time.Time // when the oldest unsent data came; zero if there is none

	shares [][]int32 // for each pipe, its records of the batch in hand
	// Rebalance and Rescale deal records to the pipes from first to before last.
	first, last, next int
	owners            [keys.Groups]uint8
	custom            *customPartitioner
	ended             bool

	isSegmented    bool // its buffers are tagged with their segments
	routesSegments bool // each segment goes to one pipe, whatever the partition
}

func newExchange(from *stage, in plan.Input, receivers []*stage, timeout time.Duration) *exchange {
	n, index, senders := len(receivers), from.sub.Index, from.sub.Parallelism
	perRound := min(4*from.sub.Job().BatchSize, roundBytes/int(max(1, in.Elem.Size())))
	e := &exchange{
		thread: from.sub.Thread, partition: in.Partition, timeout: timeout, shares: make([][]int32, n),
		capacity: max(1, perRound/max(n, 2)), last: n, next: index % n,
	}
	for _, st := range receivers {
		e.pipes = append(e.pipes, &pipe{to: st.newChannel(in.Port), free: make(chan *flow.Batch, maxBuffers), limit: minBuffers})
		st.task.pipes++
	}
	switch in.Partition {
	case plan.Hash:
		for group := range e.owners {
			e.owners[group] = uint8(keys.Subtask(group, n))
		}
	case plan.Rescale:
		e.first = index * n / senders
		e.last, e.next = max(e.first+1, (index+1)*n/senders), e.first
	case plan.Custom:
		e.custom = newCustomPartitioner(from, in, n)
	}
	from.task.exchanges = append(from.task.exchanges, e)
	return e
}

func (e *exchange) push(b *flow.Batch) {
	if e.since.IsZero() {
		e.since = time.Now()
	}
	if e.routesSegments {
		e.pushRouted(b)
		return
	}
	e.divide(b)
	for i, p := range e.pipes {
		if share := e.shares[i]; len(share) > 0 || len(b.Marks) > 0 {
			e.write(p, b, share, e.partition == plan.Broadcast && i < len(e.pipes)-1)
		}
	}
}

func (e *exchange) divide(b *flow.Batch) {
	switch e.partition {
	case plan.Forward, plan.Global:
		e.shares[0] = column.Identity(b.Len)
		return
	case plan.Broadcast:
		for i := range e.shares {
			e.shares[i] = column.Identity(b.Len)
		}
		return
	case plan.Hash:
		e.divideByKey(b)
		return
	}
	for i := range e.shares {
		e.shares[i] = e.shares[i][:0]
	}
	var chosen []int
	if e.custom != nil {
		chosen = e.custom.choose(b)
	}
	for i := range int32(b.Len) {
		to := e.next
		switch e.partition {
		case plan.Custom:
			to = chosen[i]
		case plan.Shuffle:
			to = rand.IntN(len(e.pipes))
		default:
			if e.next++; e.next == e.last {
				e.next = e.first
			}
		}
		e.shares[to] = append(e.shares[to], i)
	}
}

func (e *exchange) divideByKey(b *flow.Batch) {
	shares := e.shares
	for i := range shares {
		shares[i] = column.Resize(shares[i][:0], b.Len)
	}
	if len(shares) == 2 { // both counts stay in registers, and nothing branches
		low, high, nLow, nHigh := shares[0], shares[1], 0, 0
		for i, hash := range b.Hashes {
			side := keys.Subtask(keys.Group(hash), 2)
			low[nLow], high[nHigh] = int32(i), int32(i)
			nLow, nHigh = nLow+1-side, nHigh+side
		}
		shares[0], shares[1] = low[:nLow], high[:nHigh]
		return
	}
	var counts [256]int32
	for i, hash := range b.Hashes {
		to := e.owners[keys.Group(hash)]
		shares[to][counts[to]] = int32(i)
		counts[to]++
	}
	for i := range shares {
		shares[i] = shares[i][:counts[i]]
	}
}

// prepareBuffer gives p a buffer to fill. No buffer holds parts of two segments.
func (e *exchange) prepareBuffer(p *pipe) {
	if e.isSegmented && p.segment != e.thread.Segment {
		p.send()
		p.segment = e.thread.Segment
	}
	if p.filling == nil {
		p.filling = p.emptyBuffer(e.thread)
	}
}

func (e *exchange) write(p *pipe, b *flow.Batch, share []int32, unshare bool) {
	e.prepareBuffer(p)
	out := p.filling
	start, before := out.Len, 0
	out.AppendKeyed(b, share)
	if unshare && len(share) > 0 && isMutable(p.to) {
		out.Values.Unshare(start, out.Len)
	}
	for _, m := range b.Marks {
		if int(m.Pos) == b.Len {
			before = len(share)
		}
		for before < len(share) && share[before] < m.Pos {
			before++
		}
		m.Pos = int32(start + before)
		if n := len(out.Marks); n > 0 && out.Marks[n-1].Pos == m.Pos {
			out.Marks = out.Marks[:n-1]
		}
		out.Marks = append(out.Marks, m)
	}
	// A pipe that gets few of the records must still pass watermarks on in good time.
	p.load += len(share)
	if len(b.Marks) > 0 {
		p.load += max(0, b.Len/(4*len(e.pipes))+1-len(share))
	}
	if p.load >= e.capacity || e.timeout == 0 {
		p.send()
	}
}

func (p *pipe) emptyBuffer(thread *flow.Thread) *flow.Batch {
	for {
		if len(p.free) == 0 && p.made < p.limit {
			p.made++
			return new(flow.Batch)
		}
		if b := p.awaitBuffer(thread); p.made <= p.limit {
			b.Reclaim()
			return b
		}
		p.made--
	}
}

func (p *pipe) awaitBuffer(thread *flow.Thread) *flow.Batch {
	if len(p.free) > 0 {
		return <-p.free
	}
	start := time.Now()
	b := flow.Receive(thread, p.free)
	if waited := time.Since(start); waited < quickWait {
		p.limit = min(p.limit+1, maxBuffers)
	} else if waited > slowWait {
		p.limit = max(p.limit-1, minBuffers)
	}
	return b
}

func (p *pipe) send() {
	if p.filling != nil {
		p.to.stage.task.inbox <- message{pipe: p, batch: p.filling, segment: p.segment, endsSegment: p.endsSegment}
		p.filling, p.load, p.endsSegment = nil, 0, false
	}
}

// flushIfOlder sends the buffers whose data has waited for the buffer timeout
// at the given time. The zero time stands for a wait of unknown length.
func (e *exchange) flushIfOlder(now time.Time) {
	if e.timeout < 0 || e.since.IsZero() || !now.IsZero() && now.Sub(e.since) < e.timeout {
		return
	}
	e.since = time.Time{}
	for _, p := range e.pipes {
		p.send()
	}
}

// forward sends a barrier, or the end if that is nil, after all that has been pushed.
func (e *exchange) forward(b *barrier) {
	if e.ended {
		return
	}
	for _, p := range e.pipes {
		p.send()
		p.to.stage.task.inbox <- message{pipe: p, barrier: b}
	}
	e.ended = b == nil
}

func (e *exchange) end() { e.forward(nil) }

// A customPartitioner asks the user's function where each record goes.
type customPartitioner struct {
	selector *selector
	call     *flow.Caller
	chosen   column.Column
	n        int
}

func newCustomPartitioner(from *stage, in plan.Input, n int) *customPartitioner {
	c := &customPartitioner{selector: newSelector(from, in), chosen: column.Of([]int{}), n: n}
	c.call = c.selector.sub.Bind(in.Partitioner, flow.Roles{flow.Column, flow.Fixed}, flow.Roles{flow.Column})
	c.call.Arg(1, column.Of([]int{n}), nil)
	return c
}

func (c *customPartitioner) choose(b *flow.Batch) []int {
	sub, selected := c.selector.sub, c.selector.run(b)
	previous := sub.Thread.Enter(sub)
	c.call.Map(selected, &c.chosen, b.Len)
	chosen := column.As[int](c.chosen, b.Len)
	for i, to := range chosen {
		if to < 0 || to >= c.n {
			sub.FailAt(b, i, fmt.Errorf("the partitioner chose subtask %d, but they run from 0 to %d", to, c.n-1))
		}
	}
	sub.Thread.Enter(previous)
	return chosen
}
