package source

import (
	"reflect"

	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/udf"
)

// Channel is what can be received from a channel until it is closed.
type Channel struct{ Chan reflect.Value }

// Readers implements [flow.Source].
func (c Channel) Readers(subtasks []*flow.Subtask) ([]flow.Reader, error) {
	return Feeds(subtasks, c.Chan.Type().Elem(), func(f *Feed) func() error {
		if direct := directFor(c.Chan.Type().Elem()); direct != nil {
			if receive := direct.receiver(f, c.Chan); receive != nil {
				return receive
			}
		}
		cases := []reflect.SelectCase{
			{Dir: reflect.SelectRecv, Chan: c.Chan},
			{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(f.sub.Job().Context.Done())},
		}
		return func() error {
			for {
				f.sub.Thread.Check()
				v, ok := c.Chan.TryRecv()
				if !ok {
					if _, v, ok = reflect.Select(cases); !ok {
						return nil
					}
				}
				f.Put(v)
			}
		}
	}), nil
}

// Iterator is what a func(yield func(T) bool) yields.
type Iterator struct{ Func reflect.Value }

// Readers implements [flow.Source].
func (it Iterator) Readers(subtasks []*flow.Subtask) ([]flow.Reader, error) {
	yieldType := it.Func.Type().In(0)
	return Feeds(subtasks, yieldType.In(0), func(f *Feed) func() error {
		call := f.sub.Bind(&udf.Func{Value: it.Func, In: []reflect.Type{yieldType}}, flow.Roles{flow.Fixed}, nil)
		call.Arg(0, f.emitFunc(yieldType), nil)
		return func() error { return call.Try(0, 1) }
	}), nil
}
