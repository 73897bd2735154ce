package interp

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/runnel-go/runnel/display"
	"github.com/runnel-go/runnel/engine"
	"github.com/runnel-go/runnel/engine/host/jobmemory"
	"github.com/runnel-go/runnel/engine/inspect"
	"github.com/runnel-go/runnel/interp/internal/eval"
)

const (
	buildPoll    = 5 * time.Millisecond
	longestBuild = 2 * time.Minute
	rateInterval = time.Second
	methodTime   = time.Second // for the user's methods, when nobody can interrupt them
)

// HowToWait is advice for a user whose job may outlast the last cell.
const HowToWait = "to wait for a job, give engine.Bounded() to a source of your own that ends, or use Collect, Execute or display.Watch(stream).For(d)"

// A Job is a job that a cell has started. It is safe for concurrent use.
type Job struct {
	ID   int    // from 1
	Cell string // the name of the cell that started it

	client    *engine.JobClient
	owner     *run
	cells     []*recordedCell // that started it or added its sinks
	evaluator *eval.Evaluator
	watched   atomic.Bool
	hint      hint

	released   atomic.Bool // its operators have been freed
	retention  retention
	tableBytes atomic.Int64

	mu       sync.Mutex
	live     display.Live // nil if no view consumes its results
	atEnd    []func()
	holds    int  // cells that will see to its end themselves
	told     bool // the user knows of its failure or dropped records, or will
	earlier  sample
	recently sample

	settling sync.Mutex // held while its end is being dealt with
}

type sample struct {
	elapsed time.Duration
	read    int64
}

// Jobs returns the running jobs and the latest that have ended, by ID.
func (s *Session) Jobs() []*Job {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.jobs)
}

func (s *Session) addJob(owner *run, client *engine.JobClient, cells []*recordedCell) *Job {
	s.tryReleaseEndedJobs()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.last++
	job := &Job{ID: s.last, Cell: owner.name, client: client, owner: owner, cells: cells, evaluator: s.evaluator}
	s.jobs = append(s.jobs, job)
	go func() {
		<-job.Done()
		s.releaseEndedJobs()
	}()
	return job
}

// jobOf returns nil for a job that is no longer listed.
func (s *Session) jobOf(client *engine.JobClient) *Job {
	for _, job := range s.Jobs() {
		if job.client == client {
			return job
		}
	}
	return nil
}

// stop cancels jobs, and returns when their ends have been dealt with, in order.
func stop(jobs []*Job) {
	var cancelling sync.WaitGroup
	for _, job := range jobs {
		job.hold()
		cancelling.Go(job.Cancel)
	}
	cancelling.Wait()
	for _, job := range jobs {
		job.release()
	}
}

// Cancel stops the job and waits until it has ended.
func (j *Job) Cancel() { j.client.Cancel() }

// Done is closed when the job has ended. Its live view then has every result.
func (j *Job) Done() <-chan struct{} { return j.client.Done() }

// Ended reports whether Done is closed.
func (j *Job) Ended() bool { return j.client.Status() != engine.JobRunning }

// Cancelled reports whether the job was stopped before its end.
func (j *Job) Cancelled() bool { return j.client.Status() == engine.JobCanceled }

// Err returns why the job failed. It is nil if the job runs, finished or was
// cancelled. The session reports it: a front end need not.
func (j *Job) Err() error {
	if j.client.Status() != engine.JobFailed {
		return nil
	}
	if err := j.client.UnreadErr(); err != nil { // it stays unread, for JobError.Handled
		return err
	}
	return j.client.Err()
}

// Bounded reports whether the job is known to end by itself.
func (j *Job) Bounded() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.client.Bounded() || display.Limited(j.live)
}

// NeedsSession reports whether the job is running, could go on, and would be cancelled by [Session.Close].
func (j *Job) NeedsSession() bool {
	return !j.Ended() && !j.client.Detached() && !inspect.HasUnreadResults(j.client)
}

// Await waits for the end of a bounded job, or until ctx has ended it. Any other
// job gets only a while, in case its source is a short one. Being compiled
// before its first record uses up none of that.
func (j *Job) Await(ctx context.Context, while time.Duration) {
	if !j.Bounded() {
		for j.awaitsCompiler() && ctx.Err() == nil {
			time.Sleep(buildPoll)
		}
		select {
		case <-time.After(while):
		case <-j.Done():
		case <-ctx.Done():
		}
		if ctx.Err() == nil {
			return
		}
	}
	<-j.Done()
}

// awaitsCompiler relies on a build's end changing the job's mode: to "compiled",
// or to one that gives the reason why not.
func (j *Job) awaitsCompiler() bool {
	if j.owner.session.options.Compile != CompileAlways || j.Ended() {
		return false
	}
	stats := j.client.Stats()
	return stats.Mode == "interpreted" && stats.Read == 0 && stats.Elapsed < longestBuild
}

// AtEnd, called during [Output.Watch], has f called once after the job has
// ended. That happens before whatever waits for the job returns: the cell being
// run, :cancel, a rerun or [Session.Close].
func (j *Job) AtEnd(f func()) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.atEnd = append(j.atEnd, f)
}

