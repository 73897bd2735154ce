//go:build go1.27

// Package jsonany gives the shims of encoding/json/v2 and jsontext those packages' generic functions without type parameters.
package jsonany

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"reflect"
)

// AppendFormat is [jsontext.AppendFormat].
func AppendFormat(dst, src []byte, opts ...jsontext.Options) ([]byte, error) {
	return jsontext.AppendFormat(dst, src, opts...)
}

// AppendQuote is [jsontext.AppendQuote].
func AppendQuote(dst, src []byte) ([]byte, error) { return jsontext.AppendQuote(dst, src) }

// AppendUnquote is [jsontext.AppendUnquote].
func AppendUnquote(dst, src []byte) ([]byte, error) { return jsontext.AppendUnquote(dst, src) }

// GetOption returns the value in opts of the option that example sets. It may be nil if there is none.
func GetOption(opts, example json.Options) (any, bool) {
	return json.GetOption(opts, func(any) json.Options { return example })
}

// MarshalToFunc is [json.MarshalToFunc] for the type t.
func MarshalToFunc(t reflect.Type, fn func(*jsontext.Encoder, any) error) *json.Marshalers {
	if t.Kind() == reflect.Pointer && t.Name() != "" {
		panic(fmt.Sprintf("input type %v must be an interface type, an unnamed pointer type, or a non-pointer type", t))
	}
	return json.MarshalToFunc(filterByType(t, fn))
}

// UnmarshalFromFunc is [json.UnmarshalFromFunc] for the type t.
func UnmarshalFromFunc(t reflect.Type, fn func(*jsontext.Decoder, any) error) *json.Unmarshalers {
	if t.Kind() != reflect.Interface && (t.Kind() != reflect.Pointer || t.Name() != "") {
		panic(fmt.Sprintf("input type %v must be an interface type or an unnamed pointer type", t))
	}
	return json.UnmarshalFromFunc(filterByType(t, fn))
}

// filterByType returns a function for the type any, which json calls with a pointer to each value.
// It passes on what a function for t would receive, and skips the rest.
func filterByType[Coder any](t reflect.Type, fn func(*Coder, any) error) func(*Coder, any) error {
	return func(coder *Coder, pointer any) error {
		v := reflect.ValueOf(pointer)
		switch {
		case v.Type() == t, t.Kind() == reflect.Interface && v.Type().Implements(t):
			return fn(coder, pointer)
		case v.Type().Elem() == t && t.Kind() != reflect.Interface && t.Kind() != reflect.Pointer:
			return fn(coder, v.Elem().Interface())
		}
		return errors.ErrUnsupported
	}
}
