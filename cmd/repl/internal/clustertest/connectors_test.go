//go:build cluster

package clustertest

import (
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
)

func (s *session) published(dir string) (all []string) {
	for _, part := range s.glob(dir + "/part-*") {
		text, err := os.ReadFile(part)
		must(s, err)
		all = append(all, lines(string(text))...)
	}
	return all
}

func numbers(n int) (all []string) {
	for i := range n {
		all = append(all, fmt.Sprint(i))
	}
	return all
}

func TestFilesExactlyOnce(t *testing.T) {
	s := newSession(t)
	rows := "Page,Time\nhome," + strings.Join(numbers(200_000), "\nhome,") + "\n"
	must(t, os.WriteFile(filepath.Join(s.process.Dir, "in.csv"), []byte(rows), 0o600))
	s.run("%s", crawling+`start := func(parallelism int) *engine.JobClient {
	env.SetParallelism(parallelism).EnableCheckpointing(200*time.Millisecond, "checkpoints")
	type Row struct {
		Page string
		Time int64
	}
	env.ReadCSV("in.csv", Row{}).Map(func(r Row) int64 { return crawl(r.Time) }).Rebalance().SinkTo(engine.FileSink("out"))
	job, err := env.ExecuteAsync("copy")
	if err != nil {
		panic(err)
	}
	return job
}
job := start(2)`)
	s.checkpoints("job")
	kill(t, filepath.Join(s.process.Dir, "worker.pid"))
	s.until("job.Stats().Restarts == 1")
	s.checkpoints("job")
	s.run("job.Cancel()")
	if n := len(s.published("out")); n == 0 || n == 200_000 {
		t.Fatalf("%d lines have been published midway", n)
	}
	s.hurry()
	contains(t, s.run("job = start(3); <-job.Done(); fmt.Println(job.Status(), job.Err())"), "FINISHED <nil>")
	contains(t, s.errors(), "resuming from file:")
	same(t, s.published("out"), numbers(200_000))
}

func TestCancelledJobKeepsItsOutput(t *testing.T) {
	s := newSession(t)
	s.run("%s", `_ = env.AddSource(func(ctx engine.Context, emit func(int)) error {
	for i := range 100 {
		emit(i)
	}
	<-ctx.Done()
	return nil
}).SinkTo(engine.FileSink("out"))
job, _ := env.ExecuteAsync()`)
	s.until("job.Stats().Read == 100")
	s.run(":cancel")
	same(t, s.published("out"), numbers(100))
}

// serve returns the port of a server for one connection.
func serve(t *testing.T, talk func(net.Conn)) int {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { must(t, listener.Close()) })
	go func() {
		if conn, err := listener.Accept(); err == nil {
			talk(conn)
			_ = conn.Close() // the test sees what matters
		}
	}()
	return listener.Addr().(*net.TCPAddr).Port
}

func TestSockets(t *testing.T) {
	s, heard := newSession(t), make(chan []byte, 1)
	in := serve(t, func(conn net.Conn) { fmt.Fprint(conn, "one\ntwo\n") })
	out := serve(t, func(conn net.Conn) { text, _ := io.ReadAll(conn); heard <- text })
	contains(t, s.run(`_ = env.SetParallelism(2).SocketTextStream("127.0.0.1", %d).Map(strings.ToUpper).WriteToSocket("127.0.0.1", %d)
result, err := env.Execute(); fmt.Println(result.Stats().Read, err)`, in, out), "2 <nil>")
	same(t, lines(string(<-heard)), []string{"ONE", "TWO"})
}

func TestKafkaExactlyOnce(t *testing.T) {
	brokers, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(3, "in", "out"))
	must(t, err)
	t.Cleanup(brokers.Close)
	s := newSession(t)
	s.run("brokers := %q\n%s", brokers.ListenAddrs()[0], crawling+`type Number struct{ N int64 }
_ = env.SetParallelism(2).FromSequence(0, 59_999).Map(func(n int64) Number { return Number{n} }).SinkTo(kafka.Sink(brokers, "in"))
if _, err := env.Execute(); err != nil { panic(err) }
_ = env.EnableCheckpointing(200*time.Millisecond, "checkpoints").FromSource(kafka.Source(brokers, "in", kafka.JSON(Number{}), kafka.Bounded())).
	Map(func(v Number) string { return fmt.Sprint(crawl(v.N)) }).Rebalance().SinkTo(kafka.Sink(brokers, "out"))
job, _ := env.ExecuteAsync("copy")`)
	s.checkpoints("job")
	kill(t, filepath.Join(s.process.Dir, "worker.pid"))
	s.until("job.Stats().Restarts == 1")
	s.hurry()
	contains(t, s.run("<-job.Done(); fmt.Println(job.Status(), job.Err())"), "FINISHED <nil>")
	same(t, lines(s.run(`copies := env.FromSource(kafka.Source(brokers, "out", kafka.Bounded(), kafka.Decode(func(r kafka.Record) string { return r.Value })))
for value := range copies.CollectAsync().All() { fmt.Println(value) }`)), numbers(60_000))
}
