package eval

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/runnel-go/runnel/internal/expect"
)

func (s *testSession) shown(source string) string {
	s.t.Helper()
	return strings.TrimSuffix(fmt.Sprintln(s.must(source)...), "\n")
}

func (s *testSession) expect(source, want string) {
	s.t.Helper()
	if got := s.shown(source); got != want {
		s.t.Errorf("%s\n got %s\nwant %s", source, got, want)
	}
}

func (s *testSession) failure(source string) string {
	s.t.Helper()
	_, err := s.try(source)
	if err == nil {
		s.t.Fatalf("no error from %s", source)
	}
	return err.Error()
}

func (s *testSession) eventually(what string, condition func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatal("gave up waiting until " + what)
		}
	}
}

func (s *testSession) awaitOutput(text string) {
	s.t.Helper()
	var seen string
	s.eventually("it prints "+text, func() bool {
		seen += s.output()
		return strings.Contains(seen, text)
	})
}

func TestFinalExpression(t *testing.T) {
	s := newTestSession(t, Never)
	for source, want := range map[string]string{
		`1 + 2`:                            "3",
		`x := 2; 1 << x`:                   "4",
		`strconv.Atoi("7")`:                "7",
		`strconv.Atoi("x")`:                `0 strconv.Atoi: parsing "x": invalid syntax`,
		`strings.Cut("a=b", "=")`:          "a b true",
		`fmt.Println()`:                    "",
		`new(bytes.Buffer).Write(nil)`:     "",
		`env.SetParallelism(1)`:            "",
		`env.FromData(1).Print()`:          "",
		"\nruntime.Caller(1)":              "0  0 false",
		"z := 1\nz\nz + 1":                 "2",
		`len("abc")`:                       "3",
		`float32(1) / 3`:                   "0.33333334",
		`error(nil)`:                       "<nil>",
		`func() {}()`:                      "",
		`func(n int) int { return -n }(4)`: "-4",
		"1 // why\n":                       "1",
		"":                                 "",
		"\ufeff5":                          "5",
		"y := 1\r\ny + 1\r\n":              "2",
	} {
		s.expect(source, want)
	}
}

func TestNewcomersGetAdvice(t *testing.T) {
	s := newTestSession(t, Never)
	s.must(`xs := env.FromData(1)`)
	for source, want := range map[string]string{
		`help`:                          ":help",
		`quit()`:                        "Ctrl-D",
		`xs.GroupBy(0)`:                 "use KeyBy",
		`xs.KeyBy(0).Count()`:           "use Sum",
		`xs.Limit(5)`:                   "Rows(n)",
		`xs.SortBy(0)`:                  "SortPartition",
		`xs.Show()`:                     "shows a table",
		`xs.Execute()`:                  "env.Execute()",
		`xs.CountWindowAll(2).Print()`:  "needs a function first",
		`xs.KeyBy(0, 1)`:                "in a struct",
		`xs.Collect()`:                  "Collect(&slice)",
		`env.ReadCSV("a.csv")`:          ":schema",
		`xs.KeyBy(0).Window(time.Hour)`: "TumblingEventTimeWindows",
	} {
		expect.Contains(t, s.failure(source), want)
	}
}

