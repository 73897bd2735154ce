package column

import (
	"container/list"
	"fmt"
	"io"
	"os"
	"reflect"
	"runtime"
	"testing"
)

func TestMovesSurviveCollection(t *testing.T) {
	type record struct {
		flag  bool
		text  string
		wide  [7]int16
		boxed any
		ptrs  [2]*int
	}
	build := func(i int) record {
		return record{true, fmt.Sprint(i), [7]int16{6: int16(i)}, []int{i}, [2]*int{1: &i}}
	}
	moved := New(reflect.TypeFor[record](), 0)
	for i := range 50 {
		moved.Gather(2*i, Of([]record{build(2*i + 1), build(2 * i)}), []int32{1, 0})
		runtime.GC()
	}
	for i, got := range As[record](moved, 100) {
		if !reflect.DeepEqual(got, build(i)) {
			t.Fatalf("record %d is %+v", i, got)
		}
	}
}

func TestCloneCopiesDataAndSharesHandles(t *testing.T) {
	type node struct {
		self  *node
		table map[string][]int
		queue *list.List
		file  *os.File
		cause any
	}
	original := &node{table: map[string][]int{"a": {1}}, queue: list.New(), file: os.Stdin, cause: io.EOF}
	original.self = original
	original.queue.PushBack(1)
	clone := Clone(reflect.ValueOf(original)).Interface().(*node)
	clone.table["a"][0]++
	clone.queue.PushBack(2)
	if original.table["a"][0] != 1 || original.queue.Front().Next() != nil {
		t.Error("the clone shares data with the original")
	}
	if clone.self != clone || clone.queue.Front().Next().Next() != nil {
		t.Error("the clone's pointers into itself lead elsewhere")
	}
	if clone.file != os.Stdin || clone.cause != any(io.EOF) {
		t.Error("a handle was copied")
	}
}
