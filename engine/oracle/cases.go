// Package oracle holds the jobs whose output was recorded from Apache Flink,
// for tests to run in every way that Runnel can run a job.
//
// The jobs are in one file that imports only the engine and the standard
// library, so that a session can load the same text as a cell.
package oracle

import (
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/tools/txtar"
)

// Source is the Go file that declares [Run].
//
//go:embed jobs.go
var Source string

// A Case is one recorded job.
type Case struct {
	Name        string
	Parallelism int
	Ordered     bool
	Input       []string
	Files       []string // paths, in the recorded order

	contents map[string]string
	recorded []string
}

// Load reads the cases in a folder, such as engine/testdata/oracle.
func Load(dir string) ([]Case, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var cases []Case
	for _, entry := range entries {
		c, err := load(filepath.Join(dir, entry.Name()))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", entry.Name(), err)
		}
		cases = append(cases, c)
	}
	return cases, nil
}

func load(path string) (c Case, err error) {
	archive, err := txtar.ParseFile(path)
	if err != nil {
		return c, err
	}
	header, sections := map[string]string{}, map[string][]string{}
	for _, line := range lines(archive.Comment) {
		name, value, _ := strings.Cut(line, ": ")
		header[name] = value
	}
	for _, f := range archive.Files {
		sections[f.Name] = lines(f.Data)
	}
	c = Case{
		Name: header["case"], Ordered: header["order"] == "exact", Input: sections["input"],
		contents: map[string]string{}, recorded: sections["output"],
	}
	for _, line := range sections["files"] {
		name, quoted, _ := strings.Cut(line, " ")
		if c.contents[name], err = strconv.Unquote(quoted); err != nil {
			return c, err
		}
		c.Files = append(c.Files, name)
	}
	c.Parallelism, err = strconv.Atoi(header["parallelism"])
	return c, err
}

func lines(text []byte) []string {
	return strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
}

// WriteFiles writes the case's files under dir.
func (c Case) WriteFiles(dir string) error {
	for name, content := range c.contents {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			return err
		}
	}
	return nil
}

// differences gives, for each recorded line that Runnel departs from on
// purpose, the lines that it writes instead.
var differences = map[string][]string{
	"error java.lang.UnsupportedOperationException: The accumulator 'shared' already exists and cannot be added.": {"shared=210200"},

	"nonkeyed count=0 sum=0": {"nonkeyed count=5 sum=15"},
	"STREAMING done":         {"STREAMING a,1,15", "STREAMING done"},
	`"\ufeffone"`:            {`"one"`},
	"# .hidden.txt":          {"# .hidden.txt", `"named directly"`},
}

// Which subtask gets which key is Runnel's own choice.
var subtaskNumber = regexp.MustCompile(`subtask=\d|\d> `)

// Check compares a job's output with the recorded one.
func (c Case) Check(output []string) error {
	var want []string
	for _, line := range c.recorded {
		if ours, differs := differences[line]; differs {
			want = append(want, ours...)
		} else {
			want = append(want, line)
		}
	}
	if got, want := c.normalize(output), c.normalize(want); got != want {
		return fmt.Errorf("the output of %s is\n%s\nbut should be\n%s", c.Name, got, want)
	}
	return nil
}

func (c Case) normalize(output []string) string {
	output = slices.Clone(output)
	for i, line := range output {
		output[i] = subtaskNumber.ReplaceAllStringFunc(line, func(s string) string {
			if digit := strings.IndexAny(s, "0123456789"); int(s[digit]-'0') <= c.Parallelism {
				return s[:digit] + "N" + s[digit+1:]
			}
			return s
		})
	}
	if !c.Ordered {
		slices.Sort(output)
	}
	return strings.Join(output, "\n")
}
