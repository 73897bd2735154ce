package keys

import (
	"iter"
	"reflect"

	"github.com/runnel-go/runnel/engine/internal/column"
)

// Select yields the slot of the one key in the column, if the table has it, or
// every slot in use if the column is absent. It adds no key.
func (t *Table) Select(key column.Column) iter.Seq[int32] {
	return func(yield func(int32) bool) {
		if key.Type != nil {
			if slot, ok := t.find(key); ok {
				yield(slot)
			}
			return
		}
		free := make([]bool, t.slots)
		for _, slot := range t.free {
			free[slot] = true
		}
		for slot := range int32(t.slots) {
			if !free[slot] && !yield(slot) {
				return
			}
		}
	}
}

func (t *Table) find(key column.Column) (slot int32, ok bool) {
	if t.hasher == nil {
		return 0, false
	}
	hash := make([]uint64, 1)
	if t.hasher.Hash(hash, key) != nil {
		return 0, false
	}
	t.index()
	b, _ := t.probe(key.At(0), hash[0])
	return b.slot - 1, b.slot != 0
}

// Key returns the key in a slot, which is invalid if records have no keys.
func (t *Table) Key(slot int32) reflect.Value {
	if t.hasher == nil {
		return reflect.Value{}
	}
	return t.Keys.Value(int(slot))
}
