// Package window holds the operators that group records into windows.
//
// Two operators decide which records a window gets and when it fires: a fast one
// for windows on a fixed grid that fire once, and a general one that follows
// Flink's rules for sessions, triggers, evictors and lateness. A store decides
// what a window keeps of its records and what it emits.
package window

import (
	"fmt"
	"reflect"
	"time"

	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/operator"
	"github.com/runnel-go/runnel/engine/internal/udf"
)

// A Spec describes a window operator.
type Spec struct {
	Key      reflect.Type   // nil if the records have no keys
	Elems    []reflect.Type // of each input
	Assigner Assigner
	Trigger  Trigger
	Evictor  *Evictor
	Lateness int64
	LateSide string
	Function Function
}

// A Function says what a window makes of its records. One of the first four is set.
type Function struct {
	Reduce  *udf.Func // func(a, b T) T
	Add     *udf.Func // func(acc *A, v T)
	Process *udf.Func // takes the records of each input, as a slice or an iterator
	Join    *udf.Func // takes each pair of a left and a right record

	Result *udf.Func // for Reduce and Add; may be nil
	Merge  *udf.Func // for Add
}

// A Layout is a way to lay windows over time.
type Layout uint8

// The layouts.
const (
	Grid      Layout = iota + 1 // tumbling and sliding
	Sessions                    // Size is the gap
	Global                      // one window that never ends
	Partition                   // one window that fires when input ends
)

// An Assigner says which windows a record belongs to.
type Assigner struct {
	Layout              Layout
	Clock               flow.Clock
	Size, Slide, Offset int64
}

// HasTime reports whether its windows begin and end at points in time.
func (a Assigner) HasTime() bool { return a.Layout == Grid || a.Layout == Sessions }

// NeedsTimestamps reports whether it goes by event time.
func (a Assigner) NeedsTimestamps() bool { return a.HasTime() && a.Clock == flow.EventTime }

// lastStart returns the start of the latest grid window that begins by t.
func (a Assigner) lastStart(t int64) int64 {
	into := (t - a.Offset) % a.Slide
	if into < 0 {
		into += a.Slide
	}
	return t - into
}

func (a Assigner) String() string {
	ms := func(n int64) time.Duration { return time.Duration(n) * time.Millisecond }
	clock := [...]string{"event time", "processing time"}[a.Clock]
	switch {
	case a.Layout == Global:
		return "global window"
	case a.Layout == Partition:
		return "full partition"
	case a.Layout == Sessions:
		return fmt.Sprintf("sessions with gap %v, %s", ms(a.Size), clock)
	case a.Size == a.Slide:
		return fmt.Sprintf("tumbling %v, %s", ms(a.Size), clock)
	}
	return fmt.Sprintf("sliding %v every %v, %s", ms(a.Size), ms(a.Slide), clock)
}

// New implements [flow.Spec].
func (spec Spec) New(s *flow.Subtask) flow.Operator {
	if spec.Trigger.Rule == Default && spec.Assigner.HasTime() {
		spec.Trigger.Rule, spec.Trigger.Clock = AtEnd, spec.Assigner.Clock
	}
	if spec.Assigner.Clock == flow.ProcessingTime {
		spec.Lateness = 0
	}
	if spec.Assigner.Layout == Partition || spec.Assigner.Layout == Grid && spec.firesOnce() {
		return newGrid(&spec, s)
	}
	return newGeneral(&spec, s)
}

// firesOnce reports whether a window fires at its end, with all its records, and is then gone.
func (spec *Spec) firesOnce() bool {
	return spec.Trigger.Rule == AtEnd && spec.Trigger.Clock == spec.Assigner.Clock && spec.Lateness == 0 && spec.Evictor == nil
}

// checkTime fails the job unless record i has a time that a window can hold.
func checkTime(s *flow.Subtask, b *flow.Batch, i int, t int64) {
	if uint64(t+operator.MaxTimestamp) > 2*operator.MaxTimestamp {
		s.FailAt(b, i, operator.ErrNoTimestamp)
	}
}

// refuse deals with a record that no window took. It calls flush before it
// writes to the side output, so that all outputs keep their order.
func (spec *Spec) refuse(s *flow.Subtask, b *flow.Batch, i int, watermark int64, flush func()) {
	if spec.Assigner.Clock != flow.EventTime || b.Time(i)+spec.Lateness > watermark {
		if s.Counts.InGap.Add(1); s.Watcher != nil {
			s.Watcher.Refused(flow.BetweenWindows, watermark)
		}
	} else if side := s.Side(spec.LateSide); side == nil {
		s.DropLate(b, i, watermark)
	} else {
		if flush(); s.Watcher != nil {
			s.Watcher.Refused(flow.Diverted, watermark)
		}
		side.Forward(b, i)
	}
}
