package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var executed = flag.String("executed", "", "a folder with the notebooks as Jupyter has just run them")

func TestKernelInstall(t *testing.T) {
	prefix, data := t.TempDir(), t.TempDir()
	for dir, args := range map[string][]string{
		filepath.Join(prefix, "share", "jupyter"): {"--compile=never", "--prefix", prefix},
		data: {"--compile=never"},
	} {
		for range 2 { // again, over the first
			cmd := program(t, append([]string{"kernel", "install"}, args...)...)
			cmd.Env = append(cmd.Env, "JUPYTER_DATA_DIR="+data)
			if out, err := cmd.CombinedOutput(); err != nil {
				t.Fatalf("%v: %s", err, out)
			}
		}
		dir = filepath.Join(dir, "kernels", "runnel")
		var spec struct{ Argv []string }
		readJSON(t, filepath.Join(dir, "kernel.json"), &spec)
		// The test binary is temporary, like that of `go run`.
		if filepath.Dir(spec.Argv[0]) != dir || !slices.Equal(spec.Argv[1:], []string{"kernel", "--compile=never", "{connection_file}"}) {
			t.Fatalf("argv is %q", spec.Argv)
		}
		start := exec.CommandContext(t.Context(), spec.Argv[0], "kernel", write(t, "connection.json", "{}"))
		start.Env = program(t).Env
		if out, _ := start.CombinedOutput(); !strings.Contains(string(out), "connection.json: needs ip") {
			t.Errorf("the installed program says %q", out)
		}
	}
}

func readJSON(t *testing.T, path string, into any) {
	t.Helper()
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, into)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// timings are the parts of a job's status that differ from run to run.
var timings = regexp.MustCompile(` · read .*| in [0-9.]+[nµm]?s\b`)

func steadyLines(text string) []string {
	return strings.FieldsFunc(timings.ReplaceAllString(text, ""), func(r rune) bool { return r == '\n' })
}

// A savedCell is a code cell's outputs, as lines of text and as a list of their media types.
type savedCell struct {
	lines, media []string
	varies       bool
}

func savedCells(t *testing.T, path string) (cells []savedCell) {
	var notebook struct {
		Cells []struct {
			Type     string `json:"cell_type"`
			Count    *int   `json:"execution_count"`
			Metadata struct{ Tags []string }
			Outputs  []struct {
				Text []string
				Data map[string]json.RawMessage
			}
		}
	}
	readJSON(t, path, &notebook)
	for _, cell := range notebook.Cells {
		if cell.Type != "code" {
			continue
		}
		if cell.Count == nil {
			t.Fatalf("%s has a cell that has not been run; use .ci/jupyter --update", path)
		}
		saved := savedCell{varies: slices.Contains(cell.Metadata.Tags, "varies")}
		for _, output := range cell.Outputs {
			for media := range output.Data {
				saved.media = append(saved.media, media)
			}
			if plain := output.Data["text/plain"]; plain != nil {
				if err := json.Unmarshal(plain, &output.Text); err != nil {
					t.Fatal(err)
				}
			}
			if !saved.varies {
				saved.lines = append(saved.lines, steadyLines(strings.Join(output.Text, ""))...)
			}
		}
		slices.Sort(saved.media)
		cells = append(cells, saved)
	}
	return cells
}

func eachNotebook(t *testing.T, test func(t *testing.T, path string)) {
	paths, _ := filepath.Glob("../../notebooks/*.ipynb")
	if len(paths) == 0 {
		t.Fatal("no notebooks")
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) { test(t, path) })
	}
}

func TestNotebooksShowNoAbsolutePath(t *testing.T) {
	eachNotebook(t, func(t *testing.T, path string) {
		var notebook any
		readJSON(t, path, &notebook)
		if found := regexp.MustCompile(`[\s"\[]/(tmp|var|private|home|Users|root)/\S*`).FindString(fmt.Sprint(notebook)); found != "" {
			t.Errorf("it holds %s", found)
		}
	})
}

// TestNotebooks wants from `runnel run` the lines that each notebook was saved
// with, and no others, but in the place of a cell that varies.
func TestNotebooks(t *testing.T) {
	eachNotebook(t, func(t *testing.T, path string) {
		cmd := program(t, "run", filepath.Base(path))
		cmd.Dir = filepath.Dir(path)
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		got, skipping := steadyLines(string(out)), false
		for i, cell := range savedCells(t, path) {
			skipping = skipping || cell.varies
			for len(got) < len(cell.lines) || !slices.Equal(got[:len(cell.lines)], cell.lines) {
				if !skipping || len(got) == 0 {
					t.Fatalf("code cell %d was saved with\n%s\n\nbut the notebook gives\n%s", i+1, strings.Join(cell.lines, "\n"), out)
				}
				got = got[1:]
			}
			got, skipping = got[len(cell.lines):], skipping && len(cell.lines) == 0
		}
		if len(got) > 0 && !skipping {
			t.Errorf("output that was not saved:\n%s", strings.Join(got, "\n"))
		}
	})
}

func TestExecutedNotebooks(t *testing.T) {
	if *executed == "" {
		t.Skip("needs Jupyter; .ci/jupyter runs it")
	}
	eachNotebook(t, func(t *testing.T, path string) {
		fresh := savedCells(t, filepath.Join(*executed, filepath.Base(path)))
		for i, want := range savedCells(t, path) {
			if got := fresh[i]; !slices.Equal(got.lines, want.lines) || !slices.Equal(got.media, want.media) {
				t.Errorf("code cell %d gives %v\n%s\n\nbut was saved with %v\n%s", i+1, got.media, strings.Join(got.lines, "\n"), want.media, strings.Join(want.lines, "\n"))
			}
		}
	})
}
