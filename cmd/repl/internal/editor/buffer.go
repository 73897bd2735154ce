package editor

import (
	"io"
	"slices"

	"github.com/chzyer/readline"
)

// A buffer is readline without a terminal: it keeps the text, the kill ring and
// the history, and searches, but is fed one key at a time and draws nothing.
// Its own drawing knows neither newlines nor wide characters, and would compete
// with the screen's owner.
type buffer struct {
	text   []rune
	cursor int

	keys    io.Writer
	handled chan struct{}
	replace bool // readline is to take text and cursor from here at the next key
}

func newBuffer(history []string) (*buffer, error) {
	input, keys := io.Pipe()
	b := &buffer{keys: keys, handled: make(chan struct{})}
	nothing := func() error { return nil }
	lines, err := readline.NewEx(&readline.Config{
		Stdin:              input,
		Stdout:             io.Discard,
		Stderr:             io.Discard,
		Listener:           readline.FuncListener(b.keyHandled),
		HistoryLimit:       historyLimit + 1, // the entry being typed counts too
		HistorySearchFold:  true,
		FuncIsTerminal:     func() bool { return false },
		FuncGetWidth:       func() int { return 80 }, // it will not search without one
		FuncOnWidthChanged: func(func()) {},
		FuncMakeRaw:        nothing,
		FuncExitRaw:        nothing,
	})
	if err != nil {
		return nil, err
	}
	for _, entry := range history {
		_ = lines.SaveHistory(entry) // fails only when it has a file
	}
	go func() {
		for { // it takes keys only while it is asked for a line
			_, _ = lines.Readline()
		}
	}()
	return b, nil
}

func (b *buffer) keyHandled(text []rune, cursor int, key rune) ([]rune, int, bool) {
	if key == 0 { // a new line has begun
		return nil, 0, false
	}
	defer func() { b.handled <- struct{}{} }()
	if b.replace {
		b.replace = false
		return slices.Clone(b.text), b.cursor, true
	}
	b.text, b.cursor = text, cursor
	return nil, 0, false
}

// press sends the characters of one key and waits for its effect.
func (b *buffer) press(key ...rune) {
	_, _ = io.WriteString(b.keys, string(key)) // the pipe is never closed
	<-b.handled
}

// set replaces the text, and ends a search.
func (b *buffer) set(text []rune, cursor int) {
	b.text, b.cursor, b.replace = text, cursor, true
	b.press(readline.CharLineEnd)
}

func (b *buffer) moveTo(cursor int) { b.set(b.text, cursor) }

// splice puts text in place of a range, with the cursor after it.
func (b *buffer) splice(start, end int, text string) {
	inserted := []rune(text)
	b.set(slices.Concat(b.text[:start], inserted, b.text[end:]), start+len(inserted))
}

func (b *buffer) insert(text string) { b.splice(b.cursor, b.cursor, text) }

// pressWithin keeps a key from touching anything outside a range.
func (b *buffer) pressWithin(start, end int, key ...rune) {
	before, after := b.text[:start], b.text[end:]
	b.set(b.text[start:end], b.cursor-start)
	b.press(key...)
	b.set(slices.Concat(before, b.text, after), start+b.cursor)
}

// line returns the bounds of the line that holds a position.
func (b *buffer) line(position int) (start, end int) {
	start, end = position, position
	for start > 0 && b.text[start-1] != '\n' {
		start--
	}
	for end < len(b.text) && b.text[end] != '\n' {
		end++
	}
	return start, end
}

func (b *buffer) String() string { return string(b.text) }

func (b *buffer) beforeCursor() string { return string(b.text[:b.cursor]) }
