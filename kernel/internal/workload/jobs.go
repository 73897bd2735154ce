package workload

import (
	"cmp"
	"iter"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/runnel-go/runnel/engine"
	"github.com/runnel-go/runnel/engine/kafka"
)

// A Setting is what one run of a job works with.
type Setting struct {
	Records, Parallelism int64
	Input, Output        string // a file or a topic to read, and a folder or a topic to write
	Broker               string
	Port                 int

	KeyMask, TimeScale int64  // -1 and 1, unless a small run needs fewer keys and more time
	Results            string // if set, the file that gets a number for each record that an empty sink would drop
}

// A Job uses one operator, source or sink.
type Job struct {
	Name  string
	Needs string // from a [Fixture]
	run   func() error
}

// Run runs one of [Jobs] to its end.
func Run(job int, s Setting) error {
	setting, local = s, engine.CreateLocalEnvironment().SetParallelism(int(s.Parallelism))
	results = nil
	if err := Jobs[job].run(); err != nil || len(results) == 0 {
		return err
	}
	return os.WriteFile(s.Results, results, 0o666)
}

func addResult(record any) {
	var value int64
	switch r := record.(type) {
	case event:
		value = r.Value
	case wide:
		value = r.Value
	case order:
		value = r.Items
	case int:
		value = int64(r)
	case string:
		value = int64(len(r))
	case kafka.Record:
		value = int64(len(r.Value))
	}
	resultsMutex.Lock()
	defer resultsMutex.Unlock()
	results = append(strconv.AppendInt(results, value, 10), '\n')
}

var (
	results      []byte
	resultsMutex sync.Mutex

	setting Setting
	local   *engine.Environment
	names   = func() (names []string) {
		for i := range 10_000 {
			names = append(names, "customer-"+strconv.Itoa(i))
		}
		return names
	}()
)

type (
	event struct{ Key, Time, Value int64 }
	pair  struct{ A, B int64 }
	order struct {
		Customer    string
		Time, Items int64
		Price       float64
	}
	wide struct {
		Key, Time, Value int64
		Name             string
		Pair             pair
		Rest             [24]int64
	}
	stream = *engine.DataStream
	ctx    = engine.Context
)

// nthEvent makes 100 events a millisecond. Each subtask has every so-manyth of them.
func nthEvent(n int64) event {
	share := setting.Records / setting.Parallelism
	i := n%share*setting.Parallelism + n/share
	z := uint64(i+1) * 0x9E3779B97F4A7C15
	z = (z ^ z>>30) * 0xBF58476D1CE4E5B9
	return event{int64(z>>20) % 10_000 & setting.KeyMask, i / 100 * setting.TimeScale, int64(z >> 44)}
}

func toOrder(e event) order { return order{names[e.Key], e.Time, e.Value % 10, float64(e.Value) / 100} }
func toPair(e event) pair   { return pair{e.Key / 100, e.Key % 100} }
func toWide(e event) wide {
	return wide{Key: e.Key, Time: e.Time, Value: e.Value, Name: names[e.Key], Pair: toPair(e)}
}
func sum(a, b event) event { return event{a.Key, a.Time, a.Value + b.Value} }

// Every function goes through its adapter, which a cell accepts too.
var (
	key    = engine.KeyFunc(func(e event) int64 { return e.Key })
	name   = engine.KeyFunc(func(e event) string { return names[e.Key] })
	value  = engine.KeyFunc(func(e event) int64 { return e.Value })
	skewed = engine.KeyFunc(func(e event) int64 { return 10_000 / (e.Key + 1) })
	same   = engine.MapFunc(func(e event) event { return e })
	even   = engine.FilterFunc(func(e event) bool { return e.Value%2 == 0 })
	odd    = engine.FilterFunc(func(e event) bool { return e.Value%2 == 1 })
	add    = engine.ReduceFunc(sum)
	fold   = engine.AggregateFunc(func(total *event, e event) { total.Value += e.Value })
	first  = engine.FlatMapFunc(func(events []event, emit func(event)) { emit(events[0]) })
	flush  = engine.OnTimer(engine.KeyedProcessFunc(func(_ ctx, total *event, _ time.Time, emit func(event)) { emit(*total) }))
	second = engine.TumblingEventTimeWindows(time.Second)
)

