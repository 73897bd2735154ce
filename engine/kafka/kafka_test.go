package kafka_test

import (
	"crypto/tls"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/goleak"

	"github.com/runnel-go/runnel/engine"
	"github.com/runnel-go/runnel/engine/kafka"
	"github.com/runnel-go/runnel/internal/expect"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func broker(t *testing.T, options ...kfake.Opt) (*kfake.Cluster, string) {
	cluster, err := kfake.NewCluster(append(options, kfake.NumBrokers(1), kfake.SeedTopics(3, "in", "out"))...)
	expect.NoError(t, err)
	t.Cleanup(cluster.Close)
	return cluster, cluster.ListenAddrs()[0]
}

type event struct{ N, At int64 }

// fill writes events from to to-1 to "in", each to partition N%3 at second N.
func fill(t *testing.T, address string, from, to int64) *kgo.Client {
	client, err := kgo.NewClient(kgo.SeedBrokers(address), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	expect.NoError(t, err)
	t.Cleanup(client.Close)
	var records []*kgo.Record
	for n := from; n < to; n++ {
		records = append(records, &kgo.Record{Topic: "in", Partition: int32(n % 3), Timestamp: time.Unix(n, 0), Value: fmt.Appendf(nil, `{"n":%d,"at":%d}`, n, n*1000)})
	}
	expect.NoError(t, client.ProduceSync(t.Context(), records...).FirstErr())
	return client
}

func read(address, topic string, options ...kafka.Option) (numbers []int64, err error) {
	events := engine.CreateLocalEnvironment().SetParallelism(2).FromSource(kafka.Source(address, topic, append(options, kafka.JSON(event{}), kafka.Bounded())...))
	err = events.Map(func(e event) int64 { return e.N }).Collect(&numbers)
	slices.Sort(numbers)
	return numbers, err
}

func holds(t *testing.T, address, topic string, want []int64, options ...kafka.Option) {
	t.Helper()
	got, err := read(address, topic, options...)
	expect.NoError(t, err)
	expect.Equal(t, fmt.Sprint(got), fmt.Sprint(want))
}

func upTo(n int64) (numbers []int64) {
	for i := range n {
		numbers = append(numbers, i)
	}
	return numbers
}

func TestStartsAndBounds(t *testing.T) {
	_, address := broker(t)
	client := fill(t, address, 0, 9)
	holds(t, address, "in", upTo(9))
	holds(t, address, "out", nil)
	holds(t, address, "in", nil, kafka.FromLatest())
	holds(t, address, "in", []int64{5, 6, 7, 8}, kafka.FromTime(time.Unix(5, 0)))
	holds(t, address, "in", []int64{2, 5, 6, 8}, kafka.FromOffsets(map[int]int64{0: 2, 1: 3}))
	var committed kadm.Offsets
	committed.AddOffset("in", 2, 2, -1)
	expect.NoError(t, kadm.NewClient(client).CommitAllOffsets(t.Context(), "group", committed))
	holds(t, address, "in", []int64{0, 1, 3, 4, 6, 7, 8}, kafka.FromGroup("group"))

	_, err := read(address, "nope")
	expect.Error(t, err, `there is no topic "nope"`)
	expect.NoError(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: "in", Value: []byte(`{"n":1}`)}).FirstErr())
	_, err = read(address, "in")
	expect.Error(t, err, `"in", partition 0, offset 3: At: the key is missing`)
}

func TestWatermarksArePerPartition(t *testing.T) {
	_, address := broker(t)
	fill(t, address, 0, 3000)
	for _, parallelism := range []int{1, 2, 5} { // 5 leaves subtasks without a partition
		results := engine.CreateLocalEnvironment().SetParallelism(parallelism).
			FromSource(kafka.Source(address, "in", kafka.JSON(event{}), kafka.Watermarks(engine.MonotonousTimestamps("At")))).
			WindowAll(engine.TumblingEventTimeWindows(100 * time.Second)).Aggregate(func(n *int, _ event) { *n++ }).CollectAsync()
		windows := 0
		for count := range results.All() {
			if expect.Equal(t, count, any(100)); windows == 28 {
				break
			}
			windows++
		}
		expect.Equal(t, windows, 28)
		results.Cancel()
		<-results.Job().Done()
	}
}

func TestAnIdlePartitionHoldsNothingBack(t *testing.T) {
	_, address := broker(t)
	fill(t, address, 0, 2)
	results := engine.CreateLocalEnvironment().
		FromSource(kafka.Source(address, "in", kafka.Watermarks(engine.MonotonousTimestamps("Time").WithIdleness(50*time.Millisecond)))).CollectAsync()
	go func() {
		for range results.All() {
		}
	}()
	expect.Eventually(t, "the watermark", func() bool { return results.Job().Stats().Watermark.Equal(time.UnixMilli(999)) })
	results.Cancel()
	<-results.Job().Done()
}

