package display

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/runnel-go/runnel/engine"
	"github.com/runnel-go/runnel/engine/host"
)

// MaxChartRows is the number of a job's results that a live chart holds.
const MaxChartRows = 10_000

// A Watcher is a table or chart. If it is of a stream, it is live when it is the
// last expression of a cell.
type Watcher struct {
	results  *engine.Results // nil if the rows are all there already
	still    View            // if results is nil
	chart    plotter         // nil for a table
	history  bool            // a rolling result adds a row instead of replacing one
	duration time.Duration
	rows     int
}

// A plotter makes a chart of rows.
type plotter func(rows heldRows) View

// Watch shows a stream, or the results of CollectAsync, as a live table to which
// [Watcher.For] and [Watcher.Rows] can set an end.
func Watch(stream any) *Watcher {
	return newWatcher("Watch", stream, func(reflect.Type) (plotter, error) { return nil, nil })
}

// For makes the cell wait while the job runs for d, and then stops the job.
func (w *Watcher) For(d time.Duration) *Watcher {
	if w.duration = d; d <= 0 {
		return w.reject("For", fmt.Errorf("the time must be positive, but is %v", d))
	}
	return w
}

// Rows makes the cell wait for the job's first n results, and then stops the job.
func (w *Watcher) Rows(n int) *Watcher {
	if w.rows = n; n <= 0 {
		return w.reject("Rows", fmt.Errorf("the number must be positive, but is %d", n))
	}
	return w
}

// newWatcher starts a stream's job only once plan has accepted its records.
func newWatcher(name string, data any, plan func(record reflect.Type) (plotter, error)) *Watcher {
	w := &Watcher{}
	var record reflect.Type
	var rows heldRows
	stream, isStream := data.(interface {
		CollectAsync() *engine.Results
		ElementType() reflect.Type
		Err() error
	})
	w.results, _ = data.(*engine.Results)
	switch v := reflect.ValueOf(data); {
	case v.Kind() == reflect.Pointer && v.IsNil():
		return w.reject(name, errors.New("the data is nil"))
	case isStream && stream.Err() != nil:
		return w.reject(name, stream.Err())
	case isStream:
		record = stream.ElementType()
	case w.results != nil && w.results.ElementType() == nil:
		return w.reject(name, w.results.Job().Err())
	case w.results != nil:
		record = w.results.ElementType()
	case v.Kind() == reflect.Slice, v.Kind() == reflect.Array:
		rows.records, record = v, v.Type().Elem()
	case v.Kind() == reflect.Map:
		rows.kind, rows.records = engine.RollingResults, entriesOf(v)
		record = rows.records.Type().Elem()
	default:
		return w.reject(name, fmt.Errorf("the data must be a stream, its results, a slice or a map, but is %T", data))
	}

	var err error
	switch w.chart, err = plan(record); {
	case err != nil:
		return w.reject(name, err)
	case isStream:
		w.results = stream.CollectAsync()
	case w.results != nil:
	case w.chart != nil:
		w.still = w.chart(rows)
	default:
		w.still = Of(data)
	}
	return w
}

// entriesOf returns a map as a slice of structs, in order of their keys.
func entriesOf(m reflect.Value) reflect.Value {
	entry := reflect.StructOf([]reflect.StructField{{Name: "Key", Type: m.Type().Key()}, {Name: "Value", Type: m.Type().Elem()}})
	entries := reflect.MakeSlice(reflect.SliceOf(entry), m.Len(), m.Len())
	for i, e := range firstEntries(m, m.Len()) {
		entries.Index(i).Field(0).Set(e.key)
		entries.Index(i).Field(1).Set(e.value)
	}
	return entries
}

// reject fails the cell. Outside a session the error is what the watcher shows.
func (w *Watcher) reject(name string, err error) *Watcher {
	if w.results != nil {
		w.results.Cancel()
	}
	if session := host.Current(); session != nil {
		session.Reject(fmt.Errorf("%s: %s: %w", name, session.Site(), err))
	}
	return &Watcher{still: Text(name + ": " + err.Error())}
}

// Job returns the job whose results are shown, or nil if the data is not a stream.
func (w *Watcher) Job() *engine.JobClient {
	if w == nil || w.results == nil {
		return nil
	}
	return w.results.Job()
}

// view returns what stands for the watcher where it cannot be live.
func (w *Watcher) view() View {
	return cmp.Or[View](w.still, Text("a live view, which is shown when it is the last expression of a cell"))
}

// Start makes the watcher the consumer of its job's results. A session calls it.
func (w *Watcher) Start() (Live, error) {
	rowLimit := MaxLiveRows
	if w.chart != nil {
		rowLimit = MaxChartRows
	}
	table := newLiveTable(w.results, rowLimit)
	if w.history && table.kind == engine.RollingResults {
		table.kind = engine.AppendedResults
	}
	enough, wanted := make(chan struct{}), w.rows
	consume := table.add
	if w.rows > 0 {
		consume = func(batch engine.ResultBatch) {
			if n := min(wanted, batch.Len()); n > 0 {
				table.addFirst(batch, n)
				if wanted -= n; wanted == 0 {
					close(enough)
				}
			}
		}
	}
	if err := w.results.Watch(consume); err != nil {
		return nil, err
	}
	live := watched{table, w.chart, w.rows > 0 || w.duration > 0}
	if live.limited {
		go cancelAfter(w.Job(), w.duration, enough)
	}
	return live, nil
}

func cancelAfter(job *engine.JobClient, d time.Duration, enough <-chan struct{}) {
	var timeUp <-chan time.Time
	if d > 0 {
		timeUp = time.After(d)
	}
	select {
	case <-timeUp:
	case <-enough:
	case <-job.Done():
	}
	job.Cancel()
}

type watched struct {
	table   *LiveTable
	chart   plotter
	limited bool
}

// Limited reports whether a live view will stop its job.
func Limited(live Live) bool {
	w, ok := live.(watched)
	return ok && w.limited
}

// Snapshot gives a chart no rows to scroll through.
func (w watched) Snapshot() Snapshot {
	if w.chart == nil {
		return w.table.Snapshot()
	}
	rows := w.table.copyRows()
	return Snapshot{LeftOut: int64(rows.records.Len()) + rows.leftOut, Inert: w.table.inert, View: func(int, int) View { return w.chart(rows) }}
}
