package lower

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"

	"github.com/runnel-go/runnel/interp/internal/std"
)

// hasMethodShim reports whether fn is a library's generic method, or a method of its generic type, that has a shim.
func (u *unit) hasMethodShim(fn *types.Func) bool {
	if !isGeneric(fn.Origin()) || fn.Pkg() == u.checked.Pkg {
		return false
	}
	_, err := u.checked.Library.Generic(fn)
	return err == nil
}

// includeMethodShim gives a library's method a body that calls its shim, so that
// SSA can instantiate it for calls, method values and method tables alike.
func (g *gatherer) includeMethodShim(method *types.Func) {
	if g.objects[method] || !g.hasMethodShim(method) {
		return
	}
	g.objects[method] = true
	decl, info, err := declareForwardingMethod(method, g.includeShim(method))
	if err != nil {
		g.refuse(err)
	}
	p := g.packageOf(method.Pkg())
	mergeInfo(p.info, info)
	p.file.Decls = append(p.file.Decls, decl)
}

// declareForwardingMethod returns the checked syntax of "func (p0 T) method(p1, ...) { return shim(p0, p1, ...) }".
func declareForwardingMethod(method, shim *types.Func) (*ast.FuncDecl, *types.Info, error) {
	signature, info := method.Signature(), std.NewInfo()
	scopePackage := types.NewPackage("forward", "forward")
	scopePackage.Scope().Insert(shim)
	call := &ast.CallExpr{Fun: ast.NewIdent(shim.Name())}
	declareParam := func(t types.Type) *ast.Field {
		name := ast.NewIdent(fmt.Sprint("p", len(call.Args)))
		info.Defs[name] = types.NewParam(token.NoPos, scopePackage, name.Name, t)
		scopePackage.Scope().Insert(info.Defs[name])
		call.Args = append(call.Args, ast.NewIdent(name.Name))
		return &ast.Field{Names: []*ast.Ident{name}}
	}
	decl := &ast.FuncDecl{
		Recv: &ast.FieldList{List: []*ast.Field{declareParam(signature.Recv().Type())}},
		Name: ast.NewIdent(method.Name()),
		Type: &ast.FuncType{Params: new(ast.FieldList), Results: new(ast.FieldList)},
		Body: &ast.BlockStmt{List: []ast.Stmt{&ast.ExprStmt{X: call}}},
	}
	info.Defs[decl.Name] = method
	for param := range signature.Params().Variables() {
		decl.Type.Params.List = append(decl.Type.Params.List, declareParam(param.Type()))
	}
	for range signature.Results().Len() {
		decl.Type.Results.List = append(decl.Type.Results.List, new(ast.Field))
		decl.Body.List[0] = &ast.ReturnStmt{Results: []ast.Expr{call}}
	}
	return decl, info, types.CheckExpr(token.NewFileSet(), scopePackage, token.NoPos, call, info)
}
