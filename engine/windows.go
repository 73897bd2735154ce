package engine

import (
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/plan"
	"github.com/runnel-go/runnel/engine/internal/udf"
	"github.com/runnel-go/runnel/engine/internal/window"
)

// A WindowedStream is a stream cut into windows, waiting to be told what to make
// of each. A window's results have its last millisecond as their timestamp.
type WindowedStream struct {
	inputs []*DataStream // two for a join
	spec   window.Spec
	detail string
	err    error
}

// Window cuts each key's records into windows.
func (k *KeyedStream) Window(assigner WindowAssigner) *WindowedStream {
	return newCall("Window").windows(assigner, unwrap(k))
}

// WindowAll cuts all records into windows, whatever their keys, in a single subtask.
func (s *DataStream) WindowAll(assigner WindowAssigner) *WindowedStream {
	c := newCall("WindowAll")
	return c.windows(assigner, s.route(c, plan.Forward, nil))
}

// CountWindow fires for every size records of a key. With a slide, it fires at
// every slide records, for the last size.
func (k *KeyedStream) CountWindow(size int, slide ...int) *WindowedStream {
	return newCall("CountWindow").countWindows(unwrap(k), size, slide)
}

// CountWindowAll is CountWindow over all records, in a single subtask.
func (s *DataStream) CountWindowAll(size int, slide ...int) *WindowedStream {
	c := newCall("CountWindowAll")
	return c.countWindows(s.route(c, plan.Forward, nil), size, slide)
}

func (c *call) countWindows(s *DataStream, size int, slides []int) *WindowedStream {
	return c.windows(GlobalWindows(), s).with(c, func(w *WindowedStream) error {
		slide, err := optional("slide", slides, size)
		w.spec.Trigger = window.Trigger{Rule: window.Count, N: int64(slide), Purging: len(slides) == 0}
		if w.detail = fmt.Sprintf("every %d records", slide); len(slides) > 0 {
			w.spec.Evictor = &window.Evictor{Count: int64(size)}
			w.detail = fmt.Sprintf("the last %d %s", size, w.detail)
		}
		return first(err, positive("window size", size), positive("slide", slide))
	})
}

var errNoTimestamps = errors.New("event time needs timestamps, and the stream has none; call AssignTimestampsAndWatermarks first, or use processing time")

func (c *call) windows(assigner WindowAssigner, inputs ...*DataStream) *WindowedStream {
	w := &WindowedStream{inputs: inputs, spec: window.Spec{Assigner: assigner.spec}, detail: assigner.String()}
	w.err = c.extend(func() (*DataStream, error) {
		if assigner.spec.Layout == 0 {
			return nil, errors.New("give an assigner, such as engine.TumblingEventTimeWindows(time.Minute)")
		}
		w.spec.Key = inputs[0].key()
		err := assigner.err
		for _, s := range inputs {
			if w.spec.Elems = append(w.spec.Elems, s.elem); assigner.spec.NeedsTimestamps() && !s.timed() {
				err = first(err, errNoTimestamps)
			}
		}
		return new(DataStream), err
	}, inputs...).err
	return w
}

// with returns a changed copy of w.
func (w *WindowedStream) with(c *call, change func(w *WindowedStream) error) *WindowedStream {
	changed := *w
	if w.err == nil {
		changed.err = c.reject(change(&changed))
	}
	return &changed
}

func (w *WindowedStream) String() string {
	if w.err != nil {
		return "WindowedStream with a mistake: " + w.err.Error()
	}
	return fmt.Sprintf("%s\n     windows (%s), waiting for a function", w.inputs[0].describe("WindowedStream"), w.detail)
}

// AllowedLateness keeps an event-time window for d after its end. Each record
// that comes in that time makes it fire again.
func (w *WindowedStream) AllowedLateness(d time.Duration) *WindowedStream {
	return w.with(newCall("AllowedLateness"), func(w *WindowedStream) (err error) {
		w.spec.Lateness, err = millis("lateness", d, 0)
		return err
	})
}

// SideOutputLateData sends the records that are too late for all their windows
// to a [DataStream.SideOutput] of the windows' results.
func (w *WindowedStream) SideOutputLateData(name string) *WindowedStream {
	return w.with(newCall("SideOutputLateData"), func(w *WindowedStream) error {
		if w.spec.LateSide = name; name == "" {
			return errors.New("the side output needs a name")
		}
		return nil
	})
}

