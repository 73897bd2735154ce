package rt

import (
	"reflect"
	"sync"
	"unsafe"

	"github.com/runnel-go/runnel/interp/internal/abi"
	"github.com/runnel-go/runnel/interp/internal/rtype"
)

// Maps are always used with their true type: the compiler hashes a struct key
// differently from reflect, and the type carries the hash function.

// The runtime kills the process when it sees a map used by two goroutines at
// once. That is too high a price for a slip in a cell, so threads that may be
// racing take turns.
var mapTurns [61]sync.Mutex

func (t *Thread) lockMap(m unsafe.Pointer) (unlock func()) {
	if !t.Racing {
		return func() {}
	}
	turn := &mapTurns[uintptr(m)%uintptr(len(mapTurns))]
	turn.Lock()
	return turn.Unlock
}

// LockMaps keeps racing threads away from all maps, until unlock is called.
func LockMaps() (unlock func()) {
	for i := range mapTurns {
		mapTurns[i].Lock()
	}
	return func() {
		for i := range mapTurns {
			mapTurns[i].Unlock()
		}
	}
}

// minReservedEntries keeps the check against the memory limit out of the making of small maps.
const minReservedEntries = 1024

// MakeMap is the built-in make.
func MakeMap(typ *rtype.Handle, size int) unsafe.Pointer {
	if size >= minReservedEntries {
		t := typ.Reflect()
		Reserve(size, int(t.Key().Size()+t.Elem().Size()+1)*3/2) // a map's tables are two thirds full on average
	}
	return reflect.MakeMapWithSize(typ.Reflect(), max(size, 0)).UnsafePointer()
}

// MapGet copies m[*key] to *value if it is there.
func (t *Thread) MapGet(typ *rtype.Handle, elem *abi.Type, m, key, value unsafe.Pointer) bool {
	defer t.lockMap(m)()
	found := abi.MapAccess(typ.Descriptor(), m, key)
	if found != nil {
		abi.Move(elem, value, found)
	}
	return found != nil
}

// MapSet is m[*key] = *value.
func (t *Thread) MapSet(typ *rtype.Handle, elem *abi.Type, m, key, value unsafe.Pointer) {
	defer t.lockMap(m)()
	abi.Move(elem, abi.MapAssign(typ.Descriptor(), m, key), value)
}

// MapDelete is the built-in delete.
func (t *Thread) MapDelete(typ *rtype.Handle, m, key unsafe.Pointer) {
	defer t.lockMap(m)()
	abi.MapDelete(typ.Descriptor(), m, key)
}

// MapClear is the built-in clear.
func (t *Thread) MapClear(typ *rtype.Handle, m unsafe.Pointer) {
	defer t.lockMap(m)()
	abi.FromWord(typ.Reflect(), m).Clear()
}

// MapLen is the built-in len, which does not depend on the map's type.
func MapLen(m map[int]int) int { return len(m) }

// A MapIterator is the state of a range statement.
type MapIterator struct {
	m    unsafe.Pointer
	typ  reflect.Type
	iter reflect.MapIter
}

// MapRange starts ranging over m.
func MapRange(typ *rtype.Handle, m unsafe.Pointer) *MapIterator {
	it := &MapIterator{m: m, typ: typ.Reflect()}
	it.iter.Reset(abi.FromWord(it.typ, m))
	return it
}

// MapNext advances it and returns the addresses of the entry, to be read at once.
func (t *Thread) MapNext(it *MapIterator) (ok bool, key, value unsafe.Pointer) {
	defer t.lockMap(it.m)()
	if !it.iter.Next() {
		return false, nil, nil
	}
	if key, value = abi.MapEntry(&it.iter); t.Racing { // another thread may be the next to have its turn
		key, value = abi.Clone(abi.TypeOf(it.typ.Key()), key), abi.Clone(abi.TypeOf(it.typ.Elem()), value)
	}
	return true, key, value
}
