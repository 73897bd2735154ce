package editor

import (
	"math"
	"strings"

	"github.com/clipperhouse/displaywidth"

	"github.com/runnel-go/runnel/cmd/repl/internal/screen"
	"github.com/runnel-go/runnel/display"
)

const tabStop = 4

// Region returns the entry as it is while being typed, with its menu or search line.
func (e *Editor) Region(prompt string, layout display.Layout) screen.Region {
	region := e.draw(prompt, layout)
	if e.menu != nil {
		region.Lines = append(region.Lines, e.menu.lines(layout)...)
	}
	if e.search != nil {
		label := "search: "
		if !strings.Contains(strings.ToLower(e.buffer.String()), strings.ToLower(*e.search)) {
			label = "no match: "
		}
		region.Lines = append(region.Lines, layout.Paint(display.Faint, label)+display.EscapeLine(*e.search))
	}
	return region
}

// Echo returns the entry as it stays in the scrollback. Long lines are left
// for the terminal to wrap, so that they can be copied whole.
func (e *Editor) Echo(prompt string, layout display.Layout) string {
	layout.Width = math.MaxInt
	return strings.Join(e.draw(prompt, layout).Lines, "\n")
}

func (e *Editor) draw(prompt string, layout display.Layout) screen.Region {
	source, cursor := e.buffer.String(), len(e.buffer.beforeCursor())
	styleAt, promptStyle := make([]display.Style, len(source)), display.Style("")
	if e.language != nil {
		styleAt, promptStyle = styles(source), display.Bold
	}
	margin := display.Width(prompt)
	continuation := strings.Repeat(" ", max(0, margin-len("... "))) + "... "

	p := painter{layout: layout}
	p.put(prompt, promptStyle)
	var position *screen.Position
	offset := 0
	for graphemes := displaywidth.StringGraphemes(source); graphemes.Next(); offset += len(graphemes.Value()) {
		text := graphemes.Value()
		switch text {
		case "\n":
			text = ""
		case "\t":
			text = strings.Repeat(" ", tabStop-max(0, p.column-margin)%tabStop)
		default:
			text = display.EscapeLine(text)
		}
		if at := p.put(text, styleAt[offset]); position == nil && offset >= cursor {
			position = &at
		}
		if text == "" {
			p.endRow()
			p.put(continuation, display.Faint)
		}
	}
	if position == nil {
		position = new(p.put("", ""))
	}
	p.endRow()
	return screen.Region{Lines: p.rows, Cursor: position}
}

// A painter fills rows with styled text.
type painter struct {
	layout display.Layout
	rows   []string
	row    strings.Builder
	column int
	run    strings.Builder // text in one style, not yet in row
	style  display.Style
}

// put adds text that must stay on one row, and returns where it starts. Empty
// text needs a column too, for the cursor to stand in.
func (p *painter) put(text string, style display.Style) screen.Position {
	width := display.Width(text)
	if p.column > 0 && p.column+max(1, width) > p.layout.Width {
		p.endRow()
	}
	if style != p.style {
		p.endRun()
		p.style = style
	}
	at := screen.Position{Row: len(p.rows), Column: p.column}
	p.run.WriteString(text)
	p.column += width
	return at
}

func (p *painter) endRun() {
	p.row.WriteString(p.layout.Paint(p.style, p.run.String()))
	p.run.Reset()
}

func (p *painter) endRow() {
	p.endRun()
	p.rows = append(p.rows, p.row.String())
	p.row.Reset()
	p.column = 0
}
