package keys

import (
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func readAll(in io.Reader) (codes []rune, pasted string) {
	for reader := NewReader(in); ; {
		key, err := reader.Read()
		if err != nil {
			return codes, pasted
		}
		codes, pasted = append(codes, key.Code), pasted+key.Text
	}
}

func TestKeysArrivingWholeOrByteByByte(t *testing.T) {
	const input = "한\x1b[A\x1bOD\x1b[3~\x1b[15~\x1b[1;5C\x1b\r\x1b\x03\x1b[200~a\t~\r\nb\r\x03\x1b[201~\b\n"
	want := []rune{'한', Up, Left, Delete, WordRight, AltEnter, CtrlC, Paste, Backspace, Enter}
	for _, in := range []io.Reader{strings.NewReader(input), iotest.OneByteReader(strings.NewReader(input))} {
		if codes, pasted := readAll(in); !slices.Equal(codes, want) || pasted != "a\t~\nb\n\x03" {
			t.Errorf("keys %v with paste %q, want %v", codes, pasted, want)
		}
	}
}
