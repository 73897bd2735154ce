package flow

import (
	"fmt"
	"reflect"
	"slices"
	"sync/atomic"

	"github.com/runnel-go/runnel/engine/internal/column"
	"github.com/runnel-go/runnel/engine/internal/udf"
)

// A Rich is a subtask's own copy of a rich function.
type Rich struct {
	Value    reflect.Value
	Original *udf.Object
	sub      *Subtask
}

type object struct {
	Rich
	opened atomic.Bool
}

// Rich returns the subtask's copy of o.
func (s *Subtask) Rich(o *udf.Object) Rich {
	for _, known := range s.objects {
		if known.Original == o {
			return known.Rich
		}
	}
	s.objects = append(s.objects, &object{Rich: Rich{column.Clone(o.Value), o, s}})
	return s.objects[len(s.objects)-1].Rich
}

// RichFunctions returns those that the subtask has bound, in that order.
func (s *Subtask) RichFunctions() (all []Rich) {
	for _, o := range s.objects {
		all = append(all, o.Rich)
	}
	return all
}

// Types returns the types that the subtask's functions mention.
func (s *Subtask) Types() (types []reflect.Type) {
	for _, c := range s.callers {
		types = append(append(types, c.fn.In...), c.fn.Out, c.fn.Emits())
	}
	for _, o := range s.objects {
		types = append(types, o.Value.Type())
	}
	return slices.DeleteFunc(types, func(t reflect.Type) bool { return t == nil })
}

// Open calls the Open methods of the subtask's rich functions.
func (s *Subtask) Open() {
	previous := s.Thread.Enter(s)
	for _, o := range s.objects {
		if o.Original.Open != nil {
			if _, err := o.Method("Open").Call(); err != nil {
				s.Fail(err)
			}
		}
		o.opened.Store(true)
	}
	s.Thread.Enter(previous)
}

// Closers returns a function for each Close method that is due, which calls it.
func (s *Subtask) Closers() (closers []func() error) {
	for _, o := range s.objects {
		if o.Original.Close != nil && o.opened.Load() {
			closers = append(closers, func() error {
				_, err := o.Method("Close").Call()
				return err
			})
		}
	}
	return closers
}

// A Method is one that the engine calls now and then, not for each record. It
// may take the context first and return an error last, which In and Out leave out.
type Method struct {
	In  []reflect.Type
	Out reflect.Type

	name    string
	fn      reflect.Value
	context []reflect.Value
	fails   bool
}

// Method returns the method of that name, or nil.
func (r Rich) Method(name string) *Method {
	m := &Method{name: name, fn: r.Value.MethodByName(name)}
	if !m.fn.IsValid() {
		return nil
	}
	ctx := reflect.ValueOf(r.sub.newContext(name))
	if m.In = slices.Collect(m.fn.Type().Ins()); len(m.In) > 0 && m.In[0].NumMethod() > 0 && ctx.Type().AssignableTo(m.In[0]) {
		m.In, m.context = m.In[1:], []reflect.Value{ctx}
	}
	outs := slices.Collect(m.fn.Type().Outs())
	if m.fails = len(outs) > 0 && outs[len(outs)-1] == reflect.TypeFor[error](); len(outs) > 1 || len(outs) == 1 && !m.fails {
		m.Out = outs[0]
	}
	return m
}

// Call calls the method, whose signature the caller has checked.
func (m *Method) Call(args ...reflect.Value) (result reflect.Value, err error) {
	results := m.fn.Call(slices.Concat(m.context, args))
	if m.fails && !results[len(results)-1].IsNil() {
		return result, fmt.Errorf("%s: %w", m.name, results[len(results)-1].Interface().(error))
	}
	if m.Out != nil {
		result = results[0]
	}
	return result, nil
}
