package abi

import "unsafe"

// The runtime keeps these entry points stable for packages like this one.

//go:linkname addReflectOff reflect.addReflectOff
func addReflectOff(p unsafe.Pointer) offset

// New allocates a zero value.
//
//go:linkname New reflect.unsafe_New
func New(t *Type) unsafe.Pointer

// Move copies one value.
//
//go:linkname Move runtime.typedmemmove
//go:noescape
func Move(t *Type, to, from unsafe.Pointer)

// Copy is the built-in copy.
//
//go:linkname Copy reflect.typedslicecopy
//go:noescape
func Copy(elem *Type, to, from Slice) int

// MakeSlice allocates the array of a slice, and panics as make does.
//
//go:linkname MakeSlice runtime.makeslice
func MakeSlice(elem *Type, length, capacity int) unsafe.Pointer

// GrowSlice reallocates as append does, for added more elements.
//
//go:linkname GrowSlice runtime.growslice
func GrowSlice(old unsafe.Pointer, newLen, oldCap, added int, elem *Type) Slice

// Itab returns the method table of concrete as an iface, or nil if it may fail.
//
//go:linkname Itab runtime.getitab
func Itab(iface, concrete *Type, mayFail bool) unsafe.Pointer

// MapAccess returns the address of m[*key], or nil.
//
//go:linkname MapAccess reflect.mapaccess
//go:noescape
func MapAccess(t *Type, m, key unsafe.Pointer) unsafe.Pointer

// MapAssign returns the address at which to store m[*key].
//
//go:linkname MapAssign runtime.mapassign
//go:noescape
func MapAssign(t *Type, m, key unsafe.Pointer) unsafe.Pointer

// MapDelete is the built-in delete.
//
//go:linkname MapDelete runtime.mapdelete
//go:noescape
func MapDelete(t *Type, m, key unsafe.Pointer)

// ChanSend is c <- *value.
//
//go:linkname ChanSend reflect.chansend0
//go:noescape
func ChanSend(c, value unsafe.Pointer, withoutWaiting bool) (sent bool)

// ChanReceive is *value, open = <-c.
//
//go:linkname ChanReceive reflect.chanrecv
//go:noescape
func ChanReceive(c unsafe.Pointer, withoutWaiting bool, value unsafe.Pointer) (ready, open bool)

//go:linkname getLabels runtime/pprof.runtime_getProfLabel
func getLabels() unsafe.Pointer

//go:linkname setLabels runtime/pprof.runtime_setProfLabel
func setLabels(labels unsafe.Pointer)
