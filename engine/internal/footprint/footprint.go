// Package footprint estimates how much heap memory values keep alive.
//
// It follows slices, strings, pointers, maps, interfaces and columns, and samples
// long sequences, so its cost is bounded. It does not see through funcs, the
// contents of channels or unsafe pointers.
package footprint

import (
	"math"
	"path"
	"reflect"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"github.com/runnel-go/runnel/engine/host"
	"github.com/runnel-go/runnel/engine/internal/column"
)

const (
	maxVisits = 200_000 // references followed for one value
	maxDepth  = 1000
	// A sequence longer than twice the sample size is sampled. The size falls with
	// each level of nesting, so that the product stays below maxVisits.
	topSampleSize, minSampleSize = 2048, 4
	mapLoadFactor                = 0.66 // the mean for Go's maps, which double at 7/8
)

// A Size is an estimate of the memory that a value refers to.
type Size struct {
	Bytes int64
	// Partial is set if the value is too deep or too intricate to be covered, so Bytes is a lower bound.
	Partial bool
}

// Exceeds reports whether the value may be larger than limit bytes.
func (s Size) Exceeds(limit int64) bool { return s.Partial || s.Bytes > limit }

// Measure returns the size of what value refers to. Nothing may write it meanwhile.
func Measure(value any) Size { return measure(value, true) }

// MeasureShared is [Measure] for a value whose maps other goroutines may be
// writing. Iterating those would end the process, so it uses only their lengths.
func MeasureShared(value any) Size { return measure(value, false) }

func measure(value any, iteratesMaps bool) (size Size) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if recover() != nil { // a goroutine of the user's changed the value meanwhile
			size = Size{Partial: true}
		}
	}()
	w := &walker{visited: map[unsafe.Pointer]bool{}, pointerTypes: map[reflect.Type]bool{}}
	bytes := w.measureValue(reflect.ValueOf(&value).Elem(), position{sampleSize: topSampleSize, iteratesMaps: iteratesMaps})
	return Size{int64(math.Round(bytes)), w.partial}
}

type walker struct {
	visited      map[unsafe.Pointer]bool
	pointerTypes map[reflect.Type]bool // memo of hasPointers
	partial      bool
}

// A position is the context of a value in the walk.
type position struct {
	depth, sampleSize int
	iteratesMaps      bool
}

// visit reports whether the allocation at address is yet to be counted.
func (w *walker) visit(address unsafe.Pointer, at position) bool {
	if address == nil || w.visited[address] {
		return false
	}
	if len(w.visited) >= maxVisits || at.depth >= maxDepth {
		w.partial = true
		return false
	}
	w.visited[address] = true
	return true
}

// measureValue returns the bytes that the addressable v refers to, without its own.
func (w *walker) measureValue(v reflect.Value, at position) float64 {
	t := v.Type()
	if !w.hasPointers(t) {
		return 0
	}
	v = reflect.NewAt(t, v.Addr().UnsafePointer()).Elem() // it may be an unexported field
	at.depth++
	switch t.Kind() {
	case reflect.String:
		if w.visit(unsafe.Pointer(unsafe.StringData(v.String())), at) {
			return float64(v.Len())
		}
	case reflect.Slice:
		if v.Cap() > 0 && w.visit(v.UnsafePointer(), at) {
			return float64(v.Cap())*float64(t.Elem().Size()) + w.measureElements(v, at)
		}
	case reflect.Array:
		return w.measureElements(v, at)
	case reflect.Pointer:
		if isData(t.Elem()) && w.visit(v.UnsafePointer(), at) {
			return float64(t.Elem().Size()) + w.measureValue(v.Elem(), at)
		}
	case reflect.Interface:
		if !v.IsNil() {
			return w.measureBoxed(v.Elem(), at)
		}
	case reflect.Chan:
		return float64(v.Cap()) * float64(t.Elem().Size())
	case reflect.Map:
		if w.visit(v.UnsafePointer(), at) {
			return w.measureMap(v, at)
		}
	case reflect.Struct:
		return w.measureStruct(v, at)
	}
	return 0
}

func (w *walker) measureBoxed(v reflect.Value, at position) float64 {
	bytes := w.measureCopy(v, at)
	if v.Type().Size() > unsafe.Sizeof(uintptr(0)) || !w.hasPointers(v.Type()) {
		bytes += float64(v.Type().Size())
	}
	return bytes
}

