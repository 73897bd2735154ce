package engine

import (
	"context"
	"reflect"
	"time"

	"github.com/runnel-go/runnel/engine/internal/flow"
)

// A Context tells a function about the record in hand and the subtask that it
// runs in. Any function may take one as its first parameter. Like the counters
// it returns, it is for the goroutine that called the function.
//
// It is also a [context.Context] that is cancelled when the job stops, and those
// methods are safe for concurrent use. A function that blocks should pass it on
// or watch Done. The context of Close, PrepareCommit and Commit is cancelled
// 5 seconds later, so that they can still write their output.
type Context interface {
	context.Context

	// Key returns the key in hand, or nil if the stream is not keyed.
	Key() any
	// Timestamp returns the event time of the record, timer or window in hand,
	// or the zero time if there is none.
	Timestamp() time.Time
	// Watermark returns the operator's watermark. Before the first and at the
	// end of input it is time.UnixMilli of the least and the largest int64.
	Watermark() time.Time
	// ProcessingTime returns the time on the job's clock.
	ProcessingTime() time.Time
	// Window returns the window in hand, which does not include its end, or
	// zero times if there is none.
	Window() (start, end time.Time)

	// Subtask returns which instance of the operator this is, counting from 0.
	Subtask() int
	// Parallelism returns how many instances the operator has.
	Parallelism() int

	// The timer methods act for the key in hand, in a keyed Process, or for the
	// window in hand, in a trigger. Each has at most one timer per millisecond.
	RegisterEventTimeTimer(at time.Time)
	DeleteEventTimeTimer(at time.Time)
	RegisterProcessingTimeTimer(at time.Time)
	DeleteProcessingTimeTimer(at time.Time)
	// ClearState resets the state to its zero value. A key with zero state and
	// no timers takes no memory.
	ClearState()

	// Output sends v to the named side output; see [DataStream.SideOutput].
	Output(name string, v any)

	// The counter methods return this subtask's share of an accumulator. Those
	// of one name are merged over all subtasks and operators of the job.
	IntCounter(name string) IntCounter
	LongCounter(name string) LongCounter
	DoubleCounter(name string) DoubleCounter
	Histogram(name string) Histogram
	// AddAccumulator registers a pointer to a value of the caller's own, which
	// has the methods Merge(other *A) and Result() R. The caller then adds to it.
	AddAccumulator(name string, custom any)
}

type (
	// An IntCounter adds up to an int.
	IntCounter = interface{ Add(int) }
	// A LongCounter adds up to an int64.
	LongCounter = interface{ Add(int64) }
	// A DoubleCounter adds up to a float64.
	DoubleCounter = interface{ Add(float64) }
	// A Histogram counts how often each value is added, in a map[int]int.
	Histogram = interface{ Add(int) }
)

var (
	_ Context = (*flow.Context)(nil)

	contextType = reflect.TypeFor[Context]()
	timeType    = reflect.TypeFor[time.Time]()
	intType     = reflect.TypeFor[int]()
)
