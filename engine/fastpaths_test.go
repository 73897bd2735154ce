package engine_test

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"reflect"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/runnel-go/runnel/engine"
)

func TestAdaptersPassOnErrors(t *testing.T) {
	errThree := errors.New("no threes")
	refuse := func(v int) error { return map[int]error{3: errThree}[v] }
	type stream = *engine.DataStream
	keyed := func(s stream) *engine.KeyedStream { return s.KeyBy(func(int) int { return 0 }) }
	for name, build := range map[string]func(stream){
		"Map": func(s stream) {
			s.Map(engine.TryMapFunc(func(v int) (int, error) { return v, refuse(v) })).AddSink(func(int) {})
		},
		"FlatMap": func(s stream) {
			s.FlatMap(engine.TryFlatMapFunc(func(v int, _ func(int)) error { return refuse(v) })).AddSink(func(int) {})
		},
		"Reduce": func(s stream) {
			keyed(s).Reduce(engine.TryJoinFunc(func(_, v int) (int, error) { return v, refuse(v) })).AddSink(func(int) {})
		},
		"Aggregate": func(s stream) {
			keyed(s).CountWindow(4).Aggregate(engine.TryAggregateFunc(func(_ *int, v int) error { return refuse(v) })).AddSink(func(int) {})
		},
		"Process": func(s stream) {
			s.Process(engine.TryProcessFunc(func(_ engine.Context, v int, _ func(int)) error { return refuse(v) })).AddSink(func(int) {})
		},
		"keyed Process": func(s stream) {
			keyed(s).Process(engine.TryKeyedProcessFunc(func(_ engine.Context, _ *int, v int, _ func(int)) error { return refuse(v) })).AddSink(func(int) {})
		},
		"AddSink": func(s stream) { s.AddSink(engine.TrySinkFunc(refuse)) },
	} {
		for third, want := range map[int]error{3: errThree, 5: nil} {
			env := engine.CreateLocalEnvironment()
			build(env.FromData(1, 2, third, 4))
			if _, err := env.Execute(); !errors.Is(err, want) || err != nil && !strings.Contains(err.Error(), "record 3") {
				t.Errorf("%s: got %v, want %v", name, err, want)
			}
		}
	}
}

func TestSortingIsStableForEveryKindOfRank(t *testing.T) {
	type rank struct {
		N    int
		Text string
	}
	type row struct {
		Rank  rank
		Float float64
		At    int
	}
	random, rows := rand.New(rand.NewPCG(3, 4)), make([]row, 5000)
	for i := range rows {
		text := strings.Repeat("a", random.IntN(40)) + []string{"", "\x00", "b", "\xff"}[random.IntN(4)]
		rows[i] = row{rank{(random.IntN(9) - 4) << 20, text}, float64(random.IntN(900)-450) / 8, i}
	}
	byText := func(a, b row) int { return cmp.Compare(a.Rank.Text, b.Rank.Text) }
	byN := func(a, b row) int { return cmp.Compare(a.Rank.N, b.Rank.N) }
	for i, c := range []struct {
		by      engine.Selector
		compare func(a, b row) int
	}{
		{"Rank.N", byN}, {"Rank.Text", byText}, {byText, byText},
		{"Float", func(a, b row) int { return cmp.Compare(a.Float, b.Float) }},
		{"Rank", func(a, b row) int { return cmp.Or(byN(a, b), byText(a, b)) }},
	} {
		for order, sign := range map[engine.Order]int{engine.Ascending: 1, engine.Descending: -1} {
			for _, budget := range []int64{1 << 18, 1 << 30} {
				want := slices.SortedStableFunc(slices.Values(rows), func(a, b row) int { return sign * c.compare(a, b) })
				var got []row
				err := engine.CreateLocalEnvironment().FromCollection(rows).FullWindowPartition().
					SortPartition(c.by, order, engine.MemoryBudget(budget)).Collect(&got)
				if err != nil || !slices.Equal(got, want) {
					t.Errorf("case %d, sign %d, budget %d: wrong order, or %v", i, sign, budget, err)
				}
			}
		}
	}
}

func iterates[T any](t *testing.T, values ...T) {
	t.Run(fmt.Sprintf("%T", values), func(t *testing.T) {
		var got []T
		err := engine.CreateLocalEnvironment().FromCollection(values).FullWindowPartition().
			MapPartition(func(all iter.Seq[T], emit func(T)) {
				for v := range all {
					emit(v)
					break
				}
				for v := range all {
					emit(v)
				}
			}).Collect(&got)
		if want := slices.Concat(values[:1], values); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %v, %v; want %v", got, err, want)
		}
	})
}

func TestPartitionsIterateOverRecordsOfAnyLayout(t *testing.T) {
	type both[A, B any] struct {
		A A
		B B
	}
	iterates(t, 1, 2)
	iterates(t, 1.5, 2.5)
	iterates(t, "a", "b")
	iterates(t, []int{1}, []int{2, 3})
	iterates(t, [2]int{1, 2}, [2]int{3, 4})
	iterates(t, both[int32, int32]{1, 2}, both[int32, int32]{3, 4})
	iterates(t, both[string, float64]{"a", 1}, both[string, float64]{"b", 2})
	iterates(t, both[string, any]{"a", 1}, both[string, any]{"b", "c"})
	type five = both[string, []int]
	a, b := five{"a", []int{1}}, five{"b", nil}
	iterates(t, a, b)
	iterates(t, both[five, int]{a, 1}, both[five, int]{b, 2})
	iterates(t, both[five, string]{a, "x"}, both[five, string]{b, "y"})
	iterates(t, both[five, []int]{a, nil}, both[five, []int]{b, []int{7}})
	iterates(t, both[five, five]{a, b}, both[five, five]{b, a})
}

