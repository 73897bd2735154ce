package engine

import (
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/udf"
	"github.com/runnel-go/runnel/engine/internal/window"
)

// A Trigger says when a window fires. It is one of the built-in triggers, or
// the user's own: a func like OnElement, or a value with these methods, of
// which only the first is needed:
//
//	OnElement(ctx Context, state *S, v T) TriggerResult
//	OnEventTime(ctx Context, state *S, at time.Time) TriggerResult
//	OnProcessingTime(ctx Context, state *S, at time.Time) TriggerResult
//	OnMerge(ctx Context, state *S, other S)
//
// Each key's window has its own state and timers. A trigger that needs no state
// leaves out the S parameters. Sessions need OnMerge, which is called when a
// session has grown and lost its timers, once for each session it took in, or
// with a zero S if there was none.
type Trigger interface{}

// A TriggerResult is a trigger's verdict on its window.
type TriggerResult uint8

// The verdicts. To fire is to emit the window's result, and to purge is to empty it.
const (
	Continue     = TriggerResult(window.Continue)
	Fire         = TriggerResult(window.Fire)
	Purge        = TriggerResult(window.Purge)
	FireAndPurge = Fire | Purge
)

type builtinTrigger struct {
	spec window.Trigger
	err  error
}

type purgingTrigger struct{ inner Trigger }

// EventTimeTrigger fires when the watermark passes the window's end, and for
// each record that comes after that. It is the default for event-time windows.
func EventTimeTrigger() Trigger { return builtinTrigger{spec: window.Trigger{Rule: window.AtEnd}} }

// ProcessingTimeTrigger fires when the clock passes the window's end. It is the
// default for processing-time windows.
func ProcessingTimeTrigger() Trigger {
	return builtinTrigger{spec: window.Trigger{Rule: window.AtEnd, Clock: flow.ProcessingTime}}
}

// CountTrigger fires at every nth record of a window, and not at its end.
func CountTrigger(n int) Trigger {
	return builtinTrigger{window.Trigger{Rule: window.Count, N: int64(n)}, positive("count", n)}
}

// ContinuousEventTimeTrigger fires every interval of event time and at the window's end.
func ContinuousEventTimeTrigger(interval time.Duration) Trigger {
	return continuousTrigger(flow.EventTime, interval)
}

// ContinuousProcessingTimeTrigger is [ContinuousEventTimeTrigger] by the clock.
func ContinuousProcessingTimeTrigger(interval time.Duration) Trigger {
	return continuousTrigger(flow.ProcessingTime, interval)
}

func continuousTrigger(clock flow.Clock, interval time.Duration) Trigger {
	ms, err := millis("interval", interval, 1)
	return builtinTrigger{window.Trigger{Rule: window.Continuous, Clock: clock, N: ms}, err}
}

// PurgingTrigger is t that empties the window whenever it fires.
func PurgingTrigger(t Trigger) Trigger { return purgingTrigger{t} }

func (c *call) trigger(t Trigger, elem reflect.Type) (window.Trigger, error) {
	switch t := t.(type) {
	case builtinTrigger:
		return t.spec, t.err
	case purgingTrigger:
		spec, err := c.trigger(t.inner, elem)
		spec.Purging = true
		return spec, err
	}
	return c.customTrigger(t, elem)
}

