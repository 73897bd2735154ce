package job

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/runnel-go/runnel/engine/internal/checkpoint"
	"github.com/runnel-go/runnel/engine/internal/codec"
	"github.com/runnel-go/runnel/engine/internal/column"
	"github.com/runnel-go/runnel/engine/internal/keys"
	"github.com/runnel-go/runnel/engine/internal/plan"
)

// A Piece is some of the state of a [Part], for a cluster to keep with a [Holder].
// After a restore a part gets back the key groups that it then owns, and the
// other pieces of its holders from all subtasks.
type Piece struct {
	Holder int
	Group  int // negative if it has no key
	Data   []byte
}

// A Holder is what a cluster keeps state under.
type Holder struct {
	Node  *plan.Node // nil for the one that holds the job's layout
	UID   string
	Keyed bool

	steps []*step // the node's, and then the selectors on its outputs
}

// Holders returns one for each of the job's nodes, in their order, and then one
// whose UID any job has. So a job learns of a savepoint that fits none of its nodes.
func (j *Job) Holders() []Holder { return j.current.Load().holders() }

func (a *attempt) holders() (holders []Holder) {
	for _, s := range a.steps {
		if s.node == nil {
			continue
		}
		h, selectors := Holder{Node: s.node, UID: s.ID, steps: []*step{s}}, s.edges
		for _, in := range s.node.Inputs {
			if h.Keyed = h.Keyed || in.Partition == plan.Hash; in.Key != nil {
				from := &holders[slices.Index(a.Nodes, in.From)]
				from.steps, selectors = append(from.steps, selectors[0]), selectors[1:]
			}
		}
		holders = append(holders, h)
	}
	return append(holders, Holder{UID: "layout"})
}

// Save returns the task's state, from its last holder to its first, once the wire has had all that came before.
func (p *Part) Save(id int64) (pieces []Piece, err error) {
	t, index := p.task, p.task.stages[0].sub.Index
	p.flush()
	t.seen = id
	r := t.save(id, false, nil)
	for number, h := range slices.Backward(t.job.holders()) {
		if h.Node != nil && h.steps[0].absent || h.Node == nil && t.job.steps[0].absent {
			continue
		}
		rest := checkpoint.Unkeyed{Index: index, Subtasks: map[string]checkpoint.Subtask{}}
		for i, s := range h.steps {
			saved := r.saved[s.members[index]]
			for group := 0; i == 0 && h.Keyed && group < keys.Groups; group++ {
				if keys.Subtask(group, len(s.members)) == index {
					pieces = append(pieces, Piece{number, group, saved.State.Groups[group].Data})
					delete(saved.State.Groups, group)
				}
			}
			rest.Subtasks[s.ID] = saved
		}
		if index == 0 {
			rest.Steps, rest.RunID = t.job.describeSteps(), t.job.runID
		}
		data, err := rest.Encode()
		r.err = cmp.Or(r.err, err)
		pieces = append(pieces, Piece{number, -1, data})
	}
	return pieces, r.err
}

// assemble returns a snapshot in which only this fragment's steps have state, or nil if there are no pieces.
func (a *attempt) assemble(pieces []Piece, resumed string) (*restore, error) {
	snapshot, saved := new(checkpoint.Snapshot), map[string][]checkpoint.Subtask{}
	for _, piece := range pieces {
		if piece.Group >= 0 {
			continue
		}
		rest, err := checkpoint.DecodeUnkeyed(piece.Data)
		if err != nil {
			return nil, fmt.Errorf("the saved state %w", err)
		}
		if rest.Index == 0 {
			snapshot.Steps, snapshot.RunID, snapshot.Format = rest.Steps, rest.RunID, rest.Format
		}
		for id, subtask := range rest.Subtasks {
			saved[id] = column.Resize(saved[id], max(len(saved[id]), rest.Index+1))
			saved[id][rest.Index] = subtask
		}
	}
	if snapshot.Steps == nil {
		return nil, nil
	}
	holders := a.holders()
	for _, piece := range pieces {
		if subtasks := saved[holders[piece.Holder].UID]; piece.Group >= 0 && len(piece.Data) > 0 {
			part := &subtasks[keys.Subtask(piece.Group, len(subtasks))].State
			if part.Groups == nil {
				part.Groups = map[int]codec.Blob{}
			}
			part.Groups[piece.Group] = codec.Blob{Data: piece.Data}
		}
	}
	for i, step := range snapshot.Steps {
		snapshot.Steps[i].Subtasks = saved[step.ID]
	}
	return &restore{snapshot, cmp.Or(resumed, "that the cluster restored"), resumed == ""}, nil
}
