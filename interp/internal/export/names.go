package export

import (
	"fmt"
	"go/types"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Names can be chosen only when the whole program is known. Until then its text
// holds a mark, a number between NUL bytes, in place of each top-level name.
type names struct {
	marks    map[types.Object]int
	objects  []types.Object
	packages map[[2]string]*types.PkgName // by path and name
	added    map[string]types.Object      // what the export declares itself
	spelled  map[string]bool              // every other identifier in the program
	builtins map[string]bool              // the predeclared names that it uses
	chosen   map[types.Object]string
}

func newNames() *names {
	return &names{
		marks: map[types.Object]int{}, packages: map[[2]string]*types.PkgName{}, added: map[string]types.Object{},
		spelled: map[string]bool{}, builtins: map[string]bool{"main": true, "init": true}, chosen: map[types.Object]string{},
	}
}

func (n *names) of(obj types.Object) string {
	if _, ok := n.marks[obj]; !ok {
		n.marks[obj], n.objects = len(n.objects), append(n.objects, obj)
	}
	return fmt.Sprintf("\x00%d\x00", n.marks[obj])
}

func (n *names) pkgAs(path, name string) string {
	key := [2]string{path, name}
	if n.packages[key] == nil {
		n.packages[key] = types.NewPkgName(0, nil, name, types.NewPackage(path, name))
	}
	return n.of(n.packages[key])
}

func (n *names) pkg(importPath string) string { return n.pkgAs(importPath, path.Base(importPath)) }

// own names a declaration that the export adds. It gives way to the user's names.
func (n *names) own(name string) string {
	if n.added[name] == nil {
		n.added[name] = types.NewLabel(0, nil, name)
	}
	return n.of(n.added[name])
}

// choose gives each object its own name, unless a package or a later declaration has it.
func (n *names) choose() {
	order := slices.Clone(n.objects)
	slices.SortStableFunc(order, func(a, b types.Object) int { return byPosition(b, a) })
	slices.SortStableFunc(order, func(a, b types.Object) int { return rank(a) - rank(b) })
	taken := map[string]bool{}
	var displaced []types.Object
	for _, obj := range order {
		name := obj.Name()
		if taken[name] || n.builtins[name] || isMethod(obj) || n.added[name] == obj && n.spelled[name] {
			displaced = append(displaced, obj)
		} else {
			taken[name], n.chosen[obj] = true, name
		}
	}
	for _, obj := range slices.Backward(displaced) {
		for i := 1; n.chosen[obj] == ""; i++ {
			if name := obj.Name() + strconv.Itoa(i); !taken[name] && !n.spelled[name] {
				taken[name], n.chosen[obj] = true, name
			}
		}
	}
}

func rank(obj types.Object) int {
	if _, ok := obj.(*types.PkgName); ok {
		return 0
	}
	return 1
}

func isMethod(obj types.Object) bool {
	fn, ok := obj.(*types.Func)
	return ok && fn.Signature().Recv() != nil
}

var mark = regexp.MustCompile("\x00[0-9]+\x00")

// file returns a Go file with the names filled in, and the imports that they need.
func (n *names) file(header, body string) string {
	imports := map[string]bool{}
	body = mark.ReplaceAllStringFunc(body, func(m string) string {
		i, _ := strconv.Atoi(strings.Trim(m, "\x00"))
		name := n.chosen[n.objects[i]]
		if pkg, ok := n.objects[i].(*types.PkgName); ok {
			spec := strconv.Quote(pkg.Imported().Path())
			if name != path.Base(strings.TrimSuffix(pkg.Imported().Path(), "/v2")) {
				spec = name + " " + spec
			}
			imports[spec] = true
		}
		return name
	})
	var standard, others string
	for _, spec := range slices.Sorted(maps.Keys(imports)) {
		if strings.Contains(spec, modulePath) {
			others += spec + "\n"
		} else {
			standard += spec + "\n"
		}
	}
	if len(imports) == 1 {
		body = "import " + standard + others + "\n" + body
	} else if len(imports) > 1 {
		body = "import (\n" + standard + "\n" + others + ")\n\n" + body
	}
	return header + "package main\n\n" + body
}

// typ spells a type.
func (n *names) typ(t types.Type) string {
	list := func(count int, item func(int) string) string {
		items := make([]string, count)
		for i := range items {
			items[i] = item(i)
		}
		return strings.Join(items, ", ")
	}
	switch t := t.(type) {
	case interface {
		Obj() *types.TypeName
		TypeArgs() *types.TypeList
	}:
		name := t.Obj().Name()
		if pkg := t.Obj().Pkg(); pkg != nil && pkg.Path() == "main" {
			name = n.of(t.Obj())
		} else if pkg != nil {
			name = n.pkgAs(pkg.Path(), pkg.Name()) + "." + name
		}
		if args := t.TypeArgs(); args.Len() > 0 {
			name += "[" + list(args.Len(), func(i int) string { return n.typ(args.At(i)) }) + "]"
		}
		return name
	case *types.Pointer:
		return "*" + n.typ(t.Elem())
	case *types.Slice:
		return "[]" + n.typ(t.Elem())
	case *types.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), n.typ(t.Elem()))
	case *types.Map:
		return "map[" + n.typ(t.Key()) + "]" + n.typ(t.Elem())
	case *types.Chan:
		return [...]string{types.SendRecv: "chan ", types.SendOnly: "chan<- ", types.RecvOnly: "<-chan "}[t.Dir()] + n.typ(t.Elem())
	case *types.Signature:
		return "func(" + list(t.Params().Len(), func(i int) string {
			param := n.typ(t.Params().At(i).Type())
			if t.Variadic() && i == t.Params().Len()-1 {
				return "..." + param[len("[]"):]
			}
			return param
		}) + ") (" + list(t.Results().Len(), func(i int) string { return n.typ(t.Results().At(i).Type()) }) + ")"
	case *types.Struct:
		text := "struct{"
		for i := range t.NumFields() {
			if !t.Field(i).Embedded() {
				text += t.Field(i).Name() + " "
			}
			if text += n.typ(t.Field(i).Type()); t.Tag(i) != "" {
				text += " " + strconv.Quote(t.Tag(i))
			}
			text += ";"
		}
		return text + "}"
	case *types.Interface:
		text := "interface{"
		for method := range t.Methods() {
			text += method.Name() + strings.TrimPrefix(n.typ(method.Type()), "func") + ";"
		}
		return text + "}"
	}
	return t.String()
}

func (n *names) noteBuiltin(name string) {
	if types.Universe.Lookup(name) != nil {
		n.builtins[name] = true
	}
}
