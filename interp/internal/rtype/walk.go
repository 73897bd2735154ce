package rtype

import "go/types"

// Walk visits the named types that t is made from, their methods' signatures
// included, and adds them to seen. Library types are opaque but for their type arguments.
func Walk(t types.Type, main *types.Package, seen map[*types.Named]bool, visit func(*types.Named)) {
	walk := func(t types.Type) { Walk(t, main, seen, visit) }
	named, ok := types.Unalias(t).(*types.Named)
	if !ok {
		EachPart(t, walk)
		return
	}
	if seen[named] {
		return
	}
	seen[named] = true
	visit(named)
	for arg := range named.TypeArgs().Types() {
		walk(arg)
	}
	if named.Obj().Pkg() == main {
		walk(named.Underlying())
		for method := range named.Origin().Methods() {
			walk(method.Type())
		}
	}
}

// EachPart visits the types that the unnamed type t is written with.
func EachPart(t types.Type, visit func(types.Type)) {
	switch t := types.Unalias(t).(type) {
	case *types.Map:
		visit(t.Key())
		visit(t.Elem())
	case interface{ Elem() types.Type }:
		visit(t.Elem())
	case *types.Struct:
		for field := range t.Fields() {
			visit(field.Type())
		}
	case *types.Tuple:
		for v := range t.Variables() {
			visit(v.Type())
		}
	case *types.Signature:
		visit(t.Params())
		visit(t.Results())
	case *types.Interface:
		for method := range t.Methods() {
			visit(method.Type())
		}
	}
}
