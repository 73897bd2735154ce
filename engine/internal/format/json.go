package format

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/runnel-go/runnel/engine/internal/column"
)

// JSON reads a value from each line, the elements of one array, or values that
// each span several lines.
type JSON struct {
	Elem reflect.Type
	Spelling
}

// values finds the text of each record in a JSON file.
type values interface {
	Splittable() bool
	Start(offset int64, aligned bool) error
	Offset() int64
	nextBefore(end int64) (string, error)
	// line returns the number of the line where the latest record began.
	line() int
}

type jsonDecoder struct {
	values
	path   string
	reader *JSONReader
}

// NewDecoder implements [Format].
func (j JSON) NewDecoder(f *File) (Decoder, error) {
	v, err := j.values(f)
	return &jsonDecoder{v, f.Path, j.newReader(func(key string) survey { return surveyJSON(f, key) })}, err
}

func (j JSON) values(f *File) (values, error) {
	head, err := f.Head(headerBytes)
	head = strings.TrimLeft(head, " \t\r\n")
	firstLine, rest := head, ""
	if end := strings.IndexAny(head, "\r\n"); end >= 0 {
		firstLine, rest = head[:end], strings.TrimSpace(head[end:])
	}
	oneLine := jsontext.Value(firstLine).IsValid(tokenOptions)
	if inner, ok := strings.CutPrefix(head, "["); ok {
		lists := j.Elem != nil && (j.Elem.Kind() == reflect.Slice || j.Elem.Kind() == reflect.Array)
		arrayALine := oneLine && rest != "" && j.Elem != nil && j.Elem.Kind() != reflect.Struct
		if inner = strings.TrimLeft(inner, " \t\r\n"); !arrayALine && (!lists || strings.HasPrefix(inner, "[")) {
			return newStream(f, true), err
		}
	}
	if !oneLine && rest != "" { // a first line that is broken, or a value laid out for people
		_, broken := jsontext.NewDecoder(strings.NewReader(head), tokenOptions).ReadValue()
		if broken == nil || strings.TrimSpace(firstLine) == "{" {
			return newStream(f, false), err
		}
	}
	return jsonLines{newLines(f)}, err
}

func (d *jsonDecoder) Next(p column.Pointer, end int64) error {
	text, err := d.nextBefore(end)
	if err != nil {
		return err
	}
	if err = d.reader.Read(text, p); err == nil {
		return nil
	}
	row := BadRow{File: d.path, Line: d.line(), Text: text}
	if key := (keyError{}); errors.As(err, &key) {
		row.Column, err = key.path, key.cause
	}
	return rowError(row, err)
}

type jsonLines struct{ *lines }

func (l jsonLines) line() int { return l.number(l.count) }

func (l jsonLines) nextBefore(end int64) (string, error) {
	for {
		if line, err := l.lines.nextBefore(end); err != nil || strings.TrimSpace(line) != "" {
			return line, err
		}
	}
}

// A stream is values that lines do not separate. After a fault of syntax it cannot go on.
type stream struct {
	file   *File
	tokens *jsontext.Decoder
	array  bool
	offset int64
	began  int64 // the latest value
	// Lines are counted, when a message needs them, by another reader of the file.
	counter *lineCounter
}

func newStream(f *File, array bool) *stream {
	s := &stream{file: f, array: array}
	s.tokens = jsontext.NewDecoder(s, tokenOptions, jsontext.AllowInvalidUTF8(true))
	return s
}

// Read serves the decoder, and keeps it from taking in a record without bounds.
func (s *stream) Read(p []byte) (int, error) {
	if s.file.offset-s.offset > MaxRecord {
		return 0, ErrLongRecord
	}
	return s.file.Read(p[:min(len(p), 1<<20)])
}

func (s *stream) Splittable() bool { return false }
func (s *stream) Offset() int64    { return s.offset }
func (s *stream) line() int        { return s.lineAt(s.began) }

func (s *stream) lineAt(offset int64) int {
	if s.counter == nil {
		s.counter = newLineCounter(s.file)
	}
	return s.counter.before(offset) + 1
}

func (s *stream) Start(offset int64, _ bool) error {
	for {
		if _, err := s.nextBefore(offset); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func (s *stream) nextBefore(end int64) (string, error) {
	if s.offset >= end {
		return "", io.EOF
	}
	var value jsontext.Value
	var err error
	for value == nil && err == nil {
		switch depth := s.tokens.StackDepth(); {
		case s.array && depth == 0:
			err = expect(s.tokens, '[', "an array")
		case s.array && s.tokens.PeekKind() == ']':
			_, err = s.tokens.ReadToken()
		default:
			value, err = s.tokens.ReadValue()
		}
	}
	at := s.tokens.InputOffset()
	switch syntax, isSyntax := errors.AsType[*jsontext.SyntacticError](err); {
	case err == nil:
		s.offset, s.began = at, at-int64(len(value))
		return string(bytes.TrimSpace(value)), nil
	case errors.Is(err, io.ErrUnexpectedEOF) && !s.file.whole, errors.Is(err, io.EOF):
		return "", io.EOF
	case errors.Is(err, ErrLongRecord):
		err = ErrLongRecord
	case isSyntax:
		at = syntax.ByteOffset
	}
	return "", fmt.Errorf("%s, line %d: %w", s.file.Path, s.lineAt(at), plainSyntax(err))
}

// surveyJSON looks at the strings under keys of one name, at any depth.
func surveyJSON(f *File, key string) survey {
	return func(shows func(string) reading, _ bool) reading {
		f, err := f.again()
		var records values
		if err == nil {
			records, err = JSON{}.values(f)
		}
		for want := fold(key); err == nil; {
			var text string
			text, err = records.nextBefore(1 << 62)
			tokens, wanted := jsontext.NewDecoder(strings.NewReader(text), tokenOptions), want == ""
			for token, err := tokens.ReadToken(); err == nil; token, err = tokens.ReadToken() {
				if kind, n := tokens.StackIndex(tokens.StackDepth()); kind == '{' && n%2 == 1 {
					wanted = fold(token.String()) == want
				} else if wanted && token.Kind() == '"' {
					if shown := shows(token.String()); shown != undecided {
						return shown
					}
				}
			}
		}
		return undecided
	}
}
