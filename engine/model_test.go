package engine_test

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/runnel-go/runnel/engine"
)

// A trial is a random input and a random way to run it.
type trial struct {
	*rand.Rand
	env    *engine.Environment
	input  []event // each Value is the record's number
	jitter int64   // no record is further behind the latest than this
	delay  int64
}

func trials(t *testing.T, n uint64, run func(t *testing.T, tr trial)) {
	for seed := range n {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 1))
			tr := trial{Rand: r, jitter: r.Int64N(40), delay: r.Int64N(15)}
			tr.env = local().SetParallelism(1 + r.IntN(4)).SetBatchSize([]int{0, 1, 2, 7, 64, 1024}[r.IntN(6)])
			count, keys, now, step := r.IntN(300), 1+r.IntN(6), -r.Int64N(200), 1+r.Int64N(8)
			switch seed % 16 {
			case 0: // enough keys for their slots to be swept and reused
				count, keys, step = 6000, 4000, 2
			case 8: // enough records of few keys for their room to be reused
				count, keys, step = 2500, 3*keys, 3
			}
			for i := range int64(count) {
				now += r.Int64N(step)
				tr.input = append(tr.input, event{fmt.Sprint("k", r.IntN(keys)), now - r.Int64N(tr.jitter+1), i})
			}
			run(t, tr)
		})
	}
}

// stream stamps its records in one subtask, so that which are late is the same at any parallelism.
func (tr trial) stream(input []event, delay int64) *engine.DataStream {
	return tr.env.FromCollection(input).AssignTimestampsAndWatermarks(engine.BoundedOutOfOrderness(ms(delay), "Time"))
}

// replay calls record and watermark as an operator would see them.
func (tr trial) replay(record func(e event, watermark int64), advance func(watermark int64)) {
	watermark := int64(math.MinInt64)
	for _, e := range tr.input {
		if record(e, watermark); e.Time-tr.delay-1 > watermark {
			watermark = e.Time - tr.delay - 1
			advance(watermark)
		}
	}
	advance(math.MaxInt64)
}

// execute runs the streams of lines as one job.
func (tr trial) execute(t *testing.T, streams ...*engine.DataStream) ([]string, engine.JobStats) {
	var mu sync.Mutex
	var lines []string
	for _, s := range streams {
		s.AddSink(func(line string) {
			mu.Lock()
			defer mu.Unlock()
			lines = append(lines, line)
		})
	}
	result, err := tr.env.Execute()
	must(t, err)
	return lines, result.Stats()
}

// windowModel is Flink's window operator, without any care for speed.
type windowModel struct {
	size, slide, offset, gap, lateness int64
	every, keep                        int // a count trigger and a count evictor, if not 0
	purging                            bool

	open           []*modelWindow
	lines          []string
	inGap, unfired int64
}

type modelWindow struct {
	key            string
	start, end     int64
	values         []int64
	count, unfired int
	due            bool
}

func (m *windowModel) windowsOf(e event) (windows []*modelWindow) {
	if m.gap > 0 {
		merged := &modelWindow{key: e.Key, start: e.Time, end: e.Time + m.gap}
		m.open = slices.DeleteFunc(m.open, func(w *modelWindow) bool {
			if w.key != e.Key || w.end < e.Time || w.start > e.Time+m.gap {
				return false
			}
			merged.start, merged.end = min(merged.start, w.start), max(merged.end, w.end)
			merged.values, merged.count, merged.unfired = append(merged.values, w.values...), merged.count+w.count, merged.unfired+w.unfired
			return true
		})
		return []*modelWindow{merged}
	}
	for start := e.Time - m.size + 1; start <= e.Time; start++ {
		if (start-m.offset)%m.slide != 0 {
			continue
		}
		w := &modelWindow{key: e.Key, start: start, end: start + m.size}
		if i := slices.IndexFunc(m.open, func(o *modelWindow) bool { return o.start == start && o.key == e.Key }); i >= 0 {
			w = m.open[i]
			m.open = slices.Delete(m.open, i, i+1)
		}
		windows = append(windows, w)
	}
	return windows
}

