package engine_test

import (
	"container/list"
	"fmt"
	"iter"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/runnel-go/runnel/engine"
)

func spoil(l listed) listed {
	l.Values[0] += 100
	return l
}

func TestMutationIsSeenByNobodyElse(t *testing.T) {
	for _, batchSize := range []int{0, 1024} {
		env := local().SetBatchSize(batchSize)
		input := []listed{{"a", []int64{1}}, {"a", []int64{2}}}
		s := env.FromCollection(input)
		firsts := func(s *engine.DataStream) []int64 {
			return slices.Sorted(slices.Values(collect[int64](t, s.Map(spoil).Map(func(l listed) int64 { return l.Values[0] }))))
		}
		equal(t, firsts(s.Union(s)), []int64{101, 101, 102, 102})
		equal(t, firsts(s.Broadcast().Map(spoil).SetParallelism(2)), []int64{201, 201, 202, 202})
		equal(t, firsts(s.KeyBy("Key").Reduce(func(a, b listed) listed {
			a.Values[0] += b.Values[0]
			return a
		})), []int64{101, 103})
		equal(t, firsts(s.KeyBy("Key").Process(func(state *listed, l listed, emit func(listed)) {
			if state.Values == nil {
				state.Values = []int64{0}
			}
			state.Values[0] += l.Values[0]
			emit(*state)
			emit(*state)
		})), []int64{101, 101, 103, 103})
		keyed := s.AssignTimestampsAndWatermarks(engine.MonotonousTimestamps(func(listed) int64 { return 0 })).KeyBy("Key")
		equal(t, firsts(keyed.IntervalJoin(keyed).Between(0, ms(1)).Process(func(l, _ listed, emit func(listed)) { emit(spoil(l)) })),
			[]int64{201, 201, 202, 202})
		equal(t, input, []listed{{"a", []int64{1}}, {"a", []int64{2}}})
	}
}

func TestStateMayPointIntoItself(t *testing.T) {
	type state struct {
		text strings.Builder
		list list.List
	}
	lines := collect[string](t, local().FromSequence(0, 5999).KeyBy(func(n int64) int64 { return n % 3000 }).
		Process(func(s *state, n int64, emit func(string)) {
			fmt.Fprint(&s.text, n, ";")
			if s.list.PushBack(n); s.list.Len() == 2 && s.list.Front().Next().Next() == nil {
				emit(s.text.String())
			}
		}))
	equal(t, []any{len(lines), lines[0]}, []any{3000, "0;3000;"})
}

func TestKeysAreComparedByValue(t *testing.T) {
	type place struct {
		city string
		zone [2]int8
		tag  any
	}
	now := time.Now()
	for _, c := range []struct {
		keys any // the first two are equal, and the third differs
	}{
		{[]float64{0, math.Copysign(0, -1), 1}},
		{[]float32{float32(math.NaN()), -float32(math.NaN()), 0}},
		{[]time.Time{now, now.UTC(), now.Add(1)}},
		{[]bool{true, true, false}},
		{[]string{"a long key, longer than a word", strings.Clone("a long key, longer than a word"), ""}},
		{[]any{1, 1, int64(1)}},
		{[]any{nil, nil, ""}},
		{[]place{{"ab", [2]int8{1, 2}, "x"}, {"ab", [2]int8{1, 2}, "x"}, {"ab", [2]int8{2, 1}, "x"}}},
	} {
		s := local().SetParallelism(3).FromCollection(c.keys)
		counts := collect[int](t, s.KeyBy(func(v any) any { return v }).FullWindowPartition().Aggregate(func(n *int, _ any) { *n++ }))
		equal(t, slices.Sorted(slices.Values(counts)), []int{1, 2})
		if _, isStruct := c.keys.([]place); !isStruct {
			counts = collect[int](t, s.KeyBy(0).FullWindowPartition().Aggregate(func(n *int, _ any) { *n++ }))
			equal(t, slices.Sorted(slices.Values(counts)), []int{1, 2})
		}
	}
}

