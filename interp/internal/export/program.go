package export

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"slices"
	"strings"

	"github.com/runnel-go/runnel/engine"
)

// A writer turns a plan into the files of package main.
type writer struct {
	*plan
	*names
	copier copier
	global map[*types.Var]bool // declared outside main

	declarations string // of the funcs, types and constants
}

func newWriter(p *plan, l *locker) *writer {
	n := newNames()
	return &writer{plan: p, names: n, copier: copier{p.history, n, l, p.spent}, global: map[*types.Var]bool{}}
}

func writeProgram(p *plan) (files, error) {
	// The first draft shows which variables the declarations use, and what values and functions share.
	locker := newLocker(p)
	draft := newWriter(p, locker)
	draftValues := newValues(p.history, draft.names)
	if _, err := draft.write(draftValues); err != nil {
		return nil, err
	}
	locker.addConcurrentSteps()
	if err := locker.decide(); err != nil {
		return nil, err
	}
	w := newWriter(p, locker)
	for _, obj := range draft.objects {
		if v := p.sessionVar(obj); v != nil && !p.literals[v] && !p.clocks[v] {
			if !p.steps[p.declaredBy[v]] || strings.Contains(draft.declarations, draft.of(v)) {
				for _, v := range append(p.declares(p.declaredBy[v].node), v) {
					if _, used := draft.marks[v]; used && !p.literals[v] {
						w.global[v] = true
					}
				}
			}
		}
	}
	values := draftValues.secondPass(w.names)
	body, err := w.write(values)
	if err != nil {
		return nil, err
	}
	support, err := w.support()
	if err != nil {
		return nil, err
	}
	w.choose()
	program := files{"main.go": []byte(w.file("// This program runs a Runnel pipeline.\n", body))}
	if support != "" {
		program["support.go"] = []byte(w.file("", support))
	}
	for i, table := range values.tables {
		program[tableName(i)] = []byte(table + "\n")
	}
	return program, tidy(program, p.Library)
}

// write returns the declarations and variables, in the session's order, and main.
func (w *writer) write(values *values) (body string, err error) {
	placed := map[token.Pos]string{}
	for _, v := range slices.SortedFunc(slices.Values(slices.Concat(sortedVars(w.literals), sortedVars(w.global))), byPosition) {
		s, text := w.declaredBy[v], ""
		switch {
		case w.literals[v]:
			if text, err = values.variable(v); err != nil {
				return "", w.refuse(v, err)
			}
			text = w.commented(s.cell, s.node, "var "+w.of(v)+text)
		case w.standsAlone(s):
			text = w.commented(s.cell, s.node, w.asVar(s))
		default:
			text = "var " + w.of(v) + " " + w.typ(v.Type())
		}
		placed[v.Pos()] = text
	}
	main := "func main() {\n" + w.main(values) + "}\n"
	for pos, text := range w.copier.needed() {
		placed[pos], w.declarations = text, w.declarations+text
	}
	var top strings.Builder
	for _, pos := range slices.Sorted(maps.Keys(placed)) {
		top.WriteString(placed[pos] + "\n\n")
	}
	if len(values.decls) > 0 {
		top.WriteString("// The values above share these.\n" + strings.Join(values.decls, "\n") + "\n\n")
	}
	if len(values.fills) > 0 {
		top.WriteString("func init() {\n" + strings.Join(values.fills, "\n") + "\n}\n\n")
	}
	return top.String() + main, nil
}

// standsAlone reports whether s declares one variable outside main, and can be run there.
func (w *writer) standsAlone(s *step) bool {
	left, _ := assigned(s.node)
	declared := w.declares(s.node)
	return w.steps[s] && len(left) == 1 && len(declared) == 1 && w.global[declared[0]] && len(s.does.vars) == 1 &&
		!s.does.startsJob() && !s.does.addsSink && !s.later.stateful && len(s.later.vars) == 0
}

func (w *writer) asVar(s *step) string {
	if assign, ok := s.node.(*ast.AssignStmt); ok {
		return "var " + w.copy(s, tokenEdit(assign.TokPos, assign.Tok, "="))
	}
	return "var " + w.copy(s)
}

