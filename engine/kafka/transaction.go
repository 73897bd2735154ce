package kafka

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// defaultTransactionTimeout is the longest that brokers allow by default.
const defaultTransactionTimeout = 15 * time.Minute

// A savedTransaction holds the records between two checkpoints. The JSON names here and below are part of the checkpoint format.
type savedTransaction struct {
	ID       string `json:"ID"`
	Subtask  int    `json:"Subtask"`
	Producer int64  `json:"Producer"`
	Epoch    int16  `json:"Epoch"`
	// Record shows the outcome once the ID has been reused or has expired. Format 1 has none.
	Record *recordLocation `json:"Record,omitempty"`
}

type recordLocation struct {
	Partition int32 `json:"partition"`
	Offset    int64 `json:"offset"`
}

// A sinkState is what one subtask saves.
type sinkState struct {
	Lineage      string             `json:"lineage"`  // a hash of the name of the sink in all runs that continue each other
	IDPrefix     string             `json:"idPrefix"` // of the transactional IDs of the run that saved it
	Transactions []savedTransaction `json:"transactions"`
}

func decodeSinkState(data []byte) (state sinkState, err error) {
	if bytes.HasPrefix(data, []byte("{")) {
		err = json.Unmarshal(data, &state)
	} else { // format 1
		err = json.Unmarshal(data, &state.Transactions)
	}
	if err != nil {
		return state, fmt.Errorf("the checkpoint is of another kind of sink: %w", err)
	}
	return state, nil
}

// A transaction is one of this run. Without checkpoints it has no ID, and only holds the client.
type transaction struct {
	savedTransaction
	client      *kgo.Client
	firstRecord atomic.Pointer[recordLocation]

	firstCheckpoint, lastCheckpoint int64 // that name it
}

// isOutdated reports whether err says that the coordinator no longer has a transaction open or just committed.
func isOutdated(err error) bool {
	outdated := []error{
		kerr.ProducerFenced, kerr.InvalidProducerEpoch, kerr.InvalidProducerIDMapping, kerr.InvalidTxnState,
		kerr.UnknownProducerID, kerr.TransactionalIDNotFound,
	}
	return slices.ContainsFunc(outdated, func(target error) bool { return errors.Is(err, target) })
}

// commit is idempotent, and needs nothing of the client that wrote the records. acceptsUnknown
// accepts a transaction of which the brokers have no trace, since its ID and its records have expired.
func (t *savedTransaction) commit(ctx context.Context, client *kgo.Client, topic string, acceptsUnknown bool) error {
	request := kmsg.NewPtrEndTxnRequest()
	request.TransactionalID, request.ProducerID, request.ProducerEpoch, request.Commit = t.ID, t.Producer, t.Epoch, true
	response, err := request.RequestWith(ctx, client)
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if err == nil || isPassing(err) || ctx.Err() != nil {
		return err
	}
	if isOutdated(err) {
		result, lookupErr := t.findOutcome(ctx, client, topic)
		if lookupErr != nil || result == committed || result == unknown && acceptsUnknown {
			return lookupErr
		}
		if result == unknown {
			return fmt.Errorf("the transaction %s belongs to a checkpoint, but its ID and its records have expired, so it may not have been committed; "+
				"to continue regardless, pass the checkpoint's file to RestoreFromSavepoint: %w", t.ID, err)
		}
	}
	return fmt.Errorf("the transaction %s belongs to a checkpoint but cannot be committed; brokers abort one that has been open for its timeout, by default %v: %w",
		t.ID, defaultTransactionTimeout, err)
}

type outcome uint8

const (
	unknown outcome = iota
	committed
	aborted
)

// findOutcome asks the log, which outlasts what the coordinator knows, and then the coordinator.
func (t *savedTransaction) findOutcome(ctx context.Context, client *kgo.Client, topic string) (outcome, error) {
	if result, err := t.findOutcomeInLog(ctx, client, topic); result != unknown || err != nil {
		return result, err
	}
	described, err := kadm.NewClient(client).DescribeTransactions(ctx, t.ID)
	if shards, ok := errors.AsType[*kadm.ShardErrors](err); ok {
		err = shards.Errs[0].Err
	}
	d := described[t.ID]
	isSame := d.Err == nil && d.ProducerID == t.Producer && (t.Record == nil || d.ProducerEpoch <= t.Epoch+1) // format 1 used each ID once
	switch {
	case err == nil && d.Err != nil && !isOutdated(d.Err):
		return unknown, d.Err
	case err != nil || !isSame:
		return unknown, err
	case strings.HasSuffix(d.State, "Commit"):
		return committed, nil
	case strings.HasSuffix(d.State, "Abort") || t.Record == nil:
		return aborted, nil
	}
	return unknown, nil
}

func (t *savedTransaction) findOutcomeInLog(ctx context.Context, client *kgo.Client, topic string) (outcome, error) {
	if t.Record == nil {
		return unknown, nil
	}
	topics, err := getTopics(ctx, client, topic)
	if err != nil {
		return unknown, err
	}
	sample, err := fetchSample(ctx, client, topics[topic], partitionID{topic, t.Record.Partition}, t.Record.Offset)
	if errors.Is(err, kerr.OffsetOutOfRange) || errors.Is(err, kerr.UnknownTopicOrPartition) {
		return unknown, nil
	}
	if err != nil {
		return unknown, err
	}
	isOwn := func(r *kgo.Record) bool { return r.Offset == t.Record.Offset && r.ProducerID == t.Producer }
	visible, _, err := sample.listRecords(kgo.ReadCommitted())
	if err != nil || slices.ContainsFunc(visible, isOwn) {
		return committed, err
	}
	all, _, err := sample.listRecords(kgo.ReadUncommitted())
	if slices.ContainsFunc(all, isOwn) {
		return aborted, err
	}
	return unknown, err
}

// abort takes an ID over, which makes the broker abort its open transaction.
func abort(ctx context.Context, client *kgo.Client, id string, timeout time.Duration) error {
	request := kmsg.NewPtrInitProducerIDRequest()
	request.TransactionalID, request.TransactionTimeoutMillis = &id, int32(timeout.Milliseconds())
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(response.ErrorCode)
}
