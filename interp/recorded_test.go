package interp

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/runnel-go/runnel/interp/internal/script"
)

func TestSaveLeavesOutCellsWhoseJobFailed(t *testing.T) {
	const failing = "env.FromData(`x`).Map(strconv.Atoi)"
	for name, c := range map[string]struct{ cells, expected []string }{
		"table":        {[]string{"n := 1", failing + ".CollectAsync()", "n++"}, []string{"n := 1", "n++"}},
		"ignored":      {[]string{failing + ".Print()\n_, _ = env.Execute()", "n := 1"}, []string{"n := 1"}},
		"sink earlier": {[]string{failing + ".Print()", "env.Execute()", "n := 1"}, []string{"n := 1"}},
		"background": {
			[]string{
				"release := make(chan int)", "env.FromCollection(release).AddSink(func(int) { panic(`late`) })\n_, _ = env.ExecuteAsync()",
				":time release <- 1", "n := 1",
			},
			[]string{"release := make(chan int)", "release <- 1", "n := 1"},
		},
		"declarations are used later": {
			[]string{"type T struct{ N int }\nm := map[int]T{}\nm[1] = T{2}\n" + failing + ".CollectAsync()", "fmt.Println(m[1], T{})"},
			[]string{"type T struct{ N int }\nm := map[int]T{}\nm[1] = T{2}", "fmt.Println(m[1], T{})"},
		},
		"declarations are replaced": {[]string{"n := 1\n" + failing + ".CollectAsync()", "n := 2", "n++"}, []string{"n := 2", "n++"}},
		"error is used later": {
			[]string{failing + ".Print()\n_, err := env.Execute()", "fmt.Println(err)"},
			[]string{failing + ".Print()\n_, err := env.Execute()", "fmt.Println(err)"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, path := newSession(t, Options{Compile: CompileNever}), filepath.Join(t.TempDir(), "saved.cells")
			for _, source := range c.cells {
				_ = s.Run(t.Context(), Cell{Source: source, Output: &transcript{}}) // a table's failure fails its cell
			}
			for _, job := range s.Jobs() {
				<-job.Done()
			}
			mustRun(t, s, "", ":save "+path)
			actual, err := os.ReadFile(path)
			if expected := script.Join(c.expected); err != nil || string(actual) != expected {
				t.Errorf("saved (%v):\n%s\nexpected:\n%s", err, actual, expected)
			}
		})
	}
}
