package tape

import (
	"reflect"
	"time"

	"github.com/runnel-go/runnel/engine/internal/column"
	"github.com/runnel-go/runnel/engine/internal/flow"
)

// A Reader pushes the entries that its job's player gives it, each in a batch of its own.
type Reader struct {
	track  *Track
	sub    *flow.Subtask
	given  chan []Entry
	pushed chan struct{}

	stamp     *flow.Caller // nil unless the track has a selector
	stamped   column.Column
	out       flow.Batch
	watermark int64
	idle      bool
}

// Read implements [flow.Reader].
func (r *Reader) Read(int) (n int, more bool) {
	select {
	case entries := <-r.given:
		defer flow.Signal(r.pushed)
		for _, e := range entries {
			if r.sub.Thread.Check(); e.Kind == End {
				return n, false
			}
			r.push(e)
			n += r.out.Len
		}
	default:
	}
	return n, true
}

func (r *Reader) push(e Entry) {
	out := &r.out
	out.Reset()
	if e.Kind == Watermark {
		r.watermark = max(r.watermark, e.Time)
	}
	if e.Kind != Record || r.idle {
		r.idle = e.Kind == Idle
		out.Mark(flow.Mark{Time: r.watermark, Idle: r.idle})
	}
	if e.Kind == Record {
		out.Len = 1
		out.Values.Copy(0, e.Value, 1)
		out.Values.Unshare(0, 1)
		if t := r.timestamp(e); t != flow.MinTime {
			out.Times = append(out.Times, t)
		}
	}
	r.sub.Push(out)
}

func (r *Reader) timestamp(e Entry) int64 {
	if r.stamp == nil {
		return e.Time
	}
	r.sub.Frame = flow.Frame{Batch: &r.out, Watermark: r.watermark}
	if r.stamp.Map(r.out.Values, &r.stamped, 1); r.stamped.Type.Reflect.Kind() == reflect.Struct {
		return column.As[time.Time](r.stamped, 1)[0].UnixMilli()
	}
	return column.As[int64](r.stamped, 1)[0]
}
