package engine_test

import (
	"flag"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/runnel-go/runnel/engine"
)

var stateDirectory = flag.String("statedir", "", "where BenchmarkStateMemory keeps the savepoint that it restores")

// BenchmarkStateMemory reports the peak memory of the process for a job with 1 GB
// of keyed state. Run each sub-benchmark in its own process, in their order.
func BenchmarkStateMemory(b *testing.B) {
	if *stateDirectory == "" {
		b.Skip("it needs -statedir, 3 GB of disk and a process for each sub-benchmark")
	}
	const keyCount, valueSize = 4_000_000, 240
	type account struct {
		Count   int64
		Payload []byte
	}
	run := func(b *testing.B, env *engine.Environment, isSaved bool) {
		reached, source := make(chan struct{}), &ticker{limit: keyCount, ends: !isSaved}
		env.AddSource(source).KeyBy("Value").Process(func(a *account, e event, _ func(int)) {
			*a = account{a.Count + 1, make([]byte, valueSize)}
			if e.Value == keyCount {
				close(reached)
			}
		}).AddSink(func(int) {})
		job, err := env.ExecuteAsync()
		must(b, err)
		if isSaved {
			<-reached
			_, err = job.StopWithSavepoint(*stateDirectory)
		} else {
			_, err = job.JobExecutionResult()
		}
		must(b, err)
		var usage syscall.Rusage
		must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		b.ReportMetric(float64(usage.Maxrss)/1024, "peak-MiB")
	}
	b.Run("none", func(b *testing.B) { run(b, local(), false) })
	b.Run("checkpoints", func(b *testing.B) { run(b, local().EnableCheckpointing(time.Second, b.TempDir()), true) })
	b.Run("restore", func(b *testing.B) {
		paths, err := filepath.Glob(filepath.Join(*stateDirectory, "savepoint-*"))
		must(b, err)
		info, err := os.Stat(paths[0])
		must(b, err)
		run(b, local().RestoreFromSavepoint(paths[0]), false)
		b.ReportMetric(float64(info.Size())/(1<<20), "file-MiB")
	})
}
