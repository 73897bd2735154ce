//go:build cluster

package clustertest

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// The job crawls until the file "hurry" exists, so that it cannot end before the test is ready.
const crawling = `type Visit struct {
	Page        string
	Time, Count int64
}
crawl := func(n int64) int64 {
	if n%20 == 0 {
		if _, err := os.Stat("hurry"); err != nil {
			os.WriteFile("worker.pid", []byte(fmt.Sprintf("%-20d", os.Getpid())), 0o600)
			time.Sleep(20 * time.Millisecond)
		}
	}
	return n
}
visits := env.FromSequence(0, 599_999).Map(func(n int64) Visit { return Visit{fmt.Sprint("page", n%50), crawl(n), 1} })
`

// discardVisits starts a job and consumes its results, since unread ones hold back its statistics.
const discardVisits = `results := visits.CollectAsync()
job, _ := results.Job(), results.Watch(func(engine.ResultBatch) {})`

func kill(t *testing.T, pidFile string) {
	t.Helper()
	var pid int
	eventually(t, pidFile, func() bool {
		text, err := os.ReadFile(pidFile)
		if err == nil {
			pid, err = strconv.Atoi(strings.TrimSpace(string(text)))
		}
		return err == nil
	})
	process, err := os.FindProcess(pid)
	must(t, err)
	must(t, process.Kill())
}

// checkpoints waits until the job has come further, and that is safe.
func (s *session) checkpoints(job string) {
	s.Helper()
	s.run("seen := %s.Stats().Checkpoints", job)
	s.until("%s.Stats().Checkpoints >= seen+3", job)
}

func (s *session) hurry() { must(s, os.WriteFile(filepath.Join(s.process.Dir, "hurry"), nil, 0o600)) }

func TestWindowedCountStaysExact(t *testing.T) {
	s := newSession(t)
	s.run("%s", crawling+`counts := visits.AssignTimestampsAndWatermarks(engine.MonotonousTimestamps("Time")).
	KeyBy("Page").Window(engine.TumblingEventTimeWindows(500*time.Millisecond)).Sum("Count")
rows := make(chan string, 1<<20)
start := func() (*engine.JobClient, chan struct{}) {
	results, read := counts.CollectAsync(), make(chan struct{})
	go func() {
		defer close(read)
		for row := range results.All() {
			v := row.(Visit)
			rows <- fmt.Sprint(v.Page, " ", v.Time/500, " ", v.Count)
		}
	}()
	return results.Job(), read
}
_ = env.SetParallelism(3).EnableCheckpointing(200*time.Millisecond, "checkpoints")
job, read := start()`)
	s.until("len(rows) > 0")

	kill(t, filepath.Join(s.process.Dir, "worker.pid"))
	s.until("job.Stats().Restarts == 1")
	s.checkpoints("job")

	// Three subtasks take both TaskManagers, which have two slots each.
	kill(t, filepath.Join(os.Getenv("CLUSTER_DIR"), "tm1.pid"))
	must(t, exec.Command(root+"/.ci/flink-cluster", "tm", "tm1").Run())
	s.until("job.Stats().Restarts >= 2")
	s.checkpoints("job")

	for _, parallelism := range []int{4, 1, 2} {
		contains(t, s.run(`path, err := job.StopWithSavepoint("savepoints")
<-read
fmt.Println(job.Status(), err, job.Stats().Late)
_ = env.SetParallelism(%d).RestoreFromSavepoint(path)
job, read = start()`, parallelism), "FINISHED <nil> 0")
		s.checkpoints("job")
	}
	s.hurry()
	got := lines(s.run("<-read; fmt.Println(job.Status(), job.Err()); for len(rows) > 0 { fmt.Println(<-rows) }"))
	want := []string{"FINISHED <nil>"}
	for window := range 1200 {
		for page := range 50 {
			want = append(want, fmt.Sprint("page", page, " ", window, " 10"))
		}
	}
	same(t, got, want)
}

func same(t *testing.T, got, want []string) {
	t.Helper()
	slices.Sort(got)
	slices.Sort(want)
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Fatalf("line %d of %d is %q, but should be %q", i, len(got), got[i], want[i])
		}
	}
	if len(got) != len(want) {
		t.Fatalf("there are %d lines, but should be %d", len(got), len(want))
	}
}

