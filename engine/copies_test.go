package engine_test

import (
	"reflect"
	"testing"

	"github.com/runnel-go/runnel/engine"
	"github.com/runnel-go/runnel/engine/host"
)

// analyzingHost knows the effects that a test has declared.
type analyzingHost struct {
	*fakeHost
	effects map[uintptr]host.Effects // by code pointer
}

var _ host.Analyzer = (*analyzingHost)(nil)

func installAnalyzer(t *testing.T) *analyzingHost {
	h := &analyzingHost{install(t), map[uintptr]host.Effects{}}
	host.Current = func() host.Host { return h }
	return h
}

func (h *analyzingHost) NewRunner() host.Runner               { return h }
func (h *analyzingHost) Bind(host.Func, host.Shape) host.Loop { return nil }
func (h *analyzingHost) WithVariables(body func())            { body() }

func (h *analyzingHost) Effects(fn host.Func) (host.Effects, bool) {
	effects, ok := h.effects[fn.Value.Pointer()]
	return effects, ok
}

func (h *analyzingHost) declare(fn any, effects host.Effects) any {
	h.effects[reflect.ValueOf(fn).Pointer()] = effects
	return fn
}

func TestCopiesFollowEffects(t *testing.T) {
	type params = [host.MaxParams]bool
	pure, writes := host.Effects{}, host.Effects{WritesParam: params{true}}
	returnsArgument := host.Effects{OutputAliasesParam: params{true, true}}
	h := installAnalyzer(t)
	var original *product
	create := func(int) *product { original = &product{"a", 1}; return original }
	mapTo := func(effects host.Effects) *engine.DataStream {
		timestamp := h.declare(func(*product) int64 { return 0 }, pure)
		return local().FromData(0).Map(h.declare(create, effects)).AssignTimestampsAndWatermarks(engine.MonotonousTimestamps(timestamp))
	}
	emitTo := func(effects host.Effects) *engine.DataStream {
		return local().FromData(0).FlatMap(h.declare(func(n int, emit func(*product)) { emit(create(n)) }, effects))
	}
	sourceOf := func(effects host.Effects) *engine.DataStream {
		return local().AddSource(h.declare(func(_ engine.Context, emit func(*product)) { emit(create(0)) }, effects))
	}
	branch := func(effects host.Effects) *engine.DataStream {
		s := mapTo(pure)
		s.AddSink(h.declare(func(*product) {}, effects))
		return s
	}
	// The sink is the first of two consumers.
	reversedBranch := func() *engine.DataStream {
		s := mapTo(pure)
		return s.Union(s.Filter(h.declare(func(*product) bool { return false }, pure)))
	}
	join := func() *engine.DataStream {
		keyed := mapTo(pure).KeyBy("Name")
		return keyed.IntervalJoin(keyed).Between(0, ms(1)).Process(h.declare(func(l, _ *product) *product { return l }, returnsArgument))
	}
	slide := func() *engine.DataStream {
		return mapTo(pure).KeyBy("Name").Window(engine.SlidingEventTimeWindows(ms(2), ms(1))).MaxBy("Count")
	}
	broadcast := func() *engine.DataStream {
		return mapTo(pure).Broadcast().Filter(h.declare(func(ctx engine.Context, _ *product) bool { return ctx.Subtask() == 0 }, pure)).SetParallelism(2)
	}
	for _, c := range []struct {
		name     string
		build    func() *engine.DataStream
		sink     host.Effects
		isCopied bool
	}{
		{"fresh result", func() *engine.DataStream { return mapTo(pure) }, writes, false},
		{"shared result", func() *engine.DataStream { return mapTo(host.Effects{OutputShared: true}) }, pure, true},
		{"emit to a reader", func() *engine.DataStream { return emitTo(pure) }, pure, false},
		{"emit to a writer", func() *engine.DataStream { return emitTo(pure) }, writes, true},
		{"write after emit", func() *engine.DataStream { return emitTo(host.Effects{WritesAfterEmit: true}) }, pure, true},
		{"source to a reader", func() *engine.DataStream { return sourceOf(pure) }, pure, false},
		{"source of shared memory", func() *engine.DataStream { return sourceOf(host.Effects{OutputShared: true}) }, pure, true},
		{"branches to readers", reversedBranch, pure, false},
		{"reader beside a writer", func() *engine.DataStream { return branch(writes) }, pure, false},
		{"writer beside a reader", func() *engine.DataStream { return branch(pure) }, writes, true},
		{"retainer beside a reader", func() *engine.DataStream { return branch(pure) }, host.Effects{RetainsParam: params{true}}, true},
		{"join to a reader", join, pure, false},
		{"join to a writer", join, writes, true},
		{"sliding windows to a reader", slide, pure, false},
		{"sliding windows to a writer", slide, writes, true},
		{"rolling MaxBy to a reader", func() *engine.DataStream { return mapTo(pure).KeyBy("Name").MaxBy("Count") }, pure, false},
		{"rolling MaxBy to a writer", func() *engine.DataStream { return mapTo(pure).KeyBy("Name").MaxBy("Count") }, writes, true},
		{"rolling Sum through a pointer", func() *engine.DataStream { return mapTo(pure).KeyBy("Name").Sum("Count") }, pure, true},
		{"broadcast to readers", broadcast, pure, false},
		{"broadcast to writers", broadcast, writes, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			var received *product
			s := c.build()
			s.AddSink(h.declare(func(p *product) { received = p }, c.sink))
			_, err := s.Environment().Execute()
			must(t, err)
			equal(t, received, original)
			equal(t, received != original, c.isCopied)
		})
	}
}
