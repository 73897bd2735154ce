package export

import (
	"go/ast"
	"go/types"
	"slices"
	"strings"
)

// adapters gives the engine's adapter for each shape of function. A shape has a
// letter for each parameter and, after the colon, each result: c for a Context,
// e for an emit function, p for a pointer to state, ! for an error, v for a value.
var adapters = map[string]string{
	"v:v": "MapFunc", "cv:v": "JoinFunc", "vv:v": "JoinFunc", "ve:": "FlatMapFunc", "cve:": "ProcessFunc", "vve:": "FlatJoinFunc",
	"cpve:": "KeyedProcessFunc", "pv:": "AggregateFunc", "v:": "SinkFunc", "ce:!": "SourceFunc",
	"v:v!": "TryMapFunc", "cv:v!": "TryJoinFunc", "vv:v!": "TryJoinFunc", "ve:!": "TryFlatMapFunc", "cve:!": "TryProcessFunc",
	"vve:!": "TryFlatJoinFunc", "cpve:!": "TryKeyedProcessFunc", "pv:!": "TryAggregateFunc", "v:!": "TrySinkFunc",
}

// synonyms are the adapters that read better with a given operator.
var synonyms = map[[2]string]string{
	{"MapFunc", "Filter"}: "FilterFunc", {"JoinFunc", "Reduce"}: "ReduceFunc",
}

// richAdapters gives the method and the adapter for a value that stands in for an operator's function.
var richAdapters = map[string]struct{ method, shape, adapter string }{
	"Map": {"Map", "v:v", "RichMap"}, "Filter": {"Filter", "v:v", "RichFilter"}, "FlatMap": {"FlatMap", "ve:", "RichFlatMap"},
	"AddSink": {"Invoke", "v:", "RichSink"}, "SinkTo": {"Invoke", "v:", "RichSink"},
}

// role returns the name of the parameter's type, such as "Function" or "Selector", if argument i of a call goes to the engine.
func (h *history) role(call *ast.CallExpr, i int) string {
	signature, ok := h.info.TypeOf(call.Fun).(*types.Signature)
	if !ok || h.engineCall(call) == "" || call.Ellipsis.IsValid() {
		return ""
	}
	param := signature.Params().At(min(i, signature.Params().Len()-1)).Type()
	if slice, ok := param.(*types.Slice); ok && signature.Variadic() {
		param = slice.Elem()
	}
	return strings.TrimPrefix(typeName(param), "engine.")
}

// isStreamFunction reports whether a job may call argument i of a call, or its methods.
func (h *history) isStreamFunction(call *ast.CallExpr, i int) bool {
	name, t := h.engineCall(call), h.info.TypeOf(call.Args[i])
	if name == "" || call.Ellipsis.IsValid() || h.engineCall(call.Args[i]) != "" {
		return false
	}
	return slices.Contains([]string{"Function", "Selector", "Trigger", "Evictor", "Format"}, h.role(call, i)) ||
		strings.HasPrefix(name, "Rich") || isFunc(t) && (name == "FromCollection" || strings.HasSuffix(name, "Func"))
}

// adapter returns the adapter that makes an operator's function of type t run in a typed loop, or "".
func adapter(operator, role string, t types.Type) string {
	if fn, ok := t.Underlying().(*types.Signature); ok {
		adapter := adapters[shape(fn)]
		if adapter == "MapFunc" && role == "Selector" {
			return "KeyFunc"
		}
		if synonym := synonyms[[2]string{adapter, operator}]; synonym != "" && shape(fn) != "cv:v" {
			return synonym
		}
		return adapter
	}
	rich := richAdapters[operator]
	if method := types.NewMethodSet(t).Lookup(nil, rich.method); method != nil && shape(method.Type().(*types.Signature)) == rich.shape {
		return rich.adapter
	}
	return ""
}

func shape(fn *types.Signature) string {
	var letters strings.Builder
	count := fn.Params().Len()
	returnsValue := fn.Results().Len() > 0 && !isError(fn.Results().At(0).Type())
	for i := range count {
		t := types.Unalias(fn.Params().At(i).Type())
		emit, _ := t.(*types.Signature)
		_, pointer := t.(*types.Pointer)
		switch {
		case fn.Variadic():
			return ""
		case i == 0 && typeName(t) == "engine.Context":
			letters.WriteByte('c')
		case i == count-1 && emit != nil && shape(emit) == "v:":
			letters.WriteByte('e')
		case pointer && !returnsValue && (count == 4 && i == 1 || count == 2 && i == 0 && !isFunc(fn.Params().At(1).Type())):
			letters.WriteByte('p')
		default:
			letters.WriteByte('v')
		}
	}
	letters.WriteByte(':')
	for result := range fn.Results().Variables() {
		if isError(result.Type()) {
			letters.WriteByte('!')
		} else {
			letters.WriteByte('v')
		}
	}
	return letters.String()
}
