package kafka_test

import (
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/runnel-go/runnel/engine"
	"github.com/runnel-go/runnel/engine/kafka"
	"github.com/runnel-go/runnel/internal/expect"
)

// startWriter starts a job that writes what it receives to "out".
func startWriter(t *testing.T, env *engine.Environment, address string, options ...kafka.Option) (*engine.JobClient, chan<- event) {
	t.Helper()
	events := make(chan event, 100)
	env.FromCollection(events, engine.Endless()).SinkTo(kafka.Sink(address, "out", options...))
	job, err := env.ExecuteAsync("writer")
	expect.NoError(t, err)
	t.Cleanup(job.Cancel)
	return job, events
}

func waitForCount(t *testing.T, job *engine.JobClient, address string, count int) {
	t.Helper()
	expect.Eventually(t, "committed records", func() bool {
		numbers, _ := read(address, "out")
		return len(numbers) >= count || job.Err() != nil
	})
	expect.NoError(t, job.Err())
}

func listTransactions(t *testing.T, address string, states ...string) kadm.ListedTransactions {
	t.Helper()
	listed, err := kadm.NewClient(fill(t, address, 0, 0)).ListTransactions(t.Context(), nil, states)
	expect.NoError(t, err)
	return listed
}

func readRaw(t *testing.T, address, topic string, count int) (records []*kgo.Record) {
	t.Helper()
	client, err := kgo.NewClient(kgo.SeedBrokers(address), kgo.ConsumeTopics(topic))
	expect.NoError(t, err)
	defer client.Close()
	for len(records) < count {
		fetches := client.PollFetches(t.Context())
		expect.NoError(t, fetches.Err())
		records = append(records, fetches.Records()...)
	}
	return records
}

func TestNoTransactionWithoutCheckpoints(t *testing.T) {
	t.Parallel()
	_, address := broker(t)
	env := engine.CreateLocalEnvironment().SetRestartStrategy(engine.FixedDelayRestart(1, time.Second))
	job, events := startWriter(t, env, address)
	events <- event{N: 0}
	waitForCount(t, job, address, 1)
	path, err := job.StopWithSavepoint(t.TempDir())
	expect.NoError(t, err)
	job, events = startWriter(t, engine.CreateLocalEnvironment().RestoreFromSavepoint(path), address)
	events <- event{N: 1}
	waitForCount(t, job, address, 2)
	expect.Equal(t, len(listTransactions(t, address)), 0)
}

// Renaming the directory of a running job gives the second one the same path, as in another container.
func TestJobsWithOneCheckpointPathKeepTheirTransactions(t *testing.T) {
	t.Parallel()
	_, address := broker(t)
	dir := filepath.Join(t.TempDir(), "checkpoints")
	first, firstEvents := startWriter(t, engine.CreateLocalEnvironment().EnableCheckpointing(time.Hour, dir), address)
	firstEvents <- event{N: 0}
	expect.Eventually(t, "an open transaction", func() bool { return len(listTransactions(t, address, "Ongoing")) == 1 })
	expect.NoError(t, os.Rename(dir, dir+".first"))
	second, secondEvents := startWriter(t, engine.CreateLocalEnvironment().EnableCheckpointing(time.Hour, dir), address)
	secondEvents <- event{N: 1}
	expect.Eventually(t, "two open transactions", func() bool { return len(listTransactions(t, address, "Ongoing")) == 2 })
	for _, job := range []*engine.JobClient{second, first} {
		_, err := job.StopWithSavepoint(t.TempDir())
		expect.NoError(t, err)
	}
	holds(t, address, "out", upTo(2))
}

func TestCheckpointsComeBeforeTheTransactionTimeout(t *testing.T) {
	t.Parallel()
	_, address := broker(t)
	env := engine.CreateLocalEnvironment().EnableCheckpointing(15*time.Minute, t.TempDir())
	job, events := startWriter(t, env, address, kafka.ClientOptions(kgo.TransactionTimeout(9*time.Second)))
	events <- event{N: 0}
	waitForCount(t, job, address, 1)
}

