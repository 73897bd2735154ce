package generic_test

import (
	"cmp"
	"crypto/hkdf"
	"crypto/pbkdf2"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"hash/maphash"
	"io"
	"io/fs"
	"iter"
	"maps"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"sync"
	"testing"
	"time"

	twincmp "github.com/runnel-go/runnel/interp/internal/std/generic/cmp"
	twinerrors "github.com/runnel-go/runnel/interp/internal/std/generic/errors"
	twinhkdf "github.com/runnel-go/runnel/interp/internal/std/generic/hkdf"
	twiniter "github.com/runnel-go/runnel/interp/internal/std/generic/iter"
	twinmaphash "github.com/runnel-go/runnel/interp/internal/std/generic/maphash"
	twinmaps "github.com/runnel-go/runnel/interp/internal/std/generic/maps"
	twinpbkdf2 "github.com/runnel-go/runnel/interp/internal/std/generic/pbkdf2"
	twinrand "github.com/runnel-go/runnel/interp/internal/std/generic/rand"
	twinreflect "github.com/runnel-go/runnel/interp/internal/std/generic/reflect"
	twinsync "github.com/runnel-go/runnel/interp/internal/std/generic/sync"
)

// through makes a pair that puts each of two functions through the same use.
func through[F, U any](use func(F) U, real, twin F) pair { return pair{use(real), use(twin)} }

func TestCmp(t *testing.T) {
	compare(t, map[string]pair{
		"Compare": {cmp.Compare[float64], twincmp.Compare[float64]},
		"Less":    {cmp.Less[float64], twincmp.Less[float64]},
		"Or":      {cmp.Or[float64], twincmp.Or[float64]},
	})
}

func TestMaps(t *testing.T) {
	type M = map[int]float64
	compare(t, map[string]pair{
		"Clone":      {maps.Clone[M], twinmaps.Clone[M]},
		"Collect":    {maps.Collect[int, float64], twinmaps.Collect[int, float64]},
		"Copy":       {maps.Copy[M, M], twinmaps.Copy[M, M]},
		"DeleteFunc": {maps.DeleteFunc[M], twinmaps.DeleteFunc[M]},
		"Equal":      {maps.Equal[M, M], twinmaps.Equal[M, M]},
		"EqualFunc":  {maps.EqualFunc[M, M], twinmaps.EqualFunc[M, M]},
		"Insert":     {maps.Insert[M], twinmaps.Insert[M]},
		"Keys":       through(sorted[int], maps.Keys[M], twinmaps.Keys[M]),
		"Values":     through(sorted[float64], maps.Values[M], twinmaps.Values[M]),
		"All": through(func(all func(M) iter.Seq2[int, float64]) any {
			return func(m M) M { return maps.Collect(all(m)) }
		}, maps.All[M], twinmaps.All[M]),
	})
}

func sorted[E cmp.Ordered](elements func(map[int]float64) iter.Seq[E]) any {
	return func(m map[int]float64) []E {
		for range elements(m) {
			break // panics if the iterator goes on
		}
		return slices.Sorted(elements(m))
	}
}

func TestPull(t *testing.T) {
	type seq = iter.Seq2[int, float64]
	use := func(pull func(seq) (func() (int, float64, bool), func())) any {
		return func(s floats, stopAt int) (log string) {
			next, stop := pull(func(yield func(int, float64) bool) {
				defer func() { log += "ended " }()
				for i, f := range s {
					if math.IsNaN(f) {
						panic(log)
					}
					if log += "made "; !yield(i, f) {
						return
					}
				}
			})
			for i := range 8 {
				if i == stopAt {
					stop()
				}
				log += fmt.Sprintln(next())
			}
			stop()
			return log
		}
	}
	compare(t, map[string]pair{"Pull2, which is built on Pull": through(use, iter.Pull2, twiniter.Pull2)})
}

