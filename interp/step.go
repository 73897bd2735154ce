package interp

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/runnel-go/runnel/display"
	"github.com/runnel-go/runnel/engine"
	"github.com/runnel-go/runnel/engine/inspect"
)

const (
	recordTime     = 5 * time.Second // unless :record is given another
	keptRecordings = 8
	listedRecords  = 15
)

// debugging is what :step, :trace, :timeline and :record remember.
type debugging struct {
	*inspect.Debugger // nil until a stream has been named
	stream            engine.Stream
	at                int                 // the step that was shown last
	recordings        []*engine.Recording // the latest first
}

func (d *debugging) close() {
	if d.Debugger != nil {
		d.Close()
	}
	d.Debugger, d.stream, d.at = nil, nil, 0
}

func (d *debugging) forget() {
	d.close()
	d.recordings = nil
}

// A debugOwner sends what the debugger's job prints to whichever cell is stepping it.
type debugOwner struct{ *run }

func (o debugOwner) Stdout() io.Writer { return toLatest{o.session, Output.Stdout} }
func (o debugOwner) Stderr() io.Writer { return toLatest{o.session, Output.Stderr} }

func (c call) stream(text string) (engine.Stream, error) {
	_, stream, err := c.subject(text)
	if err == nil && stream == nil {
		err = c.errorf("needs a stream, but %s is a job", text)
	}
	return stream, err
}

// debug starts on the stream that the argument begins with, if it does, and returns the rest.
func (c call) debug(words ...string) (d *debugging, rest string, err error) {
	d = &c.session.debugging
	first, rest := cutExpression(c.argument)
	if _, err := strconv.Atoi(first); err == nil || first == "" || slices.Contains(words, first) || c.isCondition(first) {
		if d.Debugger == nil {
			return nil, "", c.errorf("name a stream first, as in :%s counts", c.command)
		}
		return d, c.argument, nil
	}
	stream, err := c.stream(first)
	if err != nil {
		return nil, "", err
	}
	d.close()
	if err = c.startDebugger(stream); errors.Is(err, inspect.ErrNotRecorded) {
		if err = c.record(stream, inspect.MaxInputs, recordTime); err == nil {
			err = c.startDebugger(stream)
		}
	} else if err == nil && d.Recording != nil {
		c.show(display.Note(fmt.Sprintf("using the %v; :record takes a new one", d.Recording)))
	}
	return d, rest, err
}

func (c call) startDebugger(stream engine.Stream) error {
	d := &c.session.debugging
	var debugger *inspect.Debugger
	var failed error
	if err := c.session.evaluator.Guard(c.ctx, debugOwner{c.run}, func() { debugger, failed = inspector.Debug(c.ctx, stream, d.recordings...) }); err != nil {
		return err
	}
	if failed != nil {
		return c.errorf("%w", failed)
	}
	d.Debugger, d.stream = debugger, stream
	return nil
}

func (c call) record(stream engine.Stream, limit int, d time.Duration) error {
	recorder := stream.(interface {
		Record(int, time.Duration) (*engine.Recording, error)
	})
	c.show(display.Note(fmt.Sprintf("recording up to %s, for up to %v", display.Count(int64(limit), "record"), d)))
	var recording *engine.Recording
	var failed error
	if err := c.guard(c.ctx, func() { recording, failed = recorder.Record(limit, d) }); err != nil {
		return err
	}
	if failed == nil && recording.Len() == 0 {
		failed = fmt.Errorf("no record came in %v; :record STREAM 1m waits longer", d)
	}
	if failed != nil {
		return c.errorf("%w", failed)
	}
	kept := &c.session.debugging.recordings
	*kept = slices.Insert((*kept)[:min(len(*kept), keptRecordings-1)], 0, recording)
	c.show(display.Note(recording.String()))
	return nil
}

func recordStream(c call) error {
	text, bounds := cutExpression(c.argument)
	if text == "" {
		return c.errorf("needs a stream, as in :record clicks 500 30s")
	}
	limit, d := inspect.MaxInputs, recordTime
	for word := range strings.FieldsSeq(bounds) {
		if n, err := strconv.Atoi(word); err == nil {
			limit = n
		} else if d, err = time.ParseDuration(word); err != nil {
			return c.errorf("%s is neither a number of records nor a time such as 30s", word)
		}
	}
	stream, err := c.stream(text)
	if err == nil {
		err = c.record(stream, limit, d)
	}
	return err
}

func replay(c call) error {
	recordings := c.session.debugging.recordings
	if len(recordings) == 0 {
		return c.errorf("nothing has been recorded; use :record %s first", c.argument)
	}
	stream, err := c.stream(c.argument)
	if err != nil {
		return err
	}
	var results *engine.Results
	if err := c.guard(c.ctx, func() { results = recordings[0].Replay(stream).CollectAsync() }); err != nil {
		return err
	}
	return c.present(c.ctx, []any{results})
}

