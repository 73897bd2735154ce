// Package slices holds the twins of package slices.
package slices

import (
	"cmp"
	"sort"
)

func Index[S ~[]E, E comparable](s S, v E) int {
	for i, e := range s {
		if v == e {
			return i
		}
	}
	return -1
}

func IndexFunc[S ~[]E, E any](s S, f func(E) bool) int {
	for i, e := range s {
		if f(e) {
			return i
		}
	}
	return -1
}

func Contains[S ~[]E, E comparable](s S, v E) bool { return Index(s, v) != -1 }

func ContainsFunc[S ~[]E, E any](s S, f func(E) bool) bool { return IndexFunc(s, f) != -1 }

func Equal[S ~[]E, E comparable](s1, s2 S) bool {
	return EqualFunc(s1, s2, func(a, b E) bool { return a == b })
}

func EqualFunc[S1 ~[]E1, S2 ~[]E2, E1, E2 any](s1 S1, s2 S2, eq func(E1, E2) bool) bool {
	same := len(s1) == len(s2)
	for i := 0; same && i < len(s1); i++ {
		same = eq(s1[i], s2[i])
	}
	return same
}

func Compare[S ~[]E, E cmp.Ordered](s1, s2 S) int { return CompareFunc(s1, s2, cmp.Compare[E]) }

func CompareFunc[S1 ~[]E1, S2 ~[]E2, E1, E2 any](s1 S1, s2 S2, compare func(E1, E2) int) int {
	for i := range min(len(s1), len(s2)) {
		if order := compare(s1[i], s2[i]); order != 0 {
			return order
		}
	}
	return cmp.Compare(len(s1), len(s2))
}

func BinarySearch[S ~[]E, E cmp.Ordered](x S, target E) (int, bool) {
	return BinarySearchFunc(x, target, cmp.Compare[E])
}

func BinarySearchFunc[S ~[]E, E, T any](x S, target T, compare func(E, T) int) (int, bool) {
	at := sort.Search(len(x), func(i int) bool { return compare(x[i], target) >= 0 })
	return at, at < len(x) && compare(x[at], target) == 0
}

func Min[S ~[]E, E cmp.Ordered](x S) E {
	least := first(x, "slices.Min")
	for _, e := range x[1:] {
		least = min(least, e)
	}
	return least
}

func Max[S ~[]E, E cmp.Ordered](x S) E {
	greatest := first(x, "slices.Max")
	for _, e := range x[1:] {
		greatest = max(greatest, e)
	}
	return greatest
}

func MinFunc[S ~[]E, E any](x S, compare func(a, b E) int) E {
	least := first(x, "slices.MinFunc")
	for _, e := range x[1:] {
		if compare(e, least) < 0 {
			least = e
		}
	}
	return least
}

func MaxFunc[S ~[]E, E any](x S, compare func(a, b E) int) E {
	greatest := first(x, "slices.MaxFunc")
	for _, e := range x[1:] {
		if compare(e, greatest) > 0 {
			greatest = e
		}
	}
	return greatest
}

func first[S ~[]E, E any](x S, caller string) E {
	if len(x) == 0 {
		panic(caller + ": empty list")
	}
	return x[0]
}
