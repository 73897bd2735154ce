package engine_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/runnel-go/runnel/engine"
)

func writeFile(t *testing.T, dir, name, content string) {
	must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
}

func TestTextSplitsCoverEachLineOnce(t *testing.T) {
	for seed := range uint64(60) {
		r, dir, want := rand.New(rand.NewPCG(seed, 2)), t.TempDir(), []string{}
		for file := range 1 + r.IntN(3) {
			text := []string{"", "\ufeff"}[r.IntN(2)]
			for i := range r.IntN([]int{4, 900}[r.IntN(2)]) {
				line := strings.Repeat(fmt.Sprint(i), []int{0, 1, 3, 3, 3, 2000}[r.IntN(6)])
				end := []string{"\n", "\r\n", "\r"}[r.IntN(3)]
				if line == "" && strings.HasSuffix(text, "\r") {
					end = "\r\n"
				}
				text, want = text+line+end, append(want, line)
			}
			if r.IntN(2) == 0 {
				text, want = text+"last", append(want, "last")
			}
			writeFile(t, dir, fmt.Sprint(file, ".txt"), text)
		}
		equal(t, collect[string](t, local().ReadTextFile(dir)), want)
		equal(t, sorted(collect[string](t, local().SetParallelism(2+r.IntN(12)).ReadTextFile(dir))), sorted(want))
	}
}

func TestTextFilesByGlobAndTheirErrors(t *testing.T) {
	env, dir := local(), t.TempDir()
	for _, name := range []string{"a.log", "b.txt", ".c.log", "d[1].txt"} {
		writeFile(t, dir, name, name)
	}
	must(t, os.Symlink(dir, filepath.Join(dir, "loop")))
	read := func(name string) *engine.DataStream { return env.ReadTextFile(filepath.Join(dir, name)) }
	equal(t, collect[string](t, read("*.log")), []string{"a.log"})
	equal(t, collect[string](t, read(".*.log")), []string{".c.log"})
	equal(t, collect[string](t, read("d[1].txt")), []string{"d[1].txt"})
	equal(t, collect[string](t, read("")), []string{"a.log", "b.txt", "d[1].txt"})
	failsWith(t, read("nope").Collect(new([]string)), "ReadTextFile: sources_test.go:", "cannot read "+filepath.Join(dir, "nope")+": no such file")
	failsWith(t, read("*.csv").CollectAsync().Err(), "no file matches")

	writeFile(t, dir, "long", "first\n"+strings.Repeat("x", 16<<20)+"\r\n"+strings.Repeat("y", 17<<20))
	results := read("long").Map(func(line string) int { return len(line) }).CollectAsync()
	equal(t, slices.Collect(results.All())[:2], []any{5, 16 << 20})
	failsWith(t, results.Err(), "long, line 3", "limit of 16 MiB")
}

func TestSocket(t *testing.T) {
	server, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	lines := local().SocketTextStream("127.0.0.1", server.Addr().(*net.TCPAddr).Port)

	results, next := live(t, lines)
	conn, err := server.Accept()
	must(t, err)
	fmt.Fprint(conn, "one\r\ntw")
	equal(t, next(), any("one"))
	fmt.Fprint(conn, "o")
	must(t, conn.Close())
	equal(t, next(), any("two"))
	<-results.Job().Done()
	equal(t, results.Job().Status(), engine.JobFinished)

	results = lines.CollectAsync()
	conn, err = server.Accept()
	must(t, err)
	results.Cancel()
	if _, err := conn.Read(make([]byte, 1)); err == nil {
		t.Error("the connection outlived the job")
	}
	must(t, conn.Close())

	must(t, server.Close())
	_, err = lines.CollectAsync().Job().JobExecutionResult()
	failsWith(t, err, "SocketTextStream: sources_test.go:", "cannot connect to "+server.Addr().String()+": connection refused")
}

func TestSourceFunctions(t *testing.T) {
	env := local()
	equal(t, collect[int](t, env.FromCollection(slices.Values([]int{1, 2, 3}))), []int{1, 2, 3})
	equal(t, collect[int](t, env.FromCollection([]int(nil))), []int{})
	equal(t, collect[struct{}](t, env.FromCollection([2]struct{}{}).KeyBy(func(v struct{}) struct{} { return v }).Reduce(func(a, _ struct{}) struct{} { return a })), make([]struct{}, 2))

	reused := collect[[]int](t, env.AddSource(func(emit func([]int)) {
		buffer := []int{0}
		for ; buffer[0] < 10_000; buffer[0]++ {
			emit(buffer)
		}
	}))
	for i, record := range reused {
		equal(t, record, []int{i})
	}
	equal(t, len(reused), 10_000)

	for cause, fail := range map[string]func() error{"broke": func() error { return errors.New("broke") }, "panic": func() error { panic(1) }} {
		results := env.AddSource(func(emit func(int)) error {
			emit(1)
			emit(2)
			return fail()
		}).CollectAsync()
		equal(t, slices.Collect(results.All()), []any{1, 2})
		failsWith(t, results.Err(), "AddSource: sources_test.go:", cause)
	}

	// A source that returns because it was cancelled has not ended its input.
	results := env.AddSource(func(ctx engine.Context, emit func(int)) {
		emit(1)
		<-ctx.Done()
	}).FullWindowPartition().Reduce(func(a, _ int) int { return a }).CollectAsync()
	eventually(t, "the record", func() bool { return results.Job().Stats().Read == 1 })
	results.Cancel()
	equal(t, len(slices.Collect(results.All())), 0)
}
