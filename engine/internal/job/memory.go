package job

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/footprint"
	"github.com/runnel-go/runnel/engine/internal/plan"
)

// errAborted is the cause of a job that its host has failed. It is not restarted.
var errAborted = errors.New("the job was aborted")

// maxBufferBytes is the most that a stateless operator's batch buffers are taken to hold.
const maxBufferBytes = 1 << 20

// A StateSize is the memory held by all subtasks of one node.
type StateSize struct {
	Node  *plan.Node
	Bytes int64
	// Received is the number of records that the node has had.
	Received int64
}

// A collectingSpec is the spec of a sink that keeps the records of all its subtasks.
type collectingSpec interface {
	MeasureCollected() (bytes int64)
}

// stateSizes adds up the subtasks of each node, in the order of their first visit.
type stateSizes []StateSize

func (s *stateSizes) add(p Still) {
	index := slices.IndexFunc(*s, func(size StateSize) bool { return size.Node == p.Node })
	if index < 0 {
		size := StateSize{Node: p.Node}
		if spec, ok := p.Node.Spec.(collectingSpec); ok {
			size.Bytes = spec.MeasureCollected()
		}
		index, *s = len(*s), append(*s, size)
	}
	size := &(*s)[index]
	size.Received += p.Subtask.Counts.In.Load()
	_, stateful := p.Operator.(flow.Inspectable)
	bytes := footprint.Measure(p.Operator).Bytes
	if stateful || bytes > maxBufferBytes {
		size.Bytes += bytes
	}
	if p.Node.Source == nil { // a source's function runs on a thread of its own
		for _, rich := range p.Subtask.RichFunctions() {
			size.Bytes += footprint.MeasureShared(rich.Value).Bytes
		}
	}
}

// MeasureState returns the bytes of state that the job holds. Complete is false
// if a subtask did not reach the end of its batch within timeout.
func (j *Job) MeasureState(ctx context.Context, timeout time.Duration) (bytes int64, complete bool) {
	var sizes stateSizes
	unvisited := 0
	for _, t := range j.current.Load().tasks {
		unvisited += len(t.stages)
	}
	j.Visit(ctx, timeout, func(p Still) {
		sizes.add(p)
		unvisited--
	})
	for _, size := range sizes {
		bytes += size.Bytes
	}
	return bytes, unvisited == 0
}

// Suspend stops each task at the end of its current batch, until ctx ends. It does not wait.
func (j *Job) Suspend(ctx context.Context) {
	for _, t := range j.current.Load().tasks {
		go func() {
			release, _ := t.hold(ctx, false)
			<-ctx.Done()
			release()
		}()
	}
}

// Abort fails the job without a restart. Once its tasks have stopped, explain
// makes the job's error from the node that holds the most state.
func (j *Job) Abort(explain func(largest StateSize) error) {
	j.explainAbort.Store(&explain)
	j.cancel(errAborted)
	j.current.Load().shared.Abort(errAborted)
}

// resolveAbort replaces the error of an aborted job with its explanation.
func (j *Job) resolveAbort(err error) error {
	explain := j.explainAbort.Load()
	if explain == nil || !errors.Is(context.Cause(j.context), errAborted) || err == nil {
		return err
	}
	var sizes stateSizes
	for _, t := range j.current.Load().tasks {
		if !t.thread.Abandoned() {
			for _, st := range t.stages {
				sizes.add(Still{Node: st.node, Subtask: st.sub, Operator: st.operator})
			}
		}
	}
	var largest StateSize
	for _, size := range sizes {
		if size.Bytes > largest.Bytes {
			largest = size
		}
	}
	return (*explain)(largest)
}
