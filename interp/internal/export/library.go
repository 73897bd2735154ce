package export

import (
	"context"
	"errors"
	"fmt"
	"go/token"
	"go/types"
	"io"
	"io/fs"
	"math/big"
	"path"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// sentinels are the errors that programs compare by identity.
var sentinels = map[error]string{
	io.EOF: "io.EOF", io.ErrUnexpectedEOF: "io.ErrUnexpectedEOF", context.Canceled: "context.Canceled",
	fs.ErrNotExist: "io/fs.ErrNotExist", fs.ErrExist: "io/fs.ErrExist", fs.ErrPermission: "io/fs.ErrPermission",
	strconv.ErrSyntax: "strconv.ErrSyntax", strconv.ErrRange: "strconv.ErrRange", errors.ErrUnsupported: "errors.ErrUnsupported",
}

// library spells the values of the library's types that have no literal of their own, or returns "".
func (w *values) library(v reflect.Value, t types.Type) string {
	if ofEngine(t) && v.Kind() == reflect.Pointer {
		giveUp("it is part of a pipeline")
	}
	if v.Kind() == reflect.Interface && v.Elem().Type() == reflect.TypeOf(io.EOF) {
		return w.plainError(v.Elem())
	}
	if v.Kind() == reflect.Interface {
		if what := resource(v.Elem()); what != "" {
			panic(unwritable{&resourceError{what}})
		}
		return ""
	}
	switch x := v.Interface().(type) {
	case time.Duration:
		return w.duration(x)
	case time.Time:
		if v.IsZero() {
			return w.pkg("time") + ".Time{}"
		}
		if x.Location() != time.UTC { // a clock's reading may be ambiguous, and the local zone another
			return fmt.Sprintf("%s.Unix(%d, %d).In(%s)", w.pkg("time"), x.Unix(), x.Nanosecond(), w.location(x.Location()))
		}
		return fmt.Sprintf("%s.Date(%d, %d, %d, %d, %d, %d, %d, %s)",
			w.pkg("time"), x.Year(), x.Month(), x.Day(), x.Hour(), x.Minute(), x.Second(), x.Nanosecond(), w.location(time.UTC))
	case *time.Location:
		return w.location(x)
	case *regexp.Regexp:
		if v.Elem().FieldByName("longest").Bool() {
			return opaque(v)
		}
		return w.pkg("regexp") + ".MustCompile(" + quoteRaw(x.String()) + ")"
	case *big.Int:
		if x.IsInt64() {
			return fmt.Sprintf("%s.NewInt(%d)", w.pkg("math/big"), x)
		}
	}
	return ""
}

func quoteRaw(text string) string {
	if strconv.CanBackquote(text) {
		return "`" + text + "`"
	}
	return strconv.Quote(text)
}

func (w *values) plainError(v reflect.Value) string {
	err := v.Interface().(error)
	if name, ok := sentinels[err]; ok {
		return w.pkg(strings.TrimSuffix(name, path.Ext(name))) + path.Ext(name)
	}
	text := func() string { return w.pkg("errors") + ".New(" + strconv.Quote(err.Error()) + ")" }
	return w.once(v, func(name string) { w.decls = append(w.decls, "var "+name+" = "+text()) }, text)
}

func (w *values) duration(d time.Duration) string {
	for _, unit := range []struct {
		size time.Duration
		name string
	}{{time.Hour, "Hour"}, {time.Minute, "Minute"}, {time.Second, "Second"}, {time.Millisecond, "Millisecond"}} {
		if d != 0 && d%unit.size == 0 {
			return fmt.Sprintf("%d * %s.%s", d/unit.size, w.pkg("time"), unit.name)
		}
	}
	return fmt.Sprintf("%s.Duration(%d)", w.pkg("time"), d)
}

func (w *values) location(l *time.Location) string {
	switch l {
	case time.UTC:
		return w.pkg("time") + ".UTC"
	case time.Local:
		return w.pkg("time") + ".Local"
	}
	if offset, fixed := fixedOffset(l); fixed {
		return fmt.Sprintf("%s(%q, %d)", w.own("fixedZone"), l, offset)
	}
	return fmt.Sprintf("%s(%q)", w.own("mustLoadLocation"), l)
}

func fixedOffset(l *time.Location) (offset int, fixed bool) {
	epoch := time.Unix(0, 0).In(l)
	start, end := epoch.ZoneBounds()
	name, offset := epoch.Zone()
	return offset, start.IsZero() && end.IsZero() && name == l.String()
}

// opaque gives up on a library's value whose fields a program cannot set.
func opaque(v reflect.Value) string {
	if what := resource(v); what != "" {
		panic(unwritable{&resourceError{what}})
	}
	return giveUp("it holds a %s, which has no literal", v.Type())
}

const openFile = "an open file"

// resource names the file or connection that a library's value is or wraps, or returns "".
func resource(v reflect.Value) string {
	const wrappers = 6
	var search func(v reflect.Value, depth int) string
	search = func(v reflect.Value, depth int) string {
		if !v.IsValid() || depth > wrappers {
			return ""
		}
		switch path := v.Type().PkgPath(); {
		case path == "main" || strings.HasPrefix(path, enginePath):
			return ""
		case path == "os" && strings.EqualFold(v.Type().Name(), "File"):
			return openFile
		case path == "net" && v.Type().Name() == "netFD":
			return "a network connection"
		}
		switch v.Kind() {
		case reflect.Pointer, reflect.Interface:
			return search(v.Elem(), depth+1)
		case reflect.Struct:
			for i := range v.NumField() {
				if what := search(v.Field(i), depth); what != "" {
					return what
				}
			}
		}
		return ""
	}
	return search(v, 0)
}

// dynamicType finds the type of what an interface holds.
func (w *values) dynamicType(t reflect.Type) types.Type {
	var found []types.Object
	switch {
	case t.Name() == "":
		switch t.Kind() {
		case reflect.Pointer:
			return types.NewPointer(w.dynamicType(t.Elem()))
		case reflect.Slice:
			return types.NewSlice(w.dynamicType(t.Elem()))
		case reflect.Array:
			return types.NewArray(w.dynamicType(t.Elem()), int64(t.Len()))
		case reflect.Map:
			return types.NewMap(w.dynamicType(t.Key()), w.dynamicType(t.Elem()))
		case reflect.Chan:
			return types.NewChan(types.SendRecv, w.dynamicType(t.Elem()))
		case reflect.Interface:
			if t.NumMethod() == 0 {
				return types.Universe.Lookup("any").Type()
			}
		}
	case t.PkgPath() == "":
		return types.Universe.Lookup(t.Name()).Type()
	case t.PkgPath() == "main":
		for _, obj := range w.info.Defs {
			if _, ok := obj.(*types.TypeName); ok && obj.Name() == t.Name() {
				found = append(found, obj)
			}
		}
		if len(found) == 1 && w.declarations[found[0]] != nil {
			return found[0].Type()
		}
	case token.IsExported(t.Name()):
		if pkg, err := w.Library.Import(t.PkgPath()); err == nil && pkg.Scope().Lookup(t.Name()) != nil {
			return pkg.Scope().Lookup(t.Name()).Type()
		}
	}
	giveUp("it holds a %s, which has no literal", t)
	return nil
}
