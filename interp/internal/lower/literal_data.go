package lower

import (
	"go/types"
	"reflect"
	"unsafe"

	"golang.org/x/tools/go/ssa"

	"github.com/runnel-go/runnel/interp/internal/abi"
	"github.com/runnel-go/runnel/interp/internal/rt"
)

// A fillFunc sets the constant elements of a new map, or of zeroed memory. It runs when the literal is evaluated.
type fillFunc = func(target unsafe.Pointer)

// A template is a constant value. What it refers to is allocated again for each copy.
type template struct {
	layout     *abi.Type
	data       unsafe.Pointer
	references []reference
}

// A reference is a pointer, slice, map or interface in a template.
type reference struct {
	offset uintptr
	fill   fillFunc
}

func (f literalFolder) newTemplate(t types.Type) *template {
	layout := abi.TypeOf(f.layout(t))
	return &template{layout: layout, data: abi.New(layout)}
}

func (t *template) fill(target unsafe.Pointer) {
	abi.Move(t.layout, target, t.data)
	for _, r := range t.references {
		r.fill(unsafe.Add(target, r.offset))
	}
}

func (t *template) allocate() unsafe.Pointer {
	target := abi.New(t.layout)
	t.fill(target)
	return target
}

// newFill returns the function that stores the given constant elements in container.
func (f literalFolder) newFill(container ssa.Value, elements []literalElement) fillFunc {
	if _, ok := container.(*ssa.Alloc); ok {
		t := f.newTemplate(pointee(container.Type()))
		f.writeElements(t, 0, elements)
		return t.fill
	}
	mapType, entries := f.batch.Handle(container.Type().Underlying()), make([]struct{ key, value *template }, len(elements))
	for i, element := range elements {
		entries[i].key, entries[i].value = f.buildTemplate(element.key), f.buildTemplate(element.value)
	}
	return func(m unsafe.Pointer) {
		for _, entry := range entries {
			key := entry.key.data
			if len(entry.key.references) > 0 {
				key = entry.key.allocate()
			}
			entry.value.fill(abi.MapAssign(mapType.Descriptor(), m, key))
		}
	}
}

func (f literalFolder) buildTemplate(v ssa.Value) *template {
	t := f.newTemplate(v.Type())
	f.writeConstant(t, 0, v)
	return t
}

func (f literalFolder) buildPointee(alloc ssa.Value) *template {
	t := f.newTemplate(pointee(alloc.Type()))
	f.writeElements(t, 0, f.listElements(alloc))
	return t
}

func (f literalFolder) writeElements(t *template, offset uintptr, elements []literalElement) {
	for _, element := range elements {
		switch address := element.key.(type) {
		case *ssa.FieldAddr:
			structure := pointee(address.X.Type())
			f.writeConstant(t, offset+f.layout(structure).Field(f.types.Field(structure, address.Field)).Offset, element.value)
		case *ssa.IndexAddr:
			f.writeConstant(t, offset+uintptr(address.Index.(*ssa.Const).Int64())*f.layout(pointee(address.Type())).Size(), element.value)
		}
	}
}

// writeConstant writes v, which collectConstant has accepted, at offset in t.
// The functions that it makes outlive lowering, so they capture nothing of SSA.
func (f literalFolder) writeConstant(t *template, offset uintptr, v ssa.Value) {
	addReference := func(fill fillFunc) { t.references = append(t.references, reference{offset, fill}) }
	switch v := v.(type) {
	case *ssa.Const:
		if v.Value != nil {
			layout := f.layout(v.Type())
			reflect.NewAt(layout, unsafe.Add(t.data, offset)).Elem().Set(convertConstant(v, layout))
		}
	case *ssa.ChangeType:
		f.writeConstant(t, offset, v.X)
	case *ssa.UnOp:
		f.writeElements(t, offset, f.listElements(v.X))
	case *ssa.Alloc:
		value := f.buildPointee(v)
		addReference(func(target unsafe.Pointer) { *(*unsafe.Pointer)(target) = value.allocate() })
	case *ssa.Slice:
		array := f.buildPointee(v.X)
		length := array.layout.Reflect().Len()
		addReference(func(target unsafe.Pointer) {
			*(*abi.Slice)(target) = abi.Slice{Data: array.allocate(), Len: length, Cap: length}
		})
	case *ssa.MakeInterface:
		value, conversion := f.buildTemplate(v.X), f.newConversion(v.X.Type(), v.Type())
		addReference(func(target unsafe.Pointer) { *(*abi.Interface)(target) = conversion.Box(value.allocate()) })
	case *ssa.MakeMap:
		elements := f.listElements(v)
		mapType, size, fill := f.batch.Handle(v.Type().Underlying()), len(elements), f.newFill(v, elements)
		addReference(func(target unsafe.Pointer) {
			m := rt.MakeMap(mapType, size)
			fill(m)
			*(*unsafe.Pointer)(target) = m
		})
	}
}
