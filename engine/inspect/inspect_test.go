package inspect_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/runnel-go/runnel/engine"
	"github.com/runnel-go/runnel/engine/inspect"
)

func TestStateIsFromOneMoment(t *testing.T) {
	env := engine.CreateLocalEnvironment().SetParallelism(3)
	ones := env.AddSource(func(_ engine.Context, emit func(event)) error {
		for {
			emit(event{"a", 0, 1})
		}
	})
	// The second sum counts what the first has emitted, in another task.
	job := start(t, ones.KeyBy("Key").Sum("N").Map(func(e event) event { return event{e.Key, 0, 1} }).KeyBy("Key").Sum("N"))
	for seen := 0; seen < 5; {
		state, err := inspector.State(t.Context(), job, "a")
		must(t, err)
		if state.Caveat != "" || len(state.Operators[0].Rows) == 0 {
			continue
		}
		if seen++; !slices.Equal(state.Operators[0].Rows, state.Operators[1].Rows) {
			t.Fatalf("%+v", state)
		}
	}
}

func TestStateShowsTimersAndPeekSeesRecords(t *testing.T) {
	source := engine.CreateLocalEnvironment().ManualSource(event{}, "Time")
	job := start(t, source.KeyBy("Time").Process(func(ctx engine.Context, n *int64, e event, _ func(int)) {
		*n += e.N
		ctx.RegisterEventTimeTimer(ctx.Timestamp().Add(time.Minute))
	}, engine.OnTimer(func(engine.Context, *int64, time.Time, func(int)) {})))
	must(t, source.Send(at(1, 1, 2)...))
	state, err := inspector.State(t.Context(), job, "1000")
	must(t, err)
	if want := []inspect.StateRow{{Key: "1000", Value: "2", Timers: "00:01:01"}}; !slices.Equal(state.Operators[0].Rows, want) {
		t.Errorf("%+v", state)
	}
	_, err = inspector.State(t.Context(), job, "ann")
	contains(t, fmt.Sprint(err), "keys are of type int64")
	sample, err := inspector.Peek(t.Context(), job, "process")
	must(t, err)
	if !sample.Earlier || len(sample.Records) != 3 {
		t.Errorf("%+v", sample)
	}
}

// TestTraceNamesExactlyTheInputsOfEachRow gives each input its own bit, so that a sum says what went into it.
func TestTraceNamesExactlyTheInputsOfEachRow(t *testing.T) {
	add := func(l, r event) event { return event{l.Key, l.Time, l.N + r.N} }
	pipelines := map[string]func(a, b *engine.DataStream) *engine.DataStream{
		"rolling":  func(a, b *engine.DataStream) *engine.DataStream { return a.Union(b).KeyBy("Key").Sum("N") },
		"tumbling": func(a, b *engine.DataStream) *engine.DataStream { return sums(a.Union(b)) },
		"sliding and late": func(a, _ *engine.DataStream) *engine.DataStream {
			return a.KeyBy("Key").Window(engine.SlidingEventTimeWindows(10*time.Second, 5*time.Second)).AllowedLateness(4 * time.Second).Sum("N")
		},
		"sessions": func(a, b *engine.DataStream) *engine.DataStream {
			return a.Union(b).KeyBy("Key").Window(engine.EventTimeSessionWindows(3 * time.Second)).Sum("N")
		},
		"evicting": func(a, _ *engine.DataStream) *engine.DataStream { return a.KeyBy("Key").CountWindow(3, 2).Sum("N") },
		"two windows": func(a, _ *engine.DataStream) *engine.DataStream {
			return sums(a).WindowAll(engine.TumblingEventTimeWindows(20 * time.Second)).Sum("N")
		},
		"join": func(a, b *engine.DataStream) *engine.DataStream {
			return a.Join(b).Where("Key").EqualTo("Key").Window(tenSeconds).Apply(add)
		},
		"interval join": func(a, b *engine.DataStream) *engine.DataStream {
			return a.KeyBy("Key").IntervalJoin(b.KeyBy("Key")).Between(-3*time.Second, 3*time.Second).Process(add)
		},
	}
	random := rand.New(rand.NewPCG(7, 7))
	var sides [2][]event
	for i := range int64(50) {
		sides[i%2] = append(sides[i%2], event{fmt.Sprint(random.IntN(3)), 1000*i + random.Int64N(12000), 1 << i})
	}
	for name, build := range pipelines {
		t.Run(name, func(t *testing.T) {
			env := engine.CreateLocalEnvironment()
			stream := build(stamped(env.FromCollection(sides[0]), 2*time.Second), stamped(env.FromCollection(sides[1]), 2*time.Second))
			var want []event
			must(t, stream.Collect(&want))
			d, err := inspector.Debug(t.Context(), stream)
			must(t, err)
			defer d.Close()
			inputs, rows, err := d.Records(t.Context())
			if must(t, err); len(rows) != len(want) || len(rows) == 0 {
				t.Fatalf("%d rows, but the job gives %d; %s", len(rows), len(want), d.Bound())
			}
			reached := map[int][]int{}
			for i, row := range rows {
				trace, err := d.Origins(t.Context(), row.Number)
				must(t, err)
				var sum int64
				for _, input := range trace.Inputs {
					sum += inputs[input-1].Value.(event).N
					reached[input] = append(reached[input], row.Number)
				}
				if row.Value != want[i] || sum != want[i].N {
					t.Errorf("row %d is %v, the job gives %v, and its inputs add up to %d", row.Number, row.Value, want[i], sum)
				}
			}
			for _, input := range inputs {
				trace, err := d.Fate(t.Context(), input.Number)
				if must(t, err); name != "rolling" && !slices.Equal(trace.Rows, reached[input.Number]) {
					t.Errorf("input %d is said to be in rows %v, but is in %v", input.Number, trace.Rows, reached[input.Number])
				}
			}
		})
	}
}

func TestSteppingBackRunsNothingAgain(t *testing.T) {
	calls := 0
	d, err := inspector.Debug(t.Context(), engine.CreateLocalEnvironment().FromSequence(1, 1e9).Map(func(n int64) int64 {
		if calls++; n == 4 {
			panic("four")
		}
		return n
	}))
	must(t, err)
	defer d.Close()
	d.Step(t.Context(), 3)
	if d.Step(t.Context(), 1); calls != 3 || !d.Cut || d.Inputs() != inspect.MaxInputs {
		t.Errorf("%d calls, %d inputs", calls, d.Inputs())
	}
	contains(t, fmt.Sprint(d.Step(t.Context(), 4)), "failed", "four")
	if d.Step(t.Context(), 5) != nil || !strings.Contains(d.Bound(), "stopped at input 4") {
		t.Error(d.Bound())
	}
}
