// Package record runs sources by themselves and keeps what they give on tape.
package record

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/runnel-go/runnel/engine/host"
	"github.com/runnel-go/runnel/engine/internal/column"
	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/job"
	"github.com/runnel-go/runnel/engine/internal/plan"
	"github.com/runnel-go/runnel/engine/internal/tape"
)

// A Recording is what some sources gave, in the order and at the times that they gave it.
type Recording struct {
	Sources []*plan.Node
	Tracks  []*tape.Track // one for each source
	Records int
	Began   time.Time
	Took    time.Duration
}

// Sources returns the sources of the given edges for which wanted is true.
func Sources(edges []plan.Input, wanted func(*plan.Node) bool) []*plan.Node {
	return slices.DeleteFunc(plan.Upstream(edges), func(n *plan.Node) bool { return n.Source == nil || !wanted(n) })
}

// Run records until there are limit records, the sources have ended, or ctx has.
// They run at parallelism 1 and take turns as they would in such a job. Bounded
// ones are recorded without a clock, since their timing means nothing.
func Run(ctx context.Context, sources []*plan.Node, limit int, runner host.Runner) (*Recording, error) {
	r := &recorder{Recording: &Recording{Sources: sources, Began: time.Now()}, limit: limit, full: make(chan struct{})}
	var sinks []*plan.Node
	for _, n := range sources {
		source, track := *n, &tape.Track{Elem: n.Elem, Start: flow.MinTime}
		source.Serial, r.Tracks = true, append(r.Tracks, track)
		sinks = append(sinks, &plan.Node{
			Op: "Record", Site: n.Site, Identical: n.Identical, Inputs: []plan.Input{{From: &source, Elem: n.Elem}},
			Spec: &microphone{recorder: r, track: track, timed: n.Extent != plan.Bounded},
		})
	}
	j := job.New(sinks, job.Config{Parallelism: 1}, runner)
	if err := j.Err(); err != nil {
		return nil, err
	}
	j.Start(j)
	select {
	case <-j.Done():
	case <-r.full:
	case <-ctx.Done():
	}
	stopped := j.Now()
	r.Took = time.Since(r.Began)
	j.Cancel()
	<-j.Done()
	if err := j.Err(); err != nil && !errors.Is(err, job.ErrCanceled) {
		return nil, err
	}
	for _, track := range r.Tracks {
		if track.Start != flow.MinTime && !r.cut {
			_, _, _ = track.Add(tape.Entry{Kind: tape.Wait, Clock: stopped}) // one that has ended needs none
		}
	}
	return r.Recording, nil
}

// A recorder is used by the one thread of its job.
type recorder struct {
	*Recording
	limit int
	full  chan struct{}
	cut   bool // a record was left out, so nothing after it counts
}

// A microphone is the sink that writes one track.
type microphone struct {
	*recorder
	track *tape.Track
	timed bool
	sub   *flow.Subtask
}

func (m *microphone) New(s *flow.Subtask) flow.Operator {
	if m.sub = s; m.timed {
		m.track.Start = s.Job().Now()
	}
	return m
}

func (m *microphone) Process(_ int, b *flow.Batch) {
	if m.cut {
		return
	}
	n := min(b.Len, m.limit-m.Records)
	values := column.New(m.track.Elem, n)
	if n > 0 {
		values.Copy(0, b.Values, n)
	}
	marks := b.Marks
	for i := 0; ; i++ {
		for ; len(marks) > 0 && int(marks[0].Pos) == i; marks = marks[1:] {
			if m.add(tape.Entry{Kind: tape.Watermark, Time: marks[0].Time}); marks[0].Idle {
				m.add(tape.Entry{Kind: tape.Idle})
			}
		}
		if i == n {
			break
		}
		m.add(tape.Entry{Value: values.From(i), Time: b.Time(i)})
	}
	m.Records += n
	// A bounded source gets to show whether it ends here; a live one might never.
	if m.cut = n < b.Len || m.timed && m.Records == m.limit; m.cut {
		close(m.full)
	}
}

func (m *microphone) Finish() {
	if !m.cut {
		m.add(tape.Entry{Kind: tape.End})
	}
}

func (m *microphone) add(e tape.Entry) {
	if e.Clock = flow.MinTime; m.timed {
		e.Clock = m.sub.Job().Now()
	}
	_, _, _ = m.track.Add(e) // the end comes last
}

// Track returns what was recorded of a source, or nil. A source that was written
// again in the same words counts as the same. Unless it is a guess, the words
// have to say what is read, as a socket's do and a function's do not.
func (r *Recording) Track(n *plan.Node, guess bool) (*tape.Track, error) {
	if i := slices.Index(r.Sources, n); i >= 0 {
		return r.Tracks[i], nil
	}
	if !guess && slices.Contains([]string{"", "channel", "iterator"}, n.Detail) {
		return nil, nil
	}
	var found *tape.Track
	for i, known := range r.Sources {
		if known.Op != n.Op || known.Detail != n.Detail || !n.Identical(known.Elem, n.Elem) {
			continue
		}
		if found != nil {
			return nil, fmt.Errorf("%s: several recorded sources look like this one; build on the very stream that was recorded", n.Label())
		}
		found = r.Tracks[i]
	}
	return found, nil
}

// Replay returns the plan of the given edges with its live sources replaced by tracks that end.
func (r *Recording) Replay(edges []plan.Input) (replayed []plan.Input, err error) {
	ended := map[*tape.Track]*tape.Track{}
	for _, track := range r.Tracks {
		ended[track] = track.Copy()
		_, _, _ = ended[track].Add(tape.Entry{Kind: tape.End, Clock: flow.MinTime}) // it may have one
	}
	replaced := false
	replayed = plan.Rewrite(edges, func(n, copied *plan.Node) {
		live := n.Source != nil && n.Extent != plan.Bounded
		if copied.Extent = plan.Bounded; !live || err != nil {
			return
		}
		var track *tape.Track
		if track, err = r.Track(n, true); track == nil && err == nil {
			err = fmt.Errorf("%s (%s) is not in the recording; record this stream", n.Call(), n.Site)
		}
		copied.Source, copied.Serial, replaced = ended[track], true, true
		copied.Op, copied.Detail = "Replay", n.Call()
	})
	if !replaced && err == nil {
		err = errors.New("the stream reads none of the recorded sources")
	}
	return replayed, err
}
