package rt

import (
	"fmt"
	"reflect"
	"unsafe"

	"github.com/runnel-go/runnel/interp/internal/abi"
)

// The interpreter's operations on slices, arrays and strings. Bounds are checked
// on a stand-in of the same length, so that errors read as compiled code's do.

// Element returns the address of an array's element.
func Element(array unsafe.Pointer, length, size, index int) unsafe.Pointer {
	IndexOutOfRange(index, length)
	return unsafe.Add(array, index*size)
}

// Reslice returns s[low:high], or s[low:high:limit] if full is set.
func Reslice(s abi.Slice, size, low, high, limit int, full bool) abi.Slice {
	bounds := make([]struct{}, s.Len, s.Cap)
	if full {
		bounds = bounds[low:high:limit]
	} else {
		bounds = bounds[low:high]
	}
	if cap(bounds) > 0 { // never point past the array
		s.Data = unsafe.Add(s.Data, low*size)
	}
	return abi.Slice{Data: s.Data, Len: len(bounds), Cap: cap(bounds)}
}

// SliceArray is Reslice for an array.
func SliceArray(array unsafe.Pointer, length, size, low, high, limit int, full bool) abi.Slice {
	if full && limit > length {
		RuntimeError(fmt.Sprintf("slice bounds out of range [::%d] with length %d", limit, length))
	} else if !full && high > length {
		RuntimeError(fmt.Sprintf("slice bounds out of range [:%d] with length %d", high, length))
	}
	return Reslice(abi.Slice{Data: array, Len: length, Cap: length}, size, low, high, limit, full)
}

// Substring returns s[low:high].
func Substring(s string, low, high int) string { return s[low:high] }

// MaxBytes bounds one allocation. A request that the system refuses ends the process.
const MaxBytes = 1 << 36

// MakeSlice is the built-in make.
func MakeSlice(elem *abi.Type, length, capacity int) abi.Slice {
	const impossible = 1 << 48 // beyond this, make panics by itself
	if size := float64(capacity) * float64(elem.Size); size > MaxBytes && size <= impossible {
		Current().Fail(fmt.Errorf("a slice of %.0f GiB is over the limit of %d GiB", size/(1<<30), MaxBytes>>30))
	}
	if 0 <= length && length <= capacity {
		Reserve(capacity, int(elem.Size))
	}
	return abi.Slice{Data: abi.MakeSlice(elem, length, capacity), Len: length, Cap: capacity}
}

// Append is the built-in append.
func Append(elem *abi.Type, s, more abi.Slice) abi.Slice {
	if more.Len == 0 {
		return s
	}
	end := s.Len
	if s.Len += more.Len; uint(s.Len) > uint(s.Cap) { // a length that overflows panics in there
		ReserveGrowth(s.Len, int(elem.Size))
		s = abi.GrowSlice(s.Data, s.Len, s.Cap, more.Len, elem)
	}
	abi.Copy(elem, abi.Slice{Data: unsafe.Add(s.Data, uintptr(end)*elem.Size), Len: more.Len}, more)
	return s
}

// AppendArray appends the elements of an array.
func AppendArray(elem *abi.Type, s abi.Slice, array unsafe.Pointer, length int) abi.Slice {
	return Append(elem, s, abi.Slice{Data: array, Len: length})
}

// Bytes returns the bytes of s, to be read only.
func Bytes(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }

// Clear is the built-in clear.
func Clear(elem *abi.Type, s abi.Slice) {
	reflect.SliceAt(elem.Reflect(), s.Data, s.Len).Clear()
}

// ArrayPointer converts s to a pointer to an array.
func ArrayPointer(s abi.Slice, length int) unsafe.Pointer {
	if s.Len < length {
		RuntimeError(fmt.Sprintf("cannot convert slice with length %d to array or pointer to array with length %d", s.Len, length))
	}
	return s.Data
}
