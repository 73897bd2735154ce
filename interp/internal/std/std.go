// Package std is the library that cells see: Go's standard library and Runnel's own packages.
//
// For each package it holds the types (as export data, so a session needs no toolchain), the compiled
// functions and variables, and the documentation. Generic functions have no compiled form; [Library.Generic]
// supplies source for them.
package std

//go:generate go run ./gen

import (
	"maps"
	"reflect"
	"slices"
	"strings"
)

const (
	module = "github.com/runnel-go/runnel"
	// supportPrefix starts the paths of packages that are bound like any other, but that only shims may import.
	supportPrefix = module + "/interp/internal/std/"
)

func isSupportPackage(path string) bool { return strings.HasPrefix(path, supportPrefix) }

// A binding is the generated table of one package.
type binding struct {
	path, name string
	archive    string   // the file under data/ that holds its types and documentation
	values     []symbol // functions, and pointers to variables; sorted
	types      []symbol // nil pointers to types; sorted
	constants  []platformConstant
	others     string // the members with no run-time form, separated by spaces
}

type symbol struct {
	name  string
	value any
}

// A platformConstant is left out of the export data because its value depends on where the program runs.
type platformConstant struct {
	name, typ string
	value     any // an int64, uint64, string or bool
}

var bindings = map[string]*binding{}

// register adds a table. That of a later Go version extends packages that another table has.
func register(table []binding) {
	for i := range table {
		b := &table[i]
		if other := bindings[b.path]; other != nil {
			b.values, b.types = mergeSymbols(b.values, other.values), mergeSymbols(b.types, other.types)
			b.constants, b.others = slices.Concat(b.constants, other.constants), b.others+" "+other.others
		}
		bindings[b.path] = b
	}
}

func mergeSymbols(a, b []symbol) []symbol {
	merged := slices.Concat(a, b)
	slices.SortFunc(merged, func(x, y symbol) int { return strings.Compare(x.name, y.name) })
	return merged
}

func find(symbols []symbol, name string) (any, bool) {
	i, ok := slices.BinarySearchFunc(symbols, name, func(s symbol, name string) int { return strings.Compare(s.name, name) })
	if !ok {
		return nil, false
	}
	return symbols[i].value, true
}

// Value returns a non-generic function, or a pointer to a variable.
func Value(path, name string) (reflect.Value, bool) {
	b, ok := bindings[path]
	if !ok {
		return reflect.Value{}, false
	}
	v, ok := find(b.values, name)
	return reflect.ValueOf(v), ok
}

// Paths returns the import paths that cells may use, sorted.
func Paths() []string {
	paths := slices.AppendSeq([]string{"unsafe"}, maps.Keys(bindings))
	slices.Sort(paths)
	return slices.DeleteFunc(paths, isSupportPackage)
}

// preferred orders the packages that share a name. Any other comes after them.
var preferred = []string{"math/rand/v2", "crypto/rand", "math/rand", "text/template", "text/scanner"}

// PathFor chooses the package that a cell means when it selects members from name without importing it.
// A package that lacks a member is still chosen if no other does better, so the error can name the member.
func PathFor(name string, members []string) (path string, ok bool) {
	if name == "unsafe" {
		return name, true
	}
	most := -1
	for _, candidate := range slices.Concat(preferred, Paths()) {
		b := bindings[candidate]
		if b == nil || b.name != name {
			continue
		}
		n := 0
		for _, member := range members {
			if b.has(member) {
				n++
			}
		}
		if n > most {
			path, most = candidate, n
		}
	}
	return path, path != ""
}

func (b *binding) has(member string) bool {
	_, isValue := find(b.values, member)
	_, isType := find(b.types, member)
	return isValue || isType || slices.Contains(strings.Fields(b.others), member)
}
