package format

import (
	"fmt"
	"reflect"
	"slices"
)

// maxJSONDepth keeps encoding/json, which recurses, far from the stack limit.
const maxJSONDepth = 100_000

var errJSONDepth = fmt.Errorf("the record is cyclic or nests more than %d levels deep, so it cannot be written as JSON", maxJSONDepth)

// hasUnboundedDepth reports whether t is recursive or holds an interface. enclosing lists the types around it.
func hasUnboundedDepth(t reflect.Type, enclosing ...reflect.Type) bool {
	if slices.Contains(enclosing, t) {
		return true
	}
	if marshalsItself(t) {
		return false
	}
	enclosing = append(enclosing, t)
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return hasUnboundedDepth(t.Elem(), enclosing...)
	case reflect.Struct:
		for f := range t.Fields() {
			if isEncoded(f) && hasUnboundedDepth(f.Type, enclosing...) {
				return true
			}
		}
	}
	return t.Kind() == reflect.Interface
}

func isEncoded(f reflect.StructField) bool {
	return (f.IsExported() || f.Anonymous) && f.Tag.Get("json") != "-"
}

// exceedsDepth reports whether encoding/json would descend more than limit levels into v.
func exceedsDepth(v reflect.Value, limit int) bool {
	kind := v.Kind()
	switch {
	case kind < reflect.Array || kind == reflect.String:
		return false
	case limit < 0:
		return true
	case kind == reflect.Interface:
		return exceedsDepth(v.Elem(), limit)
	case v.Type().Name() != "" && marshalsItself(v.Type()):
		return false
	}
	switch kind {
	case reflect.Pointer:
		return exceedsDepth(v.Elem(), limit-1)
	case reflect.Slice, reflect.Array:
		for i := range v.Len() {
			if exceedsDepth(v.Index(i), limit-1) {
				return true
			}
		}
	case reflect.Map:
		for entries := v.MapRange(); entries.Next(); {
			if exceedsDepth(entries.Value(), limit-1) {
				return true
			}
		}
	case reflect.Struct:
		for f, value := range v.Fields() {
			if isEncoded(f) && exceedsDepth(value, limit-1) {
				return true
			}
		}
	}
	return false
}
