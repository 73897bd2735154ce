package complete

import (
	"go/ast"
	"go/token"
	"go/types"
	"reflect"
	"slices"
	"strings"

	"github.com/runnel-go/runnel/interp/internal/eval"
)

// takesSelector lists the calls whose string argument names a field.
var takesSelector = []string{
	"KeyBy", "Sum", "Min", "Max", "MinBy", "MaxBy", "Where", "EqualTo", "SortPartition", "PartitionCustom",
	"MonotonousTimestamps", "BoundedOutOfOrderness",
}

// A record lists the fields of a stream's element type. A stream's static type
// does not say what it holds, so that is worked out from the calls that made
// it, or asked of a stream that already exists.
type record func() []recordField

type recordField struct {
	name, typ string
	fields    record
}

// A chain follows the calls that build a stream.
type chain struct {
	session  *eval.Evaluator
	analysis *eval.Analysis
}

// selectable returns the fields that the string at nodes[0] can name after a path such as "Geo.".
func (c chain) selectable(nodes []ast.Node, path string) []Candidate {
	if _, method := methodCall(nodes[1]); !slices.Contains(takesSelector, method) {
		return nil
	}
	var fields []recordField
	for _, node := range nodes[1:] { // a strategy's stream is that of the call around it
		receiver, method := methodCall(node)
		if element := c.element(receiver, method == "EqualTo"); element != nil {
			fields = element()
			break
		}
	}
	for step := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '.' }) {
		i := slices.IndexFunc(fields, func(f recordField) bool { return f.name == step })
		if i < 0 {
			return nil
		}
		fields = fields[i].fields()
	}
	candidates := make([]Candidate, len(fields))
	for i, f := range fields {
		candidates[i] = Candidate{Text: f.name, Kind: "field", Detail: f.typ}
	}
	return candidates
}

func methodCall(node ast.Node) (receiver ast.Expr, method string) {
	if call, ok := node.(*ast.CallExpr); ok {
		if selector, ok := call.Fun.(*ast.SelectorExpr); ok {
			return ast.Unparen(selector.X), selector.Sel.Name
		}
	}
	return nil, ""
}

// element returns what a stream holds, or nil if that is unknown. Of a join it
// gives the right side if right is set.
func (c chain) element(stream ast.Expr, right bool) record {
	if id, ok := stream.(*ast.Ident); ok {
		if value := c.assignedBefore(id); value != nil {
			return c.element(value, right)
		}
		value, _ := c.session.Lookup(id.Name)
		if built, ok := value.(interface{ ElementType() reflect.Type }); ok && !reflect.ValueOf(value).IsZero() && built.ElementType() != nil {
			return runtimeRecord(built.ElementType())
		}
		return nil
	}
	receiver, method := methodCall(stream)
	if receiver == nil {
		return nil
	}
	args := stream.(*ast.CallExpr).Args
	if right && (method == "Join" || method == "CoGroup") && len(args) == 1 {
		return c.element(args[0], false)
	}
	if t, changes := c.produced(method, args); changes {
		return staticRecord(t, c.analysis.Pkg)
	}
	return c.element(receiver, right)
}

// assignedBefore returns the value that this cell last gave a variable before its use.
func (c chain) assignedBefore(use *ast.Ident) (value ast.Expr) {
	for node := range ast.Preorder(c.analysis.File) {
		assignment, ok := node.(*ast.AssignStmt)
		if !ok || assignment.End() > use.Pos() || len(assignment.Lhs) != len(assignment.Rhs) {
			continue
		}
		for i, target := range assignment.Lhs {
			if id, ok := target.(*ast.Ident); ok && id.Name == use.Name {
				value = assignment.Rhs[i]
			}
		}
	}
	return value
}

// produced returns the element type of an operator's result, and false if it is that of its input.
func (c chain) produced(operator string, args []ast.Expr) (types.Type, bool) {
	arg := func(i int) types.Type {
		if i < len(args) && c.analysis.Info.TypeOf(args[i]) != nil {
			return c.analysis.Info.TypeOf(args[i])
		}
		return types.Typ[types.Invalid]
	}
	switch operator {
	case "FromData":
		return arg(0), true
	case "ReadCSV", "ReadJSON", "SideOutput":
		return arg(1), true
	case "FromCollection", "FromParallelCollection":
		if collection, ok := arg(0).Underlying().(interface{ Elem() types.Type }); ok {
			return collection.Elem(), true
		}
		return output(arg(0), ""), true
	case "AddSource":
		return output(arg(0), "Run"), true
	case "Map", "FlatMap", "Process", "Apply", "MapPartition":
		return output(arg(0), operator), true
	case "Aggregate":
		for _, option := range args {
			if _, name := methodCall(option); name == "Result" {
				return c.produced("Map", option.(*ast.CallExpr).Args)
			}
		}
		if add, ok := arg(0).Underlying().(*types.Signature); ok && add.Params().Len() >= 2 {
			return add.Params().At(add.Params().Len() - 2).Type(), true
		}
		return nil, true
	}
	return nil, false
}

// output returns what a function, or a value's method, emits or returns.
func output(function types.Type, method string) types.Type {
	if token.IsExported(method) {
		if obj, _, _ := types.LookupFieldOrMethod(function, true, nil, method); obj != nil {
			function = obj.Type()
		}
	}
	signature, ok := function.Underlying().(*types.Signature)
	if !ok {
		return nil
	}
	if n := signature.Params().Len(); n > 0 {
		if emit, ok := signature.Params().At(n - 1).Type().Underlying().(*types.Signature); ok && emit.Params().Len() == 1 {
			return emit.Params().At(0).Type()
		}
	}
	if signature.Results().Len() == 0 {
		return nil
	}
	return signature.Results().At(0).Type()
}

func staticRecord(t types.Type, from *types.Package) record {
	return func() (fields []recordField) {
		for _, f := range fieldsOf(t, from) {
			fields = append(fields, recordField{f.Name(), TypeString(f.Type()), staticRecord(f.Type(), from)})
		}
		return fields
	}
}

func runtimeRecord(t reflect.Type) record {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return func() (fields []recordField) {
		if t.Kind() != reflect.Struct {
			return nil
		}
		for _, f := range reflect.VisibleFields(t) {
			if f.IsExported() || f.PkgPath == "main" {
				fields = append(fields, recordField{f.Name, strings.ReplaceAll(f.Type.String(), "main.", ""), runtimeRecord(f.Type)})
			}
		}
		return fields
	}
}
