package codec

import (
	"reflect"
	"slices"
)

// Format 1 has no field descriptors, so a field that one of Runnel's own types has
// gained since is tagged `format:"2"`, and the saved schema is derived from the current type.

func listFormat1Fields(t reflect.Type) []reflect.StructField {
	return slices.DeleteFunc(slices.Collect(t.Fields()), func(field reflect.StructField) bool { return field.Tag.Get("format") == "2" })
}

func listFields(t reflect.Type) []reflect.StructField { return slices.Collect(t.Fields()) }

// DescribeFormat1 returns what [Describe] returned for t in format 1.
func DescribeFormat1(t reflect.Type) string { return describe(t, nil, listFormat1Fields) }

// GetFormat1Schema returns the schema of t as it was in format 1.
func GetFormat1Schema(t reflect.Type) Schema { return newSchemaOf(t, For(t).linked, layOutFormat1) }

// layOutFormat1 returns the size that t had and, if it is a struct, its fields at their offsets.
func layOutFormat1(t reflect.Type) (size uintptr, fields []reflect.StructField) {
	if DescribeFormat1(t) == Describe(t) || t.Kind() != reflect.Struct && t.Kind() != reflect.Array {
		return layOut(t)
	}
	if t.Kind() == reflect.Array {
		size, _ = layOutFormat1(t.Elem())
		return size * uintptr(t.Len()), nil
	}
	alignUp := func(offset uintptr, alignment int) uintptr {
		return (offset + uintptr(alignment) - 1) &^ uintptr(alignment-1)
	}
	fields = listFormat1Fields(t)
	for i, field := range fields {
		fieldSize, _ := layOutFormat1(field.Type)
		fields[i].Offset = alignUp(size, field.Type.Align())
		size = fields[i].Offset + fieldSize
	}
	return alignUp(size, t.Align()), fields
}

func layOut(t reflect.Type) (size uintptr, fields []reflect.StructField) {
	if t.Kind() == reflect.Struct {
		fields = listFields(t)
	}
	return t.Size(), fields
}