// measureCopy is measureValue for a v that is not addressable.
func (w *walker) measureCopy(v reflect.Value, at position) float64 {
	if !w.hasPointers(v.Type()) {
		return 0
	}
	copied := reflect.New(v.Type()).Elem()
	copied.Set(v)
	return w.measureValue(copied, at)
}

func (w *walker) measureStruct(v reflect.Value, at position) (bytes float64) {
	switch special := v.Addr().Interface().(type) {
	case *column.Column:
		if special.Cap() == 0 {
			return 0
		}
		return w.measureCopy(special.Slice(0, special.Cap()), at)
	case *column.Cells:
		if special.Elem == nil {
			return 0
		}
		return w.measureCopy(special.Storage(), at)
	case *reflect.Value:
		if !special.IsValid() || !special.CanInterface() {
			return 0
		}
		if special.CanAddr() {
			return float64(special.Type().Size()) + w.measureValue(*special, at)
		}
		return w.measureCopy(*special, at)
	}
	for i := range v.NumField() {
		fieldType := v.Field(i).Type()
		if fieldType == reflect.TypeFor[sync.Mutex]() || fieldType == reflect.TypeFor[sync.RWMutex]() {
			at.iteratesMaps = false // it is meant to be shared
		}
	}
	for i := range v.NumField() {
		bytes += w.measureValue(v.Field(i), at)
	}
	return bytes
}

func (w *walker) measureElements(sequence reflect.Value, at position) float64 {
	if !w.hasPointers(sequence.Type().Elem()) {
		return 0
	}
	length := sequence.Len()
	return measureSample(length, at, func(i, count int, inner position) float64 {
		if count < length {
			// One element, at a pseudo-random offset, from each of count strata: the even ones first, then the odd ones.
			stratum := 2*i%count + 2*i/count
			i = int(int64(stratum)*int64(length)/int64(count)) + int(uint32(i)*2654435761>>8)%(length/count)
		}
		return w.measureValue(sequence.Index(i), inner)
	})
}

func (w *walker) measureMap(m reflect.Value, at position) float64 {
	t, length := m.Type(), m.Len()
	slots := float64(length) * float64(t.Key().Size()+t.Elem().Size()+1) / mapLoadFactor
	if !at.iteratesMaps || !w.hasPointers(t.Key()) && !w.hasPointers(t.Elem()) {
		return slots
	}
	entries := m.MapRange()
	return slots + measureSample(length, at, func(_, _ int, inner position) float64 {
		if !entries.Next() {
			return 0
		}
		return w.measureCopy(entries.Key(), inner) + w.measureCopy(entries.Value(), inner)
	})
}

// measureSample estimates the total of length elements from count draws. Only the
// second half of a sample is extrapolated: the first has by then visited what
// many elements share, which would otherwise be multiplied.
func measureSample(length int, at position, draw func(i, count int, inner position) float64) float64 {
	count := min(length, 2*at.sampleSize)
	inner := at
	inner.sampleSize = max(minSampleSize, at.sampleSize/max(1, count/4))
	var halves [2]float64
	for i := range count {
		halves[2*i/count] += draw(i, count, inner)
	}
	if count == length {
		return halves[0] + halves[1]
	}
	return halves[0] + halves[1]*float64(length-count/2)/float64(count/2)
}

func (w *walker) hasPointers(t reflect.Type) bool {
	switch kind := t.Kind(); {
	case kind <= reflect.Complex128:
		return false
	case kind == reflect.Array:
		return w.hasPointers(t.Elem())
	case kind != reflect.Struct:
		return true
	}
	found, known := w.pointerTypes[t]
	if !known {
		for field := range t.Fields() {
			found = found || w.hasPointers(field.Type)
		}
		w.pointerTypes[t] = found
	}
	return found
}

// isData reports whether a pointer to t stays within a value's data, rather than
// leading into the runtime, a connection or a job, which other goroutines may be changing.
func isData(t reflect.Type) bool {
	pkg, inModule := strings.CutPrefix(t.PkgPath(), path.Dir(host.EnginePath)+"/")
	if !inModule {
		root, _, _ := strings.Cut(pkg, "/")
		return slices.Contains([]string{"", "main", "bufio", "bytes", "container", "encoding", "image", "math", "strings"}, root)
	}
	switch strings.TrimPrefix(pkg, "engine/internal/") {
	case "checkpoint", "codec", "flow", "job", "plan", "remote", "sink", "source", "tape", "udf":
		return false
	}
	return pkg == "display" || strings.HasPrefix(pkg, "engine/internal/") && t != reflect.TypeFor[column.Type]()
}
