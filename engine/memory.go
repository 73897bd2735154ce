package engine

import "github.com/runnel-go/runnel/engine/internal/footprint"

// MeasureCollected returns the size of what Collect has gathered so far.
func (k resultSink) MeasureCollected() int64 {
	r := k.results
	r.mu.Lock()
	defer r.mu.Unlock()
	return footprint.Measure(r.collected).Bytes
}
