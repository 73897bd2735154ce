package engine_test

import (
	"container/list"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/runnel-go/runnel/engine"
)

type product struct {
	Name  string
	Count int
}

// newZeroStream returns n zeros with timestamp 0. Full batches make functions run in loops.
func newZeroStream(n int) *engine.DataStream {
	return local().SetBatchSize(1024).FromCollection(make([]int, n)).
		AssignTimestampsAndWatermarks(engine.MonotonousTimestamps(func(int) int64 { return 0 }))
}

var oneSecondWindows = engine.TumblingEventTimeWindows(time.Second)

// buildResultStreams returns, for each kind of function that returns a T, a
// stream of count results of produce.
func buildResultStreams[T any](count int, produce func() T) map[string]*engine.DataStream {
	numberRecords := func() func(int) int {
		next := 0
		return func(int) int { next++; return next }
	}
	getSelf := func(n int) int { return n }
	newKeyed := func() *engine.KeyedStream { return newZeroStream(count).Map(numberRecords()).KeyBy(getSelf) }
	newPairs := func() *engine.KeyedStream { // two zero records for each key
		next := 0
		return newZeroStream(2 * count).Map(func(int) (zero T) { return zero }).KeyBy(func(T) int { next++; return (next - 1) / 2 })
	}
	joined, windowJoined, position := newKeyed(), newKeyed(), 0
	return map[string]*engine.DataStream{
		"Map":     newZeroStream(count).Map(func(int) T { return produce() }),
		"MapFunc": newZeroStream(count).Map(engine.MapFunc(func(int) T { return produce() })),
		"FlatMap": newZeroStream(count).FlatMap(func(_ int, emit func(T)) { emit(produce()) }),
		"Reduce": newPairs().Reduce(func(_, _ T) T { return produce() }).
			Filter(func(T) bool { position++; return position%2 == 0 }),
		"window Reduce":  newPairs().Window(oneSecondWindows).Reduce(func(_, _ T) T { return produce() }),
		"window Process": newKeyed().Window(oneSecondWindows).Process(func([]int) T { return produce() }),
		"Result":         newKeyed().Window(oneSecondWindows).Aggregate(func(*int, int) {}, engine.Result(func(int) T { return produce() })),
		"IntervalJoin":   joined.IntervalJoin(joined).Between(0, ms(1)).Process(func(_, _ int) T { return produce() }),
		"Join":           windowJoined.Join(windowJoined).Where(getSelf).EqualTo(getSelf).Window(oneSecondWindows).Apply(func(_, _ int) T { return produce() }),
	}
}

func TestResultsMayReuseABuffer(t *testing.T) {
	const count = 200
	var expected []string
	for i := range count {
		expected = append(expected, strconv.Itoa(i+1))
	}
	buffer, next := make([]byte, 0, 16), 0
	for name, s := range buildResultStreams(count, func() []byte {
		next++
		buffer = strconv.AppendInt(buffer[:0], int64(next), 10)
		return buffer
	}) {
		t.Run(name, func(t *testing.T) {
			next = 0
			equal(t, collect[string](t, s.Map(func(text []byte) string { return string(text) })), expected)
		})
	}
}

func TestSumDoesNotWriteALookupTable(t *testing.T) {
	entry := &product{"a", 1}
	streams := buildResultStreams(100, func() *product { return entry })
	streams["Aggregate"] = newZeroStream(100).CountWindowAll(1).Aggregate(func(acc **product, _ int) { *acc = entry })
	for name, s := range streams {
		t.Run(name, func(t *testing.T) {
			sums := collect[*product](t, s.KeyBy("Name").Sum("Count"))
			equal(t, []int{sums[0].Count, sums[99].Count, entry.Count}, []int{1, 100, 1})
		})
	}
}

func TestFilterMayStoreATableEntryInItsRecord(t *testing.T) {
	type order struct{ Product *product }
	entry := &product{"a", 1}
	sums := collect[*order](t, newZeroStream(3).Map(func(int) *order { return new(order) }).
		Filter(func(o *order) bool { o.Product = entry; return true }).
		KeyBy("Product.Name").Sum("Product.Count"))
	equal(t, []int{sums[2].Product.Count, entry.Count}, []int{3, 1})
}

