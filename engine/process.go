package engine

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/runnel-go/runnel/engine/internal/operator"
	"github.com/runnel-go/runnel/engine/internal/plan"
	"github.com/runnel-go/runnel/engine/internal/udf"
)

// Process calls a func(ctx Context, v T, emit func(U)) for each record. What it
// emits gets that record's timestamp. State and timers need [DataStream.KeyBy].
func (s *DataStream) Process(fn Function, options ...Option) *DataStream {
	return newCall("Process").processing([]Function{fn}, options, s)
}

// key returns the type of the stream's key, or nil if it is not keyed.
func (s *DataStream) key() reflect.Type {
	for _, e := range s.edges {
		if e.Partition != plan.Hash || e.Key != s.edges[0].Key {
			return nil
		}
	}
	return s.edges[0].Key.Out
}

func (s *DataStream) isBroadcast() bool { return s.edges[0].Partition == plan.Broadcast }

// A processCheck works out a Process from the parameters of its functions.
type processCheck struct {
	*call
	node *plan.Node
	spec operator.Process
}

func (c *call) processing(fns []Function, options []Option, inputs ...*DataStream) *DataStream {
	return c.derive(func(n *plan.Node) error {
		p := &processCheck{call: c, node: n}
		err := p.check(fns, options, inputs)
		p.spec.Elem = n.Elem
		n.Spec = p.spec
		return err
	}, inputs...)
}

func (p *processCheck) check(fns []Function, options []Option, inputs []*DataStream) error {
	set, err := settle(options, "OnTimer", "StateTTL")
	if err != nil {
		return err
	}
	if fns, err = p.spread(fns, len(inputs)); err != nil {
		return err
	}
	p.spec.Key, p.spec.Inputs = inputs[0].key(), make([]operator.Step, len(inputs))
	if len(inputs) == 2 {
		if err := p.checkSecond(inputs[1]); err != nil {
			return err
		}
	}
	for i := len(inputs) - 1; i >= 0; i-- { // a broadcast input comes first, as it says what is shared
		broadcast := i == 1 && inputs[1].isBroadcast()
		if p.spec.Inputs[i], err = p.step(fns[i], "Process", inputs[i].elem, broadcast); err != nil {
			return err
		}
	}
	if set.onTimer == nil {
		set.onTimer = method(p.spec.Inputs[0].Func, "OnTimer")
	}
	if p.spec.Key == nil && (set.onTimer != nil || set.ttl != nil) {
		return errNeedsKeys
	}
	if set.onTimer != nil {
		if p.spec.OnTimer, err = p.step(set.onTimer, "OnTimer", timeType, false); err != nil {
			return fmt.Errorf("OnTimer: %w", err)
		}
	}
	if set.ttl != nil && p.spec.State == nil {
		return errors.New("StateTTL is given, but the function has no state")
	} else if set.ttl != nil {
		p.spec.TTL, err = millis("time to live", *set.ttl, 1)
	}
	return err
}

var errNeedsKeys = errors.New("state and timers are kept per key; call KeyBy before Process")

func (p *processCheck) checkSecond(second *DataStream) error {
	switch key := second.key(); {
	case second.isBroadcast(), key == nil && p.spec.Key == nil:
		return nil
	case key == nil || p.spec.Key == nil:
		return errors.New("only one of the streams is keyed; call KeyBy on both, or Broadcast on the second")
	default:
		return p.sameKeys(p.spec.Key, key)
	}
}

