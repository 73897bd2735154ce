package job

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/runnel-go/runnel/engine/host"
	builtin "github.com/runnel-go/runnel/engine/internal/source"
	"github.com/runnel-go/runnel/engine/internal/state"
)

// A variable that functions write is state of the whole job. All tasks pause at a
// barrier while it is saved, so it is consistent at any parallelism.
type variable struct {
	host.Variable
	key     string  // its name in a snapshot
	writers []*step // none if only the user has named it
}

// A variableState is shared by a job's attempts.
type variableState struct {
	isListed  bool
	variables []*variable     // that snapshots hold
	ofSources []*variable     // that only sources write, and that they rebuild by running again
	readOnly  []host.Variable // that functions only read
	err       error           // why no snapshot can hold the variables

	// A restart restores the images, and another job decodes the snapshot.
	initial, initialOfSources, latest *state.Image

	readOnlyFootprints []state.Footprint // computed once, and only if needed
	hasWarned          bool
}

const variableAdvice = "keep it in keyed state or in a field of a rich function"

func (v *variable) wrapError(err error) error {
	return prefixed(v.getLabel(), fmt.Errorf("the variable %s is state that a restart would need, but %w", v.Name, err))
}

func (v *variable) getLabel() string {
	if len(v.writers) == 0 {
		return "RegisterVariable"
	}
	return v.writers[0].Label
}

// listVariables finds the variables that are the job's state. The caller has the host's variables to itself.
func (a *attempt) listVariables() error {
	if w := &a.written; !w.isListed {
		w.isListed = true
		for _, v := range a.findVariables() {
			w.err = cmp.Or(w.err, a.classifyVariable(v))
		}
		w.err = cmp.Or(w.err, assignKeys(w.variables))
	}
	return a.written.err
}

// checkVariables is listVariables for a job that is running.
func (a *attempt) checkVariables() error {
	if a.written.isListed {
		return a.written.err
	}
	return a.withVariables(a.listVariables)
}

func isSameVariable(a, b host.Variable) bool { return a.Value.Addr().Equal(b.Value.Addr()) }

// findVariables returns the variables that are written, and sets readOnly.
func (a *attempt) findVariables() (variables []*variable) {
	if a.elsewhere != nil && a.relay == nil { // the client has checked for a worker
		return nil
	}
	find := func(other host.Variable) int {
		return slices.IndexFunc(variables, func(v *variable) bool { return isSameVariable(v.Variable, other) })
	}
	for _, registered := range a.Config.Variables {
		variables = append(variables, &variable{Variable: registered})
	}
	analyzer, ok := a.runner.(host.Analyzer)
	if !ok {
		return variables
	}
	var read []host.Variable
	for _, s := range a.steps {
		functions := s.members[0].sub.GetUserFunctions()
		if s.isSource() {
			functions = append(functions, builtin.GetUserFunctions(s.node.Source)...)
		}
		for _, fn := range functions {
			effects, _ := analyzer.Effects(host.Func{Value: fn.Value, Method: fn.Method})
			read = append(read, effects.ReadVariables...)
			for _, written := range effects.WrittenVariables {
				if find(written) < 0 {
					variables = append(variables, &variable{Variable: written})
				}
				v := variables[find(written)]
				v.Read, v.Assigned, v.writers = v.Read || written.Read, v.Assigned || written.Assigned, append(v.writers, s)
			}
		}
	}
	a.written.readOnly = slices.DeleteFunc(read, func(v host.Variable) bool { return find(v) >= 0 })
	return variables
}

func (s *step) isSource() bool { return s.node != nil && s.node.Source != nil }

// cannotResume reports whether s is a source whose function starts from its beginning in each attempt.
func (s *step) cannotResume() bool {
	return s.isSource() && slices.ContainsFunc(builtin.GetUserFunctions(s.node.Source), builtin.LacksResume)
}

// classifyVariable adds v to the job's lists, and says why no snapshot can hold it.
func (a *attempt) classifyVariable(v *variable) error {
	w, isWrittenBySource := &a.written, slices.ContainsFunc(v.writers, (*step).isSource)
	switch {
	case isWrittenBySource && !slices.ContainsFunc(v.writers, func(s *step) bool { return !s.cannotResume() }):
		w.ofSources = append(w.ofSources, v)
		return nil
	case !v.Read && (isWrittenBySource || a.relay != nil):
		return nil
	}
	w.variables = append(w.variables, v)
	switch {
	case isWrittenBySource:
		return v.wrapError(errors.New("a source writes it and runs ahead of the checkpoints; give the source a variable of its own, or count with an accumulator"))
	case a.relay != nil:
		return v.wrapError(errors.New("each worker on a cluster has its own copy; " + variableAdvice))
	}
	if err := state.CheckVariable(v.Name, v.Value); err != nil {
		return v.wrapError(fmt.Errorf("%w; %s, or tag the field `checkpoint:\"-\"`", err, variableAdvice))
	}
	return nil
}

func (v *variable) getOwnerName() string {
	if len(v.writers) == 0 || v.writers[0].node == nil {
		return ""
	}
	return cmp.Or(v.writers[0].node.UID, v.writers[0].node.Name)
}

// assignKeys tells variables of one name apart by the operator that writes them.
func assignKeys(variables []*variable) error {
	nameCounts, keys := map[string]int{}, map[string]bool{}
	for _, v := range variables {
		nameCounts[v.Name]++
	}
	for _, v := range variables {
		v.key = v.Name
		if nameCounts[v.Name] > 1 {
			v.key = fmt.Sprintf("%s of %q", v.Name, v.getOwnerName())
		}
		if keys[v.key] {
			return v.wrapError(errors.New("another variable of the job has the same name; write them in different operators, each with a Name or UID"))
		}
		keys[v.key] = true
	}
	return nil
}

// withVariables runs body while no user code can use the host's variables.
func (a *attempt) withVariables(body func() error) error {
	result := make(chan error, 1)
	if err := a.runner.Run(a.shared.Context, func() { a.lockVariables(func() { result <- body() }) }); err != nil {
		return err
	}
	return <-result
}

// lockVariables is withVariables for a thread that the runner has started.
func (a *attempt) lockVariables(body func()) {
	if analyzer, ok := a.runner.(host.Analyzer); ok {
		analyzer.WithVariables(body)
	} else {
		body()
	}
}
