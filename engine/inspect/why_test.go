package inspect_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/runnel-go/runnel/engine"
	"github.com/runnel-go/runnel/engine/inspect"
	"github.com/runnel-go/runnel/internal/expect"
)

func TestMain(m *testing.M) {
	time.Local = time.UTC
	goleak.VerifyTestMain(m)
}

type event struct {
	Key     string
	Time, N int64
}

var inspector inspect.Inspector

var must, contains = expect.NoError, expect.Contains

// at returns records of key "a" at the given seconds.
func at(seconds ...int64) (events []any) {
	for _, s := range seconds {
		events = append(events, event{"a", 1000 * s, 1})
	}
	return events
}

func stamped(s *engine.DataStream, delay time.Duration) *engine.DataStream {
	return s.AssignTimestampsAndWatermarks(engine.BoundedOutOfOrderness(delay, "Time"))
}

var tenSeconds = engine.TumblingEventTimeWindows(10 * time.Second)

func sums(s *engine.DataStream) *engine.DataStream { return s.KeyBy("Key").Window(tenSeconds).Sum("N") }

func start(t testing.TB, s *engine.DataStream) *engine.JobClient {
	results := s.CollectAsync()
	must(t, results.Watch(func(engine.ResultBatch) {}))
	t.Cleanup(results.Cancel)
	if results.Job().Bounded() {
		<-results.Job().Done()
	}
	return results.Job()
}

// either returns broken or else healthy.
func either[T any](isBroken bool, broken, healthy T) T {
	if isBroken {
		return broken
	}
	return healthy
}

func fed(t *testing.T, env *engine.Environment, build func(*engine.DataStream) *engine.DataStream, records ...any) *engine.JobClient {
	source := env.ManualSource(event{})
	job := start(t, build(source.DataStream))
	must(t, source.Send(records...))
	return job
}

func inUnit(perSecond int64) func(*testing.T, *engine.Environment, bool) *engine.JobClient {
	return func(t *testing.T, env *engine.Environment, broken bool) *engine.JobClient {
		unit := either(broken, perSecond, 1000)
		return start(t, sums(stamped(env.FromData(event{"a", 1700000000 * unit, 1}, event{"a", 1700000030 * unit, 1}), 0)))
	}
}

func joined(right event) func(*testing.T, *engine.Environment, bool) *engine.JobClient {
	return func(t *testing.T, env *engine.Environment, broken bool) *engine.JobClient {
		left, other := stamped(env.FromData(at(1, 2)...), 0), stamped(env.FromData(either(broken, right, event{"a", 3000, 1})), 0)
		return start(t, left.Join(other).Where("Key").EqualTo("Key").Window(tenSeconds).Apply(func(l, _ event) event { return l }))
	}
}

