// Package editor edits an entry of one or more lines. It is given keys and says
// what to draw; it never touches the terminal.
package editor

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/chzyer/readline"
	"github.com/clipperhouse/displaywidth"

	"github.com/runnel-go/runnel/cmd/repl/internal/keys"
	"github.com/runnel-go/runnel/interp"
)

// A Language knows the code being typed.
type Language interface {
	IsComplete(source string) bool
	Complete(source string, cursor int) interp.Completion
}

// An Outcome says whether a key has ended the entry.
type Outcome int

const (
	Editing    Outcome = iota
	Submitted          // Enter on a complete entry
	Abandoned          // Ctrl-C
	EndOfInput         // Ctrl-D on an empty entry
)

// An Editor holds the entry being typed.
type Editor struct {
	language Language // nil for one line of plain text
	buffer   *buffer
	menu     *menu   // open after an ambiguous Tab
	search   *string // the query, while the history is being searched
}

// New returns an editor for a language, or for plain text if that is nil. The
// history holds earlier entries, oldest first.
func New(language Language, history []string) (*Editor, error) {
	buffer, err := newBuffer(history)
	return &Editor{language: language, buffer: buffer}, err
}

// Finish returns the entry and starts a new one. A submitted entry joins the history.
func (e *Editor) Finish(outcome Outcome) string {
	entry := e.buffer.String()
	e.menu, e.search = nil, nil
	e.buffer.moveTo(0)
	if outcome == Submitted && strings.TrimSpace(entry) != "" {
		e.buffer.press(readline.CharEnter)
	} else {
		e.buffer.press(readline.CharInterrupt)
	}
	return entry
}

// Press applies a key.
func (e *Editor) Press(key keys.Key) Outcome {
	if e.search != nil && e.pressInSearch(key) {
		return Editing
	}
	menu := e.menu
	e.menu = nil
	switch b := e.buffer; key.Code {
	case keys.CtrlC:
		return Abandoned
	case keys.Enter:
		if menu != nil && menu.chosen >= 0 {
			break
		}
		if e.language == nil || e.language.IsComplete(b.String()) {
			return Submitted
		}
		e.breakLine(!key.Lines)
	case keys.AltEnter:
		e.breakLine(true)
	case keys.CtrlD:
		if len(b.text) == 0 {
			return EndOfInput
		}
		e.edit(keys.Delete)
	case keys.Tab:
		e.tab(menu, key.Lines)
	case keys.Paste:
		b.insert(key.Text)
	case keys.CtrlR, keys.CtrlS:
		e.search = new(string)
		b.press(key.Code)
	case '}', ')':
		if !key.Lines && e.language != nil {
			e.outdent()
		}
		b.press(key.Code)
	default:
		e.edit(key.Code)
	}
	return Editing
}

// edit applies a key that only moves the cursor or changes the text.
func (e *Editor) edit(code rune) {
	b := e.buffer
	start, end := b.line(b.cursor)
	switch code {
	case keys.Left, readline.CharBackward:
		b.moveTo(e.previous())
	case keys.Right, readline.CharForward:
		b.moveTo(e.next())
	case keys.Backspace:
		b.splice(e.previous(), b.cursor, "")
	case keys.Delete:
		b.splice(b.cursor, e.next(), "")
	case keys.Home, readline.CharLineStart:
		b.moveTo(start)
	case keys.End, readline.CharLineEnd:
		b.moveTo(end)
	case keys.Up:
		e.moveToLine(start-1, readline.CharPrev)
	case keys.Down:
		e.moveToLine(end+1, readline.CharNext)
	case keys.PageUp, readline.CharPrev:
		b.press(readline.CharPrev)
	case keys.PageDown, readline.CharNext:
		b.press(readline.CharNext)
	case keys.WordLeft:
		b.press(readline.CharEsc, 'b')
	case keys.WordRight:
		b.press(readline.CharEsc, 'f')
	case keys.DeleteWord:
		b.pressWithin(b.cursor, end, readline.CharEsc, 'd')
	case keys.BackspaceWord, readline.CharCtrlW:
		b.pressWithin(start, b.cursor, readline.CharCtrlW)
	case readline.CharKill, readline.CharCtrlU, readline.CharTranspose:
		b.pressWithin(start, end, code)
	case readline.CharCtrlY:
		b.press(code)
	default:
		if isCharacter(code) {
			b.press(code)
		}
	}
}

func isCharacter(code rune) bool { return code > 0 && !unicode.IsControl(code) }

// pressInSearch reports whether the key belongs to the search. Any other ends it on the match.
func (e *Editor) pressInSearch(key keys.Key) bool {
	switch code := key.Code; {
	case code == keys.CtrlR, code == keys.CtrlS:
		e.buffer.press(code)
	case code == keys.Backspace:
		_, size := utf8.DecodeLastRuneInString(*e.search)
		*e.search = (*e.search)[:len(*e.search)-size]
		e.buffer.press(code)
	case code == keys.CtrlG, code == keys.CtrlC:
		e.search = nil
		e.buffer.press(readline.CharBell)
	case isCharacter(code):
		*e.search += string(code)
		e.buffer.press(code)
	default:
		e.search = nil
		e.buffer.moveTo(e.buffer.cursor)
		return false
	}
	return true
}

// moveToLine goes to the line that holds a position, or else through the history.
func (e *Editor) moveToLine(position int, historyKey rune) {
	b := e.buffer
	if position < 0 || position > len(b.text) {
		b.press(historyKey)
		return
	}
	from, _ := b.line(b.cursor)
	start, end := b.line(position)
	b.moveTo(min(start+b.cursor-from, end))
}

// previous and next step over a whole character as the user sees it, such as a joined emoji.
func (e *Editor) previous() int {
	b := e.buffer
	start, _ := b.line(b.cursor)
	last := "\n"
	for graphemes := displaywidth.StringGraphemes(string(b.text[start:b.cursor])); graphemes.Next(); {
		last = graphemes.Value()
	}
	return max(0, b.cursor-utf8.RuneCountInString(last))
}

func (e *Editor) next() int {
	b := e.buffer
	graphemes := displaywidth.StringGraphemes(string(b.text[b.cursor:]))
	if !graphemes.Next() {
		return b.cursor
	}
	return b.cursor + utf8.RuneCountInString(graphemes.Value())
}

func (e *Editor) breakLine(indent bool) {
	depth := 0
	if indent && e.language != nil {
		depth, _ = indentation(e.buffer.beforeCursor())
	}
	e.buffer.insert("\n" + strings.Repeat("\t", depth))
}

// outdent makes room for a closing bracket that begins its line.
func (e *Editor) outdent() {
	b := e.buffer
	start, _ := b.line(b.cursor)
	if start == b.cursor || strings.Trim(string(b.text[start:b.cursor]), "\t") != "" {
		return
	}
	if depth, inCode := indentation(string(b.text[:start])); inCode {
		b.splice(start, b.cursor, strings.Repeat("\t", max(0, depth-1)))
	}
}
