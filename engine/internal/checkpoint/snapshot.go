package checkpoint

import (
	"fmt"
	"io"

	"github.com/runnel-go/runnel/engine/internal/codec"
	"github.com/runnel-go/runnel/engine/internal/state"
)

// A Snapshot is a job's state at one point in its streams. The JSON names here
// and below are part of the format: a field may be added, but none may change its meaning.
type Snapshot struct {
	ID        int64          `json:"id"`
	Token     string         `json:"token"`            // random, to tell it from any other
	Origin    string         `json:"origin,omitempty"` // the Token of the savepoint that the job was started from
	RunID     string         `json:"runID,omitempty"`  // of the job that took it
	Platform  string         `json:"platform"`
	Steps     []Step         `json:"operators"`
	Variables []state.Object `json:"variables,omitempty"`

	// These are set when a snapshot is read.
	Format int               `json:"-"`
	File   *io.SectionReader `json:"-"` // that the extents of its blobs refer to
	closer io.Closer
}

// A Step is an operator, a source or a key selector. A snapshot from format 1
// has only ID, Label, Name, State, Parallelism and Subtasks.
type Step struct {
	// ID is unique within one job, and is what a cluster stores the state under.
	ID string `json:"id"`
	// OriginalID is the ID in the first of the runs that continue each other. Sinks name their pending output by it.
	OriginalID string `json:"originalID"`
	Label      string `json:"label"` // for messages only

	UID       string   `json:"uid,omitempty"`
	Name      string   `json:"name,omitempty"`
	Operator  string   `json:"operator,omitempty"`      // the API call; empty for a selector
	RichTypes []string `json:"richFunctions,omitempty"` // its own and those of its selectors
	Inputs    []Input  `json:"inputs,omitempty"`
	Location  string   `json:"location,omitempty"` // of a [flow.Endpoint]
	Prefix    string   `json:"prefix,omitempty"`   // of Print
	Code      Code     `json:"code,omitzero"`

	State       state.Descriptor `json:"state,omitzero"`
	Parallelism int              `json:"parallelism"`
	Subtasks    []Subtask        `json:"subtasks,omitempty"`
}

// An Input is an edge from an earlier step.
type Input struct {
	Step int    `json:"from"`
	Port int    `json:"port,omitempty"`
	Side string `json:"sideOutput,omitempty"`
}

// Code identifies the user's functions in a step. It only tells similar steps apart, and may change.
type Code struct {
	Functions []uint64 `json:"functions,omitempty"`
	// Arguments is a hash of the step's parameters and of what its functions capture.
	Arguments uint64 `json:"arguments,omitempty"`
	// Build identifies the executable if a function is a compiled closure, whose name is only its position.
	Build uint64 `json:"build,omitempty"`
	// IsPartial is set if the functions may depend on values that Arguments does not cover.
	IsPartial bool `json:"partial,omitempty"`
}

// A Subtask is one subtask's state, with what makes a job that is laid out as
// before take the same turns as if it had never stopped.
type Subtask struct {
	State state.Part `json:"state"`

	Channels []int64 `json:"inputWatermarks,omitempty"`
	Sent     int64   `json:"outputWatermark"`
	Emitted  int64   `json:"emittedCount,omitempty"` // by its functions
	Turn     int     `json:"nextSource,omitempty"`
	Read     int64   `json:"readCount,omitempty"`
	Holds    int64   `json:"alignmentWatermark,omitempty"`
	History  []int64 `json:"alignmentHistory,omitempty"`
}

// HasFunctionState reports whether a rich function of the step saved anything.
func (s *Step) HasFunctionState() bool {
	for _, subtask := range s.Subtasks {
		for _, f := range subtask.State.Functions {
			if !f.IsEmpty() {
				return true
			}
		}
	}
	return false
}

// Close releases the file of a snapshot that was read. Its blobs cannot be read afterwards.
func (s *Snapshot) Close() {
	if s.closer != nil {
		_ = s.closer.Close() // it was only read, and may be closed twice
	}
}

func (s *Snapshot) validate() error {
	if s.Platform != codec.Platform {
		return fmt.Errorf("was written on a %s machine, and this one is %s", s.Platform, codec.Platform)
	}
	for _, step := range s.Steps {
		if step.Parallelism != len(step.Subtasks) {
			return fmt.Errorf("is damaged: the operator %s has %d of %d subtasks", step.ID, len(step.Subtasks), step.Parallelism)
		}
	}
	return validateInputs(s.Steps)
}

func validateInputs(steps []Step) error {
	for i, step := range steps {
		for _, in := range step.Inputs {
			if in.Step < 0 || in.Step >= i {
				return fmt.Errorf("is damaged: operator %d reads from operator %d", i, in.Step)
			}
		}
	}
	return nil
}