// Each cause has a pipeline that is broken and a twin that is healthy.
var causes = []struct {
	name  string
	cause inspect.Cause
	says  []string
	run   func(t *testing.T, env *engine.Environment, broken bool) *engine.JobClient
}{
	{"no input", inspect.NoInput, []string{"No input yet: #1 ManualSource", "Send"}, func(t *testing.T, env *engine.Environment, broken bool) *engine.JobClient {
		return fed(t, env, func(s *engine.DataStream) *engine.DataStream { return s.KeyBy("Key").Sum("N") }, either(broken, nil, at(1))...)
	}},
	{"filter", inspect.NothingPasses, []string{"#2 Filter", "none of its 3 records", "{Key:a Time:1000 N:1}"}, func(t *testing.T, env *engine.Environment, broken bool) *engine.JobClient {
		return start(t, env.FromData(at(1, 2, 3)...).Filter(func(e event) bool { return e.Time > either[int64](broken, 3000, 2000) }))
	}},
	{"watermark short", inspect.WatermarkShort, []string{"00:00:00–00:00:10", "5s short", "stamped 00:00:12"}, func(t *testing.T, env *engine.Environment, broken bool) *engine.JobClient {
		return fed(t, env, func(s *engine.DataStream) *engine.DataStream { return sums(stamped(s, 2*time.Second)) }, at(1, either[int64](broken, 7, 12))...)
	}},
	{"idle source", inspect.WatermarkHeld, []string{"#3 ManualSource", "no record", "WithIdleness"}, func(t *testing.T, env *engine.Environment, broken bool) *engine.JobClient {
		busy, quiet := env.ManualSource(event{}), env.ManualSource(event{})
		strategy := engine.MonotonousTimestamps("Time")
		job := start(t, sums(stamped(busy.DataStream, 0).Union(quiet.AssignTimestampsAndWatermarks(either(broken, strategy, strategy.WithIdleness(time.Minute))))))
		must(t, busy.Send(at(1, 25)...))
		must(t, busy.AdvanceClock(time.Minute))
		return job
	}},
	{"idle subtask", inspect.WatermarkHeld, []string{"Subtask 2 of #3 AssignTimestampsAndWatermarks"}, func(t *testing.T, env *engine.Environment, broken bool) *engine.JobClient {
		return fed(t, env.SetParallelism(2), func(s *engine.DataStream) *engine.DataStream {
			return sums(stamped(either(broken, s.Global(), s.Rebalance()).Map(func(e event) event { return e }), 0))
		}, at(1, 2, 25, 26)...)
	}},
	{"seconds", inspect.WrongUnit, []string{"look like seconds", "2023-11-14", "time.Unix(t, 0)"}, inUnit(1)},
	{"nanoseconds", inspect.WrongUnit, []string{"look like nanoseconds", "time.Unix(0, t)"}, inUnit(1e9)},
	{"far future", inspect.FarFuture, []string{"Record 3 of", "Time:4000000000000", "dropped 3 records"}, func(t *testing.T, env *engine.Environment, broken bool) *engine.JobClient {
		const far = 4e9 // the twin pauses for as long, and carries on from there
		return start(t, sums(stamped(env.FromData(either(broken, at(1, 2, far, 3, 4, 5), at(1, 2, far, far+1, far+2))...), 0)))
	}},
	{"far future in a long batch", inspect.FarFuture, []string{"Record 50,001 of"}, func(t *testing.T, env *engine.Environment, broken bool) *engine.JobClient {
		return start(t, sums(stamped(env.FromSequence(0, 99_999).Map(func(n int64) event {
			return event{"a", either(broken && n == 50_000, 4e12, 100*n), 1}
		}), 0)))
	}},
	{"far future first", inspect.FarFuture, []string{"Record 1 of"}, func(t *testing.T, env *engine.Environment, broken bool) *engine.JobClient {
		return start(t, sums(stamped(env.FromData(at(either[int64](broken, 4e9, 0), 1, 2, 3)...), 0)))
	}},
	{"late", inspect.Late, []string{"2 of 6 records", "Time:3000", "BoundedOutOfOrderness(19*time.Second"}, func(t *testing.T, env *engine.Environment, broken bool) *engine.JobClient {
		return start(t, sums(stamped(env.FromData(at(1, 15, 8, 22, 3, 23)...), either(broken, time.Second, 19*time.Second))))
	}},
	{"count window", inspect.WindowUnfilled, []string{"every 5 records", "fullest has 4"}, func(t *testing.T, env *engine.Environment, broken bool) *engine.JobClient {
		return start(t, env.FromData(at(1, 2, 3, 4)...).KeyBy("Key").CountWindow(either(broken, 5, 2)).Sum("N"))
	}},
	{"join keys", inspect.KeysNeverMatch, []string{`"a" and "A" differ only in case`}, joined(event{"A", 3000, 1})},
	{"join times", inspect.TimesNeverMatch, []string{"00:00:01 on the left", "00:01:00 on the right"}, joined(event{"a", 60000, 1})},
	{"unstable key", inspect.UnstableKey, []string{"two keys", "{Key:a Time:1000 N:1}"}, func(t *testing.T, env *engine.Environment, broken bool) *engine.JobClient {
		var calls atomic.Int64
		return start(t, env.FromData(at(1, 2)...).KeyBy(func(e event) string { return fmt.Sprint(e.Key, either(broken, calls.Add(1), 0)) }).Sum("N"))
	}},
	{"slow operator", inspect.SlowOperator, []string{`#3 Map "lookup"`, "SetParallelism"}, func(t *testing.T, env *engine.Environment, broken bool) *engine.JobClient {
		numbers := env.AddSource(func(ctx engine.Context, emit func(int)) error {
			for emit(0); broken; {
				emit(1)
			}
			<-ctx.Done()
			return nil
		})
		done := make(chan struct{}, 1)
		job := start(t, numbers.Map(func(n int) int { return n }).Map(func(n int) int {
			time.Sleep(3 * time.Millisecond)
			select {
			case done <- struct{}{}:
			default:
			}
			return n
		}).Name("lookup"))
		<-done
		return job
	}},
	{"stuck operator", inspect.SlowOperator, []string{"#2 Map", "one batch"}, func(t *testing.T, env *engine.Environment, broken bool) *engine.JobClient {
		records, entered := make(chan int, 1), make(chan struct{})
		records <- 1
		job := start(t, env.FromCollection(records).Map(func(ctx engine.Context, n int) int {
			if close(entered); broken {
				<-ctx.Done()
			}
			return n
		}))
		<-entered
		return job
	}},
}

func TestWhy(t *testing.T) {
	for _, c := range causes {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			d, err := inspector.Why(t.Context(), c.run(t, engine.CreateLocalEnvironment(), true))
			must(t, err)
			if len(d.Findings) != 1 || d.Findings[0].Cause != c.cause {
				t.Fatalf("broken: %+v, want only %q", d, c.cause)
			}
			contains(t, d.Findings[0].What+" "+d.Findings[0].Fix, c.says...)

			d, err = inspector.Why(t.Context(), c.run(t, engine.CreateLocalEnvironment(), false))
			must(t, err)
			if len(d.Findings) > 0 || !strings.HasPrefix(d.Summary, "Nothing is wrong") {
				t.Errorf("healthy: %+v", d)
			}
		})
	}
}

func TestWhyWithoutAJob(t *testing.T) {
	env := engine.CreateLocalEnvironment()
	stream := env.FromData(1)
	d, err := inspector.WhyIdle(stream, "numbers")
	must(t, err)
	contains(t, fmt.Sprint(d), "numbers has no sink", "numbers.CollectAsync()")
	stream.AddSink(func(int) {})
	d, err = inspector.WhyIdle(stream, "numbers")
	must(t, err)
	contains(t, fmt.Sprint(d), "no job has been started", "env.Execute()")
	job, err := env.ExecuteAsync()
	must(t, err)
	<-job.Done()
	if d, err = inspector.Why(t.Context(), job); err != nil || len(d.Findings) > 0 || !inspect.Runs(job, stream) {
		t.Errorf("healthy: %+v, %v", d, err)
	}
}
