package display

import (
	"errors"
	"strings"
	"testing"
	"time"
)

type word struct {
	Text  string
	Count int
}

type celsius float64

func (c celsius) String() string { return Format(float64(c)) + "°C" }

type reading struct {
	at   time.Time
	heat celsius
}

type node struct{ Next *node }

func TestFormat(t *testing.T) {
	ring := &node{}
	ring.Next = ring
	for _, c := range []struct {
		value any
		want  string
	}{
		{nil, "<nil>"},
		{42, "42"},
		{"a\"b\x1b", `"a\"b\x1b"`},
		{2e6, "2000000"},
		{float32(0.1), "0.1"},
		{1e-9, "1e-09"},
		{[]int{1, 2, 3}, "[1 2 3]"},
		{&word{"a", 1}, "&{Text:a Count:1}"},
		{[]*word{nil}, "[<nil>]"},
		{map[int]string{10: "x", 9: "y"}, "map[9:y 10:x]"},
		{map[word]bool{{"a", 10}: true, {"a", 9}: false}, "map[{Text:a Count:9}:false {Text:a Count:10}:true]"},
		{errors.New("boom"), "boom"},
		{1500 * time.Millisecond, "1.5s"},
		{reading{time.Unix(0, 5e8).UTC(), 21.5}, "{at:1970-01-01 00:00:00.5 heat:21.5°C}"},
		{time.Unix(0, 0).In(time.FixedZone("", 9*3600)), "1970-01-01 09:00:00 +0900"},
		{strings.ToUpper, "func(string) string"},
		{ring, strings.Repeat("&{Next:", 5) + "&…" + strings.Repeat("}", 5)},
	} {
		if got := Format(c.value); got != c.want {
			t.Errorf("Format(%T) = %s, want %s", c.value, got, c.want)
		}
	}
}

func TestFormatIsBounded(t *testing.T) {
	cyclic, large := map[string]any{}, map[int]int{}
	for _, key := range strings.Fields("a b c d e f g h") {
		cyclic[key] = cyclic
	}
	for i := range 50_000 {
		large[i] = i
	}
	for _, value := range []any{cyclic, large, make([]int, 1e6), strings.Repeat("한", 1e6)} {
		if got := Format(value); len(got) > 2*maxValueBytes || !strings.Contains(got, " more") {
			t.Errorf("Format(%T) has %d bytes and ends %q", value, len(got), got[len(got)-40:])
		}
	}
	if got := Format(large); !strings.HasPrefix(got, "map[0:0 1:1 2:2 ") {
		t.Errorf("a large map starts %.40s", got)
	}
}

func TestOf(t *testing.T) {
	for name, c := range map[string]struct {
		values []any
		want   string
	}{
		"several values": {[]any{1, "a", true}, `1, "a", true`},
		"empty slice":    {[]any{[]word{}}, "[]"},
		"times":          {[]any{[]time.Time{time.Unix(0, 0).UTC()}}, "[1970-01-01 00:00:00]"},
		"structs": {[]any{[]*word{{" to\x1b", 12}, nil}}, `
┌─────────┬───────┐
│ Text    │ Count │
├─────────┼───────┤
│  to\x1b │    12 │
│ <nil>   │       │
└─────────┴───────┘`},
		"map of structs": {[]any{map[int]word{10: {"x", 1}, 2: {"", 2}}}, `
┌─────┬──────┬───────┐
│ key │ Text │ Count │
├─────┼──────┼───────┤
│   2 │      │     2 │
│  10 │ x    │     1 │
└─────┴──────┴───────┘`},
		"slice of maps": {[]any{[]map[string]any{{"p99.ms": 1.5}, {"host": "a"}}}, `
┌──────┬────────┐
│ host │ p99.ms │
├──────┼────────┤
│      │ 1.5    │
│ a    │        │
└──────┴────────┘`},
	} {
		if got, want := Render(Of(c.values...), Layout{}), strings.TrimPrefix(c.want, "\n")+"\n"; got != want {
			t.Errorf("%s: got\n%swant\n%s", name, got, want)
		}
	}
}

func TestLongSliceSaysWhatItLeftOut(t *testing.T) {
	table := Of(make([]word, 2100)).(*Table)
	if len(table.Rows) != maxStaticRows || table.Footer != "… 2,000 more rows" {
		t.Errorf("%d rows and footer %q", len(table.Rows), table.Footer)
	}
}
