package format

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
)

// rows cuts lines into cells. A line without quotes needs no parsing; any other
// goes to encoding/csv, which is given further lines only as it asks for them.
type rows struct {
	*lines
	delimiter string
	verbatim  bool
	parser    *csv.Reader

	cells  []string
	taken  []string // the lines of the latest row
	ends   []string // and their ends
	first  int      // its position among the lines
	quoted bool
	unread string // what the parser has yet to be given of the latest line
	owesLF bool
	size   int
	failed error // why the parser could not have another line
	offset int64 // after the latest complete row
}

func newRows(l *lines, delimiter string, verbatim bool) *rows {
	r := &rows{lines: l, delimiter: delimiter, verbatim: verbatim}
	r.parser = r.newParser(r)
	return r
}

func (r *rows) newParser(from io.Reader) *csv.Reader {
	p := csv.NewReader(from)
	p.Comma, p.FieldsPerRecord, p.ReuseRecord = []rune(r.delimiter)[0], -1, true
	p.TrimLeadingSpace = !r.verbatim && strings.TrimSpace(r.delimiter) != ""
	return p
}

func (r *rows) Offset() int64 { return r.offset }

const maxRowLines = 100_000

// Read serves the parser.
func (r *rows) Read(p []byte) (int, error) {
	if !r.owesLF {
		line, err := r.lines.next()
		if r.size += len(line) + 1; err == nil && r.size > MaxRecord {
			err = fmt.Errorf("%s, line %d: %w; is a closing quote missing?", r.file.Path, r.number(r.first), ErrLongRecord)
		} else if err == nil && len(r.taken) == maxRowLines {
			err = fmt.Errorf("%s, line %d: a row has more than the limit of %d lines; is a closing quote missing?", r.file.Path, r.number(r.first), maxRowLines)
		}
		if r.failed = err; err != nil {
			return 0, err
		}
		r.taken, r.ends, r.unread, r.owesLF = append(r.taken, line), append(r.ends, r.ending), line, true
	}
	n := copy(p, r.unread)
	if r.unread = r.unread[n:]; n < len(p) {
		p[n], r.owesLF = '\n', false
		n++
	}
	return n, nil
}

// A syntaxError is the fault of one row.
type syntaxError struct{ error }

// next reads the row that begins before end into cells.
func (r *rows) next(end int64) error {
	line, err := r.nextBefore(end)
	if err != nil {
		return err
	}
	r.taken, r.first, r.cells = append(r.taken[:0], line), r.count, r.cells[:0]
	if r.quoted = strings.IndexByte(line, '"') >= 0; !r.quoted {
		r.cut(line)
	} else if !r.cutQuoted(line) {
		if err = r.parse(line); err != nil && !errors.As(err, new(syntaxError)) {
			return err
		}
	}
	r.offset = r.lines.offset
	return err
}

func (r *rows) cut(line string) {
	cells := r.cells
	for more := true; more; {
		var cell string
		if cell, line, more = r.cutCell(line); !plainEnds(cell) {
			cell = r.trim(cell)
		}
		cells = append(cells, cell)
	}
	r.cells = cells
}

// cutCell is strings.Cut at the delimiter, which is quicker for a single byte.
func (r *rows) cutCell(line string) (cell, rest string, more bool) {
	if len(r.delimiter) > 1 {
		return strings.Cut(line, r.delimiter)
	}
	if i := strings.IndexByte(line, r.delimiter[0]); i >= 0 {
		return line[:i], line[i+1:], true
	}
	return line, "", false
}

// plainEnds reports whether a cell begins and ends with visible ASCII.
func plainEnds(cell string) bool {
	return cell != "" && cell[0]-'!' < 94 && cell[len(cell)-1]-'!' < 94
}

// cutQuoted is cut for a line whose quotes only enclose whole cells.
func (r *rows) cutQuoted(line string) bool {
	for more := true; more; {
		var cell string
		if inner, quoted := strings.CutPrefix(line, `"`); quoted {
			end := strings.IndexByte(inner, '"')
			if end < 0 {
				return false
			}
			cell = inner[:end]
			if line, more = inner[end+1:], end+1 < len(inner); more && line[0] == r.delimiter[0] && len(r.delimiter) == 1 {
				line = line[1:]
			} else if more {
				return false
			}
		} else if cell, line, more = r.cutCell(line); strings.IndexByte(cell, '"') >= 0 {
			return false
		} else {
			cell = r.trim(cell)
		}
		r.cells = append(r.cells, cell)
	}
	return true
}

