package column

import (
	"reflect"
	"unsafe"
)

// Apart keeps what follows it off the cache lines of the object before. Two
// subtasks that write to one line for each record slow each other many times over.
type Apart [128]byte

// newApart allocates a value in the middle of an array that is otherwise unused.
func newApart(t reflect.Type) Pointer {
	margin := len(Apart{}) / int(max(t.Size(), 1))
	return New(t, 2*margin+1).At(margin)
}

// OneIf compiles to no branch, for loops whose branches nobody could predict.
func OneIf(b bool) int {
	if b {
		return 1
	}
	return 0
}

// warmSize is the size of a table beyond which it is unlikely to be in the cache.
const warmSize = 128 << 10

// Warm reads the values at the given positions. A loop that does much else
// waits for each cache miss in turn; after this one, whose misses overlap, it has none.
func (c Column) Warm(positions []int32) { warm(c.base, c.Type.Size, c.cap, positions) }

// Warm is [Column.Warm] for a slice. Positions outside it are passed over.
func Warm[T any](table []T, positions []int32) {
	if len(table) > 0 {
		warm(Pointer(&table[0]), unsafe.Sizeof(table[0]), len(table), positions)
	}
}

func warm(base Pointer, size uintptr, n int, positions []int32) {
	if size*uintptr(n) < warmSize {
		return
	}
	var sum byte
	for _, p := range positions {
		if uint(p) < uint(n) {
			sum += *(*byte)(unsafe.Add(base, uintptr(p)*size))
		}
	}
	use(sum)
}

// use keeps the compiler from dropping the reads.
//
//go:noinline
func use(byte) {}
