package check

import (
	"go/ast"
	"go/types"
	"slices"

	"github.com/runnel-go/runnel/engine/host"
)

// references counts the ways in which a later cell can come to use each variable
// and function of the session. An object is referred to by its name, by the
// generics that mention it, which are lowered again for each instance, and by the
// streams that were built from it, which :export writes out. Code that has been
// lowered already needs no count: it holds the addresses of what it uses.
type references struct {
	counts       map[types.Object]int
	dependencies map[types.Object][]types.Object
	groups       map[types.Object]*genericGroup
	inPipelines  map[types.Object]bool // mentioned by a statement that uses the engine
	unreferenced []Unreferenced
}

// A genericGroup is the generics of one cell. They may refer to each other in a
// cycle, so they are released together.
type genericGroup struct {
	members, dependencies []types.Object
	referencedMembers     int
}

// An Unreferenced is a variable or function that no later cell can name.
type Unreferenced struct {
	Object types.Object
	// InPipeline is set if a statement that uses the engine mentions it.
	InPipeline bool
}

func newReferences() references {
	return references{
		counts: map[types.Object]int{}, dependencies: map[types.Object][]types.Object{},
		groups: map[types.Object]*genericGroup{}, inPipelines: map[types.Object]bool{},
	}
}

// TakeUnreferenced returns the objects that have lost their last reference since the previous call.
func (s *Session) TakeUnreferenced() []Unreferenced {
	taken := s.references.unreferenced
	s.references.unreferenced = nil
	for _, u := range taken {
		delete(s.docs, u.Object)
		if fn, ok := u.Object.(*types.Func); ok {
			delete(s.generics, fn)
		}
	}
	return taken
}

// addCell gives one reference to each variable and function that c declares. That
// of a method is never released, since a value of its type may exist anywhere.
func (r *references) addCell(c *Cell) {
	group := new(genericGroup)
	for _, obj := range c.Declared() {
		switch obj.(type) {
		case *types.Var, *types.Func:
			r.counts[obj] = 1
		}
	}
	var generics []ast.Node
	for _, decl := range c.File.Decls {
		if fn, ok := c.getGeneric(decl); ok {
			generics, group.members, r.groups[fn] = append(generics, decl), append(group.members, fn), group
		}
	}
	group.referencedMembers = len(group.members)
	group.dependencies = r.acquire(r.findMentions(c.Info, generics...), group.members)

	for _, stmt := range c.Statements {
		r.addStatement(c.Info, stmt)
	}
	for _, decl := range c.File.Decls {
		if decl, ok := decl.(*ast.GenDecl); ok {
			for _, spec := range decl.Specs {
				r.addStatement(c.Info, spec)
			}
		}
	}
}

// addStatement makes the streams that a statement declares refer to what it mentions.
func (r *references) addStatement(info *types.Info, statement ast.Node) {
	var streams []types.Object
	usesEngine := false
	for node := range ast.Preorder(statement) {
		id, ok := node.(*ast.Ident)
		if !ok || info.ObjectOf(id) == nil {
			continue
		}
		obj := info.ObjectOf(id)
		usesEngine = usesEngine || isOfEngine(obj) || getEngineType(obj.Type()) != nil
		if info.Defs[id] == obj && r.counts[obj] > 0 && describesPipeline(obj.Type()) {
			streams = append(streams, obj)
		}
	}
	if !usesEngine {
		return
	}
	mentions := r.findMentions(info, statement)
	for _, obj := range mentions {
		r.inPipelines[obj] = true
	}
	for _, stream := range streams {
		r.dependencies[stream] = r.acquire(mentions, streams)
	}
}

func isOfEngine(obj types.Object) bool {
	return obj.Pkg() != nil && obj.Pkg().Path() == host.EnginePath
}

// getEngineType returns the engine's type that t is or points to, or nil.
func getEngineType(t types.Type) *types.TypeName {
	if pointer, ok := types.Unalias(t).(*types.Pointer); ok {
		t = pointer.Elem()
	}
	if named, ok := types.Unalias(t).(*types.Named); ok && isOfEngine(named.Obj()) {
		return named.Obj()
	}
	return nil
}

// describesPipeline reports whether t is a stream or a part of one, as opposed to the outcome of a job.
func describesPipeline(t types.Type) bool {
	name := getEngineType(t)
	return name != nil && !slices.Contains([]string{"Results", "JobClient", "JobExecutionResult", "JobStats", "JobStatus"}, name.Name())
}

// findMentions returns the counted objects that the nodes use, each once.
func (r *references) findMentions(info *types.Info, nodes ...ast.Node) (mentions []types.Object) {
	seen := map[types.Object]bool{}
	for _, root := range nodes {
		for node := range ast.Preorder(root) {
			id, _ := node.(*ast.Ident)
			obj := info.Uses[id]
			if fn, ok := obj.(*types.Func); ok {
				obj = fn.Origin()
			}
			if r.counts[obj] > 0 && !seen[obj] {
				seen[obj], mentions = true, append(mentions, obj)
			}
		}
	}
	return mentions
}

// acquire adds a reference to each object that is not excluded, and returns those.
func (r *references) acquire(objects, excluded []types.Object) (acquired []types.Object) {
	for _, obj := range objects {
		if !slices.Contains(excluded, obj) {
			r.counts[obj]++
			acquired = append(acquired, obj)
		}
	}
	return acquired
}

// release drops one reference to obj, if it is counted, and so perhaps to what obj refers to.
func (r *references) release(obj types.Object) {
	for pending := []types.Object{obj}; len(pending) > 0; pending = pending[1:] {
		obj := pending[0]
		if r.counts[obj] != 1 {
			if r.counts[obj] > 1 {
				r.counts[obj]--
			}
			continue
		}
		delete(r.counts, obj)
		freed := []types.Object{obj}
		if group := r.groups[obj]; group != nil {
			group.referencedMembers--
			if group.referencedMembers > 0 {
				continue
			}
			freed, pending = group.members, append(pending, group.dependencies...)
		}
		for _, obj := range freed {
			r.unreferenced = append(r.unreferenced, Unreferenced{obj, r.inPipelines[obj]})
			pending = append(pending, r.dependencies[obj]...)
			delete(r.dependencies, obj)
			delete(r.groups, obj)
			delete(r.inPipelines, obj)
		}
	}
}
