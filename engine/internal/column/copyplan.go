package column

import (
	"reflect"
	"slices"
	"sync"
	"unsafe"
)

// A copyPlan lists what a deep copy must do to a plain copy of one type.
type copyPlan struct {
	*Type
	steps []copyStep
	// innerTargets are the inline parts, if a value may point into itself.
	innerTargets []part
	// isDirect is set if an interface holds the value itself, not its address.
	isDirect bool
	isError  bool
	// getOwnedPlan returns the plan for a value that is no copy, whose locks and sync.Maps stay as they are.
	getOwnedPlan func() *copyPlan
}

// A copyStep handles one reference, array or lock that lies inline at offset.
type copyStep struct {
	kind   stepKind
	offset uintptr
	typ    *Type
	scope  copyScope
	// getElem returns the plan of the target or the elements. It is lazy because types can be recursive.
	getElem func() *copyPlan
}

type stepKind uint8

const (
	pointerStep stepKind = iota
	sliceStep
	mapStep
	interfaceStep
	arrayStep
	syncMapStep
	lockStep
)

var copyPlans [functionField + 1]sync.Map // by scope: reflect.Type → *copyPlan

func getCopyPlan(t reflect.Type, scope copyScope) *copyPlan {
	if known, ok := copyPlans[scope].Load(t); ok {
		return known.(*copyPlan)
	}
	zero := reflect.Zero(t).Interface()
	plan := &copyPlan{Type: TypeOf(t), isDirect: *getDataWord(Pointer(&zero)) == nil, isError: t.Implements(errorType)}
	parts := inlineParts(nil, t, 0)
	if pointsIntoItself(parts) {
		plan.innerTargets = parts[1:]
	}
	plan.addSteps(t, 0, scope)
	plan.getOwnedPlan = sync.OnceValue(func() *copyPlan {
		owned := *plan
		owned.steps = slices.DeleteFunc(slices.Clone(plan.steps), func(s copyStep) bool { return s.kind == lockStep || s.kind == syncMapStep })
		return &owned
	})
	copyPlans[scope].Store(t, plan)
	return plan
}

// getDynamicPlan returns the plan of the value in the interface of type t at p,
// or nil if that value needs no copy.
func getDynamicPlan(t *Type, scope copyScope, p Pointer) *copyPlan {
	v := t.Value(p)
	if v.IsNil() {
		return nil
	}
	plan := getCopyPlan(v.Elem().Type(), scope)
	if plan.isError || plan.isLeaf() {
		return nil
	}
	return plan
}

// isLeaf reports whether a plain copy is a deep copy.
func (p *copyPlan) isLeaf() bool { return len(p.steps) == 0 }

// getDataWord returns the address of the second word of the interface at p.
func getDataWord(p Pointer) *Pointer { return (*Pointer)(unsafe.Add(p, wordSize)) }

func (p *copyPlan) addSteps(t reflect.Type, offset uintptr, scope copyScope) {
	step := copyStep{offset: offset, typ: TypeOf(t), scope: scope}
	step.getElem = sync.OnceValue(func() *copyPlan { return getCopyPlan(t.Elem(), scope.inner()) })
	switch {
	case t == reflect.TypeFor[sync.Mutex]() || t == reflect.TypeFor[sync.RWMutex]():
		step.kind = lockStep
	case t == syncMapType && scope != functionField:
		step.kind = syncMapStep
	case t.Kind() == reflect.Struct:
		for f := range t.Fields() {
			p.addSteps(scope.getFieldType(t, f), offset+f.Offset, scope.inner())
		}
		return
	case t.Kind() == reflect.Array && t.Len() > 0 && !step.getElem().isLeaf():
		step.kind = arrayStep
	case !scope.shares(t):
		return
	case t.Kind() == reflect.Pointer:
		step.kind = pointerStep
	case t.Kind() == reflect.Slice:
		step.kind = sliceStep
	case t.Kind() == reflect.Map:
		step.kind = mapStep
	default:
		step.kind = interfaceStep
	}
	p.steps = append(p.steps, step)
}
