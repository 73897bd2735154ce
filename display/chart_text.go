package display

import (
	"cmp"
	"math"
	"slices"
	"strings"
)

const (
	chartWidth    = 80 // at most, in columns
	plotHeight    = 11 // in lines
	maxLabelWidth = 24
	nothingYet    = "nothing to chart"
)

var (
	seriesStyles = [maxSeries]Style{Cyan, Yellow, Green, Magenta, Red, Bold}
	// Marks tell several lines apart where there is no colour.
	seriesMarks = [maxSeries]rune{'•', '+', 'x', 'o', '*', '#'}
)

func chartColumns(l Layout) int { return min(chartWidth, cmp.Or(l.Width, chartWidth)) }

// captioned puts a chart's lines between its title and its note.
func captioned(l Layout, title string, body []string, note string) []string {
	if len(body) == 0 {
		body = []string{l.Paint(Faint, nothingYet)}
	}
	if title != "" {
		body = slices.Insert(body, 0, l.Paint(Bold, EscapeLine(title)))
	}
	if note != "" {
		body = append(body, l.Paint(Faint, note))
	}
	return body
}

func padLeft(text string, width int) string {
	return strings.Repeat(" ", max(0, width-Width(text))) + text
}

// Lines implements [View].
func (c *barChart) Lines(l Layout) []string {
	labels, labelWidth, valueWidth := make([]string, len(c.bars)), 0, 0
	for i, b := range c.bars {
		labels[i] = Truncate(EscapeLine(b.label), min(maxLabelWidth, chartColumns(l)/3))
		labelWidth, valueWidth = max(labelWidth, Width(labels[i])), max(valueWidth, Width(EscapeLine(b.text)))
	}
	room, scale := float64(max(1, chartColumns(l)-labelWidth-valueWidth-3)), c.scale()
	var lines []string
	for i, b := range c.bars {
		from, to := scale.place(min(0, b.value))*room, scale.place(max(0, b.value))*room
		eighths := int(math.Round(8 * (to - math.Floor(from))))
		if b.value == 0 {
			eighths = 0
		}
		blocks := strings.Repeat("█", eighths/8) + []string{"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"}[eighths%8]
		lines = append(lines, padLeft(labels[i], labelWidth)+" │"+strings.Repeat(" ", int(from))+l.Paint(Cyan, blocks)+" "+EscapeLine(b.text))
	}
	return captioned(l, c.title, lines, c.note)
}

// Lines implements [View].
func (c *lineChart) Lines(l Layout) []string {
	if len(c.series) == 0 {
		return captioned(l, c.title, nil, c.note)
	}
	x, y := c.axes(5, 5)
	labels, margin := make([]string, plotHeight), 0
	for _, t := range y.ticks {
		labels[int(math.Round((1-y.place(t.value))*(4*plotHeight-1)))/4] = t.label
		margin = max(margin, len(t.label))
	}
	width := max(2, chartColumns(l)-margin-2)
	plot := canvas{width: width, cells: make([]canvasCell, width*plotHeight)}
	for i, s := range c.series {
		plot.line(thinned(s.points, x, float64(2*width)), x, y, i)
	}

	marked := len(c.series) > 1 && !l.Color
	var lines []string
	for row, label := range labels {
		edge := " │"
		if label != "" {
			edge = " ┤"
		}
		lines = append(lines, padLeft(label, margin)+edge+plot.row(row, l, marked))
	}
	rule, below := []rune(strings.Repeat("─", width)), ""
	for _, t := range x.ticks {
		column := max(0, min(width-1, int(x.place(t.value)*float64(width))))
		start := min(margin+2+column-len(t.label)/2, margin+2+width-len(t.label))
		if start > len(below) || below == "" {
			rule[column], below = '┬', below+padLeft(t.label, start-len(below)+len(t.label))
		}
	}
	lines = append(lines, padLeft("└", margin+2)+string(rule), below)

	var legend []string
	for i, s := range c.series {
		mark := "──"
		if marked {
			mark = string(seriesMarks[i])
		}
		if s.name != "" {
			legend = append(legend, l.Paint(seriesStyles[i], mark)+" "+Truncate(EscapeLine(s.name), maxLabelWidth))
		}
	}
	if legend != nil {
		lines = append(lines, strings.Join(legend, "   "))
	}
	return captioned(l, c.title, lines, c.note)
}

// A canvas is drawn in braille, which gives each character two by four dots.
type canvas struct {
	width int
	cells []canvasCell
}

type canvasCell struct {
	dots   rune
	series int
}

func (c canvas) line(points []point, x, y axis, series int) {
	bits := [4][2]rune{{0x01, 0x08}, {0x02, 0x10}, {0x04, 0x20}, {0x40, 0x80}}
	var from point
	for i, p := range points {
		to := point{x.place(p.x) * float64(2*c.width-1), (1 - y.place(p.y)) * (4*plotHeight - 1)}
		if i == 0 {
			from = to
		}
		steps := math.Ceil(max(1, math.Abs(to.x-from.x), math.Abs(to.y-from.y)))
		for step := 1.0; step <= steps; step++ {
			dx, dy := int(math.Round(from.x+(to.x-from.x)*step/steps)), int(math.Round(from.y+(to.y-from.y)*step/steps))
			cell := &c.cells[dy/4*c.width+dx/2]
			*cell = canvasCell{cell.dots | bits[dy%4][dx%2], series}
		}
		from = to
	}
}

func (c canvas) row(row int, l Layout, marked bool) string {
	var text strings.Builder
	for _, cell := range c.cells[row*c.width:][:c.width] {
		switch {
		case cell.dots == 0:
			text.WriteByte(' ')
		case marked:
			text.WriteRune(seriesMarks[cell.series])
		default:
			text.WriteString(l.Paint(seriesStyles[cell.series], string(0x2800+cell.dots)))
		}
	}
	return strings.TrimRight(text.String(), " ")
}
