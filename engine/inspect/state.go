package inspect

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/runnel-go/runnel/engine"
	"github.com/runnel-go/runnel/engine/internal/column"
	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/inside"
	"github.com/runnel-go/runnel/engine/internal/job"
	"github.com/runnel-go/runnel/engine/internal/plan"
	"github.com/runnel-go/runnel/engine/internal/udf"
)

// MaxStateRows is how many pieces of each operator's state are shown.
const MaxStateRows = 50

const releasedCaveat = "The job has ended, and state marked as released was freed to save memory: " +
	"only its counts and at most a sample of its entries remain. Inspect the job while it runs, or run it on less input."

// A State is what a job's operators held.
type State struct {
	Operators []OperatorState
	// Caveat says why it is incomplete or not all from one moment, if so.
	Caveat string
}

// An OperatorState is the state of all subtasks of one operator.
type OperatorState struct {
	Title string
	Facts []string
	Rows  []StateRow
	More  bool // there are further rows
}

// A StateRow is one key's state, or one of its windows. Any field may be empty.
type StateRow struct{ Key, Window, Value, Timers string }

// State returns a job's keyed state, open windows and timers. It stops the job
// for an instant at which no record is between two operators. A key that is not
// nil selects that key; a string also stands for the number or bool that it spells.
func (in Inspector) State(ctx context.Context, client *engine.JobClient, key any) (*State, error) {
	j, err := inside.Job(client)
	if err != nil {
		return nil, err
	}
	wanted, err := keysOf(j.Nodes, key)
	if err != nil {
		return nil, err
	}
	type gathered struct {
		operatorFacts
		pieces    []piece
		truncated bool
	}
	all, answered := map[*plan.Node]*gathered{}, 0
	look := func(p job.Still) {
		answered++
		op, ok := p.Operator.(flow.Inspectable)
		only, selected := wanted[p.Node]
		if !ok || key != nil && !selected {
			return
		}
		g := all[p.Node]
		if g == nil {
			g = &gathered{operatorFacts: *newOperatorFacts(j, p.Node)}
			g.complete, all[p.Node] = true, g
		}
		g.absorb(p)
		if final, ok := op.(*job.FinalState); ok && final.Truncated {
			g.truncated = true
		}
		for h := range op.Held(only) {
			if len(g.pieces) > MaxStateRows {
				break
			}
			g.pieces = append(g.pieces, pieceOf(h, flow.Own))
		}
	}
	state := new(State)
	inside.Wait(ctx, func(ctx context.Context) {
		limited, cancel := context.WithTimeout(ctx, 2*patience)
		defer cancel()
		if !j.Pause(limited, look) {
			j.Visit(ctx, patience, look)
			state.Caveat = "The job is backed up, so each subtask is shown at a moment of its own."
		}
	})
	subtasks := 0
	for _, n := range j.Nodes {
		subtasks += len(j.Subtasks(n))
	}
	if answered < subtasks {
		state.Caveat = fmt.Sprintf("%d of the job's %d subtasks are in the middle of a batch that does not end, and are left out.", subtasks-answered, subtasks)
	} else if j.Err() != nil {
		state.Caveat = "The job was stopped, perhaps in the middle of a batch."
	}
	var c calendar
	caveat := state.Caveat
	for _, n := range j.Nodes {
		if g := all[n]; g != nil && (len(g.pieces) > 0 || g.truncated || n.Inputs[0].Partition == plan.Hash) {
			operator := in.operatorState(&c, &g.operatorFacts, g.pieces)
			if g.truncated {
				operator.Facts = append(operator.Facts, "released")
				state.Caveat = strings.TrimSpace(caveat + " " + releasedCaveat)
			}
			state.Operators = append(state.Operators, operator)
		}
	}
	return state, ctx.Err()
}

func (in Inspector) operatorState(c *calendar, o *operatorFacts, pieces []piece) OperatorState {
	s := OperatorState{Title: fmt.Sprintf("#%d %s", o.number, o.Call()), Facts: o.holdings(), More: len(pieces) > MaxStateRows}
	for _, p := range pieces[:min(len(pieces), MaxStateRows)] {
		row := StateRow{Value: in.contents(p, hasTwoInputs(o.Node)), Timers: c.timers(p.Timers)}
		if p.keyed {
			row.Key = in.quote(p.key)
		}
		if p.Window != (flow.Span{}) && p.Window != flow.Forever {
			row.Window = c.span(p.Window)
		}
		s.Rows = append(s.Rows, row)
	}
	if len(s.Facts) == 0 && len(pieces) == 0 {
		s.Facts = []string{"holds nothing"}
	}
	if o.watermark != flow.MinTime && len(s.Rows) > 0 {
		s.Facts = append(s.Facts, "watermark "+dated(o.watermark))
	}
	return s
}

// keysOf returns key as a key of each operator that can have it.
func keysOf(nodes []*plan.Node, key any) (map[*plan.Node]column.Column, error) {
	wanted := map[*plan.Node]column.Column{}
	var types []string
	for _, n := range nodes {
		if key == nil || len(n.Inputs) == 0 || n.Inputs[0].Partition != plan.Hash {
			continue
		}
		t := n.Inputs[0].Key.Out
		held, v := column.New(t, 1), reflect.ValueOf(key)
		if text, isText := key.(string); n.Identical(v.Type(), t) || t.Kind() == reflect.Interface && v.Type().Implements(t) {
			held.Set(0, v)
		} else if !isText || !parse(text, held.Value(0)) {
			types = append(types, udf.TypeName(t))
			continue
		}
		wanted[n] = held
	}
	switch {
	case key == nil || len(wanted) > 0:
		return wanted, nil
	case len(types) == 0:
		return nil, fmt.Errorf("the job has no keys, so none is %v", key)
	}
	return nil, fmt.Errorf("%v is not a key of this job, whose keys are of type %s", key, strings.Join(slices.Compact(types), " and "))
}

func parse(text string, into reflect.Value) bool {
	switch {
	case into.Kind() == reflect.String:
		into.SetString(text)
		return true
	case into.Type() == reflect.TypeFor[time.Time]():
		t, err := time.ParseInLocation(time.DateTime, text, time.Local)
		into.Set(reflect.ValueOf(t))
		return err == nil
	case into.Kind() == reflect.Bool || into.CanInt() || into.CanUint() || into.CanFloat():
		_, err := fmt.Sscanln(text, into.Addr().Interface())
		return err == nil
	}
	return false
}
