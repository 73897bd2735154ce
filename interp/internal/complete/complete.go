// Package complete answers questions about code that is being typed: what can
// follow the cursor, and what the name under it means.
package complete

import (
	"cmp"
	"go/ast"
	"go/token"
	"go/types"
	"path"
	"slices"
	"strings"

	"github.com/runnel-go/runnel/interp/internal/eval"
	"github.com/runnel-go/runnel/interp/internal/std"
)

// A Completion lists what could replace source[Start:cursor].
type Completion struct {
	Start      int
	Candidates []Candidate // sorted by Text
}

// A Candidate is one way to complete a word.
type Candidate struct {
	Text   string
	Kind   string // such as "variable", "function", "field" or "package"
	Detail string // its type, or a few words about it
}

// Matching returns the completion made of those candidates that begin with
// word. If none does, case is ignored. The first of equal candidates is kept.
func Matching(start int, word string, candidates []Candidate) Completion {
	var exact, folded []Candidate
	for _, c := range candidates {
		if strings.HasPrefix(c.Text, word) {
			exact = append(exact, c)
		} else if strings.HasPrefix(strings.ToLower(c.Text), strings.ToLower(word)) {
			folded = append(folded, c)
		}
	}
	if exact == nil {
		exact = folded
	}
	slices.SortStableFunc(exact, func(a, b Candidate) int { return cmp.Compare(a.Text, b.Text) })
	return Completion{start, slices.CompactFunc(exact, func(a, b Candidate) bool { return a.Text == b.Text })}
}

// Code completes the Go code before a byte offset.
func Code(e *eval.Evaluator, source string, cursor int) Completion {
	s := locate(source[:cursor])
	var candidates []Candidate
	switch s.kind {
	case importPath:
		for _, path := range std.Paths() {
			candidates = append(candidates, Candidate{Text: path, Kind: "package"})
		}
	case quoted:
		if a, nodes := s.analyse(e, source[:s.start]+`"`); nodes != nil {
			dot := strings.LastIndexByte(s.word, '.') + 1
			candidates = chain{e, a}.selectable(nodes, s.word[:dot])
			s.start, s.word = s.start+dot, s.word[dot:]
		}
	case name:
		a, nodes := s.analyse(e, source[:s.start]+placeholder)
		candidates = names(a, nodes, a.Pos(s.start), s.afterDot)
	}
	return Matching(s.start, s.word, candidates)
}

func names(a *eval.Analysis, nodes []ast.Node, pos token.Pos, afterDot bool) []Candidate {
	var parent ast.Node
	if len(nodes) > 1 {
		parent = nodes[1]
	}
	if afterDot {
		if selector, ok := parent.(*ast.SelectorExpr); ok {
			return describe(members(a, selector.X))
		}
		return nil
	}
	var candidates []Candidate
	if literal, ok := parent.(*ast.CompositeLit); ok {
		candidates = describe(fieldsOf(a.Info.TypeOf(literal), a.Pkg))
	}
	candidates = append(candidates, describe(a.Visible(pos))...)
	for _, importPath := range std.Paths() {
		if name := path.Base(importPath); token.IsIdentifier(name) && name != "v2" {
			candidates = append(candidates, Candidate{Text: name, Kind: "package", Detail: importPath})
		}
	}
	for keyword := token.BREAK; keyword <= token.VAR; keyword++ {
		candidates = append(candidates, Candidate{Text: keyword.String(), Kind: "keyword"})
	}
	return candidates
}

// members returns what can be selected from x.
func members(a *eval.Analysis, x ast.Expr) []types.Object {
	if id, ok := x.(*ast.Ident); ok {
		if name, ok := a.Info.Uses[id].(*types.PkgName); ok {
			return exported(name.Imported())
		}
	}
	return membersOf(a.Info.TypeOf(x), a.Pkg)
}

func exported(pkg *types.Package) []types.Object {
	var objects []types.Object
	for _, name := range pkg.Scope().Names() {
		if token.IsExported(name) {
			objects = append(objects, pkg.Scope().Lookup(name))
		}
	}
	return objects
}

// membersOf returns the methods and fields, promoted ones included, that code in from can use.
func membersOf(t types.Type, from *types.Package) []types.Object {
	if t == nil {
		return nil
	}
	objects := fieldsOf(t, from)
	if _, isPointer := t.Underlying().(*types.Pointer); !isPointer && !types.IsInterface(t) {
		t = types.NewPointer(t)
	}
	for method := range types.NewMethodSet(t).Methods() {
		if accessible(method.Obj(), from) {
			objects = append(objects, method.Obj())
		}
	}
	return objects
}

func fieldsOf(t types.Type, from *types.Package) []types.Object {
	var objects []types.Object
	seen := map[*types.Struct]bool{}
	for queue := []types.Type{t}; len(queue) > 0 && t != nil; queue = queue[1:] {
		s, ok := deref(queue[0]).Underlying().(*types.Struct)
		if !ok || seen[s] {
			continue
		}
		seen[s] = true
		for field := range s.Fields() {
			if accessible(field, from) {
				objects = append(objects, field)
			}
			if field.Embedded() {
				queue = append(queue, field.Type())
			}
		}
	}
	return objects
}

func accessible(obj types.Object, from *types.Package) bool {
	return obj.Exported() || obj.Pkg() != nil && from != nil && obj.Pkg().Path() == from.Path()
}

func deref(t types.Type) types.Type {
	if pointer, ok := t.Underlying().(*types.Pointer); ok {
		return pointer.Elem()
	}
	return t
}

func describe(objects []types.Object) []Candidate {
	var candidates []Candidate
	for _, obj := range objects {
		c := Candidate{Text: obj.Name(), Kind: "variable"}
		switch obj := obj.(type) {
		case *types.PkgName:
			c.Kind, c.Detail = "package", obj.Imported().Path()
		case *types.TypeName:
			c.Kind = "type"
		case *types.Builtin:
			c.Kind = "function"
		case *types.Func:
			c.Kind, c.Detail = "function", TypeString(obj.Type())
		case *types.Const:
			c.Kind, c.Detail = "constant", TypeString(obj.Type())
		case *types.Var:
			if c.Detail = TypeString(obj.Type()); obj.IsField() {
				c.Kind = "field"
			}
		}
		if c.Text != "_" && c.Text != placeholder {
			candidates = append(candidates, c)
		}
	}
	return candidates
}

// TypeString spells a type as a cell would.
func TypeString(t types.Type) string { return types.TypeString(t, qualifier) }

func qualifier(pkg *types.Package) string {
	if pkg.Name() == "main" {
		return ""
	}
	return pkg.Name()
}
