package window

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/operator"
)

// A watchedStore tells the subtask's watcher which records each window gets and fires with.
type watchedStore struct {
	store
	spec *Spec
	sub  *flow.Subtask

	folded  map[int32][]int  // by cell, if the store folds its records
	origins operator.Origins // if it lists them
}

// watched makes the stores of a subtask that has a watcher report to it.
func watched(spec *Spec, s *flow.Subtask, newStore func() store) func() store {
	if s.Watcher == nil {
		return newStore
	}
	return func() store {
		return &watchedStore{store: newStore(), spec: spec, sub: s, folded: map[int32][]int{}}
	}
}

func unwatched(s store) store {
	if w, ok := s.(*watchedStore); ok {
		return w.store
	}
	return s
}

func (w *watchedStore) add(a addition) {
	w.store.add(a)
	record := w.sub.Watcher.InHand()
	for i, cell := range a.cells {
		if lists, ok := w.store.(*listStore); ok {
			w.origins.Store(a.input, lists.positions[0][i], record)
		} else {
			w.folded[cell] = append(w.folded[cell], record)
		}
		w.sub.Watcher.Entered(a.spanOf(cell))
	}
}

func (w *watchedStore) merge(cell, other int32) {
	w.store.merge(cell, other)
	w.folded[cell] = slices.Concat(w.folded[cell], w.folded[other])
	slices.Sort(w.folded[cell])
}

func (w *watchedStore) clear(cell int32) {
	w.store.clear(cell)
	delete(w.folded, cell)
}

func (w *watchedStore) reset() {
	w.store.reset()
	clear(w.folded)
}

func (w *watchedStore) fire(f *firing) {
	records := w.folded[f.cells[0]]
	if lists, ok := w.store.(*listStore); ok {
		for input, l := range lists.inputs {
			for _, p := range l.appendPositions(nil, f.cells[0]) {
				records = append(records, w.origins[input][p])
			}
		}
		if slices.Sort(records); lists.pairs != nil {
			lists.pairs.Origins = &w.origins
		}
	}
	var key reflect.Value
	if f.Keys.Type != nil {
		key = f.Keys.Value(int(f.Slots[0]))
	}
	w.sub.Watcher.Fired(key, f.Spans[0], w.cause(f, slices.Contains(records, w.sub.Watcher.InHand())), records)
	w.store.fire(f)
}

// cause says why a window fires. Fresh is set if it has just taken a record.
func (w *watchedStore) cause(f *firing, fresh bool) string {
	trigger, watermark := w.spec.Trigger, f.Watermarks[0]
	switch {
	case trigger.Rule == Count:
		return fmt.Sprintf("its count of %d was reached", trigger.N)
	case trigger.Rule == Custom:
		return "its trigger said so"
	case watermark == flow.MaxTime || w.spec.Assigner.Layout == Partition:
		return "the input ended"
	case trigger.Rule == Continuous && (trigger.Clock == flow.ProcessingTime || watermark < f.Spans[0].Last()):
		return "its trigger's interval passed"
	case trigger.Clock == flow.ProcessingTime:
		return "the clock reached its end"
	case fresh && f.Spans[0].Last() <= w.sub.Watermark:
		return "a late record came within the allowed lateness"
	}
	return "the watermark reached its end"
}
