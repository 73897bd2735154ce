// Package eval evaluates cells: it checks, lowers and runs them, and is the
// host of the jobs that they start.
package eval

import (
	"context"
	"errors"
	"go/token"
	"io"
	"log"
	"math"
	"strings"
	"sync"

	"github.com/runnel-go/runnel/engine"
	"github.com/runnel-go/runnel/engine/host"
	"github.com/runnel-go/runnel/interp/internal/check"
	"github.com/runnel-go/runnel/interp/internal/lower"
	"github.com/runnel-go/runnel/interp/internal/machine"
	"github.com/runnel-go/runnel/interp/internal/memory"
	"github.com/runnel-go/runnel/interp/internal/rt"
	"github.com/runnel-go/runnel/interp/internal/source"
)

// A Mode says when stream functions are compiled.
type Mode = machine.Mode

const (
	Auto   = machine.Auto
	Always = machine.Always
	Never  = machine.Never
)

// ErrInterrupted is the error of a cell whose context ended.
var ErrInterrupted = errors.New("interrupted")

// An Owner receives what a cell gives out, for as long as its goroutines and
// jobs live. It must be safe for concurrent use.
type Owner interface {
	Stdout() io.Writer
	Stderr() io.Writer
	// Report is told of a goroutine's panic.
	Report(err error)
	JobStarted(job *engine.JobClient)
	// SinkAdded is told of a sink that the cell added.
	SinkAdded(sink host.Sink)
}

// A Cell is one entry.
type Cell struct {
	Name   string // "cell 3"
	Source string
	Owner  Owner
}

// An Evaluator holds the names, values and code of one session.
type Evaluator struct {
	world   *rt.World
	machine *machine.Machine
	monitor *memory.Monitor
	jobs    sync.Map // *rt.Group → *engine.JobClient, while the job runs

	exportValues exportValues // only Eval uses them

	mu      sync.Mutex // guards the fields below; not held while user code runs
	checked *check.Session
	lowered *lower.Session
	running *check.Cell // lowered, but not yet committed
	hasEnv  bool
}

// New returns a session in which only env is declared.
func New(mode Mode) *Evaluator {
	e := newEvaluator(mode)
	e.monitor = memory.NewMonitor(e.listConsumers)
	e.world.Limiter = limiter{e}
	return e
}

// newEvaluator returns a session without a memory limit, as a cluster's worker has.
func newEvaluator(mode Mode) *Evaluator {
	rt.SetLogOutput(log.Default(), rt.Stderr{})
	e := &Evaluator{world: rt.NewWorld(), checked: check.NewSession()}
	e.machine = machine.New(mode, e.world)
	e.lowered = lower.NewSession(e.checked, e.machine)
	return e
}

// Close stops the session's goroutines.
func (e *Evaluator) Close() {
	e.monitor.Close()
	e.world.Close()
	e.machine.Close()
}

// Complete reports whether source could be a whole cell, or needs more lines.
func Complete(source string) bool { return check.Complete(source) }

// Eval runs a cell and returns the values of its final expression, if they are
// worth showing. Ctx interrupts the cell and its goroutines until Eval returns.
// Only one Eval may run at a time.
func (e *Evaluator) Eval(ctx context.Context, cell Cell) ([]any, error) {
	checked, lowered, err := e.prepare(cell)
	if err != nil {
		return nil, err
	}
	return e.execute(ctx, cell.Owner, checked, lowered)
}

// execute runs and commits a prepared cell.
func (e *Evaluator) execute(ctx context.Context, owner Owner, checked *check.Cell, lowered *lower.Cell) ([]any, error) {
	values, reached, err := e.runSteps(ctx, owner, lowered)
	if err == nil {
		values, err = worthShowing(checked, values)
	} else {
		reached, err = e.explainCell(checked, reached, err)
	}
	e.commit(checked, reached)
	freeAfterLimit(err)
	return values, err
}

// runSteps returns the values of the final expression, and the position up to which variables were set.
func (e *Evaluator) runSteps(ctx context.Context, owner Owner, cell *lower.Cell) ([]any, token.Pos, error) {
	values := make(chan []any, 1)
	err := e.run(ctx, owner, rt.Write, func(t *rt.Thread) {
		var results []any
		for _, step := range cell.Steps {
			results = step.Run(t)
		}
		values <- results
	})
	for _, step := range cell.Steps {
		step.DropInterpreter()
	}
	if err != nil {
		return nil, token.Pos(progressOf(cell)), err
	}
	return <-values, math.MaxInt, nil
}

// progressOf may read while a thread that was left behind is still unwinding.
// It only moves forwards, so either value is right.
//
//go:norace
func progressOf(cell *lower.Cell) int { return *cell.Progress }

func (e *Evaluator) prepare(cell Cell) (*check.Cell, *lower.Cell, error) {
	e.declareEnv(cell.Source)
	e.mu.Lock()
	defer e.mu.Unlock()
	checked, err := e.checked.Check(&source.Cell{Name: cell.Name, Text: strings.TrimPrefix(cell.Source, "\ufeff")})
	var lowered *lower.Cell
	if err == nil {
		lowered, err = e.lowered.Lower(checked)
	}
	if err != nil {
		checked.Discard()
		return nil, nil, err
	}
	e.running = checked
	return checked, lowered, nil
}

// declareEnv waits for the first mention of env, to keep it out of the start-up time.
func (e *Evaluator) declareEnv(text string) {
	e.mu.Lock()
	needed := !e.hasEnv && strings.Contains(text, "env")
	e.hasEnv = e.hasEnv || needed
	e.mu.Unlock()
	if !needed {
		return
	}
	if _, err := e.Eval(context.Background(), Cell{Name: "the session", Source: "env := engine.GetExecutionEnvironment()"}); err != nil {
		panic(err)
	}
}

// Guard runs f, which may call methods of the user's values. No job writes
// session variables meanwhile, ctx interrupts it, and a panic is an error.
func (e *Evaluator) Guard(ctx context.Context, owner Owner, f func()) error {
	return e.run(ctx, owner, rt.Read, func(*rt.Thread) { f() })
}

func (e *Evaluator) run(ctx context.Context, owner Owner, need rt.Access, body func(*rt.Thread)) error {
	scope := cellHost{e, owner}.newScope()
	defer context.AfterFunc(ctx, func() { scope.Cancel(ErrInterrupted) })()
	return scope.Run(rt.Cell, func(t *rt.Thread) {
		rt.Enter(need)
		body(t)
	})
}
