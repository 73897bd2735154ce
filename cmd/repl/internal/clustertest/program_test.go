//go:build cluster

package clustertest

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/runnel-go/runnel/engine"
	"github.com/runnel-go/runnel/engine/oracle"
)

// programs are what the test binary does as a compiled program, and so as its own worker.
var programs = map[string]func(args []string) error{
	"recorded": func(args []string) error {
		cases, err := oracle.Load(args[0])
		if err == nil {
			c := cases[slices.IndexFunc(cases, func(c oracle.Case) bool { return c.Name == args[1] })]
			_, err = oracle.Run(c.Name, engine.GetExecutionEnvironment().SetParallelism(c.Parallelism), c.Input, args[2], c.Files)
		}
		return err
	},
	"two jobs": func([]string) error {
		env := engine.GetExecutionEnvironment().SetParallelism(2)
		var squares, scaled []int64
		err := env.FromSequence(1, 3).Map(func(n int64) int64 { return n * n }).Collect(&squares)
		largest := slices.Max(append(squares, 0))
		err = errors.Join(err, env.FromCollection(squares).Map(func(n int64) int64 { return n * largest }).Collect(&scaled))
		fmt.Println(slices.Sorted(slices.Values(scaled)))
		return err
	},
	"echo": func(args []string) error {
		os.Args = os.Args[:1] // as a program with subcommands may
		var all []string
		err := engine.GetExecutionEnvironment().FromCollection(args).Collect(&all)
		fmt.Printf("%q", all)
		return err
	},
	"unsteady": func([]string) error {
		var all []int64
		return engine.GetExecutionEnvironment().FromSequence(0, int64(os.Getpid())).Collect(&all)
	},
	"exits": func([]string) error {
		var all []int64
		return engine.GetExecutionEnvironment().FromSequence(1, 3).Map(func(n int64) int64 { os.Exit(7); return n }).Collect(&all)
	},
}

func program(environment []string, args ...string) (stdout, stderr string) {
	var out, failures strings.Builder
	run := exec.Command(os.Args[0], append([]string{"program"}, args...)...)
	run.Env, run.Stdout, run.Stderr = slices.Concat(os.Environ(), []string{"RUNNEL_CLUSTER=" + address}, environment), &out, &failures
	if err := run.Run(); err != nil {
		failures.WriteString(err.Error())
	}
	return out.String(), failures.String()
}

const recordings = root + "/engine/testdata/oracle"

func TestRecordedFlinkJobs(t *testing.T) {
	cases, err := oracle.Load(recordings)
	must(t, err)
	for _, c := range cases {
		t.Run(c.Name, func(t *testing.T) {
			dir, s := t.TempDir(), newSession(t)
			must(t, c.WriteFiles(dir))
			must(t, os.WriteFile(filepath.Join(s.process.Dir, "jobs.go"), []byte(oracle.Source), 0o600))
			output := s.run(":load jobs.go\nif _, err := Run(%q, env.SetParallelism(%d), %#v, %q, %#v); err != nil { fmt.Println(err) }",
				c.Name, c.Parallelism, c.Input, dir, c.Files)
			must(t, c.Check(lines(output)))
			contains(t, s.run(":jobs"), " on "+address)
		})
		if slices.Contains([]string{"accumulators", "evictors", "key_routing_p4", "rich_lifecycle"}, c.Name) {
			t.Run(c.Name+" compiled", func(t *testing.T) {
				stdout, stderr := program(nil, "recorded", recordings, c.Name, t.TempDir())
				must(t, c.Check(lines(stdout+stderr)))
			})
		}
	}
}

func TestProgramWhoseJobDependsOnAnEarlierOne(t *testing.T) {
	before := len(jobs(t))
	for _, where := range []string{"", address} {
		if stdout, stderr := program([]string{"RUNNEL_CLUSTER=" + where}, "two jobs"); stdout+stderr != "[9 36 81]\n" {
			t.Errorf("on %q: %s%s", where, stdout, stderr)
		}
	}
	eventually(t, "two more jobs", func() bool { return len(jobs(t)) == before+2 })
}

// Java passes on only what the TaskManager's locale can spell.
func TestWorkerGetsTheSameArguments(t *testing.T) {
	args := []string{"Zürich", "caf\xe9", "", "$HOME 'a b'"}
	if stdout, stderr := program(nil, append([]string{"echo"}, args...)...); stdout+stderr != fmt.Sprintf("%q", args) {
		t.Error(stdout, stderr)
	}
}

func TestProgramThatCannotBeItsWorker(t *testing.T) {
	_, stderr := program(nil, "unsteady")
	contains(t, stderr, "has another plan in its worker")
	_, stderr = program(nil, "exits")
	contains(t, stderr, "a worker ended unexpectedly (exit status 7)")

	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "main.go"), []byte("package main\nfunc main() {}"), 0o600))
	build := exec.Command("go", "build", "-o", "foreign", "main.go")
	build.Dir, build.Env = dir, append(os.Environ(), "GOOS=windows")
	must(t, build.Run())
	_, stderr = program([]string{"RUNNEL_WORKER=" + filepath.Join(dir, "foreign")}, "two jobs")
	contains(t, stderr, fmt.Sprintf("the worker is built for windows/%s, but the cluster runs on %s/%[1]s", runtime.GOARCH, runtime.GOOS))
}
