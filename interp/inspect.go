package interp

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/runnel-go/runnel/display"
	"github.com/runnel-go/runnel/engine"
	"github.com/runnel-go/runnel/engine/inspect"
	"github.com/runnel-go/runnel/interp/internal/eval"
)

var inspector = inspect.Inspector{Format: display.Format}

// answer shows what ask returns. Ask may call the user's functions and methods.
func (c call) answer(ask func() (any, error)) error {
	defer c.session.lockInspection()()
	var answer any
	var failed error
	if err := c.guard(c.ctx, func() { answer, failed = ask() }); err != nil {
		return err
	}
	if c.ctx.Err() != nil {
		return ErrInterrupted
	}
	if failed != nil {
		return c.errorf("%w", failed)
	}
	c.show(display.Inspection(answer))
	return nil
}

// value evaluates an expression that is part of the command.
func (c call) value(expression string) (any, error) {
	source := strings.Repeat("\n", c.line-1) + expression
	values, err := c.session.evaluator.Eval(c.ctx, eval.Cell{Name: c.cell, Source: source, Owner: c.run})
	if err == nil && len(values) != 1 {
		err = c.errorf("%s is not one value", expression)
	}
	if err != nil {
		return nil, err
	}
	return values[0], nil
}

// subject returns the job or else the stream that text names. No text names the latest job.
func (c call) subject(text string) (*engine.JobClient, engine.Stream, error) {
	if _, err := strconv.Atoi(text); err == nil || text == "" {
		c.argument = text
		job, err := c.job(c.session.Jobs(), true)
		if err != nil {
			return nil, nil, err
		}
		return job.client, nil, nil
	}
	value, err := c.value(text)
	if err != nil {
		return nil, nil, err
	}
	if results, ok := value.(*engine.Results); ok && results != nil {
		value = results.Job()
	}
	if client, ok := value.(*engine.JobClient); ok && client != nil {
		return client, nil, nil
	}
	if stream, ok := value.(engine.Stream); ok {
		return nil, stream, nil
	}
	return nil, nil, c.errorf("%s is neither a job nor a stream; windows and joins become a stream once they have their function", text)
}

// jobRunning returns the latest job that runs a stream, or nil.
func (c call) jobRunning(stream engine.Stream) *engine.JobClient {
	defer c.session.lockInspection()()
	for _, job := range slices.Backward(c.session.Jobs()) {
		if inspect.Runs(job.client, stream) {
			return job.client
		}
	}
	return nil
}

// jobNamed is subject for the commands that need a job.
func (c call) jobNamed(text string) (*engine.JobClient, error) {
	client, stream, err := c.subject(text)
	if stream != nil {
		if client = c.jobRunning(stream); client == nil {
			err = c.errorf("no job runs %s; start one with %[1]s.CollectAsync(), or use :step", text)
		}
	}
	return client, err
}

func why(c call) error {
	name := c.argument
	if name == "" && len(c.session.Jobs()) == 0 {
		if err := c.guard(c.ctx, func() { name = lastStream(c.session.evaluator.Vars()) }); err != nil {
			return err
		}
		if name == "" {
			return c.errorf("there is no job and no stream to explain; a job starts with CollectAsync, or with a sink and env.Execute")
		}
	}
	client, stream, err := c.subject(name)
	if err != nil {
		return err
	}
	if stream != nil {
		client = c.jobRunning(stream)
	}
	return c.answer(func() (any, error) {
		if client == nil {
			return inspector.WhyIdle(stream, name)
		}
		return inspector.Why(c.ctx, client)
	})
}

// lastStream names a variable whose stream no other variable's is built on.
func lastStream(vars []eval.Var) string {
	for _, v := range vars {
		stream, ok := v.Value.(engine.Stream)
		if ok && !slices.ContainsFunc(vars, func(other eval.Var) bool {
			later, ok := other.Value.(engine.Stream)
			return ok && inspect.Feeds(stream, later)
		}) {
			return v.Name
		}
	}
	return ""
}

func drawPlan(c call) error {
	client, stream, err := c.subject(c.argument)
	if err != nil {
		return err
	}
	return c.answer(func() (any, error) {
		if client == nil {
			return inspector.StreamPlan(stream)
		}
		return inspector.JobPlan(c.ctx, client)
	})
}

func peek(c call) error {
	job, operator := cutExpression(c.argument)
	if operator == "" {
		return c.errorf("needs a job and an operator, as in :peek 1 3; :plan numbers the operators")
	}
	client, err := c.jobNamed(job)
	if err != nil {
		return err
	}
	return c.answer(func() (any, error) { return inspector.Peek(c.ctx, client, operator) })
}

func showState(c call) error {
	job, text := cutExpression(c.argument)
	client, err := c.jobNamed(job)
	if err != nil {
		return err
	}
	var key any
	if strings.ContainsAny(text, "\"`({") {
		if key, err = c.value(text); err != nil {
			return err
		}
	} else if text != "" {
		key = text
	}
	return c.answer(func() (any, error) { return inspector.State(c.ctx, client, key) })
}

// How long a table stays empty before it says why, and how often that is looked into again.
const (
	hintDelay    = 1500 * time.Millisecond
	hintInterval = time.Second
)

// A hint is the latest explanation of a job's empty table.
type hint struct {
	mu      sync.Mutex
	text    string
	looking bool
	next    time.Time
	final   sync.Once
}

// whyEmpty never waits for a job that is running.
func (j *Job) whyEmpty(status display.Status) string {
	h := &j.hint
	switch status.State {
	case engine.JobFailed:
		return ""
	case engine.JobRunning:
	default:
		h.final.Do(func() { h.set(j.glance(), true) })
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if status.State == engine.JobRunning && status.Stats.Elapsed >= hintDelay && !h.looking && time.Now().After(h.next) {
		h.looking = true
		go func() { text := j.glance(); h.set(text, !j.Ended()) }()
	}
	return h.text
}

func (h *hint) set(text string, current bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.looking, h.next = false, time.Now().Add(hintInterval); current {
		h.text = text
	}
}

func (j *Job) glance() string {
	defer j.owner.session.lockInspection()()
	ctx, cancel := context.WithTimeout(context.Background(), 3*methodTime)
	defer cancel()
	var diagnosis *inspect.Diagnosis
	var failed error
	err := j.evaluator.Guard(ctx, j.owner, func() { diagnosis, failed = inspector.Glance(ctx, j.client) })
	if err != nil || failed != nil || len(diagnosis.Findings) == 0 {
		return ""
	}
	f := diagnosis.Findings[0]
	if f.Waiting && j.Ended() { // it was stopped, so there is nothing to wait for
		return f.What
	}
	return strings.TrimSpace(f.What + " " + f.Fix)
}
