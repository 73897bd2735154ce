package source

import (
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/runnel-go/runnel/engine/host"
	"github.com/runnel-go/runnel/engine/internal/column"
	"github.com/runnel-go/runnel/engine/internal/flow"
)

// A Feed is the reader for code that pushes records and may block. That code
// runs on a thread of its own and writes to a ring, where each record is
// visible at once: none is stranded when the producer then goes quiet.
type Feed struct {
	sub     *flow.Subtask
	produce func() error
	ring    column.Column
	slots   reflect.Value // the ring as a slice
	room    chan struct{} // signalled when records have been read

	// The producer's side.
	mu        sync.Mutex // for producers that emit from several goroutines
	emitter   host.Emitter
	published time.Time
	written   atomic.Int64
	ended     atomic.Bool
	_         [64]byte

	// The reader's side.
	task     *flow.Thread
	started  bool
	steady   bool // the producer has so far filled every batch in good time
	waited   time.Duration
	nextTake time.Time // if the producer is busy
	alarm    *time.Timer
	out      flow.Batch
	read     atomic.Int64
	wanted   atomic.Int64 // the reader sleeps until this many are written; 0 if it is awake
	arrived  chan struct{}
}

// Feeds returns a Feed for each subtask. For each it calls prepare, which binds
// functions and returns the producer.
func Feeds(subtasks []*flow.Subtask, elem reflect.Type, prepare func(*Feed) (produce func() error)) (readers []flow.Reader) {
	for _, s := range subtasks {
		f := newFeed(s, elem)
		f.produce = prepare(f)
		readers = append(readers, f)
	}
	return readers
}

func newFeed(s *flow.Subtask, elem reflect.Type) *Feed {
	size := 4 * s.Job().BatchSize
	f := &Feed{
		sub: s, task: s.Thread, ring: column.New(elem, size), steady: s.Job().Repeatable,
		room: make(chan struct{}, 1), arrived: make(chan struct{}, 1),
	}
	f.slots = f.ring.Slice(0, size)
	f.emitter = host.Emitter{Base: f.ring.At(0), Origin: &make([]int32, size)[0], Cap: 1, Full: f.commit}
	s.Accumulators.Locked = true
	return f
}

// Put adds a record. It waits while the ring is full.
func (f *Feed) Put(v reflect.Value) {
	f.slots.Index(f.emitter.Len).Set(v)
	f.emitter.Len++
	f.commit()
}

func (f *Feed) commit() {
	e, size, thread := &f.emitter, f.ring.Cap(), f.sub.Thread
	e.Len-- // a deferred emit must find room, should the job stop in here
	thread.Check()
	if f.ring.Type.Shares && f.sub.MustCopyEmitted() {
		f.ring.Unshare(e.Len, e.Len+1)
	}
	written := f.written.Add(1)
	if wanted := f.wanted.Load(); wanted != 0 && written >= wanted {
		f.wakeReader()
	}
	if f.sub.Accumulators.HasCustoms() && time.Since(f.published) > flow.StallTime {
		f.sub.Accumulators.Publish()
		f.published = time.Now()
	}
	if e.Len++; e.Len == size {
		e.Len = 0
	}
	e.Cap = e.Len + 1
	for written-f.read.Load() >= int64(size-1) {
		flow.Receive(thread, f.room)
	}
}

func (f *Feed) wakeReader() {
	f.wanted.Store(0)
	flow.Signal(f.arrived)
	f.sub.Wake()
}

func (f *Feed) run() {
	returned := false
	defer func() {
		if !returned {
			f.drain()
		}
	}()
	err := f.produce()
	returned = true
	f.sub.Thread.Block(func() {}) // a producer that returns because the job stops has not ended its stream
	if err != nil {
		f.drain()
		f.sub.Fail(err)
	}
	f.ended.Store(true)
	f.wakeReader()
}

// drain lets the records that came before a failure through.
func (f *Feed) drain() {
	job := f.sub.Job()
	job.Runner.Block(func() {
		for job.Context.Err() == nil && f.read.Load() < f.written.Load() {
			select {
			case <-f.room:
			case <-job.Context.Done():
			}
		}
	})
}

// Read implements [flow.Reader].
func (f *Feed) Read(limit int) (int, bool) { return f.readInto(limit, f.sub.Push) }

func (f *Feed) readInto(limit int, push func(*flow.Batch)) (int, bool) {
	if f.lingers(limit) {
		return 0, true
	}
	n := f.take(limit, push)
	if f.nextTake = (time.Time{}); n >= busyBatch && !f.steady {
		f.nextTake = time.Now().Add(linger)
	}
	if n == 0 && f.ended.Load() { // records may have come just before the end
		return 0, f.read.Load() < f.written.Load()
	}
	// A steady feed ends in a turn of its own, whenever the producer returned.
	return n, !f.ended.Load() || f.read.Load() < f.written.Load() || f.steady
}

// A reader that kept up with a busy producer record by record would slow it
// several times over, as their cores took turns at the same memory. So after
// busyBatch records at once, it waits for a whole batch, or else for linger.
const (
	busyBatch = 32
	linger    = 500 * time.Microsecond
)

// lingers reports whether it is too soon to take records. If so, the subtask is woken in time.
func (f *Feed) lingers(limit int) bool {
	whole := f.read.Load() + int64(limit)
	if f.nextTake.IsZero() || f.ended.Load() || f.written.Load() >= whole {
		return false
	}
	wait := time.Until(f.nextTake)
	if wait <= 0 {
		return false
	}
	if f.wanted.Store(whole); f.alarm == nil {
		f.alarm = time.AfterFunc(wait, f.sub.Wake)
	} else {
		f.alarm.Reset(wait)
	}
	return true
}

// take hands on up to limit records. If there are none, the subtask is woken when some come.
func (f *Feed) take(limit int, push func(*flow.Batch)) int {
	if !f.started {
		f.started = true
		f.sub.Go(f.run)
	}
	read := f.read.Load()
	at := int(read % int64(f.ring.Cap()))
	limit = min(limit, f.ring.Cap()-at)
	if f.steady {
		f.await(read + int64(limit))
	}
	if f.written.Load() == read {
		f.wanted.Store(read + 1)
	}
	n := int(min(f.written.Load()-read, int64(limit)))
	if n > 0 {
		f.out.Len, f.out.Values = n, f.ring.From(at)
		push(&f.out)
		f.read.Add(int64(n))
		flow.Signal(f.room)
	}
	return n
}

// A producer counts as live once the reader has waited steadyBatch for one
// batch, or in all for steadyStart and steadyRecord for each record.
const (
	steadyBatch  = 100 * time.Millisecond
	steadyStart  = time.Second
	steadyRecord = 10 * time.Microsecond
)

// await waits for a whole batch, so that a producer of bounded input takes the
// same turns in every run. A live one is not waited for, as it would set the
// pace of the other sources.
func (f *Feed) await(count int64) {
	ready := func() bool { return f.written.Load() >= count || f.ended.Load() }
	if ready() {
		return
	}
	start, timeout := time.Now(), time.NewTimer(min(steadyBatch, steadyStart+time.Duration(count)*steadyRecord-f.waited))
	defer func() {
		timeout.Stop()
		f.waited += time.Since(start)
	}()
	f.task.Block(func() {
		for f.wanted.Store(count); !ready(); f.wanted.Store(count) {
			select {
			case <-f.arrived:
			case <-f.task.Job.Context.Done():
				return
			case <-timeout.C:
				f.steady = ready()
				return
			}
		}
	})
}
