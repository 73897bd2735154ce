package format

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/runnel-go/runnel/engine/internal/column"
)

// A filler reads the next JSON value into the zero value at p.
type filler func(d *jsontext.Decoder, p column.Pointer) error

// A keyError says under which key a value was at fault.
type keyError struct {
	path  string
	cause error
}

func (k keyError) Error() string { return k.path + ": " + k.cause.Error() }

func under(key string, err error) error {
	if inner := (keyError{}); errors.As(err, &inner) {
		return keyError{key + "." + inner.path, inner.cause}
	}
	return keyError{key, err}
}

// A JSONReader turns JSON values into records.
type JSONReader struct {
	Spelling
	survey  func(key string) survey
	structs map[reflect.Type]*filler
	fill    filler
	input   bytes.Buffer
	tokens  jsontext.Decoder
}

// NewReader returns a reader of values that are not part of a file.
func (j JSON) NewReader() *JSONReader {
	return j.newReader(func(string) survey {
		return func(func(string) reading, bool) reading { return undecided }
	})
}

func (j JSON) newReader(survey func(key string) survey) *JSONReader {
	r := &JSONReader{Spelling: j.Spelling, survey: survey, structs: map[reflect.Type]*filler{}}
	r.fill = r.filler(field{typ: j.Elem})
	return r
}

// Duplicates are caught where they matter, which is cheaper than everywhere.
var tokenOptions = jsontext.AllowDuplicateNames(true)

// Read fills the zero value at p from text, which holds one value.
func (r *JSONReader) Read(text string, p column.Pointer) error {
	r.input.Reset()
	r.input.WriteString(text)
	r.tokens.Reset(&r.input, tokenOptions)
	err := r.fill(&r.tokens, p)
	if err == nil && strings.TrimSpace(text[r.tokens.InputOffset():]) != "" {
		return errors.New("there is more after the value; a line must hold just one")
	}
	if err != nil && !utf8.ValidString(text) {
		return ambiguity{errNotUTF8}
	}
	if inner := (keyError{}); errors.As(err, &inner) {
		return keyError{inner.path, plainSyntax(inner.cause)}
	}
	return plainSyntax(err)
}

func plainSyntax(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		return errors.New("the JSON is cut short")
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Errorf("not valid JSON: %w", syntax.Err)
	}
	return err
}

func (r *JSONReader) filler(f field) filler {
	fill := r.valueFiller(f)
	return func(d *jsontext.Decoder, p column.Pointer) error {
		if d.PeekKind() != 'n' {
			return fill(d, p)
		}
		if _, err := d.ReadToken(); err != nil || f.optional {
			return err
		}
		if f.goName == "" {
			return errors.New("the value is null")
		}
		return fmt.Errorf("the value is null; if it may be, make the field %s a *%s", f.goName, f.typ)
	}
}

func (r *JSONReader) valueFiller(f field) filler {
	t, values := f.typ, column.TypeOf(f.typ)
	plain := t
	if t.Kind() == reflect.Pointer {
		plain = t.Elem()
	}
	own := plain != timeType && reflect.PointerTo(plain).Implements(reflect.TypeFor[json.Unmarshaler]())
	switch set := r.setter(f, r.survey(f.name)); {
	case own:
	case set != nil:
		return r.scalar(f, plain, set)
	case t.Kind() == reflect.Struct:
		return r.object(t)
	case t.Kind() == reflect.Pointer && plain.Kind() == reflect.Struct:
		fill := r.object(plain)
		return func(d *jsontext.Decoder, p column.Pointer) error {
			held := reflect.New(plain).UnsafePointer()
			*(*column.Pointer)(p) = held
			return fill(d, held)
		}
	case t.Kind() == reflect.Slice && t.Elem().Kind() != reflect.Uint8 && t.Elem() != t:
		return list(values, r.filler(field{name: f.name, typ: t.Elem(), optional: nillable(t.Elem()), layout: f.layout}))
	}
	return func(d *jsontext.Decoder, p column.Pointer) error {
		value, err := d.ReadValue()
		if err != nil {
			return err
		}
		return json.Unmarshal(value, values.Value(p).Addr().Interface())
	}
}

func (r *JSONReader) scalar(f field, plain reflect.Type, set setter) filler {
	// A JSON number is spelled in one way, whatever has been said about text.
	exact := r.Spelling
	exact.Decimals = DecimalPoint
	setNumber := exact.setter(f, r.survey(f.name))
	if plain == durationType { // as encoding/json writes it
		if f.typ == plain {
			f.typ = reflect.TypeFor[int64]()
		} else {
			f.typ = reflect.TypeFor[*int64]()
		}
		setNumber = exact.setter(f, nil)
	}
	return func(d *jsontext.Decoder, p column.Pointer) error {
		value, err := d.ReadValue()
		switch {
		case err != nil:
			return err
		case value[0] == '{' || value[0] == '[':
			return fmt.Errorf("%s does not fit in a %s", quote(string(value)), plain)
		case value[0] != '"':
			return setNumber(p, string(value))
		case bytes.IndexByte(value, '\\') < 0:
			return set(p, string(value[1:len(value)-1]))
		}
		text, err := jsontext.AppendUnquote(nil, value)
		if err != nil {
			return err
		}
		return set(p, string(text))
	}
}

