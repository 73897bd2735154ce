package oracle

import (
	"fmt"
	"math"
	"path/filepath"
	"sort"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/runnel-go/runnel/engine"
)

// Run runs the job of the named case and returns its lines. The cases about
// Print write theirs to standard output instead, as all do on a cluster, whose
// workers have only copies of variables. The input is lines of
// "key,time,value", and files are the paths of the case's files under dir.
func Run(name string, env *engine.Environment, input []string, dir string, files []string) ([]string, error) {
	r := &run{env: env, dir: dir, files: files, prints: env.Cluster() != ""}
	for _, line := range input {
		var e event
		parts := strings.Split(line, ",")
		if _, err := fmt.Sscan(parts[1]+" "+parts[2], &e.Time, &e.Value); err != nil {
			return nil, err
		}
		e.Key = parts[0]
		r.input = append(r.input, e)
	}
	if !r.basics(name) && !r.subtasks(name) && !r.windows(name) && !r.timers(name) && !r.joins(name) && !r.partitions(name) {
		return nil, fmt.Errorf("no job is written for the case %s", name)
	}
	if r.pending {
		r.execute()
	}
	return r.lines, r.err
}

type event struct {
	Key         string
	Time, Value int64
}

func (e event) String() string { return fmt.Sprintf("%s,%d,%d", e.Key, e.Time, e.Value) }

type run struct {
	env     *engine.Environment
	input   []event
	dir     string
	files   []string
	prints  bool
	pending bool
	err     error

	mu    sync.Mutex
	lines []string
}