func TestReduceDoesNotWriteAReturnedTableEntry(t *testing.T) {
	type order struct {
		Product *product
		Notes   []string
	}
	entry := &product{"a", 1}
	orders := newZeroStream(5).Map(func(int) order { return order{Notes: []string{"note"}} })
	results := collect[order](t, orders.WindowAll(oneSecondWindows).Reduce(func(a, _ order) order {
		if a.Product == nil {
			a.Product = entry
		} else {
			a.Product.Count++
		}
		return a
	}))
	equal(t, []int{results[0].Product.Count, entry.Count}, []int{4, 1})
}

func TestPartitionKeysMayReuseABuffer(t *testing.T) {
	buffer := make([]byte, 1)
	subtasks := collect[[2]int](t, local().SetBatchSize(1024).FromSequence(0, 199).
		PartitionCustom(func(key []byte, _ int) int { return int(key[0]) }, func(n int64) []byte { buffer[0] = byte(n % 2); return buffer }).
		Map(func(ctx engine.Context, n int64) [2]int { return [2]int{int(n % 2), ctx.Subtask()} }).SetParallelism(2))
	equal(t, slices.IndexFunc(subtasks, func(pair [2]int) bool { return pair[0] != pair[1] }), -1)
}

func TestReduceDoesNotCopyItsWholeAccumulator(t *testing.T) {
	type accumulator struct {
		Items []int
		Seen  map[int]*product
		Best  *product
		Queue *list.List
	}
	const count = 2000
	moves := 0
	var previous *int
	results := collect[*accumulator](t, newZeroStream(count).
		Map(func(int) *accumulator {
			return &accumulator{Items: []int{1}, Seen: map[int]*product{}, Queue: list.New()}
		}).
		WindowAll(oneSecondWindows).
		Reduce(func(a, b *accumulator) *accumulator {
			if &a.Items[0] != previous {
				moves++
			}
			if a.Best != nil {
				a.Best.Count++
			}
			a.Items, a.Best = append(a.Items, b.Items...), &product{}
			a.Seen[len(a.Seen)], previous = a.Best, &a.Items[0]
			a.Queue.PushBack(1)
			return a
		}))
	equal(t, []int{len(results[0].Items), results[0].Queue.Len(), results[0].Seen[count/2].Count}, []int{count, count - 1, 1})
	if moves > 30 {
		t.Errorf("the accumulator was copied %d times in %d calls", moves, count)
	}
}

type lockedAccount struct {
	mu     sync.Mutex
	visits atomic.Int64
	latest atomic.Pointer[product]
	labels sync.Map
	Key    string
	Total  int
}

// sharedCounter is used only through its methods, so records share it.
type sharedCounter struct {
	mu    sync.Mutex
	count int
}

func (c *sharedCounter) increment() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.count++
}

func (c *sharedCounter) Count() int { return c.count }

func TestSynchronizedRecordsAreCopied(t *testing.T) {
	first := &lockedAccount{Key: "k", Total: 1}
	first.latest.Store(&product{"a", 1})
	first.labels.Store("label", []int{1})
	first.mu.Lock()
	defer first.mu.Unlock()
	sums := collect[string](t, local().FromData(first, &lockedAccount{Key: "k", Total: 2}).KeyBy("Key").Sum("Total").
		Map(func(a *lockedAccount) string {
			label, _ := a.labels.LoadAndDelete("label")
			label.([]int)[0]++
			a.latest.Load().Count++
			return fmt.Sprint(a.Total, a.mu.TryLock(), a.visits.Add(1), a.latest.Load().Count, label)
		}))
	equal(t, sums, []string{"1 true 1 2 [2]", "3 true 1 2 [2]"})
	label, _ := first.labels.Load("label")
	equal(t, fmt.Sprint(first.Total, first.visits.Load(), first.latest.Load().Count, label), "1 0 1 [1]")

	type transfer struct{ Account *lockedAccount }
	input := transfer{&lockedAccount{Total: 1}}
	totals := collect[transfer](t, local().FromData(input, input).KeyBy("Account.Key").Sum("Account.Total"))
	equal(t, []int{totals[0].Account.Total, totals[1].Account.Total, input.Account.Total}, []int{1, 2, 1})
}

func TestEncapsulatedObjectsInRecordsAreShared(t *testing.T) {
	type request struct {
		Key     string
		Counter *sharedCounter
	}
	counter := new(sharedCounter)
	requests := local().FromData(request{"a", counter}, request{"b", counter})
	collect[string](t, requests.Map(func(r request) string { r.Counter.increment(); return r.Key }))
	equal(t, counter.Count(), 2)
	failsWith(t, requests.KeyBy("Key").Sum("Counter.count").Err(), "Counter.count", "sharedCounter", "would change the input")
}
