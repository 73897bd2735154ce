package job

import (
	"errors"
	"fmt"
	"slices"

	"github.com/runnel-go/runnel/engine/internal/checkpoint"
	"github.com/runnel-go/runnel/engine/internal/flow"
	builtin "github.com/runnel-go/runnel/engine/internal/source"
	"github.com/runnel-go/runnel/engine/internal/state"
)

// A restore is a snapshot that an attempt starts from.
type restore struct {
	*checkpoint.Snapshot
	path      string
	savepoint bool // the user chose it, and may have added to the pipeline since
}

func (r *restore) getRemedy() string {
	if r.savepoint {
		return "run the pipeline as it was, or give the operator a new UID and call RestoreFromSavepoint(path, true) to start it empty"
	}
	return "run the pipeline as it was, or start afresh under another job name or by deleting the job's checkpoint directory"
}

// misfit returns the refusal of a snapshot because of the step with the given label.
func (r *restore) misfit(label string, reason error) error {
	return fmt.Errorf("the checkpoint %s does not fit this pipeline: %w\n%s", r.path, prefixed(label, reason), r.getRemedy())
}

// match gives each step what it saved, and notes whether the job is laid out as it was.
func (a *attempt) match() error {
	r := a.from
	m, err := checkpoint.Match(r.Snapshot, a.describeSteps(), a.runID)
	if err != nil {
		return r.misfit("", err)
	}
	a.exact, a.shared.FromSavepoint = len(r.Steps) == len(a.steps), r.savepoint
	for i, s := range a.steps {
		a.exact = a.exact && m.Saved[i] == i && r.Steps[i].Parallelism == len(s.members)
		if m.Saved[i] < 0 {
			continue
		}
		if err := a.assignState(s, &r.Steps[m.Saved[i]]); err != nil {
			return r.misfit(s.Label, err)
		}
	}
	if err := a.checkUnmatched(m); err != nil {
		return err
	}
	if !r.savepoint && a.Config.Name == "" && r.Format > 1 && !m.IsSameProgram() {
		return r.misfit("", errors.New("it seems to be of another job without a name, since its source function or all of its functions differ; "+
			"if it is of this job, pass it to RestoreFromSavepoint"))
	}
	a.renameNewSinks(m)
	return nil
}

func (a *attempt) mayDropState() bool { return a.from.savepoint && a.Config.AllowNonRestoredState }

func (a *attempt) assignState(s *step, saved *checkpoint.Step) error {
	if a.from.Format > 1 && saved.Location != s.Location {
		if a.mayDropState() {
			a.exact = false
			a.notes = append(a.notes, fmt.Sprintf("%s: starts empty, because its saved state is of %s", s.Label, saved.Location))
			return nil
		}
		verb := "wrote to"
		if s.node.Source != nil {
			verb = "read"
		}
		return fmt.Errorf("its location differs: the job %s %q, but this one has %q", verb, saved.Location, s.Location)
	}
	if a.elsewhere != nil && saved.ID != s.ID {
		return fmt.Errorf("it has moved from position %q to %q, and a cluster finds state by position; restore the order in which branches are added, or give it UID(%[1]q)", saved.ID, s.ID)
	}
	if err := saved.State.CheckSettings(s.layout); err != nil {
		return err
	}
	s.from, s.saved, s.savedState, s.OriginalID = a.from, saved.Subtasks, saved.State, saved.OriginalID
	return nil
}

// checkUnmatched refuses state without an operator, and a new operator that has missed records.
func (a *attempt) checkUnmatched(m *checkpoint.Matching) error {
	r := a.from
	for i, saved := range r.Steps {
		if m.Current[i] < 0 && !a.mayDropState() && (!saved.State.IsEmpty() || saved.HasFunctionState()) {
			return r.misfit(saved.Label, fmt.Errorf("it saved state, but there is no %s any more with its UID, its name or its inputs", saved.ID))
		}
	}
	for i, s := range a.steps {
		if m.Saved[i] < 0 && !r.savepoint && !s.layout.IsEmpty() {
			return r.misfit(s.Label, errors.New("it is new, so it has missed the records so far"))
		}
	}
	return nil
}

