package engine

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"time"

	"github.com/runnel-go/runnel/engine/host"
	"github.com/runnel-go/runnel/engine/internal/job"
	"github.com/runnel-go/runnel/engine/internal/plan"
	"github.com/runnel-go/runnel/engine/internal/udf"
)

func named(what, text string) error {
	if text == "" {
		return fmt.Errorf("the %s is empty", what)
	}
	return nil
}

// EnableCheckpointing makes the jobs of Execute and ExecuteAsync save their state
// under dir, pausing for interval between one checkpoint and the next. A job
// resumes from the latest checkpoint of an unfinished job of the same name, and
// sinks that commit do so with each checkpoint.
//
// Collect and CollectAsync, whose results die with the process, take them only on
// a cluster, where their results then come with each checkpoint.
func (e *Environment) EnableCheckpointing(interval time.Duration, dir string) *Environment {
	_, err := millis("interval", interval, 1)
	return e.configure("EnableCheckpointing", first(err, named("folder's name", dir)), func(c *job.Config) {
		c.CheckpointInterval, c.CheckpointDir = interval, dir
	})
}

// DisableCheckpointing undoes EnableCheckpointing for later jobs.
func (e *Environment) DisableCheckpointing() *Environment {
	return e.configure("DisableCheckpointing", nil, func(c *job.Config) { c.CheckpointInterval, c.CheckpointDir = 0, "" })
}

// CheckpointInterval returns what EnableCheckpointing set, or 0.
func (e *Environment) CheckpointInterval() time.Duration { return e.current().CheckpointInterval }

// RestoreFromSavepoint makes the next job start from a savepoint. Operators that
// are not in it start empty. State that no operator takes is refused, unless
// allowNonRestoredState is true.
//
// If that job is refused, the savepoint still applies to a retry of it, but not
// to other jobs. An empty path withdraws the savepoint.
func (e *Environment) RestoreFromSavepoint(path string, allowNonRestoredState ...bool) *Environment {
	allow, err := optional("allowNonRestoredState", allowNonRestoredState, false)
	return e.configure("RestoreFromSavepoint", err, func(c *job.Config) {
		c.Savepoint, c.AllowNonRestoredState = path, allow
		e.refused, e.submitted = nil, nil
	})
}

