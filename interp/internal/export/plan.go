package export

import (
	"cmp"
	"errors"
	"fmt"
	"go/ast"
	"go/types"
	"maps"
	"slices"
	"strings"
)

// A plan says how the program gets each variable that it needs: as a literal of
// its current value, or by running again the steps that made it.
//
// A literal is right only if nothing has changed the variable since it was read,
// and it cannot hold a secret (see findInput). Running steps again is right only if they are sure to do what they did.
// A variable for which neither holds is refused.
type plan struct {
	*history
	*target
	replayed map[*types.Var]error // why no literal will do; nil if the source merely reads better

	steps    map[*step]bool
	literals map[*types.Var]bool
	clocks   map[*types.Var]bool // hold the time.Now() from which the cell timed its job
	settings map[*types.Var]bool // environments that take their current settings
	spent    map[ast.Node]bool   // calls of RestoreFromSavepoint that are left out, and the names in their arguments
	visited  map[reading]bool
	notes    []string
	stale    bool // replayed has grown, so the plan must be made again
}

type reading struct {
	v  *types.Var
	at int
}

func newPlan(h *history, t *target) (*plan, error) {
	replayed := map[*types.Var]error{}
	for {
		p := &plan{
			history: h, target: t, replayed: replayed, steps: map[*step]bool{}, visited: map[reading]bool{},
			literals: map[*types.Var]bool{}, clocks: map[*types.Var]bool{}, settings: map[*types.Var]bool{}, spent: map[ast.Node]bool{},
		}
		for _, root := range t.roots {
			if err := p.include(root); err != nil {
				return nil, err
			}
		}
		if p.reconcile(); !p.stale {
			return p, nil
		}
	}
}

func (p *plan) include(s *step) error {
	if p.steps[s] {
		return nil
	}
	p.steps[s] = true
	if err := cmp.Or(p.checkView(s), p.checkMethods(s)); err != nil {
		return err
	}
	if s.does.input != "" && s.cell != nil && !s.does.startsJob() {
		p.note(fmt.Sprintf("the program calls %s when it runs, as %s did", s.does.input, p.line(s)))
	}
	unread := p.dropSpentSavepoint(s)
	for _, v := range s.does.sorted() {
		if !s.does.vars[v].onlyReplaces() && s != p.declaredBy[v] && !unread[v] {
			if err := p.need(v, s); err != nil {
				return err
			}
		}
	}
	if s.does.startsJob() {
		for _, env := range sortedVars(p.environments(s)) {
			if err := p.need(env, s); err != nil {
				return err
			}
		}
	}
	// What its functions read, and the sinks that it made, count as they are when the job starts.
	for _, v := range slices.Concat(s.later.sorted(), p.declares(s.node)) {
		if _, read := s.later.vars[v]; (read || typeName(v.Type()) == "engine.DataStreamSink") && s.index < p.job.index {
			if err := p.need(v, p.job); err != nil {
				return err
			}
		}
	}
	return nil
}

// need provides the value that v had when the step reader ran.
func (p *plan) need(v *types.Var, reader *step) error {
	if p.visited[reading{v, reader.index}] {
		return nil
	}
	p.visited[reading{v, reader.index}] = true
	if _, replayed := p.replayed[v]; !replayed {
		if literal, err := p.tryLiteral(v, reader); literal || err != nil {
			return err
		}
	}
	writers := p.writers(v, reader.index, does)
	if isEnvironment(v.Type()) {
		var err error
		writers, err = p.environmentWriters(v, reader)
		if err != nil {
			return err
		}
	}
	for _, w := range writers {
		if err := p.checkReplay(v, w); err != nil {
			return err
		}
		if err := p.include(w); err != nil {
			return err
		}
	}
	return nil
}

// environmentWriters returns the steps that make and set up the environment that reader uses.
// A stream runs with the settings that hold when its job starts, not when it was built.
func (p *plan) environmentWriters(v *types.Var, reader *step) (steps []*step, err error) {
	end := reader.index
	for !reader.does.startsJob() && end < p.job.index && !p.overwrites(p.history.steps[end], v) {
		end++
	}
	set := map[string]bool{}
	for _, w := range p.writers(v, end, does) {
		switch setter := p.setter(w); {
		case slices.Contains(p.roots, w) || p.overwrites(w, v):
			steps = append(steps, w)
		case !w.ran() && w.cell != p.job.cell || w.does.startsJob() || w.does.addsSink:
			for _, name := range slices.Sorted(maps.Keys(w.does.engine)) {
				if name == "EnableCheckpointing" && !set[name] {
					p.note("the program does not enable checkpointing, as " + p.line(w) + " did")
				}
				if strings.HasPrefix(name, "Set") && !set[name] {
					err = cmp.Or(err, p.takeSettings(v, w))
				}
			}
		case setter == "RestoreFromSavepoint" && p.spentSavepoint(w):
		case setter == "" || strings.HasPrefix(setter, "Register") || !set[setter]:
			steps, set[setter] = append(steps, w), true
		}
	}
	return steps, err
}

