package codec

import (
	"cmp"
	"encoding/binary"
	"errors"
	"math"
	"math/bits"
	"reflect"
	"time"
	"unsafe"

	"github.com/runnel-go/runnel/engine/internal/column"
)

// ErrMalformed is the failure to read bytes that no [Writer] wrote that way.
var ErrMalformed = errors.New("the saved data is truncated or invalid")

// A Reader reads what one [Writer] wrote, by the methods of the same names.
// After a failure it gives zeros. What it returns shares no memory with its bytes.
type Reader struct {
	codec *Codec
	data  []byte
	err   error
	types []*Form

	migrator   *Migrator     // nil if no type has changed
	source     *extentReader // nil if data is all there is
	unbuffered int64         // how many bytes of source follow data

	// The value in hand.
	linked bool
	blocks []readBlock
	placed []readBlock // where its blocks belong, if it is being read for the second time
}

// A readBlock is a block that a reader has allocated.
type readBlock struct {
	block
	key *Form // of a map
}

// NewReader returns a reader of data.
func (c *Codec) NewReader(data []byte) *Reader { return &Reader{codec: c, data: data} }

// Reset makes r a new reader of data.
func (r *Reader) Reset(data []byte) { r.data, r.err, r.types = data, nil, r.types[:0] }

// Err returns the first failure.
func (r *Reader) Err() error { return r.err }

// Fail notes a failure, unless err is nil.
func (r *Reader) Fail(err error) {
	if r.err = cmp.Or(r.err, err); r.err != nil {
		r.data, r.unbuffered = nil, 0
	}
}

// More reports whether there is anything left to read.
func (r *Reader) More() bool { return r.getRemaining() > 0 }

func (r *Reader) take(n int) []byte {
	if n > len(r.data) && (int64(n) > r.getRemaining() || !r.fillBuffer(n)) {
		r.Fail(ErrMalformed)
		return nil
	}
	taken := r.data[:n]
	r.data = r.data[n:]
	return taken
}

// Uint reads a number.
func (r *Reader) Uint() uint64 {
	n, size := binary.Uvarint(r.data)
	if size == 0 && r.fillBuffer(binary.MaxVarintLen64+1) {
		return r.Uint()
	}
	if size <= 0 {
		r.Fail(ErrMalformed)
		return 0
	}
	r.data = r.data[size:]
	return n
}

// Int reads a signed number.
func (r *Reader) Int() int64 {
	n := r.Uint()
	return int64(n>>1) ^ -int64(n&1)
}

// Len reads how many things follow.
func (r *Reader) Len() int { return r.bounded(r.Uint(), 1) }

// bounded checks a count of values, each written in at least so many bytes, before memory is spent on it.
func (r *Reader) bounded(n uint64, least uintptr) int {
	if high, low := bits.Mul64(n, uint64(least)); n > math.MaxInt || high > 0 || low > uint64(r.getRemaining()) {
		r.Fail(ErrMalformed)
		return 0
	}
	return int(n)
}

// maxUnwritten bounds a count of values that take memory but no bytes, as nil funcs do.
const maxUnwritten = 1 << 20

// count is bounded for values of the form f.
func (r *Reader) count(n uint64, f *Form) int {
	if n > maxUnwritten && f.Size > 0 {
		return r.bounded(n, max(f.least, 1))
	}
	return r.bounded(n, f.least)
}

// Bool reads a bool.
func (r *Reader) Bool() bool { return r.Uint() != 0 }

// String reads a string.
func (r *Reader) String() string {
	if data := r.data; len(data) > 0 && data[0] < 0x80 && int(data[0]) < len(data) { // a one-byte length, and all of it buffered
		end := 1 + int(data[0])
		r.data = data[end:]
		return string(data[1:end])
	}
	return string(r.take(r.Len()))
}

// Column replaces the first n values of a column, for which it makes room.
func (r *Reader) Column(values *column.Column, n int) {
	f := r.resolve(For(values.Type.Reflect))
	if n = r.count(uint64(n), f); n == 0 {
		return
	}
	if values.Reserve(n); f.isRaw {
		r.memory(values.At(0), uintptr(n)*f.Size)
		return
	}
	for i := range n {
		r.ValueAs(f, values.At(i))
	}
}

// Get replaces *v.
func Get[T any](r *Reader, v *T) { r.Value(For(reflect.TypeFor[T]()), unsafe.Pointer(v)) }

// Value replaces the value at p. It follows what [Migrator.Register] was told about the type of f.
func (r *Reader) Value(f *Form, p column.Pointer) { r.ValueAs(r.resolve(f), p) }

func (r *Reader) resolve(f *Form) *Form {
	if r.migrator == nil {
		return f
	}
	return cmp.Or(r.migrator.forms[f.getDescription()], f)
}

