package engine_test

import (
	"fmt"
	"io"
	"log"
	"os"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/runnel-go/runnel/engine"
)

type lockedTotal struct {
	mu  sync.RWMutex
	sum int64
}

// A lockedStatistics keeps state in every way that involves a lock or a handle.
type lockedStatistics struct {
	mu       sync.Mutex
	count    int
	calls    atomic.Int64
	last     atomic.Pointer[event]
	seen     sync.Map
	once     sync.Once
	byValue  map[int64]bool
	shared   *lockedTotal
	excluded int `checkpoint:"-"`
}

func (s *lockedStatistics) Map(e event) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.once.Do(func() { s.byValue = map[int64]bool{} })
	s.count, s.excluded, s.byValue[e.Value] = s.count+1, s.excluded+1, true
	s.shared.mu.Lock()
	defer s.shared.mu.Unlock()
	s.shared.sum += e.Value
	_, hasSeenFirst := s.seen.LoadOrStore(int64(1), true)
	return fmt.Sprint(s.count, s.calls.Add(1), s.last.Swap(&e), hasSeenFirst, len(s.byValue), s.shared.sum, s.excluded)
}

type loggedCount struct {
	logger *log.Logger
	count  int
}

// A loggingCounter has state beside a handle, and beside a channel.
type loggingCounter struct {
	state  *loggedCount
	output io.Writer
	events chan event
	total  int64
}

func (c *loggingCounter) Open() {
	c.state, c.output = &loggedCount{logger: log.New(io.Discard, "", 0)}, os.Stdout
}

func (c *loggingCounter) Map(e event) string {
	c.state.count, c.total = c.state.count+1, c.total+e.Value
	c.state.logger.Print(e)
	return fmt.Sprint(c.state.count, c.total)
}

func TestRichFunctionsWithLocksAndHandlesKeepTheirState(t *testing.T) {
	for expected, newFunction := range map[string]func() any{
		"4 4 &{k 3 3} true 4 10 1": func() any { return &lockedStatistics{shared: new(lockedTotal)} },
		"4 10":                     func() any { return &loggingCounter{events: make(chan event)} },
	} {
		add := func(s *engine.DataStream, l *ledger) { s.Map(newFunction()).AddSink(&ledgerSink{to: l}) }
		lines, _, err := interruptAndResume(t, "rich", 3, add, add)
		must(t, err)
		equal(t, lines, []string{expected})
	}
}

// A holder is a rich function with one field, which update may modify.
type holder[T any] struct {
	field  T
	update func(*T)
}

func (h *holder[T]) Filter(int64) bool {
	h.update(&h.field)
	return true
}

func TestRichFunctionStateThatCannotBeSavedIsRefused(t *testing.T) {
	type queue struct {
		wake    chan bool
		pending []int
	}
	type session struct {
		file  *os.File
		count int
	}
	ignore := func(**lockedTotal) {}
	for reason, fn := range map[string]any{
		"field is shared by parallel subtasks": &holder[*lockedTotal]{new(lockedTotal), ignore},
		"field is a nil *":                     &holder[*lockedTotal]{nil, ignore},
		"whose elements have locks":            &holder[[]*lockedTotal]{nil, func(*[]*lockedTotal) {}},
		"field has elements with locks":        &holder[[]any]{[]any{new(lockedTotal)}, func(*[]any) {}},
		"field.pending lies beside a channel":  &holder[queue]{queue{wake: nil, pending: nil}, func(*queue) {}},
		"field is modified, but":               &holder[[]session]{nil, func(s *[]session) { *s = append(*s, session{os.Stdin, 1}) }},
		"only if Open sets it":                 &holder[*session]{nil, func(s **session) { *s = &session{os.Stdin, 1} }},
	} {
		env := checkpointed(t.TempDir()).SetParallelism(2)
		env.FromSequence(1, 4).Filter(fn).AddSink(func(int64) {})
		failsWith(t, attempt(env), "Filter: ", "holder", reason, "`checkpoint:\"-\"`")
	}

	env := checkpointed(t.TempDir()).SetParallelism(2)
	env.FromSequence(1, 4).Filter(&holder[[]session]{[]session{{os.Stdin, 1}}, func(*[]session) {}}).AddSink(func(int64) {})
	must(t, attempt(env))
}

func TestSavepointWithoutCheckpointsHoldsSharedState(t *testing.T) {
	start := func(env *engine.Environment, source *ticker, l *ledger) *engine.Environment {
		env.AddSource(source).Map(&lockedStatistics{shared: new(lockedTotal)}).AddSink(&ledgerSink{to: l})
		return env
	}
	l := new(ledger)
	job := runUntil(t, start(local(), &ticker{limit: 3}, l), l, 0)
	eventually(t, "the records", func() bool { return l.taken.Load() == 3 })
	path, err := job.StopWithSavepoint(t.TempDir())
	must(t, err)
	must(t, attempt(start(local().RestoreFromSavepoint(path), &ticker{limit: 4, ends: true}, l)))
	equal(t, l.all()[3:], []string{"4 4 &{k 3 3} true 4 10 1"})
}
