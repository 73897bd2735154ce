package inspect

import (
	"fmt"
	"time"

	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/operator"
	"github.com/runnel-go/runnel/engine/internal/plan"
	"github.com/runnel-go/runnel/engine/internal/window"
)

// usesEventTime reports whether timestamps decide what an operator does.
func usesEventTime(n *plan.Node) bool {
	switch spec := n.Spec.(type) {
	case window.Spec:
		return spec.Assigner.NeedsTimestamps()
	case operator.IntervalJoin:
		return true
	case operator.Process:
		return spec.OnTimer.Func != nil && n.Timed
	}
	return false
}

// checkTimes reports the one fault of event time that best explains what an operator has seen.
func (d *diagnosis) checkTimes(o *operatorFacts) {
	if !usesEventTime(o.Node) || d.wrongUnit(o) {
		return
	}
	if o.late > 0 && !d.farFuture(o) {
		d.late(o)
	}
	due, what := o.Due[flow.EventTime], "timer"
	if o.Next != (flow.Span{}) {
		due, what = o.Next.Last(), "window"
	}
	if d.running && due != flow.MaxTime {
		d.held(o, what, due)
	}
}

// Timestamps from 2004 to 2039, counted in seconds.
const plausibleFrom, plausibleTo = 1_100_000_000, 2_200_000_000

func (d *diagnosis) wrongUnit(o *operatorFacts) (found bool) {
	for _, keeper := range d.timeKeepers(o) {
		var t int64
		for _, sub := range keeper.subtasks {
			t = max(t, sub.earliest.Time)
		}
		if keeper.Source != nil && len(o.first[0]) > 0 {
			t = o.first[0][0].time
		}
		for _, unit := range []struct {
			perSecond int64
			name, fix string
		}{{1, "seconds", "time.Unix(t, 0)"}, {1e6, "microseconds", "time.UnixMicro(t)"}, {1e9, "nanoseconds", "time.Unix(0, t)"}} {
			if seconds := t / unit.perSecond; seconds >= plausibleFrom && seconds < plausibleTo {
				found = true
				d.add(o, Finding{Cause: WrongUnit,
					What: fmt.Sprintf("The timestamps of %s look like %s, but are read as milliseconds: %d is taken for %s, not %s, so every span of time is off by a factor of %s.",
						keeper.name(), unit.name, t, dated(t), dated(seconds*1000), number(max(1000/unit.perSecond, unit.perSecond/1000))),
					Fix: "Have the selector return " + unit.fix + "."})
			}
		}
	}
	return found
}

// lateness returns what is known of the records that o dropped as late.
func (o *operatorFacts) lateness() (worst flow.Lateness, ok bool) {
	for _, sub := range o.subtasks {
		if sub.late.Worst.Number > 0 && (!ok || sub.late.Behind > worst.Behind) {
			worst, ok = sub.late, true
		}
	}
	return worst, ok
}

// farFuture looks for a record that left the others far behind, and after which
// most were late. A stream that pauses and then carries on has no such record.
func (d *diagnosis) farFuture(o *operatorFacts) bool {
	late, ok := o.lateness()
	if !ok {
		return false
	}
	scale := int64(1000)
	if spec, ok := o.Spec.(window.Spec); ok {
		scale = max(scale, spec.Assigner.Size)
	}
	for _, keeper := range d.timeKeepers(o) {
		for _, sub := range keeper.subtasks {
			for _, suspect := range []flow.Leap{sub.leap, {Stamped: sub.earliest, By: sub.earliest.Time - late.Last}} {
				after := float64(sub.Counts.In.Load()-suspect.Number) * min(1, float64(o.in)/float64(max(keeper.out, 1)))
				if suspect.Number == 0 || suspect.By/10 < scale+delayOf(keeper) || late.Last > suspect.Time-suspect.By/2 || float64(o.late) < after/2 {
					continue
				}
				d.add(o, Finding{Cause: FarFuture,
					What: fmt.Sprintf("Record %s of %s, %s, is stamped %s, %s ahead of the others. It took the watermark with it, so %s has dropped %s as late.",
						number(suspect.Number), keeper.name(), d.quote(suspect.Record), dated(suspect.Time), length(suspect.By), title(o.number, o.Node), counted(o.late, "record")),
					Fix: "Filter out impossible timestamps before AssignTimestampsAndWatermarks."})
				return true
			}
		}
	}
	return false
}

func delayOf(keeper *operatorFacts) int64 {
	spec, _ := keeper.Spec.(operator.Watermarks)
	return spec.Delay
}

