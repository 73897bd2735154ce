// Package check parses and type-checks cells, and keeps a session's names.
//
// All cells are one package, so that unexported names work between them. Each
// is checked in a fresh package scope, below a scope holding the earlier names
// that it mentions: redefinition is then ordinary shadowing, and the cost of a
// cell does not grow with the session.
package check

import (
	"go/ast"
	"go/token"
	"go/types"
	"iter"
	"maps"

	"github.com/runnel-go/runnel/interp/internal/source"
	"github.com/runnel-go/runnel/interp/internal/std"
)

// A Session holds what the cells so far have declared.
type Session struct {
	Fset    *token.FileSet
	Pkg     *types.Package
	Library *std.Library

	cells     []*Cell
	names     map[string]types.Object
	sources   map[*token.File]*source.Cell
	docs      map[types.Object]string
	generics  map[*types.Func]Generic
	instances map[*types.Named]bool // of the session's generic types
	flows     map[*types.TypeParam][]flow

	references references
	withSyntax []*Cell // the committed cells that are not compacted
}

// A Generic is a generic function, or a method of a generic type. Later cells
// need its syntax to instantiate it.
type Generic struct {
	Decl *ast.FuncDecl
	Info *types.Info
}

// NewSession returns a session with no names.
func NewSession() *Session {
	fset := token.NewFileSet()
	return &Session{
		Fset: fset, Pkg: types.NewPackage("main", "main"), Library: std.New(fset),
		names:     map[string]types.Object{},
		sources:   map[*token.File]*source.Cell{},
		docs:      map[types.Object]string{},
		generics:  map[*types.Func]Generic{},
		instances: map[*types.Named]bool{},
		flows:     map[*types.TypeParam][]flow{},

		references: newReferences(),
	}
}

// Cells returns the cells that have been committed, in order. See [Cell.Restore].
func (s *Session) Cells() []*Cell { return s.cells }

// Names returns what each name means now.
func (s *Session) Names() iter.Seq2[string, types.Object] { return maps.All(s.names) }

// Lookup returns what name means now, or nil.
func (s *Session) Lookup(name string) types.Object { return s.names[name] }

// Doc returns the comment on a declaration.
func (s *Session) Doc(obj types.Object) string { return s.docs[obj] }

// Generic returns the declaration of a generic function or method.
func (s *Session) Generic(fn *types.Func) (Generic, bool) {
	g, ok := s.generics[fn]
	return g, ok
}

// Site returns the place in a cell of pos, or nil if it is in none.
func (s *Session) Site(pos token.Pos) *source.Site {
	file := s.Fset.File(pos)
	cell := s.sources[file]
	if cell == nil {
		return nil
	}
	return siteIn(cell, file.Offset(pos)-len(statementHead))
}

func siteIn(cell *source.Cell, offset int) *source.Site {
	return &source.Site{Cell: cell, Offset: max(0, min(offset, len(cell.Text)))}
}
