package engine

import (
	"slices"
	"time"

	"github.com/runnel-go/runnel/engine/internal/format"
)

// connectorSettings are the settings of sources and sinks that reach outside the job.
type connectorSettings struct {
	watch               *time.Duration
	filter              Function
	badRows             *string
	encoding, delimiter string
	columns             []string
	spelling            format.Spelling

	output   format.Output
	rollSize *int64
	rollAge  *time.Duration

	retries    int
	retryDelay time.Duration
}

// Watch makes a file source look for new files and new lines at an interval,
// without end. A last line waits for its line end, and a file that is rotated
// is followed. One subtask does the reading.
func Watch(interval time.Duration) Option {
	return option{"Watch", func(s *settings) { s.watch = &interval }}
}

// PathFilter makes a file source read only the files for which a
// func(path string) bool is true.
func PathFilter(keep Function) Option {
	return option{"PathFilter", func(s *settings) { s.filter = keep }}
}

// Encoding names the encoding of files that are not UTF-8 and have no byte-order
// mark, such as "windows-1252" or "shift_jis".
func Encoding(name string) Option { return option{"Encoding", func(s *settings) { s.encoding = name }} }

// BadRowsTo sends each record that cannot be read to a side output, as a
// [BadRow], where it would have failed the job. The job must read that output.
func BadRowsTo(sideOutput string) Option {
	return option{"BadRowsTo", func(s *settings) { s.badRows = &sideOutput }}
}

// Delimiter sets what separates the cells of CSV, or the records from a socket.
// ReadCSV finds a comma, semicolon, tab or "|" by itself.
func Delimiter(d string) Option { return option{"Delimiter", func(s *settings) { s.delimiter = d }} }

// Columns names the columns of a CSV file that has no header.
func Columns(names ...string) Option {
	return option{"Columns", func(s *settings) { s.columns = slices.Clone(names) }}
}

// DayFirst says that 03/04/2024 is in April. It is needed only if no date in the column shows that.
func DayFirst() Option {
	return option{"DayFirst", func(s *settings) { s.spelling.Dates = format.DayFirst }}
}

// MonthFirst says that 03/04/2024 is in March.
func MonthFirst() Option {
	return option{"MonthFirst", func(s *settings) { s.spelling.Dates = format.MonthFirst }}
}

// TimeLayout says how times are written: as a layout of package time, or as
// "unix", "unixmilli", "unixmicro", "unixnano" or "excel" for numbers. The tag
// `layout:"…"` does the same for one field.
func TimeLayout(layout string) Option {
	return option{"TimeLayout", func(s *settings) { s.spelling.Layout = layout }}
}

// TimeZone names the zone of times that state none, such as "Europe/Berlin" or
// "Local". The default is UTC.
func TimeZone(name string) Option {
	return option{"TimeZone", func(s *settings) { s.spelling.Zone = name }}
}

// DecimalPoint says that 1.234 is a little over one. It is needed only if no number in the file shows that.
func DecimalPoint() Option {
	return option{"DecimalPoint", func(s *settings) { s.spelling.Decimals = format.DecimalPoint }}
}

// DecimalComma says that 1,234 is a little over one.
func DecimalComma() Option {
	return option{"DecimalComma", func(s *settings) { s.spelling.Decimals = format.DecimalComma }}
}

// Verbatim leaves text as it is. A source then keeps the spaces around unquoted
// cells and does not compose accents. A CSV sink puts no apostrophe before text
// that a spreadsheet would run as a formula.
func Verbatim() Option { return option{"Verbatim", func(s *settings) { s.spelling.Verbatim = true }} }

// AsCSV makes [FileSink] write each struct as a row, under a header in each part.
func AsCSV() Option { return option{"AsCSV", func(s *settings) { s.output = format.CSVOutput{} }} }

// AsJSON makes [FileSink] write JSON Lines.
func AsJSON() Option { return option{"AsJSON", func(s *settings) { s.output = format.JSONOutput{} }} }

// RollAtSize makes [FileSink] finish a part once it has so many bytes. The default is 128 MiB.
func RollAtSize(bytes int64) Option {
	return option{"RollAtSize", func(s *settings) { s.rollSize = &bytes }}
}

// RollAfter makes [FileSink] finish a part once it has been open for d. The default is a minute.
func RollAfter(d time.Duration) Option {
	return option{"RollAfter", func(s *settings) { s.rollAge = &d }}
}

// Reconnect makes SocketTextStream connect again, after a delay, when it cannot
// connect or the connection ends. It gives up after so many attempts in a row
// have brought no record, or never if that is negative.
func Reconnect(attempts int, delay time.Duration) Option {
	return option{"Reconnect", func(s *settings) { s.retries, s.retryDelay = attempts, delay }}
}
