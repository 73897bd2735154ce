package eval

import (
	"fmt"
	"strings"
	"testing"

	"github.com/runnel-go/runnel/engine/oracle"
)

func TestRecordedFlinkJobsFromCells(t *testing.T) {
	cases, err := oracle.Load("../../../engine/testdata/oracle")
	if err != nil {
		t.Fatal(err)
	}
	for name, mode := range map[string]Mode{"interpreted": Never, "compiled": Always} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newTestSession(t, mode)
			s.must(oracle.Source)
			for _, c := range cases {
				dir := t.TempDir()
				if err := c.WriteFiles(dir); err != nil {
					t.Fatal(err)
				}
				values := s.must(fmt.Sprintf("Run(%q, engine.CreateLocalEnvironment().SetParallelism(%d), %#v, %q, %#v)",
					c.Name, c.Parallelism, c.Input, dir, c.Files))
				if len(values) != 1 {
					t.Fatalf("%s: %v", c.Name, values[1])
				}
				lines := values[0].([]string)
				for line := range strings.Lines(s.output()) {
					lines = append(lines, strings.TrimSuffix(line, "\n"))
				}
				if err := c.Check(lines); err != nil {
					t.Error(err)
				}
			}
			for _, job := range s.jobs {
				if got := job.Stats().Mode; got != "" && got != name {
					t.Errorf("job %s ran as %q", job.Name(), got)
				}
			}
		})
	}
}