// attach gives the job a live view, unless it has one.
func (j *Job) attach(start func() (display.Live, error)) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.live != nil {
		return nil
	}
	live, err := start()
	if err != nil {
		return err
	}
	j.live = live
	if j.Ended() {
		j.measureTable()
	}
	return nil
}

// hold puts off dealing with the job's end until release.
func (j *Job) hold() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.holds++
}

func (j *Job) release() {
	j.mu.Lock()
	j.holds--
	j.mu.Unlock()
	j.settle()
}

// markTold keeps settle from saying what the user has seen already.
func (j *Job) markTold() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.told = true
}

// settle deals with the job's end if that is due. It may be called any number of times.
func (j *Job) settle() {
	j.settling.Lock()
	defer j.settling.Unlock()
	j.mu.Lock()
	if j.holds > 0 || !j.Ended() {
		j.mu.Unlock()
		return
	}
	atEnd, told := j.atEnd, j.told
	j.atEnd, j.told = nil, true
	j.mu.Unlock()

	j.markCellsIfFailed()
	j.owner.session.flush()
	for _, f := range atEnd {
		f()
	}
	switch warning := j.status().Warning(); {
	case told:
	case j.Err() != nil:
		j.owner.Report(j.failure())
	case warning != "" && len(atEnd) == 0: // a table's status has the warning
		j.owner.note(warning)
	}
}

func (j *Job) markCellsIfFailed() {
	if j.client.Status() == engine.JobFailed {
		markFailed(j.cells)
	}
}

func (j *Job) failure() error { return &JobError{j.ID, j.Err(), jobmemory.TrackErrRead(j.client)} }

// A JobError is the failure of a job, which a cell may have expected and dealt
// with. It does not keep the job alive.
type JobError struct {
	id      int
	err     error
	wasRead func() bool
}

func (e *JobError) Error() string { return fmt.Sprintf("job %d failed: %v", e.id, e.err) }

// Handled reports whether the user's code has been given the error, so far.
func (e *JobError) Handled() bool { return e.wasRead() }

func (e *JobError) Unwrap() error { return e.err }

// status leaves out the number of rows.
func (j *Job) status() display.Status {
	status := display.Status{Job: j.ID, State: j.client.Status(), Stats: j.client.Stats(), Rows: -1}
	now, since := sample{status.Stats.Elapsed, status.Stats.Read}, sample{}
	if status.State == engine.JobRunning {
		j.mu.Lock()
		if now.elapsed-j.recently.elapsed >= rateInterval {
			j.earlier, j.recently = j.recently, now
		}
		since = j.earlier
		j.mu.Unlock()
	}
	if span := now.elapsed - since.elapsed; span > 0 {
		status.Rate = float64(now.read-since.read) / span.Seconds()
	}
	return status
}

// A Snapshot is a job at one moment. Keeping one is how a front end pauses.
type Snapshot struct {
	display.Snapshot
	Status display.Status
	job    *Job
}

// Snapshot returns the job's live view as it is now, or else its accumulators.
// It is cheap enough to call many times a second.
func (j *Job) Snapshot() Snapshot {
	s := Snapshot{Status: j.status(), job: j} // first, so that a job said to have ended has all its rows
	j.mu.Lock()
	live := j.live
	if live != nil {
		s.Snapshot = live.Snapshot() // under the lock, since it changes the table that measureTable reads
	}
	j.mu.Unlock()
	if live == nil {
		s.Snapshot = j.accumulators()
	} else {
		if s.Status.Rows = int64(s.Rows) + s.LeftOut; s.Status.Rows == 0 {
			s.Status.Why = j.whyEmpty(s.Status)
		}
	}
	return s
}

// accumulators takes care, because reading them calls the methods of the user's own.
func (j *Job) accumulators() display.Snapshot {
	ctx, cancel := context.WithTimeout(context.Background(), methodTime)
	defer cancel()
	var snapshot display.Snapshot
	if err := j.evaluator.Guard(ctx, j.owner, func() { snapshot = display.Accumulators{Job: j.client}.Snapshot() }); err != nil {
		return display.Snapshot{Inert: true, View: func(int, int) display.View {
			return display.Text("the accumulators cannot be read now: " + err.Error())
		}}
	}
	return snapshot
}

// Frame formats the rows in a viewport. That can run the user's String methods,
// which ctx interrupts; if it has ended already, they get a moment.
func (s Snapshot) Frame(ctx context.Context, viewport display.Viewport) display.Frame {
	if s.Inert {
		return display.Frame{Body: s.View(s.Range(viewport)), Status: s.Status}
	}
	if ctx.Err() != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), methodTime)
		defer cancel()
	}
	var body display.View
	if err := s.job.evaluator.Guard(ctx, s.job.owner, func() { body = s.View(s.Range(viewport)) }); err != nil {
		return display.Frame{Body: display.Text("the rows cannot be shown: " + err.Error()), Status: s.Status}
	}
	return display.Frame{Body: body, Status: s.Status}
}
