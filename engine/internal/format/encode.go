package format

import (
	"bytes"
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/runnel-go/runnel/engine/internal/column"
)

// An Encoder writes records of one type.
type Encoder struct {
	Extension string
	Header    []byte // what each file begins with
	// Append adds the record at p and its line end.
	Append func(text []byte, p column.Pointer) ([]byte, error)
}

// An Output is the plain description of how records are written.
type Output interface {
	NewEncoder(t reflect.Type) (*Encoder, error)
}

// NewEncoder implements [Output]: a record is written as fmt.Println would, but with the values of pointers.
func (Text) NewEncoder(t reflect.Type) (*Encoder, error) {
	printer := column.TypeOf(t).Printer()
	return &Encoder{Extension: ".txt", Append: func(text []byte, p column.Pointer) ([]byte, error) {
		return append(printer(text, p), '\n'), nil
	}}, nil
}

// JSONOutput writes JSON Lines.
type JSONOutput struct{}

// NewEncoder implements [Output].
func (JSONOutput) NewEncoder(t reflect.Type) (*Encoder, error) {
	if err := checkExported(t, map[reflect.Type]bool{}); err != nil {
		return nil, err
	}
	var line bytes.Buffer
	encoder, values, plain := json.NewEncoder(&line), column.TypeOf(t), plainJSONFor(t)
	encoder.SetEscapeHTML(false)
	mayBeDeep := hasUnboundedDepth(t)
	return &Encoder{Extension: ".jsonl", Append: func(text []byte, p column.Pointer) ([]byte, error) {
		if plain != nil {
			if longer, ok := plain(text, p); ok {
				return append(longer, '\n'), nil
			}
		}
		if mayBeDeep && exceedsDepth(values.Value(p), maxJSONDepth) {
			return text, errJSONDepth
		}
		line.Reset()
		err := encoder.Encode(values.Value(p).Addr().Interface())
		return append(text, line.Bytes()...), err
	}}, nil
}

func marshalsItself(t reflect.Type) bool {
	methods := reflect.PointerTo(t)
	return methods.Implements(reflect.TypeFor[json.Marshaler]()) || methods.Implements(reflect.TypeFor[encoding.TextMarshaler]())
}

// checkExported refuses a type of which encoding/json would silently leave out a part.
func checkExported(t reflect.Type, seen map[reflect.Type]bool) error {
	if seen[t] || marshalsItself(t) {
		return nil
	}
	switch seen[t] = true; t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return checkExported(t.Elem(), seen)
	case reflect.Struct:
		for f := range t.Fields() {
			if f.Tag.Get("json") == "-" || f.Name == "_" {
				continue
			}
			if !f.IsExported() && !f.Anonymous {
				return fmt.Errorf("JSON would leave out the field %s; begin its name with a capital, or tag it `json:\"-\"`", f.Name)
			}
			if err := checkExported(f.Type, seen); err != nil {
				return err
			}
		}
	}
	return nil
}

// CSVOutput writes a struct as a row under a header.
type CSVOutput struct {
	Delimiter string
	Verbatim  bool // text that a spreadsheet would run as a formula is left as it is
}

type appender func(text []byte, v reflect.Value) ([]byte, error)

// NewEncoder implements [Output].
func (c CSVOutput) NewEncoder(t reflect.Type) (*Encoder, error) {
	if c.Delimiter == "" {
		c.Delimiter = ","
	}
	fields := []field{{name: "value", typ: t}}
	if t.Kind() == reflect.Pointer && t.Elem().Kind() == reflect.Struct && !readsText(t.Elem()) {
		return c.throughPointer(t)
	} else if t.Kind() == reflect.Struct && !readsText(t) {
		fields = fieldsOf(t, "csv", "json")
	}
	if len(fields) == 0 {
		return nil, fmt.Errorf("%s has no fields to write", t)
	}
	e, cells, types := &Encoder{Extension: ".csv"}, make([]appender, len(fields)), make([]*column.Type, len(fields))
	for i, f := range fields {
		if cells[i], types[i] = c.appender(f.typ, f.layout), column.TypeOf(f.typ); cells[i] == nil {
			return nil, fmt.Errorf("a CSV cell cannot hold %s, which is %s; map the records to a flat struct, or write JSON", f.name, f.typ)
		}
		e.Header = append(c.appendText(e.Header, f.name), c.Delimiter...)
	}
	e.Header = append(e.Header[:len(e.Header)-len(c.Delimiter)], '\n')
	e.Append = func(text []byte, p column.Pointer) (_ []byte, err error) {
		start := len(text)
		for i, cell := range cells {
			if i > 0 {
				text = append(text, c.Delimiter...)
			}
			if text, err = cell(text, types[i].Value(column.Offset(p, fields[i].offset))); err != nil {
				return text, err
			}
		}
		if len(text)-start == (len(cells)-1)*len(c.Delimiter) { // so that it is not taken for an empty row
			text = append(text, `""`...)
		}
		return append(text, '\n'), nil
	}
	return e, nil
}

