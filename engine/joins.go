package engine

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"time"

	"github.com/runnel-go/runnel/engine/internal/operator"
	"github.com/runnel-go/runnel/engine/internal/plan"
	"github.com/runnel-go/runnel/engine/internal/window"
)

// JoinedStreams are two streams on their way to a window join:
//
//	a.Join(b).Where(keyOfA).EqualTo(keyOfB).Window(assigner).Apply(fn)
type JoinedStreams struct {
	left, right *DataStream
	grouped     bool
}

// Join pairs each record with each of other's that has the same key and window.
func (s *DataStream) Join(other Stream) *JoinedStreams {
	return &JoinedStreams{s, unwrap(other), false}
}

// CoGroup is Join whose function gets all of a key's records in a window at
// once, even if one side has none.
func (s *DataStream) CoGroup(other Stream) *JoinedStreams {
	return &JoinedStreams{s, unwrap(other), true}
}

// Where selects the key of the first stream.
func (j *JoinedStreams) Where(key Selector) *JoinedStreams {
	return &JoinedStreams{j.left.keyBy(newCall("Where"), key).DataStream, j.right, j.grouped}
}

// EqualTo selects the key of the second stream.
func (j *JoinedStreams) EqualTo(key Selector) *JoinedStreams {
	return &JoinedStreams{j.left, j.right.keyBy(newCall("EqualTo"), key).DataStream, j.grouped}
}

// Window says in which windows records meet.
func (j *JoinedStreams) Window(assigner WindowAssigner) *JoinedWindows {
	c := newCall("Window")
	return &JoinedWindows{c.windows(assigner, j.left, j.right).with(c, func(*WindowedStream) error {
		if j.left.key() == nil || j.right.key() == nil {
			return errors.New("the join has no keys; call Where and EqualTo first")
		}
		return c.sameKeys(j.left.key(), j.right.key())
	}), j.grouped}
}

func (j *JoinedStreams) String() string {
	return "JoinedStreams: call Where, EqualTo, Window and Apply"
}

// JoinedWindows are the windows of a Join or CoGroup.
type JoinedWindows struct {
	windows *WindowedStream
	grouped bool
}

// AllowedLateness is [WindowedStream.AllowedLateness].
func (j *JoinedWindows) AllowedLateness(d time.Duration) *JoinedWindows {
	return &JoinedWindows{j.windows.AllowedLateness(d), j.grouped}
}

// Trigger replaces the windows' trigger by another built-in one.
func (j *JoinedWindows) Trigger(trigger Trigger) *JoinedWindows {
	return &JoinedWindows{j.windows.Trigger(trigger), j.grouped}
}

func (j *JoinedWindows) String() string { return j.windows.String() }

var (
	joinForm     = form{[]string{"Apply", "Join"}, 2, returns | emits, "func(left %s, right %s) U"}
	coGroupForm  = form{[]string{"Apply", "CoGroup"}, 2, returns | emits, "func(left []%s, right []%s, emit func(U))"}
	intervalForm = form{[]string{"Process"}, 2, returns | emits, "func(left %s, right %s, emit func(U))"}
)

// Apply calls a func(left L, right R) U for each pair of a Join, or a
// func(left []L, right []R) U for each key and window of a CoGroup. Either may
// take an emit func(U) in place of its result.
func (j *JoinedWindows) Apply(fn Function) *DataStream {
	if j.grouped {
		return j.windows.process("CoGroup", coGroupForm, fn)
	}
	return j.windows.apply("Join", func(c *call, n *plan.Node, f *window.Function) (err error) {
		if f.Join, err = c.function(joinForm, fn, j.windows.spec.Elems...); err != nil {
			return err
		}
		return c.feeds(n, f.Join)
	})
}

// An IntervalJoin pairs records of one key whose timestamps are close.
type IntervalJoin struct {
	left, right          *DataStream
	lower, upper         time.Duration
	bounded              bool
	openLower, openUpper bool
}

// IntervalJoin pairs each record with those of other that have the same key and
// a timestamp within [IntervalJoin.Between]. A record behind the watermark is late.
func (k *KeyedStream) IntervalJoin(other *KeyedStream) *IntervalJoin {
	return &IntervalJoin{left: unwrap(k), right: unwrap(other)}
}

// Between sets where the right record's time may lie, from the left one's. Both bounds are included.
func (j *IntervalJoin) Between(lower, upper time.Duration) *IntervalJoin {
	changed := *j
	changed.lower, changed.upper, changed.bounded = lower, upper, true
	return &changed
}

// LowerBoundExclusive leaves out the lower bound.
func (j *IntervalJoin) LowerBoundExclusive() *IntervalJoin {
	changed := *j
	changed.openLower = true
	return &changed
}

// UpperBoundExclusive leaves out the upper bound.
func (j *IntervalJoin) UpperBoundExclusive() *IntervalJoin {
	changed := *j
	changed.openUpper = true
	return &changed
}

func (j *IntervalJoin) String() string { return "IntervalJoin: call Between and Process" }

// Process calls a func(left L, right R, emit func(U)) for each pair. What it
// emits gets the later of their timestamps.
func (j *IntervalJoin) Process(fn Function) *DataStream {
	c := newCall("IntervalJoin")
	return c.derive(func(n *plan.Node) error {
		switch {
		case !j.bounded:
			return errors.New("the join has no bounds; call Between first")
		case j.lower > j.upper:
			return fmt.Errorf("the bounds are %v and %v; the first must not be larger", j.lower, j.upper)
		case !n.Timed:
			return errors.New("both streams need timestamps; call AssignTimestampsAndWatermarks on them first")
		}
		spec := operator.IntervalJoin{Key: j.left.key(), Elems: [2]reflect.Type{j.left.elem, j.right.elem}}
		var errs [3]error
		if spec.Lower, errs[0] = millis("lower bound", j.lower, math.MinInt64); j.openLower {
			spec.Lower++
		}
		if spec.Upper, errs[1] = millis("upper bound", j.upper, math.MinInt64); j.openUpper {
			spec.Upper--
		}
		spec.Func, errs[2] = c.function(intervalForm, fn, spec.Elems[:]...)
		if err := first(c.sameKeys(spec.Key, j.right.key()), first(errs[:]...)); err != nil {
			return err
		}
		n.Spec, n.Detail = spec, fmt.Sprintf("%v to %v", j.lower, j.upper)
		return c.feeds(n, spec.Func)
	}, j.left, j.right)
}
