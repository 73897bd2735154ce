package engine_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/runnel-go/runnel/engine"
)

// A ticker emits 1 to its limit and then waits, unless it ends.
type ticker struct {
	limit, from int64
	ends        bool
}

func (s *ticker) Resume(emitted int64, last event) error {
	if s.from = last.Value; emitted != last.Value {
		return fmt.Errorf("record %d was %v", emitted, last)
	}
	return nil
}

func (s *ticker) Run(ctx engine.Context, emit func(event)) {
	for i := s.from + 1; i <= s.limit; i++ {
		emit(event{"k", i, i})
	}
	if !s.ends {
		<-ctx.Done()
	}
}

// summed adds a job that writes the running sums of a ticker.
func summed(env *engine.Environment, source *ticker, l *ledger) *engine.Environment {
	env.AddSource(source).KeyBy("Key").Sum("Value").Map(func(e event) int64 { return e.Value }).AddSink(&ledgerSink{to: l})
	return env
}

func checkpointed(dir string) *engine.Environment { return local().EnableCheckpointing(ms(1), dir) }

// runUntil starts a job, and returns it once the ledger has n lines.
func runUntil(t *testing.T, env *engine.Environment, l *ledger, n int, name ...string) *engine.JobClient {
	t.Helper()
	job, err := env.ExecuteAsync(name...)
	must(t, err)
	t.Cleanup(job.Cancel)
	eventually(t, "committed output", func() bool { return len(l.all()) >= n || job.Err() != nil })
	must(t, job.Err())
	return job
}

func attempt(env *engine.Environment, name ...string) error {
	_, err := env.Execute(name...)
	return err
}

// interrupted leaves the checkpoint of a job that has summed 1 to 3, and returns its path.
func interrupted(t *testing.T, dir string, l *ledger) string {
	t.Helper()
	runUntil(t, summed(checkpointed(dir), &ticker{limit: 3}, l), l, 3, "sums").Cancel()
	files, err := filepath.Glob(filepath.Join(dir, "sums", "chk-*"))
	must(t, err)
	equal(t, len(files), 1)
	return files[0]
}

func TestUnfinishedJobsResumeAndFinishedOnesStartAfresh(t *testing.T) {
	dir, l := t.TempDir(), new(ledger)
	path := interrupted(t, dir, l)
	var seen []event
	must(t, checkpointed(dir).AddSource(&ticker{limit: 1, ends: true}).Collect(&seen))
	equal(t, len(seen), 1)
	must(t, attempt(summed(checkpointed(dir), &ticker{limit: 1, ends: true}, l), "Sums"))
	told := captured(t, &os.Stderr, func() { must(t, attempt(summed(checkpointed(dir), &ticker{limit: 5, ends: true}, l), "sums")) })
	equal(t, told, "resuming from "+path+"\n")
	must(t, attempt(summed(checkpointed(dir), &ticker{limit: 2, ends: true}, l), "sums"))
	equal(t, l.all(), []string{"1", "3", "6", "1", "10", "15", "1", "3"})
}

func TestOneLiveJobForEachName(t *testing.T) {
	dir, l := t.TempDir(), new(ledger)
	runUntil(t, summed(checkpointed(dir), &ticker{limit: 1}, l), l, 1)
	failsWith(t, attempt(summed(checkpointed(dir), &ticker{ends: true}, l)), "still running", "another name")
	must(t, attempt(summed(checkpointed(dir), &ticker{ends: true}, l), "../other"))
	folders, err := os.ReadDir(dir)
	must(t, err)
	equal(t, len(folders), 2)
}

func TestDamagedCheckpointsAreRefused(t *testing.T) {
	dir, l := t.TempDir(), new(ledger)
	path := interrupted(t, dir, l)
	whole, err := os.ReadFile(path)
	must(t, err)
	refused := func(data []byte, reason string) {
		t.Helper()
		must(t, os.WriteFile(path, data, 0o600))
		failsWith(t, attempt(summed(checkpointed(dir), &ticker{limit: 5, ends: true}, l), "sums"), path, reason)
	}
	const heading = len("runnel checkpoint 1\n")
	for i := heading; i < len(whole); i += 37 {
		flipped := slices.Clone(whole)
		flipped[i] ^= 4
		refused(flipped, "checksum")
		refused(whole[:i], "damaged")
	}
	refused(nil, "damaged")
	refused(append([]byte("runnel checkpoint 3\n"), whole[heading:]...), "is in format 3")
	equal(t, l.all(), []string{"1", "3", "6"})
}

