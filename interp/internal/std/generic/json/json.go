//go:build go1.27

// Package json holds the shims of encoding/json/v2.
package json

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"reflect"

	"github.com/runnel-go/runnel/interp/internal/std/jsonany"
)

func GetOption[T any](opts json.Options, setter func(T) json.Options) (T, bool) {
	var zero T
	found, ok := jsonany.GetOption(opts, setter(zero))
	if found == nil {
		return zero, ok
	}
	return found.(T), ok
}

func MarshalToFunc[T any](fn func(*jsontext.Encoder, T) error) *json.Marshalers {
	return jsonany.MarshalToFunc(reflect.TypeFor[T](), func(encoder *jsontext.Encoder, v any) error { return fn(encoder, v.(T)) })
}

func UnmarshalFromFunc[T any](fn func(*jsontext.Decoder, T) error) *json.Unmarshalers {
	return jsonany.UnmarshalFromFunc(reflect.TypeFor[T](), func(decoder *jsontext.Decoder, v any) error { return fn(decoder, v.(T)) })
}

func MarshalFunc[T any](fn func(T) ([]byte, error)) *json.Marshalers {
	return MarshalToFunc(func(encoder *jsontext.Encoder, v T) error {
		value, err := fn(v)
		if err != nil {
			return rejectSkip(err, "marshal function of type func(T) ([]byte, error)")
		}
		return encoder.WriteValue(value)
	})
}

func UnmarshalFunc[T any](fn func([]byte, T) error) *json.Unmarshalers {
	return UnmarshalFromFunc(func(decoder *jsontext.Decoder, v T) error {
		value, err := decoder.ReadValue()
		if err != nil {
			return err
		}
		return rejectSkip(fn(value, v), "unmarshal function of type func([]byte, T) error")
	})
}

// rejectSkip replaces errors.ErrUnsupported, with which only the streaming functions may skip a value.
func rejectSkip(err error, function string) error {
	if errors.Is(err, errors.ErrUnsupported) {
		return errors.New(function + " may not return errors.ErrUnsupported")
	}
	return err
}
