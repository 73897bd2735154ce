package codec

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/runnel-go/runnel/engine/internal/column"
)

// A Form says how the values of one type are written.
type Form struct {
	*column.Type
	steps  []step
	linked bool    // its values may reach one place by two ways
	least  uintptr // no value is written in fewer bytes
	isRaw  bool    // an array of its values is written as it lies in memory

	saved      *Schema // set if the form reads a migrated type
	savedSize  uintptr
	isSkipped  bool  // it consumes a value and stores nothing
	missing    error // why a value in an interface can only be skipped
	getRegions func() []region

	getDescription, getEncodedSchema func() string
	getSchema                        func() Schema
	temporaries                      *sync.Pool // of pointers to zero values
}

// A step handles one stretch of a value, with structs and their nesting dissolved.
type step struct {
	way          way
	offset, size uintptr
	typ          reflect.Type
	key, elem    func() *Form // late, as types can be recursive
	marshaller   *marshaller
	count        int // of an array
	refill       bool
	isSigned     bool // the saved integer is
	isSkipped    bool
}

type way uint8

const (
	asBytes way = iota
	asString
	asArray
	asSlice
	asMap
	asPointer
	asInterface
	asTime
	asZone
	asMarshalled
	asHandle // it means nothing outside this process

	// These occur only in migrated forms.
	asWidened
	asPadding
	asZero
	asTemporary // it is read into memory that is then dropped
)

var (
	timeType  = reflect.TypeFor[time.Time]()
	zoneType  = reflect.TypeFor[*time.Location]()
	errorType = reflect.TypeFor[error]()

	forms sync.Map // reflect.Type → *Form
)

func wayOf(t reflect.Type) way {
	switch {
	case column.TypeOf(t).Flat():
		return asBytes
	case t == timeType:
		return asTime
	case t == zoneType:
		return asZone
	case marshallerOf(t) != nil:
		return asMarshalled
	}
	switch t.Kind() {
	case reflect.String:
		return asString
	case reflect.Array, reflect.Struct:
		return asArray
	case reflect.Slice:
		return asSlice
	case reflect.Map:
		return asMap
	case reflect.Interface:
		return asInterface
	case reflect.Pointer:
		if !column.IsOpaque(t.Elem()) || t.Elem() == timeType || marshallerOf(t.Elem()) != nil {
			return asPointer
		}
	}
	return asHandle
}

// For returns the form of t.
func For(t reflect.Type) *Form {
	if known, ok := forms.Load(t); ok {
		return known.(*Form)
	}
	f := newForm(t)
	f.isRaw = f.Flat()
	f.add(t, 0)
	for _, part := range Reach(t) {
		switch way := wayOf(part); {
		case way == asPointer, way == asMap, way == asInterface, way == asSlice && slices.Contains(Reach(part.Elem()), part):
			f.linked = true
		}
	}
	known, _ := forms.LoadOrStore(t, f)
	return known.(*Form)
}

func newForm(t reflect.Type) *Form {
	f := &Form{Type: column.TypeOf(t), savedSize: t.Size()}
	f.getRegions = sync.OnceValue(func() []region { return findRegions(t) })
	f.getDescription = sync.OnceValue(func() string { return Describe(t) })
	f.getSchema = sync.OnceValue(func() Schema { return newSchema(t, f.linked) })
	f.getEncodedSchema = sync.OnceValue(func() string { return encodeSchema(f.getSchema()) })
	f.temporaries = &sync.Pool{New: func() any { return reflect.New(t).UnsafePointer() }}
	return f
}

// getTemporary returns an addressable zero value, which must go back to putTemporary.
// Without the pool, the garbage of a checkpoint would let the heap double.
func (f *Form) getTemporary() column.Pointer { return f.temporaries.Get().(column.Pointer) }

func (f *Form) putTemporary(p column.Pointer) {
	f.Zero(p)
	f.temporaries.Put(p)
}

// Fields returns a form that covers only some fields of the struct t. Reading
// with it leaves the others as they are. With refill, it also keeps the maps,
// slices and pointers that the fields hold, and replaces what is in them.
func Fields(t reflect.Type, fields []reflect.StructField, refill bool) *Form {
	f := newForm(t)
	f.linked = true
	for _, field := range fields {
		f.add(field.Type, field.Offset)
	}
	f.setRefill(refill)
	return f
}

func (f *Form) setRefill(refill bool) {
	for i := range f.steps {
		f.steps[i].refill = refill
	}
}

