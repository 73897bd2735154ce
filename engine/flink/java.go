package flink

import (
	"errors"
	"fmt"
)

// Parts of Java's object serialization, in which Flink's REST API wraps results.
const (
	tagNull      = 0x70
	tagReference = 0x71
	tagClass     = 0x72
	tagObject    = 0x73
	tagString    = 0x74
	tagArray     = 0x75
	tagBlock     = 0x77
	tagEnd       = 0x78

	firstHandle = 0x7e0000

	flagWritesMore   = 1
	flagSerializable = 2

	maxJavaDepth = 32
)

// A reader takes data apart. Once that has run out, it gives nothing but zeros.
type reader struct {
	data []byte
	err  error
}

func (r *reader) take(n int) (taken []byte) {
	if n < 0 || n > len(r.data) {
		r.fail(errShortFrame)
		return nil
	}
	taken, r.data = r.data[:n:n], r.data[n:]
	return taken
}

func (r *reader) fail(err error) {
	if r.data = nil; r.err == nil {
		r.err = err
	}
}

func (r *reader) number(size int) (n uint64) {
	for _, b := range r.take(size) {
		n = n<<8 | uint64(b)
	}
	return n
}

func (r *reader) text() string { return string(r.take(int(r.number(2)))) }

// javaValues are what an object holds, however deep, in order.
type javaValues struct {
	strings []string
	longs   []int64
	arrays  [][]byte
}

type javaClass struct {
	name   string
	flags  byte
	fields []byte // the code of each one's type
	super  *javaClass
	depth  int // the number of superclasses
}

type javaParser struct {
	reader
	javaValues
	handles []*javaClass // nil for what is not a class
	depth   int
}

func parseJava(data []byte) (javaValues, error) {
	p := javaParser{reader: reader{data: data}}
	p.take(4) // the magic number and the version
	p.item()
	return p.javaValues, p.err
}

// item reads one item, and returns it if it is a class.
func (p *javaParser) item() *javaClass {
	if p.depth++; p.depth > maxJavaDepth {
		p.fail(fmt.Errorf("objects are nested more than %d deep", maxJavaDepth))
	}
	defer func() { p.depth-- }()
	switch tag := p.number(1); tag {
	case tagNull:
	case tagReference:
		if handle := p.number(4) - firstHandle; handle < uint64(len(p.handles)) {
			return p.handles[handle]
		}
	case tagClass:
		return p.class()
	case tagString:
		p.handles, p.strings = append(p.handles, nil), append(p.strings, p.text())
	case tagBlock:
		p.take(int(p.number(1)))
	case tagObject:
		class := p.item()
		p.handles = append(p.handles, nil)
		p.fields(class)
	case tagArray:
		if class := p.item(); class == nil || class.name != "[B" {
			p.fail(errors.New("an array is not of bytes"))
		}
		p.handles, p.arrays = append(p.handles, nil), append(p.arrays, p.take(int(p.number(4))))
	default:
		p.fail(fmt.Errorf("the tag %#x is unknown", tag))
	}
	return nil
}

func (p *javaParser) class() *javaClass {
	class, values, handle := &javaClass{name: p.text()}, p.strings, len(p.handles)
	p.handles = append(p.handles, nil) // until it is whole, so that it cannot be its own superclass
	p.take(8)                          // its serialVersionUID
	class.flags = byte(p.number(1))
	for count := p.number(2); count > 0 && p.err == nil; count-- {
		code := byte(p.number(1))
		if p.text(); code == 'L' || code == '[' {
			p.item()
		}
		class.fields = append(class.fields, code)
	}
	p.extras()
	class.super = p.item()
	if class.super != nil {
		class.depth = class.super.depth + 1
	}
	if class.depth > maxJavaDepth { // references can chain classes without nesting them
		p.fail(fmt.Errorf("%s has more than %d superclasses", class.name, maxJavaDepth))
	}
	p.strings, p.handles[handle] = values, class // the names of types are no values
	return class
}

func (p *javaParser) fields(class *javaClass) {
	if class == nil {
		return
	}
	p.fields(class.super)
	for _, code := range class.fields {
		if p.err != nil {
			return
		}
		switch code {
		case 'J':
			p.longs = append(p.longs, int64(p.number(8)))
		case 'I':
			p.take(4)
		case 'L', '[':
			p.item()
		default:
			p.fail(fmt.Errorf("%s has a field of type %c", class.name, code))
		}
	}
	if class.flags&flagWritesMore != 0 {
		p.extras()
	}
}

// extras reads what a class wrote by itself.
func (p *javaParser) extras() {
	for len(p.data) > 0 && p.data[0] != tagEnd {
		p.item()
	}
	p.take(1)
}
