package engine_test

import (
	crand "crypto/rand"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/runnel-go/runnel/engine"
)

// A ledger is a store with transactions, which outlives the jobs that write to it.
type ledger struct {
	mu      sync.Mutex
	applied map[string]bool
	lines   []string
	commits atomic.Int64
	taken   atomic.Int64 // records, committed or not
}

func (l *ledger) all() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.lines)
}

type transaction struct {
	ID    string
	Lines []string
}

type ledgerSink struct {
	to   *ledger
	open []string `checkpoint:"-"`
}

func (s *ledgerSink) Invoke(v any) {
	s.open = append(s.open, fmt.Sprint(v))
	s.to.taken.Add(1)
}

func (s *ledgerSink) PrepareCommit() transaction {
	defer func() { s.open = s.open[:0] }()
	return transaction{crand.Text(), s.open}
}

func (s *ledgerSink) Commit(t transaction) {
	s.to.mu.Lock()
	defer s.to.mu.Unlock()
	if s.to.applied == nil {
		s.to.applied = map[string]bool{}
	}
	if !s.to.applied[t.ID] {
		s.to.applied[t.ID], s.to.lines = true, append(s.to.lines, t.Lines...)
		s.to.commits.Add(1)
	}
}

const disorder = 12

// history returns events that are up to the given milliseconds out of order. Value numbers them.
func history(seed, n, behind int64) (events []event) {
	for i := range n {
		h := mix(seed<<20 + i)
		events = append(events, event{fmt.Sprint("k", h%9), 1000 + i - h>>8%(behind+1), i})
	}
	return events
}

type visits struct {
	values []int64
	seen   map[int64]bool
	last   time.Time
	text   *strings.Builder
	extra  any
}

type everyOther struct{}

func (everyOther) OnElement(ctx engine.Context, n *int, e event) engine.TriggerResult {
	ctx.RegisterEventTimeTimer(time.UnixMilli(e.Time + 5))
	if *n++; *n%2 == 0 {
		return engine.Fire
	}
	return engine.Continue
}

func (everyOther) OnEventTime(*int, time.Time) engine.TriggerResult { return engine.FireAndPurge }

type numberer struct{ step, next int64 }

func (n *numberer) Map(e event) event {
	n.next += n.step
	return event{e.Key, e.Time, n.next}
}

// A firstSeen has value receivers, so all its state is in the map.
type firstSeen struct{ seen map[int64]bool }

func (f firstSeen) Filter(e event) bool {
	defer func() { f.seen[e.Time] = true }()
	return !f.seen[e.Time]
}

type largest struct{ n int64 }

func (l *largest) Merge(other *largest) { l.n = max(l.n, other.n) }
func (l *largest) Result() int64        { return l.n }

type auditor struct {
	count   engine.IntCounter
	largest *largest
}

func (a *auditor) Open(ctx engine.Context) {
	a.count, a.largest = ctx.IntCounter("count"), new(largest)
	ctx.AddAccumulator("largest", a.largest)
}

func (a *auditor) Filter(ctx engine.Context, e event) bool {
	a.count.Add(1)
	a.largest.n = max(a.largest.n, mix(e.Value))
	ctx.Histogram("keys").Add(int(e.Key[1]))
	return true
}

// The conditions under which a recipe's results do not depend on timing.
const (
	serially   = iota // in a job of parallelism 1
	inOrder           // with one source subtask
	punctually        // that, and no late records
	always            // with no late records
)

type recipe struct {
	name  string
	holds int
	build func(s *engine.DataStream) *engine.DataStream
}

func spelled(ctx engine.Context, es []event, emit func(string)) {
	start, end := ctx.Window()
	emit(fmt.Sprint(ctx.Key(), start.UnixMilli(), end.UnixMilli(), es))
}

func totals(w *engine.WindowedStream) *engine.DataStream {
	return w.Aggregate(func(acc *[2]int64, e event) { acc[0], acc[1] = acc[0]+1, acc[1]+e.Value },
		engine.Merge(func(a, b [2]int64) [2]int64 { return [2]int64{a[0] + b[0], a[1] + b[1]} }))
}

