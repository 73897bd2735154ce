package inspect

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/runnel-go/runnel/engine"
	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/inside"
	"github.com/runnel-go/runnel/engine/internal/job"
	"github.com/runnel-go/runnel/engine/internal/plan"
	"github.com/runnel-go/runnel/engine/internal/record"
	"github.com/runnel-go/runnel/engine/internal/tape"
)

// The bounds of a [Debugger].
const (
	MaxInputs = 10_000  // records that it reads from bounded sources
	MaxEvents = 500_000 // that it keeps, such as a record received or a window fired
)

// ErrNotRecorded is the error of debugging a live source of which there is no recording.
var ErrNotRecorded = errors.New("it is a live source, so it has to be recorded first")

// A Debugger runs a stream one input record at a time, at parallelism 1 and on
// the clock of its recording, and keeps all that happens. So looking back runs
// nothing again: the stream's functions see each record once. It has no sinks.
// A Debugger is not safe for concurrent use.
type Debugger struct {
	*journal
	job     *job.Job
	sources map[*tape.Track]int // operator numbers
	total   int                 // input records

	// Recording is the one that stands in for live sources, if there are any.
	Recording *engine.Recording
	// Cut is set if a bounded source has more records than [MaxInputs].
	Cut bool
	// Err is why the run cannot go on, if a function has failed or a bound has been reached.
	Err error
}

// A Step is all that follows from one input record, watermark, move of the clock or end of input.
type Step struct {
	Number int // from 1
	Title  string
	Events []Event
}

// An Event is one thing that an operator did.
type Event struct {
	Operator int // its number in the plan
	Title    string
	Kind     EventKind
	Text     string
	// Value is the record, if the event is about one.
	Value any
}

// An EventKind is a kind of event, as a word.
type EventKind string

// The kinds of event.
const (
	Read      EventKind = "read"
	Received  EventKind = "in"
	Emitted   EventKind = "out"
	Row       EventKind = "row"
	Dropped   EventKind = "dropped"
	Entered   EventKind = "window"
	Refused   EventKind = "refused"
	Fired     EventKind = "fired"
	Rang      EventKind = "timer"
	Changed   EventKind = "state"
	Watermark EventKind = "watermark"
	Failure   EventKind = "failed"
)

// Debug starts a debugger, which has to be closed. It reads bounded sources
// afresh, takes what manual ones have been fed so far, and takes live ones from
// the first of the recordings that has them all.
func (in Inspector) Debug(ctx context.Context, stream engine.Stream, recordings ...*engine.Recording) (*Debugger, error) {
	p, err := inside.Stream(stream)
	if err != nil {
		return nil, err
	}
	d := &Debugger{journal: &journal{Inspector: in}, sources: map[*tape.Track]int{}}
	tracks, err := d.gather(ctx, p.Edges, recordings)
	if err != nil {
		return nil, err
	}
	edges := plan.Rewrite(p.Edges, func(n, copied *plan.Node) {
		w := d.watch(n)
		if copied.Serial = true; n.Source == nil {
			copied.Spec = w
			return
		}
		track := tracks[n]
		if track.Stepped = true; d.sources[track] == 0 {
			d.sources[track], d.total = w.number, d.total+track.Records()
		}
		copied.Source = track
	})
	for i := range edges {
		edges[i].Partition = plan.Forward
	}
	end := &plan.Node{Op: "result", Inputs: edges, Spec: consumer(d.addRow), Identical: edges[0].From.Identical}
	d.job = job.New([]*plan.Node{end}, job.Config{Parallelism: 1, BatchSize: 1, WatermarkInterval: p.Config.WatermarkInterval}, inside.Runner())
	if err := d.job.Err(); err != nil {
		return nil, err
	}
	for i, n := range d.job.Nodes {
		if n.Source != nil {
			d.watchers[i].attach(d.job.Subtasks(n)[0])
		}
	}
	d.job.Start(d.job)
	return d, nil
}

