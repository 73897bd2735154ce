package inspect

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/runnel-go/runnel/engine"
	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/inside"
	"github.com/runnel-go/runnel/engine/internal/operator"
	"github.com/runnel-go/runnel/engine/internal/plan"
	"github.com/runnel-go/runnel/engine/internal/tape"
	"github.com/runnel-go/runnel/engine/internal/window"
)

// A Cause is a reason for missing output.
type Cause string

// The causes.
const (
	Failed          Cause = "failed"
	NoSink          Cause = "no sink"
	NoInput         Cause = "no input"
	NothingPasses   Cause = "nothing passes"
	WatermarkShort  Cause = "watermark short"
	WatermarkHeld   Cause = "watermark held"
	ClockShort      Cause = "clock short"
	WrongUnit       Cause = "wrong unit"
	FarFuture       Cause = "far-future timestamp"
	Late            Cause = "late records"
	BetweenWindows  Cause = "between windows"
	WindowUnfilled  Cause = "window unfilled"
	AwaitsEnd       Cause = "awaits the end"
	KeysNeverMatch  Cause = "keys never match"
	TimesNeverMatch Cause = "times never match"
	UnstableKey     Cause = "unstable key"
	SlowOperator    Cause = "slow operator"
	Unread          Cause = "results unread"
	Buffered        Cause = "buffered"
)

// A Finding explains some missing output.
type Finding struct {
	Cause Cause
	What  string // a sentence or two, with the numbers
	Fix   string
	// Waiting is set if nothing need be wrong: more input or more time may cure it.
	Waiting bool
}

// A Diagnosis says why output is missing, the likeliest cause first. A healthy
// job has no findings, only the summary.
type Diagnosis struct {
	Findings []Finding
	Summary  string
}

// Why explains a job's missing output from its state. It calls the job's key
// selectors again on a few of the first records, to see whether they agree with themselves.
func (in Inspector) Why(ctx context.Context, client *engine.JobClient) (*Diagnosis, error) {
	return in.diagnose(ctx, client, true)
}

// Glance is [Inspector.Why] that calls none of the job's functions.
func (in Inspector) Glance(ctx context.Context, client *engine.JobClient) (*Diagnosis, error) {
	return in.diagnose(ctx, client, false)
}

// A diagnosis is a survey with the findings so far.
type diagnosis struct {
	*survey
	findings  []Finding
	explained map[*operatorFacts]bool // a finding already says why these emit nothing
}

func (d *diagnosis) add(o *operatorFacts, f Finding) {
	if d.explained[o] = true; !slices.Contains(d.findings, f) {
		d.findings = append(d.findings, f)
	}
}

func (in Inspector) diagnose(ctx context.Context, client *engine.JobClient, probe bool) (*Diagnosis, error) {
	s, err := in.survey(ctx, client, true)
	if err != nil {
		return nil, err
	}
	d := &diagnosis{survey: s, explained: map[*operatorFacts]bool{}}
	if client.Status() == engine.JobFailed {
		return &Diagnosis{Findings: []Finding{{Cause: Failed, What: "The job failed: " + client.Err().Error()}}}, nil
	}
	for _, o := range s.operators {
		d.checkLoad(o)
	}
	backedUp := len(d.findings) > 0
	var read, written int64
	for _, o := range s.operators {
		d.checkKeys(ctx, o, probe)
		d.checkTimes(o)
		d.checkLeftovers(o)
		if o.Source != nil {
			read += o.out
		} else if o.Elem == nil {
			written += o.in
		}
	}
	for _, o := range s.operators {
		if o.Elem == nil && o.in == 0 && !backedUp {
			d.followBack(o, o.Inputs, written == 0)
		}
	}
	summary := fmt.Sprintf("Nothing is wrong: it has read %s and produced %s, and dropped none.", counted(read, "record"), number(written))
	if len(d.findings) > 0 {
		summary = ""
	} else if written == 0 {
		summary = fmt.Sprintf("No cause was found: it has read %s, and no result has reached a sink so far.", counted(read, "record"))
	}
	return &Diagnosis{d.findings, summary}, ctx.Err()
}

