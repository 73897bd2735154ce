package format

import (
	"errors"
	"fmt"
	goformat "go/format"
	"io"
	"math"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"
)

// SchemaRows is how many records [Infer] looks at.
const SchemaRows = 100_000

// A Schema is a Go type for the records of a file.
type Schema struct {
	Type    string // a struct, mostly
	JSON    bool
	Records int
	Doubts  []string // what reading it will need an option for
}

// A shape is what the values in one place have been.
type shape struct {
	name          string
	values, nulls int // a null is also an empty cell
	not           [len(candidateTypes)]bool
	unsure        error // why a value could not be read as the type that is left
	order, mark   reading

	objects, arrays int
	keys            []*shape
	byKey           map[string]*shape
	element         *shape
}

// candidateTypes are in order of preference.
var candidateTypes = [...]reflect.Type{reflect.TypeFor[int64](), reflect.TypeFor[float64](), reflect.TypeFor[bool](), timeType}

type inference struct {
	Schema
	setters [len(candidateTypes)]setter
	tag     string
}

// Infer reads the start of a CSV or JSON file.
func Infer(f *File) (*Schema, error) {
	head, err := f.Head(headerBytes)
	if err != nil {
		return nil, err
	}
	in, root := &inference{tag: "csv"}, new(shape)
	for i, t := range candidateTypes {
		in.setters[i] = Spelling{}.setter(field{typ: t}, func(func(string) reading, bool) reading { return undecided })
	}
	if in.JSON = isJSON(f.Path, head); in.JSON {
		in.tag, err = "json", in.readJSON(f, root)
	} else {
		err = in.readCSV(f, root)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if root.values == 0 && len(root.keys) == 0 {
		return nil, fmt.Errorf("%s has no records", f.Path)
	}
	text, err := goformat.Source([]byte("type T " + in.spell(root, root.values)))
	in.Type = strings.TrimSpace(strings.TrimPrefix(string(text), "type T "))
	return &in.Schema, err
}

// isJSON trusts a file's name first: a header may begin with a bracket, and faulty JSON may not.
func isJSON(path, head string) bool {
	switch filepath.Ext(strings.TrimSuffix(strings.ToLower(path), ".gz")) {
	case ".json", ".jsonl", ".ndjson":
		return true
	case ".csv", ".tsv":
		return false
	}
	return strings.IndexAny(strings.TrimSpace(head), "[{") == 0
}

func (in *inference) readCSV(f *File, root *shape) error {
	h, err := CSV{}.findHeader(f, nil)
	if h == nil {
		return err
	}
	if i := slices.IndexFunc(h.names, func(name string) bool { return strings.Trim(name, "0123456789.,:/- ") == "" && name != "" }); i >= 0 {
		in.Doubts = append(in.Doubts, fmt.Sprintf("Line %d is taken for the header, but holds %s; if it is data, name the columns with engine.Columns(…)", h.line, quote(h.names[i])))
	}
	columns := make([]*shape, len(h.names))
	for i, name := range h.names {
		if name != "" && root.byKey[name] == nil {
			columns[i] = root.key(name)
		}
	}
	r, misfits := newRows(newLines(f), h.delimiter, false), 0
	for err = r.skipTo(h.end); in.Records < SchemaRows && (err == nil || errors.As(err, new(syntaxError))); {
		if err = r.next(math.MaxInt64); err != nil || r.blank() || slices.Equal(r.cells, h.names) {
			continue
		}
		in.Records, root.values, root.objects = in.Records+1, root.values+1, root.objects+1
		if len(r.cells) > len(columns) && strings.Join(r.cells[len(columns):], "") != "" {
			misfits++
		}
		for i, cell := range r.cells[:min(len(r.cells), len(columns))] {
			if s := columns[i]; s != nil && (cell == "" || isNoValue(cell)) {
				s.nulls++
			} else if s != nil {
				if in.see(s, cell); h.delimiter == "," && s.mark == undecided {
					s.mark = DecimalPoint
				}
			}
		}
	}
	if misfits > 10 && misfits > in.Records/4 {
		return fmt.Errorf("%s is no table: %d of %d rows have more cells than the header; ReadTextFile gives its lines", f.Path, misfits, in.Records)
	}
	return err
}

func (in *inference) readJSON(f *File, root *shape) error {
	records, err := JSON{}.values(f)
	for ; err == nil && in.Records < SchemaRows; in.Records++ {
		text, err := records.nextBefore(math.MaxInt64)
		if err != nil {
			return err
		}
		if err := in.walk(jsontext.NewDecoder(strings.NewReader(text), tokenOptions), root); err != nil {
			return fmt.Errorf("%s, line %d: %w", f.Path, records.line(), plainSyntax(err))
		}
	}
	return err
}

// Beyond these, objects are taken for maps and values for any.
const (
	schemaKeys  = 500
	schemaDepth = 10
)

func (in *inference) walk(d *jsontext.Decoder, s *shape) error {
	if d.StackDepth() > schemaDepth {
		return d.SkipValue()
	}
	token, err := d.ReadToken()
	switch kind := token.Kind(); {
	case err != nil:
	case kind == 'n':
		s.nulls++
	case kind == '"': // the file has said that it is no number
		s.not[0], s.not[1], s.not[2] = true, true, true
		in.see(s, token.String())
	case kind == '{':
		for s.values, s.objects = s.values+1, s.objects+1; err == nil && d.PeekKind() != '}'; {
			if token, err = d.ReadToken(); err == nil {
				err = in.walk(d, s.key(token.String()))
			}
		}
		err = errors.Join(err, closing(d))
	case kind == '[':
		if s.values, s.arrays = s.values+1, s.arrays+1; s.element == nil {
			s.element = &shape{name: s.name}
		}
		for err == nil && d.PeekKind() != ']' {
			err = in.walk(d, s.element)
		}
		err = errors.Join(err, closing(d))
	default:
		s.mark = DecimalPoint
		in.see(s, token.String())
	}
	return err
}

func closing(d *jsontext.Decoder) error {
	_, err := d.ReadToken()
	return err
}

func (s *shape) key(name string) *shape {
	if s.byKey == nil {
		s.byKey = map[string]*shape{}
	}
	if s.byKey[name] == nil {
		if len(s.keys) > schemaKeys && s.name != "" {
			return new(shape)
		}
		s.byKey[name] = &shape{name: name}
		s.keys = append(s.keys, s.byKey[name])
	}
	return s.byKey[name]
}

func (in *inference) see(s *shape, text string) {
	s.values++
	digits := isDigits(strings.TrimPrefix(text, "-"))
	if digits && (len(text) > 1 && text[0] == '0' || len(text) > 19) || text != "" && text[0] == '+' && len(text) > 8 { // a code or a phone number
		s.not[0], s.not[1] = true, true
	}
	s.not[0], s.not[2], s.not[3] = s.not[0] || !digits, s.not[2] || len(text) < 2, s.not[3] || digits
	for i, set := range in.setters {
		if s.not[i] {
			continue
		}
		err := set(reflect.New(candidateTypes[i]).UnsafePointer(), text)
		if errors.As(err, new(ambiguity)) && (i != 3 || numericDate.MatchString(text)) {
			s.unsure = err
		} else if err != nil {
			s.not[i] = true
		}
	}
	if !s.not[1] && s.mark == undecided {
		s.mark = decimalMark(text)
	}
	if !s.not[3] && s.order == undecided {
		s.order = dateOrder(text)
	}
}

// spell returns the type for s, which could have been there so many times.
func (in *inference) spell(s *shape, chances int) string {
	pointer := ""
	if s.values < chances {
		pointer = "*"
	}
	switch fit := slices.Index(s.not[:], false); {
	case s.objects == s.values && (len(s.keys) > schemaKeys && s.name != "" || len(s.keys) == 0 && s.values > 0):
		return "map[string]any"
	case s.objects == s.values && len(s.keys) > 0:
		return pointer + in.spellStruct(s)
	case s.arrays == s.values && s.values > 0:
		return "[]" + in.spell(s.element, s.element.values+s.element.nulls)
	case s.objects+s.arrays > 0 || s.values == 0 && in.JSON:
		return "any"
	case fit >= 0 && s.values > 0:
		if s.unsure != nil && (fit == 1 && s.mark == undecided || fit == 3 && s.order == undecided) {
			in.Doubts = append(in.Doubts, fmt.Sprintf("%s: %v", quote(s.name), s.unsure))
		}
		return pointer + candidateTypes[fit].String()
	case in.JSON:
		return pointer + "string"
	}
	return "string"
}

func (in *inference) spellStruct(s *shape) string {
	var text strings.Builder
	taken, suffixCounts := map[string]bool{}, map[string]int{}
	for _, key := range s.keys {
		base := GoName(key.name, "Column")
		name := base
		for taken[name] {
			suffixCounts[base]++
			name = base + strconv.Itoa(suffixCounts[base]+1)
		}
		tag := fmt.Sprintf("%s:%q", in.tag, key.name)
		if strings.Contains(key.name, ",") || key.name == "-" { // which mean something in a tag
			tag = fmt.Sprintf("%s:%q", in.tag, strings.ReplaceAll(key.name, ",", "")+" ")
		}
		if taken[name] = true; strconv.CanBackquote(tag) {
			tag = "`" + tag + "`"
		} else {
			tag = strconv.Quote(tag)
		}
		fmt.Fprintf(&text, "%s %s %s\n", name, in.spell(key, s.objects), tag)
	}
	return "struct {\n" + text.String() + "}"
}

// GoName makes an exported name of some words. The prefix is for those that begin with no capital.
func GoName(words, prefix string) string {
	var name []rune
	for _, word := range strings.FieldsFunc(words, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		if upper := strings.ToUpper(word); upper == "ID" || upper == "URL" || upper == "IP" {
			word = upper
		}
		letters := []rune(word)
		name = append(append(name, unicode.ToUpper(letters[0])), letters[1:]...)
	}
	if len(name) == 0 || !unicode.IsUpper(name[0]) {
		return prefix + string(name)
	}
	return string(name)
}
