package codec

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/runnel-go/runnel/engine/internal/column"
)

// A Migrator reads values that were saved under earlier versions of their
// types. Struct fields match by name: an added field is zero and a removed one
// is skipped. An integer may widen. It is not safe for concurrent use.
type Migrator struct {
	// AddedFields and RemovedFields are the paths of the fields that did not match.
	AddedFields, RemovedFields []string

	forms map[string]*Form // by the description of the current type; nil if that is unchanged
}

// Register makes the readers that use m decode values of type t from the saved schema.
func (m *Migrator) Register(saved Schema, t reflect.Type) error {
	f, err := m.Migrate(saved, t)
	if err != nil {
		return err
	}
	description := f.getDescription()
	if f.saved == nil {
		f = nil
	}
	known, isKnown := m.forms[description]
	if isKnown && ((known == nil) != (f == nil) || f != nil && !reflect.DeepEqual(*known.saved, saved)) {
		return fmt.Errorf("two different saved types have both become %s", spell(t))
	}
	if m.forms == nil {
		m.forms = map[string]*Form{}
	}
	m.forms[description] = f
	return nil
}

// Migrate returns the form that reads values of the saved schema as type t.
func (m *Migrator) Migrate(saved Schema, t reflect.Type) (*Form, error) {
	if IsUnchanged(saved, t) {
		return For(t), nil
	}
	if saved.Format1 == DescribeFormat1(t) {
		saved = GetFormat1Schema(t)
	}
	return m.compile(saved, t, func(c *migration) *Form { return c.getForm(0, t, "", false) })
}

// MigrateFields is Migrate for what a form from [Fields] wrote of the named
// fields of a struct. A saved field that is not among the current ones is skipped.
func (m *Migrator) MigrateFields(saved Schema, names []string, t reflect.Type, current []reflect.StructField, refill bool) (*Form, error) {
	saved.Linked = true
	return m.compile(saved, t, func(c *migration) *Form {
		f, d := c.newForm(0, t), saved.Types[0]
		for _, name := range names {
			index := slices.IndexFunc(d.Fields, func(field FieldDescriptor) bool { return field.Name == name })
			if index < 0 {
				c.err = errInvalidSchema
				break
			}
			c.addField(f, d.Fields[index], current, 0, "", false)
		}
		c.added = append(c.added, getNames(findAddedFields(d, current), "")...)
		f.setRefill(refill)
		return f
	})
}

// IsUnchanged reports whether values of the saved schema are encoded exactly as those of t.
func IsUnchanged(saved Schema, t reflect.Type) bool {
	f := For(t)
	if saved.Format1 != "" {
		return saved.Format1 == f.getDescription()
	}
	if reflect.DeepEqual(saved, f.getSchema()) {
		return true
	}
	// Equal structures have different schemas where one type stands for two named ones.
	return len(saved.Types) > 0 && isSameStructure(saved, f.getSchema(), 0, 0, map[[2]int]bool{}) && saved.Linked == f.linked
}

func isSameStructure(saved, current Schema, i, j int, visited map[[2]int]bool) bool {
	if i < 0 || i >= len(saved.Types) {
		return false
	}
	if visited[[2]int{i, j}] {
		return true
	}
	visited[[2]int{i, j}] = true
	a, b := saved.Types[i], current.Types[j]
	if a.Kind != b.Kind || a.Name != b.Name || a.Size != b.Size || a.Len != b.Len {
		return false
	}
	switch a.Kind {
	case kindMap:
		return isSameStructure(saved, current, a.Key, b.Key, visited) && isSameStructure(saved, current, a.Elem, b.Elem, visited)
	case kindArray, kindSlice, kindPointer:
		return isSameStructure(saved, current, a.Elem, b.Elem, visited)
	}
	return slices.EqualFunc(a.Fields, b.Fields, func(x, y FieldDescriptor) bool {
		return x.Name == y.Name && x.Offset == y.Offset && isSameStructure(saved, current, x.Type, y.Type, visited)
	})
}

// NewTypeChangeError returns the error for state whose type cannot be migrated to t.
func NewTypeChangeError(saved Schema, t reflect.Type, reason string) error {
	return fmt.Errorf("%s\n\tsaved: %s\n\tnow:   %s", reason, saved, GetSchema(t))
}

// Format1Advice explains why a type from format 1 cannot be migrated.
const Format1Advice = "its type has changed, and format 1 does not describe fields; run the job once with the earlier type to convert its state"

func (m *Migrator) compile(saved Schema, t reflect.Type, compileRoot func(*migration) *Form) (*Form, error) {
	if saved.Format1 != "" {
		return nil, NewTypeChangeError(saved, t, Format1Advice)
	}
	encodings, err := saved.getEncodings()
	if err != nil {
		return nil, err
	}
	c := &migration{saved: saved, encodings: encodings, forms: map[migrationKey]*Form{}}
	root := *compileRoot(c) // a copy, since elements of the same type keep their own linked
	if c.err != nil {
		return nil, NewTypeChangeError(saved, t, c.err.Error())
	}
	root.linked = saved.Linked
	m.AddedFields, m.RemovedFields = appendMissing(m.AddedFields, c.added), appendMissing(m.RemovedFields, c.removed)
	return &root, nil
}

