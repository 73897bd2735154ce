package host

import "reflect"

// An Analyzer is a [Runner] that knows the side effects of its functions.
type Analyzer interface {
	// Effects returns false if fn is not the host's own code.
	// It reads session variables, so call it from the goroutine that starts the job or inside [Runner.Run].
	Effects(fn Func) (Effects, bool)

	// WithVariables runs body while no other code uses session variables. Call it inside [Runner.Run].
	WithVariables(body func())
}

// Effects is a conservative summary of what a function does to memory.
// Parameters are indexed as in [Shape], without the receiver.
type Effects struct {
	// WritesParam is set if the function may write memory that the parameter refers to.
	WritesParam [MaxParams]bool
	// RetainsParam is set if it may store a reference to that memory where it outlives the call:
	// in a variable, the receiver, another parameter, a library or a goroutine. Output does not count.
	RetainsParam [MaxParams]bool
	// StoresShared is set if it may make that memory refer to what a variable, the receiver or a library refers to.
	StoresShared [MaxParams]bool
	// OutputAliasesParam is set if a result or an emitted value may refer to that memory.
	OutputAliasesParam [MaxParams]bool
	// OutputShared is set if a result or an emitted value may refer to other mutable memory
	// that outlives the call: a variable, the receiver or a library's buffer.
	// Values that one call emits may share memory with each other even if it is not set.
	OutputShared bool
	// WritesAfterEmit is set if the function may write memory that it has emitted in the same call.
	WritesAfterEmit bool

	// WrittenVariables are the session variables and captured variables that the function may
	// write, directly or through a reference. Updates by sync/atomic and sync.Map count; locking does not.
	// Left out are the use of handles such as files and loggers, writes inside sync.Once.Do,
	// and writes after which the function is certain to panic or to return an error.
	WrittenVariables []Variable
	// ReadVariables are the others that it uses.
	ReadVariables []Variable
}

// A Variable is a variable that outlives the calls of a function.
type Variable struct {
	Name  string
	Value reflect.Value // addressable
	// Read is set if the function also uses the stored value, as in total++ or seen[key],
	// and is not set if it only overwrites, as in last = v or latest[key] = v.
	Read bool
	// Assigned is set if the function writes the variable itself, and not only what it refers to.
	Assigned bool
}
