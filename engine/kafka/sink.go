package kafka

import (
	"bytes"
	"context"
	"fmt"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/format"
	"github.com/runnel-go/runnel/engine/internal/sink"
	"github.com/runnel-go/runnel/engine/internal/udf"
)

type topicSink struct {
	connection
	Topic      string
	Elem       reflect.Type
	Key, Value *udf.Func
	Prefix     string

	TransactionTimeout time.Duration
}

// The writer waits for the brokers' answers after so many records, bytes or milliseconds.
const (
	flushRecords = 8192
	flushBytes   = 16 << 20
	flushMillis  = 1000
)

type writer struct {
	topicSink
	line       []byte
	sub        *flow.Subtask
	key, value *sink.Serializer
	json       *format.Encoder

	lineage, idPrefix string // as in [sinkState]; empty without checkpoints
	committed         []committedID

	mu       sync.Mutex // guards the transactions against the cleanup of an abandoned task
	open     *transaction
	prepared []*transaction

	records, bytes int   // since the last flush
	since          int64 // the first of them
	refused        atomic.Pointer[error]
}

func (k topicSink) New(s *flow.Subtask) flow.Operator {
	w := &writer{topicSink: k, sub: s, key: sink.NewSerializer(s, k.Key), value: sink.NewSerializer(s, k.Value)}
	w.json, _ = format.JSONOutput{}.NewEncoder(k.Elem) // it was checked, if it is needed
	s.OnEnd(w.close)
	return w
}

func (w *writer) check(err error) {
	if w.sub.Thread.Check(); err != nil {
		w.sub.Fail(err)
	}
}

// lastWords is how long a job that has been stopped may still talk to the brokers.
const lastWords = 2 * time.Second

func (w *writer) ask(try func(ctx context.Context) error) error {
	ctx := w.sub.Job().Context
	if ctx.Err() != nil {
		var cancel func()
		ctx, cancel = context.WithTimeout(context.Background(), lastWords)
		defer cancel()
	}
	return w.patiently(ctx, try)
}

func (w *writer) begin() (err error) {
	t := new(transaction)
	options := []kgo.Opt{kgo.DefaultProduceTopic(w.Topic), kgo.MaxBufferedRecords(2 * flushRecords), kgo.MetadataMinAge(250 * time.Millisecond)}
	if w.idPrefix != "" {
		t.ID, t.Subtask = w.chooseID(), w.sub.Index
		options = append(options, kgo.TransactionalID(t.ID), kgo.TransactionTimeout(w.TransactionTimeout))
	}
	if t.client, err = w.client(options...); err != nil {
		return err
	}
	w.mu.Lock()
	w.open = t
	w.mu.Unlock()
	if err := w.sub.Job().Context.Err(); err != nil { // close may have come and gone
		t.client.Close()
		return err
	}
	err = w.ask(func(ctx context.Context) (err error) {
		t.Producer, t.Epoch, err = t.client.ProducerID(ctx)
		return err
	})
	if err != nil || t.ID == "" {
		return err
	}
	return t.client.BeginTransaction()
}

func (w *writer) Process(_ int, b *flow.Batch) {
	w.key.Run(b)
	w.value.Run(b)
	var acknowledge func(*kgo.Record, error)
	now := time.Now()
	for i := range b.Len {
		if w.open == nil {
			w.check(w.begin())
		}
		if acknowledge == nil {
			acknowledge = w.newAcknowledger(w.open)
		}
		record := w.record(b, i)
		setTimestamp(record, b, i, now)
		w.open.client.Produce(context.Background(), record, acknowledge)
		if w.records++; w.records == 1 {
			w.since = w.sub.Job().Now()
		}
		if w.bytes += len(record.Key) + len(record.Value); w.records >= flushRecords || w.bytes >= flushBytes {
			w.check(w.flush())
		}
	}
}

func (w *writer) newAcknowledger(t *transaction) func(*kgo.Record, error) {
	return func(record *kgo.Record, err error) {
		if err != nil {
			w.refused.CompareAndSwap(nil, new(fmt.Errorf("writing to the topic %q: %w", w.Topic, err)))
		} else if t.firstRecord.Load() == nil {
			t.firstRecord.Store(&recordLocation{record.Partition, record.Offset})
		}
	}
}

func (w *writer) record(b *flow.Batch, i int) *kgo.Record {
	r := new(kgo.Record)
	v := b.Values.Value(i)
	isRecord := v.Type() == reflect.TypeFor[Record]()
	switch {
	case w.value != nil:
		r.Value = bytes.Clone(w.value.At(i))
		if isRecord && len(r.Value) == 0 && (*Record)(b.Values.At(i)).NullValue {
			r.Value = nil
		}
	case v.Kind() == reflect.String:
		r.Value = []byte(v.String())
	case v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8:
		r.Value = v.Bytes()
	case isRecord:
		own := (*Record)(b.Values.At(i))
		r.Key, r.Value = toBytes(own.Key, !own.EmptyKey), toBytes(own.Value, own.NullValue)
		r.Timestamp, r.Headers = own.Time, own.listHeaders()
	case isNullable(v.Type()) && v.IsNil():
	default:
		line, err := w.json.Append(w.line[:0], b.Values.At(i))
		if err != nil {
			w.sub.FailAt(b, i, err)
		}
		r.Value, w.line = bytes.Clone(line[:len(line)-1]), line
	}
	if w.key != nil {
		r.Key = bytes.Clone(w.key.At(i))
	}
	return r
}

// isNullable reports whether the nil of a type stands for a null value, not for JSON's null.
func isNullable(t reflect.Type) bool {
	return t.Kind() == reflect.Pointer || t.Kind() == reflect.Interface || t.Kind() == reflect.Map
}

// maxTimestampLead is a little less than the hour by which Kafka 4 lets a timestamp be ahead of the broker.
const maxTimestampLead = 55 * time.Minute

// setTimestamp uses the time of writing for a window that ends in the future, and for an event time that brokers would reject.
func setTimestamp(record *kgo.Record, b *flow.Batch, i int, now time.Time) {
	eventTime, latest := b.Time(i), now.UnixMilli()
	if len(b.Spans) == 0 {
		latest += maxTimestampLead.Milliseconds()
	}
	if eventTime > latest {
		record.Timestamp = now
	} else if eventTime >= 0 {
		record.Timestamp = time.UnixMilli(eventTime)
	}
}

func (w *writer) flush() error {
	if w.records == 0 {
		return nil
	}
	if err := w.ask(w.open.client.Flush); err != nil {
		return err
	}
	if err := w.refused.Load(); err != nil {
		return *err
	}
	w.records, w.bytes = 0, 0
	return nil
}

func (w *writer) Finish()    { w.check(w.flush()) }
func (w *writer) Tick(int64) { w.check(w.flush()) }

func (w *writer) Deadline() int64 {
	if w.records == 0 {
		return flow.MaxTime
	}
	return w.since + flushMillis
}