func (f *Form) add(t reflect.Type, offset uintptr) {
	s := step{way: wayOf(t), offset: offset, size: t.Size(), typ: t}
	switch {
	case s.way == asBytes:
		f.least += s.size
	case s.way == asHandle: // a nil one is not written
	case s.way != asArray:
		f.least++
	case t.Kind() == reflect.Array:
		s.count = t.Len()
		f.least += uintptr(t.Len()) * For(t.Elem()).least
	}
	if s.way == asArray && t.Kind() == reflect.Struct {
		for field := range t.Fields() {
			f.add(field.Type, offset+field.Offset)
		}
		return
	}
	s.key = sync.OnceValue(func() *Form { return For(t.Key()) })
	s.elem = sync.OnceValue(func() *Form { return For(t.Elem()) })
	s.marshaller = marshallerOf(t)
	f.appendStep(s)
}

// appendStep merges adjacent copies of raw memory.
func (f *Form) appendStep(s step) {
	last := len(f.steps) - 1
	if s.way == asBytes && last >= 0 && f.steps[last].way == asBytes && f.steps[last].offset+f.steps[last].size == s.offset {
		f.steps[last].size += s.size
	} else {
		f.steps = append(f.steps, s)
	}
}

// visit calls see with t and each type inside it, once, and with the fields that lead there.
func visit(t reflect.Type, path string, seen map[reflect.Type]bool, see func(t reflect.Type, path string)) {
	if seen[t] {
		return
	}
	seen[t] = true
	see(t, path)
	switch way := wayOf(t); {
	case way > asPointer:
	case t.Kind() == reflect.Struct:
		for field := range t.Fields() {
			visit(field.Type, strings.TrimPrefix(path+"."+field.Name, "."), seen, see)
		}
	case way == asMap:
		visit(t.Key(), path, seen, see)
		fallthrough
	case way >= asArray, t.Kind() == reflect.Array:
		visit(t.Elem(), path, seen, see)
	}
}

// Reach returns the given types and all that their values are made of.
func Reach(roots ...reflect.Type) (types []reflect.Type) {
	seen := map[reflect.Type]bool{}
	for _, root := range roots {
		visit(root, "", seen, func(t reflect.Type, _ string) { types = append(types, t) })
	}
	return types
}

// A HandleError tells of something that means nothing in another process.
type HandleError struct {
	Type, Handle reflect.Type
	Field        string // where Handle lies in Type, if it does in a field
}

func (e *HandleError) Error() string {
	switch {
	case e.Field != "":
		return fmt.Sprintf("the field %s of %s holds a %s, which cannot be saved", e.Field, spell(e.Type), spell(e.Handle))
	case e.Type != e.Handle:
		return fmt.Sprintf("%s holds a %s, which cannot be saved", spell(e.Type), spell(e.Handle))
	}
	return fmt.Sprintf("a %s cannot be saved", spell(e.Handle))
}

// Check returns a [*HandleError] if values of type t cannot be written. What
// interfaces hold is only known, and checked, when they are written.
func Check(t reflect.Type) (err error) {
	visit(t, "", map[reflect.Type]bool{}, func(part reflect.Type, path string) {
		if err == nil && wayOf(part) == asHandle {
			err = &HandleError{t, part, path}
		}
	})
	return err
}

func spell(t reflect.Type) string { return strings.ReplaceAll(t.String(), "main.", "") }

// Describe spells out the structure of t. Two types with one description have one
// encoding. The names of fields count and those of types do not. Format 1 stored
// this text, and interfaces store its checksum, so it is frozen.
func Describe(t reflect.Type) string { return describe(t, nil, listFields) }

func describe(t reflect.Type, outer []reflect.Type, list func(reflect.Type) []reflect.StructField) string {
	if at := slices.Index(outer, t); at >= 0 {
		return fmt.Sprint("^", len(outer)-at)
	}
	outer = append(outer, t)
	if way := wayOf(t); way > asInterface {
		return t.String()
	}
	switch t.Kind() {
	case reflect.Struct:
		var fields []string
		for _, field := range list(t) {
			fields = append(fields, field.Name+" "+describe(field.Type, outer, list))
		}
		return "struct{" + strings.Join(fields, "; ") + "}"
	case reflect.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), describe(t.Elem(), outer, list))
	case reflect.Slice:
		return "[]" + describe(t.Elem(), outer, list)
	case reflect.Map:
		return "map[" + describe(t.Key(), outer, list) + "]" + describe(t.Elem(), outer, list)
	case reflect.Pointer:
		return "*" + describe(t.Elem(), outer, list)
	}
	return t.Kind().String()
}
