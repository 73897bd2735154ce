// Package rtype gives each go/types type of a session its runtime type.
package rtype

import (
	"go/types"
	"reflect"
	"slices"

	"golang.org/x/tools/go/types/typeutil"

	"github.com/runnel-go/runnel/interp/internal/abi"
)

// Types holds the runtime types of one session.
type Types struct {
	main    *types.Package
	shapes  typeutil.Map // → reflect.Type
	handles typeutil.Map // → *Handle
	all     []*Handle    // in the order of their making
	numbers map[*abi.Type]int
}

// New returns the types of a session whose cells are in package main.
func New(main *types.Package) *Types { return &Types{main: main, numbers: map[*abi.Type]int{}} }

// Containing returns the types in use that are, or are made from, one of named.
func (ts *Types) Containing(named []*types.Named) []types.Type {
	if len(named) == 0 {
		return nil
	}
	used := make([]types.Type, len(ts.all))
	for i, h := range ts.all {
		used[i] = h.declared
	}
	return slices.DeleteFunc(used, func(t types.Type) bool {
		parts := map[*types.Named]bool{}
		Walk(t, ts.main, parts, func(*types.Named) {})
		for part := range parts {
			if slices.Contains(named, part.Origin()) {
				return false
			}
		}
		return true
	})
}

// Number returns the position of t among the session's types, and its declaration.
func (ts *Types) Number(t reflect.Type) (number int, declared types.Type, ok bool) {
	if number, ok = ts.numbers[abi.TypeOf(t)]; !ok {
		return 0, nil, false
	}
	return number, ts.all[number].declared, true
}

// Numbered is the inverse of Number.
func (ts *Types) Numbered(number int) reflect.Type { return ts.all[number].Reflect() }

// A Linker supplies the code of methods.
type Linker interface {
	// Methods returns the method set of t, without the methods that have no code.
	Methods(t types.Type) []*types.Selection
	// MethodCode returns the code of a method that Methods returned.
	MethodCode(method *types.Selection) abi.Code
}

// A Batch makes the types that one cell needs. Running code sees none of them
// before Commit, so a batch that is dropped changes nothing.
type Batch struct {
	*Types
	linker   Linker
	made     typeutil.Map // → *entry
	order    []*entry
	outdated typeutil.Map // → true
	// Methods wait until a type is complete, as their signatures may mention it.
	unfinished []func()
}

type entry struct {
	handle *Handle
	typ    reflect.Type
}

// Begin starts a batch, in which the outdated types are made anew.
func (ts *Types) Begin(linker Linker, outdated []types.Type) *Batch {
	b := &Batch{Types: ts, linker: linker}
	for _, t := range outdated {
		b.outdated.Set(t, true)
	}
	return b
}

// Handle returns the handle of t, which is usable after Commit.
func (b *Batch) Handle(t types.Type) *Handle { return b.complete(t).handle }

// Reflect returns the runtime type of t.
func (b *Batch) Reflect(t types.Type) reflect.Type { return b.complete(t).typ }

func (b *Batch) complete(t types.Type) *entry {
	e := b.entry(t)
	for len(b.unfinished) > 0 {
		finish := b.unfinished[0]
		b.unfinished = b.unfinished[1:]
		finish()
	}
	return e
}

func (b *Batch) entry(t types.Type) *entry {
	t = types.Default(types.Unalias(t))
	if e, ok := b.made.At(t).(*entry); ok {
		return e
	}
	if h, ok := b.handles.At(t).(*Handle); ok && b.outdated.At(t) == nil {
		return &entry{h, h.Reflect()}
	}
	typ := b.build(t)
	if e, ok := b.made.At(t).(*entry); ok { // forged, or reached through itself
		return e
	}
	return b.add(t, typ)
}

func (b *Batch) add(t types.Type, typ reflect.Type) *entry {
	h, ok := b.handles.At(t).(*Handle)
	if !ok {
		h = &Handle{declared: t}
	}
	e := &entry{h, typ}
	b.made.Set(t, e)
	b.order = append(b.order, e)
	return e
}

// Commit publishes the batch. The code of its methods must be ready to run.
func (b *Batch) Commit() {
	for _, e := range b.order {
		h := e.handle
		if b.handles.Set(h.declared, h) == nil {
			h.number, b.all = len(b.all), append(b.all, h)
		}
		h.set(e.typ)
		b.numbers[h.Descriptor()] = h.number
	}
}
