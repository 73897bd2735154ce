package state

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"github.com/runnel-go/runnel/engine/internal/column"
)

// An Image is an in-memory copy of variables and of all the data that they refer to.
// Restoring writes each object back at its own address, so unlike decoding it keeps the identity of
// pointers, maps and errors. It skips handles, locks and fields tagged `checkpoint:"-"`.
type Image struct {
	// DynamicTypes are the types that interfaces hold.
	DynamicTypes map[reflect.Type]bool

	restores []func()
	visited  map[visitedObject]bool
	pending  []reflect.Value // addressable values whose references have not been followed
	ranges   []addressRange  // of the objects that the current variable refers to
	copies   bool
}

type visitedObject struct {
	visitedAddress
	length int // of a slice
}

type addressRange struct{ start, end uintptr }

// A Footprint is the memory that a variable refers to, sorted by address.
type Footprint []addressRange

// NewImage returns an empty image. Without copies it only finds footprints and types.
func NewImage(copies bool) *Image {
	return &Image{DynamicTypes: map[reflect.Type]bool{}, visited: map[visitedObject]bool{}, copies: copies}
}

// Add copies an addressable variable. It returns the footprint of the objects that decoding
// the variable would replace: all of them, or with inPlace all but the map or pointer target itself.
func (image *Image) Add(variable reflect.Value, inPlace bool) Footprint {
	clear(image.visited)
	image.ranges = nil
	image.addValue(variable)
	return image.follow(variable, inPlace)
}

// GetFootprint is [Image.Add] without the copy. It does not enter the maps and pointer targets in excluded.
func GetFootprint(variable reflect.Value, excluded []reflect.Value) Footprint {
	image := NewImage(false)
	for _, v := range excluded {
		if isRefillable(v) {
			image.visit(v, 0)
		}
	}
	image.addValue(variable)
	image.addRange(variable.Addr().UnsafePointer(), variable.Type().Size())
	return image.follow(variable, false)
}

func isRefillable(v reflect.Value) bool {
	return (v.Kind() == reflect.Map || v.Kind() == reflect.Pointer) && !v.IsNil()
}

func (image *Image) follow(variable reflect.Value, inPlace bool) Footprint {
	for len(image.pending) > 0 {
		last := len(image.pending) - 1
		v := image.pending[last]
		image.pending = image.pending[:last]
		image.addReferent(v)
	}
	if inPlace && isRefillable(variable) {
		image.ranges = slices.DeleteFunc(image.ranges, func(r addressRange) bool { return r.start == variable.Pointer() })
	}
	slices.SortFunc(image.ranges, func(a, b addressRange) int { return cmp.Compare(a.start, b.start) })
	return image.ranges
}

// Overlaps reports whether two footprints have memory in common.
func (f Footprint) Overlaps(other Footprint) bool {
	for len(f) > 0 && len(other) > 0 {
		switch {
		case f[0].end <= other[0].start:
			f = f[1:]
		case other[0].end <= f[0].start:
			other = other[1:]
		default:
			return true
		}
	}
	return false
}

// Restore may be called any number of times.
func (image *Image) Restore() {
	for _, restore := range image.restores {
		restore()
	}
}

func (image *Image) addRange(start unsafe.Pointer, size uintptr) {
	if size > 0 {
		image.ranges = append(image.ranges, addressRange{uintptr(start), uintptr(start) + size})
	}
}

// visit reports whether the referent of v is met for the first time.
func (image *Image) visit(v reflect.Value, length int) bool {
	key := visitedObject{visitedAddress{v.UnsafePointer(), v.Type()}, length}
	isNew := !image.visited[key]
	image.visited[key] = true
	return isNew
}

// dataPackages are the library packages whose types hold only data.
var dataPackages = []string{"bytes", "container", "crypto/md5", "crypto/sha1", "hash", "internal/chacha8rand", "math", "net/url", "strings"}

// holdsData is false for a library's struct that may be a handle, or is immutable.
func holdsData(t reflect.Type) bool {
	path := t.PkgPath()
	if t.Kind() != reflect.Struct || path == "" || column.IsDeclaredByProgram(t) || getSynchronizedType(t) != nil {
		return true
	}
	return slices.ContainsFunc(dataPackages, func(prefix string) bool { return path == prefix || strings.HasPrefix(path, prefix+"/") })
}

// needsFieldCopies reports whether a value of type t has parts that an assignment must not overwrite.
func needsFieldCopies(t reflect.Type) bool {
	if cached, ok := fieldCopyTypes.Load(t); ok {
		return cached.(bool)
	}
	result := column.IsSynchronized(t) || t.Kind() == reflect.Array && needsFieldCopies(t.Elem())
	for i := 0; t.Kind() == reflect.Struct && i < t.NumField(); i++ {
		field := t.Field(i)
		result = result || field.Name != "_" && isExcluded(field) || needsFieldCopies(field.Type)
	}
	fieldCopyTypes.Store(t, result)
	return result
}

var fieldCopyTypes sync.Map

func getField(owner reflect.Value, index int) reflect.Value {
	field := owner.Field(index)
	return reflect.NewAt(field.Type(), field.Addr().UnsafePointer()).Elem()
}

