package display

import (
	"encoding/base64"
	"fmt"
	"html"
	"strings"

	"github.com/runnel-go/runnel/engine"
)

// scrollRows is the number of rows past which a table gets a scroll bar.
const scrollRows = 25

// The page's own theme colours the tables. Styles are inline, because Jupyter
// strips style sheets from a notebook that it does not yet trust.
const (
	noteStyle    = "font-size:12px;opacity:0.75;margin:4px 0"
	warningStyle = "font-size:12px;margin:4px 0;padding-left:6px;border-left:3px solid #e69f00"
)

type htmlWriter struct {
	strings.Builder
	moving bool // the view is about to be replaced by the next frame
}

func toHTML(view View) string {
	var w htmlWriter
	// The classes keep MathJax from reading data with dollar signs as formulas.
	w.WriteString(`<div class="runnel tex2jax_ignore mathjax_ignore">`)
	w.view(view)
	w.WriteString("</div>")
	return w.String()
}

// markup makes a line of users' text safe in HTML and in SVG.
func markup(text string) string {
	return html.EscapeString(strings.ReplaceAll(EscapeLine(text), "\ufffe", `\ufffe`)) // XML forbids it
}

func (w *htmlWriter) view(view View) {
	switch view := view.(type) {
	case Group:
		for _, part := range view {
			w.view(part)
		}
	case Frame:
		w.moving = view.Status.State == engine.JobRunning
		w.view(view.Body)
		w.view(view.Status)
	case Status:
		w.status(view)
	case *Table:
		w.table(view)
	case drawing:
		w.rich(SVG(view.svg()))
	case Rich:
		w.rich(view)
	default:
		w.text(view)
	}
}

func (w *htmlWriter) text(view View) {
	fmt.Fprintf(w, `<pre style="margin:4px 0">%s</pre>`, html.EscapeString(strings.Join(view.Lines(Layout{}), "\n")))
}

// rich puts a picture in an img, which an untrusted notebook still shows. One
// that is moving goes inline, where it does not flicker.
func (w *htmlWriter) rich(r Rich) {
	switch {
	case r.Media == MediaHTML, r.Media == MediaSVG && w.moving:
		fmt.Fprintf(w, "<div>%s</div>", r.Data)
	case strings.HasPrefix(r.Media, "image/"):
		fmt.Fprintf(w, `<div><img alt="picture" src="data:%s;base64,%s"></div>`, markup(r.Media), base64.StdEncoding.EncodeToString([]byte(r.Data)))
	default:
		w.text(r)
	}
}

func (w *htmlWriter) table(t *Table) {
	if len(t.Columns) > 0 {
		limit := ""
		if len(t.Rows) > scrollRows {
			limit = ";max-height:480px"
		}
		fmt.Fprintf(w, `<div style="overflow:auto%s"><table style="margin:4px 0;white-space:pre;font-variant-numeric:tabular-nums"><thead><tr>`, limit)
		for _, column := range t.Columns {
			w.cell("th", column, column.Name)
		}
		w.WriteString("</tr></thead><tbody>\n")
		for _, row := range t.Rows {
			w.WriteString("<tr>")
			for c, text := range row {
				w.cell("td", t.Columns[c], text)
			}
			w.WriteString("</tr>\n")
		}
		w.WriteString("</tbody></table></div>")
	}
	w.note(noteStyle, t.Footer)
}

func (w *htmlWriter) cell(tag string, column Column, text string) {
	align := "left"
	if column.Numeric {
		align = "right"
	}
	fmt.Fprintf(w, `<%s style="text-align:%s;white-space:pre-wrap">%s</%[1]s>`, tag, align, markup(text))
}

func (w *htmlWriter) status(s Status) {
	if w.moving && s.Stats.Progress >= 0 {
		fmt.Fprintf(w, `<progress max="100" value="%d"></progress>`, int(100*s.Stats.Progress))
	}
	w.note(noteStyle, fmt.Sprintf("job %d", s.Job)+separator+strings.Join(s.Facts(), separator))
	w.note(warningStyle, s.Warning())
	if s.Why != "" {
		w.note(warningStyle, "why: "+s.Why)
	}
	if s.Note != "" {
		w.note(warningStyle, "note: "+s.Note)
	}
}

func (w *htmlWriter) note(style, text string) {
	if text != "" {
		fmt.Fprintf(w, `<div style="%s">%s</div>`, style, markup(text))
	}
}
