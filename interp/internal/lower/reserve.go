package lower

import (
	"go/token"
	"reflect"

	"golang.org/x/tools/go/ssa"

	"github.com/runnel-go/runnel/engine/host"
	"github.com/runnel-go/runnel/interp/internal/abi"
	"github.com/runnel-go/runnel/interp/internal/code"
	"github.com/runnel-go/runnel/interp/internal/rt"
)

// Compiled code appends and concatenates without calling package rt, so it checks
// large results against the memory limit itself. Each check is one line, as
// inlining goes by the number of lines.

func (e *emitter) linkReserve(reserve func(count, elementSize int)) operand {
	fn := reflect.ValueOf(reserve)
	return e.address(abi.Word(fn), fn.Type(), nil)
}

// reserveForAppend precedes the compiled append of added elements to slice.
func (e *emitter) reserveForAppend(slice operand, added string) {
	size := int(slice.typ.Elem().Size())
	if size == 0 {
		return
	}
	length := "len(" + slice.text + ")+" + added
	e.write("if %s >= %d && %[1]s > cap(%[3]s) { %s(%[1]s, %[5]d) }", length, host.LargeAllocation/size, slice, e.linkReserve(rt.ReserveGrowth), size)
}

// reserveForConcat precedes the concatenation v. The interpreter checks only a
// string that is doubled: any other grows slowly enough for the memory monitor,
// and the check would cost it as much as the operation.
func (e *emitter) reserveForConcat(v *ssa.BinOp) {
	x, y := e.value(v.X), e.value(v.Y)
	if isSameVariable(v.X, v.Y) {
		length := e.temp(intType)
		e.write("%s = len(%s)", length, x)
		e.helper(rt.Reserve, nil, length, e.constant(2))
		return
	}
	e.in(code.Compiled, func() {
		e.write("if len(%s)+len(%s) >= %d { %s(len(%[1]s)+len(%[2]s), 1) }", x, y, host.LargeAllocation, e.linkReserve(rt.Reserve))
	})
}

func isSameVariable(x, y ssa.Value) bool {
	a, aIsUnary := x.(*ssa.UnOp)
	b, bIsUnary := y.(*ssa.UnOp)
	return x == y || aIsUnary && bIsUnary && a.Op == token.MUL && b.Op == token.MUL && a.X == b.X
}
