package interp

import (
	"context"
	"errors"
	"fmt"
	"go/types"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/runnel-go/runnel/display"
	"github.com/runnel-go/runnel/interp/internal/complete"
	"github.com/runnel-go/runnel/interp/internal/eval"
)

// A command is a line of a cell that starts with a colon.
type command struct {
	name      string
	argument  string // as :help shows it; in brackets if optional
	help      string
	takesCode bool // the argument is Go, and may run over several lines
	run       func(c call) error
	complete  func(s *Session, typed string) []Candidate // nil completes the argument as Go
}

// A call is one use of a command.
type call struct {
	*run
	part
	ctx  context.Context
	cell string
}

// commands returns every command, in the order of :help.
func commands() []command {
	return []command{
		{name: "help", help: "list the commands", run: help},
		{name: "doc", argument: "NAME", help: "document a name, such as KeyBy or strings.Fields", run: doc},
		{name: "type", argument: "EXPR", help: "show the type of an expression without running it", takesCode: true, run: typeOf},
		{name: "vars", help: "list the variables", run: vars},
		{name: "time", argument: "[CODE]", help: "run code and time it; alone, time the previous cell", takesCode: true, run: timeCode},
		{name: "jobs", help: "list the jobs", run: listJobs},
		{name: "show", argument: "[JOB]", help: "show a job's table again; the latest job's by default", run: showJob, complete: jobNumbers},
		{name: "cancel", argument: "[JOB]", help: "stop a job; the only one that is running by default", run: cancelJob, complete: jobNumbers},
		{name: "schema", argument: "FILE", help: "print a struct for the records of a CSV or JSON file", run: schema, complete: fileNames},
		{name: "why", argument: "[JOB|STREAM]", help: "explain missing output, and how to fix it", run: why},
		{name: "plan", argument: "[JOB|STREAM]", help: "draw the graph; for a job, with counts, state and load", run: drawPlan},
		{name: "peek", argument: "JOB OPERATOR", help: "sample the records at an operator of :plan", run: peek, complete: jobNumbers},
		{name: "state", argument: "[JOB [KEY]]", help: "show keyed state, open windows and timers", run: showState, complete: jobNumbers},
		{name: "step", argument: "[STREAM] [N|back [N]|until COND]", help: "run one input record at a time", run: step},
		{name: "trace", argument: "[STREAM] [row N|input N|COND]", help: "show what made a row, or what became of an input", run: trace},
		{name: "timeline", argument: "[STREAM]", help: "draw event time against arrival", run: timeline},
		{name: "record", argument: "STREAM [N] [TIME]", help: "record a stream's live sources", run: recordStream},
		{name: "replay", argument: "STREAM", help: "run a stream on the latest recording", run: replay},
		{name: "load", argument: "FILE", help: "run the cells of a script or notebook", run: load, complete: fileNames},
		{name: "save", argument: "[-f] FILE", help: "write the code that has run as a script; -f overwrites", run: save, complete: fileNames},
		{name: "export", argument: "DIR [STREAM]", help: "write the latest job, or a stream, as a Go module", run: exportModule, complete: fileNames},
		{name: "reset", help: "stop every job and forget every declaration", run: reset},
	}
}

func findCommand(name string) *command {
	for _, c := range commands() {
		if c.name == name {
			return &c
		}
	}
	return nil
}

func (c command) usage() string { return strings.TrimSpace(":" + c.name + " " + c.argument) }

func (c call) execute() error {
	command := findCommand(c.command)
	switch {
	case slices.Contains([]string{"q", "quit", "exit"}, c.command):
		return c.errorf("no such command; Ctrl-D leaves the REPL")
	case command == nil:
		return c.errorf("no such command; :help lists them")
	case command.argument == "" && c.argument != "":
		return c.errorf("takes no argument, but has %q", c.argument)
	case command.argument != "" && !strings.HasSuffix(command.argument, "]") && c.argument == "" && c.code == "":
		return c.errorf("needs an argument: %s", command.usage())
	}
	return command.run(c)
}

func (c call) errorf(format string, args ...any) error {
	return fmt.Errorf("%s:%d: :%s: %w", c.cell, c.line, c.command, fmt.Errorf(format, args...))
}

func help(c call) error {
	const widestUsage = 22 // a longer one gets a line of its own
	width := 0
	for _, command := range commands() {
		if len(command.usage()) <= widestUsage {
			width = max(width, len(command.usage()))
		}
	}
	var text strings.Builder
	text.WriteString("Type Go: imports, declarations and statements. A final expression is shown.\n" +
		"The package engine is imported, and env is a local environment. Try:\n\n" +
		"  env.FromData(\"to\", \"be\", \"or\").Map(strings.ToUpper).CollectAsync()\n\n")
	for _, command := range commands() {
		usage := command.usage()
		if len(usage) > width {
			fmt.Fprintln(&text, usage)
			usage = ""
		}
		fmt.Fprintf(&text, "%-*s  %s\n", width, usage, command.help)
	}
	c.show(display.Text(text.String()))
	return nil
}