func appendMissing(paths, more []string) []string {
	paths = append(paths, more...)
	slices.Sort(paths)
	return slices.Compact(paths)
}

// migrateDynamic returns the form of a value in an interface. A nil t gives one that skips the value.
func (m *Migrator) migrateDynamic(encodedSchema string, t reflect.Type) (*Form, error) {
	var saved Schema
	if json.Unmarshal([]byte(encodedSchema), &saved) != nil || saved.Format1 != "" {
		return nil, ErrMalformed
	}
	if t != nil {
		return m.Migrate(saved, t)
	}
	return m.compile(saved, emptyType, func(c *migration) *Form { return c.getForm(0, nil, "", false) })
}

// A migration compiles the forms that read one saved schema.
type migration struct {
	saved          Schema
	encodings      []typeEncoding
	forms          map[migrationKey]*Form
	added, removed []string
	err            error
}

type migrationKey struct {
	index    int
	target   reflect.Type // nil to skip the value
	isMapKey bool
}

var emptyType = reflect.TypeFor[struct{}]()

func (c *migration) fail(path, problem string) {
	if path == "" {
		c.err = cmp.Or(c.err, fmt.Errorf("it %s", problem))
	} else {
		c.err = cmp.Or(c.err, fmt.Errorf("its field %s %s", path, problem))
	}
}

func (c *migration) newForm(index int, t reflect.Type) *Form {
	f := *For(cmp.Or(t, emptyType))
	f.steps, f.isRaw, f.saved, f.savedSize, f.least = nil, false, &c.saved, c.saved.Types[index].Size, c.encodings[index].minSize
	f.getRegions = sync.OnceValue(func() []region { return c.findRegions(index, t) })
	f.isSkipped = t == nil
	return &f
}

func (c *migration) getForm(index int, t reflect.Type, path string, isMapKey bool) *Form {
	key := migrationKey{index, t, isMapKey}
	if known := c.forms[key]; known != nil {
		return known
	}
	f := c.newForm(index, t)
	c.forms[key] = f
	if t == nil {
		c.addSkipped(f, index)
	} else {
		c.addSteps(f, index, t, 0, path, isMapKey)
	}
	f.isRaw = len(f.steps) == 1 && f.steps[0].way == asBytes && f.steps[0].size == f.Size
	return f
}

// findRegions runs while values are read, so what it compiles is not reported as a change.
func (c *migration) findRegions(index int, t reflect.Type) (regions []region) {
	addRegion := func(index int, t reflect.Type, r region) {
		part := migration{saved: c.saved, encodings: c.encodings, forms: map[migrationKey]*Form{}}
		r.form = part.getForm(index, t, "", false)
		if part.err == nil {
			regions = append(regions, r)
		}
	}
	switch d := c.saved.Types[index]; {
	case t == nil:
	case d.Kind == kindArray && t.Kind() == reflect.Array:
		addRegion(d.Elem, t.Elem(), region{count: min(d.Len, t.Len())})
	case d.Kind == kindStruct && t.Kind() == reflect.Struct:
		fields := slices.Collect(t.Fields())
		for _, saved := range d.Fields {
			if field, ok := findField(fields, saved.Name); ok {
				addRegion(saved.Type, field.Type, region{savedOffset: saved.Offset, offset: field.Offset, count: 1})
			}
		}
	}
	return regions
}

func (c *migration) addSteps(f *Form, index int, t reflect.Type, offset uintptr, path string, isMapKey bool) {
	saved, current := c.saved.Types[index], newDescriptor(t)
	s := step{way: wayOf(t), offset: offset, size: t.Size(), typ: t, count: saved.Len, marshaller: marshallerOf(t)}
	switch {
	case saved.Kind != current.Kind && canWiden(saved, current):
		s.way, s.size, s.isSigned = asWidened, saved.Size, isSignedKind(saved.Kind)
	case saved.Kind != current.Kind || saved.Name != current.Name || saved.Len != current.Len:
		var text strings.Builder
		c.saved.format(&text, index, nil)
		c.fail(path, fmt.Sprintf("has changed from %s to %s", &text, GetSchema(t)))
	case saved.Kind == kindStruct:
		c.addStruct(f, index, t, offset, path, isMapKey)
		return
	case saved.Kind == kindArray:
		s.way, s.elem = asArray, constantForm(c.getForm(saved.Elem, t.Elem(), path, isMapKey))
	case saved.Kind == kindMap:
		s.key = constantForm(c.getForm(saved.Key, t.Key(), path, true))
		fallthrough
	case saved.Kind == kindSlice, saved.Kind == kindPointer:
		s.elem = constantForm(c.getForm(saved.Elem, t.Elem(), path, false))
	case s.way == asBytes && saved.Size != current.Size:
		c.err = errInvalidSchema
	}
	f.appendStep(s)
}

