package column

import (
	"reflect"

	"github.com/runnel-go/runnel/engine/host"
)

// ReserveMemory checks an allocation of count elements against the host's memory limit.
func ReserveMemory(count int, elementSize uintptr) {
	bytes := int64(count) * int64(elementSize)
	if bytes >= host.LargeAllocation {
		host.ReserveMemory(bytes)
	}
}

// Storage returns a slice over the memory of all cells: their values, or pointers to them if they are boxed.
func (c Cells) Storage() reflect.Value {
	if c.boxed {
		return reflect.SliceAt(reflect.PointerTo(c.Elem.Reflect), c.store.base, c.store.cap)
	}
	return c.store.Slice(0, c.store.cap)
}
