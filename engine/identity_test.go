package engine_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/runnel-go/runnel/engine"
)

// A pipeline adds sinks that write to l, and reads a ticker.
type pipeline func(source *engine.DataStream, l *ledger)

// interruptAndResume runs first over the records 1 to 3 until it has committed lineCount
// lines, and then second over record 4. It returns what second committed.
func interruptAndResume(t *testing.T, name string, lineCount int, first, second pipeline) (lines []string, stderr string, err error) {
	t.Helper()
	dir, l := t.TempDir(), new(ledger)
	env := checkpointed(dir)
	first(env.AddSource(&ticker{limit: 3}), l)
	runUntil(t, env, l, lineCount, name).Cancel()
	env = checkpointed(dir)
	second(env.AddSource(&ticker{limit: 4, ends: true}), l)
	stderr = captured(t, &os.Stderr, func() { err = attempt(env, name) })
	return sorted(l.all()[lineCount:]), stderr, err
}

func newMultiplier(factor int64) func(event) event {
	return func(e event) event { return event{fmt.Sprint("x", factor), 0, e.Value * factor} }
}

func multiplyByTen(e event) event  { return newMultiplier(10)(e) }
func multiplyByFive(e event) event { return newMultiplier(5)(e) }

type multiplier struct{ factor int64 }

func (m multiplier) Map(e event) event { return newMultiplier(m.factor)(e) }

func sumValues(s *engine.DataStream) *engine.DataStream { return s.KeyBy("Key").Sum("Value") }

// addBranches sums each factor's multiples in a branch of its own.
func addBranches(addBranch func(s *engine.DataStream, factor int64) *engine.DataStream, factors ...int64) pipeline {
	return func(source *engine.DataStream, l *ledger) {
		addBranch(source, factors[0]).Union(addBranch(source, factors[1])).AddSink(&ledgerSink{to: l})
	}
}

func addAnonymousBranch(s *engine.DataStream, factor int64) *engine.DataStream {
	return sumValues(s.Map(newMultiplier(factor)))
}

func TestReorderedBranchesKeepTheirState(t *testing.T) {
	type stream = *engine.DataStream
	for difference, addBranch := range map[string]func(s stream, factor int64) stream{
		"UID":             func(s stream, n int64) stream { return addAnonymousBranch(s, n).UID(fmt.Sprint(n)) },
		"name":            func(s stream, n int64) stream { return addAnonymousBranch(s, n).Name(fmt.Sprint(n)) },
		"upstream name":   func(s stream, n int64) stream { return sumValues(s.Map(newMultiplier(n)).Name(fmt.Sprint(n))) },
		"downstream name": func(s stream, n int64) stream { return addAnonymousBranch(s, n).Filter(openGate).Name(fmt.Sprint(n)) },
		"rich function":   func(s stream, n int64) stream { return sumValues(s.Map(multiplier{n})) },
		"inputs": func(s stream, n int64) stream {
			return addAnonymousBranch(s, n).UID(fmt.Sprint(n)).KeyBy("Key").Max("Value")
		},
		"function": func(s stream, n int64) stream {
			return sumValues(s.Map(map[int64]any{10: multiplyByTen, 5: multiplyByFive}[n]))
		},
	} {
		t.Run(difference, func(t *testing.T) {
			lines, _, err := interruptAndResume(t, "sums", 6, addBranches(addBranch, 10, 5), addBranches(addBranch, 5, 10))
			must(t, err)
			equal(t, lines, []string{"{x10 0 100}", "{x5 0 50}"})
		})
	}
}

func TestAmbiguousBranchesAreRefusedUntilTheyClaimTheirState(t *testing.T) {
	first := addBranches(addAnonymousBranch, 10, 5)
	lines, _, err := interruptAndResume(t, "sums", 6, first, addBranches(addAnonymousBranch, 5, 10))
	failsWith(t, err, "could exchange their state", `UID("Sum #1")`, `UID("Sum #2")`, "start afresh")
	equal(t, len(lines), 0)

	lines, _, err = interruptAndResume(t, "sums", 6, first, addBranches(func(s *engine.DataStream, factor int64) *engine.DataStream {
		return addAnonymousBranch(s, factor).UID(map[int64]string{10: "Sum #1", 5: "Sum #2"}[factor])
	}, 5, 10))
	must(t, err)
	equal(t, lines, []string{"{x10 0 100}", "{x5 0 50}"})
}