func TestFieldSelectorsReachAnywhere(t *testing.T) {
	type geo struct {
		city   string
		height float32
	}
	type visit struct {
		*event
		geo geo
		at  time.Time
	}
	at := func(n int64) time.Time { return time.UnixMilli(n) }
	s := local().FromData(&visit{&event{Value: 1}, geo{"x", 2}, at(5)}, &visit{&event{Value: 2}, geo{"x", 0.5}, at(3)}).KeyBy("geo.city")
	sums := collect[*visit](t, s.Sum("Value"))
	equal(t, []int64{sums[0].Value, sums[1].Value}, []int64{1, 3})
	equal(t, collect[*visit](t, s.Sum("geo.height"))[1].geo.height, 2.5)
	equal(t, collect[*visit](t, s.MinBy("at"))[1].Value, 2)
	equal(t, collect[*visit](t, s.Min(2))[1], &visit{&event{Value: 1}, geo{"x", 2}, at(3)})
	equal(t, collect[[2]int](t, local().FromData([2]int{1, 2}, [2]int{1, 3}).KeyBy(0).Sum(1)), [][2]int{{1, 2}, {1, 5}})
}

func TestSortOrders(t *testing.T) {
	type pair struct {
		a int32
		b string
	}
	now := time.Now()
	for _, ascending := range [][]any{
		{math.Inf(-1), -1.5, -1e-300, 0.0, 2.0, math.Inf(1), math.NaN()},
		{"", "a", "a\x00", "abcdefgh1", "abcdefgh2", "é"},
		{math.MinInt, -1, 0, math.MaxInt},
		{uint8(1), uint8(200)},
		{time.Time{}, now, now.Add(1)},
		{pair{-1, "b"}, pair{1, "a"}, pair{1, "b"}},
	} {
		descending := slices.Clone(ascending)
		slices.Reverse(descending)
		var by engine.Selector = 0
		if _, ok := ascending[0].(pair); ok {
			by = func(p pair) pair { return p }
		}
		equal(t, fmt.Sprint(collect[any](t, local().FromData(descending...).FullWindowPartition().SortPartition(by))), fmt.Sprint(ascending))
		equal(t, fmt.Sprint(collect[any](t, local().FromData(ascending...).FullWindowPartition().SortPartition(by, engine.Descending))), fmt.Sprint(descending))
	}
}

func TestPartitioners(t *testing.T) {
	env := local().SetParallelism(4)
	s := env.FromSequence(0, 7).SetParallelism(2)
	shares := func(s *engine.DataStream) []string {
		return sorted(collect[string](t, s.FullWindowPartition().MapPartition(func(ctx engine.Context, numbers iter.Seq[int64]) string {
			return fmt.Sprint(ctx.Subtask(), slices.Sorted(numbers))
		})))
	}
	equal(t, shares(s.Rebalance()), []string{"0 [0 7]", "1 [1 4]", "2 [2 5]", "3 [3 6]"})
	equal(t, shares(s.Rescale()), []string{"0 [0 2]", "1 [1 3]", "2 [4 6]", "3 [5 7]"})
	equal(t, shares(s.Global()), []string{"0 [0 1 2 3 4 5 6 7]", "1 []", "2 []", "3 []"})
	equal(t, shares(s.Broadcast())[3], "3 [0 1 2 3 4 5 6 7]")
	equal(t, shares(s.PartitionCustom(func(n int64, subtasks int) int { return int(n) / 3 % subtasks })), []string{"0 [0 1 2]", "1 [3 4 5]", "2 [6 7]", "3 []"})
	equal(t, shares(env.FromParallelCollection([]int64{5, 6, 7, 8, 9})), []string{"0 [5 6]", "1 [7]", "2 [8]", "3 [9]"})
	equal(t, shares(env.FromSource(func(ctx engine.Context, emit func(int64)) { emit(int64(ctx.Parallelism())) })), []string{"0 [4]", "1 [4]", "2 [4]", "3 [4]"})

	many := env.FromSequence(1, 4000)
	for _, spread := range []*engine.DataStream{many.Shuffle(), many.KeyBy(0).DataStream} {
		counts := map[int]int{}
		for _, subtask := range collect[int](t, spread.Map(func(ctx engine.Context, _ int64) int { return ctx.Subtask() })) {
			counts[subtask]++
		}
		if counts[0]+counts[1]+counts[2]+counts[3] != 4000 || min(counts[0], counts[1], counts[2], counts[3]) < 700 {
			t.Errorf("the subtasks got %v", counts)
		}
	}
}

