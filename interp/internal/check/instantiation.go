package check

import (
	"errors"
	"go/ast"
	"go/types"
	"slices"

	"github.com/runnel-go/runnel/interp/internal/rtype"
)

// go/types skips its search for endless instantiation once it has reported any
// error, even an unused variable, so the search is made here.

// A flow says that a type parameter is used in the argument for another.
type flow struct {
	to    *types.TypeParam
	grows bool // the argument is more than the parameter itself
	at    *ast.Ident
}

var errInstantiationCycle = errors.New("instantiation cycle: the type argument grows without end")

func (c *Cell) instantiationEnds() bool {
	c.flows = map[*types.TypeParam][]flow{}
	link := func(from *types.TypeParam, f flow) { c.flows[from] = append(c.flows[from], f) }
	for id, instance := range c.Info.Instances {
		used := c.Info.Uses[id]
		if fn, ok := used.(*types.Func); ok {
			used = fn.Origin() // a generic method of an instance has copies of the type parameters
		}
		generic, ok := used.Type().(interface{ TypeParams() *types.TypeParamList })
		if !ok || generic.TypeParams().Len() != instance.TypeArgs.Len() {
			continue
		}
		for i := range instance.TypeArgs.Len() {
			param, arg := generic.TypeParams().At(i), types.Unalias(instance.TypeArgs.At(i))
			eachTypeParam(arg, func(used *types.TypeParam) { link(used, flow{param, used != arg, id}) })
		}
	}
	for _, obj := range c.Info.Defs {
		if method, ok := obj.(*types.Func); ok && method.Signature().RecvTypeParams().Len() > 0 {
			if owner := receiver(method); owner != nil && owner.TypeParams().Len() == method.Signature().RecvTypeParams().Len() {
				for i := range owner.TypeParams().Len() {
					link(owner.TypeParams().At(i), flow{to: method.Signature().RecvTypeParams().At(i)})
				}
			}
		}
	}
	for from, flows := range c.flows {
		for _, f := range flows {
			if f.grows && c.reaches(f.to, from, map[*types.TypeParam]bool{}) {
				c.fail(f.at.Pos(), errInstantiationCycle)
				return false
			}
		}
	}
	return true
}

func (c *Cell) reaches(from, to *types.TypeParam, seen map[*types.TypeParam]bool) bool {
	if from == to || seen[from] {
		return from == to
	}
	seen[from] = true
	return slices.ContainsFunc(slices.Concat(c.flows[from], c.session.flows[from]), func(f flow) bool { return c.reaches(f.to, to, seen) })
}

func eachTypeParam(t types.Type, visit func(*types.TypeParam)) {
	switch t := types.Unalias(t).(type) {
	case *types.TypeParam:
		visit(t)
	case *types.Named:
		for arg := range t.TypeArgs().Types() {
			eachTypeParam(arg, visit)
		}
	default:
		rtype.EachPart(t, func(part types.Type) { eachTypeParam(part, visit) })
	}
}
