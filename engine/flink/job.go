package flink

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"
)

// A Job is a job on a cluster.
type Job struct {
	Cluster Cluster
	ID      string // also the UID of its outbox
}

// ErrCanceled is the outcome of a job that somebody cancelled.
var ErrCanceled = errors.New("the job was cancelled")

func (j *Job) call(ctx context.Context, method, route string, request, answer any) error {
	return j.Cluster.call(ctx, method, "/jobs/"+j.ID+route, request, answer)
}

// URL returns the job's page in Flink's web UI.
func (j *Job) URL() string { return "http://" + j.Cluster.Address + "/#/job/running/" + j.ID }

// Resumed returns the checkpoint of an earlier run that the job carries on from, or "".
func (j *Job) Resumed(ctx context.Context) string {
	var config struct {
		Execution struct {
			Parameters map[string]string `json:"user-config"`
		} `json:"execution-config"`
	}
	_ = j.call(ctx, http.MethodGet, "/config", nil, &config) // Follow tells of a cluster that does not answer
	return config.Execution.Parameters["resumed from"]
}

// Cancel asks the cluster to cancel the job, unless it has ended.
func (j *Job) Cancel(ctx context.Context) error {
	if err := j.call(ctx, http.MethodPatch, "?mode=cancel", nil, nil); !isRefusal(err, http.StatusConflict) {
		return err
	}
	return nil
}

// Savepoint writes a savepoint under dir, or else the cluster's folder for them,
// and returns its path. With stop, the job ends there without firing its windows.
// It waits for a job that is starting or restarting.
func (j *Job) Savepoint(ctx context.Context, dir string, stop bool) (string, error) {
	for deadline := time.Now().Add(callTime); ; {
		var job struct{ Status string }
		if err := j.call(ctx, http.MethodGet, "/status", nil, &job); err != nil {
			return "", err
		}
		switch overdue := time.Now().After(deadline); {
		case job.Status == "RUNNING": // which Flink says before all its tasks are
			if path, err := j.trySavepoint(ctx, dir, stop); err == nil || overdue || !unsettled.MatchString(err.Error()) {
				return path, err
			}
		case ended(job.Status) || overdue:
			return "", fmt.Errorf("the job is %s", job.Status)
		}
		if err := pause(ctx, 200*time.Millisecond); err != nil {
			return "", err
		}
	}
}

// unsettled is how Flink declines a savepoint while tasks start, and at the moment when the last has.
// A stop also fails if only some subtasks of a source have ended their input when they take
// their snapshot. The job then restarts from its latest checkpoint.
var unsettled = regexp.MustCompile("Not all required tasks are currently running|Checkpoint Coordinator is suspending|has used UnionListState, but part of its tasks")

func (j *Job) trySavepoint(ctx context.Context, dir string, stop bool) (string, error) {
	route, field, request := "/savepoints", "target-directory", map[string]any{}
	if stop {
		route, field, request["drain"] = "/stop", "targetDirectory", false
	}
	if dir != "" {
		request[field] = dir
	}
	var trigger struct {
		ID string `json:"request-id"`
	}
	err := j.call(ctx, http.MethodPost, route, request, &trigger)
	for ; err == nil; err = pause(ctx, 50*time.Millisecond) {
		var progress struct {
			Operation struct {
				Location string
				Failure  *throwable `json:"failure-cause"`
			}
		}
		switch err := j.call(ctx, http.MethodGet, "/savepoints/"+trigger.ID, nil, &progress); {
		case err != nil:
			return "", err
		case progress.Operation.Failure != nil:
			return "", errors.New(cause(progress.Operation.Failure.Trace))
		case progress.Operation.Location != "":
			return progress.Operation.Location, nil
		}
	}
	return "", err
}

type throwable struct {
	Trace string `json:"stack-trace"`
}

func ended(state string) bool { return state == "FINISHED" || state == "CANCELED" || state == "FAILED" }

// How often a job with nothing to say is asked, and how long its cluster may stay silent.
const (
	pollTime    = 20 * time.Millisecond
	idlePolls   = 5
	silenceTime = time.Minute
)

// A Follower is told what happens in a job.
type Follower struct {
	// Note takes the workers' notes. Results come exactly once.
	Note func(Frame)
	// State takes Flink's name for the job's state, now and then.
	State func(string)
	// Restarts says that the job can go back to a checkpoint, so that results must wait for the next.
	Restarts bool
	// FailOnRestart says that the job has neither checkpoints nor a restart strategy.
	// A highly available cluster reruns it after a JobManager failover all the same.
	FailOnRestart bool
}

// Follow fetches the job's notes until it ends, and returns its outcome.
func (j *Job) Follow(ctx context.Context, f Follower) error {
	box, heard, idle := outbox{Follower: f}, time.Now(), 0
	for {
		var asked coordination
		asked.Request = box.request()
		// This fails whenever the job is not running, which its state then tells.
		if j.call(ctx, http.MethodPost, "/coordinators/"+j.ID, asked, &asked) == nil {
			more, err := box.fetched(asked.Response)
			if err != nil {
				return errors.Join(err, j.Cancel(ctx))
			}
			if more {
				heard, idle = time.Now(), 0
				f.State("RUNNING")
				continue
			}
		}
		var job struct{ Status string }
		switch err := j.call(ctx, http.MethodGet, "/status", nil, &job); {
		case isRefusal(err, http.StatusNotFound) || err != nil && strings.Contains(err.Error(), "Could not find Flink job"): // which has another status here
			return fmt.Errorf("the cluster at %s no longer knows the job %s", j.Cluster.Address, j.ID)
		case err != nil && time.Since(heard) > silenceTime:
			return fmt.Errorf("%w; the job %s may still be running there", err, j.ID)
		case err != nil:
			f.State("UNREACHABLE")
		case ended(job.Status):
			return j.outcome(ctx, job.Status, &box)
		default:
			heard = time.Now()
			f.State(job.Status)
		}
		idle = min(idle+1, idlePolls)
		if err := pause(ctx, time.Duration(idle)*pollTime); err != nil {
			return err
		}
	}
}

// A coordination is an exchange with the outbox, in Java's serialization.
type coordination struct {
	Request  []byte `json:"serializedCoordinationRequest"`
	Response []byte `json:"serializedCoordinationResult,omitempty"`
}

// outcome also hands over the notes that the job left in its accumulators.
func (j *Job) outcome(ctx context.Context, state string, box *outbox) error {
	var answer struct {
		Result *struct {
			Accumulators map[string][]byte `json:"accumulator-results"`
			Failure      throwable         `json:"failure-cause"`
		} `json:"job-execution-result"`
	}
	for answer.Result == nil {
		err := j.call(ctx, http.MethodGet, "/execution-result", nil, &answer)
		if err == nil && answer.Result == nil {
			err = pause(ctx, pollTime)
		}
		if err != nil {
			return fmt.Errorf("the job is %s, but its result cannot be fetched: %w", state, err)
		}
	}
	accumulators := answer.Result.Accumulators
	err := box.close(accumulators["outbox"], state == "FINISHED")
	for _, name := range slices.Sorted(maps.Keys(accumulators)) {
		if strings.HasPrefix(name, "runnel ") {
			err = errors.Join(err, box.lastWords(accumulators[name]))
		}
	}
	switch state {
	case "CANCELED":
		return ErrCanceled
	case "FAILED":
		return errors.New(cause(answer.Result.Failure.Trace))
	}
	return err
}
