package abi

import (
	"encoding/binary"
	"go/token"
	"math/rand/v2"
	"reflect"
	"slices"
	"unsafe"
)

// An offset stands for a pointer that the runtime looks up in a table.
type offset int32

type (
	elemType struct { // pointers and slices
		Type
		elem *Type
	}
	arrayType struct {
		Type
		_, _ *Type   // element, slice
		_    uintptr // length
	}
	chanType struct {
		Type
		_ *Type // element
		_ int   // direction
	}
	funcType struct { // the parameter types follow the uncommon part
		Type
		_, _ uint16 // parameters, results
	}
	mapType struct {
		Type
		_, _, _ *Type  // key, element, group
		_       func() // hash
		_       mapGroupLayout
		_       uint32 // flags
	}
	structType struct {
		Type
		pkgPath *byte
		fields  []structField
	}
	structField struct {
		name   *byte
		typ    *Type
		offset uintptr
	}
	interfaceType struct {
		Type
		pkgPath *byte
		methods []interfaceMethod
	}
	interfaceMethod struct{ name, typ offset }
	uncommon        struct {
		pkgPath           offset
		methods, exported uint16
		methodsOffset     uint32
		_                 uint32
	}
	method struct{ name, typ, viaInterface, direct offset }
)

func headerSize(kind reflect.Kind) uintptr {
	switch kind {
	case reflect.Pointer, reflect.Slice:
		return unsafe.Sizeof(elemType{})
	case reflect.Array:
		return unsafe.Sizeof(arrayType{})
	case reflect.Chan:
		return unsafe.Sizeof(chanType{})
	case reflect.Func:
		return unsafe.Sizeof(funcType{})
	case reflect.Map:
		return unsafe.Sizeof(mapType{})
	case reflect.Struct:
		return unsafe.Sizeof(structType{})
	case reflect.Interface:
		return unsafe.Sizeof(interfaceType{})
	}
	return unsafe.Sizeof(Type{})
}

// A Draft is a type under construction. Other types may refer to it at once,
// which is how recursive types are made; no value of it may exist until its
// parts and methods are set.
type Draft struct {
	typ     *Type
	header  uintptr
	methods []method
}

// A Spec describes a new type.
type Spec struct {
	String  string // as %T prints it
	PkgPath string
	Named   bool
	// Shape has the new type's kind, layout and equality. What it points to, its
	// field names and its methods do not matter.
	Shape   reflect.Type
	Params  int // parameters and results of a func type
	Methods int
}

// A Member is a field or a method.
type Member struct {
	Name, PkgPath string
	Type          reflect.Type // of a method: without the receiver

	Tag      string
	Embedded bool

	ViaInterface Code // takes an interface's data word
	Direct       Code // takes the receiver itself
}

// NewDraft starts a type that differs from every other.
func NewDraft(spec Spec) Draft {
	header := headerSize(spec.Shape.Kind())
	toMethods := unsafe.Sizeof(uncommon{}) + uintptr(spec.Params)*unsafe.Sizeof(&Type{})
	size := header + toMethods + uintptr(spec.Methods+1)*unsafe.Sizeof(method{})
	base := unsafe.Pointer(&pin(make([]uint64, size/8))[0])
	d := Draft{(*Type)(base), header, unsafe.Slice((*method)(unsafe.Add(base, header+toMethods)), spec.Methods)}
	d.copyFrom(spec.Shape, 0)
	d.typ.flags = d.typ.flags&^(flagExtraStar|flagNamed) | flagUncommon
	if spec.Named {
		d.typ.flags |= flagNamed
	}
	d.typ.hash, d.typ.ptrToThis = rand.Uint32(), 0
	d.typ.name = register(plainName(spec.String))
	*d.uncommon() = uncommon{pkgPath: register(plainName(spec.PkgPath)), methodsOffset: uint32(toMethods)}
	switch spec.Shape.Kind() {
	case reflect.Struct:
		(*structType)(base).pkgPath = plainName(spec.PkgPath)
	case reflect.Interface:
		(*interfaceType)(base).pkgPath = plainName(spec.PkgPath)
	}
	return d
}

