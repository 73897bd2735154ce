package job

import (
	"reflect"
	"slices"
	"weak"

	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/footprint"
	"github.com/runnel-go/runnel/engine/internal/plan"
)

// A Retention says what a job that has ended keeps for inspection.
type Retention struct {
	// Bytes bounds the copies of state and of sample records.
	Bytes int64
	// KeySelectors keeps those functions, and so whatever they refer to.
	KeySelectors bool
}

// Release replaces the plan and the operators of a local job that has ended with
// plain copies, which refer to no function, source data or buffer. It returns
// their size. It may be called again with a lower retention, and concurrently
// with anything but the inspection of the job's nodes and subtasks.
func (j *Job) Release(retention Retention) (retainedBytes int64) {
	old := j.current.Load()
	if old == nil || !j.Ended() || !j.Local() {
		return 0
	}
	released := &attempt{Job: j, readBefore: old.readBefore, subtasks: map[*plan.Node][]*flow.Subtask{}}
	released.over, released.released = true, true
	now := old.shared.Now()
	released.shared.Now = func() int64 { return now }

	nodes, subtasks := map[*plan.Node]*plan.Node{}, map[*flow.Subtask]*flow.Subtask{}
	for i, n := range old.nodes {
		if len(j.originalNodes) == i {
			j.originalNodes = append(j.originalNodes, weak.Make(n))
		}
		nodes[n] = copyNode(n, nodes)
		released.nodes = append(released.nodes, nodes[n])
		for _, sub := range old.subtasks[n] {
			subtasks[sub] = copyCounts(sub)
			released.subtasks[nodes[n]] = append(released.subtasks[nodes[n]], subtasks[sub])
		}
	}

	t := &task{job: released}
	var evidence []*flow.Evidence
	copyStage := func(p Still) {
		sub := subtasks[p.Subtask]
		sub.Watermark, sub.Evidence = p.Subtask.Watermark, p.Subtask.Evidence
		evidence = append(evidence, &sub.Evidence)
		t.stages = append(t.stages, &stage{node: nodes[p.Node], task: t, sub: sub, operator: p.Operator, ended: p.Ended})
	}
	for _, ended := range old.tasks {
		if !ended.thread.Abandoned() {
			ended.show(copyStage)
		}
	}
	for _, e := range evidence {
		size := footprint.Measure(*e)
		if size.Exceeds(retention.Bytes - retainedBytes) {
			releaseRecords(e)
			retention.KeySelectors = false // there is nothing left to call them on
			continue
		}
		retainedBytes += size.Bytes
	}
	retainedBytes += copyState(t.stages, retention.Bytes-retainedBytes)
	if retention.KeySelectors {
		for original, copied := range nodes {
			for i, in := range original.Inputs {
				copied.Inputs[i].Key = in.Key
			}
		}
	}
	released.tasks, j.Nodes, j.effects = []*task{t}, released.nodes, nil
	j.current.Store(released)
	return retainedBytes
}

// Released reports whether Release has taken effect.
func (j *Job) Released() bool { return j.current.Load().released }

// HasNode reports whether n is one of the nodes that the job was made from.
func (j *Job) HasNode(n *plan.Node) bool {
	return slices.Contains(j.Nodes, n) || slices.ContainsFunc(j.originalNodes, func(original weak.Pointer[plan.Node]) bool { return original.Value() == n })
}

func copyCounts(sub *flow.Subtask) *flow.Subtask {
	copied := &flow.Subtask{Label: sub.Label, Index: sub.Index, Parallelism: sub.Parallelism}
	reflect.ValueOf(&copied.Counts).Elem().Set(reflect.ValueOf(&sub.Counts).Elem())
	return copied
}

// copyNode returns n without its functions and data. Copies has those of its inputs.
func copyNode(n *plan.Node, copies map[*plan.Node]*plan.Node) *plan.Node {
	copied := copySettings(reflect.ValueOf(n), 0).Interface().(*plan.Node)
	copied.Identical, copied.Sides = n.Identical, n.Sides
	for _, in := range n.Inputs {
		from := in.From
		in.From = nil
		edge := copySettings(reflect.ValueOf(in), 0).Interface().(plan.Input)
		edge.From = copies[from]
		copied.Inputs = append(copied.Inputs, edge)
	}
	return copied
}

// maxSettingsDepth ends the copying of a spec that refers to itself.
const maxSettingsDepth = 8

// copySettings copies the scalars, strings and types in the exported fields of v,
// through pointers and interfaces. Everything else in the copy is zero.
func copySettings(v reflect.Value, depth int) reflect.Value {
	copied := reflect.New(v.Type()).Elem()
	switch kind := v.Kind(); {
	case kind <= reflect.Complex128, kind == reflect.String, v.Type() == reflect.TypeFor[reflect.Type](), v.Type() == reflect.TypeFor[[]reflect.Type]():
		return v
	case depth == maxSettingsDepth:
	case kind == reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				copied.FieldByIndex(field.Index).Set(copySettings(value, depth+1))
			}
		}
	case kind == reflect.Pointer && !v.IsNil():
		copied.Set(reflect.New(v.Type().Elem()))
		copied.Elem().Set(copySettings(v.Elem(), depth+1))
	case kind == reflect.Interface && !v.IsNil() && v.Type().NumMethod() > 0: // an empty interface holds the user's data
		copied.Set(copySettings(v.Elem(), depth+1))
	}
	return copied
}
