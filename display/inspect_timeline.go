package display

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/runnel-go/runnel/engine/inspect"
)

const (
	maxTimelineRows = 40   // of text; more records than that share rows
	maxTimelineDots = 1500 // in a picture, for records that are on time
	maxWindowEdges  = 60   // more would only darken the picture
)

// A timelineView has event time running to the right, and arrival downwards.
type timelineView struct {
	*inspect.Timeline
	span          axis // of event time, without ticks
	late, outside int64
}

func newTimelineView(t *inspect.Timeline) View {
	if len(t.Arrivals) == 0 {
		return Note("no record has reached " + t.Title)
	}
	v := &timelineView{Timeline: t}
	var times []float64
	for _, a := range t.Arrivals {
		if times = append(times, float64(a.Time)); a.Late {
			v.late++
		}
	}
	// A stray timestamp must not squeeze all the others into one column.
	slices.Sort(times)
	trim := len(times) / 20
	if len(times) >= 5 {
		trim = max(trim, 1)
	}
	low, high := times[trim], times[len(times)-1-trim]
	reach := 10 * max(high-low, 1000)
	v.span = axis{low: low, high: high}
	for _, t := range times {
		if t < low-reach || t > high+reach {
			v.outside++
		} else {
			v.span.low, v.span.high = min(v.span.low, t), max(v.span.high, t)
		}
	}
	low, high = v.span.low, v.span.high
	for _, w := range t.Windows {
		if start, end := float64(w.Start), float64(w.End); start <= high && end > low && end-start <= reach {
			v.span.low, v.span.high = min(v.span.low, start), max(v.span.high, end)
		}
	}
	v.span.widen()
	return v
}

func (v *timelineView) axis(ticks float64) axis {
	x := v.span
	x.markTimes(ticks, time.Local)
	return x
}

func (v *timelineView) place(ms int64) float64 { return max(0, min(1, v.span.place(float64(ms)))) }

func (v *timelineView) shows(ms int64) bool {
	return v.span.low <= float64(ms) && float64(ms) <= v.span.high
}

func (v *timelineView) summary() string {
	text := Count(int64(len(v.Arrivals)), "record") + ", " + grouped(v.late) + " late"
	if v.outside > 0 {
		text += ", " + grouped(v.outside) + " off the scale"
	}
	return text
}

// Lines implements [View].
func (v *timelineView) Lines(l Layout) []string {
	const margin, remarks = 11, 26
	width := max(24, min(cmp.Or(l.Width, 100), 120)-margin-remarks)
	column := func(ms int64) int { return int(v.place(ms)*float64(width-1) + 0.5) }
	blank := slices.Repeat([]string{" "}, width)
	for _, w := range v.Windows {
		for _, edge := range []int64{w.Start, w.End} {
			if v.shows(edge) && len(v.Windows) <= width/3 {
				blank[column(edge)] = l.Paint(Faint, "┊")
			}
		}
	}
	scale := "input"
	for _, t := range v.axis(float64(width) / 14).ticks {
		if at := margin + column(int64(t.value)); at > len(scale) {
			scale += strings.Repeat(" ", at-len(scale)) + t.label
		}
	}
	lines := append(l.hanging(Bold, "", v.Title+separator+v.summary()), l.Paint(Faint, scale))
	each, seen, stair := (len(v.Arrivals)+maxTimelineRows-1)/maxTimelineRows, 0, -1
	for group := range slices.Chunk(v.Arrivals, each) {
		row, last := slices.Clone(blank), group[len(group)-1]
		if last.HasWatermark && float64(last.Watermark) >= v.span.low {
			to := column(last.Watermark)
			for at := max(stair, 0); at < to; at++ {
				row[at] = l.Paint(Yellow, "─")
			}
			if row[to] = l.Paint(Yellow, "│"); to > stair {
				if row[to] = l.Paint(Yellow, "╮"); stair >= 0 {
					row[stair] = l.Paint(Yellow, "╰")
				}
			}
			stair = to
		}
		var notes []string
		late := 0
		for _, a := range group {
			if !a.Late {
				row[column(a.Time)] = l.Paint(Cyan, v.symbol(a, "●"))
			}
		}
		for _, a := range group {
			if a.Late {
				row[column(a.Time)], late = l.Paint(Red, v.symbol(a, "×")), late+1
			}
		}
		if late > 0 {
			notes = append(notes, l.Paint(Red, strings.TrimPrefix(fmt.Sprint(late, " late"), "1 ")))
		}
		if fired := v.fired(seen, seen+len(group)); fired != "" {
			if l.Width > 0 && margin+width+Width(fmt.Sprint(" ", late, " late, ", fired)) > l.Width {
				fired = "fires"
			}
			notes = append(notes, l.Paint(Green, fired))
		}
		if each == 1 && !v.shows(last.Time) {
			notes = []string{l.Paint(Red, formatTime(time.UnixMilli(last.Time)))}
		}
		label := fmt.Sprint(last.Input)
		if seen += len(group); group[0].Input != last.Input {
			label = fmt.Sprint(group[0].Input, "–", last.Input)
		}
		label = strings.Repeat(" ", max(0, margin-1-Width(label))) + label + " "
		lines = append(lines, strings.TrimRight(l.Paint(Faint, label)+strings.Join(row, "")+" "+strings.Join(notes, ", "), " "))
	}
	return append(lines, l.hanging(Faint, "", "event time → · arrival ↓ · ● record · × late · ╰╮ watermark · ┊ window edge")...)
}

