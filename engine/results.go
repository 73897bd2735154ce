package engine

import (
	"errors"
	"fmt"
	"iter"
	"os"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/runnel-go/runnel/engine/internal/column"
	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/operator"
	"github.com/runnel-go/runnel/engine/internal/plan"
	"github.com/runnel-go/runnel/engine/internal/udf"
)

// A ResultKind says how the records of [Results] relate to each other.
type ResultKind int

const (
	// AppendedResults each stand alone.
	AppendedResults = ResultKind(plan.Separate)
	// RollingResults each replace the one before with the same row; see [ResultBatch.Rows].
	RollingResults = ResultKind(plan.Rolling)
	// WindowedResults each belong to a [ResultBatch.Window].
	WindowedResults = ResultKind(plan.Windowed)
)

// ErrConsumed is the error of reading [Results] a second time.
var ErrConsumed = errors.New("these results already have their one consumer, a loop or a table; call CollectAsync again for another run")

// maxUnread is how many records a job puts by before it waits for its consumer.
const maxUnread = 8192

// Results are the records of a running stream. They have one consumer, through
// All or Watch, and the job waits while too many are unread.
type Results struct {
	client *JobClient
	elem   reflect.Type
	kind   ResultKind

	claimed *atomic.Bool
	refused atomic.Bool // the latest loop to end got nothing
	arrived chan struct{}

	mu      sync.Mutex
	unread  flow.Batch
	room    chan struct{} // closed when unread is emptied; nil if nobody waits for that
	watcher func(ResultBatch)

	collected column.Column // the records that Collect has received so far
}

// CollectAsync starts a job for this stream alone and returns its results. As
// the value of a cell they are shown as a live table.
func (s *DataStream) CollectAsync() *Results {
	c := newCall("CollectAsync")
	r := s.results(c)
	if err := r.client.Err(); err == nil {
		r.client.job.Start(r.client)
	} else if c.host != nil {
		c.host.Reject(err)
	}
	return r
}

func (s *DataStream) results(c *call) *Results {
	r := &Results{elem: s.ElementType(), claimed: new(atomic.Bool), arrived: make(chan struct{}, 1)}
	end := c.derive(func(n *plan.Node) error {
		n.Spec, n.Follows, n.Results = resultSink{r}, true, plan.Inherited
		return nil
	}, s)
	r.client = end.env.prepare(c, "", []*plan.Node{end.node()}, end.err, false)
	r.client.hasConsumer = r.claimed
	if end.err == nil {
		r.kind = ResultKind(end.node().ResultsIn(r.client.job.Config.Parallelism))
	}
	return r
}

// Collect runs this stream alone, to its end, and stores its records in the
// slice that into points to. A line on standard error tells of any that were
// dropped on the way. If the job fails, the slice stays as it was.
func (s *DataStream) Collect(into any) error {
	c := newCall("Collect")
	target := reflect.ValueOf(into)
	if err := s.check(c); err != nil {
		return err
	}
	if target.Kind() != reflect.Pointer || target.IsNil() || target.Elem().Kind() != reflect.Slice || c.takes(target.Type().Elem().Elem(), s.elem) != nil {
		want, got := contrast(reflect.PointerTo(reflect.SliceOf(s.elem)), reflect.TypeOf(into))
		return c.reject(fmt.Errorf("the records need a %s, as in Collect(&slice), but the argument is %s", want, got))
	}
	if s.extent() == plan.Endless {
		return c.reject(errors.New("the stream never ends; use CollectAsync to get its records as they come"))
	}
	r := s.results(c)
	r.claimed.Store(true)
	r.collected = column.New(s.elem, 0)
	n := 0
	r.watcher = func(b ResultBatch) {
		r.collected.Copy(n, b.batch.Values, b.Len())
		n += b.Len()
	}
	if r.client.Err() == nil {
		r.client.job.Start(r.client)
	}
	result, err := r.client.JobExecutionResult()
	r.mu.Lock()
	all := r.collected
	r.collected, r.watcher = column.Column{}, nil
	r.mu.Unlock()
	if err != nil {
		return err
	}
	if dropped := result.stats.Dropped(); dropped != "" {
		fmt.Fprintf(r.client.job.Runner().Stderr(), "%s: records dropped: %s\n", c.label(), dropped)
	}
	slice := reflect.MakeSlice(target.Type().Elem(), n, n)
	if records := column.Over(slice); c.identical(records.Type.Reflect, s.elem) {
		records.Copy(0, all, n)
	} else {
		for i := range n {
			records.Set(i, all.Value(i))
		}
	}
	target.Elem().Set(slice)
	return nil
}

type resultSink struct{ results *Results }

