package native

import (
	"reflect"
	"slices"
	"unsafe"

	"github.com/runnel-go/runnel/interp/internal/abi"
	"github.com/runnel-go/runnel/interp/internal/code"
)

// buildTable returns the table for the code of root, without the pointers that
// only the plugin's other functions use. One shared table would keep all their
// variables alive for as long as any function of the plugin can run.
func (g *generator) buildTable(root code.Callee) unsafe.Pointer {
	table := slices.Clone(g.words)
	for _, f := range g.reached {
		g.visitAddresses(f, func(slot int, t reflect.Type) {
			if t.Kind() == reflect.UnsafePointer { // a func is the process's own code, which the generator may use too
				table[slot] = nil
			}
		})
	}
	visited := map[code.Callee]bool{root: true}
	for pending := []code.Callee{root}; len(pending) > 0; pending = pending[1:] {
		g.visitAddresses(pending[0], func(slot int, _ reflect.Type) { table[slot] = g.words[slot] })
		for _, link := range pending[0].Code().Links {
			if link.Callee != nil && !visited[link.Callee] {
				visited[link.Callee], pending = true, append(pending, link.Callee)
			}
		}
	}
	return unsafe.Pointer(unsafe.SliceData(table))
}

// visitAddresses calls visit with the table slot and the type of each address that f links to.
func (g *generator) visitAddresses(f code.Callee, visit func(slot int, t reflect.Type)) {
	for _, link := range f.Code().Links {
		if link.Kind != code.Address {
			continue
		}
		slot, used := g.slots[abi.Word(link.Value)]
		if used {
			visit(slot, link.Type)
		}
	}
}
