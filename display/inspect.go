package display

import (
	"fmt"
	"slices"
	"strings"

	"github.com/runnel-go/runnel/engine/inspect"
)

// Inspection returns the view of an answer from package inspect, or nil for any other value.
func Inspection(answer any) View {
	switch a := answer.(type) {
	case *inspect.Diagnosis:
		return diagnosisView(a)
	case inspect.Plan:
		return newPlanView(a)
	case *inspect.State:
		return stateView(a)
	case *inspect.Sample:
		return sampleView(a)
	case *inspect.Step:
		return stepView(a)
	case *inspect.Trace:
		return append(branchLines(nil, a.Root, "", ""), proseLine{style: Bold, text: a.Summary}).rich()
	case *inspect.Timeline:
		return newTimelineView(a)
	}
	return nil
}

// Note is a remark that is wrapped to fit.
func Note(text string) View { return prose{{style: Faint, text: text}}.rich() }

// Prose is lines of text that wrap, each under its own beginning.
type prose []proseLine

type proseLine struct {
	lead, rail string // before its first row, and before the others if not blanks
	style      Style
	text       string
}

// Lines implements [View].
func (p prose) Lines(l Layout) (lines []string) {
	for _, line := range p {
		lead := EscapeLine(line.lead)
		for _, row := range l.wrap(line.text, Width(lead)) {
			lines = append(lines, strings.TrimRight(l.Paint(Faint, lead)+l.Paint(line.style, row), " "))
			lead = line.rail + strings.Repeat(" ", Width(lead)-Width(line.rail))
		}
	}
	return lines
}

var styleCSS = map[Style]string{
	Bold: "font-weight:600", Faint: "opacity:0.7", Red: "color:" + lateColor, Green: "color:" + firedColor,
	Yellow: "color:#c47a00", Cyan: "color:" + recordColor,
}

const recordColor, watermarkColor, firedColor, lateColor = "#2f86d6", "#e08a00", "#1aa179", "#e0523f"

func (p prose) rich() Rich {
	var page strings.Builder
	page.WriteString(`<div class="runnel tex2jax_ignore mathjax_ignore" style="font-family:var(--jp-code-font-family,monospace);font-size:13px;line-height:1.35;margin:4px 0">`)
	for _, line := range p {
		fmt.Fprintf(&page, `<div style="display:flex;min-height:1.35em"><span style="white-space:pre;opacity:0.7;flex:none">%s</span><span style="white-space:pre-wrap;overflow-wrap:anywhere;%s">%s</span></div>`,
			markup(line.lead), styleCSS[line.style], markup(line.text))
	}
	return Rich{p, MediaHTML, page.String() + "</div>"}
}

// wrap escapes text and breaks it between words, leaving room for an indent.
func (l Layout) wrap(text string, indent int) (rows []string) {
	room := max(l.Width-indent, 20)
	for text = EscapeLine(text); l.Width > 0 && Width(text) > room; {
		row := strings.TrimSuffix(Truncate(text, room), "…")
		if space := strings.LastIndexByte(row, ' '); space > 0 {
			row = row[:space]
		}
		rows, text = append(rows, row), strings.TrimPrefix(text[len(row):], " ")
	}
	return append(rows, text)
}

func (l Layout) hanging(style Style, lead, text string) []string {
	return prose{{lead: lead, style: style, text: text}}.Lines(l)
}

func diagnosisView(d *inspect.Diagnosis) View {
	if len(d.Findings) == 0 {
		return prose{{style: Green, text: d.Summary}}.rich()
	}
	var p prose
	for i, f := range d.Findings {
		if i > 0 {
			p = append(p, proseLine{})
		}
		what, fix := proseLine{style: Yellow, text: f.What}, proseLine{lead: "→ ", text: f.Fix}
		if f.Waiting {
			what.style = ""
		}
		if p = append(p, what); f.Fix != "" {
			p = append(p, fix)
		}
	}
	return p.rich()
}

// filledTable leaves out the columns that are empty.
func filledTable(names []string, rows [][]string) *Table {
	table := &Table{Rows: make([][]string, len(rows))}
	for c, name := range names {
		if slices.ContainsFunc(rows, func(row []string) bool { return row[c] != "" }) {
			table.Columns = append(table.Columns, Column{Name: name})
			for r, row := range rows {
				table.Rows[r] = append(table.Rows[r], row[c])
			}
		}
	}
	return table
}

func heading(text string) View { return prose{{style: Bold, text: text}}.rich() }

func stateView(s *inspect.State) View {
	var views Group
	for _, o := range s.Operators {
		var rows [][]string
		for _, r := range o.Rows {
			rows = append(rows, []string{r.Key, r.Window, r.Value, r.Timers})
		}
		table := filledTable([]string{"key", "window", "state", "timers"}, rows)
		if o.More {
			table.Footer = fmt.Sprintf("the first %d; give a key to see another", len(rows))
		}
		views = append(views, heading(strings.Join(append([]string{o.Title}, o.Facts...), separator)), table)
	}
	if len(views) == 0 {
		views = Group{Note("no operator of this job holds state")}
	}
	if s.Caveat != "" {
		views = append(views, Note(s.Caveat))
	}
	return views
}

func sampleView(s *inspect.Sample) View {
	var rows [][]string
	for _, r := range s.Records {
		way := "in"
		if r.Emitted {
			way = "out"
		}
		rows = append(rows, []string{way, r.Record, r.Key, r.Time})
	}
	table := filledTable([]string{"", "record", "key", "event time"}, rows)
	if len(rows) == 0 {
		table.Footer = "no record has come here"
	} else if s.Earlier {
		table.Footer = "nothing is passing now; these were the first"
	}
	return Group{heading(s.Title), table}
}

var eventStyles = map[inspect.EventKind]Style{
	inspect.Read: Cyan, inspect.Row: Green, inspect.Fired: Green, inspect.Rang: Green, inspect.Watermark: Yellow,
	inspect.Dropped: Red, inspect.Refused: Red, inspect.Failure: Red,
}

// maxStepEvents is how many of one operator's events a step shows.
const maxStepEvents = 24

func stepView(s *inspect.Step) View {
	p := prose{{style: Bold, text: fmt.Sprintf("step %d%s%s", s.Number, separator, s.Title)}}
	for events := s.Events; len(events) > 0; {
		n := slices.IndexFunc(events, func(e inspect.Event) bool { return e.Operator != events[0].Operator })
		if n < 0 {
			n = len(events)
		}
		if events[0].Title != "" {
			p = append(p, proseLine{text: events[0].Title})
		}
		for _, e := range events[:min(n, maxStepEvents)] {
			p = append(p, proseLine{lead: fmt.Sprintf("   %-10s", e.Kind), style: eventStyles[e.Kind], text: e.Text})
		}
		if n > maxStepEvents {
			p = append(p, proseLine{lead: "   ", style: Faint, text: "… " + Count(int64(n-maxStepEvents), "more event")})
		}
		events = events[n:]
	}
	return p.rich()
}

func branchLines(p prose, b inspect.Branch, lead, rail string) prose {
	p = append(p, proseLine{lead, rail, eventStyles[b.Kind], b.Text})
	for i, child := range b.Branches {
		if i == len(b.Branches)-1 {
			p = branchLines(p, child, rail+"└─ ", rail+"   ")
		} else {
			p = branchLines(p, child, rail+"├─ ", rail+"│  ")
		}
	}
	return p
}
