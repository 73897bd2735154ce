// Package accum holds a job's accumulators.
//
// User code updates an accumulator without a lock, on the goroutine that owns
// it. That goroutine publishes copies between batches, and readers merge those.
package accum

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/runnel-go/runnel/engine/internal/codec"
	"github.com/runnel-go/runnel/engine/internal/column"
	"github.com/runnel-go/runnel/engine/internal/udf"
)

// An accumulator is one subtask's share of a named result.
type accumulator interface {
	kind() string
	snapshot() accumulator
	merge(other accumulator) // other is of the same kind and stays as it is
	result() any
	save(w *codec.Writer)
	load(r *codec.Reader)
}

// A Set holds the accumulators of one subtask of one operator.
type Set struct {
	// Locked makes counters safe to read while their owner runs, for owners that
	// never pause between batches.
	Locked bool

	live map[string]accumulator // only the owner uses it

	mu        sync.Mutex
	published map[string]accumulator
	dormant   []dormant
	customs   atomic.Bool
}

// Number is what a counter can add up.
type Number interface{ int | int64 | float64 }

// Counter returns the counter of the given name.
func Counter[N Number](s *Set, name string) (interface{ Add(N) }, error) {
	c, ok := s.live[name].(*counter[N])
	if !ok {
		c = newCounter[N]()
		if err := s.add(name, c); err != nil {
			return nil, err
		}
	}
	return guard(s, c.adder), nil
}

// Histogram returns the histogram of the given name.
func (s *Set) Histogram(name string) (interface{ Add(int) }, error) {
	h, ok := s.live[name].(*histogram)
	if !ok {
		h = newHistogram()
		if err := s.add(name, h); err != nil {
			return nil, err
		}
	}
	return guard[int](s, h), nil
}

// AddCustom registers a user's accumulator.
func (s *Set) AddCustom(name string, value any, identical func(a, b reflect.Type) bool) error {
	v := reflect.ValueOf(value)
	if v.Kind() != reflect.Pointer || v.IsNil() {
		return fmt.Errorf("the accumulator %q must be a pointer, so that the job sees what is added to it", name)
	}
	merge, result := v.MethodByName("Merge"), v.MethodByName("Result")
	if !result.IsValid() || result.Type().NumIn() != 0 || result.Type().NumOut() != 1 ||
		!merge.IsValid() || merge.Type().NumIn() != 1 ||
		!identical(merge.Type().In(0), v.Type()) && !identical(merge.Type().In(0), v.Type().Elem()) {
		return fmt.Errorf("the accumulator %q needs the methods Merge(other %s) and Result() R", name, udf.TypeName(v.Type()))
	}
	if known, ok := s.live[name].(custom); ok && known.UnsafePointer() == v.UnsafePointer() {
		return nil
	}
	s.customs.Store(true)
	a := custom{v, identical}
	for _, d := range s.dormant {
		if d.Name != name {
			continue
		}
		if err := d.wake(a); err != nil {
			return err
		}
	}
	return s.add(name, a)
}

func (s *Set) add(name string, a accumulator) error {
	if known, ok := s.live[name]; ok {
		if known.kind() != a.kind() {
			return fmt.Errorf("the accumulator %q is used both as %s and as %s; give one another name", name, known.kind(), a.kind())
		}
		return fmt.Errorf("this function already has an accumulator %q (%s); add a custom one once, in Open", name, known.kind())
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.live == nil {
		s.live, s.published = map[string]accumulator{}, map[string]accumulator{}
	}
	s.live[name] = a
	s.dormant = slices.DeleteFunc(s.dormant, func(d dormant) bool { return d.Name == name })
	if _, isCustom := a.(custom); s.Locked && !isCustom {
		s.published[name] = a
	} else {
		s.published[name] = a.snapshot()
	}
	return nil
}

// HasCustoms reports whether merging s runs user code.
func (s *Set) HasCustoms() bool { return s.customs.Load() }

// NeedsPublishing reports whether readers depend on [Set.Publish].
func (s *Set) NeedsPublishing() bool { return s.HasCustoms() || !s.Locked && len(s.live) > 0 }

// Publish makes the present values visible to readers. Only the owner calls it.
func (s *Set) Publish() {
	for name, a := range s.live {
		if _, isCustom := a.(custom); isCustom || !s.Locked {
			copied := a.snapshot()
			s.mu.Lock()
			s.published[name] = copied
			s.mu.Unlock()
		}
	}
}

// Merge returns the result of each name, merged over all sets.
func Merge(sets []*Set) (results map[string]any, err error) {
	var name string
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("the accumulator %q: panic: %v", name, p)
		}
	}()
	totals := map[string]accumulator{}
	var dormants []dormant
	for _, s := range sets {
		copies, asleep := s.snapshots()
		dormants = append(dormants, asleep...)
		var a accumulator
		for name, a = range copies {
			total, ok := totals[name]
			switch {
			case !ok:
				totals[name] = a
			case !sameKind(total, a):
				return nil, fmt.Errorf("the accumulator %q is both %s and %s; give them different names", name, total.kind(), a.kind())
			default:
				total.merge(a)
			}
		}
	}
	for _, d := range dormants {
		if name = d.Name; totals[name] == nil {
			continue
		}
		if err := d.wake(totals[name]); err != nil {
			return nil, err
		}
	}
	results = make(map[string]any, len(totals))
	for name = range totals {
		results[name] = totals[name].result()
	}
	return results, nil
}

