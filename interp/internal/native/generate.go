// Package native compiles lowered functions into a Go plugin and loads it.
//
// A plugin imports nothing. All that it needs of the process, library functions
// included, is in a table of words passed to each function. So it builds fast,
// and its source depends only on the code, never on a session's addresses: the
// same cell typed again finds it in the cache.
package native

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"github.com/runnel-go/runnel/engine/host"
	"github.com/runnel-go/runnel/interp/internal/abi"
	"github.com/runnel-go/runnel/interp/internal/code"
	"github.com/runnel-go/runnel/interp/internal/rt"
	"github.com/runnel-go/runnel/interp/internal/source"
)

// A LoopSpec asks for a [host.Loop] around a function.
type LoopSpec struct {
	Callee code.Callee
	Shape  host.Shape
	Method bool         // the function's first parameter is a receiver, which the shape leaves out
	Fails  bool         // its last result is an error
	Emits  reflect.Type // the layout of what it emits, if it does
}

// A generator writes a plugin's source.
type generator struct {
	text    strings.Builder
	types   map[reflect.Type]string
	aliases strings.Builder
	words   []unsafe.Pointer
	slots   map[unsafe.Pointer]int
	site    *source.Site
	sites   []*source.Site // for each line of text
	inlined int

	loops     []LoopSpec
	reached   []code.Callee // every function whose code is in the plugin
	recursive map[code.Callee]bool
	sizes     map[code.Callee]int
	entries   []code.Callee // those that can be called from outside it
	called    []code.Callee // those that need a Go function
}

const prelude = `package main

import "unsafe"

type word = unsafe.Pointer
type table = *[1 << 24]word

func as[T any](w word) T { return *(*T)(word(&w)) }

func wordOf[T any](f T) word { return *(*word)(word(&f)) }

var never bool
var escaped any

// lend keeps *p on the stack, but not what *p points to: the callee may store that.
func lend[T any](p *T) word {
	if never {
		escaped = *p
	}
	hidden := uintptr(word(p))
	return *(*word)(word(&hidden))
}
`

func generate(roots []code.Callee, loops []LoopSpec) *generator {
	g := &generator{loops: loops, types: map[reflect.Type]string{}, slots: map[unsafe.Pointer]int{},
		recursive: map[code.Callee]bool{}, sizes: map[code.Callee]int{}}
	for _, root := range roots {
		g.addEntry(root)
	}
	var exported []string
	for i, loop := range loops {
		g.loop(i, loop)
		exported = append(exported, fmt.Sprintf("wordOf(loop%d)", i))
	}
	for i, f := range g.entries {
		g.entry(i, f)
		exported = append(exported, fmt.Sprintf("wordOf(entry%d)", i), g.resume(i, f), fmt.Sprintf("wordOf(%s)", g.name(f)))
	}
	for i := 0; i < len(g.called); i++ {
		g.function(i, g.called[i])
	}
	g.printf("func Exported() []word { return []word{%s} }", strings.Join(exported, ", "))
	return g
}

// source has one line directive only: the compiler goes through all of them for each block.
func (g *generator) source(file string) string {
	return prelude + g.aliases.String() + "//line " + file + ":1\n" + g.text.String()
}

func (g *generator) printf(format string, args ...any) {
	for i, arg := range args {
		if t, ok := arg.(reflect.Type); ok {
			args[i] = g.typ(t)
		}
	}
	text := fmt.Sprintf(format+"\n", args...)
	g.text.WriteString(text)
	for range strings.Count(text, "\n") {
		g.sites = append(g.sites, g.site)
	}
}

func (g *generator) addEntry(f code.Callee) {
	if !slices.Contains(g.entries, f) {
		g.entries = append(g.entries, f)
		g.reach(f, nil)
	}
}

// reach finds what f calls or makes a func value of, and marks at least one
// function in each cycle of calls.
func (g *generator) reach(f code.Callee, callers []code.Callee) {
	if slices.Contains(callers, f) {
		g.recursive[f] = true
	}
	if slices.Contains(g.reached, f) {
		return
	}
	g.reached = append(g.reached, f)
	for _, link := range f.Code().Links {
		if link.Kind == code.Function {
			g.reach(link.Callee, append(callers, f))
		}
	}
	for _, link := range f.Code().Links {
		if link.Kind == code.Address && link.Callee != nil {
			defer g.addEntry(link.Callee)
		}
	}
}

// typ names a layout.
func (g *generator) typ(t reflect.Type) string {
	if name, ok := g.types[t]; ok {
		return name
	}
	var spelled string
	switch t.Kind() {
	case reflect.UnsafePointer:
		return "word"
	case reflect.Pointer:
		spelled = "*" + g.typ(t.Elem())
	case reflect.Slice:
		spelled = "[]" + g.typ(t.Elem())
	case reflect.Array:
		spelled = fmt.Sprintf("[%d]%s", t.Len(), g.typ(t.Elem()))
	case reflect.Map:
		spelled = fmt.Sprintf("map[%s]%s", g.typ(t.Key()), g.typ(t.Elem()))
	case reflect.Interface:
		spelled = "struct{ F0, F1 word }"
	case reflect.Func:
		spelled = fmt.Sprintf("func(%s) (%s)", g.typeList(slices.Collect(t.Ins())), g.typeList(slices.Collect(t.Outs())))
	case reflect.Struct:
		var fields []string
		for field := range t.Fields() {
			fields = append(fields, field.Name+" "+g.typ(field.Type))
		}
		spelled = "struct{ " + strings.Join(fields, "; ") + " }"
	default:
		return t.Kind().String()
	}
	g.types[t] = "T" + strconv.Itoa(len(g.types))
	fmt.Fprintf(&g.aliases, "type %s = %s\n", g.types[t], spelled)
	return g.types[t]
}

func (g *generator) typeList(types []reflect.Type) string {
	names := make([]string, len(types))
	for i, t := range types {
		names[i] = g.typ(t)
	}
	return strings.Join(names, ", ")
}

// word returns the expression for a pointer or func of the process.
func (g *generator) word(w unsafe.Pointer, as reflect.Type) string {
	slot, ok := g.slots[w]
	if !ok {
		slot = len(g.words)
		g.slots[w], g.words = slot, append(g.words, w)
	}
	if as.Kind() == reflect.UnsafePointer {
		return fmt.Sprintf("u[%d]", slot)
	}
	// If a callee is the result of a call, the compiler searches the whole function for it, each time.
	return fmt.Sprintf("(*(*%s)(word(&u[%d])))", g.typ(as), slot)
}

var headerType = reflect.TypeFor[*rt.Header]()

// onThread returns the statement that calls a method of the thread.
func (g *generator) onThread(method func(*rt.Thread)) string {
	return g.word(abi.Word(reflect.ValueOf(method)), reflect.TypeFor[func(*rt.Header)]()) + "(t)"
}

// at attributes the next lines to site.
func (g *generator) at(site *source.Site) { g.site = site }
