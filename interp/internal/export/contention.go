package export

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/types"
	"maps"
	"slices"

	"github.com/runnel-go/runnel/interp/internal/effects"
)

// In a session, code that shares a changing variable with a stream function takes
// turns with it. A program must do the same, so such code is given one lock.

// A locker learns from a draft of the program what its stream functions share.
type locker struct {
	*plan
	parallel   bool // some operator may have several subtasks
	accessors  map[ast.Node]*accessor
	referenced map[types.Object]int // how often code that may hold the lock names a function or method

	// Set by decide.
	locked         map[ast.Node]*accessor // the function expressions, declarations and statements that take the lock
	unlocked       map[ast.Node]bool      // the waits and loops in them that release it
	stateVariables map[*step][]*types.Var // to register before each step that starts a job
}

// An accessor is code that runs beside other code: a stream function, a rich function, or a statement after ExecuteAsync.
type accessor struct {
	node ast.Node
	*facts
	isSource   bool
	concurrent bool // several goroutines may run it at once
}

func newLocker(p *plan) *locker {
	l := &locker{plan: p, accessors: map[ast.Node]*accessor{}, referenced: map[types.Object]int{}}
	for s := range p.steps {
		l.parallel = l.parallel || s.does.engine["SetParallelism"] || len(p.settings) > 0
	}
	return l
}

func (l *locker) noteReference(id *ast.Ident) {
	fn, ok := l.object(id).(*types.Func)
	if !ok || l.locked != nil || l.info.Defs[id] != nil {
		return
	}
	var callee ast.Node = id
	if selector, ok := l.parents[id].(*ast.SelectorExpr); ok {
		callee = selector
	}
	if call, ok := l.parents[callee].(*ast.CallExpr); !ok || call.Fun != callee || l.enclosingFunc(id) != nil || l.job.does.startsAsyncJob() {
		l.referenced[fn]++
	}
}

// scanFunction returns the facts of calling the function e. With its methods, they cover a rich function too.
func (l *locker) scanFunction(e ast.Expr) *facts {
	scan := func(skipsMethods bool) *facts {
		s := &step{index: l.job.index, node: e}
		scanner := l.scan(s)
		scanner.skipsMethods = skipsMethods
		scanner.walk(e, now)
		scanner.addWrites(e, now, false)
		s.now.add(s.later)
		l.setGoing(s)
		return s.does
	}
	all, named := scan(false), scan(true)
	all.waits, all.startsGoroutine = named.waits, named.startsGoroutine
	return all
}

// addFunction notes the variables that fn uses, as an argument of a call to the engine.
func (l *locker) addFunction(fn ast.Expr, call *ast.CallExpr) {
	if l.accessors[fn] != nil || l.locked != nil {
		return
	}
	a := &accessor{node: fn, facts: l.scanFunction(fn), concurrent: l.parallel}
	l.accessors[fn] = a
	if l.engineCall(call) == "SourceFunc" {
		a.isSource = true
		call, _ = l.parents[call].(*ast.CallExpr)
	}
	if call != nil && slices.Contains([]string{"AddSource", "FromSource", "FromCollection"}, l.engineCall(call)) {
		a.isSource, a.concurrent = true, l.isParallelSource(call)
	}
	if !isFunc(l.info.TypeOf(fn)) && !holdsCode(l.info.TypeOf(fn)) { // each subtask has its own copy of the value
		s := &step{node: fn}
		l.scan(s).methodsOf(l.info.TypeOf(fn))
		a.facts = s.later
		return
	}
	literal, isLiteral := fn.(*ast.FuncLit)
	if a.stateful && !isLiteral {
		a.vars[types.NewVar(fn.Pos(), l.Pkg, "the state of "+types.ExprString(fn), types.Typ[types.Int])] = reads | updates | races | holdsState
	}
	_, isMethodValue := fn.(*ast.SelectorExpr)
	for n := range ast.Preorder(fn) {
		id, _ := n.(*ast.Ident)
		v, ok := l.info.Uses[id].(*types.Var)
		if !ok || v.IsField() || v.Pkg() != l.Pkg || within(v.Pos(), fn) || l.sessionVar(v) != nil {
			continue
		}
		var use effects.Use
		if isLiteral {
			use = l.getUsage(literal).Captured[v.Pos()]
		} else if a.stateful || isMethodValue {
			use = effects.Mutates | effects.Races
		}
		a.vars[v] |= addUse(reads, use, v)
		if holdsCode(v.Type()) && !ofEngine(v.Type()) { // it may be any function of the job
			for other, access := range l.job.does.vars {
				a.vars[other] |= access &^ (l.job.now.vars[other] & reads)
			}
			if l.job.does.stateful {
				a.vars[v] |= updates | races
			}
		}
	}
}

