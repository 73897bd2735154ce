package export

import (
	_ "embed"
	"go/ast"
	"go/parser"
	"go/token"
	"path"
	"slices"
	"strconv"
	"strings"
)

//go:embed support.go.txt
var supportSource string

// support returns the declarations of support.go.txt that the program has asked for.
func (n *names) support() (string, error) {
	fset := token.NewFileSet()
	file, err := parser.ParseFile(fset, "support.go", supportSource, parser.ParseComments|parser.SkipObjectResolution)
	if err != nil {
		return "", err
	}
	imports, owners := map[string]string{}, make([]string, len(file.Decls))
	for _, spec := range file.Imports {
		importPath, _ := strconv.Unquote(spec.Path.Value)
		imports[path.Base(importPath)] = importPath
	}
	for i, decl := range file.Decls[1:] {
		for node := range ast.Preorder(decl) { // its name, or that of its receiver's type
			if id, ok := node.(*ast.Ident); ok && id.Name != "d" {
				owners[i+1] = id.Name
				break
			}
		}
	}
	texts := make([]string, len(file.Decls))
	for asked := -1; asked != len(n.added); {
		asked = len(n.added)
		for i, decl := range file.Decls {
			if n.added[owners[i]] == nil {
				continue
			}
			var changes edits
			start := decl.Pos()
			ast.PreorderStack(decl, nil, func(node ast.Node, stack []ast.Node) bool {
				start = min(start, node.Pos())
				if id, ok := node.(*ast.Ident); ok {
					selector, _ := stack[len(stack)-1].(*ast.SelectorExpr)
					if selector != nil && selector.X == id && imports[id.Name] != "" {
						changes.replace(id, n.pkg(imports[id.Name]))
					} else if slices.Contains(owners, id.Name) {
						changes.replace(id, n.own(id.Name))
					} else {
						n.noteBuiltin(id.Name)
					}
				}
				return true
			})
			texts[i] = changes.apply(supportSource, file.FileStart, start, decl.End()) + "\n\n"
		}
	}
	return strings.Join(texts, ""), nil
}
