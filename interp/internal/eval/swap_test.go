package eval

import (
	"fmt"
	"strings"
	"testing"
)

// Each case is a trap for code that changes hands in the middle of a job. It
// builds job from numbers, and then reads result.
var swaps = []struct{ name, setup, job, result, want string }{
	{
		"struct-keyed maps in a capture, a record and state",
		`type K struct { Name string; N int16 }
		type Rec struct { N int64; Own map[K]int }
		key := func(n int64) K { return K{"k", int16(n % 1000)} }
		table := map[K]int{}
		for n := range int64(1000) { table[key(n)] = 1 }
		found, twice := 0, 0`,
		`numbers.Map(func(n int64) Rec { return Rec{n, map[K]int{key(n): table[key(n)]}} }).
			KeyBy(func(r Rec) int64 { return 0 }).
			Process(func(ctx engine.Context, seen *map[K]int, r Rec, emit func(int)) {
				if *seen == nil { *seen = map[K]int{} }
				if (*seen)[key(r.N)]++; (*seen)[key(r.N)] == 2 { twice++ }
				emit(r.Own[key(r.N)])
			}).AddSink(func(n int) { found += n })`,
		"[]int{found, twice}", "[2000 1000]",
	},
	{
		"captured locals, reassigned and redeclared",
		`type P struct{ N int64 }
		func build() (func(int64), func() int64) {
			p, c := P{}, make(chan P, 1)
			add := func(n int64) { p = P{p.N + n}; c <- p; p = <-c }
			p, z := P{5}, int64(1)
			return add, func() int64 { return p.N + z }
		}
		add, total := build()`,
		`numbers.AddSink(add)`, "total()", "1999006",
	},
	{
		"a cell's struct inside any",
		`type K struct{ Odd bool }
		var kept []any`,
		`odd := numbers.KeyBy(func(n int64) K { return K{n%2 == 1} }).
			Process(func(ctx engine.Context, _ *int, n int64, emit func(any)) {
				if k := ctx.Key().(K); k.Odd { ctx.Output("odd", k) }
			}).SideOutput("odd", K{})
		odd.AddSink(func(k K) { kept = append(kept, k) })`,
		`fmt.Sprintf("%d %T %t", len(slices.Compact(kept)), kept[0], kept[0] == K{true})`, "1 main.K true",
	},
	{
		"a field of a cell's interface type",
		`type Shape interface{ Area() int64 }
		type Square struct{ Side int64 }
		func (s Square) Area() int64 { return s.Side * s.Side }
		type Box struct { S Shape; After int64 }
		var total int64`,
		`numbers.Map(func(n int64) Box { return Box{Square{n % 2}, 1} }).AddSink(func(b Box) { total += b.S.Area() + b.After })`,
		"total", "3000",
	},
	{
		"a rich function's fields and counters",
		`type Tally struct { seen int64; rows engine.LongCounter }
		func (t *Tally) Open(ctx engine.Context) { t.rows = ctx.LongCounter("rows") }
		func (t *Tally) Invoke(n int64) { t.seen++; t.rows.Add(t.seen) }`,
		`numbers.AddSink(&Tally{})`, `result.AccumulatorResult("rows")`, "2001000",
	},
	{
		"deferred calls, nested and recovering, and a goroutine",
		`var total int64
		func half(n int64) (result int64) {
			defer func() { if recover() != nil { result = -1 } }()
			for i := range int64(2) { defer func() { result += i }() }
			return n / (n % 2) / 2
		}
		func relay(n int64) int64 {
			c := make(chan int64)
			go func() { defer close(c); c <- half(n) }()
			defer func() { <-c }()
			return <-c + half(n)
		}`,
		`numbers.Map(relay).AddSink(func(n int64) { total += n })`, "total", "999000",
	},
	{
		"two closures of one literal",
		`func times(by int64) func(int64) int64 { return func(n int64) int64 { return n * by } }
		var total int64`,
		`numbers.Map(times(2)).Map(times(5)).AddSink(func(n int64) { total += n })`, "total", "19990000",
	},
}

// The source gives half its records, then spins until the job has been compiled.
const pausingSource = `var resume atomic.Bool
	numbers := env.AddSource(func(ctx engine.Context, emit func(int64)) error {
		for n := range int64(1000) { emit(n) }
		time.Sleep(150 * time.Millisecond) // past the buffer timeout
		for !resume.Load() {}
		for n := range int64(1000) { emit(1000 + n) }
		return nil
	})`

func TestSwapNeverChangesAnAnswer(t *testing.T) {
	for _, test := range swaps {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			for _, mode := range []Mode{Never, Auto, Always} {
				s := newTestSession(t, mode)
				s.must(pausingSource)
				s.must(test.setup)
				s.must(test.job + "\njob, _ := env.ExecuteAsync()")
				if mode != Never {
					s.awaitCompiled(0)
				}
				s.must("resume.Store(true)\nresult, err := job.JobExecutionResult()\nif err != nil { panic(err) }")
				s.expect(test.result, test.want)
			}
		})
	}
}

