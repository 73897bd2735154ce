package job

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/runnel-go/runnel/engine/host"
	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/plan"
)

// A Wire takes what leaves a [Part]. Send and End are called on one goroutine.
type Wire interface {
	// Send may change the batch.
	Send(edge, subtask int, b *flow.Batch)
	End(edge, subtask int)
	// Exhausted tells that the part's sources have no more to read.
	Exhausted()
}

// A Place says which task of a job a [Part] runs, and what it carries on from.
type Place struct {
	Fragment, Index int
	Lineage         string // the same in all runs that continue each other
	RunID           string // the same in all workers and restarts of one submitted job
	Saved           []Piece
	Resumed         string // the earlier run's checkpoint that the job began with, if any
}

// A Part is one task of a job whose other tasks run in other processes. All of
// the job is built, so that the task is wired as it would be on one machine.
//
// Push, Save, Commit and Finish are for the functions given to Do.
type Part struct {
	*Job
	task   *task
	inlet  pipe // stands for all that lead here, whose watermarks come combined
	outbox chan message
	routes map[*pipe]route
	calls  chan func()
}

type route struct{ edge, subtask int }

// NewPart binds a task. Up to backlog calls of Do may be waiting at a time.
func NewPart(sinks []*plan.Node, config Config, runner host.Runner, place Place, backlog int) (*Part, error) {
	j := newJob(sinks, config, runner)
	j.lineage, j.runID = place.Lineage, place.RunID
	p := &Part{Job: j, routes: map[*pipe]route{}, calls: make(chan func(), backlog)}
	j.elsewhere = func(a *attempt) (err error) {
		p.task = a.taskAt(place.Fragment, place.Index)
		for _, s := range a.steps {
			s.absent = !slices.ContainsFunc(p.task.members, func(m *member) bool { return m.step == s })
		}
		a.from, err = a.assemble(place.Saved, place.Resumed)
		return err
	}
	a, err := j.newAttempt()
	if err != nil {
		return nil, err
	}
	a.shared.SubmissionID = place.RunID
	for _, s := range p.task.sources { // a convoy cannot see into other processes
		if len(a.tasks) > 1 {
			s.convoy = nil
		}
	}
	if head := p.task.stages[0]; head.source == nil {
		head.channels, head.guarded = nil, true
		p.inlet = pipe{to: head.newChannel(0), free: make(chan *flow.Batch, 1)}
		p.inlet.to.watermark = head.sub.Watermark
	}
	p.divert(a, place.Fragment)
	return p, nil
}

// divert leads every pipe out of the task to the outbox.
func (p *Part) divert(a *attempt, fragment int) {
	_, edges := p.Cut()
	exchanges := p.task.exchanges // which were made in the order of the edges
	for id, e := range edges {
		if e.FromFragment != fragment {
			continue
		}
		for _, out := range exchanges[0].pipes {
			p.routes[out] = route{id, out.to.stage.sub.Index}
		}
		exchanges = exchanges[1:]
	}
	p.outbox = make(chan message, len(p.routes)*(maxBuffers+1)+1)
	for _, t := range a.tasks {
		if t != p.task {
			t.inbox = p.outbox
		}
	}
}

// Run runs the task until it fails or is stopped, and then closes its functions.
func (p *Part) Run(wire Wire) error {
	a := p.task.job
	for _, note := range a.notes {
		if p.task.stages[0].sub.Index == 0 {
			fmt.Fprintln(a.runner.Stderr(), note)
		}
	}
	go p.transmit(wire)
	p.task.runLoop(func() { p.loop(wire) })
	if lost := a.lost.Load(); lost != nil {
		fmt.Fprintln(a.runner.Stderr(), *lost) // a cancelled job has no other way to tell
		return *lost
	}
	if err := context.Cause(a.shared.Context); !errors.Is(err, errStopped) && !errors.Is(err, ErrCanceled) {
		return err
	}
	return nil
}

func (p *Part) transmit(wire Wire) {
	for {
		var m message
		select {
		case m = <-p.outbox:
		case <-p.task.job.shared.Context.Done():
			return
		}
		switch to := p.routes[m.pipe]; {
		case m.barrier != nil:
			close(m.barrier.settled)
		case m.batch == nil:
			wire.End(to.edge, to.subtask)
		default:
			wire.Send(to.edge, to.subtask, m.batch)
			m.pipe.free <- m.batch
		}
	}
}

func (p *Part) loop(wire Wire) {
	t := p.task
	t.open()
	for reading := len(t.sources) > 0; ; {
		if t.thread.Check(); reading && t.ended == len(t.stages) {
			reading = false
			wire.Exhausted()
		}
		select {
		case do := <-p.calls:
			t.now = time.Now()
			do()
		default:
			if !t.readSources() {
				t.wait()
			}
		}
	}
}

// Do has the task call f between two batches, and returns at once.
func (p *Part) Do(f func()) {
	p.calls <- f
	flow.Signal(p.task.wake)
}

// Push gives a batch to an input of the first operator, and leaves it empty.
func (p *Part) Push(port int, b *flow.Batch) {
	p.inlet.to.port = port
	p.task.receive(message{pipe: &p.inlet, batch: b})
	(<-p.inlet.free).Reset()
}

// flush returns when the wire has had all that the task has pushed.
func (p *Part) flush() {
	for out := range p.routes {
		out.send()
	}
	sent := &barrier{settled: make(chan struct{})}
	p.outbox <- message{barrier: sent}
	flow.Receive(&p.task.thread, sent.settled)
	p.task.thread.Check() // the wire may have failed on some of it
}

// Commit tells the sinks that a checkpoint is complete.
func (p *Part) Commit(checkpoint int64) {
	p.task.each(func(m *member) { m.Commit(checkpoint) })
}

// Finish ends the task's input.
func (p *Part) Finish() {
	t := p.task
	for _, s := range t.sources {
		if !s.ended { // the job is being drained
			s.end()
		}
	}
	if p.inlet.to != nil {
		p.inlet.to.end()
	}
	if p.flush(); !p.checkpointed() {
		t.publishOutput()
	}
	t.publish()
}

// Stop ends Run. The sinks of a job without checkpoints publish their output if it was cancelled.
func (p *Part) Stop(canceled bool) {
	if canceled {
		p.Fail(ErrCanceled)
	} else {
		p.Fail(errStopped)
	}
}

// Fail ends Run with an error.
func (p *Part) Fail(cause error) { p.task.job.shared.Abort(cause) }
