package rt

import (
	"context"
	"errors"
	"fmt"
	"math"
	"reflect"
	"runtime"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/runnel-go/runnel/interp/internal/abi"
	"github.com/runnel-go/runnel/interp/internal/source"
)

// A Role says what a thread runs, and so how it shares session variables.
type Role uint8

const (
	Goroutine Role = iota // synchronises for itself, as in any Go program
	Cell                  // has the variables to itself, except while it waits
	Subtask               // locks them for each batch, if its function uses them
	Source                // a subtask whose function may never return
)

// A Header is the part of a Thread that lowered code uses directly.
type Header struct {
	Signal   int            // zero, or the largest int if the thread must call Poll
	At       unsafe.Pointer // the *source.Site that interpreted code has reached
	Stack    *abi.Stack
	Racing   bool // the user's own goroutines may be at work on the same things
	Deferred bool // the next function entered is the one that a defer statement named
}

// A Thread is a goroutine that runs user code.
type Thread struct {
	Header
	scope *Scope
	role  Role

	owned   bool // its goroutine was started for it, so Exit ends nothing else
	spawned bool // by a go statement or a library, rather than by Scope.Run

	active bool         // user code is running, as opposed to waiting or not entered
	inside atomic.Int32 // how many times user code is on the stack
	ended  atomic.Bool
	stuck  atomic.Bool // in a wait that cancelling cannot end

	held      atomic.Uint32 // an Access
	heldSince atomic.Int64
	// Guarded by the lock's mutex:
	keepsTurn bool
	lost      Access // taken from it while it was stuck

	frame      *Frame // of the innermost function that defers
	recovering *Frame // whose deferred call is running
	spareFrame *Frame
	fault      fault
	panicking  atomic.Bool
	logging    *source.Site // of the call to a slog.Logger that it is in
	failure    error        // why the thread is unwinding for good
	graceEnds  time.Time    // until then, being cancelled stops only its waits
	exited     bool         // by os.Exit, which runs no deferred calls
}

// MaxStack is the stack size beyond which recursion is taken to be endless.
// Stacks double, so it allows 256 MiB and stays clear of the runtime's fatal limit.
const MaxStack = 1 << 28

var (
	errOverflow = errors.New("stack overflow: calls nest more than 256 MiB deep; is the recursion endless?")
	errGoexit   = errors.New("runtime.Goexit was called")
)

// Current returns the calling goroutine's thread.
func Current() *Thread {
	t, stack := (*Thread)(abi.Local()), abi.CurrentStack()
	if t != nil && t.Stack == stack {
		return t
	}
	adopted := &Thread{scope: CurrentScope(), role: Goroutine}
	adopted.Stack, adopted.Racing = stack, true
	abi.SetLocal(unsafe.Pointer(adopted))
	return adopted
}

// CurrentScope returns the scope that the calling goroutine descends from.
func CurrentScope() *Scope {
	if t := (*Thread)(abi.Local()); t != nil {
		return t.scope
	}
	return orphans
}

// Scope returns the thread's scope.
func (t *Thread) Scope() *Scope { return t.scope }

// InJob reports whether t runs a stream's functions.
func (t *Thread) InJob() bool { return t.role >= Subtask }

func (t *Thread) run(body func(*Thread), report func(error)) {
	t.Stack, t.owned = abi.CurrentStack(), true
	abi.SetLocal(unsafe.Pointer(t))
	world, returned := t.scope.world, false
	world.mu.Lock()
	world.threads[t] = true
	world.mu.Unlock()
	defer func() {
		if value := recover(); value != nil && t.failure == nil {
			t.failure = t.panicError(value)
		} else if !returned && t.failure == nil {
			t.failure = errGoexit
		}
		world.lock.release(t, false)
		if t.ended.Store(true); t.failure == nil && t.InJob() && errors.As(context.Cause(t.scope.ctx), new(*source.Error)) {
			t.failure = context.Cause(t.scope.ctx) // of a goroutine that it started
		}
		report(t.failure)
		world.mu.Lock()
		delete(world.threads, t)
		world.mu.Unlock()
	}()
	if t.scope.ctx.Err() != nil || t.scope.Group.suspension.Load() != nil {
		t.poke()
	}
	body(t)
	returned = true
}

// poke makes t call Poll soon. Lowered code reads the flag with a plain load,
// where a stale value costs one more iteration, so this is no race to report.
//
//go:norace
//go:noinline
func (t *Thread) poke() { t.Signal = math.MaxInt }

// Check is what a function does on entry.
func (t *Thread) Check() {
	if t.Signal != 0 || t.Stack.High-t.Stack.Low > MaxStack {
		t.Poll()
	}
}

// Poll answers a signal in the middle of a function.
func (t *Thread) Poll() { t.poll(false) }

// PollBetweenRecords answers a signal where no call of a stream function is open.
func (t *Thread) PollBetweenRecords() { t.poll(true) }

func (t *Thread) poll(betweenRecords bool) {
	atomic.StoreInt64((*int64)(unsafe.Pointer(&t.Signal)), 0)
	if t.Stack.High-t.Stack.Low > MaxStack && t.failure == nil {
		t.Fail(errOverflow)
	}
	t.waitWhileSuspended()
	t.exitIfCancelled()
	t.scope.world.lock.yield(t, betweenRecords || t.role == Source)
}

