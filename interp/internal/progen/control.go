package progen

import (
	"fmt"
	"slices"
	"strings"
)

// A loop gets its label when the first jump needs one.
type loop struct{ label string }

func (g *generator) compound() string {
	return g.attempt(
		g.ifStatement, g.valueSwitch, g.conditionSwitch, g.typeSwitch, g.countedLoop, g.rangeLoop, g.rangeLoop,
		g.gotoStatement, g.closure, g.capturedLoop, g.function,
	)
}

func (g *generator) jump() string {
	var jump string
	switch {
	case g.results != nil && g.oneIn(1+len(g.loops)):
		jump = "return " + list(len(g.results), func(i int) string { return g.operand(g.results[i], 1) })
	case len(g.loops) > 0:
		jump = g.oneOf("break", "continue")
		if l := pick(g, g.loops); g.oneIn(2) {
			if l.label == "" {
				l.label = g.local("L")
			}
			jump += " " + l.label
		}
	default:
		return ""
	}
	return fmt.Sprintf("if %s {\n%s\n}", g.condition(), jump)
}

func (g *generator) ifStatement() string {
	if g.oneIn(2) {
		return fmt.Sprintf("if %s {\n%s} else if %s {\n%s}", g.condition(), g.body(), g.condition(), g.body())
	}
	// The header shadows a variable.
	v := pick(g, g.vars)
	if v.readOnly || v.typ.is(pointer) {
		return fmt.Sprintf("if %s {\n%s}", g.condition(), g.body())
	}
	return fmt.Sprintf("if %s := %s; %s {\n%s} else {\nt.log(%[1]s)\n}", v.name, g.expr(v.typ, 1), g.condition(), g.body())
}

// clauses returns the body of a switch with the given cases and a default somewhere among them.
func (g *generator) clauses(cases ...string) string {
	var b strings.Builder
	for i, head := range slices.Insert(cases, g.IntN(len(cases)+1), "default") {
		fmt.Fprintf(&b, "%s:\nt.log(%q)\n%s", head, fmt.Sprint("clause ", i), g.body())
		if i < len(cases) && g.oneIn(3) {
			b.WriteString("fallthrough\n")
		}
	}
	return b.String()
}

func (g *generator) valueSwitch() string {
	t := g.typeOf(integer)
	return fmt.Sprintf("switch %s %% 4 {\n%s}", g.expr(t, 1), g.clauses("case 0, 2", "case "+g.expr(t, 1)+" & 3"))
}

func (g *generator) conditionSwitch() string {
	return fmt.Sprintf("switch {\n%s}", g.clauses("case "+g.condition()+", "+g.condition(), "case "+g.condition()))
}

func (g *generator) typeSwitch() string {
	types, v := g.distinct(3, (*typ).isKey), g.local("v")
	rest := list(len(types), func(i int) string { return append([]*typ{{name: "nil"}}, types[1:]...)[i].name })
	return fmt.Sprintf("switch %s := %s.(type) {\ncase %s:\n%scase %s:\nt.log(%[1]s)\ncase fmt.Stringer:\nt.log(%[1]s.String())\ndefault:\nt.logf(\"%%T\", %[1]s)\n}",
		v, g.oneOf("any("+g.expr(pick(g, types), 1)+")", g.expr(anyType, exprDepth)), types[0], g.body(variable{name: v, typ: types[0]}), rest)
}

func (g *generator) loop(header string, declared ...variable) string {
	l, inner := &loop{}, g.frame
	inner.loops = append(slices.Clip(g.loops), l)
	code := fmt.Sprintf("for %s {\n%s}", header, g.within(inner, func() string { return g.body(declared...) }))
	if l.label != "" {
		return l.label + ":\n" + code
	}
	return code
}

func (g *generator) countedLoop() string {
	i := variable{g.local("i"), g.typeOf(integer), true}
	header := g.oneOf("%s := %s(0); %[1]s < 3; %[1]s++", "%s := %s(5); %[1]s > 1; %[1]s -= 2", "%s := range %s(x) & 3", "%s := range %s(2)")
	return g.loop(fmt.Sprintf(header, i.name, i.typ), i)
}

