package interp

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/runnel-go/runnel/interp/internal/complete"
)

type (
	// A Completion lists what could replace source[Start:cursor].
	Completion = complete.Completion
	// A Candidate is one way to complete a word.
	Candidate = complete.Candidate
)

// Complete says what could be typed at a byte offset in a cell.
func (s *Session) Complete(source string, cursor int) Completion {
	source = source[:cursor]
	line := source[strings.LastIndexByte(source, '\n')+1:]
	typed := strings.TrimLeft(line, " \t")
	if !strings.HasPrefix(typed, ":") || !s.IsComplete(strings.TrimSuffix(source, line)) {
		return s.completeCode(source)
	}
	name, argument, hasArgument := strings.Cut(typed[1:], " ")
	if !hasArgument {
		return complete.Matching(cursor-len(typed), typed, commandNames(s, ""))
	}
	command := findCommand(name)
	if command != nil && command.complete != nil {
		argument = strings.TrimLeft(argument, " ")
		return complete.Matching(cursor-len(argument), argument, command.complete(s, argument))
	}
	return s.completeCode(source)
}

func (s *Session) completeCode(source string) Completion {
	return complete.Code(s.evaluator, withoutCommands(source), len(source))
}

// Inspect documents the name at a byte offset in a cell, or the function whose
// arguments are being typed there. It returns "" if there is nothing to say.
func (s *Session) Inspect(source string, cursor int) string {
	return complete.Inspect(s.evaluator, withoutCommands(source), cursor)
}

// withoutCommands blanks out commands, but for arguments that may be Go. Offsets stay as they are.
func withoutCommands(source string) string {
	lines := strings.Split(source, "\n")
	for _, p := range split(source) {
		if p.command == "" {
			continue
		}
		line := lines[p.line-1]
		end := len(line)
		if command := findCommand(p.command); command != nil && command.complete == nil {
			end = len(commandLine.FindString(line))
		}
		lines[p.line-1] = strings.Repeat(" ", end) + line[end:]
	}
	return strings.Join(lines, "\n")
}

func commandNames(*Session, string) []Candidate {
	var candidates []Candidate
	for _, c := range commands() {
		candidates = append(candidates, Candidate{Text: ":" + c.name, Kind: "command", Detail: c.help})
	}
	return candidates
}

func jobNumbers(s *Session, _ string) []Candidate {
	var candidates []Candidate
	for _, job := range s.Jobs() {
		candidates = append(candidates, Candidate{Text: strconv.Itoa(job.ID), Kind: "job", Detail: job.Cell})
	}
	return candidates
}

func fileNames(_ *Session, typed string) []Candidate {
	dir, base := filepath.Split(typed)
	entries, _ := os.ReadDir(filepath.Clean(expandHome(dir))) // a folder that cannot be read offers nothing
	var candidates []Candidate
	for _, entry := range entries {
		name := entry.Name()
		if entry.IsDir() {
			name += string(filepath.Separator)
		}
		if name[0] != '.' || strings.HasPrefix(base, ".") {
			candidates = append(candidates, Candidate{Text: dir + name, Kind: "path"})
		}
	}
	return candidates
}
