package job

import (
	"slices"

	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/plan"
)

// findPathToWatermarks returns the operators between the source n and its
// watermark operator, or false if its records also go elsewhere before that.
func (b *builder) findPathToWatermarks(n *plan.Node) (path []*step, isLinear bool) {
	for {
		var consumers []*plan.Node
		for _, other := range b.Nodes {
			for _, in := range other.Inputs {
				if in.From == n && (n.Source == nil || in.Side == "") { // a source defers its own side output
					consumers = append(consumers, other)
				}
			}
		}
		if len(consumers) != 1 || b.orderings[consumers[0]] == nil {
			return nil, false
		}
		n = consumers[0]
		path = append(path, b.steps[slices.IndexFunc(b.steps, func(s *step) bool { return s.node == n })])
		if n.Watermarks {
			return path, true
		}
	}
}

// hasFunctionState reports whether processing a record in s can change what a snapshot saves, apart from the watermark.
func (s *step) hasFunctionState() bool {
	return !s.node.Watermarks && !s.layout.IsEmpty() || len(s.getRichTypes()) > 0
}

// releaseDeferred reports whether the task's sources are ready to pass the pending barrier.
//
// Snapshots exclude deferred records, so a restore reads them again. If that
// could change state or output twice, they are released first.
func (t *task) releaseDeferred(b *barrier) bool {
	for _, s := range t.sources {
		writesVariable := slices.ContainsFunc(t.job.written.variables, func(v *variable) bool {
			return slices.ContainsFunc(v.writers, func(writer *step) bool {
				return slices.ContainsFunc(s.replayPath, func(other *step) bool { return other.node == writer.node })
			})
		})
		reader, isSegmented := s.reader.(flow.SegmentedReader)
		if !isSegmented || s.replayPath != nil && !writesVariable {
			continue
		}
		previous := t.thread.Enter(s.sub)
		isComplete := reader.ReleaseDeferred()
		t.thread.Enter(previous)
		if !isComplete {
			return false
		}
	}
	return t.awaitReleases(b)
}

// awaitReleases keeps the released segments of all file sources ahead of any segment after the barrier.
func (t *task) awaitReleases(b *barrier) bool {
	if t.fileSourceCount < 2 {
		return true
	}
	if t.releasedID.Swap(b.id) != b.id {
		t.job.wakeTasks()
	}
	return !slices.ContainsFunc(t.job.tasks, func(other *task) bool {
		return other.fileSourceCount > 0 && other.releasedID.Load() < b.id
	})
}