func (t *Thread) exitIfCancelled() {
	if t.scope.ctx.Err() != nil && !time.Now().Before(t.graceEnds) {
		t.exitCancelled()
	}
}

func (t *Thread) exitCancelled() {
	t.Signal = 0
	t.beginGrace()
	t.Exit(context.Cause(t.scope.ctx))
}

// beginGrace lets deferred calls finish, unless they too go on and on.
func (t *Thread) beginGrace() {
	t.graceEnds = time.Now().Add(2 * blockedGrace)
	time.AfterFunc(2*blockedGrace, t.poke)
}

// Exit ends the thread with err. Deferred calls run, but nothing can recover.
func (t *Thread) Exit(err error) {
	if t.failure == nil {
		t.failure = err
	}
	runtime.Goexit()
}

// Fail is Exit with the error pointed at the user's line.
func (t *Thread) Fail(err error) { t.Exit(source.At(t.Site(), err)) }

// Enter is called where the host calls user code that needs the given access
// to session variables. If it reports true, Leave must be deferred.
func Enter(need Access) (t *Thread, outermost bool) {
	t = Current()
	t.Check()
	outermost = !t.active
	if outermost {
		t.active = true
		t.inside.Add(1)
	}
	if t.role != Goroutine && t.holding() < need {
		t.scope.world.lock.acquire(t, need)
	}
	return t, outermost
}

// Leave is called where user code returns to the host.
func (t *Thread) Leave() {
	t.active = false
	if t.holding() != None || t.Signal != 0 {
		t.scope.world.lock.rest(t)
	}
	t.inside.Add(-1)
	if t.Signal != 0 && t.failure == nil {
		t.exitIfCancelled()
	}
}

// As sets the role of a job's thread for the function that it is about to
// run, and returns the role to go back to.
func (t *Thread) As(role Role) Role {
	previous := t.role
	if t.InJob() {
		t.role = role
	}
	return previous
}

// A Wait says what a thread is about to block on.
type Wait uint8

const (
	// OnPeer is a wait for other code of the session, which cancelling ends.
	OnPeer Wait = 0
	// Outside is a wait for a clock or a device. No stream function is holding it
	// up, so one that writes session variables keeps its turn among the writers.
	Outside Wait = 1
	// Stuck is added to a wait that cancelling cannot end.
	Stuck Wait = 2
)

// A State is what Block takes from a thread.
type State struct {
	Held   Access
	Active bool
}

// Block lets other threads have the session's variables until Unblock.
func (t *Thread) Block(wait Wait) State {
	if t.Signal != 0 {
		t.scope.world.lock.yield(t, false) // to get back what it may have lost
	}
	state := t.state()
	switch state.Held {
	case Read:
		t.scope.world.lock.rest(t)
	case Write:
		t.scope.world.lock.release(t, wait&Outside != 0)
	}
	t.active = false
	if wait&Stuck != 0 {
		t.stuck.Store(true)
	}
	return state
}

func (t *Thread) state() State { return State{t.holding(), t.active} }

// Unblock undoes Block.
func (t *Thread) Unblock(state State) {
	t.stuck.Store(false)
	t.active = state.Active
	if t.Signal != 0 {
		t.exitIfCancelled()
	}
	if t.holding() < state.Held {
		t.scope.world.lock.acquire(t, state.Held)
	}
}

// Await runs wait, which must return once its context ends.
func (t *Thread) Await(on Wait, wait func(ctx context.Context)) {
	state := t.Block(on)
	wait(t.scope.ctx)
	if state.Active && t.scope.ctx.Err() != nil {
		t.exitCancelled()
	}
	t.Unblock(state)
}

var errWrongGoroutine = errors.New("only the goroutine that a stream function was called on may emit or use its context; " +
	"collect the values from your goroutines, over a channel or in a slice, and emit them from the function itself")

// MustBeCurrent fails the job if the caller is some other goroutine than t, which runs a subtask.
func (t *Thread) MustBeCurrent() {
	if caller := Current(); caller != t {
		err := source.At(caller.Site(), errWrongGoroutine)
		t.scope.Cancel(err)
		caller.Exit(context.Canceled)
	}
}

// MustBeSubtask is MustBeCurrent for the thread that t descends from.
func (t *Thread) MustBeSubtask() {
	if t.scope.subtask != nil {
		t.scope.subtask.MustBeCurrent()
	}
}

// Go is the go statement.
func (t *Thread) Go(fn Thunk, env unsafe.Pointer) {
	t.Racing = true
	go t.scope.spawn(func() {
		spawned, _ := Enter(None)
		defer spawned.Leave()
		fn(spawned, env)
	})
}

// Printed spells a value for the built-in print.
func Printed(layout *abi.Type, value unsafe.Pointer) string {
	switch v := reflect.NewAt(layout.Reflect(), value).Elem(); v.Kind() {
	case reflect.UnsafePointer:
		return fmt.Sprintf("%#x", v.Pointer())
	case reflect.Slice:
		return fmt.Sprintf("[%d/%d]%#x", v.Len(), v.Cap(), v.Pointer())
	case reflect.Struct: // an interface
		words := (*[2]uintptr)(value)
		return fmt.Sprintf("(%#x,%#x)", words[0], words[1])
	default:
		return fmt.Sprint(v)
	}
}

// Print is the built-in print and println.
func (t *Thread) Print(text string) { fmt.Fprint(t.scope.Owner.Stderr(), text) }
