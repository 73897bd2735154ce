//go:build cluster

package clustertest

import (
	"testing"
)

// BenchmarkTumbling sums 80 million records by 10,000 keys in windows of a second,
// at parallelism 2. An operation is one job, from the upload to the result.
func BenchmarkTumbling(b *testing.B) {
	const records = 80_000_000
	s := newSession(b)
	s.run("%s", `type Sample struct{ Key, Time, Value int64 }
type Total struct{ sum engine.LongCounter }
func (t *Total) Open(ctx engine.Context) { t.sum = ctx.LongCounter("sum") }
func (t *Total) Invoke(s Sample) { t.sum.Add(s.Value) }
tumbling := func(env *engine.Environment, records int64) any {
	samples := env.SetParallelism(2).FromSequence(0, records-1).Map(func(n int64) Sample {
		i := n%(records/2)*2 + n/(records/2) // the subtasks take turns along the time axis
		z := uint64(i+1) * 0x9E3779B97F4A7C15
		z = (z ^ z>>30) * 0xBF58476D1CE4E5B9
		h := int64((z ^ z>>27) >> 1)
		return Sample{h % 10_000, i / 200 * 2, (h >> 40) % 1000}
	})
	samples.AssignTimestampsAndWatermarks(engine.MonotonousTimestamps("Time")).KeyBy("Key").
		Window(engine.TumblingEventTimeWindows(time.Second)).
		Reduce(func(a, b Sample) Sample { return Sample{a.Key, a.Time, a.Value + b.Value} }).AddSink(&Total{})
	result, err := env.Execute()
	if err != nil {
		return err
	}
	return result.AccumulatorResult("sum")
}`)
	want := s.run("fmt.Println(tumbling(engine.CreateLocalEnvironment(), %d))", records)
	s.run("_ = tumbling(env, %d)", records/5) // compiles the functions, and warms the JVMs
	for b.Loop() {
		if got := s.run("fmt.Println(tumbling(env, %d))", records); got != want {
			b.Fatalf("the sum is %q, but should be %q", got, want)
		}
	}
	b.ReportMetric(records*float64(b.N)/b.Elapsed().Seconds()/1e6, "Mrecords/s")
}