func (v *timelineView) symbol(a inspect.Arrival, within string) string {
	switch {
	case v.shows(a.Time):
		return within
	case float64(a.Time) < v.span.low:
		return "◀"
	}
	return "▶"
}

// fired names the windows that the arrivals after the first few and up to the last made fire.
func (v *timelineView) fired(few, last int) string {
	var names []string
	for _, w := range v.Windows {
		if few < w.FiredAfter && w.FiredAfter <= last && !w.AtEnd {
			names = append(names, w.Name)
		}
	}
	switch len(names) {
	case 0:
		return ""
	case 1:
		return "fires " + names[0]
	}
	return "fires " + Count(int64(len(names)), "window")
}

func (v *timelineView) svg() string {
	const left, right = 46.0, 34.0
	p := newPicture(Truncate(EscapeLine(v.Title), 84))
	n := len(v.Arrivals)
	top, height := p.height+svgLine+4, max(100, min(360, 20*float64(n)))
	x := func(ms int64) float64 { return left + (svgWidth-left-right)*v.place(ms) }
	y := func(arrived float64) float64 { return top + height*arrived/float64(n) }
	for _, t := range v.axis(7).ticks {
		p.label(x(int64(t.value)), top-14, "middle", t.label)
		p.rule(x(int64(t.value)), top-5, x(int64(t.value)), top)
	}
	p.label(left-10, top+height+12, "end", "input")
	p.rule(left, top, svgWidth-right, top)
	for i, w := range v.Windows { // a window is shaded for as long as it waits to fire
		if len(v.Windows) > maxWindowEdges {
			break
		}
		until := float64(cmp.Or(w.FiredAfter, n))
		fmt.Fprintf(p, `<rect x="%.1f" y="%.0f" width="%.1f" height="%.1f" fill="%s" fill-opacity="%.2f"/>`+"\n", x(w.Start), top, x(w.End)-x(w.Start), y(until)-top, recordColor, 0.08+0.07*float64(i%2))
		if w.FiredAfter > 0 {
			fmt.Fprintf(p, `<path d="M%.1f %.1fH%.1f" stroke="%s" stroke-width="2.5"/>`+"\n", x(w.Start), y(until), x(w.End), firedColor)
		}
	}
	var stairs strings.Builder
	var drawn int64
	for i, a := range v.Arrivals {
		if a.HasWatermark && stairs.Len() == 0 {
			fmt.Fprintf(&stairs, "M%.1f %.1f", x(a.Watermark), y(float64(i+1)))
		} else if a.HasWatermark && a.Watermark != drawn {
			fmt.Fprintf(&stairs, "V%.1fH%.1f", y(float64(i+1)), x(a.Watermark))
		}
		drawn = a.Watermark
	}
	if stairs.Len() > 0 {
		fmt.Fprintf(p, `<path d="%sV%.1f" fill="none" stroke="%s" stroke-width="1.5"/>`+"\n", stairs.String(), top+height, watermarkColor)
	}
	radius, dotEvery, labelEvery := max(1.5, min(4, height/float64(n)/2)), n/maxTimelineDots+1, (n+17)/18
	for i, a := range v.Arrivals {
		cx, cy := x(a.Time), y(float64(i)+0.5)
		if i%labelEvery == 0 {
			p.label(left-10, cy, "end", fmt.Sprint(a.Input))
		}
		switch {
		case !v.shows(a.Time):
			fmt.Fprintf(p, `<text x="%.1f" y="%.1f" text-anchor="end" fill="%s">%s %s</text>`+"\n", max(cx+12, 170), cy+4, lateColor, formatTime(time.UnixMilli(a.Time)), v.symbol(a, ""))
		case a.Late:
			fmt.Fprintf(p, `<path d="M%.1f %.1fl8 8m0 -8l-8 8" stroke="%s" stroke-width="2"/>`+"\n", cx-4, cy-4, lateColor)
		case i%dotEvery == 0:
			fmt.Fprintf(p, `<circle cx="%.1f" cy="%.1f" r="%.1f" fill="%s"/>`+"\n", cx, cy, radius, recordColor)
		}
	}
	p.height = top + height + svgLine + 2
	at := left
	for _, key := range [][2]string{{recordColor, "● record"}, {lateColor, "× late"}, {watermarkColor, "━ watermark"}, {firedColor, "━ window fires"}, {inkColor, "event time → arrival ↓"}} {
		fmt.Fprintf(p, `<text x="%.0f" y="%.0f" fill="%s">%s</text>`+"\n", at, p.height+12, key[0], key[1])
		at += textWidth(key[1]) + 18
	}
	p.height += svgLine
	return p.finish(v.summary())
}
