package engine

import (
	"github.com/runnel-go/runnel/engine/internal/udf"
)

// A Function is what an operator calls: a func, one wrapped by an adapter such
// as [MapFunc], or a value with a method named after the operator.
//
// Besides the parameters that the operator states, it may take a [Context]
// first and return an error last, which fails the job.
//
// A value with methods is Flink's rich function. Each subtask works on a deep
// copy of it, and calls its Open(ctx Context) before the first record and its
// Close() after the last, even if the job fails or is cancelled.
type Function interface{}

// A Selector picks something from a record: a field's name ("User", "Geo.City"),
// a field's position (0 of a scalar is the value itself), or a [Function] of the
// form func(T) K.
type Selector interface{}

func adapt(fn any, loop udf.LoopMaker) Function { return udf.Adapted{Func: fn, Loop: loop} }

// MapFunc makes the function of a Map run at the speed of a typed loop. Like the
// other adapters it is for compiled programs; a session needs none.
func MapFunc[T, U any](f func(T) U) Function { return adapt(f, udf.Unary(udf.Itself[func(T) U])) }

// FilterFunc is the adapter for Filter.
func FilterFunc[T any](f func(T) bool) Function { return MapFunc(f) }

// KeyFunc is the adapter for a [Selector], be it of keys or of timestamps.
func KeyFunc[T, K any](f func(T) K) Function { return MapFunc(f) }

// FlatMapFunc is the adapter for FlatMap.
func FlatMapFunc[T, U any](f func(T, func(U))) Function {
	return adapt(f, udf.Emit1(udf.Itself[func(T, func(U))]))
}

// ReduceFunc is the adapter for Reduce.
func ReduceFunc[T any](f func(a, b T) T) Function {
	return adapt(f, udf.Binary(udf.Itself[func(T, T) T]))
}

// AggregateFunc is the adapter for Aggregate.
func AggregateFunc[A, T any](f func(acc *A, v T)) Function {
	return adapt(f, udf.Update(udf.Itself[func(*A, T)]))
}

// ProcessFunc is the adapter for a Process without state, that of a window included.
func ProcessFunc[T, U any](f func(Context, T, func(U))) Function { return FlatJoinFunc(f) }

// KeyedProcessFunc is the adapter for a Process with state, and for [OnTimer].
func KeyedProcessFunc[S, T, U any](f func(Context, *S, T, func(U))) Function {
	return adapt(f, udf.Stateful(udf.Itself[func(Context, *S, T, func(U))]))
}

// JoinFunc is the adapter for a function of two arguments and one result: that
// of a Join, a comparator or a partitioner.
func JoinFunc[L, R, U any](f func(L, R) U) Function {
	return adapt(f, udf.Binary(udf.Itself[func(L, R) U]))
}

// FlatJoinFunc is the adapter for a function of a Join, CoGroup or IntervalJoin that emits.
func FlatJoinFunc[L, R, U any](f func(L, R, func(U))) Function {
	return adapt(f, udf.Emit2(udf.Itself[func(L, R, func(U))]))
}

// SourceFunc is the adapter for AddSource.
func SourceFunc[T any](f func(Context, func(T)) error) Function {
	return adapt(f, udf.Produce(udf.Itself[func(Context, func(T)) error]))
}

// SinkFunc is the adapter for AddSink.
func SinkFunc[T any](f func(T)) Function { return adapt(f, udf.Consume(udf.Itself[func(T)])) }

// TryMapFunc is [MapFunc] for a function that may fail, be it of a Map, a Filter or a [Selector].
func TryMapFunc[T, U any](f func(T) (U, error)) Function {
	return adapt(f, udf.Failing(udf.Unary[T, U], func(check func(error)) func(T) U {
		return func(v T) U {
			result, err := f(v)
			check(err)
			return result
		}
	}))
}

