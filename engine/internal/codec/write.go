package codec

import (
	"cmp"
	"encoding/binary"
	"errors"
	"reflect"
	"slices"
	"time"
	"unsafe"

	"github.com/runnel-go/runnel/engine/internal/column"
)

// A Writer appends to Data. After a failure, what it writes means nothing.
type Writer struct {
	Data []byte
	// Referenced estimates the memory that the values written so far refer to.
	Referenced int64

	codec *Codec
	err   error
	types map[reflect.Type]uint64 // those in interfaces so far, numbered from 1

	out       ChunkWriter // nil if all output stays in Data
	flushSize int
	extents   []Extent

	// The value in hand.
	root    *Form
	blocks  []block
	numbers map[block]int // of the blocks, once they are too many to search
}

// A block is a stretch of memory that a value is or refers to.
type block struct {
	at    unsafe.Pointer
	elem  *Form
	count int
	way   way
}

func (b block) size() uintptr { return uintptr(b.count) * b.elem.Size }

const (
	maxDepth    = 10_000
	maxSearched = 16
)

var errTooDeep = errors.New("a value has slices, maps or interfaces nested more than 10,000 deep")

// NewWriter returns an empty writer.
func (c *Codec) NewWriter() *Writer { return &Writer{codec: c, flushSize: neverFlush} }

// Reset starts bytes that a new [Reader] can read, in the memory of the old ones.
func (w *Writer) Reset() {
	w.Data, w.Referenced, w.err = w.Data[:0], 0, nil
	clear(w.types)
}

// Err returns the first failure.
func (w *Writer) Err() error { return w.err }

// Fail notes a failure.
func (w *Writer) Fail(err error) { w.err = cmp.Or(w.err, err) }

// Uint writes a number, in fewer bytes if it is small.
func (w *Writer) Uint(n uint64) { w.Data = binary.AppendUvarint(w.Data, n) }

// Int is Uint for signed numbers.
func (w *Writer) Int(n int64) { w.Data = binary.AppendVarint(w.Data, n) }

// Len writes how many things follow, each of which must take at least a byte.
func (w *Writer) Len(n int) { w.Uint(uint64(n)) }

// Bool writes b and returns it.
func (w *Writer) Bool(b bool) bool {
	if w.Data = append(w.Data, 0); b {
		w.Data[len(w.Data)-1] = 1
	}
	return b
}

// String writes s with its length.
func (w *Writer) String(s string) {
	w.Len(len(s))
	w.writeBytes(unsafe.Slice(unsafe.StringData(s), len(s)))
}

// Column writes the first n values of a column, but not n.
func (w *Writer) Column(values column.Column, n int) {
	if n == 0 {
		return
	}
	f := For(values.Type.Reflect)
	if f.Flat() {
		w.memory(values.At(0), uintptr(n)*f.Size)
		return
	}
	for i := range n {
		w.Value(f, values.At(i))
	}
}

// Put writes *v.
func Put[T any](w *Writer, v *T) { w.Value(For(reflect.TypeFor[T]()), unsafe.Pointer(v)) }

// Value writes the value at p.
func (w *Writer) Value(f *Form, p column.Pointer) {
	if w.root = f; !f.linked {
		w.steps(f, p, 0)
		return
	}
	// What pointers lead to is queued, so that a long chain needs no deep stack.
	w.blocks, w.numbers = append(w.blocks, block{p, f, 1, asPointer}), nil
	for i := 0; i < len(w.blocks); i++ {
		if b := w.blocks[i]; b.way == asPointer {
			w.steps(b.elem, b.at, 0)
		}
	}
	w.overlaps()
	clear(w.blocks)
	w.blocks = w.blocks[:0]
}

// overlaps ends a value with a list of the blocks that lie inside others, as
// when a pointer leads to a field or to an element of a slice.
func (w *Writer) overlaps() {
	var room [maxSearched]int
	order := room[:0]
	for i, b := range w.blocks {
		if b.way != asMap && b.size() > 0 {
			order = append(order, i)
		}
	}
	slices.SortFunc(order, func(i, j int) int {
		a, b := w.blocks[i], w.blocks[j]
		return cmp.Or(cmp.Compare(uintptr(a.at), uintptr(b.at)), cmp.Compare(b.size(), a.size()), i-j)
	})
	for k, outer := 1, 0; k < len(order); k++ {
		in, around := w.blocks[order[k]], w.blocks[order[outer]]
		if offset := uintptr(in.at) - uintptr(around.at); offset+in.size() > around.size() {
			outer = k
		} else if order[k] != 0 { // the value itself stays where its reader puts it
			w.Len(order[k])
			w.Len(order[outer])
			w.Uint(uint64(offset))
		}
	}
	w.Uint(0)
}

// A reference is written as one of these, or as earlier plus the number of a block.
const (
	absent = iota
	fresh
	earlier
)

// refer writes a reference to b, and reports whether b's contents are yet to be written.
func (w *Writer) refer(b block) bool {
	if b.at == nil {
		w.Uint(absent)
		return false
	}
	if w.root.linked {
		number, known := w.numbers[b]
		if w.numbers == nil {
			number = slices.Index(w.blocks, b)
			known = number >= 0
		}
		if known {
			w.Len(earlier + number)
			return false
		}
		w.enlist(b)
	}
	w.Uint(fresh)
	w.Referenced += int64(b.size())
	return true
}

