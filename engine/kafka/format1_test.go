package kafka_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/runnel-go/runnel/engine"
	"github.com/runnel-go/runnel/engine/kafka"
	"github.com/runnel-go/runnel/internal/expect"
)

// A history holds records in keyed state, with a pointer into the same value.
type history struct {
	First   kafka.Record
	Count   int64
	Pointer *int64
	Later   []kafka.Record
}

// A previousOffset holds a record in the field of a rich function.
type previousOffset struct{ Previous kafka.Record }

func (p *previousOffset) Map(r kafka.Record) kafka.Record {
	r.Key, p.Previous = fmt.Sprint("after ", p.Previous.Value), r
	return r
}

// startHistoryJob is the job that wrote testdata/savepoint-format-1, with checkpoints, after the first three events.
func startHistoryJob(env *engine.Environment, address string) (*engine.JobClient, error) {
	env.FromSource(kafka.Source(address, "in")).Map(&previousOffset{}).KeyBy("Topic").
		Process(func(_ engine.Context, h *history, r kafka.Record, emit func(string)) {
			if h.Pointer == nil {
				h.First, h.Pointer = r, &h.Count
			} else {
				h.Later = append(h.Later, r)
			}
			*h.Pointer++
			emit(fmt.Sprint(h.Count, " ", h.First.Value, " ", len(h.Later), " ", r.Key))
		}).SinkTo(kafka.Sink(address, "out"))
	return env.ExecuteAsync("history")
}

func produceValues(t *testing.T, address string, values ...string) {
	client := fill(t, address, 0, 0)
	for _, value := range values {
		expect.NoError(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: "in", Value: []byte(value)}).FirstErr())
	}
}

func TestFormat1SavepointRestoresOnABrokerThatHasForgottenItsIDs(t *testing.T) {
	t.Parallel()
	_, address := broker(t)
	produceValues(t, address, "a", "b", "c", "d")
	env := engine.CreateLocalEnvironment().EnableCheckpointing(10*time.Millisecond, t.TempDir()).RestoreFromSavepoint("testdata/savepoint-format-1")
	job, err := startHistoryJob(env, address)
	expect.NoError(t, err)
	defer job.Cancel()
	expect.Eventually(t, "the fourth record", func() bool { return job.Stats().Read > 0 || job.Err() != nil })
	expect.NoError(t, job.Err())
	expect.Equal(t, string(readRaw(t, address, "out", 1)[0].Value), "4 a 3 after c")
}
