package export

import (
	"cmp"
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"math"
	"slices"

	"github.com/runnel-go/runnel/interp/internal/check"
	"github.com/runnel-go/runnel/interp/internal/effects"
)

// A history is a session's cells, indexed as one program.
type history struct {
	Session
	info    *types.Info
	parents map[ast.Node]ast.Node
	idents  map[types.Object][]*ast.Ident // the uses of each object

	steps        []*step
	declarations map[types.Object]*declaration
	methods      map[string][]types.Object // by name
	declaredBy   map[*types.Var]*step

	usages       map[ast.Node]effects.Usage // memo of getUsage
	addressTaken map[*types.Var]bool        // a pointer to it is kept
	aliases      map[*types.Var]*types.Var  // a union-find of variables that may share memory
}

// A declaration is a top-level func or method, a const group or one type.
type declaration struct {
	cell *check.Cell
	node ast.Node
}

// A step is a top-level statement or var spec, or the call of a cell's init or main.
type step struct {
	index int
	cell  *check.Cell // nil for the job that an export adds
	node  ast.Node
	calls *types.Func // the init or main, if the step is its call

	now, later *facts // what it does itself, and what the functions that it hands on would do
	does       *facts // now, and the later of what it sets going
	sinks      []*step
	types      []*types.Named // those of the session that it works with
}

func newHistory(session Session) *history {
	h := &history{
		Session: session,
		info: &types.Info{
			Types: map[ast.Expr]types.TypeAndValue{}, Defs: map[*ast.Ident]types.Object{}, Uses: map[*ast.Ident]types.Object{},
			Selections: map[*ast.SelectorExpr]*types.Selection{},
		},
		parents: map[ast.Node]ast.Node{}, idents: map[types.Object][]*ast.Ident{},
		declarations: map[types.Object]*declaration{}, methods: map[string][]types.Object{}, declaredBy: map[*types.Var]*step{},
		usages: map[ast.Node]effects.Usage{}, addressTaken: map[*types.Var]bool{}, aliases: map[*types.Var]*types.Var{},
	}
	for _, cell := range session.Cells() {
		cell.Restore()
		maps.Copy(h.info.Types, cell.Info.Types)
		maps.Copy(h.info.Defs, cell.Info.Defs)
		maps.Copy(h.info.Uses, cell.Info.Uses)
		maps.Copy(h.info.Selections, cell.Info.Selections)
		h.addDeclarations(cell)
		h.addSteps(cell)
	}
	for id, obj := range h.info.Uses {
		h.idents[obj] = append(h.idents[obj], id)
	}
	for _, s := range h.steps {
		h.analyse(s)
	}
	return h
}

func (h *history) adopt(root ast.Node) {
	ast.PreorderStack(root, nil, func(n ast.Node, stack []ast.Node) bool {
		if len(stack) > 0 {
			h.parents[n] = stack[len(stack)-1]
		}
		return true
	})
}

func (h *history) addDeclarations(cell *check.Cell) {
	for _, decl := range cell.File.Decls[1:] {
		h.adopt(decl)
		switch decl := decl.(type) {
		case *ast.FuncDecl:
			obj := h.info.Defs[decl.Name]
			h.declarations[obj] = &declaration{cell, decl}
			if decl.Recv != nil {
				h.methods[obj.Name()] = append(h.methods[obj.Name()], obj)
			}
		case *ast.GenDecl:
			group := &declaration{cell, decl} // constants stay together, for iota
			for _, spec := range decl.Specs {
				switch spec := spec.(type) {
				case *ast.TypeSpec:
					h.declarations[h.info.Defs[spec.Name]] = &declaration{cell, spec}
				case *ast.ValueSpec:
					for _, name := range spec.Names {
						if decl.Tok == token.CONST {
							h.declarations[h.info.Defs[name]] = group
						}
					}
				}
			}
		}
	}
}

func (h *history) addSteps(cell *check.Cell) {
	add := func(node ast.Node, calls *types.Func) {
		s := &step{index: len(h.steps), cell: cell, node: node, calls: calls}
		h.steps = append(h.steps, s)
		for _, v := range h.declares(node) {
			h.declaredBy[v] = s
		}
	}
	var specs []ast.Spec
	var inits []*ast.FuncDecl
	for _, decl := range cell.File.Decls[1:] {
		if gen, ok := decl.(*ast.GenDecl); ok && gen.Tok == token.VAR {
			specs = append(specs, gen.Specs...)
		} else if fn, ok := decl.(*ast.FuncDecl); ok && fn.Recv == nil && fn.Name.Name == "init" {
			inits = append(inits, fn)
		}
	}
	order := func(spec ast.Spec) int {
		return slices.IndexFunc(cell.Info.InitOrder, func(i *types.Initializer) bool { return within(i.Rhs.Pos(), spec) })
	}
	slices.SortStableFunc(specs, func(a, b ast.Spec) int { return cmp.Compare(order(a), order(b)) })
	for _, spec := range specs {
		add(spec, nil)
	}
	for _, fn := range inits {
		add(fn.Name, h.info.Defs[fn.Name].(*types.Func))
	}
	for _, stmt := range cell.Statements {
		h.adopt(stmt)
		if decl, ok := stmt.(*ast.DeclStmt); ok {
			for _, spec := range decl.Decl.(*ast.GenDecl).Specs {
				add(spec, nil)
			}
		} else if _, empty := stmt.(*ast.EmptyStmt); !empty {
			add(stmt, nil)
		}
	}
	for _, obj := range cell.Declared() {
		if fn, ok := obj.(*types.Func); ok && fn.Name() == "main" && fn.Signature().Recv() == nil && len(cell.Statements) == 0 {
			add(h.declarations[fn].node.(*ast.FuncDecl).Name, fn)
		}
	}
}

// assigned returns the left and right of an assignment or var spec.
func assigned(node ast.Node) (left, right []ast.Expr) {
	switch node := node.(type) {
	case *ast.AssignStmt:
		return node.Lhs, node.Rhs
	case *ast.ValueSpec:
		for _, name := range node.Names {
			left = append(left, name)
		}
		return left, node.Values
	}
	return nil, nil
}

func (h *history) declares(node ast.Node) (vars []*types.Var) {
	left, _ := assigned(node)
	for _, e := range left {
		if id, ok := e.(*ast.Ident); ok && id.Name != "_" {
			if v, ok := h.info.Defs[id].(*types.Var); ok {
				vars = append(vars, v)
			}
		}
	}
	return vars
}

// sessionVar returns obj if it is a variable of the session, and else nil.
func (h *history) sessionVar(obj types.Object) *types.Var {
	if v, ok := obj.(*types.Var); ok && h.declaredBy[v] != nil {
		return v
	}
	return nil
}

// object returns what an identifier means, with a generic's instance taken as the generic.
func (h *history) object(id *ast.Ident) types.Object {
	obj := cmp.Or(h.info.Uses[id], h.info.Defs[id])
	if fn, ok := obj.(*types.Func); ok {
		return fn.Origin()
	}
	return obj
}

func (s *step) failed() bool { return s.cell != nil && s.cell.Reached != math.MaxInt }

// ran reports whether the step is known to have run to its end.
func (s *step) ran() bool { return !s.failed() || s.node.End() <= s.cell.Reached }

func (h *history) line(s *step) string { return h.Site(s.node.Pos()).Line() }

func within(pos token.Pos, node ast.Node) bool { return node.Pos() <= pos && pos < node.End() }

func byPosition[T types.Object](a, b T) int { return cmp.Compare(a.Pos(), b.Pos()) }
