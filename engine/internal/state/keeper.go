package state

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/runnel-go/runnel/engine/internal/accum"
	"github.com/runnel-go/runnel/engine/internal/codec"
	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/keys"
)

// A Part is what one subtask saved. The JSON names are part of the checkpoint format.
type Part struct {
	Finished  bool  `json:"finished,omitempty"` // its input had ended, and it had passed on all that it held
	Watermark int64 `json:"watermark"`

	Groups  map[int]codec.Blob `json:"keyGroups,omitempty"`
	Unkeyed codec.Blob         `json:"unkeyed,omitzero"`
	Own     codec.Blob         `json:"subtaskState,omitzero"`

	External    []byte `json:"external,omitempty"` // a source's position, or what a sink has prepared
	HasExternal bool   `json:"hasExternal,omitempty"`

	Functions    []Function    `json:"functions,omitempty"`
	Accumulators []accum.Saved `json:"accumulators,omitempty"`
	Late         int64         `json:"lateCount,omitempty"`
	InGap        int64         `json:"inGapCount,omitempty"`
	Unfired      int64         `json:"unfiredCount,omitempty"`
}

// ReleaseOperatorState drops what is not needed once the part has been loaded.
func (p *Part) ReleaseOperatorState() { p.Groups, p.Unkeyed, p.Own = nil, codec.Blob{}, codec.Blob{} }

// Externals returns the positions or prepared output among parts.
func Externals(parts []Part) (externals [][]byte) {
	for _, p := range parts {
		if p.HasExternal {
			externals = append(externals, p.External)
		}
	}
	return externals
}

// A Keeper saves and restores one subtask. Its methods come in this order: Check
// and Load, if need be; the subtask's Open; Opened; Save and Commit, between batches.
type Keeper struct {
	sub        *flow.Subtask
	operator   Stateful
	reader     flow.Positioned
	committer  flow.Committer
	functions  []*function
	prepared   [][]byte
	committing bool // from Recover until Publish
}

// NewKeeper returns the keeper of a subtask whose functions have been bound, and
// which runs the given [flow.Operator] or [flow.Reader], or nil.
func NewKeeper(s *flow.Subtask, runs any) *Keeper {
	k := &Keeper{sub: s}
	k.operator, _ = runs.(Stateful)
	k.reader, _ = runs.(flow.Positioned)
	k.committer, _ = runs.(flow.Committer)
	_, isSource := runs.(flow.Reader)
	for _, rich := range s.RichFunctions() {
		k.functions = append(k.functions, newFunction(s, rich, isSource))
	}
	return k
}

// Layout returns the operator's layout.
func (k *Keeper) Layout() (l Layout) {
	if k.operator != nil {
		l = k.operator.Layout()
	}
	if k.committer != nil {
		l.Settings.Kind = cmp.Or(l.Settings.Kind, PendingCommits)
	}
	return l
}

// Commits reports whether the operator is a [flow.Committer].
func (k *Keeper) Commits() bool { return k.committer != nil }

// Resumes reports whether the subtask is a source that can say where it stands.
func (k *Keeper) Resumes() bool {
	if replayer, ok := k.reader.(flow.Replayer); ok {
		return replayer.Replays()
	}
	return k.reader != nil || slices.ContainsFunc(k.functions, func(f *function) bool { return f.bookmark != nil })
}

// Check says why the state cannot be saved, as far as its types tell.
func (k *Keeper) Check() error {
	for _, t := range k.Layout().Types {
		if err := codec.Check(t.Type); err != nil {
			return fmt.Errorf("a checkpoint must hold its %s, but %w", t.Role.getName(), err)
		}
	}
	for _, f := range k.functions {
		if err := f.check(); err != nil {
			return err
		}
	}
	return nil
}

// SetOwners gives the keeper the registry that all keepers of a job share. It comes before the other methods.
func (k *Keeper) SetOwners(owners *Owners) {
	for _, f := range k.functions {
		if f.fields != nil {
			f.fields.owners = owners
		}
	}
}

// CheckFields is Check for what depends on the values of rich functions. It comes before their Open.
func (k *Keeper) CheckFields() error {
	for _, f := range k.functions {
		if f.fields == nil {
			continue
		}
		if err := f.fields.checkBeforeOpen(); err != nil {
			return f.prefixError(err)
		}
	}
	return nil
}

