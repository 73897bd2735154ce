package eval

import (
	"cmp"
	"go/ast"
	"go/token"
	"go/types"
	"reflect"
	"slices"

	"github.com/runnel-go/runnel/interp/internal/check"
	"github.com/runnel-go/runnel/interp/internal/effects"
	"github.com/runnel-go/runnel/interp/internal/source"
)

// A Var is a session variable.
type Var struct {
	Name, Type string
	Value      any
}

// Vars returns the session's variables, by name. A job may be writing them, so
// call it inside [Evaluator.Guard].
func (e *Evaluator) Vars() []Var {
	e.mu.Lock()
	defer e.mu.Unlock()
	var vars []Var
	for name, obj := range e.checked.Names() {
		if value, ok := e.value(obj); ok {
			vars = append(vars, Var{name, types.TypeString(obj.Type(), e.qualify), value})
		}
	}
	slices.SortFunc(vars, func(a, b Var) int { return cmp.Compare(a.Name, b.Name) })
	return vars
}

func (e *Evaluator) qualify(pkg *types.Package) string {
	if pkg == e.checked.Pkg {
		return ""
	}
	return pkg.Name()
}

// Lookup returns the value of a session variable. See [Evaluator.Vars].
func (e *Evaluator) Lookup(name string) (value any, ok bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.value(e.checked.Lookup(name))
}

func (e *Evaluator) value(obj types.Object) (any, bool) {
	v, _ := obj.(*types.Var)
	value, ok := e.lowered.Value(v)
	if !ok {
		return nil, false
	}
	return value.Interface(), true
}

// Doc returns the comment on a declaration made in a cell.
func (e *Evaluator) Doc(obj types.Object) string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.checked.Doc(obj)
}

// A History is everything that a session has run.
type History struct {
	*check.Session
	// Value returns a package-level variable of any cell, even one since shadowed.
	Value   func(*types.Var) (reflect.Value, bool)
	Effects *effects.Program
}

// History may be used until the next call of Eval or Analyse. Read its values
// inside [Evaluator.Guard].
func (e *Evaluator) History() History {
	return History{e.checked, e.lowered.Value, e.lowered.Effects()}
}

// An Analysis is what could be worked out about a cell that was not run.
type Analysis struct {
	File *ast.File
	Info *types.Info
	Pkg  *types.Package
	Last ast.Expr // the final expression, or nil
	Err  error

	cell *check.Cell
}

// Analyse type-checks source, tolerating errors, and leaves the session as it is.
func (e *Evaluator) Analyse(text string) *Analysis {
	e.declareEnv("env") // for completing it
	e.mu.Lock()
	defer e.mu.Unlock()
	cell, err := e.checked.Check(&source.Cell{Name: "input", Text: text})
	cell.Discard()
	return &Analysis{File: cell.File, Info: cell.Info, Pkg: e.checked.Pkg, Last: cell.Last, Err: err, cell: cell}
}

// Pos returns the position of a byte offset in the source.
func (a *Analysis) Pos(offset int) token.Pos { return a.cell.Pos(offset) }

// Offset is the inverse of Pos.
func (a *Analysis) Offset(pos token.Pos) int { return a.cell.Offset(pos) }

// Visible returns what can be named at pos, by name.
func (a *Analysis) Visible(pos token.Pos) []types.Object { return a.cell.Visible(pos) }