func (s *testSession) awaitCompiled(job int) {
	s.t.Helper()
	s.eventually("the job is compiled", func() bool { return s.jobs[job].Stats().Mode != "interpreted" })
	if mode := s.jobs[job].Stats().Mode; mode != "compiled" {
		s.t.Fatal(mode)
	}
}

func TestSourcesOfStructsAreRelayed(t *testing.T) {
	for _, mode := range []Mode{Auto, Always} {
		s := newTestSession(t, mode)
		s.must(`type Row struct{ Name string; Tags []int }
			rows := func(yield func(Row) bool) {
				tags := []int{0}
				for i := range 20_000 { if tags[0] = i; !yield(Row{strconv.Itoa(i), tags}) { return } }
			}
			matching := 0
			env.FromCollection(rows).Union(env.AddSource(func(emit func(Row)) { for row := range rows { emit(row) } })).
				AddSink(func(r Row) { if r.Name == strconv.Itoa(r.Tags[0]) { matching++ } })
			env.Execute()`)
		s.expect("matching", "40000")
	}
}

// The second cell gets the first one's plugin, and must not get its variables.
func TestRetypedCellReusesThePlugin(t *testing.T) {
	s := newTestSession(t, Always)
	const cell = "total, by := int64(0), int64(%d)\nenv.FromSequence(1, 4).AddSink(func(n int64) { total += n * by })\nenv.Execute()\ntotal"
	s.expect(fmt.Sprintf(cell, 2), "20")
	t.Setenv("PATH", "")
	s.expect(fmt.Sprintf(cell, 3), "30")
	s.awaitCompiled(1)
}

func TestWhatAJobCallsThroughVariablesAndInterfacesIsInItsOneBuild(t *testing.T) {
	s := newTestSession(t, Auto)
	s.must(`type Scale int64
		func (s Scale) Apply(n int64) int64 { return n * int64(s) }
		var scale interface{ Apply(int64) int64 } = Scale(3)
		next := func(n int64) int64 { return n + 1 }
		sink := func(n int64) { next(scale.Apply(n)) }
		env.AddSource(func(ctx engine.Context, emit func(int64)) error {
			for n := range int64(6000) { emit(n) }
			<-ctx.Done()
			return nil
		}).AddSink(sink)
		env.ExecuteAsync()`)
	s.awaitCompiled(0)
	t.Setenv("PATH", "")
	const records = 100_000
	allocations := testing.AllocsPerRun(1, func() { s.must(fmt.Sprintf("env.FromSequence(1, %d).AddSink(sink)\nenv.Execute()", records)) })
	if allocations > records { // the interpreter allocates in every call
		t.Errorf("%.0f allocations for %d records", allocations, records)
	}
}

func TestJobSaysWhyItIsInterpreted(t *testing.T) {
	s := newTestSession(t, Always)
	t.Setenv("PATH", "")
	s.expect(`var got []string
		env.FromData("a").Map(func(s string) string { return s + "never compiled" }).Collect(&got)
		got`, "[anever compiled]")
	if mode := s.jobs[0].Stats().Mode; mode != "interpreted: no go command on PATH" {
		t.Error(mode)
	}
}

func TestPanicInAJobNamesTheRecordAndTheLine(t *testing.T) {
	for _, mode := range []Mode{Never, Always} {
		s := newTestSession(t, mode)
		s.must("limits := []int{1, 2}\nfunc limit(n int) int {\n\treturn limits[n]\n}")
		got := s.failure("env.FromData(0, 77).\nMap(limit).Print()\nenv.Execute()")
		for _, want := range []string{"Map", "cell 2:2", "record 77", "cell 1:3:15: panic: runtime error: index out of range [77]", "return limits[n]"} {
			if !strings.Contains(got, want) {
				t.Errorf("mode %d: %q is missing from:\n%s", mode, want, got)
			}
		}
		s.expect("limit(1)", "2")
	}
}

func TestGoroutinesOfAStreamFunctionFailItsJob(t *testing.T) {
	for _, mode := range []Mode{Never, Always} {
		for body, want := range map[string]string{
			"emit(n)":               "cell 1:3:25: only the goroutine that a stream function was called on may emit",
			`ctx.Output("side", n)`: "only the goroutine that a stream function was called on may emit",
			"panic(n)":              "cell 1:3:26: panic: 7",
		} {
			got := newTestSession(t, mode).failure(`env.FromData(7).Process(func(ctx engine.Context, n int, emit func(int)) {
				var g sync.WaitGroup
				g.Go(func() {   ` + body + ` })
				g.Wait()
			}).Print()
			env.Execute()`)
			if !strings.Contains(got, want) || !strings.Contains(got, "record 7") {
				t.Errorf("mode %d, %s: %s", mode, body, got)
			}
		}
	}
}

