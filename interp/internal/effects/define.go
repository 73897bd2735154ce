package effects

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"
)

// A builder reduces one SSA function.
type builder struct {
	*Function
	pkg       *types.Package
	resolve   func(*ssa.Function) *Function
	registers map[ssa.Value]register
	tuples    map[ssa.Value][]register // the results of calls
	phiInputs map[*ssa.Phi]register
	outcomes  []outcome // by block
	current   ssa.Instruction
}

// Define fills in f from fn. Resolve returns the Function of a callee, which
// may be defined later, or nil for a library function.
func (p *Program) Define(f *Function, fn *ssa.Function, resolve func(*ssa.Function) *Function) {
	b := &builder{
		Function: f, pkg: p.pkg, resolve: resolve, outcomes: findOutcomes(fn),
		registers: map[ssa.Value]register{}, tuples: map[ssa.Value][]register{}, phiInputs: map[*ssa.Phi]register{},
	}
	f.Name = fn.RelString(p.pkg)
	f.registerCount, f.emitParam, f.returnsError = 1, -1, returnsError(fn.Signature)
	for i, param := range fn.Params {
		f.params = append(f.params, b.getRegister(param))
		if i == len(fn.Params)-1 && isEmit(param.Type()) {
			f.emitParam = i
		}
	}
	for _, v := range fn.FreeVars {
		name := v.Name()
		if method, bound := strings.CutSuffix(fn.Name(), "$bound"); bound {
			name = "the receiver of (" + types.TypeString(v.Type(), types.RelativeTo(p.pkg)) + ")." + method
		}
		f.captures = append(f.captures, capture{b.getRegister(v), name, v.Pos()})
	}
	for result := range fn.Signature.Results().Variables() {
		f.results = append(f.results, b.newRegisterFor(result.Type()))
	}
	for _, block := range fn.Blocks {
		for _, instruction := range block.Instrs {
			b.current = instruction
			b.addInstruction(instruction)
		}
		b.addEdges(block)
	}
	f.operations = slices.Clone(f.operations) // drops the spare capacity
	switch syntax := fn.Syntax().(type) {
	case *ast.FuncDecl, *ast.FuncLit:
		f.Start, f.End = syntax.Pos(), syntax.End()
		p.byPosition[syntax.Pos()] = append(p.byPosition[syntax.Pos()], f)
	}
	if receiver := fn.Signature.Recv(); receiver != nil && fn.Object() != nil {
		p.addMethod(receiver.Type(), fn.Object().Name(), f)
	}
}

func (b *builder) newRegister() register {
	b.registerCount++
	return register(b.registerCount - 1)
}

func (b *builder) newRegisterFor(t types.Type) register {
	if !HoldsReferences(t) {
		return 0
	}
	return b.newRegister()
}

// getAliased returns the operand that v shares a register with, or nil.
func getAliased(v ssa.Value) ssa.Value {
	switch v := v.(type) {
	case *ssa.FieldAddr:
		if !HoldsReferences(v.Type().Underlying().(*types.Pointer).Elem()) {
			return v.X
		}
	case *ssa.IndexAddr:
		return v.X
	case *ssa.Slice:
		if !isIntConstant(v.Max, 0) { // s[:0:0] gives no access to s
			return v.X
		}
	case *ssa.Range:
		return v.X
	}
	return nil
}

func isIntConstant(v ssa.Value, expected int64) bool {
	c, ok := v.(*ssa.Const)
	return ok && c.Value != nil && c.Int64() == expected
}