func TestAmbiguousBranchesRestartWithinOneJob(t *testing.T) {
	env, l, hasFailed := checkpointed(t.TempDir()).SetRestartStrategy(engine.FixedDelayRestart(1, 0)), new(ledger), false
	source := env.SetBatchSize(1).FromCollection(history(1, 50, 0)).Filter(func(e event) (bool, error) {
		if !hasFailed && l.commits.Load() > 0 && len(l.all()) > 0 {
			hasFailed = true
			return false, errCrash
		}
		if !hasFailed {
			time.Sleep(ms(20))
		}
		return true, nil
	})
	addBranches(addAnonymousBranch, 10, 5)(source, l)
	captured(t, &os.Stderr, func() { must(t, attempt(env)) })
	equal(t, l.all()[98:], []string{"{x10 0 12250}", "{x5 0 6125}"})
}

func TestOperatorsDoNotTakeOtherOperatorsState(t *testing.T) {
	type stream = *engine.DataStream
	toLedger := func(build func(stream) stream) pipeline {
		return func(s stream, l *ledger) { build(s).AddSink(&ledgerSink{to: l}) }
	}
	for change, c := range map[string]struct {
		first, second func(stream) stream
		refusal       string
	}{
		"another name": {
			func(s stream) stream { return sumValues(s).Name("orders") },
			func(s stream) stream { return sumValues(s).Name("refunds") }, "no Sum #1 any more",
		},
		"another aggregation under one UID": {
			func(s stream) stream { return sumValues(s).UID("total") },
			func(s stream) stream { return s.KeyBy("Key").Max("Value").UID("total") }, "now:   Max with",
		},
		"exchanged order in a chain": {
			func(s stream) stream { return sumValues(s).KeyBy("Key").Max("Value") },
			func(s stream) stream { return sumValues(s.KeyBy("Key").Max("Value")) }, "its inputs",
		},
	} {
		t.Run(change, func(t *testing.T) {
			_, _, err := interruptAndResume(t, "sums", 3, toLedger(c.first), toLedger(c.second))
			failsWith(t, err, "does not fit", c.refusal)
		})
	}
}

func TestUnnamedJobResumesOnlyItsOwnCheckpoint(t *testing.T) {
	first := func(s *engine.DataStream, l *ledger) { sumValues(s.Map(multiplyByTen)).AddSink(&ledgerSink{to: l}) }
	lines, _, err := interruptAndResume(t, "", 3, first, func(s *engine.DataStream, l *ledger) {
		sumValues(s.Filter(openGate).Map(func(e event) event { return multiplyByTen(e) })).AddSink(&ledgerSink{to: l})
	})
	must(t, err)
	equal(t, lines, []string{"{x10 0 100}"})

	dir, l := t.TempDir(), new(ledger)
	env := checkpointed(dir)
	first(env.AddSource(&ticker{limit: 3}), l)
	runUntil(t, env, l, 3).Cancel()
	first(env.AddSource(func(emit func(event)) { emit(event{}) }), l)
	failsWith(t, attempt(env), "another job without a name", "start afresh")
}

// stopAfterInput returns the savepoint of a job whose other source has ended.
func stopAfterInput(t *testing.T, addInput func(*engine.Environment) *engine.DataStream, recordCount int64) string {
	env, l := local(), new(ledger)
	addInput(env).Map(func(any) event { return event{"k", 0, 100} }).Union(env.AddSource(&ticker{limit: 1})).KeyBy("Key").Sum("Value").AddSink(&ledgerSink{to: l})
	job := runUntil(t, env, l, 0)
	eventually(t, "the input", func() bool { return l.taken.Load() == recordCount+1 })
	path, err := job.StopWithSavepoint(t.TempDir())
	must(t, err)
	return path
}

func TestChangedInputIsRefusedEvenAfterItHasEnded(t *testing.T) {
	type input = func(*engine.Environment) *engine.DataStream
	fromData := func(values ...any) input {
		return func(env *engine.Environment) *engine.DataStream { return env.FromData(values...) }
	}
	fromSequence := func(from int64) input {
		return func(env *engine.Environment) *engine.DataStream { return env.FromSequence(from, from+1) }
	}
	for kind, inputs := range map[string][2]input{"collection": {fromData("a", "b"), fromData("a", "c")}, "sequence": {fromSequence(1), fromSequence(2)}} {
		t.Run(kind, func(t *testing.T) {
			path := stopAfterInput(t, inputs[0], 2)
			restore := func(addInput input, allowNonRestoredState bool) (lastLine []string, err error) {
				env, l := local().RestoreFromSavepoint(path, allowNonRestoredState), new(ledger)
				addInput(env).Map(func(any) event { return event{"k", 0, 100} }).Union(env.AddSource(&ticker{limit: 2, ends: true})).KeyBy("Key").Sum("Value").AddSink(&ledgerSink{to: l})
				captured(t, &os.Stderr, func() { err = attempt(env) })
				return l.all()[max(0, len(l.all())-1):], err
			}
			lastLine, err := restore(inputs[0], false)
			must(t, err)
			equal(t, lastLine, []string{"{k 0 203}"})
			_, err = restore(inputs[1], false)
			failsWith(t, err, "location differs", kind+":", "RestoreFromSavepoint(path, true)")
			lastLine, err = restore(inputs[1], true)
			must(t, err)
			equal(t, lastLine, []string{"{k 0 403}"})
		})
	}
}

