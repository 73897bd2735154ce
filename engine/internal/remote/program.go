package remote

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/gob"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"sync"
	"syscall"

	"github.com/runnel-go/runnel/engine/flink"
	"github.com/runnel-go/runnel/engine/host"
	"github.com/runnel-go/runnel/engine/internal/job"
	"github.com/runnel-go/runnel/engine/internal/plan"
	"github.com/runnel-go/runnel/engine/internal/source"
)

// The worker of an ordinary program is that program again. It runs from the start
// and becomes the worker where it starts the job. The jobs that it starts before
// that are not run again: they give what they gave the first time.

const (
	// workerVariable names another build of the program, for a cluster of another platform.
	workerVariable = "RUNNEL_WORKER"
	// respelledVariable is set once a worker has started itself again with the right arguments.
	respelledVariable = "RUNNEL_RESPELLED"

	briefFile = "brief.gob"
)

// A brief is what a worker needs to know before its main function runs.
type brief struct {
	Dir     string // the client's working folder
	Cluster string // its flink.ClusterVariable
	Lineage string
	RunID   string
	Args    []string
	Zones   timeZones

	Earlier     []memory // a program's jobs so far
	Job         identity
	Collections map[int]string // the count and digest of the records of each collection, by node index
}

// An identity finds a job again in another run of its program.
type identity struct {
	Name   string
	Plan   [sha256.Size]byte
	Number int // how many with that plan came before it
}

func (b brief) encode() ([]byte, error) {
	b.Dir, _ = os.Getwd() // without one, relative paths mean nothing here either
	b.Cluster = os.Getenv(flink.ClusterVariable)
	var data bytes.Buffer
	err := gob.NewEncoder(&data).Encode(b)
	return data.Bytes(), err
}

// A start is how a worker process began.
type start struct {
	assignment
	brief
	home   string // the folder of its files
	adrift bool   // this machine has no Dir
}

// started is nil unless this process is a worker.
var started = begin()

func begin() *start {
	task, ok := os.LookupEnv(flink.TaskVariable)
	if !ok {
		return nil
	}
	s := new(start)
	if err := s.read(task); err != nil {
		fmt.Fprintf(os.Stderr, "%s is set, but this is no worker of a cluster: %v\n", flink.TaskVariable, err)
		os.Exit(1)
	}
	return s
}

func (s *start) read(task string) (err error) {
	if _, err = fmt.Sscan(task, &s.port, &s.token, &s.fragment, &s.index); err != nil {
		return err
	}
	if s.home, err = os.Getwd(); err != nil {
		return err
	}
	data, err := os.ReadFile(briefFile)
	if err != nil {
		return err
	}
	if err := gob.NewDecoder(bytes.NewReader(data)).Decode(&s.brief); err != nil {
		return err
	}
	// Java garbles what the TaskManager's locale cannot spell, and some package may have read os.Args by now.
	if _, again := os.LookupEnv(respelledVariable); !again && !slices.Equal(os.Args[1:], s.Args) {
		return fmt.Errorf("its arguments were changed: %w", syscall.Exec(os.Args[0], append(os.Args[:1:1], s.Args...), append(os.Environ(), respelledVariable+"=")))
	}
	err = errors.Join(os.Unsetenv(flink.TaskVariable), s.Zones.install(filepath.Join(s.home, "zoneinfo")))
	if s.adrift = os.Chdir(s.Dir) != nil; s.adrift {
		// Files written under home would vanish with it. In a folder that is gone, writing fails instead.
		nowhere := filepath.Join(s.home, "nowhere")
		err = errors.Join(err, os.Mkdir(nowhere, 0o700), os.Chdir(nowhere), os.Remove(nowhere))
	}
	return errors.Join(err, os.Setenv(flink.ClusterVariable, s.Cluster))
}

// arguments are the program's as it was started, whatever it has since done to os.Args.
var arguments = slices.Clone(os.Args[1:])

// history is the jobs that this program has started on clusters.
var history struct {
	sync.Mutex
	records []*record
	bytes   int
}

// maxHistory bounds the results that are kept for the workers of later jobs.
const maxHistory = 32 << 20

// A memory is what a job has given its program.
type memory struct {
	Job        identity
	Results    []flink.Frame
	Reports    map[[2]int]flink.Frame // the latest of each task
	Savepoints []string

	Ended, Canceled, Forgotten bool
	Failure                    string
}

// A record is a memory in the making, or being replayed. A nil record keeps nothing.
type record struct {
	memory
	untaken sync.WaitGroup // savepoints that the replay has yet to be asked for
}

func (c *Client) enrol() {
	var text string
	for _, n := range c.mirror.Nodes {
		text += fmt.Sprintln(n.Label(), len(c.mirror.Subtasks(n)), plan.Describe(n.Inputs), n.Detail)
	}
	c.record = &record{memory: memory{Job: identity{Name: c.Name, Plan: sha256.Sum256([]byte(text))}}}
	for _, r := range history.records {
		if r.Job.Plan == c.record.Job.Plan && r.Job.Name == c.Name {
			c.record.Job.Number++
		}
	}
	history.records = append(history.records, c.record)
}