// followBack finds where the records that o lacks on some edges have stopped.
// An empty side output is often good news, so it counts only if sides is set.
func (d *diagnosis) followBack(o *operatorFacts, edges []plan.Input, sides bool) {
	for _, edge := range edges {
		switch from := d.of[edge.From]; {
		case d.explained[from]:
		case from.Source != nil && from.out == 0:
			d.noInput(from)
		case from.Source == nil && from.in == 0:
			d.explained[from] = true
			d.followBack(from, from.Inputs, sides)
		case edge.Side != "":
			if sides && len(edges) == 1 && !slices.ContainsFunc(d.operators, func(r *operatorFacts) bool { return readsMain(r.Node, from.Node) }) {
				d.add(from, Finding{Cause: NothingPasses, Waiting: d.running,
					What: fmt.Sprintf("%s has had %s and sent none to the side output %q.", from.name(), counted(from.in, "record"), edge.Side)})
			}
		case from.out == 0 && from.complete:
			d.explainSilence(from, sides)
		case from.out > 0 && d.running && bufferTimeout(from.Node, d.job.Config.BufferTimeout) < 0:
			d.add(from, Finding{Cause: Buffered,
				What: fmt.Sprintf("The %s from %s wait in a buffer, which is sent on to %s only when it is full.", counted(from.out, "record"), from.name(), title(o.number, o.Node)),
				Fix:  "Give SetBufferTimeout a time that is not negative."})
		}
	}
}

func readsMain(reader, n *plan.Node) bool {
	return slices.ContainsFunc(reader.Inputs, func(e plan.Input) bool { return e.From == n && e.Side == "" })
}

func bufferTimeout(n *plan.Node, fallback time.Duration) time.Duration {
	if n.BufferTimeout != nil {
		return *n.BufferTimeout
	}
	return fallback
}

func (d *diagnosis) noInput(o *operatorFacts) {
	source := fmt.Sprintf("#%d %s (%s)", o.number, o.Call(), o.Site)
	f := Finding{Cause: NoInput, Waiting: true, What: "No input yet: " + source + " has not given a record.", Fix: "Check that something is being sent to it."}
	if track, ok := o.Source.(*tape.Track); ok && track.Manual {
		f.Fix = "Feed it with Send."
	}
	if o.subtasks[0].Counts.Ended.Load() || !d.running {
		f = Finding{Cause: NoInput, What: "There was no input: " + source + " ended without a record.", Fix: "Check that it reads what you mean it to."}
	}
	d.add(o, f)
}

// explainSilence deals with an operator that has had records and emitted none.
func (d *diagnosis) explainSilence(o *operatorFacts, sides bool) {
	if isJoin(o.Node) && min(o.received[0], o.received[1]) == 0 {
		d.explained[o] = true
		d.followBack(o, slices.DeleteFunc(slices.Clone(o.Inputs), func(e plan.Input) bool { return o.received[e.Port] > 0 }), sides)
		return
	}
	switch spec := o.Spec.(type) {
	case window.Spec:
		d.silentWindows(o, spec)
	case operator.IntervalJoin:
		d.silentJoin(o, "within the bounds", "Widen Between, or check its signs: the bounds are for the right record's time minus the left one's.")
	case operator.Sort:
		d.awaitsEnd(o)
	case operator.Filter:
		d.add(o, Finding{Cause: NothingPasses,
			What: fmt.Sprintf("%s has passed none of its %s; the first was %s.", o.name(), counted(o.in, "record"), d.quote(o.first[0][0].record)),
			Fix:  "Check its condition against that record."})
	default:
		if d.running && o.Due[flow.EventTime] != flow.MaxTime {
			d.watermarkShort(o, "its first timer is for "+d.moment(o.Due[flow.EventTime]), o.Due[flow.EventTime])
		} else if d.running && o.Due[flow.ProcessingTime] != flow.MaxTime {
			d.clockShort(o, "timer", o.Due[flow.ProcessingTime]+1)
		} else {
			d.emitsNothing(o)
		}
	}
}

