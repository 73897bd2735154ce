package check

import (
	"cmp"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/scanner"
	"go/token"
	"slices"
)

// Limits on a cell, far beyond what people write. Deeper nesting takes the
// type checker more than linear time.
const (
	maxCellBytes = 4 << 20
	maxNesting   = 500
)

// Each part is parsed as a file of its own, behind a head of the same length.
const (
	statementHead   = "package main;func _(){"
	declarationHead = "package main;         "
	statementTail   = "\n}"
)

// parse fills in c.File, c.body and c.imports as far as it can.
func (c *Cell) parse() {
	c.tokens = c.session.Fset.AddFile(c.source.Name, -1, len(statementHead)+len(c.source.Text)+len(statementTail))
	c.session.sources[c.tokens] = c.source
	c.parseSource(c.needsVariablesInOrder)
}

// parseSource asks needsOrder, which depends on the session's names, only about a cell without statements.
func (c *Cell) parseSource(needsOrder func() bool) {
	text := c.source.Text
	lexemes := c.scanWithinLimits()
	if lexemes == nil {
		text = ""
	}
	parts := split(text, lexemes)

	for _, decl := range c.parsePart(declarationHead, parts[importPart], "").Decls {
		if decl, ok := decl.(*ast.GenDecl); ok && decl.Tok == token.IMPORT {
			c.imports = append(c.imports, decl.Specs...)
		}
	}
	c.File = c.parsePart(declarationHead, parts[declarationPart], "")
	c.File.FileEnd = token.Pos(c.tokens.Base() + c.tokens.Size())
	c.body = c.parsePart(statementHead, parts[statementPart], statementTail).Decls[0].(*ast.FuncDecl)
	if c.body.Body == nil {
		c.body.Body = new(ast.BlockStmt)
	}
	c.hasStatements = len(c.body.Body.List) > 0
	c.variablesInBody = c.hasStatements || needsOrder()
	if c.variablesInBody {
		c.moveVariablesToBody()
	}
	// The body goes first, so that it is checked first: see hooks.go.
	c.File.Decls = slices.Insert(c.File.Decls, 0, ast.Decl(c.body))
}

func (c *Cell) scanWithinLimits() []lexeme {
	if len(c.source.Text) > maxCellBytes {
		c.failAt(0, fmt.Errorf("the cell is over the limit of %d MiB; read data from a file", maxCellBytes>>20))
		return nil
	}
	lexemes, _, _ := scan(c.source.Text)
	var open []lexeme
	for _, l := range lexemes {
		switch step := l.nesting(); {
		case step > 0 && len(open) == maxNesting:
			c.failAt(l.offset, fmt.Errorf("brackets nest deeper than the limit of %d", maxNesting))
			return nil
		case step > 0:
			open = append(open, l)
		case step < 0 && len(open) == 0:
			c.failAt(l.offset, fmt.Errorf("unexpected %s", l.tok))
			return nil
		case step < 0:
			open = open[:len(open)-1]
		}
	}
	if len(open) > 0 {
		last := open[len(open)-1]
		c.unclosed = c.errorAt(last.offset, fmt.Errorf("this %s is never closed", last.tok))
	}
	return lexemes
}

func (c *Cell) parsePart(head string, text []byte, tail string) *ast.File {
	fset := token.NewFileSet()
	if base := c.tokens.Base(); base > fset.Base() {
		fset.AddFile("", -1, base-fset.Base()-1) // so that positions are the session's
	}
	whole := slices.Concat([]byte(head), text, []byte(tail))
	file, err := parser.ParseFile(fset, "", whole, parser.SkipObjectResolution|parser.ParseComments)
	var list scanner.ErrorList
	if errors.As(err, &list) {
		offset := list[0].Pos.Offset - len(head)
		if c.unclosed != nil && offset >= len(text) {
			c.errors = append(c.errors, c.unclosed)
		} else {
			c.failAt(offset, errors.New(list[0].Msg))
		}
	}
	if tail != "" && len(file.Decls) == 0 { // the parser gave up
		return c.parsePart(head, nil, tail)
	}
	return file
}

// needsVariablesInOrder reports whether a cell without statements must still
// run its var declarations as statements. Otherwise they are Go's package-level
// variables, and may refer to each other in any order.
func (c *Cell) needsVariablesInOrder() bool {
	declared := c.declaredNames()
	for _, decl := range c.File.Decls {
		switch decl := decl.(type) {
		case *ast.FuncDecl:
			if name := receiverName(decl); name != "" && !declared[name] {
				return true
			}
		case *ast.GenDecl:
			if decl.Tok == token.VAR && slices.ContainsFunc(decl.Specs, c.readsWhatItShadows) {
				return true
			}
		}
	}
	return false
}

func (c *Cell) readsWhatItShadows(spec ast.Spec) bool {
	v := spec.(*ast.ValueSpec)
	for _, value := range v.Values {
		for node := range ast.Preorder(value) {
			id, ok := node.(*ast.Ident)
			if ok && c.session.names[id.Name] != nil && slices.ContainsFunc(v.Names, func(n *ast.Ident) bool { return n.Name == id.Name }) {
				return true
			}
		}
	}
	return false
}

func (c *Cell) moveVariablesToBody() {
	body := c.body.Body
	c.File.Decls = slices.DeleteFunc(c.File.Decls, func(decl ast.Decl) bool {
		gen, ok := decl.(*ast.GenDecl)
		if ok = ok && gen.Tok == token.VAR; ok {
			body.List = append(body.List, &ast.DeclStmt{Decl: gen})
		}
		return ok
	})
	slices.SortStableFunc(body.List, func(a, b ast.Stmt) int { return cmp.Compare(a.Pos(), b.Pos()) })
}

func (c *Cell) declaredNames() map[string]bool {
	names := map[string]bool{}
	for _, decl := range c.File.Decls {
		eachDeclared(decl, func(id *ast.Ident, _ *ast.CommentGroup) { names[id.Name] = true })
	}
	return names
}

// eachDeclared visits the package-level names that decl declares, with their comments.
func eachDeclared(decl ast.Decl, visit func(*ast.Ident, *ast.CommentGroup)) {
	switch decl := decl.(type) {
	case *ast.FuncDecl:
		if decl.Recv == nil {
			visit(decl.Name, decl.Doc)
		}
	case *ast.GenDecl:
		for _, spec := range decl.Specs {
			switch spec := spec.(type) {
			case *ast.TypeSpec:
				visit(spec.Name, cmp.Or(spec.Doc, decl.Doc))
			case *ast.ValueSpec:
				for _, name := range spec.Names {
					visit(name, cmp.Or(spec.Doc, decl.Doc))
				}
			}
		}
	}
}

func receiverName(decl *ast.FuncDecl) string {
	if decl.Recv == nil || len(decl.Recv.List) == 0 {
		return ""
	}
	for node := range ast.Preorder(decl.Recv.List[0].Type) {
		if id, ok := node.(*ast.Ident); ok {
			return id.Name
		}
	}
	return ""
}
