package job

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/runnel-go/runnel/engine/internal/checkpoint"
	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/state"
)

// A coordinator takes the snapshots of an attempt, one at a time.
type coordinator struct {
	turn      sync.Mutex
	latest    int64 // the number of the latest barrier
	pending   atomic.Pointer[barrier]
	completed atomic.Int64 // the latest barrier whose snapshot is stored
	unsavable func() error
	over      bool // no more can be taken
	concluded bool // the latest checkpoint is of the job's end

	openedTaskCount   atomic.Int64
	variablesRestored chan struct{} // closed after every task has opened

	describeOnce sync.Once
	owners       state.Owners
	reported     sync.Map // the notes about dropped state that have been given
	isLoaded     bool     // the snapshot that the attempt starts from is
}

// errStopped ends an attempt that was stopped with a savepoint.
var errStopped = errors.New("the job was stopped with a savepoint")

// checkpointRegularly returns after the checkpoint that follows the end of input.
func (a *attempt) checkpointRegularly() {
	for ended := 0; ; { // tasks
		for due := time.After(a.Config.CheckpointInterval); due != nil && ended < len(a.tasks); {
			select {
			case <-a.tasks[ended].finished:
				ended++
			case <-due:
				due = nil
			case <-a.shared.Context.Done():
				return
			}
		}
		if _, err := a.snapshot("", false); err != nil && !errors.Is(err, errEnded) {
			a.shared.Abort(err)
		}
		if ended == len(a.tasks) {
			return
		}
	}
}

// snapshot takes a checkpoint if the job has them, and a savepoint too if dir is set.
func (a *attempt) snapshot(dir string, stop bool) (path string, err error) {
	a.turn.Lock()
	defer a.turn.Unlock()
	if a.over || a.concluded {
		return "", errEnded
	}
	if err := a.checkVariables(); err != nil {
		return "", err
	}
	snapshot := &checkpoint.Snapshot{ID: a.latest + 1, Token: rand.Text(), Origin: a.origin, RunID: a.runID}
	file, err := a.createFile(snapshot, dir)
	if err != nil {
		return "", err
	}
	defer file.Discard()
	a.latest++
	b := &barrier{id: a.latest, out: file, stop: stop, settled: make(chan struct{})}
	if len(a.written.variables) > 0 {
		b.resume = make(chan struct{})
	}
	a.pending.Store(b)
	a.wakeTasks()
	final, err := a.gather(snapshot)
	var variables variableSnapshot
	if err == nil {
		variables, err = a.saveVariables(file, dir != "")
		snapshot.Variables = variables.objects
	}
	if b.resume != nil {
		close(b.resume)
	}
	if file.Err() != nil && dir == "" && !errors.Is(err, errEnded) {
		err = newWriteError(snapshot.ID, file.Err())
	}
	if err == nil {
		path, err = a.keep(snapshot, file, dir != "")
	}
	if err == nil {
		a.concluded, a.written.latest = final, variables.image
		a.completed.Store(b.id)
		a.wakeTasks()
	}
	close(b.settled)
	if err == nil && stop && !final {
		a.over = true
		for _, t := range a.tasks {
			select {
			case <-t.exited:
			case <-a.shared.Context.Done():
			}
		}
		a.shared.Abort(errStopped)
	}
	return path, err
}

func (a *attempt) wakeTasks() {
	for _, t := range a.tasks {
		flow.Signal(t.wake)
	}
}

// gather adds every task's report to the snapshot. Final says that all input had ended.
func (a *attempt) gather(snapshot *checkpoint.Snapshot) (final bool, err error) {
	reports := map[*member]checkpoint.Subtask{}
	final = true
	for _, t := range a.tasks {
		var r report
		select {
		case r = <-t.reports:
			final = false
		case <-t.finished:
			if r = t.final; len(t.reports) > 0 {
				r, final = <-t.reports, false
			}
		case <-a.shared.Context.Done():
			return false, fmt.Errorf("%w: %w", errEnded, context.Cause(a.shared.Context))
		}
		err = cmp.Or(err, r.err)
		for m, saved := range r.saved {
			reports[m] = saved
		}
	}
	if a.from != nil { // every task has restored its functions by now
		a.from.Close()
	}
	snapshot.Steps = a.describeSteps()
	for i, s := range a.steps {
		for _, m := range s.members {
			snapshot.Steps[i].Subtasks = append(snapshot.Steps[i].Subtasks, reports[m])
		}
	}
	return final, err
}

// createFile starts a savepoint in dir, or a checkpoint if dir is empty.
func (a *attempt) createFile(snapshot *checkpoint.Snapshot, dir string) (*checkpoint.Writer, error) {
	if dir != "" {
		return checkpoint.CreateSavepoint(dir, snapshot)
	}
	file, err := a.store.Create(snapshot.ID)
	return file, newWriteError(snapshot.ID, err)
}

func newWriteError(id int64, cause error) error {
	if cause == nil {
		return nil
	}
	return fmt.Errorf("checkpoint %d could not be written: %w; what earlier ones cover is safe, and the next run resumes from there", id, cause)
}

// keep stores a snapshot. Sinks commit with a savepoint too, so it also becomes
// what the job would restart from.
func (a *attempt) keep(snapshot *checkpoint.Snapshot, file *checkpoint.Writer, isSavepoint bool) (path string, err error) {
	err = file.Commit(snapshot)
	if isSavepoint && err != nil {
		return "", err
	}
	if isSavepoint {
		path, a.savepoint = file.Path(), file.Path()
	}
	if a.store != nil {
		if err == nil {
			err = a.store.Adopt(file.Path(), snapshot.ID)
		}
		if err != nil {
			return "", newWriteError(snapshot.ID, err)
		}
		a.checkpoints.Add(1)
	}
	return path, nil
}

// Savepoint writes a snapshot to a new file in dir and returns its path. With
// stop, the job then ends, without firing the windows that are open.
func (j *Job) Savepoint(dir string, stop bool) (string, error) {
	if j.Ended() {
		return "", errEnded
	}
	a := j.current.Load()
	if j.relay == nil {
		return a.snapshot(dir, stop)
	}
	a.turn.Lock()
	err := a.checkVariables()
	a.turn.Unlock()
	if err != nil {
		return "", err
	}
	return j.relay.Savepoint(dir, stop)
}
