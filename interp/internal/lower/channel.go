package lower

import (
	"go/types"
	"reflect"

	"golang.org/x/tools/go/ssa"

	"github.com/runnel-go/runnel/interp/internal/rt"
)

func (e *emitter) channel(t types.Type) operand {
	return e.handle(types.NewChan(types.SendRecv, elem(t)))
}

// choose runs a select. A plain send or receive that has to wait is one with a single case.
func (e *emitter) choose(cases []*ssa.SelectState, blocking bool) (chosen, ok operand, received place) {
	list := e.copyOf(e.zero(pointerType))
	for _, c := range cases {
		sent := e.zero(pointerType)
		if c.Send != nil {
			sent = e.lent(e.value(c.Send))
		}
		e.helper((*rt.Select).Case, []operand{list}, list, e.channel(c.Chan.Type()), e.value(c.Chan), sent)
	}
	results := e.temps([]reflect.Type{intType, boolType, pointerType})
	e.helper((*rt.Thread).Select, results, thread, list, e.constant(blocking))
	return results[0], results[1], place{pointer: results[2]}
}

func (e *emitter) send(v *ssa.Send) {
	sent := e.computed((*rt.Thread).TrySend, boolType, thread, e.value(v.Chan), e.lent(e.value(v.X)))
	e.when("!"+sent.text, func() { e.choose([]*ssa.SelectState{{Chan: v.Chan, Send: v.X}}, true) })
}

func (e *emitter) receive(v *ssa.UnOp) {
	results, ready, open := e.tuple(v), e.temp(boolType), e.temp(boolType)
	value, address := e.lend(e.zero(results[0].typ))
	e.helper((*rt.Thread).TryReceive, []operand{ready, open}, thread, e.value(v.X), address)
	e.when("!"+ready.text, func() {
		_, ok, received := e.choose([]*ssa.SelectState{{Chan: v.X}}, true)
		e.write("%s = %s", value, e.spell(received, value.typ))
		e.write("%s = %s", open, ok)
	})
	if e.write("%s = %s", results[0], value); v.CommaOk {
		e.write("%s = %s", results[1], open)
	}
}

func (e *emitter) selectStatement(v *ssa.Select) {
	chosen, ok, received := e.choose(v.States, v.Blocking)
	results := e.tuple(v)
	e.write("%s = %s", results[0], chosen)
	e.write("%s = %s", results[1], ok)
	values := results[2:]
	for i, c := range v.States {
		if c.Send == nil {
			e.when(e.format("%s == %s", chosen, e.constant(i)), func() {
				e.write("%s = %s", values[0], e.spell(received, values[0].typ))
			})
			values = values[1:]
		}
	}
}
