package rt

import (
	"context"
	"reflect"
	"unsafe"

	"github.com/runnel-go/runnel/interp/internal/abi"
	"github.com/runnel-go/runnel/interp/internal/rtype"
)

// Channels are given here by their two-way type. Every wait ends when the
// thread's scope is cancelled.

// MakeChan is the built-in make.
func MakeChan(typ *rtype.Handle, size int) unsafe.Pointer {
	if size < 0 {
		_ = make(chan struct{}, size) // panics
	}
	Reserve(size, int(typ.Reflect().Elem().Size()))
	return reflect.MakeChan(typ.Reflect(), size).UnsafePointer()
}

// These do not depend on the channel's element type.

// ChanLen is the built-in len.
func ChanLen(c chan struct{}) int { return len(c) }

// ChanCap is the built-in cap.
func ChanCap(c chan struct{}) int { return cap(c) }

// ChanClose is the built-in close.
func ChanClose(c chan struct{}) { close(c) }

// TrySend sends *value unless it would have to wait.
func (t *Thread) TrySend(c, value unsafe.Pointer) (sent bool) {
	t.Racing = true // see Select
	return abi.ChanSend(c, value, true)
}

// TryReceive receives into *value unless it would have to wait.
func (t *Thread) TryReceive(c, value unsafe.Pointer) (ready, open bool) {
	t.Racing = true
	return abi.ChanReceive(c, true, value)
}

// A Select is the cases of a select statement.
type Select struct{ cases []reflect.SelectCase }

// Case adds to s, which may be nil, a case that sends *value, or receives if value is nil.
func (s *Select) Case(typ *rtype.Handle, c, value unsafe.Pointer) *Select {
	if s == nil {
		s = &Select{make([]reflect.SelectCase, 0, 2)}
	}
	t := typ.Reflect()
	next := reflect.SelectCase{Dir: reflect.SelectRecv, Chan: abi.FromWord(t, c)}
	if value != nil {
		next.Dir, next.Send = reflect.SelectSend, reflect.NewAt(t.Elem(), abi.Clone(abi.TypeOf(t.Elem()), value)).Elem()
	}
	s.cases = append(s.cases, next)
	return s
}

// Select runs s and returns the case chosen, or -1 for the default, and the
// address of what it received.
func (t *Thread) Select(s *Select, blocking bool) (chosen int, ok bool, received unsafe.Pointer) {
	if s == nil {
		s = new(Select)
	}
	t.Racing = true // it may be handing out its maps, or its emit
	n := len(s.cases)
	cases := append(s.cases, reflect.SelectCase{Dir: reflect.SelectDefault})
	chosen, value, ok := reflect.Select(cases)
	if chosen == n && !blocking {
		return -1, false, nil
	}
	if chosen == n {
		t.Await(OnPeer, func(ctx context.Context) {
			cases[n] = reflect.SelectCase{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(ctx.Done())}
			chosen, value, ok = reflect.Select(cases)
		})
	}
	if !value.IsValid() {
		return chosen, false, nil
	}
	copied := reflect.New(value.Type())
	copied.Elem().Set(value)
	return chosen, ok, copied.UnsafePointer()
}
