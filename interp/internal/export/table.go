package export

import (
	"fmt"
	"go/types"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
)

// tableLength is the length from which a slice or map goes into a data file.
const tableLength = 256

// table writes a long slice or map of plain data to a file, and returns the
// expression that reads it. For any other value it returns "".
func (w *values) table(v reflect.Value, t types.Type) string {
	if v.Len() < tableLength {
		return ""
	}
	reader := w.reader(t, nil)
	e := &encoder{seen: map[reference]bool{}, numbers: w.numbers}
	if reader == "" || !e.value(v, true) {
		return ""
	}
	for _, key := range e.order {
		if w.filed[key]++; w.filed[key] == 1 {
			w.filedOrder = append(w.filedOrder, key)
		}
	}
	w.tables = append(w.tables, e.String())
	return fmt.Sprintf("%s(%q, func(d *%s) %s {\nreturn %s\n})", w.own("loadData"), tableName(len(w.tables)-1), w.own("dataReader"), w.typ(t), reader)
}

func tableName(i int) string { return fmt.Sprintf("data/%d.txt", i+1) }

// reader returns an expression that reads a t from d, or "". Go makes the calls
// in a composite literal from left to right, which is the order of the file.
func (w *values) reader(t types.Type, outer []types.Type) string {
	if slices.Contains(outer, t) {
		return ""
	}
	if _, pointer := t.(*types.Pointer); typeName(t) == "time.Time" && !pointer {
		return "d.time()"
	}
	outer = append(outer, t)
	call := func(name string, parts ...types.Type) string {
		text := w.typ(t) + "(" + w.own(name) + "(d"
		if typeName(t) == "" || name == "readPointer" {
			text = "(" + w.own(name) + "(d"
		}
		for _, part := range parts {
			reader := w.reader(part, outer)
			if reader == "" {
				return ""
			}
			text += fmt.Sprintf(", func() %s {\nreturn %s\n}", w.typ(part), reader)
		}
		if text[0] == '(' {
			return text[1:] + ")"
		}
		return text + "))"
	}
	switch u := t.Underlying().(type) {
	case *types.Basic:
		for _, kind := range []struct {
			is   bool
			read types.BasicKind
		}{
			{u.Info()&types.IsBoolean != 0, types.Bool}, {u.Info()&types.IsString != 0, types.String}, {u.Info()&types.IsFloat != 0, types.Float64},
			{u.Info()&types.IsUnsigned != 0, types.Uint64}, {u.Info()&types.IsInteger != 0, types.Int64},
		} {
			if text := "d." + types.Typ[kind.read].Name() + "()"; kind.is && types.Identical(t, types.Typ[kind.read]) {
				return text
			} else if kind.is {
				return w.typ(t) + "(" + text + ")"
			}
		}
	case *types.Slice:
		return call("readSlice", u.Elem())
	case *types.Map:
		return call("readMap", u.Key(), u.Elem())
	case *types.Pointer:
		return call("readPointer", u.Elem())
	case *types.Array:
		if elements := w.reader(types.NewSlice(u.Elem()), outer); elements != "" {
			return w.typ(t) + "(" + elements + ")"
		}
	case *types.Struct:
		var items []string
		for field := range u.Fields() {
			reader := w.reader(field.Type(), outer)
			if reader == "" || field.Name() == "_" || !field.Exported() && field.Pkg() != w.Pkg {
				return ""
			}
			items = append(items, w.fieldName(field)+": "+reader)
		}
		return w.braces(t, alone, items)
	}
	return ""
}

// An encoder writes the words that the program's dataReader reads.
type encoder struct {
	strings.Builder
	seen    map[reference]bool
	order   []reference
	numbers map[reference]int
}

// value reports false if v shares memory with itself, which a file cannot say.
func (e *encoder) value(v reflect.Value, outermost bool) bool {
	ok := true
	switch kind := v.Kind(); {
	case kind == reflect.String:
		e.WriteString(strconv.Quote(v.String()) + " ")
	case kind == reflect.Bool:
		fmt.Fprint(e, v.Bool(), " ")
	case v.CanInt():
		fmt.Fprint(e, v.Int(), " ")
	case v.CanUint():
		fmt.Fprint(e, v.Uint(), " ")
	case v.CanFloat():
		fmt.Fprint(e, v.Float(), " ")
	case v.Type() == reflect.TypeFor[time.Time]():
		e.time(open(v).Interface().(time.Time))
	case kind == reflect.Struct:
		v = open(v)
		for i := range v.NumField() {
			ok = ok && e.value(open(v.Field(i)), false)
		}
	case kind != reflect.Array && v.IsNil():
		e.WriteString("-1 ")
	case kind == reflect.Pointer:
		fmt.Fprint(e, e.numbers[referenceOf(v)], " ")
		return e.first(v) && e.value(v.Elem(), false)
	default:
		var keys []reflect.Value
		if fmt.Fprint(e, v.Len(), " "); kind == reflect.Map {
			keys, ok = sortedKeys(v), e.first(v)
		}
		for i := 0; ok && i < v.Len(); i++ {
			if outermost {
				e.WriteByte('\n')
			}
			if kind == reflect.Map {
				ok = v.MapIndex(keys[i]).IsValid() && e.value(keys[i], false) && e.value(v.MapIndex(keys[i]), false)
			} else {
				ok = e.value(v.Index(i), false)
			}
		}
	}
	return ok
}

func (e *encoder) first(v reflect.Value) bool {
	seen := e.seen[referenceOf(v)]
	e.seen[referenceOf(v)], e.order = true, append(e.order, referenceOf(v))
	return !seen
}

func (e *encoder) time(t time.Time) {
	name, zone := t.Location().String(), "named"
	if offset, fixed := fixedOffset(t.Location()); t.Location() == time.Local {
		name = "Local"
	} else if fixed && t.Location() != time.UTC {
		zone = strconv.Itoa(offset)
	}
	fmt.Fprintf(e, "%d %d %q %s ", t.Unix(), t.Nanosecond(), name, zone)
}
