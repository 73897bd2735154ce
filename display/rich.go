package display

import (
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/runnel-go/runnel/engine/host"
)

// The media types that a notebook can show.
const (
	MediaText     = "text/plain"
	MediaHTML     = "text/html"
	MediaMarkdown = "text/markdown"
	MediaSVG      = "image/svg+xml"
	MediaPNG      = "image/png"
)

// A Rich is a view in two forms: Data for a notebook, and Text for a terminal.
// Data is shown as it is, so whoever makes it escapes what goes into it.
type Rich struct {
	Text  View
	Media string // the type of Data, such as [MediaSVG]
	Data  string
}

// Lines implements [View].
func (r Rich) Lines(l Layout) []string {
	if r.Text == nil {
		return Text(fmt.Sprintf("[%s, %s; a notebook shows it]", r.Media, Count(int64(len(r.Data)), "byte"))).Lines(l)
	}
	return r.Text.Lines(l)
}

// HTML is shown as HTML in a notebook, and as its source in a terminal.
func HTML(source string) Rich { return Rich{Text(source), MediaHTML, source} }

// Markdown is shown as Markdown in a notebook, and as its source in a terminal.
func Markdown(source string) Rich { return Rich{Text(source), MediaMarkdown, source} }

// SVG is shown as a picture in a notebook.
func SVG(source string) Rich { return Rich{Media: MediaSVG, Data: source} }

// PNG is shown as a picture in a notebook. Data is the content of a PNG file.
func PNG(data []byte) Rich { return Rich{Media: MediaPNG, Data: string(data)} }

// Show shows values at once, as the last expression of a cell would be shown.
// Outside a session it prints their text form.
func Show(values ...any) {
	view := Of(values...)
	if session, ok := host.Current().(interface{ Show(View) }); ok {
		session.Show(view)
	} else {
		fmt.Print(Render(view, Layout{}))
	}
}

// Bundle returns the forms of a view by media type, encoded as Jupyter wants them.
func Bundle(view View) map[string]string {
	bundle := map[string]string{MediaText: strings.Join(view.Lines(Layout{}), "\n")}
	body := view
	if frame, ok := view.(Frame); ok {
		body = frame.Body
	}
	if chart, ok := body.(drawing); ok {
		bundle[MediaSVG] = chart.svg()
	}
	switch view := view.(type) {
	case Rich:
		if bundle[view.Media] = view.Data; isBinary(view.Media) {
			bundle[view.Media] = base64.StdEncoding.EncodeToString([]byte(view.Data))
		}
	case *Table, Group, Frame, drawing:
		bundle[MediaHTML] = toHTML(view)
	}
	return bundle
}

func isBinary(media string) bool { return strings.HasPrefix(media, "image/") && media != MediaSVG }
