package progen

import (
	"fmt"
	"slices"
	"strings"
)

// A kind is a bit, so that kinds combine into classes.
type kind int

const (
	signed kind = 1 << iota
	unsigned
	float
	complexNumber
	text
	boolean
	array
	slice
	mapping
	structure
	boxed   // any, holding a value of a key type
	pointer // never nil, and only ever the type of a variable, so that no address is printed

	integer    = signed | unsigned
	realNumber = integer | float
	number     = realNumber | complexNumber
	ordered    = realNumber | text
	scalar     = number | text | boolean
	anyKind    = pointer - 1
)

type typ struct {
	name      string
	kind      kind
	size      int // bits of a number, or the length of an array
	key, elem *typ
	fields    []field
	methods   bool // it has Hash and Set
}

type field struct {
	name     string
	typ      *typ
	embedded bool
}

func (t *typ) String() string { return t.name }

func (t *typ) is(class kind) bool { return t.kind&class != 0 }

// holds reports whether t or a part of it is of the class.
func (t *typ) holds(class kind) bool {
	return t.is(class) || t.elem != nil && t.elem.holds(class) ||
		slices.ContainsFunc(t.fields, func(f field) bool { return f.typ.holds(class) })
}

func (t *typ) comparable() bool { return !t.holds(slice | mapping) }

// isKey reports whether t's values equal themselves and sort the same way in every process when fmt prints a map.
func (t *typ) isKey() bool { return !t.holds(slice | mapping | float | complexNumber | boxed) }

var (
	intType        = &typ{name: "int", kind: signed, size: 32} // literals must fit on every platform
	int64Type      = &typ{name: "int64", kind: signed, size: 64}
	byteType       = &typ{name: "uint8", kind: unsigned, size: 8}
	runeType       = &typ{name: "int32", kind: signed, size: 32}
	float64Type    = &typ{name: "float64", kind: float, size: 64}
	complex128Type = &typ{name: "complex128", kind: complexNumber, size: 128}
	stringType     = &typ{name: "string", kind: text}
	boolType       = &typ{name: "bool", kind: boolean}
	anyType        = &typ{name: "any", kind: boxed}

	otherBasicTypes = []*typ{
		byteType, runeType, complex128Type, anyType,
		{name: "int8", kind: signed, size: 8},
		{name: "int16", kind: signed, size: 16},
		{name: "uint16", kind: unsigned, size: 16},
		{name: "uint32", kind: unsigned, size: 32},
		{name: "uint64", kind: unsigned, size: 64},
		{name: "uint", kind: unsigned, size: 32},
		{name: "uintptr", kind: unsigned, size: 32},
		{name: "float32", kind: float, size: 32},
		{name: "complex64", kind: complexNumber, size: 64},
	}
)

// declareTypes chooses the program's types. They are few, so that values of one type often meet.
func (g *generator) declareTypes() {
	g.types = []*typ{intType, int64Type, float64Type, stringType, boolType}
	for _, i := range g.Perm(len(otherBasicTypes))[:5] {
		g.types = append(g.types, otherBasicTypes[i])
	}
	g.addType(g.define(*g.typeOf(ordered)))
	for _, i := range g.Perm(5) {
		t := g.compositeType([]kind{array, slice, mapping, structure, structure}[i])
		if t.is(structure) && !g.oneIn(5) || g.oneIn(4) {
			t = g.define(*t)
		}
		g.addType(t)
	}
}

func (g *generator) addType(t *typ) { g.types = append(g.types, t) }

func (g *generator) typeOf(class kind) *typ {
	return g.typeWhere(func(t *typ) bool { return t.is(class) })
}

// typeWhere returns nil if no type will do.
func (g *generator) typeWhere(ok func(*typ) bool) *typ {
	if choices := filter(g.types, ok); len(choices) > 0 {
		return pick(g, choices)
	}
	return nil
}

// anyType favours the program's own types over the basic ones.
func (g *generator) anyType() *typ {
	return g.types[max(g.IntN(len(g.types)), g.IntN(len(g.types)))]
}

func (g *generator) compositeType(k kind) *typ {
	t := &typ{kind: k}
	switch k {
	case array:
		t.size, t.elem = 1+g.IntN(3), g.anyType()
		t.name = fmt.Sprintf("[%d]%s", t.size, t.elem)
	case slice:
		t.elem = g.anyType()
		t.name = "[]" + t.elem.name
	case mapping:
		t.key, t.elem = g.typeWhere((*typ).isKey), g.anyType()
		t.name = fmt.Sprintf("map[%s]%s", t.key, t.elem)
	default:
		var lines []string
		if base := g.typeWhere(func(t *typ) bool { return t.methods }); g.oneIn(2) {
			t.fields, lines = []field{{base.name, base, true}}, []string{base.name}
		}
		for range 1 + g.IntN(3) {
			f := field{name: g.local(g.oneOf("F", "f")), typ: g.anyType()}
			t.fields, lines = append(t.fields, f), append(lines, f.name+" "+f.typ.name)
		}
		t.name = "struct{" + strings.Join(lines, "; ") + "}"
	}
	return t
}

// define declares a named type like t, with a value method, a pointer method and perhaps a String method.
func (g *generator) define(t typ) *typ {
	underlying := t.name
	t.name = g.global(g.oneOf("T", "t"))
	g.declare("type %s %s", t.name, underlying)
	hash := g.within(frame{vars: []variable{input, {name: "r", typ: &t}}}, func() string { return g.expr(intType, 2) })
	g.declare("func (r %s) Hash(x int64) int { return len(fmt.Sprint(r)) + %s }", t.name, hash)
	g.declare("func (r *%s) Set(v %[1]s) (old %[1]s) {\nold, *r = *r, v\nreturn\n}", t.name)
	if g.oneIn(3) {
		g.declare(`func (r %s) String() string { return fmt.Sprint("<", (%s)(r), ">") }`, t.name, underlying)
	}
	t.methods = true
	return &t
}
