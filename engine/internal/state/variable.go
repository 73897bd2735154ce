package state

import "reflect"

// LoadVariableInPlace is [LoadVariable] for a variable that always refers to the same
// map or pointer target. It restores the content, so that aliases see it too.
func LoadVariableInPlace(r *Restorer, saved Object, v reflect.Value) error {
	kind := v.Kind()
	if kind != reflect.Map && kind != reflect.Pointer || v.IsNil() {
		return LoadVariable(r, saved, v)
	}
	loaded := reflect.New(v.Type()).Elem()
	loaded.Set(v)
	err := LoadVariable(r, saved, loaded)
	switch {
	case err != nil || loaded.UnsafePointer() == v.UnsafePointer():
	case loaded.IsNil():
		v.SetZero()
	case kind == reflect.Pointer:
		v.Elem().Set(loaded.Elem())
	default:
		v.Clear()
		for key, value := range loaded.Seq2() {
			v.SetMapIndex(key, value)
		}
	}
	return err
}
