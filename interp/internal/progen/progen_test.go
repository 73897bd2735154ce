package progen

import (
	"flag"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"math"
	"reflect"
	"strings"
	"testing"

	"github.com/runnel-go/runnel/interp/internal/std"
)

var (
	firstSeed = flag.Uint64("first", 0, "the first seed to try")
	seedCount = flag.Uint64("seeds", 200, "how many seeds to try")
)

func programs() []Program {
	var all []Program
	for i := range *seedCount {
		all = append(all, Generate(*firstSeed+i))
	}
	return all
}

func TestASeedGivesOneWellTypedProgram(t *testing.T) {
	fset := token.NewFileSet()
	conf := types.Config{Importer: std.New(fset)}
	for _, p := range programs() {
		if !reflect.DeepEqual(p, Generate(p.Seed)) {
			t.Errorf("seed %d gives two programs", p.Seed)
		}
		f, err := parser.ParseFile(fset, p.Entry, p.Source(), parser.SkipObjectResolution)
		if err == nil {
			_, err = conf.Check("main", fset, []*ast.File{f}, nil)
		}
		if typeErr, ok := err.(types.Error); ok { //nolint:errorlint // Check returns it bare
			t.Errorf("%v\n%s", err, strings.Split(p.Source(), "\n")[fset.Position(typeErr.Pos).Line-1])
		} else if err != nil {
			t.Error(err)
		}
	}
}

// A trace that changes between calls, or with optimisation, depends on something that the language leaves open.
func TestTracesAreFixedByTheLanguage(t *testing.T) {
	if testing.Short() {
		t.Skip("builds hundreds of programs")
	}
	all, inputs := programs(), []int64{0, 1, -7, 1000003, math.MaxInt64, math.MinInt64}
	optimised, err := Run(t.Context(), t.TempDir(), all, inputs)
	if err != nil {
		t.Fatal(err)
	}
	plain, err := Run(t.Context(), t.TempDir(), all, append(inputs, inputs...), "-gcflags=-N -l -dwarf=false")
	if err != nil {
		t.Fatal(err)
	}
	for i, p := range all {
		if optimised[i][1] == optimised[i][2] {
			t.Errorf("seed %d ignores its input", p.Seed)
		}
		for j, got := range plain[i] {
			x, want := inputs[j%len(inputs)], optimised[i][j%len(inputs)]
			if diff := Diff(got, want); diff != "" {
				t.Errorf("seed %d, x = %d: %s", p.Seed, x, diff)
				break
			}
			if _, rest, escaped := strings.Cut(got, Escaped); escaped || len(got) > 1<<20 {
				t.Errorf("seed %d, x = %d: a trace of %d bytes, with the stray panic %.100q", p.Seed, x, len(got), rest)
				break
			}
		}
	}
}

func TestDiff(t *testing.T) {
	const want = "# one\na\n# two\nb\n"
	for got, diff := range map[string]string{
		want:                   "",
		"# one\na\n# two\nc\n": "section two, trace line 4:\n got \"c\\n\"\nwant \"b\\n\"",
		"# one\n":              "section one, trace line 2:\n got \"\"\nwant \"a\\n\"",
	} {
		if text := Diff(got, want); text != diff {
			t.Errorf("Diff(%q) = %q, want %q", got, text, diff)
		}
	}
}