func (b *builder) getRegister(v ssa.Value) register {
	if _, isConstant := v.(*ssa.Const); isConstant {
		return 0
	}
	if aliased := getAliased(v); aliased != nil {
		return b.getRegister(aliased)
	}
	if r, ok := b.registers[v]; ok {
		return r
	}
	var r register
	switch v := v.(type) {
	case *ssa.Global:
		c := constant{register: b.newRegister()}
		if variable, ok := v.Object().(*types.Var); ok && variable.Pkg() == b.pkg {
			c.variable = variable
		}
		r, b.constants = c.register, append(b.constants, c)
	case *ssa.Function:
		c := constant{register: b.newRegister(), function: b.resolve(v)}
		if c.function == nil {
			c.library = getModel(v.Object().(*types.Func))
		}
		r, b.constants = c.register, append(b.constants, c)
	case *ssa.Alloc, *ssa.FreeVar:
		r = b.newRegister()
	default:
		r = b.newRegisterFor(v.Type())
	}
	b.registers[v] = r
	return r
}

func (b *builder) getRegisters(values ...ssa.Value) []register {
	registers := make([]register, len(values))
	for i, v := range values {
		registers[i] = b.getRegister(v)
	}
	return registers
}

// getResults returns a register for each result of a call.
func (b *builder) getResults(v *ssa.Call) []register {
	tuple, ok := v.Type().(*types.Tuple)
	if !ok {
		return b.getRegisters(v)
	}
	if b.tuples[v] == nil {
		for result := range tuple.Variables() {
			b.tuples[v] = append(b.tuples[v], b.newRegisterFor(result.Type()))
		}
	}
	return b.tuples[v]
}

func (b *builder) add(op operation) {
	block := b.current.Block().Index
	op.block, op.pos, op.outcome = int32(block), getPosition(b.current), max(op.outcome, b.outcomes[block])
	b.operations = append(b.operations, op)
}

// getPosition gives a position to the closures and calls that SSA leaves without one:
// function literals, loops over functions, and calls of init.
func getPosition(instruction ssa.Instruction) token.Pos {
	if instruction.Pos().IsValid() {
		return instruction.Pos()
	}
	switch v := instruction.(type) {
	case *ssa.MakeClosure:
		return v.Fn.Pos()
	case *ssa.Call:
		for _, operand := range append([]ssa.Value{v.Call.Value}, v.Call.Args...) {
			if closure, ok := operand.(*ssa.MakeClosure); ok {
				return getPosition(closure)
			}
		}
		if callee := v.Call.StaticCallee(); callee != nil {
			return callee.Pos()
		}
	}
	return token.NoPos
}

// addFlow adds an operation whose only effect is on its result.
func (b *builder) addFlow(opcode opcode, result register, operands ...register) {
	if result != 0 {
		b.add(operation{opcode: opcode, result: result, operands: operands})
	}
}

func (b *builder) addLoad(result register, address ssa.Value) {
	if r := b.getRegister(address); r != 0 {
		b.add(operation{opcode: opLoad, result: result, operands: []register{r}})
	}
}

func (b *builder) addStore(address register, values ...register) {
	operands := append([]register{address}, slices.DeleteFunc(values, func(r register) bool { return r == 0 })...)
	if count := len(b.operations); count > 0 { // the elements of a large literal need one operation
		last := &b.operations[count-1]
		if last.opcode == opStore && int(last.block) == b.current.Block().Index && slices.Equal(last.operands, operands) &&
			!slices.ContainsFunc(b.constants, func(c constant) bool { return c.register == address }) {
			return
		}
	}
	b.add(operation{opcode: opStore, operands: operands})
}

// addEdges assigns the inputs of phis at the end of their predecessor, which keeps liveness exact.
func (b *builder) addEdges(block *ssa.BasicBlock) {
	var successors []int32
	for _, next := range block.Succs {
		successors = append(successors, int32(next.Index))
		for _, instruction := range next.Instrs {
			phi, ok := instruction.(*ssa.Phi)
			if !ok {
				break
			}
			var inputs []register
			for i, predecessor := range next.Preds {
				if predecessor == block {
					inputs = append(inputs, b.getRegister(phi.Edges[i]))
				}
			}
			b.addFlow(opCopy, b.getPhiInput(phi), inputs...)
		}
	}
	b.successors = append(b.successors, successors)
}

func (b *builder) getPhiInput(phi *ssa.Phi) register {
	if _, ok := b.phiInputs[phi]; !ok {
		b.phiInputs[phi] = b.newRegisterFor(phi.Type())
	}
	return b.phiInputs[phi]
}

