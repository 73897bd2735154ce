package codec

import (
	"encoding"
	"encoding/gob"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

// A marshaller writes a type of the standard library through its own methods,
// since its insides change between releases of Go.
type marshaller struct {
	write func(pointer any) ([]byte, error)
	read  func(pointer any, data []byte) error
}

func via[W, R any](t reflect.Type, write func(W) ([]byte, error), read func(R, []byte) error) *marshaller {
	if p := reflect.PointerTo(t); !p.Implements(reflect.TypeFor[W]()) || !p.Implements(reflect.TypeFor[R]()) {
		return nil
	}
	return &marshaller{
		func(p any) ([]byte, error) { return write(p.(W)) },
		func(p any, data []byte) error { return read(p.(R), data) },
	}
}

func marshallerOf(t reflect.Type) *marshaller {
	root, _, _ := strings.Cut(t.PkgPath(), "/")
	if t.Kind() != reflect.Struct || !slices.Contains([]string{"math", "net", "regexp"}, root) || t.NumField() == 0 || t.Field(0).IsExported() {
		return nil
	}
	if t == reflect.TypeFor[regexp.Regexp]() {
		return &marshaller{writeRegexp, readRegexp}
	}
	if m := via(t, gob.GobEncoder.GobEncode, gob.GobDecoder.GobDecode); m != nil {
		return m
	}
	if m := via(t, encoding.BinaryMarshaler.MarshalBinary, encoding.BinaryUnmarshaler.UnmarshalBinary); m != nil {
		return m
	}
	return via(t, encoding.TextMarshaler.MarshalText, encoding.TextUnmarshaler.UnmarshalText)
}

// The text of a regexp does not say that it prefers the longest match. One of these, which no text has, then comes first.
const longest, posix = "\xfe", "\xff"

func writeRegexp(pointer any) ([]byte, error) {
	re := pointer.(*regexp.Regexp)
	text := re.String()
	if reflect.ValueOf(re).Elem().FieldByName("longest").Bool() {
		if same, err := regexp.CompilePOSIX(text); err == nil && reflect.DeepEqual(same, re) {
			return []byte(posix + text), nil
		}
		return []byte(longest + text), nil
	}
	return []byte(text), nil
}

func readRegexp(pointer any, data []byte) error {
	compile := regexp.Compile
	text, isPOSIX := strings.CutPrefix(string(data), posix)
	if isPOSIX {
		compile = regexp.CompilePOSIX
	}
	text, isLongest := strings.CutPrefix(text, longest)
	read, err := compile(text)
	if err != nil {
		return err
	}
	if isLongest {
		read.Longest()
	}
	*pointer.(*regexp.Regexp) = *read
	return nil
}
