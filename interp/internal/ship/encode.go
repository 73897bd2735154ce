package ship

import (
	"encoding/binary"
	"net/netip"
	"reflect"
	"unsafe"

	"github.com/runnel-go/runnel/interp/internal/abi"
)

type encoder struct {
	*survey
	data []byte
}

// Encode writes root and all that it needs. Nothing may change them meanwhile.
//
// First come the lists of blocks, maps and closures, so that all can be
// allocated; then their contents, in which a reference is a place in a list.
func Encode(session Session, root any) ([]byte, error) {
	value := reflect.ValueOf(&root).Elem()
	s, err := newSurvey(session, value)
	if err != nil {
		return nil, err
	}
	e := &encoder{survey: s}
	e.ints(len(s.blocks), len(s.maps), len(s.closures))
	for _, b := range s.blocks {
		e.ints(b.variable, b.count)
		e.typ(b.elem)
	}
	for _, m := range s.maps {
		e.typ(m.Type())
	}
	var captured []Variable
	for _, fn := range s.closures {
		number, variables, _ := session.Closure(fn)
		e.ints(number)
		captured = append(captured, variables...)
	}
	for _, b := range s.blocks {
		e.array(b.array())
	}
	for _, v := range captured {
		e.value(v.Value)
	}
	for _, m := range s.maps {
		e.ints(m.Len())
		for key, value := range m.Seq2() {
			e.value(addressable(key))
			e.value(addressable(value))
		}
	}
	e.value(value)
	return e.data, nil
}

func (e *encoder) ints(values ...int) {
	for _, n := range values {
		e.data = binary.AppendVarint(e.data, int64(n))
	}
}

func (e *encoder) text(s string) {
	e.ints(len(s))
	e.data = append(e.data, s...)
}

func (e *encoder) typ(t reflect.Type) {
	if descriptor := unsafe.Pointer(abi.TypeOf(t)); abi.IsStatic(descriptor) {
		e.ints(isStatic, abi.StaticOffset(descriptor))
		return
	}
	if number, ok := e.session.TypeNumber(t); ok {
		e.ints(isCopied, number)
		return
	}
	e.ints(isComposite, int(t.Kind()), len(parts(t)))
	for _, part := range parts(t) {
		e.typ(part)
	}
	switch t.Kind() {
	case reflect.Array:
		e.ints(t.Len())
	case reflect.Chan:
		e.ints(int(t.ChanDir()))
	case reflect.Func:
		if t.IsVariadic() {
			e.ints(-t.NumIn())
		} else {
			e.ints(t.NumIn())
		}
	case reflect.Struct:
		for field := range t.Fields() {
			e.text(field.Name)
		}
	}
}

func (e *encoder) array(values reflect.Value) {
	if flat(values.Type().Elem()) {
		e.data = append(e.data, bytesOf(values)...)
		return
	}
	for i := range values.Len() {
		e.value(values.Index(i))
	}
}

func (e *encoder) value(v reflect.Value) {
	switch t := v.Type(); {
	case leftBehind[t]:
	case t == addressType:
		text, _ := v.Interface().(netip.Addr).MarshalText() // it cannot fail
		e.text(string(text))
	case t.Kind() <= reflect.Complex128:
		e.array(one(v))
	case t.Kind() == reflect.String:
		e.text(v.String())
	case t.Kind() == reflect.Array:
		e.array(v.Slice(0, v.Len()))
	case t.Kind() == reflect.Struct && t != valueType:
		v = portable(v)
		for i := range v.NumField() {
			e.value(field(v, i))
		}
	case v.IsZero():
		e.ints(isNil)
	default:
		e.reference(v)
	}
}

func (e *encoder) reference(v reflect.Value) {
	switch t := v.Type(); {
	case t == typeType:
		e.ints(isCopied)
		e.typ(v.Interface().(reflect.Type))
	case t == valueType:
		e.boxed(v.Interface().(reflect.Value))
	case t.Kind() == reflect.Interface:
		e.boxed(v.Elem())
	case t.Kind() == reflect.Slice:
		if e.ints(isCopied, v.Len(), v.Cap()); uintptr(v.Cap())*t.Elem().Size() > 0 {
			e.place(v.UnsafePointer())
		}
	case t.Kind() == reflect.Map:
		e.ints(isCopied, e.numbers[v.UnsafePointer()])
	case abi.IsStatic(abi.Word(v)) && !isLocalZone(abi.Word(v)):
		e.ints(isStatic, abi.StaticOffset(abi.Word(v)))
	case t.Kind() == reflect.Func:
		e.ints(isCopied, e.numbers[abi.Word(v)])
	default:
		if e.ints(isCopied); t.Elem().Size() > 0 {
			e.place(v.UnsafePointer())
		}
	}
}

func (e *encoder) boxed(v reflect.Value) {
	e.ints(isCopied)
	e.typ(v.Type())
	e.value(addressable(v))
}

func (e *encoder) place(p unsafe.Pointer) {
	index, offset := e.find(p)
	e.ints(index, int(offset))
}
