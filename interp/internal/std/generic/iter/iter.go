// Package iter holds the twins of package iter.
package iter

import (
	"iter"

	"github.com/runnel-go/runnel/interp/internal/std/coro"
)

func Pull[V any](seq iter.Seq[V]) (next func() (V, bool), stop func()) {
	var current V
	resume, stop := coro.Coroutine(func(pause func() bool) {
		seq(func(v V) bool {
			current = v
			return pause()
		})
	})
	return func() (V, bool) {
		if resume() {
			return current, true
		}
		var zero V
		return zero, false
	}, stop
}

func Pull2[K, V any](seq iter.Seq2[K, V]) (next func() (K, V, bool), stop func()) {
	var key K
	nextValue, stop := Pull(func(yield func(V) bool) {
		seq(func(k K, v V) bool {
			key = k
			return yield(v)
		})
	})
	return func() (K, V, bool) {
		v, ok := nextValue()
		if ok {
			return key, v, true
		}
		var zero K
		return zero, v, false
	}, stop
}
