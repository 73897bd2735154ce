// Package rand holds the twins of N and Rand.N in math/rand/v2.
package rand

import "math/rand/v2"

type intType interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uintptr
}

func N[Int intType](n Int) Int {
	if n > 0 {
		return Int(rand.Uint64N(uint64(n)))
	}
	panic("invalid argument to N")
}

func RandN[Int intType](r *rand.Rand, n Int) Int {
	if n > 0 {
		return Int(r.Uint64N(uint64(n)))
	}
	panic("invalid argument to N")
}
