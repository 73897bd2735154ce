// Package job runs a plan on this machine.
//
// Operators that can pass batches by a plain call form a task, which one
// goroutine runs. At parallelism 1 the whole job is one task. Otherwise tasks
// trade batches through exchanges, whose fixed number of buffers makes a slow
// task hold up those before it.
package job

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"weak"

	"github.com/runnel-go/runnel/engine/host"
	"github.com/runnel-go/runnel/engine/internal/accum"
	"github.com/runnel-go/runnel/engine/internal/checkpoint"
	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/plan"
	"github.com/runnel-go/runnel/engine/internal/tape"
)

// ErrCanceled is the error of a job that was cancelled.
var ErrCanceled = errors.New("the job was cancelled")

// A Config is everything about a job but its plan.
type Config struct {
	Parallelism       int
	BufferTimeout     time.Duration
	WatermarkInterval time.Duration
	// BatchSize, if set, is the number of records that sources read at a time.
	BatchSize int
	// Types are those that saved interfaces may hold, beyond what the plan mentions.
	Types []reflect.Type
	Recovery
}

// A Job is one run of a plan, in one attempt or, if it restarts, in several.
type Job struct {
	Config Config
	Nodes  []*plan.Node // inputs first; Release replaces them

	// ErrRead is set once the user has been given the job's error. It may be kept without the job.
	ErrRead *atomic.Bool

	bounded       bool
	originalNodes []weak.Pointer[plan.Node] // set by Release
	explainAbort  atomic.Pointer[func(StateSize) error]

	runner  host.Runner
	effects flow.EffectCache
	context context.Context // ends when the job is cancelled
	cancel  context.CancelCauseFunc
	current atomic.Pointer[attempt]
	started time.Time
	done    chan struct{}

	store                 *checkpoint.Store // nil if it takes no checkpoints
	savepoint             string            // the latest that it has started from or taken
	written               variableState
	lineage               string
	runID                 string // marks the snapshots that this job takes
	checkpoints, restarts atomic.Int64

	// For a job on a cluster, elsewhere marks the steps that do not run here, once all have their IDs.
	elsewhere func(a *attempt) error
	relay     Relay // set for a mirror

	// These are set before done is closed.
	err          error
	runtime      time.Duration
	mode         string
	accumulators map[string]any
}

// An attempt is a job's tasks, from their start to their end or first failure.
type attempt struct {
	*Job
	nodes      []*plan.Node // the job's, for readers that may run during Release
	shared     flow.Job
	subtasks   map[*plan.Node][]*flow.Subtask
	tasks      []*task
	steps      []*step
	player     *tape.Player // nil if it reads no tapes
	readBefore int64        // by earlier attempts
	released   bool         // it is the copy that Release leaves

	coordinator
	from   *restore // nil if it starts afresh
	exact  bool     // it is laid out as the job that took from
	origin string
	notes  []string              // to tell the user when it starts
	lost   atomic.Pointer[error] // why output could not be kept on cancelling
}

// New binds the plan that ends in the given sinks. A nil runner calls functions
// directly. The job must then be started, unless it has already ended in failure.
func New(sinks []*plan.Node, config Config, runner host.Runner) *Job {
	j := newJob(sinks, config, runner)
	err := j.openStore()
	if err == nil {
		_, err = j.newAttempt()
	}
	if err != nil {
		j.finish(err)
	}
	return j
}

func newJob(sinks []*plan.Node, config Config, runner host.Runner) *Job {
	if runner == nil {
		runner = plainRunner{}
	}
	j := &Job{Config: config, Nodes: plan.Sorted(sinks...), ErrRead: new(atomic.Bool), runner: runner, effects: flow.EffectCache{}, done: make(chan struct{}), runID: rand.Text(), started: time.Now()}
	j.bounded = !slices.ContainsFunc(j.Nodes, func(n *plan.Node) bool { return n.Extent > plan.Finite })
	j.context, j.cancel = context.WithCancelCause(context.Background())
	return j
}

func (j *Job) newAttempt() (*attempt, error) {
	ctx, cancel := context.WithCancelCause(j.context)
	a := &attempt{Job: j, nodes: j.Nodes, readBefore: j.Stats().Read}
	a.unsavable, a.variablesRestored = sync.OnceValue(a.checkState), make(chan struct{})
	a.shared = flow.Job{
		Context: ctx, Runner: j.runner, Effects: j.effects, BatchSize: j.batchSize(), Codec: sync.OnceValue(a.newCodec),
		Checkpointed:      j.checkpointed(),
		WatermarkInterval: j.Config.WatermarkInterval.Milliseconds(),
		Now:               func() int64 { return time.Now().UnixMilli() },
		Abort: func(cause error) {
			cancel(cause)
			a.shared.Stopping.Store(true)
		},
	}
	a.loadTapes()
	err := a.findStart()
	if err == nil {
		err = a.build()
	}
	if err == nil {
		err = a.prepareVariables()
	}
	if err != nil {
		a.shared.Abort(err)
		a.release()
		return nil, err
	}
	a.playTapes()
	j.current.Store(a)
	return a, nil
}

// release is for an attempt that will not run.
func (a *attempt) release() {
	for _, t := range a.tasks {
		for _, s := range t.subtasks {
			s.Release()
		}
	}
}

