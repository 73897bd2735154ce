// Package state saves and restores what one subtask remembers: its operator's
// state, its rich functions', its accumulators and its counts. It knows nothing
// of when that happens or where the bytes go.
package state

import (
	"cmp"
	"container/heap"
	"errors"
	"iter"
	"reflect"

	"github.com/runnel-go/runnel/engine/internal/codec"
	"github.com/runnel-go/runnel/engine/internal/column"
	"github.com/runnel-go/runnel/engine/internal/keys"
)

// A Stateful operator can be saved between two batches. Neither method calls user code.
type Stateful interface {
	Layout() Layout
	Save(s *Saver)
	// Load comes before the first batch, once the subtask has its watermark back.
	Load(l *Loader)
}

// unkeyed stands in for the key group of records that have no keys.
const unkeyed = keys.Groups

// A Saver takes an operator's state as a series of entries, each about one key.
// Entries go to their key's group, and are numbered so that their order, on
// which the order of results depends, can be put together again.
type Saver struct {
	// Own takes what belongs to the subtask and to no key.
	Own *codec.Writer

	codec   *codec.Codec
	out     codec.ChunkWriter
	groups  [keys.Groups + 1]*codec.Writer
	entries uint64
	key     *codec.Form
}

// Entry starts an entry about the key in a slot.
func (s *Saver) Entry(table *keys.Table, slot int32) *codec.Writer {
	group := unkeyed
	if table.Keys.Type != nil {
		group = keys.Group(table.Hash(slot))
	}
	if s.groups[group] == nil {
		s.groups[group] = s.codec.NewStreamWriter(s.out)
	}
	w := s.groups[group]
	w.FlushIfFull()
	s.entries++
	if w.Uint(s.entries); group != unkeyed {
		if s.key == nil {
			s.key = codec.For(table.Keys.Type.Reflect)
		}
		w.Value(s.key, table.Keys.At(int(slot)))
	}
	return w
}

// A Loader hands an operator its share of what a [Saver] took.
type Loader struct {
	// Own has what each earlier subtask wrote to [Saver.Own], or only this
	// subtask's if the job is laid out as before.
	Own []*codec.Reader
	// Migrator is for readers that the operator makes itself, of types in its [Layout].
	Migrator *codec.Migrator

	groups             []*codec.Reader
	index, parallelism int // of the subtask
}

// An Entry reads what was written after one call of [Saver.Entry].
type Entry struct {
	*codec.Reader
	key  column.Column
	hash []uint64
	slot []int32
}

// Slot returns the slot of the entry's key, which it adds to the table if need be.
func (e *Entry) Slot(table *keys.Table) int32 {
	e.slot = table.Lookup(e.slot, e.key, e.hash, column.Identity(1))
	return e.slot[0]
}

var errKeyGroupChanged = errors.New("a saved key now belongs to another key group, because the type in its interface has changed")

// Entries yields the entries, whose keys are of the given type or absent. Those
// of one earlier subtask come in the order in which it wrote them.
func (l *Loader) Entries(key reflect.Type) iter.Seq[*Entry] {
	return func(yield func(*Entry) bool) {
		e := &Entry{hash: make([]uint64, 1)}
		var hasher *keys.Hasher
		var keyForm *codec.Form
		if key != nil {
			e.key, keyForm = column.New(key, 1), codec.For(key)
			hasher, _ = keys.HasherFor(key) // KeyBy has accepted the type
		}
		var next heads
		for _, r := range l.groups {
			heap.Push(&next, head{r.Uint(), r})
		}
		for len(next) > 0 {
			if e.Reader = next[0].Reader; key != nil {
				e.ValueAs(keyForm, e.key.At(0))
				e.Fail(hasher.Hash(e.hash, e.key))
				if keys.Subtask(keys.Group(e.hash[0]), l.parallelism) != l.index {
					e.Fail(errKeyGroupChanged)
				}
			}
			if e.Err() != nil || !yield(e) || e.Err() != nil {
				return
			}
			if e.More() {
				next[0].number = e.Uint()
				heap.Fix(&next, 0)
			} else {
				heap.Pop(&next)
			}
		}
	}
}

func (l *Loader) err() (err error) {
	for _, r := range append(l.groups, l.Own...) {
		err = cmp.Or(err, r.Err())
	}
	return err
}

// A head is a group's next entry.
type head struct {
	number uint64
	*codec.Reader
}

type heads []head

func (h heads) Len() int           { return len(h) }
func (h heads) Less(i, j int) bool { return h[i].number < h[j].number }
func (h heads) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *heads) Push(v any)        { *h = append(*h, v.(head)) }
func (h *heads) Pop() any {
	*h = (*h)[:len(*h)-1]
	return nil
}
