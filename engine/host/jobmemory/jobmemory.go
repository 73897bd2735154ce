// Package jobmemory lets a host, such as an interactive session, measure and
// bound the memory of the jobs in its process. Pipelines never need it.
package jobmemory

import (
	"context"
	"time"

	"github.com/runnel-go/runnel/engine"
	"github.com/runnel-go/runnel/engine/internal/footprint"
	"github.com/runnel-go/runnel/engine/internal/inside"
	"github.com/runnel-go/runnel/engine/internal/job"
)

// A Size is an estimate of the heap memory that a value refers to.
type Size = footprint.Size

// Measure returns the size of value. Nothing may write it meanwhile.
func Measure(value any) Size { return footprint.Measure(value) }

// MeasureShared is [Measure] for a value whose maps other goroutines may be
// writing. It leaves out what the entries of maps refer to.
func MeasureShared(value any) Size { return footprint.MeasureShared(value) }

// A Job is a job that runs, or has run, in this process.
type Job struct{ job *job.Job }

// Open returns the job of client. It reports false for one that runs on a cluster or never started.
func Open(client *engine.JobClient) (Job, bool) {
	j, err := inside.Job(client)
	return Job{j}, err == nil
}

// MeasureState returns the bytes of state that the job holds. Complete is false
// if a subtask did not reach the end of its batch within timeout.
func (j Job) MeasureState(ctx context.Context, timeout time.Duration) (bytes int64, complete bool) {
	return j.job.MeasureState(ctx, timeout)
}

// Suspend stops each task at the end of its current batch, until ctx ends. It does not wait.
func (j Job) Suspend(ctx context.Context) { j.job.Suspend(ctx) }

// An OperatorState is the state of all subtasks of one operator.
type OperatorState struct {
	Label string // the operator and where it was written; empty if no operator has state
	Op    string // the call that made it: "Collect"
	Bytes int64
	// Received is the number of records that it has had.
	Received int64
}

// Abort fails the job without a restart. Once its tasks have stopped, explain
// makes the job's error from the operator that holds the most state.
func (j Job) Abort(explain func(largest OperatorState) error) {
	j.job.Abort(func(size job.StateSize) error {
		if size.Node == nil {
			return explain(OperatorState{})
		}
		return explain(OperatorState{size.Node.Label(), size.Node.Op, size.Bytes, size.Received})
	})
}

// A Retention says what a job that has ended keeps for package inspect.
type Retention = job.Retention

// Release frees the functions, source data, buffers and state of a job that has
// ended, but for what retention allows, and returns the size of that. It may be
// called again with a lower retention. It must not run concurrently with itself
// or with a call of package inspect on the same job.
func (j Job) Release(retention Retention) (retainedBytes int64) { return j.job.Release(retention) }

// Released reports whether [Job.Release] has taken effect.
func (j Job) Released() bool { return j.job.Released() }

// TrackErrRead returns a function that reports whether the job's error has been
// read, as by [engine.JobClient.Err]. The function does not keep the job alive.
func TrackErrRead(client *engine.JobClient) func() bool { return inside.ErrRead(client).Load }