// ValueAs is Value with exactly the form f.
func (r *Reader) ValueAs(f *Form, p column.Pointer) {
	if r.linked = f.linked; !f.linked {
		r.steps(f, p, 0)
		return
	}
	start, remaining, types := r.data, r.getRemaining(), len(r.types)
	// Blocks that lie inside others can only be placed once those others exist.
	if r.graph(f, p) && r.err == nil {
		r.rewind(start, remaining)
		r.types, r.placed, r.blocks = r.types[:types], r.blocks, nil
		r.graph(f, p)
	}
	clear(r.blocks)
	r.blocks, r.placed = r.blocks[:0], nil
}

// graph reads a value with its blocks, and reports whether any of them has moved into another.
func (r *Reader) graph(f *Form, p unsafe.Pointer) (moved bool) {
	r.blocks = append(r.blocks, readBlock{block: block{p, f, 1, asPointer}})
	for i := 0; i < len(r.blocks); i++ {
		if b := r.blocks[i]; b.way == asPointer {
			r.steps(b.elem, b.at, 0)
		}
	}
	for inner := r.Uint(); inner != 0; inner = r.Uint() {
		outer, offset := r.Uint(), r.Uint()
		if max(inner, outer) >= uint64(len(r.blocks)) || offset > math.MaxInt || r.blocks[inner].way == asMap {
			r.Fail(ErrMalformed)
			break
		}
		// A block inside a field that has been removed keeps its own memory.
		around := r.blocks[outer]
		current, found := region{form: around.elem, count: around.count}.locate(uintptr(offset), r.blocks[inner].block)
		if found && r.blocks[inner].size() > 0 {
			r.blocks[inner].at, moved = unsafe.Add(around.at, current), true
		}
	}
	return moved
}

// refer reads a reference, and reports whether the contents of its block are yet to be read.
func (r *Reader) refer(s *step, p unsafe.Pointer) (b readBlock, unread bool) {
	b.elem, b.way = s.elem(), s.way
	if s.way == asMap {
		b.key = s.key()
	}
	switch n := r.Uint(); {
	case n == absent:
		return b, false
	case n >= earlier:
		return r.findBlock(s, n-earlier), false
	}
	switch s.way {
	case asMap:
		b.at = reflect.MakeMap(s.typ).UnsafePointer()
	case asSlice:
		b.count = r.count(r.Uint(), b.elem)
		b.at = reflect.MakeSlice(s.typ, b.count, b.count).UnsafePointer()
	default:
		if r.bounded(1, b.elem.least) == 0 {
			return b, false
		}
		b.count, b.at = 1, reflect.New(b.elem.Reflect).UnsafePointer()
	}
	if s.refill && *(*unsafe.Pointer)(p) != nil && (s.way != asSlice || (*sliceHeader)(p).len == b.count) {
		if b.at = *(*unsafe.Pointer)(p); s.way == asMap {
			reflect.NewAt(s.typ, p).Elem().Clear()
		}
	}
	if r.placed != nil && s.way != asMap {
		b.at = r.placed[len(r.blocks)].at
	}
	if r.linked {
		r.blocks = append(r.blocks, b)
	}
	return b, true
}

var errSharedWithRemoved = errors.New("a field shares a pointer, slice or map with a field that has been removed; keep that field")

// findBlock returns the earlier block that the reference of step s leads to, or a nil one.
func (r *Reader) findBlock(s *step, number uint64) readBlock {
	if number >= uint64(len(r.blocks)) || r.blocks[number].way != s.way {
		r.Fail(ErrMalformed)
		return readBlock{}
	}
	switch b := r.blocks[number]; {
	case s.isSkipped:
	case b.elem.isSkipped:
		r.Fail(errSharedWithRemoved)
	case b.elem.hasLayoutOf(s.elem()) && (s.way != asMap || b.key.hasLayoutOf(s.key())):
		return b
	default:
		r.Fail(ErrMalformed)
	}
	return readBlock{}
}

func (r *Reader) memory(p unsafe.Pointer, size uintptr) {
	into := unsafe.Slice((*byte)(p), size)
	if len(into) <= len(r.data)+chunkSize || int64(len(into)) > r.getRemaining() {
		copy(into, r.take(len(into)))
		return
	}
	buffered := copy(into, r.take(len(r.data)))
	r.readUnbuffered(into[buffered:])
}

func (r *Reader) widenInteger(s *step, p unsafe.Pointer) {
	var saved uint64
	r.memory(unsafe.Pointer(&saved), s.size)
	n, into := loadInteger(unsafe.Pointer(&saved), s.size, s.isSigned), reflect.NewAt(s.typ, p).Elem()
	if into.CanInt() {
		into.SetInt(int64(n))
	} else {
		into.SetUint(n)
	}
}