func (m *windowModel) record(e event, watermark int64) {
	taken := false
	for _, w := range m.windowsOf(e) {
		if w.end-1+m.lateness <= watermark {
			continue
		}
		taken, m.open, w.values = true, append(m.open, w), append(w.values, e.Value)
		w.count++
		w.unfired++
		if w.due = m.every == 0 && w.end-1 > watermark; m.every == 0 && !w.due || m.every > 0 && w.count >= m.every {
			w.count = 0
			m.fire(w)
		}
	}
	if !taken && e.Time+m.lateness <= watermark {
		m.lines = append(m.lines, fmt.Sprint("late ", e.Value))
	} else if !taken {
		m.inGap++
	}
}

func (m *windowModel) fire(w *modelWindow) {
	if m.keep > 0 {
		w.values = w.values[max(0, len(w.values)-m.keep):]
	}
	m.lines, w.unfired = append(m.lines, m.line(w.key, w.start, w.end, w.values)), 0
	if m.purging {
		w.values = nil
	}
}

func (m *windowModel) line(key any, start, end int64, values []int64) string {
	if m.gap > 0 { // the order within a merged session is not promised
		values = slices.Sorted(slices.Values(values))
	}
	return fmt.Sprint(key, " ", start, end, values)
}

func (m *windowModel) advance(watermark int64) {
	m.open = slices.DeleteFunc(m.open, func(w *modelWindow) bool {
		if w.due && w.end-1 <= watermark {
			w.due = false
			m.fire(w)
		}
		over := w.end-1+m.lateness <= watermark
		if over {
			m.unfired += int64(w.unfired)
		}
		return over
	})
}

// A listed record holds a slice, so that sharing between windows would show.
type listed struct {
	Key    string
	Values []int64
}

// everyNth is CountTrigger as a user would write it.
type everyNth struct{ n int }

func (e everyNth) OnElement(count *int, _ listed) engine.TriggerResult {
	if *count++; *count < e.n {
		return engine.Continue
	}
	*count = 0
	return engine.Fire
}

func (everyNth) OnMerge(count *int, other int) { *count += other }

// atEnd is EventTimeTrigger as a user would write it.
type atEnd struct{}

func (a atEnd) OnElement(ctx engine.Context, _ listed) engine.TriggerResult {
	if _, end := ctx.Window(); end.UnixMilli()-1 <= ctx.Watermark().UnixMilli() {
		return engine.Fire
	}
	a.OnMerge(ctx)
	return engine.Continue
}

func (atEnd) OnMerge(ctx engine.Context) {
	if _, end := ctx.Window(); end.UnixMilli()-1 > ctx.Watermark().UnixMilli() {
		ctx.RegisterEventTimeTimer(end.Add(-time.Millisecond))
	}
}

func (atEnd) OnEventTime(ctx engine.Context, at time.Time) engine.TriggerResult {
	if _, end := ctx.Window(); at.Add(time.Millisecond).Equal(end) {
		return engine.Fire
	}
	return engine.Continue
}

func (m *windowModel) build(tr trial) *engine.WindowedStream {
	assigner := engine.SlidingEventTimeWindows(ms(m.size), ms(m.slide), ms(m.offset))
	if m.gap > 0 {
		assigner = engine.EventTimeSessionWindows(ms(m.gap))
	}
	w := tr.stream(tr.input, tr.delay).Map(func(e event) listed { return listed{e.Key, []int64{e.Value}} }).SetParallelism(1).
		KeyBy("Key").Window(assigner).AllowedLateness(ms(m.lateness)).SideOutputLateData("late")
	triggers := []engine.Trigger{engine.EventTimeTrigger(), engine.EventTimeTrigger(), atEnd{}}
	if m.every > 0 {
		triggers = []engine.Trigger{engine.CountTrigger(m.every), everyNth{m.every}}
	}
	trigger := triggers[tr.IntN(len(triggers))]
	if m.purging {
		trigger = engine.PurgingTrigger(trigger)
	}
	if w = w.Trigger(trigger); m.keep > 0 {
		w = w.Evictor([]engine.Evictor{engine.CountEvictor(m.keep), func(values []listed, evict func(int)) {
			for i := range len(values) - m.keep {
				evict(i)
			}
		}}[tr.IntN(2)])
	}
	return w
}

