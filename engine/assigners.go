package engine

import (
	"fmt"
	"math"
	"time"

	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/window"
)

// A WindowAssigner says which windows a record belongs to. Windows of a fixed
// size are counted from 1970 UTC, shifted by their offset.
type WindowAssigner struct {
	spec window.Assigner
	err  error
}

func (a WindowAssigner) String() string {
	if a.err != nil {
		return a.err.Error()
	}
	return a.spec.String()
}

// maxOverlap is the most sliding windows that one record may belong to.
const maxOverlap = 1_000_000

func gridWindows(clock flow.Clock, size, slide time.Duration, offsets []time.Duration) WindowAssigner {
	a := window.Assigner{Layout: window.Grid, Clock: clock}
	offset, err := optional("offset", offsets, 0)
	var errs [3]error
	a.Size, errs[0] = millis("window size", size, 1)
	a.Slide, errs[1] = millis("slide", slide, 1)
	a.Offset, errs[2] = millis("offset", offset, math.MinInt64)
	switch err = first(err, first(errs[:]...)); {
	case err != nil:
	case offset.Abs() >= slide:
		err = fmt.Errorf("the offset is %v; it must be less than the %v from one window to the next", offset, slide)
	case size/slide > maxOverlap:
		err = fmt.Errorf("each record would be in %d windows, over the limit of %d; use a longer slide", size/slide, maxOverlap)
	}
	return WindowAssigner{a, err}
}

func sessionWindows(clock flow.Clock, gap time.Duration) WindowAssigner {
	ms, err := millis("gap", gap, 1)
	return WindowAssigner{window.Assigner{Layout: window.Sessions, Clock: clock, Size: ms}, err}
}

// TumblingEventTimeWindows puts each record in the one window of the given size that holds its timestamp.
func TumblingEventTimeWindows(size time.Duration, offset ...time.Duration) WindowAssigner {
	return gridWindows(flow.EventTime, size, size, offset)
}

// SlidingEventTimeWindows starts a window of the given size every slide, and
// puts each record in all that hold its timestamp.
func SlidingEventTimeWindows(size, slide time.Duration, offset ...time.Duration) WindowAssigner {
	return gridWindows(flow.EventTime, size, slide, offset)
}

// EventTimeSessionWindows groups records that are at most gap apart. A session
// ends one gap after its last record.
func EventTimeSessionWindows(gap time.Duration) WindowAssigner {
	return sessionWindows(flow.EventTime, gap)
}

// TumblingProcessingTimeWindows is [TumblingEventTimeWindows] by the clock. Like
// all processing-time windows, those still open fire when input ends.
func TumblingProcessingTimeWindows(size time.Duration, offset ...time.Duration) WindowAssigner {
	return gridWindows(flow.ProcessingTime, size, size, offset)
}

// SlidingProcessingTimeWindows is [SlidingEventTimeWindows] by the clock.
func SlidingProcessingTimeWindows(size, slide time.Duration, offset ...time.Duration) WindowAssigner {
	return gridWindows(flow.ProcessingTime, size, slide, offset)
}

// ProcessingTimeSessionWindows is [EventTimeSessionWindows] by the clock.
func ProcessingTimeSessionWindows(gap time.Duration) WindowAssigner {
	return sessionWindows(flow.ProcessingTime, gap)
}

// GlobalWindows puts all records of a key in one window, which fires only if it is given a trigger.
func GlobalWindows() WindowAssigner {
	return WindowAssigner{spec: window.Assigner{Layout: window.Global}}
}