// Trigger replaces the windows' trigger.
func (w *WindowedStream) Trigger(trigger Trigger) *WindowedStream {
	c := newCall("Trigger")
	return w.with(c, func(w *WindowedStream) (err error) {
		w.spec.Trigger, err = c.trigger(trigger, w.spec.Elems[0])
		switch t := w.spec.Trigger; {
		case err != nil:
			return err
		case t.Rule == window.Custom && len(w.inputs) > 1:
			return errors.New("a join can have only the built-in triggers")
		case t.Rule == window.Custom && t.OnMerge == nil && w.spec.Assigner.Layout == window.Sessions:
			return errNoMerge
		case t.Rule == window.Continuous && t.Clock == flow.EventTime && !w.inputs[0].timed():
			return errNoTimestamps
		}
		return nil
	})
}

// Evictor gives the windows an evictor.
func (w *WindowedStream) Evictor(evictor Evictor) *WindowedStream {
	c := newCall("Evictor")
	return w.with(c, func(w *WindowedStream) (err error) {
		w.spec.Evictor, err = c.evictor(evictor, w.spec.Elems[0])
		return err
	})
}

// apply returns the windows' results, which define says how to make.
func (w *WindowedStream) apply(op string, define func(c *call, n *plan.Node, fn *window.Function) error) *DataStream {
	if w.err != nil {
		return w.failed()
	}
	c, spec := newCall(op), w.spec
	return c.derive(func(n *plan.Node) error {
		if err := define(c, n, &spec.Function); err != nil {
			return err
		}
		if n.Detail != "" {
			n.Detail += "; "
		}
		n.Spec, n.Detail = spec, n.Detail+w.detail
		n.Serial = spec.Key == nil && spec.Assigner.Layout != window.Partition
		if n.Timed = spec.Assigner.HasTime() && n.Timed; spec.Assigner.HasTime() {
			n.Results = plan.Windowed
		}
		if spec.LateSide != "" {
			n.Sides = map[string]reflect.Type{spec.LateSide: spec.Elems[0]}
		}
		return nil
	}, w.inputs...)
}

// failed returns a stream that carries w's mistake.
func (w *WindowedStream) failed() *DataStream {
	if s := w.inputs[0]; s != nil && s.env != nil {
		return &DataStream{env: s.env, err: w.err}
	}
	return &DataStream{env: CreateLocalEnvironment(), err: w.err}
}

func (w *WindowedStream) reduce(op string, r reduction, options ...Option) *DataStream {
	return w.apply(op, func(c *call, n *plan.Node, fn *window.Function) error {
		set, err := settle(options, "Result")
		if err != nil {
			return err
		}
		if fn.Reduce, n.Detail, err = r(c, w.spec.Elems[0]); err != nil {
			return err
		}
		n.Field, n.AnySide = n.Detail, fn.Reduce.Context != nil
		return c.result(n, fn, set.result, w.spec.Elems[0])
	})
}

// Reduce combines a window's records, in order of arrival, by a func(a, b T) T.
// Its option is [Result].
func (w *WindowedStream) Reduce(fn Function, options ...Option) *DataStream {
	return w.reduce("Reduce", reducing(fn), options...)
}

// Sum is [KeyedStream.Sum] for each window.
func (w *WindowedStream) Sum(field Selector) *DataStream { return w.reduce("Sum", summing(field)) }

// Min is [KeyedStream.Min] for each window.
func (w *WindowedStream) Min(field Selector) *DataStream {
	return w.reduce("Min", extreme(field, udf.Extreme{}))
}

// Max is [KeyedStream.Max] for each window.
func (w *WindowedStream) Max(field Selector) *DataStream {
	return w.reduce("Max", extreme(field, udf.Extreme{Largest: true}))
}

// MinBy is [KeyedStream.MinBy] for each window.
func (w *WindowedStream) MinBy(field Selector, first ...bool) *DataStream {
	return w.reduce("MinBy", extreme(field, udf.Extreme{Record: true}, first...))
}

// MaxBy is [KeyedStream.MaxBy] for each window.
func (w *WindowedStream) MaxBy(field Selector, first ...bool) *DataStream {
	return w.reduce("MaxBy", extreme(field, udf.Extreme{Record: true, Largest: true}, first...))
}

