package engine_test

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/runnel-go/runnel/engine"
)

type sample struct{ Key, Time, Value int64 }

type word struct {
	Text  string
	Count int64
}

const lanes = 2

func mix(i int64) int64 {
	z := uint64(i+1) * 0x9E3779B97F4A7C15
	z = (z ^ z>>30) * 0xBF58476D1CE4E5B9
	return int64((z ^ z>>27) >> 1)
}

// samples returns records in which the subtasks take turns along the time axis.
func samples(env *engine.Environment, records, keys int64) *engine.DataStream {
	perLane := (records + lanes - 1) / lanes
	return env.FromSequence(0, records-1).Map(engine.MapFunc(func(n int64) sample {
		i := n%perLane*lanes + n/perLane
		h := mix(i)
		return sample{h % keys, i / 200 * 2, (h >> 40) % 1000}
	}))
}

func timedSamples(env *engine.Environment, records, keys int64) *engine.DataStream {
	return samples(env, records, keys).AssignTimestampsAndWatermarks(
		engine.MonotonousTimestamps(engine.KeyFunc(func(s sample) int64 { return s.Time })))
}

var (
	sampleKey   = engine.KeyFunc(func(s sample) int64 { return s.Key })
	sampleValue = engine.MapFunc(func(s sample) int64 { return s.Value })
	addSamples  = engine.ReduceFunc(func(a, b sample) sample { return sample{a.Key, a.Time, a.Value + b.Value} })
)

type tally struct{ rows, sum engine.LongCounter }

func (t *tally) Open(ctx engine.Context) {
	t.rows, t.sum = ctx.LongCounter("rows"), ctx.LongCounter("sum")
}

func (t *tally) Invoke(v int64) {
	t.rows.Add(1)
	t.sum.Add(v)
}

// workload runs a job of b.N records, so that the time per operation is the time per record.
func workload(b *testing.B, build func(env *engine.Environment, records int64) *engine.DataStream) {
	env := engine.CreateLocalEnvironment().SetParallelism(lanes)
	build(env, int64(b.N)).AddSink(engine.RichSink(&tally{}))
	b.ReportAllocs()
	b.ResetTimer()
	if _, err := env.Execute(); err != nil {
		b.Fatal(err)
	}
}

func windowed(b *testing.B, keys int64, assigner engine.WindowAssigner) {
	workload(b, func(env *engine.Environment, records int64) *engine.DataStream {
		return timedSamples(env, records, keys).KeyBy(sampleKey).Window(assigner).Reduce(addSamples).Map(sampleValue)
	})
}

func BenchmarkStateless(b *testing.B) {
	workload(b, func(env *engine.Environment, records int64) *engine.DataStream {
		return samples(env, records, 10_000).
			Filter(engine.FilterFunc(func(s sample) bool { return s.Key%3 == 0 })).
			Map(engine.MapFunc(func(s sample) int64 { return s.Value * 908 / 1000 }))
	})
}

func writeWords(b *testing.B, words int64) string {
	path := filepath.Join(b.TempDir(), "words.txt")
	file, err := os.Create(path)
	if err != nil {
		b.Fatal(err)
	}
	w := bufio.NewWriter(file)
	for i := range words {
		fmt.Fprintf(w, "w%d%c", mix(i)%50_000, "         \n"[i%10])
	}
	if err := w.Flush(); err != nil {
		b.Fatal(err)
	}
	if err := file.Close(); err != nil {
		b.Fatal(err)
	}
	return path
}

func BenchmarkWordCount(b *testing.B) {
	workload(b, func(env *engine.Environment, records int64) *engine.DataStream {
		return env.ReadTextFile(writeWords(b, records)).
			FlatMap(engine.FlatMapFunc(func(line string, emit func(word)) {
				for _, w := range strings.Split(line, " ") {
					emit(word{w, 1})
				}
			})).
			KeyBy(engine.KeyFunc(func(w word) string { return w.Text })).
			Reduce(engine.ReduceFunc(func(a, b word) word { return word{a.Text, a.Count + b.Count} })).
			Map(engine.MapFunc(func(w word) int64 { return w.Count }))
	})
}

func BenchmarkTumbling(b *testing.B) {
	windowed(b, 10_000, engine.TumblingEventTimeWindows(time.Second))
}

func BenchmarkSliding(b *testing.B) {
	windowed(b, 10_000, engine.SlidingEventTimeWindows(10*time.Second, 2*time.Second))
}

func BenchmarkSession(b *testing.B) {
	windowed(b, 50_000, engine.EventTimeSessionWindows(1001*time.Millisecond))
}

func BenchmarkTimers(b *testing.B) {
	workload(b, func(env *engine.Environment, records int64) *engine.DataStream {
		return timedSamples(env, records, 1_000_000).KeyBy(sampleKey).Process(
			engine.KeyedProcessFunc(func(ctx engine.Context, sum *int64, s sample, _ func(int64)) {
				*sum += s.Value
				ctx.RegisterEventTimeTimer(time.UnixMilli((s.Time/10_000 + 1) * 10_000))
			}),
			engine.OnTimer(engine.KeyedProcessFunc(func(_ engine.Context, sum *int64, _ time.Time, emit func(int64)) {
				emit(*sum)
				*sum = 0
			})))
	})
}

func BenchmarkJoin(b *testing.B) {
	workload(b, func(env *engine.Environment, records int64) *engine.DataStream {
		all := timedSamples(env, records, 100_000)
		even := all.Filter(engine.FilterFunc(func(s sample) bool { return s.Value%2 == 0 })).KeyBy(sampleKey)
		odd := all.Filter(engine.FilterFunc(func(s sample) bool { return s.Value%2 == 1 })).KeyBy(sampleKey)
		return even.IntervalJoin(odd).Between(-time.Second, time.Second).
			Process(engine.FlatJoinFunc(func(l, r sample, emit func(int64)) { emit(l.Value + r.Value) }))
	})
}

// BenchmarkFieldSelectors is BenchmarkTumbling with field names in place of functions.
func BenchmarkFieldSelectors(b *testing.B) {
	workload(b, func(env *engine.Environment, records int64) *engine.DataStream {
		return samples(env, records, 10_000).AssignTimestampsAndWatermarks(engine.MonotonousTimestamps("Time")).
			KeyBy("Key").Window(engine.TumblingEventTimeWindows(time.Second)).Sum("Value").Map(sampleValue)
	})
}

func BenchmarkSourceFunction(b *testing.B) {
	workload(b, func(env *engine.Environment, records int64) *engine.DataStream {
		return env.SetParallelism(1).AddSource(engine.SourceFunc(func(_ engine.Context, emit func(int64)) error {
			for i := range records {
				emit(i)
			}
			return nil
		}))
	})
}

func BenchmarkReflectiveMap(b *testing.B) {
	workload(b, func(env *engine.Environment, records int64) *engine.DataStream {
		return env.SetParallelism(1).FromSequence(1, records).Map(func(n int64) int64 { return n + 1 })
	})
}

// BenchmarkTinyJob builds and runs a whole job of three records per operation.
func BenchmarkTinyJob(b *testing.B) {
	env := engine.CreateLocalEnvironment()
	for b.Loop() {
		var counts []word
		if err := env.FromData(word{"a", 1}, word{"b", 1}, word{"a", 1}).KeyBy("Text").Sum("Count").Collect(&counts); err != nil {
			b.Fatal(err)
		}
	}
}
