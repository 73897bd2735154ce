package accum

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/runnel-go/runnel/engine/internal/codec"
)

// Adopt makes s show what a set in another process has published. The type of a
// custom accumulator must be among the given ones.
func (s *Set) Adopt(c *codec.Codec, saved []Saved, types []reflect.Type, identical func(a, b reflect.Type) bool) error {
	var copied Set
	if err := copied.Load(c, saved); err != nil {
		return err
	}
	for _, d := range slices.Clone(copied.dormant) {
		hasName := func(t reflect.Type) bool { return reflect.PointerTo(t).String() == d.Type }
		i := slices.IndexFunc(types, func(t reflect.Type) bool { return hasName(t) && codec.IsUnchanged(d.Schema, t) })
		if i < 0 { // it was restored from an earlier version of its type
			i = slices.IndexFunc(types, hasName)
		}
		if i < 0 {
			return fmt.Errorf("the accumulator %q is a %s, which the pipeline does not mention; give a sample to RegisterType", d.Name, d.Type)
		}
		own, err := d.decode(types[i], identical)
		if err != nil {
			return err
		}
		if known, ok := copied.published[d.Name]; ok { // one that was restored and has not been added again
			own.merge(known)
		} else if copied.published == nil {
			copied.published = map[string]accumulator{}
		}
		copied.published[d.Name] = own
		s.customs.Store(true)
	}
	copied.Publish()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.published = copied.published
	return nil
}
