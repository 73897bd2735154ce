package display

import (
	"fmt"
	"strings"
)

// Sizes are in pixels.
const (
	svgWidth      = 640.0
	svgPlotHeight = 200.0
	svgLine       = 20.0 // the height of a line of text, or of a bar
	svgCharacter  = 8.0  // a generous width for one
	maxDotted     = 60   // points of a line that get a dot each
)

// A picture cannot see the page's theme, so its colours suit both white and black.
const inkColor = "#7d828a"

var seriesColors = [maxSeries]string{"#2f86d6", "#e08a00", "#1aa179", "#cc5fa8", "#e0523f", "#8c7ae6"}

// A picture is an SVG document that grows downwards.
type picture struct {
	strings.Builder
	title  string
	height float64
}

func newPicture(title string) *picture {
	p := &picture{title: title}
	p.caption(title, ` font-weight="600" font-size="13"`)
	p.height += 4
	return p
}

func (p *picture) caption(text, attributes string) {
	if text != "" {
		fmt.Fprintf(p, `<text y="%.0f"%s>%s</text>`+"\n", p.height+14, attributes, markup(text))
		p.height += svgLine
	}
}

// label writes text whose middle is at the height y.
func (p *picture) label(x, y float64, anchor, text string) {
	fmt.Fprintf(p, `<text x="%.1f" y="%.1f" text-anchor="%s">%s</text>`+"\n", x, y+4, anchor, markup(text))
}

func (p *picture) rule(x1, y1, x2, y2 float64) {
	fmt.Fprintf(p, `<path d="M%.1f %.1fL%.1f %.1f" stroke="%s" stroke-opacity="0.3"/>`+"\n", x1, y1, x2, y2, inkColor)
}

func (p *picture) box(x, y, width, height float64, color string) {
	fmt.Fprintf(p, `<rect x="%.1f" y="%.1f" width="%.1f" height="%.0f" rx="2" fill="%s"/>`+"\n", x, y, width, height, color)
}

func (p *picture) finish(note string) string {
	p.caption(note, "")
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" role="img" aria-label="%s" width="%.0f" height="%.0f" viewBox="0 0 %.0[2]f %.0[3]f" `+
		`font-family="system-ui,sans-serif" font-size="12" fill="%s">`+"\n%s</svg>", markup(p.title), svgWidth, p.height+4, inkColor, p.String())
}

func textWidth(text string) float64 { return svgCharacter * float64(Width(text)) }

func shortLabel(text string) string { return Truncate(EscapeLine(text), maxLabelWidth) }

func (c *barChart) svg() string {
	p := newPicture(c.title)
	if len(c.bars) == 0 {
		p.caption(nothingYet, "")
	}
	var left, right float64
	for _, b := range c.bars {
		left, right = max(left, textWidth(shortLabel(b.label))+12), max(right, textWidth(shortLabel(b.text))+12)
	}
	room, scale, top := svgWidth-left-right, c.scale(), p.height
	for _, b := range c.bars {
		from, to := left+room*scale.place(min(0, b.value)), left+room*scale.place(max(0, b.value))
		p.label(left-8, p.height+svgLine/2, "end", shortLabel(b.label))
		p.box(from, p.height+2, to-from, svgLine-4, seriesColors[0])
		p.label(to+6, p.height+svgLine/2, "start", shortLabel(b.text))
		p.height += svgLine
	}
	zero := left + room*scale.place(0)
	p.rule(zero, top, zero, p.height)
	return p.finish(c.note)
}

func (c *lineChart) svg() string {
	p := newPicture(c.title)
	if len(c.series) == 0 {
		p.caption(nothingYet, "")
		return p.finish(c.note)
	}
	x, y := c.axes(7, 5)
	left, right, bottom := 32.0, svgWidth-36, p.height+8+svgPlotHeight
	for _, t := range y.ticks {
		left = max(left, textWidth(t.label)+12)
	}
	across := func(v float64) float64 { return left + (right-left)*x.place(v) }
	down := func(v float64) float64 { return bottom - svgPlotHeight*y.place(v) }
	for _, t := range y.ticks {
		p.rule(left, down(t.value), right, down(t.value))
		p.label(left-8, down(t.value), "end", t.label)
	}
	for _, t := range x.ticks {
		p.rule(across(t.value), bottom, across(t.value), bottom+5)
		p.label(across(t.value), bottom+15, "middle", t.label)
	}
	for i, s := range c.series {
		var path, dots strings.Builder
		for _, at := range thinned(s.points, x, right-left) {
			fmt.Fprintf(&path, "%.1f,%.1f ", across(at.x), down(at.y))
			if len(s.points) <= maxDotted {
				fmt.Fprintf(&dots, `<circle cx="%.1f" cy="%.1f" r="2.5"/>`, across(at.x), down(at.y))
			}
		}
		fmt.Fprintf(p, `<g fill="%s"><polyline points="%s" fill="none" stroke="%[1]s" stroke-width="1.8" stroke-linejoin="round"/>%[3]s</g>`+"\n", seriesColors[i], &path, &dots)
	}
	p.height = bottom + 26
	c.legend(p, left)
	return p.finish(c.note)
}

func (c *lineChart) legend(p *picture, left float64) {
	x := svgWidth
	for i, s := range c.series {
		if s.name == "" {
			continue
		}
		width := textWidth(shortLabel(s.name)) + 34
		if x+width > svgWidth {
			x, p.height = left, p.height+svgLine
		}
		p.box(x, p.height-svgLine/2-2, 14, 4, seriesColors[i])
		p.label(x+20, p.height-svgLine/2, "start", shortLabel(s.name))
		x += width
	}
}