var (
	addForm    = form{[]string{"Aggregate", "Add"}, 2, nothing, "func(acc *A, v %s)"}
	resultForm = form{[]string{"Result"}, 1, returns | emits, "func(acc %s) R"}
	mergeForm  = form{[]string{"Merge"}, 2, returns | nothing, "func(a, b %s) %s or func(into *%s, from %s)"}
)

// Aggregate adds each record to its window's accumulator, which starts as the
// zero A, by a func(acc *A, v T). It emits the accumulator unless it is given a
// [Result]. Sessions need a [Merge]. A value with an Aggregate or Add method may
// have those two as methods.
func (w *WindowedStream) Aggregate(add Function, options ...Option) *DataStream {
	return w.apply("Aggregate", func(c *call, n *plan.Node, fn *window.Function) error {
		set, err := settle(options, "Result", "Merge")
		if err != nil {
			return err
		}
		if fn.Add, err = addForm.parse(add, w.spec.Elems[0]); err != nil {
			return err
		}
		if fn.Add.In[0].Kind() != reflect.Pointer {
			return addForm.mismatch(fn.Add, w.spec.Elems[0])
		}
		if set.result == nil {
			set.result = method(fn.Add, "Result")
		}
		if set.merge == nil {
			set.merge = method(fn.Add, "Merge")
		}
		acc := fn.Add.In[0].Elem()
		n.AnySide = fn.Add.Context != nil
		if set.merge == nil && w.spec.Assigner.Layout == window.Sessions && w.spec.Evictor == nil {
			err = fmt.Errorf("sessions merge, so their accumulators must too; add engine.Merge(func(a, b %[1]s) %[1]s {…})", udf.TypeName(acc))
		}
		return first(c.takes(fn.Add.In[1], w.spec.Elems[0]), err, c.merge(fn, set.merge, acc), c.result(n, fn, set.result, acc))
	})
}

// isOrPointsTo reports whether a parameter is an A or a *A.
func (c *call) isOrPointsTo(param, acc reflect.Type) bool {
	return c.identical(param, acc) || param.Kind() == reflect.Pointer && c.identical(param.Elem(), acc)
}

func (c *call) result(n *plan.Node, fn *window.Function, result Function, acc reflect.Type) (err error) {
	if result == nil {
		n.Elem = acc
		return nil
	}
	if fn.Result, err = resultForm.parse(result, acc); err == nil && !c.isOrPointsTo(fn.Result.In[0], acc) {
		err = resultForm.mismatch(fn.Result, acc)
	}
	if err != nil {
		return fmt.Errorf("Result: %w", err)
	}
	return c.feeds(n, fn.Result)
}

func (c *call) merge(fn *window.Function, merge Function, acc reflect.Type) (err error) {
	if merge == nil {
		return nil
	}
	if fn.Merge, err = mergeForm.parse(merge, acc); err == nil {
		m := fn.Merge
		delivers := c.identical(m.Out, acc) || m.Out == nil && !c.identical(m.In[0], acc)
		if !delivers || !c.isOrPointsTo(m.In[0], acc) || !c.isOrPointsTo(m.In[1], acc) {
			err = mergeForm.mismatch(m, acc)
		}
	}
	if err != nil {
		return fmt.Errorf("Merge: %w", err)
	}
	return nil
}

// Process calls a func(ctx Context, values []T, emit func(U)) with all the
// records of a window, in order of arrival.
func (w *WindowedStream) Process(fn Function) *DataStream {
	return w.process("Process", form{[]string{"Process"}, 1, emits | returns, "func(ctx engine.Context, values []%s, emit func(U))"}, fn)
}

// process applies a function that takes each input's records as a slice or an iterator.
func (w *WindowedStream) process(op string, f form, given Function) *DataStream {
	return w.apply(op, func(c *call, n *plan.Node, fn *window.Function) (err error) {
		if fn.Process, err = f.parse(given, w.spec.Elems...); err != nil {
			return err
		}
		for i, elem := range w.spec.Elems {
			param := yields(fn.Process.In[i])
			if fn.Process.In[i].Kind() == reflect.Slice {
				param = fn.Process.In[i].Elem()
			}
			if param == nil {
				return f.mismatch(fn.Process, w.spec.Elems...)
			}
			if err := c.takesExactly(param, elem); err != nil {
				return err
			}
		}
		return c.feeds(n, fn.Process)
	})
}
