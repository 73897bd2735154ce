package lower

import (
	"go/types"
	"reflect"

	"golang.org/x/tools/go/ssa"

	"github.com/runnel-go/runnel/interp/internal/abi"
	"github.com/runnel-go/runnel/interp/internal/rt"
)

func (e *emitter) conversion(from, to types.Type) operand {
	return pointerTo(e, e.newConversion(from, to))
}

func (e *emitter) newConversion(from, to types.Type) *rt.Conversion {
	return &rt.Conversion{
		From: e.batch.Handle(from), FromHasMethods: hasMethods(from),
		To: e.batch.Handle(to), ToHasMethods: hasMethods(to),
	}
}

func (e *emitter) box(result operand, iface types.Type, v ssa.Value) {
	e.helper((*rt.Conversion).Box, []operand{result}, e.conversion(v.Type(), iface), e.lent(e.value(v)))
}

func (e *emitter) typeAssert(v *ssa.TypeAssert) {
	if !v.CommaOk && len(*v.Referrers()) == 0 && types.Identical(v.X.Type().Underlying(), v.AssertedType.Underlying()) {
		// This is how SSA checks the receiver of a method value.
		e.when(e.isNil(e.value(v.X).field(0)), func() { e.helper(rt.NilDereference, nil) })
		return
	}
	x, conversion, results := e.value(v.X), e.conversion(v.X.Type(), v.AssertedType), e.tuple(v)
	if !v.CommaOk {
		results = []operand{results[0], e.temp(boolType)}
	}
	value, ok := results[0], results[1]
	if types.IsInterface(v.AssertedType) {
		e.helper((*rt.Conversion).Change, results, conversion, x)
	} else {
		e.helper((*rt.Conversion).Holds, results[1:], conversion, x)
		e.write("%s = %s", value, e.zero(value.typ))
		e.when(ok.text, func() {
			data := place{pointer: x.field(1)}
			if abi.TypeOf(e.types.Shape(v.AssertedType)).Direct() {
				data = place{expr: e.copyOf(x.field(1))}
			}
			e.write("%s = %s", value, e.spell(data, value.typ))
		})
	}
	if !v.CommaOk {
		e.when("!"+ok.text, func() { e.helper((*rt.Conversion).Fail, nil, conversion, x) })
	}
}

// method returns the func value of an interface's method, and its first argument.
func (e *emitter) method(call *ssa.CallCommon) (fn, receiver operand) {
	x, iface := e.value(call.Value), call.Value.Type().Underlying().(*types.Interface)
	index := 0
	for iface.Method(index).Id() != call.Method.Id() {
		index++
	}
	e.guardNil(x.field(0))
	fn = e.temp(pointerType)
	e.addressOf(fn, place{pointer: x.field(0), offset: abi.MethodOffset(index)})
	replaced := rt.FindReplacedMethods(call.Method.Name(), func() reflect.Type { return e.batch.Reflect(call.Method.Type()) })
	if replaced != nil {
		e.helper((*rt.ReplacedMethods).Select, []operand{fn}, pointerTo(e, replaced), x, fn)
	}
	return fn, x.field(1)
}
