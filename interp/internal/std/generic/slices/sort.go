package slices

import (
	"cmp"
	"iter"
	"reflect"
	"sort"
	"unsafe"
)

// Package sort runs the same algorithms as package slices, so equal elements end in the same order.

func Sort[S ~[]E, E cmp.Ordered](x S) {
	// The common cases need not call back into a cell's code.
	switch plain := unsafe.Pointer(&x); reflect.TypeOf((*E)(nil)).Elem().Kind() {
	case reflect.Int, reflect.Int64:
		sort.Ints(*(*[]int)(plain))
	case reflect.String:
		sort.Strings(*(*[]string)(plain))
	case reflect.Float64:
		sort.Float64s(*(*[]float64)(plain))
	default:
		SortFunc(x, cmp.Compare[E])
	}
}

func SortFunc[S ~[]E, E any](x S, compare func(a, b E) int) {
	if len(x) <= short {
		insertionSort(x, compare)
		return
	}
	sortWith(sort.Slice, x, compare)
}

func SortStableFunc[S ~[]E, E any](x S, compare func(a, b E) int) {
	if len(x) <= short {
		insertionSort(x, compare)
		return
	}
	sortWith(sort.SliceStable, x, compare)
}

// Those algorithms sort up to this many by insertion. Doing so here saves their allocations.
const short = 12

func insertionSort[S ~[]E, E any](x S, compare func(a, b E) int) {
	for sorted := 1; sorted < len(x); sorted++ {
		for at := sorted; at > 0 && compare(x[at], x[at-1]) < 0; at-- {
			x[at-1], x[at] = x[at], x[at-1]
		}
	}
}

func sortWith[S ~[]E, E any](algorithm func(any, func(i, j int) bool), x S, compare func(a, b E) int) {
	algorithm(x, func(i, j int) bool { return compare(x[i], x[j]) < 0 })
}

func IsSorted[S ~[]E, E cmp.Ordered](x S) bool { return IsSortedFunc(x, cmp.Compare[E]) }

func IsSortedFunc[S ~[]E, E any](x S, compare func(a, b E) int) bool {
	return sort.SliceIsSorted(x, func(i, j int) bool { return compare(x[i], x[j]) < 0 })
}

func Sorted[E cmp.Ordered](seq iter.Seq[E]) []E {
	all := Collect(seq)
	Sort(all)
	return all
}

func SortedFunc[E any](seq iter.Seq[E], compare func(E, E) int) []E {
	all := Collect(seq)
	SortFunc(all, compare)
	return all
}

func SortedStableFunc[E any](seq iter.Seq[E], compare func(E, E) int) []E {
	all := Collect(seq)
	SortStableFunc(all, compare)
	return all
}
