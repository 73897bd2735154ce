// Package udf describes users' functions and makes the loops that call them.
//
// Its loops reach operands through unsafe pointers. They rely on the checks
// made when a pipeline is built: each operand has the layout of its parameter.
// Unlike a host's loops they ignore roles where they can, so an operand's
// Stride is always set (0 if it is fixed) and its Index is nil for a column.
package udf

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"sync/atomic"

	"github.com/runnel-go/runnel/engine/host"
)

// A Func is a function, or the method of a value, that an operator calls.
type Func struct {
	Value  reflect.Value // invalid if the engine made the function
	Method string
	Object *Object // what Method belongs to

	Context reflect.Type   // the type of its first parameter, if that is the context
	In      []reflect.Type // the other parameters
	Out     reflect.Type   // nil if it has no result but an error
	Fails   bool           // its last result is an error

	// Native makes a loop that needs no reflection. It may be nil.
	Native Native
}

// A Native makes the loop of a [Func]. The engine's own are plain data, so that
// a plan can be sent to another process.
type Native interface {
	// Loop is a [LoopMaker].
	Loop(fn reflect.Value, shape host.Shape, stop *atomic.Bool) host.Loop
}

// A Builtin is a [Native] that calls no user code.
type Builtin interface {
	Effects() host.Effects
}

// An Object is a value with methods. Each subtask works on one copy of it,
// shared by all the Funcs that name it.
type Object struct {
	Value       reflect.Value
	Open, Close *Func
}

// A LoopMaker returns the loop for fn, which is a function or the value that
// owns a method. The loop ends early once stop is set.
type LoopMaker func(fn reflect.Value, shape host.Shape, stop *atomic.Bool) host.Loop

// Loop implements [Native].
func (m LoopMaker) Loop(fn reflect.Value, shape host.Shape, stop *atomic.Bool) host.Loop {
	if m == nil {
		return nil
	}
	return m(fn, shape, stop)
}

// An Adapted is a function together with its typed loop.
type Adapted struct {
	Func   any
	Method string // the one that Loop calls, if Func is a value with methods
	Loop   LoopMaker
}

// A Sibling stands for another method of an Object that has been parsed.
type Sibling struct {
	Object *Object
	Method string
}

var errorType, goContextType = reflect.TypeFor[error](), reflect.TypeFor[context.Context]()

// Parse describes fn: a function, or a value with one of the given methods.
// A first parameter of type context is set apart.
func Parse(fn any, context reflect.Type, methods ...string) (*Func, error) {
	if s, ok := fn.(Sibling); ok {
		return s.Object.method(s.Method, context)
	}
	adapted, ok := fn.(Adapted)
	if ok {
		fn = adapted.Func
	}
	v := reflect.ValueOf(fn)
	if !v.IsValid() || (v.Kind() == reflect.Func || v.Kind() == reflect.Pointer) && v.IsNil() {
		return nil, errors.New("the function is nil")
	}
	if v.Kind() == reflect.Func && adapted.Method == "" {
		f := &Func{Value: v, Native: adapted.Loop}
		return f, f.describe(v.Type(), context)
	}
	if v.Kind() != reflect.Pointer && reflect.PointerTo(v.Type()).NumMethod() > v.NumMethod() {
		held := reflect.New(v.Type())
		held.Elem().Set(v)
		v = held
	}
	object, err := newObject(v, context)
	if err != nil {
		return nil, err
	}
	for _, name := range methods {
		if f, err := object.method(name, context); f != nil {
			if name == adapted.Method {
				f.Native = adapted.Loop
			}
			return f, err
		}
	}
	return nil, fmt.Errorf("%s is not a function and has no method %s", TypeName(reflect.TypeOf(fn)), methods[0])
}

func newObject(v reflect.Value, context reflect.Type) (*Object, error) {
	o := &Object{Value: v}
	for _, m := range []struct {
		name, want string
		into       **Func
	}{{"Open", "Open(ctx engine.Context)", &o.Open}, {"Close", "Close()", &o.Close}} {
		f, err := o.method(m.name, context)
		if f != nil && (err != nil || len(f.In) > 0 || f.Out != nil) {
			return nil, fmt.Errorf("the method %s of %s must be %s, with or without an error result", m.name, TypeName(v.Type()), m.want)
		}
		*m.into = f
	}
	return o, nil
}

// method describes a method of o. It returns nil if there is none.
func (o *Object) method(name string, context reflect.Type) (*Func, error) {
	m := o.Value.MethodByName(name)
	if !m.IsValid() {
		return nil, nil
	}
	f := &Func{Value: o.Value, Method: name, Object: o}
	return f, f.describe(m.Type(), context)
}

func (f *Func) describe(t, context reflect.Type) error {
	if t.IsVariadic() {
		return fmt.Errorf("the function is variadic (%s); wrap it in one that is not", TypeName(t))
	}
	for i := range t.NumIn() {
		if i == 0 && t.In(0) == context {
			f.Context = context
		} else if i == 0 && t.In(0) == goContextType {
			return errors.New("the function takes a context.Context; make it an engine.Context")
		} else {
			f.In = append(f.In, t.In(i))
		}
	}
	results := t.NumOut()
	if f.Fails = results > 0 && t.Out(results-1) == errorType; f.Fails {
		results--
	}
	if results > 1 {
		return fmt.Errorf("the function is %s, but it may return only one value and an error", TypeName(t))
	}
	if results == 1 {
		f.Out = t.Out(0)
	}
	return nil
}

// Signature returns f's type as the user wrote it.
func (f *Func) Signature() string {
	if f.Method != "" {
		return TypeName(f.Value.MethodByName(f.Method).Type())
	}
	return TypeName(f.Value.Type())
}

// Emits returns U if f's last parameter is a func(U), and nil otherwise.
func (f *Func) Emits() reflect.Type {
	if len(f.In) == 0 {
		return nil
	}
	if t := f.In[len(f.In)-1]; t.Kind() == reflect.Func && t.NumIn() == 1 && t.NumOut() == 0 && !t.IsVariadic() {
		return t.In(0)
	}
	return nil
}

var mainPrefix = regexp.MustCompile(`\bmain\.`)

// TypeName spells a type as its author would.
func TypeName(t reflect.Type) string {
	if t == nil {
		return "nil"
	}
	return strings.ReplaceAll(mainPrefix.ReplaceAllString(t.String(), ""), "interface {}", "any")
}
