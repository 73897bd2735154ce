package memory

import (
	"context"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// A consumer that grows is failed once live memory is over this share of the
	// limit. Beyond it, the collector would have to run without a pause.
	thresholdPercent = 90
	// Memory that no consumer is to blame for is looked into again when it has grown by this share.
	recheckPercent = 2
	// Over half of the limit, and only while something allocates, usage is also polled:
	// the notice of a collection can come a whole cycle late.
	pollInterval = 10 * time.Millisecond
)

// A Consumer is a cell with its goroutines, or a job. It must be comparable.
type Consumer interface {
	// Suspend stops the consumer soon, until ctx ends. It does not wait.
	Suspend(ctx context.Context)
	// IsBusy reports whether the suspension has stopped it in the middle of the user's code.
	IsBusy() bool
	// Fail stops it for good. It does not wait, but returns a function that does,
	// for a limited time, until the consumer's memory is garbage.
	Fail(violation Violation) (wait func())
}

// A Violation says why a consumer is failed.
type Violation struct {
	Limit Limit
	// Requested is the size of the allocation that was refused, or 0 if the consumer grew by small ones.
	Requested int64
}

// A Monitor enforces the runtime's memory limit on the consumers of a session. It
// runs only after a collection or for a large allocation, so an idle session stays idle.
type Monitor struct {
	listConsumers func() []Consumer
	ctx           context.Context
	cancel        context.CancelFunc
	wake          chan struct{}

	// cellEnded is set if a cell has ended since live memory was last acceptable, and so may be the one to blame.
	cellEnded      atomic.Bool
	endedCellCount atomic.Int64

	mu       sync.Mutex
	requests []*request

	// Only the monitor's goroutine uses these.
	acceptedBytes int64 // live memory that was over the threshold with no consumer to blame
	nextCheck     time.Time
}

// A request is a large allocation that waits for a decision.
type request struct {
	consumer Consumer
	bytes    int64
	granted  chan bool
}

// NewMonitor sets the default limit, once for the process, and starts a monitor.
// ListConsumers returns the oldest first.
func NewMonitor(listConsumers func() []Consumer) *Monitor {
	applyInitialLimit()
	m := &Monitor{listConsumers: listConsumers, wake: make(chan struct{}, 1)}
	m.ctx, m.cancel = context.WithCancel(context.Background())
	notifyOfCollections(m.ctx, m.wake)
	go m.run()
	return m
}

// Close stops the monitor, and grants all requests from then on.
func (m *Monitor) Close() { m.cancel() }

// NoteCellEnded is called when a cell has returned.
func (m *Monitor) NoteCellEnded() {
	m.cellEnded.Store(true)
	m.endedCellCount.Add(1)
}

// notifyOfCollections signals wake after each garbage collection, until ctx ends.
func notifyOfCollections(ctx context.Context, wake chan<- struct{}) {
	runtime.AddCleanup(new(*byte), func(struct{}) { // a pointer, since the runtime packs smaller objects together
		if ctx.Err() == nil {
			notifyOfCollections(ctx, wake)
			signal(wake)
		}
	}, struct{}{})
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Reserve returns once the consumer may allocate so many bytes, or else reports
// false, having failed the consumer. It may fail another one to make room.
func (m *Monitor) Reserve(consumer Consumer, bytes int64) bool {
	usage := ReadUsage()
	if bytes <= usage.Limit-usage.InUse {
		return true
	}
	r := &request{consumer, bytes, make(chan bool, 1)}
	m.mu.Lock()
	m.requests = append(m.requests, r)
	m.mu.Unlock()
	signal(m.wake)
	select {
	case granted := <-r.granted:
		return granted
	case <-m.ctx.Done():
		return true
	}
}

func (m *Monitor) listRequests() []*request {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.requests)
}

func (m *Monitor) answer(r *request, granted bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.requests = slices.DeleteFunc(m.requests, func(other *request) bool { return other == r })
	r.granted <- granted
}

func (m *Monitor) run() {
	var poll <-chan time.Time
	var previous Usage
	for {
		select {
		case <-m.ctx.Done():
			return
		case <-m.wake:
		case <-poll:
		}
		usage := ReadUsage()
		m.acceptedBytes = min(m.acceptedBytes, usage.Live)
		overThreshold := m.isOverThreshold(usage)
		if len(m.listRequests()) > 0 || overThreshold && (usage.Live > usage.Limit || time.Now().After(m.nextCheck)) {
			start := time.Now()
			m.enforce()
			m.nextCheck = time.Now().Add(min(time.Since(start), time.Second)) // garbage can cause one false alarm after another
		}
		if usage.InUse <= max(usage.Limit, m.acceptedBytes+usage.Limit/100*recheckPercent) { // Live may predate what the cell added
			m.cellEnded.Store(false)
		}
		poll = nil
		if overThreshold || usage.InUse > usage.Limit/2 && usage.Allocated-previous.Allocated > noiseBytes {
			poll = time.After(pollInterval)
		}
		previous = usage
	}
}

func (m *Monitor) isOverThreshold(usage Usage) bool {
	percent := usage.Limit / 100
	return usage.Live > thresholdPercent*percent && usage.Live-m.acceptedBytes > recheckPercent*percent
}

// grantRequests grants those that fit, and reports whether nothing is left to decide.
func (m *Monitor) grantRequests(usage Usage) bool {
	free := usage.Limit - usage.Live
	for _, r := range m.listRequests() {
		if r.bytes <= free {
			free -= r.bytes
			m.answer(r, true)
		}
	}
	return len(m.listRequests()) == 0 && !m.isOverThreshold(usage)
}

// enforce fails consumers until every request is answered and no consumer is growing past the threshold.
func (m *Monitor) enforce() {
	for m.ctx.Err() == nil {
		usage, requests := ReadUsage(), m.listRequests()
		oversize := slices.IndexFunc(requests, func(r *request) bool { return r.bytes > usage.Limit })
		if oversize >= 0 {
			m.fail(requests[oversize].consumer)()
			continue
		}
		if len(requests) > 0 && m.grantRequests(collectGarbage()) { // mostly it was only garbage in the way
			return
		}
		wait := m.failCulprit()
		if wait == nil {
			return
		}
		wait()
	}
}

// fail returns the function that waits for the consumer's end, and gives its memory back to the system.
func (m *Monitor) fail(consumer Consumer) (wait func()) {
	requests := slices.DeleteFunc(m.listRequests(), func(r *request) bool { return r.consumer != consumer })
	violation := Violation{Limit: describeLimit(ReadUsage().Limit)}
	for _, r := range requests {
		violation.Requested = max(violation.Requested, r.bytes)
	}
	awaitEnd := consumer.Fail(violation)
	for _, r := range requests {
		m.answer(r, false)
	}
	return func() {
		awaitEnd()
		debug.FreeOSMemory()
		m.acceptedBytes = ReadUsage().Live // what it left in a variable is no other consumer's growth
	}
}
