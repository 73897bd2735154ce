package kernel

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/runnel-go/runnel/engine"
	"github.com/runnel-go/runnel/engine/kafka"
	"github.com/runnel-go/runnel/interp"
	"github.com/runnel-go/runnel/kernel/internal/workload"
)

// Each job's output is compared with that of plain loops, as Go and in a cell. At
// parallelism 2 the order of records varies, so only their number is compared.
func TestBenchmarkJobsGiveTheRightOutput(t *testing.T) {
	stdout := &struct{ io.Writer }{}
	cell := inCells(t, interp.CompileNever, stdout)
	for i, job := range workload.Jobs {
		t.Run(job.Name, func(t *testing.T) {
			for _, c := range []struct {
				run         way
				parallelism int64
			}{{asGo, 1}, {cell, 1}, {asGo, 2}} {
				s := workload.Fixture(t, job, workload.Setting{Records: 400, KeyMask: 15, TimeScale: 700, Results: filepath.Join(t.TempDir(), "results")})
				s.Parallelism = c.parallelism
				file := must(os.Create(s.Results))
				stdout.Writer = file
				c.run(t, i, s)
				if err := file.Close(); err != nil {
					t.Fatal(err)
				}
				if strings.HasPrefix(job.Name, "Sink.") && job.Name != "Sink.Collect" && job.Name != "Sink.All" {
					checkLines(t, job, s)
				} else {
					checkValues(t, job, s)
				}
			}
		})
	}
}

func checkValues(t *testing.T, job workload.Job, s workload.Setting) {
	var actual []int64
	for _, line := range strings.Fields(string(must(os.ReadFile(s.Results)))) {
		actual = append(actual, must(strconv.ParseInt(line, 10, 64)))
	}
	parallelism := s.Parallelism
	s.Parallelism = 1
	expected, isOrdered := workload.GetExpected(t, job, s)
	if !isOrdered {
		slices.Sort(actual)
		slices.Sort(expected)
	}
	hasSubtaskResults := slices.Contains([]string{"Broadcast", "Partition.slice", "Partition.Reduce"}, job.Name)
	dependsOnOrder := job.Name == "Trigger.custom" || job.Name == "Trigger.continuous"
	switch {
	case len(actual) == 0:
		t.Error("the job has no output")
	case expected == nil: // windows in processing time
		if len(actual) <= int(s.KeyMask) || len(actual) > int(s.Records) {
			t.Errorf("%d results, expected at least one for each key", len(actual))
		}
	case parallelism == 1 && !slices.Equal(actual, expected):
		t.Errorf("results:\n%v\nexpected:\n%v", actual, expected)
	case hasSubtaskResults && len(actual) != int(parallelism)*len(expected),
		!hasSubtaskResults && !dependsOnOrder && len(actual) != len(expected):
		t.Errorf("%d results at parallelism %d, and %d at 1", len(actual), parallelism, len(expected))
	}
}

func readLines(t *testing.T, job workload.Job, s workload.Setting) (lines []string) {
	env := engine.CreateLocalEnvironment()
	var text *engine.DataStream
	switch job.Name {
	case "Sink.Kafka":
		text = env.FromSource(kafka.Source(s.Broker, s.Output, kafka.Bounded())).Map(func(r kafka.Record) string { return r.Value })
	case "Sink.Print", "Sink.socket":
		text = env.ReadTextFile(s.Results).Map(func(line string) string { return line[max(0, strings.Index(line, "{")):] })
	default:
		text = env.ReadTextFile(s.Output)
	}
	if err := text.Collect(&lines); err != nil {
		t.Fatal(err)
	}
	slices.Sort(lines)
	return slices.Compact(lines) // each CSV part has a header
}

func checkLines(t *testing.T, job workload.Job, s workload.Setting) {
	s.Parallelism = 1
	expected, actual := slices.Sorted(slices.Values(workload.GetExpectedLines(t, job, s))), readLines(t, job, s)
	for deadline := time.Now().Add(time.Minute); job.Needs == "receiver" && !slices.Equal(actual, expected) && time.Now().Before(deadline); {
		actual = readLines(t, job, s) // the server may still be receiving
	}
	if !slices.Equal(actual, expected) {
		t.Errorf("lines:\n%q\nexpected:\n%q", actual, expected)
	}
}
