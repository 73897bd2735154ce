package eval

import (
	"go/ast"
	"go/types"
	"strings"

	"golang.org/x/tools/go/types/typeutil"

	"github.com/runnel-go/runnel/engine"
	"github.com/runnel-go/runnel/interp/internal/check"
)

// worthShowing drops what a call returns only to say that it went well. An
// engine call that went badly fails the cell.
func worthShowing(cell *check.Cell, values []any) ([]any, error) {
	call, ok := ast.Unparen(cell.Last).(*ast.CallExpr)
	if !ok || len(values) == 0 {
		return values, nil
	}
	var name, pkg string
	if callee := typeutil.Callee(cell.Info, call); callee != nil && callee.Pkg() != nil {
		name, pkg = callee.Name(), callee.Pkg().Name()
	}
	switch values[0].(type) {
	case *engine.Environment, *engine.DataStreamSink: // returned only so that calls can be chained
		if _, isMethod := cell.Info.Selections[selector(call)]; isMethod && pkg == "engine" {
			return nil, nil
		}
	}
	signature, ok := cell.Info.TypeOf(call.Fun).Underlying().(*types.Signature)
	if !ok || cell.Info.Types[call.Fun].IsType() || !isError(signature.Results().At(len(values)-1).Type()) {
		return values, nil
	}
	failure, _ := values[len(values)-1].(error)
	switch {
	case failure != nil && pkg == "engine":
		return nil, failure
	case failure != nil:
		return values, nil
	case pkg == "fmt" && strings.Contains(strings.ToLower(name), "print"), pkg != "main" && strings.HasPrefix(name, "Write"):
		return nil, nil
	}
	return values[:len(values)-1], nil
}

func isError(t types.Type) bool { return types.Identical(t, types.Universe.Lookup("error").Type()) }

func selector(call *ast.CallExpr) *ast.SelectorExpr {
	selector, _ := ast.Unparen(call.Fun).(*ast.SelectorExpr)
	return selector
}
