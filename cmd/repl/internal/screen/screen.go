// Package screen owns everything that is written to a terminal.
//
// The screen has two parts. Printed text scrolls away for good. Below it is a
// region, the entry being typed or a live table, that is redrawn in place.
// The region always fits the screen, since rows that have scrolled off cannot
// be erased.
package screen

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/runnel-go/runnel/display"
)

const (
	// Printed text is gathered for a moment, so that a flood costs few redraws.
	gatherTime  = 10 * time.Millisecond
	gatherBytes = 32 << 10

	hideCursor = "\x1b[?25l"
	showCursor = "\x1b[?25h"
	// Erasing from the second column keeps tmux from copying the screen into
	// its scrollback whenever the region starts at the top.
	eraseBelow = "\r\x1b[K\x1b[C\x1b[J\r"
)

// A Region is the part of the screen that is redrawn in place.
type Region struct {
	Lines  []string  // escaped, perhaps coloured, and cut off at the screen's edge
	Cursor *Position // nil hides it
}

// A Position counts rows and columns from zero.
type Position struct{ Row, Column int }

// A Screen is safe for concurrent use.
type Screen struct {
	out  io.Writer
	size func() (width, height int)

	mu      sync.Mutex
	printed []byte // not yet written; what follows the last newline stays here
	timer   *time.Timer
	region  Region
	drawn   []int    // the widths of the rows that the next draw erases
	cursor  Position // among those rows
}

// New returns the screen of a terminal that turns "\n" into a new line.
func New(out io.Writer, size func() (width, height int)) *Screen {
	return &Screen{out: out, size: size}
}

// Size returns the terminal's size.
func (s *Screen) Size() (width, height int) { return s.size() }

// Write prints escaped text above the region.
func (s *Screen) Write(text []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.printed = append(s.printed, text...)
	if len(s.printed) >= gatherBytes {
		s.draw()
	} else if s.timer == nil {
		s.timer = time.AfterFunc(gatherTime, s.Redraw)
	}
	return len(text), nil
}

// Print prints whole lines, starting on a fresh one.
func (s *Screen) Print(lines string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.endLine()
	s.printed = append(s.printed, lines...)
	s.draw()
}

// Commit removes the region and prints whole lines in its place.
func (s *Screen) Commit(lines string) {
	s.mu.Lock()
	s.region = Region{}
	s.mu.Unlock()
	s.Print(lines)
}

// TakeLine removes the unfinished line of printed text and returns it.
func (s *Screen) TakeLine() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	start := bytes.LastIndexByte(s.printed, '\n') + 1
	line := string(s.printed[start:])
	s.printed = s.printed[:start]
	return line
}

// Show replaces the region.
func (s *Screen) Show(region Region) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.region = region
	s.draw()
}

// Redraw brings the terminal up to date.
func (s *Screen) Redraw() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.draw()
}

// Clear empties the terminal but for the region.
func (s *Screen) Clear() {
	s.Control("\x1b[H\x1b[2J")
	s.mu.Lock()
	defer s.mu.Unlock()
	s.drawn, s.cursor = nil, Position{}
	s.draw()
}

// Control sends a sequence that switches a mode of the terminal.
func (s *Screen) Control(sequence string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, _ = io.WriteString(s.out, sequence) // a lost terminal shows as the end of input
}

func (s *Screen) endLine() {
	if n := len(s.printed); n > 0 && s.printed[n-1] != '\n' {
		s.printed = append(s.printed, '\n')
	}
}

func (s *Screen) draw() {
	if s.timer != nil {
		s.timer.Stop()
		s.timer = nil
	}
	width, height := s.size()
	var out bytes.Buffer
	out.WriteString(hideCursor)
	moveUp(&out, s.rowsAboveCursor(width))
	out.WriteString(eraseBelow)

	rows, cursor := s.region.Lines, s.region.Cursor
	if line := s.writePrinted(&out, width); line != "" || len(rows) == 0 {
		if len(rows) == 0 {
			cursor = &Position{Column: min(display.Width(line), width-1)}
		} else if cursor != nil {
			cursor = &Position{cursor.Row + 1, cursor.Column}
		}
		rows = slices.Concat([]string{line}, rows)
	}
	s.cursor = Position{Row: len(rows) - 1}
	if cursor != nil {
		s.cursor = *cursor
	}
	first := max(0, min(len(rows)-height, s.cursor.Row))
	rows = rows[first:min(len(rows), first+height)]
	s.cursor.Row -= first

	s.drawn = s.drawn[:0]
	for i, row := range rows {
		if i > 0 {
			out.WriteByte('\n')
		}
		row, rowWidth := clip(row, width)
		out.WriteString(row)
		s.drawn = append(s.drawn, rowWidth)
	}
	moveUp(&out, len(rows)-1-s.cursor.Row)
	out.WriteByte('\r')
	if s.cursor.Column > 0 {
		fmt.Fprintf(&out, "\x1b[%dC", s.cursor.Column)
	}
	if cursor != nil {
		out.WriteString(showCursor)
	}
	_, _ = s.out.Write(out.Bytes()) // as in Control
}

// writePrinted writes the finished rows of printed text and returns the last, unfinished one.
func (s *Screen) writePrinted(out *bytes.Buffer, width int) string {
	end := bytes.LastIndexByte(s.printed, '\n') + 1
	out.Write(s.printed[:end])
	rows := Wrap(string(s.printed[end:]), width)
	for _, row := range rows[:len(rows)-1] {
		out.WriteString(row + "\n")
	}
	last := rows[len(rows)-1]
	s.printed = append(s.printed[:0], last...)
	return last
}

// rowsAboveCursor allows for a terminal that has become narrower since the
// last draw, and has rewrapped the rows.
func (s *Screen) rowsAboveCursor(width int) int {
	rows := s.cursor.Column / width
	for _, rowWidth := range s.drawn[:s.cursor.Row] {
		rows += max(1, (rowWidth+width-1)/width)
	}
	return rows
}

func moveUp(out *bytes.Buffer, rows int) {
	if rows > 0 {
		fmt.Fprintf(out, "\x1b[%dA", rows)
	}
}

// clip cuts a coloured row to width, and returns it with the width that it has.
func clip(row string, width int) (string, int) {
	var clipped strings.Builder
	used := 0
	for i, piece := range strings.Split(row, "\x1b") {
		if i > 0 {
			var style string
			style, piece, _ = strings.Cut(piece, "m")
			clipped.WriteString("\x1b" + style + "m")
		}
		if used < width {
			piece = display.Truncate(piece, width-used)
			clipped.WriteString(piece)
			used += display.Width(piece)
		}
	}
	return clipped.String(), used
}
