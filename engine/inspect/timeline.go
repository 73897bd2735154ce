package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/window"
)

// A Timeline is the records that reached one operator, in order of arrival.
// Times are milliseconds since 1970.
type Timeline struct {
	Title    string
	Arrivals []Arrival
	Windows  []Window // in order of start
}

// An Arrival is one record of a [Timeline].
type Arrival struct {
	Input int // the number of the input that it came from
	Text  string
	Time  int64
	Late  bool
	// Watermark is the one that followed it, if HasWatermark is set.
	Watermark    int64
	HasWatermark bool
}

// A Window is a window that some key has had.
type Window struct {
	Start, End int64
	Name       string
	// FiredAfter is how many records had arrived when it first fired; 0 if it has not.
	FiredAfter int
	// AtEnd is set if only the end of the input fired it.
	AtEnd bool
}

// Timeline runs the stream as far as it goes, and returns the timeline of the
// operator where event time matters most: the first that has late records, or
// else the first that goes by event time, or else the last that sees timestamps.
func (d *Debugger) Timeline(ctx context.Context) (*Timeline, error) {
	if err := d.runAll(ctx); err != nil {
		return nil, err
	}
	w := d.timeliest()
	if w == nil {
		return nil, errors.New("the stream has no event time; call AssignTimestampsAndWatermarks first")
	}
	t := &Timeline{Title: fmt.Sprintf("#%d %s", w.number, w.Call())}
	visits := w.visits
	if w.Watermarks { // its records get their time on the way out
		visits = w.departures
	}
	windows := map[flow.Span]*Window{}
	add := func(span flow.Span) *Window {
		if windows[span] == nil {
			windows[span] = &Window{Start: span.Start, End: span.End, Name: d.span(span)}
		}
		return windows[span]
	}
	for i, v := range visits {
		a := Arrival{Input: d.latestInput(v.item), Text: v.item.text, Time: v.item.time, Late: v.late, Watermark: w.sent}
		if i+1 < len(visits) {
			a.Watermark = visits[i+1].watermark
		}
		if a.HasWatermark = a.Watermark != flow.MinTime; a.Time != flow.MinTime {
			t.Arrivals = append(t.Arrivals, a)
		}
		for _, span := range v.windows {
			add(span)
		}
	}
	for _, f := range w.firings {
		if window := add(f.window); window.FiredAfter == 0 {
			window.FiredAfter, window.AtEnd = f.after, w.sent < f.window.Last() && d.Ended() && f.after == len(visits)
		}
	}
	spec, _ := w.Spec.(window.Spec)
	merges := spec.Assigner.Layout == window.Sessions
	for span, window := range windows {
		if usesEventTime(w.Node) && (!merges || window.FiredAfter > 0 || !mergedAway(span, windows)) {
			t.Windows = append(t.Windows, *window)
		}
	}
	slices.SortFunc(t.Windows, func(a, b Window) int { return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(a.End, b.End)) })
	return t, nil
}

// mergedAway reports whether a session has become part of a longer one.
func mergedAway(span flow.Span, windows map[flow.Span]*Window) bool {
	for other := range windows {
		if other != span && other.Start <= span.Start && span.End <= other.End {
			return true
		}
	}
	return false
}

func (d *Debugger) timeliest() *watcher {
	for _, wanted := range []func(*watcher) bool{
		func(w *watcher) bool { return slices.ContainsFunc(w.visits, func(v *visit) bool { return v.late }) },
		func(w *watcher) bool { return usesEventTime(w.Node) },
	} {
		if i := slices.IndexFunc(d.watchers, wanted); i >= 0 {
			return d.watchers[i]
		}
	}
	for _, w := range slices.Backward(d.watchers) {
		if w.Timed {
			return w
		}
	}
	return nil
}

func (d *Debugger) latestInput(it *item) int {
	for len(it.from) > 0 {
		it = d.items[it.from[len(it.from)-1]]
	}
	return it.input
}
