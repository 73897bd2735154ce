package rt

import (
	"cmp"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"unsafe"

	"github.com/runnel-go/runnel/interp/internal/abi"
	"github.com/runnel-go/runnel/interp/internal/source"
)

// A fault remembers where a panic began, while it is caught and raised again.
type fault struct {
	value abi.Interface
	site  *source.Site
}

const yaegiPath = "github.com/traefik/yaegi/"

// CompiledFile starts the file name that compiled code reports.
const CompiledFile = "/runnel-site-"

// SetSites gives the site, or nil, of each line of a compiled file.
func (w *World) SetSites(file string, sites []*source.Site) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.sites[file] = sites
}

// Site returns the place in a cell that the calling thread has reached, or nil.
func (t *Thread) Site() *source.Site {
	var pcs [64]uintptr
	frames := runtime.CallersFrames(pcs[:runtime.Callers(2, pcs[:])])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if strings.HasPrefix(frame.Function, yaegiPath) {
			break
		}
		t.scope.world.mu.Lock()
		sites := t.scope.world.sites[frame.File]
		t.scope.world.mu.Unlock()
		if 0 < frame.Line && frame.Line <= len(sites) && sites[frame.Line-1] != nil {
			return sites[frame.Line-1]
		}
	}
	return (*source.Site)(t.At)
}

// Caught notes the site of a panic. It is called from the deferred function
// that recovered value, while the stack is still there.
func (t *Thread) Caught(value any) {
	if t.fault.value != abi.FromAny(value) {
		t.fault = fault{abi.FromAny(value), t.Site()}
	}
}

// A PanicError is a panic that nothing recovered.
type PanicError struct {
	text  string
	cause error
}

func (e *PanicError) Error() string { return "panic: " + e.text }

func (e *PanicError) Unwrap() error { return e.cause }

func (t *Thread) panicError(value any) error {
	t.Caught(value)
	cause, _ := value.(error)
	return source.At(t.fault.site, &PanicError{fmt.Sprint(value), cause})
}

// A Frame holds the deferred calls of one function call.
type Frame struct {
	calls     []deferred
	panicking bool
	value     any
	nextSpare *Frame
}

// A Thunk is a function without parameters or results. It is kept apart from
// what it has captured, which saves making a func value of the two.
type Thunk func(t *Thread, env unsafe.Pointer)

type deferred struct {
	call Thunk
	env  unsafe.Pointer
}

// Frame returns the frame of the innermost function that defers.
func (t *Thread) Frame() *Frame { return t.frame }

// Defer is the defer statement.
func (f *Frame) Defer(call Thunk, env unsafe.Pointer) { f.calls = append(f.calls, deferred{call, env}) }

// DeferRecover is "defer recover()". It counts as a call by the function that f
// belongs to, unless it is a panic of that function that makes the call.
func (f *Frame) DeferRecover(deferrer *Frame) {
	f.Defer(func(t *Thread, _ unsafe.Pointer) {
		if !f.panicking {
			t.Recover(deferrer)
		}
	}, nil)
}

// Try runs the body of a function that defers, then its deferred calls. It
// returns if the body did, or if they recovered from its panic.
func (t *Thread) Try(body Thunk, env unsafe.Pointer) {
	f, outer, recovering, state := t.spareFrame, t.frame, t.recovering, t.state()
	if f == nil {
		f = new(Frame)
	}
	t.frame, t.spareFrame = f, f.nextSpare
	defer func() {
		t.frame, t.recovering = outer, recovering
		*f, t.spareFrame = Frame{calls: f.calls[:0], nextSpare: t.spareFrame}, f
	}()
	defer t.unwind(f, state)
	t.attempt(f, body, env, state)
	t.runDeferred(f, state)
	if f.panicking {
		panic(f.value)
	}
}

// unwind runs the deferred calls that runtime.Goexit left. It may have come out
// of a wait, in which the thread had given up the state that they rely on.
func (t *Thread) unwind(f *Frame, state State) {
	if len(f.calls) == 0 || t.exited {
		return
	}
	defer t.unwind(f, state) // one of them may be stopped in its turn
	f.panicking, t.active = false, state.Active
	if t.holding() < state.Held {
		t.scope.world.lock.acquire(t, state.Held)
		t.beginGrace()
	}
	t.runDeferred(f, state)
}

func (t *Thread) runDeferred(f *Frame, state State) {
	for len(f.calls) > 0 && !t.exited {
		last := f.calls[len(f.calls)-1]
		f.calls = slices.Delete(f.calls, len(f.calls)-1, len(f.calls))
		t.frame, t.recovering, t.Deferred = f, f, true
		t.attempt(f, last.call, last.env, state)
		t.Deferred = false
	}
}

func (t *Thread) attempt(f *Frame, fn Thunk, env unsafe.Pointer, state State) {
	defer func() {
		if value := recover(); value != nil {
			t.Caught(value)
			f.panicking, f.value = true, value
			t.panicking.Store(true)
			t.Unblock(state) // the panic may have come out of a wait
		}
	}()
	t.Check()
	fn(t, env)
}

// Deferrer returns the frame that deferred the function just entered, or nil.
func (t *Thread) Deferrer() *Frame {
	if !t.Deferred {
		return nil
	}
	t.Deferred = false
	return t.recovering
}

// Recover is the built-in recover, in a function that f deferred.
func (t *Thread) Recover(f *Frame) any {
	if f == nil || !f.panicking {
		return nil
	}
	f.panicking, t.fault = false, fault{}
	t.panicking.Store(false)
	return f.value
}

// Panic is the built-in panic.
func Panic(value any) { panic(value) }

// The next functions raise the runtime's own errors by doing the deed.

// NilDereference panics as following a nil pointer does.
func NilDereference() { panic(*(*any)(nil)) }

// IndexOutOfRange panics as indexing does.
func IndexOutOfRange(index, length int) { _ = make([]struct{}, length)[index] }

// UnsignedOutOfRange is IndexOutOfRange for an index too large for an int.
func UnsignedOutOfRange(index uint, length int) { _ = make([]struct{}, length)[index] }

// NegativeShift panics as shifting by count does.
func NegativeShift(count int) { _ = 1 << count }

// A runtimeError is a runtime.Error that the runtime has no way to raise for us.
type runtimeError string

func (e runtimeError) Error() string { return string(e) }
func (runtimeError) RuntimeError()   {}

// RuntimeError panics with a runtime.Error.
func RuntimeError(text string) { panic(runtimeError("runtime error: " + text)) }

// NilReceiver panics as calling a value's method through a nil pointer does.
func NilReceiver(receiver, method string) {
	receiver = strings.TrimPrefix(receiver, "*")
	_, name, _ := strings.Cut(receiver, ".")
	panic(runtimeError(fmt.Sprintf("value method %s.%s called using nil *%s pointer", receiver, method, name)))
}

// YieldAfterEnd panics for an iterator that goes on when its loop is over. State
// is the loop's, as go/ssa numbers it.
func YieldAfterEnd(state int) {
	const panicked, finished = -1, -2
	after := cmp.Or(map[int]string{panicked: "loop body panic", finished: "whole loop exit"}[state], "function for loop body returned false")
	RuntimeError("range function continued iteration after " + after)
}
