package export

import (
	"cmp"
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"slices"
	"strings"

	"github.com/runnel-go/runnel/interp/internal/effects"
	"github.com/runnel-go/runnel/interp/internal/rtype"
)

// Facts say what some code, and all that it calls, may do.
type facts struct {
	vars     map[*types.Var]access // of the session
	engine   map[string]bool       // the engine's functions that it calls
	addsSink bool
	stateful bool   // it has a closure that writes a captured local
	varies   string // something that makes it differ from run to run, such as "time.Now"
	input    string // a function that reads its configuration, such as "os.Getenv"

	waits           map[ast.Node]bool // the calls and channel operations that may block
	startsGoroutine bool
	locksMutex      bool
}

func newFacts() *facts {
	return &facts{vars: map[*types.Var]access{}, engine: map[string]bool{}, waits: map[ast.Node]bool{}}
}

func (f *facts) add(other *facts) {
	for v, a := range other.vars {
		f.vars[v] |= a
	}
	maps.Copy(f.engine, other.engine)
	maps.Copy(f.waits, other.waits)
	f.input, f.startsGoroutine, f.locksMutex = cmp.Or(f.input, other.input), f.startsGoroutine || other.startsGoroutine, f.locksMutex || other.locksMutex
	f.addsSink, f.stateful, f.varies = f.addsSink || other.addsSink, f.stateful || other.stateful, cmp.Or(f.varies, other.varies)
}

func (f *facts) executes() bool { return f.engine["Execute"] || f.engine["ExecuteAsync"] }

func (f *facts) startsJob() bool {
	return f.executes() || f.engine["Collect"] || f.engine["CollectAsync"]
}

func (f *facts) startsAsyncJob() bool { return f.engine["ExecuteAsync"] || f.engine["CollectAsync"] }

func (f *facts) sorted() []*types.Var { return slices.SortedFunc(maps.Keys(f.vars), byPosition) }

// A timing is a set of the times at which code may run.
type timing uint8

const (
	now timing = 1 << iota
	later
)

// A scanner gathers the facts of a step. The syntax says what the step names and when
// its functions run; package effects says what they write.
type scanner struct {
	*history
	step *step
	seen map[*declaration]timing

	skipsMethods bool // it leaves out the methods that no code names
}

func (h *history) scan(s *step) *scanner {
	s.now, s.later = newFacts(), newFacts()
	return &scanner{history: h, step: s, seen: map[*declaration]timing{}}
}

func (s *scanner) note(when timing, change func(*facts)) {
	if when&now != 0 {
		change(s.step.now)
	}
	if when&later != 0 {
		change(s.step.later)
	}
}

func (s *scanner) walk(root ast.Node, when timing) {
	ast.Inspect(root, func(n ast.Node) bool {
		if s.mayBlock(n) {
			s.note(when, func(f *facts) { f.waits[n] = true })
		}
		switch n := n.(type) {
		case *ast.FuncLit:
			s.walk(n.Type, when)
			s.walk(n.Body, s.timingOf(n, when))
			s.addWrites(n, s.timingOf(n, when), s.isCalledIndirectly(n))
			s.noteCapturedState(n)
			return false
		case *ast.CallExpr:
			if data, _ := s.watched(n); data != nil && isStream(s.info.TypeOf(data)) {
				s.note(when, func(f *facts) { f.engine["CollectAsync"] = true })
			}
		case *ast.GoStmt:
			s.note(when, func(f *facts) { f.varies, f.startsGoroutine = cmp.Or(f.varies, "a goroutine"), true })
		case *ast.Ident:
			s.ident(n, when)
		}
		return true
	})
}

// timingOf says when the function e may be called, if it is mentioned at the given time.
func (s *scanner) timingOf(e ast.Expr, when timing) timing {
	switch p := s.parents[e].(type) {
	case *ast.SelectorExpr:
		if p.Sel == e {
			return s.timingOf(p, when)
		}
	case *ast.CallExpr:
		if p.Fun == e {
			return when
		}
	}
	if s.handedOn(e) {
		return later
	}
	return when | later
}

// handedOn reports whether e goes to the engine or to a session variable.
func (s *scanner) handedOn(e ast.Expr) bool {
	parent := s.parents[e]
	if call, ok := parent.(*ast.CallExpr); ok {
		return s.engineCall(call) != "" && call.Fun != e
	}
	_, right := assigned(parent)
	return parent == s.step.node && slices.Contains(right, e)
}

func (s *scanner) ident(id *ast.Ident, when timing) {
	switch obj := s.object(id).(type) {
	case *types.Var:
		if s.sessionVar(obj) == nil {
			return
		}
		a := s.getMention(id)
		if isFunc(obj.Type()) && s.handedOn(id) && a == reads {
			s.note(when, func(f *facts) { f.vars[obj] |= 0 }) // needed, but not called yet
			when = later
		}
		s.note(when, func(f *facts) { f.vars[obj] |= a })
		s.methodsOf(obj.Type())
	case *types.TypeName:
		s.methodsOf(obj.Type())
	case *types.Func:
		s.function(obj, s.timingOf(id, when), s.isCalledIndirectly(id))
	}
}

