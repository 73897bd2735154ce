package script

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"
)

func read(t *testing.T, name, content string) (sources []string, lines []int, err error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	cells, err := Read(path)
	for _, cell := range cells {
		sources, lines = append(sources, cell.Source), append(lines, cell.Line)
	}
	return sources, lines, err
}

func TestScriptsAsPeopleSaveThem(t *testing.T) {
	const clean = "// %%\na := `é\n// %%\n`\n\n//%% second\n// %%\n/*\n// %%\n*/\na\n"
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(clean)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for name, content := range map[string]string{
		"clean":            clean,
		"BOM and CRLF":     "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":               strings.ReplaceAll(clean, "\n", "\r"),
		"UTF-16":           string(wide),
		"no final newline": strings.TrimSuffix(clean, "\n"),
	} {
		sources, lines, err := read(t, "a.cells", content)
		if want := []string{"a := `é\n// %%\n`", "/*\n// %%\n*/\na"}; err != nil || !slices.Equal(sources, want) || !slices.Equal(lines, []int{2, 8}) {
			t.Errorf("%s: cells %q at lines %v, error %v", name, sources, lines, err)
		}
	}
}

func TestUnclosedStringKeepsToItsCell(t *testing.T) {
	if sources, _, _ := read(t, "a.cells", "a := `\n// %%\nb"); len(sources) != 2 {
		t.Errorf("cells %q", sources)
	}
}

func TestJoinIsReadBack(t *testing.T) {
	want := []string{"a := 1", "func f() {\n}"}
	if got, _, err := read(t, "a.cells", Join(want)); err != nil || !slices.Equal(got, want) {
		t.Errorf("cells %q, error %v", got, err)
	}
}

func TestNotebook(t *testing.T) {
	got, _, err := read(t, "a.ipynb", `{"nbformat": 4, "cells": [
		{"cell_type": "markdown", "source": "# Title"},
		{"cell_type": "code", "source": ["a := 1\n", "a"]},
		{"cell_type": "code", "source": []},
		{"cell_type": "code", "source": ":vars"}]}`)
	if want := []string{"a := 1\na", ":vars"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("cells %q, error %v", got, err)
	}
}

func TestBadFiles(t *testing.T) {
	for _, c := range []struct{ name, content, want string }{
		{"a.cells", "1\n\"caf\xe9\"\n", "a.cells:2: not UTF-8"},
		{"a.ipynb", "x := 1", "a.ipynb: not a Jupyter notebook"},
		{"a.ipynb", `{"nbformat": 3, "worksheets": []}`, "want notebook format 4, have 3"},
		{"a.ipynb", `{"cells": [], "metadata": {"kernelspec": {"language": "python"}}}`, "written in python"},
	} {
		if _, _, err := read(t, c.name, c.content); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q: error %v, want %q", c.content, err, c.want)
		}
	}
}
