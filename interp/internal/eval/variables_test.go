package eval

import (
	"fmt"
	"strings"
	"testing"
)

// newCheckpointSession declares dir, a directory for snapshots, and env.
func newCheckpointSession(t *testing.T) *testSession {
	s := newTestSession(t, Never)
	s.must(fmt.Sprintf("dir := %q\nenv := engine.CreateLocalEnvironment()", t.TempDir()))
	return s
}

func (s *testSession) expectValue(source, expected string) {
	s.t.Helper()
	if actual := fmt.Sprint(s.must(source)...); actual != expected {
		s.t.Errorf("%s\nis %s, expected %s", source, actual, expected)
	}
}

func TestRestartRollsBackWrittenVariables(t *testing.T) {
	for _, settings := range []string{
		"SetParallelism(1)",
		"SetParallelism(3)",
		"SetParallelism(1).EnableCheckpointing(time.Millisecond, dir)",
		"SetParallelism(3).EnableCheckpointing(time.Millisecond, dir)",
	} {
		t.Run(settings, func(t *testing.T) {
			s := newCheckpointSession(t)
			s.must("env.SetRestartStrategy(engine.FixedDelayRestart(1, time.Millisecond))." + settings)
			s.must(`
				type Tally struct {
					mu    sync.Mutex
					count int
				}
				seen, tally, total, hasFailed := map[int64]bool{}, &Tally{}, int64(1000), false
				alias := seen
				var calls atomic.Int64
				env.FromSequence(0, 2999).Map(func(i int64) int64 {
					if i%200 == 0 {
						time.Sleep(2 * time.Millisecond)
					}
					if i == 2900 && !hasFailed {
						hasFailed = true
						panic("once")
					}
					calls.Add(1)
					return i % 700
				}).Rebalance().Filter(func(key int64) bool {
					isNew := !seen[key]
					seen[key] = true
					return isNew
				}).AddSink(func(key int64) {
					total += key
					tally.mu.Lock()
					tally.count++
					tally.mu.Unlock()
				})
				result, err := env.Execute("job")`)
			s.expectValue("fmt.Sprint(err, result.Stats().Restarts, len(alias), total, tally.count, calls.Load())", "<nil> 1 700 245650 700 3000")
		})
	}
}

func TestSavepointHoldsCapturedVariables(t *testing.T) {
	s := newCheckpointSession(t)
	s.must(`
		func addRunningTotal(numbers *engine.DataStream, out chan int) {
			total := 0
			numbers.AddSink(func(n int) { total += n; out <- total })
		}
		numbers, totals := make(chan int, 1), make(chan int, 1)
		addRunningTotal(env.FromCollection(numbers, engine.Endless()), totals)
		job, _ := env.ExecuteAsync()
		numbers <- 40
		<-totals
		path, err := job.StopWithSavepoint(dir)
		if err != nil {
			panic(err)
		}`)
	s.expectValue(`
		addRunningTotal(env.RestoreFromSavepoint(path).FromCollection(numbers, engine.Endless()), totals)
		_, err = env.ExecuteAsync()
		numbers <- 2
		<-totals`, "42")
}

func TestVariablesThatCannotBeSavedAreRefused(t *testing.T) {
	for name, c := range map[string]struct{ pipeline, expected string }{
		"data beside funcs": {`
			type Task struct { N int; Run func() }
			var tasks []Task
			env.FromData(1).AddSink(func(n int) { tasks = append(tasks, Task{N: n}) })`, "the variable tasks"},
		"source and operator": {`
			inFlight := 0
			env.AddSource(func(emit func(int)) { inFlight++; emit(1) }).AddSink(func(int) { inFlight-- })`, "the variable inFlight"},
		"one name twice": {`
			for range 2 {
				count := 0
				env.FromData(1).AddSink(func(int) { count++ })
			}`, "the variable count"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newCheckpointSession(t)
			s.must("env.EnableCheckpointing(time.Second, dir)\n" + c.pipeline + "\n_, err := env.Execute()")
			if actual := fmt.Sprint(s.must("fmt.Sprint(err)")...); !strings.Contains(actual, c.expected) {
				t.Errorf("error %q, expected it to name %s", actual, c.expected)
			}
		})
	}
}

// declareFailOnce declares a Map function that fails at the record 150, once.
const declareFailOnce = `
	hasFailed := false
	func failOnce(i int64) int64 {
		if i%20 == 0 {
			time.Sleep(2 * time.Millisecond)
		}
		if i == 150 && !hasFailed {
			hasFailed = true
			panic("once")
		}
		return i
	}`

