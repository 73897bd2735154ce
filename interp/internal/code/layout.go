package code

import (
	"reflect"
	"strconv"
	"sync"
	"unsafe"

	"github.com/runnel-go/runnel/interp/internal/rtype"
)

var layouts sync.Map // reflect.Type → reflect.Type

// Layout keeps of t only what memory and calls depend on. A slice forgets its
// element, so that layouts are never recursive.
func Layout(t reflect.Type) reflect.Type {
	if known, ok := layouts.Load(t); ok {
		return known.(reflect.Type)
	}
	var layout reflect.Type
	switch t.Kind() {
	case reflect.Pointer, reflect.Map, reflect.Chan, reflect.Func:
		layout = reflect.TypeFor[unsafe.Pointer]()
	case reflect.Interface:
		layout = Struct(reflect.TypeFor[unsafe.Pointer](), reflect.TypeFor[unsafe.Pointer]())
	case reflect.Slice:
		layout = reflect.TypeFor[[]byte]()
	case reflect.Array:
		layout = reflect.ArrayOf(t.Len(), Layout(t.Elem()))
	case reflect.Struct:
		var fields []reflect.Type
		for field := range t.Fields() {
			fields = append(fields, Layout(field.Type))
		}
		layout = Struct(fields...)
	default:
		layout = rtype.Scalar(t.Kind())
	}
	layouts.Store(t, layout)
	return layout
}

// Field returns the name of field i of a layout.
func Field(i int) string { return "F" + strconv.Itoa(i) }

// Struct returns the layout with the given fields.
func Struct(fields ...reflect.Type) reflect.Type {
	all := make([]reflect.StructField, len(fields))
	for i, t := range fields {
		all[i] = reflect.StructField{Name: Field(i), Type: t}
	}
	return reflect.StructOf(all)
}