func (c *Client) shipProgram(b *brief) (flink.Program, error) {
	history.Lock()
	defer history.Unlock()
	for _, r := range history.records {
		earlier := r.memory
		earlier.Reports = maps.Clone(earlier.Reports)
		b.Earlier = append(b.Earlier, earlier)
	}
	c.enrol()
	b.Job, b.Collections = c.record.Job, c.digestCollections()
	own, err := os.Executable()
	return flink.Program{
		Executable: cmp.Or(os.Getenv(workerVariable), own), Args: arguments, Files: map[string][]byte{},
		PlatformAdvice: "build the program for that too, with GOOS and GOARCH, and name that file in " + workerVariable,
	}, err
}

func (c *Client) digestCollections() map[int]string {
	digests := map[int]string{}
	for index, n := range c.mirror.Nodes {
		values, ok := n.Source.(source.Values)
		if ok {
			digests[index] = values.Location()
		}
	}
	return digests
}

// checkCollections returns an error if this worker has built other records than the client did.
func (c *Client) checkCollections(expected map[int]string) error {
	actual := c.digestCollections()
	for index, n := range c.mirror.Nodes {
		if actual[index] != expected[index] {
			return fmt.Errorf("%s: the records differ between the client (%s) and a worker (%s); the program must build the same records "+
				"in the same order in each run, so sort what comes from a map, and read changing data in a source", n.Label(), expected[index], actual[index])
		}
	}
	return nil
}

// rehearse is what starting a job does in a worker. It does not return if the job is the worker's own.
func (c *Client) rehearse() error {
	history.Lock()
	c.enrol()
	history.Unlock()
	id := c.record.Job
	if i := slices.IndexFunc(started.Earlier, func(m memory) bool { return m.Job == id }); i >= 0 {
		if c.record.memory = started.Earlier[i]; c.record.Forgotten {
			return fmt.Errorf("a worker cannot get past this job to a later one, as the program's jobs have collected more than %d MiB", maxHistory>>20)
		}
		c.record.untaken.Add(len(c.record.Savepoints))
		return nil
	}
	if id.Name != started.Job.Name || id.Plan == started.Job.Plan && id.Number != started.Job.Number {
		return nil // another goroutine started it later on the client, so it has given nothing yet
	}
	err := serve(func() (*cargo, host.Runner, error) {
		if id != started.Job {
			return nil, nil, fmt.Errorf("the job %q has another plan in its worker; the program must build the same pipeline in each run, from its arguments alone", id.Name)
		}
		if err := c.checkCollections(started.Collections); err != nil {
			return nil, nil, err
		}
		own := pack(c.Request)
		own.unpack(func(a, b reflect.Type) bool { return a == b })
		return own, nil, nil
	})
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
	return nil
}

func (r *record) change(f func()) {
	if r != nil {
		history.Lock()
		defer history.Unlock()
		f()
	}
}

func (r *record) addResults(f flink.Frame) {
	r.change(func() {
		if r.Forgotten = r.Forgotten || history.bytes+len(f) > maxHistory; !r.Forgotten {
			r.Results, history.bytes = append(r.Results, bytes.Clone(f)), history.bytes+len(f)
		}
	})
}

func (r *record) addReport(task [2]int, f flink.Frame) {
	r.change(func() {
		if r.Reports == nil {
			r.Reports = map[[2]int]flink.Frame{}
		}
		r.Reports[task] = bytes.Clone(f)
	})
}

func (r *record) addSavepoint(path string) {
	r.change(func() { r.Savepoints = append(r.Savepoints, path) })
}

func (r *record) end(err error) {
	r.change(func() {
		if r.Ended, r.Canceled = true, errors.Is(err, job.ErrCanceled); err != nil {
			r.Failure = err.Error()
		}
	})
}

// replay gives what the job gave, and then ends as it did.
func (r *record) replay(canceled context.Context, note func(flink.Frame)) error {
	for _, f := range slices.Concat(r.Results, slices.Collect(maps.Values(r.Reports))) {
		note(f)
	}
	switch r.untaken.Wait(); { // a job that has ended takes none
	case !r.Ended || r.Canceled:
		<-canceled.Done()
		return job.ErrCanceled
	case r.Failure != "":
		return errors.New(r.Failure)
	}
	return nil
}

func (r *record) replaySavepoint() (path string, err error) {
	err = errors.New("it was not taken before the worker's own job started")
	r.change(func() {
		if len(r.Savepoints) > 0 {
			path, r.Savepoints, err = r.Savepoints[0], r.Savepoints[1:], nil
			r.untaken.Done()
		}
	})
	return path, err
}
