package job

import (
	"context"
	"errors"
	"slices"

	"github.com/runnel-go/runnel/engine/internal/checkpoint"
	"github.com/runnel-go/runnel/engine/internal/codec"
	"github.com/runnel-go/runnel/engine/internal/flow"
)

// A barrier divides every stream into what a snapshot covers and what comes
// after. Tasks that read sources put it in between two reads. Any other task
// holds back each pipe that has brought it, until all have or have ended.
// There is at most one in a job at a time.
type barrier struct {
	id      int64
	out     codec.ChunkWriter // takes the state of the tasks that it passes
	stop    bool              // nothing is to pass after it, unless the snapshot fails
	settled chan struct{}     // closed once the snapshot is stored or has failed
	resume  chan struct{}     // if set, tasks pause behind the barrier until it is closed
}

// A report is a task's share of a snapshot.
type report struct {
	saved map[*member]checkpoint.Subtask
	err   error
}

// A participant is what a task needs to take part in snapshots.
type participant struct {
	members []*member

	seen, committed int64 // the latest barrier, and the latest that sinks were told is complete
	aligning        *barrier
	arrived         int // pipes that have brought it
	closed          int // pipes that have ended
	held            []message
	halted          bool

	reports chan report
	// A task whose input has ended sees no more barriers, so its final report serves for them all.
	final    report
	finished chan struct{} // closed once final is set
	exited   chan struct{} // closed once it has nothing left to commit
}

func newParticipant(latest int64) participant {
	return participant{seen: latest, committed: latest, reports: make(chan report, 1), finished: make(chan struct{}), exited: make(chan struct{})}
}

// each calls do for every member, as that member's code.
func (t *task) each(do func(m *member)) {
	for _, m := range t.members {
		previous := t.thread.Enter(m.sub)
		do(m)
		t.thread.Enter(previous)
	}
}

// begin completes the start of the task, once its functions are open.
func (t *task) begin() {
	t.each(func(m *member) { m.Opened(t.job.nameForSinks(m.step), t.job.checkpointed()) })
	for _, s := range t.sources {
		if s.finished {
			s.advanced(0, false)
			s.end()
		}
	}
}

// followCheckpoints does what the coordinator has asked for since the last step.
func (t *task) followCheckpoints() {
	b := t.job.pending.Load() // first, so that the one before it is seen to be complete
	t.commit()
	if b == nil || b.id <= t.seen || len(t.sources) == 0 {
		return
	}
	isReady := t.releaseDeferred(b)
	if isReady {
		t.pass(b)
	}
}

func (t *task) commit() {
	if id := t.job.completed.Load(); id > t.committed {
		t.each(func(m *member) { m.Commit(id) })
		t.committed = id
	}
}

// admit passes on a message from the inbox, unless it comes after a barrier that is being aligned.
func (t *task) admit(m message) {
	switch {
	case t.aligning != nil && m.pipe.barrier == t.aligning:
		t.held = append(t.held, m)
		return
	case m.barrier != nil:
		t.aligning, m.pipe.barrier = m.barrier, m.barrier
		t.arrived++
	case m.batch == nil:
		t.closed++
		fallthrough
	default:
		t.receive(m)
	}
	if b := t.aligning; b != nil && t.arrived+t.closed == t.pipes {
		held := t.held
		t.aligning, t.arrived, t.held = nil, 0, nil
		if t.pass(b); !t.halted {
			for _, m := range held {
				t.admit(m)
			}
		}
	}
}

func (t *task) pass(b *barrier) {
	t.commit()
	for _, e := range t.exchanges {
		e.forward(b)
	}
	t.seen = b.id
	t.reports <- t.save(b.id, false, b.out)
	if b.resume != nil {
		flow.Receive(&t.thread, b.resume)
	}
	if b.stop {
		flow.Receive(&t.thread, b.settled)
		t.commit()
		t.halted = t.committed == b.id
	}
}

// save keeps the state in memory if out is nil.
func (t *task) save(id int64, ended bool, out codec.ChunkWriter) report {
	r := report{saved: map[*member]checkpoint.Subtask{}, err: t.job.unsavable()}
	t.each(func(m *member) {
		if r.err == nil {
			r.saved[m], r.err = m.save(id, ended, out)
		}
	})
	return r
}

var errEnded = errors.New("the job has ended")

// conclude comes once all the task's input has ended.
func (t *task) conclude() {
	commits := slices.ContainsFunc(t.members, (*member).Commits)
	if t.job.store == nil {
		t.publishOutput()
	}
	if t.final.err = errEnded; t.job.store != nil || len(t.job.tasks) > 1 {
		t.final = t.save(t.seen+1, true, nil)
	}
	close(t.finished)
	for t.job.store != nil && commits && t.committed <= t.seen {
		if t.commit(); t.committed <= t.seen {
			flow.Receive(&t.thread, t.wake)
		}
	}
}

// publishOutput is for a job without checkpoints.
func (t *task) publishOutput() {
	t.each(func(m *member) {
		if err := m.Publish(t.seen + 1); err != nil {
			m.sub.Fail(err)
		}
	})
}

// publishIfCanceled keeps the output of a cancelled job that has no checkpoint to resume from.
func (t *task) publishIfCanceled() {
	if t.job.checkpointed() || !errors.Is(context.Cause(t.job.shared.Context), ErrCanceled) || t.thread.Abandoned() {
		return
	}
	for _, m := range t.members {
		if m.Commits() {
			t.job.runToEnd(func() error {
				err := m.Publish(t.seen + 1)
				if err != nil { // which matters more than that the job was cancelled
					t.job.lost.CompareAndSwap(nil, new(prefixed(m.sub.Label, err)))
				}
				return err
			}, m.sub.Label)
		}
	}
}
