package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync/atomic"
	"time"

	"github.com/runnel-go/runnel/engine/host"
	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/job"
)

// ErrCanceled is the error of a job that was cancelled.
var ErrCanceled = job.ErrCanceled

// A JobStatus is the state of a job, under Flink's name for it.
type JobStatus string

// The states of a job.
const (
	JobRunning  JobStatus = "RUNNING"
	JobFinished JobStatus = "FINISHED"
	JobCanceled JobStatus = "CANCELED"
	JobFailed   JobStatus = "FAILED"
)

// A JobClient watches and controls a job. It is safe for concurrent use.
type JobClient struct {
	name string
	job  *job.Job

	hasConsumer *atomic.Bool // nil unless the job makes [Results]
}

// Name returns the name that the job was given, or else where it was started.
func (j *JobClient) Name() string { return j.name }

// Status returns the job's state.
func (j *JobClient) Status() JobStatus {
	switch ended, err := j.job.Ended(), j.job.Err(); {
	case !ended:
		return JobRunning
	case err == nil:
		return JobFinished
	case errors.Is(err, ErrCanceled):
		return JobCanceled
	}
	return JobFailed
}

// Done is closed when the job has ended and its functions have been closed.
func (j *JobClient) Done() <-chan struct{} { return j.job.Done() }

// Err returns why the job failed, or [ErrCanceled]. It is nil while the job
// runs and if it finished.
func (j *JobClient) Err() error {
	err := j.job.Err()
	if err != nil {
		j.job.ErrRead.Store(true)
	}
	return err
}

// UnreadErr returns why the job failed, unless another call, such as Err or
// Execute, has returned that already. It finds the failures that nothing dealt with.
func (j *JobClient) UnreadErr() error {
	if j.Status() != JobFailed || j.job.ErrRead.Load() {
		return nil
	}
	return j.job.Err()
}

// Cancel stops the job and waits until it has ended.
func (j *JobClient) Cancel() {
	j.job.Cancel()
	j.await(nil)
}

// await waits for the job's end or for a signal. If the user interrupts the
// wait, it cancels the job.
func (j *JobClient) await(signal <-chan struct{}) {
	wait := func(interrupt context.Context) {
		select {
		case <-signal:
		case <-j.Done():
		case <-interrupt.Done():
			j.job.Cancel()
			<-j.Done()
		}
	}
	if h := host.Current(); h != nil && !j.job.Ended() {
		h.Wait(wait)
	} else {
		wait(context.Background())
	}
}

// Bounded reports whether all the job's sources are known to end.
func (j *JobClient) Bounded() bool { return j.job.Bounded() }

// Accumulators returns each accumulator's result so far, by name.
func (j *JobClient) Accumulators() map[string]any { return maps.Clone(j.job.Accumulators()) }

// JobExecutionResult waits for the job to end.
func (j *JobClient) JobExecutionResult() (*JobExecutionResult, error) {
	j.await(nil)
	if err := j.Err(); err != nil {
		return nil, err
	}
	return &JobExecutionResult{j.name, j.Stats(), j.job.Accumulators()}, nil
}

func (j *JobClient) String() string { return fmt.Sprintf("job %q: %s", j.name, j.Status()) }

// JobStats says how far a job has come.
type JobStats struct {
	Elapsed time.Duration
	// Read is the number of records that the sources have read.
	Read int64
	// Progress is the part of the input that has been read, from 0 to 1, or -1 if unknown.
	Progress float64
	// Watermark is the lowest of the job's watermarks, or the zero time if there is none.
	Watermark time.Time
	// These count records that reached no result: they came too late, fell in a
	// gap between windows, or were left in a window that did not fire for them.
	Late, InGap, Unfired int64
	// Checkpoints and Restarts count those since the job was started.
	Checkpoints, Restarts int64
	// Mode says how a session runs the job's functions, such as "compiled".
	Mode string
}

// Stats returns the job's counts. It is cheap and does not hold the job up.
func (j *JobClient) Stats() JobStats {
	s := j.job.Stats()
	stats := JobStats{Elapsed: s.Elapsed, Read: s.Read, Progress: s.Progress, Late: s.Late, InGap: s.InGap, Unfired: s.Unfired, Mode: s.Mode}
	if stats.Checkpoints, stats.Restarts = s.Checkpoints, s.Restarts; s.Watermark != flow.MinTime {
		stats.Watermark = flow.Time(s.Watermark)
	}
	return stats
}

// Dropped describes the records that reached no result, or is empty if there are none.
func (s JobStats) Dropped() string {
	var parts []string
	for _, count := range []struct {
		n   int64
		why string
	}{{s.Late, "late"}, {s.InGap, "in a gap between windows"}, {s.Unfired, "left in unfired windows"}} {
		if count.n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", count.n, count.why))
		}
	}
	return strings.Join(parts, ", ")
}

// A JobExecutionResult is the outcome of a job that finished.
type JobExecutionResult struct {
	name         string
	stats        JobStats
	accumulators map[string]any
}

// Name returns the job's name.
func (r *JobExecutionResult) Name() string { return r.name }

// NetRuntime returns how long the job ran.
func (r *JobExecutionResult) NetRuntime() time.Duration { return r.stats.Elapsed }

// Stats returns the job's final counts.
func (r *JobExecutionResult) Stats() JobStats { return r.stats }

// AccumulatorResult returns an accumulator's result, or nil if there is none of that name.
func (r *JobExecutionResult) AccumulatorResult(name string) any { return r.accumulators[name] }

// Accumulators returns each accumulator's result, by name.
func (r *JobExecutionResult) Accumulators() map[string]any { return maps.Clone(r.accumulators) }

func (r *JobExecutionResult) String() string {
	text := fmt.Sprintf("job %q finished in %v; records read: %d", r.name, r.NetRuntime().Round(time.Microsecond), r.stats.Read)
	if dropped := r.stats.Dropped(); dropped != "" {
		text += "; dropped: " + dropped
	}
	return text
}
