package eval

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
)

const literalTypes = `type Point struct{ X, Y float64 }
	type Row struct{ ID int; Name string; At Point; Tags []string; Next *Row; Counts map[any]int8; Label fmt.Stringer; _ int }
	func (p Point) String() string { return fmt.Sprint(p.X, "/", p.Y) }
	func double(n int) int { return 2 * n }`

// In each element, %[1]d is its index. All but the last are constant.
var largeLiterals = []struct{ name, typ, element string }{
	{"ints", "[]int", `%[1]d`},
	{"structs", "[]Row", `{ID: %[1]d, Name: "r%[1]d", At: Point{%[1]d.5, 2}}`},
	{"array", "[...]Point", `{%[1]d, 1}`},
	{"pointers", "[]*Row", `{ID: %[1]d, Name: "r%[1]d"}`},
	{"nested", "[]Row", `{ID: %[1]d, Tags: []string{"a", "t%[1]d"}}`},
	{"map", "map[string]Point", `"k%[1]d": {%[1]d, 1}`},
	{"interfaces", "[]any", `Point{%[1]d, 1}`},
	{"deep", "map[Point]*Row", `{%[1]d, 0}: {Next: &Row{At: Point{Y: %[1]d}}, Counts: map[any]int8{%[1]d: 1, "s": -1}, Label: Point{1, %[1]d}}`},
	{"sparse", "[][]complex64", `2 * %[1]d: {3: %[1]di}`},
	{"calls", "[]Row", `{ID: double(%[1]d), Name: strconv.Itoa(%[1]d)}`},
}

func formatLiteral(typ, element string, elementCount int) string {
	var text strings.Builder
	for i := range elementCount {
		fmt.Fprintf(&text, element+",\n", i)
	}
	return typ + "{\n" + text.String() + "}"
}

// A literal of one element is not folded into data, so it gives the expected value.
func TestLargeLiteralElements(t *testing.T) {
	const elementCount = 300
	s := newTestSession(t, Never)
	s.must(literalTypes)
	for _, literal := range largeLiterals {
		large := reflect.ValueOf(s.must(formatLiteral(literal.typ, literal.element, elementCount))[0])
		for _, index := range []int{0, 1, elementCount / 2, elementCount - 1} {
			small := reflect.ValueOf(s.must(literal.typ + "{" + fmt.Sprintf(literal.element, index) + "}")[0])
			var actual, expected reflect.Value
			switch {
			case small.Kind() == reflect.Map:
				actual, expected = large.MapIndex(small.MapKeys()[0]), small.MapIndex(small.MapKeys()[0])
			case literal.name == "sparse":
				actual, expected = large.Index(2*index), small.Index(2*index)
			default:
				actual, expected = large.Index(index), small.Index(0)
			}
			if !reflect.DeepEqual(actual.Interface(), expected.Interface()) {
				t.Errorf("%s: element %d is %v, expected %v", literal.name, index, actual, expected)
			}
		}
	}
}

func TestLargeLiteralSemantics(t *testing.T) {
	rows := strings.Repeat(`{ID: 1, Tags: []string{"a"}, Counts: map[any]int8{1: 1}}, `, 100)
	var entries strings.Builder
	for i := range 600 {
		fmt.Fprintf(&entries, "%d: 1, ", i)
	}
	replacer := strings.NewReplacer("ROWS", rows, "ENTRIES", entries.String())
	s := newTestSession(t, Never)
	s.must(literalTypes)
	for _, c := range []struct{ name, body, expected string }{
		{"each evaluation allocates", `build := func() []*Row { return []*Row{ROWS} }
			a := build(); a[0].ID = 2; a[0].Tags[0] = "b"; a[0].Counts[1] = 2
			b := build(); return fmt.Sprint(b[0].ID, b[0].Tags, b[0].Counts, a[1].Tags, cap(b[0].Tags))`, "1 [a] map[1:1] [a] 1"},
		{"calls among constants", `n := 0; next := func() int { n++; return n }
			r := []Row{{ID: next()}, ROWS {ID: next(), Name: "z"}, ROWS}; return fmt.Sprint(r[0].ID, r[101].ID, r[101].Name, r[201].ID)`, "1 2z1"},
		{"branch among constants", `r := []Row{ROWS {Name: fmt.Sprint(double(1) > 0 && double(2) > 0)}, ROWS}; return fmt.Sprint(r[100].Name, r[200].ID)`, "true1"},
		{"shared pointer", `p := &Row{ID: 5}; r := []*Row{p, ROWS p}; r[0].ID++; return fmt.Sprint(r[101].ID)`, "6"},
		{"pointer from outside a loop", `p := &Row{}; total := 0
			for range 3 { r := []*Row{ROWS p}; r[100].ID++; total = r[100].ID }; return fmt.Sprint(total)`, "3"},
		{"store after the literal", `p := &Row{}; id := &p.ID; r := []*Row{ROWS p}; before := r[100].ID; *id = 7; return fmt.Sprint(before, r[100].ID)`, "0 7"},
		{"store after a read", `p := &[700]int{ENTRIES}; before := p[650]; p[650] = 3; p[0] = 4; return fmt.Sprint(before, p[650], p[0])`, "0 3 4"},
		{"address taken before a read", `p := &[700]int{ENTRIES}; q := &p[650]; copied := *p; *q = 3; return fmt.Sprint(copied[650], p[650])`, "0 3"},
		{"variable key", `m := map[int]int{ENTRIES double(300): 2, 600: 3}; before := m[601]; m[601] = 4; return fmt.Sprint(m[600], before, len(m))`, "3 0 602"},
		{"arguments", `return fmt.Sprint(func(maps ...map[int]int) int { return len(maps[0]) + len(maps[1]) }(map[int]int{ENTRIES}, map[int]int{ENTRIES}))`, "1200"},
		{"append", `return fmt.Sprint(len(append([][]Row{}, []Row{ROWS}, nil)[0]))`, "100"},
	} {
		actual := s.must("func() string { " + replacer.Replace(c.body) + " }()")[0]
		if actual != c.expected {
			t.Errorf("%s: got %q, expected %q", c.name, actual, c.expected)
		}
	}
}

// The size of the code is what makes a large literal slow, in the interpreter and in the compiler.
func TestConstantLiteralsNeedNoCode(t *testing.T) {
	s := newTestSession(t, Never)
	s.must(literalTypes)
	for _, literal := range largeLiterals[:len(largeLiterals)-1] {
		checked, lowered, err := s.prepare(Cell{Name: literal.name, Source: "data := " + formatLiteral(literal.typ, literal.element, 600)})
		if err != nil {
			t.Fatal(err)
		}
		checked.Discard()
		lineCount := len(lowered.Steps[0].Code().Lines)
		if lineCount > 20 {
			t.Errorf("%s: lowered to %d lines, expected at most 20", literal.name, lineCount)
		}
	}
}

// BenchmarkLargeLiteral times a cell that is one pasted literal. The time for each element should not grow with their number.
func BenchmarkLargeLiteral(b *testing.B) {
	for _, literal := range largeLiterals {
		for _, elementCount := range []int{1_000, 10_000} {
			b.Run(fmt.Sprint(literal.name, "/", elementCount), func(b *testing.B) {
				source := "data := " + formatLiteral(literal.typ, literal.element, elementCount)
				s := newTestSession(b, Never)
				s.must(literalTypes)
				for b.Loop() {
					s.must(source)
				}
				b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*elementCount), "µs/element")
			})
		}
	}
}
