package host

import "unsafe"

// A Loop calls one user function for a run of records:
//
//	for ; c.I < c.End; c.I++ {
//		result, err := fn(argument 0 at c.I, argument 1 at c.I, ...)
//		if err != nil {
//			c.Err = err
//			return
//		}
//		store result at c.I in each c.Out
//	}
//
// It is the only way in which the engine reaches user code per record. The
// loop keeps c.I current and rereads c.End, so a Context can tell which record
// is in hand or end the run early, and a failure can name its record. The
// operands stay as they are during a run.
//
// Generated code declares its own copies of the types in this file, so their
// layout is part of the contract.
type Loop func(c *Call)

// A Call holds the operands of a [Loop].
type Call struct {
	I, End int
	In     [MaxParams]Operand // one for each parameter
	Out    [2]Operand         // one for each place where the result is stored
	Emit   *Emitter           // behind the parameter whose role is Emit
	Err    error

	// AfterCall, if set, copies the result of call i before the next call can
	// overwrite it. See [Call.RunLoop]. Generated code does not declare it.
	AfterCall func(i int)
}

// RunLoop runs loop for c, and c.AfterCall after each call that returns a
// result. The loop that [Runner.Bind] returns must make its calls through
// RunLoop, while it holds any lock that guards the function's variables.
func (c *Call) RunLoop(loop Loop) {
	if c.AfterCall == nil {
		loop(c)
		return
	}
	for end := c.End; c.I < end; {
		i := c.I
		c.End = i + 1
		loop(c)
		if c.Err != nil || c.I == i {
			return
		}
		c.AfterCall(i)
	}
}

// MaxParams is the most parameters that a user function can have.
const MaxParams = 6

// An Operand locates the values of one parameter or result.
type Operand struct {
	Base   unsafe.Pointer
	Stride uintptr // bytes between elements, for Indexed and Address
	Index  *int32  // first of at least End positions, for Indexed and Address
}

// A Role says how an [Operand] is read or written for record i.
type Role uint8

const (
	Column  Role = iota // element i of the array at Base
	Indexed             // the value at Base + Stride*Index[i]
	Address             // the pointer Base + Stride*Index[i] itself
	Fixed               // the value at Base, for every record
	Emit                // a func(U) that appends to Call.Emit
)

// A Shape gives the role of each parameter of a function, its Context
// included, and of each place where its result is stored: none if it has no
// result but an error. A last result of type error is never stored.
type Shape struct {
	In, Out []Role
}

// An Emitter collects what a function emits:
//
//	Base[Len], Origin[Len] = value, int32(c.I)
//	if Len++; Len == Cap {
//		Full()
//	}
//
// Full must leave room for one more value. It may change every field, and may
// block or run other loops.
type Emitter struct {
	Base     unsafe.Pointer
	Origin   *int32
	Len, Cap int
	Full     func()
}