func TestRefusedSavepointAppliesOnlyToRetries(t *testing.T) {
	l := new(ledger)
	path, err := runUntil(t, summed(checkpointed(t.TempDir()), &ticker{limit: 3}, l), l, 3).StopWithSavepoint(t.TempDir())
	must(t, err)
	env := local().RestoreFromSavepoint(path)
	runIncompatible := func() error {
		env.AddSource(&ticker{limit: 4, ends: true}).KeyBy("Key").Sum("Time").AddSink(&ledgerSink{to: l})
		return attempt(env)
	}
	failsWith(t, runIncompatible(), "does not fit")
	failsWith(t, runIncompatible(), "does not fit")
	note := captured(t, &os.Stderr, func() { equal(t, collect[int](t, env.FromData(2, 2).KeyBy(0).Sum(0)), []int{2, 4}) })
	failsWith(t, errors.New(note), "does not start from the savepoint", path)
	must(t, attempt(summed(env, &ticker{limit: 4, ends: true}, l)))
	must(t, attempt(summed(env, &ticker{limit: 1, ends: true}, l)))
	equal(t, l.all()[3:], []string{"10", "1"})

	env.RestoreFromSavepoint(filepath.Join(t.TempDir(), "missing"))
	failsWith(t, runIncompatible(), "missing")
	failsWith(t, runIncompatible(), "missing")
	env.RestoreFromSavepoint("")
	must(t, runIncompatible())
}

// countWith keeps keyed state of type S, and emits it after update has changed it.
func countWith[S any](update func(*S, event)) pipeline {
	return func(source *engine.DataStream, l *ledger) {
		source.KeyBy("Key").Process(func(s *S, e event, emit func(string)) {
			update(s, e)
			emit(fmt.Sprintf("%+v", *s))
		}).AddSink(&ledgerSink{to: l})
	}
}

func TestStateFieldsMatchByName(t *testing.T) {
	type before struct {
		Count int16
		Keys  []string
		Total int64
	}
	first := countWith(func(s *before, e event) { *s = before{s.Count + 1, append(s.Keys, e.Key), s.Total + e.Value} })
	type added struct {
		Total, Last, Count int64
		Keys               []string
	}
	lines, stderr, err := interruptAndResume(t, "state", 3, first, countWith(func(s *added, _ event) { s.Count++ }))
	must(t, err)
	equal(t, lines, []string{"{Total:6 Last:0 Count:4 Keys:[k k k]}"})
	equal(t, strings.Contains(stderr, "dropped"), false)

	lines, stderr, err = interruptAndResume(t, "state", 3, first, countWith(func(*struct{ Total int64 }, event) {}))
	must(t, err)
	equal(t, lines, []string{"{Total:6}"})
	failsWith(t, errors.New(stderr), "Process: ", "removed field Count, Keys")

	type renamed struct {
		Count int16
		Keys  []string
		Sum   int64
	}
	_, _, err = interruptAndResume(t, "state", 3, first, countWith(func(*renamed, event) {}))
	failsWith(t, err, "field Total is gone", "field Sum is new", "RestoreFromSavepoint")
	checkpointPath, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "the checkpoint "), " does not fit")
	env, l := local().RestoreFromSavepoint(checkpointPath), new(ledger)
	countWith(func(*renamed, event) {})(env.AddSource(&ticker{limit: 4, ends: true}), l)
	captured(t, &os.Stderr, func() { must(t, attempt(env)) })
	equal(t, slices.Contains(l.all(), "{Count:3 Keys:[k k k] Sum:0}"), true)
}

func TestKeyTypeCannotChange(t *testing.T) {
	sumBy := func(key any) pipeline {
		return func(s *engine.DataStream, l *ledger) { s.KeyBy(key).Sum("Value").AddSink(&ledgerSink{to: l}) }
	}
	_, _, err := interruptAndResume(t, "keys", 3, sumBy(func(event) int32 { return -1 }), sumBy(func(event) int64 { return -1 }))
	failsWith(t, err, "key type has changed", "int32", "int64")
}
