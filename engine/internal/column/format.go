package column

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"sync"
)

// FormatOptions adjust [AppendValue].
type FormatOptions struct {
	FieldNames bool // as in %+v
	MaxBytes   int  // formatting may stop once the text is longer; 0 is no limit
}

// AppendValue appends v as fmt's %v does, except that it follows pointers at
// every depth and does not recurse. A reference to a value that encloses it is
// written as <cycle>.
func AppendValue(text []byte, v reflect.Value, options FormatOptions) []byte {
	f := formatters.Get().(*formatter)
	f.text, f.FormatOptions, f.repeatBudget = text, options, initialRepeatBudget
	f.writeValue(v)
	for len(f.stack) > 0 && (f.MaxBytes == 0 || len(f.text)-len(text) <= f.MaxBytes) {
		f.writeNextPart()
	}
	text, f.text = f.text, nil
	if len(f.stack) == 0 && len(f.isOpen) <= maxPooledReferences {
		clear(f.isOpen)
		formatters.Put(f)
	}
	return text
}

const maxPooledReferences = 64

var formatters = sync.Pool{New: func() any { return &formatter{isOpen: map[origin]bool{}} }}

// A value that is referred to twice is written twice, which can double the text
// at each level of a graph. Each part that is written for the first time pays
// for repeatsPerPart repeated ones; beyond that a reference is written as <repeated>.
const (
	initialRepeatBudget = 1 << 16
	repeatsPerPart      = 256
)

type formatter struct {
	FormatOptions
	text  []byte
	stack []formatFrame
	// isOpen has each reference that has been followed, and is true while its target is being written.
	isOpen       map[origin]bool
	repeatBudget int
}

// A formatFrame is a composite value whose parts are being written.
type formatFrame struct {
	value       reflect.Value
	entries     []mapEntry // of a map, in order
	next, count int        // parts; a map entry has two
	reference   origin     // zero if it is not in isOpen
	isRepeated  bool
}

type mapEntry struct{ key, value reflect.Value }

func (f *formatter) write(s string) { f.text = append(f.text, s...) }

// writeValue writes a scalar, or opens a frame for a composite value.
func (f *formatter) writeValue(v reflect.Value) {
	if v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	if !v.IsValid() {
		f.write("<nil>")
		return
	}
	if hasFormatMethod(v.Type()) {
		v = makeExported(v)
		if v.CanInterface() {
			f.writeWithFmt(v.Interface())
			return
		}
	}
	switch v.Kind() {
	case reflect.String:
		f.write(v.String())
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		f.text = strconv.AppendInt(f.text, v.Int(), 10)
	case reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64:
		f.text = strconv.AppendUint(f.text, v.Uint(), 10)
	case reflect.Struct:
		f.open("{", formatFrame{value: v, count: v.NumField()})
	case reflect.Array:
		f.open("[", formatFrame{value: v, count: v.Len()})
	case reflect.Slice:
		f.openReference("[", formatFrame{value: v, count: v.Len()})
	case reflect.Map:
		f.openReference("map[", formatFrame{value: v, count: 2 * v.Len()})
	case reflect.Pointer:
		f.writePointer(v)
	default:
		f.writeWithFmt(v)
	}
}

func (f *formatter) writeWithFmt(v any) {
	if f.FieldNames {
		f.text = fmt.Appendf(f.text, "%+v", v)
	} else {
		f.text = fmt.Append(f.text, v)
	}
}

func (f *formatter) writePointer(v reflect.Value) {
	target := v.Type().Elem()
	switch {
	case v.IsNil():
		f.write("<nil>")
	case IsOpaque(target) || len(f.stack) > 0 && IsHandle(target, false): // other goroutines may be writing it
		f.text = fmt.Appendf(f.text, "%p", v.UnsafePointer())
	case slices.Contains([]reflect.Kind{reflect.Struct, reflect.Array, reflect.Slice, reflect.Map}, target.Kind()):
		f.openReference("&", formatFrame{value: v, count: 1})
	default:
		f.openReference("", formatFrame{value: v, count: 1})
	}
}

func hasFormatMethod(t reflect.Type) bool {
	return t.NumMethod() > 0 &&
		(t.Implements(errorType) || t.Implements(reflect.TypeFor[fmt.Stringer]()) || t.Implements(reflect.TypeFor[fmt.Formatter]()))
}

// makeExported lets the methods of an unexported field be called if it holds
// pointers, as a time.Time does. fmt calls none, and shows addresses.
func makeExported(v reflect.Value) reflect.Value {
	switch {
	case v.CanInterface() || TypeOf(v.Type()).flat || v.Kind() == reflect.String:
		return v
	case v.CanAddr():
		return reflect.NewAt(v.Type(), v.Addr().UnsafePointer()).Elem()
	case v.Kind() == reflect.Pointer && !v.IsNil():
		return reflect.NewAt(v.Type().Elem(), v.UnsafePointer())
	}
	return v
}

