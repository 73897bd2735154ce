package job

import (
	"slices"
	"time"

	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/operator"
	"github.com/runnel-go/runnel/engine/internal/plan"
	builtin "github.com/runnel-go/runnel/engine/internal/source"
)

// An ordering describes a node whose records are in segments: each [flow.Segment]
// of its sources passes through exactly one of its subtasks.
type ordering struct {
	sources []int
	// hasGlobalMarks is set if a watermark inside a segment holds for all later
	// segments, whichever subtask processes them.
	hasGlobalMarks bool
	tracker        *flow.SplitTracker // set for a watermark operator
}

// planOrderings finds the nodes that preserve segments.
func (b *builder) planOrderings() {
	b.orderings, b.sequencer = map[*plan.Node]*ordering{}, new(flow.Sequencer)
	for _, n := range b.Nodes {
		if isFileSource(n) {
			b.orderings[n] = &ordering{sources: []int{b.sequencer.AddSource()}, hasGlobalMarks: true}
		} else if b.preservesSegments(n) {
			b.orderings[n] = b.mergeOrderings(n)
		}
	}
}

func isFileSource(n *plan.Node) bool {
	_, isFiles := n.Source.(builtin.Files)
	return isFiles
}

// preservesSegments reports whether n emits a record's results while it processes that record.
func (b *builder) preservesSegments(n *plan.Node) bool {
	switch spec := n.Spec.(type) {
	case operator.Map, operator.Filter, operator.Watermarks, operator.Reduce:
		return true
	case operator.Process:
		return spec.Key == nil || b.serial
	}
	return false
}

// mergeOrderings returns nil unless each segment of n's inputs can go to one subtask, once.
func (b *builder) mergeOrderings(n *plan.Node) *ordering {
	if b.shared.IsDistributed && !b.chained(n) {
		return nil
	}
	merged := &ordering{hasGlobalMarks: true}
	for _, in := range n.Inputs {
		input := b.orderings[in.From]
		if input == nil || b.width(n) > 1 && !isRoutable(in.Partition) {
			return nil
		}
		if slices.ContainsFunc(input.sources, func(source int) bool { return slices.Contains(merged.sources, source) }) && !b.serial {
			return nil
		}
		merged.sources = append(merged.sources, input.sources...)
		merged.hasGlobalMarks = n.Watermarks || len(n.Inputs) == 1 && input.hasGlobalMarks
	}
	if !merged.hasGlobalMarks && n.Timed && n.Extent != plan.Bounded && !b.serial {
		return nil // a subtask that gets no segment would stall the watermark
	}
	return merged
}

// isRoutable reports whether a partition leaves the choice of the receiver to the engine.
func isRoutable(p plan.Partition) bool {
	return p == plan.Forward || p == plan.Rebalance || p == plan.Rescale || p == plan.Shuffle
}

// orderEdge makes the exchanges of an edge into n deliver segments in order.
func (b *builder) orderEdge(in plan.Input, n *plan.Node, exchanges []*exchange) {
	input, output := b.orderings[in.From], b.orderings[n]
	for i, st := range b.stages[n] {
		gate := st.gate
		if gate == nil {
			gate = &inputGate{nextIndexes: make([]int64, b.sequencer.GetSourceCount()), stride: 1}
		}
		gate.sources = append(gate.sources, input.sources...)
		if output != nil { // all its inputs share the gate
			st.gate, gate.ownsSegments, gate.stride = gate, true, int64(b.width(n))
			for _, source := range input.sources {
				gate.nextIndexes[source] = int64(i)
			}
		}
		var siblings []*channel
		for _, e := range exchanges {
			p := e.pipes[i]
			e.isSegmented, e.routesSegments = true, output != nil
			p.gate, gate.pipes, siblings = gate, append(gate.pipes, p), append(siblings, p.to)
			if len(exchanges) > 1 { // a sender must buffer its segment while earlier ones are received
				p.limit = maxBuffers
			}
		}
		for _, c := range siblings {
			c.isSegmented = true
			if input.hasGlobalMarks {
				c.siblings = siblings
			}
		}
	}
}

// isOrderedEdge reports whether an edge between tasks needs orderEdge.
func (b *builder) isOrderedEdge(in plan.Input, n *plan.Node) bool {
	if b.orderings[in.From] == nil || b.chained(n) || b.shared.IsDistributed {
		return false
	}
	// On a forward edge, the watermark of an unbounded stream would stall in the subtasks that get no segment.
	return b.orderings[n] != nil || b.width(in.From) > 1 && (in.Partition != plan.Forward || in.From.Extent != plan.Bounded)
}

