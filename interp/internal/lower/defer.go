package lower

import (
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/runnel-go/runnel/interp/internal/rt"
)

// Only the function that a defer statement calls may recover. The thread's Deferred
// flag says that the next function entered is that one: wrappers leave it alone, and
// other code lowers it before each call that might reach a recover.

// postponed returns a thunk that makes a call whose operands are evaluated now.
func (e *emitter) postponed(call *ssa.CallCommon) (thunk, env operand) {
	if call.IsInvoke() {
		e.when(e.isNil(e.value(call.Value).field(0)), func() { e.helper(rt.NilDereference, nil) })
	}
	operands := slices.DeleteFunc(append([]ssa.Value{call.Value}, call.Args...), func(v ssa.Value) bool {
		switch v.(type) {
		case *ssa.Builtin, *ssa.Function, *ssa.Const, *ssa.Global:
			return true
		}
		return false
	})
	return e.thunk(operands, func(inner *emitter) {
		inner.wraps = true
		inner.callTo(inner.temps(e.layouts(call.Signature().Results())), call)
		inner.ret(nil)
	})
}

func (e *emitter) deferCall(v *ssa.Defer) {
	var frame operand
	if v.DeferStack != nil {
		frame = e.value(v.DeferStack)
	} else {
		frame = e.computed((*rt.Thread).Frame, pointerType, thread)
	}
	if isRecover(v) {
		e.helper((*rt.Frame).DeferRecover, nil, frame, e.deferrer)
		return
	}
	thunk, env := e.postponed(&v.Call)
	e.helper((*rt.Frame).Defer, nil, frame, thunk, env)
}

// beginBody notes how fn stands to deferred calls, before it makes any call itself.
func (e *emitter) beginBody(fn *ssa.Function) {
	if e.wraps = isWrapper(fn); callsRecover(fn) {
		e.deferrer = e.computed((*rt.Thread).Deferrer, pointerType, thread)
	}
}

// notDeferred comes before a call whose callee must not take itself for deferred.
func (e *emitter) notDeferred() { e.write("t.Deferred = %s", e.zero(boolType)) }

// isWrapper reports whether fn only adapts a method's receiver.
func isWrapper(fn *ssa.Function) bool { return fn.Syntax() == nil }

func callsRecover(fn *ssa.Function) bool {
	return slices.ContainsFunc(fn.Blocks, func(b *ssa.BasicBlock) bool { return slices.ContainsFunc(b.Instrs, isRecover) })
}

func isRecover(instr ssa.Instruction) bool {
	call, ok := instr.(ssa.CallInstruction)
	if !ok {
		return false
	}
	builtin, ok := call.Common().Value.(*ssa.Builtin)
	return ok && builtin.Name() == "recover"
}
