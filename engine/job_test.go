package engine_test

import (
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/runnel-go/runnel/engine"
)

func endless(env *engine.Environment) *engine.DataStream { return env.FromSequence(0, math.MaxInt64-1) }

// lifecycle counts the calls of Open and Close over all its copies.
type lifecycle struct {
	opened, closed *atomic.Int32
	failAt         int64
	closeErr       error
}

func newLifecycle(failAt int64) lifecycle {
	return lifecycle{opened: new(atomic.Int32), closed: new(atomic.Int32), failAt: failAt}
}

func (l lifecycle) Open(engine.Context) { l.opened.Add(1) }

func (l lifecycle) Close() error {
	l.closed.Add(1)
	return l.closeErr
}

func (l lifecycle) Map(n int64) int64 {
	if n == l.failAt {
		panic("boom")
	}
	return n
}

func TestFailuresNameOperatorRecordAndCause(t *testing.T) {
	errBad := errors.New("bad record")
	for _, batchSize := range []int{0, 1024} {
		env := local().SetBatchSize(batchSize)
		s := env.FromData(event{"a", 1, 1}, event{"a", 2, 2}, event{"b", 3, 0}, event{"a", 4, 0})
		keyed := s.AssignTimestampsAndWatermarks(engine.MonotonousTimestamps("Time")).KeyBy("Key")
		second := keyed.Window(engine.TumblingEventTimeWindows(time.Second))
		divide := func(e event) int64 { return 1 / e.Value }
		ratio := func(a, b event) event { return event{a.Key, 0, divide(b)} }
		for _, c := range []struct {
			stream *engine.DataStream
			want   []string
		}{
			{s.Map(divide), []string{"Map: job_test.go:", "record {Key:b Time:3 Value:0}: panic at job_test.go:", "divide by zero"}},
			{s.Map(engine.MapFunc(divide)).Name("invert"), []string{`Map "invert": job_test.go:`, "record {Key:b"}},
			{s.FlatMap(func(e event, emit func(event)) { emit(e) }).Map(divide), []string{"Map: job_test.go:", "record {Key:b"}},
			{s.KeyBy(divide).Sum("Value"), []string{"KeyBy: job_test.go:", "record {Key:b"}},
			{keyed.Reduce(ratio), []string{"Reduce: job_test.go:", "record {Key:a Time:4"}},
			{second.Reduce(ratio), []string{"Reduce: job_test.go:", "record {Key:a Time:4"}},
			{second.Process(func([]event, func(int)) error { return errBad }), []string{`key "a": bad record`}},
			{s.KeyBy(func(event) any { return []int{1} }).Sum("Value"), []string{"KeyBy: ", "the key [1] cannot be compared"}},
			{env.FromData((*event)(nil)).KeyBy("Key").Sum("Value"), []string{"the field Key is behind a nil pointer"}},
			{s.Map(func(ctx engine.Context, _ event) int { ctx.ClearState(); return 0 }), []string{"Process after KeyBy"}},
			{keyed.Process(func(ctx engine.Context, _ event, _ func(int)) { ctx.RegisterEventTimeTimer(time.Now()) }), []string{"add engine.OnTimer"}},
			{s.Process(func(ctx engine.Context, _ event, _ func(int)) { ctx.Output("x", 1) }).SideOutput("x", ""), []string{`"x" holds string, but was given int`}},
			{s.PartitionCustom(func(string, int) int { return 7 }, "Key").Map(divide).SetParallelism(2), []string{"PartitionCustom: ", "chose subtask 7"}},
			{env.FromData(int64(math.MaxInt64)).AssignTimestampsAndWatermarks(engine.MonotonousTimestamps(0)), []string{"out of range"}},
			{s.FlatMap(func(e event, emit func(event)) {
				defer func() { _ = recover() }()
				for range 2000 {
					emit(e)
				}
			}).Map(divide), []string{"Map: job_test.go:", "recovered"}},
		} {
			failsWith(t, c.stream.Collect(new([]any)), c.want...)
		}
		err := s.Filter(func(event) (bool, error) { return false, errBad }).Collect(new([]event))
		equal(t, errors.Is(err, errBad), true)
	}
}

func TestCloseRunsHoweverTheJobEnds(t *testing.T) {
	env := local().SetParallelism(3)
	failing := newLifecycle(5000)
	failsWith(t, endless(env).Map(failing).Rebalance().Filter(func(int64) bool { return false }).Collect(new([]int64)), "record 5000", "boom")
	equal(t, failing.closed.Load(), failing.opened.Load())

	cancelled := newLifecycle(-1)
	results := endless(env).Map(cancelled).CollectAsync()
	eventually(t, "the subtasks to open", func() bool { return cancelled.opened.Load() == 3 })
	equal(t, results.Job().Status(), engine.JobRunning)
	results.Cancel()
	equal(t, cancelled.closed.Load(), 3)
	equal(t, results.Job().Status(), engine.JobCanceled)
	must(t, results.Err())
	_, err := results.Job().JobExecutionResult()
	equal(t, err, engine.ErrCanceled)

	unclosable := newLifecycle(-1)
	unclosable.closeErr = errors.New("disk full")
	failsWith(t, env.FromSequence(1, 3).Map(unclosable).Collect(new([]int64)), "Map: job_test.go:", "Close: disk full")
}