func halves(s *engine.DataStream) (even, odd *engine.DataStream) {
	return s.Filter(func(e event) bool { return e.Value%2 == 0 }).SetParallelism(1), s.Filter(func(e event) bool { return e.Value%2 == 1 }).SetParallelism(1)
}

func pairOf(l, r event) [2]int64 { return [2]int64{l.Value, r.Value} }

// The checkpoint in testdata is of all these, so they must stay as they are.
func recipes() []recipe {
	type stream = *engine.DataStream
	tumbling, sliding := engine.TumblingEventTimeWindows(ms(40)), engine.SlidingEventTimeWindows(ms(50), ms(20), ms(3))
	sessions := engine.EventTimeSessionWindows(ms(11))
	return []recipe{
		{"rolling", inOrder, func(s stream) stream { return s.KeyBy("Key").Sum("Value") }},
		{"tumbling", inOrder, func(s stream) stream {
			sums := s.KeyBy("Key").Window(tumbling).SideOutputLateData("late").Sum("Value")
			return sums.Union(sums.SideOutput("late", event{}))
		}},
		{"sliding", always, func(s stream) stream { return totals(s.KeyBy("Key").Window(sliding)) }},
		{"sessions", always, func(s stream) stream { return totals(s.KeyBy("Key").Window(sessions)) }},
		{"all", always, func(s stream) stream { return totals(s.WindowAll(tumbling)) }},
		{"listed", inOrder, func(s stream) stream { return s.KeyBy("Key").Window(sliding).Process(spelled) }},
		{"late sessions", inOrder, func(s stream) stream { return s.KeyBy("Key").Window(sessions).AllowedLateness(ms(9)).Process(spelled) }},
		{"continuous", inOrder, func(s stream) stream {
			return s.KeyBy("Key").Window(tumbling).Trigger(engine.ContinuousEventTimeTrigger(ms(15))).MaxBy("Value")
		}},
		{"custom trigger", inOrder, func(s stream) stream { return s.KeyBy("Key").Window(tumbling).Trigger(everyOther{}).Process(spelled) }},
		{"evictor", inOrder, func(s stream) stream {
			return s.KeyBy("Key").Window(sliding).Evictor(engine.TimeEvictor(ms(20))).Sum("Value")
		}},
		{"counts", inOrder, func(s stream) stream {
			return s.KeyBy("Key").CountWindow(5, 2).Sum("Value").KeyBy("Key").CountWindow(3).Sum("Value")
		}},
		{"processing time", always, func(s stream) stream {
			return totals(s.KeyBy("Key").Window(engine.TumblingProcessingTimeWindows(2_000_000 * time.Hour)))
		}},
		{"timers", inOrder, func(s stream) stream {
			return s.KeyBy("Key").Process(func(ctx engine.Context, v *visits, e event, _ func(string)) {
				if v.seen == nil {
					v.seen, v.text = map[int64]bool{}, new(strings.Builder)
				}
				v.values, v.seen[e.Time%7], v.last, v.extra = append(v.values, e.Value), true, ctx.Watermark().UTC(), e
				fmt.Fprint(v.text, e.Value%10)
				if due := time.UnixMilli(e.Time/30*30 + 30); e.Value%3 == 0 {
					ctx.DeleteEventTimeTimer(due)
				} else {
					ctx.RegisterEventTimeTimer(due)
				}
			}, engine.StateTTL(2_000_000*time.Hour), engine.OnTimer(func(ctx engine.Context, v *visits, at time.Time, emit func(string)) {
				emit(fmt.Sprint(ctx.Key(), at.UnixMilli(), v.values, v.seen, v.last.UnixMilli(), v.text, v.extra))
				ctx.ClearState()
			}))
		}},
		{"join", punctually, func(s stream) stream {
			even, odd := halves(s)
			return even.Join(odd).Where("Key").EqualTo("Key").Window(tumbling).Apply(pairOf)
		}},
		{"interval join", punctually, func(s stream) stream {
			even, odd := halves(s)
			return even.KeyBy("Key").IntervalJoin(odd.KeyBy("Key")).Between(ms(-15), ms(25)).Process(pairOf)
		}},
		{"broadcast", serially, func(s stream) stream {
			even, odd := halves(s)
			return even.KeyBy("Key").Connect(odd.Broadcast()).Process(
				func(n *int, rules *map[string]int64, e event, emit func(string)) {
					*n++
					emit(fmt.Sprint(*n, (*rules)[e.Key]))
				},
				func(rules *map[string]int64, e event, _ func(string)) {
					if *rules == nil {
						*rules = map[string]int64{}
					}
					(*rules)[e.Key] += e.Value
				})
		}},
		{"partitions", always, func(s stream) stream {
			return s.KeyBy("Key").FullWindowPartition().Aggregate(func(sum *int64, e event) { *sum += e.Value })
		}},
		{"whole partition", serially, func(s stream) stream {
			return s.FullWindowPartition().MapPartition(func(es []event) int { return len(es) })
		}},
		{"sort", inOrder, func(s stream) stream {
			return s.KeyBy("Key").FullWindowPartition().SortPartition("Time", engine.MemoryBudget(4000))
		}},
		{"fields", inOrder, func(s stream) stream {
			return s.Filter(firstSeen{map[int64]bool{}}).SetParallelism(1).Map(&numberer{step: 3}).SetParallelism(1)
		}},
		{"accumulators", always, func(s stream) stream { return s.Filter(&auditor{}) }},
		{"second source", serially, func(s stream) stream {
			other := s.Environment().FromCollection(history(1, 150, disorder)).AssignTimestampsAndWatermarks(engine.MonotonousTimestamps("Time"))
			return s.Union(other).KeyBy("Key").Window(tumbling).Process(spelled)
		}},
	}
}

