package engine

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"
	"weak"

	"github.com/runnel-go/runnel/engine/flink"
	"github.com/runnel-go/runnel/engine/host"
	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/job"
	"github.com/runnel-go/runnel/engine/internal/plan"
)

// An Environment makes sources and runs jobs. A job takes the settings that
// hold when it starts. An Environment is safe for concurrent use.
type Environment struct {
	cluster   string // its "host:port", or empty for this process
	misplaced error  // what is wrong with that

	mu     sync.Mutex
	config job.Config
	err    error // of the latest setting that was refused, until a job reports it
	sinks  []*DataStreamSink

	// refused is the latest job that could not start from its savepoint. A cluster refuses a
	// job only after it has been submitted, so there it counts only if submitted has failed.
	refused   *job.RefusedRestore
	submitted *job.Job
}

// GetExecutionEnvironment returns a new environment that runs jobs where the
// program is meant to run them: on the Flink cluster whose "host:port" is in the
// environment variable RUNNEL_CLUSTER, or else in this process.
func GetExecutionEnvironment() *Environment {
	if address := os.Getenv(flink.ClusterVariable); address != "" {
		return remoteEnvironment(address, func(err error) error { return fmt.Errorf("%s: %w", flink.ClusterVariable, err) })
	}
	return CreateLocalEnvironment()
}

// CreateLocalEnvironment returns a new environment that runs jobs in this process.
func CreateLocalEnvironment() *Environment {
	return &Environment{config: job.Config{Parallelism: 1, BufferTimeout: 100 * time.Millisecond}}
}

func (e *Environment) configure(op string, err error, change func(*job.Config)) *Environment {
	if err != nil {
		err = newCall(op).reject(err)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if err != nil {
		e.err = err
	} else {
		change(&e.config)
	}
	return e
}

func (e *Environment) current() job.Config {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.config
}

// SetParallelism sets how many subtasks an operator has unless it says
// otherwise, from 1 to 128. At the default of 1, bounded input gives the same
// output in the same order on every run.
func (e *Environment) SetParallelism(n int) *Environment {
	return e.configure("SetParallelism", checkParallelism(n), func(c *job.Config) { c.Parallelism = n })
}

// Parallelism returns what SetParallelism set.
func (e *Environment) Parallelism() int { return e.current().Parallelism }

// SetBufferTimeout sets how long a record may wait in a buffer between two
// parallel operators; the default is 100 ms. If d is negative, only full
// buffers are sent before input ends.
func (e *Environment) SetBufferTimeout(d time.Duration) *Environment {
	return e.configure("SetBufferTimeout", nil, func(c *job.Config) { c.BufferTimeout = d })
}

// BufferTimeout returns what SetBufferTimeout set.
func (e *Environment) BufferTimeout() time.Duration { return e.current().BufferTimeout }

// SetAutoWatermarkInterval makes watermarks advance once every d, as Flink's
// do. With the default of 0 they advance after every record, or after every
// batch if they are assigned in parallel.
func (e *Environment) SetAutoWatermarkInterval(d time.Duration) *Environment {
	_, err := millis("interval", d, 0)
	return e.configure("SetAutoWatermarkInterval", err, func(c *job.Config) { c.WatermarkInterval = d })
}

// AutoWatermarkInterval returns what SetAutoWatermarkInterval set.
func (e *Environment) AutoWatermarkInterval() time.Duration { return e.current().WatermarkInterval }

func (e *Environment) String() string {
	e.mu.Lock()
	defer e.mu.Unlock()
	where := "local environment"
	if e.cluster != "" {
		where = "environment on the Flink cluster at " + e.cluster
	}
	return fmt.Sprintf("%s, parallelism %d, sinks waiting for Execute: %d", where, e.config.Parallelism, len(e.sinks))
}

// Execute runs the sinks added since the last run as one job, and waits for it.
func (e *Environment) Execute(name ...string) (*JobExecutionResult, error) {
	client, err := e.execute(newCall("Execute"), name)
	if err != nil {
		return nil, err
	}
	return client.JobExecutionResult()
}

// ExecuteAsync is Execute that returns once the job has started.
func (e *Environment) ExecuteAsync(name ...string) (*JobClient, error) {
	return e.execute(newCall("ExecuteAsync"), name)
}

func (e *Environment) execute(c *call, names []string) (*JobClient, error) {
	name, err := optional("name", names, "")
	if err != nil {
		return nil, c.reject(err)
	}
	e.mu.Lock()
	var nodes []*plan.Node
	for _, sink := range e.sinks {
		sink.isTaken.Store(true)
		nodes, err = append(nodes, sink.node), first(err, sink.err)
	}
	e.sinks = nil
	e.mu.Unlock()
	if len(nodes) == 0 {
		err = fmt.Errorf("%s: %w", c.label(), errNoSinks)
	}
	client := e.prepare(c, name, nodes, err, true)
	if err := client.job.Err(); err != nil {
		return nil, err
	}
	client.job.Start(client)
	return client, nil
}

var errNoSinks = errors.New("no sink has been added since the last run, so there is nothing to do; end a stream with Print or AddSink, or call its Collect")

// prepare returns a job that is ready to start, or one that has failed. Only
// one whose output outlives it is recoverable. Others take checkpoints and restart
// only on a cluster, whose workers can fail without their client.
func (e *Environment) prepare(c *call, name string, sinks []*plan.Node, mistake error, recoverable bool) *JobClient {
	e.mu.Lock()
	config := e.config
	mistake, e.err = first(e.misplaced, e.err, mistake), nil
	e.mu.Unlock()
	if config.Name = name; !recoverable {
		if e.cluster == "" {
			config.CheckpointDir = ""
		}
		if config.CheckpointDir == "" { // it would repeat results that have been seen
			config.Restart = job.Restart{}
		}
	}
	if name == "" {
		name = c.site
	}
	if mistake != nil {
		return &JobClient{name: name, job: job.Failed(mistake)}
	}
	for _, sink := range sinks {
		if expiring, ok := sink.Spec.(flow.Expiring); ok {
			config.CheckpointInterval = min(config.CheckpointInterval, expiring.MaxCheckpointInterval())
		}
	}
	client := &JobClient{name: name}
	note := e.applyRefusedSavepoint(&config, sinks, recoverable)
	switch {
	case e.cluster != "":
		client.job = e.submit(c, name, sinks, config)
	case c.host != nil:
		client.job = job.New(sinks, config, c.host.NewRunner())
	default:
		client.job = job.New(sinks, config, nil)
	}
	if config.Savepoint != "" {
		e.consumeSavepoint(config, sinks, recoverable, client.job)
	}
	if note != "" && client.Err() == nil {
		fmt.Fprintln(client.job.Runner().Stderr(), note)
	}
	return client
}

func (e *Environment) addSink(c *call, sink *DataStreamSink) {
	e.mu.Lock()
	e.sinks = append(e.sinks, sink)
	e.mu.Unlock()
	if c.host != nil {
		env, added := weak.Make(e), weak.Make(sink) // the host keeps the function, which must not keep the pipeline alive
		isTaken := sink.isTaken
		withdraw := func() {
			isTaken.Store(true)
			e := env.Value()
			if e == nil {
				return
			}
			e.mu.Lock()
			defer e.mu.Unlock()
			e.sinks = slices.DeleteFunc(e.sinks, func(s *DataStreamSink) bool { return s == added.Value() })
		}
		c.host.SinkAdded(host.Sink{Label: c.label(), IsPending: func() bool { return !isTaken.Load() }, Withdraw: withdraw})
	}
}
