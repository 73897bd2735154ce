package display

import (
	"strings"
	"testing"
	"time"
)

func TestTableRowsAreEquallyWideAndFit(t *testing.T) {
	table := &Table{
		Columns: []Column{{Name: "이름"}, {Name: "n", Numeric: true}, {Name: "note"}, {Name: "more"}},
		Rows: [][]string{
			{"한글", "1234567890123", "👩‍💻 🇰🇷 ❤️", "\uffffxx"},
			{"\u1112\u1161\u11ab", "2", strings.Repeat("漢字", 40), "a\nb\tc"},
			{"", "", "", ""},
			{"e\u0301", "3", strings.Repeat("👍🏽", 30), "│"},
		},
	}
	for _, width := range []int{0, 200, 80, 61, 40, 25, 16} {
		lines := table.Lines(Layout{Width: width})
		if len(lines) != len(table.Rows)+4 {
			t.Errorf("width %d: %d lines", width, len(lines))
		}
		for _, line := range lines {
			if Width(line) != Width(lines[0]) || width > 0 && Width(line) > width {
				t.Fatalf("width %d: ragged or too wide:\n%s", width, strings.Join(lines, "\n"))
			}
		}
		if text := strings.Join(lines, "\n"); strings.Contains(text, "123") && !strings.Contains(text, "1234567890123") {
			t.Errorf("width %d: a number was cut:\n%s", width, text)
		}
	}
	if text := Render(table, Layout{}); !strings.Contains(text, "👩‍💻 🇰🇷 ❤️") {
		t.Errorf("emoji were changed:\n%s", text)
	}
}

func TestNarrowTableMarksMissingColumns(t *testing.T) {
	table := Of([]word{{"a long piece of text", 123456789}})
	if got, want := table.Lines(Layout{Width: 20})[3], "│ a long piec… │ … │"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestNarrowTableKeepsWhatTellsTimesApart(t *testing.T) {
	at := func(day, hour int) time.Time {
		return time.Date(2026, 3, day, hour, 0, 0, 0, time.FixedZone("", -5*3600))
	}
	table := Of([]struct{ A, B time.Time }{{at(1, 9), at(1, 9)}, {at(1, 10), at(2, 9)}})
	if got, want := table.Lines(Layout{Width: 40})[4], "│ 10:00:00 │ 2026-03-02 09:00:00 │"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
