package progen

import (
	"bytes"
	"context"
	"encoding/gob"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Source returns the program as a file of package main.
func (p Program) Source() string {
	return "package main\n\nimport (\n\t\"" + strings.Join(p.Imports, "\"\n\t\"") + "\"\n)\n\n" + p.Decls
}

const driver = `package main

import (
	"encoding/gob"
	"os"
)

func main() {
	var traces [][]string
	for _, entry := range []func(int64) string{%s} {
		var row []string
		for _, x := range %#v {
			row = append(row, entry(x))
		}
		traces = append(traces, row)
	}
	if err := gob.NewEncoder(os.Stdout).Encode(traces); err != nil {
		panic(err)
	}
}
`

// Run builds programs with the go command, in dir, and returns the trace of each for each input.
// The programs must have different seeds. Any flags go to go build.
func Run(ctx context.Context, dir string, programs []Program, inputs []int64, flags ...string) ([][]string, error) {
	files := map[string]string{
		"go.mod":  "module programs\n\ngo 1.26\n",
		"main.go": fmt.Sprintf(driver, list(len(programs), func(i int) string { return programs[i].Entry }), inputs),
	}
	for _, p := range programs {
		files[fmt.Sprintf("seed%d.go", p.Seed)] = p.Source()
	}
	build := append([]string{"build", "-o", "programs.exe", "-buildvcs=false", "-ldflags=-s -w", "-gcflags=-dwarf=false"}, flags...)
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o666); err != nil {
			return nil, err
		}
	}
	if _, err := output(ctx, dir, "go", build...); err != nil {
		return nil, err
	}
	encoded, err := output(ctx, dir, "./programs.exe")
	if err != nil {
		return nil, err
	}
	var traces [][]string
	err = gob.NewDecoder(bytes.NewReader(encoded)).Decode(&traces)
	return traces, err
}

func output(ctx context.Context, dir, name string, args ...string) ([]byte, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), "GOWORK=off"), &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
	}
	return out, nil
}

// Diff describes the first line in which two traces differ. It returns "" if they are equal.
func Diff(got, want string) string {
	section := ""
	for n := 1; got != want; n++ {
		gotLine, wantLine := firstLine(got), firstLine(want)
		if gotLine != wantLine {
			return fmt.Sprintf("section %s, trace line %d:\n got %q\nwant %q", section, n, gotLine, wantLine)
		}
		if title, ok := strings.CutPrefix(wantLine, "# "); ok {
			section = strings.TrimSpace(title)
		}
		got, want = got[len(gotLine):], want[len(wantLine):]
	}
	return ""
}

func firstLine(text string) string { return strings.SplitAfterN(text, "\n", 2)[0] }