// A scenario is a pipeline whose records pass a gate, which may hold them up or fail.
type scenario struct {
	events   []event
	parallel bool // the source is
	recipes  []recipe
}

func (sc scenario) add(env *engine.Environment, gate func(event) (bool, error), to *ledger) {
	var source *engine.DataStream
	if sc.parallel {
		source = env.FromParallelCollection(sc.events).Filter(gate)
	} else {
		source = env.FromCollection(sc.events).Filter(gate).SetParallelism(1)
	}
	source = source.AssignTimestampsAndWatermarks(engine.BoundedOutOfOrderness(ms(disorder), "Time"))
	var results []engine.Stream
	for _, r := range sc.recipes {
		results = append(results, r.build(source).Map(func(v any) string { return fmt.Sprint(r.name, ": ", v) }))
	}
	results[0].(*engine.DataStream).Union(results[1:]...).AddSink(&ledgerSink{to: to})
}

func openGate(event) (bool, error) { return true, nil }

type outcome struct {
	lines                []string
	accumulators         map[string]any
	late, inGap, unfired int64
}

func outcomeOf(result *engine.JobExecutionResult, l *ledger) outcome {
	stats := result.Stats()
	return outcome{l.all(), result.Accumulators(), stats.Late, stats.InGap, stats.Unfired}
}

func (sc scenario) unbroken(t *testing.T, env *engine.Environment) outcome {
	t.Helper()
	l := new(ledger)
	sc.add(env, openGate, l)
	result, err := env.Execute()
	must(t, err)
	return outcomeOf(result, l)
}

func (o outcome) equal(t *testing.T, want outcome) {
	t.Helper()
	for i := range min(len(o.lines), len(want.lines)) {
		if o.lines[i] != want.lines[i] {
			t.Fatalf("line %d is %q, want %q", i, o.lines[i], want.lines[i])
		}
	}
	equal(t, len(o.lines), len(want.lines))
	o.lines, want.lines = nil, nil
	equal(t, o, want)
}

