package effects

import (
	"go/token"
	"go/types"
	"reflect"
	"unsafe"
)

// maxFrames bounds the copies of callees. Past it, all further calls of a function share one frame.
const maxFrames = 400

// A solver runs one query. It applies every operation of every frame until no set grows.
type solver struct {
	heap
	program *Program // nil if methods are not resolved
	session Session  // nil if the current values of variables are not used

	frames    []*frame
	shared    map[*Function]*frame
	variables map[*types.Var]*root
	captured  map[variableKey]*root
	library   *object // memory that libraries own
	escaped   *object // holds what libraries and goroutines retain; nothing loads from it

	// If end is valid, only the entry function's operations in this range are applied.
	start, end token.Pos

	emits       []emit // of the latest pass
	recovers    bool
	usesUnsafe  bool
	usedSession bool // the answer depends on the current value of a variable
}

type variableKey struct {
	address unsafe.Pointer
	typ     reflect.Type
}

// A frame is one copy of a function's registers.
type frame struct {
	*Function
	sets    []set
	objects map[int]*object // by the index of the operation that allocates
	callees map[calleeKey]*frame
	parent  *frame
	callers map[site]bool
	flags   frameFlags
}

type calleeKey struct {
	index    int
	function *Function
}

type frameFlags uint8

const (
	called       frameFlags = 1 << iota // not set for a closure that is only made
	mayContinue                         // the job may go on after the call
	errorIgnored                        // the job may go on after it returns an error
)

// A site is an operation in a frame.
type site struct {
	*frame
	index int
}

func (at site) getOperation() *operation { return &at.operations[at.index] }

// An emit is a call that passes values downstream.
type emit struct {
	site
	values *set
}

func newSolver(program *Program, session Session) *solver {
	s := &solver{
		program: program, session: session,
		shared: map[*Function]*frame{}, variables: map[*types.Var]*root{}, captured: map[variableKey]*root{},
	}
	s.library, s.escaped = s.newRoot(libraryMemory).levels[2], s.newRoot(libraryMemory).levels[2]
	return s
}

// getTarget returns the set of a register for writing, or nil for register 0.
func (f *frame) getTarget(r register) *set {
	if r == 0 {
		return nil
	}
	return &f.sets[r]
}

func (s *solver) newFrame(fn *Function, parent *frame) *frame {
	f := &frame{
		Function: fn, parent: parent, sets: make([]set, fn.registerCount),
		objects: map[int]*object{}, callees: map[calleeKey]*frame{}, callers: map[site]bool{},
	}
	s.frames, s.changed = append(s.frames, f), true
	s.recovers, s.usesUnsafe = s.recovers || fn.recovers, s.usesUnsafe || fn.usesUnsafe
	for _, c := range fn.constants {
		o := s.library
		if c.variable != nil {
			o = s.getVariable(c.variable).levels[0]
		} else if c.function != nil || c.library != nil {
			o = s.newObject()
			o.function, o.library = c.function, c.library
		}
		s.insert(f.getTarget(c.register), o)
	}
	return f
}

func (s *solver) getVariable(v *types.Var) *root {
	if s.variables[v] == nil {
		r := s.newRoot(sessionVariable)
		r.name, r.variable = v.Name(), v
		if s.session != nil {
			r.value, _ = s.session.Value(v)
		}
		s.variables[v] = r
	}
	return s.variables[v]
}

// getFrame returns the frame in which fn runs when it is called from, or made at, a site.
func (s *solver) getFrame(at site, fn *Function) *frame {
	key := calleeKey{at.index, fn}
	if at.callees[key] != nil {
		return at.callees[key]
	}
	share := len(s.frames) >= maxFrames
	for caller := at.frame; caller != nil && !share; caller = caller.parent {
		share = caller.Function == fn
	}
	if !share {
		at.callees[key] = s.newFrame(fn, at.frame)
		return at.callees[key]
	}
	if s.shared[fn] == nil {
		s.shared[fn] = s.newFrame(fn, at.frame)
	}
	at.callees[key] = s.shared[fn]
	return s.shared[fn]
}

func (s *solver) getAllocated(at site) *object {
	if at.objects[at.index] == nil {
		at.objects[at.index] = s.newObject()
	}
	return at.objects[at.index]
}

func (s *solver) solve() {
	for s.changed = true; s.changed; {
		s.changed, s.emits = false, nil
		for _, o := range s.objects {
			o.access = 0
		}
		for i := 0; i < len(s.frames); i++ {
			f := s.frames[i]
			for index := range f.operations {
				pos := f.operations[index].pos
				if i > 0 || !s.end.IsValid() || !pos.IsValid() || s.start <= pos && pos < s.end {
					s.apply(site{f, index})
				}
			}
		}
	}
}

func (s *solver) apply(at site) {
	op := at.getOperation()
	result := at.getTarget(op.result)
	switch op.opcode {
	case opAllocate:
		s.insert(result, s.getAllocated(at))
	case opCopy:
		for _, operand := range op.operands {
			s.union(result, &at.sets[operand])
		}
	case opField:
		for o := range s.each(&at.sets[op.operands[0]]) {
			s.insert(result, s.getField(o, op.field))
		}
	case opLoad:
		for o := range s.each(&at.sets[op.operands[0]]) {
			o.access |= read
			s.load(result, o)
		}
	case opStore, opSend:
		for o := range s.each(&at.sets[op.operands[0]]) {
			if op.opcode == opStore {
				s.markChanged(at, o, written|stateWritten)
			} else {
				s.markChanged(at, o, 0) // a send needs no lock, and a channel is a handle
			}
			for _, operand := range op.operands[1:] {
				s.union(&o.contents, &at.sets[operand])
			}
		}
	case opReceive:
		for _, operand := range op.operands {
			for o := range s.each(&at.sets[operand]) {
				s.union(result, &o.contents)
				if o.root != nil { // what another goroutine sends is not part of the variable
					s.insert(result, s.library)
				}
			}
		}
	case opBox:
		box := s.getAllocated(at)
		box.boxed = op.boxed
		s.union(&box.contents, &at.sets[op.operands[0]])
		s.insert(result, box)
	case opUnbox:
		s.union(result, s.getUnboxed(&at.sets[op.operands[0]]))
	case opClosure:
		o := s.getAllocated(at)
		o.function, o.closure = op.call.callee, s.getFrame(at, op.call.callee)
		for i, operand := range op.operands {
			s.union(&o.contents, &at.sets[operand])
			s.union(o.closure.getTarget(o.function.captures[i].register), &at.sets[operand])
		}
		s.insert(result, o)
	case opCall:
		s.applyCall(at)
	}
}

// mayContinueAfter reports whether the job may go on after the operation at a site.
func (s *solver) mayContinueAfter(at site) bool {
	if at.flags&mayContinue == 0 {
		return false
	}
	outcome := at.getOperation().outcome
	return s.recovers || outcome == maySucceed || outcome == failsWithError && at.flags&errorIgnored != 0
}

func (s *solver) markChanged(at site, o *object, how access) {
	if at.flags&called == 0 {
		o.access |= how | changedLater
		return
	}
	if !s.mayContinueAfter(at) {
		how &^= stateWritten | stateWrittenIndirectly
	}
	o.access |= how | changedNow
}