func constantForm(f *Form) func() *Form { return func() *Form { return f } }

func (c *migration) addStruct(f *Form, index int, t reflect.Type, offset uintptr, path string, isMapKey bool) {
	saved, fields := c.saved.Types[index], slices.Collect(t.Fields())
	var end uintptr
	skipPadding := func(next uintptr) {
		if c.encodings[index].isFlat && next > end {
			f.appendStep(step{way: asPadding, size: next - end})
		}
	}
	for _, field := range saved.Fields {
		skipPadding(field.Offset)
		c.addField(f, field, fields, offset, path, isMapKey)
		end = field.Offset + c.saved.Types[field.Type].Size
	}
	skipPadding(saved.Size)
	added := findAddedFields(saved, fields)
	for _, field := range added {
		f.appendStep(step{way: asZero, offset: offset + field.Offset, typ: field.Type})
	}
	c.added = append(c.added, getNames(added, path)...)
}

func (c *migration) addField(f *Form, saved FieldDescriptor, current []reflect.StructField, offset uintptr, path string, isMapKey bool) {
	path = joinPath(path, saved.Name)
	if field, ok := findField(current, saved.Name); ok {
		c.addSteps(f, saved.Type, field.Type, offset+field.Offset, path, isMapKey)
		return
	}
	f.appendStep(step{way: asArray, count: 1, elem: constantForm(c.getForm(saved.Type, nil, "", false))})
	switch {
	case saved.Name == "_" || c.encodings[saved.Type].minSize == 0:
	case isMapKey:
		c.fail(path, "has been removed from a map key, which could merge entries")
	default:
		c.removed = append(c.removed, path)
	}
}

// placeholderTypes have the encoding of each kind, given elements that are skipped.
var placeholderTypes = map[string]reflect.Type{
	kindString: reflect.TypeFor[string](), kindMarshalled: reflect.TypeFor[string](), kindTime: reflect.TypeFor[time.Time](), kindZone: zoneType,
	kindInterface: reflect.TypeFor[any](), kindSlice: reflect.SliceOf(emptyType), kindPointer: reflect.PointerTo(emptyType), kindMap: reflect.MapOf(emptyType, emptyType),
}

// addSkipped adds steps that consume a value and write nothing to their destination.
func (c *migration) addSkipped(f *Form, index int) {
	saved := c.saved.Types[index]
	skip := func(index int) func() *Form { return constantForm(c.getForm(index, nil, "", false)) }
	switch t := placeholderTypes[saved.Kind]; {
	case c.encodings[index].isFlat:
		f.appendStep(step{way: asPadding, size: saved.Size})
	case saved.Kind == kindArray:
		f.appendStep(step{way: asArray, count: saved.Len, elem: skip(saved.Elem)})
	case saved.Kind == kindStruct:
		for _, field := range saved.Fields {
			f.appendStep(step{way: asArray, count: 1, elem: skip(field.Type)})
		}
	case t != nil:
		s := step{way: wayOf(t), typ: t, isSkipped: true}
		if s.way == asSlice || s.way == asPointer || s.way == asMap {
			s.elem = skip(saved.Elem)
		}
		if s.way == asMap {
			s.key = skip(saved.Key)
		}
		f.appendStep(step{way: asTemporary, elem: constantForm(&Form{Type: column.TypeOf(t), steps: []step{s}})})
	}
}

func findField(fields []reflect.StructField, name string) (reflect.StructField, bool) {
	index := slices.IndexFunc(fields, func(field reflect.StructField) bool { return field.Name == name })
	if index < 0 || name == "_" {
		return reflect.StructField{}, false
	}
	return fields[index], true
}

func findAddedFields(saved TypeDescriptor, current []reflect.StructField) []reflect.StructField {
	return slices.DeleteFunc(slices.Clone(current), func(field reflect.StructField) bool {
		return field.Name == "_" || slices.ContainsFunc(saved.Fields, func(s FieldDescriptor) bool { return s.Name == field.Name })
	})
}

func getNames(fields []reflect.StructField, path string) (names []string) {
	for _, field := range fields {
		names = append(names, joinPath(path, field.Name))
	}
	return names
}

func joinPath(path, name string) string { return strings.TrimPrefix(path+"."+name, ".") }

func isSignedKind(kind string) bool { return strings.HasPrefix(kind, "int") && kind != kindInterface }

func isUnsignedKind(kind string) bool { return strings.HasPrefix(kind, "uint") }

// canWiden reports whether every saved integer fits the current type.
func canWiden(saved, current TypeDescriptor) bool {
	switch {
	case !slices.Contains([]uintptr{1, 2, 4, 8}, saved.Size):
		return false
	case isSignedKind(saved.Kind):
		return isSignedKind(current.Kind) && current.Size >= saved.Size
	case isSignedKind(current.Kind):
		return isUnsignedKind(saved.Kind) && current.Size > saved.Size
	}
	return isUnsignedKind(saved.Kind) && isUnsignedKind(current.Kind) && current.Size >= saved.Size
}