var (
	errCrash    = errors.New("crash")
	resumeSeeds = flag.Int("resumes", 40, "how many random pipelines to break and resume")
	update      = flag.Bool("update", false, "write the fixtures of the current checkpoint format")
)

// crashing returns a gate that lets some records by, slows down until a
// checkpoint has been committed, and fails a few records later.
func crashing(l *ledger, before, after int64) func(event) (bool, error) {
	var passed, commits, beyond atomic.Int64
	return func(event) (bool, error) {
		switch n := passed.Add(1); {
		case n <= before:
			commits.Store(l.commits.Load())
		case l.commits.Load() == commits.Load():
			time.Sleep(time.Millisecond)
		case beyond.Add(1) > after:
			return false, errCrash
		}
		return true, nil
	}
}

func TestResumedJobsEqualUnbrokenOnes(t *testing.T) {
	crashes := 0
	captured(t, &os.Stderr, func() {
		for seed := range *resumeSeeds {
			t.Run(fmt.Sprint(seed), func(t *testing.T) { crashes += breakAndResume(t, int64(seed)) })
		}
	})
	if crashes == 0 {
		t.Error("no job crashed")
	}
}

func breakAndResume(t *testing.T, seed int64) (crashes int) {
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	level, behind, batch := int(seed%4), int64(disorder), []int{0, 1, 7}[random.IntN(3)]
	if level < punctually {
		behind *= 4
	}
	sc := scenario{events: history(seed, 600, behind), parallel: level == always}
	for _, r := range recipes() {
		fits := r.holds >= level && (r.holds != punctually || level != inOrder) || r.holds == inOrder && level == punctually
		if fits && (random.IntN(3) == 0 || r.name == "sliding") {
			sc.recipes = append(sc.recipes, r)
		}
	}
	want := sc.unbroken(t, local().SetBatchSize(batch))
	for l, dir := new(ledger), t.TempDir(); ; crashes++ {
		env := local().SetBatchSize(batch).EnableCheckpointing(time.Millisecond, dir)
		if level != serially {
			env.SetParallelism(1 + random.IntN(4))
		}
		sc.add(env, crashing(l, random.Int64N(200)+int64(100*max(0, crashes-5)), random.Int64N(30)), l)
		result, err := env.Execute()
		if errors.Is(err, errCrash) {
			continue
		}
		must(t, err)
		got := outcomeOf(result, l)
		if level != serially {
			got.lines, want.lines = sorted(got.lines), sorted(want.lines)
		}
		got.equal(t, want)
		return crashes
	}
}

// stopMidway runs a scenario up to about the given record and stops it with a savepoint.
func (sc scenario) stopMidway(t *testing.T, env *engine.Environment, record int64, l *ledger) string {
	t.Helper()
	reached := make(chan struct{})
	sc.add(env, func(e event) (bool, error) {
		if e.Value == record {
			close(reached)
		} else if e.Value > record {
			time.Sleep(20 * time.Millisecond)
		}
		return true, nil
	}, l)
	job, err := env.ExecuteAsync()
	must(t, err)
	<-reached
	path, err := job.StopWithSavepoint(t.TempDir())
	must(t, err)
	equal(t, job.Status(), engine.JobFinished)
	return path
}

// The savepoint holds all earlier output as its sink's open transaction, so a
// new ledger ends up with the whole.
func TestTheFirstFormatStillOpens(t *testing.T) {
	const path = "testdata/savepoint-format-1"
	sc := scenario{events: history(7, 400, 4*disorder), recipes: recipes()}
	env, l, read := local().RestoreFromSavepoint(path), new(ledger), map[int64]bool{}
	sc.add(env, func(e event) (bool, error) { read[e.Value] = true; return true, nil }, l)
	result, err := env.Execute()
	must(t, err)
	if first := slices.Min(slices.Collect(maps.Keys(read))); first <= 110 {
		t.Errorf("the job read record %d again", first)
	}
	got, want := outcomeOf(result, l), sc.unbroken(t, local())
	got.lines, want.lines = sorted(got.lines), sorted(want.lines)
	got.equal(t, want)
}
