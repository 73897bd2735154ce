// Package sync holds the twins of package sync.
package sync

import "sync"

func OnceValue[T any](f func() T) func() T {
	var value T
	compute := sync.OnceFunc(func() { value = f() })
	return func() T {
		compute()
		return value
	}
}

func OnceValues[T1, T2 any](f func() (T1, T2)) func() (T1, T2) {
	var first T1
	var second T2
	compute := sync.OnceFunc(func() { first, second = f() })
	return func() (T1, T2) {
		compute()
		return first, second
	}
}
