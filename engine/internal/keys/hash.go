// Package keys hashes keys and turns them into slots of flat state tables.
//
// The hash depends on a key's value alone, so it is the same in every process
// and decides the key's group for good. The package reads keys through unsafe
// pointers and never writes through them.
package keys

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"
	"reflect"
	"sync"
	"time"
	"unsafe"

	"github.com/runnel-go/runnel/engine/internal/column"
)

// Groups is the number of key groups, and so the highest parallelism.
const Groups = 128

// Group returns the key group of a hash.
func Group(hash uint64) int { return int(hash >> 57) }

// Subtask returns which of n subtasks owns a key group.
func Subtask(group, n int) int { return group * n / Groups }

// A Hasher hashes and compares the keys of one type.
type Hasher struct {
	leaves []leaf
}

// A leaf is a part of a key that has no parts of its own.
type leaf struct {
	offset uintptr
	class  class
	typ    reflect.Type
	size   uintptr
}

type class uint8

const (
	integer class = iota
	float
	text
	instant
	dynamic
)

var hashers sync.Map // reflect.Type → *Hasher

// HasherFor returns the Hasher for t, or says which part of t is no fit key.
func HasherFor(t reflect.Type) (*Hasher, error) {
	if known, ok := hashers.Load(t); ok {
		return known.(*Hasher), nil
	}
	h := new(Hasher)
	if err := h.add(t, 0, "it"); err != nil {
		return nil, err
	}
	hashers.Store(t, h)
	return h, nil
}

func (h *Hasher) add(t reflect.Type, offset uintptr, path string) error {
	l := leaf{offset: offset, typ: t, size: t.Size()}
	switch kind := t.Kind(); {
	case kind >= reflect.Bool && kind <= reflect.Uintptr:
		l.class = integer
	case kind == reflect.Float32 || kind == reflect.Float64:
		l.class = float
	case kind == reflect.Complex64 || kind == reflect.Complex128:
		l.class, l.size = float, l.size/2
		h.leaves = append(h.leaves, l)
		l.offset += l.size
	case kind == reflect.String:
		l.class = text
	case kind == reflect.Interface:
		l.class = dynamic
	case t == reflect.TypeFor[time.Time]():
		l.class = instant
	case kind == reflect.Struct:
		for i := range t.NumField() {
			if f := t.Field(i); f.Name != "_" {
				if err := h.add(f.Type, offset+f.Offset, "its field "+f.Name); err != nil {
					return err
				}
			}
		}
		return nil
	case kind == reflect.Array:
		for i := range uintptr(t.Len()) {
			if err := h.add(t.Elem(), offset+i*t.Elem().Size(), "an element of "+path); err != nil {
				return err
			}
		}
		return nil
	case kind == reflect.Pointer:
		return fmt.Errorf("%s is a pointer, which is compared by address", path)
	default:
		return fmt.Errorf("%s is a %s", path, kind)
	}
	h.leaves = append(h.leaves, l)
	return nil
}

// exact reports whether equal hashes imply equal keys. They do for a single
// number, because scramble is a bijection.
func (h *Hasher) exact() bool {
	return len(h.leaves) == 0 || len(h.leaves) == 1 && h.leaves[0].class <= float
}

func (h *Hasher) only(c class, keys column.Column) bool {
	return len(h.leaves) == 1 && h.leaves[0].class == c && h.leaves[0].size == keys.Type.Size
}

// Hash fills hashes from the first keys. It fails only for an interface that
// holds an unfit key.
func (h *Hasher) Hash(hashes []uint64, keys column.Column) error {
	switch {
	case h.only(integer, keys) && keys.Type.Size == 8:
		for i, k := range column.As[uint64](keys, len(hashes)) {
			hashes[i] = scramble(k)
		}
	case h.only(text, keys):
		for i, k := range column.As[string](keys, len(hashes)) {
			hashes[i] = scramble(hashText(k))
		}
	default:
		clear(hashes)
		for k := range h.leaves {
			if err := h.leaves[k].mix(hashes, keys); err != nil {
				return err
			}
		}
	}
	return nil
}