func (d *diagnosis) emitsNothing(o *operatorFacts) {
	d.add(o, Finding{Cause: NothingPasses,
		What: fmt.Sprintf("%s has had %s, but its function has never called emit; the first was %s.",
			o.name(), counted(o.in, "record"), d.quote(slices.Concat(o.first[0], o.first[1])[0].record)),
		Fix: "Check the conditions around emit."})
}

func (d *diagnosis) awaitsEnd(o *operatorFacts) {
	f := Finding{Cause: AwaitsEnd, Waiting: true, What: fmt.Sprintf("%s emits only when its input ends, and has had %s so far.", o.name(), counted(o.in, "record"))}
	if o.Extent != plan.Bounded {
		f.Fix = "If the input does not end, use a window in time instead."
	}
	d.add(o, f)
}

func (d *diagnosis) silentWindows(o *operatorFacts, spec window.Spec) {
	a, rule := spec.Assigner, spec.Trigger.Rule
	// A window has fired if the earliest one that is still open began after the first record.
	first := slices.Concat(o.first[0], o.first[1])[0]
	fired := d.finished || o.Next == (flow.Span{}) || a.NeedsTimestamps() && o.Next.Start > first.time && o.watermark >= first.time
	switch {
	case rule == window.Count && o.unfired+int64(o.Fullest) > 0:
		d.unfilled(o, spec)
	case rule == window.Default && a.Layout == window.Global:
		d.add(o, Finding{Cause: WindowUnfilled, What: fmt.Sprintf("%s holds %s in a global window, which has no trigger and so never fires.", o.name(), counted(o.in, "record")),
			Fix: "Add one, such as Trigger(engine.CountTrigger(10))."})
	case rule == window.Custom && (!fired || o.unfired > 0):
		d.add(o, Finding{Cause: WindowUnfilled, Waiting: d.running, What: fmt.Sprintf("%s has had %s, but its trigger has not fired a window.", o.name(), counted(o.in, "record")),
			Fix: "Check when the trigger returns Fire, and which timers it sets."})
	case isJoin(o.Node) && (fired || d.nearlyEqualKeys(o) != ""):
		d.silentJoin(o, "in the same window", "Check both timestamps, or use a longer window or an IntervalJoin.")
	case fired:
		d.emitsNothing(o)
	case a.Layout == window.Partition:
		d.awaitsEnd(o)
	case a.NeedsTimestamps():
		d.watermarkShort(o, "its first window is "+d.span(o.Next), o.Next.Last())
	case a.HasTime():
		d.clockShort(o, "window", o.Next.End)
	}
}

func (d *diagnosis) unfilled(o *operatorFacts, spec window.Spec) {
	f := Finding{Cause: WindowUnfilled, Waiting: d.running, Fix: "Make the count smaller, or use a window in time, which fires however few records it has."}
	if spec.Key == nil {
		f.What = fmt.Sprintf("%s fires at every %s, and has had only %s.", o.name(), counted(spec.Trigger.N, "record"), number(o.in))
	} else {
		f.What = fmt.Sprintf("%s fires at every %s of one key, but its %s are spread over %s, and the fullest has %s.",
			o.name(), counted(spec.Trigger.N, "record"), counted(o.in, "record"), counted(o.Windows, "window"), number(o.Fullest))
	}
	if spec.Key != nil && o.Fullest == 1 && o.in >= 10 {
		f.Fix = "No two records share a key, so check the key selector."
	}
	d.add(o, f)
}

