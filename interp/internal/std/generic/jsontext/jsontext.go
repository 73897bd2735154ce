//go:build go1.27

// Package jsontext holds the shims of encoding/json/jsontext.
package jsontext

import (
	"encoding/json/jsontext"

	"github.com/runnel-go/runnel/interp/internal/std/jsonany"
)

func AppendFormat[Bytes ~[]byte | ~string](dst []byte, src Bytes, opts ...jsontext.Options) ([]byte, error) {
	return jsonany.AppendFormat(dst, []byte(src), opts...)
}

func AppendQuote[Bytes ~[]byte | ~string](dst []byte, src Bytes) ([]byte, error) {
	return jsonany.AppendQuote(dst, []byte(src))
}

func AppendUnquote[Bytes ~[]byte | ~string](dst []byte, src Bytes) ([]byte, error) {
	return jsonany.AppendUnquote(dst, []byte(src))
}
