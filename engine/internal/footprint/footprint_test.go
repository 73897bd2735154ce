package footprint

import (
	"math"
	"reflect"
	"strings"
	"sync"
	"testing"

	"github.com/runnel-go/runnel/engine/internal/column"
)

func makeRows(count, size int) [][]byte {
	rows := make([][]byte, count)
	for i := range rows {
		rows[i] = make([]byte, size)
	}
	return rows
}

func TestMeasure(t *testing.T) {
	const header = 24
	shared, repeated := strings.Repeat("x", 1<<20), make([]string, 100_000)
	for i := range repeated {
		repeated[i] = shared
	}
	index := map[int][]byte{}
	for i, row := range makeRows(10_000, 1000) {
		index[i] = row
	}
	halfFilled := append(makeRows(4096, 1000), make([][]byte, 4096)...)[:8192:8192]
	type cyclic struct {
		self *cyclic
		data any
	}
	loop := &cyclic{data: make([]byte, 1<<20)}
	loop.self = loop

	for _, test := range []struct {
		name     string
		value    any
		expected float64
	}{
		{"capacity of a slice", make([]int64, 0, 1<<20), 8 << 20},
		{"sampled slice", makeRows(50_000, 100), 50_000 * (100 + header)},
		{"column with unused slots", column.Over(reflect.ValueOf(halfFilled)), 4096*1000 + 8192*header},
		{"string shared by all elements", repeated, 1<<20 + 100_000*16},
		{"map", index, 10_000 * 1050},
		{"cycle through unexported fields", loop, 1 << 20},
	} {
		size := Measure(test.value)
		if size.Partial || math.Abs(float64(size.Bytes)/test.expected-1) > 0.05 {
			t.Errorf("%s: got %+v, expected about %.0f bytes", test.name, size, test.expected)
		}
	}

	guarded := struct {
		sync.Mutex
		index map[int][]byte
	}{index: index}
	for name, size := range map[string]Size{"MeasureShared": MeasureShared(index), "beside a mutex": Measure(&guarded)} {
		if size.Bytes < 10_000*32 || size.Bytes > 1<<20 {
			t.Errorf("%s: got %d bytes, expected only the map's slots", name, size.Bytes)
		}
	}
}

func TestDeepValueIsPartial(t *testing.T) {
	type node struct{ next *node }
	var head *node
	for range 100_000 {
		head = &node{head}
	}
	if size := Measure(head); !size.Exceeds(math.MaxInt64) {
		t.Errorf("got %+v, expected a partial size", size)
	}
}