// checkLeftovers reports the records that are lost for other reasons than lateness.
func (d *diagnosis) checkLeftovers(o *operatorFacts) {
	if o.inGap > 0 {
		d.add(o, Finding{Cause: BetweenWindows,
			What: fmt.Sprintf("%s dropped %s of %s, which fell in the gaps between its windows.", o.name(), number(o.inGap), counted(o.in, "record")),
			Fix:  "The slide is longer than the windows; the size comes first, then the slide."})
	}
	if o.unfired > 0 && o.out > 0 {
		d.add(o, Finding{Cause: WindowUnfilled,
			What: fmt.Sprintf("%s left %s of %s in windows that its trigger did not fire again.", o.name(), number(o.unfired), counted(o.in, "record")),
			Fix:  "A count window drops its remainder; a window in time with its own trigger fires for every record."})
	}
}

// slowRecord is the time for one record from which an operator counts as slow.
// Below it, a job that is always busy is just reading as fast as it can.
const slowRecord = 500 * time.Microsecond

func (d *diagnosis) checkLoad(o *operatorFacts) {
	if !d.sampled || o.Source != nil {
		return
	}
	var busy, most, blocked float64
	for _, sub := range o.subtasks {
		if busy, blocked = busy+sub.Busy, max(blocked, sub.Blocked); sub.TaskIdle < 0.05 {
			most = max(most, sub.Busy)
		}
	}
	each := time.Duration(busy * float64(sampleTime) / float64(max(o.moved, 1)))
	switch {
	case o.Op == "CollectAsync" && blocked > 0.9 && o.moved == 0:
		d.add(o, Finding{Cause: Unread, What: fmt.Sprintf("The job is waiting, because nobody reads the results of %s.", o.name()),
			Fix: "Show them as a table, or range over their All method."})
	case most < 0.5 || each < slowRecord || o.moved == 0 && waitsForEnd(o.Node):
	case o.moved == 0 && !o.complete:
		d.add(o, Finding{Cause: SlowOperator,
			What: fmt.Sprintf("%s has been working on one batch for over %v, at record %s or before, and everything else waits for it.", o.name(), patience, number(o.in)),
			Fix:  "Look for a call that blocks or a loop that does not end."})
	case o.moved > 0:
		d.add(o, Finding{Cause: SlowOperator,
			What: fmt.Sprintf("%s is busy %s of the time, at about %v a record, and holds up everything before it.", o.name(), percent(most), each.Round(each/20).Round(100*time.Microsecond)),
			Fix:  "Make it faster, or give it more subtasks with SetParallelism."})
	}
}

func waitsForEnd(n *plan.Node) bool {
	_, sorts := n.Spec.(operator.Sort)
	spec, _ := n.Spec.(window.Spec)
	return sorts || spec.Assigner.Layout == window.Partition
}

// Runs reports whether a job runs a stream's last operator.
func Runs(client *engine.JobClient, stream engine.Stream) bool {
	j, jobErr := inside.Job(client)
	p, err := inside.Stream(stream)
	return jobErr == nil && err == nil && j.HasNode(p.Edges[0].From)
}

// Feeds reports whether one stream is a step on the way to another.
func Feeds(stream, later engine.Stream) bool {
	p, err := inside.Stream(stream)
	q, laterErr := inside.Stream(later)
	return err == nil && laterErr == nil && p.Edges[0].From != q.Edges[0].From && slices.Contains(plan.Upstream(q.Edges), p.Edges[0].From)
}

// WhyIdle explains why a stream that no job runs gives no output. Name is what the user calls it.
func (Inspector) WhyIdle(stream engine.Stream, name string) (*Diagnosis, error) {
	p, err := inside.Stream(stream)
	if err != nil {
		return nil, err
	}
	f := Finding{Cause: NoSink, What: name + " has no sink, so nothing runs it: a stream only describes the work.",
		Fix: fmt.Sprintf("Watch it with %[1]s.CollectAsync(), or add a sink such as %[1]s.Print() and call env.Execute().", name)}
	for _, sink := range p.Sinks {
		if slices.Contains(plan.Sorted(sink), p.Edges[0].From) {
			f.What, f.Fix = fmt.Sprintf("%s leads to the sink %s (%s), but no job has been started for it.", name, sink.Op, sink.Site), "Call env.Execute()."
		}
	}
	return &Diagnosis{Findings: []Finding{f}}, nil
}
