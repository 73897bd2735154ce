package display

import (
	"reflect"

	"github.com/runnel-go/runnel/engine"
)

// A Live follows a running job. A front end asks it for a snapshot whenever it
// wants to paint, so the job never waits for painting.
type Live interface {
	Snapshot() Snapshot
}

// A Snapshot is what a [Live] held at one moment. Nothing in it has been formatted yet.
type Snapshot struct {
	Rows    int   // that can be viewed
	LeftOut int64 // rows beyond those
	Growing bool  // new rows come last, so the end is the part to show

	// View formats the rows from first up to end.
	View func(first, end int) View
	// Inert is set if View neither calls the user's methods nor reads memory that others can change.
	Inert bool
}

// A Viewport chooses the rows to show. The zero Viewport shows all.
type Viewport struct {
	Rows     int // at most this many, if not 0
	Scrolled bool
	First    int // if Scrolled
}

// Range returns the rows that a viewport shows.
func (s Snapshot) Range(v Viewport) (first, end int) {
	if v.Rows == 0 || v.Rows >= s.Rows {
		return 0, s.Rows
	}
	switch last := s.Rows - v.Rows; {
	case v.Scrolled:
		first = max(0, min(v.First, last))
	case s.Growing:
		first = last
	}
	return first, first + v.Rows
}

// A Frame is one picture of a job.
type Frame struct {
	Body   View
	Status Status
}

// Lines implements [View].
func (f Frame) Lines(l Layout) []string { return Group{f.Body, f.Status}.Lines(l) }

// Accumulators is the live view of a job's accumulators.
type Accumulators struct{ Job *engine.JobClient }

// Snapshot implements [Live].
func (a Accumulators) Snapshot() Snapshot {
	results := a.Job.Accumulators()
	return Snapshot{Rows: len(results), View: func(first, end int) View {
		if end-first == len(results) {
			return accumulatorView(results)
		}
		return accumulatorTable(results, first, end)
	}}
}

func accumulatorTable(results map[string]any, first, end int) *Table {
	if len(results) == 0 {
		return &Table{}
	}
	table := entryTable(reflect.TypeOf(results), firstEntries(reflect.ValueOf(results), end)[first:])
	table.Columns[0].Name = "accumulator"
	table.Footer = position(first, end, len(results), 0, int64(len(results)))
	return table
}

// position says which rows are shown, unless all that are held are. Skipped rows come before those.
func position(first, end, held int, skipped, total int64) string {
	if end-first == held {
		return ""
	}
	return "rows " + grouped(skipped+int64(first)+1) + "–" + grouped(skipped+int64(end)) + " of " + grouped(total)
}
