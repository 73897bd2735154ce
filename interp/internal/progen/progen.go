// Package progen generates small Go programs whose output the language fixes, to compare ways of running them.
//
// A program is a few sections. Some are random statements over random types; the others are scenarios,
// templates of features that randomness would rarely line up, with random types and values in their holes.
//
// The language leaves some things open, and programs stay clear of them: expressions neither panic nor write
// variables, so their order of evaluation does not matter; the capacity that append or a conversion picks is
// clipped before it can show; no address is printed; and maps are walked in sorted order.
package progen

import (
	"fmt"
	"go/format"
	"math/rand/v2"
	"path"
	"regexp"
	"strings"
)

// A Program is a set of declarations for package main.
type Program struct {
	Seed uint64
	// Decls holds top-level declarations. Their names end in the seed, so many programs fit in one package.
	Decls   string
	Imports []string
	// Entry names a func(x int64) string that returns a trace. It keeps no state and is safe for concurrent use.
	Entry string
}

// Escaped starts the trace line for a panic that left its section, which none should.
const Escaped = "ESCAPED PANIC:"

// Generate returns the program for seed.
func Generate(seed uint64) Program {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0)), suffix: fmt.Sprint("_", seed), helpers: map[string]bool{}}
	g.declareTypes()

	var calls strings.Builder
	section := func(title string, body func() string) {
		name := g.global("section")
		g.frame = frame{vars: []variable{input}, traced: true}
		g.declare("func %s(t *%s, x int64) {\n%s}", name, g.helper("trace"), body())
		fmt.Fprintf(&calls, "t.section(%q, %s, x)\n", title, name)
	}
	for range 2 {
		section("random", func() string { return g.variables(3) + g.statements(5) + g.logFrom(1) })
	}
	// Consecutive seeds go through every scenario in turn.
	for _, s := range []scenario{scenarios()[seed%uint64(len(scenarios()))], pick(g, scenarios())} {
		section(s.name, func() string { return g.play(s) })
	}
	entry := "Entry" + g.suffix
	g.declare("func %s(x int64) string {\nt := &%s{}\n%sreturn t.String()\n}", entry, g.helper("trace"), &calls)

	decls, err := format.Source([]byte(g.decls.String()))
	if err != nil {
		panic(fmt.Sprintf("progen: seed %d: %v\n%s", seed, err, &g.decls))
	}
	return Program{Seed: seed, Decls: string(decls), Imports: importsOf(string(decls)), Entry: entry}
}

var importable = []string{
	"bufio", "bytes", "cmp", "container/heap", "context", "encoding/binary", "encoding/json", "errors", "fmt", "io",
	"iter", "maps", "math", "math/bits", "reflect", "runtime", "slices", "sort", "strconv", "strings", "sync",
	"sync/atomic", "time", "unicode", "unicode/utf8",
}

var qualifier = regexp.MustCompile(`\b([a-z0-9]+)\.[A-Z]`)

func importsOf(code string) []string {
	used := map[string]bool{}
	for _, match := range qualifier.FindAllStringSubmatch(code, -1) {
		used[match[1]] = true
	}
	return filter(importable, func(p string) bool { return used[path.Base(p)] })
}

type generator struct {
	*rand.Rand
	suffix  string
	names   int
	decls   strings.Builder
	helpers map[string]bool // those declared so far
	types   []*typ
	frame
}

// A frame is what the code being generated can refer to.
type frame struct {
	vars    []variable
	traced  bool    // the trace t is in scope
	loops   []*loop // enclosing, within this function
	results []*typ  // of this function; nil where returning would skip the rest of a section
	depth   int     // of nested blocks
}

type variable struct {
	name     string
	typ      *typ
	readOnly bool
}

// input is in scope everywhere, and keeps expressions from being constant.
var input = variable{"x", int64Type, true}

func (g *generator) local(prefix string) string {
	g.names++
	return fmt.Sprint(prefix, g.names)
}

func (g *generator) global(prefix string) string { return g.local(prefix) + g.suffix }

func (g *generator) declare(format string, args ...any) {
	fmt.Fprintf(&g.decls, format+"\n\n", args...)
}

// within generates code in another frame.
func (g *generator) within(f frame, code func() string) string {
	outer := g.frame
	g.frame = f
	defer func() { g.frame = outer }()
	return code()
}

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

func (g *generator) oneOf(choices ...string) string { return pick(g, choices) }

// attempt returns the code of a random rule. A rule that does not apply returns "", and at least one must apply.
func (g *generator) attempt(rules ...func() string) string {
	for {
		if code := pick(g, rules)(); code != "" {
			return code
		}
	}
}

func pick[T any](g *generator, choices []T) T { return choices[g.IntN(len(choices))] }

func filter[T any](all []T, keep func(T) bool) []T {
	var kept []T
	for _, v := range all {
		if keep(v) {
			kept = append(kept, v)
		}
	}
	return kept
}

// list joins n items with commas.
func list(n int, item func(i int) string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = item(i)
	}
	return strings.Join(items, ", ")
}
