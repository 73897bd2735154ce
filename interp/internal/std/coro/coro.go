// Package coro gives the twins of iter.Pull and iter.Pull2 the runtime's coroutines without type parameters.
package coro

import "iter"

// Coroutine is iter.Pull for a sequence that passes its values through captured variables.
func Coroutine(seq func(yield func() bool)) (next func() bool, stop func()) {
	pull, stop := iter.Pull(func(yield func(struct{}) bool) {
		seq(func() bool { return yield(struct{}{}) })
	})
	return func() bool { _, ok := pull(); return ok }, stop
}
