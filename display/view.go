// Package display turns values and the results of running jobs into views:
// plain data that a front end paints as text or in a richer form.
//
// A view holds users' text as it came. Whatever paints it must escape it, as
// the Lines methods do for a terminal.
package display

import "strings"

// A View is something to show. Every view has a text form.
type View interface {
	// Lines returns the view as lines that are safe to write to a terminal.
	Lines(Layout) []string
}

// A Layout describes where text is going. The zero Layout suits a file.
type Layout struct {
	Width int  // columns that a table may take; 0 for no limit
	Color bool // whether ANSI colours may be used
}

// A Style is the parameter of an ANSI "select graphic rendition" sequence.
type Style string

// The styles in use. They come from the terminal's own palette, so they read
// on light and dark backgrounds.
const (
	Bold    Style = "1"
	Faint   Style = "2"
	Red     Style = "31"
	Green   Style = "32"
	Yellow  Style = "33"
	Magenta Style = "35"
	Cyan    Style = "36"
)

// Paint returns text in the style, if the layout allows colour.
func (l Layout) Paint(style Style, text string) string {
	if !l.Color || style == "" || text == "" {
		return text
	}
	return "\x1b[" + string(style) + "m" + text + "\x1b[0m"
}

// Text is a view of preformatted text.
type Text string

// Lines implements [View].
func (t Text) Lines(Layout) []string {
	return strings.Split(Escape(strings.TrimSuffix(string(t), "\n")), "\n")
}

// A Group is several views, one below the other.
type Group []View

// Lines implements [View].
func (g Group) Lines(l Layout) []string {
	var lines []string
	for _, view := range g {
		lines = append(lines, view.Lines(l)...)
	}
	return lines
}

// Render returns the text form of a view, each line ended by a newline.
func Render(view View, l Layout) string {
	var text strings.Builder
	for _, line := range view.Lines(l) {
		text.WriteString(line)
		text.WriteByte('\n')
	}
	return text.String()
}
