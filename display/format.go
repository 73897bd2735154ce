package display

import (
	"cmp"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

const (
	maxValueBytes = 8 << 10 // of a value shown by itself
	maxCellBytes  = 1 << 10 // of a value in a table
	maxDepth      = 10
)

var (
	timeType     = reflect.TypeFor[time.Time]()
	errorType    = reflect.TypeFor[error]()
	stringerType = reflect.TypeFor[fmt.Stringer]()
)

// Format returns a value much as fmt's %+v would, but follows pointers, quotes
// a lone string, and stays short however large or cyclic the value is.
func Format(value any) string {
	v := reflect.ValueOf(value)
	text := format(v, maxValueBytes)
	if v.Kind() == reflect.String && !describesItself(v.Type()) {
		return strconv.Quote(text)
	}
	return text
}

func format(v reflect.Value, limit int) string {
	f := formatter{limit: limit}
	f.value(v, 0)
	return f.String()
}

// A formatter writes values until it has used up its limit.
type formatter struct {
	strings.Builder
	limit int
}

func (f *formatter) value(v reflect.Value, depth int) {
	switch {
	case !v.IsValid(), (v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface) && v.IsNil():
		f.WriteString("<nil>")
	case depth > maxDepth:
		f.WriteString("…")
	case v.Kind() == reflect.Interface:
		f.value(v.Elem(), depth)
	case v.Type() == timeType:
		f.WriteString(formatTime(v.Interface().(time.Time)))
	case describesItself(v.Type()):
		f.text(fmt.Sprint(v.Interface())) // fmt reports a method that panics
	default:
		f.byKind(v, depth)
	}
}

func (f *formatter) byKind(v reflect.Value, depth int) {
	switch v.Kind() {
	case reflect.String:
		f.text(v.String())
	case reflect.Float32, reflect.Float64:
		f.WriteString(formatFloat(v.Float(), v.Type().Bits()))
	case reflect.Pointer:
		f.WriteByte('&')
		f.value(v.Elem(), depth+1)
	case reflect.Struct:
		v = addressable(v)
		f.list("{", "}", v.NumField(), func(i int) {
			f.WriteString(v.Type().Field(i).Name + ":")
			f.value(field(v, i), depth+1)
		})
	case reflect.Slice, reflect.Array:
		f.list("[", "]", v.Len(), func(i int) { f.value(v.Index(i), depth+1) })
	case reflect.Map:
		entries := firstEntries(v, (f.limit-f.Len())/2+1)
		f.list("map[", "]", v.Len(), func(i int) {
			f.value(entries[i].key, depth+1)
			f.WriteByte(':')
			f.value(entries[i].value, depth+1)
		})
	case reflect.Func, reflect.Chan:
		if v.IsNil() {
			f.WriteString("<nil>")
		} else {
			f.WriteString(v.Type().String())
		}
	default:
		fmt.Fprint(f, v)
	}
}

func (f *formatter) list(open, end string, n int, item func(i int)) {
	f.WriteString(open)
	for i := range n {
		if i > 0 {
			f.WriteByte(' ')
		}
		if f.Len() >= f.limit {
			f.WriteString("… " + grouped(int64(n-i)) + " more")
			break
		}
		item(i)
	}
	f.WriteString(end)
}

func (f *formatter) text(s string) {
	room := max(f.limit-f.Len(), 32)
	if len(s) <= room {
		f.WriteString(s)
		return
	}
	for room > 0 && !utf8.RuneStart(s[room]) {
		room--
	}
	f.WriteString(s[:room] + "… " + Count(int64(len(s)-room), "more byte"))
}

func describesItself(t reflect.Type) bool {
	return t.Implements(stringerType) || t.Implements(errorType)
}

// addressable returns v, or a copy whose fields [field] can reach.
func addressable(v reflect.Value) reflect.Value {
	if v.CanAddr() {
		return v
	}
	held := reflect.New(v.Type()).Elem()
	held.Set(v)
	return held
}

// field returns a field of an addressable struct as if it were exported, so
// that a time or a Stringer reads the same under any name.
func field(v reflect.Value, i int) reflect.Value {
	f := v.Field(i)
	if f.CanInterface() {
		return f
	}
	return reflect.NewAt(f.Type(), f.Addr().UnsafePointer()).Elem()
}

func formatTime(t time.Time) string {
	layout := "2006-01-02 15:04:05.999999999"
	if _, offset := t.Zone(); offset != 0 {
		layout += " -0700"
	}
	return t.Format(layout)
}

func formatFloat(x float64, bits int) string {
	if size := math.Abs(x); size >= 1e-4 && size < 1e21 {
		return strconv.FormatFloat(x, 'f', -1, bits)
	}
	return strconv.FormatFloat(x, 'g', -1, bits)
}

type entry struct{ key, value reflect.Value }

// firstEntries returns the n entries of a map with the least keys, in order.
// It never holds more than 2n, however large the map.
func firstEntries(m reflect.Value, n int) []entry {
	if n <= 0 {
		return nil
	}
	var entries []entry
	var cutoff reflect.Value
	trim := func() {
		slices.SortFunc(entries, func(a, b entry) int { return compare(a.key, b.key) })
		entries = entries[:min(n, len(entries))]
	}
	for it := m.MapRange(); it.Next(); {
		if key := it.Key(); !cutoff.IsValid() || compare(key, cutoff) < 0 {
			entries = append(entries, entry{key, it.Value()})
		}
		if len(entries) == 2*n {
			trim()
			cutoff = entries[n-1].key
		}
	}
	trim()
	return entries
}

// compare orders map keys: numbers and strings by value, the rest by their parts.
func compare(a, b reflect.Value) int {
	switch {
	case !a.IsValid() || !b.IsValid() || a.Kind() != b.Kind():
		return cmp.Compare(a.Kind(), b.Kind())
	case a.CanInt():
		return cmp.Compare(a.Int(), b.Int())
	case a.CanUint():
		return cmp.Compare(a.Uint(), b.Uint())
	case a.CanFloat():
		return cmp.Compare(a.Float(), b.Float())
	case a.Kind() == reflect.String:
		return cmp.Compare(a.String(), b.String())
	case a.Kind() == reflect.Interface:
		return compare(a.Elem(), b.Elem())
	case a.Kind() == reflect.Struct && a.Type() == b.Type() && a.Type() != timeType:
		a, b = addressable(a), addressable(b)
		for i := range a.NumField() {
			if order := compare(field(a, i), field(b, i)); order != 0 {
				return order
			}
		}
		return 0
	}
	return cmp.Compare(format(a, maxCellBytes), format(b, maxCellBytes))
}