func (r *Reader) steps(f *Form, base unsafe.Pointer, depth int) {
	if depth > maxDepth {
		r.Fail(ErrMalformed)
		return
	}
	for i := range f.steps {
		s := &f.steps[i]
		switch p := unsafe.Add(base, s.offset); s.way {
		case asBytes:
			if data := r.data; s.size <= uintptr(len(data)) {
				r.data = data[copy(unsafe.Slice((*byte)(p), s.size), data):]
			} else {
				r.memory(p, s.size)
			}
		case asString:
			*(*string)(p) = r.String()
		case asArray:
			r.elements(s.elem(), p, s.count, depth)
		case asSlice:
			b, unread := r.refer(s, p)
			if *(*sliceHeader)(p) = (sliceHeader{b.at, b.count, b.count}); unread {
				r.elements(b.elem, b.at, b.count, depth+1)
			}
		case asMap:
			r.mapping(s, p, depth+1)
		case asInterface:
			r.dynamic(s, reflect.NewAt(s.typ, p).Elem(), depth+1)
		case asTime:
			*(*time.Time)(p) = r.time()
		case asMarshalled:
			v := reflect.NewAt(s.typ, p)
			v.Elem().SetZero()
			r.Fail(s.marshaller.read(v.Interface(), r.take(r.Len())))
		case asWidened:
			r.widenInteger(s, p)
		case asPadding:
			r.take(int(s.size))
		case asZero:
			reflect.NewAt(s.typ, p).Elem().SetZero()
		case asTemporary:
			r.steps(s.elem(), reflect.New(s.elem().Reflect).UnsafePointer(), depth)
		default:
			*(*unsafe.Pointer)(p) = r.pointer(s, p)
		}
	}
}

func (r *Reader) pointer(s *step, p unsafe.Pointer) unsafe.Pointer {
	switch {
	case r.codec.isKept(s):
		return r.kept().(unsafe.Pointer)
	case s.way == asPointer:
		b, _ := r.refer(s, p)
		return b.at
	case s.way == asZone && r.Bool():
		return unsafe.Pointer(r.zone())
	}
	return nil
}

func (r *Reader) elements(elem *Form, p unsafe.Pointer, n, depth int) {
	if elem.isRaw {
		r.memory(p, uintptr(n)*elem.Size)
		return
	}
	if elem.Size == 0 && elem.least == 0 {
		return
	}
	for i := uintptr(0); i < uintptr(n) && r.err == nil; i++ {
		r.steps(elem, unsafe.Add(p, i*elem.Size), depth)
	}
}

func (r *Reader) mapping(s *step, p unsafe.Pointer, depth int) {
	b, unread := r.refer(s, p)
	if *(*unsafe.Pointer)(p) = b.at; !unread {
		return
	}
	m, keys := reflect.NewAt(s.typ, p).Elem(), s.key()
	key, elem := reflect.New(keys.Reflect), reflect.New(b.elem.Reflect)
	n := r.bounded(r.Uint(), keys.least+b.elem.least)
	for range n {
		r.steps(keys, key.UnsafePointer(), depth)
		r.steps(b.elem, elem.UnsafePointer(), depth)
		if r.err != nil || keys.least == 0 && n > 1 && !r.codec.local || keys.linked && !key.Elem().Comparable() {
			r.Fail(ErrMalformed)
			return
		}
		m.SetMapIndex(key.Elem(), elem.Elem())
	}
}

func (r *Reader) dynamic(s *step, into reflect.Value, depth int) {
	if into.SetZero(); !r.Bool() {
		return
	}
	var f *Form
	if r.codec.local {
		kept, isForm := r.kept(), false
		if f, isForm = kept.(*Form); !isForm {
			into.Set(reflect.ValueOf(kept))
			return
		}
	} else if number := r.Uint(); number == 0 {
		f = r.readDynamicType()
		r.types = append(r.types, f)
	} else if number <= uint64(len(r.types)) {
		f = r.types[number-1]
	}
	if f == nil || r.bounded(1, f.least) == 0 {
		r.Fail(ErrMalformed)
		return
	}
	if f.missing != nil && !s.isSkipped {
		r.Fail(f.missing)
		return
	}
	if !f.Reflect.AssignableTo(into.Type()) {
		r.Fail(errors.New("an interface held a " + spell(f.Reflect) + ", which no longer implements " + spell(into.Type())))
		return
	}
	held := reflect.New(f.Reflect)
	r.steps(f, held.UnsafePointer(), depth)
	into.Set(held.Elem())
}
