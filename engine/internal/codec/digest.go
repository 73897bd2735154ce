package codec

import (
	"cmp"
	"encoding/binary"
	"math"
	"reflect"
	"slices"
	"sync"
	"time"
	"unsafe"

	"github.com/runnel-go/runnel/engine/internal/column"
)

// Digest extends a hash of earlier records by the first n values of a column.
//
// The result is independent of the process, of addresses, of map order and of
// how records are divided into calls. Handles are skipped. Fields count by name
// and zero values not at all, so the type changes that a [Migrator] accepts keep
// the digest. Checkpoints store digests, so the algorithm is frozen.
func Digest(previous uint64, values column.Column, n int) uint64 {
	if n == 0 {
		return previous
	}
	var d digester
	leaves := getDigestLeaves(values.Type.Reflect)
	for i := range n {
		previous = mixHash(previous, d.digestValue(leaves, values.At(i)))
	}
	return previous
}

// HashValue returns a hash with which to detect changes of an addressable value
// within one process. Unlike [Digest] it tells nil from empty, and one dynamic type from another.
// It follows no pointer to a struct with a lock or a channel, and reports whether it met one.
func HashValue(v reflect.Value) (hash uint64, isPartial bool) {
	d := digester{isExact: true}
	hash = d.digestValue(getDigestLeaves(v.Type()), v.Addr().UnsafePointer())
	return hash, d.isPartial
}

// A digestLeaf is a field that is not itself a struct of fields.
type digestLeaf struct {
	offset         uintptr
	path           uint64 // hash of the field names that lead to it
	typ            reflect.Type
	kind           reflect.Kind
	way            way
	isSynchronized bool // it points to a struct with a lock or a channel
}

var digestLeaves sync.Map // reflect.Type → []digestLeaf

func getDigestLeaves(t reflect.Type) []digestLeaf {
	if known, ok := digestLeaves.Load(t); ok {
		return known.([]digestLeaf)
	}
	leaves := appendDigestLeaves(nil, t, 0, 0)
	digestLeaves.Store(t, leaves)
	return leaves
}

func appendDigestLeaves(leaves []digestLeaf, t reflect.Type, offset uintptr, path uint64) []digestLeaf {
	way := wayOf(t)
	switch {
	case way == asHandle || t.Size() == 0 || t.PkgPath() == "sync":
		return leaves
	case t.Kind() == reflect.Pointer && way == asPointer && !column.IsOpaque(t.Elem()) && column.IsHandle(t.Elem(), true):
		return leaves // other goroutines may be writing to the target
	case t.Kind() != reflect.Struct || way > asArray:
		return append(leaves, digestLeaf{offset, path, t, t.Kind(), way, way == asPointer && !column.IsOpaque(t.Elem()) && column.IsSynchronized(t.Elem())})
	}
	for field := range t.Fields() {
		if field.Name != "_" {
			leaves = appendDigestLeaves(leaves, field.Type, offset+field.Offset, mixHash(path, hashString(field.Name)))
		}
	}
	return leaves
}

// A digester sums a hash of the path and the value of every non-zero leaf.
type digester struct {
	sum                uint64
	pending            []digestTask
	visited            map[digestTarget]uint64 // the path of the first reference
	keyDepth           int
	isExact, isPartial bool
}

// A digestTask is count consecutive values that remain to be hashed.
type digestTask struct {
	digestTarget
	path uint64
}

type digestTarget struct {
	at    unsafe.Pointer
	elem  reflect.Type
	count int
}

// maxKeyDepth ends cycles through map keys that are pointers.
const maxKeyDepth = 2

func (d *digester) digestValue(leaves []digestLeaf, p unsafe.Pointer) uint64 {
	d.sum = 0
	d.addLeaves(leaves, p, 0)
	for len(d.pending) > 0 {
		task := d.pending[len(d.pending)-1]
		d.pending = d.pending[:len(d.pending)-1]
		elemLeaves := getDigestLeaves(task.elem)
		for i := 0; i < task.count && len(elemLeaves) > 0; i++ {
			d.addLeaves(elemLeaves, unsafe.Add(task.at, uintptr(i)*task.elem.Size()), mixHash(task.path, uint64(i)))
		}
	}
	if len(d.visited) > maxSearched {
		d.visited = nil
	}
	clear(d.visited)
	return d.sum
}

func (d *digester) addLeaves(leaves []digestLeaf, base unsafe.Pointer, parent uint64) {
	for i := range leaves {
		leaf := &leaves[i]
		path := mixHash(parent, leaf.path)
		word := d.hashLeaf(leaf, unsafe.Add(base, leaf.offset), path)
		if word != 0 {
			d.sum += mixHash(path, word)
		}
	}
}

