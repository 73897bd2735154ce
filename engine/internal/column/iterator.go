package column

import (
	"reflect"
	"runtime"
	"unsafe"
)

// Iterators returns what makes a func(yield func(T) bool) of type t over the first n values of a column.
//
// Go passes integers and pointers alike, so a T made only of such words is
// yielded as so many integers, without reflection. The column keeps alive what they point to.
func Iterators(t reflect.Type) func(values Column, n int) reflect.Value {
	elem := t.In(0).In(0)
	direct := []func(Column, int) reflect.Value{
		iterate[uintptr], iterate[two[uintptr, uintptr]], iterate[two[twoWords, uintptr]], iterate[fourWords],
		iterate[two[fourWords, uintptr]], iterate[two[fourWords, twoWords]], iterate[two[fourWords, two[twoWords, uintptr]]],
		iterate[two[fourWords, fourWords]],
	}
	if words := int(elem.Size() / wordSize); onlyWords(elem) && words <= len(direct) {
		return direct[words-1]
	}
	if elem.Kind() == reflect.Float64 {
		return iterate[float64]
	}
	elemType := TypeOf(elem)
	return func(values Column, n int) reflect.Value {
		values.Type = elemType
		return reflect.MakeFunc(t, func(yield []reflect.Value) []reflect.Value {
			arg := make([]reflect.Value, 1)
			for i := range n {
				if arg[0] = values.Value(i); !yield[0].Call(arg)[0].Bool() {
					break
				}
			}
			return nil
		})
	}
}

type (
	two[A, B any] struct {
		First  A
		Second B
	}
	twoWords  = two[uintptr, uintptr]
	fourWords = two[twoWords, twoWords]
)

func onlyWords(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Int, reflect.Int64, reflect.Uint, reflect.Uint64, reflect.Uintptr:
		return t.Size() == wordSize
	case reflect.Pointer, reflect.Map, reflect.String, reflect.Slice, reflect.Interface:
		return true
	case reflect.Struct:
		for i := range t.NumField() {
			if !onlyWords(t.Field(i).Type) {
				return false
			}
		}
		return t.NumField() > 0
	}
	return false
}

func iterate[T any](values Column, n int) reflect.Value {
	return reflect.ValueOf(func(yield func(T) bool) {
		for _, v := range unsafe.Slice((*T)(values.base), n) {
			if !yield(v) {
				break
			}
		}
		runtime.KeepAlive(values)
	})
}
