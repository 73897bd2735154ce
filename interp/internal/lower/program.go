package lower

import (
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"maps"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/runnel-go/runnel/engine/host"
	"github.com/runnel-go/runnel/interp/internal/check"
	"github.com/runnel-go/runnel/interp/internal/rtype"
	"github.com/runnel-go/runnel/interp/internal/std"
)

// Each cell is an SSA program of its own, holding only what the cell needs:
// the syntax of the generics that it may instantiate, and a bodiless
// declaration of every other function and variable that it names.
type gatherer struct {
	*unit
	packages map[*types.Package]*gathered
	objects  map[types.Object]bool
	named    map[*types.Named]bool
	merged   map[*types.Info]bool
	shims    map[*types.Package]*std.Shim
}

type gathered struct {
	file *ast.File
	info *types.Info
}

// build makes u.program and returns the functions that run the cell.
func (u *unit) build(cell *check.Cell, outdated []types.Type) []*ssa.Function {
	main := &gathered{&ast.File{Decls: slices.Clone(cell.File.Decls)}, std.NewInfo()}
	mergeInfo(main.info, cell.Info)
	main.info.InitOrder = cell.Info.InitOrder
	g := &gatherer{u, map[*types.Package]*gathered{u.checked.Pkg: main},
		map[types.Object]bool{}, map[*types.Named]bool{}, map[*types.Info]bool{}, map[*types.Package]*std.Shim{}}
	for _, v := range append(cell.Variables, cell.Progress) {
		g.stub(v)
	}
	for _, obj := range cell.Declared() {
		g.objects[obj] = true
	}
	for _, t := range outdated {
		rtype.Walk(t, u.checked.Pkg, map[*types.Named]bool{}, check.Refresh)
		g.typ(t)
	}
	g.syntax(cell.File, main.info, main.info)
	body := returningLast(cell, main.info)
	main.file.Decls[0] = body

	u.program = ssa.NewProgram(u.checked.Fset, ssa.InstantiateGenerics|ssa.BareInits)
	for pkg, p := range g.packages {
		files := []*ast.File{p.file}
		if pkg.Path() == host.EnginePath && g.usesGenericOf(pkg) {
			files = nil // SSA can instantiate an imported generic from its type alone, but not from a stub
		}
		u.program.CreatePackage(pkg, files, p.info, false)
	}
	for pkg := range g.shims {
		u.program.Package(pkg).Build() // for the helpers that are not generic
	}
	pkg := u.program.Package(u.checked.Pkg)
	pkg.Build()
	var steps []*ssa.Function
	if init := pkg.Func("init"); len(init.Blocks[0].Instrs) > 1 {
		steps = append(steps, init)
	}
	if main := cell.Main(); main != nil {
		return append(steps, u.program.FuncValue(main))
	}
	return append(steps, u.program.FuncValue(main.info.Defs[body.Name].(*types.Func)))
}

func (g *gatherer) usesGenericOf(pkg *types.Package) bool {
	for _, obj := range g.packages[pkg].info.Defs {
		if fn, ok := obj.(*types.Func); ok && isGeneric(fn) {
			return true
		}
	}
	return false
}

// returningLast returns the cell's statements as a function whose results are
// the values of the final expression.
func returningLast(cell *check.Cell, info *types.Info) *ast.FuncDecl {
	body := cell.Body()
	if cell.Last == nil {
		return body
	}
	count := 1
	if tuple, ok := info.TypeOf(cell.Last).(*types.Tuple); ok {
		if count = tuple.Len(); count == 0 {
			return body
		}
	}
	fields, results := new(ast.FieldList), make([]*types.Var, count)
	for i := range results {
		fields.List = append(fields.List, new(ast.Field))
		results[i] = types.NewParam(token.NoPos, nil, "", types.NewInterfaceType(nil, nil).Complete())
	}
	statements := slices.Clone(body.Body.List)
	statements[len(statements)-1] = &ast.ReturnStmt{Return: cell.Last.Pos(), Results: []ast.Expr{cell.Last}}
	name := ast.NewIdent("_")
	info.Defs[name] = types.NewFunc(token.NoPos, info.Defs[body.Name].Pkg(), "_",
		types.NewSignatureType(nil, nil, nil, nil, types.NewTuple(results...), false))
	return &ast.FuncDecl{
		Name: name,
		Type: &ast.FuncType{Func: body.Pos(), Params: new(ast.FieldList), Results: fields},
		Body: &ast.BlockStmt{List: statements, Rbrace: body.Body.Rbrace},
	}
}

// syntax gathers what node uses. Its types are in from; SSA will read them from to.
func (g *gatherer) syntax(node ast.Node, from, to *types.Info) {
	for n := range ast.Preorder(node) {
		if e, ok := n.(ast.Expr); ok {
			g.typ(from.TypeOf(e))
		}
		if loop, ok := n.(*ast.RangeStmt); ok && loop.Value == nil {
			rangeOverLength(loop, from, to)
		}
		id, ok := n.(*ast.Ident)
		if !ok {
			continue
		}
		switch obj := from.Uses[id].(type) {
		case *types.Var:
			if _, ours := g.variables[obj]; ours || obj.Pkg() != g.checked.Pkg && obj.Kind() == types.PackageVar {
				g.stub(obj)
			}
		case *types.Func:
			g.at(id.Pos())
			if twin := g.callee(obj.Origin()); twin != nil {
				to.Uses[id] = twin
			}
		}
	}
}

