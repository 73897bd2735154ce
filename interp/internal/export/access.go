package export

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"github.com/runnel-go/runnel/interp/internal/effects"
)

// An access is a set of the ways in which code uses a variable.
type access uint8

const (
	reads      access = 1 << iota
	replaces          // gives it a whole new value
	updates           // changes a part of its own storage
	mutates           // changes what it refers to, or keeps a reference to that elsewhere
	races             // one of those changes needs a lock
	holdsState        // one of those changes must be in a checkpoint

	writes = replaces | updates | mutates
)

// onlyReplaces reports whether the variable's earlier value makes no difference.
func (a access) onlyReplaces() bool { return a&^(races|holdsState) == replaces }

// getMention tells a variable that only receives a value from one whose value is needed.
func (h *history) getMention(id *ast.Ident) access {
	switch parent := h.parents[id].(type) {
	case *ast.AssignStmt:
		if slices.Contains(parent.Lhs, ast.Expr(id)) && (parent.Tok == token.ASSIGN || parent.Tok == token.DEFINE) {
			return replaces
		}
	case *ast.ValueSpec:
		if slices.Contains(parent.Names, id) {
			return replaces
		}
	case *ast.UnaryExpr:
		if parent.Op == token.AND && h.engineCall(h.parents[parent]) == "Collect" {
			return replaces
		}
	}
	return reads
}

// getUsage returns the effects of a function, or of a statement or an expression within one or within a cell.
func (h *history) getUsage(node ast.Node) effects.Usage {
	if usage, ok := h.usages[node]; ok {
		return usage
	}
	function := node
	if !isFuncNode(node) {
		function = h.enclosingFunc(node)
	}
	if function == nil {
		for _, cell := range h.Cells() {
			if cell.File.FileStart <= node.Pos() && node.Pos() <= cell.File.FileEnd {
				function = cell.Body()
			}
		}
	}
	h.usages[node] = h.Effects.FindUsage(function.Pos(), node.Pos(), node.End())
	return h.usages[node]
}

// addWrites adds the effects of node to the step. The results of a function that
// is called indirectly cannot be followed, so what they refer to counts as changed.
func (s *scanner) addWrites(node ast.Node, when timing, indirect bool) {
	usage := s.getUsage(node)
	add := func(uses map[*types.Var]effects.Use, when timing) {
		for v, use := range uses {
			if !indirect {
				use &^= effects.Leaks
			}
			if s.sessionVar(v) == nil || use&(effects.Assigns|effects.Mutates|effects.Aliases|effects.Leaks) == 0 {
				continue
			}
			if use&effects.TakesAddress != 0 {
				s.addressTaken[v] = true
			}
			s.note(when, func(f *facts) { f.vars[v] = addUse(f.vars[v], use, v) })
		}
	}
	add(usage.Now, when)
	add(usage.Later, later)
}

// addUse returns the access a, which the syntax shows, with what the analysis has found.
func addUse(a access, use effects.Use, v *types.Var) access {
	if use&effects.Assigns != 0 && a&replaces == 0 {
		a |= reads | updates
	}
	if use&(effects.Mutates|effects.Aliases|effects.Leaks) != 0 && (holdsReferences(v.Type()) || use&effects.TakesAddress != 0) && !a.onlyReplaces() {
		a |= reads | mutates
	}
	if use&effects.Races != 0 && a&writes != 0 {
		a |= races
	}
	if use&effects.WritesState != 0 && a&writes != 0 {
		a |= holdsState
	}
	return a
}

// isCalledIndirectly reports whether the function e is neither called where it stands nor given to the engine.
func (h *history) isCalledIndirectly(e ast.Expr) bool {
	switch parent := h.parents[e].(type) {
	case *ast.SelectorExpr:
		return h.isCalledIndirectly(parent)
	case *ast.CallExpr:
		return parent.Fun != e && h.engineCall(parent) == ""
	}
	return true
}

// noteCapturedState notices a closure that may outlive its maker and keeps state in what it captured.
func (s *scanner) noteCapturedState(literal *ast.FuncLit) {
	if call, ok := s.parents[literal].(*ast.CallExpr); ok && s.engineCall(call) == "" && !holdsCode(s.info.TypeOf(call)) {
		return
	}
	for _, use := range s.getUsage(literal).Captured {
		s.step.later.stateful = s.step.later.stateful || use&(effects.Assigns|effects.Mutates) != 0
	}
}

func isFuncNode(n ast.Node) bool {
	switch n.(type) {
	case *ast.FuncLit, *ast.FuncDecl:
		return true
	}
	return false
}

func (h *history) enclosingFunc(n ast.Node) ast.Node {
	for n = h.parents[n]; n != nil && !isFuncNode(n); {
		n = h.parents[n]
	}
	return n
}
