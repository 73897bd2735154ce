package progen

import (
	"fmt"
	"slices"
)

// A place is an addressable part of a variable.
type place = variable

// places lists the variables in scope, their fields and their array elements.
func (g *generator) places() []place {
	var all []place
	var add func(p place)
	add = func(p place) {
		if p.typ.is(pointer) {
			add(place{"(*" + p.name + ")", p.typ.elem, false})
			return
		}
		all = append(all, p)
		if p.typ.is(array) {
			index := g.oneOf(fmt.Sprint(g.IntN(p.typ.size)), fmt.Sprintf("uint8(x)%%%d", p.typ.size))
			add(place{p.name + "[" + index + "]", p.typ.elem, p.readOnly})
		}
		for _, f := range p.typ.fields {
			add(place{p.name + "." + f.name, f.typ, p.readOnly})
			for _, promoted := range f.typ.fields {
				if f.embedded {
					all = append(all, place{p.name + "." + promoted.name, promoted.typ, p.readOnly})
				}
			}
		}
	}
	for _, v := range g.vars {
		add(v)
	}
	return all
}

// withPlace applies code to a random place that is ok, if there is one.
func (g *generator) withPlace(ok func(place) bool, code func(place) string) string {
	choices := filter(g.places(), ok)
	if len(choices) == 0 {
		return ""
	}
	return code(pick(g, choices))
}

func (g *generator) withType(ok func(*typ) bool, code func(*typ) string) string {
	if t := g.typeWhere(ok); t != nil {
		return code(t)
	}
	return ""
}

func nameOf(p place) string { return p.name }

// operand returns an expression that is assignable to t. Unlike expr, it may be an untyped constant.
func (g *generator) operand(t *typ, depth int) string {
	if t.is(scalar) && g.oneIn(3) {
		return g.constant(t)
	}
	return g.expr(t, depth)
}

// expr returns a primary expression of type t that is not constant, cannot panic and writes no variable.
func (g *generator) expr(t *typ, depth int) string {
	if depth <= 0 || g.oneIn(4) {
		return g.leaf(t)
	}
	if g.oneIn(3) {
		return g.indirect(t, depth-1)
	}
	switch {
	case t.is(integer):
		return g.integerExpr(t, depth-1)
	case t.is(float):
		return g.floatExpr(t, depth-1)
	case t.is(complexNumber):
		return g.complexExpr(t, depth-1)
	case t.is(text):
		return fmt.Sprintf("%s(%s(%s))", t, g.helper("shorten"), g.stringExpr(depth-1))
	case t.is(boolean):
		return g.boolExpr(depth - 1)
	case t.is(boxed):
		return "any(" + g.expr(g.typeWhere((*typ).isKey), depth-1) + ")"
	}
	return g.composite(t, depth)
}

func (g *generator) leaf(t *typ) string {
	if name := g.withPlace(func(p place) bool { return p.typ == t }, nameOf); name != "" && !g.oneIn(6) {
		return name
	}
	seed := fmt.Sprintf("x*%d + %d", 1+g.IntN(99), g.IntN(200))
	switch {
	case t.is(integer):
		return fmt.Sprintf("%s(%s)", t, seed)
	case t.is(float):
		return fmt.Sprintf("%s(%[1]s(int16(%s)) / %d)", t, seed, 1+g.IntN(9))
	case t.is(complexNumber):
		return fmt.Sprintf("%s(complex(float64(int8(%s)), 2))", t, seed)
	case t.is(text):
		return fmt.Sprintf("%s(%s + strconv.Itoa(int(int8(%s))))", t, g.constant(t), seed)
	case t.is(boolean):
		return fmt.Sprintf("((%s)%%3 == 0)", seed)
	case t.is(boxed):
		return g.oneOf("any(nil)", "any(x % 3)", "any(uint8(x))")
	}
	return g.composite(t, 0)
}

// indirect gets a value of any type by way of something else: a container, a call, an interface.
func (g *generator) indirect(t *typ, depth int) string {
	holds := func(k kind) func(place) bool {
		return func(p place) bool { return p.typ.is(k) && p.typ.elem == t }
	}
	return g.attempt(
		func() string {
			return g.withPlace(holds(slice), func(s place) string {
				return fmt.Sprintf("%s(%s, %s)", g.helper("at"), s.name, g.expr(intType, depth))
			})
		},
		func() string {
			return g.withPlace(holds(mapping), func(m place) string { return m.name + "[" + g.operand(m.typ.key, depth) + "]" })
		},
		func() string {
			return fmt.Sprintf("%s(%s, %s, %s)", g.helper("choose"), g.expr(boolType, depth), g.expr(t, depth), g.expr(t, depth))
		},
		func() string { return fmt.Sprintf("func() %s { return %s }()", t, g.operand(t, depth)) },
		func() string { return fmt.Sprintf("(*new(%s))", g.expr(t, depth)) },
		func() string {
			if t.is(boxed) {
				return ""
			}
			return fmt.Sprintf("any(%s).(%s)", g.expr(t, depth), t)
		},
		func() string {
			if !g.traced {
				return ""
			}
			return fmt.Sprintf("%s(t, %s)", g.helper("note"), g.expr(t, depth))
		},
	)
}

func (g *generator) binary(t *typ, depth int, ops ...string) string {
	left, right := g.expr(t, depth), g.operand(t, depth)
	if g.oneIn(3) {
		left, right = right, left
	}
	return fmt.Sprintf("(%s %s %s)", left, g.oneOf(ops...), right)
}

func (g *generator) minMax(t *typ, depth int) string {
	return fmt.Sprintf("%s(%s, %s)", g.oneOf("min", "max"), g.expr(t, depth),
		list(1+g.IntN(2), func(int) string { return g.operand(t, depth) }))
}

