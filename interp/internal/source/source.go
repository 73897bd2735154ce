// Package source names places in the user's cells and points errors at them.
package source

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/clipperhouse/displaywidth"
)

// A Cell is one entry as the user typed it.
type Cell struct {
	Name string // "cell 3"
	Text string
}

// A Site is a byte offset in a cell.
type Site struct {
	Cell   *Cell
	Offset int
}

// split returns the site's line number and that line's text around the site.
func (s Site) split() (line int, before, after string) {
	head, tail := s.Cell.Text[:s.Offset], s.Cell.Text[s.Offset:]
	after, _, _ = strings.Cut(tail, "\n")
	return 1 + strings.Count(head, "\n"), head[strings.LastIndexByte(head, '\n')+1:], strings.TrimRight(after, "\r")
}

// LineNumber counts from 1.
func (s Site) LineNumber() int {
	line, _, _ := s.split()
	return line
}

// Line returns "cell 3:2".
func (s Site) Line() string { return fmt.Sprintf("%s:%d", s.Cell.Name, s.LineNumber()) }

// String returns "cell 3:2:5". Columns count characters.
func (s Site) String() string {
	_, before, _ := s.split()
	return fmt.Sprintf("%s:%d", s.Line(), 1+utf8.RuneCountInString(before))
}

// excerptReach is how many characters an excerpt shows on each side of a site.
const excerptReach = 100

// Excerpt returns the site's line, indented, with a caret below it.
func (s Site) Excerpt() string {
	_, before, after := s.split()
	before = strings.ReplaceAll(strings.TrimLeft(before, " \t"), "\t", " ")
	if r := []rune(before); len(r) > excerptReach {
		before = "…" + string(r[len(r)-excerptReach:])
	}
	if r := []rune(after); len(r) > excerptReach {
		after = string(r[:excerptReach]) + "…"
	}
	return "    " + before + after + "\n    " + strings.Repeat(" ", displaywidth.String(before)) + "^"
}

// An Error is a failure at a site.
type Error struct {
	Site Site
	Err  error
}

// At returns err pointed at site, or err itself if there is no site.
func At(site *Site, err error) error {
	if site == nil {
		return err
	}
	return &Error{*site, err}
}

func (e *Error) Error() string { return fmt.Sprintf("%s: %v\n%s", e.Site, e.Err, e.Site.Excerpt()) }

func (e *Error) Unwrap() error { return e.Err }
