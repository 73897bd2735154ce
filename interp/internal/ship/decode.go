package ship

import (
	"encoding/binary"
	"net/netip"
	"reflect"
	"unsafe"

	"github.com/runnel-go/runnel/interp/internal/abi"
)

type decoder struct {
	session  Session
	data     []byte
	blocks   []reflect.Value
	maps     []reflect.Value
	closures []unsafe.Pointer
}

// Decode returns a copy of the root that [Encode] wrote, and sets the session's
// variables. The data must be from the same executable, unchanged.
func Decode(session Session, data []byte) (root any) {
	d := &decoder{session: session, data: data}
	d.blocks, d.maps, d.closures = make([]reflect.Value, d.int()), make([]reflect.Value, d.int()), make([]unsafe.Pointer, d.int())
	for i := range d.blocks {
		if variable, count, elem := d.int(), d.int(), d.typ(); variable > 0 {
			d.blocks[i] = one(session.Variable(variable - 1).Value)
		} else {
			d.blocks[i] = reflect.MakeSlice(reflect.SliceOf(elem), count, count)
		}
	}
	for i := range d.maps {
		d.maps[i] = reflect.MakeMap(d.typ())
	}
	var captured []Variable
	for i := range d.closures {
		fn, variables := session.NewClosure(d.int())
		d.closures[i], captured = fn, append(captured, variables...)
	}
	for _, b := range d.blocks {
		d.array(b)
	}
	for _, v := range captured {
		d.value(v.Value)
	}
	for _, m := range d.maps {
		for range d.int() {
			m.SetMapIndex(d.fresh(m.Type().Key()), d.fresh(m.Type().Elem()))
		}
	}
	return d.fresh(reflect.TypeFor[any]()).Interface()
}

func (d *decoder) int() int {
	n, size := binary.Varint(d.data)
	d.data = d.data[size:]
	return int(n)
}

func (d *decoder) text() string {
	n := d.int()
	text := string(d.data[:n])
	d.data = d.data[n:]
	return text
}

func (d *decoder) typ() reflect.Type {
	switch d.int() {
	case isStatic:
		return (*abi.Type)(abi.Static(d.int())).Reflect()
	case isCopied:
		return d.session.Type(d.int())
	}
	kind, parts := reflect.Kind(d.int()), make([]reflect.Type, d.int())
	for i := range parts {
		parts[i] = d.typ()
	}
	switch kind {
	case reflect.Pointer:
		return reflect.PointerTo(parts[0])
	case reflect.Slice:
		return reflect.SliceOf(parts[0])
	case reflect.Array:
		return reflect.ArrayOf(d.int(), parts[0])
	case reflect.Chan:
		return reflect.ChanOf(reflect.ChanDir(d.int()), parts[0])
	case reflect.Map:
		return reflect.MapOf(parts[0], parts[1])
	case reflect.Func:
		in := d.int()
		return reflect.FuncOf(parts[:max(in, -in)], parts[max(in, -in):], in < 0)
	}
	fields := make([]reflect.StructField, len(parts))
	for i, t := range parts {
		fields[i] = reflect.StructField{Name: d.text(), Type: t}
	}
	return reflect.StructOf(fields)
}

func (d *decoder) array(values reflect.Value) {
	if flat(values.Type().Elem()) {
		d.data = d.data[copy(bytesOf(values), d.data):]
		return
	}
	for i := range values.Len() {
		d.value(values.Index(i))
	}
}

func (d *decoder) fresh(t reflect.Type) reflect.Value {
	v := reflect.New(t).Elem()
	d.value(v)
	return v
}

func (d *decoder) value(v reflect.Value) {
	switch t := v.Type(); {
	case leftBehind[t]:
	case t == addressType:
		_ = v.Addr().Interface().(*netip.Addr).UnmarshalText([]byte(d.text())) // which MarshalText wrote
	case t.Kind() <= reflect.Complex128:
		d.array(one(v))
	case t.Kind() == reflect.String:
		v.SetString(d.text())
	case t.Kind() == reflect.Array:
		d.array(v.Slice(0, v.Len()))
	case t.Kind() == reflect.Struct && t != valueType:
		for i := range v.NumField() {
			d.value(field(v, i))
		}
	default:
		switch d.int() {
		case isStatic:
			abi.SetWord(v, abi.Static(d.int()))
		case isCopied:
			d.reference(v)
		}
	}
}

func (d *decoder) reference(v reflect.Value) {
	switch t := v.Type(); {
	case t == typeType:
		v.Set(reflect.ValueOf(d.typ()))
	case t == valueType:
		v.Set(reflect.ValueOf(d.fresh(d.typ())))
	case t.Kind() == reflect.Interface:
		v.Set(d.fresh(d.typ()))
	case t.Kind() == reflect.Slice:
		length, capacity := d.int(), d.int()
		*(*abi.Slice)(v.Addr().UnsafePointer()) = abi.Slice{Data: d.place(uintptr(capacity) * t.Elem().Size()), Len: length, Cap: capacity}
	case t.Kind() == reflect.Map:
		abi.SetWord(v, d.maps[d.int()].UnsafePointer())
	case t.Kind() == reflect.Func:
		abi.SetWord(v, d.closures[d.int()])
	default:
		abi.SetWord(v, d.place(t.Elem().Size()))
	}
}

func (d *decoder) place(size uintptr) unsafe.Pointer {
	if size == 0 {
		return unsafe.Pointer(new(struct{}))
	}
	return unsafe.Add(d.blocks[d.int()].UnsafePointer(), d.int())
}
