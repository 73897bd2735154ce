package state

import (
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"unsafe"
)

// A synchronizedField is an atomic, a sync.Map or a sync.Once, whose content is
// read and written through its own operations.
type synchronizedField struct {
	path  string
	value reflect.Value // addressable
}

var (
	syncMapType = reflect.TypeFor[sync.Map]()
	onceType    = reflect.TypeFor[sync.Once]()
)

// getSynchronizedType returns the type in which the content of a t is saved, or nil if t is not such a field.
func getSynchronizedType(t reflect.Type) reflect.Type {
	switch {
	case t == syncMapType:
		return reflect.TypeFor[map[any]any]()
	case t == onceType:
		return reflect.TypeFor[bool]()
	case t.PkgPath() != "sync/atomic":
		return nil
	case isAtomicPointer(t):
		return t.Field(0).Type.Elem() // the field _ [0]*T
	}
	load, ok := reflect.PointerTo(t).MethodByName("Load")
	if !ok {
		return nil
	}
	return load.Type.Out(0)
}

// isAtomicPointer is needed because an instance that a cell declares may have no methods for reflect to call.
func isAtomicPointer(t reflect.Type) bool {
	return t.PkgPath() == "sync/atomic" && strings.HasPrefix(t.Name(), "Pointer[")
}

// newContent returns an addressable zero value of the saved type.
func (f synchronizedField) newContent() reflect.Value {
	return reflect.New(getSynchronizedType(f.value.Type())).Elem()
}

func (f synchronizedField) load() reflect.Value {
	content, pointer := f.newContent(), f.value.Addr()
	switch t := f.value.Type(); {
	case t == syncMapType:
		entries := map[any]any{}
		for key, value := range pointer.Interface().(*sync.Map).Range {
			entries[key] = value
		}
		content.Set(reflect.ValueOf(entries))
	case t == onceType:
		content.SetBool(!f.value.FieldByName("done").IsZero())
	case isAtomicPointer(t):
		*(*unsafe.Pointer)(content.Addr().UnsafePointer()) = atomic.LoadPointer((*unsafe.Pointer)(pointer.UnsafePointer()))
	default:
		content.Set(pointer.MethodByName("Load").Call(nil)[0])
	}
	return content
}

func (f synchronizedField) store(content reflect.Value) {
	pointer := f.value.Addr()
	switch t := f.value.Type(); {
	case t == syncMapType:
		entries := pointer.Interface().(*sync.Map)
		entries.Clear()
		for key, value := range content.Interface().(map[any]any) {
			entries.Store(key, value)
		}
	case t == onceType:
		if content.Bool() {
			pointer.Interface().(*sync.Once).Do(func() {})
		}
	case isAtomicPointer(t):
		atomic.StorePointer((*unsafe.Pointer)(pointer.UnsafePointer()), content.UnsafePointer())
	case content.Kind() != reflect.Interface || !content.IsNil(): // an atomic.Value cannot store nil
		pointer.MethodByName("Store").Call([]reflect.Value{content})
	}
}