func doc(c call) error {
	text, err := complete.Doc(c.session.evaluator, c.argument)
	if err != nil && strings.Contains(c.argument, "(") { // the end of a chain of calls
		if text = c.session.Inspect(c.argument, len(c.argument)); text != "" {
			err = nil
		}
	}
	if err != nil {
		return c.errorf("%w", err)
	}
	c.show(display.Text(text))
	return nil
}

// analysedName is what the errors of an analysis call its source.
var analysedName = regexp.MustCompile(`(?m)^input:`)

func typeOf(c call) error {
	analysis := c.session.evaluator.Analyse(c.placed())
	var value types.TypeAndValue
	if analysis.Last != nil {
		value = analysis.Info.Types[analysis.Last]
	}
	switch {
	case value.IsType():
		c.show(display.Text(complete.TypeString(value.Type.Underlying())))
	case analysis.Err != nil:
		return errors.New(analysedName.ReplaceAllLiteralString(analysis.Err.Error(), c.cell+":"))
	case value.Type == nil:
		return c.errorf("%s is not an expression", c.argument)
	case value.IsVoid():
		c.show(display.Text("no value"))
	default:
		c.show(display.Text(complete.TypeString(types.Default(value.Type))))
	}
	return nil
}

func vars(c call) error {
	const valueWidth = 60
	table := &display.Table{Columns: []display.Column{{Name: "name"}, {Name: "type"}, {Name: "value"}}}
	err := c.guard(c.ctx, func() {
		for _, v := range c.session.evaluator.Vars() {
			value, _, _ := strings.Cut(display.Format(v.Value), "\n")
			table.Rows = append(table.Rows, []string{v.Name, v.Type, display.Truncate(value, valueWidth)})
		}
	})
	if err == nil {
		c.show(table)
	}
	return err
}

func timeCode(c call) error {
	elapsed := c.session.elapsed
	if c.code != "" {
		start := time.Now()
		if err := c.evaluate(c.ctx, c.cell, c.part); err != nil {
			return err
		}
		elapsed = time.Since(start)
	}
	c.show(display.Text("took " + display.Duration(elapsed)))
	return nil
}

func reset(c call) error {
	s := c.session
	stop(s.Jobs())
	s.releaseEndedJobs()
	s.debugging.forget()
	s.evaluator.Discard()
	s.recorded = nil
	clear(s.rerun)
	clear(s.replaced)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.jobs, s.pendingSinks, s.last, s.evaluator = nil, nil, 0, eval.New(s.options.Compile)
	return nil
}

func listJobs(c call) error {
	jobs := c.session.Jobs()
	if len(jobs) == 0 {
		c.show(display.Text("no jobs"))
		return nil
	}
	table := &display.Table{Columns: []display.Column{
		{Name: "job", Numeric: true}, {Name: "name"}, {Name: "state"}, {Name: "time"},
		{Name: "read", Numeric: true}, {Name: "dropped", Numeric: true}, {Name: "state size", Numeric: true}, {Name: "functions"},
	}}
	stateSizes := c.describeStateSizes(jobs)
	for i, job := range jobs {
		status := job.status()
		stats := status.Stats
		table.Rows = append(table.Rows, []string{
			strconv.Itoa(job.ID), job.client.Name(), status.StateName(), display.Duration(stats.Elapsed),
			strconv.FormatInt(stats.Read, 10), strconv.FormatInt(stats.Late+stats.InGap+stats.Unfired, 10), stateSizes[i], stats.Mode,
		})
	}
	c.show(table)
	return nil
}

func showJob(c call) error {
	job, err := c.job(c.session.Jobs(), true)
	if err != nil {
		return err
	}
	return c.watch(c.ctx, job)
}

func cancelJob(c call) error {
	var running []*Job
	for _, job := range c.session.Jobs() {
		if !job.Ended() {
			running = append(running, job)
		}
	}
	job, err := c.job(running, len(running) == 1)
	if err != nil {
		return err
	}
	if job.Ended() {
		c.note(fmt.Sprintf("job %d has already ended", job.ID))
		return nil
	}
	stop([]*Job{job})
	if !job.watched.Load() { // or else its table says so
		c.note(fmt.Sprintf("job %d %s", job.ID, job.status().StateName()))
	}
	return nil
}

// job returns the job that the argument names. Without one it returns the last of defaults, if it may.
func (c call) job(defaults []*Job, mayDefault bool) (*Job, error) {
	switch {
	case c.argument != "":
	case len(defaults) == 0:
		return nil, c.errorf("no job is running")
	case mayDefault:
		return defaults[len(defaults)-1], nil
	default:
		return nil, c.errorf("several jobs are running; give a number from :jobs")
	}
	for _, job := range c.session.Jobs() {
		if strconv.Itoa(job.ID) == c.argument {
			return job, nil
		}
	}
	return nil, c.errorf("no job %s; :jobs lists them", c.argument)
}
