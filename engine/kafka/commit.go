package kafka

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// This file is the sink's side of two-phase commit.

// getTransactionTimeout returns the default, or what ClientOptions has set.
func (c connection) getTransactionTimeout() (time.Duration, error) {
	client, err := c.client(kgo.TransactionTimeout(defaultTransactionTimeout))
	if err != nil {
		return 0, err
	}
	defer client.Close() // it has not connected
	return client.OptValue(kgo.TransactionTimeout).(time.Duration), nil
}

// MaxCheckpointInterval implements [flow.Expiring]. The rest of the timeout is for resuming after a crash.
func (k topicSink) MaxCheckpointInterval() time.Duration { return k.TransactionTimeout / 3 }

// Location implements [flow.Endpoint]. It leaves out the brokers, whose addresses may change.
func (k topicSink) Location() string { return "Kafka topic " + k.Topic }

// A committedID is not reused until a checkpoint that does not name it is complete,
// so that the coordinator can answer for any transaction in the latest checkpoint.
type committedID struct {
	id             string
	lastCheckpoint int64
}

// chooseID returns the first free ID of the subtask's pool.
func (w *writer) chooseID() string {
	for slot := 0; ; slot++ {
		id := fmt.Sprintf("%s%d-%d", w.idPrefix, w.sub.Index, slot)
		isPrepared := slices.ContainsFunc(w.prepared, func(t *transaction) bool { return t.ID == id })
		if !isPrepared && !slices.ContainsFunc(w.committed, func(c committedID) bool { return c.id == id }) {
			return id
		}
	}
}

func (w *writer) Prepare(checkpoint int64) ([]byte, error) {
	if err := w.flush(); err != nil {
		return nil, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if t := w.open; t != nil && t.ID != "" {
		t.firstCheckpoint, t.Record = checkpoint, t.firstRecord.Load()
		w.open, w.prepared = nil, append(w.prepared, t)
	}
	state := sinkState{Lineage: w.lineage, IDPrefix: w.idPrefix}
	for _, t := range w.prepared {
		t.lastCheckpoint = checkpoint
		state.Transactions = append(state.Transactions, t.savedTransaction)
	}
	return json.Marshal(state)
}

func (w *writer) Commit(checkpoint int64) error {
	w.committed = slices.DeleteFunc(w.committed, func(c committedID) bool { return c.lastCheckpoint < checkpoint })
	for len(w.prepared) > 0 && w.prepared[0].firstCheckpoint <= checkpoint {
		t := w.prepared[0]
		if err := w.ask(func(ctx context.Context) error { return t.commit(ctx, t.client, w.Topic, false) }); err != nil {
			return err
		}
		t.client.Close()
		w.mu.Lock()
		w.prepared = w.prepared[1:]
		w.mu.Unlock()
		w.committed = append(w.committed, committedID{t.ID, t.lastCheckpoint})
	}
	return nil
}

// isResponsibleFor divides the subtasks of earlier runs among the present ones.
func (w *writer) isResponsibleFor(subtask int) bool { return subtask%w.sub.Parallelism == w.sub.Index }

// Recover turns transactions on only with checkpoints. Without them nothing would commit one before input ends.
func (w *writer) Recover(lineage string, prepared [][]byte) error {
	job := w.sub.Job()
	if !job.Checkpointed && len(prepared) == 0 {
		return nil
	}
	client, err := w.client()
	if err != nil {
		return err
	}
	defer client.Close()
	if job.Checkpointed {
		w.lineage = fmt.Sprintf("%.8x", sha256.Sum256([]byte(lineage)))
		w.idPrefix = fmt.Sprintf("%s-%.8x-", w.Prefix, sha256.Sum256([]byte(lineage+job.SubmissionID)))
	}
	ownPrefixes := []string{w.idPrefix}
	for _, data := range prepared {
		state, err := decodeSinkState(data)
		if err != nil {
			return err
		}
		if err := w.commitRestored(client, state.Transactions); err != nil {
			return err
		}
		if state.Lineage == w.lineage { // or else the job that took a savepoint may still be running
			ownPrefixes = append(ownPrefixes, state.IDPrefix)
		}
	}
	if !job.Checkpointed {
		return nil
	}
	return w.ask(func(ctx context.Context) error { return w.abortOngoing(ctx, client, ownPrefixes) })
}

func (w *writer) commitRestored(client *kgo.Client, transactions []savedTransaction) error {
	for _, t := range transactions {
		if !w.isResponsibleFor(t.Subtask) {
			continue
		}
		if err := w.ask(func(ctx context.Context) error { return t.commit(ctx, client, w.Topic, w.sub.Job().FromSavepoint) }); err != nil {
			return err
		}
		w.committed = append(w.committed, committedID{id: t.ID})
	}
	return nil
}

// abortOngoing aborts what earlier runs wrote after their last checkpoint.
func (w *writer) abortOngoing(ctx context.Context, client *kgo.Client, prefixes []string) error {
	ongoing, err := kadm.NewClient(client).ListTransactions(ctx, nil, []string{"Ongoing"})
	if shards, ok := errors.AsType[*kadm.ShardErrors](err); ok {
		err = shards.Errs[0].Err
	}
	for id := range ongoing {
		isOwn := slices.ContainsFunc(prefixes, func(prefix string) bool {
			var subtask int
			rest, hasPrefix := strings.CutPrefix(id, prefix)
			_, parseErr := fmt.Sscanf(rest, "%d-", &subtask)
			return hasPrefix && parseErr == nil && w.isResponsibleFor(subtask)
		})
		if err == nil && isOwn {
			err = abort(ctx, client, id, w.TransactionTimeout)
		}
	}
	return err
}

// close leaves prepared transactions open, since a stored checkpoint may name them.
func (w *writer) close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if t := w.open; t != nil {
		if t.ID != "" { // so that it does not hold up readers; the next run would do it too
			_ = w.ask(func(ctx context.Context) error { return abort(ctx, t.client, t.ID, w.TransactionTimeout) })
		}
		t.client.Close()
	}
	for _, t := range w.prepared {
		t.client.Close()
	}
}
