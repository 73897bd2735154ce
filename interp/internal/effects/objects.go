package effects

import (
	"go/types"
	"iter"
	"reflect"

	"golang.org/x/tools/container/intsets"
)

// A set holds the ids of objects.
type set = intsets.Sparse

// An object stands for all the memory that one operation allocates, or for part of what a root refers to.
type object struct {
	id       int
	contents set // what the analyzed code may store in it
	access   access

	root *root   // nil if the analyzed code allocates it
	next *object // what an object of a root refers to before the call

	parent *object // of a field
	fields map[int32]*object

	boxed    types.Type // of the value, if it is an interface's
	function *Function  // if it is a func value
	closure  *frame     // if that func value has captures
	library  *model     // how to call it, if it is a library's func value
}

type rootKind uint8

const (
	sessionVariable rootKind = iota
	capturedVariable
	parameter
	emitParameter
	receiver
	libraryMemory
)

// A root is a way in which memory that exists before the call reaches the function.
type root struct {
	kind rootKind
	// The variable itself, what it points to, and everything beyond that.
	levels [3]*object

	name     string
	variable *types.Var
	value    reflect.Value // invalid in a static query
	code     *codeValues   // found on first use
}

// An access is a set of the ways in which an object is used.
type access uint8

const (
	read access = 1 << iota
	written
	writtenAtomically
	// The change is state of the job: it is not to a handle, and the job may go on after it.
	stateWritten
	// The same, unless the interface through which it is made holds a handle.
	stateWrittenIndirectly
	// By code that the entry function calls, and by a closure that it only makes.
	changedNow
	changedLater

	changed = written | writtenAtomically
)

func (r *root) getAccess() access {
	return r.levels[0].access | r.levels[1].access | r.levels[2].access
}

func (r *root) isIn(objects *set) bool {
	return objects.Has(r.levels[0].id) || objects.Has(r.levels[1].id) || objects.Has(r.levels[2].id)
}

// A heap holds the objects of one query.
type heap struct {
	objects []*object
	roots   []*root
	changed bool // a set has grown in this pass
}

func (h *heap) newObject() *object {
	o := &object{id: len(h.objects)}
	h.objects, h.changed = append(h.objects, o), true
	return o
}

func (h *heap) newRoot(kind rootKind) *root {
	r := &root{kind: kind}
	for i := range r.levels {
		r.levels[i] = h.newObject()
		r.levels[i].root = r
	}
	for i, level := range r.levels {
		level.next = r.levels[min(i+1, len(r.levels)-1)]
	}
	h.roots = append(h.roots, r)
	return r
}

// each iterates over a snapshot of objects.
func (h *heap) each(objects *set) iter.Seq[*object] {
	return func(yield func(*object) bool) {
		var buffer [16]int
		for _, id := range objects.AppendTo(buffer[:0]) {
			if !yield(h.objects[id]) {
				return
			}
		}
	}
}

func (h *heap) insert(to *set, o *object) {
	if to != nil && to.Insert(o.id) {
		h.changed = true
	}
}

func (h *heap) union(to, from *set) {
	if to != nil && !from.SubsetOf(to) {
		to.UnionWith(from)
		h.changed = true
	}
}

// getField returns the object of a field. Fields of fields, and of roots, are not told apart.
func (h *heap) getField(o *object, index int32) *object {
	if o.root != nil || o.parent != nil {
		return o
	}
	if o.fields == nil {
		o.fields = map[int32]*object{}
	}
	if o.fields[index] == nil {
		o.fields[index] = h.newObject()
		o.fields[index].parent = o
	}
	return o.fields[index]
}

// load adds to result what o may hold.
func (h *heap) load(result *set, o *object) {
	h.union(result, &o.contents)
	if o.next != nil {
		h.insert(result, o.next)
	}
	if o.parent != nil {
		h.union(result, &o.parent.contents)
	}
	for _, field := range o.fields {
		h.union(result, &field.contents)
	}
}

// getUnboxed returns objects with each interface value replaced by what it holds.
func (h *heap) getUnboxed(objects *set) *set {
	var result set
	for o := range h.each(objects) {
		if o.boxed != nil {
			result.UnionWith(&o.contents)
		} else {
			result.Insert(o.id)
		}
	}
	return &result
}

// existsBefore reports whether the analyzed code has allocated none of the values in objects.
func (h *heap) existsBefore(objects *set) bool {
	for o := range h.each(h.getUnboxed(objects)) {
		if o.root == nil {
			return false
		}
	}
	return true
}

// findReachable returns the objects that can be reached from start. Only a closure's
// own code can use what it has captured, so that is left out unless withCaptures is set.
func (h *heap) findReachable(start *set, withCaptures bool) *set {
	var found, pending set
	pending.Copy(start)
	for id := 0; pending.TakeMin(&id); {
		o := h.objects[id]
		if !found.Insert(id) || o.function != nil && !withCaptures {
			continue
		}
		pending.UnionWith(&o.contents)
		for _, related := range []*object{o.next, o.parent} {
			if related != nil {
				pending.Insert(related.id)
			}
		}
		for _, field := range o.fields {
			pending.Insert(field.id)
		}
	}
	return &found
}

// findStored returns what the analyzed code may make reachable from the chosen roots.
func (h *heap) findStored(choose func(*root) bool) *set {
	var stored set
	for _, r := range h.roots {
		if choose(r) {
			for _, level := range r.levels {
				stored.UnionWith(&level.contents)
			}
		}
	}
	return h.findReachable(&stored, true)
}