func (s *scanner) function(fn *types.Func, when timing, indirect bool) {
	signature := fn.Signature()
	switch {
	case s.declarations[fn] != nil:
		s.enter(fn, when)
		if indirect {
			s.addWrites(s.declarations[fn].node, when, true)
		}
	case fn.Pkg() == s.Pkg: // of an interface
		for _, method := range s.methods[fn.Name()] {
			s.function(method.(*types.Func), when, true)
		}
	case inEngine(fn):
		sinks := signature.Results().Len() == 1 && typeName(signature.Results().At(0).Type()) == "engine.DataStreamSink" &&
			signature.Recv() != nil && isStream(signature.Recv().Type())
		s.note(when, func(f *facts) { f.engine[fn.Name()], f.addsSink = true, f.addsSink || sinks })
	case fn.Pkg() == nil: // error.Error
	case pathOf(fn) == "sync" && strings.HasSuffix(fn.Name(), "Lock"):
		s.note(when, func(f *facts) { f.locksMutex = true })
	case fn.FullName() == "(*sync.WaitGroup).Go" || fn.Name() == "AfterFunc":
		s.note(when, func(f *facts) { f.startsGoroutine = true })
	case effects.ReadsConfiguration(fn):
		s.note(when, func(f *facts) { f.input = cmp.Or(f.input, fn.Pkg().Name()+"."+fn.Name()) })
	case effects.IsNondeterministic(fn):
		s.note(when, func(f *facts) { f.varies = cmp.Or(f.varies, fn.Pkg().Name()+"."+fn.Name()) })
	}
}

// methodsOf counts in the methods that the engine or a library may call on a value of t.
func (s *scanner) methodsOf(t types.Type) {
	rtype.Walk(t, s.Pkg, map[*types.Named]bool{}, func(named *types.Named) {
		if s.skipsMethods || named.Obj().Pkg() != s.Pkg || slices.Contains(s.step.types, named.Origin()) {
			return
		}
		s.step.types = append(s.step.types, named.Origin())
		for method := range named.Origin().Methods() {
			if !method.Exported() {
				continue
			}
			earlierInput := s.step.later.input
			s.step.later.input = ""
			s.enter(method, later)
			if !slices.Contains(richMethods, method.Name()) { // a library may call it at once, as fmt does String
				s.step.now.input = cmp.Or(s.step.now.input, s.step.later.input)
			}
			s.step.later.input = cmp.Or(earlierInput, s.step.later.input)
		}
	})
}

func (s *scanner) enter(fn types.Object, when timing) {
	if d := s.declarations[fn]; d != nil && when&^s.seen[d] != 0 {
		s.seen[d] |= when
		s.methodsOf(fn.Type())
		if body := d.node.(*ast.FuncDecl).Body; body != nil {
			s.walk(body, when)
			s.addWrites(d.node, when, false)
		}
	}
}

// analyse finds the facts of a step, given those of the steps before it.
func (h *history) analyse(s *step) {
	if scanner := h.scan(s); s.calls != nil {
		scanner.enter(s.calls, now)
	} else {
		scanner.walk(s.node, now)
		scanner.addWrites(s.node, now, false)
	}
	h.setGoing(s)
	h.joinAliases(s)
}

// joinAliases puts the variables in which s may have stored references into one group.
func (h *history) joinAliases(s *step) {
	f := s.does
	if f.startsJob() { // its functions write their variables independently
		f = s.now
	}
	var written, closures []*types.Var
	for _, v := range f.sorted() {
		switch {
		case ofEngine(v.Type()) || isError(v.Type()):
		case f.vars[v]&writes != 0 && (holdsReferences(v.Type()) || h.addressTaken[v]):
			written = append(written, v)
		case f.vars[v]&reads != 0 && h.mayHaveCaptures(v): // it may return the same memory to several steps
			closures = append(closures, v)
		}
	}
	if len(written) == 0 {
		return
	}
	for _, v := range slices.Concat(written, closures) {
		h.aliases[h.group(v)] = h.group(written[0])
	}
}

// mayHaveCaptures reports whether v is a func that was not declared with a top-level literal.
func (h *history) mayHaveCaptures(v *types.Var) bool {
	_, right := assigned(h.declaredBy[v].node)
	return isFunc(v.Type()) && !slices.ContainsFunc(right, func(e ast.Expr) bool { return isFuncNode(e) })
}