func (f *formatter) open(prefix string, frame formatFrame) {
	f.write(prefix)
	if frame.value.Kind() == reflect.Map {
		frame.entries = getSortedEntries(frame.value)
	}
	frame.isRepeated = frame.isRepeated || len(f.stack) > 0 && f.stack[len(f.stack)-1].isRepeated
	f.stack = append(f.stack, frame)
}

// openReference is open for a pointer, slice or map, which may have been followed before.
func (f *formatter) openReference(prefix string, frame formatFrame) {
	v := frame.value
	isLeaf := v.Kind() != reflect.Map && isScalar(v.Type().Elem())
	if frame.count == 0 || isLeaf {
		f.open(prefix, frame)
		return
	}
	frame.reference = origin{v.UnsafePointer(), TypeOf(v.Type()), frame.count}
	isOpen, isRepeated := f.isOpen[frame.reference]
	switch {
	case isOpen:
		f.write("<cycle>")
	case isRepeated && f.repeatBudget <= 0:
		f.write("<repeated>")
	default:
		f.isOpen[frame.reference], frame.isRepeated = true, isRepeated
		f.open(prefix, frame)
	}
}

func isScalar(t reflect.Type) bool {
	return t.Kind() <= reflect.Complex128 || t.Kind() == reflect.String
}

// writeNextPart writes the next part of the innermost frame, or closes that frame.
func (f *formatter) writeNextPart() {
	frame := &f.stack[len(f.stack)-1]
	v, i := frame.value, frame.next
	if i == frame.count {
		f.close(pop(&f.stack))
		return
	}
	frame.next++
	if frame.isRepeated {
		f.repeatBudget--
	} else {
		f.repeatBudget += repeatsPerPart
	}
	if v.Kind() == reflect.Map && i%2 == 1 {
		f.write(":")
		f.writeValue(frame.entries[i/2].value)
		return
	}
	if i > 0 {
		f.write(" ")
	}
	switch v.Kind() {
	case reflect.Pointer:
		f.writeValue(v.Elem())
	case reflect.Map:
		f.writeValue(frame.entries[i/2].key)
	case reflect.Struct:
		if f.FieldNames {
			f.write(v.Type().Field(i).Name + ":")
		}
		f.writeValue(v.Field(i))
	default:
		f.writeValue(v.Index(i))
	}
}

func (f *formatter) close(frame formatFrame) {
	if frame.reference.at != nil {
		f.isOpen[frame.reference] = false
	}
	switch frame.value.Kind() {
	case reflect.Struct:
		f.write("}")
	case reflect.Array, reflect.Slice, reflect.Map:
		f.write("]")
	}
}

func getSortedEntries(m reflect.Value) []mapEntry {
	entries := make([]mapEntry, 0, m.Len())
	for key, value := range m.Seq2() {
		entries = append(entries, mapEntry{key, value})
	}
	slices.SortFunc(entries, func(a, b mapEntry) int { return compareMapKeys(a.key, b.key) })
	return entries
}

// compareMapKeys orders the keys of a map by value. It recurses no deeper than the map's own hash function.
func compareMapKeys(a, b reflect.Value) int {
	switch {
	case !a.IsValid() || !b.IsValid():
		return OneIf(a.IsValid()) - OneIf(b.IsValid())
	case a.Type() != b.Type():
		return cmp.Compare(a.Type().String(), b.Type().String())
	case a.CanInt():
		return cmp.Compare(a.Int(), b.Int())
	case a.CanUint():
		return cmp.Compare(a.Uint(), b.Uint())
	case a.CanFloat():
		return cmp.Compare(a.Float(), b.Float())
	case a.CanComplex():
		return cmp.Or(cmp.Compare(real(a.Complex()), real(b.Complex())), cmp.Compare(imag(a.Complex()), imag(b.Complex())))
	}
	switch a.Kind() {
	case reflect.String:
		return cmp.Compare(a.String(), b.String())
	case reflect.Bool:
		return OneIf(a.Bool()) - OneIf(b.Bool())
	case reflect.Interface:
		return compareMapKeys(a.Elem(), b.Elem())
	case reflect.Struct:
		return compareParts(a, b, a.NumField(), reflect.Value.Field)
	case reflect.Array:
		return compareParts(a, b, a.Len(), reflect.Value.Index)
	}
	return cmp.Compare(a.Pointer(), b.Pointer())
}

func compareParts(a, b reflect.Value, count int, getPart func(reflect.Value, int) reflect.Value) (order int) {
	for i := 0; i < count && order == 0; i++ {
		order = compareMapKeys(getPart(a, i), getPart(b, i))
	}
	return order
}