func TestOnce(t *testing.T) {
	twice := func(get func() string, calls *int) string {
		return observe(get, 0) + observe(get, 0) + fmt.Sprint(*calls)
	}
	compare(t, map[string]pair{
		"OnceValue": through(func(once func(func() int) func() int) any {
			return func(n int) string {
				calls := 0
				get := once(func() int { calls++; return 60 / n })
				return twice(func() string { return fmt.Sprint(get()) }, &calls)
			}
		}, sync.OnceValue, twinsync.OnceValue),
		"OnceValues": through(func(once func(func() (int, int)) func() (int, int)) any {
			return func(n int) string {
				calls := 0
				get := once(func() (int, int) { calls++; return 60 / n, n })
				return twice(func() string { return fmt.Sprint(get()) }, &calls)
			}
		}, sync.OnceValues, twinsync.OnceValues),
	})
}

// among calls f with one of choices.
func among[T, R any](choices ...T) func(f func(T) (R, bool)) any {
	return func(f func(T) (R, bool)) any {
		return func(n int) (R, bool) { return f(choices[(n+1)%len(choices)]) }
	}
}

func TestTypeInspection(t *testing.T) {
	path := &fs.PathError{Op: "open", Err: io.EOF}
	errs := among[error, *fs.PathError](nil, io.EOF, path, fmt.Errorf("a: %w", path), errors.Join(io.EOF, nil, path))
	holder := reflect.ValueOf(struct {
		Nil, Set any
		hidden   time.Duration
	}{Set: time.Hour})
	values := []reflect.Value{{}, reflect.ValueOf(1), reflect.ValueOf(time.Second), holder.Field(0), holder.Field(1), holder.Field(2)}
	compare(t, map[string]pair{
		"AsType":               through(errs, errors.AsType, twinerrors.AsType),
		"TypeAssert concrete":  through(among[reflect.Value, time.Duration](values...), reflect.TypeAssert, twinreflect.TypeAssert),
		"TypeAssert interface": through(among[reflect.Value, fmt.Stringer](values...), reflect.TypeAssert, twinreflect.TypeAssert),
		"TypeFor":              {reflect.TypeFor[io.Reader], twinreflect.TypeFor[io.Reader]},
	})
}

func TestKeyDerivation(t *testing.T) {
	type newHash = func() hash.Hash
	compare(t, map[string]pair{
		"hkdf.Key, which is built on Extract and Expand": through(func(key func(newHash, []byte, []byte, string, int) ([]byte, error)) any {
			return func(size, salt int) string {
				size = []int{0, 1, 31, 32, 33, 100, 200, 255 * 32, 255*32 + 1}[size+1]
				k, err := key(sha256.New, []byte("secret"), []byte("saltsalt")[:salt+1], "info", size)
				return fmt.Sprintf("%x %v", k, err)
			}
		}, hkdf.Key, twinhkdf.Key),
		"pbkdf2.Key": through(func(key func(newHash, string, []byte, int, int) ([]byte, error)) any {
			return func(rounds, size int) string {
				k, err := key(sha256.New, "password", []byte("salt"), rounds, size*16)
				return fmt.Sprintf("%x %v", k, err == nil)
			}
		}, pbkdf2.Key, twinpbkdf2.Key),
	})
}

func TestRandN(t *testing.T) {
	compare(t, map[string]pair{"range": through(func(n func(int8) int8) any {
		return func(limit int) map[int8]bool {
			seen := map[int8]bool{}
			for range 500 { // misses a value once in 10^32 runs
				seen[n(int8(limit))] = true
			}
			return seen
		}
	}, rand.N, twinrand.N)})
}

func TestMaphashAgreesWithEquality(t *testing.T) {
	type key struct {
		a, b string
		v    any
	}
	keys := []any{
		nil, 0, 1, uint(1), true, false, 0.0, math.Copysign(0, -1), 1i, 2i, new(int), new(int), [2]int8{1, 2}, [2]int8{2, 1},
		key{"ab", "c", nil}, key{"a", "bc", nil}, key{"a", "bc", 1}, key{"a", string([]byte("bc")), 1},
	}
	seed := maphash.MakeSeed()
	for _, a := range keys {
		for _, b := range keys {
			if same := twinmaphash.Comparable(seed, a) == twinmaphash.Comparable(seed, b); same != (a == b) {
				t.Errorf("%#v and %#v hash equally: %v", a, b, same)
			}
		}
	}
	compare(t, map[string]pair{"unhashable": through(func(sum func(maphash.Seed, any) uint64) any {
		return func() { sum(seed, []int{1}) }
	}, maphash.Comparable, twinmaphash.Comparable)})
}
