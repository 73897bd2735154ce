package progen

import (
	"fmt"
	"math/big"
	"strconv"
)

// constant returns an untyped constant that fits the scalar type t, often at the edge of its range.
func (g *generator) constant(t *typ) string {
	switch t.kind {
	case signed, unsigned:
		return g.integerConstant(t)
	case float:
		return g.oneOf("0", "1", "0.1", "2.5", "(-0.75)", "1e10", "1e-7", "3.4e38", "16777217", "(7 / 2)", "(7 / 2.0)", "math.Pi", "0x1p-140")
	case complexNumber:
		return g.oneOf("0", "1i", "(2 - 3i)", "(0.5 + 0.25i)")
	case text:
		return strconv.Quote(g.oneOf("", "a", "go", "Zebra", "héllo", "日本語", "a b\tc", "\xff\xfe", "🙂!", `"q"\`, "%d<&>"))
	}
	return g.oneOf("true", "false")
}

func (g *generator) integerConstant(t *typ) string {
	bits := t.size
	if t.is(signed) {
		bits--
	}
	limit := new(big.Int).Lsh(big.NewInt(1), uint(bits))
	switch g.IntN(8) {
	case 0:
		return fmt.Sprintf("(1<<%d - %d)", bits, 1+g.IntN(2))
	case 1:
		return fmt.Sprintf("%#x", limit.Mod(new(big.Int).SetUint64(g.Uint64()), limit))
	case 2:
		return g.oneOf("'a'", "0b101", "0o17", "1e2", "(1 << 70 >> 66)", "(7 / 2)", "6.0")
	case 3:
		if t.is(signed) {
			return g.oneOf("(-1)", "(-7)", "(-"+limit.String()+")")
		}
	}
	return strconv.Itoa(g.IntN(10))
}

// composite returns a literal of an array, slice, map or struct type.
func (g *generator) composite(t *typ, depth int) string {
	element := func(int) string { return g.operand(t.elem, depth-1) }
	var elements string
	switch t.kind {
	case array:
		if elements = list(t.size, element); g.oneIn(4) {
			elements = fmt.Sprintf("%d: %s", g.IntN(t.size), element(0))
		}
	case slice:
		elements = list(g.IntN(4), element)
	case mapping:
		// Of two equal keys in one literal either may win, so there is at most one.
		elements = list(g.IntN(2), func(int) string { return g.expr(t.key, depth-1) + ": " + element(0) })
	default:
		fields := t.fields
		if g.oneIn(2) {
			elements = list(len(fields), func(i int) string { return g.operand(fields[i].typ, depth-1) })
			break
		}
		order := g.Perm(len(fields))
		elements = list(g.IntN(len(fields)+1), func(i int) string {
			return fields[order[i]].name + ": " + g.operand(fields[order[i]].typ, depth-1)
		})
	}
	return fmt.Sprintf("(%s{%s})", t, elements)
}
