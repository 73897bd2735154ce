package job

import (
	"iter"
	"reflect"
	"slices"

	"github.com/runnel-go/runnel/engine/internal/column"
	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/footprint"
	"github.com/runnel-go/runnel/engine/internal/keys"
)

const (
	// SampleEntries is how many entries of each subtask are kept of state that is too large to keep whole.
	SampleEntries = 64
	// SampleRecords is how many of the latest records of an entry are kept. The others are only counted.
	SampleRecords = 3
)

var (
	entryBytes  = int64(reflect.TypeFor[flow.Held]().Size())
	recordBytes = int64(reflect.TypeFor[reflect.Value]().Size())
)

// A FinalState stands in for a stateful operator of a released job.
type FinalState struct {
	// Truncated is set if some entries were released.
	Truncated bool

	holdings flow.Holdings
	entries  []flow.Held
}

// Process implements [flow.Operator]. A released job has no input.
func (*FinalState) Process(int, *flow.Batch) {}

// Finish implements [flow.Operator].
func (*FinalState) Finish() {}

// Holdings implements [flow.Inspectable]. It counts released entries too.
func (s *FinalState) Holdings() flow.Holdings { return s.holdings }

// Held implements [flow.Inspectable].
func (s *FinalState) Held(key column.Column) iter.Seq[flow.Held] {
	if key.Type == nil {
		return slices.Values(s.entries)
	}
	return func(yield func(flow.Held) bool) {
		matches := newKeyMatcher(key)
		for _, entry := range s.entries {
			if entry.Key.IsValid() && matches(entry.Key) && !yield(entry) {
				return
			}
		}
	}
}

// newKeyMatcher compares with the one key in a column as keyed operators do.
func newKeyMatcher(key column.Column) func(other reflect.Value) bool {
	hasher, _ := keys.HasherFor(key.Type.Reflect) // KeyBy has accepted the type
	table, hashes, candidate := keys.NewTable(key.Type.Reflect), make([]uint64, 1), column.New(key.Type.Reflect, 1)
	if hasher.Hash(hashes, key) == nil {
		table.Lookup(nil, key, hashes, column.Identity(1))
	}
	return func(other reflect.Value) bool {
		candidate.Set(0, other)
		return len(slices.Collect(table.Select(candidate))) > 0
	}
}

// copyState replaces the operator of each stage with a copy of its state, or with
// nil if it has none. It returns the size of the copies, which is at most budget.
func copyState(stages []*stage, budget int64) (usedBytes int64) {
	for _, st := range stages {
		op, ok := st.operator.(flow.Inspectable)
		st.operator = nil
		if !ok {
			continue
		}
		state, bytes := newFinalState(op, budget-usedBytes)
		st.operator, usedBytes = state, usedBytes+bytes
	}
	return usedBytes
}

// newFinalState copies all of an operator's entries, or else a sample, or else none.
func newFinalState(op flow.Inspectable, budget int64) (state *FinalState, bytes int64) {
	defer func() {
		if recover() != nil { // a job that was stopped in the middle of a batch may have left op inconsistent
			state, bytes = &FinalState{Truncated: true}, 0
		}
	}()
	h := op.Holdings()
	state = &FinalState{holdings: h}
	if earlier, ok := op.(*FinalState); ok {
		state.Truncated = earlier.Truncated
	}
	limit := int(max(0, budget) / entryBytes)
	switch {
	case int64(h.Records)*recordBytes > budget: // Held would list them all
		state.Truncated = true
		return state, 0
	case max(h.Keys, h.Windows) > limit:
		limit = SampleEntries
	}
	for entry := range op.Held(column.Column{}) {
		if len(state.entries) == limit {
			state.Truncated = true
			break
		}
		state.entries = append(state.entries, copyEntry(entry))
	}
	for _, count := range []int{len(state.entries), SampleEntries} {
		state.truncate(count)
		size := footprint.Measure(state.entries)
		if !size.Exceeds(budget) {
			return state, size.Bytes
		}
	}
	state.truncate(0)
	return state, 0
}

func (s *FinalState) truncate(count int) {
	if count < len(s.entries) {
		s.entries, s.Truncated = append([]flow.Held(nil), s.entries[:count]...), true
	}
}

// copyEntry returns an entry whose values do not point into the operator's tables.
func copyEntry(entry flow.Held) flow.Held {
	entry.Key, entry.Value = copyValue(entry.Key), copyValue(entry.Value)
	for input, records := range entry.Records {
		entry.Records[input] = make([]reflect.Value, len(records))
		for i := max(0, len(records)-SampleRecords); i < len(records); i++ {
			entry.Records[input][i] = copyValue(records[i])
		}
	}
	for clock, times := range entry.Timers {
		entry.Timers[clock] = slices.Clone(times)
	}
	return entry
}

func copyValue(v reflect.Value) reflect.Value {
	if !v.IsValid() {
		return v
	}
	copied := reflect.New(v.Type()).Elem()
	copied.Set(v)
	return copied
}

// A releasedRecord stands in for a sample record or key that was too large to keep.
type releasedRecord struct{}

func (releasedRecord) String() string { return "(released)" }

// releaseRecords keeps the counts and times of the evidence, and none of its values.
func releaseRecords(e *flow.Evidence) {
	placeholder := reflect.TypeFor[releasedRecord]()
	for input := range e.First {
		first := &e.First[input]
		first.Values, first.Keys = column.New(placeholder, first.Len), column.New(placeholder, first.Len)
	}
	e.Keys = column.New(placeholder, len(e.KeyHashes))
	e.Earliest.Record, e.Leap.Record, e.Late.Worst.Record = releasedRecord{}, releasedRecord{}, releasedRecord{}
}
