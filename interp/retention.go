package interp

import (
	"context"
	"errors"
	"maps"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/runnel-go/runnel/display"
	"github.com/runnel-go/runnel/engine/host/jobmemory"
	"github.com/runnel-go/runnel/interp/internal/memory"
)

// What jobs that have ended keep for :state, :why, :plan, :peek and :show.
const (
	keptEndedJobs = 100
	maxJobBytes   = 8 << 20  // of state and sample records, for one job
	maxTotalBytes = 32 << 20 // with tables and accumulators, for all; the newest jobs go first
	minJobBytes   = 64 << 10 // what a job beyond that total still keeps
	// :why calls key selectors again. What they keep alive cannot be measured, so
	// once the live heap is over this size, only the newest job keeps its own.
	maxHeapWithSelectors = 96 << 20
)

// stateSizeTimeout bounds the wait of :jobs for a subtask to finish its batch.
const stateSizeTimeout = 500 * time.Millisecond

// A retention is what a job that has ended still holds. Session.inspection guards it.
type retention struct {
	jobmemory.Retention
	stateBytes, accumulatorBytes int64
	finalStateBytes              int64 // before it was released
}

// releaseEndedJobs frees what jobs that have ended hold beyond their share.
func (s *Session) releaseEndedJobs() {
	if s.hasUnreleasedJob() {
		s.inspection.Lock()
		defer s.inspection.Unlock()
		s.applyRetention()
	}
}

// tryReleaseEndedJobs is releaseEndedJobs for a cell's thread, which an inspection may be waiting for.
func (s *Session) tryReleaseEndedJobs() {
	if s.hasUnreleasedJob() && s.inspection.TryLock() {
		defer s.inspection.Unlock()
		s.applyRetention()
	}
}

// lockInspection keeps jobs from being released until unlock is called. Those that
// have ended are released first, so that an answer does not depend on timing.
func (s *Session) lockInspection() (unlock func()) {
	s.releaseEndedJobs()
	s.inspection.RLock()
	return s.inspection.RUnlock
}

func (s *Session) hasUnreleasedJob() bool {
	return slices.ContainsFunc(s.Jobs(), func(job *Job) bool { return !job.released.Load() && job.Ended() })
}

func (s *Session) applyRetention() {
	ended := slices.DeleteFunc(s.Jobs(), func(job *Job) bool { return !job.Ended() })
	slices.Reverse(ended)
	heapIsSmall := memory.ReadUsage().Live <= maxHeapWithSelectors
	remainingBytes := int64(maxTotalBytes)
	for age, job := range ended {
		r := &job.retention
		if !job.released.Load() {
			job.releaseFirst()
		}
		if age > 0 && !heapIsSmall {
			job.limitState(jobmemory.Retention{Bytes: r.Bytes})
		}
		bytes := r.stateBytes + job.tableBytes.Load() + r.accumulatorBytes
		if age == 0 || age < keptEndedJobs && bytes <= remainingBytes {
			remainingBytes = max(0, remainingBytes-bytes)
			continue
		}
		job.limitState(jobmemory.Retention{Bytes: minJobBytes, KeySelectors: r.KeySelectors && age < keptEndedJobs})
		if job.tableBytes.Load() > minJobBytes {
			job.releaseTable()
		}
		if age >= keptEndedJobs || r.accumulatorBytes > minJobBytes { // accumulators are the client's to keep
			s.mu.Lock()
			s.jobs = slices.DeleteFunc(s.jobs, func(other *Job) bool { return other == job })
			s.mu.Unlock()
		}
	}
}

// releaseFirst measures what a job has left, and frees its operators.
func (j *Job) releaseFirst() {
	if local, ok := jobmemory.Open(j.client); ok {
		j.retention.finalStateBytes, _ = local.MeasureState(context.Background(), stateSizeTimeout)
	}
	j.limitState(jobmemory.Retention{Bytes: maxJobBytes, KeySelectors: true})
	j.retention.accumulatorBytes = jobmemory.MeasureShared(slices.Collect(maps.Values(j.client.Accumulators()))).Bytes
	j.mu.Lock()
	j.measureTable()
	j.mu.Unlock()
	if errors.Is(j.Err(), memory.ErrLimit) {
		debug.FreeOSMemory()
	}
	j.released.Store(true)
}

// measureTable is called with j.mu held, once the job has ended.
func (j *Job) measureTable() {
	j.tableBytes.Store(jobmemory.MeasureShared(j.live).Bytes)
}

func (j *Job) limitState(limit jobmemory.Retention) {
	local, ok := jobmemory.Open(j.client)
	if ok && limit != j.retention.Retention {
		j.retention.Retention, j.retention.stateBytes = limit, local.Release(limit)
	}
}

// releaseTable frees the rows of the job's table, unless a front end has yet to show them.
func (j *Job) releaseTable() {
	if !j.settling.TryLock() {
		return
	}
	defer j.settling.Unlock()
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.holds == 0 && len(j.atEnd) == 0 {
		last := j.live.Snapshot()
		j.live = releasedTable{int64(last.Rows) + last.LeftOut}
		j.tableBytes.Store(0)
	}
}

// A releasedTable stands in for a table whose rows have been freed.
type releasedTable struct{ rowCount int64 }

func (t releasedTable) Snapshot() display.Snapshot {
	return display.Snapshot{LeftOut: t.rowCount, Inert: true, View: func(int, int) display.View {
		return display.Text("the rows of this job were released to save memory; run it again to see them")
	}}
}

// describeStateSizes returns, for :jobs, the size of each job's state now or at its end.
func (c call) describeStateSizes(jobs []*Job) []string {
	defer c.session.lockInspection()()
	sizes := make([]string, len(jobs))
	var measuring sync.WaitGroup
	for i, job := range jobs {
		measuring.Go(func() { sizes[i] = c.describeStateSize(job) })
	}
	measuring.Wait()
	return sizes
}

func (c call) describeStateSize(job *Job) string {
	local, ok := jobmemory.Open(job.client)
	switch {
	case !ok:
		return ""
	case job.released.Load():
		return memory.FormatBytes(job.retention.finalStateBytes)
	}
	bytes, complete := local.MeasureState(c.ctx, stateSizeTimeout)
	if !complete && bytes == 0 {
		return "unknown"
	}
	if !complete {
		return "over " + memory.FormatBytes(bytes)
	}
	return memory.FormatBytes(bytes)
}
