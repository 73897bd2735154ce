package column

import (
	"reflect"
	"slices"
	"testing"
	"unsafe"
)

// This package relies on the layouts of interfaces and slices, and on integers
// and pointers being passed in the same registers. None is in the language specification.
func TestRuntimeLayoutsForEveryKind(t *testing.T) {
	type nineWords struct {
		A, B []int
		C    string
		D    *int
	}
	n := 7
	for _, sample := range []any{
		true, int8(-1), int16(2), int32(3), int64(4), 5, uint8(6), uint16(7), uint32(8), uint64(9), uint(10), uintptr(11),
		float32(1.5), 2.5, complex64(1i), 2i, "s", &n, unsafe.Pointer(&n), make(chan int), (func())(nil),
		[]int{1, 2}, map[string]int{"a": 1}, [1]*int{&n}, [3]int16{1, 2, 3},
		struct{ P *int }{&n}, struct{ V any }{"v"}, struct{ F, G float64 }{1, 2},
		struct {
			A, B []int
			C    string
		}{[]int{1}, []int{2}, "c"},
		nineWords{[]int{1}, []int{2}, "c", &n},
	} {
		typ := reflect.TypeOf(sample)
		values := New(typ, 2)
		values.Unbox(1, sample)
		if !reflect.DeepEqual(values.Value(1).Interface(), sample) {
			t.Errorf("%s: stored %v, expected %v", typ, values.Value(1), sample)
		}
		var yielded []any
		yieldType := reflect.FuncOf([]reflect.Type{typ}, []reflect.Type{reflect.TypeFor[bool]()}, false)
		yield := reflect.MakeFunc(yieldType, func(args []reflect.Value) []reflect.Value {
			yielded = append(yielded, args[0].Interface())
			return []reflect.Value{reflect.ValueOf(true)}
		})
		sequenceType := reflect.FuncOf([]reflect.Type{yieldType}, nil, false)
		Cast(Iterators(sequenceType)(values, 2), sequenceType).Call([]reflect.Value{yield})
		if !reflect.DeepEqual(yielded, []any{reflect.Zero(typ).Interface(), sample}) {
			t.Errorf("%s: yielded %v, expected zero and %v", typ, yielded, sample)
		}
	}
}

func TestSliceHeaderLayout(t *testing.T) {
	slice := slices.Grow([]int{1, 2}, 8)
	actual := *(*sliceHeader)(unsafe.Pointer(&slice))
	if actual != (sliceHeader{data: unsafe.Pointer(&slice[0]), len: 2, cap: cap(slice)}) {
		t.Errorf("the header of a slice of length 2 and capacity %d reads %+v", cap(slice), actual)
	}
}
