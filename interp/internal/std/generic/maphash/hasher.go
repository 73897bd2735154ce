//go:build go1.27

package maphash

import "hash/maphash"

func ComparableHasherHash[T comparable](_ maphash.ComparableHasher[T], h *maphash.Hash, v T) {
	WriteComparable(h, v)
}

func ComparableHasherEqual[T comparable](_ maphash.ComparableHasher[T], x, y T) bool { return x == y }