func TestDeferredEmitSurvivesCancel(t *testing.T) {
	flood := func(emit func(int64)) {
		defer func() {
			for n := range int64(100_000) {
				emit(n)
			}
		}()
		for {
			emit(0)
		}
	}
	for _, s := range []*engine.DataStream{local().AddSource(flood), local().FromData(1).FlatMap(func(_ int, emit func(int64)) { flood(emit) })} {
		results := s.CollectAsync()
		for range results.All() {
			break
		}
		equal(t, results.Job().Status(), engine.JobCanceled)
	}
}

// One that seemed to have finished would be taken for complete by its checkpoints.
func TestJobCancelledAsItStartsHasNotFinished(t *testing.T) {
	for round := range 5000 {
		job := endless(local()).CollectAsync().Job()
		if job.Cancel(); job.Status() != engine.JobCanceled {
			t.Fatalf("round %d: the job is %s", round, job.Status())
		}
	}
}

func TestCancelLeavesStuckCodeBehind(t *testing.T) {
	entered, release := make(chan bool), make(chan bool)
	defer close(release)
	results := local().FromData(1).Map(func(n int) int {
		entered <- true
		<-release
		return n
	}).CollectAsync()
	<-entered
	results.Cancel()
	equal(t, results.Job().Status(), engine.JobCanceled)
}

func TestJobWaitsForItsConsumer(t *testing.T) {
	for _, parallelism := range []int{1, 2} {
		results := endless(local().SetParallelism(parallelism)).KeyBy(func(n int64) int64 { return n % 9 }).Max(0).CollectAsync()
		var read int64
		eventually(t, "the source to be held up", func() bool {
			before := read
			time.Sleep(20 * time.Millisecond)
			read = results.Job().Stats().Read
			return read > 8000 && read == before
		})
		if read > 200_000 {
			t.Fatalf("%d records were read for nobody", read)
		}
		n := 0
		for range results.All() {
			if n++; n == 300_000 {
				break
			}
		}
		equal(t, n, 300_000)
		equal(t, results.Job().Status(), engine.JobCanceled)
		equal(t, len(slices.Collect(results.All())), 0)
		equal(t, results.Err(), engine.ErrConsumed)
	}
}

func TestRefusedLoopLeavesTheFirstOneWhole(t *testing.T) {
	results, n := local().FromSequence(1, 3).CollectAsync(), 0
	for range results.All() {
		if n++; n == 2 {
			equal(t, len(slices.Collect(results.All())), 0)
			equal(t, results.Err(), engine.ErrConsumed)
		}
	}
	equal(t, n, 3)
	must(t, results.Err())
}

func TestWatchKeepsRowsAndWindows(t *testing.T) {
	for _, parallelism := range []int{1, 3} {
		env := local().SetParallelism(parallelism)
		keyed := env.FromSequence(0, 9999).SetParallelism(1).AssignTimestampsAndWatermarks(engine.MonotonousTimestamps(0)).
			Map(func(n int64) event { return event{fmt.Sprint(n % 10), n, 1} }).KeyBy("Key")
		text := func(e event) string { return fmt.Sprint(e.Key, "=", e.Value) }
		finish := func(r *engine.Results, kind engine.ResultKind, watcher func(engine.ResultBatch)) {
			equal(t, r.Kind(), kind)
			must(t, r.Watch(watcher))
			<-r.Job().Done()
			equal(t, r.Watch(watcher), engine.ErrConsumed)
			stats := r.Job().Stats()
			equal(t, []any{r.Job().Bounded(), stats.Read, stats.Progress, stats.Watermark.UnixMilli()}, []any{true, int64(10000), 1.0, int64(9998)})
		}

		rows := map[int32]string{}
		finish(keyed.Sum("Value").Filter(func(e event) bool { return e.Key < "3" }).Map(text).CollectAsync(), engine.RollingResults,
			func(b engine.ResultBatch) {
				for i, row := range b.Rows() {
					rows[row] = b.Values().Index(i).String()
				}
			})
		var lines []string
		for _, line := range rows {
			lines = append(lines, line)
		}
		equal(t, sorted(lines), []string{"0=1000", "1=1000", "2=1000"})

		windows := map[[2]int64]int{}
		finish(keyed.Window(engine.TumblingEventTimeWindows(5*time.Second)).Sum("Value").Rebalance().Map(text).CollectAsync(), engine.WindowedResults,
			func(b engine.ResultBatch) {
				for i := range b.Len() {
					start, end := b.Window(i)
					windows[[2]int64{start.UnixMilli(), end.UnixMilli()}]++
				}
			})
		equal(t, windows, map[[2]int64]int{{0, 5000}: 10, {5000, 10000}: 10})
	}
}

