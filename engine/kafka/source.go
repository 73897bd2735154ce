package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"reflect"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/format"
	"github.com/runnel-go/runnel/engine/internal/operator"
	"github.com/runnel-go/runnel/engine/internal/source"
	"github.com/runnel-go/runnel/engine/internal/udf"
)

type topicSource struct {
	connection
	Topics     []string
	Start      start
	Bounded    bool
	Elem       reflect.Type
	JSON       *format.JSON
	Decode     *udf.Func
	Watermarks *operator.Watermarks
}

// A start says where to begin. The zero value is the earliest record.
type start struct {
	Latest  bool
	Time    *int64
	Offsets map[int]int64
	Group   string
}

type partitionID struct {
	Topic  string
	Number int32
}

// A partition is how far one has been read. Its exported fields are saved.
type partition struct {
	partitionID
	Next, End int64
	Largest   int64  // timestamp
	TopicID   []byte `json:",omitempty"` // absent in format 1, and where brokers have none

	available int64 // the end of its committed records, when last asked
	active    int64 // the processing time of its latest record
	resting   bool  // it holds back no watermark
}

func (p *partition) finished() bool { return p.Next >= p.End }

func (id partitionID) subtask(n int) int {
	return int((crc32.ChecksumIEEE([]byte(id.Topic))%1024 + uint32(id.Number)) % uint32(n))
}

func (s topicSource) Readers(subtasks []*flow.Subtask) ([]flow.Reader, error) {
	return s.Resume(subtasks, nil)
}

func (s topicSource) Resume(subtasks []*flow.Subtask, positions [][]byte) (readers []flow.Reader, err error) {
	earlier, err := source.Positions[[]*partition](positions)
	for _, topic := range s.Topics {
		isSaved := slices.ContainsFunc(slices.Concat(earlier...), func(p *partition) bool { return p.Topic == topic })
		if err == nil && s.Bounded && len(positions) > 0 && !isSaved {
			return nil, fmt.Errorf("the checkpoint has no bounds for the topic %q, so it would not be read", topic)
		}
	}
	for _, sub := range subtasks {
		r := newReader(s, sub)
		r.resumed = len(positions) > 0
		r.saved = slices.Concat(earlier...)
		for _, p := range r.saved {
			if !slices.Contains(s.Topics, p.Topic) {
				return nil, fmt.Errorf("the checkpoint was reading the topic %q, which this source does not", p.Topic)
			}
			if p.subtask(sub.Parallelism) == sub.Index {
				own := *p // every subtask reads the saved one
				if !s.Bounded {
					own.End = math.MaxInt64
				}
				r.add(&own)
			}
		}
		readers = append(readers, r)
	}
	return readers, err
}

// A survey is the offsets that the partitions have now.
type survey struct {
	first, end kadm.ListedOffsets
	topics     map[string]topicMetadata
}

func (s topicSource) survey(ctx context.Context, client *kgo.Client) (now survey, err error) {
	admin := kadm.NewClient(client)
	err = s.patiently(ctx, func(ctx context.Context) (err error) {
		if now.first, err = admin.ListStartOffsets(ctx, s.Topics...); err == nil {
			now.end, err = admin.ListCommittedOffsets(ctx, s.Topics...)
		}
		if shards, ok := errors.AsType[*kadm.ShardErrors](err); ok {
			err = shards.Errs[0].Err
		}
		if err != nil {
			return err
		}
		for _, topic := range s.Topics {
			if p, ok := now.end.Lookup(topic, -1); len(now.end[topic]) == 0 || ok && errors.Is(p.Err, kerr.UnknownTopicOrPartition) {
				return fmt.Errorf("there is no topic %q", topic)
			}
		}
		now.topics, err = getTopics(ctx, client, s.Topics...) // last, so that the offsets are not of a later topic
		return cmp.Or(err, now.first.Error(), now.end.Error())
	})
	return now, err
}

// starts returns where to begin the partitions that do not begin at their earliest.
func (s topicSource) starts(ctx context.Context, client *kgo.Client, now survey) (map[partitionID]int64, error) {
	admin, starts := kadm.NewClient(client), map[partitionID]int64{}
	note := func(o kadm.ListedOffset) { starts[partitionID{o.Topic, o.Partition}] = o.Offset }
	for number, offset := range s.Start.Offsets {
		for _, topic := range s.Topics {
			if _, ok := now.end.Lookup(topic, int32(number)); !ok || offset < 0 {
				return nil, fmt.Errorf("the topic %q has no partition %d with an offset %d", topic, number, offset)
			}
			starts[partitionID{topic, int32(number)}] = offset
		}
	}
	return starts, s.patiently(ctx, func(ctx context.Context) error {
		switch {
		case s.Start.Latest:
			now.end.Each(note)
		case s.Start.Time != nil:
			after, err := admin.ListOffsetsAfterMilli(ctx, max(0, *s.Start.Time), s.Topics...)
			after.Each(note)
			return cmp.Or(err, after.Error())
		case s.Start.Group != "":
			committed, err := admin.FetchOffsets(ctx, s.Start.Group)
			committed.Each(func(o kadm.OffsetResponse) {
				if o.At >= 0 {
					starts[partitionID{o.Topic, o.Partition}] = o.At
				}
			})
			if !errors.Is(err, kerr.GroupIDNotFound) {
				return cmp.Or(err, committed.Error())
			}
		}
		return nil
	})
}

// A delivery is what the fetching goroutine hands to the reader.
type delivery struct {
	records []*kgo.Record
	survey  *survey
	isQuiet bool // the poll before the survey brought no record
	err     error
}

// surveyInterval is how often the source looks for new partitions, and so how
// soon it begins to notice that the brokers have gone.
const surveyInterval = time.Second

func (s topicSource) fetch(ctx context.Context, client *kgo.Client, deliver func(delivery)) {
	for surveyed := time.Now(); ctx.Err() == nil; {
		poll, cancel := context.WithTimeout(ctx, surveyInterval)
		fetches := client.PollRecords(poll, 4096)
		cancel()
		d := delivery{records: fetches.Records()}
		for _, e := range fetches.Errors() {
			if !errors.Is(e.Err, context.DeadlineExceeded) && !isPassing(e.Err) {
				d.err = fmt.Errorf("reading partition %d of the topic %q: %w", e.Partition, e.Topic, e.Err)
			}
		}
		if d.err != nil { // a recreated topic is the better explanation
			if now, err := s.survey(ctx, client); err == nil {
				deliver(delivery{survey: &now})
			}
		}
		if time.Since(surveyed) >= surveyInterval && d.err == nil {
			deliver(d)
			now, err := s.survey(ctx, client)
			d, surveyed = delivery{survey: &now, isQuiet: len(d.records) == 0, err: err}, time.Now()
		}
		if deliver(d); d.err != nil {
			return
		}
	}
}
