package column

import (
	"slices"
	"unsafe"
)

// An AccumulatorCopier copies the results of a reduce function, except for the
// memory that they took over from its arguments. A function that extends its
// accumulator therefore costs no copy of the whole accumulator for each call.
type AccumulatorCopier struct {
	copier            Copier
	arguments, result referenceSet
}

// AddArgument notes what the argument of type t at p refers to before the call.
func (a *AccumulatorCopier) AddArgument(t *Type, p Pointer) {
	a.arguments.addValue(t.getRecordPlan(), p, maxReferenceDepth)
}

// Unshare copies the result of type t at p, and forgets the arguments.
func (a *AccumulatorCopier) Unshare(t *Type, p Pointer) {
	a.result.addValue(t.getRecordPlan(), p, maxReferenceDepth)
	a.copier.keepsCapacity = true
	if slices.ContainsFunc(a.result.references, func(r reference) bool { return a.arguments.find(r.start) != nil }) {
		a.copier.owned = &a.arguments
	}
	a.copier.Unshare(t, p)
	a.copier.owned = nil
	a.result.reset()
	a.Reset()
}

// Reset forgets the arguments.
func (a *AccumulatorCopier) Reset() { a.arguments.reset() }

// A referenceSet lists the references within maxReferenceDepth pointers of some values.
type referenceSet struct {
	references []reference
	// isPartial is set if the listed memory may hold references that are not listed.
	isPartial bool
}

const maxReferenceDepth = 2

type reference struct {
	start Pointer
	size  uintptr
	// isExpanded is set for a pointer whose target's references are in the set too.
	isExpanded bool
}

func (s *referenceSet) reset() {
	clear(s.references)
	s.references, s.isPartial = s.references[:0], false
}

// find returns the reference whose memory includes p, or nil. s may be nil.
func (s *referenceSet) find(p Pointer) *reference {
	if s == nil {
		return nil
	}
	for i, r := range s.references {
		if uintptr(p)-uintptr(r.start) < r.size {
			return &s.references[i]
		}
	}
	return nil
}

func (s *referenceSet) addValue(plan *copyPlan, p Pointer, depth int) {
	for i := range plan.steps {
		step := &plan.steps[i]
		at := unsafe.Add(p, step.offset)
		switch step.kind {
		case pointerStep:
			s.addPointer(step.getElem(), *(*Pointer)(at), depth)
		case sliceStep:
			header := (*sliceHeader)(at)
			s.addContainer(step.getElem(), header.data, uintptr(header.cap)*step.getElem().Size)
		case mapStep:
			s.addContainer(step.getElem(), *(*Pointer)(at), 1)
		case arrayStep:
			elem := step.getElem()
			for k := range uintptr(step.typ.Reflect.Len()) {
				s.addValue(elem, unsafe.Add(at, k*elem.Size), depth)
			}
		case interfaceStep:
			s.addInterface(step, at, depth)
		case syncMapStep:
			s.isPartial = true
		}
	}
}

func (s *referenceSet) addContainer(elem *copyPlan, start Pointer, size uintptr) {
	if start != nil && size > 0 {
		s.references = append(s.references, reference{start: start, size: size})
		s.isPartial = s.isPartial || !elem.isLeaf()
	}
}

func (s *referenceSet) addPointer(target *copyPlan, p Pointer, depth int) {
	switch {
	case p == nil:
	case depth == 0:
		s.addContainer(target, p, 1)
	default:
		s.references = append(s.references, reference{start: p, size: 1, isExpanded: true})
		s.addValue(target, p, depth-1)
	}
}

func (s *referenceSet) addInterface(step *copyStep, p Pointer, depth int) {
	plan := getDynamicPlan(step.typ, step.scope, p)
	switch {
	case plan == nil:
	case plan.isDirect:
		s.addValue(plan, Pointer(getDataWord(p)), depth)
	default:
		s.addPointer(plan, *getDataWord(p), depth)
	}
}
