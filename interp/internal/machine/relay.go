package machine

import (
	"reflect"
	"unsafe"

	"github.com/runnel-go/runnel/interp/internal/abi"
	"github.com/runnel-go/runnel/interp/internal/code"
	"github.com/runnel-go/runnel/interp/internal/native"
)

// Relay implements [host.Relayer]. A relay is a function like any other, whose
// captured word is receive, and is compiled with the job.
func (j *Job) Relay(t reflect.Type, receive func(value unsafe.Pointer)) (reflect.Value, bool) {
	if j.machine.mode == Never || native.Available() != nil {
		return reflect.Value{}, false // interpreted, it would be slower than reflection
	}
	f := j.machine.relay(code.Layout(t.In(0)), t.NumOut() > 0)
	j.mu.Lock()
	defer j.mu.Unlock()
	j.relays = append(j.relays, f)
	return abi.FromWord(t, f.newClosure(abi.Word(reflect.ValueOf(receive)), false)), true
}

type relayKey struct {
	value  reflect.Type
	yields bool
}

func (m *Machine) relay(value reflect.Type, yields bool) *Function {
	if f, ok := m.relays.Load(relayKey{value, yields}); ok {
		return f.(*Function)
	}
	var results []reflect.Type
	exit := code.Line{Op: code.Return}
	if yields {
		results, exit.Args = []reflect.Type{reflect.TypeFor[bool]()}, []string{"$3"}
	}
	f := m.NewFunction([]reflect.Type{value}, results)
	f.code.Links = []code.Link{
		{Kind: code.Type, Type: reflect.TypeFor[*func(unsafe.Pointer)]()},
		{Kind: code.Type, Type: pointerType},
		{Kind: code.Lend},
		{Kind: code.Constant, Type: reflect.TypeFor[bool](), Value: reflect.ValueOf(true)},
	}
	f.code.Lines = []code.Line{{Text: "(*$0($1(&env@)))($2(&p0@))"}, exit}
	m.relays.Store(relayKey{value, yields}, f)
	return f
}
