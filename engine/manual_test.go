package engine_test

import (
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/runnel-go/runnel/engine"
)

func ExampleEnvironment_ManualSource() {
	type Sale struct{ At, Cents int64 }
	env := engine.CreateLocalEnvironment()
	sales := env.ManualSource(Sale{}, "At")
	var totals []int64
	sales.WindowAll(engine.TumblingEventTimeWindows(time.Second)).Sum("Cents").AddSink(func(s Sale) { totals = append(totals, s.Cents) })
	job, _ := env.ExecuteAsync()
	defer job.Cancel()

	_ = sales.Send(Sale{100, 5}, Sale{900, 7}, Sale{1200, 1})
	fmt.Println(totals)
	_ = sales.Watermark(time.UnixMilli(999))
	fmt.Println(totals)
	// Output:
	// []
	// [12]
}

func TestManualCallsReturnWhenTheirEffectsAreVisible(t *testing.T) {
	for _, parallelism := range []int{1, 3} {
		env := local().SetParallelism(parallelism).SetBufferTimeout(time.Hour)
		source := env.ManualSource(event{})
		var mu sync.Mutex
		var total int64
		source.KeyBy("Key").Window(engine.TumblingProcessingTimeWindows(time.Minute)).Sum("Value").Rebalance().AddSink(func(e event) {
			mu.Lock()
			defer mu.Unlock()
			total += e.Value
		})
		job, err := env.ExecuteAsync()
		must(t, err)
		for round := range int64(50) {
			must(t, source.Send(event{"a", 0, 1}, event{"b", 0, 1}, event{"c", 0, 1}))
			must(t, source.AdvanceClock(time.Minute-time.Millisecond))
			equal(t, total, 3*round)
			must(t, source.AdvanceClock(time.Millisecond))
			equal(t, total, 3*round+3)
		}
		must(t, source.Close())
		equal(t, job.Status(), engine.JobFinished)
		failsWith(t, source.Send(event{}), "closed")
	}
}

func TestManualSourceMistakes(t *testing.T) {
	source := local().ManualSource(0)
	failsWith(t, source.Send("one"), "holds int", "record 1 is string")
	failsWith(t, source.Watermark(time.Now()), "no event time")
	defer source.Map(func(int) (int, error) { return 0, errors.New("boom") }).CollectAsync().Cancel()
	failsWith(t, source.Send(1), "boom")
}

func TestReplayGivesAnEditedPipelineTheSameRecords(t *testing.T) {
	live := local().AddSource(func(_ engine.Context, emit func(int)) error {
		for i := 1; ; i++ {
			emit(i)
			time.Sleep(time.Millisecond)
		}
	}, engine.Endless())
	recording, err := live.Record(40, time.Minute)
	must(t, err)
	equal(t, collect[int](t, recording.Replay(live.Filter(func(n int) bool { return n > 37 }))), []int{38, 39, 40})
	windows := recording.Replay(live.WindowAll(engine.TumblingProcessingTimeWindows(ms(5))).Sum(0))
	sums := collect[int](t, windows)
	if equal(t, collect[int](t, windows), sums); len(sums) < 8 {
		t.Errorf("40 ms of records fell into %d windows of 5 ms", len(sums))
	}
	failsWith(t, recording.Replay(local().SocketTextStream("localhost", 1)).Err(), "not in the recording")
}

func TestSeveralBoundedSourcesInterleaveTheSameOnEveryRun(t *testing.T) {
	env := local()
	manual := env.ManualSource(int64(0))
	must(t, manual.Send(int64(-1), int64(-2)))
	must(t, manual.Close())
	recording, err := manual.Record(10, time.Minute)
	must(t, err)
	all := env.FromSequence(0, 5000).Union(env.FromSequence(1e6, 1e6+300), env.FromCollection([]int64{7, 8, 9}), recording.Replay(manual))
	sums := all.KeyBy(func(n int64) int64 { return n % 3 }).Sum(0)
	first := collect[int64](t, sums)
	equal(t, len(first), 5001+301+3+2)
	for range 20 {
		equal(t, collect[int64](t, sums), first)
	}
}
