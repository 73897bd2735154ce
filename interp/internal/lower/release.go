package lower

import (
	"go/types"
	"reflect"
	"unsafe"
	"weak"

	"github.com/runnel-go/runnel/interp/internal/abi"
	"github.com/runnel-go/runnel/interp/internal/machine"
)

// Lowered code holds the addresses of the variables and functions that it uses,
// so the garbage collector keeps those alive for as long as the code can run. The
// session itself holds only what a later cell can name.

// Release drops the session's reference to a variable or function that no later cell can name.
func (s *Session) Release(obj types.Object) {
	switch obj := obj.(type) {
	case *types.Func:
		delete(s.functions, obj)
		delete(s.instances, obj)
	case *types.Var:
		stored, ok := s.variables[obj]
		if ok && stored.address != nil {
			stored.address, stored.released = nil, weak.Make((*byte)(stored.address))
			s.variables[obj] = stored
		}
	}
}

// findVariable reports false if v is not the session's, or has been released and collected.
func (s *Session) findVariable(v *types.Var) (variable, bool) {
	stored := s.variables[v]
	if stored.address == nil {
		stored.address = unsafe.Pointer(stored.released.Value())
	}
	return stored, stored.address != nil
}

// addFunction numbers f for [Manifest], without keeping it alive.
func (s *Session) addFunction(f *function) {
	f.Metadata = f
	s.functionList = append(s.functionList, weak.Make(f))
}

// functionOf returns nil for a function that has no source, such as a thunk.
func functionOf(f *machine.Function) *function {
	if f == nil {
		return nil
	}
	lowered, _ := f.Metadata.(*function)
	return lowered
}

// ClearVariables drops the references in every variable. Methods and blocked
// goroutines outlive a session, and would keep the values that they use alive.
func (s *Session) ClearVariables() {
	for v := range s.variables {
		if value, ok := s.Value(v); ok {
			clearReferences(value, s.checked.Pkg.Path())
		}
	}
}

// clearReferences leaves the structs of libraries alone, whose code may still be using them.
func clearReferences(v reflect.Value, sessionPath string) {
	t := v.Type()
	switch kind := t.Kind(); {
	case !abi.TypeOf(t).HasPointers():
	case kind == reflect.Array:
		for i := range v.Len() {
			clearReferences(v.Index(i), sessionPath)
		}
	case kind != reflect.Struct:
		reflect.NewAt(t, v.Addr().UnsafePointer()).Elem().SetZero() // it may be an unexported field
	case t.Name() == "" || t.PkgPath() == sessionPath:
		for _, field := range v.Fields() {
			clearReferences(field, sessionPath)
		}
	}
}