func TestRollingTableKeepsOneRowForEachKey(t *testing.T) {
	s := newSession(t)
	s.run("%s", crawling+`_ = env.SetParallelism(2).EnableCheckpointing(200*time.Millisecond, "checkpoints")
results := visits.KeyBy("Page").Sum("Count").Map(func(v Visit) string { return fmt.Sprint(v.Page, "=", v.Count) }).SetParallelism(1).CollectAsync()
rows := map[int32]string{}
err := results.Watch(func(b engine.ResultBatch) {
	for i, row := range b.Rows() {
		rows[row] = b.Values().Index(i).String()
	}
})`)
	s.checkpoints("results.Job()")
	kill(t, filepath.Join(s.process.Dir, "worker.pid"))
	s.until("results.Job().Stats().Restarts == 1")
	s.hurry()
	expected := []string{"<nil> FINISHED"}
	for page := range 50 {
		expected = append(expected, fmt.Sprint("page", page, "=12000"))
	}
	same(t, lines(s.run("<-results.Job().Done(); fmt.Println(err, results.Job().Status()); for _, row := range rows { fmt.Println(row) }")), expected)
}

func TestSavepointThatDoesNotFit(t *testing.T) {
	s := newSession(t)
	s.run("%s", crawling+`_ = visits.KeyBy("Page").Sum("Count").AddSink(func(Visit) {})
job, _ := env.ExecuteAsync()`)
	contains(t, s.run(`path, err := job.TriggerSavepoint("savepoints"); fmt.Println(job.Status(), err)`), "RUNNING <nil>")
	contains(t, s.run(`_ = env.RestoreFromSavepoint(path).FromData("a").Print()
_, err = env.Execute(); fmt.Println(err)`), "does not fit this pipeline")
	contains(t, s.run(`_ = env.RestoreFromSavepoint("nowhere").FromData("a").Print()
_, err = env.Execute(); fmt.Println(err)`), "nowhere")
}

func TestLeavingTheSession(t *testing.T) {
	s := newSession(t)
	s.run("%s", crawling+`_ = visits.Name("my visits").KeyBy("Page").Sum("Count").SetParallelism(2).AddSink(func(Visit) {})
job, _ := env.ExecuteAsync("stays")
first, second := visits.CollectAsync(), visits.CollectAsync()`)
	s.until("min(job.Stats().Read, first.Job().Stats().Read, second.Job().Stats().Read) > 0")
	s.run(":cancel 2")
	contains(t, s.run(":jobs"), "stays", "running", "cancelled", "compiled on "+address)
	s.leave()
	var left []jobSummary
	eventually(t, "one job to be left", func() bool { left = running(t); return len(left) == 1 })
	contains(t, s.errors(), "job 1 (stays) is left running: http://"+address+"/#/job/running/"+left[0].JID)
	var shown struct{ Vertices []struct{ Name string } }
	rest(t, http.MethodGet, "/jobs/"+left[0].JID, "", &shown)
	contains(t, fmt.Sprint(shown), "FromSequence -> my visits", "KeyBy(Page)", "Sum")
}

func TestRestartStrategyCoversFunctions(t *testing.T) {
	s := newSession(t)
	contains(t, s.run("%s", `_ = env.SetRestartStrategy(engine.FixedDelayRestart(1, 0)).FromData("once").AddSink(func(name string) error {
	if os.Mkdir(name, 0o700) == nil {
		return errors.New("not yet")
	}
	return nil
})
result, err := env.Execute()
fmt.Println(err, result.Stats().Restarts)`), "<nil> 1")
}

// Flink shuts down a TaskManager whose task throws while it is being cancelled.
func TestFailingOnCancelSparesTheTaskManager(t *testing.T) {
	s := newSession(t)
	s.run("%s", crawling+`type Full struct{}
func (Full) Invoke(Visit) {}
func (Full) PrepareCommit() int { return 1 }
func (Full) Commit(int) error { return errors.New("the disk is full") }
_ = visits.AddSink(Full{})
job, _ := env.ExecuteAsync()`)
	s.until("job.Stats().Read > 0")
	s.run("job.Cancel()")
	eventually(t, "the sink's error", func() bool { return strings.Contains(s.errors(), "the disk is full") })
	contains(t, s.run("fmt.Println(env.SetParallelism(4).FromSequence(1, 4).Collect(new([]int64)))"), "<nil>") // which takes every slot
}

func TestDrainingFromOutside(t *testing.T) {
	s := newSession(t)
	s.run("%s", crawling+`results := visits.Map(func(v Visit) int64 { return v.Count }).WindowAll(engine.TumblingProcessingTimeWindows(1e6 * time.Hour)).Sum(0).CollectAsync()`)
	s.until("results.Job().Stats().Read > 0")
	rest(t, http.MethodPost, "/jobs/"+running(t)[0].JID+"/stop", `{"drain":true}`, new(struct{}))
	contains(t, s.run("sums := slices.Collect(results.All()); fmt.Println(len(sums) == 1 && sums[0] == results.Job().Stats().Read, results.Err())"), "true <nil>")
}