// consumeSavepoint is called with the job that was given a savepoint, before that job starts.
func (e *Environment) consumeSavepoint(config job.Config, sinks []*plan.Node, recoverable bool, j *job.Job) {
	var refused *job.RefusedRestore
	if j.Err() != nil || e.cluster != "" {
		refused = job.NewRefusedRestore(sinks, config, recoverable)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.config.Savepoint, e.refused, e.submitted = "", refused, nil
	if e.cluster != "" {
		e.submitted = j
	}
}

// applyRefusedSavepoint gives the retry of a refused job its savepoint again.
// For other jobs it returns a note that the savepoint was not used.
func (e *Environment) applyRefusedSavepoint(config *job.Config, sinks []*plan.Node, recoverable bool) (note string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if j := e.submitted; j != nil && (j.Err() == nil || errors.Is(j.Err(), job.ErrCanceled) || j.Stats().Checkpoints > 0) {
		return ""
	}
	switch r := e.refused; {
	case r == nil:
	case r.IsRetry(sinks, config.Name, recoverable):
		config.Savepoint, config.AllowNonRestoredState = r.Savepoint, r.AllowNonRestoredState
	case recoverable || !r.IsReported:
		r.IsReported = true
		return "this job does not start from the savepoint " + r.Savepoint + ", which another job was refused; call RestoreFromSavepoint if it should"
	}
	return ""
}

// RegisterType lets saved interfaces hold the types of the samples. Basic types
// and those that the pipeline's functions mention need no registering.
func (e *Environment) RegisterType(samples ...any) *Environment {
	var err error
	if slices.ContainsFunc(samples, func(sample any) bool { return sample == nil }) {
		err = errors.New("a sample is nil, which has no type")
	}
	return e.configure("RegisterType", err, func(c *job.Config) {
		for _, sample := range samples {
			c.Types = append(slices.Clip(c.Types), reflect.TypeOf(sample))
		}
	})
}

// RegisterVariable makes the variable that pointer points to part of the state of
// later jobs: checkpoints and savepoints hold it under name, and a resume or a
// restart sets it back. All subtasks pause while it is saved. A session finds the
// variables that its functions write by itself; a compiled program cannot.
func (e *Environment) RegisterVariable(name string, pointer any) *Environment {
	var err error
	target := reflect.ValueOf(pointer)
	if target.Kind() != reflect.Pointer || target.IsNil() {
		err = fmt.Errorf("pointer must be the address of the variable, as in &%s, got %s", name, udf.TypeName(reflect.TypeOf(pointer)))
	}
	return e.configure("RegisterVariable", err, func(c *job.Config) {
		others := slices.DeleteFunc(slices.Clone(c.Variables), func(v host.Variable) bool { return v.Name == name })
		c.Variables = append(others, host.Variable{Name: name, Value: target.Elem(), Read: true, Assigned: true})
	})
}

// A RestartStrategy says whether a job that fails runs again, from its latest checkpoint.
type RestartStrategy struct {
	policy job.Restart
	err    error
}

// NoRestart lets the first failure end the job. It is the default.
func NoRestart() RestartStrategy { return RestartStrategy{} }

// FixedDelayRestart restarts a job up to attempts times, each after delay.
func FixedDelayRestart(attempts int, delay time.Duration) RestartStrategy {
	_, err := millis("delay", delay, 0)
	return RestartStrategy{job.Restart{Limit: attempts, Delay: delay}, first(positive("number of attempts", attempts), err)}
}

// FailureRateRestart restarts a job after delay, until it has failed more than failures times within interval.
func FailureRateRestart(failures int, interval, delay time.Duration) RestartStrategy {
	s := FixedDelayRestart(failures, delay)
	_, err := millis("interval", interval, 1)
	s.policy.Period, s.err = interval, first(s.err, err)
	return s
}

// ExponentialDelayRestart restarts a job for ever. The delay doubles from initial
// up to limit, and goes back to initial once a checkpoint completes.
func ExponentialDelayRestart(initial, limit time.Duration) RestartStrategy {
	_, err := millis("initial delay", initial, 1)
	if limit < initial {
		err = fmt.Errorf("the delays are %v and %v; the first must not be larger", initial, limit)
	}
	return RestartStrategy{job.Restart{Limit: math.MaxInt, Period: limit, Delay: initial, MaxDelay: limit}, err}
}

// SetRestartStrategy sets what happens when a job of Execute or ExecuteAsync
// fails. Without checkpoints a restart goes back to the beginning.
func (e *Environment) SetRestartStrategy(strategy RestartStrategy) *Environment {
	return e.configure("SetRestartStrategy", strategy.err, func(c *job.Config) { c.Restart = strategy.policy })
}

// UID returns the stream with its last operator given a name by which it finds
// its saved state, however the pipeline around it changes.
func (s *DataStream) UID(uid string) *DataStream {
	return s.adjust("UID", func(n *plan.Node) error {
		n.UID = uid
		return named("UID", uid)
	})
}

// UID is [DataStream.UID] for a sink.
func (k *DataStreamSink) UID(uid string) *DataStreamSink {
	return k.adjust(newCall("UID").reject(named("UID", uid)), func(n *plan.Node) { n.UID = uid })
}

// TriggerSavepoint saves the job's state in a new file in dir, and returns its
// path for [Environment.RestoreFromSavepoint]. The job runs on, even if that fails.
func (j *JobClient) TriggerSavepoint(dir string) (string, error) {
	return j.savepoint("TriggerSavepoint", dir, false)
}

// StopWithSavepoint is TriggerSavepoint after which the job ends, with no record
// read beyond the savepoint and no open window fired.
func (j *JobClient) StopWithSavepoint(dir string) (string, error) {
	path, err := j.savepoint("StopWithSavepoint", dir, true)
	if err == nil {
		j.await(nil)
		err = j.Err()
	}
	return path, err
}

func (j *JobClient) savepoint(op, dir string, stop bool) (path string, err error) {
	if err = named("folder's name", dir); err == nil {
		taken := make(chan struct{})
		go func() {
			defer close(taken)
			path, err = j.job.Savepoint(dir, stop)
		}()
		j.await(taken)
		<-taken
	}
	if err != nil {
		return "", fmt.Errorf("%s: %w", op, err)
	}
	return path, nil
}
