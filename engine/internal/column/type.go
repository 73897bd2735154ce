// Package column holds arrays whose element type is known only at run time, so
// that operators are written once and still move records without reflection.
//
// Two invariants keep its use of unsafe sound. Memory is always allocated
// through reflect with its true type, so the collector knows where the pointers
// are. And a word that the type declares as a pointer is only ever written as a
// pointer, so the write barrier sees it. Positions are not bounds-checked: a
// caller reserves room before it writes.
package column

import (
	"reflect"
	"sync"
	"unsafe"
)

// A Pointer is the address of one value. Other packages only pass it along.
type Pointer = unsafe.Pointer

const wordSize = unsafe.Sizeof(uintptr(0))

// A Type says how to move values of one Go type.
type Type struct {
	Reflect reflect.Type
	Size    uintptr
	// Shares is set if a plain copy shares mutable memory with its original.
	Shares bool

	slice      reflect.Type
	nilPointer any
	pieces     []piece
	flat       bool // holds no pointers

	getRecordPlan func() *copyPlan
}

// A piece is one pointer word or a stretch of bytes without pointers.
type piece struct {
	offset, size uintptr
	pointer      bool
}

var types sync.Map // reflect.Type → *Type

// TypeOf returns the Type for t.
func TypeOf(t reflect.Type) *Type {
	if known, ok := types.Load(t); ok {
		return known.(*Type)
	}
	ct := &Type{Reflect: t, Size: t.Size(), Shares: recordRoot.shares(t), slice: reflect.SliceOf(t), flat: true}
	ct.nilPointer = reflect.Zero(reflect.PointerTo(t)).Interface()
	ct.getRecordPlan = sync.OnceValue(func() *copyPlan { return getCopyPlan(t, recordRoot) })
	var end uintptr
	for _, offset := range pointerOffsets(nil, t, 0) {
		if offset > end {
			ct.pieces = append(ct.pieces, piece{offset: end, size: offset - end})
		}
		ct.pieces = append(ct.pieces, piece{offset: offset, size: wordSize, pointer: true})
		ct.flat, end = false, offset+wordSize
	}
	if end < ct.Size {
		ct.pieces = append(ct.pieces, piece{offset: end, size: ct.Size - end})
	}
	known, _ := types.LoadOrStore(t, ct)
	return known.(*Type)
}

func pointerOffsets(offsets []uintptr, t reflect.Type, base uintptr) []uintptr {
	switch t.Kind() {
	case reflect.Pointer, reflect.UnsafePointer, reflect.Map, reflect.Chan, reflect.Func, reflect.String, reflect.Slice:
		return append(offsets, base)
	case reflect.Interface:
		return append(offsets, base, base+wordSize)
	case reflect.Struct:
		for i := range t.NumField() {
			f := t.Field(i)
			offsets = pointerOffsets(offsets, f.Type, base+f.Offset)
		}
	case reflect.Array:
		if inner := pointerOffsets(nil, t.Elem(), 0); len(inner) > 0 {
			for i := range uintptr(t.Len()) {
				for _, offset := range inner {
					offsets = append(offsets, base+i*t.Elem().Size()+offset)
				}
			}
		}
	}
	return offsets
}

// Flat reports whether values of the type hold no pointers.
func (t *Type) Flat() bool { return t.flat }

// Assign copies the value at src to dst.
func (t *Type) Assign(dst, src Pointer) {
	for _, p := range t.pieces {
		d, s := unsafe.Add(dst, p.offset), unsafe.Add(src, p.offset)
		switch {
		case p.pointer:
			*(*Pointer)(d) = *(*Pointer)(s)
		case p.size == 8:
			*(*[8]byte)(d) = *(*[8]byte)(s)
		case p.size == 16:
			*(*[16]byte)(d) = *(*[16]byte)(s)
		default:
			copy(bytesAt(d, p.size), bytesAt(s, p.size))
		}
	}
}

// Zero sets the value at p to its zero value.
func (t *Type) Zero(p Pointer) {
	for _, piece := range t.pieces {
		if at := unsafe.Add(p, piece.offset); piece.pointer {
			*(*Pointer)(at) = nil
		} else {
			clear(bytesAt(at, piece.size))
		}
	}
}

// IsZero reports whether every byte of the value at p is zero.
func (t *Type) IsZero(p Pointer) bool {
	for _, b := range bytesAt(p, t.Size) {
		if b != 0 {
			return false
		}
	}
	return true
}

// Value returns the value at p. It is addressable and aliases p.
func (t *Type) Value(p Pointer) reflect.Value {
	pointer := t.nilPointer // reflect.NewAt would look up its type each time
	(*[2]Pointer)(unsafe.Pointer(&pointer))[1] = p
	return reflect.ValueOf(pointer).Elem()
}

// Cast returns a copy of v as a value of type t, which must have v's layout.
func Cast(v reflect.Value, t reflect.Type) reflect.Value {
	if v.Type() == t {
		return v
	}
	held := reflect.New(v.Type())
	held.Elem().Set(v)
	return reflect.NewAt(t, held.UnsafePointer()).Elem()
}

func bytesAt(p Pointer, n uintptr) []byte { return unsafe.Slice((*byte)(p), n) }
