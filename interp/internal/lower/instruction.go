package lower

import (
	"fmt"
	"go/token"

	"golang.org/x/tools/go/ssa"

	"github.com/runnel-go/runnel/interp/internal/rt"
)

func (e *emitter) instruction(instr ssa.Instruction) {
	switch v := instr.(type) {
	case *ssa.Phi, *ssa.Extract, *ssa.ChangeType:
		// These only name a value that is set elsewhere.
	case *ssa.RunDefers:
		// It always comes just before a return, and rt.Try runs them then.

	case *ssa.Jump:
		e.jump(v.Block(), 0)
	case *ssa.If:
		e.when(e.value(v.Cond).text, func() { e.jump(v.Block(), 0) })
		e.jump(v.Block(), 1)
	case *ssa.Return:
		e.ret(e.operands(v.Results))
	case *ssa.Panic:
		e.raise(v)

	case *ssa.Call:
		e.callTo(e.tuple(v), &v.Call)
	case *ssa.Go:
		thunk, env := e.postponed(&v.Call)
		e.helper((*rt.Thread).Go, nil, thread, thunk, env)
	case *ssa.Defer:
		e.deferCall(v)
	case *ssa.MakeClosure:
		e.makeClosure(v)

	case *ssa.Alloc:
		e.alloc(v)
	case *ssa.Store:
		if !inBlankField(v.Addr) {
			e.write("%s = %s", e.target(v.Addr), e.value(v.Val))
		}
	case *ssa.FieldAddr:
		e.fieldAddr(v)
	case *ssa.IndexAddr:
		e.indexAddr(v)
	case *ssa.Field:
		e.read(v, e.value(v.X).field(e.types.Field(v.X.Type(), v.Field)))
	case *ssa.Index:
		e.index(v)
	case *ssa.Slice:
		e.slice(v)
	case *ssa.MakeSlice:
		e.helper(rt.MakeSlice, e.tuple(v), e.descriptor(elem(v.Type())), e.asInt(v.Len), e.asInt(v.Cap))
	case *ssa.SliceToArrayPointer:
		e.helper(rt.ArrayPointer, e.tuple(v), e.value(v.X), e.constant(e.layout(pointee(v.Type())).Len()))

	case *ssa.BinOp:
		e.binary(v)
	case *ssa.UnOp:
		switch v.Op {
		case token.MUL:
			e.write("%s = %s", e.value(v), e.target(v.X))
		case token.ARROW:
			e.receive(v)
		default:
			e.write("%s = %s%s", e.value(v), v.Op, e.value(v.X))
		}
	case *ssa.Convert:
		e.write("%s = %s(%s)", e.value(v), e.value(v).typ, e.value(v.X))

	case *ssa.MakeInterface:
		e.box(e.value(v), v.Type(), v.X)
	case *ssa.ChangeInterface:
		e.helper((*rt.Conversion).Change, []operand{e.value(v), e.temp(boolType)}, e.conversion(v.X.Type(), v.Type()), e.value(v.X))
	case *ssa.TypeAssert:
		e.typeAssert(v)

	case *ssa.MakeMap:
		e.makeMap(v)
	case *ssa.Lookup:
		e.lookup(v)
	case *ssa.MapUpdate:
		e.mapUpdate(v)
	case *ssa.Range:
		e.startRange(v)
	case *ssa.Next:
		e.next(v)

	case *ssa.MakeChan:
		e.helper(rt.MakeChan, e.tuple(v), e.channel(v.Type()), e.asInt(v.Size))
	case *ssa.Send:
		e.send(v)
	case *ssa.Select:
		e.selectStatement(v)

	default:
		panic(fmt.Sprintf("unexpected instruction %T", instr))
	}
}

// raise writes a panic. Those that SSA adds to catch a misbehaving iterator get
// the compiler's words.
func (e *emitter) raise(v *ssa.Panic) {
	switch v.Block().Comment {
	case "yield-invalid":
		test := v.Block().Preds[0].Instrs
		state := test[len(test)-1].(*ssa.If).Cond.(*ssa.BinOp).X
		e.helper(rt.YieldAfterEnd, nil, e.value(state))
	case "rangefunc.resume.busy":
		e.helper(rt.RuntimeError, nil, e.constant("range function recovered a loop body panic and did not resume panicking"))
	default:
		e.helper(rt.Panic, nil, e.value(v.X))
	}
	e.unreachable()
}
