// Package codec writes values of any type as bytes that another process, or a
// later version, can read back: unexported fields included, and whether the type
// was compiled or declared in a cell.
//
// Stretches without pointers are copied as they lie in memory, so both sides
// must have one [Platform]. Within one value, pointers and maps that lead to one
// place still do afterwards, cycles included. Separate values share nothing.
//
// The package reads and writes through unsafe pointers, under the two
// invariants of package column. The bytes carry no types but those of values in
// interfaces: callers store a [Schema] and give it to a [Migrator] before they read.
package codec

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"math/big"
	"reflect"
	"time"
	"unsafe"

	"github.com/runnel-go/runnel/engine/internal/column"
)

// Platform names the byte order and word size of this machine.
var Platform = fmt.Sprintf("%d-bit %s-endian", 8*unsafe.Sizeof(0), [...]string{"big", "little"}[binary.NativeEndian.Uint16([]byte{1, 0})&1])

// A Codec knows the types that interfaces may hold. One from [New] is safe for
// concurrent use.
type Codec struct {
	named map[typeName]reflect.Type

	// A local codec keeps in memory what it cannot write.
	local   bool
	kept    []any
	numbers map[any]uint64
}

// A typeName tells types apart, even two that were declared under one name.
type typeName struct {
	name      string
	structure uint32
}

func nameOf(t reflect.Type) typeName {
	name := t.String()
	if t.PkgPath() != "" {
		name = t.PkgPath() + "." + t.Name()
	}
	return typeName{name, crc32.ChecksumIEEE([]byte(Describe(t)))}
}

var basicTypes = []reflect.Type{
	reflect.TypeFor[struct {
		bool
		string
		int
		int8
		int16
		int32
		int64
		uint
		uint8
		uint16
		uint32
		uint64
		uintptr
		float32
		float64
		complex64
		complex128
		any
		error
		time.Time
		time.Duration
		time.Month
		time.Weekday
		*big.Int
		*big.Float
		*big.Rat
		empty struct{}
	}](),
	reflect.TypeOf(errors.ErrUnsupported), reflect.TypeOf(fmt.Errorf("%w", errors.ErrUnsupported)),
}

// New returns a codec whose interfaces may hold the basic types, the given ones
// and their parts, and slices, arrays, maps and pointers of all those.
func New(types ...reflect.Type) *Codec {
	c := &Codec{named: map[typeName]reflect.Type{}}
	for _, t := range Reach(append(types[:len(types):len(types)], basicTypes...)...) {
		// A cell's type gets a new descriptor when it gains a method.
		if name := nameOf(t); c.named[name] == nil || methods(t) > methods(c.named[name]) {
			c.named[name] = t
		}
	}
	return c
}

func methods(t reflect.Type) int { return t.NumMethod() + reflect.PointerTo(t).NumMethod() }

// Local returns a codec that refuses nothing, but whose bytes only it can read.
func Local() *Codec { return &Codec{local: true, numbers: map[any]uint64{}} }

func (w *Writer) keep(v any) {
	c := w.codec
	if _, known := c.numbers[v]; !known {
		c.numbers[v], c.kept = uint64(len(c.kept)), append(c.kept, v)
	}
	w.Uint(c.numbers[v])
}

func (r *Reader) kept() any { return r.codec.kept[r.Uint()] }

// The ways of naming a type.
const (
	byName = iota
	sliceOf
	pointerTo
	arrayOf
	mapOf
	withSchema // the schema precedes the name
)

func (w *Writer) typ(t reflect.Type) {
	name := nameOf(t)
	switch unnamed := t.Name() == ""; {
	case unnamed && t.Kind() == reflect.Slice:
		w.Uint(sliceOf)
	case unnamed && t.Kind() == reflect.Pointer:
		w.Uint(pointerTo)
	case unnamed && t.Kind() == reflect.Array:
		w.Uint(arrayOf)
		w.Uint(uint64(t.Len()))
	case unnamed && t.Kind() == reflect.Map:
		w.Uint(mapOf)
		w.typ(t.Key())
	default:
		if w.codec.named[name] == nil {
			w.Fail(fmt.Errorf("an interface holds a %s, a type that the pipeline does not mention; pass one to the environment's RegisterType", spell(t)))
		}
		w.Uint(byName)
		w.String(name.name)
		w.Uint(uint64(name.structure))
		return
	}
	w.typ(t.Elem())
}

// maxTypeDepth is far beyond any type that is spelled in a program.
const maxTypeDepth = 200

// readDynamicType returns the form of a value in an interface, or nil after a failure.
func (r *Reader) readDynamicType() *Form {
	naming, schema := r.Uint(), ""
	if naming == withSchema {
		schema, naming = r.String(), r.Uint()
	}
	t, missing := r.readType(naming, schema != "" && r.migrator != nil, 0)
	switch {
	case r.err != nil:
		return nil
	case missing == nil && (schema == "" || r.migrator == nil || schema == For(t).getEncodedSchema()):
		return For(t)
	case schema == "" || r.migrator == nil:
		r.Fail(missing)
		return nil
	case missing != nil:
		t = nil
	}
	f, err := r.migrator.migrateDynamic(schema, t)
	if err != nil {
		r.Fail(fmt.Errorf("the value in an interface: %w", err))
		return nil
	}
	if missing != nil {
		f.missing = missing
	}
	return f
}

// readType returns some type even if it fails. With canMigrate, a named type may have another structure.
func (r *Reader) readType(naming uint64, canMigrate bool, depth int) (t reflect.Type, missing error) {
	readInner := func() reflect.Type {
		inner, err := r.readType(r.Uint(), canMigrate, depth+1)
		missing = cmp.Or(missing, err)
		return inner
	}
	switch {
	case depth >= maxTypeDepth:
	case naming == sliceOf:
		t = reflect.SliceOf(readInner())
	case naming == pointerTo:
		t = reflect.PointerTo(readInner())
	case naming == arrayOf: // of which there may be no value, as in an empty slice
		length, elem := r.Uint(), readInner()
		if length <= maxArraySize(elem)/max(uint64(elem.Size()), 1) {
			t = reflect.ArrayOf(int(length), elem)
		}
	case naming == mapOf:
		key, elem := readInner(), readInner()
		if key.Comparable() {
			t = reflect.MapOf(key, elem)
		}
	case naming == byName:
		return r.codec.findType(typeName{r.String(), uint32(r.Uint())}, canMigrate)
	}
	if t == nil {
		r.Fail(ErrMalformed)
		return reflect.TypeFor[bool](), nil
	}
	return t, missing
}

// maxArraySize is lower for elements with pointers, since column.TypeOf lists every pointer of a type.
func maxArraySize(elem reflect.Type) uint64 {
	if column.TypeOf(elem).Flat() {
		return math.MaxInt32
	}
	return 1 << 22
}

func (c *Codec) findType(name typeName, canMigrate bool) (reflect.Type, error) {
	if t := c.named[name]; t != nil {
		return t, nil
	}
	var candidates []reflect.Type
	for other, t := range c.named {
		if canMigrate && other.name == name.name {
			candidates = append(candidates, t)
		}
	}
	if len(candidates) != 1 {
		return reflect.TypeFor[bool](), fmt.Errorf("an interface held a %s, a type that has changed or that the pipeline no longer mentions", name.name)
	}
	return candidates[0], nil
}
