//go:build unix

package main

import (
	"bufio"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/runnel-go/runnel/engine"
)

var kills = flag.Int("kills", 4, "how many times to kill each form of the job")

// crashCells is the job that gets killed. TestCrashingProgram is the same in a compiled program.
const crashCells = `
type Reading struct {
	Sensor string
	Time, Value int64
}
type Summary struct {
	count int
	values map[int64]int
	latest *Reading
}
type Brake struct{ running bool }
func (b *Brake) Filter(r Reading) bool {
	if !b.running { b.running = true; fmt.Println("running") }
	if r.Value%20 == 0 && os.Getenv("SLOW") != "" { time.Sleep(time.Millisecond) }
	return true
}
func (b *Brake) SnapshotState() bool { return false }
func (b *Brake) RestoreState([]bool) {}
// %%
dir := os.Getenv("DIR")
width, _ := strconv.Atoi(os.Getenv("WIDTH"))
env.SetParallelism(width).EnableCheckpointing(5*time.Millisecond, dir+"/checkpoints")
windows := env.ReadCSV(os.Getenv("INPUT"), Reading{}).SetParallelism(1).Filter(&Brake{}).SetParallelism(1).
	AssignTimestampsAndWatermarks(engine.BoundedOutOfOrderness(20*time.Millisecond, "Time")).
	KeyBy("Sensor").Window(engine.TumblingEventTimeWindows(200*time.Millisecond)).SideOutputLateData("late").
	Aggregate(func(s *Summary, r Reading) {
		if s.values == nil { s.values = map[int64]int{} }
		s.count++
		s.values[r.Value%5]++
		s.latest = &r
	}, engine.Result(func(s Summary) string { return fmt.Sprint(s.count, s.values, *s.latest) }))
late := windows.SideOutput("late", Reading{}).Map(func(r Reading) string { return fmt.Sprint("late ", r) })
windows.Union(late).SinkTo(engine.FileSink(dir + "/out"))
fmt.Println("starting")
if _, err := env.Execute("readings"); err != nil { panic(err) }
`

type reading struct {
	Sensor      string
	Time, Value int64
}

type summary struct {
	count  int
	values map[int64]int
	latest *reading
}

func TestCrashingProgram(t *testing.T) {
	dir, running := os.Getenv("DIR"), false
	if dir == "" || os.Getenv("INPUT") == "" {
		t.Skip("the tests of crashes run this in a process of its own")
	}
	if limit, err := strconv.ParseUint(os.Getenv("FILE_LIMIT"), 10, 64); err == nil {
		if err := syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: limit, Max: limit}); err != nil {
			t.Fatal(err)
		}
	}
	width, _ := strconv.Atoi(os.Getenv("WIDTH"))
	env := engine.CreateLocalEnvironment().SetParallelism(width).EnableCheckpointing(5*time.Millisecond, dir+"/checkpoints")
	windows := env.ReadCSV(os.Getenv("INPUT"), reading{}).SetParallelism(1).
		Filter(func(r reading) bool {
			if !running {
				running = true
				fmt.Println("running")
			}
			if r.Value%20 == 0 && os.Getenv("SLOW") != "" {
				time.Sleep(time.Millisecond)
			}
			return true
		}).SetParallelism(1).
		AssignTimestampsAndWatermarks(engine.BoundedOutOfOrderness(20*time.Millisecond, "Time")).
		KeyBy("Sensor").Window(engine.TumblingEventTimeWindows(200*time.Millisecond)).SideOutputLateData("late").
		Aggregate(func(s *summary, r reading) {
			if s.values == nil {
				s.values = map[int64]int{}
			}
			s.count++
			s.values[r.Value%5]++
			s.latest = &r
		}, engine.Result(func(s summary) string { return fmt.Sprint(s.count, s.values, *s.latest) }))
	late := windows.SideOutput("late", reading{}).Map(func(r reading) string { return fmt.Sprint("late ", r) })
	windows.Union(late).SinkTo(engine.FileSink(dir + "/out"))
	fmt.Println("starting")
	if _, err := env.Execute("readings"); err != nil {
		t.Fatal(err)
	}
}

// A crashRig starts one form of the job over and over.
type crashRig struct {
	*testing.T
	compile, input, script string // compile is empty for the compiled program
}

func newCrashRig(t *testing.T, compile string) crashRig {
	text, random := []byte("sensor,time,value\n"), rand.New(rand.NewPCG(1, 1))
	for i := range 5000 {
		text = fmt.Appendf(text, "s%d,%d,%d\n", random.IntN(30), 1000+i-random.IntN(60), i)
	}
	return crashRig{t, compile, write(t, "readings.csv", string(text)), write(t, "job.go", crashCells)}
}

