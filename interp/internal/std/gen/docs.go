package main

import (
	"cmp"
	"go/ast"
	"go/token"
	"go/types"
	"strings"

	"golang.org/x/tools/go/types/typeutil"

	"github.com/runnel-go/runnel/interp/internal/std/gen/source"
)

// A docIndex finds comments by the position of the name they describe, which follows aliases and embedding for free.
type docIndex struct {
	loader   *source.Loader
	indexed  map[*ast.File]bool
	comments map[token.Pos]*ast.CommentGroup
}

func newDocIndex(loader *source.Loader) *docIndex {
	return &docIndex{loader, map[*ast.File]bool{}, map[token.Pos]*ast.CommentGroup{}}
}

// of returns the documentation of a, keyed by "", "Member" and "Type.Member": all of it, or each first paragraph.
func (x *docIndex) of(a *api, full bool) map[string]string {
	docs := map[string]string{}
	add := func(key string, comment *ast.CommentGroup) {
		text := comment.Text()
		if !full {
			text, _, _ = strings.Cut(text, "\n\n")
		}
		if docs[key] == "" && text != "" {
			docs[key] = strings.TrimSpace(text)
		}
	}
	for _, f := range a.files {
		if strings.HasPrefix(f.Doc.Text(), "Package ") {
			add("", f.Doc)
		}
	}
	for _, obj := range a.members {
		add(obj.Name(), x.comment(obj))
		if _, ok := obj.(*types.TypeName); !ok {
			continue
		}
		if target, ok := types.Unalias(obj.Type()).(*types.Named); ok {
			add(obj.Name(), x.comment(target.Obj()))
		}
		for _, member := range fieldsAndMethods(obj.Type()) {
			if member.Exported() {
				add(obj.Name()+"."+member.Name(), x.comment(member))
			}
		}
	}
	return docs
}

func fieldsAndMethods(t types.Type) []types.Object {
	var members []types.Object
	for _, sel := range typeutil.IntuitiveMethodSet(t, nil) {
		members = append(members, sel.Obj())
	}
	if s, ok := t.Underlying().(*types.Struct); ok {
		for field := range s.Fields() {
			members = append(members, field)
		}
	}
	return members
}

func (x *docIndex) comment(obj types.Object) *ast.CommentGroup {
	if f := x.loader.File(obj.Pos()); f != nil && !x.indexed[f] {
		x.indexed[f] = true
		x.index(f)
	}
	return x.comments[obj.Pos()]
}

func (x *docIndex) index(f *ast.File) {
	set := func(comment *ast.CommentGroup, names ...*ast.Ident) {
		for _, name := range names {
			x.comments[name.Pos()] = comment
		}
	}
	var group *ast.CommentGroup // of the enclosing const, var or type declaration
	ast.Inspect(f, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.FuncDecl:
			set(n.Doc, n.Name)
			return false
		case *ast.GenDecl:
			group = n.Doc
		case *ast.TypeSpec:
			set(cmp.Or(n.Doc, group, n.Comment), n.Name)
		case *ast.ValueSpec:
			set(cmp.Or(n.Doc, n.Comment, group), n.Names...)
		case *ast.Field:
			set(cmp.Or(n.Doc, n.Comment), n.Names...)
		}
		return true
	})
}
