package column

import (
	"reflect"
	"runtime/debug"
	"strings"
	"sync"
	"testing"
)

type deepNode struct{ Next *deepNode }

type deepBox struct {
	Value any
	Count int
}

// buildDeepValues returns values that nest depth levels through each kind of reference.
func buildDeepValues(depth int) map[string]any {
	var node *deepNode
	var box, slice, table any
	for range depth {
		node, box, slice, table = &deepNode{node}, deepBox{Value: box}, []any{slice}, map[int]any{0: table}
	}
	return map[string]any{"pointer": node, "interface": box, "slice": slice, "map": table}
}

func formatValue(v any) string { return string(AppendValue(nil, reflect.ValueOf(v), FormatOptions{})) }

func TestCopyAndFormatDoNotRecurse(t *testing.T) {
	const depth = 20_000
	defer debug.SetMaxStack(debug.SetMaxStack(256 << 10))
	for name, original := range buildDeepValues(depth) {
		copied := []any{original}
		Of(copied).Unshare(0, 1)
		text := formatValue(copied[0])
		levels := strings.Count(text, "{") + strings.Count(text, "[")
		if levels != depth || text != formatValue(original) {
			t.Errorf("%s: the copy has %d levels, expected %d", name, levels, depth)
		}
	}
}

func TestUnshareKeepsCyclesInsideTheCopy(t *testing.T) {
	table, slice := map[string]any{}, make([]any, 1)
	table["self"], table["slice"], slice[0] = table, slice, slice
	copied := []map[string]any{table}
	Of(copied).Unshare(0, 1)
	copied[0]["self"].(map[string]any)["added"] = 1
	copied[0]["slice"].([]any)[0].([]any)[0] = 2
	got := formatValue([]any{table, copied[0]})
	expected := "[map[self:<cycle> slice:[<cycle>]] map[added:1 self:<cycle> slice:[2]]]"
	if got != expected {
		t.Errorf("got %s, expected %s", got, expected)
	}
}

func TestUnshareHoldsTheMutexesOfTheOriginal(t *testing.T) {
	type account struct {
		mu      sync.Mutex
		tableMu sync.RWMutex
		Self    *account
	}
	original := new(account)
	original.Self = original
	var c Copier
	copied := original
	c.applySteps(TypeOf(reflect.TypeOf(copied)).getRecordPlan(), Pointer(&copied))
	c.drain()
	if original.mu.TryLock() || original.tableMu.TryLock() {
		t.Error("the original is not locked while it is being copied")
	}
	c.locks.releaseAll()
	for _, a := range []*account{original, copied} {
		if !a.mu.TryLock() || !a.tableMu.TryLock() {
			t.Error("a mutex is locked after the copy")
		}
	}
}

func BenchmarkUnshare(b *testing.B) {
	type bid struct {
		Price int64
		URL   string
		Tags  []string
	}
	records := Of([]struct{ Absent, Bid *bid }{{Bid: &bid{Tags: []string{"a"}}}})
	for b.Loop() {
		records.Unshare(0, 1)
	}
}
