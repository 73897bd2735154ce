package eval

import (
	"fmt"
	"sync"
	"testing"
)

const helpers = `type Event struct{ Key, Value int64 }
	type Pair struct{ Name string; N int64 }
	type Shape interface{ Area() int64 }
	func (e Event) Area() int64 { return e.Key * e.Value }
	func clamp[T cmp.Ordered](v, low, high T) T { return max(low, min(v, high)) }
	byName, byPair := map[string]int64{"a": 1}, map[Pair]int64{{"a", 1}: 1}
	names, shapes := []string{"a", "b"}, []Shape{Event{1, 2}, Event{3, 4}}
	digits, scale := regexp.MustCompile("[0-9]+"), int64(3)
	triple := func(n int64) int64 { return n * scale }
	queue := make(chan int64, 1)
	var mu sync.Mutex`

// Each is the body of a func(n int64) int64.
var ordinaryFunctions = [][2]string{
	{"arithmetic", `return Event{n % 10, n * 3}.Value`},
	{"closure", `return triple(n)`},
	{"map", `return byName[names[n&1]]`},
	{"struct-keyed map", `return byPair[Pair{names[n&1], 1}]`},
	{"generic and method", `return clamp(Event{n, 2}.Area(), 0, 99)`},
	{"interface", `return shapes[n&1].Area()`},
	{"defer", `mu.Lock(); defer mu.Unlock(); return n`},
	{"local closure", `sum := n; add := func(v int64) { sum += v }; add(1); add(2); return sum`},
	{"range over a map", `for _, v := range byName { n += v }; return n`},
	{"channel", `queue <- n; return <-queue`},
	{"iterator", `for w := range strings.SplitSeq("a b c", " ") { n += int64(len(w)) }; return n`},
	{"sort", `xs := []int64{n, 2, 1}; slices.SortFunc(xs, func(a, b int64) int { return cmp.Compare(a, b) }); return xs[0]`},
	{"Sprintf", `return int64(len(fmt.Sprintf("%s-%d", names[n&1], n)))`},
	{"regexp", `return int64(len(digits.FindString("ab 123")))`},
	{"time", `t, _ := time.Parse(time.RFC3339, "2024-03-01T10:07:30Z"); return t.UnixMilli()`},
	{"JSON", "var e Event; json.Unmarshal([]byte(`{\"Key\":1,\"Value\":2}`), &e); return e.Key"},
}

// BenchmarkStreamFunction times one record through a Map, once it is warm.
func BenchmarkStreamFunction(b *testing.B) {
	for _, fn := range ordinaryFunctions {
		for _, tier := range []struct {
			name   string
			mode   Mode
			warmUp int // what is called through a variable or an interface is compiled once it is hot
		}{{"interpreted", Never, 1}, {"compiled", Always, 1_000_000}} {
			s := newTestSession(b, tier.mode)
			s.must(helpers)
			s.must("fn, drop := func(n int64) int64 { " + fn[1] + " }, func(int64) {}")
			run := func(records int) {
				s.must(fmt.Sprintf("env.FromSequence(1, %d).Map(fn).AddSink(drop)\nenv.Execute()", records))
			}
			warm := sync.OnceFunc(func() { run(tier.warmUp) })
			b.Run(fn[0]+"/"+tier.name, func(b *testing.B) {
				warm()
				b.ResetTimer()
				run(b.N)
			})
		}
	}
}