func TestTLSAndSASL(t *testing.T) {
	server := httptest.NewTLSServer(nil) // only for its certificate
	server.Close()
	authority := filepath.Join(t.TempDir(), "ca.pem")
	expect.NoError(t, os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	trust := kafka.TLSFiles(authority, "", "")
	for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
		_, address := broker(t, kfake.TLS(&tls.Config{Certificates: server.TLS.Certificates}), kfake.EnableSASL(), kfake.Superuser(mechanism, "user", "secret"))
		login, env := kafka.SASL(mechanism, "user", "secret"), engine.CreateLocalEnvironment()
		env.FromData(event{N: 7}).SinkTo(kafka.Sink(address, "out", trust, login))
		_, err := env.Execute()
		expect.NoError(t, err)
		holds(t, address, "out", []int64{7}, trust, login)
		if mechanism == "PLAIN" {
			_, err = read(address, "out", kafka.TLS(), login)
			expect.Error(t, err, "certificate")
			_, err = read(address, "out", trust, kafka.SASL(mechanism, "user", "wrong"), kafka.Timeout(time.Second))
			expect.Error(t, err, "Kafka at "+address)
		}
	}
}

// The job fails in its function, and then between a checkpoint and its commit.
func TestExactlyOnceThroughFailures(t *testing.T) {
	cluster, address := broker(t)
	const count = 1500
	fill(t, address, 0, count)
	dir := t.TempDir()
	run := func(parallelism int, failAfter int64) error {
		var seen atomic.Int64
		env := engine.CreateLocalEnvironment().SetParallelism(parallelism).EnableCheckpointing(20*time.Millisecond, dir)
		env.FromSource(kafka.Source(address, "in", kafka.JSON(event{}), kafka.Bounded())).Map(func(e event) (event, error) {
			if time.Sleep(time.Millisecond); seen.Add(1) == failAfter {
				return e, errors.New("crash")
			}
			return e, nil
		}).SinkTo(kafka.Sink(address, "out", kafka.Key(func(e event) string { return fmt.Sprint(e.N) })))
		_, err := env.Execute("copy")
		return err
	}
	expect.Error(t, run(1, 300), "crash")
	var refusing atomic.Bool
	refusing.Store(true)
	cluster.ControlKey(kmsg.EndTxn.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		response := request.ResponseKind().(*kmsg.EndTxnResponse)
		response.ErrorCode = kerr.TransactionalIDAuthorizationFailed.Code
		return response, nil, refusing.Load()
	})
	expect.Error(t, run(3, 0), "cannot be committed")
	refusing.Store(false)
	expect.NoError(t, run(2, 0))
	holds(t, address, "out", upTo(count))
}

func TestAVanishedBrokerFailsTheJobAndLosesNothing(t *testing.T) {
	data, checkpoints := t.TempDir(), t.TempDir()
	cluster, address := broker(t, kfake.DataDir(data))
	fill(t, address, 0, 30).Close()
	patience := kafka.Timeout(2 * time.Second)
	start := func() *engine.JobClient {
		env := engine.CreateLocalEnvironment().EnableCheckpointing(20*time.Millisecond, checkpoints)
		env.FromSource(kafka.Source(address, "in", patience)).SinkTo(kafka.Sink(address, "out", patience))
		job, err := env.ExecuteAsync("copy")
		expect.NoError(t, err)
		return job
	}
	copied := func(n int) func() bool {
		return func() bool { got, _ := read(address, "out"); return len(got) >= n }
	}
	job := start()
	expect.Eventually(t, "the copies", copied(30))
	cluster.Close()
	_, err := job.JobExecutionResult()
	expect.Error(t, err, "cannot reach Kafka at "+address)

	env := engine.CreateLocalEnvironment()
	env.FromData("x").SinkTo(kafka.Sink(address, "out", kafka.Timeout(200*time.Millisecond)))
	_, err = env.Execute()
	expect.Error(t, err, "cannot reach Kafka at "+address)

	_, address = broker(t, kfake.DataDir(data))
	fill(t, address, 30, 60)
	job = start()
	expect.Eventually(t, "the copies", copied(60))
	job.Cancel()
	<-job.Done()
	holds(t, address, "out", upTo(60))
}

func TestEngineDoesNotLinkKafka(t *testing.T) {
	for path, want := range map[string]bool{"..": false, ".": true} {
		dependencies, err := exec.Command("go", "list", "-deps", path).Output()
		expect.NoError(t, err)
		expect.Equal(t, strings.Contains(string(dependencies), "franz-go"), want)
	}
}
