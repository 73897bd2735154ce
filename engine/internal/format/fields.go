package format

import (
	"encoding"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// A field is a place in a struct that a column or a key stands for.
type field struct {
	name     string // the tag's, or else its own
	goName   string
	typ      reflect.Type
	offset   uintptr
	optional bool // it may be missing or empty
	layout   string
}

var (
	timeType     = reflect.TypeFor[time.Time]()
	durationType = reflect.TypeFor[time.Duration]()
)

func readsText(t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

// fieldsOf lists the fields of a struct and of those embedded in it, named by
// the first of the tags that each has.
func fieldsOf(t reflect.Type, tags ...string) (fields []field) {
	for i := range t.NumField() {
		f, tag := t.Field(i), ""
		for _, key := range slices.Backward(tags) {
			if value, ok := f.Tag.Lookup(key); ok {
				tag = value
			}
		}
		name, flags, _ := strings.Cut(tag, ",")
		switch kind := f.Type.Kind(); {
		case tag == "-" || f.Name == "_":
		case f.Anonymous && name == "" && kind == reflect.Struct && !readsText(f.Type):
			for _, inner := range fieldsOf(f.Type, tags...) {
				if outer, ok := t.FieldByName(inner.goName); !ok || outer.Index[0] == i {
					inner.offset += f.Offset
					fields = append(fields, inner)
				}
			}
		default:
			if name == "" {
				name = f.Name
			}
			optional := nillable(f.Type) || slices.ContainsFunc(strings.Split(flags, ","), func(flag string) bool {
				return flag == "omitempty" || flag == "omitzero"
			})
			fields = append(fields, field{name, f.Name, f.Type, f.Offset, optional, f.Tag.Get("layout")})
		}
	}
	return fields
}

func nillable(t reflect.Type) bool {
	return slices.Contains([]reflect.Kind{reflect.Pointer, reflect.Slice, reflect.Map, reflect.Interface}, t.Kind())
}

// fold reduces a name to what counts in matching: "Temp max" and TempMax are one.
func fold(name string) string {
	folded := strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, norm.NFC.String(name))
	if folded == "" {
		return name
	}
	return folded
}
