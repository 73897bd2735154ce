package keys

import (
	"reflect"
	"slices"
	"testing"

	"github.com/runnel-go/runnel/engine/internal/column"
)

func hashAll[K any](t *testing.T, keys ...K) []uint64 {
	hasher, err := HasherFor(reflect.TypeFor[K]())
	hashes := make([]uint64, len(keys))
	if err == nil {
		err = hasher.Hash(hashes, column.Of(keys))
	}
	if err != nil {
		t.Fatal(err)
	}
	return hashes
}

// Saved state is filed by key group, so the hash must never change.
func TestHashIsFixed(t *testing.T) {
	type pair struct {
		a string
		b int32
	}
	got := slices.Concat(hashAll(t, int64(42)), hashAll(t, "a key of some length"), hashAll(t, pair{"ab", 7}))
	if want := []uint64{0x12e76abcd1e306f, 0x5b566d3e8913ea55, 0xce317591d87d7934}; !slices.Equal(got, want) {
		t.Errorf("the hashes are %#v, want %#v", got, want)
	}
}

func slotsOfOneHash[K any](keys ...K) []int32 {
	table, hashes := NewTable(reflect.TypeFor[K]()), make([]uint64, len(keys))
	table.Lookup(nil, column.Of(keys), hashes, column.Identity(len(keys)))
	return table.Lookup(nil, column.Of(keys), hashes, column.Identity(len(keys)))
}

func TestKeysWithOneHashStayApart(t *testing.T) {
	type mixed struct {
		n    int64
		text string
	}
	for i, got := range [][]int32{
		slotsOfOneHash("a long first key", "a long other key", "short", "a long other key"),
		slotsOfOneHash("a", "ab", "abc", "ab"),
		slotsOfOneHash(mixed{1, "a"}, mixed{2, "a"}, mixed{1, "b"}, mixed{2, "a"}),
		slotsOfOneHash[any](1, int64(1), "1", int64(1)),
	} {
		if want := []int32{0, 1, 2, 1}; !slices.Equal(got, want) {
			t.Errorf("case %d: the slots are %v, want %v", i, got, want)
		}
	}
}

func TestDeadKeysGiveTheirSlotsBack(t *testing.T) {
	table := NewTable(reflect.TypeFor[int]())
	lookUp := func(key int) int32 {
		return table.Lookup(nil, column.Of([]int{key}), hashAll(t, key), []int32{0})[0]
	}
	kept := lookUp(-1)
	for key := range 20_000 {
		if table.Crowded() {
			table.Sweep(func(slot int32) bool { return slot != kept })
		}
		if lookUp(key) == kept {
			t.Fatalf("key %d got the slot of a live key", key)
		}
	}
	if table.Slots() > minSweep || lookUp(-1) != kept {
		t.Errorf("there are %d slots, and the live key moved from %d to %d", table.Slots(), kept, lookUp(-1))
	}
}
