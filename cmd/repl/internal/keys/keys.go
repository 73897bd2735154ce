// Package keys decodes what a terminal sends into key presses and pastes.
package keys

import (
	"bufio"
	"bytes"
	"io"
	"strings"
)

// A Key is one key press or one paste.
type Key struct {
	Code rune   // a character, a control character or one of the constants below
	Text string // what was pasted

	// Burst is set if the key came in one piece with others, faster than anyone
	// types, and Lines if that piece held several lines: the marks of a paste
	// in a terminal that does not announce pastes.
	Burst, Lines bool
}

// Control characters.
const (
	CtrlC     = 'C' - '@'
	CtrlD     = 'D' - '@'
	CtrlG     = 'G' - '@'
	CtrlL     = 'L' - '@'
	CtrlR     = 'R' - '@'
	CtrlS     = 'S' - '@'
	CtrlZ     = 'Z' - '@'
	Tab       = '\t'
	Enter     = '\r'
	Backspace = 0x7f
	escape    = 0x1b
)

// Keys that are not characters.
const (
	Up rune = -1 - iota
	Down
	Left
	Right
	Home
	End
	PageUp
	PageDown
	Delete
	WordLeft
	WordRight
	DeleteWord
	BackspaceWord
	AltEnter
	Paste
)

// sequences gives the key for what follows an escape character.
var sequences = map[string]rune{
	"[A": Up, "OA": Up, "[B": Down, "OB": Down, "[C": Right, "OC": Right, "[D": Left, "OD": Left,
	"[H": Home, "OH": Home, "[1~": Home, "[7~": Home, "[F": End, "OF": End, "[4~": End, "[8~": End,
	"[5~": PageUp, "[6~": PageDown, "[3~": Delete, "[200~": Paste,
	"b": WordLeft, "[1;5D": WordLeft, "[1;3D": WordLeft, "f": WordRight, "[1;5C": WordRight, "[1;3C": WordRight,
	"d": DeleteWord, "\x7f": BackspaceWord, "\r": AltEnter,
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// A Reader reads keys from a terminal in raw mode.
type Reader struct {
	in      *bufio.Reader
	piece   pieceReader
	afterCR bool
}

// NewReader returns a Reader for the terminal's input.
func NewReader(terminal io.Reader) *Reader {
	r := &Reader{piece: pieceReader{Reader: terminal}}
	r.in = bufio.NewReader(&r.piece)
	return r
}

// Read returns the next key. Sequences that it does not know are skipped.
func (r *Reader) Read() (Key, error) {
	for {
		code, _, err := r.in.ReadRune()
		key := Key{Code: code, Burst: r.piece.burst, Lines: r.piece.lines}
		afterCR := r.afterCR
		r.afterCR = code == '\r'
		switch code {
		case '\n':
			if key.Code = Enter; afterCR && key.Burst {
				continue
			}
		case '\b':
			key.Code = Backspace
		case escape:
			key.Code = sequences[r.sequence()]
		}
		if key.Code == Paste {
			key.Text, err = r.paste()
		}
		if key.Code != 0 || err != nil {
			return key, err
		}
	}
}

// sequence reads what follows an escape character. A failed read ends it, and
// shows again at the next key.
func (r *Reader) sequence() string {
	first, _, _ := r.in.ReadRune()
	sequence := string(first)
	if first != '[' && first != 'O' {
		if _, known := sequences[sequence]; !known {
			_ = r.in.UnreadRune() // Escape by itself, and then a key
		}
		return sequence
	}
	for {
		b, err := r.in.ReadByte()
		if sequence += string(rune(b)); err != nil || b < ' ' || b >= '@' {
			return sequence
		}
	}
}

func (r *Reader) paste() (string, error) {
	var text []byte
	for {
		piece, err := r.in.ReadBytes('~')
		var ended bool
		if text, ended = bytes.CutSuffix(append(text, piece...), []byte("\x1b[201~")); ended || err != nil {
			return lineEnds.Replace(string(text)), err
		}
	}
}

// A pieceReader notes what the latest read looked like.
type pieceReader struct {
	io.Reader
	burst, lines bool
}

func (r *pieceReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.burst = n > 1
	r.lines = bytes.ContainsAny(bytes.TrimRight(p[:n], "\r\n"), "\r\n")
	return n, err
}