func expect(d *jsontext.Decoder, kind jsontext.Kind, what string) error {
	token, err := d.ReadToken()
	if err == nil && token.Kind() != kind {
		return fmt.Errorf("there is %s where %s is needed", quote(token.String()), what)
	}
	return err
}

func list(values *column.Type, fill filler) filler {
	return func(d *jsontext.Decoder, p column.Pointer) error {
		if err := expect(d, '[', "an array"); err != nil {
			return err
		}
		slice := values.Value(p)
		slice.Set(reflect.MakeSlice(values.Reflect, 0, 0))
		for i := 0; d.PeekKind() != ']'; i++ {
			slice.Grow(1)
			slice.SetLen(i + 1)
			if err := fill(d, slice.Index(i).Addr().UnsafePointer()); err != nil {
				return under(fmt.Sprint(i), err)
			}
		}
		_, err := d.ReadToken()
		return err
	}
}

// An object fills one type of struct.
type object struct {
	fields  []field
	fillers []filler
	exact   map[string]int // by name
	folded  map[string]int
	known   map[string]match // by key as it is written
	// The keys of the latest object, since the next mostly has the same.
	order []writtenKey
}

type match struct {
	field int // -1 if there is none
	exact bool
}

type writtenKey struct {
	text string
	match
}

const maxKnownKeys = 1000

func (r *JSONReader) object(t reflect.Type) filler {
	if known := r.structs[t]; known != nil { // it may be in the making
		return func(d *jsontext.Decoder, p column.Pointer) error { return (*known)(d, p) }
	}
	o := &object{fields: fieldsOf(t, "json"), exact: map[string]int{}, folded: map[string]int{}, known: map[string]match{}}
	fill := filler(o.fill)
	r.structs[t] = &fill
	for i, f := range o.fields {
		o.fillers, o.exact[f.name], o.folded[fold(f.name)] = append(o.fillers, r.filler(f)), i, i
	}
	return fill
}

// find returns what the nth key of an object stands for.
func (o *object) find(key []byte, n int) match {
	if n < len(o.order) && o.order[n].text == string(key) {
		return o.order[n].match
	}
	m, ok := o.known[string(key)]
	if !ok {
		name, _ := jsontext.AppendUnquote(nil, key) // the decoder has checked it
		if m.field, m.exact = o.exact[string(name)]; !m.exact {
			if m.field, ok = o.folded[fold(string(name))]; !ok {
				m.field = -1
			}
		}
		if len(o.known) < maxKnownKeys && len(key) < 100 {
			o.known[string(key)] = m
		}
	}
	if n == len(o.order) && n < maxKnownKeys {
		o.order = append(o.order, writtenKey{string(key), m})
	}
	return m
}

// How a field has been filled.
const (
	unfilled byte = iota
	bySimilarKey
	byTwoSimilarKeys
	byExactKey
)

func (o *object) fill(d *jsontext.Decoder, p column.Pointer) error {
	if err := expect(d, '{', "an object"); err != nil {
		return err
	}
	var room [64]byte
	filled := append(room[:0], make([]byte, len(o.fields))...)
	for n := 0; d.PeekKind() != '}'; n++ {
		key, err := d.ReadValue()
		if err != nil {
			return err
		}
		m := o.find(key, n)
		if m.field < 0 || filled[m.field] != unfilled && !m.exact {
			if m.field >= 0 && filled[m.field] == bySimilarKey {
				filled[m.field] = byTwoSimilarKeys
			}
			if err := d.SkipValue(); err != nil {
				return err
			}
			continue
		}
		f := &o.fields[m.field]
		at := column.Offset(p, f.offset)
		if filled[m.field] == byExactKey {
			return keyError{f.name, errors.New("the key is there twice")}
		} else if filled[m.field] != unfilled {
			column.TypeOf(f.typ).Zero(at)
		}
		if filled[m.field] = bySimilarKey; m.exact {
			filled[m.field] = byExactKey
		}
		if err := o.fillers[m.field](d, at); err != nil {
			return under(f.name, err)
		}
	}
	if _, err := d.ReadToken(); err != nil {
		return err
	}
	for i, how := range filled {
		if f := &o.fields[i]; how == byTwoSimilarKeys {
			return keyError{f.name, errors.New("two keys fit the field; give it the exact name of one in a tag")}
		} else if how == unfilled && !f.optional {
			return keyError{f.name, fmt.Errorf("the key is missing; if it may be, make the field %s a *%s", f.goName, f.typ)}
		}
	}
	return nil
}