// step checks a func([state *S,] [shared *B,] v T, emit func(U)).
func (p *processCheck) step(given Function, name string, value reflect.Type, broadcast bool) (operator.Step, error) {
	fn, err := udf.Parse(given, contextType, name)
	if err != nil {
		return operator.Step{}, err
	}
	step := operator.Step{Func: fn, Keyed: p.spec.Key != nil && !broadcast}
	mismatch := func() error { return form{example: p.example(name, broadcast)}.mismatch(fn, value) }
	if fn.Out != nil || fn.Emits() == nil || len(fn.In) < 2 {
		return step, mismatch()
	}
	pointers, param := fn.In[:len(fn.In)-2], fn.In[len(fn.In)-2]
	for _, t := range pointers {
		if t.Kind() != reflect.Pointer {
			return step, mismatch()
		}
	}
	if n := len(pointers); n > 0 {
		if broadcast {
			p.spec.Shared = pointers[n-1].Elem()
		}
		if step.Shared = p.identical(pointers[n-1].Elem(), p.spec.Shared); step.Shared {
			pointers = pointers[:n-1]
		}
	}
	switch step.State = len(pointers) > 0; {
	case len(pointers) > 1, step.State && broadcast, name == "OnTimer" && param != timeType:
		return step, mismatch()
	case step.State && !step.Keyed:
		return step, errNeedsKeys
	case step.State && p.spec.State == nil:
		p.spec.State = pointers[0].Elem()
	case step.State && !p.identical(p.spec.State, pointers[0].Elem()):
		a, b := contrast(p.spec.State, pointers[0].Elem())
		return step, fmt.Errorf("one function's state is %s and another's is %s; they must agree", a, b)
	}
	return step, first(p.takes(param, value), p.feeds(p.node, fn))
}

func (p *processCheck) example(name string, broadcast bool) string {
	text := "func(ctx engine.Context, "
	if p.spec.Key != nil && !broadcast {
		text += "state *S, "
	}
	if broadcast || p.spec.Shared != nil {
		text += "shared *B, "
	}
	if name == "OnTimer" {
		return text + "at %s, emit func(U))"
	}
	return text + "v %s, emit func(U))"
}

// ConnectedStreams are two streams, of any types, that feed one operator. Each
// method takes a function for each stream, or one value with two methods such as
// Map1 and Map2. Both must produce the same type.
type ConnectedStreams struct{ first, second *DataStream }

// Connect pairs the stream with another.
func (s *DataStream) Connect(other Stream) *ConnectedStreams {
	return &ConnectedStreams{s, unwrap(other)}
}

// KeyBy keys both streams.
func (cs *ConnectedStreams) KeyBy(first, second Selector) *ConnectedStreams {
	return &ConnectedStreams{cs.first.KeyBy(first).DataStream, cs.second.KeyBy(second).DataStream}
}

// Map is [DataStream.Map] for both streams.
func (cs *ConnectedStreams) Map(fns ...Function) *DataStream {
	return newCall("Map").mapping(fns, cs.first, cs.second)
}

// FlatMap is [DataStream.FlatMap] for both streams.
func (cs *ConnectedStreams) FlatMap(fns ...Function) *DataStream {
	return newCall("FlatMap").flatMapping(fns, cs.first, cs.second)
}

// Process is [DataStream.Process] for both streams; options follow the functions.
//
// If both are keyed it is [KeyedStream.Process], and the functions share each
// key's state and timers.
//
// If the second is a [DataStream.Broadcast], its function may be a
// func(ctx Context, shared *B, v T, emit func(U)). Each subtask then keeps one B,
// Flink's broadcast state. The other functions read it through a *B parameter
// of their own, after the keyed state if they have any.
func (cs *ConnectedStreams) Process(fnsAndOptions ...Function) *DataStream {
	var fns []Function
	var options []Option
	for _, arg := range fnsAndOptions {
		if o, ok := arg.(Option); ok {
			options = append(options, o)
		} else {
			fns = append(fns, arg)
		}
	}
	return newCall("Process").processing(fns, options, cs.first, cs.second)
}

func (cs *ConnectedStreams) String() string {
	return fmt.Sprintf("ConnectedStreams of %s and %s: call Map, FlatMap or Process",
		udf.TypeName(cs.first.ElementType()), udf.TypeName(cs.second.ElementType()))
}