// connectSegments connects the file readers to the watermark operators downstream.
func (b *builder) connectSegments() {
	for _, n := range b.Nodes {
		if n.Watermarks && n.Source == nil {
			b.connectWatermarks(n)
		}
	}
	for _, n := range b.Nodes {
		if !isFileSource(n) {
			continue
		}
		index := b.orderings[n].sources[0]
		var trackers []*flow.SplitTracker
		for _, other := range b.Nodes {
			o := b.orderings[other]
			if o != nil && o.tracker != nil && slices.Contains(o.sources, index) {
				trackers = append(trackers, o.tracker)
			}
		}
		path, isLinear := b.findPathToWatermarks(n)
		isReplayable := isLinear && !slices.ContainsFunc(path, (*step).hasFunctionState)
		canDefer := len(trackers) == 1 && (isReplayable || !b.shared.IsDistributed) // a cluster's barriers do not release
		for _, st := range b.stages[n] {
			st.task.fileSourceCount = b.sequencer.GetSourceCount()
			if isReplayable {
				st.source.replayPath = path
			}
			reader, isSegmented := st.source.reader.(flow.SegmentedReader)
			if isSegmented { // a source that has finished is not
				reader.Connect(&segmentOutput{task: st.task, sequencer: b.sequencer, source: index}, trackers, canDefer)
			}
		}
	}
}

func (b *builder) connectWatermarks(n *plan.Node) {
	o := b.orderings[n]
	if o != nil {
		o.tracker = flow.NewSplitTracker(o.sources, b.sequencer.GetSourceCount())
		spec, _ := n.Spec.(operator.Watermarks)
		o.tracker.IdleTimeout = time.Duration(spec.Idleness) * time.Millisecond
	}
	isSuspended := o == nil && n.Extent == plan.Bounded && readsUntimedFiles(n)
	for _, st := range b.stages[n] {
		watermarker, ok := st.operator.(flow.SplitWatermarker)
		if ok && o != nil {
			watermarker.TrackSplits(o.tracker)
			st.task.watermarkers = append(st.task.watermarkers, st)
		} else if ok && isSuspended {
			watermarker.SuspendWatermarks()
		}
	}
}

// readsUntimedFiles reports whether records of files reach n without having passed a watermark operator.
func readsUntimedFiles(n *plan.Node) bool {
	isUntimed := map[*plan.Node]bool{}
	for _, node := range plan.Sorted(n) {
		hasUntimedInput := slices.ContainsFunc(node.Inputs, func(in plan.Input) bool { return isUntimed[in.From] })
		isUntimed[node] = isFileSource(node) || hasUntimedInput && (node == n || !node.Watermarks)
	}
	return isUntimed[n]
}

// redistributesFiles reports whether the subtasks of a file source each had their own splits in the snapshot, and now share them.
func (b *builder) redistributesFiles() bool {
	return b.from.Format == 1 && !b.shared.IsDistributed &&
		slices.ContainsFunc(b.Nodes, func(n *plan.Node) bool { return isFileSource(n) && b.width(n) > 1 })
}

// A segmentOutput implements [flow.SegmentOutput].
type segmentOutput struct {
	task      *task
	sequencer *flow.Sequencer
	source    int
}

func (o *segmentOutput) BeginSegment() *flow.Segment {
	o.task.thread.Segment = o.sequencer.NewSegment(o.source, o.IsBarrierPending)
	return o.task.thread.Segment
}

func (o *segmentOutput) BeginSegmentBeforeBarrier() *flow.Segment {
	o.task.thread.Segment = o.sequencer.NewSegment(o.source, func() bool { return false })
	return o.task.thread.Segment
}

func (o *segmentOutput) EndSegment() { o.task.endSegment() }

// IsBarrierPending is false in a job of one task, where any point between two reads is consistent.
func (o *segmentOutput) IsBarrierPending() bool {
	return len(o.task.job.tasks) > 1 && o.GetBarrierID() > o.task.seen
}

func (o *segmentOutput) GetBarrierID() int64 {
	pending := o.task.job.pending.Load()
	if pending == nil {
		return 0
	}
	return pending.id
}