func TestRestartKeepsTheIdentityOfObjects(t *testing.T) {
	const numbers = "env.FromSequence(0, 199).Map(failOnce)"
	for name, c := range map[string]struct{ cell, check, expected string }{
		"shared entries": {`
			byKey, order := map[int64]*int{}, []*int(nil)
			` + numbers + `.AddSink(func(i int64) {
				if byKey[i%2] == nil {
					byKey[i%2] = new(int)
					order = append(order, byKey[i%2])
				}
				*byKey[i%2]++
			})`, "len(order), *order[0], *order[1], order[0] == byKey[0]", "2 100 100 true"},
		"sentinels": {`
			low, high := new(1), new(2)
			level, lowCount, lastErr := low, 0, error(nil)
			` + numbers + `.AddSink(func(i int64) {
				if level == low {
					level, lowCount = high, lowCount+1
				} else {
					level = low
				}
				if i == 3 {
					lastErr = io.EOF
				}
			})`, "lowCount, lastErr == io.EOF, *low", "100 true 1"},
		"library types": {`
			recent, random, errs := list.New(), rand.New(rand.NewPCG(1, 2)), []error(nil)
			` + numbers + `.AddSink(func(i int64) {
				recent.PushBack(random.Uint64())
				_, err := strconv.Atoi("x")
				errs = append(errs, fmt.Errorf("record %d: %w", i, err))
			})
			expected := rand.New(rand.NewPCG(1, 2))
			for range 199 {
				expected.Uint64()
			}`, "recent.Len(), recent.Back().Value == any(expected.Uint64()), len(errs)", "200 true 200"},
		"initialized once": {`
			var once sync.Once
			var counts map[int64]int
			` + numbers + `.AddSink(func(i int64) {
				once.Do(func() { counts = map[int64]int{9: 9} })
				counts[i%2]++
			})`, "counts", "map[0:100 1:100 9:9]"},
		"initialized by Open": {`
			var counts map[int64]int
			type Counter struct{}
			func (Counter) Open(engine.Context) { counts = map[int64]int{} }
			func (Counter) Invoke(i int64) { counts[i%2]++ }
			` + numbers + `.AddSink(Counter{})`, "counts", "map[0:100 1:100]"},
		"cursor of a source": {`
			var next, total int64
			env.AddSource(func(emit func(int64)) {
				for ; next < 200; next++ {
					emit(next)
				}
			}, engine.Bounded()).Map(failOnce).AddSink(func(i int64) { total += i })`, "total", "19900"},
	} {
		for _, settings := range []string{"", ".EnableCheckpointing(time.Millisecond, dir)"} {
			t.Run(name+settings, func(t *testing.T) {
				s := newCheckpointSession(t)
				s.must(declareFailOnce + "\nenv.SetRestartStrategy(engine.FixedDelayRestart(1, time.Millisecond))" + settings)
				s.must(c.cell)
				s.expectValue("result, err := env.Execute()\nif err != nil { panic(err) }\nresult.Stats().Restarts", "1")
				s.expectValue("fmt.Sprint("+c.check+")", c.expected)
			})
		}
	}
}

func (s *testSession) expectError(source, expected string) {
	s.t.Helper()
	if actual := fmt.Sprint(s.must(source + "\nfmt.Sprint(err)")...); !strings.Contains(actual, expected) {
		s.t.Errorf("error %q, expected it to contain %q", actual, expected)
	}
}

func TestRestartRefusesASourceThatCannotStartOver(t *testing.T) {
	s := newCheckpointSession(t)
	s.must(declareFailOnce)
	s.expectError(`
		numbers := make(chan int64, 200)
		for i := range int64(200) {
			numbers <- i
		}
		close(numbers)
		env.SetRestartStrategy(engine.FixedDelayRestart(1, time.Millisecond))
		env.FromCollection(numbers, engine.Bounded()).Map(failOnce).AddSink(func(int64) {})
		_, err := env.Execute()`, "records would be lost")
}

func TestSnapshotOfVariablesThatShareMemoryIsRefused(t *testing.T) {
	s := newCheckpointSession(t)
	s.must(`
		numbers, done := make(chan int, 1), make(chan bool, 1)
		catalog, counts := []*int{new(0), new(1)}, map[*int]int{}
		func start() (*engine.JobClient, error) {
			env.FromCollection(numbers, engine.Endless()).AddSink(func(n int) { counts[catalog[n]]++; done <- true })
			return env.EnableCheckpointing(time.Millisecond, dir).ExecuteAsync("job")
		}
		job, _ := start()
		numbers <- 1
		<-done
		for earlier := job.Stats().Checkpoints; job.Stats().Checkpoints < earlier+2 && job.Err() == nil; {
			time.Sleep(time.Millisecond)
		}`)
	s.expectError("_, err := job.StopWithSavepoint(dir)", "the variable counts is state that a restart would need, but it shares memory with the variable catalog")
	s.expectValue("job.Status()", "RUNNING")
	s.expectError("job.Cancel()\n_, err = start()", "shares memory with the variable catalog")
}
