package abi

import (
	"errors"
	"reflect"
	"sync/atomic"
	"unsafe"
)

// A Forwarder is a func value that jumps to another func value, which can be
// replaced while it is being called. A struct that starts with one can be
// recognised, and recovered, from the func value alone.
type Forwarder struct {
	code   uintptr
	target unsafe.Pointer
}

func forwardCode() uintptr

// Init makes f ready to call.
func (f *Forwarder) Init(target unsafe.Pointer) { *f = Forwarder{forwardCode(), target} }

// Redirect sends later calls to target.
func (f *Forwarder) Redirect(target unsafe.Pointer) { atomic.StorePointer(&f.target, target) }

// IsForwarder reports whether a func value is a Forwarder.
func IsForwarder(fn unsafe.Pointer) bool { return fn != nil && *(*uintptr)(fn) == forwardCode() }

// A method table holds bare code pointers, with no room for a closure, so each
// method gets one of a fixed number of stubs. Stub i jumps to stubTargets[i].
const stubCount = 1 << 16

var (
	stubTargets [stubCount]unsafe.Pointer
	stubsUsed   atomic.Int64
)

func stubCode(i int) unsafe.Pointer

// ErrTooManyMethods says that the stubs are used up. They are never reused,
// since values of a type may outlive its session.
var ErrTooManyMethods = errors.New("this process has declared too many methods (the limit is about 30,000); start a new one")

// Code is an entry of a method table.
type Code struct{ offset offset }

// NewCode returns code that calls the func value fn.
func NewCode(fn unsafe.Pointer) (Code, error) {
	i := stubsUsed.Add(1) - 1
	if i >= stubCount {
		return Code{}, ErrTooManyMethods
	}
	stubTargets[i] = fn
	return Code{addReflectOff(stubCode(int(i)))}, nil
}

// StubTarget returns the func value that a method's code calls, or nil if
// [NewCode] did not make that code.
func StubTarget(code uintptr) unsafe.Pointer {
	first := uintptr(stubCode(0))
	if i := (code - first) / (uintptr(stubCode(1)) - first); i < stubCount {
		return stubTargets[i]
	}
	return nil
}

// A makeFuncClosure is a func value from [reflect.MakeFunc].
type makeFuncClosure struct {
	_       uintptr        // code
	_       unsafe.Pointer // which stack words hold pointers
	_       uintptr        // size of the arguments
	_       [2]byte        // which registers hold pointers
	_       *Type
	wrapped func([]reflect.Value) []reflect.Value
}

// Implementation returns the function that was given to [reflect.MakeFunc] to
// make fn. Calling it saves turning values into arguments and back.
func Implementation(fn reflect.Value) func([]reflect.Value) []reflect.Value {
	return (*makeFuncClosure)(Word(fn)).wrapped
}