// addValue copies an addressable value, and queues its references.
func (image *Image) addValue(v reflect.Value) {
	switch t := v.Type(); {
	case getSynchronizedType(t) != nil:
		image.addSynchronized(synchronizedField{value: v})
	case !needsFieldCopies(t) || t.Kind() == reflect.Chan:
		if image.copies {
			saved := copyValue(v)
			image.restores = append(image.restores, func() { v.Set(saved) })
		}
		image.queueReferences(v)
	case t.Kind() == reflect.Array:
		for i := range v.Len() {
			image.addValue(v.Index(i))
		}
	case holdsData(t):
		for i := range t.NumField() {
			if !isExcluded(t.Field(i)) {
				image.addValue(getField(v, i))
			}
		}
	}
}

func copyValue(v reflect.Value) reflect.Value {
	saved := reflect.New(v.Type()).Elem()
	saved.Set(v)
	return saved
}

func (image *Image) addSynchronized(field synchronizedField) {
	content := field.load()
	image.restores = append(image.restores, func() {
		if field.value.Type() == onceType && !content.Bool() {
			field.value.SetZero()
		}
		field.store(content)
	})
	image.queueReferences(content)
}

// queueReferences finds the pointers, slices, maps and interfaces in an addressable value.
func (image *Image) queueReferences(v reflect.Value) {
	if !mayRefer(v.Type()) {
		return
	}
	switch v.Kind() {
	case reflect.Array:
		for i := range v.Len() {
			image.queueReferences(v.Index(i))
		}
	case reflect.Struct:
		for i := range v.NumField() {
			if !isExcluded(v.Type().Field(i)) {
				image.queueReferences(getField(v, i))
			}
		}
	default:
		if !v.IsNil() {
			image.pending = append(image.pending, v)
		}
	}
}

// mayRefer reports whether a value of type t can refer to data.
func mayRefer(t reflect.Type) bool {
	if cached, ok := referringTypes.Load(t); ok {
		return cached.(bool)
	}
	var result bool
	switch t.Kind() {
	case reflect.Slice, reflect.Map, reflect.Interface:
		result = true
	case reflect.Pointer:
		result = holdsData(t.Elem())
	case reflect.Array:
		result = mayRefer(t.Elem())
	case reflect.Struct:
		result = holdsData(t) && slices.ContainsFunc(slices.Collect(t.Fields()), func(f reflect.StructField) bool { return mayRefer(f.Type) })
	}
	referringTypes.Store(t, result)
	return result
}

var referringTypes sync.Map

// addReferent copies what a pointer, slice, map or interface refers to.
func (image *Image) addReferent(v reflect.Value) {
	switch v.Kind() {
	case reflect.Interface:
		image.addDynamicType(v.Elem())
		image.queueReferences(copyValue(v.Elem()))
	case reflect.Pointer:
		if image.visit(v, 0) {
			image.addRange(v.UnsafePointer(), v.Type().Elem().Size())
			image.addValue(v.Elem())
		}
	case reflect.Slice:
		if image.visit(v, v.Len()) {
			image.addSlice(copyValue(v))
		}
	case reflect.Map:
		if image.visit(v, 0) {
			image.addMap(copyValue(v))
		}
	}
}

// addDynamicType also adds the types of the errors that a library's error wraps.
func (image *Image) addDynamicType(v reflect.Value) {
	for v.IsValid() {
		image.DynamicTypes[v.Type()] = true
		wrapper, ok := v.Interface().(interface{ Unwrap() error })
		if target := reflect.Indirect(v); !ok || !target.IsValid() || holdsData(target.Type()) {
			return
		}
		v = reflect.ValueOf(wrapper.Unwrap())
	}
}

func (image *Image) addSlice(slice reflect.Value) {
	elem := slice.Type().Elem()
	image.addRange(slice.UnsafePointer(), uintptr(slice.Len())*elem.Size())
	if needsFieldCopies(elem) {
		for i := range slice.Len() {
			image.addValue(slice.Index(i))
		}
		return
	}
	if image.copies {
		saved := reflect.AppendSlice(reflect.Zero(slice.Type()), slice)
		image.restores = append(image.restores, func() { reflect.Copy(slice, saved) })
	}
	for i := 0; mayRefer(elem) && i < slice.Len(); i++ {
		image.queueReferences(slice.Index(i))
	}
}

func (image *Image) addMap(m reflect.Value) {
	image.addRange(m.UnsafePointer(), 1)
	t := m.Type()
	if !image.copies && !mayRefer(t.Key()) && !mayRefer(t.Elem()) {
		return
	}
	keys, values := reflect.MakeSlice(reflect.SliceOf(t.Key()), m.Len(), m.Len()), reflect.MakeSlice(reflect.SliceOf(t.Elem()), m.Len(), m.Len())
	for i, entries := 0, m.MapRange(); i < keys.Len() && entries.Next(); i++ {
		keys.Index(i).SetIterKey(entries)
		values.Index(i).SetIterValue(entries)
	}
	for _, part := range []reflect.Value{keys, values} {
		for i := 0; mayRefer(part.Type().Elem()) && i < part.Len(); i++ {
			image.queueReferences(part.Index(i))
		}
	}
	image.restores = append(image.restores, func() {
		m.Clear()
		for i := range keys.Len() {
			m.SetMapIndex(keys.Index(i), values.Index(i))
		}
	})
}

// GetRootFootprint returns the storage of an addressable variable, and the map or pointer target that it refers to.
func GetRootFootprint(variable reflect.Value) Footprint {
	image := new(Image)
	image.addRange(variable.Addr().UnsafePointer(), variable.Type().Size())
	if isRefillable(variable) {
		image.addRange(variable.UnsafePointer(), 1)
	}
	return image.follow(variable, false)
}
