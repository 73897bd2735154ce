package kafka

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/runnel-go/runnel/engine/internal/column"
	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/format"
	"github.com/runnel-go/runnel/engine/internal/operator"
)

type reader struct {
	topicSource
	sub        *flow.Subtask
	resumed    bool
	saved      []*partition // of all subtasks
	partitions []*partition
	byID       map[partitionID]*partition

	ctx        context.Context // ends with the subtask
	client     *kgo.Client
	fetching   sync.WaitGroup
	deliveries chan delivery
	waiting    []*kgo.Record

	json           *format.JSONReader
	decode, stamp  *flow.Caller
	records        []Record
	from           []*partition // of each record
	values, stamps column.Column
	out            flow.Batch
	sent           flow.Mark
}

func newReader(s topicSource, sub *flow.Subtask) *reader {
	r := &reader{topicSource: s, sub: sub, byID: map[partitionID]*partition{}, deliveries: make(chan delivery, 1), values: column.New(s.Elem, 0), sent: flow.Mark{Time: flow.MinTime}}
	one := flow.Roles{flow.Column}
	if s.JSON != nil {
		r.json = s.JSON.NewReader()
	} else if s.Decode != nil {
		r.decode = sub.Bind(s.Decode, one, one)
	}
	if w := s.Watermarks; w != nil {
		r.stamp, r.stamps = sub.Bind(w.Timestamp, one, one), column.New(w.Timestamp.Out, 0)
	}
	var cancel func()
	r.ctx, cancel = context.WithCancel(sub.Job().Context)
	sub.OnEnd(func() {
		cancel()
		r.fetching.Wait()
	})
	return r
}

func (r *reader) add(p *partition) {
	p.active = r.sub.Job().Now()
	r.partitions, r.byID[p.partitionID] = append(r.partitions, p), p
}

func (r *reader) check(err error) {
	if r.sub.Thread.Check(); err != nil {
		r.sub.Fail(err)
	}
}

// connect settles where to start, and starts fetching.
func (r *reader) connect() {
	client, err := r.connection.client(kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.ConsumeResetOffset(kgo.NoResetOffset()), kgo.FetchMaxWait(500*time.Millisecond),
		kgo.KeepControlRecords(), // which take up offsets, and so may be the last before a bound
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{}))
	if err != nil {
		r.sub.Fail(err)
	}
	r.client = client
	r.fetching.Go(func() {
		<-r.ctx.Done()
		client.Close()
	})
	now, err := r.survey(r.ctx, client)
	r.check(err)
	r.checkTopicIDs(r.saved, now)
	var starts map[partitionID]int64
	if !r.resumed {
		starts, err = r.starts(r.ctx, client, now)
		r.check(err)
	}
	known := r.partitions
	r.discover(now, starts, !r.resumed || !r.Bounded)
	var total int64
	for _, p := range known {
		if r.Bounded && p.End == math.MaxInt64 {
			p.End = p.available
		}
		r.consume(p, now)
	}
	if r.Bounded {
		for _, p := range r.partitions {
			total += max(0, p.End-p.Next)
		}
		r.sub.Counts.Total.Store(total)
	}
	r.fetching.Go(func() {
		r.fetch(r.ctx, client, func(d delivery) {
			select {
			case r.deliveries <- d:
				r.sub.Wake()
			case <-r.ctx.Done():
			}
		})
	})
}

// discover notes the partitions' ends, and may take up those that are new.
func (r *reader) discover(now survey, starts map[partitionID]int64, takeNew bool) {
	r.checkTopicIDs(r.partitions, now)
	now.end.Each(func(end kadm.ListedOffset) {
		id := partitionID{end.Topic, end.Partition}
		if p := r.byID[id]; p != nil {
			p.available = end.Offset
			if p.TopicID == nil {
				p.TopicID = now.getTopicID(p.Topic)
			}
		} else if first, listed := now.first.Lookup(id.Topic, id.Number); listed && takeNew && id.subtask(r.sub.Parallelism) == r.sub.Index {
			p := &partition{partitionID: id, Next: first.Offset, End: math.MaxInt64, Largest: flow.MinTime, TopicID: now.getTopicID(id.Topic), available: end.Offset}
			if offset, ok := starts[id]; ok {
				p.Next = offset
			}
			if r.Bounded {
				p.End = end.Offset
			}
			r.add(p)
			r.consume(p, now)
		}
	})
}

