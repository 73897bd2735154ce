// Package format turns the bytes of files into records, and records into bytes.
package format

import (
	"errors"
	"fmt"

	"github.com/runnel-go/runnel/engine/internal/column"
)

// MaxRecord is the length in bytes of the longest line or record that is read.
const MaxRecord = 16 << 20

// ErrLongRecord is the cause of the error for a record beyond [MaxRecord].
var ErrLongRecord = fmt.Errorf("a record is longer than the limit of %d MiB", MaxRecord>>20)

// A Format is the plain description of how records are laid out in a file.
type Format interface {
	NewDecoder(f *File) (Decoder, error)
}

// A Decoder reads the records of one file. Its offsets count bytes of the file's text.
type Decoder interface {
	// Splittable reports whether several decoders can each read a stretch.
	Splittable() bool
	// Start goes to the first record that begins at offset or later. It is called
	// once. Aligned says that the offset came from Offset.
	Start(offset int64, aligned bool) error
	// Next stores the next record in the zero value at p. It returns io.EOF if
	// none begins before end. After a [*BadRow] it can go on.
	Next(p column.Pointer, end int64) error
	// Offset returns where the records that Next has not yet dealt with begin.
	Offset() int64
}

// A BadRow is a record that could not be read.
type BadRow struct {
	File   string
	Line   int
	Column string
	Text   string
	Reason string
}

func (b *BadRow) Error() string {
	if b.Column == "" {
		return fmt.Sprintf("%s, line %d: %s", b.File, b.Line, b.Reason)
	}
	return fmt.Sprintf("%s, line %d, column %q: %s", b.File, b.Line, b.Column, b.Reason)
}

// RootCause strips the layers of an error that repeat what a message already says.
func RootCause(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}

// Unreadable is the error for a path that could not be opened or read.
func Unreadable(path string, err error) error {
	return fmt.Errorf("cannot read %s: %w", path, RootCause(err))
}

// Text makes a string of each line.
type Text struct{}

// NewDecoder implements [Format].
func (Text) NewDecoder(f *File) (Decoder, error) { return textDecoder{newLines(f)}, nil }

type textDecoder struct{ *lines }

func (d textDecoder) Next(p column.Pointer, end int64) (err error) {
	*(*string)(p), err = d.nextBefore(end)
	return err
}
