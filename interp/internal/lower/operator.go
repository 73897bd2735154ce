package lower

import (
	"go/token"
	"go/types"
	"reflect"

	"golang.org/x/tools/go/ssa"

	"github.com/runnel-go/runnel/interp/internal/code"
	"github.com/runnel-go/runnel/interp/internal/rt"
)

func (e *emitter) binary(v *ssa.BinOp) {
	result, x, y := e.value(v), e.value(v.X), e.value(v.Y)
	_, isConstant := v.Y.(*ssa.Const)
	switch v.Op {
	case token.EQL, token.NEQ:
		if x.typ.Kind() == reflect.Slice || x.typ.Kind() == reflect.Struct || x.typ.Kind() == reflect.Array {
			e.equal(result, v.X, v.Y)
			if v.Op == token.NEQ {
				e.write("%s = !%[1]s", result)
			}
			return
		}
	case token.ADD:
		if x.typ == stringType {
			e.reserveForConcat(v)
		}
	case token.QUO, token.REM:
		if !isConstant || y == e.zero(y.typ) {
			e.markSite()
		}
	case token.SHL, token.SHR:
		if reflect.Zero(y.typ).CanInt() && (!isConstant || v.Y.(*ssa.Const).Int64() < 0) {
			e.guard(e.format("%s < %s", y, e.zero(y.typ)), rt.NegativeShift, e.constant(-1))
		}
	}
	e.write("%s = %s %s %s", result, x, v.Op, y)
}

func (e *emitter) equal(result operand, a, b ssa.Value) {
	if isNil(a) {
		a, b = b, a
	}
	x, y, results := e.value(a), e.value(b), []operand{result}
	switch {
	case x.typ.Kind() == reflect.Slice:
		e.write("%s = %s == nil", result, x)
	case types.IsInterface(a.Type()) && isNil(b):
		e.write("%s = %s", result, e.isNil(x.field(0)))
	case types.IsInterface(a.Type()):
		a, b = unconverted(a), unconverted(b)
		e.helper(rt.EqualInterfaces, results, e.value(a), e.constant(hasMethods(a.Type())), e.value(b), e.constant(hasMethods(b.Type())))
	case holds(e.types.Shape(a.Type()), func(k reflect.Kind) bool { return k == reflect.Interface }):
		e.helper(rt.Equal, results, e.handle(a.Type()), e.lent(x), e.lent(y))
	default:
		e.in(code.Compiled, func() { e.write("%s = %s == %s", result, x, y) })
		e.in(code.Interpreted, func() { e.helper(rt.Equal, results, e.handle(a.Type()), e.lent(x), e.lent(y)) })
	}
}

func isNil(v ssa.Value) bool {
	c, ok := v.(*ssa.Const)
	return ok && c.Value == nil
}

// unconverted undoes the conversion that SSA makes to compare two kinds of
// interface, which may go from the wider to the narrower.
func unconverted(v ssa.Value) ssa.Value {
	if change, ok := v.(*ssa.ChangeInterface); ok {
		return change.X
	}
	return v
}
