package engine_test

import (
	"fmt"
	"iter"
	"testing"
	"time"

	"github.com/runnel-go/runnel/engine"
)

// live runs a stream and returns a function that waits for its next record.
func live(t *testing.T, s *engine.DataStream) (*engine.Results, func() any) {
	results := s.CollectAsync()
	next, stop := iter.Pull(results.All())
	watchdog := time.AfterFunc(30*time.Second, results.Cancel)
	t.Cleanup(func() {
		watchdog.Stop()
		stop()
		results.Cancel()
	})
	return results, func() any {
		v, ok := next()
		if !ok {
			t.Fatalf("the stream ended: %v", results.Job().Err())
		}
		return v
	}
}

func TestQuietStreamsDeliverWithoutMoreInput(t *testing.T) {
	for _, parallelism := range []int{1, 3} {
		in := make(chan event)
		_, next := live(t, local().SetParallelism(parallelism).FromCollection(in).Map(func(e event) event { return e }).KeyBy("Key").Sum("Value"))
		for i := range int64(3) {
			in <- event{"a", 0, 1}
			equal(t, next(), any(event{"a", 0, i + 1}))
		}
	}
}

func TestNegativeBufferTimeoutSendsOnlyFullBuffers(t *testing.T) {
	in := make(chan int)
	results := local().SetParallelism(2).FromCollection(in).SetBufferTimeout(-1).Map(func(n int) int { return n }).CollectAsync()
	arrived := make(chan bool, 1)
	must(t, results.Watch(func(engine.ResultBatch) { arrived <- true }))
	in <- 1
	eventually(t, "the record to be read", func() bool { return results.Job().Stats().Read == 1 })
	time.Sleep(150 * time.Millisecond)
	equal(t, len(arrived), 0)
	close(in)
	<-results.Job().Done()
	equal(t, len(arrived), 1)
}

func TestProcessingTimeFiresWhileInputIsQuiet(t *testing.T) {
	for name, windows := range map[string]func(*engine.KeyedStream) *engine.WindowedStream{
		"tumbling": func(k *engine.KeyedStream) *engine.WindowedStream {
			return k.Window(engine.TumblingProcessingTimeWindows(ms(10)))
		},
		"sliding": func(k *engine.KeyedStream) *engine.WindowedStream {
			return k.Window(engine.SlidingProcessingTimeWindows(ms(20), ms(10)))
		},
		"session": func(k *engine.KeyedStream) *engine.WindowedStream {
			return k.Window(engine.ProcessingTimeSessionWindows(ms(10)))
		},
		"continuous": func(k *engine.KeyedStream) *engine.WindowedStream {
			return k.Window(engine.GlobalWindows()).Trigger(engine.ContinuousProcessingTimeTrigger(ms(10)))
		},
	} {
		t.Run(name, func(t *testing.T) {
			in := make(chan event, 1)
			_, next := live(t, windows(local().FromCollection(in).KeyBy("Key")).Sum("Value"))
			in <- event{"a", 0, 7}
			equal(t, next(), any(event{"a", 0, 7}))

			equal(t, collect[event](t, windows(local().FromData(event{"b", 0, 3}).KeyBy("Key")).Sum("Value"))[0], event{"b", 0, 3})
		})
	}
}

func TestProcessingTimeTimersAndStateTTL(t *testing.T) {
	in := make(chan string, 1)
	_, next := live(t, local().FromCollection(in).KeyBy(0).Process(
		func(ctx engine.Context, n *int, _ string, emit func(string)) {
			*n++
			emit(fmt.Sprint("record ", *n))
			now := ctx.ProcessingTime()
			ctx.RegisterProcessingTimeTimer(now.Add(ms(5)))
			ctx.DeleteProcessingTimeTimer(now.Add(ms(5)))
			ctx.RegisterProcessingTimeTimer(now.Add(ms(30)))
		},
		engine.StateTTL(ms(20)),
		engine.OnTimer(func(ctx engine.Context, n *int, at time.Time, emit func(string)) {
			emit(fmt.Sprint("timer ", ctx.Key(), " ", *n, " ", ctx.ProcessingTime().Before(at), ctx.Timestamp().IsZero()))
		})))
	for range 2 {
		in <- "a"
		equal(t, []any{next(), next()}, []any{"record 1", "timer a 0 false true"})
	}

	count := func(n *int, _ string, emit func(int)) {
		*n++
		emit(*n)
	}
	equal(t, collect[int](t, local().FromData("a", "a").KeyBy(0).Process(count, engine.StateTTL(time.Hour))), []int{1, 2})
}

func TestIdleSourceDoesNotHoldTheWatermark(t *testing.T) {
	for _, parallelism := range []int{1, 2} {
		env, busy, quiet := local().SetParallelism(parallelism), make(chan event, 2), make(chan event)
		strategy := engine.MonotonousTimestamps("Time")
		_, next := live(t, env.FromCollection(busy).AssignTimestampsAndWatermarks(strategy).
			Union(env.FromCollection(quiet).AssignTimestampsAndWatermarks(strategy.WithIdleness(ms(10))).Filter(func(event) bool { return true })).
			KeyBy("Key").Window(engine.TumblingEventTimeWindows(ms(10))).Sum("Value"))
		busy <- event{"a", 1, 1}
		busy <- event{"a", 11, 1}
		equal(t, next(), any(event{"a", 1, 1}))
	}
}

func TestPeriodicWatermarks(t *testing.T) {
	sums := func(s *engine.DataStream) *engine.DataStream {
		return s.AssignTimestampsAndWatermarks(engine.MonotonousTimestamps("Time")).WindowAll(engine.TumblingEventTimeWindows(ms(10))).Sum("Value")
	}
	rare := local().SetAutoWatermarkInterval(time.Hour)
	equal(t, rare.AutoWatermarkInterval(), time.Hour)
	equal(t, collect[event](t, sums(rare.FromData(event{"", 1, 1}, event{"", 50, 1}, event{"", 2, 1}))), []event{{"", 1, 2}, {"", 50, 1}})

	in := make(chan event, 2)
	_, next := live(t, sums(local().SetAutoWatermarkInterval(ms(5)).FromCollection(in)))
	in <- event{"", 1, 1}
	in <- event{"", 50, 1}
	equal(t, next(), any(event{"", 1, 1}))
}
