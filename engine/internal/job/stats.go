package job

import (
	"time"

	"github.com/runnel-go/runnel/engine/internal/flow"
)

// Stats is a summary of a job's counts.
type Stats struct {
	Read, Late, InGap, Unfired int64
	Checkpoints, Restarts      int64
	Progress                   float64 // -1 if unknown
	Watermark                  int64
	Elapsed                    time.Duration
	Mode                       string
}

// Stats reads the counts without disturbing the job.
func (j *Job) Stats() Stats {
	stats := Stats{Progress: -1, Watermark: flow.MinTime}
	if j.Ended() {
		stats.Elapsed, stats.Mode = j.runtime, j.mode
	} else {
		stats.Elapsed, stats.Mode = time.Since(j.started), j.currentMode()
	}
	a := j.current.Load()
	if a == nil {
		return stats
	}
	stats.Read, stats.Checkpoints, stats.Restarts = a.readBefore, j.checkpoints.Load(), j.restarts.Load()
	var progress, sources float64
	known, holding := true, int64(flow.MaxTime)
	for _, n := range a.nodes {
		var done, total float64
		for _, s := range a.subtasks[n] {
			c := &s.Counts
			stats.Late += c.Late.Load()
			stats.InGap += c.InGap.Load()
			stats.Unfired += c.Unfired.Load()
			if n.Source != nil {
				stats.Read += c.Out.Load()
				known = known && c.Total.Load() >= 0
				done, total = done+float64(c.Done.Load()), total+float64(c.Total.Load())
			}
			if n.Watermarks {
				stats.Watermark = max(stats.Watermark, c.Watermark.Load())
				if !c.Idle.Load() {
					holding = min(holding, c.Watermark.Load())
				}
			}
		}
		if total > 0 {
			progress, sources = progress+min(done/total, 1), sources+1
		}
	}
	stats.Watermark = min(stats.Watermark, holding)
	if known && sources > 0 {
		stats.Progress = progress / sources
	}
	return stats
}
