package keys

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/runnel-go/runnel/engine/internal/column"
)

func TestACacheFindsTheSlotsThatATableDoes(t *testing.T) {
	typ, random := reflect.TypeFor[int64](), rand.New(rand.NewPCG(1, 2))
	for _, drift := range []int64{0, 200, 1000} { // the cache lasts, starts anew, gives up
		cache, cached, plain := NewCache(typ), NewTable(typ), NewTable(typ)
		keys, hashes := make([]int64, 1000), make([]uint64, 1000)
		for round := range int64(400) {
			var positions []int32
			for i := range keys {
				keys[i] = round*drift + random.Int64N(500)
				if hashes[i] = scramble(uint64(keys[i])); random.IntN(3) > 0 && (round%7 > 0 || i < 5) { // now and then, too few for a directory
					positions = append(positions, int32(i))
				}
			}
			if round%49 == 0 {
				cached.Reset()
				plain.Reset()
			}
			cache.Load(column.Of(keys), hashes)
			if !slices.Equal(cache.Lookup(cached, nil, positions), plain.Lookup(nil, column.Of(keys), hashes, positions)) {
				t.Fatalf("drift %d, round %d: the slots differ", drift, round)
			}
		}
		if off := cache.numbering == nil; off != (drift == 1000) || (cache.era > 0) != (drift > 0) {
			t.Errorf("drift %d: off is %v after %d restarts", drift, off, cache.era)
		}
	}
}
