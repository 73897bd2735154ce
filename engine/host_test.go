package engine_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"reflect"
	"testing"
	"unsafe"

	"github.com/runnel-go/runnel/engine"
	"github.com/runnel-go/runnel/engine/host"
)

// twin has the layout of event, and the fake host calls them one type.
type twin event

// fakeHost is a host and its runner. It has its own loop for one type of function.
type fakeHost struct {
	withdraw    []func()
	interrupted bool
	events      []string
	out         bytes.Buffer
}

func install(t *testing.T) *fakeHost {
	h, before := new(fakeHost), host.Current
	host.Current = func() host.Host { return h }
	t.Cleanup(func() { host.Current = before })
	return h
}

func (h *fakeHost) Site() string             { return "cell 3:2" }
func (h *fakeHost) Reject(err error)         { panic(err) }
func (h *fakeHost) SinkAdded(sink host.Sink) { h.withdraw = append(h.withdraw, sink.Withdraw) }
func (h *fakeHost) NewRunner() host.Runner   { return h }
func (h *fakeHost) Started(host.Job)         { h.events = append(h.events, "started") }
func (h *fakeHost) Close()                   { h.events = append(h.events, "closed") }
func (h *fakeHost) Block(wait func())        { wait() }
func (h *fakeHost) Stdout() io.Writer        { return &h.out }
func (h *fakeHost) Stderr() io.Writer        { return &h.out }
func (h *fakeHost) Mode() string             { return "compiled" }

func (h *fakeHost) Identical(a, b reflect.Type) bool {
	return a == b || a.Kind() == reflect.Struct && a.ConvertibleTo(b)
}

func (h *fakeHost) Wait(wait func(context.Context)) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	if h.interrupted {
		cancel()
	}
	wait(ctx)
}

func (h *fakeHost) Run(ctx context.Context, body func()) error {
	done := make(chan bool)
	go func() {
		defer close(done)
		body()
	}()
	<-done
	return ctx.Err()
}

func (h *fakeHost) Bind(fn host.Func, shape host.Shape) host.Loop {
	f, ok := fn.Value.Interface().(func(twin) twin)
	if !ok {
		return nil
	}
	h.events = append(h.events, fmt.Sprint("bound ", shape))
	return func(c *host.Call) {
		for ; c.I < c.End; c.I++ {
			unsafe.Slice((*twin)(c.Out[0].Base), c.End)[c.I] = f(unsafe.Slice((*twin)(c.In[0].Base), c.End)[c.I])
			h.events = append(h.events, "called")
		}
	}
}

func TestHostRunsItsOwnFunctions(t *testing.T) {
	h, env := install(t), local()
	s := env.FromData(event{"a", 1, 1})
	s.Print("withdrawn")
	h.withdraw[0]()
	mixed := s.Map(func(e twin) twin { return e }).Union(s).KeyBy("Key").Reduce(func(a event, b twin) twin { return twin{a.Key, 0, a.Value + b.Value} })
	mixed.Print()
	result, err := env.Execute()
	must(t, err)
	equal(t, h.events, []string{"bound {[0] [0]}", "started", "called", "closed"})
	equal(t, []string{h.out.String(), result.Stats().Mode}, []string{"{a 1 1}\n{a 0 2}\n", "compiled"})
	equal(t, collect[event](t, mixed), []event{{"a", 1, 1}, {"a", 0, 2}})
}

func TestHostHearsOfMistakesAtOnce(t *testing.T) {
	install(t)
	defer func() {
		equal(t, fmt.Sprint(recover()), "Map: cell 3:2: the stream holds int, but the function takes string")
	}()
	local().FromData(1).Map(func(s string) string { return s })
}

func TestInterruptCancelsTheJob(t *testing.T) {
	install(t).interrupted = true
	equal(t, endless(local()).Filter(func(int64) bool { return false }).Collect(new([]int64)), engine.ErrCanceled)
}
