package effects

import (
	"go/types"
	"strings"

	"github.com/runnel-go/runnel/engine/host"
)

var modulePrefix = strings.TrimSuffix(host.EnginePath, "engine")

func qualifyName(path, name string) string {
	return strings.TrimPrefix(path, modulePrefix) + "." + name
}

// getTypeName returns "os.File" for that type or a pointer to it, and "" for an unnamed type.
func getTypeName(t types.Type) string {
	if pointer, ok := types.Unalias(t).(*types.Pointer); ok {
		t = pointer.Elem()
	}
	if named, ok := types.Unalias(t).(*types.Named); ok && named.Obj().Pkg() != nil {
		return qualifyName(named.Obj().Pkg().Path(), named.Obj().Name())
	}
	return ""
}

// getFuncName returns "strconv.Itoa", or "bytes.Buffer.Len" for a method.
func getFuncName(fn *types.Func) string {
	if receiver := fn.Signature().Recv(); receiver != nil {
		return getTypeName(receiver.Type()) + "." + fn.Name()
	}
	return qualifyName(fn.Pkg().Path(), fn.Name())
}

// IsImmutable reports whether t is a library type whose values no use can change.
func IsImmutable(t types.Type) bool {
	_, isPointer := types.Unalias(t).(*types.Pointer)
	switch name := getTypeName(t); name {
	case "time.Time", "net/netip.Addr", "net/netip.AddrPort", "net/netip.Prefix", "reflect.Type":
		return !isPointer
	case "time.Location", "regexp.Regexp", "strings.Replacer", "encoding/base64.Encoding", "encoding/base32.Encoding",
		"engine.DataStream", "engine.KeyedStream":
		return isPointer
	}
	return false
}

// HoldsReferences reports whether a copy of a value of t gives access to mutable memory or to code.
func HoldsReferences(t types.Type) bool {
	switch underlying := t.Underlying().(type) {
	case *types.Basic:
		return underlying.Kind() == types.UnsafePointer
	case *types.Array:
		return HoldsReferences(underlying.Elem())
	case *types.Tuple:
		for v := range underlying.Variables() {
			if HoldsReferences(v.Type()) {
				return true
			}
		}
		return false
	case *types.Struct:
		for field := range underlying.Fields() {
			if HoldsReferences(field.Type()) {
				return !IsImmutable(t)
			}
		}
		return false
	}
	return !IsImmutable(t)
}

func isError(t types.Type) bool { return types.Identical(t, types.Universe.Lookup("error").Type()) }

func returnsError(signature *types.Signature) bool {
	results := signature.Results()
	return results.Len() > 0 && isError(results.At(results.Len()-1).Type())
}

func isFunc(t types.Type) bool {
	_, ok := t.Underlying().(*types.Signature)
	return ok
}

func isUnsafePointer(t types.Type) bool {
	return types.Identical(t.Underlying(), types.Typ[types.UnsafePointer])
}

// isEmit reports whether t is the type of an emit function or of an iterator's yield.
func isEmit(t types.Type) bool {
	signature, ok := t.Underlying().(*types.Signature)
	if !ok || signature.Params().Len() == 0 {
		return false
	}
	results := signature.Results()
	return results.Len() == 0 || results.Len() == 1 && types.Identical(results.At(0).Type(), types.Typ[types.Bool])
}
