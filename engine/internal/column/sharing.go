package column

import (
	"reflect"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
)

// handlePackages declare types that stand for something outside the value, or
// that never change. A pointer to one is shared, as a channel or a func is.
var handlePackages = []string{
	"bufio", "context", "crypto", "database", "html", "internal", "io", "log", "net", "os", "reflect",
	"regexp", "runtime", "sync", "testing", "text", "time", "unique", "github.com/runnel-go/runnel/engine",
	"github.com/runnel-go/runnel/engine/internal/accum", "github.com/runnel-go/runnel/engine/internal/flow",
}

var errorType = reflect.TypeFor[error]()

// IsOpaque reports whether t is a struct whose insides belong to one of the handlePackages.
func IsOpaque(t reflect.Type) bool {
	path := t.PkgPath()
	root, _, _ := strings.Cut(path, "/")
	if t.Kind() == reflect.Struct && path != "net/url" && (slices.Contains(handlePackages, root) || slices.Contains(handlePackages, path)) {
		for i := range t.NumField() {
			if !t.Field(i).IsExported() {
				return true
			}
		}
	}
	return false
}

// IsSynchronized reports whether t has a lock, an atomic or a channel in it.
func IsSynchronized(t reflect.Type) bool {
	return slices.ContainsFunc(inlineParts(nil, t, 0), func(p part) bool { return isSyncPrimitive(p.typ) })
}

func isSyncPrimitive(t reflect.Type) bool {
	return t.Kind() == reflect.Chan || t.PkgPath() == "sync" || t.PkgPath() == "sync/atomic"
}

// A copyScope says where a value lies, which decides whether a deep copy
// follows a pointer to a synchronized struct.
type copyScope uint8

const (
	recordRoot  copyScope = iota // the record itself
	recordField                  // memory that a record refers to
	// functionField is memory of a rich function, whose copies communicate
	// through synchronized structs.
	functionField
)

// inner returns the scope of the fields and elements of a value in scope s.
func (s copyScope) inner() copyScope { return max(s, recordField) }

// isHandle reports whether a deep copy shares a pointer to t instead of following it.
func (s copyScope) isHandle(t reflect.Type) bool {
	switch {
	case IsOpaque(t):
		return true
	case !IsSynchronized(t):
		return false
	case s == functionField || !isDeclaredByProgram(t) || dependsOnAddress(t):
		return true
	}
	return s == recordField && isEncapsulated(t)
}

// IsHandle reports whether all copies of a record share the target of a pointer
// to t. isRecord says that the pointer is the record, not a part of it.
func IsHandle(t reflect.Type, isRecord bool) bool {
	if isRecord {
		return recordRoot.isHandle(t)
	}
	return recordField.isHandle(t)
}

var getMainModule = sync.OnceValue(func() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return ""
	}
	return info.Main.Path
})

// isDeclaredByProgram reports whether t belongs to a cell or to the main module.
// A synchronized type of a dependency is a client or a connection.
func isDeclaredByProgram(t reflect.Type) bool {
	path := strings.TrimSuffix(t.PkgPath(), "_test")
	return path == "" || path == "main" || strings.HasPrefix(path+"/", getMainModule()+"/")
}

// dependsOnAddress reports whether t holds a primitive that a copy would disconnect from its waiters.
func dependsOnAddress(t reflect.Type) bool {
	return slices.ContainsFunc(inlineParts(nil, t, 0), func(p part) bool {
		return p.typ == reflect.TypeFor[sync.WaitGroup]() || p.typ == reflect.TypeFor[sync.Cond]() || p.typ == reflect.TypeFor[sync.Pool]()
	})
}

// isEncapsulated reports whether t is used only through its methods, as a concurrent cache is.
func isEncapsulated(t reflect.Type) bool {
	if t.Kind() != reflect.Struct || reflect.PointerTo(t).NumMethod() == 0 {
		return false
	}
	for f := range t.Fields() {
		isEmbeddedPrimitive := f.Anonymous && isSyncPrimitive(f.Type)
		if f.IsExported() && !isEmbeddedPrimitive {
			return false
		}
	}
	return true
}

// shares reports whether a plain copy of a t shares memory that a deep copy duplicates.
func (s copyScope) shares(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Slice, reflect.Map:
		return true
	case reflect.Interface:
		return !t.Implements(errorType) // errors are told apart by their address
	case reflect.Pointer:
		return !s.isHandle(t.Elem())
	case reflect.Array:
		return t.Len() > 0 && s.inner().shares(t.Elem())
	case reflect.Struct:
		if s != functionField && t == syncMapType {
			return true
		}
		for f := range t.Fields() {
			if s.inner().shares(s.getFieldType(t, f)) {
				return true
			}
		}
	}
	return false
}

var syncMapType = reflect.TypeFor[sync.Map]()

// getFieldType returns the type of field f of t. In a record, the unsafe.Pointer
// of an atomic.Pointer[T] is a *T.
func (s copyScope) getFieldType(t reflect.Type, f reflect.StructField) reflect.Type {
	if s == functionField || t.PkgPath() != "sync/atomic" || f.Type.Kind() != reflect.UnsafePointer {
		return f.Type
	}
	for marker := range t.Fields() {
		if marker.Type.Kind() == reflect.Array { // _ [0]*T
			return marker.Type.Elem()
		}
	}
	return f.Type
}
