package engine

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/runnel-go/runnel/engine/internal/format"
	"github.com/runnel-go/runnel/engine/internal/plan"
	"github.com/runnel-go/runnel/engine/internal/sink"
	"github.com/runnel-go/runnel/engine/internal/source"
)

// A Format says how [Environment.ReadFile] finds the records in a file. It is
// [TextLines], [CSV], [JSON], or a [Function] like
//
//	func(file io.Reader, emit func(T)) error
//
// which is called for each file, and whose method is named Read.
type Format interface{}

// TextLines is the format of [Environment.ReadTextFile].
func TextLines() Format { return format.Text{} }

// CSV is the format of [Environment.ReadCSV].
func CSV(sample any) Format { return format.CSV{Elem: reflect.TypeOf(sample)} }

// JSON is the format of [Environment.ReadJSON].
func JSON(sample any) Format { return format.JSON{Elem: reflect.TypeOf(sample)} }

// A BadRow is a record that could not be read. See [BadRowsTo].
type BadRow struct {
	File   string
	Line   int
	Column string // empty if the fault is not of one value
	Text   string // the record as it is written
	Reason string
}

var _ = format.BadRow(BadRow{}) // the source writes the one as the other

// ReadFile returns the records of a file, of all files in a folder and its
// folders, or of those that match a glob. Names that begin with "." or "_" are
// passed over unless asked for. Files packed by gzip are unpacked. Each file has
// its own watermark. Subtasks parse in parallel, and locally a file's records
// reach each key in file order.
//
// Its options are [Watch], [PathFilter], [Encoding] and those of the format.
func (e *Environment) ReadFile(format Format, path string, options ...Option) *DataStream {
	return e.readFile(newCall("ReadFile"), format, path, options)
}

// ReadTextFile is [Environment.ReadFile] for lines. A line ends in LF, CRLF or
// CR and may be up to 16 MiB long. A byte-order mark is not data.
func (e *Environment) ReadTextFile(path string, options ...Option) *DataStream {
	return e.readFile(newCall("ReadTextFile"), TextLines(), path, options)
}

// ReadCSV is [Environment.ReadFile] for rows under a header. Each fills a struct
// of the sample's type, or a map[string]string. A field takes the column of its
// name or its csv tag, whatever the case and spacing. Only a field that is a
// pointer, or tagged omitempty, may lack its value or its column.
//
// It also has the options [BadRowsTo], [Delimiter], [Columns], [DayFirst], [MonthFirst],
// [TimeLayout], [TimeZone], [DecimalPoint], [DecimalComma] and [Verbatim].
func (e *Environment) ReadCSV(path string, sample any, options ...Option) *DataStream {
	return e.readFile(newCall("ReadCSV"), CSV(sample), path, options)
}

// ReadJSON is [Environment.ReadCSV] for JSON Lines or one JSON array, with json
// tags. The sample may be of any type. It has no Delimiter or Columns.
func (e *Environment) ReadJSON(path string, sample any, options ...Option) *DataStream {
	return e.readFile(newCall("ReadJSON"), JSON(sample), path, options)
}

var (
	fileOptions  = []string{"Watch", "PathFilter", "Encoding"}
	valueOptions = []string{"BadRowsTo", "DayFirst", "MonthFirst", "TimeLayout", "TimeZone", "DecimalPoint", "DecimalComma", "Verbatim"}
	formatForm   = form{[]string{"Read"}, 1, emits, "func(file io.Reader, emit func(T)) error"}
	pathForm     = form{[]string{"Filter"}, 1, returns, "func(path %s) bool"}
	stringType   = reflect.TypeFor[string]()
)

func (e *Environment) readFile(c *call, how Format, path string, options []Option) *DataStream {
	return e.source(c, func(n *plan.Node) error {
		files := source.Files{Path: path}
		set, err := settleFormat(&files, how, options)
		if err != nil {
			return err
		}
		if set.filter != nil {
			if files.Filter, err = c.function(pathForm, set.filter, stringType); err != nil {
				return fmt.Errorf("PathFilter: %w", err)
			} else if files.Filter.Out.Kind() != reflect.Bool {
				return fmt.Errorf("PathFilter: %w", pathForm.mismatch(files.Filter, stringType))
			}
		}
		n.Detail = strconv.Quote(path)
		if set.watch != nil {
			if _, err := millis("interval", *set.watch, 1); err != nil {
				return err
			}
			files.Watch, n.Serial, n.Extent = *set.watch, true, plan.Endless
			n.Detail += fmt.Sprint(", watched every ", *set.watch)
		}
		if set.badRows != nil {
			if files.BadRows = *set.badRows; files.BadRows == "" {
				return errors.New("BadRowsTo needs the name of a side output")
			}
			n.Sides = map[string]reflect.Type{files.BadRows: reflect.TypeFor[BadRow]()}
		}
		if path == "" {
			return errors.New("the path is empty")
		}
		files.Encoding = set.encoding
		n.Source, n.Elem = files, files.Elem
		return format.CheckEncoding(set.encoding)
	})
}