func (r *run) log(line string) {
	if r.prints {
		fmt.Println(line)
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lines = append(r.lines, line)
}

func (r *run) emit(lines *engine.DataStream) {
	lines.AddSink(func(line string) { r.log(line) })
	r.pending = true
}

func (r *run) execute() *engine.JobExecutionResult {
	result, err := r.env.Execute()
	if r.pending = false; err != nil {
		r.err = err
	}
	return result
}

// finish runs a job that logs each result after a tag.
func (r *run) finish(tag string, results *engine.DataStream) {
	r.emit(results.Map(func(v any) string { return fmt.Sprint(tag, " ", v) }))
	r.execute()
}

func ms(n int64) time.Duration { return time.Duration(n) * time.Millisecond }

func (r *run) events() *engine.DataStream { return r.env.FromCollection(r.input) }

func stamp(s *engine.DataStream, outOfOrderness int64) *engine.DataStream {
	return s.AssignTimestampsAndWatermarks(engine.BoundedOutOfOrderness(ms(outOfOrderness), "Time"))
}

func (r *run) timed(outOfOrderness int64) *engine.KeyedStream {
	return stamp(r.events(), outOfOrderness).KeyBy(func(e event) string { return e.Key })
}

func watermark(ctx engine.Context) string {
	switch w := ctx.Watermark().UnixMilli(); w {
	case math.MinInt64:
		return "wm=MIN"
	case math.MaxInt64:
		return "wm=MAX"
	default:
		return fmt.Sprint("wm=", w)
	}
}

func span(ctx engine.Context) string {
	start, end := ctx.Window()
	return fmt.Sprintf("[%d,%d)", start.UnixMilli(), end.UnixMilli())
}

func values(events []event, sorted bool) string {
	var list []int
	for _, e := range events {
		list = append(list, int(e.Value))
	}
	if sorted {
		sort.Ints(list)
	}
	return fmt.Sprint(list)
}

func stamped(lines *engine.DataStream) *engine.DataStream {
	return lines.Process(func(ctx engine.Context, line string, emit func(string)) {
		emit(fmt.Sprint(line, " ts=", ctx.Timestamp().UnixMilli()))
	})
}

func digits(a, b event) event { return event{a.Key, b.Time, a.Value*10 + b.Value} }

func (r *run) basics(name string) bool {
	keyed := r.events().KeyBy("Key")
	switch name {
	case "map_filter_flatmap":
		r.emit(r.events().
			Map(func(e event) event { return event{e.Key, e.Time, e.Value + 1} }).
			Filter(func(e event) bool { return e.Key != "b" }).
			FlatMap(func(e event, emit func(string)) {
				for i := int64(0); i < e.Value/2; i++ {
					emit(fmt.Sprint(e, " #", i))
				}
			}))
	case "rolling_reduce_sum":
		r.finish("reduce", keyed.Reduce(digits))
		r.finish("sum", keyed.Sum("Value"))
	case "rolling_min_max":
		r.finish("min", keyed.Min("Value"))
		r.finish("max", keyed.Max("Value"))
	case "rolling_minby_maxby":
		r.finish("minBy", keyed.MinBy("Value"))
		r.finish("maxBy", keyed.MaxBy("Value"))
		r.finish("minByLast", keyed.MinBy("Value", false))
		r.finish("maxByLast", keyed.MaxBy("Value", false))
	case "side_outputs":
		main := stamp(r.events(), 0).Process(func(ctx engine.Context, e event, emit func(event)) {
			if e.Value < 0 {
				ctx.Output("negative", e.Key)
			}
			if e.Value >= 10 || e.Value <= -10 {
				ctx.Output("big", e.Value)
			}
			if ctx.Output("unread", e.Value); e.Value >= 0 {
				emit(e)
			}
		})
		r.emit(stamped(main.Map(func(e event) string { return "main " + e.String() })))
		r.emit(stamped(main.SideOutput("negative", "").Map(func(key string) string { return "negative " + key })))
		r.emit(stamped(main.SideOutput("big", int64(0)).Map(func(v int64) string { return fmt.Sprint("big ", v) })))
	case "file_directory":
		r.emit(r.env.ReadTextFile(r.dir).Map(strconv.QuoteToASCII))
	case "file_line_endings":
		for _, file := range r.files {
			r.log("# " + file)
			r.emit(r.env.ReadTextFile(filepath.Join(r.dir, file)).Map(strconv.QuoteToASCII))
			r.execute()
		}
	default:
		return false
	}
	return true
}

type measure struct {
	records     engine.IntCounter
	sum, shared engine.LongCounter
	quarters    engine.DoubleCounter
	values      engine.Histogram
}

func (m *measure) Open(ctx engine.Context) {
	m.records, m.sum, m.shared = ctx.IntCounter("records"), ctx.LongCounter("sum"), ctx.LongCounter("shared")
	m.quarters, m.values = ctx.DoubleCounter("quarters"), ctx.Histogram("values")
	ctx.IntCounter("unused")
}

func (m *measure) Map(e event) event {
	m.records.Add(1)
	m.sum.Add(e.Value)
	m.quarters.Add(float64(e.Value) / 4)
	m.values.Add(int(e.Value))
	m.shared.Add(1)
	return e
}

type share struct{ shared engine.LongCounter }

func (s *share) Open(ctx engine.Context) {
	s.shared = ctx.LongCounter("shared")
	s.shared.Add(100)
}

func (s *share) Map(e event) event {
	s.shared.Add(1000)
	return e
}

func (s *share) Close() { s.shared.Add(100000) }

type traced struct {
	name string
	log  func(string)
}

func (t traced) Open(engine.Context) { t.log("open " + t.name) }
func (t traced) Close()              { t.log("close " + t.name) }
func (t traced) Map(e event) event {
	t.log(fmt.Sprint("map ", t.name, " ", e.Value))
	return e
}

func (r *run) logAccumulators(s *engine.DataStream) {
	s.AddSink(func(event) {})
	result := r.execute()
	if result == nil {
		return
	}
	var lines []string
	for name, v := range result.Accumulators() {
		if f, ok := v.(float64); ok {
			v = fmt.Sprintf("%.2f", f)
		}
		lines = append(lines, name+"="+strings.TrimPrefix(fmt.Sprint(v), "map"))
	}
	sort.Strings(lines)
	for _, line := range lines {
		r.log(line)
	}
}

func (r *run) subtasks(name string) bool {
	switch name {
	case "accumulators":
		r.logAccumulators(r.events().Map(&measure{}).KeyBy("Key").Map(&share{}))
	case "accumulators_same_name_chained":
		r.logAccumulators(r.events().Map(&share{}).Map(&share{}))
	case "rich_lifecycle":
		r.events().Map(traced{"A", r.log}).Map(traced{"B", r.log}).Map(traced{"C", r.log}).AddSink(func(event) {})
		r.execute()
	case "print_p1", "print_p2":
		lines := r.events().KeyBy("Key").Map(event.String)
		lines.Print()
		r.execute()
		lines.Print("tag")
		r.execute()
	case "key_routing_p2", "key_routing_p4":
		in := r.events()
		r.emit(in.KeyBy("Key").Map(func(ctx engine.Context, e event) string {
			return fmt.Sprintf(`string "%s" subtask=%d max=128`, ctx.Key(), ctx.Subtask())
		}))
		r.emit(in.KeyBy("Value").Map(func(ctx engine.Context, e event) string {
			return fmt.Sprintf("long %d subtask=%d max=128", ctx.Key(), ctx.Subtask())
		}))
	case "sequence_splits":
		for _, bounds := range [][2]int64{{1, 9}, {1, 10}, {1, 11}, {-3, 3}} {
			r.finish(fmt.Sprint(bounds[0], "..", bounds[1]), r.env.FromSequence(bounds[0], bounds[1]).FullWindowPartition().
				MapPartition(func(numbers []int64, emit func(string)) { emit(fmt.Sprint(numbers)) }))
		}
	default:
		return false
	}
	return true
}

func (r *run) emitWithLate(results *engine.DataStream) {
	r.emit(results)
	r.emit(results.SideOutput("late", event{}).Map(func(e event) string { return "late " + e.String() }))
}

func (r *run) describe(w *engine.WindowedStream, sorted bool) {
	r.emitWithLate(w.SideOutputLateData("late").Process(func(ctx engine.Context, in []event, emit func(string)) {
		emit(fmt.Sprintf("%s %s %s %s", ctx.Key(), span(ctx), values(in, sorted), watermark(ctx)))
	}))
}

func (r *run) tumbling(outOfOrderness, size int64) *engine.WindowedStream {
	return r.timed(outOfOrderness).Window(engine.TumblingEventTimeWindows(ms(size)))
}

func (r *run) sessions(outOfOrderness int64) *engine.WindowedStream {
	return r.timed(outOfOrderness).Window(engine.EventTimeSessionWindows(ms(10)))
}

func listByKey(ctx engine.Context, in []event, emit func(string)) {
	emit(fmt.Sprintf("%s %s", ctx.Key(), values(in, false)))
}

func (r *run) windows(name string) bool {
	switch name {
	case "tumbling_boundaries":
		r.describe(r.tumbling(0, 10), false)
	case "record_at_watermark":
		r.describe(r.tumbling(2, 10), false)
	case "allowed_lateness":
		r.describe(r.tumbling(0, 10).AllowedLateness(ms(5)), false)
	case "tumbling_offset_negative_time":
		r.describe(r.timed(0).Window(engine.TumblingEventTimeWindows(ms(10), ms(3))), false)
	case "sliding_gaps":
		r.describe(r.timed(0).Window(engine.SlidingEventTimeWindows(ms(3), ms(10))), false)
	case "sliding_uneven":
		r.describe(r.timed(0).Window(engine.SlidingEventTimeWindows(ms(10), ms(4))), false)
	case "session_touching":
		r.describe(r.sessions(0), true)
	case "session_bridging":
		r.describe(r.sessions(30), true)
	case "session_late_merge":
		r.describe(r.sessions(0).AllowedLateness(ms(20)), true)
	case "trigger_count":
		r.describe(r.tumbling(0, 10).Trigger(engine.CountTrigger(2)), false)
	case "trigger_purging":
		r.describe(r.tumbling(0, 10).Trigger(engine.PurgingTrigger(engine.CountTrigger(2))), false)
	case "trigger_continuous":
		r.describe(r.tumbling(0, 20).Trigger(engine.ContinuousEventTimeTrigger(ms(5))), false)
	case "trigger_continuous_lateness":
		r.describe(r.tumbling(0, 20).AllowedLateness(ms(10)).Trigger(engine.ContinuousEventTimeTrigger(ms(7))), false)
	case "session_trigger_count":
		r.describe(r.sessions(20).Trigger(engine.CountTrigger(3)), true)
	case "session_trigger_continuous":
		r.describe(r.sessions(0).Trigger(engine.ContinuousEventTimeTrigger(ms(6))), true)
	case "session_purging_lateness":
		r.describe(r.sessions(0).AllowedLateness(ms(20)).Trigger(engine.PurgingTrigger(engine.EventTimeTrigger())), true)
	case "sliding_lateness":
		r.describe(r.timed(0).Window(engine.SlidingEventTimeWindows(ms(10), ms(5))).AllowedLateness(ms(6)), false)
	case "count_sliding_sum":
		r.emit(stamped(r.timed(0).CountWindow(2, 3).Sum("Value").Map(event.String)))
	case "evictor_leaves_nothing":
		r.describe(r.tumbling(0, 10).AllowedLateness(ms(10)).Evictor(engine.CountEvictor(0)), false)
	case "evictors":
		evictors := []engine.Evictor{engine.CountEvictor(2), engine.CountEvictor(2, true), engine.TimeEvictor(ms(3))}
		for i, title := range []string{"count-before", "count-after", "time-before"} {
			r.log("# " + title)
			r.describe(r.tumbling(5, 10).AllowedLateness(ms(10)).Evictor(evictors[i]), false)
			r.execute()
		}
	case "window_into_window":
		r.describe(r.tumbling(0, 10).Sum("Value").KeyBy("Key").Window(engine.TumblingEventTimeWindows(ms(25))), false)
	case "window_all":
		results := stamp(r.events(), 3).WindowAll(engine.TumblingEventTimeWindows(ms(10))).SideOutputLateData("late").
			Process(func(ctx engine.Context, in []event, emit func(string)) { emit(span(ctx) + " " + values(in, false)) })
		r.emit(stamped(results))
		r.emit(results.SideOutput("late", event{}).Map(func(e event) string { return "late " + e.String() }))
	case "count_tumbling":
		r.emit(r.events().KeyBy("Key").CountWindow(3).Process(listByKey))
	case "count_sliding":
		r.emit(r.events().KeyBy("Key").CountWindow(3, 2).Process(listByKey))
	case "processing_time_end_of_input":
		const centuries = 250 * 365 * 24 * time.Hour
		for _, mode := range []string{"STREAMING", "BATCH"} {
			r.finish(mode, r.events().KeyBy("Key").Window(engine.TumblingProcessingTimeWindows(centuries)).Sum("Value"))
			r.log(mode + " done")
		}
	default:
		return false
	}
	return true
}

type scripted struct{}

func (scripted) Process(ctx engine.Context, n *int, e event, emit func(string)) {
	if *n++; e.Value > 0 {
		ctx.RegisterEventTimeTimer(time.UnixMilli(e.Value))
	} else if e.Value < 0 {
		ctx.DeleteEventTimeTimer(time.UnixMilli(-e.Value))
	}
	emit(fmt.Sprintf("record %v n=%d %s", e, *n, watermark(ctx)))
}

func (scripted) OnTimer(ctx engine.Context, n *int, at time.Time, emit func(string)) {
	emit(fmt.Sprintf("timer %s %d n=%d %s", ctx.Key(), at.UnixMilli(), *n, watermark(ctx)))
}

func (r *run) timers(name string) bool {
	switch name {
	case "timers_order_dedupe_delete", "timers_in_the_past", "timers_same_timestamp":
		r.emit(r.timed(0).Process(scripted{}))
	case "timers_from_timers":
		r.emit(stamped(r.timed(0).Process(
			func(ctx engine.Context, left *int64, e event, _ func(string)) {
				if e.Value > 0 {
					*left = e.Value
					ctx.RegisterEventTimeTimer(ctx.Timestamp().Add(ms(10)))
				}
			},
			engine.OnTimer(func(ctx engine.Context, left *int64, at time.Time, emit func(string)) {
				*left--
				emit(fmt.Sprintf("timer %s %d left=%d %s", ctx.Key(), at.UnixMilli(), *left, watermark(ctx)))
				if *left > 0 {
					ctx.RegisterEventTimeTimer(at.Add(ms(10)))
				} else {
					ctx.ClearState()
				}
			}))))
	default:
		return false
	}
	return true
}

func pair(left, right event) string { return left.String() + " " + right.String() }

func gather(side string) func(engine.Context, *[]event, event, func(string)) {
	return func(ctx engine.Context, seen *[]event, e event, emit func(string)) {
		if emit(side + " " + e.String()); e.Time <= 50 {
			*seen = append(*seen, e)
			ctx.RegisterEventTimeTimer(time.UnixMilli(50))
		}
	}
}

func (r *run) joins(name string) bool {
	left := stamp(r.events().Filter(func(e event) bool { return e.Value < 100 }), 0)
	right := stamp(r.events().Filter(func(e event) bool { return e.Value >= 100 }), 0)
	tens := engine.TumblingEventTimeWindows(ms(10))
	near := left.KeyBy("Key").IntervalJoin(right.KeyBy("Key")).Between(ms(-2), ms(3))
	emitPair := func(l, r event, emit func(string)) { emit(pair(l, r)) }
	switch name {
	case "join_tumbling":
		r.emit(stamped(left.Join(right).Where("Key").EqualTo("Key").Window(tens).Apply(pair)))
	case "cogroup_tumbling":
		r.emit(stamped(left.CoGroup(right).Where("Key").EqualTo("Key").Window(tens).
			Apply(func(ctx engine.Context, l, r []event, emit func(string)) {
				emit(fmt.Sprintf("%s left=%s right=%s", ctx.Key(), values(l, false), values(r, false)))
			})))
	case "interval_join_inclusive":
		r.emit(stamped(near.Process(emitPair)))
	case "interval_join_exclusive":
		r.emit(stamped(near.LowerBoundExclusive().UpperBoundExclusive().Process(emitPair)))
	case "union":
		r.emit(left.Union(right, left).KeyBy("Key").Window(tens).Process(func(ctx engine.Context, in []event, emit func(string)) {
			emit(fmt.Sprintf("%s %s %s", ctx.Key(), span(ctx), values(in, true)))
		}))
	case "connect":
		r.emit(left.KeyBy("Key").Connect(right.KeyBy("Key")).Process(gather("left"), gather("right"),
			engine.OnTimer(func(ctx engine.Context, seen *[]event, at time.Time, emit func(string)) {
				emit(fmt.Sprintf("timer %s %d %s", ctx.Key(), at.UnixMilli(), values(*seen, true)))
			})))
	default:
		return false
	}
	return true
}

type countAndSum struct{ count, sum int64 }

func aggregate(p *engine.PartitionWindowedStream) *engine.DataStream {
	return p.Aggregate(
		func(acc *countAndSum, e event) { *acc = countAndSum{acc.count + 1, acc.sum + e.Value} },
		engine.Result(func(acc countAndSum) string { return fmt.Sprintf("count=%d sum=%d", acc.count, acc.sum) }))
}

type numberPerKey struct{ counts map[string]int }

func (n *numberPerKey) Map(e event) string {
	n.counts[e.Key]++
	return fmt.Sprint(e, " #", n.counts[e.Key]-1)
}

type fromNumber struct{ key string }

func (f *fromNumber) Map(n int64) event {
	if f.key == "" {
		f.key = fmt.Sprint("s", n)
	}
	return event{f.key, n, n * 3 % 7}
}

func (r *run) fourJobs(prefix string, p *engine.PartitionWindowedStream) {
	r.finish(prefix+"mapPartition", p.MapPartition(func(in []event, emit func(string)) { emit(values(in, false)) }))
	r.finish(prefix+"sortPartition", p.SortPartition("Value", engine.Ascending).Map(&numberPerKey{map[string]int{}}))
	r.finish(prefix+"aggregate", aggregate(p))
	r.finish(prefix+"reduce", p.Reduce(digits))
}

func (r *run) partitions(name string) bool {
	switch name {
	case "partition_nonkeyed":
		r.fourJobs("", r.events().FullWindowPartition())
	case "partition_keyed", "partition_keyed_batch":
		r.fourJobs("", r.events().KeyBy("Key").FullWindowPartition())
	case "partition_parallel":
		r.fourJobs("", r.env.FromSequence(1, 7).Map(&fromNumber{}).FullWindowPartition())
	case "partition_empty":
		none := r.events().Filter(func(event) bool { return false })
		r.fourJobs("nonkeyed ", none.FullWindowPartition())
		r.fourJobs("keyed ", none.KeyBy("Key").FullWindowPartition())
	case "partition_aggregate_new_accumulator":
		r.finish("nonkeyed", aggregate(r.events().FullWindowPartition()))
		r.finish("keyed", aggregate(r.events().KeyBy("Key").FullWindowPartition()))
	default:
		return false
	}
	return true
}
