package display

import (
	"slices"
	"strings"

	"github.com/olekukonko/tablewriter"
	"github.com/olekukonko/tablewriter/pkg/twwidth"
	"github.com/olekukonko/tablewriter/tw"
	"golang.org/x/text/unicode/norm"
)

// A Table is a view of rows and columns.
type Table struct {
	Columns []Column
	Rows    [][]string // each as long as Columns
	Footer  string     // says what was left out, if anything was
}

// A Column heads one column of a [Table].
type Column struct {
	Name    string
	Numeric bool // aligned to the right, and never shortened
	Time    bool // shortened only by what all its rows have in common
}

const (
	cellFrame      = 3 // a border and two spaces
	minColumnWidth = 8
)

// Lines implements [View]. Wide columns are shortened to fit the layout, and
// if that is not enough the last ones give way to a column headed "…".
func (t *Table) Lines(l Layout) []string {
	var lines []string
	if len(t.Columns) > 0 {
		lines = draw(t.fit(l.Width))
		lines[1] = paintHeader(lines[1], l)
	}
	if t.Footer != "" {
		lines = append(lines, l.Paint(Faint, EscapeLine(t.Footer)))
	}
	return lines
}

// fit returns the escaped cells, the header first, cut down to width.
func (t *Table) fit(width int) ([][]string, []Column) {
	header := make([]string, len(t.Columns))
	for i, column := range t.Columns {
		header[i] = column.Name
	}
	grid := append([][]string{header}, t.Rows...)
	widths := make([]int, len(header))
	for r, row := range grid {
		grid[r] = make([]string, len(row))
		for c, cell := range row {
			grid[r][c] = norm.NFC.String(EscapeLine(cell))
			widths[c] = max(widths[c], Width(grid[r][c]))
		}
	}
	needed := 1
	for _, w := range widths {
		needed += w + cellFrame
	}
	if width == 0 || needed <= width {
		return grid, t.Columns
	}

	for c, column := range t.Columns {
		if column.Time {
			widths[c] = shortenTimes(grid, c)
		}
	}
	widths = t.share(widths, width)
	columns := t.Columns
	if len(widths) < len(columns) {
		columns = append(slices.Clone(columns[:len(widths)]), Column{})
	}
	for r, row := range grid {
		for c, w := range widths {
			row[c] = Truncate(row[c], w)
		}
		if len(widths) < len(row) {
			grid[r] = append(row[:len(widths)], "…")
		}
	}
	return grid, columns
}

// shortenTimes drops the date and the zone from a column of times where they
// never differ, and returns its new width.
func shortenTimes(grid [][]string, c int) int {
	rows, width := grid[1:], Width(grid[0][c])
	var first []string
	if len(rows) > 0 {
		first = strings.Fields(rows[0][c])
	}
	for i, part := range first {
		if i == 1 || !strings.ContainsAny(part, "+-") || slices.ContainsFunc(rows, func(row []string) bool { return !strings.Contains(row[c], part) }) {
			continue
		}
		for _, row := range rows {
			row[c] = strings.TrimSpace(strings.Replace(row[c], part, "", 1))
		}
	}
	for _, row := range rows {
		width = max(width, Width(row[c]))
	}
	return width
}

// share divides the room among as many leading columns as can be read in it.
func (t *Table) share(wanted []int, room int) []int {
	room-- // the last border
	widths, used := make([]int, len(wanted)), 0
	for c, w := range wanted {
		if !t.Columns[c].Numeric && !t.Columns[c].Time {
			w = min(w, minColumnWidth)
		}
		widths[c] = w
		used += w + cellFrame
	}
	if used > room && len(widths) > 1 {
		room -= 1 + cellFrame
		for used > room && len(widths) > 1 {
			used -= widths[len(widths)-1] + cellFrame
			widths = widths[:len(widths)-1]
		}
	}
	for grew := true; grew; {
		grew = false
		for c := range widths {
			if used < room && widths[c] < wanted[c] {
				widths[c]++
				used++
				grew = true
			}
		}
	}
	return widths
}

// standInMark begins a stand-in. It has no width, and escaping removes it from data.
const standInMark = '\uffff'

// draw puts borders around a grid. tablewriter measures rune by rune, which is
// wrong for joined emoji and flags, so it is given stand-ins of the right width
// for such cells.
func draw(grid [][]string, columns []Column) []string {
	var displaced []string
	for _, row := range grid {
		for c, cell := range row {
			if width := Width(cell); width != len(cell) && width != twwidth.Width(cell) {
				displaced = append(displaced, cell)
				row[c] = string(standInMark) + strings.Repeat("x", width)
			}
		}
	}
	align := tw.CellAlignment{PerColumn: make([]tw.Align, len(columns))}
	for c, column := range columns {
		align.PerColumn[c] = tw.AlignLeft
		if column.Numeric {
			align.PerColumn[c] = tw.AlignRight
		}
	}

	var drawn strings.Builder
	writer := tablewriter.NewTable(&drawn,
		tablewriter.WithHeaderAutoFormat(tw.Off), tablewriter.WithTrimSpace(tw.Off), tablewriter.WithTrimLine(tw.Off),
		tablewriter.WithHeaderAutoWrap(tw.WrapNone), tablewriter.WithRowAutoWrap(tw.WrapNone),
		tablewriter.WithHeaderAlignmentConfig(align), tablewriter.WithRowAlignmentConfig(align))
	writer.Header(grid[0])
	// Strings always convert, and a Builder takes every write.
	_ = writer.Bulk(grid[1:])
	_ = writer.Render()

	pieces := strings.Split(strings.TrimSuffix(drawn.String(), "\n"), string(standInMark))
	for i, cell := range displaced {
		pieces[i+1] = cell + pieces[i+1][Width(cell):]
	}
	return strings.Split(strings.Join(pieces, ""), "\n")
}

func paintHeader(line string, l Layout) string {
	cells := strings.Split(line, "│")
	for i, cell := range cells {
		cells[i] = l.Paint(Bold, cell)
	}
	return strings.Join(cells, "│")
}

func init() {
	// Width takes characters of ambiguous width, borders included, as narrow in every locale.
	twwidth.SetEastAsian(false)
}
