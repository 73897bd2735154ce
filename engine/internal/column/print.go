package column

import (
	"reflect"
	"strconv"
	"unsafe"
)

// A Printer appends the value at p to text.
type Printer func(text []byte, p Pointer) []byte

// Printer returns what writes values as [AppendValue] does, but several times faster for plain data.
func (t *Type) Printer() Printer {
	if plain := plainPrinter(t.Reflect); plain != nil {
		return plain
	}
	return func(text []byte, p Pointer) []byte { return AppendValue(text, t.Value(p), FormatOptions{}) }
}

// plainPrinter returns nil for a type that is left to AppendValue.
func plainPrinter(t reflect.Type) Printer {
	if t.NumMethod() > 0 {
		return nil
	}
	switch t.Kind() {
	case reflect.String:
		return func(text []byte, p Pointer) []byte { return append(text, *(*string)(p)...) }
	case reflect.Bool:
		return func(text []byte, p Pointer) []byte { return strconv.AppendBool(text, *(*bool)(p)) }
	case reflect.Int:
		return printInt[int]
	case reflect.Int32:
		return printInt[int32]
	case reflect.Int64:
		return printInt[int64]
	case reflect.Float64:
		return func(text []byte, p Pointer) []byte { return strconv.AppendFloat(text, *(*float64)(p), 'g', -1, 64) }
	case reflect.Struct:
		return structPrinter(t)
	}
	return nil
}

func printInt[N int | int32 | int64](text []byte, p Pointer) []byte {
	return strconv.AppendInt(text, int64(*(*N)(p)), 10)
}

func structPrinter(t reflect.Type) Printer {
	offsets, fields := make([]uintptr, t.NumField()), make([]Printer, t.NumField())
	for i := range fields {
		if offsets[i], fields[i] = t.Field(i).Offset, plainPrinter(t.Field(i).Type); fields[i] == nil {
			return nil
		}
	}
	return func(text []byte, p Pointer) []byte {
		text = append(text, '{')
		for i, field := range fields {
			if i > 0 {
				text = append(text, ' ')
			}
			text = field(text, unsafe.Add(p, offsets[i]))
		}
		return append(text, '}')
	}
}