func (c CSVOutput) throughPointer(t reflect.Type) (*Encoder, error) {
	e, err := c.NewEncoder(t.Elem())
	if err != nil {
		return nil, err
	}
	row := e.Append
	e.Append = func(text []byte, p column.Pointer) ([]byte, error) {
		if p = *(*column.Pointer)(p); p == nil {
			return text, fmt.Errorf("a nil %s has no row", t)
		}
		return row(text, p)
	}
	return e, nil
}

// appender returns nil for a type that does not fit in a cell.
func (c CSVOutput) appender(t reflect.Type, layout string) appender {
	switch zero := reflect.Zero(t); {
	case t == timeType && layout != "":
		return func(text []byte, v reflect.Value) ([]byte, error) {
			return c.appendText(text, formatTime(v.Interface().(time.Time), layout)), nil
		}
	case t == durationType:
		return func(text []byte, v reflect.Value) ([]byte, error) {
			return append(text, time.Duration(v.Int()).String()...), nil
		}
	case reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextMarshaler]()):
		return func(text []byte, v reflect.Value) ([]byte, error) {
			cell, err := v.Addr().Interface().(encoding.TextMarshaler).MarshalText()
			return c.appendText(text, string(cell)), err
		}
	case t.Kind() == reflect.String:
		return func(text []byte, v reflect.Value) ([]byte, error) { return c.appendText(text, v.String()), nil }
	case t.Kind() == reflect.Bool:
		return func(text []byte, v reflect.Value) ([]byte, error) { return strconv.AppendBool(text, v.Bool()), nil }
	case zero.CanInt():
		return func(text []byte, v reflect.Value) ([]byte, error) { return strconv.AppendInt(text, v.Int(), 10), nil }
	case zero.CanUint():
		return func(text []byte, v reflect.Value) ([]byte, error) { return strconv.AppendUint(text, v.Uint(), 10), nil }
	case zero.CanFloat():
		return func(text []byte, v reflect.Value) ([]byte, error) {
			return strconv.AppendFloat(text, v.Float(), 'f', -1, t.Bits()), nil
		}
	case t.Kind() == reflect.Interface:
		return func(text []byte, v reflect.Value) ([]byte, error) {
			if v.IsNil() {
				return text, nil
			}
			return c.appendText(text, string(column.AppendValue(nil, v, column.FormatOptions{}))), nil
		}
	case t.Kind() == reflect.Pointer && t.Elem().Kind() != reflect.Pointer:
		if elem := c.appender(t.Elem(), layout); elem != nil {
			return func(text []byte, v reflect.Value) ([]byte, error) {
				if v.IsNil() {
					return text, nil
				}
				return elem(text, v.Elem())
			}
		}
	}
	return nil
}

var (
	signedNumber = regexp.MustCompile(`^[-+](\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$`)
	// A spreadsheet set to another delimiter starts a cell in the middle of ours. There, text
	// such as "@team" or "- item" cannot run; an equals sign, a function call or a DDE link can.
	innerFormula = regexp.MustCompile(`([,;\t\r\n]"*)(=)|([,;\t\r\n][ "]*)([=@+-](?:[^,;\t\r\n]*?\pL[\pL\d._]*\(|[^,;\t\r\n]*?\|[^\r\n]*?!))`)
)

// isOrdinary reports whether cell is visible ASCII and inner spaces, with no quote,
// common delimiter or leading sign.
func isOrdinary(cell string) bool {
	for i := range len(cell) {
		if b := cell[i]; b < ' ' || b > '~' || b == '"' || b == ',' || b == ';' {
			return false
		}
	}
	return cell == "" || strings.IndexByte(" =+-@", cell[0]) < 0 && cell[len(cell)-1] != ' '
}

func (c CSVOutput) appendText(text []byte, cell string) []byte {
	if isOrdinary(cell) && !strings.Contains(cell, c.Delimiter) {
		return append(text, cell...)
	}
	trimmed := strings.TrimSpace(cell)
	quoted := len(trimmed) != len(cell) || strings.ContainsAny(cell, "\",;\t\r\n") || strings.Contains(cell, c.Delimiter)
	if !c.Verbatim && strings.IndexAny(trimmed, "=+-@＝＋－＠") == 0 && !signedNumber.MatchString(trimmed) {
		cell = "'" + cell
	}
	if !quoted {
		return append(text, cell...)
	}
	if !c.Verbatim && strings.ContainsAny(cell, "=+-@") {
		cell = innerFormula.ReplaceAllString(cell, "$1$3'$2$4")
	}
	return append(append(append(text, '"'), strings.ReplaceAll(cell, `"`, `""`)...), '"')
}
