package job

import (
	"context"
	"reflect"

	"github.com/runnel-go/runnel/engine/host"
	"github.com/runnel-go/runnel/engine/internal/codec"
	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/plan"
)

// A Relay connects a mirror to the job that it stands for.
type Relay interface {
	// Follow returns the job's outcome. It cancels the job if ctx ends first.
	Follow(ctx context.Context) error
	Savepoint(dir string, stop bool) (string, error)
	// Mode is [host.Runner.Mode] for the job's workers.
	Mode() string
}

// NewMirror returns a job that stands for one on a cluster. It is built and bound
// but runs nothing: its relay sets the counts and accumulators of its subtasks.
// Sources are left alone, but for those for which binds reports true.
func NewMirror(sinks []*plan.Node, config Config, runner host.Runner, relay Relay, binds func(flow.Source) bool) (*Job, error) {
	j := newJob(sinks, config, runner)
	j.relay = relay
	j.elsewhere = func(a *attempt) error {
		for _, s := range a.steps {
			s.absent = s.node == nil || !binds(s.node.Source)
		}
		return nil
	}
	a, err := j.newAttempt()
	if err != nil {
		return nil, err
	}
	a.release()
	return j, nil
}

// Relay returns nil unless the job is a mirror.
func (j *Job) Relay() Relay { return j.relay }

// reflectOutcome takes the place of supervise.
func (j *Job) reflectOutcome() {
	a := j.current.Load()
	if err := j.relay.Follow(j.context); err != nil {
		a.shared.Abort(err)
	}
	a.mergeAccumulators()
	j.finish(context.Cause(a.shared.Context))
}

func (j *Job) currentMode() string {
	if j.relay != nil {
		return j.relay.Mode()
	}
	return j.runner.Mode()
}

// Count sets a mirror's numbers of checkpoints and restarts.
func (j *Job) Count(checkpoints, restarts int64) {
	j.checkpoints.Store(checkpoints)
	j.restarts.Store(restarts)
}

// An Edge is an input of a node that comes from another fragment.
type Edge struct {
	To                       *plan.Node
	Input                    int
	FromFragment, ToFragment int
}

// Cut returns the job's fragments, inputs first, and the edges between them. A
// fragment is the nodes whose subtasks share tasks.
func (j *Job) Cut() (fragments [][]*plan.Node, edges []Edge) {
	home := map[*plan.Node]int{}
	for _, t := range j.current.Load().tasks {
		if t.stages[0].sub.Index > 0 {
			continue
		}
		var nodes []*plan.Node
		for _, st := range t.stages {
			nodes, home[st.node] = append(nodes, st.node), len(fragments)
		}
		fragments = append(fragments, nodes)
	}
	for _, n := range j.Nodes {
		for k, in := range n.Inputs {
			if home[in.From] != home[n] {
				edges = append(edges, Edge{n, k, home[in.From], home[n]})
			}
		}
	}
	return fragments, edges
}

func (a *attempt) taskAt(fragment, index int) *task {
	for i, t := range a.tasks { // those of a fragment lie together
		if t.stages[0].sub.Index == 0 {
			if fragment--; fragment < 0 {
				return a.tasks[i+index]
			}
		}
	}
	return nil
}

// Task returns the subtasks, those of selectors included, that share one task.
func (j *Job) Task(fragment, index int) []*flow.Subtask {
	return j.current.Load().taskAt(fragment, index).subtasks
}

// Codec returns the codec of the job's records and state.
func (j *Job) Codec() *codec.Codec { return j.current.Load().shared.Codec() }

// Types returns the types that the job's functions and records mention.
func (j *Job) Types() []reflect.Type { return j.current.Load().types() }
