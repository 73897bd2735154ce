//go:build cluster

package clustertest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// readVisitsJob returns cells with a rich function's field, a window, keyed state and a file sink.
func readVisitsJob(t *testing.T) string {
	cells, err := os.ReadFile("testdata/format1/job.cells")
	must(t, err)
	return string(cells)
}

func (s *session) checkVisitsOutput(t *testing.T) {
	t.Helper()
	var expected []string
	for window := range 25 {
		for page := range 4 {
			expected = append(expected, fmt.Sprint("page", page, " ", 1000*(window+1)))
		}
	}
	same(t, s.published("out"), expected)
}

// The fixture is what a format 1 build left after StopWithSavepoint, at parallelism 2 and 9,729 records.
func TestFormat1SavepointRestores(t *testing.T) {
	for _, parallelism := range []int{2, 3} {
		t.Run(fmt.Sprint("parallelism ", parallelism), func(t *testing.T) {
			s := newSession(t)
			must(t, os.CopyFS(s.process.Dir, os.DirFS("testdata/format1")))
			s.run("%s", readVisitsJob(t))
			s.starts(fmt.Sprintf(`env.RestoreFromSavepoint("savepoint"); job, err := start(%d)`, parallelism), "")
			s.checkpoints("job")
			s.run("job.Cancel()")
			s.starts("job, err = start(2)", "/visits/run-1-") // now from format 2
			s.finishes()
			s.checkVisitsOutput(t)
		})
	}
}

func TestSavepointRestoresWithAddedField(t *testing.T) {
	s, cells := newSession(t), readVisitsJob(t)
	s.run("%s\njob, err := start(2)", cells)
	s.until("job.Stats().Read > 5000")
	s.run(`path, err := job.StopWithSavepoint("savepoints"); <-job.Done()`)
	s.run("%s", strings.NewReplacer("type Visit struct {", "type Visit struct {\nReferrer string", "return Visit{", `return Visit{"", `).Replace(cells))
	s.starts("env.RestoreFromSavepoint(path); job, err = start(3)", "")
	s.finishes()
	s.checkVisitsOutput(t)
}

func TestCollectWithoutCheckpointsNeverRestarts(t *testing.T) {
	s := newSession(t)
	s.run("%s", crawling+`_ = env.SetRestartStrategy(engine.FixedDelayRestart(3, 0))
`+discardVisits)
	s.until("job.Stats().Read > 0")
	kill(t, filepath.Join(s.process.Dir, "worker.pid"))
	contains(t, s.run("<-job.Done(); fmt.Println(job.Status(), job.Err())"), "FAILED", "a worker ended unexpectedly")
}

// Only the run's ID tells the restored state of such branches from that of reordered ones.
func TestIdenticalBranchesRecover(t *testing.T) {
	s := newSession(t)
	s.run("%s", crawling+`_ = env.EnableCheckpointing(200*time.Millisecond, "checkpoints")
for range 2 {
	visits.KeyBy("Page").Sum("Count").Filter(func(v Visit) bool { return v.Count == 12000 }).Map(func(v Visit) string { return v.Page }).Print()
}
job, _ := env.ExecuteAsync()`)
	s.checkpoints("job")
	kill(t, filepath.Join(s.process.Dir, "worker.pid"))
	s.until("job.Stats().Restarts == 1")
	s.hurry()
	output := s.run("<-job.Done(); fmt.Println(job.Status(), job.Err())")
	contains(t, output, "FINISHED <nil>")
	if strings.Count(output, "page") != 100 {
		t.Error("expected each of 50 pages twice:", output)
	}
}

func TestWrittenVariableIsRefusedWithCheckpoints(t *testing.T) {
	contains(t, newSession(t).run("%s", `var total int64
_ = env.EnableCheckpointing(time.Second, "checkpoints").FromSequence(1, 3).Map(func(n int64) int64 { total += n; return total }).Print()
_, err := env.Execute(); fmt.Println(err)`), "the variable total", "each worker on a cluster has its own copy")
}

func TestSessionWorkersUseClientTimeZone(t *testing.T) {
	t.Setenv("TZ", "Asia/Kathmandu")
	s := newSession(t)
	must(t, os.WriteFile(filepath.Join(s.process.Dir, "in.csv"), []byte("Time\n2026-07-15 12:00:00\n"), 0o600))
	contains(t, s.run("%s", `type Row struct{ Time time.Time }
berlin, _ := time.LoadLocation("Europe/Berlin")
var texts []string
err := env.ReadCSV("in.csv", Row{}, engine.TimeZone("Local")).Map(func(r Row) string {
	return r.Time.In(berlin).Format("15:04 MST ") + time.Unix(r.Time.Unix(), 0).Format("15:04")
}).Collect(&texts)
fmt.Println(texts, err)`), "[08:15 CEST 12:00] <nil>")
}