func TestTransactionalIDsAreReusedAndOldSavepointsRestore(t *testing.T) {
	t.Parallel()
	cluster, address := broker(t)
	job, events := startWriter(t, engine.CreateLocalEnvironment().EnableCheckpointing(time.Hour, t.TempDir()), address)
	var paths []string
	for n := range int64(10) {
		events <- event{N: n}
		expect.Eventually(t, "the record", func() bool { return job.Stats().Read > n })
		path, err := job.TriggerSavepoint(t.TempDir())
		expect.NoError(t, err)
		paths = append(paths, path)
	}
	waitForCount(t, job, address, 10)
	job.Cancel()
	if count := len(listTransactions(t, address)); count > 3 {
		t.Errorf("%d transactional IDs for 10 checkpoints, expected at most 3", count)
	}
	restore := func(address, path string, count int) {
		t.Helper()
		job, events := startWriter(t, engine.CreateLocalEnvironment().RestoreFromSavepoint(path), address)
		events <- event{N: int64(count - 1)}
		waitForCount(t, job, address, count)
		job.Cancel()
	}
	restore(address, paths[0], 11) // its ID has been reused

	isExpired := new(atomic.Bool)
	isExpired.Store(true)
	rejectCommits(cluster, isExpired, kerr.InvalidProducerIDMapping)
	restore(address, paths[9], 12)
	holds(t, address, "out", upTo(12))

	_, emptyAddress := broker(t) // the records have expired too
	restore(emptyAddress, paths[9], 1)
}

func rejectCommits(cluster *kfake.Cluster, isEnabled *atomic.Bool, reason *kerr.Error) {
	cluster.ControlKey(kmsg.EndTxn.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		response := request.ResponseKind().(*kmsg.EndTxnResponse)
		response.ErrorCode = reason.Code
		return response, nil, isEnabled.Load()
	})
}

func TestCheckpointWhoseTransactionWasAbortedIsRefused(t *testing.T) {
	t.Parallel()
	cluster, address := broker(t)
	dir, isRejecting := t.TempDir(), new(atomic.Bool)
	isRejecting.Store(true)
	rejectCommits(cluster, isRejecting, kerr.TransactionalIDAuthorizationFailed)
	job, events := startWriter(t, engine.CreateLocalEnvironment().EnableCheckpointing(10*time.Millisecond, dir), address)
	events <- event{N: 0}
	_, err := job.JobExecutionResult()
	expect.Error(t, err, "cannot be committed")
	isRejecting.Store(false)
	for id := range listTransactions(t, address, "Ongoing") {
		client, err := kgo.NewClient(kgo.SeedBrokers(address), kgo.TransactionalID(id))
		expect.NoError(t, err)
		_, _, err = client.ProducerID(t.Context()) // it aborts the transaction, as a timeout would
		client.Close()
		expect.NoError(t, err)
	}
	job, _ = startWriter(t, engine.CreateLocalEnvironment().EnableCheckpointing(10*time.Millisecond, dir), address)
	_, err = job.JobExecutionResult()
	expect.Error(t, err, "cannot be committed")

	_, emptyAddress := broker(t)
	job, _ = startWriter(t, engine.CreateLocalEnvironment().EnableCheckpointing(10*time.Millisecond, dir), emptyAddress)
	_, err = job.JobExecutionResult()
	expect.Error(t, err, "may not have been committed")
}

func describeRaw(records []*kgo.Record) (text string) {
	for _, r := range records {
		text += fmt.Sprintf("%#v %#v %#v\n", r.Key, r.Value, r.Headers)
	}
	return text
}

