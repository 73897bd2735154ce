package column

import (
	"reflect"
	"slices"

	"github.com/runnel-go/runnel/engine/host"
)

// Cells holds values that user code reaches through pointers, such as keyed
// state. Most lie in one array, which moves as it grows. Values that may point
// into themselves, as a strings.Builder does, are boxed so that they never move.
type Cells struct {
	Elem  *Type
	store Column
	boxed bool
}

// NewCells returns an empty set of cells for values of type t.
func NewCells(t reflect.Type) Cells {
	c := Cells{Elem: TypeOf(t), boxed: PointerRole(t) == host.Indexed}
	if c.store.Type = c.Elem; c.boxed {
		c.store.Type = TypeOf(reflect.TypeFor[Pointer]())
	}
	return c
}

// PointerRole returns the role in which [Cells.Column] yields a *t.
func PointerRole(t reflect.Type) host.Role {
	if pointsIntoItself(inlineParts(nil, t, 0)) {
		return host.Indexed
	}
	return host.Address
}

// Reserve makes room for n cells. New ones are zero.
func (c *Cells) Reserve(n int) {
	had := c.store.cap
	c.store.Reserve(n)
	if c.boxed && c.store.cap > had {
		boxes := New(c.Elem.Reflect, c.store.cap-had)
		for i := range boxes.cap {
			*(*Pointer)(c.store.At(had + i)) = boxes.At(i)
		}
	}
}

// Column returns the operand for a parameter that points to a cell.
func (c *Cells) Column() Column { return c.store }

// At returns the address of cell i.
func (c *Cells) At(i int32) Pointer {
	if c.boxed {
		return *(*Pointer)(c.store.At(int(i)))
	}
	return c.store.At(int(i))
}

// Zero resets cell i.
func (c *Cells) Zero(i int32) { c.Elem.Zero(c.At(i)) }

// IsZero reports whether cell i holds the zero value.
func (c *Cells) IsZero(i int32) bool { return c.Elem.IsZero(c.At(i)) }

// CopyTo copies the given cells to the start of dst.
func (c *Cells) CopyTo(dst *Column, cells []int32) {
	if !c.boxed {
		dst.Gather(0, c.store, cells)
		return
	}
	dst.Reserve(len(cells))
	for i, cell := range cells {
		c.Elem.Assign(dst.At(i), c.At(cell))
	}
}

// A part is a value stored inline in another, or that other value itself.
type part struct {
	offset uintptr
	typ    reflect.Type
}

func inlineParts(parts []part, t reflect.Type, base uintptr) []part {
	parts = append(parts, part{base, t})
	switch t.Kind() {
	case reflect.Struct:
		for i := range t.NumField() {
			parts = inlineParts(parts, t.Field(i).Type, base+t.Field(i).Offset)
		}
	case reflect.Array:
		if t.Len() > 0 {
			parts = inlineParts(parts, t.Elem(), base)
		}
	}
	return parts
}

func pointsIntoItself(parts []part) bool {
	return slices.ContainsFunc(parts, func(p part) bool {
		return p.typ.Kind() == reflect.Pointer && p.typ.Elem().Kind() == reflect.Struct &&
			slices.ContainsFunc(parts, func(q part) bool { return q.typ == p.typ.Elem() })
	})
}
