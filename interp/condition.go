package interp

import (
	"cmp"
	"fmt"
	"go/scanner"
	"go/token"
	"iter"
	"reflect"
	"strings"

	"github.com/runnel-go/runnel/engine/inspect"
)

type scanned struct {
	offset int
	token  token.Token
	text   string
}

func tokens(text string) iter.Seq[scanned] {
	return func(yield func(scanned) bool) {
		var s scanner.Scanner
		file := token.NewFileSet().AddFile("", -1, len(text))
		s.Init(file, []byte(text), nil, 0)
		for {
			if pos, tok, literal := s.Scan(); tok == token.EOF || !yield(scanned{file.Offset(pos), tok, literal}) {
				return
			}
		}
	}
}

// cutExpression cuts a command's argument at the first space that is outside brackets and quotes.
func cutExpression(text string) (first, rest string) {
	depth := 0
	for t := range tokens(text) {
		if depth == 0 && t.offset > 0 && (text[t.offset-1] == ' ' || text[t.offset-1] == '\t') {
			return strings.TrimSpace(text[:t.offset]), text[t.offset:]
		}
		switch t.token {
		case token.LPAREN, token.LBRACK, token.LBRACE:
			depth++
		case token.RPAREN, token.RBRACK, token.RBRACE:
			depth--
		}
	}
	return text, ""
}

// mentions reports whether text uses a name by itself, not as a field.
func mentions(text, name string) bool {
	previous := token.ILLEGAL
	for t := range tokens(text) {
		if t.token == token.IDENT && t.text == name && previous != token.PERIOD {
			return true
		}
		previous = t.token
	}
	return false
}

// isCondition reports whether a command's first word begins a condition and does not name a stream.
func (c call) isCondition(word string) bool {
	for _, name := range []string{"in", "out"} {
		_, declared := c.session.evaluator.Lookup(name)
		if mentions(word, name) && (word != name || !declared) {
			return true
		}
	}
	return false
}

// condition compiles a Go expression about an input record, in, or a row, out.
func (c call) condition(d *debugging, text string) (inspect.EventKind, func(any) bool, error) {
	name, kind, types := "in", inspect.Read, d.InputTypes()
	if mentions(text, "in") == mentions(text, "out") {
		return "", nil, c.errorf(`a condition is about either an input or a row, as in: in.User == "ann", or: out.Count > 3`)
	}
	if mentions(text, "out") {
		name, kind, types = "out", inspect.Row, []reflect.Type{d.stream.(interface{ ElementType() reflect.Type }).ElementType()}
	}
	// Of several sources, it holds for those whose records it makes sense of.
	var tests []func(any) bool
	var failed error
	for _, t := range types {
		value, err := c.value(fmt.Sprintf("(func(_record any) bool { %s, _ok := _record.(%s); return _ok && (%s) })", name, inspect.TypeName(t), text))
		if test, ok := value.(func(any) bool); ok {
			tests = append(tests, test)
		} else if failed == nil {
			message, _, _ := strings.Cut(fmt.Sprint(err), "\n")
			_, cause, _ := strings.Cut(message, ": ") // its position is in our wrapping
			failed = c.errorf("%s", cmp.Or(cause, message))
		}
	}
	if len(tests) == 0 {
		return "", nil, failed
	}
	return kind, func(record any) bool {
		for _, test := range tests {
			if test(record) {
				return true
			}
		}
		return false
	}, nil
}
