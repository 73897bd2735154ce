package display

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/runnel-go/runnel/engine"
)

// frame is the time between paintings.
const frame = 100 * time.Millisecond

func paint(table *LiveTable) Snapshot {
	s := table.Snapshot()
	tableIn(s, Viewport{Rows: 30}).Lines(Layout{Width: 100})
	return s
}

// BenchmarkLiveTable runs a job that does almost nothing, in turn with a consumer
// that does nothing and with a table. It compares the fastest run of each.
func BenchmarkLiveTable(b *testing.B) {
	const records = 20_000_000
	events := func(keys int64) *engine.DataStream {
		return engine.CreateLocalEnvironment().FromSequence(1, records).
			Map(engine.MapFunc(func(i int64) event { return event{i * 7919 % keys, i, 1} }))
	}
	for _, c := range []struct {
		name   string
		stream *engine.DataStream
	}{
		{"appended", events(10)},
		{"rolling/keys=10", events(10).KeyBy("Key").Sum("Sum")},
		{"rolling/keys=1000", events(1000).KeyBy("Key").Sum("Sum")},
		{"rolling/keys=100000", events(100_000).KeyBy("Key").Sum("Sum")},
		{"windowed", events(10_000).AssignTimestampsAndWatermarks(engine.MonotonousTimestamps("Time")).
			KeyBy("Key").Window(engine.TumblingEventTimeWindows(10 * time.Second)).Sum("Sum")}, // a result for each record
	} {
		b.Run(c.name, func(b *testing.B) {
			without, with := math.Inf(1), math.Inf(1)
			for b.Loop() {
				without = min(without, timeResults(b, c.stream.CollectAsync(), false)/records)
				with = min(with, timeResults(b, c.stream.CollectAsync(), true)/records)
			}
			b.ReportMetric(without, "job-ns/record")
			b.ReportMetric(with-without, "table-ns/record")
			b.ReportMetric(100*(with/without-1), "%-slower")
		})
	}
}

func timeResults(b *testing.B, results *engine.Results, inTable bool) (nanoseconds float64) {
	var table *LiveTable
	var frames <-chan time.Time
	var err error
	if inTable {
		table, err = NewLiveTable(results)
		frames = time.Tick(frame)
	} else {
		err = results.Watch(func(engine.ResultBatch) {})
	}
	for err == nil && results.Job().Status() == engine.JobRunning {
		select {
		case <-frames:
			paint(table)
		case <-results.Job().Done():
			err = results.Err()
		}
	}
	if err != nil {
		b.Fatal(err)
	}
	return float64(results.Job().Stats().Elapsed)
}

// BenchmarkQuietStreamToTable times one record at a time from a channel, through
// KeyBy, until a painting would show it. A front end adds at most one frame.
func BenchmarkQuietStreamToTable(b *testing.B) {
	for _, parallelism := range []int{1, 2} {
		b.Run(fmt.Sprint("parallelism=", parallelism), func(b *testing.B) {
			env, input := engine.CreateLocalEnvironment().SetParallelism(parallelism), make(chan event)
			results := env.FromCollection(input).KeyBy("Key").Sum("Sum").CollectAsync()
			defer results.Cancel()
			table, err := NewLiveTable(results)
			if err != nil {
				b.Fatal(err)
			}
			var delays []time.Duration
			for b.Loop() {
				time.Sleep(env.BufferTimeout() * time.Duration(len(delays)%4) / 3)
				start := time.Now()
				input <- event{Key: int64(len(delays))}
				for s := paint(table); s.Rows+int(s.LeftOut) == len(delays) && results.Err() == nil; s = paint(table) {
					time.Sleep(200 * time.Microsecond)
				}
				delays = append(delays, time.Since(start))
			}
			if err := results.Err(); err != nil {
				b.Fatal(err)
			}
			slices.Sort(delays)
			b.ReportMetric(delays[len(delays)/2].Seconds()*1000, "median-ms")
			b.ReportMetric(delays[len(delays)-1].Seconds()*1000, "worst-ms")
			b.ReportMetric(env.BufferTimeout().Seconds()*1000, "timeout-ms")
		})
	}
}
