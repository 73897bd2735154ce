package job

import (
	"slices"

	"github.com/runnel-go/runnel/engine/internal/checkpoint"
	"github.com/runnel-go/runnel/engine/internal/plan"
)

// A RefusedRestore describes a job that could not start from its savepoint. A
// retry of that job must not start empty, and any other job must not be affected.
type RefusedRestore struct {
	Savepoint             string
	AllowNonRestoredState bool
	IsReported            bool // the user has been told that another job did not get the savepoint

	outline
}

// An outline is what stays the same when a user corrects a pipeline and runs it again.
type outline struct {
	name          string
	isRecoverable bool // it was started by Execute, not Collect
	isKeyed       bool
	uids          []string
	sources       []sourceIdentity
}

type sourceIdentity struct{ operator, location string }

func newOutline(sinks []*plan.Node, name string, isRecoverable bool) outline {
	o := outline{name: name, isRecoverable: isRecoverable}
	for _, n := range plan.Sorted(sinks...) {
		o.isKeyed = o.isKeyed || slices.ContainsFunc(n.Inputs, func(in plan.Input) bool { return in.Partition == plan.Hash })
		o.addOperator(n.UID, n.Source != nil, sourceIdentity{n.Op, getLocation(n)})
	}
	return o
}

func (o *outline) addOperator(uid string, isSource bool, identity sourceIdentity) {
	if uid != "" {
		o.uids = append(o.uids, uid)
	}
	if isSource {
		o.sources = append(o.sources, identity)
	}
}

// NewRefusedRestore describes the job of the given sinks, and the job that took its savepoint if that can be read.
func NewRefusedRestore(sinks []*plan.Node, config Config, isRecoverable bool) *RefusedRestore {
	r := &RefusedRestore{Savepoint: config.Savepoint, AllowNonRestoredState: config.AllowNonRestoredState, outline: newOutline(sinks, config.Name, isRecoverable)}
	if snapshot, err := checkpoint.Read(config.Savepoint); err == nil {
		snapshot.Close()
		for _, step := range snapshot.Steps {
			r.addOperator(step.UID, len(step.Inputs) == 0, sourceIdentity{step.Operator, step.Location})
		}
	}
	return r
}

// IsRetry reports whether a job has the name of the refused one or, where either
// has no name, is started the same way and shares a UID or an input with it.
func (r *RefusedRestore) IsRetry(sinks []*plan.Node, name string, isRecoverable bool) bool {
	if name != "" && r.name != "" {
		return name == r.name
	}
	next := newOutline(sinks, name, isRecoverable)
	sharesUID := slices.ContainsFunc(next.uids, func(uid string) bool { return slices.Contains(r.uids, uid) })
	sharesInput := slices.ContainsFunc(next.sources, func(s sourceIdentity) bool { return slices.Contains(r.sources, s) })
	return isRecoverable == r.isRecoverable && (sharesUID || sharesInput && (next.isKeyed || !r.isKeyed))
}