func (g *generator) rangeLoop() string {
	t := g.typeOf(array | slice | text | mapping)
	k, v := variable{name: g.local("k"), typ: intType}, variable{name: g.local("v"), typ: t.elem}
	over := g.expr(t, 1)
	switch {
	case t.is(text):
		v.typ, over = runeType, fmt.Sprintf(`(%s + "é日")[:5]`, over)
	case t.is(mapping):
		k.typ, over = t.key, g.helper("sorted")+"("+over+")"
	case t.is(slice) && g.oneIn(2):
		over = g.oneOf("slices.All(", "slices.Backward(") + over + ")"
	}
	return g.loop(fmt.Sprintf("%s, %s := range %s", k.name, v.name, over), k, v)
}

func (g *generator) gotoStatement() string {
	label := g.local("L")
	if g.oneIn(2) {
		return fmt.Sprintf("if %s {\ngoto %s\n}\n{\n%s}\n%[2]s:\nt.log(%[2]q)", g.condition(), label, g.body())
	}
	return fmt.Sprintf("%s := 0\n%s:\n{\n%s}\nif %[1]s++; %[1]s < 2 {\ngoto %[2]s\n}", g.local("n"), label, g.body())
}

// literalBody returns the statements of a function literal, which no jump can leave.
func (g *generator) literalBody(declared ...variable) string {
	inner := g.frame
	inner.loops, inner.results = nil, nil
	return g.within(inner, func() string { return g.body(declared...) })
}

func (g *generator) closure() string {
	p := variable{name: g.local("p"), typ: g.anyType()}
	fn, arg := fmt.Sprintf("func(%s %s) {\n%s}", p.name, p.typ, g.literalBody(p)), g.value(p.typ)
	return fmt.Sprintf(g.oneOf(
		"%[2]s := %[1]s\n%[2]s(%[3]s)\n%[2]s(%[3]s)",
		"defer %[1]s(%[3]s)",
		"%[2]s := make(chan bool)\ngo func(f func(%[4]s), arg %[4]s) {\ndefer close(%[2]s)\nf(arg)\n}(%[1]s, %[3]s)\n<-%[2]s",
	), fn, g.local("f"), arg, p.typ)
}

// capturedLoop calls closures after the loop whose variables they captured has ended.
func (g *generator) capturedLoop() string {
	i := variable{name: g.local("i"), typ: intType}
	header := fmt.Sprintf(g.oneOf("%s := 0; %[1]s < 2; %[1]s++", "%s := range 2", "_, %s := range []int{4, 7}"), i.name)
	return fmt.Sprintf("var %s []func()\nfor %s {\n%[1]s = append(%[1]s, func() {\n%[3]s})\n}\nfor _, f := range %[1]s {\nf()\n}",
		g.local("fs"), header, g.literalBody(i))
}

// function declares a function with named results, and calls it.
func (g *generator) function() string {
	name := g.global("fn")
	vars := []variable{input}
	for _, prefix := range []string{"p", "p", "r", "r"} {
		vars = append(vars, variable{name: g.local(prefix), typ: g.anyType()})
	}
	declared := func(vars []variable) string {
		return list(len(vars), func(i int) string { return vars[i].name + " " + vars[i].typ.name })
	}
	params, results := vars[1:3], []*typ{vars[3].typ, vars[4].typ}
	body := g.within(frame{vars: vars, traced: true, results: results, depth: g.depth + 1}, func() string {
		code := g.statements(3)
		code += g.logFrom(1)
		switch g.IntN(3) {
		case 0:
			return code + "return"
		case 1:
			return fmt.Sprintf("defer func() {\nt.log(recover())\n%s}()\n%spanic(%s)",
				g.within(frame{vars: vars, traced: true, depth: blockDepth}, func() string { return g.body() }), code, g.expr(g.typeWhere((*typ).isKey), 1))
		}
		return code + "return " + g.value(results[0]) + ", " + g.value(results[1])
	})
	g.declare("func %s(t *%s, x int64, %s) (%s) {\n%s\n}", name, g.helper("trace"), declared(params), declared(vars[3:]), body)
	call := fmt.Sprintf("%s(t, %s, %s, %s)", name, g.value(int64Type), g.value(params[0].typ), g.value(params[1].typ))
	return fmt.Sprintf("%s, %s := %s", g.bind(results[0]), g.bind(results[1]), call)
}