func TestWindowsMatchModel(t *testing.T) {
	trials(t, 400, func(t *testing.T, tr trial) {
		m := &windowModel{size: 1 + tr.Int64N(30), purging: tr.IntN(5) == 0}
		switch m.slide = m.size; tr.IntN(3) {
		case 0:
			m.slide = 3 + tr.Int64N(30)
		case 1:
			m.gap = m.size
		}
		if m.offset = tr.Int64N(2*m.slide-1) - m.slide + 1; tr.IntN(3) == 0 {
			m.lateness = tr.Int64N(25)
		}
		if tr.IntN(5) == 0 {
			m.every = 1 + tr.IntN(4)
		}
		if tr.IntN(5) == 0 && m.gap == 0 {
			m.keep = 1 + tr.IntN(3)
		}
		tr.replay(m.record, m.advance)

		// Each function spoils what it is given, which no other window may notice.
		describe := func(ctx engine.Context, values []int64) string {
			defer clear(values)
			start, end := ctx.Window()
			return m.line(ctx.Key(), start.UnixMilli(), end.UnixMilli(), values)
		}
		var results *engine.DataStream
		switch w := m.build(tr); tr.IntN(3) {
		case 0:
			results = w.Reduce(func(a, b listed) listed {
				defer clear(b.Values)
				return listed{a.Key, append(a.Values, b.Values...)}
			}, engine.Result(func(ctx engine.Context, l listed) string { return describe(ctx, l.Values) }))
		case 1:
			results = w.Aggregate(func(acc *[]int64, l listed) {
				*acc = append(*acc, l.Values...)
				clear(l.Values)
			}, engine.Result(describe), engine.Merge([]engine.Function{
				func(a, b []int64) []int64 { return append(a, b...) },
				func(into *[]int64, from []int64) { *into = append(*into, from...) },
			}[tr.IntN(2)]))
		default:
			results = w.Process(func(ctx engine.Context, records []listed, emit func(string)) {
				var values []int64
				for _, l := range records {
					values = append(values, l.Values...)
					clear(l.Values)
				}
				emit(describe(ctx, values))
			})
		}
		late := results.SideOutput("late", listed{}).Map(func(l listed) string { return fmt.Sprint("late ", l.Values[0]) })
		lines, stats := tr.execute(t, results, late)
		equal(t, sorted(lines), sorted(m.lines))
		equal(t, [3]int64{stats.Late, stats.InGap, stats.Unfired}, [3]int64{0, m.inGap, m.unfired})
	})
}

// Results must come before the watermark that would make them late in the next operator.
func TestWindowResultsAreNeverLate(t *testing.T) {
	trials(t, 60, func(t *testing.T, tr trial) {
		assigners := []engine.WindowAssigner{engine.TumblingEventTimeWindows(ms(7)), engine.EventTimeSessionWindows(ms(5))}
		s, want := tr.stream(tr.input, tr.jitter).Rebalance(), int64(0)
		for range 3 {
			s = s.FlatMap(func(e event, emit func(event)) { emit(e) }).Filter(func(event) bool { return true }).
				KeyBy("Key").Window(assigners[tr.IntN(2)]).Sum("Value")
		}
		for _, e := range tr.input {
			want += e.Value
		}
		for _, e := range collect[event](t, s.WindowAll(engine.TumblingEventTimeWindows(ms(1))).Sum("Value")) {
			want -= e.Value
		}
		equal(t, want, 0)
	})
}

func TestJoinsMatchModel(t *testing.T) {
	trials(t, 120, func(t *testing.T, tr trial) {
		var left, right []event
		for _, e := range tr.input {
			if tr.IntN(2) == 0 {
				left = append(left, e)
			} else {
				right = append(right, e)
			}
		}
		l, r := tr.stream(left, tr.jitter+1), tr.stream(right, tr.jitter+1)
		lower, size := tr.Int64N(40)-25, 1+tr.Int64N(30)
		upper := lower + tr.Int64N(30)
		window := func(e event) float64 { return math.Floor(float64(e.Time) / float64(size)) }
		var want []string
		for _, a := range left {
			for _, b := range right {
				if d := b.Time - a.Time; a.Key == b.Key && lower <= d && d <= upper {
					want = append(want, fmt.Sprint("near ", a.Key, a.Value, b.Value, max(a.Time, b.Time)))
				}
				if a.Key == b.Key && window(a) == window(b) {
					want = append(want, fmt.Sprint("join ", a.Key, a.Value, b.Value), fmt.Sprint("group ", a.Key, a.Value, b.Value))
				}
			}
		}
		assigner, lateness := engine.TumblingEventTimeWindows(ms(size)), ms(tr.Int64N(2))
		lines, stats := tr.execute(t,
			l.KeyBy("Key").IntervalJoin(r.KeyBy("Key")).Between(ms(lower), ms(upper)).
				Process(func(ctx engine.Context, a, b event, emit func(string)) {
					emit(fmt.Sprint("near ", ctx.Key(), a.Value, b.Value, ctx.Timestamp().UnixMilli()))
				}),
			l.Join(r).Where("Key").EqualTo(0).Window(assigner).AllowedLateness(lateness).
				Apply(func(ctx engine.Context, a, b event) string { return fmt.Sprint("join ", ctx.Key(), a.Value, b.Value) }),
			l.CoGroup(r).Where("Key").EqualTo("Key").Window(assigner).AllowedLateness(lateness).
				Apply(func(as, bs []event, emit func(string)) {
					for _, a := range as {
						for _, b := range bs {
							emit(fmt.Sprint("group ", a.Key, a.Value, b.Value))
						}
					}
				}))
		equal(t, sorted(lines), sorted(want))
		equal(t, stats.Late, 0)
	})
}

