package keys

import (
	"reflect"
	"runtime/debug"
	"slices"
	"testing"

	"github.com/runnel-go/runnel/engine/internal/column"
)

type nestedKey struct {
	Before int
	Inner  any
	After  string
}

func hashKeys[K any](t *testing.T, keys []K) []uint64 {
	hasher, err := HasherFor(reflect.TypeFor[K]())
	if err != nil {
		t.Fatal(err)
	}
	hashes := make([]uint64, len(keys))
	err = hasher.Hash(hashes, column.Of(keys))
	if err != nil {
		t.Fatal(err)
	}
	return hashes
}

func TestDeepKeysDoNotRecurse(t *testing.T) {
	defer debug.SetMaxStack(debug.SetMaxStack(256 << 10))
	keys := []any{1, 2, 1}
	for range 10_000 {
		for i, key := range keys {
			keys[i] = nestedKey{Inner: key}
		}
	}
	// Equal hashes make the table compare the keys.
	hashes := slices.Repeat(hashKeys(t, keys)[:1], len(keys))
	slots := NewTable(reflect.TypeFor[any]()).Lookup(nil, column.Of(keys), hashes, column.Identity(len(keys)))
	if !slices.Equal(slots, []int32{0, 1, 0}) {
		t.Errorf("got slots %v, expected [0 1 0]", slots)
	}
}

// Saved state is divided by hash, so the formula must not change.
func TestInterfaceHashMixesInTheHashOfItsValue(t *testing.T) {
	hashStruct := func(before, inner uint64, after string) uint64 {
		return scramble(scramble(scramble(before)^inner) ^ hashText(after))
	}
	got := hashKeys(t, []any{nestedKey{1, nestedKey{2, nil, "b"}, "a"}})[0]
	expected := scramble(hashStruct(1, hashStruct(2, 0, "b"), "a"))
	if got != expected {
		t.Errorf("got %x, expected %x", got, expected)
	}
}