// TryJoinFunc is [JoinFunc] for a function that may fail, that of a Reduce included.
func TryJoinFunc[L, R, U any](f func(L, R) (U, error)) Function {
	return adapt(f, udf.Failing(udf.Binary[L, R, U], func(check func(error)) func(L, R) U {
		return func(left L, right R) U {
			result, err := f(left, right)
			check(err)
			return result
		}
	}))
}

// TryFlatMapFunc is [FlatMapFunc] for a function that may fail.
func TryFlatMapFunc[T, U any](f func(T, func(U)) error) Function {
	return adapt(f, udf.Failing(udf.Emit1[T, U], func(check func(error)) func(T, func(U)) {
		return func(v T, emit func(U)) { check(f(v, emit)) }
	}))
}

// TryAggregateFunc is [AggregateFunc] for a function that may fail.
func TryAggregateFunc[A, T any](f func(acc *A, v T) error) Function {
	return adapt(f, udf.Failing(udf.Update[A, T], func(check func(error)) func(*A, T) {
		return func(acc *A, v T) { check(f(acc, v)) }
	}))
}

// TryProcessFunc is [ProcessFunc] for a function that may fail.
func TryProcessFunc[T, U any](f func(Context, T, func(U)) error) Function { return TryFlatJoinFunc(f) }

// TryFlatJoinFunc is [FlatJoinFunc] for a function that may fail.
func TryFlatJoinFunc[L, R, U any](f func(L, R, func(U)) error) Function {
	return adapt(f, udf.Failing(udf.Emit2[L, R, U], func(check func(error)) func(L, R, func(U)) {
		return func(left L, right R, emit func(U)) { check(f(left, right, emit)) }
	}))
}

// TryKeyedProcessFunc is [KeyedProcessFunc] for a function that may fail.
func TryKeyedProcessFunc[S, T, U any](f func(Context, *S, T, func(U)) error) Function {
	return adapt(f, udf.Failing(udf.Stateful[Context, S, T, U], func(check func(error)) func(Context, *S, T, func(U)) {
		return func(ctx Context, state *S, v T, emit func(U)) { check(f(ctx, state, v, emit)) }
	}))
}

// TrySinkFunc is [SinkFunc] for a function that may fail.
func TrySinkFunc[T any](f func(T) error) Function {
	return adapt(f, udf.Failing(udf.Consume[T], func(check func(error)) func(T) {
		return func(v T) { check(f(v)) }
	}))
}

// RichMap is the adapter for a value with a Map method.
func RichMap[T, U any](v interface{ Map(T) U }) Function {
	return udf.Adapted{Func: v, Method: "Map",
		Loop: udf.Unary(func(v any) func(T) U { return v.(interface{ Map(T) U }).Map })}
}

// RichFilter is the adapter for a value with a Filter method.
func RichFilter[T any](v interface{ Filter(T) bool }) Function {
	return udf.Adapted{Func: v, Method: "Filter",
		Loop: udf.Unary(func(v any) func(T) bool { return v.(interface{ Filter(T) bool }).Filter })}
}

// RichFlatMap is the adapter for a value with a FlatMap method.
func RichFlatMap[T, U any](v interface{ FlatMap(T, func(U)) }) Function {
	return udf.Adapted{Func: v, Method: "FlatMap",
		Loop: udf.Emit1(func(v any) func(T, func(U)) { return v.(interface{ FlatMap(T, func(U)) }).FlatMap })}
}

// RichSink is the adapter for a value with an Invoke method.
func RichSink[T any](v interface{ Invoke(T) }) Function {
	return udf.Adapted{Func: v, Method: "Invoke",
		Loop: udf.Consume(func(v any) func(T) { return v.(interface{ Invoke(T) }).Invoke })}
}

// The loops are compiled in the user's package, which can inline the functions that
// they call only if this package, the one it imports, has inlined them too.
var _ = KeyedProcessFunc(func(Context, *int, int, func(int)) {})
