//go:build cluster

package clustertest

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const copying = crawling + `start := func(name, out string, extra ...any) (*engine.JobClient, error) {
	env.SetParallelism(2).EnableCheckpointing(200*time.Millisecond, "checkpoints")
	numbers := env.FromSequence(0, 199_999).Map(crawl)
	numbers.Rebalance().SinkTo(engine.FileSink(out))
	for _, key := range extra {
		numbers.KeyBy(key).Sum(0).AddSink(func(int64) {})
	}
	return env.ExecuteAsync(name)
}
var job *engine.JobClient
var err error
`

// forget restarts the cluster, whose JobManager then knows of no job.
func forget(t *testing.T) {
	t.Helper()
	must(t, exec.Command(root+"/.ci/flink-cluster", "restart").Run())
	if known := jobs(t); len(known) > 0 {
		t.Fatal("the JobManager remembers", known)
	}
}

// starts runs cells that set job and err, and checks what the job says that it resumes from.
func (s *session) starts(cells, from string) {
	s.Helper()
	s.mu.Lock()
	s.stderr.Reset()
	s.mu.Unlock()
	contains(s, s.run("%s; fmt.Println(err); fmt.Fprint(os.Stderr, \"started\")", cells), "<nil>")
	eventually(s, "standard error", func() bool { return strings.HasSuffix(s.errors(), "started") })
	s.mu.Lock()
	defer s.mu.Unlock()
	if said := s.stderr.String(); strings.Contains(said, "resuming from file:") != (from != "") || !strings.Contains(said, from) {
		s.Errorf("%s should resume from %q, but says: %s", cells, from, said)
	}
	s.stderr.Reset()
}

func (s *session) finishes() {
	s.Helper()
	s.hurry()
	contains(s, s.run("<-job.Done(); fmt.Println(job.Status(), job.Err())"), "FINISHED <nil>")
}

func (s *session) glob(pattern string) []string {
	found, err := filepath.Glob(filepath.Join(s.process.Dir, pattern))
	must(s, err)
	return found
}

func TestResumingAfterTheJobManagerRestarts(t *testing.T) {
	s := newSession(t)
	s.run("%s", copying)
	s.starts(`job, err = start("copy", "out")`, "")
	s.checkpoints("job")
	contains(t, s.run(`_, err = start("copy", "out"); fmt.Println(err)`), "still running")

	forget(t) // under the running job
	contains(t, s.run("<-job.Done(); fmt.Println(job.Err())"), address)
	if n := len(s.published("out")); n == 0 || n == 200_000 {
		t.Fatalf("%d lines have been published midway", n)
	}
	s.starts(`job, err = start("other", "other")`, "")
	s.run("job.Cancel()")
	s.starts(`job, err = start("copy", "out")`, "/copy/run-1-")
	s.finishes()
	same(t, s.published("out"), numbers(200_000))

	s.starts(`job, err = start("copy", "second")`, "") // at once, while Flink may still be deleting
	s.finishes()
	forget(t)
	s.starts(`job, err = start("copy", "third")`, "")
	s.finishes()
	same(t, s.published("second"), numbers(200_000))
	same(t, s.published("third"), numbers(200_000))
	if runs := s.glob("checkpoints/copy/*"); len(runs) != 1 {
		t.Error("only the last run should have a folder:", runs)
	}
}

// The job has no name, and so counts as the same from any cell.
func TestResumingAroundSavepoints(t *testing.T) {
	s := newSession(t)
	s.run("%s", copying)
	s.starts(`job, err = start("", "out")`, "")
	s.checkpoints("job")
	contains(t, s.run(`path, err := job.StopWithSavepoint("savepoints"); fmt.Println(err)`), "<nil>")
	s.starts(`job, err = start("", "out")`, "/savepoints/")
	s.checkpoints("job")
	contains(t, s.run(`path, err = job.StopWithSavepoint("savepoints"); fmt.Println(err)`), "<nil>")

	const fromSavepoint = `env.RestoreFromSavepoint(path); job, err = start("", "out")`
	s.starts(fromSavepoint, "")
	s.checkpoints("job")
	s.run("job.Cancel()")
	contains(t, s.run(`job, _ = start("", "out", func(n int64) int64 { return n }); <-job.Done(); fmt.Println(job.Err())`), "/chk-", "it is new")
	contains(t, s.run(`env.RestoreFromSavepoint("mistyped"); _, err = start("", "out"); fmt.Println(err)`), "there is no savepoint")
	s.starts(fromSavepoint, "/_unnamed/run-3-")
	s.finishes()
	same(t, s.published("out"), numbers(200_000))
}

func TestResumingIsRefusedWhenInDoubt(t *testing.T) {
	s := newSession(t)
	s.run("%s", copying)
	const refused = `_, err = start("copy", "out"); fmt.Println(err)`
	s.starts(`job, err = start("copy", "out")`, "")
	s.checkpoints("job")

	// Another cluster's run shows only in the folder.
	other := filepath.Join(s.process.Dir, "checkpoints/copy/run-2-"+strings.Repeat("0", 32))
	must(t, os.Mkdir(other, 0o700))
	contains(t, s.run("<-job.Done(); fmt.Println(job.Err())"), "another run of this job has taken over")
	contains(t, s.run(refused), "began is missing or damaged", "to start afresh")
	must(t, os.Remove(other))

	s.run("cluster := env; env = engine.CreateLocalEnvironment()")
	contains(t, s.run(refused), "only a cluster can resume it")
	s.starts(`job, err = start("local", "local")`, "")
	s.checkpoints("job")
	s.run("job.Cancel(); env = cluster")
	contains(t, s.run(`_, err = start("local", "local"); fmt.Println(err)`), "left unfinished by the local engine")

	s.starts(`job, err = start("copy", "out")`, "/copy/run-1-")
	contains(t, s.run(`_, err = job.StopWithSavepoint("savepoints"); fmt.Println(err, os.RemoveAll("savepoints"))`), "<nil> <nil>")
	contains(t, s.run(refused), "/savepoints/", "which is gone")
}

func TestDrainedJobIsNotResumed(t *testing.T) {
	s := newSession(t)
	s.run("%s", copying)
	s.starts(`job, err = start("Zürich 100% ../a", "out")`, "")
	s.checkpoints("job")
	rest(t, http.MethodPost, "/jobs/"+running(t)[0].JID+"/stop", `{"drain":true}`, new(struct{}))
	contains(t, s.run("<-job.Done(); fmt.Println(job.Status())"), "FINISHED")
	s.starts(`job, err = start("Zürich 100% ../a", "second")`, "")
}

func TestCollectingLeavesNoCheckpoints(t *testing.T) {
	s := newSession(t)
	s.run("%s", crawling+`_ = env.EnableCheckpointing(200*time.Millisecond, "checkpoints")
`+discardVisits)
	s.checkpoints("job")
	s.run("job.Cancel()")
	eventually(t, "the checkpoints to go", func() bool { return s.glob("checkpoints/*/chk-*") == nil })
}
