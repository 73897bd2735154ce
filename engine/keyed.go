package engine

import (
	"errors"
	"reflect"

	"github.com/runnel-go/runnel/engine/internal/operator"
	"github.com/runnel-go/runnel/engine/internal/plan"
	"github.com/runnel-go/runnel/engine/internal/udf"
)

// A KeyedStream is a stream whose records are grouped by a key. All records of
// one key go to the same subtask of the next operator.
type KeyedStream struct{ *DataStream }

// KeyBy groups records by a key, which may be a string, a number, a bool, a
// time.Time, or a struct or array of those.
func (s *DataStream) KeyBy(key Selector) *KeyedStream { return s.keyBy(newCall("KeyBy"), key) }

func (s *DataStream) keyBy(c *call, key Selector) *KeyedStream {
	return &KeyedStream{s.route(c, plan.Hash, func(e *plan.Input) (err error) {
		e.Key, e.KeyName, err = c.keySelector(key, s.elem)
		return err
	})}
}

// String shows the type of the records and the steps that make them.
func (k *KeyedStream) String() string { return unwrap(k).describe("KeyedStream") }

// Process calls a func(ctx Context, state *S, v T, emit func(U)) for each
// record. Each key has its own state, which starts as the zero S; a function
// that needs none may leave it out. The pointer is valid during the call only.
// The options are [OnTimer] and [StateTTL].
func (k *KeyedStream) Process(fn Function, options ...Option) *DataStream {
	return unwrap(k).Process(fn, options...)
}

// A reduction makes the reduce function for a type of record, and says what it works on.
type reduction func(c *call, elem reflect.Type) (fn *udf.Func, detail string, err error)

func reducing(fn Function) reduction {
	return func(c *call, elem reflect.Type) (*udf.Func, string, error) {
		parsed, err := c.reducer(fn, elem)
		return parsed, "", err
	}
}

func onField(s Selector, reducer func(*udf.Field) (*udf.Func, error)) reduction {
	return func(_ *call, elem reflect.Type) (*udf.Func, string, error) {
		f, err := field(s, elem)
		if f == nil {
			return nil, "", first(err, errors.New("give the field's name or position; to compute with a function, use Reduce"))
		}
		fn, err := reducer(f)
		return fn, f.Name, err
	}
}

func summing(s Selector) reduction { return onField(s, (*udf.Field).Sum) }

func extreme(s Selector, e udf.Extreme, firstOnTie ...bool) reduction {
	return onField(s, func(f *udf.Field) (*udf.Func, error) {
		keepFirst, err := optional("rule for ties", firstOnTie, true)
		if e.Last = !keepFirst; err != nil {
			return nil, err
		}
		return f.Extreme(e)
	})
}

func (k *KeyedStream) roll(op string, r reduction) *DataStream {
	c, s := newCall(op), unwrap(k)
	return c.derive(func(n *plan.Node) error {
		fn, detail, err := r(c, s.elem)
		if err != nil {
			return err
		}
		n.Spec = operator.Reduce{Key: s.key(), Elem: s.elem, Func: fn}
		n.Elem, n.Detail, n.Results, n.AnySide = s.elem, detail, plan.Rolling, fn.Context != nil
		n.Field = detail
		return nil
	}, s)
}

// Reduce combines each record with its key's result so far, by a
// func(a, b T) T, and emits the new result with the record's timestamp.
func (k *KeyedStream) Reduce(fn Function) *DataStream { return k.roll("Reduce", reducing(fn)) }

// Sum is a Reduce that adds up a field. The other fields stay those of the key's first record.
// The job fails if an integer sum overflows the field's type.
func (k *KeyedStream) Sum(field Selector) *DataStream { return k.roll("Sum", summing(field)) }

// Min is a Reduce that keeps the least value of a field. The other fields stay
// those of the key's first record.
func (k *KeyedStream) Min(field Selector) *DataStream {
	return k.roll("Min", extreme(field, udf.Extreme{}))
}

// Max is Min for the largest value.
func (k *KeyedStream) Max(field Selector) *DataStream {
	return k.roll("Max", extreme(field, udf.Extreme{Largest: true}))
}

// MinBy is a Reduce that keeps the whole record with the least value of a field.
// Of equal ones it keeps the first, or the last if first is false.
func (k *KeyedStream) MinBy(field Selector, first ...bool) *DataStream {
	return k.roll("MinBy", extreme(field, udf.Extreme{Record: true}, first...))
}

// MaxBy is MinBy for the largest value.
func (k *KeyedStream) MaxBy(field Selector, first ...bool) *DataStream {
	return k.roll("MaxBy", extreme(field, udf.Extreme{Record: true, Largest: true}, first...))
}