// calledDirectly fails the test if its caller was reached by reflection.
func calledDirectly(t *testing.T) {
	if stack := string(debug.Stack()); strings.Contains(stack, "reflect.Value.call") {
		t.Errorf("called through reflect:\n%s", stack)
	}
}

func TestAdaptersAvoidReflectionInEveryRole(t *testing.T) {
	numbers := func() *engine.DataStream { return local().FromData(int64(1), int64(9), int64(5)) }
	keyed := func() *engine.KeyedStream {
		return numbers().AssignTimestampsAndWatermarks(engine.BoundedOutOfOrderness(ms(100), 0)).KeyBy(func(int64) int { return 0 })
	}
	add := engine.AggregateFunc(func(sum *int64, v int64) { calledDirectly(t); *sum += v })
	sessions := func(options ...engine.Option) []int64 {
		return collect[int64](t, keyed().Window(engine.EventTimeSessionWindows(ms(4))).Aggregate(add, options...))
	}
	equal(t, sessions(
		engine.Merge(engine.AggregateFunc(func(sum, other *int64) { calledDirectly(t); *sum += *other })),
		engine.Result(engine.MapFunc(func(sum int64) int64 { calledDirectly(t); return -sum }))), []int64{-15})
	equal(t, sessions(
		engine.Merge(engine.JoinFunc(func(a int64, b *int64) int64 { calledDirectly(t); return a + *b })),
		engine.Result(engine.MapFunc(func(sum *int64) int64 { calledDirectly(t); return -*sum }))), []int64{-15})

	second := engine.JoinFunc(func(seen *int, _ int64) engine.TriggerResult {
		calledDirectly(t)
		*seen++
		return map[int]engine.TriggerResult{2: engine.Fire}[*seen]
	})
	equal(t, collect[int64](t, keyed().Window(engine.GlobalWindows()).Trigger(second).Aggregate(add)), []int64{10})

	write := func(text *strings.Builder, v int64) { calledDirectly(t); fmt.Fprint(text, v) } // state that must not move
	equal(t, collect[string](t, keyed().CountWindow(3).Aggregate(engine.AggregateFunc(write), engine.Result((*strings.Builder).String))), []string{"195"})
	equal(t, collect[string](t, keyed().Process(engine.KeyedProcessFunc(func(_ engine.Context, text *strings.Builder, v int64, emit func(string)) {
		write(text, v)
		emit(text.String())
	}))), []string{"1", "19", "195"})

	count := engine.KeyedProcessFunc(func(_ engine.Context, seen *int, _ int64, emit func(int)) { calledDirectly(t); *seen++; emit(*seen) })
	s := numbers()
	equal(t, collect[int](t, s.Connect(s.Broadcast()).Process(func(*int, int64, func(int)) {}, count)), []int{1, 2, 3})
}

func passesAside[T any](t *testing.T, values ...T) {
	aside := local().FromCollection(values).Process(func(ctx engine.Context, v T, _ func(int)) { ctx.Output("side", v) })
	equal(t, collect[T](t, aside.SideOutput("side", values[0])), values)
}

func TestSideOutputsHoldRecordsOfAnyLayout(t *testing.T) {
	passesAside(t, int8(1), 2)
	passesAside(t, "a", "b")
	passesAside(t, struct{}{})
	passesAside(t, new(1), new(2))
	passesAside(t, map[int]int{1: 2}, nil)
	passesAside(t, struct{ P *int }{new(1)}, struct{ P *int }{})
	passesAside(t, [2]any{1, "a"}, [2]any{nil, []int{1}})
}

func TestFoldingAfterAnEvictorKnowsKeysAndTimestamps(t *testing.T) {
	note := func(ctx engine.Context, notes *string, _ int64) {
		*notes += fmt.Sprintf("%v@%d ", ctx.Key(), ctx.Timestamp().UnixMilli())
	}
	for _, add := range []engine.Function{note, &noter{note: note}} {
		timed := local().SetBatchSize(1024).FromSequence(0, 7).AssignTimestampsAndWatermarks(engine.MonotonousTimestamps(0))
		equal(t, collect[string](t, timed.KeyBy(func(n int64) int64 { return n % 2 }).CountWindow(3, 2).Aggregate(add)),
			[]string{"0@0 0@2 ", "1@1 1@3 ", "0@2 0@4 0@6 ", "1@3 1@5 1@7 "})
	}
}

// A noter keeps the context that it was opened with.
type noter struct {
	ctx  engine.Context
	note func(engine.Context, *string, int64)
}

func (n *noter) Open(ctx engine.Context)    { n.ctx = ctx }
func (n *noter) Add(notes *string, v int64) { n.note(n.ctx, notes, v) }

func TestWindowsGiveBackTheMemoryOfABacklog(t *testing.T) {
	const windows, each = 200, 10_000
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	at := func(n int64) int64 { return n/each + n/(windows*each)*1e6 } // the last record makes all earlier windows fire
	before := heap()
	kept := collect[int64](t, local().FromSequence(0, windows*each).
		AssignTimestampsAndWatermarks(engine.BoundedOutOfOrderness(ms(windows), engine.KeyFunc(at))).
		WindowAll(engine.TumblingEventTimeWindows(ms(1))).
		Process(func(records []int64, emit func(int64)) {
			if len(records) == 1 {
				emit(heap() - before)
			}
		}))
	if backlog := int64(8 * windows * each); len(kept) != 1 || kept[0] > backlog/2 {
		t.Errorf("%d bytes are kept after a backlog of %d", kept, backlog)
	}
}
