package format

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
)

// The header is looked for among so many rows and bytes.
const (
	headerRows  = 100
	headerBytes = 256 << 10
)

var delimiters = []string{",", ";", "\t", "|"}

// A header says how the rows of a file are laid out.
type header struct {
	delimiter string
	names     []string
	line      int
	end       int64 // where the rows begin
}

// candidates returns the first rows that are not blank, for each delimiter that the file may have.
func (c CSV) candidates(f *File) (tables [][]header, err error) {
	sample, err := f.Head(headerBytes)
	if err != nil {
		return nil, err
	}
	possible := delimiters
	if c.Delimiter != "" {
		possible = []string{c.Delimiter}
	}
	for _, delimiter := range possible {
		var table []header
		r := newRows(linesOf(f, sample, len(sample) < headerBytes && (!f.Growing || f.packed)), delimiter, false)
		for len(table) < headerRows {
			if err := r.next(math.MaxInt64); err == nil && !r.blank() {
				table = append(table, header{delimiter, slices.Clone(r.cells), r.first, r.offset})
			} else if err != nil && !errors.As(err, new(syntaxError)) {
				break
			}
		}
		if len(table) > 0 {
			tables = append(tables, table)
		}
	}
	if len(tables) == 0 && strings.TrimSpace(strings.Trim(sample, ",;|\t \r\n")) != "" && (!f.Growing || len(sample) == headerBytes) {
		return nil, fmt.Errorf("%s has no well-formed row in its first %d KiB, so it has no header", f.Path, headerBytes>>10)
	}
	return tables, nil
}

// findHeader returns nil for a file that is empty so far.
func (c CSV) findHeader(f *File, fields []field) (*header, error) {
	tables, err := c.candidates(f)
	switch {
	case len(tables) == 0:
		return nil, err
	case c.Columns != nil:
		h := header{delimiter: tables[0][0].delimiter, names: c.Columns}
		if i := slices.IndexFunc(tables, func(t []header) bool { return len(t[0].names) == len(c.Columns) }); i >= 0 {
			h.delimiter = tables[i][0].delimiter
		}
		return &h, nil
	case fields == nil:
		return headerByShape(tables), nil
	}
	// The first row that names all that is needed, or else the one that comes closest.
	var best *header
	var bestRank []int
	for _, table := range tables {
		for i := range table {
			h := &table[i]
			if best != nil && bestRank[0] == 1 && h.line > best.line {
				break // no later row can outrank a complete header
			}
			found, missing := h.match(fields)
			rank := []int{0, found, -h.line, len(h.names)}
			if found > 0 && len(missing) == 0 {
				rank = []int{1, -h.line, found, len(h.names)}
				if i+1 < len(table) && len(h.names) < len(table[i+1].names) && len(h.names) < usualWidth(table) {
					rank[0], rank[1] = 0, found // too narrow: a title that happens to be a column's name
					rank[2] = math.MinInt
				}
			}
			if best == nil || slices.Compare(rank, bestRank) > 0 {
				best, bestRank = h, rank
			}
		}
	}
	found, missing := best.match(fields)
	if found > 0 && len(missing) == 0 {
		return best, nil
	}
	if f.Growing && len(tables[0]) < headerRows && found == 0 && len(headerByShape(tables).names) == 1 {
		return nil, nil // only its title has been written
	}
	if found == 0 {
		best, missing = headerByShape(tables), nil
		for _, f := range fields {
			missing = append(missing, f.name)
		}
	}
	return nil, best.lacks(f, missing)
}

func (h *header) lacks(f *File, missing []string) error {
	var names []string
	for _, name := range h.names[:min(len(h.names), 40)] {
		names = append(names, quote(name))
	}
	advice := "Name a field's column with a tag such as `csv:\"name\"`, or make the field a pointer if the column may be absent. For a file without a header use engine.Columns(…)"
	if line := strings.Join(h.names, ""); strings.Contains(line, "\x00") || strings.ToValidUTF8(line, "") != line {
		advice = "It seems that " + errNotUTF8.Error()
	}
	return fmt.Errorf("%s, line %d: there is no column for %s; the columns are %s. %s", f.Path, max(h.line, 1), strings.Join(missing, ", "), strings.Join(names, ", "), advice)
}

// nameNormalizers are in order of preference: an exact name goes before a similar one.
var nameNormalizers = [...]func(string) string{strings.TrimSpace, strings.ToLower, fold}

// A columnIndex holds the columns by each normalized form of their names.
type columnIndex [len(nameNormalizers)]map[string][]int

func newColumnIndex(names []string) (index columnIndex) {
	for level, normalize := range nameNormalizers {
		index[level] = map[string][]int{}
		for i, name := range names {
			key := normalize(name)
			index[level][key] = append(index[level][key], i)
		}
	}
	return index
}

// findColumns returns the columns that could be a field's.
func (index columnIndex) findColumns(f field) []int {
	for level, normalize := range nameNormalizers {
		if found := index[level][normalize(f.name)]; found != nil {
			return found
		}
	}
	return nil
}

func (h *header) match(fields []field) (found int, missing []string) {
	names := map[string]bool{}
	for _, name := range h.names {
		names[fold(name)] = true
	}
	for _, f := range fields {
		if names[fold(f.name)] {
			found++
		} else if !f.optional {
			missing = append(missing, f.name)
		}
	}
	return found, missing
}

// usualWidth returns the number of cells that most rows have.
func usualWidth(table []header) (width int) {
	count := map[int]int{}
	for _, row := range table {
		if count[len(row.names)]++; count[len(row.names)] > count[width] {
			width = len(row.names)
		}
	}
	return width
}

// headerByShape finds the header when no names are known: under the delimiter
// that cuts the most rows alike, it is the first row that is no title.
func headerByShape(tables [][]header) *header {
	table, most := tables[0], 0
	for _, t := range tables {
		width, alike := usualWidth(t), 0
		for _, row := range t {
			if len(row.names) == width && width > 1 {
				alike++
			}
		}
		if alike > most || alike == most && width > usualWidth(table) {
			table, most = t, alike
		}
	}
	filled := func(row header) (n int) {
		for i, name := range row.names {
			if name != "" || i == 0 {
				n++
			}
		}
		return n
	}
	fullest := 0
	for _, row := range table {
		if len(row.names) == usualWidth(table) {
			fullest = max(fullest, filled(row))
		}
	}
	return &table[slices.IndexFunc(table, func(row header) bool {
		return 2*filled(row) > fullest && !strings.HasPrefix(row.names[0], "sep=") || len(table) == 1 || row.line == table[len(table)-1].line
	})]
}
