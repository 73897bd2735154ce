package flow

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"strings"
	"sync/atomic"
	"time"

	"github.com/runnel-go/runnel/engine/host"
	"github.com/runnel-go/runnel/engine/internal/codec"
	"github.com/runnel-go/runnel/engine/internal/column"
)

// A Job is what all subtasks of one run share.
type Job struct {
	Context context.Context // ends when the job fails or is cancelled
	Runner  host.Runner
	// Abort ends Context with a cause and sets Stopping. The first cause counts.
	Abort    func(cause error)
	Stopping atomic.Bool
	// Now returns the processing time.
	Now func() int64
	// BatchSize is how many records to handle together where there is a choice.
	BatchSize int
	// WatermarkInterval is the time between watermarks, or 0 to send each at once.
	WatermarkInterval int64
	// Repeatable is set if timing must not decide where batches begin and end.
	Repeatable bool
	// Checkpointed is set if the job takes periodic checkpoints.
	Checkpointed bool
	// IsSerial is set if the job has one task.
	IsSerial bool
	// IsDistributed is set if the job's tasks run in separate processes.
	IsDistributed bool
	// FromSavepoint is set if the user chose the snapshot that the job starts from.
	FromSavepoint bool
	// SubmissionID is unique to one submission to a cluster, whose checkpoint path need not be. It is empty locally.
	SubmissionID string
	// Effects is used only while functions are bound.
	Effects EffectCache
	// Codec writes saved state. It may be called once all functions are bound.
	Codec func() *codec.Codec
}

// A Thread is a goroutine that runs user code. It tracks what is running, so
// that a panic can be blamed on an operator and a record.
type Thread struct {
	Job *Job
	// Stalled, if set, is called when the thread has been waiting for a while.
	Stalled func()
	// Segment is the segment that the records being processed belong to, or nil.
	Segment *Segment

	active *Subtask
	call   *Caller
	busy   atomic.Bool

	// Others may read these two.
	running atomic.Pointer[Subtask]
	blocked atomic.Bool
}

// Abandoned reports whether Run has returned while its body is still stuck in user code.
func (t *Thread) Abandoned() bool { return t.busy.Load() }

// StallTime is how long a thread waits before it counts as stalled.
const StallTime = 20 * time.Millisecond

// Run runs body under the job's runner and aborts the job if it panics.
func (t *Thread) Run(ctx context.Context, body func()) {
	returned := false
	err := t.Job.Runner.Run(ctx, func() {
		t.busy.Store(true)
		defer t.busy.Store(false)
		body()
		returned = true
	})
	if ctx.Err() != nil {
		return // body may have been abandoned, so nothing of it can be read
	}
	if err == nil && !returned {
		err = errors.New("the function called runtime.Goexit")
	}
	if err != nil {
		if t.active != nil {
			err = t.active.failure(err)
		}
		t.Job.Abort(err)
	}
}

// Enter notes that s is running. It returns what to enter again afterwards.
func (t *Thread) Enter(s *Subtask) (previous *Subtask) {
	previous, t.active = t.active, s
	t.running.Store(s)
	return previous
}

// Running returns the subtask that the thread is in, if any, and whether it is
// waiting there for another thread. Any goroutine may call it.
func (t *Thread) Running() (s *Subtask, blocked bool) { return t.running.Load(), t.blocked.Load() }

// Check ends the goroutine if the job is stopping. Unlike a panic, that cannot
// be caught by user code further up the stack.
func (t *Thread) Check() {
	if t.Job.Stopping.Load() {
		runtime.Goexit()
	}
}

// Receive waits for a value from c. It ends the goroutine if the job stops first.
func Receive[T any](t *Thread, c <-chan T) (v T) {
	select {
	case v = <-c:
		return v
	default:
	}
	t.Block(func() {
		var stalled <-chan time.Time
		if t.Stalled != nil {
			timer := time.NewTimer(StallTime)
			defer timer.Stop()
			stalled = timer.C
		}
		for {
			select {
			case v = <-c:
				return
			case <-t.Job.Context.Done():
				return
			case <-stalled:
				t.Stalled()
			}
		}
	})
	return v
}

// Block runs wait, which must return when the job's context ends.
func (t *Thread) Block(wait func()) {
	t.blocked.Store(true)
	defer t.blocked.Store(false)
	if t.call != nil {
		t.Job.Runner.Block(wait)
	} else {
		wait()
	}
	if t.Job.Context.Err() != nil {
		runtime.Goexit()
	}
}

// Signal wakes whoever waits on c, a channel with room for one value.
func Signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

const maxShown = 200

// show prints a value for a message, on one line of modest length.
func show(v reflect.Value) string {
	text := string(column.AppendValue(nil, v, column.FormatOptions{FieldNames: true, MaxBytes: maxShown}))
	if v.Kind() == reflect.String {
		text = fmt.Sprintf("%q", v)
	}
	text = strings.ReplaceAll(text, "\n", `\n`)
	if len(text) > maxShown {
		text = strings.ToValidUTF8(text[:maxShown], "") + "…"
	}
	return text
}
