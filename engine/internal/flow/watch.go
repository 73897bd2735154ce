package flow

import (
	"iter"
	"reflect"

	"github.com/runnel-go/runnel/engine/internal/column"
)

// A Peek is shown the batches that a subtask receives and emits.
type Peek func(emitted bool, b *Batch)

// A Watcher is told what one operator does and why. It serves the debugger, in
// whose jobs no batch has more than one record.
type Watcher interface {
	// InHand returns a number that stands for the record being processed.
	InHand() int
	// Entered and Refused say what became of that record.
	Entered(window Span)
	Refused(why Refusal, watermark int64)
	// Fired, Rang and Paired say what the next records to be emitted come from.
	Fired(key reflect.Value, window Span, why string, records []int)
	Rang(key reflect.Value, clock Clock, at int64)
	Paired(left, right int)
}

// A Refusal is a reason why no window took a record.
type Refusal uint8

// The refusals.
const (
	TooLate  Refusal = iota
	Diverted         // late, and sent to a side output
	BetweenWindows
)

// An Inspectable operator shows its state between batches. Doing so changes nothing.
type Inspectable interface {
	Holdings() Holdings
	// Held yields the state of the one key in the column, or all if that is absent.
	Held(key column.Column) iter.Seq[Held]
}

// Holdings says how much state an operator has.
type Holdings struct {
	Keys, Windows, Timers, Records int

	Next    Span     // of the windows that have yet to fire, the one that ends first; zero if there is none
	Due     [2]int64 // the earliest timer by clock, or MaxTime
	Fullest int      // the most records that wait in one window, where those are counted
}

// Held is one piece of an operator's state. Its values alias that state.
type Held struct {
	Key    reflect.Value // invalid if there are no keys
	Window Span          // zero if it is not a window
	Value  reflect.Value // an accumulator or a user's state; may be invalid

	Records [2][]reflect.Value // by input
	Waiting int                // records since the window last fired, if a count decides when it does
	Timers  [2][]int64         // by clock
}
