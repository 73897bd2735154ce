package batch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/chzyer/readline"

	"github.com/runnel-go/runnel/display"
	"github.com/runnel-go/runnel/interp"
)

// shortSourceTime is how long a cell waits for a job that is not known to end.
const shortSourceTime = 500 * time.Millisecond

// output sends results to stdout, and errors and notes to stderr.
type output struct {
	ctx            context.Context
	stdout, stderr *stream
	layout         display.Layout
	failed         atomic.Bool // a cell has, or its table's job

	mu       sync.Mutex
	reported []error // these may fail the run, but do not stop it
}

func newOutput(ctx context.Context) *output {
	o := &output{ctx: ctx, stdout: newStream(os.Stdout), stderr: newStream(os.Stderr)}
	if width, _, err := readline.GetSize(int(os.Stdout.Fd())); err == nil {
		o.layout.Width = width
	}
	return o
}

func (o *output) Stdout() io.Writer { return o.stdout }
func (o *output) Stderr() io.Writer { return o.stderr }

func (o *output) Show(view display.View) { o.stdout.print(display.Render(view, o.layout)) }

func (o *output) Report(err error) {
	o.mu.Lock()
	o.reported = append(o.reported, err)
	o.mu.Unlock()
	o.printError(err)
}

// unhandled reports whether a goroutine has panicked, or a job has failed and no cell has asked why.
func (o *output) unhandled() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.ContainsFunc(o.reported, func(err error) bool {
		failure, ofJob := errors.AsType[*interp.JobError](err)
		return !ofJob || !failure.Handled()
	})
}

func (o *output) printError(err error) {
	o.stderr.print(display.Render(display.Text(err.Error()), o.layout))
}

func (o *output) ReadLine(context.Context) (string, error) { return "", io.EOF }

// Watch prints a job's table once, when the job ends, and waits for that if it
// is going to. Asked again, as by :show, it prints the table as it is.
func (o *output) Watch(ctx context.Context, job *interp.Job, again bool) {
	if again {
		o.printTable(job)
		return
	}
	job.AtEnd(func() {
		o.printTable(job)
		if job.Err() != nil {
			o.failed.Store(true)
		}
	})
	job.Await(ctx, shortSourceTime)
}

func (o *output) printTable(job *interp.Job) {
	frame := job.Snapshot().Frame(o.ctx, display.Viewport{})
	o.Show(frame.Body)
	o.stderr.print(display.Render(frame.Status, display.Layout{}))
}

// close returns an error if any output was lost.
func (o *output) close() error {
	o.stderr.flush()
	o.stdout.flush()
	if err := o.stdout.lost.Load(); err != nil {
		return fmt.Errorf("writing output: %w", *err)
	}
	return nil
}

// A stream passes bytes to a file unchanged, and to a terminal escaped.
type stream struct {
	io.Writer
	midLine atomic.Bool
	lost    atomic.Pointer[error]
}

func newStream(file *os.File) *stream {
	if readline.IsTerminal(int(file.Fd())) {
		return &stream{Writer: display.NewEscaper(file)}
	}
	return &stream{Writer: file}
}

func (s *stream) Write(p []byte) (int, error) {
	n, err := s.Writer.Write(p)
	if err != nil {
		s.lost.CompareAndSwap(nil, new(err))
	} else if n > 0 {
		s.midLine.Store(p[n-1] != '\n')
	}
	return n, err
}

// print writes whole lines, starting on a fresh one.
func (s *stream) print(lines string) {
	if lines != "" && s.midLine.Load() {
		lines = "\n" + lines
	}
	_, _ = s.Write([]byte(lines)) // Write keeps the error
}

func (s *stream) isTerminal() bool {
	_, escapes := s.Writer.(*display.Escaper)
	return escapes
}

func (s *stream) flush() {
	if escaper, ok := s.Writer.(*display.Escaper); ok {
		_ = escaper.Flush() // a few bytes, to a terminal
	}
}
