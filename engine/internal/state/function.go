package state

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/runnel-go/runnel/engine/internal/codec"
	"github.com/runnel-go/runnel/engine/internal/column"
	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/udf"
)

// A Function is what one rich function saved. The JSON names and the kinds are
// part of the checkpoint format.
type Function struct {
	Kind   functionKind `json:"kind,omitempty"` // empty if it saved nothing
	Values []Value      `json:"values,omitempty"`
}

type functionKind string

const (
	fieldsFunction   functionKind = "fields"
	snapshotFunction functionKind = "snapshot"
	offsetFunction   functionKind = "offset"
)

// IsEmpty reports whether the function saved nothing.
func (f Function) IsEmpty() bool { return len(f.Values) == 0 }

// describe names the saved state in messages.
func (f Function) describe() string {
	switch f.Kind {
	case snapshotFunction:
		return "result of SnapshotState"
	case offsetFunction:
		return "position for Resume"
	}
	var paths []string
	for _, value := range f.Values {
		if len(value.Fields) == 0 {
			paths = append(paths, value.Path)
		}
		for _, name := range value.Fields {
			paths = append(paths, joinPath(value.Path, name))
		}
	}
	return "field " + strings.Join(paths, ", ")
}

// A function keeps the state of a rich function, in one of three ways: a
// source's by a bookmark, and any other's through its own methods or by its fields.
type function struct {
	sub *flow.Subtask
	flow.Rich
	snapshot, restore *flow.Method
	bookmark          *bookmark
	fields            *fields

	resume func() error // what Load has left to do after Open
}

func newFunction(s *flow.Subtask, rich flow.Rich, isSource bool) *function {
	f := &function{sub: s, Rich: rich, snapshot: rich.Method("SnapshotState"), restore: rich.Method("RestoreState")}
	if isSource {
		f.bookmark = newBookmark(s, rich)
	} else if f.snapshot == nil {
		f.fields = newFields(s, rich)
	}
	return f
}

func (f *function) name() string { return udf.TypeName(f.Value.Type()) }

func (f *function) check() error {
	switch get, set := f.snapshot, f.restore; {
	case f.bookmark != nil:
		return f.bookmark.check()
	case get == nil && set == nil:
		return nil
	case f.sub.Wake != nil:
		return fmt.Errorf("%s is a source, which runs ahead of its checkpoints; in place of SnapshotState give it %s", f.name(), resumeForm)
	case get == nil || set == nil || len(get.In) > 0 || get.Out == nil || len(set.In) != 1 || set.Out != nil ||
		set.In[0].Kind() != reflect.Slice || !f.sub.Identical(set.In[0].Elem(), get.Out):
		return fmt.Errorf("%s must have both SnapshotState() S and RestoreState(states []S)", f.name())
	}
	if err := codec.Check(f.snapshot.Out); err != nil {
		return fmt.Errorf("SnapshotState: %w", err)
	}
	return nil
}

// getKind returns "" for a source without a Resume method.
func (f *function) getKind() functionKind {
	switch {
	case f.bookmark != nil:
		return offsetFunction
	case f.snapshot != nil:
		return snapshotFunction
	case f.fields != nil:
		return fieldsFunction
	}
	return ""
}

func (f *function) save(out codec.ChunkWriter) (saved Function, err error) {
	saved.Kind = f.getKind()
	switch saved.Kind {
	case offsetFunction:
		saved.Values, err = f.bookmark.save(f.sub.Job().Codec().NewStreamWriter(out))
	case snapshotFunction:
		saved.Values, err = f.saveSnapshot(f.sub.Job().Codec().NewStreamWriter(out))
	case fieldsFunction:
		saved.Values, err = f.fields.save(out)
	}
	if saved.IsEmpty() {
		saved.Kind = ""
	}
	return saved, f.prefixError(err)
}

func (f *function) prefixError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", f.name(), err)
}

func (f *function) saveSnapshot(w *codec.Writer) ([]Value, error) {
	result, err := f.snapshot.Call()
	if err != nil {
		return nil, err
	}
	state := column.New(f.snapshot.Out, 1)
	state.Set(0, result)
	w.Column(state, 1)
	data, err := w.Finish()
	return []Value{{Schema: codec.GetSchema(f.snapshot.Out), Data: data}}, err
}

func (k *Keeper) loadFunctions(r *Restorer, all, inherited []Part) error {
	for _, p := range all {
		for i, saved := range p.Functions {
			if saved.IsEmpty() || p.Finished && (len(all) != k.sub.Parallelism || i >= len(k.functions)) {
				continue
			}
			if i >= len(k.functions) {
				return fmt.Errorf("it holds the %s of a function that is no longer there", saved.describe())
			}
			if err := k.functions[i].checkSaved(saved, len(all)); err != nil {
				return k.functions[i].prefixError(err)
			}
		}
	}
	for i, f := range k.functions {
		var own []Value
		for _, p := range inherited {
			if i < len(p.Functions) && (!p.Finished || len(all) == k.sub.Parallelism) {
				own = append(own, p.Functions[i].Values...)
			}
		}
		if err := f.load(r, own); err != nil {
			return f.prefixError(err)
		}
	}
	return nil
}

