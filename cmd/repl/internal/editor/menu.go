package editor

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/runnel-go/runnel/display"
	"github.com/runnel-go/runnel/interp"
)

const menuRows = 8

// A menu lists the ways to complete a word. Tab steps through them.
type menu struct {
	start      int // of the word in the buffer
	candidates []interp.Candidate
	chosen     int // -1 until Tab is pressed again
}

// tab completes the word before the cursor, or indents.
func (e *Editor) tab(open *menu, pasted bool) {
	b := e.buffer
	if open != nil {
		open.chosen = (open.chosen + 1) % len(open.candidates)
		b.splice(open.start, b.cursor, open.candidates[open.chosen].Text)
		e.menu = open
		return
	}
	before := b.beforeCursor()
	last, _ := utf8.DecodeLastRuneInString(before)
	afterCommand := last == ' ' && strings.HasPrefix(before, ":")
	if pasted || e.language == nil || before == "" || unicode.IsSpace(last) && !afterCommand {
		b.insert("\t")
		return
	}
	completion := e.language.Complete(b.String(), len(before))
	if len(completion.Candidates) == 0 {
		return
	}
	start := utf8.RuneCountInString(before[:completion.Start])
	if common := commonPrefix(completion.Candidates); len(common) >= len(before)-completion.Start {
		b.splice(start, b.cursor, common)
	}
	if len(completion.Candidates) > 1 {
		e.menu = &menu{start: start, candidates: completion.Candidates, chosen: -1}
	}
}

func commonPrefix(candidates []interp.Candidate) string {
	prefix := candidates[0].Text
	for _, candidate := range candidates[1:] {
		for !strings.HasPrefix(candidate.Text, prefix) {
			_, size := utf8.DecodeLastRuneInString(prefix)
			prefix = prefix[:len(prefix)-size]
		}
	}
	return prefix
}

// lines returns the page of candidates that holds the chosen one, in columns.
func (m *menu) lines(layout display.Layout) []string {
	names, cell := make([]string, len(m.candidates)), 0
	for i, candidate := range m.candidates {
		names[i] = display.EscapeLine(candidate.Text)
		cell = max(cell, display.Width(names[i])+2)
	}
	columns := max(1, layout.Width/cell)
	page := columns * menuRows
	first := max(0, m.chosen) / page * page
	end := min(len(names), first+page)

	lines := make([]string, (end-first+columns-1)/columns)
	for i := first; i < end; i++ {
		name := names[i]
		if i == m.chosen {
			name = layout.Paint(display.Bold, name)
		}
		lines[(i-first)/columns] += name + strings.Repeat(" ", cell-display.Width(names[i]))
	}
	for i := range lines {
		lines[i] = strings.TrimRight(lines[i], " ")
	}
	if rest := len(names) - end; rest > 0 {
		lines = append(lines, layout.Paint(display.Faint, "… "+display.Count(int64(rest), "more name")))
	}
	if m.chosen >= 0 {
		lines = append(lines, layout.Paint(display.Faint, display.EscapeLine(m.candidates[m.chosen].Detail)))
	}
	return lines
}
