package operator

import (
	"errors"
	"reflect"

	"github.com/runnel-go/runnel/engine/internal/column"
	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/keys"
	"github.com/runnel-go/runnel/engine/internal/udf"
)

// ErrNoTimestamp is the failure of an event-time operator that meets a record without one.
var ErrNoTimestamp = errors.New("it has no usable timestamp; call AssignTimestampsAndWatermarks before this operator")

// IntervalJoin pairs records of one key for which right.time - left.time lies
// between Lower and Upper, both included.
type IntervalJoin struct {
	Key          reflect.Type
	Elems        [2]reflect.Type
	Lower, Upper int64
	Func         *udf.Func
}

// New implements [flow.Spec].
func (spec IntervalJoin) New(s *flow.Subtask) flow.Operator {
	j := &intervalJoin{sub: s, table: keys.NewTable(spec.Key), pairs: NewPairs(s, spec.Func), watermark: flow.MinTime}
	j.sides[0] = joinSide{values: column.New(spec.Elems[0], 0), lower: spec.Lower, upper: spec.Upper}
	j.sides[1] = joinSide{values: column.New(spec.Elems[1], 0), lower: -spec.Upper, upper: -spec.Lower}
	if s.Watcher != nil {
		j.pairs.Origins = new(Origins)
	}
	return j
}

// An intervalJoin needs no timers. A key drops its expired records when it
// needs the room, and a sweep finds the keys that are no longer used.
type intervalJoin struct {
	stateless
	sub       *flow.Subtask
	table     *keys.Table
	sides     [2]joinSide
	pairs     *Pairs
	watermark int64
	swept     int // records held after the last sweep

	slots, cells []int32
	matches      []buffered
}

func (j *intervalJoin) Process(input int, b *flow.Batch) {
	if b.Len > 0 {
		j.store(input, b)
	}
	for i, marks := 0, b.Marks; ; i++ {
		for ; len(marks) > 0 && int(marks[0].Pos) == i; marks = marks[1:] {
			j.watermark = marks[0].Time
			j.pairs.Mark(marks[0])
		}
		if i == b.Len {
			break
		}
		switch t := b.Time(i); {
		case t < -MaxTimestamp || t > MaxTimestamp:
			j.sub.FailAt(b, i, ErrNoTimestamp)
		case t < j.watermark:
			j.sub.DropLate(b, i, j.watermark)
		default:
			j.join(input, j.slots[i], j.cells[i], t)
		}
	}
	j.flush()
}

// store finds the slot of each record, and copies it to a cell.
func (j *intervalJoin) store(input int, b *flow.Batch) {
	j.sweepIfGrown()
	j.slots = j.table.Lookup(j.slots, b.Keys, b.Hashes, column.Identity(b.Len))
	j.reserveKeys()
	side := &j.sides[input]
	j.cells = column.Resize(j.cells, b.Len)
	for i := range j.cells {
		j.cells[i] = side.claim(b.Time(i), j.watermark)
	}
	side.values.Scatter(j.cells, b.Values, column.Identity(b.Len))
	j.sides[0].warm(j.slots)
	j.sides[1].warm(j.slots)
	if j.pairs.Origins != nil {
		j.pairs.Origins.Store(input, j.cells[0], j.sub.Watcher.InHand())
	}
}

func (j *intervalJoin) reserveKeys() {
	for input := range j.sides {
		j.sides[input].buffers = column.Resize(j.sides[input].buffers, j.table.Slots())
	}
}

func (j *intervalJoin) join(input int, slot, cell int32, t int64) {
	own, other := &j.sides[input], &j.sides[1-input]
	j.matches = other.appendMatches(j.matches[:0], slot, t+own.lower, t+own.upper, j.watermark)
	for _, r := range j.matches {
		if j.pairs.Add(slot, max(t, r.time), j.watermark); input == 0 {
			j.pairs.Pair(cell, r.cell)
		} else {
			j.pairs.Pair(r.cell, cell)
		}
		if j.pairs.Len >= j.sub.Job().BatchSize {
			j.flush()
		}
	}
	own.add(slot, buffered{t, cell, own.expiry(t) == j.watermark}, j.watermark)
}

func (j *intervalJoin) flush() { j.pairs.Flush(j.table.Keys, j.sides[0].values, j.sides[1].values) }

func (j *intervalJoin) sweepIfGrown() {
	left, right := &j.sides[0], &j.sides[1]
	if !j.table.Crowded() && left.spilled+right.spilled < 2*(j.swept+j.table.Slots())+1024 {
		return
	}
	j.swept, left.spilled, right.spilled = 0, 0, 0
	j.table.Sweep(func(slot int32) bool {
		held := left.prune(slot, j.watermark) + right.prune(slot, j.watermark)
		j.swept += held
		return held == 0
	})
}
