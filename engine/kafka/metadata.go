package kafka

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

type topicMetadata struct {
	id      [16]byte // zero if the broker is too old to have one
	leaders map[int32]int32
}

// getTopics bypasses the client's cache, which would hide a recreated topic. It leaves out a topic that does not exist.
func getTopics(ctx context.Context, client *kgo.Client, names ...string) (map[string]topicMetadata, error) {
	request := kmsg.NewPtrMetadataRequest()
	for _, name := range names {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return nil, err
	}
	topics := map[string]topicMetadata{}
	for _, topic := range response.Topics {
		err := kerr.ErrorForCode(topic.ErrorCode)
		if errors.Is(err, kerr.UnknownTopicOrPartition) || topic.Topic == nil {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("the topic %q: %w", *topic.Topic, err)
		}
		metadata := topicMetadata{topic.TopicID, map[int32]int32{}}
		for _, p := range topic.Partitions {
			metadata.leaders[p.Partition] = p.Leader
		}
		topics[*topic.Topic] = metadata
	}
	return topics, nil
}

// A logSample is the first batch of a partition at or after an offset, as a reader of committed records gets it.
type logSample struct {
	*kmsg.FetchResponseTopicPartition
	offset int64
}

var errNoSample = errors.New("the broker returned no data for the partition")

// fetchSample sends one request, past the client's consumer, which hides batches that hold no visible record.
func fetchSample(ctx context.Context, client *kgo.Client, topic topicMetadata, id partitionID, offset int64) (logSample, error) {
	partition := kmsg.NewFetchRequestTopicPartition()
	partition.Partition, partition.FetchOffset, partition.PartitionMaxBytes = id.Number, offset, 1<<20
	request := kmsg.NewPtrFetchRequest()
	request.IsolationLevel, request.MaxBytes = 1, 1<<20
	request.Topics = []kmsg.FetchRequestTopic{{Topic: id.Topic, TopicID: topic.id, Partitions: []kmsg.FetchRequestTopicPartition{partition}}}
	leader, exists := topic.leaders[id.Number]
	if !exists {
		return logSample{}, kerr.UnknownTopicOrPartition
	}
	response, err := request.RequestWith(ctx, client.Broker(int(leader)))
	if err != nil {
		return logSample{}, err
	}
	if len(response.Topics) == 0 || len(response.Topics[0].Partitions) == 0 || response.ThrottleMillis > 0 {
		return logSample{}, errNoSample
	}
	sample := logSample{&response.Topics[0].Partitions[0], offset}
	return sample, kerr.ErrorForCode(sample.ErrorCode)
}

// listRecords returns the sample's records without control records, and the offset that follows its batches.
func (s logSample) listRecords(isolation kgo.IsolationLevel) (records []*kgo.Record, next int64, err error) {
	options := kgo.ProcessFetchPartitionOpts{Offset: s.offset, IsolationLevel: isolation, Partition: s.Partition}
	fetched, next := kgo.ProcessFetchPartition(options, s.FetchResponseTopicPartition, kgo.DefaultDecompressor(), nil)
	return fetched.Records, next, fetched.Err
}
