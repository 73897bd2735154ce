package abi

import (
	"fmt"
	"reflect"
	"runtime"
	"testing"
	"unsafe"
	"weak"
)

// sampleValues has a value of every kind but Interface.
func sampleValues() []any {
	type large struct{ Pointers [300]*int } // its pointer mask is built on demand
	return []any{
		true, 1, int8(2), int16(3), int32(4), int64(5), uint(6), uint8(7), uint16(8), uint32(9), uint64(10), uintptr(11),
		float32(1.5), 2.5, complex64(1i), 2i, "s", unsafe.Pointer(new(int)), new(int), []string{"a"}, [2]string{"a", "b"}, [1]*int{new(int)},
		make(chan int, 3), (<-chan string)(nil), func(int, ...string) (bool, error) { return true, nil },
		map[string]int{"a": 1, "b": 2}, map[[40]int][40]int{{1}: {2}},
		struct{ A, B string }{"a", "b"}, struct{ P *int }{new(int)}, struct{}{}, large{},
	}
}

// forgeNamed declares "type T underlying" with a method String. The method table follows the
// part of a descriptor that depends on its kind, so the runtime finds it only if that has the right size.
func forgeNamed(t *testing.T, underlying reflect.Type) reflect.Type {
	spec := Spec{String: "forged.T", PkgPath: "example.com/forged", Named: true, Shape: underlying, Methods: 1}
	if underlying.Kind() == reflect.Func {
		spec.Params = underlying.NumIn() + underlying.NumOut()
	}
	draft := NewDraft(spec)
	if underlying.Kind() == reflect.Struct {
		var fields []Member
		for field := range underlying.Fields() {
			fields = append(fields, Member{Name: field.Name, Type: field.Type})
		}
		draft.SetFields(fields)
	} else {
		draft.SetUnderlying(underlying)
	}
	method := code(t, func(unsafe.Pointer) string { return "method" })
	draft.SetMethods([]Member{{Name: "String", Type: reflect.TypeFor[func() string](), ViaInterface: method, Direct: method}})
	return draft.Type()
}

func TestForgedTypesOfEveryKind(t *testing.T) {
	untested := map[reflect.Kind]bool{}
	for kind := reflect.Bool; kind <= reflect.UnsafePointer; kind++ {
		untested[kind] = kind != reflect.Interface
	}
	for _, sample := range sampleValues() {
		original := reflect.ValueOf(sample)
		untested[original.Kind()] = false
		t.Run(original.Kind().String(), func(t *testing.T) {
			forged := forgeNamed(t, original.Type())
			if forged.PkgPath() != "example.com/forged" || forged.Name() != "T" || forged.NumMethod() != 1 {
				t.Fatalf("package %q, name %q, %d methods", forged.PkgPath(), forged.Name(), forged.NumMethod())
			}
			if forged.Size() != original.Type().Size() || forged.Comparable() != original.Comparable() {
				t.Errorf("size %d, comparable %t", forged.Size(), forged.Comparable())
			}
			value := reflect.New(forged).Elem()
			value.Set(original.Convert(forged)) // which compares the parts of the two types
			if actual := value.Interface().(fmt.Stringer).String(); actual != "method" {
				t.Errorf("String returned %q", actual)
			}
			if value.Kind() != reflect.Func && !reflect.DeepEqual(value.Convert(original.Type()).Interface(), sample) {
				t.Error("the value changed in a round trip")
			}
			boxed := Interface{unsafe.Pointer(TypeOf(forged)), Box(TypeOf(forged), value.Addr().UnsafePointer())}.Any()
			if forged.Comparable() && boxed != value.Interface() {
				t.Error("Box and reflect give unequal values")
			}
		})
	}
	for kind, missing := range untested {
		if missing {
			t.Errorf("no sample of kind %s", kind)
		}
	}
}

