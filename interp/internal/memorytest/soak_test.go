package memorytest

import (
	"flag"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/runnel-go/runnel/interp"
	"github.com/runnel-go/runnel/interp/internal/memory"
)

var soakCells = flag.Int("soak", 300, "the number of cells in TestSoak; the full soak has 5000")

// soakScenarios are runs of cells. "#" is a number: mostly a new one, and
// sometimes an earlier one, which makes redefinitions. A cell that starts with "!" must fail.
var soakScenarios = [][]string{
	{"values := make([]int, 200_000); values[#] = #", "len(values)"},
	{"type Point# struct{ X, Y float64; Name string }", "func (p Point#) String() string { return fmt.Sprintf(\"%s@%.1f\", p.Name, p.X) }", "[]Point#{{1, 2, \"a\"}, {3, 4, \"b\"}}"},
	{"type Counter# struct{ total int }\nfunc (c *Counter#) Add(n int) { c.total += n }", "counter := &Counter#{}\nfor i := range 10 { counter.Add(i) }\ncounter.total"},
	{"func sum#(numbers []int) (total int) {\nfor _, n := range numbers { if n%2 == 0 { total += n * # } }\nreturn total\n}", "sum#([]int{1, 2, 3, 4})"},
	{"func apply#[T, U any](in []T, f func(T) U) (out []U) {\nfor _, v := range in { out = append(out, f(v)) }\nreturn out\n}", "slices.Max(apply#([]int{1, #}, strconv.Itoa))"},
	{"type Stack#[T any] struct{ items []T }\nfunc (s *Stack#[T]) Push(v T) { s.items = append(s.items, v) }", "var stack Stack#[string]\nstack.Push(\"a\")"},
	{"table := make([]int64, 100_000)\nlookup := func(n int64) int64 { return table[n] + # }", "env.FromSequence(1, 100).Map(lookup).CollectAsync()"},
	{"!undefined# + 1", "!partial := make([]byte, 1<<20)\npanic(#)"},
	{"!env.FromSequence(1, 10).Map(func(n int64) int64 { return # / (n - 5) }).CollectAsync()"},
	{"env.FromSequence(1, 10).AddSink(func(n int64) { panic(#) })\nfailing, _ := env.ExecuteAsync()\n<-failing.Done()"},
	{"env.FromSequence(1, 3000).KeyBy(0).Sum(0).CollectAsync()", ":state"},
	{"env.FromSequence(1, 60_000).KeyBy(0).Sum(0).AddSink(func(int64) {})\nresult, _ := env.Execute()", ":jobs"},
	{"type Event# struct{ Key string; At, N int64 }", `events := env.FromSequence(1, 300).Map(func(n int64) Event# { return Event#{strconv.Itoa(int(n % 7)), n * 100, 1} }).
		AssignTimestampsAndWatermarks(engine.MonotonousTimestamps("At"))`,
		`events.KeyBy("Key").Window(engine.TumblingEventTimeWindows(time.Second)).Sum("N").CollectAsync()`, ":why"},
}

// compiledScenario waits until its function is hot and then compiled. The source is the same each time, so it is built once.
var compiledScenario = []string{"weights := make([]int64, 500_000)", `
	env.FromSequence(1, 1<<60).Map(func(n int64) int64 { return n + weights[n%1000] }).AddSink(func(int64) {})
	hot, _ := env.ExecuteAsync()
	for hot.Stats().Mode == "interpreted" { time.Sleep(10 * time.Millisecond) }
	hot.Cancel()`}

func TestSoak(t *testing.T) {
	const (
		compileEvery = 150 // cells
		// Ended jobs and interpreters have budgets. Beyond those, each cell leaves its source, types and methods.
		fixedAllowance, allowancePerCell = 40 * mebibyte, 12 << 10
	)
	s, random := newSession(t, interp.CompileAuto), rand.New(rand.NewPCG(1, 2))
	baseline, peakGrowth := measureLiveHeap(), int64(0)
	for cells, nextCompile := 0, compileEvery/2; cells < *soakCells; {
		scenario, number := soakScenarios[random.IntN(len(soakScenarios))], cells
		if random.IntN(4) == 0 {
			number = random.IntN(5)
		}
		if cells >= nextCompile {
			scenario, nextCompile = compiledScenario, cells+compileEvery
			peakGrowth = max(peakGrowth, measureLiveHeap()-baseline)
		}
		for _, template := range scenario {
			source, mustFail := strings.CutPrefix(strings.ReplaceAll(template, "#", strconv.Itoa(number)), "!")
			_, err := s.run(source)
			if (err != nil) != mustFail {
				t.Fatalf("%s: got error %v", source, err)
			}
			cells++
		}
	}
	s.mustRun("")
	finalGrowth := measureLiveHeap() - baseline
	t.Logf("%d cells: the live heap began at %s and grew by %s, at most by %s", *soakCells,
		memory.FormatBytes(baseline), memory.FormatBytes(finalGrowth), memory.FormatBytes(max(peakGrowth, finalGrowth)))
	if allowed := int64(fixedAllowance + allowancePerCell**soakCells); max(peakGrowth, finalGrowth) > allowed {
		t.Errorf("expected growth of at most %s", memory.FormatBytes(allowed))
	}
}
