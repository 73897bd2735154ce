package checkpoint

import (
	"encoding/gob"
	"io"
	"strconv"
	"strings"

	"github.com/runnel-go/runnel/engine/internal/accum"
	"github.com/runnel-go/runnel/engine/internal/codec"
	"github.com/runnel-go/runnel/engine/internal/state"
)

// Format 1 is a gob stream of a snapshot and then of each subtask. Gob matches
// fields by name, so those of the types in this file are frozen.

type format1Snapshot struct {
	ID                      int64
	Token, Origin, Platform string
	Steps                   []format1Step
}

type format1Step struct {
	ID, Label, Layout string
	Parallelism       int
}

type format1Subtask struct {
	State                      format1Part
	Channels, History          []int64
	Sent, Emitted, Read, Holds int64
	Turn                       int
}

type format1Part struct {
	Finished, HasExternal           bool
	Watermark, Late, InGap, Unfired int64
	Groups                          map[int][]byte
	Unkeyed, Own, External          []byte
	Functions                       []format1Function
	Accumulators                    []format1Accumulator
}

type format1Function struct {
	Layout string
	Fields []string
	Data   []byte
}

type format1Accumulator struct {
	Name, Kind, Layout, Type string
	Data                     []byte
}

type format1Unkeyed struct {
	Index    int
	Subtasks map[string]format1Subtask
	Layout   []format1Step
}

var format1AccumulatorKinds = map[string]string{
	"a counter of int": accum.IntCounterKind, "a counter of int64": accum.LongCounterKind,
	"a counter of float64": accum.DoubleCounterKind, "a histogram": accum.HistogramKind,
}

func decodeFormat1(body io.Reader) (*Snapshot, error) {
	var saved format1Snapshot
	decoder := gob.NewDecoder(body)
	if err := decoder.Decode(&saved); err != nil {
		return nil, err
	}
	s := &Snapshot{ID: saved.ID, Token: saved.Token, Origin: saved.Origin, Platform: saved.Platform}
	for _, savedStep := range saved.Steps {
		step := savedStep.convert()
		for range step.Parallelism {
			var subtask format1Subtask
			if err := decoder.Decode(&subtask); err != nil {
				return nil, err
			}
			step.Subtasks = append(step.Subtasks, subtask.convert())
		}
		s.Steps = append(s.Steps, step)
	}
	return s, nil
}

func decodeFormat1Unkeyed(body io.Reader) (*Unkeyed, error) {
	var saved format1Unkeyed
	if err := gob.NewDecoder(body).Decode(&saved); err != nil {
		return nil, err
	}
	u := &Unkeyed{Index: saved.Index, Subtasks: map[string]Subtask{}}
	for id, subtask := range saved.Subtasks {
		u.Subtasks[id] = subtask.convert()
	}
	for _, step := range saved.Layout {
		u.Steps = append(u.Steps, step.convert())
	}
	return u, nil
}

func (s format1Step) convert() Step {
	step := Step{ID: s.ID, OriginalID: s.ID, Label: s.Label, State: state.Descriptor{Format1: s.Layout}, Parallelism: s.Parallelism}
	// The label of a named operator is: Sum "totals": main.go:12
	_, rest, _ := strings.Cut(s.Label, " ")
	if quoted, err := strconv.QuotedPrefix(rest); err == nil {
		step.Name, _ = strconv.Unquote(quoted) // it is valid
	}
	return step
}

func (s format1Subtask) convert() Subtask {
	saved := s.State
	part := state.Part{
		Finished: saved.Finished, Watermark: saved.Watermark, Groups: map[int]codec.Blob{}, Unkeyed: codec.Blob{Data: saved.Unkeyed}, Own: codec.Blob{Data: saved.Own},
		External: saved.External, HasExternal: saved.HasExternal, Late: saved.Late, InGap: saved.InGap, Unfired: saved.Unfired,
	}
	for group, data := range saved.Groups {
		part.Groups[group] = codec.Blob{Data: data}
	}
	for _, f := range saved.Functions {
		part.Functions = append(part.Functions, state.ConvertFormat1Function(f.Layout, f.Fields, f.Data))
	}
	for _, a := range saved.Accumulators {
		part.Accumulators = append(part.Accumulators, accum.Saved{
			Name: a.Name, Kind: format1AccumulatorKinds[a.Kind], Schema: codec.Schema{Format1: a.Layout}, Type: a.Type, Data: a.Data,
		})
	}
	return Subtask{State: part, Channels: s.Channels, Sent: s.Sent, Emitted: s.Emitted, Turn: s.Turn, Read: s.Read, Holds: s.Holds, History: s.History}
}
