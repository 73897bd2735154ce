package kernel

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"runtime"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/runnel-go/runnel/display"
	"github.com/runnel-go/runnel/interp"
	"github.com/runnel-go/runnel/kernel/internal/workload"
)

var manyRecords = flag.Int64("records", 2_000_000, "the larger size of BenchmarkOperators' jobs; an even number")

// A way of running jobs returns the CPU time of any other process that it has used so far.
type way func(tb testing.TB, job int, s workload.Setting) time.Duration

func asGo(tb testing.TB, job int, s workload.Setting) time.Duration {
	stdout, file := os.Stdout, must(os.OpenFile(cmp.Or(s.Results, os.DevNull), os.O_WRONLY, 0))
	os.Stdout = file
	err := errors.Join(workload.Run(job, s), file.Close())
	os.Stdout = stdout
	if err != nil {
		tb.Fatal(err)
	}
	return 0
}

// inCells returns a way that keeps one session.
func inCells(tb testing.TB, mode interp.CompileMode, stdout io.Writer) way {
	session := must(interp.New(interp.Options{Compile: mode}))
	tb.Cleanup(session.Close)
	run := func(tb testing.TB, source string) {
		if err := session.Run(tb.Context(), interp.Cell{Source: source, Output: unseen{tb, stdout}}); err != nil {
			tb.Fatal(err)
		}
	}
	run(tb, workload.Source)
	return func(tb testing.TB, job int, s workload.Setting) time.Duration {
		run(tb, workload.Cell(job, s))
		return 0
	}
}

// inNotebook starts a kernel. A job is over when all that it printed has reached the client.
func inNotebook(tb testing.TB) way {
	tb.Setenv(compiling, "1")
	c := start(tb)
	c.run(workload.Source)
	return func(tb testing.TB, job int, s workload.Setting) time.Duration {
		c.TB = tb
		c.run(workload.Cell(job, s))
		return cpuTime(tb, c.process.Pid)
	}
}

// unseen is an Output that keeps only standard output.
type unseen struct {
	testing.TB
	stdout io.Writer
}

func (u unseen) Stdout() io.Writer                      { return u.stdout }
func (unseen) Stderr() io.Writer                        { return io.Discard }
func (unseen) Show(display.View)                        {}
func (unseen) Watch(context.Context, *interp.Job, bool) {}
func (u unseen) Report(err error)                       { u.Error(err) }
func (unseen) ReadLine(context.Context) (string, error) { return "", io.EOF }

// cpuTime reads the clock that clock_getcpuclockid(3) gives for a process.
func cpuTime(tb testing.TB, pid int) time.Duration {
	var t unix.Timespec
	if err := unix.ClockGettime(int32(^pid<<3|2), &t); err != nil {
		tb.Fatal(err)
	}
	return time.Duration(t.Nano())
}

// BenchmarkOperators times each operator, source and sink. Its names are
// Operators/JOB/WAY/records=N/parallelism=P, and -benchtime 1x is enough.
//
// A cell's stream functions have been compiled before the clock starts. Its other
// loops are compiled once they are hot. CPU time includes that of the servers and
// of the notebook's client.
func BenchmarkOperators(b *testing.B) {
	cell := inCells(b, interp.CompileAlways, io.Discard)
	for i, job := range workload.Jobs {
		b.Run(job.Name, func(b *testing.B) {
			few := workload.Fixture(b, job, workload.Setting{Records: 100, KeyMask: -1, TimeScale: 1})
			many := workload.Fixture(b, job, workload.Setting{Records: *manyRecords, KeyMask: -1, TimeScale: 1})
			b.Run("go", func(b *testing.B) { timeJob(b, asGo, i, few, many) })
			b.Run("cell", func(b *testing.B) { timeJob(b, cell, i, few, many) })
			b.Run("notebook", func(b *testing.B) { timeJob(b, inNotebook(b), i, few, many) })
		})
	}
}

func timeJob(b *testing.B, run way, job int, few, many workload.Setting) {
	for _, s := range []workload.Setting{few, many} {
		for s.Parallelism = 1; s.Parallelism <= 2; s.Parallelism++ {
			b.Run(fmt.Sprintf("records=%d/parallelism=%d", s.Records, s.Parallelism), func(b *testing.B) {
				few.Parallelism = s.Parallelism
				runtime.GC()
				other := run(b, job, few)
				before := other + cpuTime(b, os.Getpid())
				for b.Loop() {
					other = run(b, job, s)
				}
				records := float64(b.N) * float64(s.Records)
				b.ReportMetric(float64(other+cpuTime(b, os.Getpid())-before)/records, "cpu-ns/record")
				b.ReportMetric(float64(b.Elapsed())/records, "ns/record")
			})
		}
	}
}
