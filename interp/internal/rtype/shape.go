package rtype

import (
	"go/types"
	"reflect"
	"strconv"
	"unsafe"

	"github.com/runnel-go/runnel/interp/internal/std"
)

var basics = [...]reflect.Type{
	types.Bool: reflect.TypeFor[bool](), types.String: reflect.TypeFor[string](),
	types.Int: reflect.TypeFor[int](), types.Uint: reflect.TypeFor[uint](), types.Uintptr: reflect.TypeFor[uintptr](),
	types.Int8: reflect.TypeFor[int8](), types.Uint8: reflect.TypeFor[uint8](),
	types.Int16: reflect.TypeFor[int16](), types.Uint16: reflect.TypeFor[uint16](),
	types.Int32: reflect.TypeFor[int32](), types.Uint32: reflect.TypeFor[uint32](),
	types.Int64: reflect.TypeFor[int64](), types.Uint64: reflect.TypeFor[uint64](),
	types.Float32: reflect.TypeFor[float32](), types.Float64: reflect.TypeFor[float64](),
	types.Complex64: reflect.TypeFor[complex64](), types.Complex128: reflect.TypeFor[complex128](),
	types.UnsafePointer: reflect.TypeFor[unsafe.Pointer](), types.UntypedNil: reflect.TypeFor[unsafe.Pointer](),
}

// Scalar returns the predeclared type of a kind, or nil if there is none.
func Scalar(kind reflect.Kind) reflect.Type {
	for _, t := range basics {
		if t != nil && t.Kind() == kind {
			return t
		}
	}
	return nil
}

// compiled returns the descriptor of a named type that is part of this program.
func (ts *Types) compiled(t types.Type) (reflect.Type, bool) {
	named, ok := t.(*types.Named)
	if !ok || named.Obj().Pkg() == ts.main || named.TypeArgs().Len() > 0 {
		return nil, false
	}
	if named.Obj().Pkg() == nil {
		return reflect.TypeFor[error](), true
	}
	return std.Type(named.Obj().Pkg().Path(), named.Obj().Name())
}

// Shape returns a type with the kind, layout and equality of t. It does not
// follow references, so it is finite even if t is recursive.
func (ts *Types) Shape(t types.Type) reflect.Type {
	t = types.Default(types.Unalias(t))
	if basic, ok := t.(*types.Basic); ok {
		return basics[basic.Kind()]
	}
	if shape, ok := ts.shapes.At(t).(reflect.Type); ok {
		return shape
	}
	shape := ts.newShape(t)
	ts.shapes.Set(t, shape)
	return shape
}

func (ts *Types) newShape(t types.Type) reflect.Type {
	if known, ok := ts.compiled(t); ok {
		return known
	}
	switch t := t.Underlying().(type) {
	case *types.Pointer:
		return reflect.TypeFor[*byte]()
	case *types.Slice:
		return reflect.TypeFor[[]byte]()
	case *types.Map:
		return reflect.TypeFor[map[int]int]()
	case *types.Chan:
		return reflect.TypeFor[chan int]()
	case *types.Signature:
		return reflect.TypeFor[func()]()
	case *types.Interface:
		if t.NumMethods() == 0 {
			return reflect.TypeFor[any]()
		}
		return reflect.TypeFor[error]()
	case *types.Array:
		return reflect.ArrayOf(int(t.Len()), ts.Shape(t.Elem()))
	case *types.Struct:
		fields := make([]reflect.StructField, t.NumFields())
		for i := range fields {
			fields[i] = reflect.StructField{Name: "F" + strconv.Itoa(i), Type: ts.Shape(t.Field(i).Type())}
		}
		return reflect.StructOf(fields)
	default:
		return ts.Shape(t)
	}
}

// Field returns the position in the Shape of struct type t of its field i.
// Library types are described for one platform but may differ on this one.
func (ts *Types) Field(t types.Type, i int) int {
	shape, name := ts.Shape(t), t.Underlying().(*types.Struct).Field(i).Name()
	if shape.Name() == "" || name == "_" {
		return i
	}
	field, _ := shape.FieldByName(name)
	return field.Index[0]
}
