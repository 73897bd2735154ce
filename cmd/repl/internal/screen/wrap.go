package screen

import (
	"strings"

	"github.com/clipperhouse/displaywidth"
)

const tabStop = 8

// Wrap breaks one line of escaped, uncoloured text into rows of at most width
// columns, with spaces for its tabs. There is always at least one row.
func Wrap(line string, width int) []string {
	var rows []string
	var row strings.Builder
	used := 0
	for graphemes := displaywidth.StringGraphemes(line); graphemes.Next(); {
		text, size := graphemes.Value(), graphemes.Width()
		if text == "\t" {
			size = max(1, min(tabStop-used%tabStop, width-used))
			text = strings.Repeat(" ", size)
		}
		if used+size > width && used > 0 {
			rows = append(rows, row.String())
			row.Reset()
			used = 0
		}
		row.WriteString(text)
		used += size
	}
	return append(rows, row.String())
}
