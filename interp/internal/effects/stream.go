package effects

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/runnel-go/runnel/engine/host"
)

// A Callable is a stream function: a func value, or a method with its receiver.
type Callable struct {
	Function *Function
	Captured []reflect.Value
	Receiver reflect.Value // invalid for a func value
}

// An entry is the frame that a query starts from.
type entry struct {
	*frame
	paramRoots []*root // without the receiver
}

// addEntry gives each parameter of fn a root. A trailing func is taken for emit if hasEmit is set.
func (s *solver) addEntry(fn Callable, hasEmit bool) entry {
	e := entry{frame: s.newFrame(fn.Function, nil)}
	e.flags = called | mayContinue
	s.bindCaptures(e.frame, fn.Captured)
	for i, param := range e.params {
		r := s.newRoot(parameter)
		s.insert(e.getTarget(param), r.levels[1])
		if i == 0 && fn.Receiver.IsValid() {
			r.kind, r.value = receiver, fn.Receiver
			continue
		}
		if hasEmit && i == e.emitParam {
			r.kind = emitParameter
		}
		e.paramRoots = append(e.paramRoots, r)
	}
	return e
}

// Summarize returns the effects of a stream function.
func (p *Program) Summarize(fn Callable, session Session) host.Effects {
	s := newSolver(p, session)
	e := s.addEntry(fn, true)
	s.solve()
	written, readOnly := s.listVariables()
	if s.usedSession { // a cell may put another func in a variable while the job runs
		s = newSolver(p, nil)
		e = s.addEntry(fn, true)
		s.solve()
	}
	summary := s.summarizeAliasing(e)
	summary.WrittenVariables, summary.ReadVariables = written, readOnly
	return summary
}

func (s *solver) listVariables() (variables, readOnly []host.Variable) {
	for _, r := range s.roots {
		if r.kind != sessionVariable && r.kind != capturedVariable || !r.value.IsValid() {
			continue
		}
		state := stateWritten
		if r.getAccess()&stateWrittenIndirectly != 0 && !s.holdsOnlyHandles(r) {
			state |= stateWrittenIndirectly
		}
		if r.getAccess()&state == 0 {
			readOnly = append(readOnly, host.Variable{Name: r.name, Value: r.value, Read: true})
			continue
		}
		v := host.Variable{Name: r.name, Value: r.value, Assigned: r.levels[0].access&state != 0}
		v.Read = slices.ContainsFunc(r.levels[:], func(o *object) bool { return o.access&state != 0 && o.access&read != 0 })
		variables = append(variables, v)
	}
	slices.SortStableFunc(variables, func(a, b host.Variable) int { return cmp.Compare(a.Name, b.Name) })
	return variables, readOnly
}

// findReturned returns what the results of f refer to, apart from a final error.
func (s *solver) findReturned(f *frame) *set {
	var returned set
	for i, result := range f.results {
		if !f.returnsError || i < len(f.results)-1 {
			returned.UnionWith(&f.sets[result])
		}
	}
	return s.findReachable(&returned, true)
}

func (s *solver) summarizeAliasing(e entry) (summary host.Effects) {
	outlivesCall := func(r *root) bool { return r.kind != parameter && r.kind != emitParameter }
	// A parameter that is stored in shared memory is shared from then on.
	shared, output := s.findStored(outlivesCall), s.findReturned(e.frame)
	for _, r := range s.roots {
		if outlivesCall(r) {
			for _, level := range r.levels {
				shared.Insert(level.id)
			}
		}
	}
	for _, emit := range s.emits {
		emitted := s.findReachable(emit.values, true)
		if emitted.IsEmpty() {
			continue
		}
		output.UnionWith(emitted)
		live := s.findLiveObjects(emit.site)
		live.UnionWith(shared)
		emitted.IntersectionWith(live)
		for o := range s.each(emitted) {
			summary.WritesAfterEmit = summary.WritesAfterEmit || o.access&changed != 0
		}
	}
	summary.OutputShared = output.Intersects(shared) || s.usesUnsafe
	summary.WritesAfterEmit = summary.WritesAfterEmit || s.usesUnsafe && e.emitParam >= 0
	for i, r := range e.paramRoots[:min(len(e.paramRoots), host.MaxParams)] {
		if r.kind == emitParameter {
			continue
		}
		summary.WritesParam[i] = r.getAccess()&changed != 0
		summary.RetainsParam[i] = r.isIn(s.findStored(func(other *root) bool { return other != r }))
		stored := s.findStored(func(other *root) bool { return other == r })
		summary.StoresShared[i] = stored.Intersects(shared) || s.usesUnsafe && summary.WritesParam[i]
		summary.OutputAliasesParam[i] = r.isIn(output) || output.Intersects(stored)
	}
	return summary
}