func (k resultSink) New(s *flow.Subtask) flow.Operator {
	elem := column.TypeOf(k.results.elem)
	var own flow.Batch
	return operator.Consumer(func(b *flow.Batch) {
		own = *b
		own.Values.Type = elem // the inputs of a union may describe one type differently
		for room := k.results.offer(&own); room != nil; room = k.results.offer(&own) {
			flow.Receive(s.Thread, room)
		}
	})
}

// Offer implements [remote.Consumer].
func (k resultSink) Offer(b *flow.Batch) <-chan struct{} { return k.results.offer(b) }

// offer delivers b, or returns what to wait for before trying again.
func (r *Results) offer(b *flow.Batch) <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.watcher != nil:
		r.watcher(ResultBatch{b})
	case r.unread.Len < maxUnread:
		r.unread.Append(b, column.Identity(b.Len))
		flow.Signal(r.arrived)
	default:
		if r.room == nil {
			r.room = make(chan struct{})
		}
		return r.room
	}
	return nil
}

// take swaps the unread records for an empty batch. The caller holds the lock.
func (r *Results) take(b *flow.Batch) {
	b.Reset()
	if *b, r.unread = r.unread, *b; r.room != nil {
		close(r.room)
		r.room = nil
	}
}

// All yields every record, waiting for each, until the job ends. Leaving the
// loop early cancels the job. Check [Results.Err] afterwards.
//
// A second consumer gets nothing. That fails a cell. A program gets
// [ErrConsumed] from Err, and a line on standard error that names the loop.
func (r *Results) All() iter.Seq[any] {
	return func(yield func(any) bool) {
		if r.claimed.Swap(true) {
			fmt.Fprintln(os.Stderr, newCall("All").reject(ErrConsumed)) // a cell fails instead
			r.refused.Store(true)
			return
		}
		defer r.refused.Store(false)
		defer r.Cancel()
		var b flow.Batch
		for ended := false; !ended; {
			ended = r.client.job.Ended()
			r.mu.Lock()
			r.take(&b)
			r.mu.Unlock()
			for i := range b.Len {
				if !yield(b.Values.Value(i).Interface()) {
					return
				}
			}
			if b.Len == 0 {
				r.client.await(r.arrived)
			}
		}
	}
}

// Watch makes watcher the consumer and returns. It is called with the records
// so far and then by the job itself with each batch, one call at a time, so it
// should be quick. Once [JobClient.Done] is closed it has had every record.
func (r *Results) Watch(watcher func(ResultBatch)) error {
	if r.claimed.Swap(true) {
		return ErrConsumed
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	var b flow.Batch
	if r.take(&b); b.Len > 0 {
		watcher(ResultBatch{&b})
	}
	r.watcher = watcher
	return nil
}

// Err returns why the job failed, or [ErrConsumed] if the latest loop over All
// to end was refused. Otherwise it is nil, even if the job was cancelled.
func (r *Results) Err() error {
	if r.client.Status() == JobFailed {
		return r.client.Err()
	}
	if r.refused.Load() {
		return ErrConsumed
	}
	return nil
}

// Cancel stops the job and waits until it has ended.
func (r *Results) Cancel() { r.client.Cancel() }

// Job returns the job that makes the results.
func (r *Results) Job() *JobClient { return r.client }

// ElementType returns the type of the records.
func (r *Results) ElementType() reflect.Type { return r.elem }

// Kind says how the records relate to each other.
func (r *Results) Kind() ResultKind { return r.kind }

func (r *Results) String() string {
	return fmt.Sprintf("results of type %s from %v", udf.TypeName(r.elem), r.client)
}

// A ResultBatch is a run of records. It is valid only during the call that it
// is passed to, but what its records refer to is the watcher's to keep.
type ResultBatch struct{ batch *flow.Batch }

// Len returns the number of records, which is at least 1.
func (b ResultBatch) Len() int { return b.batch.Len }

// Values returns the records as a slice whose memory the job reuses. Its element
// type is [Results.ElementType].
func (b ResultBatch) Values() reflect.Value { return b.batch.Values.Slice(0, b.batch.Len) }

// Rows returns, for [RollingResults], the row of each record: a small number
// that stands for its key throughout the job.
func (b ResultBatch) Rows() []int32 { return b.batch.Rows }

// WindowMillis returns, for [WindowedResults], the start and end of each record's
// window in epoch milliseconds, in memory that the job reuses.
func (b ResultBatch) WindowMillis() [][2]int64 {
	return column.As[[2]int64](column.Of(b.batch.Spans), len(b.batch.Spans))
}

// Window returns, for [WindowedResults], the window of record i.
func (b ResultBatch) Window(i int) (start, end time.Time) {
	return flow.Time(b.batch.Spans[i].Start), flow.Time(b.batch.Spans[i].End)
}
