package state

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/runnel-go/runnel/engine/internal/codec"
)

// A Value is one saved value with its type. The JSON names here and below are
// part of the checkpoint format.
type Value struct {
	Path   string       `json:"path,omitempty"` // of the fields that lead to it
	Schema codec.Schema `json:"schema,omitzero"`
	Fields []string     `json:"fields,omitempty"` // if set, Data holds only these fields of a struct
	Data   codec.Blob   `json:"data,omitzero"`
}

// An Object is a saved variable.
type Object struct {
	Name   string  `json:"name"`
	Values []Value `json:"values,omitempty"`
	// Problem is the message that says why there are no values, if the variable could not be saved.
	Problem string `json:"problem,omitempty"`
}

// SaveVariable saves an addressable value. It locks the mutexes in it, and
// skips handles and fields tagged `checkpoint:"-"`. Out may be nil.
func SaveVariable(c *codec.Codec, out codec.ChunkWriter, name string, v reflect.Value) (Object, error) {
	view, err := lockObject(name, wrapValue(v), viewOptions{})
	if err != nil {
		return Object{}, err
	}
	defer view.unlock()
	values, err := view.save(c, out, isAlwaysChanged)
	return Object{Name: name, Values: values}, err
}

// CheckVariable returns the error of [SaveVariable], as far as it is known without encoding v.
func CheckVariable(name string, v reflect.Value) error {
	view, err := lockObject(name, wrapValue(v), viewOptions{})
	if err != nil {
		return err
	}
	defer view.unlock()
	return view.check(isAlwaysChanged)
}

// LoadVariable restores what [SaveVariable] saved into an addressable value.
func LoadVariable(r *Restorer, saved Object, v reflect.Value) error {
	view, err := lockObject(saved.Name, wrapValue(v), viewOptions{})
	if err != nil {
		return err
	}
	defer view.unlock()
	return view.load(r, saved.Values)
}

// A changeDetector reports whether the addressable value at a path must be saved.
type changeDetector func(path string, v reflect.Value) bool

func isAlwaysChanged(string, reflect.Value) bool { return true }

func (view *objectView) check(isChanged changeDetector) error {
	for _, field := range view.unsavable {
		if view.err == nil && isChanged(field.path, field.value) {
			return fmt.Errorf("the field %s is modified, but %w", field.path, cmp.Or(codec.Check(field.value.Type()), errHoldsHandle))
		}
	}
	return view.err
}

var errHoldsHandle = errors.New("it holds a handle or an accumulator beside its data, so it cannot be saved")

func (view *objectView) save(c *codec.Codec, out codec.ChunkWriter, isChanged changeDetector) (values []Value, err error) {
	err = view.check(isChanged)
	write := func(saved Value, form *codec.Form, v reflect.Value) {
		if err != nil {
			return
		}
		w := c.NewStreamWriter(out)
		w.Value(form, v.Addr().UnsafePointer())
		saved.Schema = codec.GetSchema(v.Type())
		saved.Data, err = w.Finish()
		values = append(values, saved)
	}
	for _, group := range view.groups {
		var names []string
		var changed []reflect.StructField
		for _, field := range group.fields {
			if isChanged(group.getPath(field.Name), group.getValue(field)) {
				names, changed = append(names, field.Name), append(changed, field)
			}
		}
		if len(changed) > 0 {
			write(Value{Path: group.path, Fields: names}, codec.Fields(group.owner.Type(), changed, false), group.owner)
		}
	}
	var ambiguousOnce string
	for _, field := range view.synchronized {
		content := field.load()
		switch {
		case !isChanged(field.path, content):
		case field.value.Type() != onceType || !view.hasResources:
			write(Value{Path: field.path}, codec.For(content.Type()), content)
		case content.Bool():
			ambiguousOnce = field.path
		}
	}
	if err == nil && ambiguousOnce != "" && len(values) > 0 {
		return nil, fmt.Errorf("the field %s is a sync.Once that has run, and may have initialized either saved state or a handle that is not saved", ambiguousOnce)
	}
	return values, err
}

// A valueTarget is where a saved value belongs, with the form that reads it.
type valueTarget struct {
	form  *codec.Form
	value reflect.Value
	store func(reflect.Value) // nil if value is the field itself
}

// findTarget returns a target with a nil form if the object has no such path.
func (view *objectView) findTarget(m *codec.Migrator, saved Value) (target valueTarget, err error) {
	for _, group := range view.groups {
		switch {
		case group.path != saved.Path || len(saved.Fields) == 0:
			continue
		case saved.Schema.Format1 != "":
			target.form, err = getFormat1Form(m, saved, group)
		default:
			target.form, err = m.MigrateFields(saved.Schema, saved.Fields, group.owner.Type(), group.fields, group.refill)
		}
		target.value = group.owner
		return target, err
	}
	for _, field := range view.synchronized {
		if field.path == saved.Path && len(saved.Fields) == 0 {
			target = valueTarget{value: field.newContent(), store: field.store}
			target.form, err = m.Migrate(saved.Schema, target.value.Type())
		}
	}
	return target, err
}

// validate is load without its effects, for the values whose targets exist before Open.
func (view *objectView) validate(r *Restorer, values []Value) error {
	m := new(codec.Migrator)
	for _, saved := range values {
		target, err := view.findTarget(m, saved)
		if err != nil {
			return err
		}
		// Only reading shows what types the interfaces hold.
		hasInterface := slices.ContainsFunc(saved.Schema.Types, func(d codec.TypeDescriptor) bool { return d.Kind == reflect.Interface.String() })
		if target.form == nil || !hasInterface && saved.Schema.Format1 == "" {
			continue
		}
		reader := r.newReader(saved.Data, m)
		reader.ValueAs(target.form, reflect.New(target.value.Type()).UnsafePointer())
		if reader.Err() != nil {
			return reader.Err()
		}
	}
	return r.checkRemovedFields(m)
}

func (view *objectView) load(r *Restorer, values []Value) error {
	m, targets := new(codec.Migrator), make([]valueTarget, len(values))
	for i, saved := range values {
		var err error
		targets[i], err = view.findTarget(m, saved)
		switch {
		case err != nil:
			return err
		case targets[i].form != nil:
		case !r.IsSavepoint:
			return fmt.Errorf("the saved field %s is gone, is nil after Open, or has changed its type; pass this checkpoint to RestoreFromSavepoint to drop it", saved.Path)
		default:
			m.RemovedFields = append(m.RemovedFields, saved.Path)
		}
	}
	if err := r.checkRemovedFields(m); err != nil {
		return err
	}
	for i, target := range targets {
		if target.form == nil {
			continue
		}
		reader := r.newReader(values[i].Data, m)
		reader.ValueAs(target.form, target.value.Addr().UnsafePointer())
		if reader.Err() != nil {
			return reader.Err()
		}
		if target.store != nil {
			target.store(target.value)
		}
	}
	return r.checkRemovedFields(m) // again, for the values in interfaces
}
