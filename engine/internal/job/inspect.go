package job

import (
	"context"
	"slices"
	"time"

	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/plan"
)

// A hold asks a task to stand still between two batches.
type hold struct {
	drain    bool          // it first deals with all that has been sent to it, and sends on all that it has
	parked   chan struct{} // takes a value when it stands still
	released chan struct{} // closed when it is to go on, whether or not it has stopped yet
}

// serveHold is called between batches when a hold is waiting.
func (t *task) serveHold() {
	h := <-t.holds
	select {
	case <-h.released:
		return
	default:
	}
	if h.drain {
		for n := len(t.inbox); n > 0 && !t.halted; n-- {
			t.admit(<-t.inbox)
		}
		t.attend(time.Now())
		t.stalled()
	}
	select {
	case h.parked <- struct{}{}:
		<-h.released
	case <-h.released:
	}
	t.now = time.Now()
}

// hold stops t, and reports whether its state may be read until release is
// called. That of a task which has ended may be, unless it is stuck in user code.
func (t *task) hold(ctx context.Context, drain bool) (release func(), ok bool) {
	h := &hold{drain, make(chan struct{}), make(chan struct{})}
	release = func() { close(h.released) }
	for request := t.holds; ; request = nil {
		select {
		case request <- h:
			flow.Signal(t.wake)
			continue
		case <-h.parked:
			return release, true
		case <-t.exited:
		case <-t.job.done:
		case <-ctx.Done():
			return release, false
		}
		return release, !t.thread.Abandoned()
	}
}

// A Still is one subtask of a node while it stands still.
type Still struct {
	Node     *plan.Node
	Subtask  *flow.Subtask
	Operator flow.Operator // nil for a source
	Ended    bool
}

func (t *task) show(look func(Still)) {
	for _, st := range t.stages {
		operator := st.operator
		if _, stateful := operator.(flow.Inspectable); stateful && t.job.explainAbort.Load() != nil {
			operator = &FinalState{Truncated: true} // it may have been stopped with some of its tables grown and others not
		}
		look(Still{st.node, st.sub, operator, st.ended})
	}
}

// Visit calls look for each subtask between two of its batches, one call at a
// time. It passes over those that do not get that far within patience.
func (j *Job) Visit(ctx context.Context, patience time.Duration, look func(Still)) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	held, tasks := make(chan func()), j.current.Load().tasks
	for _, t := range tasks {
		go func() {
			release, ok := t.hold(ctx, false)
			held <- func() {
				defer release()
				if ok {
					t.show(look)
				}
			}
		}()
	}
	for range tasks {
		(<-held)()
	}
}

// Pause stops the whole job at a moment when no record is on its way between
// operators, and calls look for each subtask. Tasks come after those that send
// to them, so stopping them in order leaves nothing in flight. Pause reports
// false, without calling look, if ctx ends first.
func (j *Job) Pause(ctx context.Context, look func(Still)) bool {
	return j.current.Load().pause(ctx, look)
}

func (a *attempt) pause(ctx context.Context, look func(Still)) bool {
	for _, t := range a.tasks {
		release, ok := t.hold(ctx, true)
		defer release()
		if !ok {
			return false
		}
	}
	for _, t := range a.tasks {
		t.show(look)
	}
	return true
}

// Local reports whether the job has operators in this process.
func (j *Job) Local() bool { return j.relay == nil && j.elsewhere == nil }

// Now returns the job's processing time.
func (j *Job) Now() int64 { return j.current.Load().shared.Now() }

// Chains numbers, from 1, the groups of nodes that pass records by plain calls.
func Chains(nodes []*plan.Node, config Config) map[*plan.Node]int {
	b := builder{attempt: &attempt{Job: &Job{Config: config}}}
	b.serial = !slices.ContainsFunc(nodes, func(n *plan.Node) bool { return b.width(n) > 1 })
	chains, last := map[*plan.Node]int{}, 0
	for _, n := range nodes {
		switch {
		case b.serial:
			chains[n] = 1
		case b.chained(n):
			chains[n] = chains[n.Inputs[0].From]
		default:
			last++
			chains[n] = last
		}
	}
	return chains
}

// A Load says how one subtask spent the time that it was sampled for, each as a part of 1.
type Load struct {
	Busy     float64 // running its own code
	Blocked  float64 // waiting for those after it to take its output
	TaskIdle float64 // its task had nothing to do
}

// Sample watches for a while where the job's threads are. It holds nothing up,
// and so also works on a job that is stuck.
func (j *Job) Sample(ctx context.Context, d time.Duration) map[*flow.Subtask]Load {
	const samples = 50
	loads := map[*flow.Subtask]Load{}
	ticker := time.NewTicker(d / samples)
	defer ticker.Stop()
	for range samples {
		select {
		case <-ticker.C:
		case <-j.done:
			return nil
		case <-ctx.Done():
			return nil
		}
		if compiler, ok := j.runner.(interface{ Paused() bool }); ok && compiler.Paused() {
			return nil // waiting for a build says nothing of the pipeline
		}
		for _, t := range j.current.Load().tasks {
			t.sample(loads, 1.0/samples)
		}
	}
	return loads
}

func (t *task) sample(loads map[*flow.Subtask]Load, weight float64) {
	running, blocked := t.thread.Running()
	if running != nil && running.Serves != nil {
		running = running.Serves
	}
	for _, st := range t.stages {
		load := loads[st.sub]
		switch {
		case running == nil:
			load.TaskIdle += weight
		case running != st.sub:
		case blocked:
			load.Blocked += weight
		default:
			load.Busy += weight
		}
		loads[st.sub] = load
	}
}
