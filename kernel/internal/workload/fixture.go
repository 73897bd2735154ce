// Package workload holds a short job for each operator, source and sink, for
// benchmarks to run in every way that Runnel can run a job.
//
// The jobs are in one file that imports only the engine and the standard
// library, so that a session can load the same text as a cell.
package workload

import (
	"bytes"
	"compress/gzip"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Source is the Go file that declares [Run].
//
//go:embed jobs.go
var Source string

// Cell returns the cell that runs a job in a session which has loaded [Source].
func Cell(job int, s Setting) string {
	return fmt.Sprintf("if err := Run(%d, %s); err != nil { panic(err) }", job, strings.TrimPrefix(fmt.Sprintf("%#v", s), "workload."))
}

// Fixture sets up the files and servers that a job needs, until tb ends.
// The servers run in this process. The caller sets the parallelism.
func Fixture(tb testing.TB, job Job, s Setting) Setting {
	s.Output = tb.TempDir()
	switch job.Needs {
	case "csv", "csv.gz", "jsonl":
		s.Input = filepath.Join(tb.TempDir(), "orders."+job.Needs)
		check(tb, os.WriteFile(s.Input, orderFile(tb, job.Needs, s), 0o666))
	case "sender":
		text := orderFile(tb, "csv", s)
		s.Port = serve(tb, func(conn net.Conn) { _, _ = conn.Write(text) }) // the job reports a broken connection
	case "receiver":
		s.Port = serve(tb, func(conn net.Conn) { receive(tb, conn, s.Results) })
	case "topic":
		s.Input, s.Broker = "orders", broker(tb, orderFile(tb, "jsonl", s))
	case "broker":
		s.Output, s.Broker = "orders", broker(tb, nil)
	}
	return s
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func orderFile(tb testing.TB, extension string, s Setting) []byte {
	text, layout := []byte("Customer,Time,Items,Price\n"), "%s,%d,%d,%v\n"
	if extension == "jsonl" {
		text, layout = nil, `{"Customer":"%s","Time":%d,"Items":%d,"Price":%v}`+"\n"
	}
	setting = s
	setting.Parallelism = 1
	for e := range produce {
		o := toOrder(e)
		text = fmt.Appendf(text, layout, o.Customer, o.Time, o.Items, o.Price)
	}
	if extension != "csv.gz" {
		return text
	}
	var packed bytes.Buffer
	w, err := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	check(tb, err)
	_, err = w.Write(text)
	check(tb, err)
	check(tb, w.Close())
	return packed.Bytes()
}

// receive appends all that arrives to the file at path, or drops it if path is empty.
func receive(tb testing.TB, conn net.Conn, path string) {
	if path == "" {
		_, _ = io.Copy(io.Discard, conn) // the job reports a broken connection
		return
	}
	text, _ := io.ReadAll(conn) // likewise
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err == nil {
		_, err = file.Write(text)
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		tb.Error(err)
	}
}

func serve(tb testing.TB, talk func(net.Conn)) (port int) {
	server, err := net.Listen("tcp", "127.0.0.1:0")
	check(tb, err)
	tb.Cleanup(func() { check(tb, server.Close()) })
	go func() {
		for conn, err := server.Accept(); err == nil; conn, err = server.Accept() {
			go func() {
				talk(conn)
				_ = conn.Close() // the job reports a broken connection
			}()
		}
	}()
	return server.Addr().(*net.TCPAddr).Port
}

// broker starts a Kafka broker whose topic "orders" holds the lines of text.
func broker(tb testing.TB, text []byte) (address string) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(2, "orders"))
	check(tb, err)
	tb.Cleanup(cluster.Close)
	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.DefaultProduceTopic("orders"), kgo.RecordPartitioner(kgo.RoundRobinPartitioner()))
	check(tb, err)
	defer client.Close()
	produced := kgo.AbortingFirstErrPromise(client)
	for line := range bytes.Lines(text) {
		client.Produce(tb.Context(), kgo.SliceRecord(line[:len(line)-1]), produced.Promise())
	}
	check(tb, client.Flush(tb.Context()))
	check(tb, produced.Err())
	return cluster.ListenAddrs()[0]
}
