package export

import (
	"go/ast"
	"go/types"
	"slices"
)

// RestoreFromSavepoint holds for one job, unlike an environment's other settings.

// spentSavepoint reports whether a savepoint that s names has gone to a job that the program leaves out.
func (p *plan) spentSavepoint(s *step) bool {
	if !s.now.engine["RestoreFromSavepoint"] {
		return false
	}
	for _, next := range p.history.steps[s.index:] {
		if next.does.startsJob() && p.started(next) && p.shareEnvironment(s, next) {
			return !slices.Contains(p.roots, next)
		}
	}
	return false
}

// dropSpentSavepoint returns the variables that s mentions only in naming such a savepoint.
func (p *plan) dropSpentSavepoint(s *step) map[types.Object]bool {
	if s.cell == nil || !p.spentSavepoint(s) {
		return nil
	}
	unread := map[types.Object]bool{}
	ast.PreorderStack(s.node, nil, func(n ast.Node, stack []ast.Node) bool {
		p.spent[n] = p.engineCall(n) == "RestoreFromSavepoint"
		if id, ok := n.(*ast.Ident); ok {
			dropped := slices.ContainsFunc(stack, func(call ast.Node) bool { return p.spent[call] && id.Pos() > call.(*ast.CallExpr).Lparen })
			p.spent[id] = dropped
			only, met := unread[p.object(id)]
			unread[p.object(id)] = dropped && (only || !met)
		}
		return true
	})
	return unread
}