func step(c call) error {
	d, rest, err := c.debug("back", "until")
	if err != nil {
		return err
	}
	word, condition, _ := strings.Cut(rest, " ")
	if word == "until" {
		return c.stepUntil(d, strings.TrimSpace(condition))
	}
	count, sign := rest, 1
	if word == "back" {
		count, sign = strings.TrimSpace(condition), -1
	}
	n := 1
	if count != "" {
		if n, err = strconv.Atoi(count); err != nil || n < 1 || n > 1e9 {
			return c.errorf("takes a number of steps, back or until, but has %q", rest)
		}
	}
	if sign < 0 && d.at <= 1 {
		return c.errorf("there is no earlier step")
	}
	return c.showStep(d, max(1, d.at+sign*n))
}

// showStep shows that step, or the last if there are fewer.
func (c call) showStep(d *debugging, number int) error {
	past, first := d.Step(c.ctx, number) == nil, d.at == 0
	if c.ctx.Err() != nil {
		return ErrInterrupted
	}
	if number = min(number, d.Steps()); number > 0 && (number != d.at || !past) {
		c.show(display.Inspection(d.Step(c.ctx, number)))
	}
	if d.at = number; past {
		c.show(display.Note(strings.TrimSpace("There are no more steps. " + d.Bound())))
	} else if first {
		c.show(display.Note("next: :step · :step 10 · :step back · :step until fire, late, row, end, or a condition on in or out"))
	}
	return nil
}

func (c call) stepUntil(d *debugging, text string) error {
	var holds func(inspect.Event) bool
	switch kind, named := map[string]inspect.EventKind{"fire": inspect.Fired, "late": inspect.Refused, "row": inspect.Row, "timer": inspect.Rang, "drop": inspect.Dropped}[text]; {
	case text == "end":
		return c.showStep(d, 1e9)
	case named:
		holds = func(e inspect.Event) bool {
			return e.Kind == kind || kind == inspect.Dropped && e.Kind == inspect.Refused
		}
	default:
		kind, test, err := c.condition(d, text)
		if err != nil {
			return err
		}
		holds = func(e inspect.Event) bool { return e.Kind == kind && test(e.Value) }
	}
	number, found := d.at, false
	for !found {
		next := d.Step(c.ctx, number+1)
		if next == nil {
			break
		}
		number++
		if err := c.guard(c.ctx, func() { found = slices.ContainsFunc(next.Events, holds) }); err != nil {
			return err
		}
	}
	if found || c.ctx.Err() != nil {
		return c.showStep(d, number)
	}
	c.show(display.Note(strings.TrimSpace(fmt.Sprintf("That does not happen in the %s after step %d. %s", display.Count(int64(number-d.at), "step"), d.at, d.Bound()))))
	return nil
}

func trace(c call) error {
	d, rest, err := c.debug("row", "input")
	if err != nil {
		return err
	}
	inputs, rows, err := d.Records(c.ctx)
	if err != nil {
		return ErrInterrupted
	}
	word, count, _ := strings.Cut(rest, " ")
	number, err := strconv.Atoi(strings.TrimSpace(count))
	switch {
	case rest == "":
		c.show(display.Group{numbered("input", inputs), numbered("row", rows), display.Note("next: :trace row N · :trace input N · or a condition on in or out")})
		return c.showBound(d, nil)
	case word == "row" || word == "input":
		if err != nil {
			return c.errorf("needs a number after %s; :trace alone lists them", word)
		}
	default:
		kind, test, err := c.condition(d, rest)
		if err != nil {
			return err
		}
		records := inputs
		if word = "input"; kind == inspect.Row {
			word, records = "row", rows
		}
		if err := c.guard(c.ctx, func() { records = slices.DeleteFunc(records, func(r inspect.Numbered) bool { return !test(r.Value) }) }); err != nil {
			return err
		}
		if len(records) == 0 {
			return c.errorf("%s", strings.TrimSpace(fmt.Sprintf("no %s meets that condition. %s", word, d.Bound())))
		}
		if number = records[0].Number; len(records) > 1 {
			c.show(display.Note(fmt.Sprintf("%s match; this is the first, and the next is %s %d", display.Count(int64(len(records)), word), word, records[1].Number)))
		}
	}
	return c.showBound(d, c.answer(func() (any, error) {
		if word == "row" {
			return d.Origins(c.ctx, number)
		}
		return d.Fate(c.ctx, number)
	}))
}

func numbered(noun string, records []inspect.Numbered) *display.Table {
	table := &display.Table{Columns: []display.Column{{Name: noun, Numeric: true}, {Name: "record"}}}
	for _, r := range records[:min(len(records), listedRecords)] {
		table.Rows = append(table.Rows, []string{strconv.Itoa(r.Number), r.Text})
	}
	if len(records) > listedRecords {
		table.Footer = fmt.Sprintf("the first %d of %s", listedRecords, display.Count(int64(len(records)), noun))
	}
	return table
}

// showBound says where the run stopped short, unless the command has failed with err.
func (c call) showBound(d *debugging, err error) error {
	if bound := d.Bound(); bound != "" && err == nil {
		c.show(display.Note(bound))
	}
	return err
}

func timeline(c call) error {
	d, rest, err := c.debug()
	if err != nil {
		return err
	}
	if rest != "" {
		return c.errorf("takes only a stream, but has %q", rest)
	}
	d.Step(c.ctx, 1e9) // outside the guard, which an interrupt would leave at once
	return c.showBound(d, c.answer(func() (any, error) { return d.Timeline(c.ctx) }))
}