func TestNullsAndRepeatedHeadersSurviveACopy(t *testing.T) {
	t.Parallel()
	cluster, address := broker(t)
	headers := []kgo.RecordHeader{{Key: "z", Value: []byte("1")}, {Key: "a"}, {Key: "z", Value: []byte("2")}, {Key: "e", Value: []byte{}}}
	originals := []*kgo.Record{{Topic: "in", Key: []byte("k"), Headers: headers}, {Topic: "in", Key: []byte{}, Value: []byte{}}}
	expect.NoError(t, fill(t, address, 0, 0).ProduceSync(t.Context(), originals...).FirstErr())
	copyTo := func(topic string, change func(kafka.Record) kafka.Record) []*kgo.Record {
		expect.NoError(t, cluster.CreateTopic(topic, 1, nil))
		env := engine.CreateLocalEnvironment()
		env.FromSource(kafka.Source(address, "in", kafka.Bounded())).Map(change).SinkTo(kafka.Sink(address, topic))
		_, err := env.Execute()
		expect.NoError(t, err)
		return readRaw(t, address, topic, 2)
	}
	expect.Equal(t, describeRaw(copyTo("copies", func(r kafka.Record) kafka.Record { return r })), describeRaw(originals))

	edited := copyTo("edits", func(r kafka.Record) kafka.Record {
		if r.NullValue {
			delete(r.Headers, "e")
			r.Value, r.Headers["z"] = "set", "3"
		}
		return r
	})
	expected := &kgo.Record{Key: []byte("k"), Value: []byte("set"), Headers: []kgo.RecordHeader{{Key: "a"}, {Key: "z", Value: []byte("3")}}}
	expect.Equal(t, describeRaw(edited[:1]), describeRaw([]*kgo.Record{expected}))
}

func TestNullValueIsANilPointer(t *testing.T) {
	t.Parallel()
	_, address := broker(t)
	expect.NoError(t, fill(t, address, 0, 0).ProduceSync(t.Context(), &kgo.Record{Topic: "in"}).FirstErr())
	_, err := read(address, "in")
	expect.Error(t, err, "offset 0: the value is null")
	env := engine.CreateLocalEnvironment()
	env.FromSource(kafka.Source(address, "in", kafka.JSON(&event{}), kafka.Bounded())).SinkTo(kafka.Sink(address, "out"))
	_, err = env.Execute()
	expect.NoError(t, err)
	expect.Equal(t, readRaw(t, address, "out", 1)[0].Value == nil, true)
}

func TestRecreatedTopicIsRefused(t *testing.T) {
	t.Parallel()
	cluster, address := broker(t)
	fill(t, address, 0, 6)
	dir := t.TempDir()
	start := func() *engine.JobClient {
		env := engine.CreateLocalEnvironment().EnableCheckpointing(10*time.Millisecond, dir)
		env.FromSource(kafka.Source(address, "in", kafka.JSON(event{}))).AddSink(func(e event) error {
			if e.N >= 300 {
				return errors.New("a record of the new topic was read")
			}
			return nil
		})
		job, err := env.ExecuteAsync("reader")
		expect.NoError(t, err)
		t.Cleanup(job.Cancel)
		return job
	}
	running := start()
	expect.Eventually(t, "the records and a checkpoint", func() bool { return running.Stats().Read == 6 && running.Stats().Checkpoints > 0 })
	expect.NoError(t, cluster.DeleteTopic("in"))
	expect.NoError(t, cluster.CreateTopic("in", 3, nil))
	fill(t, address, 300, 330)
	_, err := running.JobExecutionResult()
	if err == nil || !strings.Contains(err.Error(), "has been recreated") && !strings.Contains(err.Error(), "there is no topic") {
		t.Errorf("the running job ended with %v, expected it to notice the recreation", err)
	}
	_, err = start().JobExecutionResult()
	expect.Error(t, err, `the topic "in" has been recreated`)
}