// takeSettings uses the current settings of env in place of the step w, which cannot be run again.
func (p *plan) takeSettings(env *types.Var, w *step) error {
	const advice = "set them in a statement of their own and run the job again"
	p.settings[env] = true
	if _, ok := p.Value(env); !ok {
		return p.refuse(env, fmt.Errorf("its name has been declared again, and %s cannot be run again; %s", p.line(w), advice))
	}
	if input := p.findInput([]*step{w}); input != nil {
		return p.refuse(env, fmt.Errorf("its settings from %s depend on %s, and that statement cannot be run again; %s", p.line(w), input.does.input, advice))
	}
	if change := p.changeSince(env, min(p.job.index+1, len(p.history.steps))); change != nil {
		return p.refuse(env, fmt.Errorf("%s changes its settings after the job, and %s cannot be run again; %s", p.line(change), p.line(w), advice))
	}
	return nil
}

// setter returns "SetParallelism" for the step env.SetParallelism(n), and "" for one that does more.
func (p *plan) setter(s *step) string {
	if statement, ok := s.node.(*ast.ExprStmt); ok && len(s.does.engine) == 1 {
		return p.engineCall(statement.X)
	}
	return ""
}

// tryLiteral either settles on a literal for v or adds v to those that are replayed.
func (p *plan) tryLiteral(v *types.Var, reader *step) (bool, error) {
	if p.isClock(v, reader) {
		p.clocks[v] = true
		return true, nil
	}
	var err error
	var input *step
	if !p.literals[v] {
		_, err = newValues(p.history, newNames()).variable(v)
		input = p.findInput(p.writers(v, len(p.history.steps), does))
	}
	if resource := new(resourceError); errors.As(err, &resource) && (input == nil || resource.what != openFile) {
		return false, p.refuse(v, err)
	}
	if input != nil && !ofEngine(v.Type()) {
		err = fmt.Errorf("it depends on %s in %s, whose result is never written into a program", input.does.input, p.line(input))
	}
	if change := p.changeSince(v, reader.index); err == nil && change != nil {
		err = fmt.Errorf("%s changes it", p.line(change))
	}
	if err == nil && !p.spelledOut(v) {
		p.literals[v] = true
		for _, w := range p.writers(v, reader.index, does) {
			if w.does.startsJob() && reader.cell == nil && p.changes(reader.does, v) {
				p.note(fmt.Sprintf("%s starts as the job of %s left it", v.Name(), p.line(w)))
				break
			}
		}
		return true, nil
	}
	p.replay(v, err)
	return false, nil
}

func (p *plan) replay(v *types.Var, why error) {
	p.replayed[v], p.stale = why, p.stale || p.literals[v]
}

// changeSince returns the first step, from step number start on, that may have changed v.
func (p *plan) changeSince(v *types.Var, start int) *step {
	for _, s := range p.history.steps[start:] {
		if p.changes(s.does, v) {
			return s
		}
	}
	return nil
}

// spelledOut reports whether v's declaration is plain, and still says what v holds.
func (p *plan) spelledOut(v *types.Var) bool {
	s := p.declaredBy[v]
	if len(s.does.vars) > 1 || s.does.varies != "" || s.does.startsJob() || !s.ran() {
		return false
	}
	for n := range ast.Preorder(s.node) {
		if id, ok := n.(*ast.Ident); ok {
			// A zone that is made again is not the one that the times in other variables point to.
			if fn, ok := p.object(id).(*types.Func); ok && (!slices.Contains([]string{"time", "regexp", "errors", "strings", "math"}, pathOf(fn)) ||
				fn.Name() == "LoadLocation" || fn.Name() == "FixedZone") {
				return false
			}
		}
	}
	return p.changeSince(v, s.index+1) == nil
}

func pathOf(obj types.Object) string {
	if obj.Pkg() == nil {
		return ""
	}
	return obj.Pkg().Path()
}

// isClock reports whether v was set to time.Now() in the job's cell, to be read after the job.
func (p *plan) isClock(v *types.Var, reader *step) bool {
	s := p.declaredBy[v]
	if _, read := p.job.does.vars[v]; read || s.cell != p.job.cell || reader.index <= p.job.index || p.changeSince(v, s.index+1) != nil {
		return false
	}
	left, right := assigned(s.node)
	i := slices.IndexFunc(left, func(e ast.Expr) bool { return e.Pos() == v.Pos() })
	return len(left) == len(right) && types.ExprString(right[i]) == "time.Now()"
}

// reconcile replays the literals that the program's own steps would set, and
// those whose sharing of memory with other variables matters.
func (p *plan) reconcile() {
	for _, v := range sortedVars(p.literals) {
		for _, s := range p.ordered() {
			if s.cell != nil && p.changes(s.does, v) {
				p.replay(v, fmt.Errorf("%s changes it", p.line(s)))
			}
		}
		for use := range p.visited {
			if use.v != v && p.group(use.v) == p.group(v) && (!p.literals[use.v] || p.changes(p.job.does, v)) {
				p.replay(v, fmt.Errorf("it may share memory with %s", use.v.Name()))
			}
		}
	}
	for v := range p.clocks {
		if p.steps[p.declaredBy[v]] || p.literals[v] {
			delete(p.clocks, v)
		}
	}
}

func (p *plan) ordered() []*step { return inOrder(slices.Collect(maps.Keys(p.steps))) }

func (p *plan) note(text string) {
	if !slices.Contains(p.notes, text) {
		p.notes = append(p.notes, text)
	}
}

func sortedVars(set map[*types.Var]bool) []*types.Var {
	return slices.SortedFunc(maps.Keys(set), byPosition)
}
