package display

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/runnel-go/runnel/engine"
)

type event struct{ Key, Time, Sum int64 }

func finished(t testing.TB, stream *engine.DataStream) Snapshot {
	t.Helper()
	results := stream.CollectAsync()
	table, err := NewLiveTable(results)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := results.Job().JobExecutionResult(); err != nil {
		t.Fatal(err)
	}
	return table.Snapshot()
}

func tableIn(s Snapshot, viewport Viewport) *Table { return s.View(s.Range(viewport)).(*Table) }

func TestRollingRowsHoldEachKeysLatestResult(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for _, keys := range []int64{1, 7, MaxLiveRows, 3 * MaxLiveRows} {
		for _, parallelism := range []int{1, 3} {
			events, sums := make([]event, 60_000), map[string]int64{}
			for i := range events {
				events[i] = event{Key: random.Int64N(keys), Sum: random.Int64N(100)}
				sums[strconv.FormatInt(events[i].Key, 10)] += events[i].Sum
			}
			s := finished(t, engine.CreateLocalEnvironment().SetParallelism(parallelism).FromCollection(events).KeyBy("Key").Sum("Sum"))
			if s.Rows != min(len(sums), MaxLiveRows) || s.Rows+int(s.LeftOut) != len(sums) {
				t.Errorf("%d keys: %d rows and %d left out", len(sums), s.Rows, s.LeftOut)
			}
			for _, row := range tableIn(s, Viewport{}).Rows {
				if want := strconv.FormatInt(sums[row[0]], 10); row[2] != want {
					t.Fatalf("%d keys at parallelism %d: row %v, want the sum %s", keys, parallelism, row, want)
				}
				delete(sums, row[0])
			}
		}
	}
}

func TestWindowsStayBesideTheirRows(t *testing.T) {
	const n = 30_000
	s := finished(t, engine.CreateLocalEnvironment().FromSequence(0, n-1).
		Map(func(i int64) event { return event{Time: i * 1000, Sum: i} }).
		AssignTimestampsAndWatermarks(engine.MonotonousTimestamps("Time")).
		KeyBy("Key").Window(engine.TumblingEventTimeWindows(time.Second)).Sum("Sum"))
	for i, row := range tableIn(s, Viewport{}).Rows {
		second := int64(n - MaxLiveRows + i)
		want := []string{formatTime(time.Unix(second, 0)), formatTime(time.Unix(second+1, 0)), "0", Format(second * 1000), Format(second)}
		if !slices.Equal(row, want) {
			t.Fatalf("row %v, want %v", row, want)
		}
	}
	for viewport, want := range map[Viewport]string{
		{}:                                    "29,000 earlier rows left out",
		{Rows: 10}:                            "rows 29,991–30,000 of 30,000 · 29,000 earlier rows left out",
		{Rows: 10, Scrolled: true, First: -5}: "rows 29,001–29,010 of 30,000 · 29,000 earlier rows left out",
	} {
		if got := tableIn(s, viewport).Footer; got != want {
			t.Errorf("%+v: footer %q, want %q", viewport, got, want)
		}
	}
}

func TestAppendedRowsAreTheLastWhateverTheBatches(t *testing.T) {
	for _, every := range []int64{1, 2, 30, 100} { // of each 100, so that batches are short or long
		for _, n := range []int64{900, 1001, 40_000, 50_001} {
			keep := func(i int64) bool { return i%100 < every || i/3000%3 == 2 }
			var want [][]string
			for i := range n {
				if keep(i) {
					want = append(want, []string{Format(i)})
				}
			}
			s := finished(t, engine.CreateLocalEnvironment().FromSequence(0, n-1).Filter(engine.FilterFunc(keep)))
			leftOut := max(0, len(want)-MaxLiveRows)
			if got := tableIn(s, Viewport{}).Rows; int(s.LeftOut) != leftOut || !slices.EqualFunc(got, want[leftOut:], slices.Equal) {
				t.Errorf("%d in 100 of %d: %d rows from %v, and %d left out", every, n, len(got), got[0], s.LeftOut)
			}
		}
	}
}
