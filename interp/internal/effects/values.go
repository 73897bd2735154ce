package effects

import (
	"go/types"
	"reflect"
	"slices"
	"unsafe"
)

// A Session gives the current values of a session. They must hold still during a query.
type Session interface {
	// Value returns a session variable, addressable.
	Value(v *types.Var) (reflect.Value, bool)
	// OpenFunc returns the code of a func value and what it has captured, or nil if no cell made it.
	OpenFunc(fn unsafe.Pointer) (*Function, []reflect.Value)
	// DeclaredType returns the type that t describes, if the session has used it.
	DeclaredType(t reflect.Type) (types.Type, bool)
}

// codeValues are the funcs, and the dynamic types of the interfaces, that can be reached from a value.
type codeValues struct {
	funcs        []closureValue
	dynamicTypes []reflect.Type
}

type closureValue struct {
	paramCount int
	function   *Function // nil for a library's
	captured   []reflect.Value
}

// getCode returns nil if the value of r is not known.
func (s *solver) getCode(r *root) *codeValues {
	if r.code == nil && s.session != nil && r.value.IsValid() {
		r.code = findCode(s.session, r.value)
	}
	return r.code
}

func findCode(session Session, start reflect.Value) *codeValues {
	code, seen, holdsCode := new(codeValues), map[variableKey]bool{}, map[reflect.Type]bool{}
	var pending []reflect.Value
	push := func(v reflect.Value) {
		if !mayHoldCode(v.Type(), holdsCode) {
			return
		}
		if !v.CanAddr() {
			addressable := reflect.New(v.Type()).Elem()
			addressable.Set(v)
			v = addressable
		}
		pending = append(pending, reflect.NewAt(v.Type(), v.Addr().UnsafePointer()).Elem()) // even if unexported
	}
	isNew := func(address unsafe.Pointer, t reflect.Type) bool {
		key := variableKey{address, t}
		visited := seen[key]
		seen[key] = true
		return address != nil && !visited
	}
	for push(start); len(pending) > 0; {
		v := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		switch v.Kind() {
		case reflect.Func:
			if fn := *(*unsafe.Pointer)(v.Addr().UnsafePointer()); isNew(fn, v.Type()) {
				function, captured := session.OpenFunc(fn)
				code.funcs = append(code.funcs, closureValue{v.Type().NumIn(), function, captured})
			}
		case reflect.Interface:
			if !v.IsNil() {
				if !slices.Contains(code.dynamicTypes, v.Elem().Type()) {
					code.dynamicTypes = append(code.dynamicTypes, v.Elem().Type())
				}
				push(v.Elem())
			}
		case reflect.Pointer:
			if isNew(v.UnsafePointer(), v.Type()) {
				push(v.Elem())
			}
		case reflect.Struct:
			for i := range v.NumField() {
				push(v.Field(i))
			}
		case reflect.Slice, reflect.Array:
			if v.Kind() == reflect.Array || isNew(v.Addr().UnsafePointer(), v.Type()) {
				for i := range v.Len() {
					push(v.Index(i))
				}
			}
		case reflect.Map:
			if isNew(v.UnsafePointer(), v.Type()) {
				for key, value := range v.Seq2() {
					push(key)
					push(value)
				}
			}
		}
	}
	return code
}

// mayHoldCode does not look into a library's structs, which other goroutines may be changing.
func mayHoldCode(t reflect.Type, known map[reflect.Type]bool) bool {
	if result, ok := known[t]; ok {
		return result
	}
	known[t] = true // for a recursive type
	result := false
	switch t.Kind() {
	case reflect.Func, reflect.Interface:
		result = true
	case reflect.Pointer, reflect.Slice, reflect.Array:
		result = mayHoldCode(t.Elem(), known)
	case reflect.Map:
		result = mayHoldCode(t.Key(), known) || mayHoldCode(t.Elem(), known)
	case reflect.Struct:
		for field := range t.Fields() {
			result = result || (t.PkgPath() == "" || t.PkgPath() == "main") && mayHoldCode(field.Type, known)
		}
	}
	known[t] = result
	return result
}

// bindCaptures makes a root of each variable that a func value has captured.
func (s *solver) bindCaptures(f *frame, captured []reflect.Value) {
	for i, c := range f.captures {
		var value reflect.Value
		level := 0
		if captured != nil && captured[i].Kind() == reflect.Pointer && !captured[i].IsNil() {
			value = captured[i].Elem()
		} else if captured != nil { // the receiver of a method value
			value, level = captured[i], 1
		}
		var key variableKey
		if value.IsValid() {
			key = variableKey{value.Addr().UnsafePointer(), value.Type()}
		}
		if s.captured[key] == nil || !value.IsValid() {
			r := s.newRoot(capturedVariable)
			r.name, r.value = c.name, value
			s.captured[key] = r
		}
		s.insert(f.getTarget(c.register), s.captured[key].levels[level])
	}
}

// callCurrentFuncs calls the funcs that r holds now, and reports whether those are all the possible callees.
func (s *solver) callCurrentFuncs(in invocation, r *root) bool {
	code := s.getCode(r)
	if code == nil {
		return false
	}
	s.usedSession = true
	found, complete := false, true
	for _, fn := range code.funcs {
		if in.pool == nil && fn.paramCount != len(in.arguments) {
			continue
		}
		found, complete = true, complete && fn.function != nil
		if fn.function != nil {
			callee := s.getFrame(in.site, fn.function)
			s.bindCaptures(callee, fn.captured)
			s.enter(in, callee)
		}
	}
	return found && complete
}

// findCurrentMethods returns the methods of that name that the values of r have now, and whether
// those are all the possible callees. For a parameter they are those of all the session's types.
func (s *solver) findCurrentMethods(r *root, name string) (methods []*Function, complete bool) {
	code := s.getCode(r)
	if s.session == nil || r.kind == libraryMemory {
		return nil, false
	}
	complete = true
	if code == nil || len(code.dynamicTypes) == 0 {
		methods = s.program.byName[name]
	} else {
		for _, t := range code.dynamicTypes {
			var method *Function
			if declared, ok := s.session.DeclaredType(t); ok {
				method = s.program.getMethods(declared)[name]
			}
			if method != nil {
				methods = append(methods, method)
			} else if _, inLibrary := t.MethodByName(name); inLibrary {
				complete = false
			}
		}
	}
	s.usedSession = s.usedSession || len(methods) > 0
	return methods, complete && len(methods) > 0
}

// holdsOnlyHandles reports whether r has interface values, and all of them are handles.
func (s *solver) holdsOnlyHandles(r *root) bool {
	dynamicTypes := s.getCode(r).dynamicTypes
	return len(dynamicTypes) > 0 && !slices.ContainsFunc(dynamicTypes, func(t reflect.Type) bool {
		if t.Kind() == reflect.Pointer {
			t = t.Elem()
		}
		return !isHandle(qualifyName(t.PkgPath(), t.Name()))
	})
}
