package remote

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/runnel-go/runnel/engine/flink"
	"github.com/runnel-go/runnel/engine/host"
	"github.com/runnel-go/runnel/engine/internal/checkpoint"
	"github.com/runnel-go/runnel/engine/internal/codec"
	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/job"
	"github.com/runnel-go/runnel/engine/internal/plan"
	"github.com/runnel-go/runnel/engine/internal/source"
)

// A Request is a job to run on a cluster.
type Request struct {
	Address, Name string
	Sinks         []*plan.Node
	Config        job.Config
	Host          host.Host // nil in an ordinary program
}

// A Consumer is the [flow.Spec] of a sink that hands records to the client.
type Consumer interface {
	// Offer delivers b, or returns what to wait for before trying again.
	Offer(b *flow.Batch) <-chan struct{}
}

// A Client implements [job.Relay].
type Client struct {
	Request
	mirror  *job.Job
	running *flink.Job // nil in a worker, which replays the job from record
	record  *record    // nil in a session

	consumer Consumer
	results  *batchReader
	workers  map[[2]int]*standing // by fragment and index
	types    func() []reflect.Type

	checkpoints, restarts int64

	mu          sync.Mutex
	state, mode string
}

// A standing is the latest report of a task, and what its earlier workers had counted.
type standing struct {
	report
	before     [][2]int64
	superseded []int64 // when they were born
	commits    int64
}

// Submit starts a job and returns its mirror, which must be started too.
func Submit(r Request) (mirror *job.Job, err error) {
	if r.Config.CheckpointDir == "" && slices.ContainsFunc(r.Sinks, isConsumer) {
		r.Config.Restart = job.Restart{} // a restart would deliver the results again
	}
	c := &Client{Request: r, workers: map[[2]int]*standing{}, state: "STARTING"}
	var runner host.Runner
	if r.Host != nil {
		runner = r.Host.NewRunner()
	}
	if c.mirror, err = job.NewMirror(r.Sinks, r.Config, runner, c, bindsOnly); err != nil {
		return nil, err
	}
	c.types = sync.OnceValue(func() []reflect.Type { return codec.Reach(c.mirror.Types()...) })
	for _, sink := range r.Sinks {
		if consumer, ok := sink.Spec.(Consumer); ok {
			c.consumer, c.results = consumer, newBatchReader(c.mirror.Codec(), sink.Inputs[0].Elem, nil, new(rowKeys))
		}
	}
	if err := checkEdges(c.mirror); err != nil {
		return nil, err
	}
	if r.Host == nil && started != nil {
		return c.mirror, c.rehearse()
	}
	var program flink.Program
	settings := brief{Lineage: c.lineage(), RunID: rand.Text()}
	if settings.Zones, err = encodeZones(c.mirror.Nodes); err != nil {
		return nil, err
	}
	if shipper, ok := runner.(host.Shipper); ok {
		program, err = shipSession(shipper, r)
	} else {
		program, err = c.shipProgram(&settings)
	}
	if settings.Args = program.Args; err == nil {
		program.Files[briefFile], err = settings.encode()
	}
	if err != nil {
		return nil, err
	}
	if submit := func(ctx context.Context) { err = c.submit(ctx, program) }; r.Host != nil {
		r.Host.Wait(submit)
	} else {
		submit(context.Background())
	}
	if err != nil {
		c.record.end(err)
	}
	return c.mirror, err
}

func isConsumer(n *plan.Node) bool {
	_, ok := n.Spec.(Consumer)
	return ok
}

// bindsOnly reports whether making a source's readers does nothing but bind
// functions. Files are listed at once, and may exist only on the cluster.
func bindsOnly(s flow.Source) bool {
	_, lists := s.(source.Files)
	return !lists
}

