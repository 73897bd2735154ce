package udf

import (
	"fmt"
	"reflect"
	"sync/atomic"
	"unsafe"

	"github.com/runnel-go/runnel/engine/host"
	"github.com/runnel-go/runnel/engine/internal/column"
)

// An adder adds values lo to hi to their sums, and stores each new sum in totals
// if that is set. It returns hi, or the index of the first value that would overflow.
type adder func(sums, values, totals host.Operand, lo, hi int) int

var adders = map[reflect.Kind]adder{
	reflect.Int: addIntegers[int], reflect.Int8: addIntegers[int8], reflect.Int16: addIntegers[int16],
	reflect.Int32: addIntegers[int32], reflect.Int64: addIntegers[int64],
	reflect.Uint: addIntegers[uint], reflect.Uint8: addIntegers[uint8], reflect.Uint16: addIntegers[uint16],
	reflect.Uint32: addIntegers[uint32], reflect.Uint64: addIntegers[uint64],
	reflect.Float32: addFloats[float32], reflect.Float64: addFloats[float64],
}

type integer interface {
	int | int8 | int16 | int32 | int64 | uint | uint8 | uint16 | uint32 | uint64
}

func addIntegers[T integer](sums, values, totals host.Operand, lo, hi int) int {
	for i := lo; i < hi; i++ {
		sum, value := (*T)(at(&sums, i)), *(*T)(at(&values, i))
		total := *sum + value
		if (total < *sum) != (value < 0) {
			return i
		}
		*sum = total
		if totals.Base != nil {
			*(*T)(at(&totals, i)) = total
		}
	}
	return hi
}

func addFloats[T float32 | float64](sums, values, totals host.Operand, lo, hi int) int {
	for i := lo; i < hi; i++ {
		sum := (*T)(at(&sums, i))
		*sum += *(*T)(at(&values, i))
		if totals.Base != nil {
			*(*T)(at(&totals, i)) = *sum
		}
	}
	return hi
}

// Sum returns the reduce function that adds up the field. It fails if an integer overflows.
func (f *Field) Sum() (*Func, error) {
	if adders[f.Type.Kind()] == nil {
		return nil, fmt.Errorf("the field %s is %s, which is not a number; name a numeric field or use Reduce", f.Name, TypeName(f.Type))
	}
	return f.reducer(sum{f}), f.checkWritable()
}

type sum struct{ *Field }

func (f sum) Effects() host.Effects { return getReducerEffects(len(f.hops) > 0) }

func (f sum) Loop(reflect.Value, host.Shape, *atomic.Bool) host.Loop {
	add, record := adders[f.Type.Kind()], column.TypeOf(f.Record)
	if len(f.hops) > 0 {
		return f.reduce(func(_, _, sum, v unsafe.Pointer) error {
			if add(host.Operand{Base: sum}, host.Operand{Base: v}, host.Operand{}, 0, 1) == 0 {
				return f.newOverflowError(sum, v)
			}
			return nil
		})
	}
	field := func(o host.Operand) host.Operand {
		if o.Base != nil {
			o.Base = f.in(o.Base)
		}
		return o
	}
	return func(c *host.Call) {
		if c.Out[1].Base != nil { // the other fields never change, so they can go first, all at once
			record.Move(c.Out[1], c.In[0], c.I, c.End)
		}
		sums, values := field(c.In[0]), field(c.In[1])
		c.I = add(sums, values, field(c.Out[1]), c.I, c.End)
		if c.I < c.End {
			c.Err = f.newOverflowError(at(&sums, c.I), at(&values, c.I))
		}
	}
}

func (f sum) newOverflowError(sum, value unsafe.Pointer) error {
	fix := "declare the field as int64 or float64"
	if f.Type.Size() == 8 {
		fix = "declare the field as float64, or use Reduce with math/big"
	}
	t := column.TypeOf(f.Type)
	return fmt.Errorf("the sum of the field %s overflows %s: %d + %d; %s", f.Name, f.Type.Kind(), t.Value(sum).Interface(), t.Value(value).Interface(), fix)
}