// tagger is one rich function for two inputs.
type tagger struct{ seen int }

func (g *tagger) Map1(n int) string    { return g.Map2(fmt.Sprint(n)) }
func (g *tagger) Map2(s string) string { g.seen++; return fmt.Sprint(s, "#", g.seen) }

func TestConnect(t *testing.T) {
	env := local()
	both := env.FromData(1, 2).Connect(env.FromData("a"))
	equal(t, collect[string](t, both.Map(tagger{})), []string{"1#1", "a#2", "2#3"})
	equal(t, collect[string](t, both.FlatMap(func(int, func(string)) {}, func(s string, emit func(string)) { emit(s + s) })), []string{"aa"})
}

func TestBroadcastState(t *testing.T) {
	env := local().SetParallelism(3)
	stamp := engine.MonotonousTimestamps("Time")
	orders := env.FromData(event{"a", 1, 2}, event{"b", 1, 3}, event{"a", 2, 4}).AssignTimestampsAndWatermarks(stamp)
	prices := env.FromData(event{"a", 0, 10}, event{"b", 0, 100}).AssignTimestampsAndWatermarks(stamp)
	totals := orders.KeyBy("Key").Connect(prices.Broadcast()).Process(
		func(ctx engine.Context, ordered *int64, e event, _ func(string)) {
			*ordered += e.Value
			ctx.RegisterEventTimeTimer(time.UnixMilli(100))
		},
		func(prices *map[string]int64, e event, _ func(string)) {
			if *prices == nil {
				*prices = map[string]int64{}
			}
			(*prices)[e.Key] = e.Value
		},
		engine.OnTimer(func(ctx engine.Context, ordered *int64, prices *map[string]int64, _ time.Time, emit func(string)) {
			emit(fmt.Sprint(ctx.Key(), *ordered*(*prices)[ctx.Key().(string)]))
		}))
	equal(t, sorted(collect[string](t, totals)), []string{"a60", "b300"})

	// Keyed and shared state of one type are told apart by their place.
	scaled := local().FromData(5, 5)
	equal(t, collect[int](t, scaled.KeyBy(0).Connect(scaled.Broadcast()).Process(
		func(own, shared *int, _ int, emit func(int)) { *own++; emit(*own*100 + *shared) },
		func(shared *int, n int, _ func(int)) { *shared += n })), []int{100, 205})
}

type doubler struct{}

func (doubler) Map(n int64) int64                 { return 2 * n }
func (doubler) Filter(n int64) bool               { return n%4 == 0 }
func (doubler) FlatMap(n int64, emit func(int64)) { emit(n); emit(n) }

func TestAdaptersAgreeWithReflection(t *testing.T) {
	add := func(sum *int64, n int64) { *sum += n }
	pass := func(_ engine.Context, n int64, emit func(int64)) { emit(n + 1) }
	larger := func(a, b int64) int64 { return max(a, b) }
	digit := func(n int64) int64 { return n % 10 }
	run := func(fns ...engine.Function) []int64 {
		return collect[int64](t, local().FromSequence(1, 3000).Map(fns[0]).Filter(fns[1]).FlatMap(fns[2]).Process(fns[3]).
			KeyBy(fns[4]).Reduce(fns[5]).CountWindowAll(1000).Aggregate(fns[6]))
	}
	want := []int64{1003000, 3003000, 5003000}
	equal(t, run(doubler{}, doubler{}, doubler{}, pass, digit, larger, add), want)
	equal(t, run(engine.RichMap(doubler{}), engine.RichFilter(doubler{}), engine.RichFlatMap(doubler{}), engine.ProcessFunc(pass),
		engine.KeyFunc(digit), engine.ReduceFunc(larger), engine.AggregateFunc(add)), want)
}
