package engine_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/runnel-go/runnel/engine"
)

type badOpen struct{}

func (badOpen) Open(string)       {}
func (badOpen) Map(e event) event { return e }

func TestMistakesNameTheirFix(t *testing.T) {
	env := local()
	s := env.FromData(event{"a", 1, 1})
	numbers := env.FromData(1, 2)
	timed := s.AssignTimestampsAndWatermarks(engine.MonotonousTimestamps("Time"))
	keyed := timed.KeyBy("Key")
	second := engine.TumblingEventTimeWindows(time.Second)
	sessions := keyed.Window(engine.EventTimeSessionWindows(time.Second))
	count := func(n *int, _ event) { *n++ }
	stateful := func(engine.Context, *int, event, func(int)) {}
	var none *engine.DataStream

	for _, c := range []struct {
		stream   *engine.DataStream
		op, want string
	}{
		{s.Map(func(string) int { return 0 }), "Map", "the stream holds engine_test.event, but the function takes string"},
		{s.Map(func(event) error { return nil }), "Map", "a lone error result is failure, never data"},
		{s.Map(nil), "Map", "the function is nil"},
		{s.Map(42), "Map", "int is not a function and has no method Map"},
		{s.Map(badOpen{}), "Map", "must be Open(ctx engine.Context)"},
		{s.Map(fmt.Sprint), "Map", "variadic"},
		{s.Map(func(event) (int, int) { return 0, 0 }), "Map", "only one value and an error"},
		{s.Filter(func(event) int { return 0 }), "Filter", "must be like func(engine_test.event) bool"},
		{s.FlatMap(func(event) []int { return nil }), "FlatMap", "emit func(U)"},
		{s.KeyBy("key").Sum("Value"), "KeyBy", `did you mean "Key"?`},
		{s.KeyBy("User").Sum("Value"), "KeyBy", "its fields are Key, Time, Value"},
		{s.KeyBy(3).Sum("Value"), "KeyBy", "positions run from 0 to 2"},
		{numbers.KeyBy("N").Sum(0), "KeyBy", "select the value itself with 0"},
		{s.KeyBy(func(event) listed { return listed{} }).Sum("Value"), "KeyBy", "cannot be compared: its field Values is a slice; select a string"},
		{s.KeyBy(func(e event) *event { return &e }).Sum("Value"), "KeyBy", "compared by address"},
		{keyed.Sum("Key"), "Sum", "not a number"},
		{keyed.Max(func(e event) int64 { return e.Value }), "Max", "use Reduce"},
		{keyed.Reduce(func(a, _ event) int { return 0 }), "Reduce", "must be like func(a, b engine_test.event) engine_test.event"},
		{s.KeyBy("Key").Window(second).Sum("Value"), "Window", "call AssignTimestampsAndWatermarks"},
		{keyed.CountWindow(2).Sum("Value").WindowAll(second).Sum("Value"), "WindowAll", "call AssignTimestampsAndWatermarks"},
		{keyed.Window(engine.TumblingEventTimeWindows(0)).Sum("Value"), "Window", "the window size is 0s; it must be positive"},
		{keyed.Window(engine.TumblingEventTimeWindows(5)).Sum("Value"), "Window", "give it a unit"},
		{keyed.Window(engine.TumblingEventTimeWindows(time.Second, time.Hour)).Sum("Value"), "Window", "the offset is 1h0m0s"},
		{keyed.Window(engine.SlidingEventTimeWindows(time.Hour, time.Millisecond)).Sum("Value"), "Window", "use a longer slide"},
		{keyed.Window(engine.WindowAssigner{}).Sum("Value"), "Window", "give an assigner"},
		{keyed.CountWindow(0).Sum("Value"), "CountWindow", "at least 1"},
		{keyed.Window(second).AllowedLateness(-time.Second).Sum("Value"), "AllowedLateness", "must not be negative"},
		{keyed.Window(second).Process(func(event, func(int)) {}), "Process", "values []engine_test.event"},
		{keyed.Window(second).Aggregate(func(int, event) int { return 0 }), "Aggregate", "func(acc *A, v engine_test.event)"},
		{keyed.Window(second).Aggregate(count, engine.Result(func(string) int { return 0 })), "Aggregate", "must be like func(acc int) R"},
		{keyed.Window(second).Aggregate(count, engine.Descending), "Aggregate", "Descending is not an option here; the options are Result, Merge"},
		{sessions.Aggregate(count), "Aggregate", "add engine.Merge"},
		{sessions.Aggregate(count, engine.Merge(func(a, b int) {})), "Aggregate", "func(into *int, from int)"},
		{sessions.Trigger(func(event) engine.TriggerResult { return engine.Fire }).Sum("Value"), "Trigger", "needs an OnMerge"},
		{sessions.Trigger(func(event) bool { return true }).Sum("Value"), "Trigger", "engine.TriggerResult"},
		{sessions.Evictor(func([]event) {}).Sum("Value"), "Evictor", "evict func(i int)"},
		{s.Union(numbers), "Union", "one stream holds engine_test.event and another holds int; Map them to one type, or use Connect"},
		{s.Union(none), "Union", "the stream is nil"},
		{s.Union(local().FromData(event{})), "Union", "different environments"},
		{s.Process(stateful), "Process", "call KeyBy before Process"},
		{keyed.Process(stateful, engine.OnTimer(func(*string, time.Time, func(int)) {})), "Process", "state is int and another's is string"},
		{keyed.Process(func(int, event, func(int)) {}), "Process", "state *S, v engine_test.event"},
		{keyed.Connect(s).Process(stateful, stateful), "Process", "call KeyBy on both"},
		{s.Connect(numbers).Map(func(event) int { return 0 }), "Map", "a function for each of the two streams"},
		{s.Connect(numbers).Map(func(event) int { return 0 }, func(int) string { return "" }), "Map", "they must agree"},
		{timed.Join(timed).Where("Key").EqualTo("Time").Window(second).Apply(nil), "Window", "make both selectors give one type"},
		{timed.Join(timed).Window(second).Apply(nil), "Window", "call Where and EqualTo"},
		{keyed.IntervalJoin(keyed).Process(nil), "IntervalJoin", "call Between"},
		{keyed.IntervalJoin(s.KeyBy("Key")).Between(0, 0).Process(nil), "IntervalJoin", "need timestamps"},
		{env.SocketTextStream("localhost", 1).FullWindowPartition().SortPartition(0), "FullWindowPartition", "never ends"},
		{env.FromData(listed{}).FullWindowPartition().SortPartition("Values"), "SortPartition", "give a comparator"},
		{s.AssignTimestampsAndWatermarks(engine.MonotonousTimestamps("Key")), "AssignTimestampsAndWatermarks", "must be a time.Time or an int64"},
		{s.SideOutput("late", event{}), "SideOutput", "call SideOutput on the operator that writes it"},
		{keyed.Window(second).SideOutputLateData("late").Sum("Value").SideOutput("late", 0), "SideOutput", "but the sample is int"},
		{s.SetParallelism(2), "SetParallelism", "cannot run in parallel"},
		{s.PartitionCustom(func(string) int { return 0 }, "Key"), "PartitionCustom", "func(key string, subtasks int) int"},
		{env.FromData(), "FromData", "FromCollection([]T{})"},
		{env.FromData(1, "a"), "FromData", "record 2 is string"},
		{env.FromCollection(3), "FromCollection", "use FromData"},
		{env.FromSequence(2, 1), "FromSequence", "must not be larger"},
		{env.AddSource(func() int { return 0 }), "AddSource", "emit func(T)) error"},
	} {
		err := c.stream.Err()
		if err == nil || !strings.HasPrefix(err.Error(), c.op+": mistakes_test.go:") || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %q, want a mistake of %s with %q", fmt.Sprint(err), c.op, c.want)
			continue
		}
		later := c.stream.Map(func(any) int { return 0 })
		later.Print()
		_, executed := env.Execute()
		for _, got := range []error{executed, later.Collect(new([]int)), later.CollectAsync().Err()} {
			if !errors.Is(got, err) {
				t.Errorf("running gave %v, want %v", got, err)
			}
		}
	}
}

func TestMistakesInRunning(t *testing.T) {
	env := local()
	_, err := env.Execute()
	failsWith(t, err, "no sink has been added")
	failsWith(t, env.FromData(1).Collect([]int{}), "need a *[]int")
	failsWith(t, env.FromData(1).Collect(new([]string)), "the argument is *[]string")
	failsWith(t, env.SocketTextStream("localhost", 1).Collect(new([]string)), "use CollectAsync")
	failsWith(t, env.SetParallelism(0).FromData(1).Collect(new([]int)), "SetParallelism: ", "from 1 to 128")
	equal(t, collect[int](t, env.FromData(1)), []int{1})
}
