package lower

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"reflect"
	"slices"
	"sync/atomic"
	"unsafe"

	"golang.org/x/tools/go/ssa"
	"golang.org/x/tools/go/types/typeutil"

	"github.com/runnel-go/runnel/interp/internal/abi"
	"github.com/runnel-go/runnel/interp/internal/rt"
	"github.com/runnel-go/runnel/interp/internal/std"
)

// function returns the session's code for fn, or nil if fn is a library's.
func (u *unit) function(fn *ssa.Function) *function {
	if f := u.lowered[fn]; f != nil {
		return f
	}
	if fn.Blocks == nil {
		obj, _ := fn.Object().(*types.Func)
		return u.functions[obj]
	}
	instances, arguments := u.instancesOf(fn)
	if f, ok := instances.At(arguments).(*function); ok {
		return f
	}
	var params []reflect.Type
	for _, p := range fn.Params {
		params = append(params, u.layout(p.Type()))
	}
	f := &function{Function: u.machine.NewFunction(params, u.layouts(fn.Signature.Results())), mayRecover: isWrapper(fn) || callsRecover(fn)}
	u.lowered[fn], u.pending = f, append(u.pending, fn)
	return f
}

// instancesOf returns the cache that holds fn if it is an instance of a generic
// function, and its key. Types declared in an instance are then the same in every cell.
func (u *unit) instancesOf(fn *ssa.Function) (*typeutil.Map, types.Type) {
	obj, ok := fn.Object().(*types.Func)
	if _, declared := fn.Syntax().(*ast.FuncDecl); !ok || !declared || len(fn.TypeArgs()) == 0 {
		return nil, nil
	}
	var arguments []*types.Var
	for _, t := range fn.TypeArgs() {
		arguments = append(arguments, types.NewParam(token.NoPos, nil, "", t))
	}
	if u.instances[obj.Origin()] == nil {
		u.instances[obj.Origin()] = new(typeutil.Map)
	}
	return u.instances[obj.Origin()], types.NewTuple(arguments...)
}

// library returns a compiled function, or a method with its receiver first.
func (u *unit) library(fn *types.Func) (reflect.Value, bool) {
	if replacement, ok := rt.Replacement(fn.FullName()); ok {
		return replacement, true
	}
	recv := fn.Signature().Recv()
	if recv == nil {
		return std.Value(fn.Pkg().Path(), fn.Name())
	}
	name := receiverName(fn)
	t, ok := std.Type(fn.Pkg().Path(), name)
	if fn.Pkg().Path() == "sync/atomic" && name == "Pointer" { // the same code for every element type
		t, ok = reflect.TypeFor[atomic.Pointer[byte]](), true
	}
	if !ok {
		return reflect.Value{}, false
	}
	if _, indirect := types.Unalias(recv.Type()).(*types.Pointer); indirect {
		t = reflect.PointerTo(t)
	}
	method, ok := t.MethodByName(fn.Name())
	return method.Func, ok
}

// funcValue returns fn as a func value.
func (u *unit) funcValue(fn *ssa.Function) unsafe.Pointer {
	if f := u.function(fn); f != nil {
		return f.Value()
	}
	obj := fn.Object().(*types.Func)
	if isSealing(obj) {
		return u.sealingMethod(obj)
	}
	value, ok := u.library(obj)
	if !ok {
		if _, err := u.checked.Library.Generic(obj); err != nil && isGeneric(obj.Origin()) {
			u.refuse(err)
		}
		u.refuse(fmt.Errorf("%s is not available in cells", obj.FullName()))
	}
	return abi.Word(value)
}

// isSealing reports whether fn is an unexported method on a pointer that an
// interface of its package asks for. Embedding the pointer satisfies that interface.
func isSealing(fn *types.Func) bool {
	if fn.Exported() || isGeneric(fn.Origin()) {
		return false
	}
	_, onPointer := fn.Signature().Recv().Type().(*types.Pointer)
	return onPointer && slices.ContainsFunc(fn.Pkg().Scope().Names(), func(name string) bool {
		iface, ok := fn.Pkg().Scope().Lookup(name).Type().Underlying().(*types.Interface)
		return ok && slices.ContainsFunc(slices.Collect(iface.Methods()), func(m *types.Func) bool { return m.Id() == fn.Id() })
	})
}

// sealingMethod goes through an interface, as reflect hides unexported methods.
func (u *unit) sealingMethod(fn *types.Func) unsafe.Pointer {
	sig := types.NewSignatureType(nil, nil, nil, fn.Signature().Params(), fn.Signature().Results(), fn.Signature().Variadic())
	iface := types.NewInterfaceType([]*types.Func{types.NewFunc(token.NoPos, fn.Pkg(), fn.Name(), sig)}, nil).Complete()
	table := abi.Itab(abi.TypeOf(u.batch.Reflect(iface)), abi.TypeOf(u.batch.Reflect(fn.Signature().Recv().Type())), true)
	if table == nil { // the linker has dropped it, so no code of the library calls it
		return nil
	}
	return unsafe.Add(table, abi.MethodOffset(0))
}

// variable returns the address of a package-level variable.
func (u *unit) variable(v *types.Var) unsafe.Pointer {
	if v.Pkg() != u.checked.Pkg {
		pointer, ok := std.Value(v.Pkg().Path(), v.Name())
		if !ok {
			u.refuse(fmt.Errorf("%s.%s is not available in cells", v.Pkg().Name(), v.Name()))
		}
		return pointer.UnsafePointer()
	}
	if old, ok := u.variables[v]; ok {
		return old.address
	}
	added, ok := u.added.variables[v]
	if !ok {
		added = variable{address: reflect.New(u.layout(v.Type())).UnsafePointer(), typ: u.batch.Handle(v.Type())}
		u.added.variables[v] = added
	}
	return added.address
}

// Methods implements [rtype.Linker].
func (u *unit) Methods(t types.Type) []*types.Selection {
	if types.IsInterface(t) {
		return nil
	}
	return slices.DeleteFunc(slices.Collect(u.program.MethodSets.MethodSet(t).Methods()), func(method *types.Selection) bool {
		fn := method.Obj().(*types.Func)
		if fn.Pkg() == u.checked.Pkg || types.IsInterface(fn.Signature().Recv().Type()) || isSealing(fn) || u.hasMethodShim(fn) {
			return false
		}
		_, ok := u.library(fn)
		return !ok
	})
}

// MethodCode implements [rtype.Linker].
func (u *unit) MethodCode(method *types.Selection) abi.Code {
	u.inTables = append(u.inTables, method)
	code, err := abi.NewCode(u.funcValue(u.program.MethodValue(method)))
	if err != nil {
		u.refuse(err)
	}
	return code
}