func (c *call) customTrigger(t Trigger, elem reflect.Type) (spec window.Trigger, err error) {
	spec.Rule = window.Custom
	if spec.OnRecord, err = udf.Parse(t, contextType, "OnElement"); err != nil {
		return spec, err
	}
	onRecord, state := spec.OnRecord, ""
	if len(onRecord.In) == 2 && onRecord.In[0].Kind() == reflect.Pointer {
		spec.State, state = onRecord.In[0].Elem(), "state "+udf.TypeName(onRecord.In[0])+", "
	}
	// check compares fn with func([state,] [arg]) result.
	check := func(fn *udf.Func, arg, result reflect.Type, example string) error {
		params := fn.In
		ok := spec.State == nil || len(params) > 0 && c.identical(params[0], onRecord.In[0])
		if spec.State != nil && ok {
			params = params[1:]
		}
		if ok && fn.Out == result && (arg == nil && len(params) == 0 || arg != nil && len(params) == 1 && c.takes(params[0], arg) == nil) {
			return nil
		}
		return form{example: "func(ctx engine.Context, " + state + example}.mismatch(fn, arg)
	}
	verdict := reflect.TypeFor[TriggerResult]()
	if err := check(onRecord, elem, verdict, "v %s) engine.TriggerResult"); err != nil {
		return spec, err
	}
	for _, m := range []struct {
		name        string
		into        **udf.Func
		arg, result reflect.Type
		example     string
	}{
		{"OnEventTime", &spec.OnTime[flow.EventTime], timeType, verdict, "at %s) engine.TriggerResult"},
		{"OnProcessingTime", &spec.OnTime[flow.ProcessingTime], timeType, verdict, "at %s) engine.TriggerResult"},
		{"OnMerge", &spec.OnMerge, spec.State, nil, "other S), without S if there is no state"},
	} {
		if fn := method(onRecord, m.name); fn != nil {
			if *m.into, err = udf.Parse(fn, contextType); err == nil {
				err = check(*m.into, m.arg, m.result, m.example)
			}
			if err != nil {
				return spec, fmt.Errorf("%s: %w", m.name, err)
			}
		}
	}
	return spec, nil
}

// An Evictor takes records out of a window when it fires. It is one of the
// built-in evictors, or the user's own: a func like EvictBefore, or a value with
// one or both of these methods, which run before and after the window's function:
//
//	EvictBefore(values []T, times []time.Time, evict func(i int))
//	EvictAfter(values []T, times []time.Time, evict func(i int))
//
// The timestamps may be left out. A window with an evictor keeps all its records.
type Evictor interface{}

type builtinEvictor struct {
	spec window.Evictor
	err  error
}

// CountEvictor keeps a window's last n records. It acts before the window's
// function, or after it if after is true.
func CountEvictor(n int, after ...bool) Evictor {
	late, err := optional("after", after, false)
	if n < 0 {
		err = fmt.Errorf("the count is %d; it must not be negative", n)
	}
	return builtinEvictor{window.Evictor{Count: int64(n), Late: late}, err}
}

// TimeEvictor keeps the records that are less than d older than the window's
// newest. It acts before the window's function, or after it if after is true.
func TimeEvictor(d time.Duration, after ...bool) Evictor {
	late, tooMany := optional("after", after, false)
	age, err := millis("age", d, 0)
	return builtinEvictor{window.Evictor{Age: age, ByAge: true, Late: late}, first(tooMany, err)}
}

var evictorForm = form{example: "func(values []%s, times []time.Time, evict func(i int))"}

func (c *call) evictor(e Evictor, elem reflect.Type) (*window.Evictor, error) {
	if builtin, ok := e.(builtinEvictor); ok {
		return &builtin.spec, builtin.err
	}
	fn, err := udf.Parse(e, contextType, "EvictBefore", "EvictAfter")
	if err != nil {
		return nil, err
	}
	spec := new(window.Evictor)
	if after := method(fn, "EvictAfter"); after != nil {
		if spec.After, err = udf.Parse(after, contextType); err != nil {
			return nil, err
		}
	}
	if fn.Method != "EvictAfter" {
		spec.Before = fn
	}
	for _, fn := range []*udf.Func{spec.Before, spec.After} {
		if fn == nil {
			continue
		}
		hasTimes := len(fn.In) == 3 && fn.In[1] == reflect.TypeFor[[]time.Time]()
		if len(fn.In) != 2 && !hasTimes || fn.Out != nil || fn.Emits() != intType || fn.In[0].Kind() != reflect.Slice {
			return nil, evictorForm.mismatch(fn, elem)
		}
		if err := c.takesExactly(fn.In[0].Elem(), elem); err != nil {
			return nil, err
		}
	}
	return spec, nil
}

var errNoMerge = errors.New("sessions merge, so the trigger needs an OnMerge method")