func (s survey) getTopicID(topic string) []byte {
	if id := s.topics[topic].id; id != [16]byte{} {
		return id[:]
	}
	return nil
}

func (r *reader) checkTopicIDs(partitions []*partition, now survey) {
	for _, p := range partitions {
		if id := now.getTopicID(p.Topic); p.TopicID != nil && id != nil && !bytes.Equal(id, p.TopicID) {
			r.check(fmt.Errorf("the topic %q has been recreated or is on another cluster: its ID was %x and is %x, so the job's offsets are not its offsets; "+
				"start afresh under another job name or by deleting the job's checkpoint directory", p.Topic, p.TopicID, id))
		}
	}
}

// skipGaps moves partitions past offsets that hold no record, as after compaction. The consumer never reports those.
func (r *reader) skipGaps(now survey) {
	for _, p := range r.partitions {
		for p.Next < min(p.End, p.available) {
			next, err := r.findNextRecord(p, now)
			if err != nil || next <= p.Next { // the consumer retries or reports an error
				break
			}
			r.advance(p, next)
		}
	}
}

// findNextRecord returns an offset up to which p has no committed record.
func (r *reader) findNextRecord(p *partition, now survey) (int64, error) {
	ctx, cancel := context.WithTimeout(r.ctx, surveyInterval)
	defer cancel()
	sample, err := fetchSample(ctx, r.client, now.topics[p.Topic], p.partitionID, p.Next)
	if err != nil {
		return 0, err
	}
	records, next, err := sample.listRecords(kgo.ReadCommitted())
	switch {
	case len(records) > 0:
		next = records[0].Offset
	case len(sample.RecordBatches) == 0:
		next = min(sample.LastStableOffset, p.available)
	}
	return next, err
}

func (r *reader) advance(p *partition, next int64) {
	next = min(next, p.End)
	r.sub.Counts.Done.Add(next - p.Next)
	p.Next = next
	if p.finished() {
		r.client.PauseFetchPartitions(map[string][]int32{p.Topic: {p.Number}})
	}
}

func (r *reader) consume(p *partition, now survey) {
	if p.finished() {
		return
	}
	if first, _ := now.first.Lookup(p.Topic, p.Number); p.Next < first.Offset {
		r.check(fmt.Errorf("offsets %d to %d in partition %d of the topic %q were deleted before they were read", p.Next, first.Offset-1, p.Number, p.Topic))
	}
	r.client.AddConsumePartitions(map[string]map[int32]kgo.Offset{p.Topic: {p.Number: kgo.NoResetOffset().At(p.Next)}})
}

func (r *reader) Position() ([]byte, error) {
	if r.client == nil && !r.resumed {
		r.connect()
	}
	return json.Marshal(r.partitions)
}

func (r *reader) Read(limit int) (int, bool) {
	if r.client == nil {
		r.connect()
	}
	r.records, r.from = r.records[:0], r.from[:0]
	for len(r.records) < limit && (len(r.waiting) > 0 || len(r.records) == 0 && r.receive()) {
		if len(r.waiting) > 0 {
			r.take(r.waiting[0])
			r.waiting = r.waiting[1:]
		}
	}
	r.out = flow.Batch{Len: len(r.records), Values: r.decoded(), Times: r.out.Times[:0], Marks: r.out.Marks[:0]}
	if r.stamp != nil {
		r.stampRecords()
	}
	more := !r.Bounded
	for _, p := range r.partitions {
		more = more || !p.finished()
	}
	if r.stamp != nil && more {
		r.mark(r.out.Len, true)
	}
	r.sub.Push(&r.out)
	return r.out.Len, more
}

