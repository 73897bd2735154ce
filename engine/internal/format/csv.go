package format

import (
	"errors"
	"fmt"
	"io"
	"math"
	"reflect"
	"slices"

	"github.com/runnel-go/runnel/engine/internal/column"
)

// CSV fills a struct, or a map[string]string, from each row under a header.
type CSV struct {
	Elem      reflect.Type
	Delimiter string   // "" means the one that the header has
	Columns   []string // for a file without a header
	Spelling
}

var stringMap = reflect.TypeFor[map[string]string]()

// fields returns nil for a map.
func (c CSV) fields() []field {
	if c.Elem.Kind() != reflect.Struct {
		return nil
	}
	return fieldsOf(c.Elem, "csv", "json")
}

// Check reports whether rows can be read into c.Elem.
func (c CSV) Check() error {
	if c.Elem == nil || !c.Elem.ConvertibleTo(stringMap) && (len(c.fields()) == 0 || c.Elem == timeType) {
		return errors.New("give a sample of the rows, which is a struct with fields, as in Row{}, or map[string]string{}")
	}
	for _, f := range c.fields() {
		if c.setter(f, nil) == nil {
			return fmt.Errorf("a CSV cell cannot fill the field %s, which is %s; give its type an UnmarshalText method, or tag it `csv:\"-\"`", f.goName, f.typ)
		}
	}
	return nil
}

// A binding ties a column to a field.
type binding struct {
	column  int
	offset  uintptr
	set     setter
	numeric bool
}

type csvDecoder struct {
	CSV
	*rows
	header   *header
	named    int // the columns up to the last that has a name
	bindings []binding
}

// NewDecoder implements [Format].
func (c CSV) NewDecoder(f *File) (Decoder, error) {
	fields := c.fields()
	h, err := c.findHeader(f, fields)
	if h == nil {
		return nothingYet{}, err
	}
	d := &csvDecoder{CSV: c, rows: newRows(newLines(f), h.delimiter, c.Verbatim), header: h, named: len(h.names)}
	for d.named > 0 && h.names[d.named-1] == "" {
		d.named--
	}
	if _, missing := h.match(fields); missing != nil {
		return nil, h.lacks(f, missing)
	}
	columns := newColumnIndex(h.names)
	for _, field := range fields {
		switch at := columns.findColumns(field); len(at) {
		case 0:
		case 1:
			d.bindings = append(d.bindings, binding{at[0], field.offset, c.setter(field, d.survey(at[0])), isNumeric(field.typ)})
		default:
			return nil, fmt.Errorf("%s, line %d: columns %d and %d both fit the field %s; rename one, or give the field the exact name in a tag", f.Path, h.line, at[0]+1, at[1]+1, field.goName)
		}
	}
	firstColumns := map[string]int{}
	for i, name := range h.names {
		first, isRepeated := firstColumns[name]
		firstColumns[name] = i
		if fields == nil && name != "" && isRepeated {
			return nil, fmt.Errorf("%s, line %d: columns %d and %d are both named %s; rename one", f.Path, h.line, first+1, i+1, quote(name))
		}
	}
	return d, nil
}

// nothingYet is the decoder of a file that is empty.
type nothingYet struct{}

func (nothingYet) Splittable() bool                 { return false }
func (nothingYet) Start(int64, bool) error          { return nil }
func (nothingYet) Next(column.Pointer, int64) error { return io.EOF }
func (nothingYet) Offset() int64                    { return 0 }

func (d *csvDecoder) Start(offset int64, aligned bool) error {
	if aligned && offset > d.header.end {
		err := d.lines.Start(offset, true)
		d.offset = d.lines.offset
		return err
	}
	return d.skipTo(max(offset, d.header.end))
}

func (d *csvDecoder) Next(p column.Pointer, end int64) error {
	err := d.next(end)
	for err == nil && (d.blank() || d.repeatsHeader()) {
		err = d.next(end)
	}
	if err != nil {
		if errors.As(err, new(syntaxError)) {
			return d.bad("", err)
		}
		return err
	}
	if n := len(d.cells); n != d.named && !d.fits() {
		return d.bad("", fmt.Errorf("the row has %d cells, but the header has %d", n, len(d.header.names)))
	}
	if d.Elem.Kind() == reflect.Map {
		return d.fillMap(p)
	}
	for _, b := range d.bindings {
		if err := b.set(column.Offset(p, b.offset), d.cells[b.column]); err != nil {
			return d.bad(d.header.names[b.column], err)
		}
	}
	return nil
}

// repeatsHeader is true where files have been joined end to end.
func (d *csvDecoder) repeatsHeader() bool {
	return d.cells[0] == d.header.names[0] && d.named > 1 && d.Columns == nil && slices.Equal(d.cells, d.header.names)
}

// fits allows cells beyond the named columns if the header has room for them, or they are empty.
func (d *csvDecoder) fits() bool {
	extra := d.cells[min(len(d.cells), len(d.header.names)):]
	return len(d.cells) >= d.named && !slices.ContainsFunc(extra, func(cell string) bool { return cell != "" })
}

func (d *csvDecoder) fillMap(p column.Pointer) error {
	row, text := make(map[string]string, d.named), make([]string, 1)
	for i, name := range d.header.names[:d.named] {
		if err := d.setString(column.Of(text).At(0), d.cells[i]); err != nil {
			return d.bad(name, err)
		}
		row[name] = text[0]
	}
	*(*map[string]string)(p) = row
	return nil
}

func (d *csvDecoder) bad(column string, cause error) error {
	return rowError(BadRow{File: d.file.Path, Line: d.number(d.first), Column: column, Text: d.text()}, cause)
}

// surveyRows is how far a survey goes on for a column's own evidence once it has some other.
const surveyRows = 10_000

func (d *csvDecoder) survey(at int) survey {
	return func(shows func(string) reading, numbers bool) (fallback reading) {
		if numbers && d.delimiter == "," {
			fallback = DecimalPoint
		}
		f, err := d.file.again()
		if err != nil {
			return fallback
		}
		r := newRows(newLines(f), d.delimiter, false)
		err = r.skipTo(d.header.end)
		for n := 0; (err == nil || errors.As(err, new(syntaxError))) && (fallback == undecided || n < surveyRows); n++ {
			if err = r.next(math.MaxInt64); err != nil || len(r.cells) < d.named {
				continue
			}
			if own := shows(r.cells[at]); own != undecided {
				return own
			}
			for _, b := range d.bindings { // a file has one decimal mark, but its dates may come from anywhere
				if numbers && fallback == undecided && b.numeric {
					fallback = shows(r.cells[b.column])
				}
			}
		}
		return fallback
	}
}

func isNumeric(t reflect.Type) bool {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return t.Kind() >= reflect.Int && t.Kind() <= reflect.Float64 && t != durationType && !readsText(t)
}
