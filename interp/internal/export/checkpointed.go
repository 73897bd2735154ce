package export

import (
	"errors"
	"fmt"
	"go/types"
	"maps"
	"slices"
	"strings"
)

// A session finds the variables that belong in a checkpoint by analysis. A program must register them.

// recoveryCalls are the engine calls after which a job's state may be saved or restored.
var recoveryCalls = []string{"EnableCheckpointing", "SetRestartStrategy", "RestoreFromSavepoint", "TriggerSavepoint", "StopWithSavepoint"}

func (p *plan) usesRecovery() bool {
	return slices.ContainsFunc(p.ordered(), func(s *step) bool {
		return slices.ContainsFunc(recoveryCalls, func(name string) bool { return s.does.engine[name] })
	})
}

// findStateVariables returns the variables to register before each step that starts a job.
func (l *locker) findStateVariables() (map[*step][]*types.Var, error) {
	if !l.usesRecovery() {
		return nil, nil
	}
	written := map[*types.Var]bool{}
	for _, a := range l.accessors {
		for v, how := range a.vars {
			written[v] = written[v] || !a.isSource && how&holdsState != 0 && !ofEngine(v.Type())
		}
	}
	maps.DeleteFunc(written, func(_ *types.Var, isWritten bool) bool { return !isWritten })
	registered := map[*step][]*types.Var{}
	for _, v := range sortedVars(written) {
		isRegistered := false
		for _, s := range l.ordered() {
			isInScope := l.sessionVar(v) != nil && (l.literals[v] || l.declaredBy[v].index < s.index)
			if isInScope && s.does.startsJob() && s.does.vars[v]&writes != 0 && len(l.environments(s)) > 0 {
				registered[s], isRegistered = append(registered[s], v), true
			}
		}
		if !isRegistered && !l.job.does.engine["RegisterVariable"] {
			return nil, l.refuse(v, errors.New("a stream function writes it, so a checkpoint or a restart must restore it, and a program can do that only for "+
				"a variable that is declared, like the environment, at the top level of a cell; declare it there, or keep it in a field of a rich function"))
		}
	}
	return registered, nil
}

// registerVariables returns the statements that precede a step that starts a job.
func (w *writer) registerVariables(s *step) string {
	var text strings.Builder
	for _, v := range w.copier.locker.stateVariables[s] {
		for _, env := range sortedVars(w.environments(s)) {
			fmt.Fprintf(&text, "%s.RegisterVariable(%q, &%s)\n", w.of(env), v.Name(), w.of(v))
		}
	}
	return text.String()
}
