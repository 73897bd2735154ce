package job

import (
	"fmt"
	"slices"

	"github.com/runnel-go/runnel/engine/internal/checkpoint"
	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/plan"
	"github.com/runnel-go/runnel/engine/internal/state"
	"github.com/runnel-go/runnel/engine/internal/udf"
)

// A builder turns a plan into tasks.
type builder struct {
	*attempt
	serial bool // every node has one subtask
	stages map[*plan.Node][]*stage

	orderings map[*plan.Node]*ordering // nil for a node whose records are not in segments
	sequencer *flow.Sequencer
}

func (a *attempt) build() error {
	b := builder{attempt: a, stages: map[*plan.Node][]*stage{}}
	a.subtasks = map[*plan.Node][]*flow.Subtask{}
	b.serial = !slices.ContainsFunc(a.Nodes, func(n *plan.Node) bool { return b.width(n) > 1 })
	a.shared.Repeatable = b.serial && !isLine(a.Nodes)
	a.shared.IsSerial, a.shared.IsDistributed = b.serial, a.elsewhere != nil
	b.planOrderings()
	for _, n := range a.Nodes {
		if err := b.place(n); err != nil {
			return prefixed(n.Label(), err)
		}
	}
	kinds := map[string]int{}
	for _, s := range a.steps {
		if b.instantiate(s); s.node == nil {
			continue
		}
		if err := s.identify(kinds); err != nil {
			return prefixed(s.Label, err)
		}
	}
	if a.elsewhere != nil {
		if err := a.elsewhere(a); err != nil {
			return err
		}
	}
	if a.from != nil {
		if err := a.match(); err != nil {
			return err
		}
		a.exact = a.exact && !b.redistributesFiles()
	}
	for _, s := range a.steps {
		if err := b.openSource(s); err != nil {
			return prefixed(s.Label, err)
		}
	}
	b.connectSegments()
	b.planCopies()
	for _, t := range a.tasks {
		if t.pipes > 0 { // room for all buffers, a barrier and the end, so that sending never blocks
			t.inbox = make(chan message, t.pipes*(maxBuffers+2))
		}
	}
	b.align()
	if (a.checkpointed() || a.from != nil) && a.unsavable() != nil {
		return a.unsavable()
	}
	if a.from != nil {
		return a.load()
	}
	return nil
}

// place makes the stages of a node and connects them to their inputs.
func (b *builder) place(n *plan.Node) error {
	s := b.newStep(n.Label(), n)
	for i := range b.width(n) {
		st := &stage{node: n, task: b.taskFor(n, i)}
		st.sub = st.task.newSubtask(s.Label, n, i, b.width(n))
		st.sub.Out = st.main.push
		st.task.stages = append(st.task.stages, st)
		s.enrol(st.task, st.sub, st)
		b.stages[n], b.subtasks[n] = append(b.stages[n], st), append(b.subtasks[n], st.sub)
	}
	for _, in := range n.Inputs {
		if err := b.connect(in, n); err != nil {
			return err
		}
		var selectors *step
		for _, from := range b.stages[in.From] {
			// Connecting has given the sender's task a subtask if the edge has a function.
			if t := from.task; len(t.members) < len(t.subtasks) {
				if selectors == nil {
					selectors = b.newStep(in.Label, nil)
					s.edges = append(s.edges, selectors)
				}
				selectors.enrol(t, t.subtasks[len(t.members)], nil)
			}
		}
	}
	return nil
}

func (b *builder) newStep(label string, n *plan.Node) *step {
	b.steps = append(b.steps, &step{Step: checkpoint.Step{Label: label}, node: n})
	return b.steps[len(b.steps)-1]
}

// isLine reports whether records have only one way to go, so that where batches
// end cannot change the order of results.
func isLine(nodes []*plan.Node) bool {
	for i, n := range nodes[1:] {
		if len(n.Inputs) != 1 || n.Inputs[0].From != nodes[i] {
			return false
		}
	}
	return true
}

func (b *builder) width(n *plan.Node) int { return n.Subtasks(b.Config.Parallelism) }

// chained reports whether n runs in the task of its inputs. Outside a serial
// job it must have just one, or tasks could wait for each other in a circle.
func (b *builder) chained(n *plan.Node) bool {
	if b.serial || len(n.Inputs) != 1 {
		return b.serial
	}
	in := n.Inputs[0]
	return b.width(in.From) == b.width(n) && (in.Partition == plan.Forward || b.width(n) == 1)
}

