package codec

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// A Schema describes a type whose values have been saved. Field names count
// and type names do not. The JSON names are part of the checkpoint format.
type Schema struct {
	// Types holds the root type and then the types that it refers to.
	Types []TypeDescriptor `json:"types,omitempty"`
	// Linked is set if a value is followed by its table of overlapping blocks.
	Linked bool `json:"linked,omitempty"`
	// Format1 replaces the other fields for state from format 1, which stored only the result of [Describe].
	Format1 string `json:"format1,omitempty"`
}

// A TypeDescriptor is one type of a [Schema]. Types refer to each other by index.
type TypeDescriptor struct {
	Kind   string            `json:"kind"`           // a reflect.Kind, or one of the kinds below
	Name   string            `json:"name,omitempty"` // of a marshalled type
	Size   uintptr           `json:"size"`
	Len    int               `json:"len,omitempty"`
	Key    int               `json:"key,omitempty"`
	Elem   int               `json:"elem,omitempty"`
	Fields []FieldDescriptor `json:"fields,omitempty"`
}

// A FieldDescriptor is one field of a struct.
type FieldDescriptor struct {
	Name   string  `json:"name"`
	Type   int     `json:"type"`
	Offset uintptr `json:"offset"`
}

const (
	kindTime       = "time"
	kindZone       = "zone"
	kindMarshalled = "marshalled"
	kindHandle     = "handle"
	kindString     = "string"
	kindInterface  = "interface"
	kindStruct     = "struct"
	kindArray      = "array"
	kindSlice      = "slice"
	kindMap        = "map"
	kindPointer    = "ptr"
)

// newDescriptor leaves out the references to other types.
func newDescriptor(t reflect.Type) TypeDescriptor {
	d := TypeDescriptor{Kind: t.Kind().String(), Size: t.Size()}
	switch wayOf(t) {
	case asTime:
		d.Kind = kindTime
	case asZone:
		d.Kind = kindZone
	case asMarshalled:
		d.Kind, d.Name = kindMarshalled, t.String()
	case asHandle:
		d.Kind = kindHandle
	}
	if d.Kind == kindArray {
		d.Len = t.Len()
	}
	return d
}

// GetSchema returns the schema of t, which the caller must not modify.
func GetSchema(t reflect.Type) Schema { return For(t).getSchema() }

func newSchema(root reflect.Type, linked bool) Schema { return newSchemaOf(root, linked, layOut) }

func newSchemaOf(root reflect.Type, linked bool, getLayout func(reflect.Type) (uintptr, []reflect.StructField)) Schema {
	schema, types, indexes := Schema{Linked: linked}, []reflect.Type{root}, map[reflect.Type]int{root: 0}
	getIndex := func(t reflect.Type) int {
		if _, known := indexes[t]; !known {
			indexes[t], types = len(types), append(types, t)
		}
		return indexes[t]
	}
	for i := 0; i < len(types); i++ {
		t := types[i]
		d := newDescriptor(t)
		size, fields := getLayout(t)
		d.Size = size
		switch d.Kind {
		case kindStruct:
			for _, field := range fields {
				d.Fields = append(d.Fields, FieldDescriptor{field.Name, getIndex(field.Type), field.Offset})
			}
		case kindMap:
			d.Key, d.Elem = getIndex(t.Key()), getIndex(t.Elem())
		case kindArray, kindSlice, kindPointer:
			d.Elem = getIndex(t.Elem())
		}
		schema.Types = append(schema.Types, d)
	}
	return schema
}

// encodeSchema returns "" for a type without fields, whose name determines its encoding.
func encodeSchema(s Schema) string {
	if !slices.ContainsFunc(s.Types, func(d TypeDescriptor) bool { return len(d.Fields) > 0 }) {
		return ""
	}
	data, _ := json.Marshal(s) // it holds only numbers and strings
	return string(data)
}

// maxSchemaText limits [Schema.String].
const maxSchemaText = 2000

