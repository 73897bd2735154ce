package check

import (
	"fmt"
	"go/ast"
	"go/types"
	"reflect"
	"slices"

	"github.com/runnel-go/runnel/interp/internal/abi"
	"github.com/runnel-go/runnel/interp/internal/rtype"
	"github.com/runnel-go/runnel/interp/internal/std"
)

// attachMethods adds or replaces the methods that the cell declares on types
// of earlier cells, which go/types checks but does not attach.
func (c *Cell) attachMethods() {
	var attached []*types.Func
	for _, decl := range c.File.Decls {
		decl, ok := decl.(*ast.FuncDecl)
		if !ok || decl.Recv == nil || decl.Name.Name == "_" {
			continue
		}
		method, _ := c.Info.Defs[decl.Name].(*types.Func)
		named := receiver(method)
		if named == nil || named.Obj().Pkg() != c.session.Pkg || named.Obj().Pos() >= c.Pos(0) {
			continue
		}
		before := slices.Collect(named.Methods())
		after := slices.DeleteFunc(slices.Clone(before), func(m *types.Func) bool {
			if m.Name() == method.Name() && slices.Contains(attached, m) {
				c.fail(decl.Name.Pos(), fmt.Errorf("method %s.%s already declared in this cell", named.Obj().Name(), m.Name()))
			}
			return m.Name() == method.Name()
		})
		if field, index, _ := types.LookupFieldOrMethod(named.Underlying(), true, c.session.Pkg, method.Name()); len(index) == 1 {
			c.fail(decl.Name.Pos(), fmt.Errorf("field and method with the same name %s", field.Name()))
		}
		setMethods(named, append(after, method))
		c.undo = append(c.undo, func() { setMethods(named, before) })
		attached, c.Extended = append(attached, method), append(c.Extended, named)
	}
	c.session.refreshInstances(c.Extended)
}

// receiver returns the type that method belongs to, or nil if it is invalid.
func receiver(method *types.Func) *types.Named {
	if named := std.Receiver(method); named != nil && !types.IsInterface(named) {
		return named.Origin()
	}
	return nil
}

func (c *Cell) noteInstances() {
	seen := map[*types.Named]bool{}
	for _, tv := range c.Info.Types {
		rtype.Walk(tv.Type, c.session.Pkg, seen, func(named *types.Named) {
			if named != named.Origin() && named.Obj().Pkg() == c.session.Pkg {
				c.session.instances[named] = true
			}
		})
	}
}

func (s *Session) refreshInstances(origins []*types.Named) {
	if len(origins) == 0 {
		return
	}
	for instance := range s.instances {
		if slices.Contains(origins, instance.Origin()) {
			Refresh(instance)
		}
	}
}

// go/types can add a method but not take one away, and an instance of a generic
// type never looks at its origin's methods twice. These two functions reach
// into types.Named for that.

func setMethods(named *types.Named, methods []*types.Func) {
	abi.Unexported(reflect.ValueOf(named), "methods").Set(reflect.ValueOf(methods))
}

// Refresh makes an instance of a generic type see the methods that its origin has now.
func Refresh(instance *types.Named) {
	if instance == instance.Origin() {
		return
	}
	instance.Underlying() // so that nothing sets the state later
	setMethods(instance, nil)
	state, expansion := abi.Unexported(reflect.ValueOf(instance), "state_"), abi.Unexported(reflect.ValueOf(instance), "inst")
	state.SetUint(state.Uint() &^ abi.NamedHasMethods)
	abi.Unexported(expansion, "expandedMethods").SetInt(0)
	abi.Unexported(expansion, "ctxt").Set(reflect.ValueOf(types.NewContext()))
}
