package format

import (
	"encoding/json"
	"errors"
	"io"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/runnel-go/runnel/engine/internal/column"
)

// newFileOpener returns a function that opens a file with the given content. It reuses one path.
func newFileOpener(f *testing.F) func(t *testing.T, content []byte) (*File, error) {
	path := filepath.Join(f.TempDir(), "input")
	return func(t *testing.T, content []byte) (*File, error) {
		err := os.WriteFile(path, content, 0o600)
		raw, openErr := os.Open(path)
		if err = errors.Join(err, openErr); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = raw.Close() }) // it was only read
		return Open(raw, Opening{})
	}
}

// decodeRange returns the records that begin from offset start to before end, with a zero value for each bad row.
func decodeRange[T any](decoder Decoder, start, end int64) (records []T, err error) {
	for err = decoder.Start(start, false); err == nil; {
		record := make([]T, 1)
		err = decoder.Next(column.Of(record).At(0), end)
		if _, isBadRow := errors.AsType[*BadRow](err); isBadRow {
			record, err = make([]T, 1), nil
		}
		if err == nil {
			records = append(records, record[0])
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return records, err
}

// fuzzSplits checks that no input panics, and that reading a file in two ranges gives the records of the whole.
func fuzzSplits[T any](f *testing.F, format Format) {
	open := newFileOpener(f)
	f.Fuzz(func(t *testing.T, content []byte, splitOffset uint16) {
		read := func(start, end int64) (records []T, isSplittable bool, err error) {
			file, err := open(t, content)
			if err != nil {
				return nil, false, err
			}
			decoder, err := format.NewDecoder(file)
			if err != nil {
				return nil, false, err
			}
			records, err = decodeRange[T](decoder, start, end)
			return records, decoder.Splittable(), err
		}
		if file, err := open(t, content); err == nil {
			if schema, err := Infer(file); err == nil && schema.Type == "" {
				t.Error("Infer returned no type and no error")
			}
		}
		whole, isSplittable, err := read(0, math.MaxInt64)
		if err != nil || !isSplittable {
			return
		}
		offset := 1 + int64(splitOffset)%int64(len(content)+1)
		front, _, frontErr := read(0, offset)
		back, _, backErr := read(offset, math.MaxInt64)
		if joined := slices.Concat(front, back); frontErr != nil || backErr != nil || !reflect.DeepEqual(joined, slices.Concat(whole)) {
			t.Errorf("split at %d: %v and %v (errors %v, %v), expected %v", offset, front, back, frontErr, backErr, whole)
		}
	})
}

func FuzzCSVSplits(f *testing.F) {
	f.Add([]byte("a,b\n1,2\n\"x\ny\",\"z\"\"\"\n3,4\n"), uint16(11))
	f.Add([]byte("\ufefftitle\r\n\r\na;b\r\n5\" nail; \"x\" \r\na;b\r\n1;2;3\r\n"), uint16(20))
	f.Add([]byte("a\tb\r1\t\"open\r2\t3"), uint16(6))
	fuzzSplits[map[string]string](f, CSV{Elem: stringMap})
}

func FuzzJSONSplits(f *testing.F) {
	f.Add([]byte("{\"a\":1}\n\n[1,\"\\u00e9\"]\r\n{bad\nnull\n"), uint16(9))
	f.Add([]byte("[\n {\"a\": {\"b\": [1.5e3, true]}},\n 2\n]"), uint16(3))
	fuzzSplits[any](f, JSON{Elem: reflect.TypeFor[any]()})
}

func FuzzCSVRoundTrip(f *testing.F) {
	type row struct {
		Index       int64
		Left, Right string
		Amount      float64
	}
	f.Add(int64(-1), "a,\"b\"\r\nc", " padded ", 1.234)
	f.Add(int64(math.MinInt64), "=1+1", "", 1e300)
	open := newFileOpener(f)
	encoder, err := CSVOutput{Verbatim: true}.NewEncoder(reflect.TypeFor[row]())
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, index int64, left, right string, amount float64) {
		if text := left + " " + right; !utf8.ValidString(text) || strings.Contains(text, "\x00") || math.IsNaN(amount) || len(text) > 4096 {
			t.Skip("not a value that reads back as equal")
		}
		expected := []row{{index, left, right, amount}}
		content, err := encoder.Append(slices.Clone(encoder.Header), column.Of(expected).At(0))
		if err != nil {
			t.Fatal(err)
		}
		file, err := open(t, content)
		if err != nil {
			t.Fatal(err)
		}
		decoder, err := CSV{Elem: reflect.TypeFor[row](), Spelling: Spelling{Verbatim: true}}.NewDecoder(file)
		if err != nil {
			t.Fatal(err)
		}
		if actual, err := decodeRange[row](decoder, 0, math.MaxInt64); err != nil || !slices.Equal(actual, expected) {
			t.Errorf("%q reads as %#v (error %v), expected %#v", content, actual, err, expected)
		}
	})
}

