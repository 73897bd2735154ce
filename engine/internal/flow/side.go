package flow

import (
	"fmt"
	"reflect"

	"github.com/runnel-go/runnel/engine/internal/column"
	"github.com/runnel-go/runnel/engine/internal/udf"
)

// A Side is a side output that someone reads.
type Side struct {
	Name string
	Type reflect.Type
	Out  func(b *Batch)

	sub      *Subtask
	pending  Batch
	accepted reflect.Type // another descriptor known to be of Type
}

// AddSide gives s a side output.
func (s *Subtask) AddSide(name string, t reflect.Type, out func(*Batch)) {
	s.Sides = append(s.Sides, &Side{Name: name, Type: t, Out: out, sub: s, pending: Batch{Values: column.New(t, 0)}})
}

// Side returns the side output of that name, or nil if nobody reads it.
func (s *Subtask) Side(name string) *Side {
	for _, side := range s.Sides {
		if side.Name == name {
			return side
		}
	}
	return nil
}

// Forward sends on record i of b.
func (d *Side) Forward(b *Batch, i int) {
	d.pending.Values.Copy(d.pending.Len, b.Values.From(i), 1)
	d.added(b.Time(i))
}

// write sends on a value that the given call produced.
func (d *Side) write(v any, timestamp int64, call int) {
	s, t := d.sub, reflect.TypeOf(v)
	if t == nil || t != d.accepted && !s.Identical(t, d.Type) {
		s.Fail(fmt.Errorf("the side output %q holds %s, but was given %s", d.Name, udf.TypeName(d.Type), udf.TypeName(t)))
	}
	d.accepted = t
	if s.Parallelism == 1 { // keep the order of emission across all outputs
		if s.collector != nil {
			s.collector.flushBefore(call)
		}
		for _, other := range s.Sides {
			if other != d {
				other.flush(nil)
			}
		}
	}
	p := &d.pending
	p.Values.Reserve(p.Len + 1)
	p.Values.Unbox(p.Len, v)
	p.Values.Unshare(p.Len, p.Len+1)
	d.added(timestamp)
}

func (d *Side) added(timestamp int64) {
	d.pending.Times = append(d.pending.Times, timestamp)
	if d.pending.Len++; d.pending.Len >= d.sub.Job().BatchSize {
		d.flush(nil)
	}
}

// flush sends the pending records and then the marks.
func (d *Side) flush(marks []Mark) {
	for _, m := range marks {
		d.pending.Mark(m)
	}
	if !d.pending.Empty() {
		d.Out(&d.pending)
		d.pending.Reset()
	}
}