func (b *builder) taskFor(n *plan.Node, i int) *task {
	switch {
	case b.serial && len(b.tasks) > 0:
		return b.tasks[0]
	case !b.serial && b.chained(n):
		return b.stages[n.Inputs[0].From][i].task
	}
	b.tasks = append(b.tasks, newTask(b.attempt))
	return b.tasks[len(b.tasks)-1]
}

func (b *builder) connect(in plan.Input, n *plan.Node) error {
	senders, receivers := b.stages[in.From], b.stages[n]
	if in.Partition == plan.Forward && len(senders) != len(receivers) {
		in.Partition = plan.Rebalance
	}
	timeout := b.Config.BufferTimeout
	if in.From.BufferTimeout != nil {
		timeout = *in.From.BufferTimeout
	}
	isOrdered := b.isOrderedEdge(in, n)
	if isOrdered && in.Partition == plan.Forward {
		in.Partition = plan.Rebalance
	}
	var exchanges []*exchange
	for i, from := range senders {
		out, err := from.outlet(in)
		if err != nil {
			return err
		}
		var to link
		switch {
		case b.chained(n):
			to = receivers[i].newChannel(in.Port)
		case in.Partition == plan.Forward:
			to = newExchange(from, in, receivers[i:i+1], timeout)
		default:
			exchanges = append(exchanges, newExchange(from, in, receivers, timeout))
			to = exchanges[i]
		}
		if in.Partition == plan.Hash {
			to = newKeying(from, in, to)
		}
		out.links = append(out.links, to)
	}
	if isOrdered {
		b.orderEdge(in, n, exchanges)
	}
	return nil
}

// outlet returns the output that an edge reads from.
func (st *stage) outlet(in plan.Input) (*outlet, error) {
	if in.Side == "" {
		return &st.main, nil
	}
	for i, side := range st.sub.Sides {
		if side.Name != in.Side {
			continue
		}
		if !st.node.Identical(side.Type, in.Elem) {
			return nil, fmt.Errorf("the side output %q is read both as %s and as %s", in.Side, udf.TypeName(side.Type), udf.TypeName(in.Elem))
		}
		return st.sides[i], nil
	}
	out := new(outlet)
	st.sides = append(st.sides, out)
	st.sub.AddSide(in.Side, in.Elem, out.push)
	return out, nil
}

// instantiate makes all but sources, which wait until their positions are known.
func (b *builder) instantiate(s *step) {
	for _, m := range s.members {
		switch st := m.stage; {
		case st == nil:
			m.Keeper = state.NewKeeper(m.sub, nil)
		case s.node.Source == nil:
			st.operator = s.node.Spec.New(st.sub)
			m.Keeper = state.NewKeeper(m.sub, st.operator)
			if _, ok := st.operator.(flow.Clocked); ok {
				st.task.clocked = append(st.task.clocked, st)
			}
		}
	}
}

func (b *builder) openSource(s *step) error {
	if s.node == nil || s.node.Source == nil {
		return nil
	}
	for _, m := range s.members {
		m.stage.task.serveSource(m.sub)
	}
	var earlier []flow.Reader
	if failed := b.current.Load(); failed != nil {
		for _, m := range failed.steps[slices.Index(b.steps, s)].members {
			earlier = append(earlier, m.stage.source.reader)
		}
	}
	readers, err := s.readers(b.subtasks[s.node], earlier)
	for i, reader := range readers {
		m := s.members[i]
		m.stage.source, m.Keeper = &source{stage: m.stage, reader: reader}, state.NewKeeper(m.sub, reader)
		m.stage.task.sources = append(m.stage.task.sources, m.stage.source)
	}
	return err
}

// align ties together the sources whose watermarks can meet.
func (b *builder) align() {
	part := map[*plan.Node]*plan.Node{} // union-find over the plan's connected parts
	find := func(n *plan.Node) *plan.Node {
		for part[n] != nil {
			n = part[n]
		}
		return n
	}
	for _, n := range b.Nodes {
		for _, in := range n.Inputs {
			if a, c := find(n), find(in.From); a != c {
				part[a] = c
			}
		}
	}
	convoys := map[*plan.Node]*convoy{}
	for _, n := range b.Nodes {
		origin := n
		for len(origin.Inputs) == 1 && b.chained(origin) {
			origin = origin.Inputs[0].From
		}
		if !n.Watermarks || origin.Source == nil {
			continue
		}
		if convoys[find(n)] == nil {
			convoys[find(n)] = new(convoy)
		}
		for i, st := range b.stages[origin] {
			convoys[find(n)].join(st.source, &b.subtasks[n][i].Counts)
		}
	}
}
