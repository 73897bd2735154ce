package abi

import "unsafe"

//go:linkname findObject runtime.findObject
func findObject(p, refBase, refOffset uintptr) (base uintptr, span unsafe.Pointer, index uintptr)

// IsStatic reports whether p, which is in neither a stack nor a plugin, points
// into the executable rather than the heap.
func IsStatic(p unsafe.Pointer) bool {
	base, _, _ := findObject(uintptr(p), 0, 0)
	return base == 0
}

// StaticOffset names a place in the executable for any process that runs it.
func StaticOffset(p unsafe.Pointer) int { return int(uintptr(p) - uintptr(unsafe.Pointer(&localMark))) }

// Static is the inverse of [StaticOffset].
//
//go:nocheckptr
func Static(offset int) unsafe.Pointer { return unsafe.Add(unsafe.Pointer(&localMark), offset) }