// divisor is never zero.
func (g *generator) divisor(t *typ, depth int) string {
	if g.oneIn(2) {
		return g.oneOf("1", "2", "3", "8", "10")
	}
	return "(" + g.expr(t, depth) + " | 1)"
}

// shiftCount is never negative, and may exceed the width of any type.
func (g *generator) shiftCount(depth int) string {
	if g.oneIn(2) {
		return g.oneOf("0", "1", "3", "7", "8", "31", "32", "63", "64")
	}
	return "(" + g.expr(g.typeOf(integer), depth) + g.oneOf(" & 7)", " & 71)")
}

func (g *generator) integerExpr(t *typ, depth int) string {
	convert := func(format string, args ...any) string { return t.name + "(" + fmt.Sprintf(format, args...) + ")" }
	return g.attempt(
		func() string { return g.binary(t, depth, "+", "-", "*") },
		func() string { return g.binary(t, depth, "+", "*", "&", "|", "^", "&^") },
		func() string { return "(" + g.expr(t, depth) + g.oneOf(" / ", " % ") + g.divisor(t, depth) + ")" },
		func() string { return "(" + g.expr(t, depth) + g.oneOf(" << ", " >> ") + g.shiftCount(depth) + ")" },
		func() string { return convert("1 << (%s & 71)", g.expr(g.typeOf(integer), depth)) },
		func() string { return "(" + g.oneOf("-", "^", "+") + g.expr(t, depth) + ")" },
		func() string { return g.minMax(t, depth) },
		func() string { return convert("%s", g.expr(g.typeOf(integer), depth)) },
		func() string { return convert("%s(%s)", g.helper("truncate"), g.expr(g.typeOf(float), depth)) },
		func() string { return convert("len(%s)", g.expr(g.typeOf(text|slice|mapping), depth)) },
		func() string { return convert("(%s + \"!\")[0]", g.expr(g.typeOf(text), depth)) },
		func() string {
			return g.withType(func(t *typ) bool { return t.methods }, func(r *typ) string {
				call := g.oneOf("%[2]s.Hash(%[3]s)", "%s.Hash(%s, %s)", "interface{ Hash(int64) int }(%[2]s).Hash(%[3]s)", "(*%s).Hash(new(%s), %s)")
				return convert(call, r, g.expr(r, depth), g.operand(int64Type, depth))
			})
		},
	)
}

// floatExpr converts each result, which forbids fusing it with the next operation.
func (g *generator) floatExpr(t *typ, depth int) string {
	return t.name + "(" + g.attempt(
		func() string { return g.binary(t, depth, "+", "-", "*") },
		func() string { return g.expr(t, depth) + " / " + g.expr(t, depth) },
		func() string { return "-" + g.expr(t, depth) },
		func() string { return g.minMax(t, depth) },
		func() string { return g.expr(g.typeOf(realNumber), depth) },
		func() string { return g.oneOf("real(", "imag(") + g.expr(complex128Type, depth) + ")" },
		func() string {
			return "math." + g.oneOf("Floor", "Abs", "Sqrt", "Round") + "(" + g.operand(float64Type, depth) + ")"
		},
	) + ")"
}

// complexExpr leaves products to a scenario with exact values, because their rounding is up to the compiler.
func (g *generator) complexExpr(t *typ, depth int) string {
	if g.oneIn(2) {
		return g.binary(t, depth, "+", "-")
	}
	return fmt.Sprintf("%s(complex(%s, %s))", t, g.expr(float64Type, depth), g.operand(float64Type, depth))
}

func (g *generator) stringExpr(depth int) string {
	s := func() string { return g.expr(stringType, depth) }
	return g.attempt(
		func() string { return g.binary(stringType, depth, "+") },
		func() string { return g.minMax(stringType, depth) },
		func() string { return "string(" + g.expr(g.typeOf(text), depth) + ")" },
		func() string { return "string(rune(" + g.expr(g.typeOf(integer), depth) + "))" },
		func() string { return "string(" + g.oneOf("[]rune(", "[]byte(") + s() + "))" },
		func() string { return "(" + s() + ` + "xyz")` + g.oneOf("[1:]", "[:2]", "[1:3]") },
		func() string { return "strings." + g.oneOf("ToUpper", "TrimSpace") + "(" + s() + ")" },
		func() string { return fmt.Sprintf("fmt.Sprintf(%q, %s)", g.verb(), g.expr(g.anyType(), depth)) },
	)
}

func (g *generator) verb() string { return g.oneOf("%v", "%v", "%+v", "%#v", "%T") }

func (g *generator) boolExpr(depth int) string {
	return g.attempt(
		func() string { return g.binary(g.typeOf(ordered), depth, "<", "<=", ">", ">=") },
		func() string { return g.binary(g.typeWhere((*typ).comparable), depth, "==", "!=") },
		func() string { return g.binary(boolType, depth, "&&", "||") },
		func() string { return "(!" + g.expr(boolType, depth) + ")" },
		func() string {
			return fmt.Sprintf("(%s == %s)", g.expr(anyType, depth), g.expr(g.typeWhere((*typ).isKey), depth))
		},
		func() string {
			return g.withPlace(func(p place) bool { return p.typ.is(slice | mapping) }, func(p place) string { return "(" + p.name + " == nil)" })
		},
	)
}

// distinct returns up to n types of which no two are identical.
func (g *generator) distinct(n int, ok func(*typ) bool) []*typ {
	var chosen []*typ
	for range n {
		if t := g.typeWhere(ok); !slices.ContainsFunc(chosen, func(c *typ) bool { return c.name == t.name }) {
			chosen = append(chosen, t)
		}
	}
	return chosen
}
