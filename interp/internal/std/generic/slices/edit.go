package slices

import "math"

func Clip[S ~[]E, E any](s S) S { return s[:len(s):len(s)] }

func Clone[S ~[]E, E any](s S) S {
	if s == nil {
		return nil
	}
	return append(S{}, s...)
}

func Grow[S ~[]E, E any](s S, n int) S {
	if n < 0 {
		panic("cannot be negative")
	}
	spare := cap(s) - len(s)
	if n <= spare {
		return s
	}
	return append(s[:cap(s)], make(S, n-spare)...)[:len(s)]
}

func Concat[S ~[]E, E any](slices ...S) S {
	total := 0
	for _, part := range slices {
		if len(part) > math.MaxInt-total {
			panic("len out of range")
		}
		total += len(part)
	}
	joined := Grow(S(nil), total)
	for _, part := range slices {
		joined = append(joined, part...)
	}
	return joined
}

func Repeat[S ~[]E, E any](x S, count int) S {
	if count < 0 {
		panic("cannot be negative")
	}
	if count > 0 && len(x) > math.MaxInt/count {
		panic("the result of (len(x) * count) overflows")
	}
	repeated := make(S, len(x)*count)
	for filled := copy(repeated, x); filled < len(repeated); filled *= 2 {
		copy(repeated[filled:], repeated[:filled])
	}
	return repeated
}

func Reverse[S ~[]E, E any](s S) {
	last := len(s) - 1
	for i := range len(s) / 2 {
		s[i], s[last-i] = s[last-i], s[i]
	}
}

func Insert[S ~[]E, E any](s S, i int, v ...E) S {
	_ = s[i:] // panics as the original does
	if len(v) == 0 {
		return s
	}
	return splice(s, i, i, v)
}

func Replace[S ~[]E, E any](s S, i, j int, v ...E) S {
	_ = s[i:j] // panics as the original does
	if i == j {
		return Insert(s, i, v...)
	}
	return splice(s, i, j, v)
}

func Delete[S ~[]E, E any](s S, i, j int) S {
	_ = s[i:j:len(s)] // panics as the original does
	return truncate(s, i+copy(s[i:], s[j:]))
}

// splice puts v in the place of s[i:j], within the array of s if it fits.
func splice[S ~[]E, E any](s S, i, j int, v []E) S {
	tail := s[j:]
	size := i + len(v) + len(tail)
	var result S
	if size > cap(s) {
		result = append(s[:i], make(S, size-i)...)
	} else {
		result = s[:size]
		v = Clone(v) // it may lie in the part that moves
	}
	copy(result[i+len(v):], tail)
	copy(result[i:], v)
	if size < len(s) {
		return truncate(s, size)
	}
	return result
}

// truncate zeroes what it cuts off, so that the array keeps nothing alive.
func truncate[S ~[]E, E any](s S, size int) S {
	clear(s[size:])
	return s[:size]
}

func DeleteFunc[S ~[]E, E any](s S, del func(E) bool) S {
	kept := 0
	for i := range s {
		if del(s[i]) {
			continue
		}
		if kept != i {
			s[kept] = s[i]
		}
		kept++
	}
	return truncate(s, kept)
}

func Compact[S ~[]E, E comparable](s S) S {
	return CompactFunc(s, func(a, b E) bool { return a == b })
}

func CompactFunc[S ~[]E, E any](s S, eq func(E, E) bool) S {
	kept := min(1, len(s))
	for i := 1; i < len(s); i++ {
		if eq(s[i], s[i-1]) {
			continue
		}
		if kept != i {
			s[kept] = s[i]
		}
		kept++
	}
	return truncate(s, kept)
}
