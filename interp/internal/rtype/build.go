package rtype

import (
	"cmp"
	"fmt"
	"go/types"
	"reflect"
	"slices"
	"strings"

	"github.com/runnel-go/runnel/interp/internal/abi"
	"github.com/runnel-go/runnel/interp/internal/std"
)

var directions = [...]reflect.ChanDir{types.SendRecv: reflect.BothDir, types.SendOnly: reflect.SendDir, types.RecvOnly: reflect.RecvDir}

// build uses reflect where it can, since reflect finds the program's own
// descriptor of an unnamed type, and forges the rest.
func (b *Batch) build(t types.Type) reflect.Type {
	switch t := t.(type) {
	case *types.Basic:
		return basics[t.Kind()]
	case *types.Pointer:
		return reflect.PointerTo(b.part(t.Elem()))
	case *types.Slice:
		return reflect.SliceOf(b.part(t.Elem()))
	case *types.Array:
		return reflect.ArrayOf(int(t.Len()), b.part(t.Elem()))
	case *types.Chan:
		return reflect.ChanOf(directions[t.Dir()], b.part(t.Elem()))
	case *types.Map:
		return reflect.MapOf(b.part(t.Key()), b.part(t.Elem()))
	case *types.Signature:
		return reflect.FuncOf(b.parts(t.Params()), b.parts(t.Results()), t.Variadic())
	case *types.Interface:
		if t.NumMethods() == 0 {
			return reflect.TypeFor[any]()
		}
	case *types.Struct:
		if t.NumFields() == 0 {
			return reflect.TypeFor[struct{}]()
		}
	case *types.Named:
		if known, ok := b.compiled(t); ok {
			return known
		}
		if known, ok := b.compiledInstance(t); ok {
			return known
		}
	}
	return b.forge(t)
}

// compiledInstance finds the likes of iter.Seq[string], if a library uses that instance.
func (b *Batch) compiledInstance(t *types.Named) (reflect.Type, bool) {
	ours := false
	Walk(t, b.main, map[*types.Named]bool{}, func(part *types.Named) { ours = ours || part.Obj().Pkg() == b.main })
	if ours || t.TypeArgs().Len() == 0 {
		return nil, false
	}
	_, name, _ := strings.Cut(typeString(t, (*types.Package).Name), ".")
	return std.Type(t.Obj().Pkg().Path(), name)
}

func (b *Batch) part(t types.Type) reflect.Type { return b.entry(t).typ }

func (b *Batch) parts(tuple *types.Tuple) []reflect.Type {
	parts := make([]reflect.Type, tuple.Len())
	for i := range parts {
		parts[i] = b.part(tuple.At(i).Type())
	}
	return parts
}

func (b *Batch) forge(t types.Type) reflect.Type {
	onValue, onPointer := b.tableMethods(t), b.tableMethods(types.NewPointer(t))
	spec := abi.Spec{String: typeString(t, (*types.Package).Name), PkgPath: b.main.Path(), Shape: b.Shape(t), Methods: len(onValue)}
	if named, ok := t.(*types.Named); ok {
		spec.Named, spec.PkgPath = true, named.Obj().Pkg().Path()
	}
	if sig, ok := t.Underlying().(*types.Signature); ok {
		spec.Params = sig.Params().Len() + sig.Results().Len()
	}
	draft := abi.NewDraft(spec)
	pointer := draft.NewPointer(spec.PkgPath, len(onPointer))
	b.add(t, draft.Type())

	switch u := t.Underlying().(type) {
	case *types.Struct:
		fields := make([]abi.Member, u.NumFields())
		for i := range fields {
			fields[i] = b.member(u.Field(i))
			fields[i].Tag, fields[i].Embedded = u.Tag(i), u.Field(i).Embedded()
		}
		draft.SetFields(fields)
	case *types.Interface:
		var methods []abi.Member
		for method := range u.Methods() {
			methods = append(methods, b.member(method))
		}
		draft.SetMethods(methods)
		return draft.Type()
	default:
		draft.SetUnderlying(b.part(u))
	}
	b.unfinished = append(b.unfinished, func() { b.setMethods(draft, pointer, onValue, onPointer) })
	return draft.Type()
}

// tableMethods leaves out generic methods, which no method table holds.
func (b *Batch) tableMethods(t types.Type) []*types.Selection {
	return slices.DeleteFunc(b.linker.Methods(t), func(method *types.Selection) bool {
		return method.Obj().(*types.Func).Signature().TypeParams().Len() > 0
	})
}

