package complete

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"
	"unicode"

	"github.com/runnel-go/runnel/interp/internal/eval"
	"github.com/runnel-go/runnel/interp/internal/std"
)

// Inspect documents the name at a byte offset or, failing that, the function
// whose arguments are being typed. It returns "" if there is neither.
func Inspect(e *eval.Evaluator, source string, cursor int) string {
	rest := strings.TrimLeftFunc(source[cursor:], func(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) })
	source = source[:len(source)-len(rest)]
	s := locate(source)
	if s.kind == name && s.word != "" {
		if a, nodes := s.analyse(e, source); nodes != nil {
			if id, ok := nodes[0].(*ast.Ident); ok && a.Info.ObjectOf(id) != nil {
				return document(e, a.Info.ObjectOf(id))
			}
		}
		if doc, err := Doc(e, s.word); err == nil && !s.afterDot {
			return doc
		}
	}
	for _, b := range slices.Backward(s.open) {
		if b.closer == ")" && b.after == token.IDENT {
			return Inspect(e, source[:b.offset], b.offset)
		}
	}
	return ""
}

// Doc documents a name such as counts, net/http, strings.Fields or
// engine.DataStream.Map. The engine's functions and methods need no qualifier.
func Doc(e *eval.Evaluator, name string) (string, error) {
	a := e.Analyse("")
	steps := strings.Split(name, ".")
	obj := find(a.Visible(a.Pos(0)), steps[0])
	if obj == nil {
		obj = findPackage(steps[0], steps[1:min(2, len(steps))])
	}
	if obj == nil {
		obj = findInEngine(steps[0])
	}
	if obj == nil {
		return "", fmt.Errorf("undefined: %s", steps[0])
	}
	for i, step := range steps[1:] {
		if obj = find(contents(obj, a.Pkg), step); obj == nil {
			return "", fmt.Errorf("%s has no %s", strings.Join(steps[:i+1], "."), step)
		}
	}
	return document(e, obj), nil
}

func find(objects []types.Object, name string) types.Object {
	for _, obj := range objects {
		if obj.Name() == name {
			return obj
		}
	}
	return nil
}

func contents(obj types.Object, from *types.Package) []types.Object {
	if name, ok := obj.(*types.PkgName); ok {
		return exported(name.Imported())
	}
	return membersOf(obj.Type(), from)
}

func findPackage(name string, members []string) types.Object {
	path, ok := std.PathFor(name, members)
	if !ok {
		path = name
	}
	pkg, err := std.New(token.NewFileSet()).Import(path)
	if err != nil {
		return nil
	}
	return types.NewPkgName(token.NoPos, nil, pkg.Name(), pkg)
}

// mainTypes have the first claim, in this order, on a method name that several types share.
var mainTypes = []string{"DataStream", "KeyedStream", "WindowedStream", "Environment", "Context"}

func findInEngine(name string) types.Object {
	engine := findPackage("engine", nil)
	if engine == nil {
		return nil
	}
	members := contents(engine, nil)
	if obj := find(members, name); obj != nil {
		return obj
	}
	var owners []types.Object
	for _, name := range mainTypes {
		owners = append(owners, find(members, name))
	}
	for _, member := range append(owners, members...) {
		if _, isType := member.(*types.TypeName); isType {
			if obj := find(contents(member, nil), name); obj != nil {
				return obj
			}
		}
	}
	return nil
}

// document returns an object's declaration, its comment and the names that it offers.
func document(e *eval.Evaluator, obj types.Object) string {
	declaration, comment := types.ObjectString(obj, qualifier), e.Doc(obj)
	var offered []string
	switch obj := obj.(type) {
	case *types.PkgName:
		pkg := obj.Imported()
		declaration, comment = fmt.Sprintf("package %s // import %q", pkg.Name(), pkg.Path()), std.Doc(pkg.Path(), "")
		offered = []string{wrapNames(exported(pkg))}
	case *types.TypeName:
		declaration, offered = documentType(obj)
	}
	if comment == "" && obj.Pkg() != nil {
		comment = std.Doc(obj.Pkg().Path(), docName(obj))
	}
	parts := []string{declaration, strings.TrimSpace(comment), strings.Join(offered, "\n")}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n\n")
}

// documentType lists a library's type member by member, since its declaration
// would show private parts.
func documentType(obj *types.TypeName) (declaration string, members []string) {
	_, isStruct := obj.Type().Underlying().(*types.Struct)
	listed := obj.Pkg() != nil && qualifier(obj.Pkg()) != "" && (isStruct || types.IsInterface(obj.Type()))
	if declaration = types.ObjectString(obj, qualifier); listed {
		declaration = "type " + obj.Pkg().Name() + "." + obj.Name()
	}
	for _, member := range describe(membersOf(obj.Type(), nil)) {
		if member.Kind == "function" {
			members = append(members, "  "+member.Text+strings.TrimPrefix(member.Detail, "func"))
		} else if listed {
			members = append(members, "  "+member.Text+" "+member.Detail)
		}
	}
	return declaration, members
}

// docName returns the name under which [std.Doc] knows an object.
func docName(obj types.Object) string {
	if obj.Parent() == nil { // a field or method
		scope := obj.Pkg().Scope()
		for _, name := range scope.Names() {
			if owner, ok := scope.Lookup(name).(*types.TypeName); ok {
				member, index, _ := types.LookupFieldOrMethod(owner.Type(), true, obj.Pkg(), obj.Name())
				if member == obj && len(index) == 1 && std.Doc(obj.Pkg().Path(), name+"."+obj.Name()) != "" {
					return name + "." + obj.Name()
				}
			}
		}
		return "." + obj.Name()
	}
	return obj.Name()
}

func wrapNames(objects []types.Object) string {
	const width = 78
	var text strings.Builder
	column := 0
	for _, obj := range objects {
		if column+len(obj.Name()) > width {
			text.WriteByte('\n')
			column = 0
		}
		text.WriteString("  " + obj.Name())
		column += len(obj.Name()) + 2
	}
	return text.String()
}
