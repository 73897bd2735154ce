package progen

import (
	"fmt"
	"slices"
	"strings"
)

const (
	exprDepth  = 2
	blockDepth = 3
	// maxLen stops slices and strings from growing in nested loops.
	maxLen = 6
)

func (g *generator) value(t *typ) string { return g.operand(t, exprDepth) }

func (g *generator) condition() string { return g.expr(boolType, exprDepth) }

// bind brings a new variable into scope and returns its name.
func (g *generator) bind(t *typ) string {
	v := variable{name: g.local("v"), typ: t}
	g.vars = append(slices.Clip(g.vars), v)
	return v.name
}

func (g *generator) variables(n int) string {
	var b strings.Builder
	for range n {
		b.WriteString(g.declaration() + "\n")
	}
	return b.String()
}

func (g *generator) statements(n int) string {
	var b strings.Builder
	for range n {
		if g.depth < blockDepth && g.IntN(2+2*g.depth) == 0 {
			b.WriteString(g.compound() + "\n")
		} else {
			b.WriteString(g.simple() + "\n")
		}
	}
	return b.String()
}

// logFrom traces the variables in scope from the given one on, which also makes them used.
func (g *generator) logFrom(first int) string {
	vars := g.vars[first:]
	if len(vars) == 0 {
		return ""
	}
	return "t.log(" + list(len(vars), func(i int) string {
		if vars[i].typ.is(pointer) {
			return "*" + vars[i].name
		}
		return vars[i].name
	}) + ")\n"
}

// body returns the statements of a block whose header declares the given variables.
func (g *generator) body(declared ...variable) string {
	inner := g.frame
	inner.depth++
	inner.vars = slices.Concat(g.vars, declared)
	first := len(g.vars)
	return g.within(inner, func() string { return g.statements(1+g.IntN(3)) + g.logFrom(first) })
}

func (g *generator) withTarget(class kind, code func(place) string) string {
	return g.withPlace(func(p place) bool { return !p.readOnly && p.typ.is(class) }, code)
}

func (g *generator) simple() string {
	return g.attempt(
		g.declaration, g.declaration, g.assignment, g.assignment, g.update, g.update, g.tupleAssignment,
		g.sliceStatement, g.mapStatement, g.methodCall, g.assertion, g.jump,
		func() string { return fmt.Sprintf("t.logf(%q, %s)", g.verb(), g.expr(g.anyType(), exprDepth)) },
		func() string { return fmt.Sprintf("defer t.log(%s)", g.expr(g.anyType(), 0)) },
	)
}

func (g *generator) declaration() string {
	t := g.anyType()
	switch g.IntN(8) {
	case 0:
		return fmt.Sprintf("var %s %s", g.bind(t), t)
	case 1, 2:
		value := g.value(t)
		return fmt.Sprintf("var %s %s = %s", g.bind(t), t, value)
	case 3:
		if code := g.withTarget(anyKind, func(p place) string {
			return g.bind(&typ{kind: pointer, elem: p.typ}) + " := &" + p.name
		}); code != "" {
			return code
		}
	}
	value := g.expr(t, exprDepth)
	return g.bind(t) + " := " + value
}

func (g *generator) assignment() string {
	return g.withTarget(anyKind, func(p place) string { return p.name + " = " + g.value(p.typ) })
}

func (g *generator) update() string {
	return g.withTarget(number|text, func(p place) string { return g.updateOf(p.name, p.typ) })
}

// updateOf changes target with an operator if its type has one.
func (g *generator) updateOf(target string, t *typ) string {
	switch {
	case t.is(text):
		return fmt.Sprintf("if len(%s) < %d {\n%[1]s += %[3]s\n}", target, maxLen, g.value(t))
	case !t.is(number):
		return target + " = " + g.value(t)
	case g.oneIn(4):
		return target + g.oneOf("++", "--")
	case !t.is(integer):
		return target + g.oneOf(" += ", " -= ") + g.value(t)
	}
	return target + g.attempt(
		func() string { return g.oneOf(" += ", " -= ", " *= ", " &= ", " |= ", " ^= ", " &^= ") + g.value(t) },
		func() string { return g.oneOf(" /= ", " %= ") + g.divisor(t, 1) },
		func() string { return g.oneOf(" <<= ", " >>= ") + g.shiftCount(1) },
	)
}

func (g *generator) tupleAssignment() string {
	return g.withTarget(anyKind, func(a place) string {
		return g.withTarget(anyKind, func(b place) string {
			if a.typ == b.typ {
				return fmt.Sprintf("%s, %s = %[2]s, %[1]s", a.name, b.name)
			}
			return fmt.Sprintf("%s, %s = %s, %s", a.name, b.name, g.value(a.typ), g.value(b.typ))
		})
	})
}

func (g *generator) sliceStatement() string {
	return g.withTarget(slice, func(p place) string {
		s, t := p.name, p.typ
		return g.attempt(
			func() string {
				return fmt.Sprintf("if len(%s) < %d {\n%[1]s = slices.Clip(append(%[1]s, %[3]s))\n}", s, maxLen,
					g.oneOf(g.value(t.elem), g.value(t.elem)+", "+g.value(t.elem), g.expr(t, 1)+"..."))
			},
			func() string {
				return fmt.Sprintf("if len(%s) > 0 {\n%s\n}", s, g.updateOf(fmt.Sprintf("%s[int(uint8(x))%%len(%[1]s)]", s), t.elem))
			},
			func() string {
				part := g.oneOf("%s[len(%[1]s)/2:]", "%s[:len(%[1]s)/2]", "%s[:cap(%[1]s)]", "%s[:len(%[1]s)/2:len(%[1]s)]")
				return g.bind(t) + " := " + fmt.Sprintf(part, s)
			},
			func() string { return fmt.Sprintf("t.log(copy(%s, %s), cap(%[1]s))", s, g.expr(t, 1)) },
			func() string { return fmt.Sprintf("%s = make(%s, %d, 4)", s, t, g.IntN(4)) },
			func() string { return g.oneOf("clear(", "slices.Reverse(") + s + ")" },
		)
	})
}

func (g *generator) mapStatement() string {
	return g.withTarget(mapping, func(p place) string {
		m, t, key := p.name, p.typ, g.operand(p.typ.key, 1)
		switch g.IntN(8) {
		case 0:
			return g.oneOf(fmt.Sprintf("delete(%s, %s)", m, key), "clear("+m+")")
		case 1, 2:
			return fmt.Sprintf("%s, %s := %s[%s]", g.bind(t.elem), g.bind(boolType), m, key)
		}
		return fmt.Sprintf("if %s == nil {\n%[1]s = %s{}\n}\n%s", m, t, g.updateOf(m+"["+key+"]", t.elem))
	})
}

func (g *generator) methodCall() string {
	return g.withPlace(func(p place) bool { return !p.readOnly && p.typ.methods }, func(p place) string {
		call := g.oneOf("%[2]s.Set(%[3]s)", "(*%s).Set(&%s, %s)", "(%[2]s.Set)(%[3]s)", "interface{ Set(%s) %[1]s }(&%s).Set(%s)")
		return "t.log(" + fmt.Sprintf(call, p.typ, p.name, g.value(p.typ)) + ")"
	})
}

func (g *generator) assertion() string {
	t, box := g.typeWhere((*typ).isKey), g.expr(anyType, exprDepth)
	return fmt.Sprintf("%s, %s := %s.(%s)", g.bind(t), g.bind(boolType), box, t)
}
