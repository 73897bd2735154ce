package state

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"unsafe"

	"github.com/runnel-go/runnel/engine/internal/codec"
	"github.com/runnel-go/runnel/engine/internal/flow"
)

// fields saves those fields of a rich function that have changed since Open.
// The others are its settings and resources, which a later run makes anew.
type fields struct {
	sub            *flow.Subtask
	root, original reflect.Value // the subtask's copy of the function, and the value that the user gave
	options        viewOptions
	owners         *Owners

	baseline   map[string]uint64 // the hash of each field after Open, by path
	groupPaths []string          // after Open; nil if the baseline is the function before Open
	changed    map[string]bool   // false for a field that turned out to be a resource
}

func newFields(s *flow.Subtask, rich flow.Rich) *fields {
	options := viewOptions{accumulators: &s.Accumulators, isCopy: rich.Value.Kind() != reflect.Pointer, isCommitter: rich.Method("PrepareCommit") != nil}
	return &fields{sub: s, root: rich.Value, original: rich.Original.Value, options: options, changed: map[string]bool{}}
}

// getStruct returns what fn points to, or else a copy of fn, as an addressable struct.
func getStruct(fn reflect.Value) reflect.Value {
	if fn.Kind() != reflect.Pointer {
		held := reflect.New(fn.Type())
		held.Elem().Set(fn)
		fn = held
	}
	if fn.Elem().Kind() != reflect.Struct {
		return wrapValue(fn.Elem())
	}
	return fn.Elem()
}

// withView calls use while the mutexes of the function fn are locked.
func (f *fields) withView(fn reflect.Value, isBeforeOpen bool, use func(view *objectView) error) error {
	options := f.options
	options.isBeforeOpen = isBeforeOpen
	view, err := lockObject("", getStruct(fn), options)
	if err != nil {
		return addFieldAdvice(err)
	}
	defer view.unlock()
	return use(view)
}

func addFieldAdvice(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w; tag the field `checkpoint:\"-\"` if it holds no state, or give the function SnapshotState and RestoreState", err)
}

// Owners records which thread saves each struct of a job's rich functions. Subtasks
// reach a barrier at different times, so none of them has a consistent copy of a shared one.
type Owners struct {
	threads sync.Map // unsafe.Pointer → *flow.Thread
}

func (f *fields) checkView(view *objectView) error {
	claim := func(path string, address unsafe.Pointer) {
		owner, _ := f.owners.threads.LoadOrStore(address, f.sub.Thread)
		if owner != f.sub.Thread {
			view.refuse(path, "is shared by parallel subtasks, so no checkpoint of it would be consistent")
		}
	}
	for _, group := range view.groups {
		if len(group.fields) > 0 && !group.refill && group.owner.Type().Size() > 0 {
			claim(group.path, group.owner.Addr().UnsafePointer())
		}
	}
	for _, field := range view.synchronized {
		claim(field.path, field.value.Addr().UnsafePointer())
	}
	return addFieldAdvice(view.err)
}

// checkBeforeOpen refuses what is already known not to be savable.
func (f *fields) checkBeforeOpen() error { return f.withView(f.root, true, f.checkView) }

// recordBaseline takes the present fields as those that have not changed.
func (f *fields) recordBaseline() error {
	return f.withView(f.root, false, func(view *objectView) error {
		if err := f.checkView(view); err != nil {
			return err
		}
		f.baseline, f.groupPaths = view.hashFields(), view.getGroupPaths()
		return addFieldAdvice(view.err)
	})
}

// recordOriginal is recordBaseline for a job that takes a savepoint but no
// checkpoints. What the running function shares with its original has no earlier value.
func (f *fields) recordOriginal() error {
	var inUse map[visitedAddress]bool
	err := f.withView(f.root, false, func(view *objectView) error {
		inUse = view.visited
		return nil
	})
	if err != nil {
		return err
	}
	isShared := func(v reflect.Value) bool { return inUse[visitedAddress{v.Addr().UnsafePointer(), v.Type()}] }
	return f.withView(f.original, true, func(view *objectView) error {
		view.synchronized = slices.DeleteFunc(view.synchronized, func(field synchronizedField) bool { return isShared(field.value) })
		view.groups = slices.DeleteFunc(view.groups, func(group fieldGroup) bool { return isShared(group.owner) })
		f.baseline = view.hashFields()
		return nil
	})
}

