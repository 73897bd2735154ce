package job

import (
	"sync/atomic"

	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/plan"
)

// A source may read legs*legLength records beyond the event time of the slowest
// in its convoy. What it reads beyond that would only pile up in windows.
const (
	legs      = 8
	legLength = 2048
)

// A convoy is a group of sources that keep together in event time. The slowest
// is never held, and one that is waiting for input holds nobody, so a convoy
// cannot come to a halt.
type convoy struct {
	members []*source
}

// A source is a stage that reads.
type source struct {
	*stage
	reader flow.Reader
	read   int64
	// replayPath leads to its watermark operator. It is nil unless deferred records may take it twice.
	replayPath []*step

	convoy    *convoy
	assigners []*flow.Counts // of the stages that make its watermarks
	history   [legs]int64    // its watermark at the end of each of the latest legs
	leg       int64

	holds atomic.Int64 // others may not run far past this time
	needs atomic.Int64 // the time that it is waiting for the others to reach
}

func (c *convoy) join(s *source, assigner *flow.Counts) {
	if s.assigners = append(s.assigners, assigner); s.convoy != nil {
		return
	}
	s.convoy, c.members = c, append(c.members, s)
	for i := range s.history {
		s.history[i] = flow.MinTime
	}
	s.needs.Store(flow.MaxTime)
	s.holds.Store(s.hold(flow.MinTime, true))
}

// hold returns the time to which s holds the others.
func (s *source) hold(watermark int64, reading bool) int64 {
	if !reading || watermark == flow.MinTime && s.node.Extent != plan.Bounded {
		return flow.MaxTime
	}
	return watermark
}

func (s *source) tooFarAhead() bool {
	if s.convoy == nil || len(s.convoy.members) == 1 {
		return false
	}
	needs := s.history[s.leg%legs]
	s.needs.Store(needs) // before looking, so that no wake-up is missed
	for _, other := range s.convoy.members {
		if other != s && other.holds.Load() < needs {
			return true
		}
	}
	s.needs.Store(flow.MaxTime)
	return false
}

// advanced notes the outcome of a read.
func (s *source) advanced(n int, more bool) {
	if s.read += int64(n); s.convoy == nil {
		return
	}
	watermark := int64(flow.MaxTime)
	for _, a := range s.assigners {
		if !a.Idle.Load() {
			watermark = min(watermark, a.Watermark.Load())
		}
	}
	for ; s.leg < s.read/legLength; s.leg++ {
		// An idle assigner says nothing of how far the source has come.
		if s.history[s.leg%legs] = watermark; watermark == flow.MaxTime {
			s.history[s.leg%legs] = flow.MinTime
		}
	}
	holds := s.hold(watermark, more && n > 0)
	if before := s.holds.Swap(holds); before < holds {
		for _, other := range s.convoy.members {
			if needs := other.needs.Load(); other != s && needs != flow.MaxTime && before < needs && needs <= holds {
				other.sub.Wake()
			}
		}
	}
}
