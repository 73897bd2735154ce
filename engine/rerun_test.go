package engine_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/runnel-go/runnel/engine"
)

// emitRange returns a source function that emits from first to last, counts its records, and then waits for the job to stop if it must.
func emitRange(first, last int, waits bool) func(engine.Context, func(int)) {
	return func(ctx engine.Context, emit func(int)) {
		for n := first; n <= last; n++ {
			ctx.IntCounter("emitted").Add(1)
			emit(n)
		}
		if waits {
			<-ctx.Done()
		}
	}
}

// addTotal sums a stream, and sends each running total to the channel that it returns.
func addTotal(numbers *engine.DataStream) chan int {
	totals := make(chan int, 10_000)
	numbers.KeyBy(func(int) int { return 0 }).Sum(0).AddSink(func(total int) { totals <- total })
	return totals
}

func TestSourceFunctionIsNotCountedTwice(t *testing.T) {
	bounded, endless := []engine.Option{engine.Bounded()}, []engine.Option{engine.Endless()}
	for _, c := range []struct {
		name          string
		before, after []engine.Option
		first, last   int
		expected      string
	}{
		{"bounded", bounded, bounded, 1, 3000, "total 4501500, emitted 3000"},
		{"marked bounded later", nil, bounded, 1, 3000, "total 4501500, emitted 3000"},
		{"bounded with other records", bounded, bounded, 2, 3000, "emitted different ones"},
		{"bounded with fewer records", bounded, bounded, 1, 1500, "ended after 1500"},
		{"unmarked and starting over", nil, nil, 1, 3000, "counted twice"},
		{"unmarked and continuing", nil, nil, 2001, 3000, "total 4501500, emitted 3000"},
		{"endless", endless, endless, 1, 1, "total 2001001, emitted 2001"},
	} {
		t.Run(c.name, func(t *testing.T) {
			env := local()
			totals := addTotal(env.AddSource(emitRange(1, 2000, true), c.before...))
			job, err := env.ExecuteAsync()
			if err != nil {
				t.Fatal(err)
			}
			for range 2000 {
				<-totals
			}
			path, err := job.StopWithSavepoint(t.TempDir())
			if err != nil {
				t.Fatal(err)
			}

			totals = addTotal(env.RestoreFromSavepoint(path).AddSource(emitRange(c.first, c.last, false), c.after...))
			result, err := env.Execute()
			actual, total := fmt.Sprint(err), 0
			for len(totals) > 0 {
				total = <-totals
			}
			if err == nil {
				actual = fmt.Sprint("total ", total, ", emitted ", result.AccumulatorResult("emitted"))
			} else if total != 0 {
				t.Errorf("the refused job emitted the total %d", total)
			}
			if !strings.Contains(actual, c.expected) {
				t.Errorf("got %q, expected %q", actual, c.expected)
			}
		})
	}
}
