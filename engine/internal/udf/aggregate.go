package udf

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"reflect"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/runnel-go/runnel/engine/host"
	"github.com/runnel-go/runnel/engine/internal/column"
)

type comparison = func(a, b unsafe.Pointer) int

func compareOrdered[T cmp.Ordered](a, b unsafe.Pointer) int { return cmp.Compare(*(*T)(a), *(*T)(b)) }

// compareFloats puts NaN above every number, as Flink does.
func compareFloats[T float32 | float64](a, b unsafe.Pointer) int {
	return cmp.Compare(-*(*T)(b), -*(*T)(a))
}

var comparisons = map[reflect.Kind]comparison{
	reflect.Int: compareOrdered[int], reflect.Int8: compareOrdered[int8], reflect.Int16: compareOrdered[int16],
	reflect.Int32: compareOrdered[int32], reflect.Int64: compareOrdered[int64],
	reflect.Uint: compareOrdered[uint], reflect.Uint8: compareOrdered[uint8], reflect.Uint16: compareOrdered[uint16],
	reflect.Uint32: compareOrdered[uint32], reflect.Uint64: compareOrdered[uint64],
	reflect.Float32: compareFloats[float32], reflect.Float64: compareFloats[float64],
	reflect.String: compareOrdered[string], reflect.Bool: compareOrdered[uint8],
}

// Comparison returns the order of type t: that of a number, string, bool or
// time, and field by field for a struct of them.
func Comparison(t reflect.Type) (func(a, b column.Pointer) int, error) {
	if t == timeType {
		return func(a, b unsafe.Pointer) int { return (*time.Time)(a).Compare(*(*time.Time)(b)) }, nil
	}
	if compare, ok := comparisons[t.Kind()]; ok {
		return compare, nil
	}
	if t.Kind() != reflect.Struct {
		return nil, fmt.Errorf("values of type %s have no order", TypeName(t))
	}
	offsets, compares := make([]uintptr, t.NumField()), make([]func(a, b unsafe.Pointer) int, t.NumField())
	for i := range compares {
		var err error
		offsets[i] = t.Field(i).Offset
		if compares[i], err = Comparison(t.Field(i).Type); err != nil {
			return nil, err
		}
	}
	return func(a, b unsafe.Pointer) int {
		for i, compare := range compares {
			if order := compare(unsafe.Add(a, offsets[i]), unsafe.Add(b, offsets[i])); order != 0 {
				return order
			}
		}
		return 0
	}, nil
}

// A Digit maps a value to a number.
type Digit func(column.Pointer) uint64

// Digits returns the digits, most significant first, that put values of type t in
// the order of their [Comparison]. Unless they are complete, values that differ may agree in all.
func Digits(t reflect.Type) (digits []Digit, complete bool) {
	switch kind := t.Kind(); {
	case t == timeType:
		return []Digit{func(p unsafe.Pointer) uint64 { return uint64((*time.Time)(p).Unix()) ^ 1<<63 }}, false
	case t.Size() == 8 && (kind == reflect.Int || kind == reflect.Int64):
		return []Digit{func(p unsafe.Pointer) uint64 { return *(*uint64)(p) ^ 1<<63 }}, true
	case kind == reflect.Int32:
		return []Digit{func(p unsafe.Pointer) uint64 { return uint64(*(*int32)(p)) ^ 1<<63 }}, true
	case kind == reflect.Float64:
		return []Digit{floatDigit}, true
	case kind == reflect.String:
		for offset := 0; offset < 32; offset += 8 {
			digits = append(digits, func(p unsafe.Pointer) uint64 {
				var part [8]byte
				s := *(*string)(p)
				copy(part[:], s[min(offset, len(s)):])
				return binary.BigEndian.Uint64(part[:])
			})
		}
	case kind == reflect.Struct:
		complete = true
		for i := 0; i < t.NumField() && complete; i++ {
			var inner []Digit
			inner, complete = Digits(t.Field(i).Type)
			offset := t.Field(i).Offset
			for _, digit := range inner {
				digits = append(digits, func(p unsafe.Pointer) uint64 { return digit(unsafe.Add(p, offset)) })
			}
		}
	}
	return digits, complete
}

func floatDigit(p unsafe.Pointer) uint64 {
	switch f := *(*float64)(p); {
	case math.IsNaN(f):
		return math.MaxUint64
	case f < 0:
		return ^math.Float64bits(f)
	default:
		return math.Float64bits(f) | 1<<63
	}
}

// An Extreme says which value [Field.Extreme] keeps.
type Extreme struct {
	Largest bool
	Record  bool // keep the whole record, not only the field
	Last    bool // on a tie
}

// Extreme returns the reduce function that keeps the least or largest field.
func (f *Field) Extreme(e Extreme) (*Func, error) {
	if _, err := Comparison(f.Type); err != nil {
		return nil, fmt.Errorf("the field %s cannot be ranked: %w; use Reduce", f.Name, err)
	}
	if e.Record {
		return f.reducer(extreme{f, e}), nil
	}
	return f.reducer(extreme{f, e}), f.checkWritable()
}

type extreme struct {
	field *Field
	Extreme
}

func (e extreme) Effects() host.Effects {
	return getReducerEffects(len(e.field.hops) > 0 && !e.Record)
}

func (e extreme) Loop(reflect.Value, host.Shape, *atomic.Bool) host.Loop {
	f := e.field
	compare, _ := Comparison(f.Type) // Extreme has accepted the type
	record, field := column.TypeOf(f.Record), column.TypeOf(f.Type)
	return f.reduce(func(acc, next, best, v unsafe.Pointer) error {
		switch order := compare(v, best); {
		case order == 0 && !e.Last, order != 0 && order > 0 != e.Largest:
		case e.Record:
			record.Assign(acc, next)
		default:
			field.Assign(best, v)
		}
		return nil
	})
}

// getReducerEffects returns the effects of a reducer whose result refers to what
// its arguments refer to. writesTarget says that it updates a field behind a pointer.
func getReducerEffects(writesTarget bool) host.Effects {
	return host.Effects{WritesParam: [host.MaxParams]bool{writesTarget}, OutputAliasesParam: [host.MaxParams]bool{true, true}}
}

func (f *Field) reducer(loop Native) *Func {
	return &Func{In: []reflect.Type{f.Record, f.Record}, Out: f.Record, Native: loop}
}

// reduce updates its first operand in place. That is sound because every
// reducing operator stores the result there.
func (f *Field) reduce(update func(acc, next, accField, nextField unsafe.Pointer) error) host.Loop {
	record := column.TypeOf(f.Record)
	return func(c *host.Call) {
		for ; c.I < c.End; c.I++ {
			acc, next := at(&c.In[0], c.I), at(&c.In[1], c.I)
			a, b := f.in(acc), f.in(next)
			if a == nil || b == nil {
				c.Err = f.unreachable()
				return
			}
			err := update(acc, next, a, b)
			if err != nil {
				c.Err = err
				return
			}
			if c.Out[1].Base != nil {
				record.Assign(at(&c.Out[1], c.I), acc)
			}
		}
	}
}