func (b *Batch) setMethods(draft, pointer abi.Draft, onValue, onPointer []*types.Selection) {
	table := func(methods []*types.Selection) []abi.Member {
		members := make([]abi.Member, len(methods))
		for i, method := range slices.SortedFunc(slices.Values(methods), tableOrder) {
			members[i] = b.member(method.Obj())
			members[i].Direct = b.linker.MethodCode(method)
			members[i].ViaInterface = members[i].Direct
		}
		return members
	}
	values, pointers := table(onValue), table(onPointer)
	if !abi.TypeOf(draft.Type()).Direct() {
		// An interface holds the value's address, which the pointer's method takes.
		for i, m := range values {
			twin := slices.IndexFunc(pointers, func(p abi.Member) bool { return p.Name == m.Name && p.PkgPath == m.PkgPath })
			values[i].ViaInterface = pointers[twin].Direct
		}
	}
	draft.SetMethods(values)
	pointer.SetMethods(pointers)
}

func tableOrder(a, b *types.Selection) int {
	x, y := a.Obj(), b.Obj()
	if x.Exported() != y.Exported() {
		if x.Exported() {
			return -1
		}
		return 1
	}
	return cmp.Or(cmp.Compare(x.Name(), y.Name()), cmp.Compare(x.Id(), y.Id()))
}

func (b *Batch) member(obj types.Object) abi.Member {
	m := abi.Member{Name: obj.Name(), Type: b.part(obj.Type())}
	if !obj.Exported() {
		m.PkgPath = obj.Pkg().Path()
	}
	return m
}

// typeString spells t as reflect does, which is not how go/types does.
func typeString(t types.Type, qualify types.Qualifier) string {
	spell := func(t types.Type) string { return typeString(t, qualify) }
	switch t := types.Unalias(t).(type) {
	case *types.Basic:
		return basics[t.Kind()].String()
	case *types.Named:
		name := t.Obj().Name()
		if pkg := t.Obj().Pkg(); pkg != nil {
			name = qualify(pkg) + "." + name
		}
		return name + list("[", ",", "]", "", t.TypeArgs().Len(), func(i int) string {
			return typeString(t.TypeArgs().At(i), (*types.Package).Path)
		})
	case *types.Pointer:
		return "*" + spell(t.Elem())
	case *types.Slice:
		return "[]" + spell(t.Elem())
	case *types.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), spell(t.Elem()))
	case *types.Map:
		return fmt.Sprintf("map[%s]%s", spell(t.Key()), spell(t.Elem()))
	case *types.Chan:
		return directions[t.Dir()].String() + " " + spell(t.Elem())
	case *types.Signature:
		params := list("(", ", ", ")", "()", t.Params().Len(), func(i int) string {
			if t.Variadic() && i == t.Params().Len()-1 {
				return "..." + spell(t.Params().At(i).Type())[len("[]"):]
			}
			return spell(t.Params().At(i).Type())
		})
		if t.Results().Len() == 1 {
			return "func" + params + " " + spell(t.Results().At(0).Type())
		}
		return "func" + params + list(" (", ", ", ")", "", t.Results().Len(), func(i int) string { return spell(t.Results().At(i).Type()) })
	case *types.Struct:
		return list("struct { ", "; ", " }", "struct {}", t.NumFields(), func(i int) string {
			field := spell(t.Field(i).Type())
			if !t.Field(i).Embedded() {
				field = t.Field(i).Name() + " " + field
			}
			if t.Tag(i) != "" {
				field += fmt.Sprintf(" %q", t.Tag(i))
			}
			return field
		})
	case *types.Interface:
		return list("interface { ", "; ", " }", "interface {}", t.NumMethods(), func(i int) string {
			name := t.Method(i).Name()
			if !t.Method(i).Exported() {
				name = qualify(t.Method(i).Pkg()) + "." + name
			}
			return name + spell(t.Method(i).Type())[len("func"):]
		})
	}
	return t.String()
}

func list(open, separator, shut, empty string, n int, item func(i int) string) string {
	if n == 0 {
		return empty
	}
	items := make([]string, n)
	for i := range items {
		items[i] = item(i)
	}
	return open + strings.Join(items, separator) + shut
}
