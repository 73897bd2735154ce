package inspect

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/runnel-go/runnel/engine"
	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/inside"
	"github.com/runnel-go/runnel/engine/internal/job"
	"github.com/runnel-go/runnel/engine/internal/plan"
	"github.com/runnel-go/runnel/engine/internal/udf"
)

// A Plan is a graph of operators, inputs first. Operator i has the number i+1.
type Plan []Operator

// An Operator is a source, an operator or a sink.
type Operator struct {
	Call        string // Sum(Count; tumbling 5s, event time)
	Site        string
	Type        string // of its records; empty for a sink
	Parallelism int
	Chain       int // operators of one chain pass records by plain calls
	Inputs      []Edge

	// The rest is known only for a job.
	Facts   []string // "in 12", "watermark 12:00:04", "busy 3%"
	Warning string   // about records that it dropped
}

// An Edge leads into an operator.
type Edge struct {
	From    int    // an index into the plan
	Label   string // KeyBy(User); may be empty
	Shuffle bool   // records go from one chain to another
}

// StreamPlan returns the plan that a job for this stream would have now.
func (Inspector) StreamPlan(stream engine.Stream) (Plan, error) {
	p, err := inside.Stream(stream)
	if err != nil {
		return nil, err
	}
	nodes := plan.Upstream(p.Edges)
	if e := p.Edges[0]; len(p.Edges) > 1 || e.Side != "" || e.Partition != plan.Forward {
		nodes = append(nodes, &plan.Node{Op: "(the next operator)", Inputs: p.Edges})
	}
	return planOf(nodes, p.Config), nil
}

func planOf(nodes []*plan.Node, config job.Config) (p Plan) {
	chains := job.Chains(nodes, config)
	for _, n := range nodes {
		op := Operator{Call: n.Call(), Site: n.Site, Parallelism: n.Subtasks(config.Parallelism), Chain: chains[n]}
		if n.Elem != nil {
			op.Type = udf.TypeName(n.Elem)
		}
		for _, in := range n.Inputs {
			var words []string
			if in.Side != "" {
				words = append(words, fmt.Sprintf("SideOutput(%q)", in.Side))
			}
			if in.Partition == plan.Forward && in.From.Subtasks(config.Parallelism) != op.Parallelism {
				in.Partition = plan.Rebalance
			}
			if in.Partition != plan.Forward {
				words = append(words, fmt.Sprintf("%s(%s)", in.Partition, in.KeyName))
			}
			op.Inputs = append(op.Inputs, Edge{slices.Index(nodes, in.From), strings.Join(words, "."), chains[in.From] != op.Chain})
		}
		p = append(p, op)
	}
	return p
}

// JobPlan returns a job's plan with what each operator has done. It watches a
// running job for a fifth of a second, to see where its time goes.
func (in Inspector) JobPlan(ctx context.Context, client *engine.JobClient) (Plan, error) {
	s, err := in.survey(ctx, client, true)
	if err != nil {
		return nil, err
	}
	p := planOf(s.job.Nodes, s.job.Config)
	for i, o := range s.operators {
		p[i].Facts = slices.Concat(s.traffic(o), o.holdings(), s.skew(o), s.load(o))
		p[i].Warning = engine.JobStats{Late: o.late, InGap: o.inGap, Unfired: o.unfired}.Dropped()
	}
	return p, nil
}

func (s *survey) traffic(o *operatorFacts) (facts []string) {
	if hasTwoInputs(o.Node) && o.complete {
		facts = append(facts, "in "+number(o.received[0])+" + "+number(o.received[1]))
	} else if o.Source == nil {
		facts = append(facts, "in "+number(o.in))
	}
	if o.Elem == nil {
		return facts
	}
	facts = append(facts, "out "+number(o.out))
	if s.finished || !o.Watermarks && len(s.timeKeepers(o)) == 0 {
		return facts
	}
	lowest, ended := int64(flow.MaxTime), true
	for _, sub := range o.subtasks {
		if ended = ended && sub.Counts.Ended.Load(); !sub.Counts.Idle.Load() {
			lowest = min(lowest, sub.Counts.Watermark.Load())
		}
	}
	switch {
	case ended:
		return append(facts, "ended")
	case lowest == flow.MaxTime:
		return append(facts, "idle")
	}
	return append(facts, "watermark "+s.moment(lowest))
}

func (o *operatorFacts) holdings() []string {
	var parts []string
	for _, part := range []struct {
		n    int
		noun string
	}{{o.Keys, "key"}, {o.Windows, "window"}, {o.Records, "record"}, {o.Timers, "timer"}} {
		if part.n > 0 {
			parts = append(parts, counted(part.n, part.noun))
		}
	}
	switch {
	case !o.complete:
		return []string{"state unknown"}
	case len(parts) == 0:
		return nil
	}
	return []string{"holds " + strings.Join(parts, ", ")}
}

// hottest returns the commonest of the sampled keys and its share of them.
func (o *operatorFacts) hottest() (key any, share float64) {
	counts, most := map[uint64]int{}, 0
	for _, k := range o.keys {
		if counts[k.hash]++; counts[k.hash] > most {
			key, most = k.key, counts[k.hash]
		}
	}
	if most < 3 { // too few to tell from chance
		return nil, 0
	}
	return key, float64(most) / float64(len(o.keys))
}

func (s *survey) skew(o *operatorFacts) (facts []string) {
	if len(o.subtasks) > 1 && o.in > 0 {
		var most int64
		for _, sub := range o.subtasks {
			most = max(most, sub.Counts.In.Load())
		}
		facts = append(facts, "busiest subtask gets "+percent(float64(most)/float64(o.in)))
	}
	// Each subtask has its own sample, so a key's share is within its subtask.
	if key, share := o.hottest(); share >= 0.1 && len(o.subtasks) == 1 {
		facts = append(facts, "top key "+s.quote(key)+" ≈"+percent(share))
	} else if share >= 0.1 {
		facts = append(facts, "top key "+s.quote(key))
	}
	return facts
}

func (s *survey) load(o *operatorFacts) (facts []string) {
	if !s.sampled {
		return nil
	}
	var busy, blocked float64
	for _, sub := range o.subtasks {
		busy, blocked = max(busy, sub.Busy), max(blocked, sub.Blocked)
	}
	if facts = append(facts, "busy "+percent(busy)); blocked >= 0.1 {
		facts = append(facts, "backed up "+percent(blocked))
	}
	return facts
}

func percent(share float64) string { return fmt.Sprintf("%.0f%%", 100*min(share, 1)) }

// TypeName spells a type as its author would.
func TypeName(t reflect.Type) string { return udf.TypeName(t) }
