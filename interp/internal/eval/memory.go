package eval

import (
	"context"
	"errors"
	"fmt"
	"go/token"
	"go/types"
	"reflect"
	"runtime/debug"
	"strings"
	"time"

	"github.com/runnel-go/runnel/engine"
	"github.com/runnel-go/runnel/engine/host/jobmemory"
	"github.com/runnel-go/runnel/interp/internal/check"
	"github.com/runnel-go/runnel/interp/internal/memory"
	"github.com/runnel-go/runnel/interp/internal/rt"
	"github.com/runnel-go/runnel/interp/internal/source"
)

const (
	// An operator or a variable is named as a cause if it holds over 1/blamedFraction of the limit.
	blamedFraction = 8
	// stopTimeout bounds the wait for a cell or job that has been failed.
	stopTimeout = 2 * time.Second
	// measureTimeout bounds the wait for the lock on session variables, to measure them.
	measureTimeout = time.Second
)

func (e *Evaluator) listConsumers() (consumers []memory.Consumer) {
	for _, group := range e.world.ListGroups() {
		consumers = append(consumers, consumer{e, group})
	}
	return consumers
}

// A limiter is the session's [rt.Limiter].
type limiter struct{ evaluator *Evaluator }

func (l limiter) Reserve(group *rt.Group, bytes int64) bool {
	return l.evaluator.monitor.Reserve(consumer{l.evaluator, group}, bytes)
}

// A consumer is a group of threads as a [memory.Consumer].
type consumer struct {
	evaluator *Evaluator
	group     *rt.Group
}

func (c consumer) findJob() (jobmemory.Job, bool) {
	client, ok := c.evaluator.jobs.Load(c.group)
	if !ok {
		return jobmemory.Job{}, false
	}
	return jobmemory.Open(client.(*engine.JobClient))
}

func (c consumer) Suspend(ctx context.Context) {
	c.group.Suspend(ctx)
	if job, ok := c.findJob(); ok { // its operators may call no function that could be suspended
		job.Suspend(ctx)
	}
}

func (c consumer) IsBusy() bool { return c.group.HasSuspendedThreads() }

func (c consumer) Fail(violation memory.Violation) (wait func()) {
	e, site := c.evaluator, c.group.Site()
	if job, ok := c.findJob(); ok {
		job.Abort(func(largest jobmemory.OperatorState) error { return e.explainJob(violation, site, largest) })
		return func() { waitUntil(stopTimeout, job.Released) }
	}
	cell := e.getRunningCell()
	owner := c.group.Fail(source.At(site, &limitError{violation, cellSubject}))
	return func() {
		waitUntil(stopTimeout, func() bool { return !c.group.HasThreads() })
		if owner == nil {
			waitUntil(stopTimeout, func() bool { return cell == nil || e.getRunningCell() != cell })
			return
		}
		cause := source.At(site, &limitError{violation, "a goroutine"})
		owner.Report(addAdvice(cause, "All goroutines of its cell were stopped.", e.adviseOnVariables(violation)))
	}
}

func (e *Evaluator) getRunningCell() *check.Cell {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.running
}

