package engine

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/runnel-go/runnel/engine/internal/column"
	"github.com/runnel-go/runnel/engine/internal/plan"
	"github.com/runnel-go/runnel/engine/internal/source"
	"github.com/runnel-go/runnel/engine/internal/udf"
)

func (e *Environment) source(c *call, define func(n *plan.Node) error) *DataStream {
	s := c.derive(define)
	s.env = e
	return s
}

// FromData returns a stream with each argument as one record, read by a single
// subtask. They must have one type.
func (e *Environment) FromData(records ...any) *DataStream {
	c := newCall("FromData")
	return e.source(c, func(n *plan.Node) error {
		if len(records) == 0 {
			return errors.New("there are no records to take a type from; for an empty stream use FromCollection([]T{})")
		}
		if n.Elem = reflect.TypeOf(records[0]); n.Elem == nil {
			return errors.New("record 1 is nil, which has no type")
		}
		values := column.New(n.Elem, len(records))
		for i, record := range records {
			if !c.identical(n.Elem, reflect.TypeOf(record)) {
				a, b := contrast(n.Elem, reflect.TypeOf(record))
				return fmt.Errorf("record 1 is %s, but record %d is %s; give them one type, or use FromCollection([]any{…})", a, i+1, b)
			}
			values.Set(i, reflect.ValueOf(record))
		}
		n.Serial = true
		fromValues(n, values)
		return nil
	})
}

// fromValues makes n the source of values, which no longer share memory with the caller's.
func fromValues(n *plan.Node, values column.Column) {
	values.Unshare(0, values.Cap())
	n.Source, n.Elem, n.Detail = source.Values{Records: values}, values.Type.Reflect, fmt.Sprint(values.Cap(), " records")
	if values.Cap() == 1 {
		n.Detail = "1 record"
	}
}

func fromList(n *plan.Node, list reflect.Value) bool {
	if list.Kind() != reflect.Slice && list.Kind() != reflect.Array {
		return false
	}
	values := column.New(list.Type().Elem(), list.Len())
	reflect.Copy(values.Slice(0, list.Len()), list)
	fromValues(n, values)
	return true
}

// yields returns T if t is a func(yield func(T) bool), and nil otherwise.
func yields(t reflect.Type) reflect.Type {
	if t.Kind() != reflect.Func || t.NumIn() != 1 || t.NumOut() != 0 {
		return nil
	}
	if y := t.In(0); y.Kind() == reflect.Func && y.NumIn() == 1 && y.NumOut() == 1 && y.Out(0).Kind() == reflect.Bool {
		return y.In(0)
	}
	return nil
}

// FromCollection returns the records of a slice as it is now, of a channel
// until it is closed, or of an iter.Seq, read by a single subtask. Its options
// are [Bounded] and [Endless].
func (e *Environment) FromCollection(collection any, options ...Option) *DataStream {
	return e.source(newCall("FromCollection"), func(n *plan.Node) error {
		set, err := settle(options, "Bounded", "Endless")
		v := reflect.ValueOf(collection)
		switch n.Serial = true; {
		case err != nil || fromList(n, v):
			return err
		case v.Kind() == reflect.Chan && !v.IsNil() && v.Type().ChanDir()&reflect.RecvDir != 0:
			n.Source, n.Elem, n.Detail = source.Channel{Chan: v}, v.Type().Elem(), "channel"
		case v.Kind() == reflect.Func && !v.IsNil() && yields(v.Type()) != nil:
			n.Source, n.Elem, n.Detail = source.Iterator{Func: v}, yields(v.Type()), "iterator"
		case (v.Kind() == reflect.Chan || v.Kind() == reflect.Func) && v.IsNil():
			return errors.New("the collection is nil")
		default:
			return fmt.Errorf("the collection is %s, but it must be a slice, a channel or an iter.Seq; for single records use FromData", udf.TypeName(reflect.TypeOf(collection)))
		}
		n.Extent, err = set.extent()
		addRerunPosition(n)
		return err
	})
}

