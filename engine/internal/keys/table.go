package keys

import (
	"math/bits"
	"math/rand/v2"
	"reflect"
	"strings"
	"unsafe"

	"github.com/runnel-go/runnel/engine/internal/column"
)

// A Table gives each key a slot, a small number by which operators index their
// state. Slots are handed out in order of arrival, so they repeat between runs.
type Table struct {
	// Keys holds the key of each slot. It is absent if records have no keys;
	// all of them then share slot 0.
	Keys column.Column

	hasher  *Hasher
	isText  bool
	buckets []bucket // open addressing, at most half full
	shift   uint
	spread  uint64 // random, so that no choice of keys crowds the buckets
	slots   int
	free    []int32
	sweepAt int // the number of keys at which the next sweep is due

	directory directory
	unindexed int // the last so many slots are only in the directory, and in no bucket
}

type bucket struct {
	hash  uint64
	slot  int32 // plus one; 0 is an empty bucket
	short int32 // see shortLength
}

const minSweep = 1024

// NewTable returns a table for keys of type t, which [HasherFor] has accepted,
// or for records without keys if t is nil.
func NewTable(t reflect.Type) *Table {
	table := &Table{spread: rand.Uint64() | 1}
	if t != nil {
		table.Keys = column.New(t, 0)
		table.hasher, _ = HasherFor(t)
		table.isText = table.hasher.only(text, table.Keys)
		table.rebuild(8, nil)
	}
	return table
}

// Slots returns a bound above every slot handed out.
func (t *Table) Slots() int { return t.slots }

// Len returns the number of keys.
func (t *Table) Len() int { return t.slots - len(t.free) }

// Lookup returns, in the memory of slots, the slot of the key at each of the
// given positions. It adds keys that are new.
func (t *Table) Lookup(slots []int32, keys column.Column, hashes []uint64, positions []int32) []int32 {
	slots = column.Resize(slots, len(positions))
	if t.hasher == nil {
		clear(slots)
		t.slots = 1
		return slots
	}
	t.index()
	t.homes(slots, hashes, positions)
	column.Warm(t.buckets, slots)
	switch {
	case t.hasher.exact():
		t.guess(slots, hashes, positions)
	case t.isText:
		t.guessTexts(slots, hashes, positions, column.As[string](keys, len(hashes)))
	default:
		t.guess(slots, hashes, positions)
		t.hasher.confirm(slots, t.Keys, keys, positions)
	}
	for i, slot := range slots {
		if slot < 0 {
			slots[i] = t.search(keys.At(int(positions[i])), hashes[positions[i]])
		}
	}
	return slots
}

// Hash returns the hash of the key in a slot.
func (t *Table) Hash(slot int32) uint64 {
	hash, _ := t.hasher.hash(t.Keys.At(int(slot))) // it has been hashed before
	return hash
}

// home returns the first bucket to try. It is even, so the next lies in the same cache line.
func home(hash, spread uint64, shift uint) int32 { return int32(hash*spread>>(shift&63)) &^ 1 }

func (t *Table) homes(homes []int32, hashes []uint64, positions []int32) {
	spread, shift := t.spread, t.shift
	for i, p := range positions[:len(homes)] {
		homes[i] = home(hashes[p], spread, shift)
	}
}

// likeliest returns the bucket at home if that has the hash, and else the next.
func likeliest(buckets []bucket, home int32, hash uint64) *bucket {
	return &buckets[int(home)+column.OneIf(buckets[home].hash != hash)]
}

// guess replaces each home by the slot with the key's hash that lies there, or by -1.
func (t *Table) guess(homes []int32, hashes []uint64, positions []int32) {
	buckets := t.buckets
	for i, p := range positions[:len(homes)] {
		hash := hashes[p]
		b := likeliest(buckets, homes[i], hash)
		homes[i] = (b.slot - 1) | -int32(column.OneIf(b.hash != hash))
	}
}

// guessTexts is guess that also makes sure of the key.
func (t *Table) guessTexts(homes []int32, hashes []uint64, positions []int32, texts []string) {
	buckets, long := t.buckets, false
	for i, p := range positions[:len(homes)] {
		hash, short := hashes[p], shortLength(texts[p])
		b := likeliest(buckets, homes[i], hash)
		differs := b.hash ^ hash | uint64(b.short^short)
		homes[i] = (b.slot - 1) | -int32(column.OneIf(differs != 0))
		long = long || short == 0
	}
	if !long {
		return
	}
	t.Keys.Warm(homes)
	kept := column.As[string](t.Keys, t.slots)
	for i, p := range positions[:len(homes)] {
		if slot := homes[i]; slot >= 0 && kept[slot] != texts[p] {
			homes[i] = -1
		}
	}
}

