package keys

import (
	"reflect"

	"github.com/runnel-go/runnel/engine/internal/column"
)

// A Cache serves tables that are all asked for the same keys, as those of one
// window after another are. It numbers a batch's keys once, and each table then
// finds its slots by those numbers. It gives up if keys seldom repeat.
type Cache struct {
	numbering *Table // nil if the cache is off
	records   int    // since the numbering began
	era       int

	keys     column.Column
	hashes   []uint64
	numbers  []int32
	numbered bool
	missed   []int32
}

// A directory is a table's side of a [Cache].
type directory struct {
	slots   []int32 // by number: the slot plus one
	numbers []int32 // those that have a slot there
	era     int
}

const (
	// maxCached bounds the keys in a Cache, and so the size of a directory.
	maxCached = 1 << 16
	// A table gets no directory that has over this many places for each of its keys.
	maxSparseness = 32
)

// NewCache returns a cache for keys of type t. The zero Cache is off.
func NewCache(t reflect.Type) Cache { return Cache{numbering: NewTable(t)} }

// Load makes these the keys that Lookup is about.
func (c *Cache) Load(keys column.Column, hashes []uint64) {
	c.keys, c.hashes, c.numbered = keys, hashes, false
	if c.numbering != nil && c.numbering.Len() > maxCached {
		if c.numbering.Reset(); c.records < 4*maxCached {
			c.numbering = nil
		}
		c.records, c.era = 0, c.era+1
	}
}

// Lookup is [Table.Lookup] for the loaded keys. A table must keep to one cache.
func (c *Cache) Lookup(t *Table, slots, positions []int32) []int32 {
	d := &t.directory
	if c.numbering == nil || c.numbering.Slots() > max(2*len(d.slots), maxSparseness*(t.slots+len(positions))) {
		return t.Lookup(slots, c.keys, c.hashes, positions)
	}
	if !c.numbered {
		c.numbers = c.numbering.Lookup(c.numbers, c.keys, c.hashes, column.Identity(len(c.hashes)))
		c.numbered, c.records = true, c.records+len(c.hashes)
	}
	if d.era != c.era {
		d.era = c.era
		d.reset()
	}
	d.slots, slots = column.Resize(d.slots, max(len(d.slots), c.numbering.Slots())), column.Resize(slots, len(positions))
	byNumber, numbers := d.slots, c.numbers
	var missed int32
	for i, p := range positions[:len(slots)] {
		slot := byNumber[numbers[p]] - 1
		slots[i] = slot
		missed |= slot
	}
	if missed < 0 {
		c.add(t, slots, positions)
	}
	return slots
}

// add fills in the slots that are negative.
func (c *Cache) add(t *Table, slots, positions []int32) {
	c.missed = column.Resize(c.missed, len(slots))
	missed, n := c.missed, 0
	for i, slot := range slots {
		missed[n] = int32(i)
		n += column.OneIf(slot < 0)
	}
	// If the directory has all the table's keys, any other is new, and nothing need be searched.
	d := &t.directory
	complete := len(d.numbers) == t.slots
	if !complete {
		t.index()
	}
	for _, i := range missed[:n] {
		p := positions[i]
		number := c.numbers[p]
		if d.slots[number] == 0 {
			if d.numbers = append(d.numbers, number); complete {
				d.slots[number] = int32(len(d.numbers))
			} else {
				d.slots[number] = t.search(c.keys.At(int(p)), c.hashes[p]) + 1
			}
		}
		slots[i] = d.slots[number] - 1
	}
	if complete {
		added := d.numbers[t.slots:]
		t.Keys.Gather(t.slots, c.numbering.Keys, added)
		t.slots, t.unindexed = t.slots+len(added), t.unindexed+len(added)
	}
}

func (d *directory) reset() {
	for _, number := range d.numbers {
		d.slots[number] = 0
	}
	d.numbers = d.numbers[:0]
}
