package lower

import (
	"fmt"
	"go/types"
	"reflect"
	"unsafe"

	"github.com/runnel-go/runnel/interp/internal/code"
	"github.com/runnel-go/runnel/interp/internal/rt"
)

var (
	boolType    = reflect.TypeFor[bool]()
	byteType    = reflect.TypeFor[byte]()
	intType     = reflect.TypeFor[int]()
	stringType  = reflect.TypeFor[string]()
	pointerType = reflect.TypeFor[unsafe.Pointer]()
	bytesType   = reflect.TypeFor[[]byte]()
)

// layout returns the type that lowered code gives to values of t.
func (u *unit) layout(t types.Type) reflect.Type {
	if slice, ok := t.Underlying().(*types.Slice); ok {
		return reflect.SliceOf(code.Layout(u.types.Shape(slice.Elem())))
	}
	shape := u.types.Shape(t)
	if shape.Size() > rt.MaxBytes {
		u.refuse(fmt.Errorf("one value of %d GiB is over the limit of %d GiB", shape.Size()>>30, rt.MaxBytes>>30))
	}
	return code.Layout(shape)
}

func (u *unit) layouts(tuple *types.Tuple) []reflect.Type {
	layouts := make([]reflect.Type, tuple.Len())
	for i := range layouts {
		layouts[i] = u.layout(tuple.At(i).Type())
	}
	return layouts
}

// holds reports whether a value of t has, in itself, a part of a kind that matches.
func holds(t reflect.Type, matches func(reflect.Kind) bool) bool {
	switch t.Kind() {
	case reflect.Array:
		return holds(t.Elem(), matches)
	case reflect.Struct:
		for field := range t.Fields() {
			if holds(field.Type, matches) {
				return true
			}
		}
		return false
	}
	return matches(t.Kind())
}

func hasMethods(t types.Type) bool {
	iface, ok := t.Underlying().(*types.Interface)
	return ok && iface.NumMethods() > 0
}

func pointee(t types.Type) types.Type { return t.Underlying().(*types.Pointer).Elem() }
