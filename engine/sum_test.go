package engine_test

import (
	"math"
	"testing"

	"github.com/runnel-go/runnel/engine"
)

type amount[N any] struct {
	Key   string
	Time  int64
	Bytes N
}

func checkSumLimits[N int | int8 | int16 | int32 | int64 | uint | uint8 | uint16 | uint32 | uint64](t *testing.T, typeName string, smallest, largest N) {
	t.Run(typeName, func(t *testing.T) {
		sumValues := func(a, b N) *engine.DataStream {
			return local().FromData(amount[N]{Bytes: a}, amount[N]{Bytes: b}).KeyBy("Key").Sum("Bytes")
		}
		equal(t, collect[amount[N]](t, sumValues(largest-1, 1))[1].Bytes, largest)
		equal(t, collect[amount[N]](t, sumValues(largest, smallest))[1].Bytes, largest+smallest)
		failsWith(t, sumValues(largest, 1).Collect(new([]amount[N])), "field Bytes overflows "+typeName, "declare the field as")
		if smallest < 0 {
			failsWith(t, sumValues(smallest, smallest).Collect(new([]amount[N])), "overflows "+typeName)
		}
	})
}

func TestSumFailsOnOverflowOfEveryIntegerType(t *testing.T) {
	checkSumLimits[int](t, "int", math.MinInt, math.MaxInt)
	checkSumLimits[int8](t, "int8", math.MinInt8, math.MaxInt8)
	checkSumLimits[int16](t, "int16", math.MinInt16, math.MaxInt16)
	checkSumLimits[int32](t, "int32", math.MinInt32, math.MaxInt32)
	checkSumLimits[int64](t, "int64", math.MinInt64, math.MaxInt64)
	checkSumLimits[uint](t, "uint", 0, math.MaxUint)
	checkSumLimits[uint8](t, "uint8", 0, math.MaxUint8)
	checkSumLimits[uint16](t, "uint16", 0, math.MaxUint16)
	checkSumLimits[uint32](t, "uint32", 0, math.MaxUint32)
	checkSumLimits[uint64](t, "uint64", 0, math.MaxUint64)
}

func TestSumFailsOnOverflowInEveryOperator(t *testing.T) {
	type row = amount[int8]
	// The last record joins two sessions, whose own sums fit.
	rows := local().FromData(row{"k", 0, 100}, row{"k", 20, 100}, row{"k", 10, 0}).
		AssignTimestampsAndWatermarks(engine.BoundedOutOfOrderness(ms(100), "Time"))
	keyed := rows.KeyBy("Key")
	for name, s := range map[string]*engine.DataStream{
		"tumbling": keyed.Window(engine.TumblingEventTimeWindows(ms(50))).Sum("Bytes"),
		"sliding":  keyed.Window(engine.SlidingEventTimeWindows(ms(30), ms(10))).Sum("Bytes"),
		"session":  keyed.Window(engine.EventTimeSessionWindows(ms(11))).Sum("Bytes"),
		"count":    keyed.CountWindow(2, 1).Sum("Bytes"),
		"pointer":  rows.Map(func(r row) *row { return &r }).KeyBy("Key").Sum("Bytes"),
	} {
		t.Run(name, func(t *testing.T) { failsWith(t, s.Collect(new([]any)), "field Bytes overflows int8: 100 + 100") })
	}
}

func TestCountersFailOnOverflow(t *testing.T) {
	addLargest := func(ctx engine.Context, n int64) int64 {
		ctx.LongCounter("bytes").Add(math.MaxInt64)
		ctx.DoubleCounter("ratio").Add(math.MaxFloat64)
		ctx.DoubleCounter("ratio").Add(-1)
		return n
	}
	must(t, local().FromSequence(1, 1).Map(addLargest).Collect(new([]int64)))
	failsWith(t, local().FromSequence(1, 2).Map(addLargest).Collect(new([]int64)), "record 2", "overflows int64")
	failsWith(t, local().SetParallelism(2).FromSequence(1, 2).Map(addLargest).Collect(new([]int64)), `"bytes"`, "overflows int64")
}