func TestChangedPipelines(t *testing.T) {
	type narrower struct {
		Key   string
		Time  int32
		Value int64
	}
	type renamed event
	type stream = *engine.DataStream
	for _, c := range []struct {
		change  string
		build   func(s stream) stream
		refusal []string
	}{
		{"stateless steps and a type's name", func(s stream) stream {
			return s.Filter(openGate).Map(func(e event) renamed { return renamed(e) }).KeyBy("Key").Sum("Value").Name("sums")
		}, nil},
		{"type", func(s stream) stream {
			return s.Map(func(event) narrower { return narrower{} }).KeyBy("Key").Sum("Value")
		}, []string{"Sum: ", "saved: ", "Time has changed from int64 to int32"}},
		{"key", func(s stream) stream { return s.KeyBy(func(event) string { return "" }).Sum("Value") }, []string{"by Key", "by func"}},
		{"field", func(s stream) stream { return s.KeyBy("Key").Sum("Time") }, []string{"on Value", "on Time"}},
		{"removed", func(s stream) stream { return s }, []string{"no Sum #1 any more"}},
		{"added", func(s stream) stream { return s.KeyBy("Key").Sum("Value").KeyBy("Key").Max("Time") }, []string{"Max: ", "it is new"}},
	} {
		t.Run(c.change, func(t *testing.T) {
			dir, l := t.TempDir(), new(ledger)
			path := interrupted(t, dir, l)
			env := checkpointed(dir)
			c.build(env.AddSource(&ticker{limit: 4, ends: true})).AddSink(&ledgerSink{to: l})
			var err error
			if captured(t, &os.Stderr, func() { err = attempt(env, "sums") }); c.refusal == nil {
				equal(t, l.all()[3:], []string{"{k 1 10}"})
				return
			}
			failsWith(t, err, append(c.refusal, path, "does not fit")...)
			equal(t, len(l.all()), 3)
		})
	}
}

func TestStateThatCannotBeSaved(t *testing.T) {
	type hooks struct{ Inner struct{ Done func() } }
	env := checkpointed(t.TempDir())
	env.FromData(1).KeyBy(0).Process(func(*hooks, int, func(int)) { t.Error("the job ran") }).Print()
	failsWith(t, attempt(env), "Process: checkpoints_test.go", "field Inner.Done", "func()")

	type secret struct{ n int }
	add := func(env *engine.Environment, l *ledger) *engine.Environment {
		env.AddSource(&ticker{limit: 1}).KeyBy("Key").Process(func(held *any, _ event, emit func(int)) { *held = secret{1}; emit(1) }).AddSink(&ledgerSink{to: l})
		return env
	}
	l := new(ledger)
	failsWith(t, attempt(add(checkpointed(t.TempDir()), l)), "Process: ", "secret", "RegisterType")
	runUntil(t, add(checkpointed(t.TempDir()).RegisterType(secret{}), l), l, 1)
}

func TestSavepoints(t *testing.T) {
	l, records := new(ledger), make(chan event)
	env := local().SetParallelism(2)
	env.FromCollection(records).KeyBy("Key").Sum("Value").UID("sum").AddSink(&ledgerSink{to: l}).UID("out")
	job := runUntil(t, env, l, 0)
	records <- event{"k", 0, 5}
	eventually(t, "the record", func() bool { return l.taken.Load() == 1 })
	file := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(file, nil, 0o600))
	_, err := job.StopWithSavepoint(file)
	failsWith(t, err, "StopWithSavepoint", file)
	equal(t, len(l.all()), 0)
	path, err := job.TriggerSavepoint(t.TempDir())
	must(t, err)
	records <- event{"k", 0, 100}
	eventually(t, "the job to run on", func() bool { return l.taken.Load() == 2 })
	job.Cancel()
	equal(t, l.all(), []string{"{k 0 5}", "{k 0 105}"})
	_, err = job.TriggerSavepoint(t.TempDir())
	failsWith(t, err, "has ended")

	grown := func(env *engine.Environment) *engine.Environment {
		env.FromData(event{"k", 0, 1}).KeyBy("Key").Sum("Time").KeyBy("Key").Sum("Value").UID("sum").AddSink(&ledgerSink{to: l}).UID("out")
		return env
	}
	env = local().SetParallelism(3).RestoreFromSavepoint(path)
	failsWith(t, attempt(grown(env)), "no FromCollection #1 any more")
	failsWith(t, attempt(grown(env)), "no FromCollection #1 any more")
	must(t, attempt(grown(env.RestoreFromSavepoint(path, true))))
	must(t, attempt(grown(env)))
	equal(t, l.all()[2:], []string{"{k 0 6}", "{k 0 1}"})
}

func TestAJobStartedFromASavepointResumesFromItsOwnCheckpoints(t *testing.T) {
	dir, l := t.TempDir(), new(ledger)
	path, err := runUntil(t, summed(checkpointed(dir), &ticker{limit: 2}, l), l, 2).StopWithSavepoint(t.TempDir())
	must(t, err)
	captured(t, &os.Stderr, func() {
		for limit := range int64(2) {
			runUntil(t, summed(checkpointed(dir).RestoreFromSavepoint(path), &ticker{limit: 3 + limit}, l), l, 3+int(limit)).Cancel()
		}
	})
	equal(t, l.all(), []string{"1", "3", "6", "10"})
}

