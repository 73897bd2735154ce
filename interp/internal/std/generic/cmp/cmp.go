// Package cmp holds the twins of package cmp.
package cmp

import "cmp"

func Less[T cmp.Ordered](x, y T) bool {
	return x < y || x != x && y == y // only NaN differs from itself
}

func Compare[T cmp.Ordered](x, y T) int {
	switch {
	case x == y:
		return 0
	case Less(x, y):
		return -1
	case Less(y, x):
		return 1
	}
	return 0
}

func Or[T comparable](vals ...T) T {
	var zero T
	for i := range vals {
		if vals[i] != zero {
			return vals[i]
		}
	}
	return zero
}
