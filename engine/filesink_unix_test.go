//go:build unix

package engine_test

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/runnel-go/runnel/engine"
)

// A limit on the size of files stands in for a full disk.
func TestAFailedWriteLosesNothing(t *testing.T) {
	out, checkpoints := t.TempDir(), t.TempDir()
	line := func(n int64) string {
		if n == 200 {
			return fmt.Sprintf("%065536d%0999999d%0999999d", n, 0, 0)
		}
		return fmt.Sprint(n)
	}
	run := func() error {
		env := local().EnableCheckpointing(time.Millisecond, checkpoints)
		env.FromSequence(0, 299).Map(func(n int64) string { time.Sleep(200 * time.Microsecond); return line(n) }).SinkTo(engine.FileSink(out))
		_, err := env.Execute("fill")
		return err
	}
	var usual syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual))
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 2_000_000, Max: usual.Max}))
	err := run()
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &usual))
	failsWith(t, err, "cannot write to "+out+": file too large")

	must(t, run())
	var want []string
	for n := range int64(300) {
		want = append(want, line(n))
	}
	equal(t, collect[string](t, local().ReadTextFile(out)), want)
}