func TestErrorsPointAtTheCell(t *testing.T) {
	for _, test := range []struct{ source, want string }{
		{"x := 1\ny := missing + x", "cell 2:2:6: undefined: missing\n    y := missing + x\n         ^"},
		{`한글 := 1; 한글 + "a"`, "cell 2:1:10: invalid operation"},
		{"if true {\n\tx := (1", "cell 2:2:7: this ( is never closed"},
		{"x := 1 }", "cell 2:1:8: unexpected }"},
		{"x := 1 +* 2 3", "cell 2:1:13: expected"},
		{`import "no/such"`, `cell 2:1:8: `},
		{`1 << 70`, "cell 2:1:1: cannot use 1 << 70 (untyped int constant 1180591620717411303424) as int value (overflows)"},
		{"func g[T any](x T) { g([]T{x}) }", "cell 2:1:22: instantiation cycle"},
		{`unique.Make(1)`, "cell 2:1:8: unique.Make is not available in cells: use the value itself"},
		{"var huge [1 << 40]byte", "cell 2:1:5: one value of 1024 GiB is over the limit"},
		{"make([]byte, 1<<40)", "cell 2:1:5: a slice of 1024 GiB is over the limit"},
		{"env.FromData(1).Sum(0)", "cell 2:1:17: env.FromData(1).Sum undefined (type *engine.DataStream has no field or method Sum); call KeyBy first"},
		{"a := 1\n+ 2\na", "cell 2:2:1: +2 (untyped int constant 2) is not used"},
		{strings.Repeat("(", 1000), "cell 2:1:501: brackets nest deeper than the limit of 500"},
		{"at(nil, 3)", "cell 1:2:11: panic: runtime error: index out of range [3] with length 0\n    return xs[i]\n             ^"},
		{"n := 0\nfmt.Println(1 / n)", "cell 2:2:15: panic: runtime error: integer divide by zero"},
		{"var p *struct{ X int }\np.X = 1", "cell 2:2:3: panic: runtime error: invalid memory address"},
		{"var m map[int]int\nm[1] = 1", "cell 2:2:2: panic: assignment to entry in nil map"},
		{"defer func() {}()\npanic(errors.New(\"no\"))", "cell 2:2:6: panic: no"},
		{"\nstrings.Repeat(\"a\", -1)", "cell 2:2:15: panic: strings: negative Repeat count"},
		{"\nslices.Max([]int{})", "cell 2:2:11: panic: slices.Max: empty list"},
		{"os.Exit(3)", "cell 2:1:8: os.Exit(3)"},
		{"var mu sync.Mutex\nmu.Unlock()", "cell 2:2:10: sync: unlock of unlocked mutex"},
		{"func f(n int) int { return f(n+1) + 1 }\nf(0)", "cell 2:1:29: stack overflow"},
		{"env.FromData(1).\nMap(strings.ToUpper)", "Map: cell 2:2: the stream holds int, but the function takes string"},
	} {
		s := newTestSession(t, Never)
		s.must("func at(xs []int, i int) int {\n\treturn xs[i]\n}")
		if got := s.failure(test.source); !strings.HasPrefix(got, test.want) {
			t.Errorf("%.60s\n got %s\nwant %s", test.source, got, test.want)
		}
		s.expect("at([]int{8}, 0)", "8")
	}
}

func TestFailedCellKeepsWhatItHadSet(t *testing.T) {
	s := newTestSession(t, Never)
	s.must(`a, b := "old", "old"`)
	s.failure("a := 1\nb := []int{}[a]\nc := 3")
	s.expect("fmt.Sprint(a, b)", "1old")
	if got := s.failure("c"); !strings.Contains(got, "undefined: c") {
		t.Error(got)
	}
}

func TestCallerIsTheCell(t *testing.T) {
	newTestSession(t, Never).expect("\npc, file, line, ok := runtime.Caller(0); fmt.Sprint(pc != 0, \" \", file, \" \", line, ok)", "true cell 1 2 true")
}

func TestWholeProgramRunsOnce(t *testing.T) {
	s := newTestSession(t, Never)
	s.must("package main\nimport \"fmt\"\nvar a = b + 1\nvar b = 1\nfunc init() { a *= 10 }\nfunc main() { fmt.Println(a) }")
	s.must("a++")
	if got := s.output(); got != "20\n" {
		t.Errorf("printed %q", got)
	}
}

func TestGoroutinePanicIsReported(t *testing.T) {
	for _, start := range []string{"go boom()", "time.AfterFunc(0, boom)", "new(sync.WaitGroup).Go(boom)"} {
		s := newTestSession(t, Never)
		s.must("func boom() { panic(1) }\n" + start)
		s.eventually("the panic is reported", func() bool {
			s.mu.Lock()
			defer s.mu.Unlock()
			return slices.ContainsFunc(s.reports, func(err error) bool { return strings.HasPrefix(err.Error(), "cell 1:1:20: panic: 1") })
		})
	}
}