func events() stream { return local.FromSequence(0, setting.Records-1).Map(engine.MapFunc(nthEvent)) }
func orders() stream { return events().Map(engine.MapFunc(toOrder)) }
func timed() stream {
	return events().AssignTimestampsAndWatermarks(engine.MonotonousTimestamps("Time"))
}
func keyed() *engine.KeyedStream           { return timed().KeyBy(key) }
func halves(s stream) (l, r stream)        { return s.Filter(even), s.Filter(odd) }
func all() *engine.PartitionWindowedStream { return events().FullWindowPartition() }

func produce(yield func(event) bool) {
	for n := int64(0); n < setting.Records && yield(nthEvent(n)); n++ {
	}
}

func execute(*engine.DataStreamSink) error {
	_, err := local.Execute()
	return err
}

func drain[T any](s stream) error {
	if setting.Results != "" {
		return execute(s.AddSink(engine.SinkFunc(func(record T) { addResult(record) })))
	}
	return execute(s.AddSink(engine.SinkFunc(func(T) {})))
}

// job returns a job that ends in an empty sink.
func job[T any](name string, build func() stream) Job {
	return Job{Name: name, run: func() error { return drain[T](build()) }}
}

// Jobs holds all jobs. Most begin with the job Map, which makes the events.
var Jobs = slices.Concat(stateless(), rolling(), windows(), triggers(), joins(), partitions(), sources(), sinks())

func stateless() []Job {
	return []Job{
		job[event]("Map", events),
		job[event]("Map.error", func() stream {
			return events().Map(engine.TryMapFunc(func(e event) (event, error) { return e, nil }))
		}),
		job[wide]("Map.wide", func() stream { return events().Map(engine.MapFunc(toWide)) }),
		job[event]("Filter", func() stream { return events().Filter(even) }),
		job[event]("FlatMap", func() stream {
			return events().FlatMap(engine.FlatMapFunc(func(e event, emit func(event)) { emit(e) }))
		}),
		job[event]("Union", func() stream { l, r := halves(events()); return l.Union(r) }),
		job[event]("SideOutput", func() stream {
			return events().Process(engine.ProcessFunc(func(c ctx, e event, _ func(event)) { c.Output("side", e) })).SideOutput("side", event{})
		}),
		job[event]("SideOutput.half", func() stream {
			split := events().Process(engine.ProcessFunc(func(c ctx, e event, emit func(event)) {
				if e.Value%2 == 0 {
					emit(e)
				} else {
					c.Output("odd", e)
				}
			}))
			return split.Union(split.SideOutput("odd", event{}))
		}),
		job[event]("Connect", func() stream { l, r := halves(events()); return l.Connect(r).Map(same, same) }),
		job[event]("BroadcastState", func() stream {
			return events().Connect(local.FromData(event{}).Broadcast()).Process(
				engine.KeyedProcessFunc(func(_ ctx, rule *event, e event, emit func(event)) { emit(sum(e, *rule)) }),
				engine.KeyedProcessFunc(func(_ ctx, rule *event, e event, _ func(event)) { *rule = e }))
		}),
		job[event]("Timestamps.field", timed),
		job[event]("Timestamps.func", func() stream {
			return events().AssignTimestampsAndWatermarks(engine.MonotonousTimestamps(engine.KeyFunc(func(e event) int64 { return e.Time })))
		}),
		job[event]("Rebalance", func() stream { return events().Rebalance() }),
		job[event]("Rescale", func() stream { return events().Rescale() }),
		job[event]("Shuffle", func() stream { return events().Shuffle() }),
		job[event]("Broadcast", func() stream { return events().Broadcast() }),
		job[event]("Global", func() stream { return events().Global() }),
		job[event]("PartitionCustom", func() stream {
			return events().PartitionCustom(engine.JoinFunc(func(k int64, n int) int { return int(k) % n }), key)
		}),
	}
}