func TestASourceWithoutAPositionSaysSo(t *testing.T) {
	dir, l := t.TempDir(), new(ledger)
	told := captured(t, &os.Stderr, func() {
		for run := range 2 {
			env := checkpointed(dir)
			env.AddSource(func(ctx engine.Context, emit func(int)) { emit(7); <-ctx.Done() }, engine.Endless()).KeyBy(0).Sum(0).AddSink(&ledgerSink{to: l})
			runUntil(t, env, l, run+1).Cancel()
		}
	})
	failsWith(t, errors.New(told), "AddSource: checkpoints_test.go", "no position")
	equal(t, l.all(), []string{"7", "14"})
}

// A census counts through its own methods, so it can be rescaled.
type census struct{ n int64 }

func (c *census) Filter(event) bool    { c.n++; return true }
func (c *census) SnapshotState() int64 { return c.n }
func (c *census) RestoreState(counts []int64) {
	for _, n := range counts {
		c.n += n
	}
}

func (c *census) Open(ctx engine.Context) { c.n = 0; ctx.AddAccumulator("census", c) }
func (c *census) Merge(*census)           {}
func (c *census) Result() int64           { return c.n }

func TestRescalingRichFunctions(t *testing.T) {
	run := func(dir string, parallelism int, source *ticker, build func(*engine.DataStream) *engine.DataStream) (*engine.JobClient, error) {
		env, l := checkpointed(dir).SetParallelism(parallelism), new(ledger)
		build(env.AddSource(source)).AddSink(&ledgerSink{to: l})
		if source.ends {
			return env.ExecuteAsync()
		}
		runUntil(t, env, l, int(source.limit)).Cancel()
		return nil, nil
	}
	dir, build := t.TempDir(), func(s *engine.DataStream) *engine.DataStream { return s.Map(&numberer{step: 1}) }
	_, _ = run(dir, 3, &ticker{limit: 9}, build)
	_, err := run(dir, 1, &ticker{limit: 10, ends: true}, build)
	failsWith(t, err, "numberer", "field next", "SetParallelism(3)")

	dir, build = t.TempDir(), func(s *engine.DataStream) *engine.DataStream { return s.Filter(&census{}) }
	_, _ = run(dir, 3, &ticker{limit: 9}, build)
	captured(t, &os.Stderr, func() {
		job, err := run(dir, 1, &ticker{limit: 10, ends: true}, build)
		must(t, err)
		result, err := job.JobExecutionResult()
		must(t, err)
		equal(t, result.AccumulatorResult("census"), any(int64(10)))
	})
}

func TestRestartStrategies(t *testing.T) {
	sc := scenario{events: history(3, 500, 4*disorder), recipes: recipes()[:4]}
	for name, c := range map[string]struct {
		strategy engine.RestartStrategy
		restarts int64
	}{
		"none":        {engine.NoRestart(), 0},
		"too few":     {engine.FixedDelayRestart(2, 0), 2},
		"too fast":    {engine.FailureRateRestart(1, time.Hour, ms(1)), 1},
		"enough":      {engine.FixedDelayRestart(3, ms(1)), 3},
		"exponential": {engine.ExponentialDelayRestart(ms(1), ms(3)), 3},
	} {
		t.Run(name, func(t *testing.T) {
			env, l, next := checkpointed(t.TempDir()).SetRestartStrategy(c.strategy), new(ledger), int64(100)
			sc.add(env, func(e event) (bool, error) {
				if e.Value%25 == 0 {
					time.Sleep(ms(2))
				}
				if e.Value == next && next <= 300 {
					next += 100
					return false, errCrash
				}
				return true, nil
			}, l)
			captured(t, &os.Stderr, func() {
				job, err := env.ExecuteAsync()
				must(t, err)
				result, err := job.JobExecutionResult()
				if equal(t, job.Stats().Restarts, c.restarts); c.restarts < 3 {
					equal(t, errors.Is(err, errCrash), true)
					return
				}
				must(t, err)
				outcomeOf(result, l).equal(t, sc.unbroken(t, local()))
			})
		})
	}
}

func TestCancelDuringARestartDelay(t *testing.T) {
	env, failed := local().SetRestartStrategy(engine.FixedDelayRestart(1, time.Hour)), make(chan struct{})
	env.FromData(1).AddSink(func(int) error { close(failed); return errCrash })
	captured(t, &os.Stderr, func() {
		job, err := env.ExecuteAsync()
		must(t, err)
		<-failed
		job.Cancel()
		equal(t, job.Status(), engine.JobCanceled)
	})
}

// BenchmarkCheckpoints is BenchmarkTumbling, with checkpoints at several intervals.
func BenchmarkCheckpoints(b *testing.B) {
	for _, interval := range []time.Duration{0, time.Second, 100 * time.Millisecond} {
		b.Run(fmt.Sprint("every ", interval), func(b *testing.B) {
			workload(b, func(env *engine.Environment, records int64) *engine.DataStream {
				if interval > 0 {
					env.EnableCheckpointing(interval, b.TempDir())
				}
				return timedSamples(env, records, 10_000).KeyBy(sampleKey).Window(engine.TumblingEventTimeWindows(time.Second)).Reduce(addSamples).Map(sampleValue)
			})
		})
	}
}
