package effects

import (
	"go/types"
	"maps"
	"slices"

	"github.com/runnel-go/runnel/interp/internal/rtype"
)

// An invocation is what one site passes to a callee, and where the results go.
type invocation struct {
	site
	arguments []*set
	// A library that calls back passes pool for every parameter, and puts the results in poolResults.
	pool, poolResults *set
	once              bool
}

func (s *solver) applyCall(at site) {
	op := at.getOperation()
	in := invocation{site: at, arguments: make([]*set, len(op.operands))}
	for i, operand := range op.operands {
		in.arguments[i] = &at.sets[operand]
		if op.call.concurrent {
			s.union(&s.escaped.contents, in.arguments[i])
		}
	}
	switch c := op.call; {
	case c.callee != nil:
		s.enter(in, s.getFrame(at, c.callee))
	case c.method != "":
		s.callMethod(in, c)
	case c.model != nil:
		s.callLibrary(in, c.model, 0)
	default:
		callees := in.arguments[0]
		in.arguments = in.arguments[1:]
		for o := range s.each(callees) {
			s.callValue(in, o)
		}
	}
}

// enter passes the arguments to callee, and takes its results.
func (s *solver) enter(in invocation, callee *frame) {
	c := in.getOperation().call
	if in.pool == nil && len(in.arguments) != len(callee.params) { // a set holds values of several types
		return
	}
	callee.callers[in.site] = true
	flags := in.flags & (called | errorIgnored)
	if s.mayContinueAfter(in.site) && !in.once {
		flags |= mayContinue
	}
	if !c.propagatesError || in.pool != nil {
		flags |= errorIgnored
	}
	s.changed = s.changed || flags&^callee.flags != 0
	callee.flags |= flags
	for i, param := range callee.params {
		if in.pool != nil {
			s.union(callee.getTarget(param), in.pool)
		} else {
			s.union(callee.getTarget(param), in.arguments[i])
		}
	}
	for i, result := range callee.results {
		if in.pool != nil {
			s.union(in.poolResults, &callee.sets[result])
		} else if i < len(c.results) {
			s.union(in.getTarget(c.results[i]), &callee.sets[result])
		}
	}
}

// callValue calls the func value o.
func (s *solver) callValue(in invocation, o *object) {
	switch {
	case o.closure != nil:
		s.enter(in, o.closure)
	case o.function != nil:
		s.enter(in, s.getFrame(in.site, o.function))
	case o.root != nil && o.root.kind == emitParameter:
		if in.pool != nil {
			s.emits = append(s.emits, emit{in.site, in.pool})
		}
		for _, argument := range in.arguments {
			s.emits = append(s.emits, emit{in.site, argument})
		}
	case o.root != nil && s.callCurrentFuncs(in, o.root):
	case o.root == nil && o.library == nil: // not a func
	case in.pool != nil && o.library == readsArguments:
	case in.pool != nil:
		s.changeAll(in.site, s.findReachable(in.pool, false), written|stateWritten)
		s.union(&s.escaped.contents, in.pool)
		s.insert(in.poolResults, s.library)
	case o.root == nil:
		s.callLibrary(in, o.library, 1)
		s.returnContents(in, o)
	default:
		s.callLibrary(in, unknown, 1)
		s.returnContents(in, o)
	}
}

// returnContents lets the call of o return, or pass to its callbacks, what o refers to.
func (s *solver) returnContents(in invocation, o *object) {
	contents := &s.getAllocated(in.site).contents
	s.load(contents, o)
	for _, result := range in.getOperation().call.results {
		s.union(in.getTarget(result), contents)
	}
}

func (s *solver) changeAll(at site, objects *set, how access) {
	for o := range s.each(objects) {
		s.markChanged(at, o, how)
	}
}

func (s *solver) callMethod(in invocation, c *call) {
	var unresolved set
	for o := range s.each(in.arguments[0]) {
		var receiver set
		var methods []*Function
		complete := false
		switch {
		case s.program == nil || c.model.emits || c.model.callsLater:
		case o.boxed != nil:
			receiver.Copy(&o.contents)
			if method := s.program.getMethods(o.boxed)[c.method]; method != nil {
				methods, complete = []*Function{method}, true
			}
		case o.root != nil:
			receiver.Insert(o.id)
			methods, complete = s.findCurrentMethods(o.root, c.method)
		}
		for _, method := range methods {
			resolved := invocation{site: in.site, arguments: append([]*set{&receiver}, in.arguments[1:]...)}
			s.enter(resolved, s.getFrame(in.site, method))
		}
		if !complete {
			unresolved.Insert(o.id)
		}
	}
	if !unresolved.IsEmpty() || in.sets[in.getOperation().operands[0]].IsEmpty() && c.model != unknown {
		in.arguments[0] = &unresolved
		s.callLibrary(in, c.model, 0)
	}
}

