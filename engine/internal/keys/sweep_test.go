package keys

import (
	"reflect"
	"testing"

	"github.com/runnel-go/runnel/engine/internal/column"
)

func TestSweepsAfterABurstVisitFewSlotsPerKey(t *testing.T) {
	const burstSize, batchSize = 100_000, 100
	table, nextKey := NewTable(reflect.TypeFor[int]()), 0
	addKeys := func(count int) {
		keys := make([]int, count)
		for i := range keys {
			keys[i] = nextKey
			nextKey++
		}
		table.Lookup(nil, column.Of(keys), hashKeys(t, keys), column.Identity(count))
	}
	addKeys(burstSize)
	visited := 0
	for range burstSize / batchSize {
		if table.Crowded() {
			visited += table.Slots()
			table.Sweep(func(int32) bool { return true })
		}
		addKeys(batchSize)
	}
	if visited > 2*nextKey || table.Slots() > burstSize {
		t.Errorf("for %d keys, sweeps visited %d slots and the table has %d", nextKey, visited, table.Slots())
	}
}
