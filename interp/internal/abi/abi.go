// Package abi holds everything that a session knows about the Go runtime's
// private representations: type descriptors, interface and func values, and
// goroutines. It is what lets a type declared in a cell be a real Go type.
//
// Invariants:
//   - The structs here mirror private types of Go 1.26 and 1.27. The tests compare
//     each with the toolchain's source, and any other version fails the build.
//   - The runtime assumes that descriptors are immortal and does not trace
//     them, so everything a forged descriptor points to is pinned for good.
//   - Go passes arguments by layout alone, so a func value may be called
//     through any signature whose parameters have the same layouts.
package abi

import (
	"reflect"
	"runtime"
	"sync"
	"unsafe"
)

// A Type is the header that every type descriptor starts with.
type Type struct {
	Size       uintptr
	ptrBytes   uintptr
	hash       uint32
	flags      uint8
	align      uint8
	fieldAlign uint8
	kind       uint8
	Equal      func(a, b unsafe.Pointer) bool
	gcData     *byte
	name       offset
	ptrToThis  offset
}

const (
	flagUncommon  = 1 << 0
	flagExtraStar = 1 << 1
	flagNamed     = 1 << 2
	flagDirect    = 1 << 5
)

// An Interface is an interface value. Type is a *Type in an empty interface
// and an itab in any other.
type Interface struct {
	Type, Data unsafe.Pointer
}

// A Slice is a slice value.
type Slice struct {
	Data     unsafe.Pointer
	Len, Cap int
}

type itab struct {
	iface, concrete *Type
	_               uint32
	methods         [1]uintptr
}

// MethodOffset is where an itab holds the code pointer of method i. That
// word's address is a func value that takes the interface's data word first.
func MethodOffset(i int) uintptr {
	return unsafe.Offsetof(itab{}.methods) + uintptr(i)*unsafe.Sizeof(uintptr(0))
}

// TypeOf returns the descriptor behind t.
func TypeOf(t reflect.Type) *Type {
	return (*Type)((*Interface)(unsafe.Pointer(&t)).Data)
}

// Reflect is the inverse of [TypeOf].
func (t *Type) Reflect() reflect.Type {
	return reflect.TypeOf(Interface{Type: unsafe.Pointer(t)}.Any())
}

// Direct reports whether an interface holds a value of t in its data word
// rather than behind it.
func (t *Type) Direct() bool { return t.flags&flagDirect != 0 }

// HasPointers reports whether a value of t refers to other memory.
func (t *Type) HasPointers() bool { return t.ptrBytes != 0 }

// FromAny returns the two words of v.
func FromAny(v any) Interface { return *(*Interface)(unsafe.Pointer(&v)) }

// Any returns the empty interface that x spells.
func (x Interface) Any() any { return *(*any)(unsafe.Pointer(&x)) }

// Concrete returns the dynamic type of x, or nil.
func (x Interface) Concrete(hasMethods bool) *Type {
	if hasMethods && x.Type != nil {
		return (*itab)(x.Type).concrete
	}
	return (*Type)(x.Type)
}

// Box returns the data word of an interface holding a copy of *value.
func Box(t *Type, value unsafe.Pointer) unsafe.Pointer {
	if t.Direct() {
		return *(*unsafe.Pointer)(value)
	}
	return Clone(t, value)
}

// Clone copies *value to the heap.
func Clone(t *Type, value unsafe.Pointer) unsafe.Pointer {
	p := New(t)
	Move(t, p, value)
	return p
}

// mapIterator is the start of a [reflect.MapIter].
type mapIterator struct {
	_          reflect.Value
	key, value unsafe.Pointer
}

// MapEntry returns where in its map the entry of an iterator lies.
func MapEntry(iter *reflect.MapIter) (key, value unsafe.Pointer) {
	fields := (*mapIterator)(unsafe.Pointer(iter))
	return fields.key, fields.value
}

// assertionError is a [runtime.TypeAssertionError].
type assertionError struct {
	from, concrete, asserted *Type
	missingMethod            string
}

// AssertionError returns the error of a failed type assertion.
func AssertionError(from, concrete, asserted *Type, missingMethod string) error {
	return (*runtime.TypeAssertionError)(unsafe.Pointer(&assertionError{from, concrete, asserted, missingMethod}))
}

// Word returns the one word of a func, map, channel or pointer value.
func Word(v reflect.Value) unsafe.Pointer { return FromAny(v.Interface()).Data }

// FromWord is the inverse of [Word], for any type t of that layout.
func FromWord(t reflect.Type, word unsafe.Pointer) reflect.Value {
	return reflect.ValueOf(Interface{unsafe.Pointer(TypeOf(t)), word}.Any())
}

// SetWord stores word in the addressable, pointer-shaped v.
func SetWord(v reflect.Value, word unsafe.Pointer) {
	*(*unsafe.Pointer)(unsafe.Pointer(v.UnsafeAddr())) = word
}

// Unexported returns a settable field of the struct that pointer points to.
func Unexported(pointer reflect.Value, name string) reflect.Value {
	field := pointer.Elem().FieldByName(name)
	return reflect.NewAt(field.Type(), unsafe.Pointer(field.UnsafeAddr())).Elem()
}

// NamedHasMethods is the bit in the state of a go/types.Named that says that its methods are all expanded.
const NamedHasMethods = 1 << 2

var pinned struct {
	sync.Mutex
	values []any
}

func pin[T any](v T) T {
	pinned.Lock()
	defer pinned.Unlock()
	pinned.values = append(pinned.values, v)
	return v
}