// rangeOverLength hides an array from SSA, which would evaluate it, where Go
// takes only its constant length: "for i := range *p" allows a nil p.
func rangeOverLength(loop *ast.RangeStmt, from, to *types.Info) {
	t := from.TypeOf(loop.X).Underlying()
	if pointer, ok := t.(*types.Pointer); ok {
		t = pointer.Elem().Underlying()
	}
	if array, ok := t.(*types.Array); ok && !callsOrReceives(loop.X, from) {
		to.Types[ast.Unparen(loop.X)] = types.TypeAndValue{Type: types.Typ[types.Int], Value: constant.MakeInt64(array.Len())}
	}
}

func callsOrReceives(e ast.Expr, info *types.Info) (found bool) {
	ast.Inspect(e, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.FuncLit:
			return false
		case *ast.CallExpr:
			found = found || !info.Types[n.Fun].IsType() && info.Types[n].Value == nil
		case *ast.UnaryExpr:
			found = found || n.Op == token.ARROW
		}
		return true
	})
	return found
}

func (g *gatherer) typ(t types.Type) {
	rtype.Walk(t, g.checked.Pkg, g.named, func(named *types.Named) {
		if named != named.Origin() {
			for method := range named.Origin().Methods() {
				g.callee(method)
			}
		}
	})
}

// callee gathers fn. A generic library function has no code to call, so its
// twin in source form is returned, to be used instead.
func (g *gatherer) callee(fn *types.Func) (twin *types.Func) {
	if generic, ok := g.checked.Generic(fn); ok {
		main := g.packages[g.checked.Pkg]
		if !g.merged[generic.Info] {
			g.merged[generic.Info] = true
			mergeInfo(main.info, generic.Info)
		}
		g.include(fn, generic.Decl, generic.Info, main)
		return nil
	}
	switch {
	case fn.Signature().Recv() != nil:
		g.includeMethodShim(fn)
	case g.shim(fn):
	case isGeneric(fn) && fn.Pkg() != g.checked.Pkg && fn.Pkg().Path() != host.EnginePath:
		return g.includeShim(fn)
	default:
		g.stub(fn)
	}
	return nil
}

// includeShim gathers the shim of a generic library function or method, and returns it.
func (g *gatherer) includeShim(fn *types.Func) *types.Func {
	shim, err := g.checked.Library.Generic(fn)
	if err != nil {
		g.refuse(err)
	}
	if g.packages[shim.Pkg] == nil {
		info := *shim.Info
		info.Uses = maps.Clone(info.Uses)
		g.packages[shim.Pkg], g.shims[shim.Pkg] = &gathered{new(ast.File), &info}, shim
	}
	g.shim(shim.Func)
	return shim.Func
}

// shim includes fn if it is one of the twins or their helpers.
func (g *gatherer) shim(fn *types.Func) bool {
	shim := g.shims[fn.Pkg()]
	if shim == nil {
		return false
	}
	for _, file := range shim.Files {
		for _, decl := range file.Decls {
			if decl, ok := decl.(*ast.FuncDecl); ok && decl.Name.Pos() == fn.Pos() {
				g.include(fn, decl, shim.Info, g.packages[shim.Pkg])
				return true
			}
		}
	}
	return false
}

func (g *gatherer) include(fn *types.Func, decl *ast.FuncDecl, info *types.Info, p *gathered) {
	if !g.objects[fn] {
		g.objects[fn] = true
		p.file.Decls = append(p.file.Decls, decl)
		g.syntax(decl, info, p.info)
	}
}

func (g *gatherer) stub(obj types.Object) {
	if g.objects[obj] {
		return
	}
	g.objects[obj] = true
	p := g.packageOf(obj.Pkg())
	name := ast.NewIdent(obj.Name())
	p.info.Defs[name] = obj
	var decl ast.Decl = &ast.FuncDecl{Name: name, Type: new(ast.FuncType)}
	if _, ok := obj.(*types.Var); ok {
		decl = &ast.GenDecl{Tok: token.VAR, Specs: []ast.Spec{&ast.ValueSpec{Names: []*ast.Ident{name}}}}
	}
	p.file.Decls = append(p.file.Decls, decl)
}

func (g *gatherer) packageOf(pkg *types.Package) *gathered {
	if g.packages[pkg] == nil {
		g.packages[pkg] = &gathered{new(ast.File), std.NewInfo()}
	}
	return g.packages[pkg]
}

func mergeInfo(to, from *types.Info) {
	maps.Copy(to.Types, from.Types)
	maps.Copy(to.Instances, from.Instances)
	maps.Copy(to.Defs, from.Defs)
	maps.Copy(to.Uses, from.Uses)
	maps.Copy(to.Implicits, from.Implicits)
	maps.Copy(to.Selections, from.Selections)
}
