// Package host is the seam between the engine and a program that runs user
// code for it, such as an interactive session. Pipelines never need it.
//
// The engine asks [Current] for the host of the calling goroutine. An ordinary
// Go program has none, and the engine then calls its functions directly.
package host

import (
	"context"
	"io"
	"reflect"
	"unsafe"
)

// EnginePath is the import path of package engine.
const EnginePath = "github.com/runnel-go/runnel/engine"

// Current returns the host of the code running on the calling goroutine, or
// nil. A hosting package replaces it once, while it is initialised.
var Current = func() Host { return nil }

// A Host speaks for the piece of user code that is calling the engine.
type Host interface {
	// Site says where the call into the engine was written: "cell 3:2".
	Site() string

	// Identical reports whether two descriptors are of one type. A hosted type
	// gets a new descriptor, with the same layout, when it gains a method.
	Identical(a, b reflect.Type) bool

	// Reject reports a mistake in the pipeline being built. It does not return.
	Reject(err error)

	// SinkAdded is told of each sink as it is added to an environment.
	SinkAdded(sink Sink)

	// Wait runs wait, which blocks on a job. Its context ends when the user
	// interrupts the caller; wait then cancels the job and returns.
	Wait(wait func(ctx context.Context))

	// NewRunner returns the runner for a job that is about to start.
	NewRunner() Runner
}

// A Sink is one that has been added to an environment. It does not keep the pipeline alive.
type Sink struct {
	Label     string      // the call that added it, and where
	IsPending func() bool // it has been neither given to a job nor withdrawn
	Withdraw  func()      // takes it out of the environment, if it is pending
}

// A Runner runs the user code of one job.
type Runner interface {
	// Bind returns the loop for one subtask's use of fn, or nil if fn is not
	// the host's own code. A job binds all its functions before it runs any.
	Bind(fn Func, shape Shape) Loop

	// Started is called once the job is bound, with its *engine.JobClient.
	Started(job Job)

	// Run runs body, which may call user code, on a new goroutine and waits for
	// it. A panic comes back as an error that says where it happened. When ctx
	// ends, user code is stopped where it stands, as if by runtime.Goexit, and
	// Run returns the context's error. If that code is blocked beyond reach,
	// Run returns without it; body then runs nothing more but deferred calls.
	Run(ctx context.Context, body func()) error

	// Block runs wait. The engine uses it when it has to block underneath user
	// code, as in a source's emit, so that the host can let other code proceed.
	Block(wait func())

	// Stdout and Stderr take what the job prints. They are safe for concurrent use.
	Stdout() io.Writer
	Stderr() io.Writer

	// Mode says how the functions run now: "compiled", "interpreted" or
	// "interpreted: " and the reason. It is empty if the host bound none.
	Mode() string

	// Close is called when the job has ended.
	Close()
}

// A Relayer is a [Runner] that can make typed funcs faster than reflect does.
type Relayer interface {
	// Relay returns a func of type t, a func(T) or a func(T) bool that reports
	// true, which lends receive the address of its argument. It is called while
	// the job is bound, and may decline.
	Relay(t reflect.Type, receive func(value unsafe.Pointer)) (fn reflect.Value, ok bool)
}

// A Job is a running job.
type Job interface {
	Cancel()
}

// A Func is a function value or, if Method is set, that method of Value.
type Func struct {
	Value  reflect.Value
	Method string
}