func (r *rows) trim(cell string) string {
	if r.verbatim || plainEnds(cell) {
		return cell
	}
	return strings.TrimSpace(cell)
}

func (r *rows) parse(line string) error {
	r.ends, r.unread, r.owesLF, r.size, r.failed = append(r.ends[:0], r.ending), line, true, len(line), nil
	cells, err := r.parser.Read()
	switch {
	case r.failed != nil && (!errors.Is(r.failed, io.EOF) || !r.file.whole):
		return r.failed
	case r.failed != nil:
		return syntaxError{errors.New("a quote opens a cell that is never closed")}
	case err != nil:
		return r.parseLoosely()
	}
	r.keep(cells, r.parser, r.taken)
	return nil
}

var spaceAfterQuote = regexp.MustCompile(`" +([,;\t|]|$)`)

// parseLoosely allows what people type and what has only one sense: a quote
// inside an unquoted cell, as in 5" nail, and spaces after a closing quote.
func (r *rows) parseLoosely() error {
	text := strings.Join(r.taken, "\n")
	for _, lazy := range []bool{false, true} {
		if !lazy && !strings.Contains(text, `" `) {
			continue
		}
		attempt := text
		if !lazy {
			attempt = spaceAfterQuote.ReplaceAllString(text, `"$1`)
		}
		p := r.newParser(strings.NewReader(attempt + "\nend"))
		p.LazyQuotes = lazy
		if cells, err := p.Read(); err == nil && p.InputOffset() == int64(len(attempt)+1) {
			if r.keep(cells, p, strings.Split(attempt, "\n")); !lazy || r.closesQuotes(cells, p, text) {
				return nil
			}
		}
	}
	return syntaxError{errors.New(`a quote is out of place; inside a quoted cell it is written twice, as ""`)}
}

// closesQuotes reports whether a lazy parser has been lazy only in unquoted cells.
func (r *rows) closesQuotes(cells []string, p *csv.Reader, text string) bool {
	for i, cell := range cells {
		if wasQuoted(p, i, r.taken) && !strings.Contains(text, `"`+strings.ReplaceAll(cell, `"`, `""`)+`"`) {
			return false
		}
	}
	return true
}

// wasQuoted looks at how cell i began. The parser counts its lines from its own start.
func wasQuoted(p *csv.Reader, i int, taken []string) bool {
	first, _ := p.FieldPos(0)
	line, column := p.FieldPos(i)
	text := taken[line-first]
	return column <= len(text) && text[column-1] == '"'
}

// keep takes a parser's cells, with the line ends that the file has inside them.
func (r *rows) keep(cells []string, p *csv.Reader, taken []string) {
	r.cells = r.cells[:0]
	ends := r.ends
	for i, cell := range cells {
		if trimmed := r.trim(cell); len(trimmed) < len(cell) && !wasQuoted(p, i, taken) {
			cell = trimmed
		} else if len(taken) > 1 && strings.Contains(cell, "\n") {
			pieces := strings.Split(cell, "\n")
			for k := range len(pieces) - 1 {
				pieces[k], ends = pieces[k]+ends[0], ends[1:]
			}
			cell = strings.Join(pieces, "")
		}
		r.cells = append(r.cells, cell)
	}
}

// skipTo passes the rows that begin before offset. Only a line with an odd
// number of quotes can leave its row open, so no other is parsed.
func (r *rows) skipTo(offset int64) error {
	for r.lines.offset < offset {
		if r.block != "" && !r.hasCR && r.lines.offset+int64(len(r.block)) <= offset && strings.IndexByte(r.block, '"') < 0 {
			r.count += strings.Count(r.block, "\n")
			r.lines.offset, r.block = r.lines.offset+int64(len(r.block)), ""
			continue
		}
		line, err := r.lines.next()
		if err == nil && strings.Count(line, `"`)%2 == 1 {
			r.taken, r.first = append(r.taken[:0], line), r.count
			err = r.parse(line)
		}
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil && !errors.As(err, new(syntaxError)) {
			return err
		}
	}
	r.offset = r.lines.offset
	return nil
}

// blank reports whether the row has nothing but delimiters and spaces.
func (r *rows) blank() bool {
	for _, cell := range r.cells {
		if plainEnds(cell) || strings.TrimSpace(cell) != "" {
			return false
		}
	}
	return !r.quoted
}

// text returns the row as it is written.
func (r *rows) text() string { return strings.Join(r.taken, "\n") }
