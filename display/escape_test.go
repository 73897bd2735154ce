package display

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestEscape(t *testing.T) {
	for text, want := range map[string]string{
		"plain 한글 👩‍💻":       "plain 한글 👩‍💻",
		"a\tb\nc\r\n":        "a\tb\nc\n",
		"\x1b[2J\a\rover":    `\x1b[2J\a\rover`,
		"\u009b31m\x7f\x00":  `\u009b31m\x7f\x00`,
		"bad \xff\xc3":       `bad \xff\xc3`,
		"\u202egnp.exe":      `\u202egnp.exe`,
		"real \ufffd itself": "real \ufffd itself",
	} {
		if got := Escape(text); got != want {
			t.Errorf("Escape(%q) = %q, want %q", text, got, want)
		}
	}
	if got, want := EscapeLine("a\tb\r\n"), `a\tb\r\n`; got != want {
		t.Errorf("EscapeLine = %q, want %q", got, want)
	}
}

func TestEscaperDoesNotDependOnWhereWritesEnd(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"a", "한", "😀", "\r", "\n", "\x1b", "\u009b", "\xe2", "\x80", "\u202e"}
	for range 500 {
		var text, got strings.Builder
		for range 12 {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		escaper := NewEscaper(&got)
		for rest := []byte(text.String()); len(rest) > 0; {
			n, _ := escaper.Write(rest[:1+random.IntN(min(4, len(rest)))])
			rest = rest[n:]
		}
		if err := escaper.Flush(); err != nil || got.String() != Escape(text.String()) {
			t.Fatalf("%q became %q (%v), want %q", text.String(), got.String(), err, Escape(text.String()))
		}
	}
}
