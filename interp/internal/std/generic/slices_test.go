package generic_test

import (
	"cmp"
	"fmt"
	"iter"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	twin "github.com/runnel-go/runnel/interp/internal/std/generic/slices"
)

// floats has elements that are equal but distinguishable (0 and -0) and unequal to themselves (NaN).
type floats []float64

type pair struct{ real, twin any }

func TestSlices(t *testing.T) {
	type S = floats
	type E = float64
	compare(t, map[string]pair{
		"All":              {slices.All[S], twin.All[S]},
		"AppendSeq":        {slices.AppendSeq[S], twin.AppendSeq[S]},
		"Backward":         {slices.Backward[S], twin.Backward[S]},
		"BinarySearch":     {slices.BinarySearch[S], twin.BinarySearch[S]},
		"BinarySearchFunc": {slices.BinarySearchFunc[S, E, E], twin.BinarySearchFunc[S, E, E]},
		"Chunk":            {slices.Chunk[S], twin.Chunk[S]},
		"Clip":             {slices.Clip[S], twin.Clip[S]},
		"Clone":            {slices.Clone[S], twin.Clone[S]},
		"Collect":          {slices.Collect[E], twin.Collect[E]},
		"Compact":          {slices.Compact[S], twin.Compact[S]},
		"CompactFunc":      {slices.CompactFunc[S], twin.CompactFunc[S]},
		"Compare":          {slices.Compare[S], twin.Compare[S]},
		"CompareFunc":      {slices.CompareFunc[S, S], twin.CompareFunc[S, S]},
		"Concat":           {slices.Concat[S], twin.Concat[S]},
		"Contains":         {slices.Contains[S], twin.Contains[S]},
		"ContainsFunc":     {slices.ContainsFunc[S], twin.ContainsFunc[S]},
		"Delete":           {slices.Delete[S], twin.Delete[S]},
		"DeleteFunc":       {slices.DeleteFunc[S], twin.DeleteFunc[S]},
		"Equal":            {slices.Equal[S], twin.Equal[S]},
		"EqualFunc":        {slices.EqualFunc[S, S], twin.EqualFunc[S, S]},
		"Grow":             {slices.Grow[S], twin.Grow[S]},
		"Index":            {slices.Index[S], twin.Index[S]},
		"IndexFunc":        {slices.IndexFunc[S], twin.IndexFunc[S]},
		"Insert":           {slices.Insert[S], twin.Insert[S]},
		"IsSorted":         {slices.IsSorted[S], twin.IsSorted[S]},
		"IsSortedFunc":     {slices.IsSortedFunc[S], twin.IsSortedFunc[S]},
		"Max":              {slices.Max[S], twin.Max[S]},
		"MaxFunc":          {slices.MaxFunc[S], twin.MaxFunc[S]},
		"Min":              {slices.Min[S], twin.Min[S]},
		"MinFunc":          {slices.MinFunc[S], twin.MinFunc[S]},
		"Repeat":           {slices.Repeat[S], twin.Repeat[S]},
		"Replace":          {slices.Replace[S], twin.Replace[S]},
		"Reverse":          {slices.Reverse[S], twin.Reverse[S]},
		"Sort":             {slices.Sort[S], twin.Sort[S]},
		"Sort celsius":     {sortAs[celsius](slices.Sort), sortAs[celsius](twin.Sort)},
		"Sort int":         {sortAs[int](slices.Sort), sortAs[int](twin.Sort)},
		"Sort int8":        {sortAs[int8](slices.Sort), sortAs[int8](twin.Sort)},
		"SortFunc":         {slices.SortFunc[S], twin.SortFunc[S]},
		"SortStableFunc":   {slices.SortStableFunc[S], twin.SortStableFunc[S]},
		"Sorted":           {slices.Sorted[E], twin.Sorted[E]},
		"SortedFunc":       {slices.SortedFunc[E], twin.SortedFunc[E]},
		"SortedStableFunc": {slices.SortedStableFunc[E], twin.SortedStableFunc[E]},
		"Values":           {slices.Values[S], twin.Values[S]},
	})
}

type celsius float64

func sortAs[E celsius | int | int8](sort func([]E)) func(floats) string {
	return func(s floats) string {
		converted := make([]E, len(s))
		for i, f := range s {
			converted[i] = E(f)
		}
		sort(converted)
		return fmt.Sprint(converted)
	}
}

