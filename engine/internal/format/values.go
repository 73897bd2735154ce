package format

import (
	"cmp"
	"encoding"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/runnel-go/runnel/engine/internal/column"
)

// A reading is one way to take what could be taken in two.
type reading uint8

// The readings.
const (
	undecided reading = iota
	DayFirst
	MonthFirst
	DecimalPoint
	DecimalComma
)

// A Spelling is what the user has said about how values are written.
type Spelling struct {
	Dates, Decimals reading
	Layout          string
	Zone            string
	Verbatim        bool // text keeps its outer spaces and its separate accents
}

// An ambiguity is no fault of one row, so it always fails the job.
type ambiguity struct{ error }

func ambiguous(format string, args ...any) error { return ambiguity{fmt.Errorf(format, args...)} }

// rowError returns the error for a row that could not be read because of cause.
func rowError(row BadRow, cause error) error {
	if row.Reason = cause.Error(); errors.As(cause, new(ambiguity)) {
		return errors.New(row.Error())
	}
	return &row
}

func quote(text string) string {
	if len(text) > 60 {
		text = strings.ToValidUTF8(text[:60], "") + "…"
	}
	return strconv.Quote(text)
}

// A survey finds the reading that the values of a column show, by looking
// through its file from the start. So the answer is the same for every row,
// wherever reading began.
type survey func(shows func(text string) reading, numbers bool) reading

// A setter stores the value that a text spells in the zero value at p.
type setter func(p column.Pointer, text string) error

func once(given reading, find func() reading) func() reading {
	known := given != undecided
	return func() reading {
		if !known {
			given, known = find(), true
		}
		return given
	}
}

var errNotUTF8 = errors.New(`the text is not UTF-8; name the file's encoding, as in engine.Encoding("windows-1252")`)

// setter returns nil for a type that no text spells.
func (s Spelling) setter(f field, look survey) setter {
	t := f.typ
	if t.Kind() == reflect.Pointer && t.Elem().Kind() != reflect.Pointer {
		t = t.Elem()
	}
	set := s.plainSetter(t, f.layout, look)
	if set == nil || f.typ.Kind() == reflect.String && !readsText(t) {
		return set
	}
	isText := t.Kind() == reflect.String
	return func(p column.Pointer, text string) error {
		if !f.optional && plainEnds(text) {
			return set(p, text)
		}
		if !isText && text != "" && (text[0] <= ' ' || text[len(text)-1] <= ' ') {
			text = strings.TrimSpace(text)
		}
		switch {
		case f.optional && (text == "" || !isText && isNoValue(text)):
			return nil
		case text == "" && !isText:
			return fmt.Errorf("there is no value; if there need not be one, make the field %s a *%s", f.goName, t)
		case t != f.typ:
			held := reflect.New(t).UnsafePointer()
			*(*column.Pointer)(p), p = held, held
		}
		return set(p, text)
	}
}

func isNoValue(text string) bool {
	switch text {
	case "NA", "N/A", "n/a", "#N/A", "null", "NULL", "None", `\N`, "-":
		return true
	}
	return false
}

func (s Spelling) plainSetter(t reflect.Type, layout string, look survey) setter {
	values := column.TypeOf(t)
	numbers := &numberReader{s.Decimals, once(s.Decimals, func() reading { return look(decimalMark, true) })}
	switch zero := reflect.Zero(t); {
	case t == timeType:
		zone, _ := time.LoadLocation(s.Zone) // checked when the source was made
		times := &timeReader{layout: cmp.Or(layout, s.Layout), zone: cmp.Or(zone, time.UTC), order: once(s.Dates, func() reading { return look(dateOrder, false) })}
		return func(p column.Pointer, text string) (err error) {
			*(*time.Time)(p), err = times.read(text)
			return err
		}
	case t == durationType:
		return func(p column.Pointer, text string) (err error) {
			if *(*time.Duration)(p), err = time.ParseDuration(text); err != nil {
				return fmt.Errorf("%s is not a duration such as 1.5s or 2h30m", quote(text))
			}
			return nil
		}
	case readsText(t):
		return func(p column.Pointer, text string) error {
			return values.Value(p).Addr().Interface().(encoding.TextUnmarshaler).UnmarshalText([]byte(text))
		}
	case t.Kind() == reflect.String:
		return s.setString
	case t.Kind() == reflect.Bool:
		return setBool
	case zero.CanInt() || zero.CanUint():
		return numbers.integerSetter(values)
	case t.Kind() == reflect.Float64:
		return func(p column.Pointer, text string) (err error) {
			*(*float64)(p), err = numbers.float(text, 64)
			return err
		}
	case t.Kind() == reflect.Float32:
		return func(p column.Pointer, text string) error {
			x, err := numbers.float(text, 32)
			*(*float32)(p) = float32(x)
			return err
		}
	}
	return nil
}

func (s *Spelling) setString(p column.Pointer, text string) error {
	var bits byte
	for i := range len(text) {
		bits |= text[i]
	}
	if bits >= utf8.RuneSelf && !s.Verbatim {
		if !utf8.ValidString(text) {
			return ambiguity{errNotUTF8}
		}
		text = norm.NFC.String(text)
	}
	*(*string)(p) = text
	return nil
}

func setBool(p column.Pointer, text string) error {
	switch strings.ToLower(text) {
	case "true", "t", "yes", "y", "1":
		*(*bool)(p) = true
	case "false", "f", "no", "n", "0":
	default:
		return fmt.Errorf("%s is neither true nor false", quote(text))
	}
	return nil
}

func (r *numberReader) integerSetter(values *column.Type) setter {
	t := values.Reflect
	signed := reflect.Zero(t).CanInt()
	return func(p column.Pointer, text string) error {
		if n, err := strconv.Atoi(text); err == nil && signed && values.Size == 8 {
			*(*int64)(p) = int64(n)
			return nil
		} else if v := values.Value(p); err == nil && signed && !v.OverflowInt(int64(n)) {
			v.SetInt(int64(n))
			return nil
		} else if err == nil && !signed && n >= 0 && !v.OverflowUint(uint64(n)) {
			v.SetUint(uint64(n))
			return nil
		}
		n, err := r.whole(text)
		switch v := values.Value(p); {
		case err != nil:
			return err
		case signed && n.IsInt64() && !v.OverflowInt(n.Int64()):
			v.SetInt(n.Int64())
		case !signed && n.IsUint64() && !v.OverflowUint(n.Uint64()):
			v.SetUint(n.Uint64())
		default:
			return fmt.Errorf("%s is out of range for %s", quote(text), t.Kind())
		}
		return nil
	}
}