// checkEdges refuses records that cannot leave their process, and sources that cannot leave this one.
func checkEdges(mirror *job.Job) error {
	var crossing []plan.Input
	_, edges := mirror.Cut()
	for _, e := range edges {
		crossing = append(crossing, e.To.Inputs[e.Input])
	}
	for _, n := range mirror.Nodes {
		if isConsumer(n) {
			crossing = append(crossing, n.Inputs...)
		}
		if source.IsChannel(n.Source) {
			return fmt.Errorf("%s: a channel cannot feed a job on a cluster; use a slice, AddSource, a socket or Kafka", n.Label())
		}
	}
	for _, in := range crossing {
		if err := codec.Check(in.Elem); err != nil {
			return unsendable(in.From.Label(), err)
		}
	}
	return nil
}

func shipSession(shipper host.Shipper, r Request) (flink.Program, error) {
	cargo, err := shipper.Ship(pack(r))
	if err != nil {
		return flink.Program{}, err
	}
	return flink.Program{
		Executable: cargo.Executable, Args: cargo.Args, Files: cargo.Files,
		PlatformAdvice: "run the session on a machine like the cluster's, or :export it and name a build for the cluster in " + workerVariable,
	}, nil
}

// folder returns where the runs of the job keep their checkpoints, or "" if none resumes another.
func (c *Client) folder() string {
	if c.Config.CheckpointDir == "" || c.consumer != nil {
		return ""
	}
	return strings.TrimSuffix(URI(c.Config.CheckpointDir), "/") + "/" + checkpoint.FolderFor(c.Config.Name)
}

// lineage names the job to its sinks.
func (c *Client) lineage() string {
	if config := c.Config; config.CheckpointDir == "" && config.Savepoint == "" && config.Restart.Limit == 0 {
		return ""
	}
	return cmp.Or(c.folder(), rand.Text())
}

func (c *Client) submit(ctx context.Context, program flink.Program) (err error) {
	cluster, g := flink.Cluster{Address: c.Address}, c.graph()
	if err := cluster.Check(ctx, g.Slots()); err != nil {
		return err
	}
	if c.running, err = cluster.Submit(ctx, g, program); err != nil {
		return err
	}
	if g.Folder != "" {
		if from := c.running.Resumed(ctx); from != "" {
			fmt.Fprintln(c.mirror.Runner().Stderr(), "resuming from", from)
		}
	}
	if ctx.Err() != nil {
		return errors.Join(job.ErrCanceled, c.running.Cancel(context.WithoutCancel(ctx)))
	}
	return nil
}

// cancelTime is how long a cluster gets to end a job that has been cancelled.
const cancelTime = 30 * time.Second

// Follow implements [job.Relay].
func (c *Client) Follow(canceled context.Context) (err error) {
	var failed error
	note := func(f flink.Frame) {
		if failed == nil {
			failed = c.receive(canceled, f)
		}
	}
	if c.running == nil {
		return c.record.replay(canceled, note)
	}
	defer func() { c.record.end(err) }()
	following, stop := context.WithCancel(context.Background())
	defer stop()
	cancel := sync.OnceFunc(func() {
		time.AfterFunc(cancelTime, stop)
		if err := c.running.Cancel(following); err != nil && following.Err() == nil {
			fmt.Fprintf(c.mirror.Runner().Stderr(), "the job %s may still be running: %v\n", c.running.ID, err)
			stop()
		}
	})
	defer context.AfterFunc(canceled, cancel)()
	err = c.running.Follow(following, flink.Follower{
		Restarts:      c.Config.CheckpointDir != "",
		FailOnRestart: c.Config.CheckpointDir == "" && c.Config.Restart.Limit == 0,
		State:         func(state string) { c.describe(&c.state, state) },
		Note: func(f flink.Frame) {
			if f.B() == flink.Results {
				c.record.addResults(f)
			}
			if note(f); failed != nil {
				cancel()
			}
		},
	})
	if c.describe(&c.state, "RUNNING"); errors.Is(err, flink.ErrCanceled) {
		err = job.ErrCanceled
	}
	return cmp.Or(failed, err)
}

func (c *Client) receive(canceled context.Context, f flink.Frame) error {
	switch f.B() {
	case stdout:
		_, _ = c.mirror.Runner().Stdout().Write(f.Payload()) // the job does not depend on being heard
	case stderr:
		_, _ = c.mirror.Runner().Stderr().Write(f.Payload())
	case progress:
		return c.update(f)
	case flink.Results:
		if c.results == nil {
			return errors.New("received results for a job that collects none")
		}
		b, err := c.results.read(f.Payload())
		if err != nil {
			return fmt.Errorf("reading the results: %w", err)
		}
		for canceled.Err() == nil {
			room := c.consumer.Offer(b)
			if room == nil {
				break
			}
			select {
			case <-room:
			case <-canceled.Done():
			}
		}
	}
	return nil
}

