package abi

import (
	"encoding/json"
	"fmt"
	"reflect"
	"runtime"
	"testing"
	"unsafe"
)

type node struct {
	Label string `json:"label"`
	next  *node
}

func (n node) String() string { return "<" + n.Label + ">" }

func code(t *testing.T, fn any) Code {
	t.Helper()
	c, err := NewCode(Word(reflect.ValueOf(fn)))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestForgedTypeActsLikeACompiledOne(t *testing.T) {
	want := reflect.TypeFor[node]()
	shape := reflect.TypeFor[struct {
		A string
		B unsafe.Pointer
	}]()
	draft := NewDraft(Spec{String: "abi.node", PkgPath: want.PkgPath(), Named: true, Shape: shape, Methods: 1})
	pointer := draft.NewPointer(want.PkgPath(), 0)
	draft.SetFields([]Member{
		{Name: "Label", Type: reflect.TypeFor[string](), Tag: `json:"label"`},
		{Name: "next", Type: pointer.Type()},
	})
	draft.SetMethods([]Member{{
		Name: "String", Type: reflect.TypeFor[func() string](),
		ViaInterface: code(t, (*node).String), Direct: code(t, node.String),
	}})
	runtime.GC()

	compiled := node{Label: "a"}
	forged := reflect.NewAt(draft.Type(), unsafe.Pointer(&compiled)).Elem()
	describe := func(v reflect.Value) string {
		text, err := json.Marshal(v.Interface())
		typ := v.Type()
		return fmt.Sprintf("%v %#[1]v %[1]T %s %v %s %s %s %t %v", v.Interface(), text, err, typ.Name(), typ.PkgPath(),
			typ.Field(1).PkgPath, reflect.PointerTo(typ) == typ.Field(1).Type, typ.Method(0).Func.Call([]reflect.Value{v})[0])
	}
	if got, want := describe(forged), describe(reflect.ValueOf(compiled)); got != want {
		t.Errorf("forged:   %s\ncompiled: %s", got, want)
	}
}

func TestLastStubReachesItsTarget(t *testing.T) {
	base := 40
	stubTargets[stubCount-1] = Word(reflect.ValueOf(func(n int) int { return base + n }))
	entry := stubCode(stubCount - 1)
	fn := FromWord(reflect.TypeFor[func(int) int](), unsafe.Pointer(&entry)).Interface().(func(int) int)
	if got := fn(2); got != 42 {
		t.Errorf("got %d, want 42", got)
	}
}

func TestForwarderFollowsRedirect(t *testing.T) {
	scale := func(by float64) unsafe.Pointer {
		return Word(reflect.ValueOf(func(x float64) float64 { return x * by }))
	}
	f := new(Forwarder)
	f.Init(scale(2))
	fn := FromWord(reflect.TypeFor[func(float64) float64](), unsafe.Pointer(f)).Interface().(func(float64) float64)
	before := fn(5)
	f.Redirect(scale(3))
	if after := fn(5); before != 10 || after != 15 {
		t.Errorf("got %v then %v, want 10 then 15", before, after)
	}
	if !IsForwarder(unsafe.Pointer(f)) || IsForwarder(scale(1)) {
		t.Error("IsForwarder does not tell the two apart")
	}
}

func TestLocalIsInheritedButStackIsNot(t *testing.T) {
	value := unsafe.Pointer(new(int))
	SetLocal(value)
	parent, same := CurrentStack(), make(chan [2]bool)
	go func() { same <- [2]bool{Local() == value, CurrentStack() == parent} }()
	if got := <-same; got != [2]bool{true, false} {
		t.Errorf("same local, same stack = %v", got)
	}
	if size := parent.High - parent.Low; size < 2048 || size&(size-1) != 0 {
		t.Errorf("stack size %d is not a power of two", size)
	}
}

func TestMapEntry(t *testing.T) {
	iter := reflect.ValueOf(map[string][200]int{"a": {199: 7}}).MapRange() // so large a value lies outside the map's own memory
	iter.Next()
	if key, value := MapEntry(iter); *(*string)(key) != "a" || (*[200]int)(value)[199] != 7 {
		t.Errorf("the entry is %q: %v", *(*string)(key), *(*[200]int)(value))
	}
}

func TestImplementation(t *testing.T) {
	echo := reflect.MakeFunc(reflect.TypeFor[func(string) string](), func(args []reflect.Value) []reflect.Value { return args })
	if got := Implementation(echo)([]reflect.Value{reflect.ValueOf("a")}); got[0].String() != "a" {
		t.Errorf("got %v", got)
	}
}