// renameNewSinks keeps a new sink from taking the name of a restored one's pending output.
func (a *attempt) renameNewSinks(m *checkpoint.Matching) {
	for i, s := range a.steps {
		for m.Saved[i] < 0 && slices.ContainsFunc(a.steps, func(other *step) bool { return other != s && other.OriginalID == s.OriginalID }) {
			s.OriginalID += "+"
		}
	}
}

// readers returns a source's readers, at their saved positions if they have any.
// Earlier are its readers in the attempt that failed, if there was one.
func (s *step) readers(subtasks []*flow.Subtask, earlier []flow.Reader) ([]flow.Reader, error) {
	resumable, isResumable := s.node.Source.(flow.Resumable)
	positions := state.Externals(s.parts())
	if rerun, ok := s.node.Source.(builtin.Rerun); ok && !s.absent {
		if s.finished() { // its function is not run again, not even to verify its records
			return slices.Repeat([]flow.Reader{exhausted{}}, len(subtasks)), nil
		}
		if s.saved == nil && earlier != nil {
			return rerun.Restart(subtasks, earlier)
		}
		if len(positions) == 0 && rerun.Bounded { // format 1 has only the record counts
			for _, saved := range s.saved {
				positions = append(positions, builtin.NewRerunPosition(saved.Read))
			}
		}
	}
	if s.absent || s.finished() && (!isResumable || len(positions) == 0) {
		return slices.Repeat([]flow.Reader{exhausted{}}, len(subtasks)), nil
	}
	if !isResumable || len(positions) == 0 {
		return s.node.Source.Readers(subtasks)
	}
	readers, err := resumable.Resume(subtasks, positions)
	if err != nil {
		return nil, fmt.Errorf("cannot resume from the checkpoint %s: %w\nif the input has changed, %s", s.from.path, err, s.from.getRemedy())
	}
	for i := 0; s.finished() && i < len(readers); i++ {
		readers[i] = finishedReader{Positioned: readers[i].(flow.Positioned)}
	}
	return readers, nil
}

type exhausted struct{}

func (exhausted) Read(int) (int, bool) { return 0, false }

// A finishedReader keeps the position of a source that has ended, so that later restores can verify its input too.
type finishedReader struct {
	exhausted
	flow.Positioned
}

// newRestorer returns what decodes the state of the step or variable with the given label.
func (a *attempt) newRestorer(label string) *state.Restorer {
	report := func(message string) {
		note := label + ": " + message
		_, isRepeated := a.reported.LoadOrStore(note, true)
		if isRepeated {
			return
		}
		if a.isLoaded {
			fmt.Fprintln(a.runner.Stderr(), note)
		} else {
			a.notes = append(a.notes, note)
		}
	}
	return &state.Restorer{Codec: a.shared.Codec(), File: a.from.File, IsSavepoint: a.from.savepoint, Report: report}
}

// load puts the saved state in place. No user code has run yet, so a refusal leaves no trace.
func (a *attempt) load() error {
	for _, s := range a.steps {
		if err := a.loadStep(s); err != nil {
			return a.from.misfit(s.Label, err)
		}
	}
	for _, saved := range a.from.Steps {
		for i := range saved.Subtasks {
			saved.Subtasks[i].State.ReleaseOperatorState()
		}
	}
	a.isLoaded = true
	return nil
}

func (a *attempt) loadStep(s *step) error {
	parts := s.parts()
	for i, m := range s.members {
		if s.saved != nil {
			if err := m.Load(a.newRestorer(s.Label), s.savedState, parts, a.exact); err != nil {
				return err
			}
		}
		switch st := m.stage; {
		case st == nil:
		case a.exact && s.saved != nil && len(s.saved[i].Channels) == len(st.channels):
			st.resume(&s.saved[i])
		default:
			st.finished, st.guarded = s.finished(), true
			for _, c := range st.channels {
				c.watermark = m.sub.Watermark
			}
		}
	}
	if s.isSource() && s.saved != nil && !s.finished() && !s.members[0].Resumes() {
		a.notes = append(a.notes, s.Label+": this source has no position to go back to, so it starts anew; records may be missed or repeated")
	}
	return nil
}
