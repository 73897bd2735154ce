package interp

import (
	"go/ast"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/runnel-go/runnel/interp/internal/check"
)

// A recordedCell is code that has run without error, for :save.
type recordedCell struct {
	code string
	// hasFailedJob is set, possibly much later, if a job that it started or added a sink to fails.
	hasFailedJob atomic.Bool
}

// listSavedCells returns the code for :save. Of a cell whose job failed it
// returns nothing, or the rest of the cell if later ones use what it declares.
func listSavedCells(cells []*recordedCell) (saved []string) {
	needed := map[string]bool{}
	for _, cell := range slices.Backward(cells) {
		items := check.ListItems(cell.code)
		if cell.hasFailedJob.Load() {
			items = removeJobItems(items, needed)
		}
		var code strings.Builder
		for _, item := range slices.Backward(items) {
			for _, name := range item.Declares {
				delete(needed, name)
			}
			for _, name := range item.Mentions {
				needed[name] = needed[name] || item.Node == nil || !isOnlyDeclared(item, name)
			}
		}
		for _, item := range items {
			code.WriteString(item.Text)
		}
		if strings.TrimSpace(code.String()) != "" {
			saved = append(saved, code.String())
		}
	}
	slices.Reverse(saved)
	return saved
}

// isOnlyDeclared reports whether an item declares name without using an earlier value of that name.
func isOnlyDeclared(item check.Item, name string) bool {
	first := slices.Index(item.Mentions, name)
	return slices.Contains(item.Declares, name) && !slices.Contains(item.Mentions[first+1:], name)
}

// removeJobItems returns what later code, which uses the needed names, requires of a cell whose job failed.
func removeJobItems(items []check.Item, needed map[string]bool) (kept []check.Item) {
	isNeeded := func(item check.Item) bool {
		return slices.ContainsFunc(item.Declares, func(name string) bool { return needed[name] })
	}
	if !slices.ContainsFunc(items, isNeeded) {
		return nil
	}
	hasDirectCall, removed := slices.ContainsFunc(items, callsJobMethod), map[string]bool{}
	for _, item := range items {
		_, isExpression := item.Node.(*ast.ExprStmt)
		usesRemoved := slices.ContainsFunc(item.Mentions, func(name string) bool { return removed[name] })
		switch {
		case !callsJobMethod(item) && !usesRemoved && (hasDirectCall || !isExpression):
			kept = append(kept, item)
		case isNeeded(item): // later code deals with the failure
			return items
		default:
			for _, name := range item.Declares {
				removed[name] = true
			}
		}
	}
	return kept
}

var (
	jobMethods = []string{
		"Execute", "ExecuteAsync", "Collect", "CollectAsync",
		"Print", "PrintToErr", "AddSink", "SinkTo", "WriteToSocket", "WriteUsingOutputFormat",
	}
	packagesWithSameNames = []string{"fmt", "log", "maps", "slices"}
)

// callsJobMethod reports whether a statement itself starts a job, shows one or adds a sink.
func callsJobMethod(item check.Item) (found bool) {
	if item.Node == nil {
		return false
	}
	ast.Inspect(item.Node, func(n ast.Node) bool {
		if selector, ok := n.(*ast.SelectorExpr); ok {
			var qualifier string
			if id, ok := selector.X.(*ast.Ident); ok {
				qualifier = id.Name
			}
			found = found || qualifier == "display" || slices.Contains(jobMethods, selector.Sel.Name) && !slices.Contains(packagesWithSameNames, qualifier)
		}
		_, isFunction := n.(*ast.FuncLit)
		return !isFunction
	})
	return found
}