// settleFormat gives files its format, with the options that belong to that.
func settleFormat(files *source.Files, how Format, options []Option) (set settings, err error) {
	switch f := how.(type) {
	case format.Text:
		files.Format, files.Elem = f, stringType
	case format.CSV:
		set, err = settle(options, slices.Concat(fileOptions, valueOptions, []string{"Delimiter", "Columns"})...)
		f.Spelling, f.Delimiter, f.Columns = set.spelling, set.delimiter, set.columns
		files.Format, files.Elem = f, f.Elem
		return set, first(err, checkZone(f.Zone), checkDelimiter(f.Delimiter), f.Check())
	case format.JSON:
		if f.Elem == nil {
			return set, errors.New("give a sample of the records, as in Row{}")
		}
		set, err = settle(options, slices.Concat(fileOptions, valueOptions)...)
		f.Spelling = set.spelling
		files.Format, files.Elem = f, f.Elem
		return set, first(err, checkZone(f.Zone))
	case string:
		return set, errors.New(`the format comes first and the path second, as in ReadFile(engine.TextLines(), "words.txt")`)
	default:
		if files.Custom, err = formatForm.parse(how); err != nil {
			return set, err
		} else if files.Custom.In[0] != reflect.TypeFor[io.Reader]() {
			return set, formatForm.mismatch(files.Custom)
		}
		files.Elem = files.Custom.Emits()
	}
	return settle(options, fileOptions...)
}

func checkZone(name string) error {
	if _, err := time.LoadLocation(name); err != nil {
		return fmt.Errorf(`there is no time zone %q; give one such as "Europe/Berlin" or "Local"`, name)
	}
	return nil
}

func checkDelimiter(d string) error {
	if utf8.RuneCountInString(d) > 1 || strings.ContainsAny(d, "\"\r\n\x00\ufffd") {
		return fmt.Errorf("the delimiter is %q; in CSV it must be one character, and no quote or line end", d)
	}
	return nil
}

// FileSink returns a sink that writes part files into a folder, which it makes
// if need be. A part is hidden until it is finished, and never replaces another
// file. With checkpoints it appears when one is complete, so each record is
// written exactly once.
//
// Records are written as Print shows them, unless it is given [AsCSV] or [AsJSON].
// Its other options are [RollAtSize], [RollAfter], and for CSV [Delimiter] and [Verbatim].
func FileSink(dir string, options ...Option) Function {
	return plan.Connector{Sink: true, Define: func(n *plan.Node, check plan.Checks) error {
		set, err := settle(options, "AsCSV", "AsJSON", "RollAtSize", "RollAfter", "Delimiter", "Verbatim")
		file := sink.File{Dir: dir, Elem: check.Elem(), Output: cmp.Or[format.Output](set.output, format.Text{}), MaxSize: 128 << 20, MaxAge: time.Minute}
		if _, ok := file.Output.(format.CSVOutput); ok {
			file.Output = format.CSVOutput{Delimiter: set.delimiter, Verbatim: set.spelling.Verbatim}
		} else if set.delimiter != "" {
			err = errors.New("the option Delimiter goes with AsCSV")
		}
		if set.rollSize != nil {
			file.MaxSize, err = *set.rollSize, first(err, positive("size", int(min(*set.rollSize, 1))))
		}
		if set.rollAge != nil {
			_, invalid := millis("age", *set.rollAge, 1)
			file.MaxAge, err = *set.rollAge, first(err, invalid)
		}
		if dir == "" {
			return errors.New("the folder's name is empty")
		}
		n.Spec, n.Detail = file, strconv.Quote(dir)
		_, unfit := file.Output.NewEncoder(file.Elem)
		return first(err, checkDelimiter(set.delimiter), unfit)
	}}
}
