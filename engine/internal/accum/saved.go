package accum

import (
	"cmp"
	"fmt"
	"reflect"
	"unicode/utf8"

	"github.com/runnel-go/runnel/engine/internal/codec"
)

// A Saved is one accumulator in a checkpoint. The JSON names and the kinds are part of the format.
type Saved struct {
	Name    string       `json:"name"`
	RawName []byte       `json:"rawName,omitempty"` // set if Name is not UTF-8, which JSON would alter
	Kind    string       `json:"kind,omitempty"`    // that of a built-in accumulator, or else empty
	Schema  codec.Schema `json:"schema,omitzero"`   // of what a custom one points to
	Type    string       `json:"type,omitempty"`    // the Go type of a custom one, for [Set.Adopt]
	Data    []byte       `json:"data"`
}

// The kinds of built-in accumulators.
const (
	IntCounterKind    = "intCounter"
	LongCounterKind   = "longCounter"
	DoubleCounterKind = "doubleCounter"
	HistogramKind     = "histogram"
)

// A dormant accumulator is a restored custom one, whose type is unknown until it is added again.
type dormant struct {
	Saved
	codec *codec.Codec
}

var builtins = map[string]func() accumulator{
	IntCounterKind:    func() accumulator { return newCounter[int]() },
	LongCounterKind:   func() accumulator { return newCounter[int64]() },
	DoubleCounterKind: func() accumulator { return newCounter[float64]() },
	HistogramKind:     func() accumulator { return newHistogram() },
}

func getSavedKind(a accumulator) string {
	switch a.(type) {
	case *counter[int]:
		return IntCounterKind
	case *counter[int64]:
		return LongCounterKind
	case *counter[float64]:
		return DoubleCounterKind
	}
	return HistogramKind
}

// Save returns the present values, or the published ones if the set is Locked.
func (s *Set) Save(c func() *codec.Codec) ([]Saved, error) {
	if !s.Locked {
		s.Publish()
	}
	return s.SavePublished(c)
}

// SavePublished is Save for others than the set's owner.
func (s *Set) SavePublished(c func() *codec.Codec) (saved []Saved, err error) {
	copies, asleep := s.snapshots()
	for name, a := range copies {
		w, entry := c().NewWriter(), Saved{Name: name}
		if !utf8.ValidString(name) {
			entry.RawName = []byte(name)
		}
		if own, isCustom := a.(custom); isCustom {
			entry.Schema, entry.Type = codec.GetSchema(own.Type().Elem()), own.Type().String()
		} else {
			entry.Kind = getSavedKind(a)
		}
		if a.save(w); w.Err() != nil {
			return nil, fmt.Errorf("the accumulator %q: %w", name, w.Err())
		}
		entry.Data = w.Data
		saved = append(saved, entry)
	}
	for _, d := range asleep {
		saved = append(saved, d.Saved)
	}
	return saved, nil
}

// Load adds saved values to the set, before its owner runs.
func (s *Set) Load(c *codec.Codec, saved []Saved) error {
	for _, entry := range saved {
		entry.Name = cmp.Or(string(entry.RawName), entry.Name)
		if entry.Kind == "" {
			s.dormant = append(s.dormant, dormant{entry, c})
			continue
		}
		if builtins[entry.Kind] == nil {
			return fmt.Errorf("the accumulator %q has the unknown kind %q", entry.Name, entry.Kind)
		}
		a, r := builtins[entry.Kind](), c.NewReader(entry.Data)
		a.load(r)
		if known := s.live[entry.Name]; known != nil && sameKind(known, a) {
			known.merge(a)
		} else {
			r.Fail(s.add(entry.Name, a))
		}
		if r.Err() != nil {
			return fmt.Errorf("the accumulator %q: %w", entry.Name, r.Err())
		}
	}
	return nil
}

// wake merges d into an accumulator of its name.
func (d dormant) wake(into accumulator) error {
	own, isCustom := into.(custom)
	if !isCustom {
		return fmt.Errorf("the accumulator %q was saved as %s, but is now %s", d.Name, d.Schema, into.kind())
	}
	saved, err := d.decode(own.Type().Elem(), own.identical)
	if err == nil {
		own.merge(saved)
	}
	return err
}

// decode returns the saved value as a custom accumulator that points to a t.
func (d dormant) decode(t reflect.Type, identical func(a, b reflect.Type) bool) (custom, error) {
	if d.Schema.Format1 == codec.Describe(reflect.PointerTo(t)) { // format 1 described the pointer
		d.Schema = codec.GetSchema(t)
	}
	saved, m := custom{reflect.New(t), identical}, new(codec.Migrator)
	r := d.codec.NewBlobReader(codec.Blob{Data: d.Data}, nil, m)
	r.Fail(m.Register(d.Schema, t))
	saved.load(r)
	if len(m.RemovedFields) > 0 && len(m.AddedFields) > 0 {
		r.Fail(fmt.Errorf("the saved field %s is gone and the field %s is new, so a rename would lose its value; keep the saved name, or rename the accumulator", m.RemovedFields[0], m.AddedFields[0]))
	}
	if r.Err() != nil {
		return saved, fmt.Errorf("the accumulator %q: %w", d.Name, r.Err())
	}
	return saved, nil
}

// HasCustomAt reports whether a pointer is one of the set's custom accumulators.
func (s *Set) HasCustomAt(pointer reflect.Value) bool {
	for _, a := range s.live {
		if own, ok := a.(custom); ok && own.UnsafePointer() == pointer.UnsafePointer() && own.identical(own.Type(), pointer.Type()) {
			return true
		}
	}
	return false
}

// HasCustomOf reports whether the set has a custom accumulator that is a *t.
func (s *Set) HasCustomOf(t reflect.Type) bool {
	for _, a := range s.live {
		if own, ok := a.(custom); ok && own.identical(own.Type().Elem(), t) {
			return true
		}
	}
	return false
}

func (c *counter[N]) save(w *codec.Writer) { codec.Put(w, &c.sum) }
func (c *counter[N]) load(r *codec.Reader) { codec.Get(r, &c.sum) }

func (h *histogram) save(w *codec.Writer) { codec.Put(w, &h.counts) }
func (h *histogram) load(r *codec.Reader) { codec.Get(r, &h.counts) }

func (c custom) save(w *codec.Writer) { w.Value(codec.For(c.Type().Elem()), c.UnsafePointer()) }
func (c custom) load(r *codec.Reader) { r.Value(codec.For(c.Type().Elem()), c.UnsafePointer()) }