func sameKind(a, b accumulator) bool {
	x, isCustom := a.(custom)
	if y, ok := b.(custom); isCustom && ok {
		return x.identical(x.Type(), y.Type())
	}
	return reflect.TypeOf(a) == reflect.TypeOf(b)
}

func (s *Set) snapshots() (map[string]accumulator, []dormant) {
	s.mu.Lock()
	defer s.mu.Unlock()
	copies := maps.Clone(s.published)
	for name, a := range copies {
		copies[name] = a.snapshot()
	}
	return copies, slices.Clone(s.dormant)
}

type counter[N Number] struct {
	sum   N
	adder interface{ Add(N) } // the counter itself, as its own kind
	_     [56]byte            // keeps the counters of two subtasks off one cache line
}

// Each kind of counter has an Add of its own, because a generic one costs a second call for each record.
type (
	intCounter    counter[int]
	longCounter   counter[int64]
	doubleCounter counter[float64]
)

func (c *intCounter) Add(n int)        { c.sum = int(addChecked(int64(c.sum), int64(n))) }
func (c *longCounter) Add(n int64)     { c.sum = addChecked(c.sum, n) }
func (c *doubleCounter) Add(n float64) { c.sum += n }

// addChecked panics on overflow, which fails the job.
func addChecked(a, b int64) int64 {
	total := a + b
	if (a^total)&(b^total) < 0 {
		panic(errCounterOverflow)
	}
	return total
}

func newCounter[N Number]() *counter[N] {
	c := new(counter[N])
	var adder any
	switch c := any(c).(type) {
	case *counter[int]:
		adder = (*intCounter)(c)
	case *counter[int64]:
		adder = (*longCounter)(c)
	case *counter[float64]:
		adder = (*doubleCounter)(c)
	}
	c.adder = adder.(interface{ Add(N) })
	return c
}

var errCounterOverflow = errors.New("the counter overflows int64; use a DoubleCounter")

func (c *counter[N]) kind() string            { return fmt.Sprintf("a counter of %T", c.sum) }
func (c *counter[N]) merge(other accumulator) { c.adder.Add(other.(*counter[N]).sum) }
func (c *counter[N]) result() any             { return c.sum }

func (c *counter[N]) snapshot() accumulator {
	copied := newCounter[N]()
	copied.sum = c.sum
	return copied
}

type histogram struct{ counts map[int]int }

func newHistogram() *histogram { return &histogram{map[int]int{}} }

func (h *histogram) Add(v int)             { h.counts[v]++ }
func (h *histogram) kind() string          { return "a histogram" }
func (h *histogram) snapshot() accumulator { return &histogram{maps.Clone(h.counts)} }
func (h *histogram) result() any           { return h.counts }
func (h *histogram) merge(other accumulator) {
	for v, n := range other.(*histogram).counts {
		h.counts[v] += n
	}
}

type custom struct {
	reflect.Value
	identical func(a, b reflect.Type) bool
}

func (c custom) kind() string          { return "a " + udf.TypeName(c.Type()) }
func (c custom) snapshot() accumulator { return custom{column.Clone(c.Value), c.identical} }
func (c custom) result() any           { return c.MethodByName("Result").Call(nil)[0].Interface() }
func (c custom) merge(other accumulator) {
	merge, v := c.MethodByName("Merge"), other.(custom).Value
	if merge.Type().In(0).Kind() != reflect.Pointer {
		v = v.Elem()
	}
	merge.Call([]reflect.Value{column.Cast(v, merge.Type().In(0))})
}

type locked[N Number] struct {
	mu    *sync.Mutex
	inner interface{ Add(N) }
}

func (l locked[N]) Add(n N) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.inner.Add(n)
}

func guard[N Number](s *Set, a interface{ Add(N) }) interface{ Add(N) } {
	if s.Locked {
		return locked[N]{&s.mu, a}
	}
	return a
}
