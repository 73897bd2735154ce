package complete

import (
	"go/ast"
	"go/scanner"
	"go/token"
	"slices"
	"strings"

	"github.com/runnel-go/runnel/interp/internal/eval"
)

// placeholder stands for the word being typed, which may be empty or a keyword.
const placeholder = "beingTyped_"

type spotKind int

const (
	nothing spotKind = iota // a comment, a number or a finished string
	name
	quoted
	importPath
)

// A spot describes the end of unfinished code.
type spot struct {
	kind     spotKind
	start    int    // of word
	word     string // the name, or the inside of the string, so far
	afterDot bool
	open     []bracket
}

type bracket struct {
	closer string
	offset int
	after  token.Token
}

var closers = map[token.Token]string{token.LPAREN: ")", token.LBRACK: "]", token.LBRACE: "}"}

func locate(source string) spot {
	file := token.NewFileSet().AddFile("", -1, len(source))
	var s scanner.Scanner
	s.Init(file, []byte(source), nil, scanner.ScanComments)
	at := spot{kind: name, start: len(source)}
	previous := token.ILLEGAL
	for {
		pos, tok, text := s.Scan()
		offset := file.Offset(pos)
		at.afterDot = previous == token.PERIOD
		switch {
		case offset == len(source):
			return at
		case offset+len(text) == len(source) && text != "" && tok != token.SEMICOLON:
			at.endsWith(tok, text, previous)
			return at
		case closers[tok] != "":
			at.open = append(at.open, bracket{closers[tok], offset, previous})
		case tok == token.RPAREN, tok == token.RBRACK, tok == token.RBRACE:
			at.open = at.open[:max(0, len(at.open)-1)]
		}
		if tok != token.COMMENT {
			previous = tok
		}
	}
}

func (s *spot) endsWith(tok token.Token, text string, previous token.Token) {
	switch {
	case tok == token.IDENT || tok.IsKeyword():
		s.word = text
	case tok == token.STRING && text[0] == '"' && strings.Count(text, `"`) == 1:
		s.kind, s.word = quoted, text[1:]
		if previous == token.IMPORT || len(s.open) == 1 && s.open[0].after == token.IMPORT {
			s.kind = importPath
		}
	default:
		s.kind = nothing
	}
	s.start -= len(s.word)
}

// analyse closes what is open at the end of source and checks the result. It
// returns the nodes around the spot too, innermost first.
func (s *spot) analyse(e *eval.Evaluator, source string) (a *eval.Analysis, nodes []ast.Node) {
	// The spot may be in the header of an if, for or switch, which needs a body.
	for _, body := range []string{"", " {}"} {
		closed := source
		for _, b := range slices.Backward(s.open) {
			if b.closer == "}" {
				closed, body = closed+body, ""
			}
			closed += b.closer
		}
		a = e.Analyse(closed + body)
		if nodes = enclosing(a, s.start); len(nodes) > 1 && checked(a, nodes[1]) {
			break
		}
	}
	return a, nodes
}

func checked(a *eval.Analysis, node ast.Node) bool {
	selector, ok := node.(*ast.SelectorExpr)
	return !ok || len(members(a, selector.X)) > 0
}

// enclosing returns the name or literal at an offset and the nodes that hold it, innermost first.
func enclosing(a *eval.Analysis, offset int) []ast.Node {
	if a.File == nil {
		return nil
	}
	pos := a.Pos(offset)
	var nodes []ast.Node
	ast.PreorderStack(a.File, nil, func(node ast.Node, stack []ast.Node) bool {
		switch node.(type) {
		case *ast.Ident, *ast.BasicLit:
			if node.Pos() <= pos && pos < node.End() {
				nodes = append(slices.Clone(stack), node)
			}
		}
		return nodes == nil
	})
	slices.Reverse(nodes)
	return nodes
}