// copy returns the text of a step, in which an environment is whichever the program is started in.
func (w *writer) copy(s *step, changes ...edit) string {
	_, right := assigned(s.node)
	for _, value := range right {
		for n := range ast.Preorder(value) {
			if name := w.engineCall(n); name == "CreateLocalEnvironment" || name == "CreateRemoteEnvironment" {
				if selector, ok := n.(*ast.CallExpr).Fun.(*ast.SelectorExpr); ok {
					changes = append(changes, edit{selector.Sel.Pos(), n.End(), "GetExecutionEnvironment()"})
				}
			}
		}
	}
	return w.copier.text(s.cell, s.node, changes...)
}

func (w *writer) main(values *values) string {
	steps := w.ordered()
	for v := range w.clocks {
		steps = append(steps, w.declaredBy[v])
	}
	steps = inOrder(steps)
	if i := slices.IndexFunc(steps, w.makesEnvironment); i > 0 {
		steps = slices.Concat(steps[i:i+1], steps[:i], steps[i+1:])
	}
	var out strings.Builder
	var previous *step
	apart, firstJob := false, true
	for i, s := range steps {
		if w.standsAlone(s) {
			continue
		}
		text := w.step(s)
		if text == "" {
			continue
		}
		text = w.registerVariables(s) + text
		if s.does.startsJob() && firstJob {
			text, firstJob = w.currentSettings(values)+text, false
		}
		long := strings.Contains(text, "\n")
		if previous != nil && (apart || long || w.blankLineBefore(s)) {
			out.WriteByte('\n')
		}
		out.WriteString(text + "\n")
		if s.cell == w.job.cell && !slices.ContainsFunc(steps[i+1:], func(next *step) bool { return next.cell == s.cell }) {
			out.WriteString(w.awaitJobs())
		}
		previous, apart = s, long
	}
	return out.String()
}

// makesEnvironment reports whether s only declares an environment, which then opens main.
func (w *writer) makesEnvironment(s *step) bool {
	declared := w.declares(s.node)
	return len(declared) == 1 && len(s.does.vars) == 1 && isEnvironment(declared[0].Type())
}

func (w *writer) blankLineBefore(s *step) bool {
	return s.cell != nil && strings.HasSuffix(s.cell.Source().Text[:s.cell.Offset(s.node.Pos())], "\n\n")
}

func (w *writer) step(s *step) string {
	switch {
	case s.cell == nil && isStream(w.subject.Type()):
		return w.own("printResults") + "(" + w.of(w.subject) + ".CollectAsync())"
	case s.cell == nil:
		return w.own("finish") + "(" + w.of(w.subject) + ".Execute())"
	case s.calls != nil:
		return w.of(s.calls) + "()"
	case !w.steps[s]:
		var lines []string
		for _, v := range w.declares(s.node) {
			if w.clocks[v] {
				lines = append(lines, w.of(v)+" := "+w.pkg("time")+".Now()")
			}
		}
		return strings.Join(lines, "\n")
	}
	if text := w.statement(s); text != "" {
		if w.copier.locker.locked[s.node] != nil {
			text = w.own("turn") + ".Lock()\n" + text + "\n" + w.own("turn") + ".Unlock()"
		}
		return w.commented(s.cell, s.node, text)
	}
	return ""
}

func (w *writer) statement(s *step) string {
	global := slices.ContainsFunc(w.declares(s.node), func(v *types.Var) bool { return w.global[v] })
	switch node := s.node.(type) {
	case *ast.AssignStmt:
		if global {
			return w.copy(s, tokenEdit(node.TokPos, node.Tok, "="))
		}
	case *ast.ValueSpec:
		if !global {
			return "var " + w.copy(s)
		} else if len(node.Values) == 0 {
			return ""
		}
		var left, right []string
		for _, name := range node.Names {
			left = append(left, w.copier.text(s.cell, name))
		}
		for _, value := range node.Values {
			right = append(right, w.copier.text(s.cell, value))
		}
		return strings.Join(left, ", ") + " = " + strings.Join(right, ", ")
	case *ast.ExprStmt:
		return w.expression(s, ast.Unparen(node.X))
	}
	return w.copy(s)
}

