package job

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/runnel-go/runnel/engine/internal/codec"
	builtin "github.com/runnel-go/runnel/engine/internal/source"
	"github.com/runnel-go/runnel/engine/internal/state"
)

// A variableSnapshot is the job's variables at a barrier.
type variableSnapshot struct {
	image   *state.Image
	objects []state.Object
}

func addVariables(image *state.Image, variables []*variable) (footprints []state.Footprint) {
	for _, v := range variables {
		footprints = append(footprints, image.Add(v.Value, !v.Assigned))
	}
	return footprints
}

func copyVariables(variables []*variable) *state.Image {
	image := state.NewImage(true)
	addVariables(image, variables)
	return image
}

// newVariableCodec knows the types that the variables' interfaces hold now.
func (a *attempt) newVariableCodec(image *state.Image) *codec.Codec {
	return codec.New(slices.AppendSeq(a.types(), maps.Keys(image.DynamicTypes))...)
}

// saveVariables is called while every task is paused at the barrier or has finished.
func (a *attempt) saveVariables(out codec.ChunkWriter, isSavepoint bool) (variableSnapshot, error) {
	if len(a.written.variables) == 0 {
		return variableSnapshot{}, nil
	}
	saved := &variableSnapshot{image: state.NewImage(a.Config.Restart.Limit > 0)}
	if err := a.withVariables(func() error { return a.encodeVariables(saved, out, isSavepoint) }); err != nil {
		return variableSnapshot{}, err
	}
	return *saved, nil
}

// encodeVariables fails a savepoint whose file cannot hold a variable. A checkpoint
// records the problem instead, since the job itself can still restart from its image.
func (a *attempt) encodeVariables(saved *variableSnapshot, out codec.ChunkWriter, isSavepoint bool) error {
	w := &a.written
	footprints := addVariables(saved.image, w.variables)
	c := a.newVariableCodec(saved.image)
	for i, v := range w.variables {
		object, err := state.SaveVariable(c, out, v.key, v.Value)
		if other := a.findSharingVariable(i, footprints); err == nil && other != "" {
			err = fmt.Errorf("it shares memory with the variable %s, which a file cannot keep; store keys or indexes in place of the pointers", other)
		}
		if err != nil && isSavepoint {
			return v.wrapError(err)
		}
		if err != nil {
			object = state.Object{Name: v.key, Problem: err.Error()}
		}
		if err != nil && !w.hasWarned {
			w.hasWarned = true
			fmt.Fprintf(a.runner.Stderr(), "%v\nthis job can restart from its checkpoints, but no other can resume from them\n", v.wrapError(err))
		}
		saved.objects = append(saved.objects, object)
	}
	return nil
}

// refersToSameObject reports whether two variables are names for one map or pointer target, which is restored in place.
func refersToSameObject(a, b *variable) bool {
	kind := a.Value.Kind()
	return !a.Assigned && !b.Assigned && (kind == reflect.Map || kind == reflect.Pointer) && a.Value.Type() == b.Value.Type() && a.Value.Pointer() == b.Value.Pointer()
}

// findSharingVariable returns the name of a variable that refers to the same objects as the one at index.
func (a *attempt) findSharingVariable(index int, footprints []state.Footprint) string {
	w := &a.written
	if len(footprints[index]) == 0 {
		return ""
	}
	var refilled []reflect.Value
	for _, v := range w.variables {
		if !v.Assigned {
			refilled = append(refilled, v.Value)
		}
	}
	for i, other := range w.variables {
		if i == index || refersToSameObject(other, w.variables[index]) {
			continue
		}
		if footprints[index].Overlaps(footprints[i]) || footprints[index].Overlaps(state.GetRootFootprint(other.Value)) {
			return other.Name
		}
	}
	for i, other := range w.readOnly {
		if i == len(w.readOnlyFootprints) {
			w.readOnlyFootprints = append(w.readOnlyFootprints, state.GetFootprint(other.Value, refilled))
		}
		if footprints[index].Overlaps(w.readOnlyFootprints[i]) {
			return other.Name
		}
	}
	return ""
}

// prepareVariables is the last step of building an attempt.
func (a *attempt) prepareVariables() error {
	if a.restarts.Load() > 0 {
		return a.withVariables(a.resetVariables)
	}
	w, restartsLocally := &a.written, a.Config.Restart.Limit > 0 && a.elsewhere == nil
	usesSnapshots := a.checkpointed() || a.from != nil
	if !usesSnapshots && !restartsLocally {
		return nil
	}
	if err := a.listVariables(); err != nil && usesSnapshots { // on the goroutine that starts the job, which holds the variables
		return err
	}
	if restartsLocally {
		w.initial = copyVariables(w.variables)
		w.initialOfSources = copyVariables(slices.DeleteFunc(slices.Clone(w.ofSources), isOfLiveSource))
	}
	return a.matchVariables()
}