// String returns the type in Go's syntax, for messages.
func (s Schema) String() string {
	text := new(strings.Builder)
	text.WriteString(s.Format1)
	s.format(text, 0, nil)
	return text.String()
}

func (s Schema) format(text *strings.Builder, index int, outer []int) {
	if index < 0 || index >= len(s.Types) || text.Len() > maxSchemaText {
		return
	}
	if slices.Contains(outer, index) {
		text.WriteString("…")
		return
	}
	d, outer := s.Types[index], append(outer, index)
	switch d.Kind {
	case kindStruct:
		text.WriteString("struct{")
		for i, field := range d.Fields {
			if i > 0 {
				text.WriteString("; ")
			}
			text.WriteString(field.Name + " ")
			s.format(text, field.Type, outer)
		}
		text.WriteString("}")
		return
	case kindMap:
		text.WriteString("map[")
		s.format(text, d.Key, outer)
		text.WriteString("]")
	case kindArray:
		fmt.Fprintf(text, "[%d]", d.Len)
	case kindSlice:
		text.WriteString("[]")
	case kindPointer:
		text.WriteString("*")
	case kindMarshalled:
		text.WriteString(d.Name)
		return
	default:
		text.WriteString(d.Kind)
		return
	}
	s.format(text, d.Elem, outer)
}

// A typeEncoding is what a reader needs to know of how a saved type was written.
type typeEncoding struct {
	isFlat  bool    // as raw memory, with its padding
	minSize uintptr // no value is written in fewer bytes
	started bool
	done    bool
}

const (
	maxSchemaTypes = 1 << 16
	maxTypeSize    = 1<<31 - 1
)

var errInvalidSchema = errors.New("the saved type description is invalid")

// getEncodings validates a schema from a file.
func (s Schema) getEncodings() ([]typeEncoding, error) {
	if len(s.Types) == 0 || len(s.Types) > maxSchemaTypes {
		return nil, errInvalidSchema
	}
	encodings := make([]typeEncoding, len(s.Types))
	for i := range s.Types {
		if !s.resolveEncoding(encodings, i) {
			return nil, errInvalidSchema
		}
	}
	return encodings, nil
}

// resolveEncoding reports whether a type is consistent and does not contain itself inline.
func (s Schema) resolveEncoding(encodings []typeEncoding, index int) bool {
	if index < 0 || index >= len(s.Types) {
		return false
	}
	d, e := s.Types[index], &encodings[index]
	if e.started {
		return e.done
	}
	e.started = true
	if min(d.Key, d.Elem, d.Len) < 0 || max(d.Key, d.Elem) >= len(s.Types) || d.Size > maxTypeSize || d.Len > maxTypeSize ||
		d.Kind != kindStruct && len(d.Fields) > 0 {
		return false
	}
	switch d.Kind {
	case kindHandle:
	case kindTime, kindZone, kindMarshalled, kindString, kindInterface, kindSlice, kindMap, kindPointer:
		e.minSize = 1
	case kindArray:
		if !s.resolveEncoding(encodings, d.Elem) || uint64(d.Len)*uint64(s.Types[d.Elem].Size) != uint64(d.Size) {
			return false
		}
		e.isFlat, e.minSize = d.Len == 0 || encodings[d.Elem].isFlat, uintptr(d.Len)*encodings[d.Elem].minSize
	case kindStruct:
		var end uintptr
		e.isFlat = true
		for _, field := range d.Fields {
			if !s.resolveEncoding(encodings, field.Type) || field.Offset < end || field.Offset > d.Size || s.Types[field.Type].Size > d.Size-field.Offset {
				return false
			}
			end = field.Offset + s.Types[field.Type].Size
			e.isFlat, e.minSize = e.isFlat && encodings[field.Type].isFlat, e.minSize+encodings[field.Type].minSize
		}
	default:
		e.isFlat = true
	}
	if e.isFlat {
		e.minSize = d.Size
	}
	e.done = e.minSize <= d.Size
	return e.done
}