// expression does for an expression what the session did: it shows a value and reports a job's failure.
func (w *writer) expression(s *step, e ast.Expr) string {
	t, shown := w.info.TypeOf(e), slices.Contains(w.roots, s) && s.cell.Last != nil && ast.Unparen(s.cell.Last) == e
	text := func(e ast.Expr) string { return w.copier.text(s.cell, e) }
	if data, limits := w.watched(e); data != nil {
		results := text(data)
		if isStream(w.info.TypeOf(data)) {
			results += ".CollectAsync()"
		}
		if limits["For"] != nil {
			results = w.own("cancelAfter") + "(" + text(limits["For"]) + ", " + results + ")"
		}
		if limits["Rows"] != nil {
			return w.own("printFirst") + "(" + text(limits["Rows"]) + ", " + results + ")"
		}
		return w.own("printResults") + "(" + results + ")"
	}
	call, _ := e.(*ast.CallExpr)
	switch name := w.engineCall(e); {
	case isResults(t):
		return w.own("printResults") + "(" + text(e) + ")"
	case w.copier.checked(e) != nil:
		return w.copier.text(s.cell, e, w.copier.checked(e)...)
	case name == "ExecuteAsync":
		method := call.Fun.(*ast.SelectorExpr).Sel
		return w.own("finish") + "(" + w.copier.text(s.cell, e, edit{method.Pos(), method.End(), "Execute"}) + ")"
	case name != "" && isError(t):
		return w.own("exitOn") + "(" + text(e) + ")"
	case s.does.startsJob() && typeName(t) == "engine.JobClient":
		return w.own("finish") + "(" + text(e) + ".JobExecutionResult())"
	case !shown || call != nil && !w.worthShowing(call):
		return text(e)
	}
	return w.pkg("fmt") + ".Println(" + text(e) + ")"
}

func (w *writer) worthShowing(call *ast.CallExpr) bool {
	t := w.info.TypeOf(call)
	if tuple, ok := t.(*types.Tuple); ok {
		selector, _ := call.Fun.(*ast.SelectorExpr)
		return tuple.Len() > 0 && (selector == nil || !strings.Contains(strings.ToLower(selector.Sel.Name), "print") && !strings.HasPrefix(selector.Sel.Name, "Write"))
	}
	return !isError(t) && (!ofEngine(t) || immutable(t))
}

// awaitJobs keeps the program alive for the jobs that the cell left running in variables.
func (w *writer) awaitJobs() (text string) {
	for _, s := range w.roots {
		if statement, _ := s.node.(*ast.ExprStmt); w.losesJob(s) && (statement == nil || w.engineCall(statement.X) == "") {
			w.note(w.line(s) + " starts a job that nothing waits for, so the program may end before it")
		}
		for _, v := range s.now.sorted() {
			if !s.does.startsJob() || !w.overwrites(s, v) {
				continue
			}
			consumed := slices.ContainsFunc(w.roots, func(r *step) bool {
				statement, _ := r.node.(*ast.ExprStmt)
				return r.does.vars[v]&reads != 0 && (r.does.engine["All"] || r.does.engine["Watch"] || statement != nil && (isResults(w.info.TypeOf(statement.X)) || isWatcher(w.info.TypeOf(statement.X))))
			})
			if isResults(v.Type()) && !consumed {
				text += w.own("printResults") + "(" + w.of(v) + ")\n"
			} else if typeName(v.Type()) == "engine.JobClient" {
				text += w.own("finish") + "(" + w.of(v) + ".JobExecutionResult())\n"
			}
		}
	}
	return text
}

// losesJob reports whether s calls ExecuteAsync and neither waits for the job nor keeps it.
func (w *writer) losesJob(s *step) bool {
	return s.does.engine["ExecuteAsync"] && !s.does.engine["JobExecutionResult"] && !s.does.engine["Done"] &&
		!slices.ContainsFunc(s.now.sorted(), func(v *types.Var) bool { return isOutcome(v.Type()) && w.overwrites(s, v) })
}

// currentSettings stands in for the settings of an environment that were made by steps that cannot be run again.
func (w *writer) currentSettings(values *values) (text string) {
	for _, v := range sortedVars(w.settings) {
		value, ok := w.Value(v)
		if !ok { // shadowed, and no stream of it is left
			continue
		}
		env, defaults := value.Interface().(*engine.Environment), engine.CreateLocalEnvironment()
		text += fmt.Sprintf("%s.SetParallelism(%d)", w.of(v), env.Parallelism())
		if env.BufferTimeout() != defaults.BufferTimeout() {
			text += ".SetBufferTimeout(" + values.duration(env.BufferTimeout()) + ")"
		}
		if env.AutoWatermarkInterval() != defaults.AutoWatermarkInterval() {
			text += ".SetAutoWatermarkInterval(" + values.duration(env.AutoWatermarkInterval()) + ")"
		}
		text += "\n"
	}
	return text
}
