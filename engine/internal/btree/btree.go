// Package btree keeps one key's timers, windows or buffered records in order of time.
package btree

import (
	"iter"
	"slices"
)

// A Tree is a B+ tree of entries, ordered by key and then by insertion. The zero
// Tree is empty, and a small one is a single slice. Nodes are removed when they
// are empty and never merged.
type Tree[V any] struct {
	entries []Entry[V] // of a leaf
	branch  *branch[V] // nil for a leaf
}

// An Entry is a value with its key.
type Entry[V any] struct {
	Value V
	Key   int64
}

type branch[V any] struct {
	children []Entry[Tree[V]] // each is keyed by its smallest key, and is not empty
	count    int              // of the entries in all leaves below
}

// maxNodeSize bounds the entries that one change moves at each level.
const maxNodeSize = 64

// New returns an empty tree whose first entries lie next to it, and so cost no second cache miss.
func New[V any]() *Tree[V] {
	block := new(struct {
		tree    Tree[V]
		entries [6]Entry[V]
	})
	block.tree.entries = block.entries[:0]
	return &block.tree
}

// Len returns the number of entries.
func (t *Tree[V]) Len() int {
	if t.branch != nil {
		return t.branch.count
	}
	return len(t.entries)
}

// countUpTo returns how many entries have a key of at most key. It tries the
// ends first, since times mostly come and go in order.
func countUpTo[V any](entries []Entry[V], key int64) int {
	hi := len(entries) - 1
	switch {
	case hi < 0 || entries[hi].Key <= key:
		return hi + 1
	case entries[0].Key > key:
		return 0
	case entries[1].Key > key:
		return 1
	}
	lo := 2
	for lo < hi {
		mid := (lo + hi) / 2
		if entries[mid].Key <= key {
			lo = mid + 1
		} else {
			hi = mid
		}
	}
	return lo
}

// Floor returns the last entry whose key is at most key.
func (t *Tree[V]) Floor(key int64) (entry Entry[V], ok bool) {
	for t.branch != nil {
		children := t.branch.children
		t = &children[max(countUpTo(children, key), 1)-1].Value
	}
	n := countUpTo(t.entries, key)
	if n == 0 {
		return entry, false
	}
	return t.entries[n-1], true
}

// First returns the first entry. The tree must not be empty.
func (t *Tree[V]) First() Entry[V] {
	for t.branch != nil {
		t = &t.branch.children[0].Value
	}
	return t.entries[0]
}

// After yields the entries whose keys are greater than key, in order. The tree must not change meanwhile.
func (t *Tree[V]) After(key int64) iter.Seq[Entry[V]] {
	return func(yield func(Entry[V]) bool) { t.visitAfter(key, yield) }
}

func (t *Tree[V]) visitAfter(key int64, yield func(Entry[V]) bool) bool {
	if t.branch == nil {
		for _, entry := range t.entries[countUpTo(t.entries, key):] {
			if !yield(entry) {
				return false
			}
		}
		return true
	}
	children := t.branch.children
	for i := max(countUpTo(children, key), 1) - 1; i < len(children); i++ {
		if !children[i].Value.visitAfter(key, yield) {
			return false
		}
	}
	return true
}

// Insert adds an entry after all whose keys are at most key.
func (t *Tree[V]) Insert(key int64, value V) {
	t.insert(Entry[V]{value, key})
	if t.isOverfull() {
		root := &branch[V]{children: []Entry[Tree[V]]{{*t, t.getSmallestKey()}}, count: t.Len()}
		root.splitChild(0)
		*t = Tree[V]{branch: root}
	}
}

func (t *Tree[V]) insert(entry Entry[V]) {
	b := t.branch
	if b == nil {
		t.entries = slices.Insert(t.entries, countUpTo(t.entries, entry.Key), entry)
		return
	}
	i := max(countUpTo(b.children, entry.Key), 1) - 1
	child := &b.children[i]
	child.Value.insert(entry)
	child.Key = min(child.Key, entry.Key)
	b.count++
	if child.Value.isOverfull() {
		b.splitChild(i)
	}
}

func (t *Tree[V]) isOverfull() bool {
	return len(t.entries) == maxNodeSize || t.branch != nil && len(t.branch.children) == maxNodeSize
}

func (t *Tree[V]) getSmallestKey() int64 {
	if t.branch != nil {
		return t.branch.children[0].Key
	}
	return t.entries[0].Key
}

func (b *branch[V]) splitChild(i int) {
	left := &b.children[i].Value
	var right Tree[V]
	if left.branch == nil {
		right.entries = cutUpperHalf(&left.entries)
	} else {
		right.branch = &branch[V]{children: cutUpperHalf(&left.branch.children)}
		for _, child := range right.branch.children {
			right.branch.count += child.Value.Len()
		}
		left.branch.count -= right.branch.count
	}
	b.children = slices.Insert(b.children, i+1, Entry[Tree[V]]{right, right.getSmallestKey()})
}

func cutUpperHalf[V any](entries *[]Entry[V]) []Entry[V] {
	all, half := *entries, len(*entries)/2
	upper := append(make([]Entry[V], 0, maxNodeSize), all[half:]...)
	*entries = slices.Delete(all, half, len(all))
	return upper
}

// Delete removes the last entry with the given key, and reports whether there was one.
func (t *Tree[V]) Delete(key int64) bool {
	if t.branch == nil {
		n := countUpTo(t.entries, key)
		if n == 0 || t.entries[n-1].Key != key {
			return false
		}
		t.deleteEntry(n - 1)
		return true
	}
	i := countUpTo(t.branch.children, key) - 1
	if i < 0 || !t.branch.children[i].Value.Delete(key) {
		return false
	}
	t.repairChild(i)
	return true
}

// DeleteFirst removes the first entry. The tree must not be empty.
func (t *Tree[V]) DeleteFirst() {
	if t.branch == nil {
		t.deleteEntry(0)
		return
	}
	t.branch.children[0].Value.DeleteFirst()
	t.repairChild(0)
}

// fewEntries is how many entries cost less to move than a leaf that creeps away from its memory.
const fewEntries = 16

func (t *Tree[V]) deleteEntry(i int) {
	if i == 0 && len(t.entries) > fewEntries {
		t.entries = t.entries[1:]
		return
	}
	t.entries = slices.Delete(t.entries, i, i+1)
}

// repairChild updates a branch after one entry has been deleted below child i.
func (t *Tree[V]) repairChild(i int) {
	b := t.branch
	b.count--
	child := &b.children[i]
	if child.Value.Len() > 0 {
		child.Key = child.Value.getSmallestKey()
		return
	}
	b.children = slices.Delete(b.children, i, i+1)
	if len(b.children) == 1 {
		*t = b.children[0].Value
	}
}
