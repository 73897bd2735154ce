package check

import (
	"go/ast"
	"go/token"
	"go/types"
	"strconv"

	"github.com/runnel-go/runnel/interp/internal/std"
)

// outerScope returns the scope above the cell's own: its imports, the earlier
// names that it mentions, and the packages that it uses without importing them.
func (c *Cell) outerScope() *types.Scope {
	s := c.session
	outer := types.NewScope(types.Universe, token.NoPos, token.NoPos, "session")
	for _, spec := range c.imports {
		c.importSpec(spec.(*ast.ImportSpec))
	}
	for _, obj := range c.imported {
		outer.Insert(obj)
	}
	members := map[string][]string{}
	for node := range ast.Preorder(c.File) {
		switch node := node.(type) {
		case *ast.Ident:
			if obj := s.names[node.Name]; obj != nil {
				outer.Insert(obj)
			}
		case *ast.SelectorExpr:
			if id, ok := node.X.(*ast.Ident); ok {
				members[id.Name] = append(members[id.Name], node.Sel.Name)
			}
		}
	}
	for name, used := range members {
		if outer.Lookup(name) != nil {
			continue
		}
		if path, ok := std.PathFor(name, used); ok {
			if pkg, err := s.Library.Import(path); err == nil {
				outer.Insert(types.NewPkgName(token.NoPos, s.Pkg, name, pkg))
			}
		}
	}
	c.Progress = types.NewVar(token.NoPos, s.Pkg, progressName, types.Typ[types.Int])
	outer.Insert(c.Progress)
	return outer
}

func (c *Cell) importSpec(spec *ast.ImportSpec) {
	path, _ := strconv.Unquote(spec.Path.Value) // the parser has reported a bad one
	pkg, err := c.session.Library.Import(path)
	if err != nil {
		c.fail(spec.Path.Pos(), err)
		return
	}
	name := pkg.Name()
	if spec.Name != nil {
		name = spec.Name.Name
	}
	switch name {
	case "_":
	case ".":
		for _, member := range pkg.Scope().Names() {
			if token.IsExported(member) {
				c.imported = append(c.imported, pkg.Scope().Lookup(member))
			}
		}
	default:
		c.imported = append(c.imported, types.NewPkgName(spec.Pos(), c.session.Pkg, name, pkg))
	}
}