func FuzzJSONValue(f *testing.F) {
	type record struct {
		Count  int64
		Amount float64
		Name   string
		Tags   []string
		Inner  *struct{ Valid bool }
	}
	f.Add(`{"Count":-12,"Amount":1.234,"Name":"caf\u00e9 \"x\"","Tags":["a",""],"Inner":{"Valid":true}}`)
	f.Add(`{"count":9223372036854775807,"amount":-1e-320,"name":"","other":[[{}]]}`)
	f.Add(`{"Count":"1,200","Amount":`)
	reader := JSON{Elem: reflect.TypeFor[record]()}.NewReader()
	f.Fuzz(func(t *testing.T, text string) {
		var expected record
		if err := reader.Read(text, column.Of(make([]record, 1)).At(0)); err == nil && !json.Valid([]byte(text)) {
			t.Errorf("%q is accepted, but is not JSON", text)
		}
		if json.Unmarshal([]byte(text), &expected) != nil || !norm.NFC.IsNormalString(expected.Name+" "+strings.Join(expected.Tags, " ")) {
			return
		}
		canonical, err := json.Marshal(expected)
		actual := make([]record, 1)
		if err == nil {
			err = reader.Read(string(canonical), column.Of(actual).At(0))
		}
		if again, _ := json.Marshal(actual[0]); err != nil || string(again) != string(canonical) {
			t.Errorf("%s reads as %s (error %v)", canonical, again, err)
		}
	})
}

// parseCell reads text as a cell of type T in a column that gives no other evidence.
func parseCell[T any](spelling Spelling, text string) (T, error) {
	value := make([]T, 1)
	set := spelling.setter(field{typ: reflect.TypeFor[T]()}, func(func(string) reading, bool) reading { return undecided })
	err := set(column.Of(value).At(0), text)
	return value[0], err
}

func FuzzNumbers(f *testing.F) {
	for _, seed := range []string{"0", "-12", "1.234", "1,234.5", "1 234,5", "12.0", "1e400", "0.1e-3", "9223372036854775808", "−５", "1e999999999"} {
		f.Add(seed)
	}
	swapMarks := strings.NewReplacer(".", ",", ",", ".")
	f.Fuzz(func(t *testing.T, text string) {
		actual, err := parseCell[float64](Spelling{Decimals: DecimalPoint}, text)
		expected, expectedErr := strconv.ParseFloat(text, 64)
		if isDecimal := strings.Trim(text, "0123456789+-.eE") == "" && !strings.ContainsAny(text, "_xX"); isDecimal && expectedErr == nil {
			swapped, swappedErr := parseCell[float64](Spelling{Decimals: DecimalComma}, swapMarks.Replace(text))
			if err != nil || swappedErr != nil || actual != expected || swapped != expected {
				t.Errorf("%q reads as %v (%v), and with a comma as %v (%v); expected %v", text, actual, err, swapped, swappedErr, expected)
			}
		}
		integer, integerErr := parseCell[int64](Spelling{Decimals: DecimalPoint}, text)
		if exact, exactErr := strconv.ParseInt(text, 10, 64); exactErr == nil && (integerErr != nil || integer != exact) {
			t.Errorf("%q reads as the integer %d (%v)", text, integer, integerErr)
		}
		if integerErr == nil && (err != nil || float64(integer) != actual) {
			t.Errorf("%q reads as the integer %d, but as the float %v (%v)", text, integer, actual, err)
		}
	})
}

func FuzzTimes(f *testing.F) {
	f.Add("25/04/2024 3:04 PM", int64(1714003200), int16(120))
	f.Add("2024-02-30", int64(0), int16(-570))
	f.Add("1714003200123.5", int64(4102444799), int16(0))
	layouts := []string{time.RFC3339, "2006/01/02 15:04:05 -0700", "02.01.2006 15:04:05Z07:00", "January 2, 2006 3:04:05 PM Z0700", time.RFC1123Z}
	f.Fuzz(func(t *testing.T, text string, seconds int64, offsetMinutes int16) {
		actual, err := parseCell[time.Time](Spelling{}, text)
		if expected, expectedErr := time.Parse(time.RFC3339, text); expectedErr == nil && (err != nil || !actual.Equal(expected)) {
			t.Errorf("%q reads as %v (%v), expected %v", text, actual, err, expected)
		}
		expected := time.Unix(seconds%(1<<33), 0).In(time.FixedZone("", int(offsetMinutes)%(14*60)*60))
		for _, layout := range layouts {
			if actual, err := parseCell[time.Time](Spelling{}, expected.Format(layout)); err != nil || !actual.Equal(expected) {
				t.Errorf("%q reads as %v (%v)", expected.Format(layout), actual, err)
			}
		}
	})
}

func BenchmarkInferDistinctKeys(b *testing.B) {
	for _, keyCount := range []int{5_000, 50_000} {
		var content []byte
		for i := range keyCount {
			content = append(content, `{"key`+strconv.Itoa(i)+`":1,"same`+strings.NewReplacer("0", "-", "1", "+").Replace(strconv.FormatInt(int64(i), 2))+"\":1}\n"...)
		}
		path := filepath.Join(b.TempDir(), "keys.jsonl")
		if err := os.WriteFile(path, content, 0o600); err != nil {
			b.Fatal(err)
		}
		b.Run(strconv.Itoa(keyCount), func(b *testing.B) {
			for b.Loop() {
				raw, err := os.Open(path)
				if err != nil {
					b.Fatal(err)
				}
				file, err := Open(raw, Opening{})
				if err == nil {
					_, err = Infer(file)
				}
				if err = errors.Join(err, raw.Close()); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