// compare calls both functions of each pair with the same random arguments.
func compare(t *testing.T, pairs map[string]pair) {
	for name, p := range pairs {
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(400) {
				if got, want := observe(p.twin, seed), observe(p.real, seed); got != want {
					t.Fatalf("seed %d:\n got %s\nwant %s", seed, got, want)
				}
			}
		})
	}
}

// observe describes the results or the panic of a call, and what became of its arguments.
func observe(fn any, seed uint64) (text string) {
	in := inputs{Rand: rand.New(rand.NewPCG(seed, 0))}
	f := reflect.ValueOf(fn)
	var args []reflect.Value
	for param := range f.Type().Ins() {
		args = append(args, reflect.ValueOf(in.make(param)))
	}
	defer func() {
		if p := recover(); p != nil {
			text = fmt.Sprint("panic: ", p)
		}
	}()
	call := f.Call
	if f.Type().IsVariadic() {
		call = f.CallSlice
	}
	for _, result := range call(args) {
		text += describe(result.Interface(), in.IntN(12)) + " "
	}
	for _, arg := range args {
		if arg.Kind() != reflect.Func {
			text += describe(arg.Interface(), 0) + " "
		}
	}
	return text
}

// describe shows a slice up to its capacity, and at most limit elements of an iterator.
func describe(v any, limit int) string {
	text := ""
	more := func(element ...any) bool {
		text += fmt.Sprintln(element...)
		limit--
		return limit > 0
	}
	switch v := v.(type) {
	case []float64:
		return describe(floats(v), 0)
	case floats:
		return fmt.Sprint(v == nil, len(v), v[:cap(v)])
	case iter.Seq[float64]:
		v(func(f float64) bool { return more(f) })
	case iter.Seq[floats]:
		v(func(s floats) bool { return more(describe(s, 0)) })
	case iter.Seq2[int, float64]:
		v(func(i int, f float64) bool { return more(i, f) })
	default:
		return fmt.Sprintf("%#v", v)
	}
	return text
}

type inputs struct {
	*rand.Rand
	last floats
}

func (in *inputs) make(t reflect.Type) any {
	switch t {
	case reflect.TypeFor[int]():
		return in.IntN(9) - 1
	case reflect.TypeFor[float64]():
		return in.float()
	case reflect.TypeFor[floats]():
		return in.floats()
	case reflect.TypeFor[[]float64]():
		return []float64(in.floats())
	case reflect.TypeFor[[]floats]():
		return []floats{in.floats(), in.floats(), in.floats()}[:in.IntN(4)]
	case reflect.TypeFor[iter.Seq[float64]]():
		return slices.Values(in.floats())
	case reflect.TypeFor[iter.Seq2[int, float64]]():
		return slices.All(in.floats())
	case reflect.TypeFor[map[int]float64]():
		var m map[int]float64
		if in.IntN(5) > 0 {
			m = map[int]float64{}
			for range in.IntN(4) {
				m[in.IntN(3)] = float64(in.IntN(2))
			}
		}
		return m
	case reflect.TypeFor[func(float64) bool]():
		return func(f float64) bool { return f > 2 }
	case reflect.TypeFor[func(int, float64) bool]():
		return func(i int, f float64) bool { return float64(i) > f }
	case reflect.TypeFor[func(a, b float64) bool]():
		return func(a, b float64) bool { return a <= b }
	case reflect.TypeFor[func(a, b float64) int]():
		return func(a, b float64) int { return 3 * cmp.Compare(math.Floor(a), math.Floor(b)) }
	}
	panic("no input of type " + t.String())
}

func (in *inputs) float() float64 {
	if in.IntN(8) == 0 {
		return []float64{math.NaN(), 0, math.Copysign(0, -1)}[in.IntN(3)]
	}
	return float64(in.IntN(16)) / 4
}

func (in *inputs) floats() floats {
	size := in.IntN(12)
	switch in.IntN(10) {
	case 0:
		return nil
	case 1, 2: // overlaps the previous argument
		from := in.IntN(cap(in.last) + 1)
		return in.last[from : from+in.IntN(cap(in.last)-from+1)]
	case 3:
		return slices.Clone(in.last)
	case 4: // long enough for every phase of a sort
		size = in.IntN(200)
	}
	in.last = make(floats, size+in.IntN(2)*in.IntN(10))
	for i := range in.last {
		in.last[i] = in.float()
	}
	if in.IntN(4) == 0 {
		slices.Sort(in.last)
	}
	in.last = in.last[:size]
	return in.last
}
