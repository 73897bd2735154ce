//go:build cluster

package clustertest

import (
	"os/exec"
	"testing"
)

func TestTheLesson(t *testing.T) {
	output, err := exec.Command(runnel, "run", "--cluster="+address, root+"/notebooks/10-flink-cluster.ipynb").CombinedOutput()
	contains(t, string(output), " on "+address, "150000", "map[cart:250000 home:500000 search:250000]", "[{cart 0 500} {home 0 1000} {search 0 500}] <nil>")
	must(t, err)
}

func TestMistakes(t *testing.T) {
	s := newSession(t)
	s.run("divide := func(n int64) int64 {\n\tfmt.Println(\"at\", n)\n\treturn 6 / (n - 3)\n}")
	s.run(`_ = env.EnableCheckpointing(time.Second, "checkpoints")`) // which must not make it try for ever
	s.fails("env.FromSequence(1, 5).Map(divide).CollectAsync()", "Map: cell", "record 3: cell 1:3:11: panic: runtime error: integer divide by zero")
	s.fails("env.FromSequence(1, 5).SetParallelism(5).CollectAsync()", "the job needs 5 task slots", "of 4")
	s.fails("env.FromCollection(make(chan int)).CollectAsync()", "a channel cannot feed a job on a cluster")
	s.fails("out := make(chan int64)\nenv.FromSequence(1, 5).Map(func(n int64) int64 { out <- n; return n }).CollectAsync()", "the variable out", "holds a channel")
	s.fails("env.FromSequence(1, 5).Map(func(int64) func() { return nil }).CollectAsync()", "its records must go to another process")
}

func TestTheSameRecordsAreLate(t *testing.T) {
	s := newSession(t)
	s.run("%s", `late := func(env *engine.Environment) (out []int64) {
	sums := env.FromSequence(0, 99_999).Map(func(n int64) [2]int64 { return [2]int64{n % 7, n + n*n%97} }).
		AssignTimestampsAndWatermarks(engine.BoundedOutOfOrderness(20*time.Millisecond, 1)).
		KeyBy(0).Window(engine.TumblingEventTimeWindows(100*time.Millisecond)).SideOutputLateData("late").Sum(1).SetParallelism(3)
	if err := sums.SideOutput("late", [2]int64{}).Map(func(v [2]int64) int64 { return v[1] }).Collect(&out); err != nil {
		panic(err)
	}
	return slices.Sorted(slices.Values(out))
}`)
	contains(t, s.run("here := late(engine.CreateLocalEnvironment()); fmt.Println(len(here) > 1000, slices.Equal(here, late(env)))"), "true true")
}

func TestParallelJobsAgreeWithLocalOnes(t *testing.T) {
	s := newSession(t)
	s.run("%s", `type Sale struct {
	Shop       string
	Time, Cost int64
}
type Largest struct{ cost int64 }
func (l *Largest) Merge(other *Largest) { l.cost = max(l.cost, other.cost) }
func (l *Largest) Result() int64 { return l.cost }
type Watch struct{ largest *Largest }
func (w *Watch) Open(ctx engine.Context) { w.largest = new(Largest); ctx.AddAccumulator("largest", w.largest) }
func (w *Watch) Map(ctx engine.Context, s Sale) Sale {
	w.largest.cost = max(w.largest.cost, s.Cost)
	ctx.Histogram("shops").Add(len(s.Shop))
	return s
}
answers := func(env *engine.Environment) string {
	sales := func(step int64) *engine.DataStream {
		return env.SetParallelism(3).FromSequence(0, 20_000).Map(func(n int64) Sale { return Sale{fmt.Sprint(n % 13), n * step, n % 1009} }).
			Map(&Watch{}).AssignTimestampsAndWatermarks(engine.MonotonousTimestamps("Time"))
	}
	a, b := sales(2), sales(3)
	joined := a.KeyBy("Shop").IntervalJoin(b.KeyBy("Shop")).Between(-9*time.Millisecond, 9*time.Millisecond).
		Process(func(l, r Sale, emit func(string)) { emit(fmt.Sprint(l, r)) })
	describe := func(s Sale) string { return fmt.Sprint(s) }
	sessions := a.Union(b).KeyBy("Shop").Window(engine.EventTimeSessionWindows(30*time.Millisecond)).Sum("Cost").
		Map(func(s Sale) string { return fmt.Sprint(s.Shop, " ", s.Cost) })
	spread := a.Broadcast().Map(describe).Rescale().Filter(func(string) bool { return true }).SetParallelism(2)
	results := joined.Union(sessions, spread, b.Global().Map(describe)).CollectAsync()
	var all []string
	for row := range results.All() {
		all = append(all, row.(string))
	}
	slices.Sort(all)
	return fmt.Sprint(results.Err(), len(all) > 80_000, crc32.ChecksumIEEE([]byte(fmt.Sprint(all))), results.Job().Accumulators())
}`)
	local := s.run("fmt.Println(answers(engine.CreateLocalEnvironment()))")
	contains(t, local, "<nil> true", "largest:1008", "shops:map[1:")
	contains(t, s.run("fmt.Println(answers(env))"), local)
}

func TestResultsLargerThanTheClustersBuffers(t *testing.T) {
	s := newSession(t)
	contains(t, s.run("%s", `results, total := env.FromSequence(1, 2000).Map(func(n int64) string { return strings.Repeat("x", 20*int(n)) }).CollectAsync(), 0
for text := range results.All() { total += len(text.(string)) }
fmt.Println(total, results.Err())`), "40020000 <nil>")
	s.fails(`env.FromData(strings.Repeat("x", 5<<20)).CollectAsync()`, "a cluster hands over at most")
}

func TestIdleSourceHoldsNobodyBack(t *testing.T) {
	s := newSession(t)
	s.run("%s", `ticks := env.SetParallelism(2).FromSource(func(ctx engine.Context, emit func(int64)) error {
	for n := int64(0); ctx.Subtask() == 0 && n <= 30; n++ {
		emit(n)
	}
	<-ctx.Done()
	return nil
})
stamped := ticks.AssignTimestampsAndWatermarks(engine.MonotonousTimestamps(0).WithIdleness(2 * time.Second))
sums := stamped.KeyBy(func(int64) bool { return true }).Window(engine.TumblingEventTimeWindows(10 * time.Millisecond)).Sum(0)`)
	contains(t, s.run("for sum := range sums.CollectAsync().All() { if fmt.Println(sum); sum.(int64) > 200 { break } }"), "45\n145\n245\n")
}
