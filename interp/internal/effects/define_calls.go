package effects

import (
	"go/types"

	"golang.org/x/tools/go/ssa"
)

func (b *builder) addUnsafe(result register, operands ...ssa.Value) {
	b.usesUnsafe = true
	b.add(operation{opcode: opCall, operands: b.getRegisters(operands...), call: &call{model: unknown, results: []register{result}}})
}

func (b *builder) addCall(instruction ssa.CallInstruction) {
	common, arguments := instruction.Common(), instruction.Common().Args
	c, op := new(call), operation{opcode: opCall}
	switch v := instruction.(type) {
	case *ssa.Call:
		c.results, c.propagatesError = b.getResults(v), propagatesError(v, b.outcomes)
		op.outcome = getConditionalOutcome(v, b.outcomes)
	case *ssa.Go:
		c.concurrent = true
	case *ssa.Defer:
		c.deferred = true
	}
	switch callee := common.Value.(type) {
	case *ssa.Builtin:
		b.addBuiltin(callee.Name(), arguments, c)
		return
	case *ssa.Function:
		c.callee = b.resolve(callee)
		if c.callee == nil {
			c.model = getModel(callee.Object().(*types.Func))
		}
	default:
		arguments = append([]ssa.Value{callee}, arguments...)
		if common.IsInvoke() {
			c.method, c.model = common.Method.Name(), getModel(common.Method)
		}
	}
	for i := range common.Signature().Results().Len() {
		if isError(common.Signature().Results().At(i).Type()) {
			c.errorResults |= only(i)
		}
	}
	for i, argument := range arguments {
		if boxed, ok := argument.(*ssa.MakeInterface); ok {
			argument = boxed.X
		}
		switch t := argument.Type(); {
		case isHandle(getTypeName(t)):
			c.handles |= only(i)
		case types.IsInterface(t):
			c.interfaces |= only(i)
		case isFunc(t):
			c.funcs |= only(i)
		}
	}
	op.call, op.operands = c, b.getRegisters(arguments...)
	b.add(op)
}

func (b *builder) addBuiltin(name string, arguments []ssa.Value, c *call) {
	var result register
	if len(c.results) > 0 {
		result = c.results[0]
	}
	if c.deferred || c.concurrent { // keeps the operands live
		b.add(operation{opcode: opCall, operands: b.getRegisters(arguments...), call: &call{model: readsArguments, deferred: true}})
	}
	switch name {
	case "append", "copy":
		var elements register
		if slice, ok := arguments[1].Type().Underlying().(*types.Slice); ok {
			elements = b.newRegisterFor(slice.Elem())
		}
		b.addLoad(elements, arguments[1])
		b.addStore(b.getRegister(arguments[0]), elements)
		if name == "append" {
			grown, old := b.newRegister(), b.newRegisterFor(arguments[0].Type().Underlying().(*types.Slice).Elem())
			b.addFlow(opAllocate, grown)
			b.addLoad(old, arguments[0])
			b.addStore(grown, old, elements)
			b.addFlow(opCopy, result, grown, b.getRegister(arguments[0]))
		}
	case "delete", "clear":
		b.addStore(b.getRegister(arguments[0]))
	case "recover":
		b.recovers = true
		b.add(operation{opcode: opCall, call: &call{model: returnsShared, results: c.results}})
	case "ssa:wrapnilchk":
		b.addFlow(opCopy, result, b.getRegister(arguments[0]))
	case "Add", "Slice", "SliceData", "String", "StringData":
		b.addUnsafe(result, arguments...)
	case "len":
		if _, isMap := arguments[0].Type().Underlying().(*types.Map); isMap {
			b.addLoad(0, arguments[0])
		}
	}
}
