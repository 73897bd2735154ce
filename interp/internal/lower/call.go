package lower

import (
	"go/types"
	"reflect"
	"slices"
	"strconv"

	"golang.org/x/tools/go/ssa"

	"github.com/runnel-go/runnel/engine/host"
	"github.com/runnel-go/runnel/interp/internal/code"
	"github.com/runnel-go/runnel/interp/internal/effects"
	"github.com/runnel-go/runnel/interp/internal/rt"
)

func (e *emitter) callTo(results []operand, call *ssa.CallCommon) {
	if call.IsInvoke() {
		fn, receiver := e.method(call)
		if isForSubtask(call.Method) {
			e.when("t.Racing", func() { e.helper((*rt.Thread).MustBeSubtask, nil, thread) })
		}
		e.waiting(call.Method, func() { e.callValue(results, fn, append([]operand{receiver}, e.operands(call.Args)...)) })
		return
	}
	switch callee := call.Value.(type) {
	case *ssa.Builtin:
		e.builtin(results, callee.Name(), call.Args)
	case *ssa.Function:
		e.callByName(results, callee, call.Args)
	default:
		if closure, ok := callee.(*ssa.MakeClosure); ok && isOnlyCalled(closure) {
			e.callFunction(results, e.function(closure.Fn.(*ssa.Function)), e.value(closure), e.operands(call.Args))
			return
		}
		fn := e.value(callee)
		e.guardNil(fn)
		e.callValue(results, fn, e.operands(call.Args))
	}
}

// isOnlyCalled reports whether a closure needs no func value, just what it has captured.
func isOnlyCalled(v *ssa.MakeClosure) bool {
	return !slices.ContainsFunc(*v.Referrers(), func(user ssa.Instruction) bool {
		call, ok := user.(ssa.CallInstruction)
		return !ok || slices.Contains(call.Common().Args, ssa.Value(v))
	})
}

func (e *emitter) callFunction(results []operand, f *function, env operand, args []operand) {
	link, _ := strconv.Atoi(e.link(f, code.Link{Kind: code.Function, Callee: f.Function})[1:])
	if f.mayRecover && !e.wraps {
		e.notDeferred()
	}
	e.markSite()
	e.add(code.Line{Op: code.Call, Callee: link, Results: texts(results), Args: append([]string{env.text}, texts(args)...)})
}

func (e *emitter) callValue(results []operand, fn operand, args []operand) {
	if !e.wraps {
		e.notDeferred()
	}
	through := func(variable operand) {
		e.call(results, "("+e.spell(place{expr: variable}, signature(results, args))+")", args)
	}
	e.in(code.Compiled, func() { through(e.copyOf(fn)) }) // so that fn itself can stay in a register
	e.in(code.Interpreted, func() { through(fn) })
}

func (e *emitter) callByName(results []operand, fn *ssa.Function, args []ssa.Value) {
	operands := e.operands(args)
	if f := e.function(fn); f != nil {
		e.callFunction(results, f, e.zero(pointerType), operands)
		return
	}
	obj := fn.Object().(*types.Func)
	if obj.Pkg().Path() == host.EnginePath && isGeneric(obj) {
		// The engine's typed adapters give compiled programs what cells have anyway.
		if function := fn.Signature.Results().At(0).Type(); types.IsInterface(args[0].Type()) {
			e.helper((*rt.Conversion).Change, []operand{results[0], e.temp(boolType)}, e.conversion(args[0].Type(), function), operands[0])
		} else {
			e.box(results[0], function, args[0])
		}
		return
	}
	e.notDeferred() // it may call back
	e.waiting(obj, func() { e.call(results, e.address(e.funcValue(fn), signature(results, operands), nil).text, operands) })
}

// waiting writes a call of a library function, around which the session's
// variables are unlocked if it may block.
func (e *emitter) waiting(fn *types.Func, call func()) {
	wait, blocks := effects.GetWait(fn)
	if !blocks {
		call()
		return
	}
	state := e.computed((*rt.Thread).Block, code.Layout(reflect.TypeFor[rt.State]()), thread, e.constant(uint8(wait)))
	call()
	e.helper((*rt.Thread).Unblock, nil, thread, state)
}