// setGoing works out s.does: a job runs the functions of its streams and sinks,
// and any step may call those that its variables hold.
func (h *history) setGoing(s *step) {
	s.does = newFacts()
	s.does.add(s.now)
	job, seen := s.now.startsJob(), map[*step]bool{}
	var follow func(from *step, f *facts)
	run := func(feeder *step) {
		if !seen[feeder] {
			seen[feeder] = true
			s.does.add(feeder.later)
			follow(feeder, feeder.now)
			follow(s, feeder.later)
		}
	}
	follow = func(from *step, f *facts) {
		for v, a := range f.vars {
			if a&reads == 0 || !holdsCode(v.Type()) || isEnvironment(v.Type()) || !job && ofEngine(v.Type()) || isOutcome(v.Type()) {
				continue
			}
			for _, feeder := range h.writers(v, from.index, itself) {
				if run(feeder); feeder.later.stateful {
					s.does.vars[v] |= mutates | races
				}
			}
		}
	}
	if follow(s, s.now); !job && s.does.startsJob() {
		job = true
		clear(seen)
		follow(s, s.now)
	}
	if job {
		run(s)
	}
	if s.does.executes() {
		s.sinks = h.waitingSinks(s)
		for _, sink := range s.sinks {
			run(sink)
		}
	}
}

func isOutcome(t types.Type) bool {
	return slices.Contains([]string{"engine.Results", "engine.JobClient", "engine.JobExecutionResult"}, typeName(t))
}

// group returns the variable that stands for all that may share memory with v.
func (h *history) group(v *types.Var) *types.Var {
	for h.aliases[v] != nil && h.aliases[v] != v {
		v = h.aliases[v]
	}
	return v
}

// changes reports whether code with the facts f may change the value of v.
func (h *history) changes(f *facts, v *types.Var) bool {
	for other, a := range f.vars {
		if a&writes != 0 && (other == v || h.group(other) == h.group(v) && (a&(mutates|updates) != 0 || h.addressTaken[other])) {
			return true
		}
	}
	return false
}

func itself(s *step) *facts { return s.now }
func does(s *step) *facts   { return s.does }

// writers returns the steps that make up the value that v has before step end, latest first.
func (h *history) writers(v *types.Var, end int, of func(*step) *facts) (steps []*step) {
	for _, s := range slices.Backward(h.steps[:min(end, len(h.steps))]) {
		if !h.changes(of(s), v) {
			continue
		}
		if steps = append(steps, s); s == h.declaredBy[v] || s.ran() && h.overwrites(s, v) {
			break
		}
	}
	return steps
}

// overwrites reports whether s is sure to give v a whole new value.
func (h *history) overwrites(s *step, v *types.Var) bool {
	if assign, ok := s.node.(*ast.AssignStmt); ok && assign.Tok != token.ASSIGN && assign.Tok != token.DEFINE {
		return false
	}
	left, right := assigned(s.node)
	if statement, ok := s.node.(*ast.ExprStmt); ok {
		right = []ast.Expr{statement.X}
	}
	if len(right) == 1 && h.engineCall(right[0]) == "Collect" && s.now.vars[v].onlyReplaces() {
		return true
	}
	return slices.ContainsFunc(left, func(e ast.Expr) bool {
		id, ok := e.(*ast.Ident)
		return ok && h.object(id) == v
	})
}

// environments returns the environment variables that the streams of s come from.
func (h *history) environments(s *step) map[*types.Var]bool {
	found, seen := map[*types.Var]bool{}, map[*step]bool{}
	var visit func(*step)
	visit = func(s *step) {
		seen[s] = true
		for v := range s.now.vars {
			if isEnvironment(v.Type()) {
				found[v] = true
			}
			if !holdsCode(v.Type()) {
				continue
			}
			for _, w := range h.writers(v, s.index, itself) {
				if !seen[w] && (!isEnvironment(v.Type()) || h.overwrites(w, v)) {
					visit(w)
				}
			}
		}
		for v := range s.does.vars {
			found[v] = found[v] || isEnvironment(v.Type())
		}
	}
	visit(s)
	maps.DeleteFunc(found, func(_ *types.Var, is bool) bool { return !is })
	return found
}

func (h *history) shareEnvironment(a, b *step) bool {
	others := h.environments(b)
	return slices.ContainsFunc(sortedVars(h.environments(a)), func(v *types.Var) bool { return others[v] })
}

// waitingSinks returns the steps whose sinks the Execute in s runs.
func (h *history) waitingSinks(execute *step) (sinks []*step) {
	for _, s := range slices.Backward(h.steps[:execute.index]) {
		if !s.does.addsSink && !s.does.executes() {
			continue
		}
		if !h.shareEnvironment(execute, s) {
			continue
		}
		if s.does.executes() && h.started(s) {
			break
		}
		if s.does.addsSink && (s.cell == execute.cell || h.keepsSinks(s)) {
			sinks = append(sinks, s)
		}
	}
	return sinks
}

// started reports whether a step that starts jobs got as far as that.
func (h *history) started(s *step) bool { return s.ran() || h.StartedJob(s.cell.Source().Name) }

func (h *history) keepsSinks(s *step) bool { return !s.failed() && !h.Replaced[s.cell] }