// callLibrary applies a model. The arguments are the call's operands from index first on.
func (s *solver) callLibrary(in invocation, m *model, first int) {
	c, fresh := in.getOperation().call, s.getAllocated(in.site)
	if fresh.library == nil || m.writes != 0 { // it may be an iterator, or another func
		fresh.library = readsArguments
		if m.writes != 0 {
			fresh.library = unknown
		}
	}
	s.insert(&fresh.contents, fresh)
	if m.shared {
		s.insert(&fresh.contents, s.library)
	}
	var all, reachable set
	for i, argument := range in.arguments {
		deep := s.findReachable(argument, false)
		all.UnionWith(argument)
		reachable.UnionWith(deep)
		switch {
		case !m.aliases.has(i):
		case m.atomic && i == 0:
			for o := range s.each(argument) {
				s.load(&fresh.contents, o)
			}
		case c.handles.has(first+i) && s.existsBefore(argument): // a query's rows are no part of the database's variable
			s.insert(&fresh.contents, s.library)
		default:
			s.union(&fresh.contents, deep)
		}
		if m.emits && i > 0 {
			s.emits = append(s.emits, emit{in.site, argument})
		}
		if !m.blind || !m.writes.has(i) {
			for o := range s.each(deep) {
				o.access |= read
			}
		}
	}
	if m.retains {
		s.union(&s.escaped.contents, &all)
	}
	for i := range in.arguments {
		if m.writes.has(i) {
			s.writeArgument(in, m, i, first)
		}
	}
	if !m.callsLater && !m.emits {
		s.callBack(in, m, first, &reachable)
	}
	for i, result := range c.results {
		if !c.errorResults.has(i) || m.writes == 0 || m == unknown {
			s.union(in.getTarget(result), &fresh.contents)
		}
		if c.errorResults.has(i) {
			s.insert(in.getTarget(result), s.library)
		}
	}
}

func (s *solver) writeArgument(in invocation, m *model, index, first int) {
	c, how := in.getOperation().call, written
	if m.atomic {
		how = writtenAtomically
	}
	switch isHandle := c.handles.has(first + index); {
	case isHandle && s.existsBefore(in.arguments[index]):
	case isHandle || c.interfaces.has(first+index): // a new encoder writes to what it was given
		how |= stateWrittenIndirectly
	default:
		how |= stateWritten
	}
	targets := s.getUnboxed(in.arguments[index])
	if !m.shallow {
		targets = s.findReachable(targets, false)
	}
	for o := range s.each(targets) {
		if o.function != nil || o == s.library || o.root != nil && o.root.kind == emitParameter {
			continue
		}
		s.markChanged(in.site, o, how)
		if o.boxed != nil {
			continue
		}
		if !m.shallow {
			s.insert(&o.contents, s.getAllocated(in.site))
		}
		for i, argument := range in.arguments {
			if m.stores && i != index {
				s.union(&o.contents, argument)
			}
		}
	}
}

// callBack calls the funcs and methods that a library function is given.
func (s *solver) callBack(in invocation, m *model, first int, reachable *set) {
	c, fresh := in.getOperation().call, s.getAllocated(in.site)
	callback := invocation{site: in.site, pool: &fresh.contents, poolResults: &fresh.contents, once: m.callsOnce}
	for i, argument := range in.arguments {
		if c.funcs.has(first+i) && !m.atomic {
			for o := range s.each(argument) {
				s.callValue(callback, o)
			}
		}
	}
	for o := range s.each(reachable) {
		switch {
		case o.boxed != nil && s.program != nil && !m.atomic:
			methodCall := invocation{site: in.site, pool: s.findReachable(&o.contents, false)}
			if m.callsAny {
				methodCall.pool.UnionWith(&fresh.contents)
				methodCall.poolResults = &fresh.contents
			}
			for _, method := range s.program.findCallbacks(o.boxed, m.callsAny) {
				s.enter(methodCall, s.getFrame(in.site, method))
			}
		case m == unknown && (o.function != nil || o.root != nil && o.root.kind == emitParameter):
			s.callValue(callback, o)
		}
	}
}

// findCallbacks returns the methods that a library may call on a value of t, or on its parts.
func (p *Program) findCallbacks(t types.Type, anyInterface bool) (callbacks []*Function) {
	rtype.Walk(t, p.pkg, map[*types.Named]bool{}, func(named *types.Named) {
		for _, receiver := range []types.Type{named, types.NewPointer(named)} {
			methods := p.getMethods(receiver)
			for _, name := range slices.Sorted(maps.Keys(methods)) {
				if anyInterface && matchesAny(name, interfaceMethods) || matchesAny(name, formattingMethods) {
					callbacks = append(callbacks, methods[name])
				}
			}
		}
	})
	return callbacks
}