func TestForgedInterface(t *testing.T) {
	draft := NewDraft(Spec{String: "forged.I", PkgPath: "example.com/forged", Named: true, Shape: reflect.TypeFor[error]()})
	draft.SetMethods([]Member{{Name: "String", Type: reflect.TypeFor[func() string]()}})
	iface, concrete := TypeOf(draft.Type()), TypeOf(reflect.TypeFor[*node]())
	if draft.Type().PkgPath() != "example.com/forged" || Itab(iface, TypeOf(reflect.TypeFor[int]()), true) != nil {
		t.Errorf("package %q, or int implements it", draft.Type().PkgPath())
	}
	table := Itab(iface, concrete, false)
	method := FromWord(reflect.TypeFor[func(*node) string](), unsafe.Add(table, MethodOffset(0))).Interface().(func(*node) string)
	if actual := method(&node{Label: "a"}); actual != "<a>" || (Interface{Type: table}).Concrete(true) != concrete {
		t.Errorf("the method returned %q, or the table has the wrong type", actual)
	}
}

func TestForgedMapGrows(t *testing.T) {
	const entryCount = 2000
	forged := forgeNamed(t, reflect.TypeFor[map[string][2]int]())
	m := reflect.MakeMap(forged).UnsafePointer()
	for i := range entryCount {
		key := fmt.Sprint(i)
		*(*[2]int)(MapAssign(TypeOf(forged), m, unsafe.Pointer(&key))) = [2]int{1: i}
	}
	deleted, kept := "7", "8"
	MapDelete(TypeOf(forged), m, unsafe.Pointer(&deleted))
	if MapAccess(TypeOf(forged), m, unsafe.Pointer(&deleted)) != nil || *(*[2]int)(MapAccess(TypeOf(forged), m, unsafe.Pointer(&kept))) != [2]int{1: 8} {
		t.Error("key 7 is present, or key 8 has the wrong value")
	}
	compiled := FromWord(reflect.TypeFor[map[string][2]int](), m).Interface().(map[string][2]int)
	if len(compiled) != entryCount-1 || compiled["1999"][1] != 1999 {
		t.Errorf("compiled code sees %d entries, the last %v", len(compiled), compiled["1999"])
	}
}

func TestCollectorTracesForgedTypes(t *testing.T) {
	for _, length := range []int{1, 200, 20_000} { // pointer masks that are stored, and built on demand
		array := reflect.ArrayOf(length, reflect.TypeFor[*[64]byte]())
		holder := reflect.New(forgeNamed(t, reflect.StructOf([]reflect.StructField{{Name: "N", Type: reflect.TypeFor[int]()}, {Name: "A", Type: array}})))
		target := new([64]byte)
		reference := weak.Make(target)
		holder.Elem().Field(1).Index(length - 1).Set(reflect.ValueOf(target))
		runtime.GC()
		if reference.Value() == nil {
			t.Errorf("the last of %d pointers was not traced", length)
		}
		runtime.KeepAlive(holder)
	}
}

func TestChannelOperations(t *testing.T) {
	c := make(chan string, 1)
	word, sent, received := Word(reflect.ValueOf(c)), "a", ""
	if !ChanSend(word, unsafe.Pointer(&sent), true) || ChanSend(word, unsafe.Pointer(&sent), true) {
		t.Error("expected exactly one send to succeed")
	}
	untyped := FromWord(reflect.TypeFor[chan struct{}](), word).Interface().(chan struct{}) // as package rt sees every channel
	if len(untyped) != 1 || cap(untyped) != 1 {
		t.Errorf("length %d, capacity %d", len(untyped), cap(untyped))
	}
	close(untyped)
	for _, expectedOpen := range []bool{true, false} {
		ready, open := ChanReceive(word, true, unsafe.Pointer(&received))
		if !ready || open != expectedOpen || (received == "a") != expectedOpen {
			t.Errorf("received %q, ready %t, open %t", received, ready, open)
		}
	}
}

func TestAssertionErrorMatchesTheRuntime(t *testing.T) {
	defer func() {
		actual := AssertionError(TypeOf(reflect.TypeFor[any]()), TypeOf(reflect.TypeFor[int]()), TypeOf(reflect.TypeFor[string]()), "")
		if expected := recover().(error); actual.Error() != expected.Error() {
			t.Errorf("got %q, expected %q", actual, expected)
		}
	}()
	_ = any(1).(string)
}
