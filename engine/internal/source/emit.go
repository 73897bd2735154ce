package source

import (
	"reflect"

	"github.com/runnel-go/runnel/engine/host"
	"github.com/runnel-go/runnel/engine/internal/column"
	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/udf"
)

// Function is a user's source function.
type Function struct{ Func *udf.Func }

// Readers implements [flow.Source].
func (fn Function) Readers(subtasks []*flow.Subtask) ([]flow.Reader, error) {
	return Feeds(subtasks, fn.Func.Emits(), func(f *Feed) func() error {
		call := f.bind(fn.Func)
		return func() error { return call.Try(0, 1) }
	}), nil
}

// bind returns the caller of a function that emits into f, from any number of
// goroutines. The roles are those of its parameters before emit.
func (f *Feed) bind(fn *udf.Func, roles ...flow.Role) *flow.Caller {
	call := f.sub.Bind(fn, append(roles, flow.Fixed), nil)
	call.Arg(len(roles), f.emitFunc(fn.In[len(roles)]), nil)
	call.EmitTo(&f.emitter) // a typed adapter brings an emit and a lock of its own
	return call
}

func (f *Feed) lock() {
	if !f.mu.TryLock() { // the holder may be waiting for room
		f.sub.Job().Runner.Block(f.mu.Lock)
	}
}

// emitFunc returns a column that holds a func(T), or a func(T) bool, that adds a record.
func (f *Feed) emitFunc(t reflect.Type) column.Column {
	held := column.New(t, 1)
	if direct := directFor(t.In(0)); direct != nil {
		held.Set(0, direct.emitFunc(f, t.NumOut() > 0))
		return held
	}
	if relayer, ok := f.sub.Job().Runner.(host.Relayer); ok {
		if relay, ok := relayer.Relay(t, f.receive); ok {
			held.Set(0, relay)
			return held
		}
	}
	var more []reflect.Value
	if t.NumOut() > 0 {
		more = append(more, reflect.ValueOf(true).Convert(t.Out(0)))
	}
	held.Set(0, reflect.MakeFunc(t, func(v []reflect.Value) []reflect.Value {
		f.lock()
		defer f.mu.Unlock()
		f.Put(v[0])
		return more
	}))
	return held
}

func (f *Feed) receive(value column.Pointer) {
	f.lock()
	defer f.mu.Unlock()
	f.ring.Type.Assign(f.ring.At(f.emitter.Len), value)
	f.emitter.Len++
	f.commit()
}

// A direct feeds records of one basic kind without reflection.
type direct interface {
	emitFunc(f *Feed, yields bool) reflect.Value
	// receiver returns the producer for a channel, or nil if its type is another.
	receiver(f *Feed, channel reflect.Value) func() error
}

func directFor(t reflect.Type) direct {
	switch t.Kind() {
	case reflect.Int:
		return directOf[int]{}
	case reflect.Int64:
		return directOf[int64]{}
	case reflect.Float64:
		return directOf[float64]{}
	case reflect.String:
		return directOf[string]{}
	}
	return nil
}

type directOf[T any] struct{}

func (directOf[T]) put(f *Feed, v T) {
	column.As[T](f.ring, f.ring.Cap())[f.emitter.Len] = v
	f.emitter.Len++
	f.commit()
}

func (d directOf[T]) emitFunc(f *Feed, yields bool) reflect.Value {
	emit := func(v T) {
		f.lock()
		defer f.mu.Unlock()
		d.put(f, v)
	}
	if yields {
		return reflect.ValueOf(func(v T) bool { emit(v); return true })
	}
	return reflect.ValueOf(emit)
}

func (d directOf[T]) receiver(f *Feed, channel reflect.Value) func() error {
	if !channel.CanConvert(reflect.TypeFor[<-chan T]()) {
		return nil
	}
	records, done := channel.Convert(reflect.TypeFor[<-chan T]()).Interface().(<-chan T), f.sub.Job().Context.Done()
	return func() error {
		for {
			f.sub.Thread.Check()
			var v T
			var ok bool
			select {
			case v, ok = <-records:
			default:
				select {
				case v, ok = <-records:
				case <-done:
				}
			}
			if !ok {
				return nil
			}
			d.put(f, v)
		}
	}
}