// gather returns a track of its own for each source. Those of bounded ones come first, as in a job.
func (d *Debugger) gather(ctx context.Context, edges []plan.Input, recordings []*engine.Recording) (map[*plan.Node]*tape.Track, error) {
	tracks, copies := map[*plan.Node]*tape.Track{}, map[*tape.Track]*tape.Track{}
	var bounded, live []*plan.Node
	for _, n := range record.Sources(edges, func(*plan.Node) bool { return true }) {
		switch track, taped := n.Source.(*tape.Track); {
		case taped:
			if copies[track] == nil {
				copies[track] = track.Copy()
			}
			tracks[n] = copies[track]
		case n.Extent == plan.Bounded:
			bounded = append(bounded, n)
		default:
			live = append(live, n)
		}
	}
	if len(live) > 0 {
		at := slices.IndexFunc(recordings, func(r *engine.Recording) bool {
			return !slices.ContainsFunc(live, func(n *plan.Node) bool {
				track, _ := inside.Recording(r).Track(n, false) // an ambiguous one counts as missing
				if track != nil {
					tracks[n] = track.Copy()
				}
				return track == nil
			})
		})
		if at < 0 {
			return nil, fmt.Errorf("%s: %w", live[0].Label(), ErrNotRecorded)
		}
		d.Recording = recordings[at]
	}
	if len(bounded) == 0 {
		return tracks, nil
	}
	var recorded *record.Recording
	var err error
	runner := inside.Runner()
	inside.Wait(ctx, func(ctx context.Context) { recorded, err = record.Run(ctx, bounded, MaxInputs, runner) })
	if err != nil || ctx.Err() != nil {
		return nil, errors.Join(err, ctx.Err())
	}
	for i, n := range bounded {
		tracks[n] = recorded.Tracks[i]
		tracks[n].GoFirst()
		d.Cut = d.Cut || !tracks[n].Ended()
	}
	return tracks, nil
}

// Close stops the debugger's job. What it has kept can still be read.
func (d *Debugger) Close() {
	d.job.Cancel()
	<-d.job.Done()
}

// Inputs returns the number of input records that there are to step through.
func (d *Debugger) Inputs() int { return d.total }

// InputTypes returns the types of the sources' records.
func (d *Debugger) InputTypes() (types []reflect.Type) {
	for _, w := range d.watchers {
		if w.Source != nil && !slices.Contains(types, w.Elem) {
			types = append(types, w.Elem)
		}
	}
	return types
}

// Ended reports whether every source has reached its end.
func (d *Debugger) Ended() bool { return d.job.Ended() && d.job.Err() == nil }

// Step returns the step of that number, running the stream up to it if need be.
// It returns nil if there are not that many. If ctx ends, so does the run.
func (d *Debugger) Step(ctx context.Context, number int) *Step {
	if number > len(d.steps) {
		inside.Wait(ctx, func(ctx context.Context) {
			for number > len(d.steps) && d.advance(ctx) {
			}
		})
	}
	if number < 1 || number > len(d.steps) {
		return nil
	}
	return d.steps[number-1]
}

// Steps returns how many steps have been run.
func (d *Debugger) Steps() int { return len(d.steps) }

// advance plays one entry, or moves the clock towards it, and reports whether there may be more.
func (d *Debugger) advance(ctx context.Context) bool {
	player := d.job.Player()
	entry, track, ok := player.Next()
	if !ok || d.Err != nil || d.job.Ended() {
		return false
	}
	var err error
	var heading string
	if before := player.Now(); entry.Clock > before {
		err = player.Hop(ctx, entry.Clock)
	} else if err = player.Play(ctx, 1); err == nil {
		_, err = player.Job().Settle(ctx)
		heading = d.heading(entry, d.watchers[d.sources[track]-1])
	}
	if ctx.Err() != nil {
		d.Close()
		d.Err = errors.New("the run was interrupted")
		return false
	}
	if errors.Is(err, tape.ErrJobEnded) {
		d.Err = d.job.Err()
	}
	if heading == "" && len(d.events) == 0 && d.Err == nil {
		return true // the clock has moved, and nothing came of it
	}
	if heading == "" {
		heading = "the clock reaches " + dated(player.Now())
	}
	if d.Err != nil {
		d.events = append(d.events, Event{Operator: len(d.watchers) + 1, Kind: Failure, Text: d.Err.Error()})
	}
	d.finishStep(heading)
	return true
}

func (d *Debugger) heading(e tape.Entry, source *watcher) string {
	switch e.Kind {
	case tape.Record:
		return fmt.Sprintf("input %s of %s", number(len(d.inputs)), number(d.total))
	case tape.Watermark:
		return source.title + " sends a watermark"
	case tape.Idle:
		return source.title + " goes idle"
	case tape.End:
		return source.title + " ends"
	}
	return ""
}

// runAll runs the stream as far as it goes.
func (d *Debugger) runAll(ctx context.Context) error {
	d.Step(ctx, flow.MaxTime>>32)
	return ctx.Err()
}

// Bound says where the run stops short of the stream's end, or is empty if it does not.
func (d *Debugger) Bound() string {
	switch {
	case d.Err != nil:
		return fmt.Sprintf("The run stopped at input %s: %v", number(len(d.inputs)), d.Err)
	case d.Cut:
		return fmt.Sprintf("Only the first %s records of bounded input are read, so windows that are open then stay open.", number(MaxInputs))
	case !d.Ended():
		return fmt.Sprintf("The input goes on after these %s, so windows that are open then stay open.", counted(d.total, "record"))
	}
	return ""
}
