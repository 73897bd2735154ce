package machine

import (
	"reflect"
	"strconv"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/runnel-go/runnel/interp/internal/abi"
	"github.com/runnel-go/runnel/interp/internal/code"
	"github.com/runnel-go/runnel/interp/internal/native"
	"github.com/runnel-go/runnel/interp/internal/rt"
)

var (
	pointerType = reflect.TypeFor[unsafe.Pointer]()
	headerType  = reflect.TypeFor[*rt.Header]()
)

// An implementation calls a function with values of its layouts.
type implementation = func(args []reflect.Value) []reflect.Value

// A Function is lowered code that starts out interpreted and may become compiled.
type Function struct {
	// Metadata is what its maker knows about it, which thus lives as long as the function.
	Metadata any

	code      code.Func
	machine   *Machine
	id        int64
	signature reflect.Type // as a func value

	interpreter interpreterSlot
	value       func() unsafe.Pointer
	heat        atomic.Int64
	isWarm      atomic.Bool // it is in the machine's warm set
	calledByJob atomic.Bool // as a func value or through an interface, which no function's code shows
	compiled    atomic.Pointer[native.Entry]
	loops       sync.Map // loopKey → native.Loop
}

// NewFunction returns a function whose Code is still to be written.
func (m *Machine) NewFunction(params, results []reflect.Type) *Function {
	f := &Function{machine: m, id: m.functions.Add(1), signature: reflect.FuncOf(params, results, false)}
	f.code.Params, f.code.Results = []code.Var{{Name: "env@", Type: pointerType}}, results
	for i, t := range params {
		f.code.Params = append(f.code.Params, code.Var{Name: "p" + strconv.Itoa(i) + "@", Type: t})
	}
	f.code.Locks = func() (globals, captures rt.Access) { return rt.None, rt.None }
	f.value = sync.OnceValue(func() unsafe.Pointer { return f.newClosure(nil, true) })
	return f
}

// Code implements [code.Callee].
func (f *Function) Code() *code.Func { return &f.code }

// Pointer returns f, for lowered code to hold.
func (f *Function) Pointer() unsafe.Pointer { return unsafe.Pointer(f) }

// Value returns the func value of a function that captures nothing.
func (f *Function) Value() unsafe.Pointer { return f.value() }

// Close returns a func value of f that has captured env. What a stream function
// captures of its own locals is no session variable.
func (f *Function) Close(t *rt.Thread, env unsafe.Pointer) unsafe.Pointer {
	if compiled := f.compiled.Load(); compiled != nil && t.InJob() {
		globals, _ := f.code.Locks()
		return compiled.Value(env, globals) // no job will be built from it
	}
	return f.newClosure(env, !t.InJob())
}

// Thunk is an [rt.Thunk].
func (f *Function) Thunk(t *rt.Thread, env unsafe.Pointer) {
	if compiled := f.compiled.Load(); compiled != nil {
		compiled.Thunk(t, env)
	} else {
		f.call(t, []reflect.Value{reflect.ValueOf(&t.Header), reflect.ValueOf(env)})
	}
}

// A closure is a func value that the rest of the process can call like any
// other, and that can be told from any other.
type closure struct {
	abi.Forwarder
	fn     *Function
	env    unsafe.Pointer
	shared bool
}

func closureOf(fn unsafe.Pointer) *closure {
	if !abi.IsForwarder(fn) {
		return nil
	}
	return (*closure)(fn)
}

func (f *Function) newClosure(env unsafe.Pointer, shared bool) unsafe.Pointer {
	c := &closure{fn: f, env: env, shared: shared}
	if compiled := f.compiled.Load(); compiled != nil {
		c.Init(compiled.Value(env, c.need()))
	} else {
		c.Init(abi.Word(reflect.MakeFunc(f.signature, c.enter)))
	}
	return unsafe.Pointer(c)
}

func (c *closure) need() rt.Access {
	globals, captures := c.fn.code.Locks()
	if c.shared {
		return max(globals, captures)
	}
	return globals
}

func (c *closure) enter(args []reflect.Value) []reflect.Value {
	if compiled := c.fn.compiled.Load(); compiled != nil {
		c.Redirect(compiled.Value(c.env, c.need()))
	}
	t, outermost := rt.Enter(c.need())
	if outermost {
		defer t.Leave()
	}
	if t.InJob() && !c.fn.calledByJob.Load() {
		c.fn.calledByJob.Store(true)
	}
	return c.call(t, args)
}

func (c *closure) call(t *rt.Thread, args []reflect.Value) []reflect.Value {
	all := append(make([]reflect.Value, 0, 2+len(args)), reflect.ValueOf(&t.Header), reflect.ValueOf(c.env))
	return c.fn.call(t, append(all, args...))
}

// Run calls a function without parameters whose results are empty interfaces.
func (f *Function) Run(t *rt.Thread) []any {
	var values []any
	for _, result := range f.call(t, []reflect.Value{reflect.ValueOf(&t.Header), reflect.Zero(pointerType)}) {
		values = append(values, abi.Interface{Type: result.Field(0).UnsafePointer(), Data: result.Field(1).UnsafePointer()}.Any())
	}
	return values
}

// call runs f. Args are the thread, what f captured, and then its parameters.
func (f *Function) call(t *rt.Thread, args []reflect.Value) []reflect.Value {
	if t.Stack.High-t.Stack.Low > deepStack {
		f.compileNow(t)
	}
	if compiled := f.compiled.Load(); compiled != nil {
		return abi.FromWord(f.signature, compiled.Value(args[1].UnsafePointer(), rt.None)).Call(args[2:])
	}
	f.warm(t, callHeat)
	at := t.At
	results, failure := f.interpret(t, args)
	if t.At = at; failure != nil {
		panic(failure)
	}
	return results
}

// interpret stops a panic at each call. yaegi recovers and panics again in every
// frame without unwinding, which takes quadratic time in a deep recursion.
func (f *Function) interpret(t *rt.Thread, args []reflect.Value) (results []reflect.Value, failure any) {
	defer func() {
		if failure = recover(); failure != nil {
			t.Caught(failure)
		}
	}()
	return f.loadInterpreter()(args), nil
}
