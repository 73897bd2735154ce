package editor

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/runnel-go/runnel/cmd/repl/internal/keys"
	"github.com/runnel-go/runnel/cmd/repl/internal/screen"
	"github.com/runnel-go/runnel/display"
	"github.com/runnel-go/runnel/interp"
)

const up, down, left, del = "\x1b[A", "\x1b[B", "\x1b[D", "\x1b[3~"

// typed returns an editor after some keys, and the entries that they submitted.
func typed(t *testing.T, input string, history ...string) (*Editor, []string) {
	t.Helper()
	session, err := interp.New(interp.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(session.Close)
	e, err := New(session, history)
	if err != nil {
		t.Fatal(err)
	}
	var entries []string
	for reader := keys.NewReader(iotest.OneByteReader(strings.NewReader(input))); ; {
		key, err := reader.Read()
		if err != nil {
			return e, entries
		}
		switch outcome := e.Press(key); outcome {
		case Submitted:
			entries = append(entries, e.Finish(outcome))
		case Abandoned, EndOfInput:
			e.Finish(outcome)
		}
	}
}

func TestEditing(t *testing.T) {
	history := []string{"first", "f(\n\t1,\n)", "last"}
	for _, c := range []struct{ name, keys, want string }{
		{"indentation", "func f() {\rif true {\rg()\r}\r}\r", "func f() {\n\tif true {\n\t\tg()\n\t}\n}"},
		{"chain", "a.\rb().\rc()\r", "a.\n\tb().\n\tc()"},
		{"raw string", "f(`a\r}b`)\r", "f(`a\n}b`)"},
		{"forced line", "a\x1b\rb" + up + "1\r", "a1\nb"},
		{"whole emoji", "a👩‍💻한" + left + "\x7f\r", "a한"},
		{"delete", del + "ab\x01" + del + "\r", "b"},
		{"kill keeps to its line", "ab\x1b\rcd" + up + left + "\x0b" + down + "\x05\x19\r", "a\ncdb"},
		{"word kill keeps what follows", "ab cd" + left + left + left + "\x17\r", " cd"},
		{"abandoned", "junk\x03ok\r", "ok"},
		{"history holds whole entries", up + up + "\r", "f(\n\t1,\n)"},
		{"draft survives history", "x" + up + down + "\r", "x"},
		{"search", "\x12FIR\r", "first"},
		{"search, then edit", "\x12st\x12\x051\r", "first1"},
		{"search given up", "x\x12las\x07\r", "x"},
		{"found entry joins history", "\x12fir\r" + up + "\r", "first"},
		{"completion", "strings.ToUpperS\t\r", "strings.ToUpperSpecial"},
		{"completion menu", "strings.ToUp\t\t\t\r\r", "strings.ToUpperSpecial"},
		{"paste", "\x1b[200~a\tb\r\tc\x1b[201~\r", "a\tb\n\tc"},
	} {
		if _, entries := typed(t, c.keys, history...); len(entries) == 0 || entries[len(entries)-1] != c.want {
			t.Errorf("%s: entries %q, want %q last", c.name, entries, c.want)
		}
	}
}

func TestWrappingAndCursor(t *testing.T) {
	for _, c := range []struct {
		keys   string
		lines  []string
		cursor screen.Position
	}{
		{"한글👩‍💻x" + left, []string{"go> 한글👩‍💻", "x"}, screen.Position{Row: 1}},
		{"a한글한" + left, []string{"go> a한글", "한"}, screen.Position{Row: 1}},
		{"abcdef", []string{"go> abcdef", ""}, screen.Position{Row: 1}},
		{"{\rx" + up, []string{"go> {", "...     x"}, screen.Position{Column: 5}},
		{"\x1b[200~\x1b\x1b[201~", []string{`go> \x1b`}, screen.Position{Column: 8}},
	} {
		e, _ := typed(t, c.keys)
		if got := e.Region("go> ", display.Layout{Width: 10}); !slices.Equal(got.Lines, c.lines) || *got.Cursor != c.cursor {
			t.Errorf("%q: %q with the cursor at %v, want %q at %v", c.keys, got.Lines, *got.Cursor, c.lines, c.cursor)
		}
	}
}

func TestHistoryFileIsTrimmed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "history")
	for i := range 2*historyLimit + 1 {
		if err := History(path).Add("a\n" + strconv.Itoa(i)); err != nil {
			t.Fatal(err)
		}
	}
	entries, err := History(path).Load()
	if err != nil || len(entries) != historyLimit || entries[historyLimit-1] != "a\n2000" {
		t.Fatalf("%d entries, error %v", len(entries), err)
	}
	if data, _ := os.ReadFile(path); strings.Count(string(data), "\n") != historyLimit {
		t.Errorf("the file keeps %d lines", strings.Count(string(data), "\n"))
	}
}
