package column

import (
	"reflect"
	"sync/atomic"
	"unsafe"

	"github.com/runnel-go/runnel/engine/host"
)

// A Column is an array of values. Like a slice, a copy of it shares its memory.
// The zero Column has no type and stands for an absent one.
type Column struct {
	Type *Type
	base Pointer
	cap  int
}

// New returns a column of n zero values.
func New(t reflect.Type, n int) Column {
	c := Column{Type: TypeOf(t)}
	c.Reserve(n)
	return c
}

// Over returns a column that shares the memory of a slice.
func Over(slice reflect.Value) Column {
	return Column{TypeOf(slice.Type().Elem()), slice.UnsafePointer(), slice.Len()}
}

// Of is [Over] for a slice whose type is known.
func Of[T any](slice []T) Column {
	return Column{TypeOf(reflect.TypeFor[T]()), Pointer(unsafe.SliceData(slice)), len(slice)}
}

// As returns the first n values of c, whose elements must be laid out as T.
func As[T any](c Column, n int) []T { return unsafe.Slice((*T)(c.base), c.cap)[:n] }

// Cap returns how many values c has room for.
func (c Column) Cap() int { return c.cap }

// Reserve makes room for n values. It keeps those present, but may move them.
func (c *Column) Reserve(n int) {
	if n > c.cap {
		c.grow(max(n, 2*c.cap))
	}
}

func (c *Column) grow(n int) {
	ReserveMemory(n, c.Type.Size)
	grown := reflect.MakeSlice(c.Type.slice, n, n)
	if c.cap > 0 {
		reflect.Copy(grown, c.Slice(0, c.cap))
	}
	c.base, c.cap = grown.UnsafePointer(), n
}

// At returns the address of value i.
func (c Column) At(i int) Pointer { return unsafe.Add(c.base, uintptr(i)*c.Type.Size) }

// From returns the part of c that starts at i.
func (c Column) From(i int) Column {
	if i >= c.cap {
		return Column{Type: c.Type}
	}
	return Column{c.Type, c.At(i), c.cap - i}
}

// Value returns value i. It is addressable and aliases the column.
func (c Column) Value(i int) reflect.Value { return c.Type.Value(c.At(i)) }

// Set stores v, which has the layout of c's elements, as value i.
func (c Column) Set(i int, v reflect.Value) {
	if c.Type.Reflect.Kind() != reflect.Interface {
		v = Cast(v, c.Type.Reflect)
	}
	c.Value(i).Set(v)
}

// Slice returns values lo to hi as a Go slice that aliases the column.
func (c Column) Slice(lo, hi int) reflect.Value {
	if lo == hi {
		return reflect.MakeSlice(c.Type.slice, 0, 0)
	}
	return reflect.SliceAt(c.Type.Reflect, c.At(lo), hi-lo)
}

// SetSlice makes value i of c, a column of slices, alias values lo to hi of elems.
func (c Column) SetSlice(i int, elems Column, lo, hi int) {
	var h sliceHeader
	if lo < hi {
		h = sliceHeader{elems.At(lo), hi - lo, hi - lo}
	}
	*(*sliceHeader)(c.At(i)) = h
}

// Clear zeroes the first n values.
func (c Column) Clear(n int) {
	if c.Type.flat {
		clear(bytesAt(c.base, uintptr(n)*c.Type.Size))
	} else {
		c.Slice(0, n).Clear()
	}
}

// Operand locates the values at the given positions, or all in order if index is nil.
func (c Column) Operand(index []int32) host.Operand {
	return host.Operand{Base: c.base, Stride: c.Type.Size, Index: unsafe.SliceData(index)}
}

var identity atomic.Pointer[[]int32]

// Identity returns 0, 1, … n-1. The slice is shared and must not be changed.
func Identity(n int) []int32 {
	if known := identity.Load(); known != nil && len(*known) >= n {
		return (*known)[:n:n]
	}
	grown := make([]int32, max(2*n, 1024))
	for i := range grown {
		grown[i] = int32(i)
	}
	identity.Store(&grown)
	return grown[:n:n]
}

// Resize returns s with length n. It keeps the elements of s; those beyond are
// zero unless s held them before.
func Resize[T any](s []T, n int) []T {
	if n <= cap(s) {
		return s[:n]
	}
	return growSlice(s, n)
}

func growSlice[T any](s []T, n int) []T {
	capacity := max(n, 2*cap(s))
	ReserveMemory(capacity, unsafe.Sizeof(s[0]))
	return append(make([]T, 0, capacity), s...)[:n]
}
