package operator

import (
	"errors"

	"github.com/runnel-go/runnel/engine/internal/codec"
	"github.com/runnel-go/runnel/engine/internal/column"
	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/state"
)

// A committingSink is a user's sink with the methods PrepareCommit() C and
// Commit(C). It holds each C from the one call until the other.
type committingSink struct {
	Consumer
	sub             *flow.Subtask
	prepare, commit *flow.Method
	pending         []committable
	migrator        *codec.Migrator
}

type committable struct {
	checkpoint int64
	value      column.Column
}

var _ flow.Committer = (*committingSink)(nil)

func (k *committingSink) Layout() state.Layout {
	return state.Layout{}.With(state.CommittableRole, k.prepare.Out)
}

func (k *committingSink) Save(*state.Saver)    {}
func (k *committingSink) Load(l *state.Loader) { k.migrator = l.Migrator }

func (k *committingSink) Recover(_ string, prepared [][]byte) error {
	if p, c := k.prepare, k.commit; len(p.In) > 0 || p.Out == nil || c == nil || len(c.In) != 1 || c.Out != nil || !k.sub.Identical(c.In[0], p.Out) {
		return errors.New("a sink that commits must have both PrepareCommit() C and Commit(C)")
	}
	if err := codec.Check(k.prepare.Out); err != nil {
		return errors.New("PrepareCommit: " + err.Error())
	}
	for i := k.sub.Index; i < len(prepared); i += k.sub.Parallelism {
		r := k.sub.Job().Codec().NewBlobReader(codec.Blob{Data: prepared[i]}, nil, k.migrator)
		for range r.Uint() {
			value := column.New(k.commit.In[0], 1)
			if r.Column(&value, 1); r.Err() != nil {
				return r.Err()
			}
			k.pending = append(k.pending, committable{value: value})
		}
	}
	return k.Commit(0)
}

func (k *committingSink) Prepare(checkpoint int64) ([]byte, error) {
	v, err := k.prepare.Call()
	if err != nil {
		return nil, err
	}
	value := column.New(k.commit.In[0], 1)
	value.Set(0, v)
	value = column.Over(column.Clone(value.Slice(0, 1))) // the sink may go on to reuse its buffers
	k.pending = append(k.pending, committable{checkpoint, value})
	w := k.sub.Job().Codec().NewWriter()
	w.Uint(uint64(len(k.pending)))
	for _, c := range k.pending {
		w.Column(c.value, 1)
	}
	return w.Data, w.Err()
}

func (k *committingSink) Commit(checkpoint int64) error {
	for ; len(k.pending) > 0 && k.pending[0].checkpoint <= checkpoint; k.pending = k.pending[1:] {
		if _, err := k.commit.Call(k.pending[0].value.Value(0)); err != nil {
			return err
		}
		k.pending[0].value = column.Column{}
	}
	return nil
}
