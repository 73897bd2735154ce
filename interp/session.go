// Package interp runs a session: cells of Go and commands, one after another,
// and the jobs that they start. The terminal, `runnel run` and the Jupyter
// kernel all drive a [Session], and differ only in their [Output].
package interp

import (
	"context"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/runnel-go/runnel/display"
	"github.com/runnel-go/runnel/interp/internal/capture"
	"github.com/runnel-go/runnel/interp/internal/check"
	"github.com/runnel-go/runnel/interp/internal/eval"
)

// A CompileMode says when stream functions are compiled.
type CompileMode = eval.Mode

// The values of the --compile flag.
const (
	CompileAuto   = eval.Auto
	CompileAlways = eval.Always
	CompileNever  = eval.Never
)

// ErrInterrupted is the error of a cell whose context ended.
var ErrInterrupted = eval.ErrInterrupted

// Options configure a [Session].
type Options struct {
	Compile CompileMode

	// CaptureOutput replaces os.Stdout and os.Stderr until Close, and CaptureInput
	// os.Stdin, so that code which uses them talks to the Output of the latest
	// cell. The front end must take what it needs of the real files first.
	CaptureOutput, CaptureInput bool

	// MergeOutput sends what is written to a captured os.Stderr to Output.Stdout,
	// and so keeps the order between the two files.
	MergeOutput bool

	// StatusToStderr writes a cell's value to Output.Stderr if it is only the status
	// of a job, so that Output.Show gets nothing but results.
	StatusToStderr bool
}

// A Cell is one piece of input: Go, commands, or both.
type Cell struct {
	Source string
	Output Output

	// ID, if set, identifies a cell that can be run again, as in a notebook. A
	// rerun cancels the jobs of the earlier run and withdraws its sinks.
	ID string

	// Number names the cell in errors. Zero means [Session.NextNumber].
	Number int

	// Unrecorded keeps the cell out of :save and the numbering.
	Unrecorded bool
}

// An Output shows what one cell produces. It is used for as long as the cell's
// goroutines and jobs live, from any goroutine. Nothing given to it is escaped.
type Output interface {
	Stdout() io.Writer
	Stderr() io.Writer

	// Show shows a value, or the answer to a command.
	Show(view display.View)

	// Watch shows a job's live view, and returns when the cell should go on: at
	// the end of the job, or earlier, leaving the job running. If ctx ends first,
	// the session cancels the job, so Watch can go on to paint the last frame.
	// Again is set if the job has been watched before, as with :show.
	Watch(ctx context.Context, job *Job, again bool)

	// Report shows a failure that is no cell's result: a [JobError], or that of a goroutine.
	Report(err error)

	// ReadLine returns a line, without its end, for code that is waiting to read
	// os.Stdin. It is called only with [Options.CaptureInput]. An error,
	// such as io.EOF, fails that read.
	ReadLine(ctx context.Context) (string, error)
}

// An Aside is a view that code has passed to [display.Show], rather than a cell's value.
type Aside struct{ display.View }

// A Session holds what cells have declared. Jobs and IsComplete may be called
// at any time, the other methods only one at a time.
type Session struct {
	options   Options
	evaluator *eval.Evaluator
	output    *capture.Output // nil unless captured
	input     *capture.Input  // likewise
	latest    atomic.Pointer[run]

	number    int                  // of the latest cell
	elapsed   time.Duration        // by the latest cell
	rerun     map[string]*run      // by Cell.ID
	replaced  map[*check.Cell]bool // the code of the runs that a rerun has replaced
	recorded  []*recordedCell      // the code that has run without error
	saved     map[string]bool      // the files that :save has written
	loading   []string             // the files that :load is in the middle of
	debugging debugging

	inspection sync.RWMutex // read-locked while a job is inspected, locked while one is released

	mu           sync.Mutex
	pendingSinks []pendingSink
	jobs         []*Job
	last         int // the latest job's ID
}

// New returns an empty session.
func New(options Options) (*Session, error) {
	s := &Session{options: options, rerun: map[string]*run{}, replaced: map[*check.Cell]bool{}, saved: map[string]bool{}}
	var err error
	if options.CaptureOutput {
		var stderr io.Writer
		if !options.MergeOutput {
			stderr = toLatest{s, Output.Stderr}
		}
		s.output, err = capture.StartOutput(toLatest{s, Output.Stdout}, stderr)
	}
	if options.CaptureInput && err == nil {
		s.input, err = capture.StartInput()
	}
	if err != nil {
		s.restoreFiles()
		return nil, fmt.Errorf("replacing the standard files: %w", err)
	}
	s.evaluator = eval.New(options.Compile)
	return s, nil
}

// Close cancels the jobs that are still running and waits for them to end, but
// for those on a cluster that feed no table. It tells the latest cell of those.
func (s *Session) Close() {
	stop(s.leaveDetached())
	s.debugging.forget()
	s.evaluator.Close()
	s.restoreFiles()
}

func (s *Session) restoreFiles() {
	if s.output != nil {
		s.output.Close()
	}
	if s.input != nil {
		s.input.Close()
	}
}

// NextNumber returns the number that the next cell will have.
func (s *Session) NextNumber() int { return s.number + 1 }

// Run runs a cell, and returns once everything that it printed has reached its
// Output. Ending ctx interrupts it. The error is ready to be escaped and shown.
func (s *Session) Run(ctx context.Context, cell Cell) error {
	if cell.Number == 0 {
		cell.Number = s.NextNumber()
	}
	if !cell.Unrecorded {
		s.number = cell.Number
	}
	r := &run{session: s, name: fmt.Sprintf("cell %d", cell.Number), out: cell.Output, unrecorded: cell.Unrecorded}
	if cell.ID != "" {
		if earlier := s.rerun[cell.ID]; earlier != nil {
			stop(earlier.startedJobs())
			earlier.withdrawSinks(0)
			for _, code := range earlier.evaluated {
				s.replaced[code] = true
			}
		}
		s.rerun[cell.ID] = r
	}

	s.releaseEndedJobs()
	s.flush()
	s.latest.Store(r)
	defer s.flush()
	if s.input != nil {
		// An interrupt must reach the cell before its read fails, or the cell would go on.
		defer s.input.Serve(context.WithoutCancel(ctx), r.readLine)()
	}
	defer func(start time.Time) { s.elapsed = time.Since(start) }(time.Now())
	return r.cell(ctx, r.name, strings.ReplaceAll(cell.Source, "\r\n", "\n"))
}

// LeftSink reports whether the latest cell added a sink and started no job.
func (s *Session) LeftSink() bool {
	r := s.latest.Load()
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.sinks) > 0 && len(r.jobs) == 0
}

// IsComplete reports whether source can run, or is beyond repair, rather than
// waiting for more lines.
func (s *Session) IsComplete(source string) bool {
	parts := split(source)
	if len(parts) == 0 {
		return true
	}
	code := parts[len(parts)-1].code
	return strings.TrimSpace(code) == "" || eval.Complete(code)
}

func (s *Session) flush() {
	if s.output != nil {
		s.output.Flush()
	}
}

// toLatest takes what is written to a captured file, whose writer is unknown.
type toLatest struct {
	session *Session
	stream  func(Output) io.Writer
}

func (w toLatest) Write(p []byte) (int, error) {
	if r := w.session.latest.Load(); r != nil {
		r.remember(p)
		return w.stream(r.out).Write(p)
	}
	return len(p), nil
}