// update brings the mirror up to date with a worker's report.
func (c *Client) update(f flink.Frame) error {
	var r report
	reader := codec.New().NewReader(f.Payload())
	if codec.Get(reader, &r); reader.Err() != nil {
		return reader.Err()
	}
	if err := c.checkReport(r); err != nil {
		return err
	}
	subtasks, task := c.mirror.Task(r.Fragment, r.Index), [2]int{r.Fragment, r.Index}
	w := c.workers[task]
	switch {
	case w == nil:
		w = &standing{before: make([][2]int64, len(subtasks))}
		c.workers[task] = w
	case r.Born == w.Born && r.Number <= w.Number || slices.Contains(w.superseded, r.Born):
		return nil
	case r.Born != w.Born:
		for i, s := range subtasks {
			w.before[i] = [2]int64{s.Counts.In.Load(), s.Counts.Out.Load()}
		}
		w.Commits, w.superseded = 0, append(w.superseded, w.Born)
		c.restarts = max(c.restarts, int64(len(w.superseded)))
	}
	if c.running != nil {
		c.record.addReport(task, f)
	}
	w.commits += r.Commits - w.Commits
	c.checkpoints, w.report = max(c.checkpoints, w.commits), r
	c.mirror.Count(c.checkpoints, c.restarts)
	c.describe(&c.mode, r.Mode)
	for i, s := range subtasks {
		t := r.Subtasks[i]
		t.Counts[0], t.Counts[1] = t.Counts[0]+w.before[i][0], t.Counts[1]+w.before[i][1]
		for k, count := range countsOf(s) {
			count.Store(t.Counts[k])
		}
		s.Counts.Idle.Store(t.Idle)
		if err := s.Accumulators.Adopt(c.mirror.Codec(), t.Accumulators, c.types(), s.Identical); err != nil {
			return fmt.Errorf("%s: %w", s.Label, err)
		}
	}
	return nil
}

// checkReport returns an error unless r has the shape of a task of the job.
func (c *Client) checkReport(r report) error {
	fragments, _ := c.mirror.Cut()
	if r.Fragment < 0 || r.Fragment >= len(fragments) || r.Index < 0 || r.Index >= len(c.mirror.Subtasks(fragments[r.Fragment][0])) {
		return fmt.Errorf("received a report from subtask %d of fragment %d, which the job does not have", r.Index, r.Fragment)
	}
	hasSameCounts := func(t tally, s *flow.Subtask) bool { return len(t.Counts) == len(countsOf(s)) }
	if !slices.EqualFunc(r.Subtasks, c.mirror.Task(r.Fragment, r.Index), hasSameCounts) {
		return fmt.Errorf("the report from subtask %d of fragment %d does not match its operators", r.Index, r.Fragment)
	}
	return nil
}

func (c *Client) describe(field *string, text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	*field = text
}

// Mode implements [job.Relay].
func (c *Client) Mode() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	mode := strings.TrimSpace(c.mode + " on " + c.Address)
	if c.state != "RUNNING" {
		mode += " (" + strings.ToLower(c.state) + ")"
	}
	return mode
}

// Savepoint implements [job.Relay].
func (c *Client) Savepoint(dir string, stop bool) (string, error) {
	if c.running == nil {
		return c.record.replaySavepoint()
	}
	path, err := c.running.Savepoint(context.Background(), URI(dir), stop)
	if err == nil {
		c.record.addSavepoint(path)
	}
	return path, err
}

// URL returns the job's page in Flink's web UI.
func (c *Client) URL() string {
	if c.running == nil {
		return ""
	}
	return c.running.URL()
}

// HasResults reports whether the job runs only for as long as this process reads its records.
func (c *Client) HasResults() bool { return c.consumer != nil }
