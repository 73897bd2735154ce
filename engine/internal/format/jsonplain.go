package format

import (
	"math"
	"reflect"
	"regexp"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/runnel-go/runnel/engine/internal/column"
)

// A plainJSON appends the value at p as encoding/json would, but several times
// faster. It declines whatever has special rules, such as text that needs escapes.
type plainJSON func(text []byte, p column.Pointer) (_ []byte, ok bool)

// plainJSONFor returns nil for a type that is left to encoding/json.
func plainJSONFor(t reflect.Type) plainJSON {
	if t == timeType {
		return func(text []byte, p column.Pointer) ([]byte, bool) {
			text, err := (*time.Time)(p).AppendText(append(text, '"'))
			return append(text, '"'), err == nil
		}
	}
	if marshalsItself(t) || t.PkgPath() == "encoding/json" { // a json.Number is a string without quotes
		return nil
	}
	switch t.Kind() {
	case reflect.String:
		return plainString
	case reflect.Bool:
		return func(text []byte, p column.Pointer) ([]byte, bool) { return strconv.AppendBool(text, *(*bool)(p)), true }
	case reflect.Int:
		return plainInt[int]
	case reflect.Int32:
		return plainInt[int32]
	case reflect.Int64:
		return plainInt[int64]
	case reflect.Float64:
		return plainFloat
	case reflect.Struct:
		return plainStruct(t)
	}
	return nil
}

func plainInt[N int | int32 | int64](text []byte, p column.Pointer) ([]byte, bool) {
	return strconv.AppendInt(text, int64(*(*N)(p)), 10), true
}

func plainFloat(text []byte, p column.Pointer) ([]byte, bool) {
	f := *(*float64)(p)
	return strconv.AppendFloat(text, f, 'f', -1, 64), f == 0 || 1e-6 <= math.Abs(f) && math.Abs(f) < 1e21
}

func plainString(text []byte, p column.Pointer) ([]byte, bool) {
	s := *(*string)(p)
	for _, r := range s {
		if r < ' ' || r == '"' || r == '\\' || r == utf8.RuneError || r == '\u2028' || r == '\u2029' {
			return text, false
		}
	}
	return append(append(append(text, '"'), s...), '"'), true
}

var plainName = regexp.MustCompile(`^\w[\w-]*$`)

func plainStruct(t reflect.Type) plainJSON {
	type member struct {
		prefix string
		offset uintptr
		value  plainJSON
	}
	var members []member
	separator, named := "{", map[string]bool{}
	for f := range t.Fields() {
		name, tagged := f.Tag.Lookup("json")
		if !tagged {
			name = f.Name
		}
		value := plainJSONFor(f.Type)
		if value == nil || f.Anonymous || !f.IsExported() || named[name] || !plainName.MatchString(name) {
			return nil
		}
		members = append(members, member{separator + `"` + name + `":`, f.Offset, value})
		separator, named[name] = ",", true
	}
	if members == nil {
		return nil
	}
	return func(text []byte, p column.Pointer) (_ []byte, ok bool) {
		for _, m := range members {
			if text, ok = m.value(append(text, m.prefix...), column.Offset(p, m.offset)); !ok {
				return text, false
			}
		}
		return append(text, '}'), true
	}
}
