package job

import (
	"github.com/runnel-go/runnel/engine/internal/column"
	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/keys"
	"github.com/runnel-go/runnel/engine/internal/plan"
)

// A stage is one subtask of a node, with its connections.
type stage struct {
	node     *plan.Node
	task     *task
	sub      *flow.Subtask
	operator flow.Operator // one of these two is set
	source   *source

	channels []*channel
	gate     *inputGate // set if its subtask processes whole segments from other tasks
	main     outlet
	sides    []*outlet
	ended    bool
	finished bool // it had ended in the run that this one continues
	guarded  bool // its inputs may repeat watermarks that it passed in that run

	idle     bool       // every channel is
	combined flow.Batch // the batch in hand, with the marks of all channels combined
}

// A link takes the output of one subtask along one edge.
type link interface {
	push(b *flow.Batch)
	end()
}

// A channel is the way into a stage from one subtask.
type channel struct {
	stage       *stage
	port        int
	watermark   int64
	idle, ended bool

	isSegmented bool       // it is behind an inputGate
	isInSegment bool       // the batch being pushed is part of a segment
	siblings    []*channel // the channels that a watermark inside a segment holds for
}

func (st *stage) newChannel(port int) *channel {
	c := &channel{stage: st, port: port, watermark: flow.MinTime}
	st.channels = append(st.channels, c)
	return c
}

func (c *channel) push(b *flow.Batch) {
	st := c.stage
	if (len(st.channels) > 1 || st.guarded || c.isSegmented) && len(b.Marks) > 0 {
		marks := st.combined.Marks[:0]
		for _, m := range b.Marks {
			c.setWatermark(m)
			marks = st.combine(marks, m.Pos)
		}
		st.combined = *b
		st.combined.Marks, b = marks, &st.combined
	}
	st.process(c.port, b)
}

// combine appends a mark if the lowest watermark of the active channels has
// risen, or if the stage has become idle or active.
func (st *stage) combine(marks []flow.Mark, pos int32) []flow.Mark {
	latest := st.sub.Watermark
	if len(marks) > 0 {
		latest = marks[len(marks)-1].Time
	}
	lowest, highestIdle, idle := int64(flow.MaxTime), latest, true
	for _, c := range st.channels {
		switch {
		case c.ended:
		case c.idle:
			highestIdle = max(highestIdle, c.watermark)
		default:
			lowest, idle = min(lowest, c.watermark), false
		}
	}
	if idle {
		lowest = highestIdle
	}
	if lowest > latest || idle != st.idle {
		st.idle = idle
		marks = append(marks, flow.Mark{Time: max(lowest, latest), Pos: pos, Idle: idle})
	}
	return marks
}

func (st *stage) process(port int, b *flow.Batch) {
	if b.Empty() {
		return
	}
	s := st.sub
	previous := s.Thread.Enter(s)
	if b.Len > 0 {
		s.Counts.In.Add(int64(b.Len))
		s.Evidence.Note(port, b, st.task.now)
		if peek := s.Peek.Load(); peek != nil {
			(*peek)(false, b)
		}
	}
	s.Frame = flow.Frame{Batch: b, Watermark: s.Watermark}
	st.finished = st.finished && b.Len == 0
	if st.operator.Process(port, b); len(s.Sides) > 0 {
		s.Push(&flow.Batch{}) // nothing may wait in a side output when a barrier comes
	}
	if n := len(b.Marks); n > 0 {
		s.Watermark = b.Marks[n-1].Time
	}
	s.Thread.Enter(previous)
}

func (c *channel) end() {
	st := c.stage
	c.ended = true
	for _, other := range st.channels {
		if !other.ended {
			st.process(other.port, &flow.Batch{Marks: st.combine(nil, 0)})
			return
		}
	}
	if !st.finished {
		previous := st.sub.Thread.Enter(st.sub)
		st.operator.Finish()
		st.sub.Thread.Enter(previous)
	}
	st.end()
}

func (st *stage) end() {
	st.sub.Push(&flow.Batch{}) // what waits in side outputs
	st.sub.Counts.Idle.Store(true)
	st.sub.Counts.Ended.Store(true)
	st.ended = true
	st.task.ended++
	for _, out := range append([]*outlet{&st.main}, st.sides...) {
		for _, l := range out.links {
			l.end()
		}
	}
}

// keying adds keys and their hashes to the batches on an edge.
type keying struct {
	link
	selector *selector
	hasher   *keys.Hasher
	out      flow.Batch
}

func newKeying(from *stage, in plan.Input, next link) *keying {
	hasher, _ := keys.HasherFor(in.Key.Out) // KeyBy has accepted the type
	return &keying{link: next, selector: newSelector(from, in), hasher: hasher}
}

func (k *keying) push(b *flow.Batch) {
	hashes := column.Resize(k.out.Hashes, b.Len)
	k.out = flow.Batch{Len: b.Len, Values: b.Values, Times: b.Times, Marks: b.Marks, Keys: k.selector.run(b), Hashes: hashes}
	if err := k.hasher.Hash(hashes, k.out.Keys); err != nil {
		k.selector.sub.Fail(err)
	}
	k.link.push(&k.out)
}

// A selector runs an edge's key function, under the label of the call that made the edge.
type selector struct {
	sub  *flow.Subtask
	call *flow.Caller
	keys column.Column
}

func newSelector(from *stage, in plan.Input) *selector {
	sub := from.task.newSubtask(in.Label, from.node, from.sub.Index, from.sub.Parallelism)
	sub.Serves = from.sub
	return &selector{sub, sub.Bind(in.Key, flow.Roles{flow.Column}, flow.Roles{flow.Column}), column.New(in.Key.Out, 0)}
}

func (s *selector) run(b *flow.Batch) column.Column {
	if b.Len > 0 {
		previous := s.sub.Thread.Enter(s.sub)
		s.sub.Frame = flow.Frame{Batch: b, Watermark: s.sub.Watermark}
		s.call.Map(b.Values, &s.keys, b.Len)
		s.sub.Thread.Enter(previous)
	}
	if n := len(b.Marks); n > 0 {
		s.sub.Watermark = b.Marks[n-1].Time
	}
	return s.keys
}