func (r crashRig) command(dir string, width int, env ...string) *exec.Cmd {
	cmd := program(r, "run", "--compile="+r.compile, r.script)
	if r.compile == "" {
		cmd = program(r, "-test.run=^TestCrashingProgram$")
		cmd.Env = append(cmd.Env, asProgram+"=")
	}
	cmd.Env = append(append(cmd.Env, env...), "DIR="+dir, "INPUT="+r.input, fmt.Sprint("WIDTH=", width), "TMPDIR="+dir)
	return cmd
}

func (r crashRig) glob(pattern ...string) []string {
	paths, err := filepath.Glob(filepath.Join(pattern...))
	if err != nil {
		r.Fatal(err)
	}
	return paths
}

func (r crashRig) finished(dir string) bool { return len(r.glob(dir, "checkpoints/*/*.finished")) > 0 }

// output returns the published lines, sorted.
func (r crashRig) output(dir string) (lines []string) {
	for _, path := range r.glob(dir, "out/[^.]*") {
		text, err := os.ReadFile(path)
		if err != nil {
			r.Fatal(err)
		}
		lines = slices.AppendSeq(lines, strings.Lines(string(text)))
	}
	slices.Sort(lines)
	return lines
}

// complete runs the job to its end and returns all its output.
func (r crashRig) complete(dir string) []string {
	if !r.finished(dir) {
		if said, err := r.command(dir, 1).CombinedOutput(); err != nil {
			r.Fatalf("%v\n%s", err, said)
		}
	}
	if left := r.glob(dir, "out/.*"); len(left) > 0 {
		r.Errorf("unpublished files are left: %v", left)
	}
	return r.output(dir)
}

// kill starts the job, kills it a while after it has printed a line, and reports whether it was still alive.
func (r crashRig) kill(dir string, width int, line string, after time.Duration) bool {
	cmd, said := r.command(dir, width, "SLOW=1"), new(strings.Builder)
	cmd.Stderr = said
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		r.Fatal(err)
	}
	for lines := bufio.NewScanner(stdout); lines.Scan() && lines.Text() != line; {
	}
	time.Sleep(after)
	_ = cmd.Process.Kill() // it may have ended
	if err := cmd.Wait(); cmd.ProcessState.Exited() && err != nil {
		r.Fatalf("%v\n%s", err, said)
	}
	return !cmd.ProcessState.Exited()
}

func (r crashRig) same(got, want []string) {
	r.Helper()
	if !slices.Equal(got, want) || !slices.ContainsFunc(want, func(line string) bool { return strings.HasPrefix(line, "late") }) {
		r.Fatalf("got %d lines, want %d with some late\ngot  %.500q\nwant %.500q", len(got), len(want), strings.Join(got, ""), strings.Join(want, ""))
	}
}

func TestKilledJobsLoseAndRepeatNothing(t *testing.T) {
	for name, compile := range map[string]string{"program": "", "interpreted cells": "never", "compiled cells": "always"} {
		t.Run(name, func(t *testing.T) {
			r, random := newCrashRig(t, compile), rand.New(rand.NewPCG(2, 2))
			want, midway := newCrashRig(t, "").complete(t.TempDir()), 0
			for left := *kills; left > 0; {
				dir := t.TempDir()
				for left > 0 && !r.finished(dir) {
					line, limit := "running", 90*time.Millisecond
					if random.IntN(4) == 0 { // while it restores
						line, limit = "starting", 10*time.Millisecond
					}
					if r.kill(dir, 1+random.IntN(3), line, time.Duration(random.Int64N(int64(limit)))) {
						if left--; len(r.output(dir)) > 0 && !r.finished(dir) {
							midway++
						}
					}
				}
				r.same(r.complete(dir), want)
			}
			t.Logf("%d of %d kills left an unfinished job with published output", midway, *kills)
		})
	}
}

func TestAFullDiskLosesNothing(t *testing.T) {
	r := newCrashRig(t, "")
	want := r.complete(t.TempDir())
	for _, limit := range []string{"1500", "0"} {
		dir := t.TempDir()
		for len(r.output(dir)) == 0 || r.finished(dir) {
			if r.finished(dir) {
				dir = t.TempDir()
			}
			r.kill(dir, 1, "running", 40*time.Millisecond)
		}
		published := r.output(dir)
		said, err := r.command(dir, 1, "SLOW=1", "FILE_LIMIT="+limit).CombinedOutput()
		if text := string(said); err == nil || !strings.Contains(text, "file too large") || !strings.Contains(text, dir) {
			t.Fatalf("with files limited to %s bytes: %v\n%s", limit, err, said)
		}
		now := r.output(dir)
		if slices.ContainsFunc(published, func(line string) bool { return !slices.Contains(now, line) }) || len(r.glob(dir, "checkpoints/*/*.writing")) > 1 {
			t.Error("published output is gone, or half-written checkpoints pile up")
		}
		r.same(r.complete(dir), want)
	}
}