func TestRacingGoroutinesCannotKillTheProcess(t *testing.T) {
	newTestSession(t, Never).expect(`m := map[int]int{}
		var group sync.WaitGroup
		for g := range 4 {
			group.Go(func() { for i := range 5000 { m[g*5000+i] = i } })
		}
		group.Wait()
		len(m)`, "20000")
}

var endless = map[string]string{
	"loop":       "for {}",
	"goto":       "again: goto again",
	"recovering": "for { func() { defer func() { recover() }(); for {} }() }",
	"deferred":   "defer func() { for {} }(); for {}",
	"sleep":      "time.Sleep(time.Hour)",
	"receive":    "<-make(chan int)",
	"select":     "select {}",
	"group":      "var g sync.WaitGroup; g.Add(1); g.Wait()",
	"mutex":      "var m sync.Mutex; m.Lock(); m.Lock()",
	"read":       "r, w := io.Pipe(); r.Read(make([]byte, 1)); w.Close()",
	"iterator":   "for range func(yield func() bool) { for yield() {} } {}",
	"callback":   "sort.Slice([]int{2, 1}, func(i, j int) bool { for {} })",
}

func (s *testSession) interrupt(source string) {
	s.t.Helper()
	ctx, cancel := context.WithCancel(s.t.Context())
	result := make(chan error)
	go func() {
		_, err := s.tryUntil(ctx, source)
		result <- err
	}()
	s.awaitOutput("started")
	cancel()
	if err := <-result; !errors.Is(err, ErrInterrupted) {
		s.t.Errorf("got %v, want an interrupt", err)
	}
}

func TestInterrupt(t *testing.T) {
	for name, stuck := range endless {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for _, mode := range []Mode{Never, Always} {
				s := newTestSession(t, mode)
				s.must("calls := 0\nfunc stuck() { calls++; fmt.Println(`started`); " + stuck + " }\ndouble := func(n int) int { return 2 * n }")
				s.interrupt("stuck()")
				s.interrupt("env.FromData(1).AddSink(func(int) { stuck() })\nenv.Execute()")
				<-s.jobs[0].Done()
				s.expect("double(calls)", "4")
			}
		})
	}
}

func TestInterruptEndsTheWaitsOfDeferredCalls(t *testing.T) {
	for _, wait := range []string{"notes <- <-never", `never <- ""`, "time.Sleep(time.Hour)", "select {}"} {
		s := newTestSession(t, Never)
		s.must(`never, notes := make(chan string), make(chan string, 9)
			func stuck() {
				defer close(notes)
				defer func() { ` + wait + `; notes <- "went on" }()
				fmt.Println("started")
				<-never
			}`)
		s.interrupt("stuck()")
		s.expect(`note, open := "", true
			select { case note, open = <-notes: case <-time.After(20 * time.Second): }
			fmt.Sprint(len(note), open)`, "0 false")
	}
}

func TestRecoverAfterStoppingAnIteratorThatDefers(t *testing.T) {
	newTestSession(t, Never).expect(`func run() (caught any) {
			next, stop := iter.Pull(func(yield func(int) bool) { defer func() {}(); yield(1) })
			next()
			defer func() { stop(); caught = recover() }()
			panic("no")
		}
		run()`, "no")
}

func TestComplete(t *testing.T) {
	for source, want := range map[string]bool{
		"": true, "x := 1": true, "x :=": false, "f(1,": false, "s.Map(f).": false, "s.Map(f). // next": false,
		"if x {": false, "if x {\n}": true, "`raw": false, "/* note": false, `"open`: true, "f(\"a\n": true, "}": true, "a +": false, "x++": true,
	} {
		if got := Complete(source); got != want {
			t.Errorf("Complete(%q) = %t", source, got)
		}
	}
}