// shortLength returns one more than the length of a string that its hash and
// length identify, and 0 for a longer one.
func shortLength(s string) int32 {
	if len(s) > 8 {
		return 0
	}
	return int32(len(s)) + 1
}

// probe returns the key's bucket, or else the empty one where it belongs, and what it should hold there.
func (t *Table) probe(key column.Pointer, hash uint64) (*bucket, bucket) {
	wanted := bucket{hash: hash}
	if t.isText {
		wanted.short = shortLength(*(*string)(key))
	}
	for at := int(home(hash, t.spread, t.shift)); ; at = (at + 1) & (len(t.buckets) - 1) {
		b := &t.buckets[at]
		if b.slot == 0 || b.hash == hash && b.short == wanted.short &&
			(b.short != 0 || t.hasher.exact() || t.hasher.equal(t.Keys.At(int(b.slot-1)), key)) {
			return b, wanted
		}
	}
}

// search returns the slot of one key, which it adds if it is new.
func (t *Table) search(key column.Pointer, hash uint64) int32 {
	b, wanted := t.probe(key, hash)
	if b.slot != 0 {
		return b.slot - 1
	}
	slot := int32(t.slots)
	if n := len(t.free); n > 0 {
		slot, t.free = t.free[n-1], t.free[:n-1]
	} else {
		t.slots++
		t.Keys.Reserve(t.slots)
	}
	if kept := t.Keys.At(int(slot)); t.isText { // a key cut from a long line must not keep the line alive
		*(*string)(kept) = strings.Clone(*(*string)(key))
	} else {
		t.Keys.Type.Assign(kept, key)
	}
	t.fill(b, wanted, slot)
	return slot
}

func (t *Table) fill(empty *bucket, b bucket, slot int32) {
	b.slot = slot + 1
	if *empty = b; 2*(t.Len()-t.unindexed) > len(t.buckets) {
		t.rebuild(2*len(t.buckets), nil)
	}
}

// index gives buckets to the keys that a [Cache] has added.
func (t *Table) index() {
	for t.unindexed > 0 {
		slot := int32(t.slots - t.unindexed)
		t.unindexed--
		empty, b := t.probe(t.Keys.At(int(slot)), t.Hash(slot))
		t.fill(empty, b, slot)
	}
}

func (t *Table) rebuild(size int, dead []bool) {
	column.ReserveMemory(size, unsafe.Sizeof(bucket{}))
	old := t.buckets
	t.buckets, t.shift = make([]bucket, size), uint(64-bits.TrailingZeros(uint(size)))
	for _, b := range old {
		if b.slot == 0 || dead != nil && dead[b.slot-1] {
			continue
		}
		at := int(home(b.hash, t.spread, t.shift))
		for t.buckets[at].slot != 0 {
			at = (at + 1) & (size - 1)
		}
		t.buckets[at] = b
	}
}

// Crowded reports whether the keys have doubled since the last sweep. Sweeping
// only then costs constant time per key and keeps dead keys to about half.
// A sweep visits free slots too, so a table that has shrunk waits until it is half full.
func (t *Table) Crowded() bool { return t.Len() >= max(minSweep, t.sweepAt) }

// Sweep frees the slots for which isDead is true. The caller must hold no slot
// that it means to use, and leaves a dead slot's state zero for the next key.
func (t *Table) Sweep(isDead func(slot int32) bool) {
	if t.hasher == nil {
		return
	}
	t.index()
	dead := make([]bool, t.slots)
	for _, slot := range t.free {
		dead[slot] = true
	}
	before := len(t.free)
	for slot := range int32(t.slots) {
		if !dead[slot] && isDead(slot) {
			dead[slot] = true
			t.free = append(t.free, slot)
			t.Keys.Type.Zero(t.Keys.At(int(slot)))
		}
	}
	if len(t.free) > before {
		t.rebuild(len(t.buckets), dead)
		t.directory.reset()
	}
	t.sweepAt = max(2*t.Len(), t.slots/2)
}

// Reset forgets all keys. It keeps its memory unless that was mostly unused.
func (t *Table) Reset() {
	if t.hasher != nil {
		t.Keys.Clear(t.slots)
		if len(t.buckets) > 16*(t.slots-t.unindexed+4) {
			t.buckets = nil
			t.rebuild(8, nil)
		}
		clear(t.buckets)
	}
	t.directory.reset()
	t.slots, t.free, t.sweepAt, t.unindexed = 0, t.free[:0], 0, 0
}