// Save returns the subtask's state. A committer prepares its output for the
// given checkpoint. The data goes to out, or stays in the part if that is nil.
// An error leaves the subtask able to carry on.
func (k *Keeper) Save(checkpoint int64, finished bool, out codec.ChunkWriter) (p Part, err error) {
	s := k.sub
	p = Part{Finished: finished, Watermark: s.Watermark, Late: s.Counts.Late.Load(), InGap: s.Counts.InGap.Load(), Unfired: s.Counts.Unfired.Load()}
	if p.HasExternal = k.committing || k.reader != nil; k.committing {
		if p.External, err = k.committer.Prepare(checkpoint); err != nil {
			s.Fail(err) // its output is in doubt
		}
	} else if k.reader != nil {
		p.External, err = k.reader.Position()
	}
	if err == nil && k.operator != nil && !finished {
		err = k.saveOperator(&p, out)
	}
	for i := 0; err == nil && i < len(k.functions); i++ {
		var saved Function
		saved, err = k.functions[i].save(out)
		p.Functions = append(p.Functions, saved)
	}
	if err == nil {
		p.Accumulators, err = s.Accumulators.Save(s.Job().Codec)
	}
	return p, err
}

func (k *Keeper) saveOperator(p *Part, out codec.ChunkWriter) (err error) {
	c := k.sub.Job().Codec()
	saver := &Saver{codec: c, out: out, Own: c.NewStreamWriter(out)}
	k.operator.Save(saver)
	p.Own, err = saver.Own.Finish()
	p.Groups = map[int]codec.Blob{}
	for group, w := range saver.groups {
		if w == nil {
			continue
		}
		blob, groupErr := w.Finish()
		err = cmp.Or(err, groupErr)
		if group == unkeyed {
			p.Unkeyed = blob
		} else {
			p.Groups[group] = blob
		}
	}
	return err
}

// Load takes the subtask's share of what all earlier subtasks saved: the key
// groups that it now owns, and the rest of each whose number, modulo the new
// parallelism, is its own. Exact says that the whole job is laid out as before.
// The descriptor must have passed [Descriptor.CheckSettings]. Load calls no user code.
func (k *Keeper) Load(r *Restorer, descriptor Descriptor, parts []Part, exact bool) error {
	s, m := k.sub, new(codec.Migrator)
	if err := descriptor.registerTypes(m, k.Layout()); err != nil {
		return err
	}
	loader := Loader{Migrator: m, index: s.Index, parallelism: s.Parallelism}
	var inherited []Part
	watermark := int64(flow.MaxTime)
	for i, p := range parts {
		for group := range keys.Groups {
			if data := p.Groups[group]; !data.IsEmpty() && keys.Subtask(group, s.Parallelism) == s.Index {
				loader.groups = append(loader.groups, r.newReader(data, m))
			}
		}
		if !p.Finished && (!exact || i == s.Index) {
			if watermark = min(watermark, p.Watermark); !p.Own.IsEmpty() {
				loader.Own = append(loader.Own, r.newReader(p.Own, m))
			}
		}
		if i%s.Parallelism != s.Index {
			continue
		}
		if inherited = append(inherited, p); !p.Unkeyed.IsEmpty() {
			loader.groups = append(loader.groups, r.newReader(p.Unkeyed, m))
		}
		s.Counts.Late.Add(p.Late)
		s.Counts.InGap.Add(p.InGap)
		s.Counts.Unfired.Add(p.Unfired)
		if replayer, ok := k.reader.(flow.Replayer); ok && replayer.Replays() && !p.Finished {
			continue
		}
		if err := s.Accumulators.Load(r.Codec, p.Accumulators); err != nil {
			return err
		}
	}
	if k.prepared = Externals(parts); watermark != flow.MaxTime {
		s.Watermark = watermark
	}
	if k.operator != nil {
		k.operator.Load(&loader)
	}
	if err := cmp.Or(loader.err(), r.checkRemovedFields(m)); err != nil {
		return err
	}
	return k.loadFunctions(r, parts, inherited)
}

// Opened completes a restore, or a fresh start. Job is for [flow.Committer.Recover].
// Track hashes the functions' fields, for telling what Open set from what changes later.
func (k *Keeper) Opened(job string, track bool) {
	for _, f := range k.functions {
		k.must(f.opened(track))
	}
	if k.committer != nil {
		k.must(k.committer.Recover(job, k.prepared))
		k.committing = true
	}
}

// Commit tells a committer that a checkpoint is complete.
func (k *Keeper) Commit(checkpoint int64) {
	if k.committing {
		k.must(k.committer.Commit(checkpoint))
	}
}

// Publish prepares and commits a committer's last output, for a job without checkpoints.
func (k *Keeper) Publish(checkpoint int64) error {
	if !k.committing {
		return nil
	}
	k.committing = false
	if _, err := k.committer.Prepare(checkpoint); err != nil {
		return err
	}
	return k.committer.Commit(checkpoint)
}

func (k *Keeper) must(err error) {
	if err != nil {
		k.sub.Fail(err)
	}
}
