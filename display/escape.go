package display

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/clipperhouse/displaywidth"
)

// Escape makes text safe for a terminal. Control characters other than newline
// and tab, characters that reorder text, and invalid UTF-8 are spelled as Go
// would spell them in a string. CRLF counts as a newline.
func Escape(text string) string {
	return escape(strings.ReplaceAll(text, "\r\n", "\n"), "\n\t")
}

// EscapeLine is like [Escape] but spells out newlines and tabs too.
func EscapeLine(text string) string { return escape(text, "") }

func escape(text, keep string) string {
	var out strings.Builder
	copied := 0
	for i, r := range text {
		if ' ' <= r && r <= '~' {
			continue
		}
		_, size := utf8.DecodeRuneInString(text[i:])
		invalid := r == utf8.RuneError && size == 1
		if !invalid && (!isControl(r) || strings.ContainsRune(keep, r)) {
			continue
		}
		quoted := strconv.QuoteToASCII(text[i : i+size])
		out.WriteString(text[copied:i])
		out.WriteString(quoted[1 : len(quoted)-1])
		copied = i + size
	}
	if copied == 0 {
		return text
	}
	return out.String() + text[copied:]
}

func isControl(r rune) bool {
	return unicode.IsControl(r) || unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp) || r == standInMark
}

// An Escaper is a writer that applies [Escape] to a stream whose writes may end
// in the middle of a character. It is safe for concurrent use.
type Escaper struct {
	mu   sync.Mutex
	out  io.Writer
	held string // the start of a character or of a CRLF
}

// NewEscaper returns an Escaper that writes to out.
func NewEscaper(out io.Writer) *Escaper { return &Escaper{out: out} }

func (e *Escaper) Write(p []byte) (int, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	text := e.held + string(p)
	end := len(text) - unfinished(text)
	e.held = text[end:]
	if _, err := io.WriteString(e.out, Escape(text[:end])); err != nil {
		return 0, err
	}
	return len(p), nil
}

// Flush writes bytes that were held back in the hope of more.
func (e *Escaper) Flush() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.held == "" {
		return nil
	}
	_, err := io.WriteString(e.out, Escape(e.held))
	e.held = ""
	return err
}

// unfinished counts the bytes at the end of text whose meaning depends on what follows.
func unfinished(text string) int {
	if strings.HasSuffix(text, "\r") {
		return 1
	}
	for n := 1; n < utf8.UTFMax && n <= len(text); n++ {
		if tail := text[len(text)-n:]; utf8.RuneStart(tail[0]) && !utf8.FullRuneInString(tail) {
			return n
		}
	}
	return 0
}

// Width returns the number of terminal columns that escaped text takes.
func Width(text string) int { return displaywidth.String(text) }

// Truncate shortens escaped text to at most width columns, marking the cut.
func Truncate(text string, width int) string {
	return displaywidth.TruncateString(text, width, "…")
}

// Count returns "1 row" or "12,345 rows".
func Count(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return grouped(n) + " " + noun
}

func grouped(n int64) string {
	if n < 1000 {
		return strconv.FormatInt(n, 10)
	}
	return fmt.Sprintf("%s,%03d", grouped(n/1000), n%1000)
}
