package lower

import (
	"go/token"
	"reflect"
	"slices"
	"strconv"

	"golang.org/x/tools/go/ssa"

	"github.com/runnel-go/runnel/interp/internal/abi"
	"github.com/runnel-go/runnel/interp/internal/code"
	"github.com/runnel-go/runnel/interp/internal/machine"
	"github.com/runnel-go/runnel/interp/internal/rt"
)

func (u *unit) emit(fn *ssa.Function) {
	f := u.lowered[fn].Function
	u.at(fn.Pos())
	inCell := fn.Syntax() != nil && u.checked.Site(fn.Syntax().Pos()) != nil || fn.Synthetic == "package initializer"
	e := u.newEmitter(f, inCell)
	var inputs, captured []ssa.Value
	for i, p := range fn.Params {
		e.values[p], inputs = []operand{e.param(i + 1)}, append(inputs, p)
	}
	for _, v := range fn.FreeVars {
		captured = append(captured, v)
		u.lowered[fn].captures = append(u.lowered[fn].captures, capture{u.batch.Handle(v.Type()), u.label(v.Name(), v.Pos())})
	}
	u.noteUses(fn)
	e.unpack(captured)
	if fn.Recover == nil {
		e.body(fn)
		return
	}

	// A function that defers runs its body as a thunk, under rt.Try. However
	// that ends, the results are then read from their variables.
	for _, instr := range fn.Recover.Instrs {
		if load, ok := instr.(*ssa.UnOp); ok {
			e.instruction(load.X.(*ssa.Alloc))
			inputs = append(inputs, load.X)
		}
	}
	body, env := e.thunk(slices.Concat(inputs, captured), func(inner *emitter) { inner.body(fn) })
	e.helper((*rt.Thread).Try, nil, thread, body, env)
	for _, instr := range fn.Recover.Instrs {
		e.instruction(instr)
	}
}

func (e *emitter) param(i int) operand { return operand{e.out.Params[i].Name, e.out.Params[i].Type} }

// pack copies values to the heap, as what a closure has captured.
func (e *emitter) pack(values []ssa.Value) operand {
	if len(values) == 0 {
		return e.zero(pointerType)
	}
	operands, env := e.operands(values), e.temp(pointerType)
	layout := code.Struct(layoutsOf(operands)...)
	e.write("%s = %s(new(%s))", env, pointerType, layout)
	for i, o := range operands {
		e.write("%s(%s).%s = %s", reflect.PointerTo(layout), env, code.Field(i), o)
	}
	return env
}

func (e *emitter) unpack(values []ssa.Value) {
	operands := make([]operand, len(values))
	for i, v := range values {
		operands[i] = e.temp(e.layout(v.Type()))
		e.values[v] = operands[i:][:1]
	}
	for i, o := range operands {
		e.write("%s = %s(%s).%s", o, reflect.PointerTo(code.Struct(layoutsOf(operands)...)), e.param(0), code.Field(i))
	}
}

func (e *emitter) makeClosure(v *ssa.MakeClosure) {
	f, env := e.function(v.Fn.(*ssa.Function)).Function, e.pack(v.Bindings)
	if isOnlyCalled(v) {
		e.write("%s = %s", e.value(v), env)
	} else {
		e.helper((*machine.Function).Close, e.tuple(v), e.address(f.Pointer(), pointerType, f), thread, env)
	}
}

// thunk returns an [rt.Thunk] that has the given values and runs what write writes.
func (e *emitter) thunk(captured []ssa.Value, write func(*emitter)) (call, env operand) {
	f := e.machine.NewFunction(nil, nil)
	call, env = e.address(abi.Word(reflect.ValueOf(f.Thunk)), pointerType, f), e.pack(captured)
	inner, site := e.newEmitter(f, e.inCell), e.site
	inner.unpack(captured)
	write(inner)
	e.site = site
	return call, env
}

