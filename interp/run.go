package interp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/runnel-go/runnel/display"
	"github.com/runnel-go/runnel/engine"
	"github.com/runnel-go/runnel/engine/host"
	"github.com/runnel-go/runnel/interp/internal/check"
	"github.com/runnel-go/runnel/interp/internal/eval"
)

// tailSize is how much of its latest output a run remembers.
const tailSize = 8 << 10

// A run is one running of a cell. It owns the goroutines, jobs and sinks that
// the cell starts, and so outlives it.
type run struct {
	session    *Session
	name       string
	out        Output
	unrecorded bool
	evaluated  []*check.Cell // its own Go, and that of the files that it loaded

	mu         sync.Mutex
	evaluating *recordedCell // the code that is running, or nil
	jobs       []*Job
	held       []*Job // started by the code being evaluated; their ends are announced after it
	sinks      []func()
	tail       []byte
}

// cell runs the parts of a cell, up to the first that fails.
func (r *run) cell(ctx context.Context, name, source string) error {
	for _, p := range split(source) {
		var err error
		switch {
		case ctx.Err() != nil:
			err = ErrInterrupted
		case p.command == "":
			err = r.evaluate(ctx, name, p)
		default:
			err = call{run: r, part: p, ctx: ctx, cell: name}.execute()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// evaluate runs Go and shows its values.
func (r *run) evaluate(ctx context.Context, name string, p part) error {
	r.mu.Lock()
	cell := &recordedCell{code: strings.TrimLeft(p.code, " ")}
	r.evaluating = cell
	earlierSinks := len(r.sinks)
	r.mu.Unlock()

	earlierCells := len(r.session.evaluator.History().Cells())
	values, err := r.session.evaluator.Eval(ctx, eval.Cell{Name: name, Source: p.placed(), Owner: r})
	r.evaluated = append(r.evaluated, r.session.evaluator.History().Cells()[earlierCells:]...)
	r.session.flush()
	if err != nil {
		markFailed(r.session.takeSinks()) // those of a job that was refused
		r.withdrawSinks(earlierSinks)
	} else {
		if !r.unrecorded {
			r.session.recorded = append(r.session.recorded, cell)
		}
		err = r.present(ctx, values)
	}

	r.mu.Lock()
	held := r.held
	r.evaluating, r.held = nil, nil
	r.mu.Unlock()
	for _, job := range held {
		if job.Ended() && r.hasTold(job, err) {
			job.markTold()
		}
		job.release()
	}
	return err
}

// hasTold reports whether the cell has itself printed, or failed with, what
// there is to say about a job that has ended.
func (r *run) hasTold(job *Job, cellErr error) bool {
	news := job.client.Stats().Dropped()
	if err := job.Err(); err != nil {
		news, _, _ = strings.Cut(err.Error(), "\n")
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return cellErr != nil && strings.Contains(cellErr.Error(), news) || bytes.Contains(r.tail, []byte(news))
}

// present shows the values of a final expression.
func (r *run) present(ctx context.Context, values []any) error {
	if len(values) == 0 {
		return nil
	}
	if len(values) == 1 {
		switch value := values[0].(type) {
		case *engine.Results:
			if value != nil {
				return r.watchLive(ctx, value.Job(), func() (display.Live, error) { return display.NewLiveTable(value) })
			}
		case *display.Watcher:
			if client := value.Job(); client != nil {
				return r.watchLive(ctx, client, value.Start)
			}
		case *engine.JobExecutionResult:
			if value != nil {
				r.remember([]byte(value.String())) // it tells of dropped records
			}
			if value != nil && r.session.options.StatusToStderr {
				return r.guard(ctx, func() {
					views := display.Of(value).(display.Group) // the status line, then the accumulators
					r.showStatus(views[0])
					r.show(views[1:])
				})
			}
		case *engine.JobClient:
			if job := r.session.jobOf(value); job != nil {
				r.showStatus(job.status())
				return nil
			}
		}
	}
	// Showing is guarded too, since the value may be a view of the user's own making.
	return r.guard(ctx, func() { r.show(display.Of(values...)) })
}

// watchLive gives a job a live view, unless it has one, and watches it.
func (r *run) watchLive(ctx context.Context, client *engine.JobClient, start func() (display.Live, error)) error {
	job := r.session.jobOf(client)
	if job == nil {
		return errors.New("these results belong to a job that this session no longer has")
	}
	if err := job.attach(start); err != nil {
		return err
	}
	return r.watch(ctx, job)
}

// watch hands a job to the front end. A job that fails meanwhile fails the cell.
func (r *run) watch(ctx context.Context, job *Job) error {
	job.hold()
	defer job.release()
	keep := context.AfterFunc(ctx, job.Cancel)
	r.session.flush()
	r.out.Watch(ctx, job, job.watched.Swap(true))
	if !keep() {
		<-job.Done()
	}
	if job.Ended() {
		job.markTold()
		if job.Err() != nil {
			return job.failure()
		}
	}
	if ctx.Err() != nil {
		return ErrInterrupted
	}
	return nil
}

func (r *run) guard(ctx context.Context, f func()) error {
	return r.session.evaluator.Guard(ctx, r, f)
}

func (r *run) show(view display.View) {
	r.session.flush()
	r.out.Show(view)
}

// showStatus shows a value that describes a job, and is no result.
func (r *run) showStatus(view display.View) {
	if r.session.options.StatusToStderr {
		_, _ = io.WriteString(r.Stderr(), display.Render(view, display.Layout{})) // like a note
	} else {
		r.show(view)
	}
}

// note tells the user something that is neither a result nor an error.
func (r *run) note(text string) { _, _ = fmt.Fprintln(r.Stderr(), text) }

func (r *run) readLine(ctx context.Context) (string, error) {
	r.session.flush()
	return r.out.ReadLine(ctx)
}

// withdrawSinks takes back the sinks that were added after the first few.
func (r *run) withdrawSinks(first int) {
	r.mu.Lock()
	sinks := slices.Clone(r.sinks[first:])
	r.sinks = r.sinks[:first]
	r.mu.Unlock()
	for _, withdraw := range sinks {
		withdraw()
	}
	if len(sinks) > 0 {
		r.session.takeSinks()
	}
}

func (r *run) startedJobs() []*Job {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.jobs)
}

// remember keeps the latest output of code that has started a job, for hasTold.
func (r *run) remember(p []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.held) == 0 {
		return
	}
	if r.tail = append(r.tail, p[max(0, len(p)-tailSize):]...); len(r.tail) > 2*tailSize {
		r.tail = append(r.tail[:0], r.tail[len(r.tail)-tailSize:]...)
	}
}

// The methods below implement eval.Owner.

func (r *run) Stdout() io.Writer { return runWriter{r, r.out.Stdout()} }
func (r *run) Stderr() io.Writer { return runWriter{r, r.out.Stderr()} }

func (r *run) Show(view display.View) { r.show(Aside{view}) }

func (r *run) Report(err error) {
	r.session.flush()
	r.out.Report(err)
}

func (r *run) JobStarted(client *engine.JobClient) {
	cells := r.session.takeSinks()
	r.mu.Lock()
	if r.evaluating != nil {
		cells = append(cells, r.evaluating)
	}
	r.mu.Unlock()
	job := r.session.addJob(r, client, cells)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.jobs = append(slices.DeleteFunc(r.jobs, (*Job).Ended), job)
	if r.evaluating != nil {
		job.hold()
		r.held = append(r.held, job)
	}
	go func() {
		<-job.Done()
		job.settle()
	}()
}

func (r *run) SinkAdded(sink host.Sink) {
	r.mu.Lock()
	r.sinks = append(r.sinks, sink.Withdraw)
	cell := r.evaluating
	r.mu.Unlock()
	r.session.addPendingSink(sink, cell)
}

// A runWriter keeps its writes in order with those to the captured files.
type runWriter struct {
	run *run
	out io.Writer
}

func (w runWriter) Write(p []byte) (int, error) {
	w.run.session.flush()
	w.run.remember(p)
	return w.out.Write(p)
}
