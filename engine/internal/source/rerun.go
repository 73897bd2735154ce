package source

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"sync/atomic"

	"github.com/runnel-go/runnel/engine/internal/codec"
	"github.com/runnel-go/runnel/engine/internal/flow"
)

// Rerun gives a position to a function, iterator or channel that cannot seek.
// To resume, a bounded one runs again, and the records that the checkpoint covers
// are verified and skipped. Any other continues with whatever it emits next,
// unless that is its first record again.
type Rerun struct {
	Source  flow.Source // its readers are Feeds
	Bounded bool
}

// A rerunPosition describes the records that one subtask has emitted.
type rerunPosition struct {
	Count       int64  `json:"count"`
	FirstDigest uint64 `json:"firstDigest"`
	// Digest covers the first DigestCount records.
	Digest      uint64 `json:"digest"`
	DigestCount int64  `json:"digestCount"`
	// Continued is set once the records come from several runs of the source.
	Continued bool `json:"continued,omitempty"`
}

// NewRerunPosition returns a position after count records that cannot be verified.
func NewRerunPosition(count int64) []byte { return fmt.Appendf(nil, `{"count":%d}`, count) }

// digestPrefixLength limits the cost of digests in a job that takes no checkpoints, but may take a savepoint.
const digestPrefixLength = 1024

const resumeAdvice = "give it a method Resume(emitted int64, last T) that continues after those records"

var errNotRepeatable = errors.New("the job restarted from the beginning, but this source did not begin with the same record, so records would be lost; " +
	"a Bounded source must emit the same records on every run")

// Readers implements [flow.Source].
func (r Rerun) Readers(subtasks []*flow.Subtask) ([]flow.Reader, error) {
	return r.Resume(subtasks, nil)
}

// Resume implements [flow.Resumable].
func (r Rerun) Resume(subtasks []*flow.Subtask, positions [][]byte) ([]flow.Reader, error) {
	saved, err := Positions[rerunPosition](positions)
	if err != nil {
		return nil, err
	}
	if r.Bounded && len(saved) > 0 && len(saved) != len(subtasks) {
		return nil, fmt.Errorf("the source function ran in %d subtasks and cannot resume in %d; keep it at SetParallelism(%[1]d)", len(saved), len(subtasks))
	}
	readers, err := r.Source.Readers(subtasks)
	for i, reader := range readers {
		rerun := &rerunReader{feed: reader.(*Feed), bounded: r.Bounded}
		if i < len(saved) {
			rerun.saved = saved[i]
		}
		if r.Bounded && rerun.saved.Continued {
			return nil, errors.New("the source was not Bounded when the job last resumed, so the records to skip are unknown")
		}
		readers[i] = rerun
	}
	return readers, err
}

// Restart is Readers for a job that starts over after a failure. A bounded source must begin as its earlier readers did.
func (r Rerun) Restart(subtasks []*flow.Subtask, earlier []flow.Reader) ([]flow.Reader, error) {
	readers, err := r.Readers(subtasks)
	for i := 0; r.Bounded && i < len(readers); i++ {
		if previous, ok := earlier[i].(*rerunReader); ok {
			reader := readers[i].(*rerunReader)
			reader.expectedFirst = previous.firstDigest.Load()
			reader.firstDigest.Store(reader.expectedFirst)
		}
	}
	return readers, err
}

type rerunReader struct {
	expectedFirst *uint64
	firstDigest   atomic.Pointer[uint64] // of the first record in any attempt

	feed           *Feed
	bounded        bool
	saved, current rerunPosition
}

// Replays implements [flow.Replayer].
func (r *rerunReader) Replays() bool { return r.bounded }

func (r *rerunReader) isSkipping() bool { return r.bounded && r.current.Count < r.saved.Count }

func (r *rerunReader) Position() ([]byte, error) {
	position := r.current
	if r.isSkipping() || position.Count == 0 {
		position = r.saved
	} else if !r.bounded {
		position.Continued = r.saved.Count > 0
	}
	return json.Marshal(position)
}

func (r *rerunReader) Read(limit int) (int, bool) {
	for r.isSkipping() {
		r.feed.task.Check()
		ended := r.feed.ended.Load()
		skipped := r.feed.take(int(min(r.saved.Count-r.current.Count, int64(limit))), r.skip)
		switch {
		case skipped > 0:
		case ended:
			r.feed.sub.Fail(fmt.Errorf("the checkpoint covers %d records of this source, but this time it ended after %d; "+
				"a Bounded source must emit the same records on every run, or else %s", r.saved.Count, r.current.Count, resumeAdvice))
		default:
			return 0, true
		}
	}
	count, more := r.feed.readInto(limit, r.push)
	if !more && r.current.Count == 0 && r.expectedFirst != nil {
		r.feed.sub.Fail(errNotRepeatable)
	}
	return count, more
}

func (r *rerunReader) skip(batch *flow.Batch) {
	r.advance(batch, r.saved.DigestCount)
	if r.current.DigestCount == r.saved.DigestCount && r.current.Digest != r.saved.Digest {
		r.feed.sub.Fail(fmt.Errorf("the checkpoint covers %d records of this source, but this time it emitted different ones; "+
			"a Bounded source must emit the same records on every run, or else %s", r.saved.Count, resumeAdvice))
	}
}

func (r *rerunReader) push(batch *flow.Batch) {
	isFirst, digestLimit := r.current.Count == 0, int64(digestPrefixLength)
	if r.feed.sub.Job().Checkpointed {
		digestLimit = math.MaxInt64
	}
	r.advance(batch, digestLimit)
	if isFirst && r.expectedFirst != nil && *r.expectedFirst != r.current.FirstDigest {
		r.feed.sub.Fail(errNotRepeatable)
	} else if isFirst {
		r.firstDigest.Store(new(r.current.FirstDigest))
	}
	if isFirst && r.saved.Count > 0 && r.current.FirstDigest == r.saved.FirstDigest {
		r.feed.sub.Fail(fmt.Errorf("the checkpoint covers %d records of this source, but it started again from its first record, so they would be counted twice; "+
			"mark it engine.Bounded() to have them skipped, or %s, or mark it engine.Endless() if the records are new", r.saved.Count, resumeAdvice))
	}
	r.feed.sub.Push(batch)
}

// advance adds a batch to the position, and its records before digestLimit to the digest.
func (r *rerunReader) advance(batch *flow.Batch, digestLimit int64) {
	position := &r.current
	if position.Count == 0 {
		position.FirstDigest = codec.Digest(0, batch.Values, 1)
	}
	if position.DigestCount == position.Count && position.Count < digestLimit {
		count := min(int64(batch.Len), digestLimit-position.Count)
		position.Digest = codec.Digest(position.Digest, batch.Values, int(count))
		position.DigestCount += count
	}
	position.Count += int64(batch.Len)
}