func rolling() []Job {
	timers := func(grain int64) stream {
		return keyed().Process(engine.KeyedProcessFunc(func(c ctx, _ *event, e event, _ func(event)) {
			c.RegisterEventTimeTimer(time.UnixMilli(e.Time/grain*grain + 1000))
		}), flush)
	}
	return []Job{
		job[event]("Sum.field", func() stream { return events().KeyBy("Key").Sum("Value") }),
		job[event]("Sum.func", func() stream { return events().KeyBy(key).Reduce(add) }),
		job[event]("Sum.string", func() stream { return events().KeyBy(name).Reduce(add) }),
		job[event]("Sum.struct", func() stream { return events().KeyBy(engine.KeyFunc(toPair)).Reduce(add) }),
		job[event]("Sum.skewed", func() stream { return events().KeyBy(skewed).Reduce(add) }),
		job[wide]("Sum.wide", func() stream { return events().Map(engine.MapFunc(toWide)).KeyBy("Name").Sum("Value") }),
		job[event]("MaxBy.field", func() stream { return events().KeyBy("Key").MaxBy("Value") }),
		job[event]("MaxBy.func", func() stream {
			return events().KeyBy(key).Reduce(engine.ReduceFunc(func(a, b event) event {
				if b.Value > a.Value {
					return b
				}
				return a
			}))
		}),
		job[event]("Process", func() stream {
			return keyed().Process(engine.KeyedProcessFunc(func(_ ctx, total *event, e event, emit func(event)) {
				total.Value += e.Value
				emit(*total)
			}))
		}),
		job[event]("Timers.shared", func() stream { return timers(1000) }),
		job[event]("Timers.each", func() stream { return timers(1) }),
	}
}

func windows() []Job {
	jobs := []Job{
		job[event]("Tumbling.field", func() stream { return timed().KeyBy("Key").Window(second).Sum("Value") }),
		job[event]("Tumbling.string", func() stream { return timed().KeyBy(name).Window(second).Reduce(add) }),
		job[wide]("Tumbling.wide", func() stream {
			return timed().Map(engine.MapFunc(toWide)).KeyBy("Pair").Window(second).MaxBy("Value")
		}),
		job[event]("Tumbling.lateness", func() stream { return keyed().Window(second).AllowedLateness(time.Second).Reduce(add) }),
		job[event]("Tumbling.all", func() stream { return timed().WindowAll(second).Reduce(add) }),
	}
	kind := func(name string, window func() *engine.WindowedStream) {
		jobs = append(jobs,
			job[event](name+".Reduce", func() stream { return window().Reduce(add) }),
			job[event](name+".Aggregate", func() stream { return window().Aggregate(fold, engine.Merge(fold)) }),
			job[event](name+".Process", func() stream { return window().Process(first) }))
	}
	inTime := func(name string, assigner engine.WindowAssigner) {
		kind(name, func() *engine.WindowedStream { return keyed().Window(assigner) })
	}
	inTime("Tumbling", second)
	inTime("Tiny", engine.TumblingEventTimeWindows(10*time.Millisecond))
	inTime("Sliding", engine.SlidingEventTimeWindows(5*time.Second, time.Second))
	inTime("Session", engine.EventTimeSessionWindows(200*time.Millisecond))
	inTime("ProcessingTime", engine.TumblingProcessingTimeWindows(time.Second))
	kind("Count", func() *engine.WindowedStream { return keyed().CountWindow(10) })
	kind("SlidingCount", func() *engine.WindowedStream { return keyed().CountWindow(10, 2) })
	return jobs
}

func triggers() []Job {
	triggered := func(t engine.Trigger) stream { return keyed().Window(second).Trigger(t).Reduce(add) }
	evicted := func(e engine.Evictor) *engine.WindowedStream { return keyed().Window(second).Evictor(e) }
	return []Job{
		job[event]("Trigger.count", func() stream { return triggered(engine.CountTrigger(3)) }),
		job[event]("Trigger.continuous", func() stream { return triggered(engine.ContinuousEventTimeTrigger(time.Second / 5)) }),
		job[event]("Trigger.custom", func() stream {
			return triggered(engine.JoinFunc(func(total *int64, e event) engine.TriggerResult {
				if *total += e.Value % 10; *total < 15 {
					return engine.Continue
				}
				*total = 0
				return engine.Fire
			}))
		}),
		job[event]("Evictor.count", func() stream { return evicted(engine.CountEvictor(5)).Reduce(add) }),
		job[event]("Evictor.time", func() stream { return evicted(engine.TimeEvictor(time.Second / 2)).Process(first) }),
		job[event]("Evictor.custom", func() stream {
			return evicted(engine.FlatMapFunc(func(events []event, evict func(int)) { evict(len(events) / 2) })).Reduce(add)
		}),
	}
}