// addRerunPosition keeps a source of the user's own from repeating records after a restore.
func addRerunPosition(n *plan.Node) {
	if n.Extent != plan.Endless {
		n.Source = source.Rerun{Source: n.Source, Bounded: n.Extent == plan.Finite}
	}
}

// extent says whether a source of the user's own ends.
func (s settings) extent() (plan.Extent, error) {
	switch {
	case s.bounded && s.endless:
		return 0, errors.New("the source cannot be both Bounded and Endless")
	case s.endless:
		return plan.Endless, nil
	case s.bounded:
		return plan.Finite, nil
	}
	return plan.Unknown, nil
}

// FromParallelCollection returns the records of a slice, of which each subtask reads a stretch.
func (e *Environment) FromParallelCollection(slice any) *DataStream {
	return e.source(newCall("FromParallelCollection"), func(n *plan.Node) error {
		if !fromList(n, reflect.ValueOf(slice)) {
			return fmt.Errorf("the collection is %s, but only a slice can be split; use FromCollection", udf.TypeName(reflect.TypeOf(slice)))
		}
		return nil
	})
}

// FromSequence returns the int64 numbers from from to to, both included. Each
// subtask reads a stretch of them.
func (e *Environment) FromSequence(from, to int64) *DataStream {
	return e.source(newCall("FromSequence"), func(n *plan.Node) error {
		if from > to {
			return fmt.Errorf("the sequence runs from %d to %d; the first must not be larger", from, to)
		}
		n.Source, n.Elem, n.Detail = source.Sequence{From: from, To: to}, reflect.TypeFor[int64](), fmt.Sprintf("%d, %d", from, to)
		return nil
	})
}

// SocketTextStream connects to a TCP server and returns the lines that it sends,
// each up to 16 MiB long. The stream ends when the server closes the connection.
// Its options are [Delimiter] and [Reconnect].
func (e *Environment) SocketTextStream(host string, port int, options ...Option) *DataStream {
	return e.source(newCall("SocketTextStream"), func(n *plan.Node) error {
		set, err := settle(options, "Delimiter", "Reconnect")
		if err == nil && set.retries != 0 {
			_, err = millis("delay", set.retryDelay, 1)
		}
		server, invalid := address(host, port)
		n.Source = source.Socket{Address: server, Delimiter: set.delimiter, Retries: set.retries, Delay: set.retryDelay}
		n.Elem, n.Detail, n.Serial, n.Extent = stringType, server, true, plan.Endless
		return first(invalid, err)
	})
}

var sourceForm = form{[]string{"Run"}, 0, emits, "func(ctx engine.Context, emit func(T)) error"}

// AddSource returns what a func(ctx Context, emit func(T)) error emits until it
// returns. It may block, and should then watch [Context.Done]. It may emit from
// several goroutines, but not once it has returned. It has a single subtask unless it is
// given the option [Parallel] or a parallelism; its other options are [Bounded] and [Endless].
func (e *Environment) AddSource(fn Function, options ...Option) *DataStream {
	return e.addSource(newCall("AddSource"), fn, options)
}

// FromSource reads from a connector, such as that of package kafka. Given a
// function, it is AddSource for a source that runs in every subtask.
func (e *Environment) FromSource(source Function, options ...Option) *DataStream {
	if _, ok := source.(plan.Connector); !ok {
		options = append([]Option{Parallel()}, options...)
	}
	return e.addSource(newCall("FromSource"), source, options)
}

func (e *Environment) addSource(c *call, fn Function, options []Option) *DataStream {
	return e.source(c, func(n *plan.Node) error {
		if connector, ok := fn.(plan.Connector); ok {
			_, err := settle(options)
			return first(err, checks{call: c}.connect(connector, n))
		}
		run, err := sourceForm.parse(fn)
		if err != nil {
			return err
		}
		set, err := settle(options, "Parallel", "Bounded", "Endless")
		if err != nil {
			return err
		}
		if n.Source, n.Elem = (source.Function{Func: run}), run.Emits(); !set.parallel {
			n.Parallelism = 1
		}
		n.Extent, err = set.extent()
		if source.LacksResume(run) {
			addRerunPosition(n)
		}
		return err
	})
}
