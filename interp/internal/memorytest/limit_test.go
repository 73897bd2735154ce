package memorytest

import (
	"errors"
	"runtime/debug"
	"slices"
	"testing"

	"github.com/runnel-go/runnel/interp"
	"github.com/runnel-go/runnel/interp/internal/memory"
)

const (
	headroom = 64 * mebibyte

	// startBystanders leaves a job and a goroutine that make only garbage.
	startBystanders = `
		survivor := 42
		env.FromSource(func(emit func(int64)) { for i := int64(0); ; i++ { emit(i % 100); time.Sleep(time.Millisecond) } }).KeyBy(0).Sum(0).AddSink(func(int64) {})
		bystander, _ := env.ExecuteAsync()
		var ticks atomic.Int64
		go func() { for { _ = make([]byte, 100<<10); ticks.Add(1); time.Sleep(time.Millisecond) } }()`
	checkBystanders = `
		for seen := ticks.Load(); ticks.Load() == seen; { time.Sleep(time.Millisecond) }
		fmt.Println(survivor, bystander.Status())`
	// makeGarbage keeps a cell busy until the channel done is closed.
	makeGarbage = `
		for running := true; running; {
			select {
			case <-done:
				running = false
			default:
				_ = make([]byte, 1<<20)
			}
		}`
)

// newLimitedSession returns the live heap that the limit is headroom above.
func newLimitedSession(t *testing.T, mode interp.CompileMode) (s *session, baseline int64) {
	s = newSession(t, mode)
	s.mustRun(startBystanders)
	baseline = measureLiveHeap()
	previous := debug.SetMemoryLimit(baseline + headroom)
	t.Cleanup(func() { debug.SetMemoryLimit(previous) })
	return s, baseline
}

func (s *session) expectLimitError(source string, patterns ...string) {
	s.t.Helper()
	_, err := s.run(source)
	expectLimitError(s.t, err, patterns...)
}

func expectLimitError(t *testing.T, err error, patterns ...string) {
	t.Helper()
	if !errors.Is(err, memory.ErrLimit) {
		t.Fatalf("expected an error of the memory limit, got %v", err)
	}
	t.Log(err)
	expectMatch(t, err.Error(), append(patterns, `memory limit of \d+ MiB`, `GOMEMLIMIT`)...)
}

func (s *session) expectRecovery(baseline int64) {
	s.t.Helper()
	s.expectOutput(checkBystanders, `^42 RUNNING\n$`)
	s.expectGrowthBelow(baseline, headroom/8)
}

func TestRunawayFails(t *testing.T) {
	const endless = "env.FromSequence(1, 1<<60)"
	for _, test := range []struct {
		name, source string
		patterns     []string
	}{
		{"keyed state", endless + ".KeyBy(0).Sum(0).CollectAsync()", []string{`^job 2 failed: Sum: cell 3:1: `, `state grew to \d+ MiB`}},
		{"parallel keyed state that may restart", "env.SetParallelism(3).SetRestartStrategy(engine.FixedDelayRestart(100, 0))\n" +
			endless + ".KeyBy(0).Sum(0).AddSink(func(int64) {})\nenv.Execute()", []string{`^Sum: cell 3:2: `}},
		{"state of few keys", endless + `.KeyBy(func(n int64) int64 { return n % 5 }).
			Process(func(_ engine.Context, rows *[][]byte, _ int64, _ func(int)) { *rows = append(*rows, make([]byte, 64<<10)) }).CollectAsync()`,
			[]string{`Process: cell 3:2: `, `state grew to \d+ MiB`}},
		{"window buffer", endless + ".CountWindowAll(1<<30).Process(func(all []int64, emit func(int)) {}).CollectAsync()", []string{`Process: cell 3:1: `, `state grew to \d+ MiB`}},
		{"Collect", "var all []int64\n" + endless + ".Collect(&all)", []string{`^Collect: cell 3:2: `, `Collect's slice grew to \d+ MiB`}},
		{"append to a local", "func() {\nvar rows [][64]int\nfor { rows = append(rows, [64]int{}) } }()", []string{`^cell 3:3:`, `by allocating`}},
		{"append to the cell's variable", "var rows [][64]int\nfor { rows = append(rows, [64]int{}) }", []string{`^cell 3:2:`, `variable rows grew to \d+ MiB`}},
		{"map", "index := map[int][]byte{}\nfor i := 0; ; i++ { index[i] = make([]byte, 4096) }", []string{`^cell 3:2:`, `variable index grew`}},
		{"linked list", "type Node struct{ next *Node; data [4096]byte }\nfunc() { var head *Node\nfor { head = &Node{next: head} } }()", []string{`^cell 3:`}},
		{"make", "data := make([]byte, 8<<30)", []string{`^cell 3:1:13: `, `allocating 8 GiB`}},
		{"make of a map", "make(map[int]int, 1<<28)", []string{`^cell 3:1:5: `}},
		{"make of a channel", "make(chan int, 1<<28)", []string{`^cell 3:1:5: `}},
		{"Repeat", `strings.Repeat("ab", 1<<30)`, []string{`^cell 3:1:15: `, `allocating 2 GiB`}},
		{"doubled string", "text := \"a\"\nfor { text += text }", []string{`^cell 3:2:`}},
		{"Builder", "var b strings.Builder\nfor line := strings.Repeat(\"a\", 4096); ; { b.WriteString(line) }", []string{`^cell 3:2:`, `variable b grew`}},
		{"Fprintf", "var b bytes.Buffer\nfor line := strings.Repeat(\"a\", 4096); ; { fmt.Fprintf(&b, \"%s\", line) }", []string{`^cell 3:2:`, `by allocating`}},
		{"buffer that a library doubles", "var b bytes.Buffer\nfor line := strings.Repeat(\"a\", 4096); ; { io.WriteString(&b, line) }", []string{`^cell 3:2:`, `variable b grew`}},
		{"make in a job", "env.FromData(1).Map(func(n int) int {\nreturn len(make([]byte, n<<30)) }).CollectAsync()", []string{`cell 3:2:16: `, `the job would`, `allocating 1 GiB`}},
	} {
		t.Run(test.name, func(t *testing.T) {
			s, baseline := newLimitedSession(t, interp.CompileNever)
			s.expectLimitError(test.source, test.patterns...)
			s.expectRecovery(baseline)
		})
	}
}