// isParallelSource reports whether the source that call adds may run more than once at a time.
func (l *locker) isParallelSource(call *ast.CallExpr) bool {
	if l.parallel && (l.engineCall(call) == "FromSource" || l.scanFunction(call).engine["Parallel"] || l.setsStreamParallelism()) {
		return true
	}
	for n := l.parents[call]; n != nil; n = l.parents[n] {
		switch n := n.(type) {
		case *ast.ForStmt, *ast.RangeStmt, *ast.FuncLit:
			return true
		case *ast.FuncDecl:
			return len(l.idents[l.info.Defs[n.Name]]) > 1
		}
	}
	return false
}

func (l *locker) setsStreamParallelism() bool {
	for obj := range l.idents {
		if fn, ok := obj.(*types.Func); ok && fn.Name() == "SetParallelism" && inEngine(fn) && isStream(fn.Signature().Recv().Type()) {
			return true
		}
	}
	return false
}

// addConcurrentSteps adds the statements that may run while a job does. One that calls the engine
// may be waiting for the job, so it cannot hold the lock.
func (l *locker) addConcurrentSteps() {
	running := false
	for _, s := range l.ordered() {
		if running && s.cell == l.job.cell && len(s.does.engine) == 0 && s.calls == nil && !s.does.startsGoroutine {
			l.accessors[s.node] = &accessor{node: s.node, facts: s.does, isSource: true}
		}
		running = running || s.does.startsAsyncJob()
	}
}

// mayAlias reports whether a change of type how to v may be seen through other.
func (l *locker) mayAlias(v *types.Var, how access, other *types.Var) bool {
	if l.group(v) == l.group(other) {
		return true
	}
	if l.sessionVar(v) != nil && l.sessionVar(other) != nil { // the groups cover these
		return false
	}
	return how&mutates != 0 && mayPointInto(v.Type(), other.Type()) || mayPointInto(other.Type(), v.Type())
}

// mayPointInto reports whether a value of type from may refer to memory that a value of type to holds or refers to.
func mayPointInto(from, to types.Type) bool {
	return contains(from, func(reference types.Type) bool {
		pointer, isPointer := reference.Underlying().(*types.Pointer)
		return isReference(reference) && contains(to, func(part types.Type) bool {
			return types.Identical(reference.Underlying(), part.Underlying()) || isPointer && types.Identical(pointer.Elem(), part) ||
				types.IsInterface(reference) && isReference(part)
		}, immutable)
	}, immutable)
}

// findConflict returns a variable that writer may change while reader uses it, or nil.
func (l *locker) findConflict(writer, reader *accessor) *types.Var {
	if writer == reader && !writer.concurrent {
		return nil
	}
	for _, v := range writer.sorted() {
		if writer.vars[v]&races == 0 || ofEngine(v.Type()) {
			continue
		}
		for other, access := range reader.vars {
			if access != 0 && l.mayAlias(v, writer.vars[v], other) {
				return v
			}
		}
	}
	return nil
}

// decide chooses what takes the lock, and refuses code that needs it but cannot hold it.
func (l *locker) decide() (err error) {
	l.locked, l.unlocked = map[ast.Node]*accessor{}, map[ast.Node]bool{}
	accessors := slices.SortedFunc(maps.Values(l.accessors), func(a, b *accessor) int { return cmp.Compare(a.node.Pos(), b.node.Pos()) })
	for _, a := range accessors {
		var contended *types.Var
		hasOwnMutex := a.locksMutex
		for _, other := range accessors {
			if !isExpr(a.node) && !isExpr(other.node) { // main's statements run one after another
				continue
			}
			if v := cmp.Or(l.findConflict(a, other), l.findConflict(other, a)); v != nil {
				contended, hasOwnMutex = cmp.Or(contended, v), hasOwnMutex && other.locksMutex
			}
		}
		// A source may hold its own mutex while it waits, which would deadlock with the lock.
		if contended == nil || hasOwnMutex && a.isSource {
			continue
		}
		if obstacle := l.planLock(a); obstacle != nil && !hasOwnMutex {
			return l.refuse(contended, fmt.Errorf("%s uses it while other code may change or read it, and cannot be locked, since %w; "+
				"use sync/atomic, or a sync.Mutex in all the code that uses it", l.Site(a.node.Pos()).Line(), obstacle))
		}
	}
	l.stateVariables, err = l.findStateVariables()
	return err
}

func isExpr(n ast.Node) bool {
	_, ok := n.(ast.Expr)
	return ok
}