func (e *emitter) body(fn *ssa.Function) {
	blocks := slices.DeleteFunc(slices.Clone(fn.Blocks), func(b *ssa.BasicBlock) bool { return b == fn.Recover })
	for _, b := range blocks {
		for _, instr := range b.Instrs {
			if alloc, ok := instr.(*ssa.Alloc); ok && e.values[alloc] == nil {
				e.inFrame[alloc] = e.fitsFrame(alloc)
			}
		}
	}
	skipped := map[ssa.Instruction]bool{} // the result variables of a function that defers, and folded literals
	for v := range e.values {
		if alloc, ok := v.(*ssa.Alloc); ok {
			skipped[alloc] = true
		}
	}
	e.beginBody(fn)
	heads, order := loopHeads(fn), newOrder(fn)
	for _, b := range blocks {
		if heads[b] {
			e.at(findFirstPos(b))
			e.add(code.Line{Op: code.LoopHead, Text: label(b)})
		} else if len(b.Preds) > 0 {
			e.add(code.Line{Op: code.Label, Text: label(b)})
		}
		clear(e.verified)
		fills := e.foldLiterals(b, skipped)
		for _, instr := range order.of(b) {
			if !skipped[instr] {
				e.at(instr.Pos())
				e.instruction(instr)
			}
			if fills[instr] != nil {
				e.helper(fills[instr], nil, e.value(instr.(ssa.Value)))
			}
		}
	}
}

// findFirstPos returns the position of the first instruction of b that has one and is not a phi.
func findFirstPos(b *ssa.BasicBlock) token.Pos {
	for _, instr := range b.Instrs {
		if _, isPhi := instr.(*ssa.Phi); !isPhi && instr.Pos().IsValid() {
			return instr.Pos()
		}
	}
	return token.NoPos
}

func label(b *ssa.BasicBlock) string { return "b" + strconv.Itoa(b.Index) + "@" }

// loopHeads returns blocks such that every cycle passes through one.
func loopHeads(fn *ssa.Function) map[*ssa.BasicBlock]bool {
	heads, seen, open := map[*ssa.BasicBlock]bool{}, map[*ssa.BasicBlock]bool{}, map[*ssa.BasicBlock]bool{}
	var visit func(b *ssa.BasicBlock)
	visit = func(b *ssa.BasicBlock) {
		seen[b], open[b] = true, true
		for _, next := range b.Succs {
			if open[next] {
				heads[next] = true
			} else if !seen[next] {
				visit(next)
			}
		}
		open[b] = false
	}
	visit(fn.Blocks[0])
	return heads
}

// jump takes an edge, setting the phis at its end all at once.
func (e *emitter) jump(from *ssa.BasicBlock, succ int) {
	to := from.Succs[succ]
	edge := slices.Index(to.Preds, from)
	if succ == 1 && from.Succs[0] == to {
		edge += 1 + slices.Index(to.Preds[edge+1:], from)
	}
	var targets, sources []operand
	for _, instr := range to.Instrs {
		if phi, ok := instr.(*ssa.Phi); ok && e.value(phi) != e.value(phi.Edges[edge]) {
			targets, sources = append(targets, e.value(phi)), append(sources, e.value(phi.Edges[edge]))
		}
	}
	for i, source := range sources {
		if slices.Contains(targets[:i], source) {
			sources[i] = e.copyOf(source)
		}
	}
	for i := range targets {
		e.write("%s = %s", targets[i], sources[i])
	}
	e.write("goto %s", label(to))
}

func (e *emitter) ret(results []operand) {
	e.add(code.Line{Op: code.Return, Args: texts(results[:len(e.out.Results)])})
}

// unreachable ends a block that has panicked.
func (e *emitter) unreachable() {
	zeros := make([]operand, len(e.out.Results))
	for i, t := range e.out.Results {
		zeros[i] = e.zero(t)
	}
	e.ret(zeros)
}