func TestCompiledRunawayFails(t *testing.T) {
	s, baseline := newLimitedSession(t, interp.CompileAlways)
	s.mustRun(`
		func grow(mode int) int {
			var numbers []int
			index := map[int]int{}
			for i := 0; mode > 0; i++ {
				if mode == 1 { numbers = append(numbers, i) } else { index[i] = i }
			}
			return len(numbers) + len(index)
		}
		env.FromData(0).Map(grow).CollectAsync()`)
	s.skipUnlessCompiled()
	s.expectLimitError("grow(1)", `^cell 3:6:`, `by allocating`)
	s.expectLimitError("grow(2)", `^cell 3:[56]:`)
	s.expectLimitError("env.FromData(2).Map(grow).CollectAsync()", `cell 3:[56]:`, `the job would`)
	s.expectRecovery(baseline)
}

func TestEarlierVariableSurvivesItsGrowth(t *testing.T) {
	s, baseline := newLimitedSession(t, interp.CompileNever)
	s.mustRun("var rows [][]byte")
	s.expectLimitError("for { rows = append(rows, make([]byte, 64<<10)) }", `^cell 4:1:`, `variable rows holds \d+ MiB`)
	s.expectOutput("for range 200 { _ = make([]byte, 1<<20) }\nlen(rows) > 100", `^true\n$`)
	s.mustRun("rows = nil")
	s.expectRecovery(baseline)
}

func TestRunawayBesideBusyCellIsBlamed(t *testing.T) {
	for _, test := range []struct{ name, source, pattern string }{
		{"job", `env.FromSequence(1, 1<<60).Map(func(n int64) string { return fmt.Sprint(n, strings.Repeat("k", 4096)) }).KeyBy(0).
			Reduce(func(a, b string) string { return a }).AddSink(func(string) {})
			job, _ := env.ExecuteAsync()
			done := job.Done()`, `job 2 failed: Reduce: cell 3:2: `},
		{"goroutine", `done := make(chan bool)
			go func() { defer close(done); var rows [][]byte; for { rows = append(rows, make([]byte, 64<<10)) } }()`, `(?s)^cell 3:2:.*a goroutine would`},
	} {
		t.Run(test.name, func(t *testing.T) {
			s, baseline := newLimitedSession(t, interp.CompileNever)
			s.mustRun(test.source, makeGarbage)
			waitUntil(t, "the failure is reported", func() bool { return len(s.out.listReported()) > 0 })
			expectLimitError(t, errors.Join(slices.Clone(s.out.listReported())...), test.pattern)
			s.expectRecovery(baseline)
		})
	}
}

func TestLargeSteadyJobSurvivesRunawayCell(t *testing.T) {
	s, _ := newLimitedSession(t, interp.CompileNever)
	s.mustRun(`
		source := env.ManualSource(0)
		source.KeyBy(0).Process(func(_ engine.Context, state *[]byte, _ int, _ func(int)) { *state = make([]byte, 3<<20) }).Print()
		steady, _ := env.ExecuteAsync()
		for key := range 12 { source.Send(key) }`)
	s.expectOutput(":jobs", `running .* 3[5-7] MiB`)
	s.expectLimitError("func() { var rows [][]byte; for { rows = append(rows, make([]byte, 64<<10)) } }()", `the cell would`)
	s.expectOutput("fmt.Println(steady.Status())", `^RUNNING\n$`)
}

func TestGarbageIsNotCounted(t *testing.T) {
	s, _ := newLimitedSession(t, interp.CompileNever)
	s.mustRun("held := make([]byte, 30<<20)", "for range 30 { func() { _ = make([]byte, 20<<20) }() }", "for range 2000 { _ = make([]byte, 256<<10) }")
	s.expectOutput(checkBystanders, `^42 RUNNING\n$`)
	if reported := s.out.listReported(); len(reported) > 0 {
		t.Errorf("expected no failure, got %v", reported)
	}
}
