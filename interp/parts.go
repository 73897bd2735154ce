package interp

import (
	"regexp"
	"strings"

	"github.com/runnel-go/runnel/interp/internal/eval"
	"github.com/runnel-go/runnel/interp/internal/script"
)

// A part is a stretch of a cell: a command, or the Go between commands.
type part struct {
	command  string // without its colon; "" for Go
	argument string // the rest of the command's line
	code     string // the Go, or a command's argument if that is Go
	line     int    // where it starts, from 1
}

// placed returns the code with blank lines before it, so that errors count lines from the top of the cell.
func (p part) placed() string { return strings.Repeat("\n", p.line-1) + p.code }

var commandLine = regexp.MustCompile(`^[ \t]*:([\pL?]\w*)`)

// split divides a cell at its commands. A command that takes Go gets the rest
// of its line and as many more as complete it; if its line holds nothing else,
// it gets everything up to the next command.
func split(source string) []part {
	var parts []part
	var quoted map[int]bool
	var code strings.Builder
	current, open := part{line: 1}, true
	finish := func(next part) {
		if current.code = strings.TrimRight(code.String(), " \t\n"); current.command != "" || current.code != "" {
			parts = append(parts, current)
		}
		code.Reset()
		current = next
	}

	number := 0
	for line := range strings.Lines(source) {
		number++
		match := commandLine.FindStringSubmatch(line)
		if match != nil && quoted == nil {
			quoted = script.QuotedLines(source)
		}
		// Inside brackets, a colon can begin a line of Go.
		if match != nil && !quoted[number] && (strings.TrimSpace(code.String()) == "" || eval.Complete(code.String())) {
			rest := line[len(match[0]):]
			finish(part{command: match[1], argument: strings.TrimSpace(rest), line: number})
			command := findCommand(current.command)
			if open = command != nil && command.takesCode; !open {
				continue
			}
			line = strings.Repeat(" ", len(match[0])) + rest
		} else if !open {
			finish(part{line: number})
			open = true
		}
		code.WriteString(line)
		if current.argument != "" && eval.Complete(code.String()) {
			open = false
		}
	}
	finish(part{})
	return parts
}
