package export

import (
	"errors"
	"fmt"
	"go/ast"
	"go/types"
	"slices"
)

// A target is what the program is to do.
type target struct {
	about string  // for the user: "the job of cell 3"
	roots []*step // the steps that it runs for their own sake, in order
	job   *step   // the last of them to start a job

	// subject is set if the session has not run the job: the stream to print,
	// or the environment to execute.
	subject *types.Var
}

// target chooses the named stream, or else the latest of the session's jobs and waiting sinks.
func (h *history) target(stream string) (*target, error) {
	if stream != "" {
		v := h.sessionVar(h.Lookup(stream))
		if v == nil {
			return nil, fmt.Errorf("there is no variable %s; :vars lists them", stream)
		} else if !isStream(v.Type()) {
			return nil, fmt.Errorf("%s is not a stream: its type is %s", stream, types.TypeString(v.Type(), (*types.Package).Name))
		}
		return h.newJob(v, "CollectAsync", "the stream "+stream), nil
	}
	for _, s := range slices.Backward(h.steps) {
		if s.does.startsJob() && h.started(s) {
			return h.jobOfCell(s), nil
		}
		if s.does.addsSink && h.keepsSinks(s) {
			for _, env := range sortedVars(h.environments(s)) {
				return h.newJob(env, "Execute", "the sinks waiting for Execute"), nil
			}
		}
	}
	for _, s := range slices.Backward(h.steps) {
		for _, v := range s.now.sorted() {
			if s.ran() && isStream(v.Type()) && h.Lookup(v.Name()) == v && h.overwrites(s, v) {
				return h.target(v.Name())
			}
		}
	}
	return nil, errors.New("there is no pipeline yet: run a job, add a sink or put a stream in a variable")
}

// newJob adds a step that calls a method of subject after all that the session has run.
func (h *history) newJob(subject *types.Var, method, about string) *target {
	job := &step{index: len(h.steps), now: newFacts(), later: newFacts()}
	job.now.vars[subject], job.now.engine[method] = reads, true
	h.setGoing(job)
	return &target{about: about, roots: inOrder(append(job.sinks, job)), job: job, subject: subject}
}

// jobOfCell takes what the job's cell did, and what later cells did with the outcome.
func (h *history) jobOfCell(job *step) *target {
	t := &target{about: "the job of " + job.cell.Source().Name, job: job}
	outcome := map[*types.Var]bool{}
	usesOutcome := func(s *step) bool {
		return slices.ContainsFunc(s.does.sorted(), func(v *types.Var) bool { return outcome[v] && s.does.vars[v]&reads != 0 })
	}
	for _, s := range h.steps {
		var wanted bool
		switch sameCell := s.cell == job.cell; {
		case sameCell && s.does.startsJob():
			wanted = true
			t.roots = append(t.roots, s.sinks...)
		case s.does.addsSink || h.chartsData(s) || !s.ran() && s.index > job.index:
		case sameCell:
			wanted = usesOutcome(s) || h.actsOutside(s) || h.changesRunningJob(s, job)
		case s.index > job.index: // when a later cell looked at a running job is not part of the program
			wanted = usesOutcome(s) && !s.failed() && !h.looksAtJob(s)
		}
		if wanted {
			t.roots = append(t.roots, s)
			for v, a := range s.does.vars {
				outcome[v] = outcome[v] || a&writes != 0 && !isEnvironment(v.Type())
			}
		}
	}
	t.roots = inOrder(t.roots)
	return t
}

// changesRunningJob reports whether s changes a variable that the functions of a job still use.
func (h *history) changesRunningJob(s, job *step) bool {
	return s.index > job.index && job.does.startsAsyncJob() && slices.ContainsFunc(job.does.sorted(), func(v *types.Var) bool {
		_, readAtStart := job.now.vars[v]
		return !readAtStart && !ofEngine(v.Type()) && h.changes(s.does, v)
	})
}

// actsOutside reports whether s is there for an effect beyond the session's variables, such as printing.
func (h *history) actsOutside(s *step) bool {
	if left, _ := assigned(s.node); left != nil {
		return false
	}
	if statement, ok := s.node.(*ast.ExprStmt); ok {
		if _, isCall := ast.Unparen(statement.X).(*ast.CallExpr); !isCall || h.engineCall(statement.X) != "" {
			return false
		}
	}
	return !slices.ContainsFunc(s.does.sorted(), func(v *types.Var) bool { return s.does.vars[v]&writes != 0 })
}

// chartsData reports whether s draws a slice or map, for which a program has no screen.
func (h *history) chartsData(s *step) bool {
	if statement, ok := s.node.(*ast.ExprStmt); ok {
		data, _ := h.watched(statement.X)
		return data != nil && !ofEngine(h.info.TypeOf(data))
	}
	return false
}

func (h *history) looksAtJob(s *step) bool {
	if statement, ok := s.node.(*ast.ExprStmt); ok && typeName(h.info.TypeOf(statement.X)) == "engine.JobClient" {
		return true
	}
	return s.does.engine["Cancel"] || s.does.engine["Status"]
}

func inOrder(steps []*step) []*step {
	slices.SortFunc(steps, func(a, b *step) int { return a.index - b.index })
	return slices.Compact(steps)
}