func (view *objectView) hashFields() map[string]uint64 {
	hashes := map[string]uint64{}
	for _, group := range view.groups {
		for _, field := range group.fields {
			hashes[group.getPath(field.Name)] = view.hashField(group.getPath(field.Name), group.getValue(field))
		}
	}
	for _, field := range view.synchronized {
		hashes[field.path] = view.hashField(field.path, field.load())
	}
	for _, field := range view.unsavable {
		hashes[field.path] = view.hashField(field.path, field.value)
	}
	return hashes
}

func (view *objectView) hashField(path string, v reflect.Value) uint64 {
	hash, isPartial := codec.HashValue(v)
	if isPartial && (!view.isResourceType(v.Type()) || getElementType(v.Type()).Kind() == reflect.Interface) {
		view.refuse(path, "has elements with locks or channels, which a checkpoint cannot save")
	}
	return hash
}

// getGroupPaths lists the structs and atomics that are restored in place.
func (view *objectView) getGroupPaths() (paths []string) {
	for _, group := range view.groups {
		if len(group.fields) > 0 || group.path == "" {
			paths = append(paths, group.path)
		}
	}
	for _, field := range view.synchronized {
		paths = append(paths, field.path)
	}
	return paths
}

func (f *fields) save(out codec.ChunkWriter) (values []Value, err error) {
	if f.baseline == nil {
		if err := f.recordOriginal(); err != nil {
			return nil, err
		}
	}
	err = f.withView(f.root, false, func(view *objectView) (err error) {
		if err := cmp.Or(f.checkView(view), f.checkGroupPaths(view)); err != nil {
			return err
		}
		isChanged := func(path string, v reflect.Value) bool { return f.isChanged(view, path, v) }
		values, err = view.save(f.sub.Job().Codec(), out, isChanged)
		return addFieldAdvice(cmp.Or(err, view.err))
	})
	return values, err
}

// checkGroupPaths refuses a struct that a restore would not find after Open, or would find although it is gone.
func (f *fields) checkGroupPaths(view *objectView) error {
	current := view.getGroupPaths()
	for _, path := range slices.Concat(current, f.groupPaths) {
		if f.groupPaths != nil && slices.Contains(current, path) != slices.Contains(f.groupPaths, path) {
			return addFieldAdvice(fmt.Errorf("the field %s holds data beside a lock or a handle, so it can be restored only if Open sets it and it stays set", path))
		}
	}
	return nil
}

func (f *fields) isChanged(view *objectView, path string, v reflect.Value) bool {
	if isChanged, isKnown := f.changed[path]; isKnown {
		return isChanged
	}
	if hash, ok := f.baseline[path]; ok && hash == view.hashField(path, v) {
		return false
	}
	if codec.Check(v.Type()) != nil {
		return true
	}
	f.changed[path] = !view.isResourceType(v.Type()) || !f.holdsHandle(v)
	return f.changed[path]
}

// holdsHandle reports whether v leads to a handle through an interface.
func (f *fields) holdsHandle(v reflect.Value) bool {
	w := f.sub.Job().Codec().NewStreamWriter(discardedChunks{})
	w.Value(codec.For(v.Type()), v.Addr().UnsafePointer())
	_, isHandle := errors.AsType[*codec.HandleError](w.Err())
	return isHandle
}

type discardedChunks struct{}

func (discardedChunks) WriteChunk([]byte) (int64, error) { return 0, nil }

// load checks the saved fields, and returns what puts them in place after Open.
func (f *fields) load(r *Restorer, values []Value) (apply func() error, err error) {
	for _, saved := range values {
		if len(saved.Fields) == 0 {
			f.changed[saved.Path] = true
		}
		for _, name := range saved.Fields {
			f.changed[joinPath(saved.Path, name)] = true
		}
	}
	apply = func() error {
		return f.withView(f.root, false, func(view *objectView) error { return view.load(r, values) })
	}
	return apply, f.withView(f.root, true, func(view *objectView) error { return view.validate(r, values) })
}
