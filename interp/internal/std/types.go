package std

import (
	"reflect"
	"sync"
)

// Type returns a non-generic named type that a cell can reach, even an unexported one or one of an internal package.
func Type(path, name string) (reflect.Type, bool) {
	if b, ok := bindings[path]; ok {
		if ptr, ok := find(b.types, name); ok {
			return reflect.TypeOf(ptr).Elem(), true
		}
	}
	return hidden.find(typeName{path, name})
}

type typeName struct{ path, name string }

var hidden = typeIndex{
	walked: map[*binding]bool{},
	seen:   map[reflect.Type]bool{},
	named:  map[typeName]reflect.Type{},
}

// A typeIndex finds the types that the bindings cannot name, by following those they can, a package at a time.
type typeIndex struct {
	mu     sync.Mutex
	walked map[*binding]bool
	seen   map[reflect.Type]bool
	named  map[typeName]reflect.Type
}

func (x *typeIndex) find(name typeName) (reflect.Type, bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if b, ok := bindings[name.path]; ok {
		x.walk(b)
	}
	for _, b := range bindings {
		if x.named[name] != nil {
			break
		}
		x.walk(b)
	}
	t, ok := x.named[name]
	return t, ok
}

func (x *typeIndex) walk(b *binding) {
	if x.walked[b] {
		return
	}
	x.walked[b] = true
	for _, symbols := range [][]symbol{b.values, b.types} {
		for _, s := range symbols {
			x.visit(reflect.TypeOf(s.value))
		}
	}
}

func (x *typeIndex) visit(t reflect.Type) {
	if x.seen[t] {
		return
	}
	x.seen[t] = true
	if t.PkgPath() != "" {
		x.named[typeName{t.PkgPath(), t.Name()}] = t
		x.visit(reflect.PointerTo(t)) // for its methods
	}
	for m := range t.Methods() {
		x.visit(m.Type)
	}
	switch t.Kind() {
	case reflect.Map:
		x.visit(t.Key())
		x.visit(t.Elem())
	case reflect.Array, reflect.Chan, reflect.Pointer, reflect.Slice:
		x.visit(t.Elem())
	case reflect.Struct:
		for f := range t.Fields() {
			x.visit(f.Type)
		}
	case reflect.Func:
		for in := range t.Ins() {
			x.visit(in)
		}
		for out := range t.Outs() {
			x.visit(out)
		}
	}
}