// Subtasks returns the instances of a node. A restart makes new ones.
func (j *Job) Subtasks(n *plan.Node) []*flow.Subtask {
	if a := j.current.Load(); a != nil {
		return a.subtasks[n]
	}
	return nil
}

// Bounded reports whether all the job's sources are known to end.
func (j *Job) Bounded() bool { return j.bounded }

// WasBuilt reports whether the job got as far as having subtasks.
func (j *Job) WasBuilt() bool { return j.current.Load() != nil }

// Failed returns a job that never ran.
func Failed(err error) *Job {
	j := &Job{ErrRead: new(atomic.Bool), err: err, bounded: true, done: make(chan struct{})}
	close(j.done)
	return j
}

// batchSize keeps a batch of even the widest records within the processor's cache.
func (j *Job) batchSize() int {
	if j.Config.BatchSize > 0 {
		return j.Config.BatchSize
	}
	widest := uintptr(1)
	for _, n := range j.Nodes {
		if n.Elem != nil {
			widest = max(widest, n.Elem.Size())
		}
	}
	return int(max(1, min(1024, 256<<10/widest)))
}

// Start runs the job. The runner is told of it as client.
func (j *Job) Start(client host.Job) {
	announced := make(chan struct{})
	go func() {
		select {
		case <-announced:
		case <-j.context.Done():
		}
		if j.relay != nil {
			j.reflectOutcome()
		} else {
			j.supervise()
		}
	}()
	j.runner.Started(client)
	close(announced)
}

// run returns why the attempt ended, or nil if it finished or was stopped with a savepoint.
func (a *attempt) run() error {
	defer a.shared.Abort(context.Canceled) // releases whatever still watches the context
	var running sync.WaitGroup
	if a.shared.Context.Err() == nil { // not the job's, which ends a moment before this one has its cause
		for _, note := range a.notes {
			fmt.Fprintln(a.runner.Stderr(), note)
		}
		for _, t := range a.tasks {
			running.Go(t.run)
		}
		if a.store != nil {
			running.Go(a.checkpointRegularly)
		}
	}
	running.Wait()
	a.turn.Lock() // a savepoint may be on its way to the disk
	defer a.turn.Unlock()
	a.over = true
	a.mergeAccumulators()
	switch err := context.Cause(a.shared.Context); {
	case a.lost.Load() != nil:
		return *a.lost.Load()
	case errors.Is(err, errStopped):
		return nil
	case err == nil && a.store != nil:
		return a.store.Finish(a.completed.Load())
	default:
		return err
	}
}

func (a *attempt) mergeAccumulators() {
	var failed error
	if sets := a.accumulatorSets(); hasCustoms(sets) {
		var merged map[string]any
		if a.runToEnd(func() (err error) { merged, err = accum.Merge(sets); return err }, "") {
			a.accumulators = merged
		}
	} else if a.accumulators, failed = accum.Merge(sets); failed != nil {
		a.shared.Abort(failed)
	}
}

func (j *Job) finish(err error) {
	err = j.resolveAbort(err)
	if j.store != nil {
		err = cmp.Or(err, j.store.Close())
	}
	j.err, j.runtime, j.mode = err, time.Since(j.started), j.currentMode()
	j.cancel(context.Canceled)
	j.runner.Close()
	close(j.done)
}

// runToEnd runs user code that is due even if the job has been stopped, and
// reports whether it succeeded. If not, it fails the job.
func (a *attempt) runToEnd(body func() error, prefix string) bool {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	defer context.AfterFunc(a.shared.Context, func() {
		select {
		case <-time.After(flow.CleanupTimeout):
			cancel()
		case <-ctx.Done():
		}
	})()
	var failed error
	err := a.shared.Runner.Run(ctx, func() { failed = body() })
	if err == nil {
		err = failed
	}
	if err != nil {
		a.shared.Abort(prefixed(prefix, err))
	}
	return err == nil
}

// Cancel stops the job without waiting for it.
func (j *Job) Cancel() {
	if !j.Ended() {
		j.cancel(ErrCanceled)
		if a := j.current.Load(); a != nil {
			a.shared.Abort(ErrCanceled)
		}
	}
}

// Done is closed when the job has ended.
func (j *Job) Done() <-chan struct{} { return j.done }

// Ended reports whether Done is closed.
func (j *Job) Ended() bool {
	select {
	case <-j.done:
		return true
	default:
		return false
	}
}

// Err returns why the job ended, which is nil if it finished or still runs.
func (j *Job) Err() error {
	if j.Ended() {
		return j.err
	}
	return nil
}

// Runner returns the job's runner.
func (j *Job) Runner() host.Runner { return j.runner }

// Accumulators returns the accumulators' results so far. While the job runs,
// those that cannot be merged give nil; its end reports them.
func (j *Job) Accumulators() map[string]any {
	if j.Ended() {
		return j.accumulators
	}
	results, _ := accum.Merge(j.current.Load().accumulatorSets())
	return results
}

func (a *attempt) accumulatorSets() (sets []*accum.Set) {
	for _, t := range a.tasks {
		for _, s := range t.subtasks {
			sets = append(sets, &s.Accumulators)
		}
	}
	return sets
}

func hasCustoms(sets []*accum.Set) bool {
	for _, s := range sets {
		if s.HasCustoms() {
			return true
		}
	}
	return false
}
