package display

import (
	"math"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/runnel-go/runnel/engine"
)

const (
	// MaxLiveRows is the number of rows that a [LiveTable] holds.
	MaxLiveRows = 1000

	// A longer log is picked through less often, but should stay in the processor's cache.
	logBytes       = 768 << 10
	minLog, maxLog = 4, 32 // records for each row

	// A key's entry is its row plus 1, or one of these.
	unseenKey  = 0
	leftOutKey = math.MaxUint16
)

// A LiveTable holds the latest results of a job. A rolling result replaces its
// key's row, and any other adds one.
//
// It runs on the job's own goroutine, so it does as little as it can for each
// record. Copying a whole batch is cheaper than choosing among its records, so
// rolling results go to the end of a log. When that is full or wanted, it is
// read backwards, only until each row has its latest record.
type LiveTable struct {
	kind     engine.ResultKind
	inert    bool
	rowLimit int

	mu      sync.Mutex
	rows    reflect.Value // a slice of records, which may begin with some that have lost their rows
	windows []window      // beside rows, for windowed results
	total   int64         // rows, held or not

	// For rolling results:
	log        reflect.Value // a slice of records
	logKeys    []int32       // beside log: the engine's number for each key
	logPerRow  int
	sparse     bool     // the last batch that was read changed so few rows that the next needs no log
	entries    []uint16 // by key
	seenBelow  int32    // no lower key is unseen
	lastRowKey int32    // no higher key has a row
	updated    []bool   // by row, while the log is read
}

// A window is a start and an end in epoch milliseconds.
type window = [2]int64

// NewLiveTable returns a table that is the one consumer of results.
func NewLiveTable(results *engine.Results) (*LiveTable, error) {
	t := newLiveTable(results, MaxLiveRows)
	if err := results.Watch(t.add); err != nil {
		return nil, err
	}
	return t, nil
}

// newLiveTable takes a limit below leftOutKey.
func newLiveTable(results *engine.Results, rowLimit int) *LiveTable {
	elem := results.ElementType()
	return &LiveTable{
		kind: results.Kind(), inert: isInert(elem), rowLimit: rowLimit,
		rows: reflect.New(reflect.SliceOf(elem)).Elem(), log: reflect.New(reflect.SliceOf(elem)).Elem(),
		logPerRow: max(minLog, min(maxLog, logBytes/rowLimit/int(max(1, elem.Size())))),
	}
}

func (t *LiveTable) add(batch engine.ResultBatch) { t.addFirst(batch, batch.Len()) }

func (t *LiveTable) addFirst(batch engine.ResultBatch, n int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.kind == engine.RollingResults {
		keys := batch.Rows()[:n]
		if t.admit(keys); t.sparse || len(t.logKeys)+n >= t.logPerRow*t.held() {
			t.update(keys, batch.Values())
		} else {
			t.logKeys = append(t.logKeys, keys...)
			reflect.Copy(extend(t.log, n), batch.Values())
		}
		return
	}
	first := max(0, n-t.rowLimit)
	if t.rows.Len()+n > 2*t.rowLimit || n >= t.rowLimit {
		t.keepLast(t.rowLimit - (n - first))
	}
	reflect.Copy(extend(t.rows, n-first), batch.Values().Slice(first, n))
	if t.total += int64(n); t.kind == engine.WindowedResults {
		t.windows = append(t.windows, batch.WindowMillis()[first:n]...)
	}
}

// extend lengthens a slice by n elements and returns them.
func extend(slice reflect.Value, n int) reflect.Value {
	start := slice.Len()
	slice.Grow(n)
	slice.SetLen(start + n)
	return slice.Slice(start, start+n)
}

func (t *LiveTable) keepLast(n int) {
	if drop := t.rows.Len() - n; drop > 0 {
		if n > 0 {
			reflect.Copy(t.rows, t.rows.Slice(drop, drop+n))
		}
		t.rows.SetLen(n)
		t.windows = t.windows[:copy(t.windows, t.windows[min(drop, len(t.windows)):])]
	}
}

