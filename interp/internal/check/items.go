package check

import (
	"go/ast"
	"go/parser"
	"go/token"
)

// An Item is one import, declaration or statement at the top level of a cell.
type Item struct {
	Text string
	Node ast.Stmt // nil unless it is a statement or a declaration of variables
	// Declares lists the names that it introduces; for a method, its name and its receiver's type.
	Declares []string
	Mentions []string // every identifier in it
}

// ListItems divides the source of a cell that has compiled.
func ListItems(text string) (items []Item) {
	lexemes, _, _ := scan(text)
	forEachItem(text, lexemes, func(start, end int, lexemes []lexeme) {
		item := Item{Text: text[start:end]}
		for _, l := range lexemes {
			if l.offset >= end {
				break
			}
			if l.tok == token.IDENT {
				item.Mentions = append(item.Mentions, l.text)
			}
		}
		source := declarationHead + item.Text
		isStatement := classify(lexemes) == statementPart || lexemes[0].tok == token.VAR
		if isStatement {
			source = statementHead + item.Text + statementTail
		}
		file, err := parser.ParseFile(token.NewFileSet(), "", source, parser.SkipObjectResolution)
		switch {
		case err != nil || len(file.Decls) == 0:
		case !isStatement:
			item.Declares = listDeclaredNames(file.Decls[0])
		case len(file.Decls[0].(*ast.FuncDecl).Body.List) > 0:
			item.Node = file.Decls[0].(*ast.FuncDecl).Body.List[0]
			item.Declares = listDeclaredNames(item.Node)
		}
		items = append(items, item)
	})
	return items
}

func listDeclaredNames(root ast.Node) (names []string) {
	addNames := func(n ast.Node) {
		for n := range ast.Preorder(n) {
			if id, ok := n.(*ast.Ident); ok && id.Name != "_" {
				names = append(names, id.Name)
			}
		}
	}
	ast.Inspect(root, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.DeclStmt, *ast.GenDecl:
			return true
		case *ast.AssignStmt:
			for i := 0; n.Tok == token.DEFINE && i < len(n.Lhs); i++ {
				addNames(n.Lhs[i])
			}
		case *ast.ValueSpec:
			for _, name := range n.Names {
				addNames(name)
			}
		case *ast.TypeSpec:
			addNames(n.Name)
		case *ast.ImportSpec:
			if n.Name != nil {
				addNames(n.Name)
			}
		case *ast.FuncDecl:
			addNames(n.Name)
			if n.Recv != nil {
				addNames(n.Recv.List[0].Type)
			}
		}
		return false
	})
	return names
}
