package column

import (
	"reflect"
	"unsafe"
)

// Unbox is [Column.Set] for the value in an interface, which must not be nil.
func (c Column) Unbox(i int, v any) {
	if c.Type.Size <= wordSize && !c.Type.flat || c.Type.Reflect.Kind() == reflect.Interface {
		c.Set(i, reflect.ValueOf(v))
		return
	}
	// An interface's second word points to its value, unless that is one pointer.
	c.Type.Assign(c.At(i), (*[2]Pointer)(unsafe.Pointer(&v))[1])
}