// admit gives new keys the rows that are left.
func (t *LiveTable) admit(keys []int32) {
	for last := t.seenBelow - 1; len(keys) >= 4 && (last-keys[0])|(last-keys[1])|(last-keys[2])|(last-keys[3]) >= 0; {
		keys = keys[4:]
	}
	for _, key := range keys {
		if missing := int(key) + 1 - len(t.entries); missing > 0 {
			t.entries = append(t.entries, make([]uint16, missing)...)
		}
		if t.entries[key] == unseenKey {
			t.entries[key] = leftOutKey
			if t.total++; t.total <= int64(t.rowLimit) {
				t.entries[key], t.lastRowKey = uint16(t.total), max(t.lastRowKey, key)
			}
		}
	}
	for int(t.seenBelow) < len(t.entries) && t.entries[t.seenBelow] != unseenKey {
		t.seenBelow++
	}
}

// update gives each row its latest record, from a batch or else from the log, which it empties.
func (t *LiveTable) update(keys []int32, records reflect.Value) {
	extend(t.rows, t.held()-t.rows.Len())
	t.updated = append(t.updated[:0], make([]bool, t.held())...)
	left := t.updateFrom(keys, records, t.held())
	t.sparse = (t.held()-left)*t.logPerRow < len(keys)
	t.updateFrom(t.logKeys, t.log, left)
	t.logKeys = t.logKeys[:0]
	t.log.SetLen(0)
}

// updateFrom takes and returns the number of rows that are not yet updated.
func (t *LiveTable) updateFrom(keys []int32, records reflect.Value, left int) int {
	entries, updated, lastRowKey := t.entries, t.updated, t.lastRowKey
	for i := len(keys) - 1; i >= 0 && left > 0; i-- {
		if keys[i] > lastRowKey {
			continue
		}
		if row := int(entries[keys[i]]) - 1; row < len(updated) && !updated[row] {
			t.rows.Index(row).Set(records.Index(i))
			updated[row] = true
			left--
		}
	}
	return left
}

func (t *LiveTable) held() int { return int(min(t.total, int64(t.rowLimit))) }

// Snapshot implements [Live].
func (t *LiveTable) Snapshot() Snapshot {
	rows := t.copyRows()
	return Snapshot{Rows: rows.records.Len(), LeftOut: rows.leftOut, Growing: t.kind != engine.RollingResults, View: rows.view, Inert: t.inert}
}

func (t *LiveTable) copyRows() heldRows {
	t.mu.Lock()
	defer t.mu.Unlock()
	held := t.held()
	if t.keepLast(held); t.kind == engine.RollingResults {
		t.update(nil, reflect.Value{})
	}
	rows := heldRows{t.kind, reflect.MakeSlice(t.rows.Type(), held, held), slices.Clone(t.windows), t.total - int64(held)}
	reflect.Copy(rows.records, t.rows)
	return rows
}

type heldRows struct {
	kind    engine.ResultKind
	records reflect.Value
	windows []window
	leftOut int64
}

func (h heldRows) view(first, end int) View {
	records := make([]reflect.Value, end-first)
	for i := range records {
		records[i] = h.records.Index(first + i)
	}
	table := recordTable(h.records.Type().Elem(), records)
	if h.kind == engine.WindowedResults {
		table = beside(windowTable(h.windows[first:end]), table)
	}

	skipped, noun := h.leftOut, "earlier row"
	if h.kind == engine.RollingResults {
		skipped, noun = 0, "more key"
	}
	held := h.records.Len()
	if table.Footer = position(first, end, held, skipped, int64(held)+h.leftOut); h.leftOut > 0 {
		table.Footer = strings.TrimPrefix(table.Footer+separator+Count(h.leftOut, noun)+" left out", separator)
	}
	return table
}

func windowTable(windows []window) *Table {
	table := &Table{Columns: []Column{{Name: windowStart, Time: true}, {Name: windowEnd, Time: true}}}
	for _, w := range windows {
		table.Rows = append(table.Rows, formatWindow(w))
	}
	return table
}

func formatWindow(w window) []string {
	return []string{formatEventTime(time.UnixMilli(w[0])), formatEventTime(time.UnixMilli(w[1]))}
}

func formatEventTime(t time.Time) string {
	switch t.UnixMilli() {
	case math.MinInt64:
		return "start of time"
	case math.MaxInt64:
		return "end of time"
	}
	return formatTime(t)
}

// isInert reports whether a copy of a value of type t can be formatted by itself.
func isInert(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map, reflect.Interface:
		return false
	case reflect.Array:
		return !describesItself(t) && isInert(t.Elem())
	case reflect.Struct:
		for f := range t.Fields() {
			if t != timeType && !isInert(f.Type) {
				return false
			}
		}
	}
	return !describesItself(t) || t.PkgPath() == "time"
}