func joins() []Job {
	return []Job{
		job[event]("Join", func() stream {
			l, r := halves(timed())
			return l.Join(r).Where(key).EqualTo(key).Window(second).Apply(add)
		}),
		job[int]("CoGroup", func() stream {
			l, r := halves(timed())
			return l.CoGroup(r).Where(key).EqualTo(key).Window(second).Apply(engine.JoinFunc(func(l, r []event) int { return len(l) + len(r) }))
		}),
		job[event]("IntervalJoin", func() stream {
			l, r := halves(timed())
			return l.KeyBy(key).IntervalJoin(r.KeyBy(key)).Between(-time.Second/10, time.Second/10).
				Process(engine.FlatJoinFunc(func(l, _ event, emit func(event)) { emit(l) }))
		}),
	}
}

func partitions() []Job {
	return []Job{
		job[event]("Partition.slice", func() stream { return all().MapPartition(first) }),
		job[event]("Partition.iterator", func() stream {
			return all().MapPartition(engine.FlatMapFunc(func(events iter.Seq[event], emit func(event)) {
				for e := range events {
					emit(e)
				}
			}))
		}),
		job[event]("Partition.Reduce", func() stream { return all().Reduce(add) }),
		job[event]("Sort.field", func() stream { return all().SortPartition("Value") }),
		job[event]("Sort.func", func() stream { return all().SortPartition(value) }),
		job[event]("Sort.string", func() stream { return all().SortPartition(name) }),
		job[event]("Sort.comparator", func() stream {
			return all().SortPartition(engine.JoinFunc(func(a, b event) int { return cmp.Compare(a.Value, b.Value) }))
		}),
		job[event]("Sort.spilled", func() stream { return all().SortPartition("Value", engine.MemoryBudget(8<<20)) }),
	}
}

func (j Job) needing(what string) Job {
	j.Needs = what
	return j
}

func sources() []Job {
	topic := func(options ...kafka.Option) stream {
		return local.FromSource(kafka.Source(setting.Broker, setting.Input, append(options, kafka.Bounded())...))
	}
	return []Job{
		job[event]("Source.slice", func() stream { return local.FromCollection(make([]event, setting.Records)) }),
		job[event]("Source.function", func() stream {
			return local.AddSource(engine.SourceFunc(func(_ ctx, emit func(event)) error {
				for n := range setting.Records {
					emit(nthEvent(n))
				}
				return nil
			}))
		}),
		job[event]("Source.iterator", func() stream { return local.FromCollection(iter.Seq[event](produce)) }),
		job[event]("Source.channel", func() stream {
			c := make(chan event, 1024)
			go func() {
				defer close(c)
				for n := range setting.Records {
					c <- nthEvent(n)
				}
			}()
			return local.FromCollection(c)
		}),
		job[string]("Source.text", func() stream { return local.ReadTextFile(setting.Input) }).needing("csv"),
		job[string]("Source.gzip", func() stream { return local.ReadTextFile(setting.Input) }).needing("csv.gz"),
		job[order]("Source.CSV", func() stream { return local.ReadCSV(setting.Input, order{}) }).needing("csv"),
		job[order]("Source.JSON", func() stream { return local.ReadJSON(setting.Input, order{}) }).needing("jsonl"),
		job[string]("Source.socket", func() stream { return local.SocketTextStream("127.0.0.1", setting.Port) }).needing("sender"),
		job[kafka.Record]("Source.Kafka", func() stream { return topic() }).needing("topic"),
		job[order]("Source.KafkaJSON", func() stream { return topic(kafka.JSON(order{})) }).needing("topic"),
	}
}

func sinks() []Job {
	files := func(options ...engine.Option) error {
		return execute(orders().SinkTo(engine.FileSink(setting.Output, options...)))
	}
	return []Job{
		{Name: "Sink.Collect", run: func() error {
			var collected []event
			err := events().Collect(&collected)
			for i := 0; setting.Results != "" && i < len(collected); i++ {
				addResult(collected[i])
			}
			return err
		}},
		{Name: "Sink.All", run: func() error {
			records := events().CollectAsync()
			for record := range records.All() {
				if setting.Results != "" {
					addResult(record)
				}
			}
			return records.Err()
		}},
		{Name: "Sink.Print", run: func() error { return execute(orders().Print()) }},
		{Name: "Sink.text", run: func() error { return files() }},
		{Name: "Sink.CSV", run: func() error { return files(engine.AsCSV()) }},
		{Name: "Sink.JSON", run: func() error { return files(engine.AsJSON()) }},
		{"Sink.socket", "receiver", func() error { return execute(orders().WriteToSocket("127.0.0.1", setting.Port)) }},
		{"Sink.Kafka", "broker", func() error { return execute(orders().SinkTo(kafka.Sink(setting.Broker, setting.Output))) }},
	}
}
