package job

import (
	"reflect"
	"slices"

	"github.com/runnel-go/runnel/engine/internal/checkpoint"
	"github.com/runnel-go/runnel/engine/internal/codec"
	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/plan"
	"github.com/runnel-go/runnel/engine/internal/state"
)

// A step is what a snapshot knows by one ID: a node, or the key selector of an edge.
type step struct {
	checkpoint.Step
	node    *plan.Node // nil for a selector
	members []*member
	edges   []*step // the selectors of its inputs
	absent  bool    // it runs in other processes
	layout  state.Layout

	// These are unset if it starts afresh.
	from       *restore
	saved      []checkpoint.Subtask
	savedState state.Descriptor
}

// A member is one subtask of a step.
type member struct {
	*state.Keeper
	step  *step
	sub   *flow.Subtask
	stage *stage // nil for a selector
}

func (s *step) enrol(t *task, sub *flow.Subtask, st *stage) {
	m := &member{step: s, sub: sub, stage: st}
	s.members, t.members = append(s.members, m), append(t.members, m)
}

func (s *step) parts() (parts []state.Part) {
	for _, saved := range s.saved {
		parts = append(parts, saved.State)
	}
	return parts
}

// finished reports whether all the step's subtasks had finished when it was saved.
func (s *step) finished() bool {
	return s.saved != nil && !slices.ContainsFunc(s.saved, func(saved checkpoint.Subtask) bool { return !saved.State.Finished })
}

func (a *attempt) newCodec() *codec.Codec { return codec.New(a.types()...) }

func (a *attempt) types() []reflect.Type {
	types := slices.Clone(a.Config.Types)
	for _, s := range a.steps {
		types = append(types, s.members[0].sub.Types()...)
		if s.node != nil && s.node.Elem != nil {
			types = append(types, s.node.Elem)
		}
	}
	return types
}

// checkState says why the job's state cannot be saved, as far as that is known before a snapshot.
func (a *attempt) checkState() error {
	for _, s := range a.steps {
		err := s.members[0].Check()
		for _, m := range s.members {
			m.SetOwners(&a.owners)
			if err == nil && a.checkpointed() { // such a job is checked before it runs
				err = m.CheckFields()
			}
		}
		if err != nil {
			return prefixed(s.Label, err)
		}
	}
	if a.checkpointed() {
		a.describeSteps()
	}
	return nil
}

func (st *stage) resume(saved *checkpoint.Subtask) {
	st.finished, st.task.turn = saved.State.Finished, saved.Turn
	st.sub.SetEmitted(saved.Emitted)
	st.sub.Counts.Watermark.Store(saved.Sent)
	for i, c := range st.channels {
		c.watermark = saved.Channels[i]
	}
	if s := st.source; s != nil {
		s.read, s.leg = saved.Read, saved.Read/legLength
		s.holds.Store(saved.Holds)
		copy(s.history[:], saved.History)
	}
}

// save is called between batches, on the task's thread.
func (m *member) save(id int64, taskEnded bool, out codec.ChunkWriter) (saved checkpoint.Subtask, err error) {
	st := m.stage
	saved.State, err = m.Save(id, taskEnded || st != nil && st.ended, out)
	if err != nil || st == nil {
		return saved, prefixed(m.sub.Label, err)
	}
	saved.Turn, saved.Emitted, saved.Sent = st.task.turn, m.sub.Emitted(), m.sub.Counts.Watermark.Load()
	for _, c := range st.channels {
		saved.Channels = append(saved.Channels, c.watermark)
	}
	if s := st.source; s != nil {
		saved.Read, saved.Holds, saved.History = s.read, s.holds.Load(), slices.Clone(s.history[:])
	}
	return saved, nil
}
