// Package script reads and writes files of cells: scripts, in which lines of
// "// %%" separate the cells, and Jupyter notebooks.
package script

import (
	"encoding/json"
	"fmt"
	"go/scanner"
	"go/token"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxSize is the size in bytes of the largest file that [Read] accepts.
const MaxSize = 256 << 20

// A Cell is one cell of a file.
type Cell struct {
	Source string
	Path   string
	Line   int // where it starts in a script; 0 in a notebook
}

// Locate adds to the error of a script's cell where in the file that cell is.
func (c Cell) Locate(err error) error {
	if err == nil || c.Line == 0 {
		return err
	}
	return fmt.Errorf("%w\n(the cell starts at %s:%d)", err, c.Path, c.Line)
}

// Read returns the cells of a script or notebook that hold anything.
func Read(path string) ([]Cell, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(Decode(file), MaxSize+1))
	if err != nil {
		return nil, err
	}
	if len(data) > MaxSize {
		return nil, fmt.Errorf("%s: larger than the limit of %d MiB", path, MaxSize>>20)
	}
	text := lineEnds.Replace(string(data))
	number := 0
	for line := range strings.Lines(text) {
		if number++; !utf8.ValidString(line) || strings.Contains(line, "\x00") {
			return nil, fmt.Errorf("%s:%d: not UTF-8 text; save the file as UTF-8", path, number)
		}
	}
	if !strings.EqualFold(filepath.Ext(path), ".ipynb") {
		return split(path, text), nil
	}
	cells, err := notebookCells(path, text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return cells, nil
}

// Decode returns the text of r without its byte-order mark, as UTF-8.
func Decode(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// Join returns the script that holds the given cells.
func Join(sources []string) string {
	var text strings.Builder
	for _, source := range sources {
		text.WriteString("// %%\n" + strings.Trim(source, "\n") + "\n\n")
	}
	return strings.TrimSuffix(text.String(), "\n")
}

var (
	lineEnds  = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	separator = regexp.MustCompile(`^\s*//\s*%%(\s|$)`)
)

func split(path, text string) []Cell {
	if strings.HasPrefix(text, "#!") {
		text = "//" + text[2:]
	}
	quoted := QuotedLines(text)
	var cells []Cell
	start, startLine, offset, number := 0, 1, 0, 0
	for line := range strings.Lines(text) {
		if number++; !quoted[number] && separator.MatchString(line) {
			cells = appendCell(cells, Cell{text[start:offset], path, startLine})
			start, startLine = offset+len(line), number+1
		}
		offset += len(line)
	}
	return appendCell(cells, Cell{text[start:], path, startLine})
}

func appendCell(cells []Cell, cell Cell) []Cell {
	if cell.Source = strings.TrimRight(cell.Source, " \t\n"); cell.Source == "" {
		return cells
	}
	return append(cells, cell)
}

// QuotedLines returns the numbers of the lines that start inside a raw string
// or a comment. One that is never closed does not count, so that it cannot
// swallow the cells that follow.
func QuotedLines(source string) map[int]bool {
	file := token.NewFileSet().AddFile("", -1, len(source))
	var s scanner.Scanner
	s.Init(file, []byte(source), nil, scanner.ScanComments)
	quoted := map[int]bool{}
	for {
		pos, tok, text := s.Scan()
		if tok == token.EOF {
			return quoted
		}
		if tok == token.STRING && strings.HasSuffix(text, "`") || tok == token.COMMENT && strings.HasSuffix(text, "*/") {
			for i := range strings.Count(text, "\n") {
				quoted[file.PositionFor(pos, false).Line+1+i] = true
			}
		}
	}
}

func notebookCells(path, text string) ([]Cell, error) {
	var notebook struct {
		Format   int `json:"nbformat"`
		Metadata struct{ Kernelspec struct{ Language string } }
		Cells    []struct {
			Type   string `json:"cell_type"`
			Source multiline
		}
	}
	if err := json.Unmarshal([]byte(text), &notebook); err != nil {
		return nil, fmt.Errorf("not a Jupyter notebook: %w", err)
	}
	if notebook.Cells == nil {
		return nil, fmt.Errorf("no list of cells: want notebook format 4, have %d", notebook.Format)
	}
	if language := notebook.Metadata.Kernelspec.Language; language != "" && !strings.EqualFold(language, "go") {
		return nil, fmt.Errorf("the notebook is written in %s, not Go", language)
	}
	var cells []Cell
	for _, cell := range notebook.Cells {
		if cell.Type == "code" {
			cells = appendCell(cells, Cell{Source: lineEnds.Replace(strings.Join(cell.Source, "")), Path: path})
		}
	}
	return cells, nil
}

// multiline is text that a notebook stores as one string or as a list of lines.
type multiline []string

func (m *multiline) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		*m = multiline{""}
		return json.Unmarshal(data, &(*m)[0])
	}
	return json.Unmarshal(data, (*[]string)(m))
}