// checkSaved checks what one of the given number of earlier subtasks saved.
func (f *function) checkSaved(saved Function, subtaskCount int) error {
	if saved.Kind != f.getKind() {
		return fmt.Errorf("it saved its %s, but its methods for saving state have changed", saved.describe())
	}
	if saved.Kind == snapshotFunction || subtaskCount == f.sub.Parallelism {
		return nil
	}
	var remedy string
	if saved.Kind == fieldsFunction {
		remedy = ", tag fields that hold no state `checkpoint:\"-\"`, or give it SnapshotState and RestoreState"
	}
	return fmt.Errorf("each of %d subtasks saved its own %s, which cannot be divided among %d; keep this operator at SetParallelism(%[1]d)%[4]s",
		subtaskCount, saved.describe(), f.sub.Parallelism, remedy)
}

func (f *function) load(r *Restorer, saved []Value) (err error) {
	switch kind := f.getKind(); {
	case kind == snapshotFunction:
		states := reflect.MakeSlice(f.restore.In[0], len(saved), len(saved))
		for i := range saved {
			err = cmp.Or(err, r.readValue(saved[i], f.snapshot.Out, func(reader *codec.Reader) {
				reader.Value(codec.For(f.snapshot.Out), column.Over(states).At(i))
			}))
		}
		f.resume = func() error {
			_, err := f.restore.Call(states)
			return err
		}
	case len(saved) == 0:
	case kind == offsetFunction:
		err, f.resume = f.bookmark.load(r, saved[0]), f.bookmark.resume
	default:
		f.resume, err = f.fields.load(r, saved)
	}
	return err
}

func (f *function) opened(track bool) error {
	if f.fields != nil && track {
		if err := f.fields.recordBaseline(); err != nil {
			return f.prefixError(err)
		}
	}
	if resume := f.resume; resume != nil {
		f.resume = nil
		return f.prefixError(resume())
	}
	return nil
}

const resumeForm = "Resume(emitted int64, last T)"

// A bookmark is the position of a source function. That runs on a thread of its
// own and ahead of the job, so it is not asked: the bookmark notes what has passed.
type bookmark struct {
	sub     *flow.Subtask
	method  *flow.Method
	emitted int64
	last    column.Column
}

func newBookmark(s *flow.Subtask, rich flow.Rich) *bookmark {
	method, run := rich.Method("Resume"), rich.Method("Run")
	if method == nil || run == nil {
		return nil
	}
	b, out := &bookmark{sub: s, method: method, last: column.New(run.In[0].In(0), 1)}, s.Out
	s.Out = func(batch *flow.Batch) {
		if batch.Len > 0 {
			b.emitted += int64(batch.Len)
			b.last.Copy(0, batch.Values.From(batch.Len-1), 1)
			b.last.Unshare(0, 1)
		}
		out(batch)
	}
	return b
}

func (b *bookmark) wantsLast() bool { return len(b.method.In) == 2 }

func (b *bookmark) check() error {
	in := b.method.In
	if len(in) == 0 || len(in) > 2 || in[0] != reflect.TypeFor[int64]() || b.method.Out != nil || b.wantsLast() && !b.sub.Identical(in[1], b.last.Type.Reflect) {
		return errors.New("the method Resume must be " + resumeForm + ", with or without last")
	}
	if b.wantsLast() {
		return codec.Check(in[1])
	}
	return nil
}

func (b *bookmark) save(w *codec.Writer) (_ []Value, err error) {
	var saved Value
	w.Int(b.emitted)
	if b.wantsLast() {
		saved.Schema = codec.GetSchema(b.last.Type.Reflect)
		w.Column(b.last, 1)
	}
	saved.Data, err = w.Finish()
	return []Value{saved}, err
}

func (b *bookmark) load(r *Restorer, saved Value) error {
	if !b.wantsLast() {
		reader := r.newReader(saved.Data, nil)
		b.emitted = reader.Int()
		return reader.Err()
	}
	if saved.Schema.String() == "" {
		return errors.New("the method Resume now takes the last record, which was not saved")
	}
	return r.readValue(saved, b.last.Type.Reflect, func(reader *codec.Reader) {
		b.emitted = reader.Int()
		reader.Column(&b.last, 1)
	})
}

func (b *bookmark) resume() error {
	if b.emitted == 0 {
		return nil
	}
	args := []reflect.Value{reflect.ValueOf(b.emitted)}
	if b.wantsLast() {
		args = append(args, column.Cast(column.Clone(b.last.Value(0)), b.method.In[1]))
	}
	_, err := b.method.Call(args...)
	return err
}
