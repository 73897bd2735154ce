package lower

import (
	"go/scanner"
	"go/token"
	"reflect"
	"strings"

	"github.com/runnel-go/runnel/engine/host"
	"github.com/runnel-go/runnel/interp/internal/machine"
)

// Fingerprint identifies a stream function by its tokens and its captured constants, or returns false if no cell made it.
func (s *Session) Fingerprint(fn host.Func) (host.Fingerprint, bool) {
	f, captured := s.OpenFunc(machine.GetFuncValue(fn))
	if f == nil {
		return host.Fingerprint{}, false
	}
	fingerprint := host.Fingerprint{Source: f.Name}
	if site := s.checked.Site(f.Start); site != nil {
		fingerprint.Source = joinTokens(site.Cell.Text[site.Offset:][:f.End-f.Start])
	}
	for i, isWritten := range f.FindWrittenCaptures() {
		value := getScalar(reflect.Indirect(captured[i]))
		if isWritten || value == nil {
			fingerprint.IsPartial = true
		} else {
			fingerprint.Captured = append(fingerprint.Captured, value)
		}
	}
	return fingerprint, true
}

// joinTokens returns text without its comments and layout.
func joinTokens(text string) string {
	var s scanner.Scanner
	s.Init(token.NewFileSet().AddFile("", -1, len(text)), []byte(text), nil, 0)
	var tokens []string
	for {
		_, kind, literal := s.Scan()
		switch {
		case kind == token.EOF:
			return strings.Join(tokens, " ")
		case kind.IsLiteral():
			tokens = append(tokens, literal)
		case kind != token.SEMICOLON && kind != token.COMMA:
			tokens = append(tokens, kind.String())
		}
	}
}

// getScalar returns a boolean, a number or a string without its named type, and nil for any other value.
func getScalar(v reflect.Value) any {
	switch {
	case v.Kind() == reflect.Bool:
		return v.Bool()
	case v.Kind() == reflect.String:
		return v.String()
	case v.CanInt():
		return v.Int()
	case v.CanUint():
		return v.Uint()
	case v.CanFloat():
		return v.Float()
	}
	return nil
}