// distinct is an accumulator whose added and result types differ.
type distinct struct{ seen map[string]bool }

func (d *distinct) Result() int { return len(d.seen) }
func (d *distinct) Merge(other *distinct) {
	for key := range other.seen {
		d.seen[key] = true
	}
}

type keyCounter struct{ keys *distinct }

func (k *keyCounter) Open(ctx engine.Context) { ctx.AddAccumulator("keys", k.keys) }
func (k *keyCounter) Invoke(key string)       { k.keys.seen[key] = true }

func TestAccumulatorsCanBeReadWhileTheJobRuns(t *testing.T) {
	env, finish := local().SetParallelism(2), make(chan bool)
	env.AddSource(func(ctx engine.Context, emit func(string)) {
		for _, key := range []string{"a", "b", "a", "c", "c"} {
			ctx.IntCounter("read").Add(1)
			emit(key)
		}
		<-finish
	}).AddSink(&keyCounter{&distinct{map[string]bool{}}})
	job, err := env.ExecuteAsync("counting")
	must(t, err)
	eventually(t, "the accumulators", func() bool { return fmt.Sprint(job.Accumulators()) == "map[keys:3 read:5]" })
	close(finish)
	result, err := job.JobExecutionResult()
	must(t, err)
	equal(t, []any{result.AccumulatorResult("keys"), job.Name(), job.Status(), job.Bounded()}, []any{3, "counting", engine.JobFinished, false})

	failsWith(t, env.FromData(1).
		Map(func(ctx engine.Context, n int) int { ctx.IntCounter("n"); return n }).
		Map(func(ctx engine.Context, n int) int { ctx.Histogram("n"); return n }).Collect(new([]int)), `"n" is both`)
}

func TestDroppedRecordsAreReported(t *testing.T) {
	keyed := local().FromData(event{"a", 1, 1}, event{"a", 25, 1}, event{"a", 2, 1}).
		AssignTimestampsAndWatermarks(engine.MonotonousTimestamps("Time")).KeyBy("Key")
	both := keyed.Window(engine.SlidingEventTimeWindows(ms(3), ms(10))).Sum("Value").Union(keyed.CountWindow(2).Sum("Value"))
	note := captured(t, &os.Stderr, func() { equal(t, len(collect[event](t, both)), 2) })
	failsWith(t, errors.New(note), "Collect: ", "records dropped: 1 late, 1 in a gap between windows, 1 left in unfired windows\n")
}

func TestSerialJobsRepeatExactly(t *testing.T) {
	env := local()
	stamp := engine.MonotonousTimestamps(0)
	pushed := env.AddSource(engine.SourceFunc(func(_ engine.Context, emit func(int64)) error {
		for i := range int64(5000) {
			emit(i)
		}
		return nil
	})).AssignTimestampsAndWatermarks(stamp)
	numbers := env.FromSequence(100, 9000).AssignTimestampsAndWatermarks(stamp)
	all := numbers.Union(pushed, numbers.Map(engine.MapFunc(func(n int64) int64 { return -n })))
	first := collect[int64](t, all)
	equal(t, len(first), 5000+2*8901)
	for range 10 {
		equal(t, collect[int64](t, all), first)
	}
}

func TestSourcesKeepTogetherInEventTime(t *testing.T) {
	for _, parallelism := range []int{1, 2} {
		env := local()
		var slowAt, lead atomic.Int64
		timed := func(records int64, stamp func(int64) int64) *engine.DataStream {
			return env.FromSequence(1, records).AssignTimestampsAndWatermarks(engine.MonotonousTimestamps(engine.KeyFunc(stamp)))
		}
		slow := timed(4_000_000, func(n int64) int64 {
			if n%1000 == 0 {
				slowAt.Store(n / 8)
			}
			return n / 8
		})
		fast := timed(500_000, func(n int64) int64 {
			lead.Store(max(lead.Load(), n-slowAt.Load()))
			return n
		})
		slow.Union(fast).AddSink(engine.SinkFunc(func(int64) {})).SetParallelism(parallelism)
		_, err := env.Execute()
		must(t, err)
		if lead.Load() > 100_000 {
			t.Errorf("one source ran %d records ahead", lead.Load())
		}
	}
}
