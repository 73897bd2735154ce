package lower

import (
	"go/types"
	"reflect"
	"unicode/utf8"

	"golang.org/x/tools/go/ssa"

	"github.com/runnel-go/runnel/interp/internal/code"
	"github.com/runnel-go/runnel/interp/internal/rt"
)

func (e *emitter) makeMap(v *ssa.MakeMap) {
	size := e.zero(intType)
	if v.Reserve != nil {
		size = e.asInt(v.Reserve)
	}
	e.helper(rt.MakeMap, e.tuple(v), e.handle(v.Type().Underlying()), size)
}

// onMap writes a map operation. Compiled code uses the map directly if its key
// is of a kind that hashes the same way whoever made the map.
func (e *emitter) onMap(m ssa.Value, direct func(asMap string), general func(typ operand)) {
	t := m.Type().Underlying().(*types.Map)
	key := e.layout(t.Key())
	if zero := reflect.Zero(key); key != stringType && key != pointerType && !zero.CanInt() && !zero.CanUint() {
		general(e.handle(t))
		return
	}
	e.in(code.Compiled, func() {
		e.write("if !t.Racing {")
		direct(e.format("as[%s](%s)", reflect.MapOf(key, e.layout(t.Elem())), e.value(m)))
		e.write("} else {")
	})
	general(e.handle(t))
	e.in(code.Compiled, func() { e.write("}") })
}

func (e *emitter) lookup(v *ssa.Lookup) {
	key, results := e.value(v.Index), e.tuple(v)
	if !v.CommaOk {
		results = []operand{results[0], e.temp(boolType)}
	}
	e.onMap(v.X, func(m string) { e.write("%s, %s = %s[%s]", results[0], results[1], m, key) }, func(typ operand) {
		value, address := e.lend(e.zero(results[0].typ))
		e.helper((*rt.Thread).MapGet, results[1:], thread, typ, e.descriptor(elem(v.X.Type())), e.value(v.X), e.lent(key), address)
		e.write("%s = %s", results[0], value)
	})
}

func (e *emitter) mapUpdate(v *ssa.MapUpdate) {
	key, value := e.value(v.Key), e.value(v.Value)
	e.onMap(v.Map, func(m string) { e.write("%s[%s] = %s", m, key, value) }, func(typ operand) {
		e.helper((*rt.Thread).MapSet, nil, thread, typ, e.descriptor(elem(v.Map.Type())), e.value(v.Map), e.lent(key), e.lent(value))
	})
}

func (e *emitter) mapDelete(m ssa.Value, key operand) {
	e.onMap(m, func(m string) { e.write("delete(%s, %s)", m, key) }, func(typ operand) {
		e.helper((*rt.Thread).MapDelete, nil, thread, typ, e.value(m), e.lent(key))
	})
}

func (e *emitter) startRange(v *ssa.Range) {
	state := e.tuple(v)
	if len(state) == 1 {
		e.helper(rt.MapRange, state, e.handle(v.X.Type().Underlying()), e.value(v.X))
		return
	}
	e.write("%s = %s", state[0], e.value(v.X))
	e.write("%s = %s", state[1], e.zero(intType))
}

// nextLayouts is needed because SSA gives no type to a key or value that is unused.
func (e *emitter) nextLayouts(v *ssa.Next) []reflect.Type {
	if v.IsString {
		return []reflect.Type{boolType, intType, reflect.TypeFor[rune]()}
	}
	m := v.Iter.(*ssa.Range).X.Type().Underlying().(*types.Map)
	return []reflect.Type{boolType, e.layout(m.Key()), e.layout(m.Elem())}
}

func (e *emitter) next(v *ssa.Next) {
	state, results := e.tuple(v.Iter), e.tuple(v)
	ok, key, value := results[0], results[1], results[2]
	if !v.IsString {
		entry := e.temps([]reflect.Type{pointerType, pointerType})
		e.helper((*rt.Thread).MapNext, append([]operand{ok}, entry...), thread, state[0])
		e.when(ok.text, func() {
			e.write("%s = %s", key, e.spell(place{pointer: entry[0]}, key.typ))
			e.write("%s = %s", value, e.spell(place{pointer: entry[1]}, value.typ))
		})
		return
	}
	text, offset, width := state[0], state[1], e.temp(intType)
	e.write("%s = %s < len(%s)", ok, offset, text)
	e.when(ok.text, func() {
		e.write("%s = %s", key, offset)
		e.write("%s = %s(%s[%s])", value, value.typ, text, offset)
		e.write("%s = %s", width, e.constant(1))
		e.when(e.format("%s >= %s", value, e.constant(rune(utf8.RuneSelf))), func() {
			e.helper(runeAt, []operand{value, width}, text, offset)
		})
		e.write("%s = %[1]s + %s", offset, width)
	})
}

func runeAt(text string, offset int) (rune, int) { return utf8.DecodeRuneInString(text[offset:]) }
