package inspect

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/runnel-go/runnel/engine/internal/column"
	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/inside"
	"github.com/runnel-go/runnel/engine/internal/job"
	"github.com/runnel-go/runnel/engine/internal/operator"
	"github.com/runnel-go/runnel/engine/internal/plan"
	"github.com/runnel-go/runnel/engine/internal/tape"
	"github.com/runnel-go/runnel/engine/internal/window"
)

func isJoin(n *plan.Node) bool {
	_, interval := n.Spec.(operator.IntervalJoin)
	spec, _ := n.Spec.(window.Spec)
	return interval || spec.Function.Join != nil
}

// silentJoin deals with a join that has had records on both sides, and has emitted nothing.
func (d *diagnosis) silentJoin(o *operatorFacts, together, fix string) {
	had := fmt.Sprintf("%s has had %s left and %s right records, but", o.name(), number(o.received[0]), number(o.received[1]))
	for _, left := range o.first[0] {
		for _, right := range o.first[1] {
			if left.hash != right.hash {
				continue
			}
			if meet(o.Spec, left.time, right.time) {
				d.emitsNothing(o)
			} else {
				d.add(o, Finding{Cause: TimesNeverMatch, Fix: fix, What: fmt.Sprintf("%s those with equal keys are never %s: key %s is at %s on the left and at %s on the right.",
					had, together, d.quote(left.key), d.moment(left.time), d.moment(right.time))})
			}
			return
		}
	}
	f := Finding{Cause: KeysNeverMatch, Fix: d.nearlyEqualKeys(o),
		What: fmt.Sprintf("%s no keys that match: the left ones begin %s and the right ones %s.", had, d.someKeys(o.first[0]), d.someKeys(o.first[1]))}
	if f.Fix == "" {
		f.Fix = "Check that both selectors pick the same thing, spelled the same way."
		f.Waiting = d.running && min(o.received[0], o.received[1]) < 10
	}
	d.add(o, f)
}

// meet reports whether a join is sure to pair two records of one key that have these times.
func meet(spec flow.Spec, left, right int64) bool {
	if interval, ok := spec.(operator.IntervalJoin); ok {
		return interval.Lower <= right-left && right-left <= interval.Upper
	}
	return left == right && left != flow.MinTime
}

func (d *diagnosis) someKeys(samples []sample) string {
	var keys []string
	for _, s := range samples {
		if key := d.quote(s.key); len(keys) < 3 && !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	return strings.Join(keys, ", ")
}

// nearlyEqualKeys returns the fix for a join whose keys would match but for their spelling, or else "".
func (d *diagnosis) nearlyEqualKeys(o *operatorFacts) (fix string) {
	for _, left := range o.first[0] {
		for _, right := range o.first[1] {
			a, b := reflect.ValueOf(left.key), reflect.ValueOf(right.key)
			if left.hash == right.hash || a.Kind() != reflect.String || b.Kind() != reflect.String {
				return ""
			}
			pair := d.quote(left.key) + " and " + d.quote(right.key)
			switch x, y := strings.TrimSpace(a.String()), strings.TrimSpace(b.String()); {
			case fix != "":
			case x == y:
				fix = pair + " differ only in white space; select the keys through strings.TrimSpace."
			case strings.EqualFold(x, y):
				fix = pair + " differ only in case; select the keys through strings.ToLower."
			}
		}
	}
	return fix
}

// checkKeys looks for a record to which a selector has given two keys. If probe
// is set, it has the selector choose again.
func (d *diagnosis) checkKeys(ctx context.Context, o *operatorFacts, probe bool) {
	for input, samples := range o.first {
		at := slices.IndexFunc(o.Inputs, func(e plan.Input) bool { return e.Port == input })
		if len(samples) == 0 || o.Inputs[at].Partition != plan.Hash || !o.Inputs[at].Key.Value.IsValid() {
			continue // a field always gives the same key
		}
		edge := o.Inputs[at]
		samples = slices.Clone(samples[:min(len(samples), 32)])
		if probe {
			samples = append(samples, selectAgain(ctx, edge, samples)...)
		}
		if a, b, found := disagreement(samples); found {
			d.add(o, Finding{Cause: UnstableKey,
				What: fmt.Sprintf("The selector of %s gave two keys, %s and %s, for the one record %s, so records that belong together do not meet in %s.",
					strings.Replace(edge.Label, ": ", " (", 1)+")", d.quote(a.key), d.quote(b.key), d.quote(a.record), title(o.number, o.Node)),
				Fix: "A key must depend on the record alone: no clock, random number, counter, map order or variable that changes."})
		}
	}
}

func disagreement(samples []sample) (a, b sample, found bool) {
	for i, a := range samples {
		for _, b := range samples[i+1:] {
			if a.hash != b.hash && a.time == b.time && reflect.DeepEqual(a.record, b.record) {
				return a, b, true
			}
		}
	}
	return a, b, false
}

// selectAgain runs an edge's selector, in a job of its own, on copies of the records in reverse order.
func selectAgain(ctx context.Context, edge plan.Input, samples []sample) (again []sample) {
	samples = slices.Clone(samples)
	slices.Reverse(samples)
	track, values := &tape.Track{Elem: edge.Elem, Start: flow.MinTime}, column.New(edge.Elem, len(samples))
	var entries []tape.Entry
	for i, s := range samples {
		if s.record != nil {
			values.Set(i, reflect.ValueOf(s.record))
		}
		entries = append(entries, tape.Entry{Value: values.From(i), Time: s.time, Clock: flow.MinTime})
	}
	_, _, _ = track.Add(append(entries, tape.Entry{Kind: tape.End, Clock: flow.MinTime})...) // it is new, so it has not ended
	identical := edge.From.Identical
	edge.From, edge.Side, edge.Port = &plan.Node{Source: track, Elem: edge.Elem, Identical: identical}, "", 0
	j := job.New([]*plan.Node{{Inputs: []plan.Input{edge}, Identical: identical, Spec: consumer(func(b *flow.Batch) {
		s := samples[len(again)]
		s.key, s.hash = b.Keys.Value(0).Interface(), b.Hashes[0]
		again = append(again, s)
	})}}, job.Config{Parallelism: 1}, inside.Runner())
	if j.Err() != nil {
		return nil
	}
	j.Start(j)
	inside.Wait(ctx, func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		defer context.AfterFunc(ctx, j.Cancel)()
		<-j.Done()
	})
	return again
}

// A consumer is the plan of a sink that is one of our functions.
type consumer operator.Consumer

func (c consumer) New(*flow.Subtask) flow.Operator { return operator.Consumer(c) }
