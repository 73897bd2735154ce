package native

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/runnel-go/runnel/interp/internal/abi"
	"github.com/runnel-go/runnel/interp/internal/code"
	"github.com/runnel-go/runnel/interp/internal/rt"
	"github.com/runnel-go/runnel/interp/internal/source"
)

// The compiler finds lowered code too wordy to inline, so calls of functions
// up to this many lines are inlined here.
const inlineLines = 80

func (g *generator) size(f code.Callee) int {
	if g.recursive[f] {
		return inlineLines + 1
	}
	size, ok := g.sizes[f]
	if !ok {
		for _, line := range f.Code().Lines {
			if line.Only == code.Interpreted {
				continue
			}
			if size++; line.Op == code.Call && g.size(f.Code().Links[line.Callee].Callee) <= inlineLines {
				size += g.size(f.Code().Links[line.Callee].Callee)
			}
		}
		g.sizes[f] = size
	}
	return size
}

// name returns the name of f's Go function, which takes the thread and the table first.
func (g *generator) name(f code.Callee) string {
	if !slices.Contains(g.called, f) {
		g.called = append(g.called, f)
	}
	return "f" + strconv.Itoa(slices.Index(g.called, f))
}

func (g *generator) params(vars []code.Var) string {
	var list []string
	for _, v := range vars {
		list = append(list, strings.TrimSuffix(v.Name, "@")+" "+g.typ(v.Type))
	}
	return strings.Join(list, ", ")
}

func (g *generator) function(i int, f code.Callee) {
	g.printf("func f%d(t %s, u table, %s) (%s) {", i, headerType, g.params(f.Code().Params), g.typeList(f.Code().Results))
	if g.recursive[f] {
		g.at(nil)
		g.printf("if t.Signal != 0 || t.Stack.High-t.Stack.Low > %d { %s }", rt.MaxStack, g.onThread((*rt.Thread).Poll))
	}
	b := g.newBody(f.Code(), "")
	b.declare()
	b.write()
	g.printf("}")
}

// A body is one copy of a function's statements.
type body struct {
	*generator
	fn     *code.Func
	suffix string // of its variables and labels, if it is inlined
	// Where an inlined copy puts its results, and the site of the call.
	results []string
	caller  *source.Site
}

func (g *generator) newBody(fn *code.Func, suffix string) *body {
	return &body{generator: g, fn: fn, suffix: suffix}
}

// inline writes f's code in place of a call.
func (g *generator) inline(f code.Callee, results, args []string, site *source.Site) {
	g.inlined++
	b := g.newBody(f.Code(), "_"+strconv.Itoa(g.inlined))
	b.results, b.caller = results, site
	g.printf("{")
	for i, p := range b.fn.Params {
		g.printf("var %s %s = %s; _ = %[1]s", b.expand(p.Name), p.Type, args[i])
	}
	b.declare()
	b.write()
	g.printf("goto end%s\nend%[1]s:\n}", b.suffix)
}

func (b *body) expand(text string) string {
	return code.Expand(text, b.suffix, func(i int) string {
		switch link := b.fn.Links[i]; link.Kind {
		case code.Type:
			return b.typ(link.Type)
		case code.Constant:
			return "k" + strconv.Itoa(i) + b.suffix
		case code.Lend:
			return "lend"
		default:
			return b.word(abi.Word(link.Value), link.Type)
		}
	})
}

func (b *body) expandAll(texts []string) []string {
	expanded := make([]string, len(texts))
	for i, text := range texts {
		expanded[i] = b.expand(text)
	}
	return expanded
}

// declare writes the variables. Constants are variables too, since arithmetic
// on them must wrap or panic as it would at run time.
func (b *body) declare() {
	for _, v := range b.fn.Vars {
		b.printf("var %s %s; _ = %[1]s", b.expand(v.Name), v.Type)
	}
	for i, link := range b.fn.Links {
		if link.Kind == code.Constant {
			b.printf("var k%d%s %s%s; _ = k%[1]d%[2]s", i, b.suffix, link.Type, initialiser(link.Value))
		}
	}
}

func initialiser(v reflect.Value) string {
	switch {
	case !v.IsValid():
		return ""
	case v.Kind() == reflect.String:
		return " = " + strconv.Quote(v.String())
	case v.CanFloat():
		return fmt.Sprintf(" = %x", v.Float())
	case v.CanComplex():
		return fmt.Sprintf(" = complex(%x, %x)", real(v.Complex()), imag(v.Complex()))
	}
	return fmt.Sprintf(" = %v", v)
}

func (b *body) write() {
	for _, line := range b.fn.Lines {
		if line.Only == code.Interpreted {
			continue
		}
		site := cmp.Or(line.Site, b.caller)
		args, results := b.expandAll(line.Args), b.expandAll(line.Results)
		b.at(site)
		switch line.Op {
		case code.Statement:
			b.printf("%s", b.expand(line.Text))
		case code.Label:
			b.printf("%s:", b.expand(line.Text))
		case code.LoopHead:
			b.printf("%s: if t.Signal != 0 { %s }", b.expand(line.Text), b.onThread((*rt.Thread).Poll))
		case code.Call:
			if callee := b.fn.Links[line.Callee].Callee; b.size(callee) <= inlineLines {
				b.inline(callee, results, args, site)
			} else {
				b.printf("%s", code.Assign(results, fmt.Sprintf("%s(t, u, %s)", b.name(callee), strings.Join(args, ", "))))
			}
		case code.Return:
			if b.suffix == "" {
				b.printf("return %s", strings.Join(args, ", "))
			} else {
				b.printf("%s; goto end%s", code.Assign(b.results, strings.Join(args, ", ")), b.suffix)
			}
		}
	}
}
