package inspect

import (
	"context"
	"slices"
	"time"

	"github.com/runnel-go/runnel/engine"
	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/inside"
	"github.com/runnel-go/runnel/engine/internal/job"
	"github.com/runnel-go/runnel/engine/internal/plan"
)

const (
	sampleTime = 200 * time.Millisecond // for which a running job's threads are watched
	patience   = time.Second            // for a subtask to finish its batch
)

// A survey is what could be learnt about a job without disturbing it.
type survey struct {
	Inspector
	calendar
	job       *job.Job
	running   bool
	finished  bool
	sampled   bool // the loads are known
	operators []*operatorFacts
	of        map[*plan.Node]*operatorFacts
}

type operatorFacts struct {
	*plan.Node
	number   int
	subtasks []*subtaskFacts

	in, out, late, inGap, unfired int64
	moved                         int64 // records in and out while the loads were sampled

	// The rest covers only the subtasks that got to the end of a batch in time.
	complete bool // all did
	flow.Holdings
	watermark int64 // the lowest that a subtask has received
	received  [2]int64
	first     [2][]sample
	keys      []sample // of the latest batches
}

type subtaskFacts struct {
	*flow.Subtask // only its Counts may be read
	job.Load
	answered bool
	latest   time.Time
	earliest flow.Stamped
	leap     flow.Leap
	late     flow.Lateness
}

type sample struct {
	record, key any
	hash        uint64
	time        int64
}

func newOperatorFacts(j *job.Job, n *plan.Node) *operatorFacts {
	o := &operatorFacts{Node: n, number: slices.Index(j.Nodes, n) + 1, watermark: flow.MaxTime}
	o.Due = [2]int64{flow.MaxTime, flow.MaxTime}
	for _, sub := range j.Subtasks(n) {
		o.subtasks = append(o.subtasks, &subtaskFacts{Subtask: sub})
	}
	return o
}

// name is how sentences refer to the operator.
func (o *operatorFacts) name() string { return title(o.number, o.Node) + " (" + o.Site + ")" }

func (in Inspector) survey(ctx context.Context, client *engine.JobClient, withLoads bool) (*survey, error) {
	j, err := inside.Job(client)
	if err != nil {
		return nil, err
	}
	s := &survey{Inspector: in, job: j, of: map[*plan.Node]*operatorFacts{}}
	for _, n := range j.Nodes {
		o := newOperatorFacts(j, n)
		s.operators, s.of[n] = append(s.operators, o), o
	}
	inside.Wait(ctx, func(ctx context.Context) {
		if withLoads {
			s.sampleLoads(ctx)
		}
		s.running = !j.Ended()
		s.finished = !s.running && j.Err() == nil
		j.Visit(ctx, patience, func(p job.Still) { s.of[p.Node].absorb(p) })
	})
	for _, o := range s.operators {
		o.complete = true
		for _, sub := range o.subtasks {
			if !sub.answered {
				o.complete = false
				o.count(sub.Subtask)
			} else if sub.earliest.Number > 0 {
				s.moment(sub.earliest.Time) // its day goes without saying
			}
		}
	}
	return s, ctx.Err()
}

func (s *survey) sampleLoads(ctx context.Context) {
	tally := func(sign int64) {
		for _, o := range s.operators {
			for _, sub := range o.subtasks {
				o.moved += sign * max(sub.Counts.In.Load(), sub.Counts.Out.Load())
			}
		}
	}
	tally(-1)
	loads := s.job.Sample(ctx, sampleTime)
	tally(1)
	s.sampled = loads != nil
	for _, o := range s.operators {
		for _, sub := range o.subtasks {
			sub.Load = loads[sub.Subtask]
		}
	}
}

func (o *operatorFacts) count(sub *flow.Subtask) {
	c := &sub.Counts
	o.in, o.out = o.in+c.In.Load(), o.out+c.Out.Load()
	o.late, o.inGap, o.unfired = o.late+c.Late.Load(), o.inGap+c.InGap.Load(), o.unfired+c.Unfired.Load()
}

// absorb copies what it needs while the subtask stands still.
func (o *operatorFacts) absorb(p job.Still) {
	e, sub := &p.Subtask.Evidence, o.subtasks[p.Subtask.Index]
	o.count(p.Subtask)
	sub.answered, sub.latest, sub.earliest, sub.leap, sub.late = true, e.Latest, e.Earliest, e.Leap, e.Late
	o.watermark = min(o.watermark, p.Subtask.Watermark)
	for input := range e.First {
		o.received[input] += e.Received[input]
		for b, i := &e.First[input], 0; i < b.Len; i++ {
			first := sample{record: b.Values.Value(i).Interface(), time: b.Time(i)}
			if len(b.Hashes) > 0 {
				first.key, first.hash = b.Keys.Value(i).Interface(), b.Hashes[i]
			}
			o.first[input] = append(o.first[input], first)
		}
	}
	for i, hash := range e.KeyHashes {
		o.keys = append(o.keys, sample{key: e.Keys.Value(i).Interface(), hash: hash})
	}
	op, ok := p.Operator.(flow.Inspectable)
	if !ok {
		return
	}
	h := op.Holdings()
	o.Keys, o.Windows, o.Timers, o.Records = o.Keys+h.Keys, o.Windows+h.Windows, o.Timers+h.Timers, o.Records+h.Records
	o.Fullest, o.Due = max(o.Fullest, h.Fullest), [2]int64{min(o.Due[0], h.Due[0]), min(o.Due[1], h.Due[1])}
	if h.Next != (flow.Span{}) && (o.Next == (flow.Span{}) || h.Next.End < o.Next.End) {
		o.Next = h.Next
	}
}

// timeKeepers returns the operators whose watermarks reach o.
func (s *survey) timeKeepers(o *operatorFacts) (keepers []*operatorFacts) {
	seen := map[*plan.Node]bool{}
	for edges := slices.Clone(o.Inputs); len(edges) > 0; edges = edges[1:] {
		switch n := edges[0].From; {
		case seen[n]:
		case n.Watermarks:
			keepers = append(keepers, s.of[n])
		default:
			edges = append(edges, n.Inputs...)
		}
		seen[edges[0].From] = true
	}
	return keepers
}

// origin returns the source that alone feeds o, or else the operator where several meet.
func (s *survey) origin(o *operatorFacts) *operatorFacts {
	for len(o.Inputs) == 1 {
		o = s.of[o.Inputs[0].From]
	}
	return o
}