func (b *builder) addInstruction(instruction ssa.Instruction) {
	switch v := instruction.(type) {
	case *ssa.Store:
		b.addStore(b.getRegister(v.Addr), b.getRegister(v.Val))
	case *ssa.MapUpdate:
		b.addStore(b.getRegister(v.Map), b.getRegisters(v.Key, v.Value)...)
	case *ssa.Send:
		b.add(operation{opcode: opSend, operands: b.getRegisters(v.Chan, v.X)})
	case *ssa.Return:
		for i, result := range v.Results {
			b.addFlow(opCopy, b.results[i], b.getRegister(result))
		}
	case *ssa.Panic:
		b.add(operation{opcode: opCall, operands: b.getRegisters(v.X), call: &call{model: retainsArguments}})
	case ssa.CallInstruction:
		b.addCall(v)
	case ssa.Value:
		if getAliased(v) == nil {
			b.addValue(v, b.getRegister(v))
		}
	}
}

func (b *builder) addValue(value ssa.Value, result register) {
	switch v := value.(type) {
	case *ssa.Alloc, *ssa.MakeMap, *ssa.MakeSlice, *ssa.MakeChan, *ssa.Slice:
		b.addFlow(opAllocate, result)
	case *ssa.Phi:
		b.addFlow(opCopy, result, b.getPhiInput(v))
	case *ssa.FieldAddr:
		b.add(operation{opcode: opField, result: result, operands: b.getRegisters(v.X), field: int32(v.Field)})
	case *ssa.Lookup:
		b.addLoad(result, v.X)
	case *ssa.Next:
		b.addLoad(result, v.Iter)
	case *ssa.UnOp:
		switch v.Op {
		case token.MUL:
			b.addLoad(result, v.X)
		case token.ARROW:
			b.addFlow(opReceive, result, b.getRegister(v.X))
		}
	case *ssa.Select:
		var channels []register
		for _, state := range v.States {
			if state.Send == nil {
				channels = append(channels, b.getRegister(state.Chan))
			} else {
				b.add(operation{opcode: opSend, operands: b.getRegisters(state.Chan, state.Send)})
			}
		}
		b.addFlow(opReceive, result, channels...)
	case *ssa.MakeInterface:
		if result != 0 {
			b.add(operation{opcode: opBox, result: result, operands: b.getRegisters(v.X), boxed: v.X.Type()})
		}
	case *ssa.TypeAssert:
		if types.IsInterface(v.AssertedType) {
			b.addFlow(opCopy, result, b.getRegister(v.X))
		} else {
			b.addFlow(opUnbox, result, b.getRegister(v.X))
		}
	case *ssa.MakeClosure:
		b.add(operation{opcode: opClosure, result: result, operands: b.getRegisters(v.Bindings...), call: &call{callee: b.resolve(v.Fn.(*ssa.Function))}})
	case *ssa.Extract:
		if tuple, ok := v.Tuple.(*ssa.Call); ok {
			b.addFlow(opCopy, result, b.getResults(tuple)[v.Index])
		} else {
			b.addFlow(opCopy, result, b.getRegister(v.Tuple))
		}
	case *ssa.Convert:
		switch {
		case !isUnsafePointer(v.Type()) && !isUnsafePointer(v.X.Type()): // between a string and a slice, or between numbers
			b.addLoad(0, v.X)
			b.addFlow(opAllocate, result)
		case v.Parent().Object() != nil && v.Parent().Object().Pkg() != b.pkg: // a shim casts only between equal layouts
			b.addFlow(opCopy, result, b.getRegister(v.X))
		default:
			b.addUnsafe(result, v.X)
		}
	default:
		if result == 0 {
			return
		}
		var operands []register
		for _, operand := range b.current.Operands(nil) {
			operands = append(operands, b.getRegister(*operand))
		}
		b.addFlow(opCopy, result, operands...)
	}
}
