package check

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strconv"
)

// Two things must happen while go/types is at work: methods of earlier types
// must be attached once their signatures are known, before any body is checked;
// and the variables that the statements declare must reach the package scope
// before the bodies of the cell's functions are checked.
//
// go/types checks bodies in order and reports errors as it meets them. So the
// statements come first, between two uses of undefined names whose errors serve
// as the callbacks.
const (
	undefinedName = "__runnel_undefined"
	progressName  = "progress·" // no user can type it
	// The two uses are placed before the cell's text.
	startOffset, endOffset = -2, -1
)

type hooks struct {
	cell       *Cell
	start, end ast.Stmt
}

func (c *Cell) plantHooks() hooks {
	body := c.body.Body
	assign := func(name string, value ast.Expr) ast.Stmt {
		return &ast.AssignStmt{Lhs: []ast.Expr{&ast.Ident{NamePos: value.Pos(), Name: name}}, Tok: token.ASSIGN, Rhs: []ast.Expr{value}}
	}
	h := hooks{c, assign("_", &ast.Ident{NamePos: c.Pos(startOffset), Name: undefinedName}), assign("_", &ast.Ident{NamePos: c.Pos(endOffset), Name: undefinedName})}
	c.Statements = body.List
	list := []ast.Stmt{h.start}
	for i, stmt := range body.List {
		if expr, ok := stmt.(*ast.ExprStmt); ok && i == len(body.List)-1 && expr.Pos() > c.lastDeclaration() {
			c.Last = expr.X
			if _, isCall := ast.Unparen(expr.X).(*ast.CallExpr); !isCall {
				stmt = assign("_", expr.X) // gives a constant its type
			}
		} else if ok && isName(expr.X) { // looked at, as it would be in a cell of its own
			stmt = assign("_", expr.X)
		}
		list = append(list, stmt)
		if declaresVariables(stmt) {
			list = append(list, assign(progressName, &ast.BasicLit{ValuePos: stmt.End(), Kind: token.INT, Value: strconv.Itoa(int(stmt.End()))}))
		}
	}
	body.List = append(list, h.end)
	return h
}

func (c *Cell) lastDeclaration() token.Pos { return c.File.Decls[len(c.File.Decls)-1].Pos() }

func isName(e ast.Expr) bool {
	if selector, ok := e.(*ast.SelectorExpr); ok {
		return isName(selector.X)
	}
	_, ok := e.(*ast.Ident)
	return ok
}

func declaresVariables(stmt ast.Stmt) bool {
	switch stmt := stmt.(type) {
	case *ast.AssignStmt:
		return stmt.Tok == token.DEFINE
	case *ast.DeclStmt:
		return true
	}
	return false
}

func (h hooks) fire(e types.Error) bool {
	switch h.cell.Offset(e.Pos) {
	case startOffset:
		h.cell.attachMethods()
	case endOffset:
		h.cell.promoteVariables()
	default:
		return false
	}
	return true
}

func (h hooks) remove() {
	body := h.cell.body.Body
	body.List = slices.DeleteFunc(body.List, func(stmt ast.Stmt) bool { return stmt == h.start || stmt == h.end })
}

func (c *Cell) promoteVariables() {
	scope := c.Info.Scopes[c.body.Type]
	for _, name := range scope.Names() {
		if v, ok := scope.Lookup(name).(*types.Var); ok {
			if other := c.session.Pkg.Scope().Insert(v); other != nil {
				c.fail(max(v.Pos(), other.Pos()), fmt.Errorf("%s redeclared in this cell", name))
			}
			c.Variables = append(c.Variables, v)
		}
	}
}
