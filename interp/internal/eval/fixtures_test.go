package eval

import (
	"context"
	"go/version"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"

	"github.com/runnel-go/runnel/interp/internal/check"
	"github.com/runnel-go/runnel/interp/internal/code"
	"github.com/runnel-go/runnel/interp/internal/lower"
	"github.com/runnel-go/runnel/interp/internal/native"
	"github.com/runnel-go/runnel/interp/internal/rt"
	"github.com/runnel-go/runnel/interp/internal/std"
)

// A fixture is a session with the output that the Go compiler gives, or that the rules
// for redefinition and failed cells do. Its sections are "cell", "cell error"
// followed by "error" (text that the message must contain), and "stdout".
type fixture struct {
	name   string
	cells  []fixtureCell
	stdout string
}

type fixtureCell struct {
	source        string
	expectedError string // empty if the cell must succeed
}

// readFixtures leaves out the subdirectories that are named after a newer Go version than this one.
func readFixtures(t *testing.T) []fixture {
	const directory = "../../testdata/cells/"
	common, _ := filepath.Glob(directory + "*.txtar")
	versioned, _ := filepath.Glob(directory + "go1.*/*.txtar")
	if len(common) == 0 || len(versioned) == 0 {
		t.Fatal("no fixtures in ", directory)
	}
	versioned = slices.DeleteFunc(versioned, func(path string) bool {
		return version.Compare(filepath.Base(filepath.Dir(path)), std.GoVersion) > 0
	})
	var fixtures []fixture
	for _, path := range slices.Concat(common, versioned) {
		fixtures = append(fixtures, parseFixture(t, path))
	}
	return fixtures
}

func parseFixture(t *testing.T, path string) fixture {
	archive, err := txtar.ParseFile(path)
	if err != nil {
		t.Fatal(err)
	}
	f, sections := fixture{name: strings.TrimSuffix(filepath.Base(path), ".txtar")}, archive.Files
	for i := 0; i < len(sections); i++ {
		text := string(sections[i].Data)
		switch sections[i].Name {
		case "cell":
			f.cells = append(f.cells, fixtureCell{source: text})
		case "cell error":
			i++
			if i == len(sections) || sections[i].Name != "error" || strings.TrimSpace(string(sections[i].Data)) == "" {
				t.Fatalf(`%s: cell %d needs an "error" section with its message`, path, len(f.cells)+1)
			}
			f.cells = append(f.cells, fixtureCell{text, strings.TrimSpace(string(sections[i].Data))})
		case "stdout":
			f.stdout = text
		default:
			t.Fatalf("%s: unknown section %q", path, sections[i].Name)
		}
	}
	return f
}

// A fixtureRun is a fixture in a session of its own.
type fixtureRun struct {
	fixture
	session    *testSession
	stdoutFile *os.File

	// The next cell, between prepareCell and executeCell.
	checked *check.Cell
	lowered *lower.Cell
	err     error
}

func newFixtureRun(t *testing.T, f fixture) *fixtureRun {
	file, err := os.Create(filepath.Join(t.TempDir(), "stdout"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = file.Close() })
	r := &fixtureRun{fixture: f, session: newTestSession(t, Never), stdoutFile: file}
	r.session.stdout = file
	return r
}

func (r *fixtureRun) prepareCell(index int) {
	r.checked, r.lowered, r.err = r.session.prepare(Cell{Name: "cell " + strconv.Itoa(index+1), Source: r.cells[index].source, Owner: r.session})
}

func (r *fixtureRun) executeCell(t *testing.T, index int) {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	original := os.Stdout
	os.Stdout = r.stdoutFile // which some fixtures write to
	defer func() { os.Stdout = original }()
	err, expected := r.err, r.cells[index].expectedError
	if err == nil {
		_, err = r.session.execute(ctx, r.session, r.checked, r.lowered)
	}
	if (err == nil) != (expected == "") || err != nil && !strings.Contains(err.Error(), expected) {
		t.Errorf("%s, cell %d: got error %v\nexpected %q", r.name, index+1, err, expected)
	}
}

func (r *fixtureRun) checkStdout(t *testing.T) {
	actual, err := os.ReadFile(r.stdoutFile.Name())
	if err != nil || string(actual) != r.stdout {
		t.Errorf("%s: got (%v):\n%s\nexpected:\n%s", r.name, err, actual, r.stdout)
	}
}

// listFunctions returns every function that the prepared cell can run, methods included.
func (r *fixtureRun) listFunctions() []code.Callee {
	if r.err != nil {
		return nil
	}
	manifest := r.session.lowered.NewManifest()
	for _, step := range r.lowered.Steps {
		manifest.Closure(step.Value())
	}
	var functions []code.Callee
	for _, number := range manifest.Reached() {
		functions = append(functions, manifest.Function(number))
	}
	return functions
}

func TestCells(t *testing.T) {
	for _, f := range readFixtures(t) {
		t.Run(f.name, func(t *testing.T) {
			r := newFixtureRun(t, f)
			for index := range f.cells {
				r.prepareCell(index)
				r.executeCell(t, index)
			}
			r.checkStdout(t)
		})
	}
}

// compiledTierFixture fails if the interpreter is on the stack, in a cell or in a method that a library calls.
var compiledTierFixture = fixture{name: "compiled tier", stdout: "false\n", cells: []fixtureCell{{source: `type Probe struct{}
	func (Probe) String() string {
		var profile strings.Builder
		pprof.Lookup("goroutine").WriteTo(&profile, 2)
		ownStack, _, _ := strings.Cut(profile.String(), "\n\n")
		return fmt.Sprint(strings.Contains(ownStack, "yaegi") || !strings.Contains(ownStack, "` + rt.CompiledFile + `"))
	}
	fmt.Println(Probe{})`}}}

// A build costs the same for one cell as for dozens. So the fixtures share a
// machine and advance together, with one plugin for the next cell of them all.
func TestCellsCompiled(t *testing.T) {
	if err := native.Available(); err != nil {
		t.Skip("nothing can be compiled here: ", err)
	}
	shared := newTestSession(t, Never)
	var runs []*fixtureRun
	for _, f := range append(readFixtures(t), compiledTierFixture) {
		r := newFixtureRun(t, f)
		r.session.world, r.session.machine = shared.world, shared.machine
		r.session.lowered = lower.NewSession(r.session.checked, shared.machine)
		runs = append(runs, r)
	}
	for index := 0; len(runs) > 0; index++ {
		var functions []code.Callee
		for _, r := range runs {
			r.prepareCell(index)
			functions = append(functions, r.listFunctions()...)
		}
		compileFunctions(t, shared, functions)
		runs = slices.DeleteFunc(runs, func(r *fixtureRun) bool {
			r.executeCell(t, index)
			finished := index == len(r.cells)-1
			if finished {
				r.checkStdout(t)
			}
			return finished
		})
	}
}

func compileFunctions(t *testing.T, s *testSession, functions []code.Callee) {
	if len(functions) == 0 {
		return
	}
	path, err := native.Build(t.Context(), functions, nil)
	if err == nil {
		err = s.machine.Preload(filepath.Dir(path), functions, nil)
	}
	if err != nil {
		t.Fatal(err)
	}
}
