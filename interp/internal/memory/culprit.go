package memory

import (
	"context"
	"slices"
	"time"
)

// The runtime does not say which goroutine live memory belongs to. So the monitor
// suspends all consumers, and lets each run alone for a moment between two collections.

const (
	settleTime = 20 * time.Millisecond // for consumers to reach a point at which they can be suspended
	trialTime  = 100 * time.Millisecond
	// A trial ends early when live memory has grown by this share of the limit.
	trialGrowthPercent = 2
	// Growth up to this much may be a buffer or an interpreter, and blames nobody.
	noiseBytes = 64 << 10
	// Over the limit itself, this much is enough.
	slowGrowthBytes = 1 << 10
	// Growth that a few temporary values could explain must continue in this many further trials.
	workingSetBytes   = 4 << 20
	confirmationCount = 5
	maxTrialRepeats   = 5
)

// A suspension holds consumers stopped.
type suspension struct {
	ctx     context.Context
	resumes map[Consumer]context.CancelFunc
}

func (s suspension) suspend(consumer Consumer) {
	ctx, resume := context.WithCancel(s.ctx)
	s.resumes[consumer] = resume
	consumer.Suspend(ctx)
}

// failCulprit fails the consumer that grows most, and returns the function that
// waits for its end. It returns nil if there is room after all, or nobody to blame.
func (m *Monitor) failCulprit() (wait func()) {
	ctx, resumeAll := context.WithCancel(m.ctx)
	defer resumeAll()
	s, consumers := suspension{ctx, map[Consumer]context.CancelFunc{}}, m.listConsumers()
	for _, consumer := range consumers {
		s.suspend(consumer)
	}
	time.Sleep(settleTime)
	collectGarbage() // what is in a sync.Pool takes two collections
	usage := collectGarbage()
	if m.grantRequests(usage) {
		return nil
	}

	growth := map[Consumer]int64{}
	for _, consumer := range consumers {
		if m.sumRequests(consumer) == 0 {
			growth[consumer] = m.measureGrowth(s, consumer)
		}
	}
	for _, r := range m.listRequests() {
		growth[r.consumer] += r.bytes
	}
	culprit := findLargest(growth)
	switch {
	case culprit != nil && m.sumRequests(culprit) > 0:
		// A request that was made during a trial has yet to be tried.
		if m.grantRequests(collectGarbage()) || m.sumRequests(culprit) == 0 {
			return func() {}
		}
	case growth[culprit] > noiseBytes && m.keepsGrowing(s, culprit, noiseBytes):
	case len(m.listRequests()) > 0:
		culprit = m.listRequests()[0].consumer
	case usage.Live <= usage.Limit || m.cellEnded.Load():
		culprit = nil
	case growth[culprit] > slowGrowthBytes && m.keepsGrowing(s, culprit, slowGrowthBytes):
	case min(usage.Live, ReadUsage().Live) > m.acceptedBytes+m.acceptedBytes/4:
		// A buffer that doubles inside a library grows in large steps that no trial catches.
		culprit = findNewestBusy(consumers)
	default:
		culprit = nil
	}
	m.acceptedBytes = ReadUsage().Live
	if culprit == nil {
		return nil
	}
	return m.fail(culprit)
}

// keepsGrowing tells growth from a working set that happened to be larger at the end of the first trial.
func (m *Monitor) keepsGrowing(s suspension, consumer Consumer, minBytes int64) bool {
	conclusiveBytes := max(ReadUsage().Limit/100*trialGrowthPercent, workingSetBytes)
	var total int64
	for range confirmationCount {
		growth := m.measureGrowth(s, consumer)
		total += growth
		if m.sumRequests(consumer) > 0 || total > conclusiveBytes {
			return true
		}
		if growth <= minBytes {
			return false
		}
	}
	return true
}

func findNewestBusy(consumers []Consumer) Consumer {
	for _, consumer := range slices.Backward(consumers) {
		if consumer.IsBusy() {
			return consumer
		}
	}
	return nil
}

func findLargest(growth map[Consumer]int64) (largest Consumer) {
	for consumer, bytes := range growth {
		if largest == nil || bytes > growth[largest] {
			largest = consumer
		}
	}
	return largest
}

func (m *Monitor) sumRequests(consumer Consumer) (bytes int64) {
	for _, r := range m.listRequests() {
		if r.consumer == consumer {
			bytes += r.bytes
		}
	}
	return bytes
}

// measureGrowth returns the live memory that a suspended consumer adds when it runs alone.
// It repeats a trial during which a cell or job started, whose memory would be counted too.
func (m *Monitor) measureGrowth(s suspension, consumer Consumer) (growth int64) {
	for range maxTrialRepeats {
		endedCellCount := m.endedCellCount.Load()
		growth = m.runTrial(s, consumer)
		if !m.suspendNewConsumers(s) && m.endedCellCount.Load() == endedCellCount {
			break
		}
		time.Sleep(settleTime)
		collectGarbage()
	}
	return growth
}

// suspendNewConsumers reports whether there were any.
func (m *Monitor) suspendNewConsumers(s suspension) (found bool) {
	for _, consumer := range m.listConsumers() {
		if s.resumes[consumer] == nil {
			s.suspend(consumer)
			found = true
		}
	}
	return found
}

func (m *Monitor) runTrial(s suspension, consumer Consumer) int64 {
	before := ReadUsage()
	s.resumes[consumer]()
	for end := time.Now().Add(trialTime); time.Now().Before(end) && m.sumRequests(consumer) == 0; {
		time.Sleep(time.Millisecond)
		usage := ReadUsage()
		if usage.Live-before.Live > usage.Limit/100*trialGrowthPercent || usage.InUse > max(before.InUse, usage.Limit)+usage.Limit/100*trialGrowthPercent {
			break
		}
	}
	s.suspend(consumer)
	time.Sleep(settleTime)
	return collectGarbage().Live - before.Live
}