func TestEndlessRecursionInACompiledFunction(t *testing.T) {
	s := newTestSession(t, Always)
	got := s.failure("func down(n int) int { return down(n+1) + 1 }\nenv.FromData(0).Map(down).Print()\nenv.Execute()")
	if !strings.Contains(got, "cell 1:1:35: stack overflow") {
		t.Error(got)
	}
}

func TestDeepRecursionIsCompiledBeforeItOverflows(t *testing.T) {
	newTestSession(t, Auto).expect("func depth(n int) int { if n == 0 { return 0 }; return depth(n-1) + 1 }\ndepth(1_000_000)", "1000000")
}

func TestHotLoopInACellCarriesOnCompiled(t *testing.T) {
	// Interpreted, this would outlast the test's patience.
	newTestSession(t, Auto).expect(`type Acc struct{ Sum, Odd int }
		func run() (acc Acc) {
			defer func() { acc.Odd++ }()
			for i := range 2_000_000_000 { acc.Sum += i; acc.Odd += i & 1 }
			return
		}
		run()`, "{1999999999000000000 1000000001}")
}

func TestSessionVariablesUnderParallelSubtasks(t *testing.T) {
	for _, mode := range []Mode{Never, Always} {
		s := newTestSession(t, mode)
		s.must(`env.SetParallelism(4)
			counts, slow, offset := map[int64]int{}, 0, map[string]int64{"by": 0}
			note := func(n int64) { counts[n%7]++ }
			env.FromSequence(1, 7000).Map(func(n int64) int64 { return n + offset["by"] }).AddSink(func(n int64) {
				note(n)
				if n%500 == 0 { before := slow; time.Sleep(time.Millisecond); slow = before + 1 }
			})
			job, _ := env.ExecuteAsync()`)
		for i := range 50 {
			s.must(fmt.Sprintf(`offset["%d"] = int64(len(fmt.Sprint(counts)))`, i))
		}
		s.must("job.JobExecutionResult()")
		s.expect("fmt.Sprint(counts, slow)", "map[0:1000 1:1000 2:1000 3:1000 4:1000 5:1000 6:1000] 14")
	}
}

func TestReadersSeeACellsWritesWhole(t *testing.T) {
	s := newTestSession(t, Always)
	s.must(`env.SetParallelism(4)
		var a, b int
		var seen, torn atomic.Int64
		env.FromSequence(1, math.MaxInt64).Map(func(int64) [2]int { return [2]int{a, b} }).AddSink(func(read [2]int) {
			if seen.Store(int64(read[0])); read[0] != read[1] { torn.Add(1) }
		})
		env.ExecuteAsync()`)
	for range 50 {
		s.must("a++\nb++")
		s.must("for seen.Load() < int64(a) { time.Sleep(time.Millisecond) }")
	}
	s.expect("torn.Load()", "0")
}

func TestBusyCellAndJobBothProceed(t *testing.T) {
	for _, mode := range []Mode{Never, Always} {
		newTestSession(t, mode).expect(`stop, seen := false, 0
			env.AddSource(func(ctx engine.Context, emit func(int)) error { for !stop { emit(1) }; return nil }).AddSink(func(int) { seen++ })
			job, _ := env.ExecuteAsync()
			for seen == 0 {}
			stop = true
			_, err := job.JobExecutionResult()
			err`, "<nil>")
	}
}

func TestCellRunsWhileASourceIsBlockedInALibrary(t *testing.T) {
	for _, mode := range []Mode{Never, Always} {
		s := newTestSession(t, mode)
		s.must(`r, w := io.Pipe()
			total := 0
			env.AddSource(func(emit func(int)) {
				decoder, n := json.NewDecoder(r), 0
				for fmt.Println("reading"); decoder.Decode(&n) == nil; { emit(n) }
			}).AddSink(func(n int) { total += n })
			job, _ := env.ExecuteAsync()`)
		s.awaitOutput("reading")
		s.expect(`io.WriteString(w, "3 4"); w.Close(); job.JobExecutionResult(); total`, "7")
	}
}

func TestStreamOutlivesANewMethodOfItsType(t *testing.T) {
	s := newTestSession(t, Never)
	s.must("type Word struct{ Text string }\nwords := env.FromData(Word{`a`})")
	s.must("func (w Word) String() string { return `<` + w.Text + `>` }")
	s.must("words.Map(func(w Word) Word { return w }).Print()\nenv.Execute()")
	if got := s.output(); got != "<a>\n" {
		t.Errorf("printed %q", got)
	}
}