func (w *Writer) enlist(b block) {
	if w.blocks = append(w.blocks, b); w.numbers != nil {
		w.numbers[b] = len(w.blocks) - 1
	} else if len(w.blocks) > maxSearched {
		w.numbers = map[block]int{}
		for i, b := range w.blocks {
			w.numbers[b] = i
		}
	}
}

func (w *Writer) memory(p unsafe.Pointer, size uintptr) {
	w.writeBytes(unsafe.Slice((*byte)(p), size))
}

type sliceHeader struct {
	data     unsafe.Pointer
	len, cap int
}

func (w *Writer) steps(f *Form, base unsafe.Pointer, depth int) {
	if depth > maxDepth {
		w.Fail(errTooDeep)
		return
	}
	w.FlushIfFull()
	for i := range f.steps {
		s := &f.steps[i]
		switch p := unsafe.Add(base, s.offset); s.way {
		case asBytes:
			w.writeBytes(unsafe.Slice((*byte)(p), s.size))
		case asString:
			text := *(*string)(p)
			w.Len(len(text))
			w.writeBytes(unsafe.Slice(unsafe.StringData(text), len(text)))
			w.Referenced += int64(len(text))
		case asArray:
			w.elements(s.elem(), p, s.count, depth)
		case asSlice:
			if h := (*sliceHeader)(p); w.refer(block{h.data, s.elem(), h.len, asSlice}) {
				w.Len(h.len)
				w.elements(s.elem(), h.data, h.len, depth+1)
			}
		case asMap:
			w.mapping(s, p, depth+1)
		case asInterface:
			w.dynamic(reflect.NewAt(s.typ, p).Elem().Elem(), depth+1)
		case asTime:
			w.time(*(*time.Time)(p))
		case asMarshalled:
			data, err := s.marshaller.write(reflect.NewAt(s.typ, p).Interface())
			w.Fail(err)
			w.String(string(data))
			w.Referenced += int64(len(data))
		default:
			w.pointer(s, *(*unsafe.Pointer)(p))
		}
	}
}

// isKept reports whether a local codec keeps the pointer of step s as it is.
func (c *Codec) isKept(s *step) bool { return c.local && !column.TypeOf(s.typ).Shares }

func (w *Writer) pointer(s *step, target unsafe.Pointer) {
	switch {
	case w.codec.isKept(s):
		w.keep(target)
	case s.way == asPointer:
		w.refer(block{target, s.elem(), 1, asPointer})
	case s.way == asZone:
		if w.Bool(target != nil) {
			w.zone(time.Unix(0, 0).In((*time.Location)(target)))
		}
	case target != nil:
		w.Fail(cmp.Or(Check(w.root.Reflect), Check(s.typ)))
	}
}

func (w *Writer) elements(elem *Form, p unsafe.Pointer, n, depth int) {
	if elem.Flat() {
		w.memory(p, uintptr(n)*elem.Size)
		return
	}
	for i := range uintptr(n) {
		w.steps(elem, unsafe.Add(p, i*elem.Size), depth)
	}
}

func (w *Writer) mapping(s *step, p unsafe.Pointer, depth int) {
	m, keys, elems := reflect.NewAt(s.typ, p).Elem(), s.key(), s.elem()
	if !w.refer(block{m.UnsafePointer(), elems, 0, asMap}) {
		return
	}
	w.Len(m.Len())
	w.Referenced += 2 * int64(m.Len()) * int64(keys.Size+elems.Size)
	key, elem := keys.getTemporary(), elems.getTemporary()
	var entries reflect.MapIter
	entries.Reset(m)
	for entries.Next() && w.err == nil {
		keys.Value(key).SetIterKey(&entries)
		elems.Value(elem).SetIterValue(&entries)
		w.steps(keys, key, depth)
		w.steps(elems, elem, depth)
	}
	keys.putTemporary(key)
	elems.putTemporary(elem)
}

// dynamic writes what an interface holds.
func (w *Writer) dynamic(v reflect.Value, depth int) {
	if !w.Bool(v.IsValid()) {
		return
	}
	t := v.Type()
	f := For(t)
	switch number, known := w.types[t]; {
	case w.codec.local && t.Kind() == reflect.Pointer && t.Implements(errorType): // errors are told apart by their address
		w.keep(v.Interface())
		return
	case w.codec.local:
		w.keep(f)
	case known:
		w.Uint(number)
	default:
		if w.types == nil {
			w.types = map[reflect.Type]uint64{}
		}
		w.types[t] = uint64(len(w.types) + 1)
		w.Fail(Check(t))
		w.Uint(0)
		if schema := f.getEncodedSchema(); schema != "" {
			w.Uint(withSchema)
			w.String(schema)
		}
		w.typ(t)
	}
	held := f.getTemporary()
	f.Value(held).Set(v)
	w.Referenced += int64(t.Size())
	w.steps(f, held, depth)
	f.putTemporary(held)
}