func waitUntil(timeout time.Duration, condition func() bool) bool {
	for deadline := time.Now().Add(timeout); !condition(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

const cellSubject = "the cell"

// A limitError says that something would have exceeded the memory limit.
type limitError struct {
	memory.Violation
	subject string
}

func (e *limitError) Error() string {
	allocation := ""
	if e.Requested > 0 {
		allocation = " by allocating " + memory.FormatBytes(e.Requested)
	}
	return fmt.Sprintf("%v: %s would exceed the session's memory limit of %v%s", memory.ErrLimit, e.subject, e.Limit, allocation)
}

func (*limitError) Unwrap() error { return memory.ErrLimit }

func addAdvice(err error, sentences ...string) error {
	advice := strings.Join(append(sentences, "To raise the limit, start Runnel with a larger GOMEMLIMIT."), " ")
	return fmt.Errorf("%w\n%s", err, advice)
}

// explainJob makes the error of a job whose tasks have stopped.
func (e *Evaluator) explainJob(violation memory.Violation, site *source.Site, largest jobmemory.OperatorState) error {
	cause := &limitError{violation, "the job"}
	if largest.Bytes <= violation.Limit.Bytes/blamedFraction || largest.Bytes < violation.Requested/4 {
		return addAdvice(source.At(site, cause), e.adviseOnVariables(violation))
	}
	size := fmt.Sprintf("grew to %s after %d records.", memory.FormatBytes(largest.Bytes), largest.Received)
	err := fmt.Errorf("%s: %w", largest.Label, cause)
	if largest.Op == "Collect" {
		return addAdvice(err, "Collect's slice", size, "Filter or aggregate the stream first, or read it record by record with CollectAsync().All().")
	}
	return addAdvice(err, "The operator's state", size,
		"Use fewer keys, clear or expire their state, or use windows that close sooner and aggregate as records arrive.")
}

// explainCell adds advice to the error of a cell that exceeded the limit. It returns
// the position from which the cell's variables must be dropped to free its memory.
func (e *Evaluator) explainCell(cell *check.Cell, reached token.Pos, err error) (token.Pos, error) {
	cause, ok := errors.AsType[*limitError](err)
	if !ok || cause.subject != cellSubject {
		return reached, err
	}
	var own []*types.Var
	for _, obj := range cell.Declared() {
		if v, ok := obj.(*types.Var); ok {
			own = append(own, v)
		}
	}
	large := e.findLargeVariable(cause.Violation, own)
	if large.variable == nil || large.bytes < cause.Requested/4 {
		return reached, addAdvice(err, e.adviseOnVariables(cause.Violation))
	}
	dropped := fmt.Sprintf("The variable %s grew to %s, so it and the cell's later variables were not declared.", large.variable.Name(), memory.FormatBytes(large.bytes))
	return min(reached, large.variable.Pos()), addAdvice(err, dropped, generalAdvice)
}

// freeAfterLimit gives the memory of a cell that exceeded the limit back to the system.
func freeAfterLimit(err error) {
	if errors.Is(err, memory.ErrLimit) {
		debug.FreeOSMemory()
	}
}

type variableSize struct {
	variable *types.Var // nil if there is none
	bytes    int64
}

const generalAdvice = "Keep less data at once, for example by processing it as a stream."

func (e *Evaluator) adviseOnVariables(violation memory.Violation) string {
	large := e.findLargeVariable(violation, e.listVariables())
	if large.variable == nil {
		return generalAdvice
	}
	return fmt.Sprintf("The variable %s holds %s; assign it a smaller value, or redeclare it, to free that.", large.variable.Name(), memory.FormatBytes(large.bytes))
}

// findLargeVariable returns the largest of the candidates, if it holds a notable share of the limit.
func (e *Evaluator) findLargeVariable(violation memory.Violation, candidates []*types.Var) (largest variableSize) {
	for i, size := range e.measureVariables(candidates) {
		if size.Bytes > max(largest.bytes, violation.Limit.Bytes/blamedFraction) {
			largest = variableSize{candidates[i], size.Bytes}
		}
	}
	return largest
}

func (e *Evaluator) listVariables() (variables []*types.Var) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, obj := range e.checked.Names() {
		if v, ok := obj.(*types.Var); ok {
			variables = append(variables, v)
		}
	}
	return variables
}

// measureVariables returns the size of each variable, or nil if the lock on them is not to be had.
func (e *Evaluator) measureVariables(variables []*types.Var) []jobmemory.Size {
	if len(variables) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), measureTimeout)
	defer cancel()
	sizes := make([]jobmemory.Size, len(variables))
	err := e.Guard(ctx, nil, func() {
		for i, v := range variables {
			e.mu.Lock()
			value, ok := e.lowered.Value(v)
			e.mu.Unlock()
			if ok {
				sizes[i] = measureValue(value)
			}
		}
	})
	if err != nil {
		return nil
	}
	return sizes
}

// measureValue locks out goroutines, which use maps without the lock on session variables.
func measureValue(value reflect.Value) jobmemory.Size {
	defer rt.LockMaps()()
	return jobmemory.Measure(value)
}
