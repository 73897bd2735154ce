package operator

import (
	"time"

	"github.com/runnel-go/runnel/engine/internal/flow"
)

// Replay holds each record back until its time has come on a clock that starts
// at the first record and runs Speed times as fast as the real one.
type Replay struct{ Speed float64 }

// New implements [flow.Spec].
func (r Replay) New(s *flow.Subtask) flow.Operator { return &replayer{Replay: r, sub: s} }

type replayer struct {
	Replay
	stateless
	sub     *flow.Subtask
	started time.Time
	origin  int64
	part    flow.Batch
}

// replayTick is the shortest wait, so that a fast replay still moves in batches.
const replayTick = time.Millisecond

func (r *replayer) Process(_ int, b *flow.Batch) {
	if b.Len == 0 {
		r.sub.Push(b)
	}
	for lo := 0; lo < b.Len; {
		if r.started.IsZero() {
			r.started, r.origin = time.Now(), b.Time(lo)
		}
		hi, reached := lo, float64(r.origin)+time.Since(r.started).Seconds()*1000*r.Speed
		for hi < b.Len && float64(b.Time(hi)) <= reached {
			hi++
		}
		if hi == lo {
			wait := time.Duration(min((float64(b.Time(lo))-reached)/r.Speed, 60_000) * float64(time.Millisecond))
			flow.Receive(r.sub.Thread, time.After(max(wait, replayTick)))
			continue
		}
		r.part.View(b, lo, hi)
		r.sub.Push(&r.part)
		lo = hi
	}
}
