package editor

import (
	"go/scanner"
	"go/token"
	"iter"
	"strings"

	"github.com/runnel-go/runnel/display"
)

type lexeme struct {
	token  token.Token
	offset int
	text   string
}

// lexemes scans source, which may be unfinished, as it was written.
func lexemes(source string) iter.Seq[lexeme] {
	return func(yield func(lexeme) bool) {
		file := token.NewFileSet().AddFile("", -1, len(source))
		var s scanner.Scanner
		s.Init(file, []byte(source), nil, scanner.ScanComments)
		for {
			pos, tok, text := s.Scan()
			if tok == token.SEMICOLON && text == "\n" {
				continue
			}
			if tok == token.EOF || !yield(lexeme{tok, file.Offset(pos), text}) {
				return
			}
		}
	}
}

// styles returns the style of each byte of source.
func styles(source string) []display.Style {
	styles := make([]display.Style, len(source))
	for l := range lexemes(source) {
		var style display.Style
		switch {
		case l.token.IsKeyword():
			style = display.Magenta
		case l.token == token.STRING, l.token == token.CHAR:
			style = display.Green
		case l.token == token.COMMENT:
			style = display.Faint
		case l.token.IsLiteral() && l.token != token.IDENT:
			style = display.Cyan
		}
		for i := l.offset; i < min(l.offset+len(l.text), len(source)); i++ {
			styles[i] = style
		}
	}
	return styles
}

// indentation returns the number of tabs for the line that follows source, and
// false if that line is inside a raw string, where they would be data.
func indentation(source string) (depth int, inCode bool) {
	var open []int // for each open bracket, the depth of the line that it is on
	var last lexeme
	for l := range lexemes(source) {
		switch last = l; l.token {
		case token.LBRACE, token.LPAREN, token.LBRACK:
			open = append(open, leadingTabs(source, l.offset))
		case token.RBRACE, token.RPAREN, token.RBRACK:
			open = open[:max(0, len(open)-1)]
		}
	}
	if last.token == token.STRING && strings.Count(last.text, "`") == 1 && last.text[0] == '`' {
		return 0, false
	}
	if len(open) > 0 {
		depth = open[len(open)-1] + 1
	}
	if last.token == token.PERIOD {
		depth++
	}
	return depth, true
}

func leadingTabs(source string, offset int) int {
	line := source[strings.LastIndexByte(source[:offset], '\n')+1:]
	return len(line) - len(strings.TrimLeft(line, "\t"))
}
