package machine

import (
	"context"
	"fmt"
	"math"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/runnel-go/runnel/engine/host"
	"github.com/runnel-go/runnel/interp/internal/abi"
	"github.com/runnel-go/runnel/interp/internal/code"
	"github.com/runnel-go/runnel/interp/internal/native"
	"github.com/runnel-go/runnel/interp/internal/rt"
)

// A Job holds the stream functions of one job, which are compiled together.
type Job struct {
	machine *Machine
	once    sync.Once
	built   chan struct{}
	err     error // set before built is closed

	remaining func() time.Duration
	pause     atomic.Pointer[context.Context] // the subtasks wait for the build until it ends

	mu       sync.Mutex
	bindings []*binding
	relays   []code.Callee
}

// NewJob returns a job with no functions.
func (m *Machine) NewJob() *Job { return &Job{machine: m, built: make(chan struct{})} }

// A binding is one subtask's use of a function.
type binding struct {
	*closure
	job      *Job
	spec     native.LoopSpec
	receiver unsafe.Pointer
	role     rt.Role
	thread   *rt.Thread // that is running it

	interpreted host.Loop
	compiled    atomic.Pointer[native.Loop]
}

type loopKey string

func keyOf(spec native.LoopSpec) loopKey {
	return loopKey(fmt.Sprint(spec.Shape, spec.Method, spec.Fails))
}

func distinctLoops(bindings []*binding) (specs []native.LoopSpec) {
	for _, b := range bindings {
		if !slices.ContainsFunc(specs, func(s native.LoopSpec) bool { return s.Callee == b.spec.Callee && keyOf(s) == keyOf(b.spec) }) {
			specs = append(specs, b.spec)
		}
	}
	return specs
}

func (b *binding) adoptCompiled() {
	if loop, ok := b.fn.loops.Load(keyOf(b.spec)); ok {
		b.compiled.Store(loop.(*native.Loop))
	}
}

// GetFuncValue returns the func value that a call of fn runs. That of a method takes the receiver first.
func GetFuncValue(fn host.Func) unsafe.Pointer {
	if fn.Method == "" {
		return abi.Word(fn.Value)
	}
	method, _ := fn.Value.Type().MethodByName(fn.Method)
	return abi.StubTarget(method.Func.Pointer())
}

// Bind implements [host.Runner].
func (j *Job) Bind(fn host.Func, shape host.Shape) host.Loop {
	b, callable := &binding{closure: closureOf(GetFuncValue(fn)), job: j, role: rt.Source}, fn.Value
	if fn.Method != "" {
		callable = fn.Value.MethodByName(fn.Method)
		receiver := reflect.New(fn.Value.Type())
		receiver.Elem().Set(fn.Value)
		b.receiver = receiver.UnsafePointer()
	}
	if b.closure == nil {
		return nil
	}
	t := callable.Type()
	b.spec = native.LoopSpec{Callee: b.fn, Shape: shape, Method: fn.Method != ""}
	b.spec.Fails = t.NumOut() > 0 && t.Out(t.NumOut()-1) == reflect.TypeFor[error]()
	for i, role := range shape.In {
		if role == host.Emit {
			b.spec.Emits = code.Layout(t.In(i).In(0))
		} else if role != host.Fixed {
			b.role = rt.Subtask
		}
	}
	b.interpreted = host.Reflective(callable, b.spec.Fails, shape, betweenRecords, emitGuard{b})
	b.adoptCompiled()
	j.mu.Lock()
	defer j.mu.Unlock()
	j.bindings = append(j.bindings, b)
	return b.run
}

// An emitGuard takes the place of a lock on emit.
type emitGuard struct{ *binding }

func (g emitGuard) Lock() { g.thread.MustBeCurrent() }
func (emitGuard) Unlock() {}

func betweenRecords() (proceed bool) {
	if t := rt.Current(); t.Signal != 0 {
		t.PollBetweenRecords()
	}
	return true
}

func (b *binding) run(c *host.Call) {
	if b.compiled.Load() == nil {
		b.job.AwaitBuild()
	}
	t := rt.Current()
	defer t.As(t.As(b.role))
	if _, outermost := rt.Enter(b.need()); outermost {
		defer t.Leave()
	}
	c.RunLoop(func(c *host.Call) {
		if loop := b.compiled.Load(); loop != nil {
			(*loop)(t, b.env, b.receiver, c)
		} else {
			b.thread = t
			b.interpreted(c)
		}
	})
}

// Start is called when every function is bound. Remaining estimates how much
// longer the job would take at the rate that it is going.
func (j *Job) Start(remaining func() time.Duration) {
	if j.remaining = remaining; j.machine.mode == Always {
		j.Compile()
	}
}

// AwaitBuild holds up a subtask for as long as the job is paused for its build.
func (j *Job) AwaitBuild() {
	if pause := j.pause.Load(); pause != nil && (*pause).Err() == nil {
		await(rt.Current(), (*pause).Done(), rt.OnPeer)
	}
}

// startPause stops the subtasks until resume is called. A long job gets nowhere
// while it is interpreted, and would only take the processors from the compiler;
// but a pause never costs it more than a quarter of the time that it has left.
func (j *Job) startPause() (resume func()) {
	limit := time.Duration(math.MaxInt64)
	if j.machine.mode != Always {
		limit = j.remaining() / 4
	}
	pause, resume := context.WithTimeout(context.Background(), limit)
	j.pause.Store(&pause)
	return resume
}

func (j *Job) uncompiled() []*binding {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(j.bindings), func(b *binding) bool { return b.compiled.Load() != nil })
}

// Compile starts compiling the job's functions, unless that has been done.
func (j *Job) Compile() { j.once.Do(j.compile) }

func (j *Job) compile() {
	bindings := j.uncompiled()
	if len(bindings) == 0 {
		close(j.built)
		return
	}
	specs := distinctLoops(bindings)
	roots := slices.Clone(j.relays)
	for _, spec := range specs {
		roots = append(roots, spec.Callee)
	}
	resume := j.startPause()
	j.machine.mu.Lock()
	defer j.machine.mu.Unlock()
	roots = append(roots, j.machine.warmOnes(func(f *Function) bool { return f.calledByJob.Load() })...)
	j.machine.start(roots, specs, func(err error) {
		defer resume()
		defer close(j.built)
		if j.err = err; err != nil {
			return
		}
		for _, b := range bindings {
			b.adoptCompiled()
		}
	})
}

// Mode implements [host.Runner].
func (j *Job) Mode() string {
	j.mu.Lock()
	unbound := len(j.bindings) == 0
	j.mu.Unlock()
	switch {
	case unbound:
		return ""
	case len(j.uncompiled()) == 0:
		return "compiled"
	}
	select {
	case <-j.built:
		if j.err != nil {
			return "interpreted: " + j.err.Error()
		}
	default:
	}
	return "interpreted"
}
