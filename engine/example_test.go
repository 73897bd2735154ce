package engine_test

import (
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/runnel-go/runnel/engine"
)

type Click struct {
	User string
	At   int64 // milliseconds since 1970
}

func clicks(env *engine.Environment) *engine.DataStream {
	return env.FromData(Click{"ann", 1000}, Click{"bob", 2000}, Click{"ann", 4000}, Click{"ann", 12000}, Click{"bob", 3000}).
		AssignTimestampsAndWatermarks(engine.BoundedOutOfOrderness(time.Second, "At"))
}

func execute(env *engine.Environment) *engine.JobExecutionResult {
	result, err := env.Execute()
	if err != nil {
		log.Fatal(err)
	}
	return result
}

func Example() {
	type Word struct {
		Text  string
		Count int
	}
	env := engine.GetExecutionEnvironment()
	env.FromData("to be", "or not to be").
		FlatMap(func(line string, emit func(Word)) {
			for _, w := range strings.Fields(line) {
				emit(Word{w, 1})
			}
		}).
		KeyBy("Text").
		Sum("Count").
		Print()
	execute(env)
	// Output:
	// {to 1}
	// {be 1}
	// {or 1}
	// {not 1}
	// {to 2}
	// {be 2}
}

func ExampleMapFunc() {
	var squares []int64
	err := engine.GetExecutionEnvironment().FromSequence(1, 6).
		Filter(engine.FilterFunc(func(n int64) bool { return n%2 == 0 })).
		Map(engine.MapFunc(func(n int64) int64 { return n * n })).
		Collect(&squares)
	fmt.Println(squares, err)
	// Output: [4 16 36] <nil>
}

func ExampleDataStream_CollectAsync() {
	results := engine.GetExecutionEnvironment().FromData("a", "b").Map(strings.ToUpper).CollectAsync()
	for v := range results.All() {
		fmt.Println(v)
	}
	fmt.Println(results.Err())
	// Output:
	// A
	// B
	// <nil>
}

func ExampleDataStream_String() {
	fmt.Println(clicks(engine.GetExecutionEnvironment()).KeyBy("User").Window(engine.TumblingEventTimeWindows(time.Minute)).Max("At"))
	// Output:
	// DataStream of engine_test.Click
	//   1  FromData(5 records): engine_test.Click
	//   2  AssignTimestampsAndWatermarks(At, up to 1s out of order): engine_test.Click
	//   3  KeyBy(User) → Max(At; tumbling 1m0s, event time): engine_test.Click
}

func ExampleWindowedStream_Aggregate() {
	env := engine.GetExecutionEnvironment()
	counts := clicks(env).KeyBy("User").
		Window(engine.TumblingEventTimeWindows(10*time.Second)).
		SideOutputLateData("late").
		Aggregate(func(n *int, _ Click) { *n++ },
			engine.Result(func(ctx engine.Context, n int) string {
				start, _ := ctx.Window()
				return fmt.Sprintf("%s from %ds: %d", ctx.Key(), start.Unix(), n)
			}))
	counts.Print()
	counts.SideOutput("late", Click{}).Print("late")
	execute(env)
	// Output:
	// ann from 0s: 2
	// bob from 0s: 1
	// late> {bob 3000}
	// ann from 10s: 1
}

func ExampleKeyedStream_Process() {
	env := engine.GetExecutionEnvironment()
	clicks(env).KeyBy("User").Process(
		func(ctx engine.Context, deadline *time.Time, _ Click, _ func(string)) {
			ctx.DeleteEventTimeTimer(*deadline)
			*deadline = ctx.Timestamp().Add(20 * time.Second)
			ctx.RegisterEventTimeTimer(*deadline)
		},
		engine.OnTimer(func(ctx engine.Context, _ *time.Time, at time.Time, emit func(string)) {
			emit(fmt.Sprintf("%s timed out at %ds", ctx.Key(), at.Unix()))
			ctx.ClearState()
		})).Print()
	execute(env)
	// Output:
	// bob timed out at 23s
	// ann timed out at 32s
}

func ExampleKeyedStream_IntervalJoin() {
	env := engine.GetExecutionEnvironment()
	orders := env.FromData(Click{"ann", 5000}).AssignTimestampsAndWatermarks(engine.MonotonousTimestamps("At"))
	orders.KeyBy("User").IntervalJoin(clicks(env).KeyBy("User")).Between(-2*time.Second, 0).
		Process(func(order, click Click, emit func(string)) {
			emit(fmt.Sprintf("%s ordered %d ms after a click", order.User, order.At-click.At))
		}).Print()
	execute(env)
	// Output: ann ordered 1000 ms after a click
}

func ExamplePartitionWindowedStream_SortPartition() {
	env := engine.GetExecutionEnvironment()
	env.FromData(2, 3, 1).FullWindowPartition().SortPartition(0, engine.Descending).Print()
	execute(env)
	// Output:
	// 3
	// 2
	// 1
}

func ExampleContext() {
	env := engine.GetExecutionEnvironment().SetParallelism(4)
	env.FromSequence(1, 100).AddSink(func(ctx engine.Context, n int64) { ctx.LongCounter("sum").Add(n) })
	fmt.Println(execute(env).AccumulatorResult("sum"))
	// Output: 5050
}
