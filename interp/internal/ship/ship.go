// Package ship copies a graph of values to another process of the same
// executable that has lowered the same cells.
//
// What is part of the executable travels as its address, and a session's types,
// functions and variables as their numbers. Memory keeps its sharing: pointers
// into one struct, or slices of one array, still overlap when they arrive.
package ship

import (
	"net/netip"
	"reflect"
	"sync"
	"time"
	"unsafe"

	"github.com/runnel-go/runnel/engine"
	"github.com/runnel-go/runnel/interp/internal/abi"
)

// A Session numbers what its cells have made.
type Session interface {
	// TypeNumber reports false for a type that the session did not make.
	TypeNumber(t reflect.Type) (int, bool)
	Type(number int) reflect.Type

	// Closure takes a func value apart. It reports false for a library's.
	Closure(fn unsafe.Pointer) (number int, captured []Variable, ok bool)
	// NewClosure returns a func value and its captured variables, still zero.
	NewClosure(number int) (fn unsafe.Pointer, captured []Variable)

	// Needs returns the variables that the code and types asked about so far can
	// use, leaving out those that it has returned before.
	Needs() []int
	Variable(number int) Variable
}

// A Variable is addressable memory, with its name and place for messages.
type Variable struct {
	Value reflect.Value
	Label string
}

// How a pointer, func or type is written.
const (
	isNil = iota
	isStatic
	isCopied
	isComposite
)

var (
	typeType  = reflect.TypeOf(reflect.TypeFor[int]())
	valueType = reflect.TypeFor[reflect.Value]()
)

// leftBehind are types that arrive as zero values: locks and caches, and the
// means of building pipelines, which no stream function has a use for.
var leftBehind = map[reflect.Type]bool{
	reflect.TypeFor[sync.Mutex](): true, reflect.TypeFor[sync.RWMutex](): true, reflect.TypeFor[sync.Pool](): true,
	reflect.TypeFor[*engine.Environment](): true, reflect.TypeFor[*engine.DataStream](): true, reflect.TypeFor[*engine.KeyedStream](): true,
}

// An address is told to be IPv4 or IPv6 by a pointer into its process's table of unique values, so it travels as text.
var addressType = reflect.TypeFor[netip.Addr]()

// portable returns v, or for a time one without its monotonic reading, which counts from the start of this process.
func portable(v reflect.Value) reflect.Value {
	if v.Type() == reflect.TypeFor[time.Time]() {
		return addressable(reflect.ValueOf(v.Interface().(time.Time).Round(0)))
	}
	return v
}

// The local zone is copied, since the other machine's may differ.
func isLocalZone(p unsafe.Pointer) bool {
	return p == unsafe.Pointer(time.Local) && time.Local.String() != ""
}

// flat reports whether values of t are nothing but their bytes.
func flat(t reflect.Type) bool {
	return !abi.TypeOf(t).HasPointers() && t.Kind() != reflect.Struct || flatStruct(t)
}

func flatStruct(t reflect.Type) bool {
	if t.Kind() != reflect.Struct || leftBehind[t] {
		return false
	}
	for i := range t.NumField() {
		if !flat(t.Field(i).Type) {
			return false
		}
	}
	return true
}

// field is v.Field(i), usable even if the field is unexported.
func field(v reflect.Value, i int) reflect.Value {
	return reflect.NewAt(v.Field(i).Type(), unsafe.Pointer(v.Field(i).UnsafeAddr())).Elem()
}

func addressable(v reflect.Value) reflect.Value {
	copied := reflect.New(v.Type()).Elem()
	copied.Set(v)
	return copied
}

func bytesOf(array reflect.Value) []byte {
	return unsafe.Slice((*byte)(array.UnsafePointer()), uintptr(array.Len())*array.Type().Elem().Size())
}

func one(v reflect.Value) reflect.Value {
	return reflect.SliceAt(v.Type(), v.Addr().UnsafePointer(), 1)
}
