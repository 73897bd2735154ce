package engine_test

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/runnel-go/runnel/engine"
)

// buildHotKeyStream returns count records of one key with the times 0, 10, 20
// and so on, in scattered order. None is late. count must not be a multiple of the prime stride.
func buildHotKeyStream(count int64) *engine.KeyedStream {
	const stride = 611_953
	return local().FromSequence(0, count-1).
		Map(engine.MapFunc(func(n int64) sample { return sample{Time: n * stride % count * 10, Value: 1} })).
		AssignTimestampsAndWatermarks(engine.BoundedOutOfOrderness(ms(10*count), "Time")).KeyBy("Key")
}

// A hotKeyJob emits samples whose values add up to computeTotal of the number of input records.
type hotKeyJob struct {
	build        func(*engine.KeyedStream) *engine.DataStream
	computeTotal func(count int64) int64
}

func multiplyBy(factor, offset int64) func(int64) int64 {
	return func(count int64) int64 { return factor*count + offset }
}

func sumWindows(assigner engine.WindowAssigner, lateness time.Duration) func(*engine.KeyedStream) *engine.DataStream {
	return func(s *engine.KeyedStream) *engine.DataStream {
		return s.Window(assigner).AllowedLateness(lateness).Sum("Value")
	}
}

// recordTimerTrigger sets a timer for each record, and fires at each.
type recordTimerTrigger struct{}

func (recordTimerTrigger) OnElement(ctx engine.Context, s sample) engine.TriggerResult {
	ctx.RegisterEventTimeTimer(time.UnixMilli(s.Time))
	return engine.Continue
}

func (recordTimerTrigger) OnEventTime(time.Time) engine.TriggerResult { return engine.FireAndPurge }

func emitOne(_, _ sample) sample { return sample{Value: 1} }

var hotKeyJobs = map[string]hotKeyJob{
	"timers": {func(s *engine.KeyedStream) *engine.DataStream {
		return s.Process(
			engine.KeyedProcessFunc(func(ctx engine.Context, _ *int64, v sample, _ func(sample)) {
				ctx.RegisterEventTimeTimer(time.UnixMilli(v.Time))
				ctx.RegisterEventTimeTimer(time.UnixMilli(v.Time + 1))
				ctx.DeleteEventTimeTimer(time.UnixMilli(v.Time + 1))
			}),
			engine.OnTimer(engine.KeyedProcessFunc(func(_ engine.Context, _ *int64, _ time.Time, emit func(sample)) { emit(sample{Value: 1}) })),
			engine.StateTTL(time.Hour))
	}, multiplyBy(1, 0)},
	"interval join": {func(s *engine.KeyedStream) *engine.DataStream {
		return s.IntervalJoin(s).Between(ms(-10), ms(10)).Process(engine.JoinFunc(emitOne))
	}, multiplyBy(3, -2)},
	"window join": {func(s *engine.KeyedStream) *engine.DataStream {
		return s.Join(s).Where("Key").EqualTo("Key").Window(engine.TumblingEventTimeWindows(ms(10))).AllowedLateness(ms(1)).Apply(engine.JoinFunc(emitOne))
	}, multiplyBy(1, 0)},
	"separate sessions":      {sumWindows(engine.EventTimeSessionWindows(ms(5)), 0), multiplyBy(1, 0)},
	"merging sessions":       {sumWindows(engine.EventTimeSessionWindows(ms(10)), 0), multiplyBy(1, 0)},
	"sessions with lateness": {sumWindows(engine.EventTimeSessionWindows(ms(10)), ms(1)), multiplyBy(1, 0)},
	"tumbling":               {sumWindows(engine.TumblingEventTimeWindows(ms(10)), 0), multiplyBy(1, 0)},
	"tumbling with lateness": {sumWindows(engine.TumblingEventTimeWindows(ms(10)), ms(1)), multiplyBy(1, 0)},
	"sliding":                {sumWindows(engine.SlidingEventTimeWindows(ms(30), ms(10)), 0), multiplyBy(3, 0)},
	"sliding with lateness":  {sumWindows(engine.SlidingEventTimeWindows(ms(30), ms(10)), ms(1)), multiplyBy(3, 0)},
	"count windows": {func(s *engine.KeyedStream) *engine.DataStream {
		return s.CountWindow(3, 1).Sum("Value")
	}, multiplyBy(3, -3)},
	"time evictor": {func(s *engine.KeyedStream) *engine.DataStream {
		return s.Window(engine.EventTimeSessionWindows(ms(10))).Evictor(engine.TimeEvictor(ms(100))).Sum("Value")
	}, multiplyBy(0, 10)},
	"trigger timers": {func(s *engine.KeyedStream) *engine.DataStream {
		return s.Window(engine.GlobalWindows()).Trigger(recordTimerTrigger{}).Sum("Value")
	}, multiplyBy(1, 0)},
	"sort": {func(s *engine.KeyedStream) *engine.DataStream {
		return s.FullWindowPartition().SortPartition("Time")
	}, multiplyBy(1, 0)},
}

func (j hotKeyJob) run(t testing.TB, count int64) {
	var total int64
	results := j.build(buildHotKeyStream(count))
	results.AddSink(engine.SinkFunc(func(s sample) { total += s.Value }))
	_, err := results.Environment().Execute()
	must(t, err)
	equal(t, total, j.computeTotal(count))
}

func TestHotKeyWithScatteredTimes(t *testing.T) {
	for name, job := range hotKeyJobs {
		t.Run(name, func(t *testing.T) { job.run(t, 5000) })
	}
}

func TestScatteredRecordsMergeIntoOneSession(t *testing.T) {
	sessions := collect[sample](t, hotKeyJobs["merging sessions"].build(buildHotKeyStream(5000)))
	equal(t, []int64{int64(len(sessions)), sessions[0].Value}, []int64{1, 5000})
}

// BenchmarkHotKey gives the time for each record. Compare -benchtime 100000x with 1000000x.
func BenchmarkHotKey(b *testing.B) {
	for _, name := range slices.Sorted(maps.Keys(hotKeyJobs)) {
		b.Run(name, func(b *testing.B) { hotKeyJobs[name].run(b, int64(max(b.N, 10))) })
	}
}