// mix works one leaf into each of the hashes.
func (l *leaf) mix(hashes []uint64, keys column.Column) error {
	switch {
	case l.class == integer && l.size == 8:
		for i, sum := range hashes {
			hashes[i] = scramble(sum ^ *(*uint64)(unsafe.Add(keys.At(i), l.offset)))
		}
	case l.class == text:
		for i, sum := range hashes {
			hashes[i] = scramble(sum ^ hashText(*(*string)(unsafe.Add(keys.At(i), l.offset))))
		}
	default:
		for i, sum := range hashes {
			word, err := l.word(keys.At(i))
			if hashes[i] = scramble(sum ^ word); err != nil {
				return err
			}
		}
	}
	return nil
}

func (h *Hasher) hash(key unsafe.Pointer) (sum uint64, err error) {
	for i := 0; i < len(h.leaves) && err == nil; i++ {
		var word uint64
		word, err = h.leaves[i].word(key)
		sum = scramble(sum ^ word)
	}
	return sum, err
}

// word returns what l adds to a key's hash.
func (l *leaf) word(key unsafe.Pointer) (uint64, error) {
	p := unsafe.Add(key, l.offset)
	switch l.class {
	case text:
		return hashText(*(*string)(p)), nil
	case instant:
		t := (*time.Time)(p)
		return uint64(t.Unix())*1e9 + uint64(t.Nanosecond()), nil
	case dynamic:
		return l.hashDynamic(key)
	}
	return l.number(p), nil
}

func (h *Hasher) equal(a, b unsafe.Pointer) bool {
	for i := range h.leaves {
		if !h.leaves[i].equal(a, b) {
			return false
		}
	}
	return true
}

// confirm replaces by -1 each slot whose key in kept is not the one at its position in keys.
func (h *Hasher) confirm(slots []int32, kept, keys column.Column, positions []int32) {
	kept.Warm(slots)
	for k := range h.leaves {
		l := &h.leaves[k]
		isWord := l.class == integer && l.size == 8
		for i, slot := range slots {
			if slot < 0 {
				continue
			}
			a, b := kept.At(int(slot)), keys.At(int(positions[i]))
			if isWord && *(*uint64)(unsafe.Add(a, l.offset)) != *(*uint64)(unsafe.Add(b, l.offset)) || !isWord && !l.equal(a, b) {
				slots[i] = -1
			}
		}
	}
}

// equal compares l in two keys.
func (l *leaf) equal(a, b unsafe.Pointer) bool {
	p, q := unsafe.Add(a, l.offset), unsafe.Add(b, l.offset)
	switch l.class {
	case text:
		return *(*string)(p) == *(*string)(q)
	case instant:
		return (*time.Time)(p).Equal(*(*time.Time)(q))
	case dynamic:
		return l.equalDynamic(a, b)
	}
	return l.number(p) == l.number(q)
}

// number returns the bits of a number. All NaNs are one key, as are 0 and -0.
func (l *leaf) number(p unsafe.Pointer) uint64 {
	if l.class == float {
		var f float64
		if l.size == 4 {
			f = float64(*(*float32)(p))
		} else {
			f = *(*float64)(p)
		}
		switch {
		case f == 0:
			return 0
		case math.IsNaN(f):
			return math.MaxUint64
		}
		return math.Float64bits(f)
	}
	switch l.size {
	case 1:
		return uint64(*(*uint8)(p))
	case 2:
		return uint64(*(*uint16)(p))
	case 4:
		return uint64(*(*uint32)(p))
	}
	return *(*uint64)(p)
}

const (
	oddA = 0x9e3779b97f4a7c15
	oddB = 0xd6e8feb86659fd93
)

func scramble(x uint64) uint64 {
	x = (x + oddB) * oddA
	x = (x ^ x>>32) * oddB
	return x ^ x>>32
}

// hashText gives different strings of one length, up to 8 bytes, different hashes.
func hashText(s string) uint64 {
	b := unsafe.Slice(unsafe.StringData(s), len(s))
	sum := uint64(len(b)) * oddA
	for ; len(b) > 8; b = b[8:] {
		hi, lo := bits.Mul64(sum^binary.LittleEndian.Uint64(b), oddB)
		sum = hi ^ lo
	}
	switch n := len(b); {
	case n >= 4:
		sum ^= uint64(binary.LittleEndian.Uint32(b)) | uint64(binary.LittleEndian.Uint32(b[n-4:]))<<32
	case n > 0:
		sum ^= uint64(b[0]) | uint64(b[n/2])<<8 | uint64(b[n-1])<<16
	}
	return sum
}