func (r *reader) receive() bool {
	select {
	case d := <-r.deliveries:
		if r.check(d.err); d.survey != nil {
			r.discover(*d.survey, nil, !r.Bounded)
		}
		if d.isQuiet {
			r.skipGaps(*d.survey)
		}
		r.waiting = d.records
		return true
	default:
		return false
	}
}

func (r *reader) take(k *kgo.Record) {
	p := r.byID[partitionID{k.Topic, k.Partition}]
	if p.finished() || k.Offset < p.Next {
		return
	}
	r.advance(p, k.Offset+1)
	if !k.Attrs.IsControl() && k.Offset < p.End {
		r.records, r.from = append(r.records, newRecord(k)), append(r.from, p)
	}
}

func (r *reader) decoded() column.Column {
	switch n := len(r.records); {
	case r.decode != nil:
		r.sub.Frame = flow.Frame{Batch: &flow.Batch{Len: n, Values: column.Of(r.records)}, Watermark: r.sent.Time}
		r.decode.Map(column.Of(r.records), &r.values, n)
	case r.json != nil:
		r.values.Reserve(n)
		r.values.Clear(n)
		for i, k := range r.records {
			if err := r.readJSON(&k, i); err != nil {
				r.check(fmt.Errorf("the topic %q, partition %d, offset %d: %w", k.Topic, k.Partition, k.Offset, err))
			}
		}
	default:
		return column.Of(r.records)
	}
	return r.values
}

func (r *reader) readJSON(record *Record, index int) error {
	switch {
	case !record.NullValue:
		return r.json.Read(record.Value, r.values.At(index))
	case isNullable(r.Elem):
		return nil
	}
	return errors.New("the value is null; give JSON a pointer, as in &Row{}, to get nil for it, or use Decode")
}

func (r *reader) stampRecords() {
	r.sub.Frame = flow.Frame{Batch: &flow.Batch{Len: r.out.Len, Values: r.out.Values}, Watermark: r.sent.Time}
	r.stamp.Map(r.out.Values, &r.stamps, r.out.Len)
	now := r.sub.Job().Now()
	for i, p := range r.from {
		var t int64
		if r.stamps.Type.Reflect.Kind() == reflect.Struct {
			t = (*time.Time)(r.stamps.At(i)).UnixMilli()
		} else {
			t = *(*int64)(r.stamps.At(i))
		}
		if t < -operator.MaxTimestamp || t > operator.MaxTimestamp {
			r.sub.FailAt(&r.out, i, fmt.Errorf("the timestamp %d is out of range; it must count milliseconds since 1970", t))
		}
		r.out.Times, p.active = append(r.out.Times, t), now
		if t > p.Largest {
			if p.Largest = t; r.sub.Parallelism == 1 {
				r.mark(i+1, false)
			}
		}
	}
}

// mark sends the watermark of the slowest partition, if that is news. Only at the
// end of a batch do the partitions' offsets tell which have no more records.
func (r *reader) mark(pos int, atEnd bool) {
	lowest, highest, now := int64(flow.MaxTime), int64(flow.MinTime), int64(0)
	if atEnd {
		now = r.sub.Job().Now()
	}
	for _, p := range r.partitions {
		if atEnd {
			p.resting = p.finished() || r.Watermarks.Idleness > 0 && p.Next >= p.available && now-p.active >= r.Watermarks.Idleness
		} else if r.from[pos-1] == p {
			p.resting = false
		}
		if highest = max(highest, p.Largest); !p.resting {
			lowest = min(lowest, p.Largest)
		}
	}
	m := flow.Mark{Time: r.sent.Time, Pos: int32(pos), Idle: lowest == flow.MaxTime}
	if lowest = min(lowest, highest); lowest != flow.MinTime {
		m.Time = max(m.Time, lowest-r.Watermarks.Delay-1)
	}
	if m.Time != r.sent.Time || m.Idle != r.sent.Idle {
		r.out.Marks, r.sent = append(r.out.Marks, m), m
	}
}
