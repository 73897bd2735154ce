package export

import (
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/types/typeutil"

	"github.com/runnel-go/runnel/interp/internal/effects"
	"github.com/runnel-go/runnel/interp/internal/rtype"
)

const (
	modulePath = "github.com/runnel-go/runnel"
	enginePath = modulePath + "/engine"
)

// typeName returns "time.Time" for a named type or a pointer to one, and else "".
func typeName(t types.Type) string {
	if pointer, ok := types.Unalias(t).(*types.Pointer); ok {
		t = pointer.Elem()
	}
	if named, ok := types.Unalias(t).(*types.Named); ok && named.Obj().Pkg() != nil {
		return strings.TrimPrefix(named.Obj().Pkg().Path(), modulePath+"/") + "." + named.Obj().Name()
	}
	return ""
}

func isEnvironment(t types.Type) bool { return typeName(t) == "engine.Environment" }
func isResults(t types.Type) bool     { return typeName(t) == "engine.Results" }
func isError(t types.Type) bool       { return types.Identical(t, types.Universe.Lookup("error").Type()) }

func isFunc(t types.Type) bool {
	_, ok := t.Underlying().(*types.Signature)
	return ok
}

func isStream(t types.Type) bool {
	return slices.Contains([]string{"engine.DataStream", "engine.KeyedStream"}, typeName(t))
}

// ofEngine reports whether t is one of the engine's own, such as a stream or an assigner.
func ofEngine(t types.Type) bool { return strings.HasPrefix(typeName(t), "engine") }

func inEngine(obj types.Object) bool {
	return obj != nil && obj.Pkg() != nil && strings.HasPrefix(obj.Pkg().Path(), enginePath)
}

// contains reports whether t or a part of it is found. Leaves are not looked into.
func contains(t types.Type, found, leaf func(types.Type) bool) bool {
	seen, result := map[types.Type]bool{}, false
	var visit func(types.Type)
	visit = func(t types.Type) {
		if t == nil || result || seen[t] || leaf(t) {
			return
		}
		seen[t], result = true, found(t)
		rtype.EachPart(t.Underlying(), visit)
	}
	visit(t)
	return result
}

// immutable reports whether no use of a value of t can change it.
func immutable(t types.Type) bool {
	if isEnvironment(t) || typeName(t) == "engine.DataStreamSink" {
		return false
	}
	return effects.IsImmutable(t) || isFunc(t) || ofEngine(t) // what a closure changes is among its facts
}

// holdsReferences reports whether a copy of a value of t can be used to change the original.
func holdsReferences(t types.Type) bool {
	return contains(t, isReference, immutable)
}

func isReference(t types.Type) bool {
	switch t.Underlying().(type) {
	case *types.Pointer, *types.Slice, *types.Map, *types.Chan, *types.Interface:
		return true
	}
	return false
}

// holdsCode reports whether a value of t may hold functions or parts of a pipeline.
func holdsCode(t types.Type) bool {
	return contains(t, func(t types.Type) bool {
		return isFunc(t) || types.IsInterface(t) || ofEngine(t)
	}, isError)
}

// engineCall returns the name of the engine's function or method that node calls, or "".
func (h *history) engineCall(node ast.Node) string {
	if call, ok := node.(*ast.CallExpr); ok {
		if callee := typeutil.Callee(h.info, call); inEngine(callee) {
			return callee.Name()
		}
	}
	return ""
}

func isWatcher(t types.Type) bool { return typeName(t) == "display.Watcher" }

// watched takes apart display.Watch(data).Rows(n), or a chart. Limits holds the argument of each method.
func (h *history) watched(e ast.Expr) (data ast.Expr, limits map[string]ast.Expr) {
	limits = map[string]ast.Expr{}
	for {
		call, ok := ast.Unparen(e).(*ast.CallExpr)
		if !ok || !isWatcher(h.info.TypeOf(call)) || len(call.Args) == 0 {
			return nil, nil
		}
		fn, ok := typeutil.Callee(h.info, call).(*types.Func)
		if !ok || fn.Pkg() == h.Pkg {
			return nil, nil
		} else if fn.Signature().Recv() == nil {
			return call.Args[0], limits
		}
		limits[fn.Name()], e = call.Args[0], call.Fun.(*ast.SelectorExpr).X
	}
}
