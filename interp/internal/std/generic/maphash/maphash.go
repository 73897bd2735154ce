// Package maphash holds the twins of hash/maphash. Equal values hash equally, which is all that a random seed lets one observe.
package maphash

import (
	"encoding/binary"
	"hash/maphash"
	"math"
	"reflect"
)

func Comparable[T comparable](seed maphash.Seed, v T) uint64 {
	var h maphash.Hash
	h.SetSeed(seed)
	WriteComparable(&h, v)
	return h.Sum64()
}

func WriteComparable[T comparable](h *maphash.Hash, x T) {
	_ = map[T]bool{x: true} // panics as the original does if x holds something unhashable
	_, _ = h.Write(encode(nil, reflect.ValueOf(&x).Elem()))
}

func encode(b []byte, v reflect.Value) []byte {
	switch v.Kind() {
	case reflect.Bool:
		if v.Bool() {
			return append(b, 1)
		}
		return append(b, 0)
	case reflect.String:
		return append(binary.AppendUvarint(b, uint64(v.Len())), v.String()...)
	case reflect.Float32, reflect.Float64:
		return encodeFloat(b, v.Float())
	case reflect.Complex64, reflect.Complex128:
		return encodeFloat(encodeFloat(b, real(v.Complex())), imag(v.Complex()))
	case reflect.Pointer, reflect.Chan, reflect.UnsafePointer:
		return binary.AppendUvarint(b, uint64(v.Pointer()))
	case reflect.Interface:
		if v.IsNil() {
			return append(b, 0)
		}
		return encode(append(b, v.Elem().Type().String()...), v.Elem())
	case reflect.Array:
		for i := range v.Len() {
			b = encode(b, v.Index(i))
		}
		return b
	case reflect.Struct:
		for i := range v.NumField() {
			if v.Type().Field(i).Name != "_" {
				b = encode(b, v.Field(i))
			}
		}
		return b
	}
	if v.CanInt() {
		return binary.AppendVarint(b, v.Int())
	}
	return binary.AppendUvarint(b, v.Uint())
}

func encodeFloat(b []byte, f float64) []byte {
	if f == 0 {
		f = 0 // -0 equals it
	}
	return binary.AppendUvarint(b, math.Float64bits(f))
}