func TestBoundedEndsOnACompactedTopic(t *testing.T) {
	t.Parallel()
	cluster, address := broker(t)
	expect.NoError(t, cluster.CreateTopic("compacted", 1, map[string]string{"cleanup.policy": "compact", "delete.retention.ms": "0"}))
	client := fill(t, address, 0, 0)
	for _, r := range []*kgo.Record{{Key: []byte("a"), Value: []byte(`{"n":0,"at":0}`)}, {Key: []byte("b"), Value: []byte(`{"n":1,"at":0}`)}} {
		r.Topic = "compacted"
		expect.NoError(t, client.ProduceSync(t.Context(), r).FirstErr())
	}
	// Compaction leaves the header of a producer's last batch when it removes all its records.
	cluster.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		return answerWithEmptyBatch(request.(*kmsg.FetchRequest))
	})
	cluster.ControlKey(kmsg.ListOffsets.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		topic, response := request.(*kmsg.ListOffsetsRequest).Topics[0], request.ResponseKind().(*kmsg.ListOffsetsResponse)
		response.Topics = []kmsg.ListOffsetsResponseTopic{{Topic: topic.Topic, Partitions: []kmsg.ListOffsetsResponseTopicPartition{{Offset: 5}}}}
		return response, nil, topic.Partitions[0].Timestamp == -1
	})
	holds(t, address, "compacted", upTo(2))
}

// answerWithEmptyBatch serves the offsets from 2 to 4, and leaves earlier ones to the broker.
func answerWithEmptyBatch(request *kmsg.FetchRequest) (kmsg.Response, error, bool) {
	if len(request.Topics) == 0 || request.Topics[0].Partitions[0].FetchOffset < 2 {
		return nil, nil, false
	}
	partition := kmsg.NewFetchResponseTopicPartition()
	partition.HighWatermark, partition.LastStableOffset = 5, 5
	if request.Topics[0].Partitions[0].FetchOffset < 5 {
		const lengthEnd, checksumEnd = 12, 21
		batch := kmsg.RecordBatch{FirstOffset: 2, LastOffsetDelta: 2, Magic: 2}
		encoded := batch.AppendTo(nil)
		batch.Length, batch.CRC = int32(len(encoded)-lengthEnd), int32(crc32.Checksum(encoded[checksumEnd:], crc32.MakeTable(crc32.Castagnoli)))
		partition.RecordBatches = batch.AppendTo(nil)
	} else {
		time.Sleep(10 * time.Millisecond) // a broker would wait for new records
	}
	response := request.ResponseKind().(*kmsg.FetchResponse)
	response.Topics = []kmsg.FetchResponseTopic{{Topic: request.Topics[0].Topic, TopicID: request.Topics[0].TopicID, Partitions: []kmsg.FetchResponseTopicPartition{partition}}}
	return response, nil, true
}

func TestWindowResultsAreNotStampedInTheFuture(t *testing.T) {
	t.Parallel()
	_, address := broker(t)
	env := engine.CreateLocalEnvironment()
	events := env.FromData(event{1, time.Now().UnixMilli()}).AssignTimestampsAndWatermarks(engine.MonotonousTimestamps("At"))
	events.CountWindowAll(1).Sum("N").SinkTo(kafka.Sink(address, "out"))
	events.WindowAll(engine.TumblingEventTimeWindows(1000 * time.Hour)).Sum("N").SinkTo(kafka.Sink(address, "out"))
	events.WindowAll(engine.EventTimeSessionWindows(30 * time.Minute)).Sum("N").SinkTo(kafka.Sink(address, "out"))
	start := time.Now().Truncate(time.Millisecond)
	_, err := env.Execute()
	expect.NoError(t, err)
	for _, r := range readRaw(t, address, "out", 3) {
		if r.Timestamp.Before(start) || r.Timestamp.After(time.Now()) {
			t.Errorf("a result has the timestamp %v, expected the time of writing", r.Timestamp)
		}
	}
}
