package engine

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// An Option adjusts the source or operator that it is given to.
type Option interface {
	// apply sets the option and returns its name.
	apply(*settings) string
}

type settings struct {
	onTimer, result, merge     Function
	ttl                        *time.Duration
	budget                     int64
	order                      Order
	parallel, bounded, endless bool
	connectorSettings
}

type option struct {
	name string
	set  func(*settings)
}

func (o option) apply(s *settings) string {
	o.set(s)
	return o.name
}

// settle applies options, which must be among those allowed.
func settle(options []Option, allowed ...string) (settings, error) {
	s := settings{budget: defaultBudget}
	for _, o := range options {
		name := "nil"
		if o != nil {
			name = o.apply(&s)
		}
		if len(allowed) == 0 {
			return s, fmt.Errorf("%s is not an option here; there are none", name)
		}
		if !slices.Contains(allowed, name) {
			return s, fmt.Errorf("%s is not an option here; the options are %s", name, strings.Join(allowed, ", "))
		}
	}
	return s, nil
}

// OnTimer gives a keyed Process the function for its timers:
// func(ctx Context, state *S, at time.Time, emit func(U)). What it emits has
// the time of an event-time timer as its timestamp, and otherwise none.
func OnTimer(fn Function) Option { return option{"OnTimer", func(s *settings) { s.onTimer = fn }} }

// StateTTL makes a keyed Process reset a key's state once the key has had no
// record for d of processing time.
func StateTTL(d time.Duration) Option { return option{"StateTTL", func(s *settings) { s.ttl = &d }} }

// Result gives a window's Aggregate or Reduce a func(acc A) R, or a
// func(acc A, emit func(R)), that turns the accumulator into what is emitted.
// It may take *A instead, and a [Context] to learn the key and the window.
func Result(fn Function) Option { return option{"Result", func(s *settings) { s.result = fn }} }

// Merge gives Aggregate a func(a, b A) A or a func(into *A, from A) that
// combines the accumulators of two sessions that become one.
func Merge(fn Function) Option { return option{"Merge", func(s *settings) { s.merge = fn }} }

const defaultBudget = 128 << 20

// MemoryBudget sets how many bytes of records each subtask of SortPartition
// holds before it moves them to a temporary file. The default is 128 MiB.
func MemoryBudget(bytes int64) Option {
	return option{"MemoryBudget", func(s *settings) { s.budget = bytes }}
}

// Parallel makes AddSource run its function in every subtask. Each finds its
// share of the input from [Context.Subtask] and [Context.Parallelism].
func Parallel() Option { return option{"Parallel", func(s *settings) { s.parallel = true }} }

// Bounded declares that a source ends by itself, so that a cell which shows its
// results waits for them all.
func Bounded() Option { return option{"Bounded", func(s *settings) { s.bounded = true }} }

// Endless declares that a source never ends, so that operators which wait for
// the end of input are refused when they are built.
func Endless() Option { return option{"Endless", func(s *settings) { s.endless = true }} }

// An Order is the direction of SortPartition.
type Order int

// The orders.
const (
	Ascending Order = iota
	Descending
)

func (o Order) apply(s *settings) string {
	if s.order = o; o == Descending {
		return "Descending"
	}
	return "Ascending"
}
