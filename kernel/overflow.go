package kernel

import (
	"bytes"
	"fmt"
	"unicode/utf8"

	"github.com/runnel-go/runnel/display"
)

const (
	tailBytes = 4 << 10
	tailLines = 20
)

// An overflow takes a cell's output once there is too much. It is one display,
// updated in place, that shows the end and counts the rest.
type overflow struct {
	id           string // "" until it is first sent
	changed      bool
	tail         []byte
	bytes, lines int64 // tail included
}

var newline = []byte("\n")

func (f *overflow) write(p []byte) {
	f.changed = true
	f.bytes += int64(len(p))
	f.lines += int64(bytes.Count(p, newline))
	if f.tail = append(f.tail, last(p, tailBytes)...); len(f.tail) > 2*tailBytes {
		f.tail = append(f.tail[:0], last(f.tail, tailBytes)...)
	}
}

func (f *overflow) view() display.View {
	tail := last(f.tail, tailBytes)
	for partial := int64(len(tail)) < f.bytes; partial || bytes.Count(tail, newline) > tailLines; partial = false {
		if _, rest, _ := bytes.Cut(tail, newline); len(rest) > 0 {
			tail = rest
		}
	}
	for len(tail) > 0 && !utf8.RuneStart(tail[0]) {
		tail = tail[1:]
	}
	lines, size := f.lines-int64(bytes.Count(tail, newline)), f.bytes-int64(len(tail))
	return display.Text(fmt.Sprintf("… too much output: %s (%s) left out. It ends:\n%s", display.Count(lines, "line"), display.Count(size, "byte"), tail))
}

func last(p []byte, n int) []byte { return p[max(0, len(p)-n):] }

// fitting returns how much of p goes into room: all of it, or else whole lines if there are any.
func fitting(p []byte, room int) int {
	if len(p) <= room {
		return len(p)
	}
	if end := bytes.LastIndexByte(p[:room], '\n'); end >= 0 || len(p) <= tailBytes {
		return end + 1
	}
	return wholeCharacters(p[:room])
}

// wholeCharacters returns the length of p without a character that has only begun.
func wholeCharacters(p []byte) int {
	for i := len(p) - 1; i >= 0 && i > len(p)-utf8.UTFMax; i-- {
		if utf8.RuneStart(p[i]) && !utf8.FullRune(p[i:]) {
			return i
		}
	}
	return len(p)
}
