package engine

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/runnel-go/runnel/engine/internal/inside"
	"github.com/runnel-go/runnel/engine/internal/plan"
	"github.com/runnel-go/runnel/engine/internal/record"
)

// MaxRecording is the most records that a [Recording] can hold.
const MaxRecording = 1_000_000

// A Recording holds, in memory, what the live sources of a stream gave and when.
type Recording struct{ recorded *record.Recording }

// Record runs the live sources of this stream, and nothing else of it, until
// they have given limit records, d has passed, or they have ended. A source
// that cannot be read twice, such as a channel, loses what it gives meanwhile.
func (s *DataStream) Record(limit int, d time.Duration) (*Recording, error) {
	c := newCall("Record")
	if err := s.check(c); err != nil {
		return nil, err
	}
	sources := record.Sources(s.edges, func(n *plan.Node) bool { return n.Extent != plan.Bounded })
	switch {
	case limit < 1 || limit > MaxRecording:
		return nil, c.reject(fmt.Errorf("the limit is %d records; it must be from 1 to %d", limit, MaxRecording))
	case d <= 0:
		return nil, c.reject(fmt.Errorf("the time is %v; it must be positive", d))
	case len(sources) == 0:
		return nil, c.reject(errors.New("the stream has no live source, so every run reads the same records as it is"))
	}
	ctx, cancel := context.WithTimeout(context.Background(), d)
	defer cancel()
	var recorded *record.Recording
	var err error
	runner := inside.Runner()
	inside.Wait(ctx, func(ctx context.Context) { recorded, err = record.Run(ctx, sources, limit, runner) })
	if err != nil {
		return nil, err
	}
	return &Recording{recorded}, nil
}

// Replay returns the given stream with the recording in place of its live
// sources. That may be the recorded stream or any other that is built on the
// same sources. The result is bounded and runs at full speed, on a clock that
// shows each record's recorded time of arrival.
func (r *Recording) Replay(stream Stream) *DataStream {
	s := unwrap(stream)
	return newCall("Replay").extend(func() (*DataStream, error) {
		if r == nil || r.recorded == nil {
			return nil, errors.New("the recording is nil")
		}
		edges, err := r.recorded.Replay(s.edges)
		return &DataStream{edges: edges, elem: s.elem}, err
	}, s)
}

// Len returns the number of records.
func (r *Recording) Len() int { return r.recorded.Records }

func (r *Recording) String() string {
	var parts []string
	for i, n := range r.recorded.Sources {
		parts = append(parts, fmt.Sprintf("%d from %s", r.recorded.Tracks[i].Records(), n.Call()))
	}
	return fmt.Sprintf("recording of %v, begun at %s; records: %s",
		r.recorded.Took.Round(time.Millisecond), r.recorded.Began.Format(time.TimeOnly), strings.Join(parts, ", "))
}
