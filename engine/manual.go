package engine

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync/atomic"
	"time"

	"github.com/runnel-go/runnel/engine/internal/column"
	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/inside"
	"github.com/runnel-go/runnel/engine/internal/plan"
	"github.com/runnel-go/runnel/engine/internal/tape"
	"github.com/runnel-go/runnel/engine/internal/udf"
)

// A ManualSource is a stream that is fed by hand, from later cells or from a
// test. Each of its calls returns when every job that reads it has dealt with
// the input, right up to its sinks, and returns the error of one that has failed
// meanwhile. So a job's own functions must not call them.
//
// It keeps what it has been fed, and a job that starts later gets all of that first.
//
// A job that has no other live source runs on a clock that starts at
// time.UnixMilli(0) and moves only by SetClock and AdvanceClock.
type ManualSource struct {
	*DataStream
	track     *tape.Track
	watermark atomic.Int64
}

// ManualSource returns a source of records of the sample's type. With a
// timestamp selector, as for [MonotonousTimestamps], they have event time, and
// the watermark moves only by [ManualSource.Watermark].
func (e *Environment) ManualSource(sample any, timestamp ...Selector) *ManualSource {
	c := newCall("ManualSource")
	m := &ManualSource{track: &tape.Track{Elem: reflect.TypeOf(sample), Manual: true}}
	m.watermark.Store(flow.MinTime)
	m.DataStream = e.source(c, func(n *plan.Node) error {
		if sample == nil {
			return errors.New("give a sample of the records, as in ManualSource(Event{})")
		}
		n.Source, n.Elem, n.Serial, n.Extent = m.track, m.track.Elem, true, plan.Endless
		selector, err := optional("timestamp selector", timestamp, nil)
		if selector == nil || err != nil {
			return err
		}
		n.Timed, n.Watermarks = true, true
		m.track.Timestamp, n.Detail, err = c.timestampSelector(selector, n.Elem)
		return err
	})
	return m
}

// Send feeds records, in order.
func (m *ManualSource) Send(records ...any) error {
	c := newCall("Send")
	if err := m.check(c); err != nil {
		return err
	}
	values, entries := column.New(m.elem, len(records)), make([]tape.Entry, len(records))
	for i, record := range records {
		if t := reflect.TypeOf(record); !c.identical(m.elem, t) {
			holds, given := contrast(m.elem, t)
			return c.reject(fmt.Errorf("the source holds %s, but record %d is %s", holds, i+1, given))
		}
		values.Set(i, reflect.ValueOf(record))
		entries[i] = tape.Entry{Value: values.From(i), Time: flow.MinTime, Clock: flow.MinTime}
	}
	values.Unshare(0, len(records))
	return m.feed(c, entries...)
}

// Watermark declares that no more records of time t or earlier are to come. A
// window fires once that holds for its last millisecond.
func (m *ManualSource) Watermark(t time.Time) error {
	c, ms := newCall("Watermark"), t.UnixMilli()
	switch latest := m.watermark.Load(); {
	case m.err != nil:
		return m.err
	case m.track.Timestamp == nil:
		return c.reject(fmt.Errorf(`the source has no event time; make it with a timestamp selector, as in ManualSource(%s{}, "Time"), in place of AssignTimestampsAndWatermarks`, udf.TypeName(m.elem)))
	case ms < latest:
		return c.reject(fmt.Errorf("the watermark is already %v later than that, and never goes back", time.Duration(latest-ms)*time.Millisecond))
	}
	m.watermark.Store(ms)
	return m.feed(c, tape.Entry{Kind: tape.Watermark, Time: ms, Clock: flow.MinTime})
}

// Idle keeps the source from holding back the watermark of others, until its next record or watermark.
func (m *ManualSource) Idle() error {
	return m.feed(newCall("Idle"), tape.Entry{Kind: tape.Idle, Clock: flow.MinTime})
}

// SetClock moves processing time on to t, unless it is there already. Timers and
// windows that are due on the way fire, each at its own time.
func (m *ManualSource) SetClock(t time.Time) error {
	return m.feed(newCall("SetClock"), tape.Entry{Kind: tape.Wait, Clock: t.UnixMilli()})
}

// AdvanceClock is SetClock to d after the present processing time.
func (m *ManualSource) AdvanceClock(d time.Duration) error {
	c := newCall("AdvanceClock")
	ms, err := millis("time", d, 0)
	if err != nil {
		return c.reject(err)
	}
	return m.feed(c, tape.Entry{Kind: tape.Advance, Time: ms, Clock: flow.MinTime})
}

// Close ends the stream, which fires the windows that are still open.
func (m *ManualSource) Close() error {
	return m.feed(newCall("Close"), tape.Entry{Kind: tape.End, Clock: flow.MinTime})
}

var errRealClock = errors.New("a job that reads this source also reads a live one, so it runs on the real clock")

func (m *ManualSource) feed(c *call, entries ...tape.Entry) error {
	if err := m.check(c); err != nil || len(entries) == 0 {
		return err
	}
	last, players, err := m.track.Add(entries...)
	if err != nil {
		return c.reject(err)
	}
	inside.Wait(context.Background(), func(ctx context.Context) {
		for _, p := range players {
			p.Await(ctx, m.track, last)
		}
	})
	for _, p := range players {
		if failure := p.Job().Err(); failure != nil && !errors.Is(failure, ErrCanceled) {
			return failure
		}
		if kind := entries[0].Kind; !p.OwnClock && (kind == tape.Wait || kind == tape.Advance) {
			return c.reject(errRealClock)
		}
	}
	return nil
}