// hashLeaf returns 0 for a zero value, and queues what the leaf refers to.
func (d *digester) hashLeaf(leaf *digestLeaf, p unsafe.Pointer, path uint64) uint64 {
	switch {
	case leaf.kind == reflect.Array:
		d.pending = append(d.pending, digestTask{digestTarget{p, leaf.typ.Elem(), leaf.typ.Len()}, path})
		return 0
	case leaf.way == asString:
		return hashString(*(*string)(p))
	case leaf.way == asBytes:
		return hashNumber(leaf, p)
	case leaf.way == asTime:
		t := (*time.Time)(p)
		return uint64(t.Unix()-time.Time{}.Unix())*1e9 + uint64(t.Nanosecond())
	}
	v := reflect.NewAt(leaf.typ, p).Elem()
	if v.IsZero() {
		return 0
	}
	if d.isExact && leaf.isSynchronized {
		d.isPartial = true
		return 1
	}
	if d.isExact {
		d.sum += path
	}
	switch leaf.way {
	case asZone:
		return hashString(v.Interface().(*time.Location).String())
	case asMarshalled:
		data, _ := marshallerOf(leaf.typ).write(v.Addr().Interface()) // a value that cannot be marshalled counts as zero
		return hashString(string(data))
	case asInterface:
		d.queueCopy(v.Elem(), path)
		if d.isExact {
			return hashString(v.Elem().Type().String())
		}
		return 1
	}
	return d.hashReference(v, path)
}

func (d *digester) hashReference(v reflect.Value, path uint64) uint64 {
	target := digestTarget{v.UnsafePointer(), v.Type().Elem(), 1}
	if v.Kind() != reflect.Pointer {
		target.count = v.Len()
	}
	if target.count == 0 {
		return 0
	}
	if v.Kind() == reflect.Slice && target.elem.Kind() == reflect.Uint8 {
		return hashString(unsafe.String((*byte)(target.at), target.count))
	}
	if v.Kind() == reflect.Map || !column.TypeOf(target.elem).Flat() {
		if first, ok := d.visited[target]; ok {
			return first
		}
		if d.visited == nil {
			d.visited = map[digestTarget]uint64{}
		}
		d.visited[target] = path
	}
	if v.Kind() == reflect.Map {
		d.queueEntries(v, path)
	} else {
		d.pending = append(d.pending, digestTask{target, path})
	}
	return uint64(target.count)
}

// queueEntries sorts by key hash, because the order decides which reference to a shared value is the first.
func (d *digester) queueEntries(m reflect.Value, path uint64) {
	if d.keyDepth == maxKeyDepth {
		return
	}
	start := len(d.pending)
	keys, key := digester{keyDepth: d.keyDepth + 1}, reflect.New(m.Type().Key())
	keyLeaves := getDigestLeaves(m.Type().Key())
	for entries := m.MapRange(); entries.Next(); {
		key.Elem().SetIterKey(entries)
		entryPath := mixHash(path, keys.digestValue(keyLeaves, key.UnsafePointer()))
		d.sum += entryPath
		d.queueCopy(entries.Value(), entryPath)
	}
	slices.SortFunc(d.pending[start:], func(a, b digestTask) int { return cmp.Compare(a.path, b.path) })
}

// queueCopy queues a value that is not addressable.
func (d *digester) queueCopy(v reflect.Value, path uint64) {
	held := reflect.New(v.Type())
	held.Elem().Set(v)
	d.pending = append(d.pending, digestTask{digestTarget{held.UnsafePointer(), v.Type(), 1}, path})
}

func hashNumber(leaf *digestLeaf, p unsafe.Pointer) uint64 {
	if leaf.kind == reflect.Complex128 {
		c := *(*complex128)(p)
		return math.Float64bits(real(c)) + hashMultiplier*math.Float64bits(imag(c))
	}
	return loadInteger(p, leaf.typ.Size(), leaf.kind >= reflect.Int && leaf.kind <= reflect.Int64)
}

// loadInteger extends the size bytes at p to 64 bits.
func loadInteger(p unsafe.Pointer, size uintptr, signed bool) uint64 {
	var n uint64
	switch data := unsafe.Slice((*byte)(p), size); size {
	case 1:
		n = uint64(data[0])
	case 2:
		n = uint64(binary.NativeEndian.Uint16(data))
	case 4:
		n = uint64(binary.NativeEndian.Uint32(data))
	default:
		n = binary.NativeEndian.Uint64(data)
	}
	if shift := 64 - 8*size; signed {
		return uint64(int64(n<<shift) >> shift)
	}
	return n
}

const hashMultiplier = 0xff51afd7ed558ccd

// mixHash is a bijection in each argument, and is not commutative.
func mixHash(state, word uint64) uint64 {
	x := (state+1)*0xc4ceb9fe1a85ec53 ^ word
	x = (x ^ x>>33) * hashMultiplier
	x = (x ^ x>>29) * hashMultiplier
	return x ^ x>>32
}

// hashString returns 0 for the empty string.
func hashString(s string) uint64 {
	sum, data := uint64(len(s)), unsafe.Slice(unsafe.StringData(s), len(s))
	for len(data) > 0 {
		var word [8]byte
		data = data[copy(word[:], data):]
		sum = mixHash(sum, binary.LittleEndian.Uint64(word[:]))
	}
	return sum
}
