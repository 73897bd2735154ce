package column

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"
)

func TestAppendValueAgreesWithFmtWithoutPointers(t *testing.T) {
	type key struct {
		On   bool
		Name string
	}
	for _, v := range []any{
		nil, []byte("ab"), [2]float32{0.1, 2}, 1i, []string(nil), map[int]bool(nil), &[]int{1}, (*int)(nil), errors.New("failure"),
		map[key]int{{true, "a"}: 1, {false, "b"}: 2, {false, "a"}: 3}, map[float64]any{2: nil, -1: time.Second},
		struct {
			At       time.Time
			Missing  *time.Time
			duration time.Duration
			values   []any
		}{At: time.Unix(0, 0).UTC(), duration: 1, values: []any{"a", key{}}},
	} {
		for format, options := range map[string]FormatOptions{"%v": {}, "%+v": {FieldNames: true}} {
			got, expected := string(AppendValue(nil, reflect.ValueOf(v), options)), fmt.Sprintf(format, v)
			if got != expected {
				t.Errorf("%s: got %s, expected %s", format, got, expected)
			}
		}
	}
}

func TestAppendValueFollowsPointers(t *testing.T) {
	type row struct {
		Count, Missing *int
		name           *string
		at             *time.Time
		Inner, Again   *deepNode
		Values         []any
	}
	node, loop := &deepNode{}, &deepNode{}
	loop.Next = loop
	got := formatValue(row{new(5), nil, new("a"), new(time.Unix(0, 0).UTC()), node, node, []any{new(1.5), loop}})
	expected := "{5 <nil> a 1970-01-01 00:00:00 +0000 UTC &{<nil>} &{<nil>} [1.5 &{<cycle>}]}"
	if got != expected {
		t.Errorf("got %s, expected %s", got, expected)
	}
}

func TestAppendValueBoundsItsOutput(t *testing.T) {
	type fork struct{ Left, Right *fork }
	var graph *fork
	for range 100 {
		graph = &fork{graph, graph}
	}
	text := formatValue(graph)
	if len(text) > 2<<20 || !strings.Contains(text, "<repeated>") {
		t.Errorf("a graph of 100 nodes takes %d bytes", len(text))
	}
	limited := AppendValue(nil, reflect.ValueOf(graph), FormatOptions{MaxBytes: 50})
	if len(limited) > 60 || !strings.HasPrefix(text, string(limited)) {
		t.Errorf("with MaxBytes 50, got %s", limited)
	}
}
