package window

import (
	"slices"

	"github.com/runnel-go/runnel/engine/internal/btree"
	"github.com/runnel-go/runnel/engine/internal/column"
	"github.com/runnel-go/runnel/engine/internal/flow"
)

// paneLists holds the panes of each key, in order of start. Most keys have one
// or two, which lie in a flat table where they take a single cache miss.
// Its methods read starts from panes, which is indexed by id.
type paneLists struct {
	heads []paneList          // by slot
	long  []btree.Tree[int32] // by slot, for those that have more; keyed by start
}

type paneList struct {
	last, len int32 // last is an id plus one
	short     [maxShortPanes]int32
}

const maxShortPanes = 2

func (l *paneLists) reserve(slots int) { l.heads = column.Resize(l.heads, slots) }

// last returns a slot's last pane, or noPane.
func (l *paneLists) last(slot int32) int32 { return l.heads[slot].last - 1 }

// of returns a slot's panes, which the caller must not change.
func (l *paneLists) of(slot int32) []int32 {
	h := &l.heads[slot]
	if h.len <= maxShortPanes {
		return h.short[:h.len]
	}
	ids := make([]int32, 0, h.len)
	for entry := range l.long[slot].After(flow.MinTime) {
		ids = append(ids, entry.Value)
	}
	return ids
}

// findLatest returns a slot's last pane that starts at t or earlier, or noPane.
func (l *paneLists) findLatest(panes []pane, slot int32, t int64) int32 {
	h := &l.heads[slot]
	if h.len > maxShortPanes {
		entry, ok := l.long[slot].Floor(t)
		if !ok {
			return noPane
		}
		return entry.Value
	}
	for _, id := range slices.Backward(h.short[:h.len]) {
		if panes[id].Start <= t {
			return id
		}
	}
	return noPane
}

func (l *paneLists) insert(panes []pane, id int32) {
	start, slot := panes[id].Start, panes[id].slot
	h := &l.heads[slot]
	if h.len == 0 || panes[h.last-1].Start < start {
		h.last = id + 1
	}
	h.len++
	switch {
	case h.len <= maxShortPanes && h.last-1 == id:
		h.short[h.len-1] = id
	case h.len <= maxShortPanes:
		h.short = [maxShortPanes]int32{id, h.short[0]}
	default:
		if h.len == maxShortPanes+1 {
			l.long = column.Resize(l.long, len(l.heads))
			for _, other := range h.short {
				l.long[slot].Insert(panes[other].Start, other)
			}
		}
		l.long[slot].Insert(start, id)
	}
}

func (l *paneLists) remove(panes []pane, id int32) {
	slot := panes[id].slot
	h := &l.heads[slot]
	h.len--
	switch {
	case h.len >= maxShortPanes:
		tree := &l.long[slot]
		tree.Delete(panes[id].Start)
		for i := 0; h.len == maxShortPanes && tree.Len() > 0; i++ {
			h.short[i] = tree.First().Value
			tree.DeleteFirst()
		}
	case h.short[0] == id:
		h.short[0] = h.short[1]
	}
	if h.last-1 == id {
		h.last = l.findLatest(panes, slot, flow.MaxTime) + 1
	}
}
