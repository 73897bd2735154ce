package codec

import (
	"reflect"
	"testing"

	"github.com/runnel-go/runnel/engine/internal/column"
)

func digestAll[T any](values ...T) uint64 { return Digest(0, column.Of(values), len(values)) }

func TestDigestIgnoresAddressesAndMapOrder(t *testing.T) {
	type node struct{ edges map[int]*node }
	buildGraph := func() *node {
		root := &node{map[int]*node{}}
		for i := range 40 {
			root.edges[i] = &node{root.edges}
			root.edges[-i] = root.edges[i]
		}
		return root
	}
	withHandle := sample(t)
	withHandle.unusedHandle = func() {}
	first, second := buildGraph(), buildGraph()
	if digestAll(first) != digestAll(second) || digestAll(sample(t)) != digestAll(withHandle) {
		t.Error("equal values have different digests")
	}
	if Digest(digestAll("a"), column.Of([]string{"b", "c"}), 2) != digestAll("a", "b", "c") {
		t.Error("the digest depends on batch boundaries")
	}
}

func TestDigestCoversEveryField(t *testing.T) {
	seen := map[uint64]string{digestAll(sample(t)): "no field"}
	for field := range reflect.TypeFor[everything]().Fields() {
		changed := sample(t)
		value := reflect.NewAt(field.Type, reflect.ValueOf(changed).Elem().FieldByIndex(field.Index).Addr().UnsafePointer()).Elem()
		if value.IsZero() || field.Name == "empty" {
			continue
		}
		value.SetZero()
		digest := digestAll(changed)
		if other, ok := seen[digest]; ok {
			t.Errorf("clearing %s and clearing %s give one digest", field.Name, other)
		}
		seen[digest] = field.Name
	}
	if digestAll(1, 2) == digestAll(2, 1) || digestAll(0) == digestAll(0, 0) || digestAll(point{1, 2}) == digestAll(point{2, 1}) {
		t.Error("the digest ignores order or count")
	}
}

func TestDigestSurvivesCompatibleTypeChanges(t *testing.T) {
	type before struct {
		Key   string
		Count int16
	}
	type after struct {
		Count int64
		Added []string
		Key   string
	}
	if digestAll(before{"k", -3}) != digestAll(after{-3, nil, "k"}) {
		t.Error("the digest changed with the type")
	}
}
