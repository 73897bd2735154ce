package job

import (
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/plan"
)

// A task is a group of stages that one goroutine runs. It takes its input
// either from sources or from other tasks.
type task struct {
	job      *attempt
	thread   flow.Thread
	stages   []*stage        // inputs first
	subtasks []*flow.Subtask // those of the stages and of their edges' selectors
	ended    int             // stages

	sources []*source
	turn    int
	wake    chan struct{}
	feeders sync.WaitGroup

	fileSourceCount int          // of the job; 0 if this task reads no files
	releasedID      atomic.Int64 // the latest barrier before which its sources have released their deferred records

	pipes int // that lead here
	inbox chan message
	view  flow.Batch

	participant
	holds        chan *hold
	clocked      []*stage
	watermarkers []*stage // those that track splits
	exchanges    []*exchange

	now       time.Time // as of the latest step
	pace      int       // how many records to handle in a step
	published time.Time
	stale     bool // the accumulators may have changed since
}

func newTask(a *attempt) *task {
	t := &task{job: a, participant: newParticipant(a.latest), wake: make(chan struct{}, 1), pace: 1, holds: make(chan *hold, 1)}
	t.thread = flow.Thread{Job: &a.shared, Stalled: t.stalled}
	return t
}

func (t *task) newSubtask(label string, n *plan.Node, index, parallelism int) *flow.Subtask {
	s := &flow.Subtask{
		Thread: &t.thread, Label: label, Index: index, Parallelism: parallelism,
		Identical: n.Identical, Watermark: flow.MinTime,
	}
	s.Counts.Watermark.Store(flow.MinTime)
	t.subtasks = append(t.subtasks, s)
	return s
}

func (t *task) serveSource(s *flow.Subtask) {
	s.Counts.Total.Store(-1)
	s.Wake = func() { flow.Signal(t.wake) }
	s.Go = func(body func()) {
		thread := &flow.Thread{Job: &t.job.shared}
		thread.Enter(s)
		s.Thread = thread
		t.feeders.Go(func() { thread.Run(t.job.shared.Context, body) })
	}
}

// run runs the task and then cleans up, however it ended.
func (t *task) run() { t.runLoop(t.loop) }

func (t *task) runLoop(loop func()) {
	t.thread.Run(t.job.shared.Context, loop)
	close(t.exited)
	t.feeders.Wait()
	t.publishIfCanceled()
	for _, s := range slices.Backward(t.subtasks) {
		for _, closer := range s.Closers() {
			t.job.runToEnd(closer, s.Label)
		}
		if s.Release(); !t.thread.Abandoned() && !s.Thread.Abandoned() {
			s.Accumulators.Publish()
		}
	}
}

func (t *task) open() {
	for _, s := range slices.Backward(t.subtasks) {
		s.Open()
	}
	t.awaitVariables()
	t.now, t.stale = time.Now(), true
	t.begin()
}

func (t *task) loop() {
	for t.open(); t.ended < len(t.stages) && !t.halted; {
		t.thread.Check()
		if t.followCheckpoints(); t.halted {
			break
		}
		if len(t.holds) > 0 {
			t.serveHold()
			continue
		}
		select {
		case m := <-t.inbox:
			t.accept(m)
		default:
			if !t.readSources() {
				t.wait()
			}
		}
	}
	if t.fileSourceCount > 1 {
		t.releasedID.Store(math.MaxInt64)
		t.job.wakeTasks()
	}
	if !t.halted {
		t.conclude()
	}
}

// readSources lets the next source that has records push some.
func (t *task) readSources() bool {
	for range t.sources {
		s := t.sources[t.turn]
		t.turn = (t.turn + 1) % len(t.sources)
		if s.ended || s.tooFarAhead() {
			continue
		}
		limit := t.job.Config.BatchSize
		if limit == 0 {
			limit = flow.Ramp(s.read, t.job.shared.BatchSize)
		}
		previous := t.thread.Enter(s.sub)
		n, more := s.reader.Read(t.paced(limit))
		t.thread.Enter(previous)
		if s.advanced(n, more); !more {
			s.end()
		}
		if n > 0 || !more {
			t.stepped(n)
			return true
		}
	}
	return false
}