// isOfLiveSource reports whether a source that writes v continues after a restart, and does not run again.
func isOfLiveSource(v *variable) bool {
	return slices.ContainsFunc(v.writers, func(s *step) bool {
		rerun, ok := s.node.Source.(builtin.Rerun)
		return !ok || !rerun.Bounded
	})
}

// resetVariables sets variables back to their values at the start of the job, where no snapshot of its own has later ones.
func (a *attempt) resetVariables() error {
	w := &a.written
	w.initialOfSources.Restore()
	if w.latest == nil {
		w.restoreImage(w.initial)
	}
	a.noteVariables("the restart sets back", "; a field tagged `checkpoint:\"-\"` would keep its value, as a count of retries must")
	return nil
}

// restoreImage also lets a sync.Once run again, if that may be what initialized a variable since the image was made.
func (w *variableState) restoreImage(image *state.Image) {
	initialized := slices.DeleteFunc(slices.Clone(w.variables), func(v *variable) bool {
		return v.Assigned || v.Value.Kind() != reflect.Map && v.Value.Kind() != reflect.Pointer || v.Value.IsNil()
	})
	image.Restore()
	if !slices.ContainsFunc(initialized, func(v *variable) bool { return v.Value.IsNil() }) {
		return
	}
	for _, v := range w.readOnly {
		if v.Value.Type() == reflect.TypeFor[sync.Once]() {
			v.Value.SetZero()
		}
	}
}

func (a *attempt) noteVariables(verb, advice string) {
	var names []string
	for _, v := range a.written.variables {
		if a.restarts.Load() > 0 || findObject(a.from.Variables, v.key) != nil {
			names = append(names, v.Name)
		}
	}
	if len(names) > 0 {
		a.notes = append(a.notes, verb+" the variables that functions write: "+strings.Join(names, ", ")+advice)
	}
}

func findObject(objects []state.Object, name string) *state.Object {
	if index := slices.IndexFunc(objects, func(o state.Object) bool { return o.Name == name }); index >= 0 {
		return &objects[index]
	}
	return nil
}

// matchVariables refuses another job's snapshot that cannot give the variables their values.
func (a *attempt) matchVariables() error {
	if a.from == nil {
		return nil
	}
	for _, v := range a.written.variables {
		switch object := findObject(a.from.Variables, v.key); {
		case object != nil && object.Problem != "" && !a.mayDropState():
			return a.from.misfit("", v.wrapError(errors.New(object.Problem)))
		case object != nil && object.Problem == "" || !v.Read:
		case a.from.Format > 1 && !a.from.savepoint:
			return a.from.misfit(v.getLabel(), fmt.Errorf("the variable %s is new, so it has missed the records so far", v.Name))
		default:
			a.notes = append(a.notes, "the variable "+v.Name+" is not in the snapshot, so it keeps its present value")
		}
	}
	a.noteVariables("the snapshot restores", "")
	return nil
}

// awaitVariables restores the variables once every task has run its Open methods, which may initialize them.
func (t *task) awaitVariables() {
	a := t.job
	if a.from == nil || len(a.written.variables) == 0 {
		return
	}
	if a.openedTaskCount.Add(1) == int64(len(a.tasks)) {
		var err error
		a.lockVariables(func() { err = a.restoreVariables() })
		if err != nil {
			a.shared.Abort(err)
		}
		close(a.variablesRestored)
	}
	t.thread.Block(func() {
		select {
		case <-a.variablesRestored:
		case <-a.shared.Context.Done():
		}
	})
}

func (a *attempt) restoreVariables() error {
	w := &a.written
	if w.latest != nil {
		w.restoreImage(w.latest)
		return nil
	}
	image := copyVariables(w.variables)
	c := a.newVariableCodec(image)
	for _, v := range w.variables {
		object, load := findObject(a.from.Variables, v.key), state.LoadVariableInPlace
		if object == nil || object.Problem != "" {
			continue
		}
		if v.Assigned {
			load = state.LoadVariable
		}
		label := "the variable " + v.Name
		restorer := a.newRestorer(label)
		restorer.Codec = c
		if err := load(restorer, *object, v.Value); err != nil {
			image.Restore()
			return a.from.misfit(label, err)
		}
	}
	return nil
}