// NewPointer starts the type of pointers to d, which may have methods of its own.
func (d Draft) NewPointer(pkgPath string, methods int) Draft {
	p := NewDraft(Spec{String: "*" + d.Type().String(), PkgPath: pkgPath, Shape: reflect.TypeFor[*byte](), Methods: methods})
	(*elemType)(unsafe.Pointer(p.typ)).elem = d.typ
	d.typ.ptrToThis = register(p.typ)
	return p
}

// Type returns the type being built.
func (d Draft) Type() reflect.Type { return d.typ.Reflect() }

func (d Draft) uncommon() *uncommon { return (*uncommon)(unsafe.Add(unsafe.Pointer(d.typ), d.header)) }

func (d Draft) copyFrom(t reflect.Type, start uintptr) {
	bytes := func(t *Type) []byte { return unsafe.Slice((*byte)(unsafe.Pointer(t)), d.header)[start:] }
	copy(bytes(d.typ), bytes(TypeOf(pin(t))))
}

// SetUnderlying completes a type that is neither a struct nor an interface.
func (d Draft) SetUnderlying(t reflect.Type) {
	d.copyFrom(t, unsafe.Sizeof(Type{}))
	if t.Kind() != reflect.Func {
		return
	}
	params := unsafe.Slice((**Type)(unsafe.Add(unsafe.Pointer(d.uncommon()), unsafe.Sizeof(uncommon{}))), t.NumIn()+t.NumOut())
	for i := range t.NumIn() {
		params[i] = TypeOf(t.In(i))
	}
	for i := range t.NumOut() {
		params[t.NumIn()+i] = TypeOf(t.Out(i))
	}
}

// SetFields completes a struct type. The offsets are those of its shape.
func (d Draft) SetFields(members []Member) {
	s := (*structType)(unsafe.Pointer(d.typ))
	fields := pin(make([]structField, len(members)))
	for i, m := range members {
		m.PkgPath = "" // the struct has it
		fields[i] = structField{m.encode(), TypeOf(pin(m.Type)), s.fields[i].offset}
	}
	s.fields = fields
	if !slices.ContainsFunc(members, func(m Member) bool { return !token.IsExported(m.Name) }) {
		s.pkgPath = nil // as in a compiled struct, which reflect would otherwise not convert to this one
	}
}

// SetMethods gives a type its methods, or completes an interface type. They
// come exported ones first, then by name and package, as go/types sorts them.
func (d Draft) SetMethods(members []Member) {
	if reflect.Kind(d.typ.kind) == reflect.Interface {
		methods := pin(make([]interfaceMethod, len(members)))
		for i, m := range members {
			methods[i] = interfaceMethod{register(m.encode()), register(TypeOf(m.Type))}
		}
		(*interfaceType)(unsafe.Pointer(d.typ)).methods = methods
		return
	}
	u := d.uncommon()
	for i, m := range members {
		d.methods[i] = method{register(m.encode()), register(TypeOf(m.Type)), m.ViaInterface.offset, m.Direct.offset}
		u.methods++
		if token.IsExported(m.Name) {
			u.exported++
		}
	}
}

func register[T any](p *T) offset { return addReflectOff(unsafe.Pointer(p)) }

func plainName(s string) *byte { return Member{Name: s}.encode() }

// encode spells a name as descriptors store it: flags, then counted strings.
func (m Member) encode() *byte {
	const exported, tagged, qualified, embedded = 1, 2, 4, 8
	b := append(binary.AppendUvarint([]byte{0}, uint64(len(m.Name))), m.Name...)
	if m.Embedded {
		b[0] |= embedded
	}
	if m.Tag != "" {
		b[0] |= tagged
		b = append(binary.AppendUvarint(b, uint64(len(m.Tag))), m.Tag...)
	}
	if token.IsExported(m.Name) {
		b[0] |= exported
	} else if m.PkgPath != "" {
		b[0] |= qualified
		b = binary.NativeEndian.AppendUint32(b, uint32(register(plainName(m.PkgPath))))
	}
	return &pin(append(b, 0))[0] // an empty name is still addressed past its length
}
