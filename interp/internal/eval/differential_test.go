package eval

import (
	"flag"
	"fmt"
	"strings"
	"testing"

	"github.com/runnel-go/runnel/interp/internal/progen"
)

var (
	firstSeed    = flag.Uint64("seed", 1, "first seed of the generated programs")
	programCount = flag.Int("programs", 46, "how many generated programs to compare; 46 cover every scenario")
)

// Generated programs must give the compiler's traces when they are interpreted,
// and again as the compiled Map function of a job.
func TestGeneratedProgramsAgreeWithTheCompiler(t *testing.T) {
	const perBuild = 50
	inputs := []int64{0, 1, -7, 1 << 40}
	for done := 0; done < *programCount; done += perBuild {
		programs := make([]progen.Program, min(perBuild, *programCount-done))
		for i := range programs {
			programs[i] = progen.Generate(*firstSeed + uint64(done+i))
		}
		want, err := progen.Run(t.Context(), t.TempDir(), programs, inputs)
		if err != nil {
			t.Fatal(err)
		}
		for _, mode := range []Mode{Never, Always} {
			t.Run(fmt.Sprintf("seeds from %d, mode %d", programs[0].Seed, mode), func(t *testing.T) {
				got := traces(newTestSession(t, mode), programs, inputs)
				for i, p := range programs {
					for j, input := range inputs {
						if trace := got[i*len(inputs)+j]; trace != want[i][j] {
							t.Errorf("seed %d, input %d: %s", p.Seed, input, progen.Diff(trace, want[i][j]))
							break
						}
					}
				}
			})
		}
	}
}

func traces(s *testSession, programs []progen.Program, inputs []int64) []string {
	var cases strings.Builder
	for i, p := range programs {
		var imports string
		for _, path := range p.Imports {
			imports += fmt.Sprintf("import %q\n", path)
		}
		s.must(imports + p.Decls)
		fmt.Fprintf(&cases, "case %d: return %s(x)\n", i, p.Entry)
	}
	values := s.must(fmt.Sprintf(`inputs := %#v
		var traces []string
		job := env.FromSequence(0, %d).Map(func(n int64) string {
			switch x := inputs[int(n)%%len(inputs)]; int(n) / len(inputs) { %s }
			panic(n)
		})
		if err := job.Collect(&traces); err != nil { panic(err) }
		traces`, inputs, len(programs)*len(inputs)-1, &cases))
	if mode := s.jobs[0].Stats().Mode; (mode == "compiled") != (s.mode == Always) {
		s.t.Fatalf("the job ran as %q", mode)
	}
	return values[0].([]string)
}
