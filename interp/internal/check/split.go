package check

import (
	"go/scanner"
	"go/token"
	"strings"
)

type lexeme struct {
	tok    token.Token
	offset int
	text   string
}

// scan returns the tokens of text. Unfinished is set if it ends inside a raw
// string or a comment, and broken if it has an error that no more text can mend.
func scan(text string) (lexemes []lexeme, unfinished, broken bool) {
	var s scanner.Scanner
	file := token.NewFileSet().AddFile("", -1, len(text))
	s.Init(file, []byte(text), func(_ token.Position, message string) {
		if message == "raw string literal not terminated" || message == "comment not terminated" {
			unfinished = true
		} else {
			broken = true
		}
	}, 0)
	for {
		pos, tok, literal := s.Scan()
		if tok == token.EOF {
			return lexemes, unfinished, broken
		}
		lexemes = append(lexemes, lexeme{tok, file.Offset(pos), literal})
	}
}

func (l lexeme) nesting() int {
	switch l.tok {
	case token.LPAREN, token.LBRACK, token.LBRACE:
		return 1
	case token.RPAREN, token.RBRACK, token.RBRACE:
		return -1
	}
	return 0
}

// Complete reports whether text could be a whole cell. If it is not, no error
// has been found yet and more lines are needed.
func Complete(text string) bool {
	lexemes, unfinished, broken := scan(text)
	if broken {
		return true
	}
	depth := 0
	for _, l := range lexemes {
		if depth += l.nesting(); depth < 0 {
			return true
		}
	}
	if unfinished || depth > 0 {
		return false
	}
	// The scanner supplies a semicolon wherever a statement can end.
	return len(lexemes) == 0 || lexemes[len(lexemes)-1].tok == token.SEMICOLON
}

// A part is a kind of top-level item. Go wants each kind in a different place.
type part uint8

const (
	importPart part = iota
	declarationPart
	statementPart
	packagePart
)

// split returns a copy of text for each part, with the other parts blanked so
// that offsets are the same in all.
func split(text string, lexemes []lexeme) (parts [packagePart + 1][]byte) {
	for p := range parts {
		parts[p] = []byte(strings.Repeat(" ", len(text)))
	}
	forEachItem(text, lexemes, func(start, end int, rest []lexeme) { copy(parts[classify(rest)][start:], text[start:end]) })
	return parts
}

// forEachItem visits the byte range of each top-level item, with the lexemes from its start on.
func forEachItem(text string, lexemes []lexeme, visit func(start, end int, rest []lexeme)) {
	start, first, depth := 0, 0, 0
	cut := func(end int) {
		visit(start, end, lexemes[first:])
		start = end
	}
	for i, l := range lexemes {
		if depth += l.nesting(); depth == 0 && l.tok == token.SEMICOLON {
			end := min(l.offset+1, len(text))
			if line := strings.IndexByte(text[l.offset:], '\n'); l.text == "\n" && line >= 0 {
				end = l.offset + line + 1
			}
			cut(max(start, end))
			first = i + 1
		}
	}
	cut(len(text))
}

func classify(item []lexeme) part {
	if len(item) < 2 {
		return statementPart
	}
	switch item[0].tok {
	case token.PACKAGE:
		return packagePart
	case token.IMPORT:
		return importPart
	case token.TYPE, token.CONST, token.VAR:
		return declarationPart
	case token.FUNC:
		if item[1].tok == token.IDENT || startsMethod(item[1:]) {
			return declarationPart
		}
	}
	return statementPart
}

// startsMethod tells "(r T) Name(" and "(r T) Name[P any](" from the
// "(x T) Result {" and "(x T) Result[int] {" of a function literal.
func startsMethod(rest []lexeme) bool {
	rest = skipBrackets(rest)
	if len(rest) < 2 || rest[0].tok != token.IDENT {
		return false
	}
	rest = rest[1:]
	if rest[0].tok == token.LBRACK {
		rest = skipBrackets(rest)
	}
	return len(rest) > 0 && rest[0].tok == token.LPAREN
}

// skipBrackets returns what follows the bracket that closes lexemes[0].
func skipBrackets(lexemes []lexeme) []lexeme {
	depth := 0
	for i, l := range lexemes {
		depth += l.nesting()
		if depth == 0 {
			return lexemes[i+1:]
		}
	}
	return nil
}
