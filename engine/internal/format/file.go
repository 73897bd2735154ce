package format

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"strings"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A File is the text of a file: unpacked, in UTF-8 and without a byte-order mark.
type File struct {
	Path string
	Opening

	raw    *os.File
	stored *stored
	text   io.Reader
	offset int64
	packed bool
	plain  bool  // the text is the file's own bytes, so it can be entered anywhere
	mark   int64 // the length of the byte-order mark
	whole  bool  // the end that was reached is final

	checksummer *checksummer // may be nil
}

// Opening says how to read a file.
type Opening struct {
	Encoding string // of a file without a byte-order mark; "" is UTF-8
	Binary   bool   // the bytes are not text
	Growing  bool   // more may be written, so a record that lacks its end is left for later
	// Reading, if set, is called before each read from the disk.
	Reading func()
}

// stored reads the bytes on the disk, without moving the descriptor if it can.
type stored struct {
	file    *os.File
	regular bool
	at      int64
	reading func()
}

func (s *stored) Read(p []byte) (n int, err error) {
	if s.reading != nil {
		s.reading()
	}
	if !s.regular {
		n, err = s.file.Read(p)
	} else if n, err = s.file.ReadAt(p, s.at); n > 0 {
		err = nil
	}
	s.at += int64(n)
	return n, err
}

// CheckEncoding returns an error unless name is that of an encoding.
func CheckEncoding(name string) error {
	if _, err := htmlindex.Get(name); err != nil && name != "" {
		return fmt.Errorf(`there is no encoding %q; some are "windows-1252", "utf-16le", "shift_jis", "gbk" and "euc-kr"`, name)
	}
	return nil
}

const gzipMagic = "\x1f\x8b\x08"

// Open starts to read raw, which the caller closes.
func Open(raw *os.File, how Opening) (*File, error) {
	info, err := raw.Stat()
	if err != nil {
		return nil, Unreadable(raw.Name(), err)
	}
	f := &File{Path: raw.Name(), Opening: how, raw: raw, stored: &stored{file: raw, regular: info.Mode().IsRegular(), reading: how.Reading}}
	text := bufio.NewReader(f.stored)
	if magic, _ := text.Peek(len(gzipMagic)); string(magic) == gzipMagic {
		f.packed = true
		unpacked, err := gzip.NewReader(text)
		if f.unfinished(err) {
			f.text = strings.NewReader("")
			return f, nil
		} else if err != nil {
			return nil, Unreadable(f.Path, err)
		}
		text = bufio.NewReader(unpacked)
	}
	if f.text = text; how.Binary {
		return f, nil
	}
	var fallback transform.Transformer = transform.Nop
	if named, err := htmlindex.Get(how.Encoding); err == nil {
		fallback = named.NewDecoder()
	}
	start, _ := text.Peek(4)
	decoded, _, _ := transform.Bytes(unicode.BOMOverride(fallback), start)
	if how.Encoding != "" || !bytes.HasSuffix(start, decoded) || len(start)-len(decoded) == 2 || len(start)-len(decoded) == 1 {
		f.text = transform.NewReader(text, unicode.BOMOverride(fallback))
		return f, nil
	}
	f.mark, f.plain = int64(len(start)-len(decoded)), f.stored.regular && !f.packed
	_, err = text.Discard(int(f.mark))
	return f, err
}

func (f *File) unfinished(err error) bool { return f.Growing && errors.Is(err, io.ErrUnexpectedEOF) }

func (f *File) Read(p []byte) (int, error) {
	n, err := f.text.Read(p)
	if f.checksummer != nil {
		f.checksummer.record(p[:n], f.offset)
	}
	f.offset += int64(n)
	switch {
	case errors.Is(err, io.EOF):
		f.whole = !f.Growing || f.packed
	case f.unfinished(err):
		err = io.EOF
	case err != nil:
		err = Unreadable(f.Path, err)
	}
	return n, err
}

// Stored returns how far the bytes on the disk have been read.
func (f *File) Stored() int64 { return f.stored.at }

// again returns another reader of the same file, from its start.
func (f *File) again() (*File, error) {
	if !f.stored.regular {
		return nil, fmt.Errorf("%s cannot be read twice", f.Path)
	}
	return Open(f.raw, f.Opening)
}

// Head returns up to n bytes from the start of the text, and leaves them unread.
func (f *File) Head(n int64) (string, error) {
	head, err := io.ReadAll(io.LimitReader(f.text, n))
	rest := f.text
	if err != nil {
		rest = failing{err}
	}
	if f.text = io.MultiReader(bytes.NewReader(head), rest); err != nil && !f.unfinished(err) {
		return "", Unreadable(f.Path, err)
	}
	return string(head), nil
}

type failing struct{ err error }

func (f failing) Read([]byte) (int, error) { return 0, f.err }

// skipTo moves forward to an offset.
func (f *File) skipTo(offset int64) error {
	if f.plain {
		f.text, f.stored.at, f.offset = f.stored, min(offset, math.MaxInt64-f.mark)+f.mark, offset
		return nil
	}
	_, err := io.Copy(io.Discard, io.LimitReader(f, offset-f.offset))
	return err
}