func TestTimersMatchModel(t *testing.T) {
	type timer struct {
		at  int64
		key string
	}
	// A record sets or deletes a timer near its own time, which may be in the past.
	plan := func(e event) (at int64, set bool) { return (e.Time + mix(e.Value)%50 - 15) / 3 * 3, mix(e.Value)%4 > 0 }
	trials(t, 160, func(t *testing.T, tr trial) {
		var timers []timer
		counts, want := map[string]int{}, map[string][]string{}
		tr.replay(func(e event, _ int64) {
			at, set := plan(e)
			if timers = slices.DeleteFunc(timers, func(o timer) bool { return o == timer{at, e.Key} }); set {
				timers = append(timers, timer{at, e.Key})
			}
			counts[e.Key]++
			want[e.Key] = append(want[e.Key], fmt.Sprint("record ", e.Value, counts[e.Key]))
		}, func(watermark int64) {
			slices.SortFunc(timers, func(a, b timer) int { return cmp.Compare(a.at, b.at) })
			for ; len(timers) > 0 && timers[0].at <= watermark; timers = timers[1:] {
				key := timers[0].key
				want[key] = append(want[key], fmt.Sprint("timer ", timers[0].at, counts[key]))
				delete(counts, key)
			}
		})

		lines, _ := tr.execute(t, tr.stream(tr.input, tr.delay).KeyBy("Key").Process(
			engine.KeyedProcessFunc(func(ctx engine.Context, count *int, e event, emit func(string)) {
				if at, set := plan(e); set {
					ctx.RegisterEventTimeTimer(time.UnixMilli(at))
				} else {
					ctx.DeleteEventTimeTimer(time.UnixMilli(at))
				}
				*count++
				emit(fmt.Sprint(e.Key, ":record ", e.Value, *count))
			}),
			engine.OnTimer(func(ctx engine.Context, count *int, at time.Time, emit func(string)) {
				emit(fmt.Sprint(ctx.Key(), ":timer ", at.UnixMilli(), *count))
				ctx.ClearState()
			})))
		got := map[string][]string{}
		for _, line := range lines {
			key, text, _ := strings.Cut(line, ":")
			got[key] = append(got[key], text)
		}
		equal(t, got, want)
	})
}

func TestSortMatchesModel(t *testing.T) {
	type row struct {
		event
		tags  map[string][]string
		next  *event
		extra any
		at    time.Time
	}
	trials(t, 40, func(t *testing.T, tr trial) {
		t.Setenv("TMPDIR", t.TempDir())
		rows := []row{}
		for _, e := range tr.input {
			rows = append(rows, row{event: e}, row{e, map[string][]string{e.Key: {"", "x"}}, &e, e, time.UnixMilli(e.Time)})
		}
		byTime := func(a, b row) int { return cmp.Compare(a.Time, b.Time) }
		by := []engine.Selector{"Time", engine.KeyFunc(func(r row) time.Time { return time.UnixMilli(r.Time) }), engine.JoinFunc(byTime)}[tr.IntN(3)]
		order, budget := engine.Order(tr.IntN(2)), []int64{2000, 50_000, 1 << 30}[tr.IntN(3)]
		got := collect[row](t, tr.env.SetParallelism(1).FromCollection(rows).FullWindowPartition().SortPartition(by, order, engine.MemoryBudget(budget)))
		slices.SortStableFunc(rows, func(a, b row) int { return byTime(a, b) * (1 - 2*int(order)) })
		equal(t, got, rows)
	})
}