func (d *diagnosis) late(o *operatorFacts) {
	f := Finding{Cause: Late, What: fmt.Sprintf("%s dropped %s of %s as late.", o.name(), number(o.late), counted(o.in, "record"))}
	if late, ok := o.lateness(); ok {
		var delay int64
		assigned := false
		for _, keeper := range d.timeKeepers(o) {
			delay, assigned = max(delay, delayOf(keeper)), assigned || keeper.Source == nil
		}
		record, needed := d.quote(late.Worst.Record), late.Behind+1+delay
		if assigned {
			f.What += fmt.Sprintf(" The worst, %s, came %s behind the newest timestamp, and the watermark allows %s.", record, length(needed), length(delay))
			f.Fix = fmt.Sprintf("engine.BoundedOutOfOrderness(%s, …) would have kept them all.", goDuration(needed))
		} else {
			f.What += fmt.Sprintf(" The worst, %s, came %s behind the watermark.", record, length(late.Behind))
			f.Fix = fmt.Sprintf("A watermark that is %s further back would have kept them all.", length(needed))
		}
	}
	d.add(o, f)
}

// quietTime is how long an input has to be silent to count as idle.
const quietTime = 2 * time.Second

// held looks for one input whose watermark keeps back what the others would let fire.
func (d *diagnosis) held(o *operatorFacts, what string, due int64) {
	var keeper *operatorFacts
	var slowest *subtaskFacts
	lowest, highest := int64(flow.MaxTime), int64(flow.MinTime)
	for _, k := range d.timeKeepers(o) {
		for _, sub := range k.subtasks {
			watermark := sub.Counts.Watermark.Load()
			if highest = max(highest, watermark); watermark < lowest && !sub.Counts.Idle.Load() {
				keeper, slowest, lowest = k, sub, watermark
			}
		}
	}
	if slowest == nil || lowest >= due || keeper.Extent == plan.Bounded || highest == flow.MinTime || highest < due && lowest != flow.MinTime {
		return
	}
	origin := d.origin(keeper)
	who := fmt.Sprintf("#%d %s (%s)", origin.number, origin.Call(), origin.Site)
	if len(keeper.subtasks) > 1 {
		who = fmt.Sprintf("Subtask %d of %s", slowest.Index+1, keeper.name())
	}
	f := Finding{Cause: WatermarkHeld, Fix: "Add .WithIdleness(d) to its watermark strategy, so that a silent input is not waited for."}
	switch silence := time.Since(slowest.latest); {
	case slowest.Counts.Out.Load() == 0 && lowest == flow.MinTime:
		f.What = who + " has had no record and so has no watermark"
	case lowest == flow.MinTime:
		f.What = who + " has sent no watermark yet"
	case !slowest.latest.IsZero() && silence >= quietTime:
		f.What = fmt.Sprintf("%s has had no record for %v, and holds the watermark at %s", who, silence.Round(time.Second), d.moment(lowest))
	case o.out == 0:
		f.What, f.Waiting = fmt.Sprintf("%s is behind, and holds the watermark at %s", who, d.moment(lowest)), true
	default:
		return
	}
	f.What += fmt.Sprintf(", although another input has reached %s. %s goes by the lowest, and its next %s needs %s.", d.moment(highest), title(o.number, o.Node), what, d.moment(due))
	if spec, ok := keeper.Spec.(operator.Watermarks); !ok {
		f.Fix = "Give it a Watermark too, or call its Idle."
	} else if spec.Idleness > 0 {
		f.Waiting, f.Fix = true, fmt.Sprintf("It is no longer waited for once it has been silent for %s.", length(spec.Idleness))
	}
	d.add(o, f)
}

// watermarkShort says how far the watermark is from what o waits for.
func (d *diagnosis) watermarkShort(o *operatorFacts, awaited string, due int64) {
	f := Finding{Cause: WatermarkShort, Waiting: true, What: fmt.Sprintf("%s has had %s, but %s, and ", o.name(), counted(o.in, "record"), awaited)}
	if o.watermark == flow.MinTime {
		f.What += "there is no watermark yet."
	} else {
		f.What += fmt.Sprintf("the watermark is %s short of that, at %s.", length(due-o.watermark), d.moment(o.watermark))
	}
	switch keepers := d.timeKeepers(o); {
	case len(keepers) == 0:
		f.Waiting, f.Fix = false, "Nothing makes watermarks; call AssignTimestampsAndWatermarks first."
	case keepers[0].Source != nil:
		f.Fix = "It fires when the source's watermark reaches " + d.moment(due) + "."
	default:
		f.Fix = fmt.Sprintf("It fires when a record stamped %s or later comes; the clock does not move event time.", d.moment(due+1+delayOf(keepers[0])))
	}
	d.add(o, f)
}

func (d *diagnosis) clockShort(o *operatorFacts, what string, due int64) {
	left := max(0, due-d.job.Now())
	f := Finding{Cause: ClockShort, Waiting: true,
		What: fmt.Sprintf("%s has had %s, and its first %s fires by the clock, at %s.", o.name(), counted(o.in, "record"), what, d.moment(due))}
	if player := d.job.Player(); player != nil && player.OwnClock {
		f.Fix = fmt.Sprintf("The manual source holds the clock; call its AdvanceClock(%s).", goDuration(left))
	} else if d.running {
		f.Fix = "Wait " + length((left+999)/1000*1000) + "."
	}
	d.add(o, f)
}