func (t *task) receive(m message) {
	switch {
	case m.batch == nil:
		m.pipe.to.end()
		t.stepped(0)
	case m.segment != nil:
		t.receiveSegment(m)
	default:
		t.receiveBatch(m)
	}
}

func (t *task) receiveBatch(m message) {
	b := m.batch
	for lo, whole := 0, false; !whole && (lo < b.Len || lo == 0); {
		n, part := t.paced(b.Len-lo), b
		if whole = n == b.Len; !whole {
			t.view.View(b, lo, lo+n)
			part = &t.view
		}
		m.pipe.to.push(part)
		lo += n
		t.stepped(n)
	}
	m.pipe.free <- b
}

func (t *task) paced(n int) int {
	if t.job.shared.Repeatable || t.job.Config.BatchSize > 0 {
		return n
	}
	return min(n, t.pace)
}

// stepTime is how long a step should take. Slow functions get short batches, so
// that their results keep coming and timers stay on time.
const stepTime = 10 * time.Millisecond

// stepped does what is due after a step that handled n records.
func (t *task) stepped(n int) {
	now := time.Now()
	switch took := now.Sub(t.now); {
	case n > 0 && took > 2*stepTime:
		t.pace = max(1, n/2)
	case n >= t.pace && took < stepTime:
		t.pace = 2 * n
	}
	t.stale = true
	t.attend(now)
}

// attend does what the passing of time calls for.
func (t *task) attend(now time.Time) {
	t.now = now
	for _, st := range t.clocked {
		op := st.operator.(flow.Clocked)
		if deadline := op.Deadline(); deadline == flow.MaxTime || st.ended {
			continue
		} else if clock := t.job.shared.Now(); deadline <= clock {
			previous := t.thread.Enter(st.sub)
			op.Tick(clock)
			t.thread.Enter(previous)
			t.stale = true
		}
	}
	for _, e := range t.exchanges {
		e.flushIfOlder(now)
	}
	if t.stale && now.Sub(t.published) >= flow.StallTime {
		t.publish()
		t.published, t.stale = now, false
	}
}

func (t *task) publish() {
	for _, s := range t.subtasks {
		if s.Thread == &t.thread {
			s.Accumulators.Publish()
		}
	}
}

// stalled keeps a task that is held up downstream from hiding what it has done.
func (t *task) stalled() {
	t.publish()
	for _, e := range t.exchanges {
		e.flushIfOlder(time.Time{})
	}
}

// wait sleeps until there is input or something is due.
func (t *task) wait() {
	for _, e := range t.exchanges {
		e.flushIfOlder(time.Time{})
	}
	var due <-chan time.Time
	if d, ok := t.untilDue(); ok {
		timer := time.NewTimer(d)
		defer timer.Stop()
		due = timer.C
	}
	select {
	case m := <-t.inbox:
		t.now = time.Now()
		t.accept(m)
		return
	case <-t.job.shared.Context.Done():
		t.thread.Block(func() {})
	case <-t.wake:
	case <-due:
	}
	t.attend(time.Now())
}

func (t *task) untilDue() (d time.Duration, ok bool) {
	d = time.Minute // so that a change of the system's clock is noticed
	for _, st := range t.clocked {
		if deadline := st.operator.(flow.Clocked).Deadline(); deadline != flow.MaxTime && !st.ended {
			now := t.job.shared.Now()
			d, ok = time.Duration(min(max(deadline, now)-now, d.Milliseconds()))*time.Millisecond, true
		}
	}
	if t.stale && slices.ContainsFunc(t.subtasks, func(s *flow.Subtask) bool {
		return s.Thread == &t.thread && s.Accumulators.NeedsPublishing()
	}) {
		d, ok = min(d, flow.StallTime), true
	}
	return d, ok
}
