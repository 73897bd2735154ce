package udf

import (
	"reflect"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/runnel-go/runnel/engine/host"
)

// The typed loops are named for the functions they call. Each takes a getter,
// which finds that function in the subtask's copy of the user's value.
//
// Their makers must not be inlined: the compiler would copy each loop, and inline
// nothing into the copy.

// Itself is the getter for a plain function.
func Itself[F any](fn any) F { return fn.(F) }

// Unary calls a func(A) R.
//
//go:noinline
func Unary[A, R any](get func(any) func(A) R) LoopMaker {
	return func(fn reflect.Value, shape host.Shape, stop *atomic.Bool) host.Loop {
		f := get(fn.Interface())
		if len(shape.Out) != 1 {
			return nil
		}
		if shape.In[0] != host.Column || shape.Out[0] != host.Column {
			return func(c *host.Call) {
				for ; c.I < c.End && !stop.Load(); c.I++ {
					*(*R)(at(&c.Out[0], c.I)) = f(argument[A](c, shape.In, 0))
				}
			}
		}
		return func(c *host.Call) {
			in, out := unsafe.Slice((*A)(c.In[0].Base), c.End), unsafe.Slice((*R)(c.Out[0].Base), c.End)
			for i := c.I; i < len(in) && !stop.Load(); c.I = i {
				out[i] = f(in[i])
				i++
			}
		}
	}
}

// Binary calls a func(A, B) R.
//
//go:noinline
func Binary[A, B, R any](get func(any) func(A, B) R) LoopMaker {
	return func(fn reflect.Value, shape host.Shape, stop *atomic.Bool) host.Loop {
		f, twice := get(fn.Interface()), len(shape.Out) == 2
		if len(shape.Out) == 0 {
			return nil
		}
		if shape.In[0] == host.Address || shape.In[1] == host.Address {
			return func(c *host.Call) {
				for ; c.I < c.End && !stop.Load(); c.I++ {
					*(*R)(at(&c.Out[0], c.I)) = f(argument[A](c, shape.In, 0), argument[B](c, shape.In, 1))
				}
			}
		}
		return func(c *host.Call) {
			for i := c.I; i < c.End && !stop.Load(); c.I = i {
				r := (*R)(at(&c.Out[0], i))
				if *r = f(*(*A)(at(&c.In[0], i)), *(*B)(at(&c.In[1], i))); twice {
					*(*R)(at(&c.Out[1], i)) = *r
				}
				i++
			}
		}
	}
}

// Consume calls a func(A).
//
//go:noinline
func Consume[A any](get func(any) func(A)) LoopMaker {
	return func(fn reflect.Value, shape host.Shape, stop *atomic.Bool) host.Loop {
		f := get(fn.Interface())
		if shape.In[0] != host.Column {
			return nil
		}
		return func(c *host.Call) {
			in := unsafe.Slice((*A)(c.In[0].Base), c.End)
			for i := c.I; i < len(in) && !stop.Load(); c.I = i {
				f(in[i])
				i++
			}
		}
	}
}

// Update calls a func(*S, A).
//
//go:noinline
func Update[S, A any](get func(any) func(*S, A)) LoopMaker {
	return func(fn reflect.Value, shape host.Shape, stop *atomic.Bool) host.Loop {
		f := get(fn.Interface())
		if shape.In[1] == host.Emit {
			return nil
		}
		inPlace := shape.In[0] == host.Address
		if shape.In[1] == host.Address {
			return func(c *host.Call) {
				for ; c.I < c.End && !stop.Load(); c.I++ {
					f(argument[*S](c, shape.In, 0), argument[A](c, shape.In, 1))
				}
			}
		}
		return func(c *host.Call) {
			for ; c.I < c.End && !stop.Load(); c.I++ {
				f(pointer[S](at(&c.In[0], c.I), inPlace), *(*A)(at(&c.In[1], c.I)))
			}
		}
	}
}

// An emitter is the func(U) of a loop, with the call that it serves.
type emitter[U any] struct {
	call *host.Call
	emit func(U)
}

//go:noinline
func newEmitter[U any]() *emitter[U] {
	t := new(emitter[U])
	t.emit = func(v U) {
		e := t.call.Emit
		n := e.Len
		if uint(n) >= uint(e.Cap) {
			panic("emit was called from two goroutines at once")
		}
		*(*U)(unsafe.Add(e.Base, uintptr(n)*unsafe.Sizeof(v))) = v
		*(*int32)(unsafe.Add(unsafe.Pointer(e.Origin), 4*n)) = int32(t.call.I)
		if e.Len = n + 1; n+1 == e.Cap {
			e.Full()
		}
	}
	return t
}

// Emit1 calls a func(A, func(U)).
//
//go:noinline
func Emit1[A, U any](get func(any) func(A, func(U))) LoopMaker {
	return func(fn reflect.Value, shape host.Shape, stop *atomic.Bool) host.Loop {
		f, e := get(fn.Interface()), newEmitter[U]()
		if shape.In[0] == host.Address || shape.In[1] != host.Emit {
			return nil
		}
		return func(c *host.Call) {
			for e.call = c; c.I < c.End && !stop.Load(); c.I++ {
				f(*(*A)(at(&c.In[0], c.I)), e.emit)
			}
		}
	}
}

// Emit2 calls a func(A, B, func(U)).
//
//go:noinline
func Emit2[A, B, U any](get func(any) func(A, B, func(U))) LoopMaker {
	return func(fn reflect.Value, shape host.Shape, stop *atomic.Bool) host.Loop {
		f, e := get(fn.Interface()), newEmitter[U]()
		if shape.In[0] == host.Address || shape.In[1] == host.Address || shape.In[2] != host.Emit {
			return nil
		}
		return func(c *host.Call) {
			for e.call = c; c.I < c.End && !stop.Load(); c.I++ {
				f(*(*A)(at(&c.In[0], c.I)), *(*B)(at(&c.In[1], c.I)), e.emit)
			}
		}
	}
}

// Stateful calls a func(C, *S, A, func(U)).
//
//go:noinline
func Stateful[C, S, A, U any](get func(any) func(C, *S, A, func(U))) LoopMaker {
	return func(fn reflect.Value, shape host.Shape, stop *atomic.Bool) host.Loop {
		f, e := get(fn.Interface()), newEmitter[U]()
		if shape.In[3] != host.Emit {
			return nil
		}
		inPlace := shape.In[1] == host.Address
		return func(c *host.Call) {
			ctx := *(*C)(c.In[0].Base)
			for e.call = c; c.I < c.End && !stop.Load(); c.I++ {
				f(ctx, pointer[S](at(&c.In[1], c.I), inPlace), *(*A)(at(&c.In[2], c.I)), e.emit)
			}
		}
	}
}

// Produce calls a func(C, func(U)) error.
//
//go:noinline
func Produce[C, U any](get func(any) func(C, func(U)) error) LoopMaker {
	return func(fn reflect.Value, _ host.Shape, _ *atomic.Bool) host.Loop {
		f, e := get(fn.Interface()), newEmitter[U]()
		var emitting sync.Mutex // sources often hand emit to goroutines of their own
		emit := func(v U) {
			emitting.Lock()
			defer emitting.Unlock()
			e.emit(v)
		}
		return func(c *host.Call) {
			for e.call = c; c.I < c.End; c.I++ {
				if c.Err = f(*(*C)(c.In[0].Base), emit); c.Err != nil {
					return
				}
			}
		}
	}
}
