package engine

import (
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/runnel-go/runnel/engine/internal/operator"
	"github.com/runnel-go/runnel/engine/internal/plan"
	"github.com/runnel-go/runnel/engine/internal/udf"
)

var (
	mapForm     = form{[]string{"Map"}, 1, returns, "func(%s) U"}
	filterForm  = form{[]string{"Filter"}, 1, returns, "func(%s) bool"}
	flatMapForm = form{[]string{"FlatMap"}, 1, emits, "func(v %s, emit func(U))"}
)

// Map replaces each record by the result of a func(T) U, which keeps its timestamp.
func (s *DataStream) Map(fn Function) *DataStream { return newCall("Map").mapping([]Function{fn}, s) }

func (c *call) mapping(fns []Function, inputs ...*DataStream) *DataStream {
	return c.derive(func(n *plan.Node) error {
		funcs, err := c.perInput(n, mapForm, fns, inputs)
		n.Spec, n.Results = operator.Map{Funcs: funcs}, plan.Inherited
		return err
	}, inputs...)
}

// FlatMap calls a func(v T, emit func(U)) for each record. What it emits gets
// that record's timestamp.
func (s *DataStream) FlatMap(fn Function) *DataStream {
	return newCall("FlatMap").flatMapping([]Function{fn}, s)
}

func (c *call) flatMapping(fns []Function, inputs ...*DataStream) *DataStream {
	return c.derive(func(n *plan.Node) error {
		funcs, err := c.perInput(n, flatMapForm, fns, inputs)
		spec := operator.Process{Elem: n.Elem}
		for _, fn := range funcs {
			spec.Inputs = append(spec.Inputs, operator.Step{Func: fn})
		}
		n.Spec = spec
		return err
	}, inputs...)
}

// perInput checks a function for each input, and gives n the type of their results.
func (c *call) perInput(n *plan.Node, f form, fns []Function, inputs []*DataStream) (funcs []*udf.Func, err error) {
	if fns, err = c.spread(fns, len(inputs)); err != nil {
		return nil, err
	}
	for i, s := range inputs {
		fn, err := c.function(f, fns[i], s.elem)
		if err != nil {
			return nil, err
		}
		if err := c.feeds(n, fn); err != nil {
			return nil, err
		}
		funcs = append(funcs, fn)
	}
	return funcs, nil
}

// spread returns a function for each input. For two inputs they may be the
// methods of one value, such as Map1 and Map2.
func (c *call) spread(fns []Function, inputs int) ([]Function, error) {
	if len(fns) == inputs {
		return fns, nil
	}
	if len(fns) == 1 {
		if fn, err := udf.Parse(fns[0], contextType, c.op+"1"); err == nil && method(fn, c.op+"2") != nil {
			return []Function{method(fn, c.op+"1"), method(fn, c.op+"2")}, nil
		}
	}
	return nil, fmt.Errorf("give a function for each of the two streams, or one value with the methods %[1]s1 and %[1]s2", c.op)
}

// feeds makes fn one of the functions that produce n's records.
func (c *call) feeds(n *plan.Node, fn *udf.Func) error {
	if n.AnySide = n.AnySide || fn.Context != nil; n.Elem == nil {
		n.Elem = produces(fn)
	}
	if !c.identical(n.Elem, produces(fn)) {
		a, b := contrast(n.Elem, produces(fn))
		return fmt.Errorf("one function produces %s and another produces %s; they must agree", a, b)
	}
	return nil
}

// Filter keeps the records for which a func(T) bool is true.
func (s *DataStream) Filter(fn Function) *DataStream {
	c := newCall("Filter")
	return c.derive(func(n *plan.Node) error {
		keep, err := c.function(filterForm, fn, s.elem)
		if err != nil {
			return err
		}
		if keep.Out.Kind() != reflect.Bool {
			return filterForm.mismatch(keep, s.elem)
		}
		n.Spec, n.Elem, n.Results, n.AnySide = operator.Filter{Func: keep}, s.elem, plan.Inherited, keep.Context != nil
		return nil
	}, s)
}

// A WatermarkStrategy says where a record's event time is and how far out of
// order records may come.
type WatermarkStrategy struct {
	timestamp Selector
	delay     time.Duration
	idleness  *time.Duration
}

// MonotonousTimestamps is the strategy for records that come in order of time.
// The selector gives a time.Time, or an int64 of milliseconds since 1970.
func MonotonousTimestamps(timestamp Selector) WatermarkStrategy {
	return WatermarkStrategy{timestamp: timestamp}
}

// BoundedOutOfOrderness is the strategy for records that come at most d behind
// the latest one so far.
func BoundedOutOfOrderness(d time.Duration, timestamp Selector) WatermarkStrategy {
	return WatermarkStrategy{timestamp: timestamp, delay: d}
}

// WithIdleness keeps a subtask that has had no record for d from holding back
// the watermark of the operators after it.
func (w WatermarkStrategy) WithIdleness(d time.Duration) WatermarkStrategy {
	w.idleness = &d
	return w
}

// AssignTimestampsAndWatermarks gives records their event time, and replaces
// the stream's watermarks by the strategy's.
func (s *DataStream) AssignTimestampsAndWatermarks(strategy WatermarkStrategy) *DataStream {
	c := newCall("AssignTimestampsAndWatermarks")
	return c.derive(func(n *plan.Node) (err error) {
		if strategy.timestamp == nil {
			return errors.New(`the strategy has no timestamp selector; use one such as engine.MonotonousTimestamps("Time")`)
		}
		var spec operator.Watermarks
		if spec.Timestamp, n.Detail, err = c.timestampSelector(strategy.timestamp, s.elem); err != nil {
			return err
		}
		if spec.Delay, err = millis("out-of-orderness", strategy.delay, 0); spec.Delay > 0 {
			n.Detail += fmt.Sprintf(", up to %v out of order", strategy.delay)
		}
		if strategy.idleness != nil && err == nil {
			spec.Idleness, err = millis("idleness", *strategy.idleness, 1)
		}
		n.Spec, n.Elem, n.Results = spec, s.elem, plan.Inherited
		n.Timed, n.Watermarks, n.Follows = true, true, true
		return err
	}, s)
}

func (c *call) timestampSelector(s Selector, elem reflect.Type) (*udf.Func, string, error) {
	fn, name, err := c.selector(s, elem)
	if err != nil {
		return nil, "", err
	}
	t := fn.Out
	if isInt64 := t.Size() == 8 && (t.Kind() == reflect.Int64 || t.Kind() == reflect.Int); !isInt64 && t != timeType {
		return nil, "", fmt.Errorf("the timestamp is %s, but it must be a time.Time or an int64 of milliseconds since 1970", udf.TypeName(t))
	}
	return fn, name, nil
}
