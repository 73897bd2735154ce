// Package batch runs cells with nobody at the keyboard: a file, or piped input.
// It writes no prompt and no escape code.
package batch

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/runnel-go/runnel/interp"
)

// ErrFailed says that a cell failed. Its own error has been printed.
var ErrFailed = errors.New("a cell failed")

const cutShort = "job %d was cut short, because no cell was left to run; " + interp.HowToWait + "\n"

// RunFile runs a script or notebook, up to the first failed cell unless keepGoing is set.
func RunFile(options interp.Options, path string, keepGoing bool) error {
	cells, err := interp.ReadFile(path)
	if err != nil {
		return err
	}
	return run(options, func(r *runner) error {
		for _, cell := range cells {
			r.cell(cell)
			r.hasStopped = r.ctx.Err() != nil || r.out.failed.Load() && !keepGoing
			if r.hasStopped {
				break
			}
		}
		return nil
	})
}

// RunInput runs each entry of standard input as soon as it is complete.
func RunInput(options interp.Options) error {
	return run(options, func(r *runner) error {
		lines := bufio.NewReader(interp.Decode(os.Stdin))
		for {
			entry, err := r.readEntry(lines)
			if r.ctx.Err() != nil {
				return nil
			}
			if strings.TrimSpace(entry) != "" {
				r.cell(interp.FileCell{Source: entry})
			}
			if errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return fmt.Errorf("reading input: %w", err)
			}
		}
	})
}

type runner struct {
	ctx     context.Context
	session *interp.Session
	out     *output
	unread  string // the line that ended a program, and starts the next entry

	hasStopped bool // at a failed cell or a signal, before the end of the script
}

func run(options interp.Options, cells func(*runner) error) error {
	ctx, restoreSignals := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer restoreSignals()
	context.AfterFunc(ctx, restoreSignals) // a second signal ends the process

	out := newOutput(ctx)
	options.CaptureOutput = out.stdout.isTerminal() // only to keep control characters from the terminal
	options.MergeOutput = out.stderr.isTerminal()
	options.StatusToStderr = true
	session, err := interp.New(options)
	if err != nil {
		return err
	}
	r := &runner{ctx: ctx, session: session, out: out}
	err = cells(r)
	if ctx.Err() == nil && !out.failed.Load() {
		reportUnexecutedSinks(session, out)
	}
	if err == nil && !r.hasStopped {
		awaitJobs(ctx, session)
	}
	running := slices.DeleteFunc(session.Jobs(), (*interp.Job).Ended)
	session.Close()
	for _, job := range running {
		if job.Cancelled() && ctx.Err() == nil {
			out.stderr.print(fmt.Sprintf(cutShort, job.ID))
		}
	}
	if err = errors.Join(err, out.close()); err == nil && (out.failed.Load() || out.unhandled() || ctx.Err() != nil) {
		return ErrFailed
	}
	return err
}

func reportUnexecutedSinks(session *interp.Session, out *output) {
	for _, label := range session.ListUnexecutedSinks() {
		out.stderr.print(label + ": this sink was never executed; call env.Execute() after adding it\n")
	}
}

// awaitJobs waits for the jobs that are known to end, and briefly for the others, until ctx ends.
func awaitJobs(ctx context.Context, session *interp.Session) {
	deadline := time.Now().Add(shortSourceTime)
	for _, job := range session.Jobs() {
		if job.NeedsSession() {
			stop := context.AfterFunc(ctx, job.Cancel)
			job.Await(ctx, time.Until(deadline))
			stop()
		}
	}
}

func (r *runner) cell(cell interp.FileCell) {
	if err := r.session.Run(r.ctx, interp.Cell{Source: cell.Source, Output: r.out}); err != nil {
		r.out.failed.Store(true)
		r.out.printError(cell.Locate(err))
	}
}

// longEntry is the size past which an entry is tried for completeness only at
// lines without indentation, so that reading it takes linear time.
const longEntry = 4 << 10

var (
	packageClause = regexp.MustCompile(`^package\s`)
	inProgram     = regexp.MustCompile(`^(\s*$|\s*(import|const|var|type|func)\b|\s*/[/*])`)
	cellSeparator = regexp.MustCompile(`^\s*//\s*%%(\s|$)`)
)

// readEntry returns early, and with nothing, when a signal arrives.
func (r *runner) readEntry(lines *bufio.Reader) (string, error) {
	var entry strings.Builder
	read := make(chan error, 1)
	go func() { read <- r.fill(&entry, lines) }()
	select {
	case err := <-read:
		return entry.String(), err
	case <-r.ctx.Done():
		return "", r.ctx.Err()
	}
}

// fill reads up to the end of an entry. A package clause takes all the
// declarations after it, since those of a program may come in any order.
func (r *runner) fill(entry *strings.Builder, lines *bufio.Reader) error {
	for complete := false; ; {
		line, err := r.unread, error(nil)
		if r.unread = ""; line == "" {
			line, err = lines.ReadString('\n')
		}
		if complete && (!inProgram.MatchString(line) || cellSeparator.MatchString(line)) {
			r.unread = line
			return nil
		}
		if entry.WriteString(line); err != nil {
			return err
		}
		if complete && strings.TrimSpace(line) == "" {
			continue
		}
		complete = (entry.Len() < longEntry || line[0] > ' ') && r.session.IsComplete(entry.String())
		if complete && !packageClause.MatchString(entry.String()) {
			return nil
		}
	}
}
