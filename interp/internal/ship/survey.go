package ship

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"reflect"
	"slices"
	"sort"
	"unsafe"

	"github.com/runnel-go/runnel/interp/internal/abi"
)

// A block is an array of memory that something points to. A single value is an array of one.
type block struct {
	start    unsafe.Pointer
	elem     reflect.Type
	count    int
	variable int // its number plus one, if it is a session variable
}

func (b block) end() uintptr         { return uintptr(b.start) + uintptr(b.count)*b.elem.Size() }
func (b block) array() reflect.Value { return reflect.SliceAt(b.elem, b.start, b.count) }

// A survey finds everything that can be reached from a root.
type survey struct {
	session  Session
	seen     map[block]bool
	blocks   []block
	maps     []reflect.Value
	closures []unsafe.Pointer
	numbers  map[unsafe.Pointer]int // of maps and of closures

	queue []Variable // arrays still to be looked into
	label string     // of the variable that led here
	err   error
}

func newSurvey(session Session, root reflect.Value) (*survey, error) {
	s := &survey{session: session, seen: map[block]bool{}, numbers: map[unsafe.Pointer]int{}, label: "the pipeline"}
	s.visit(root)
	for s.err == nil {
		for _, number := range session.Needs() {
			v := session.Variable(number)
			s.label = v.Label
			s.add(block{v.Value.Addr().UnsafePointer(), v.Value.Type(), 1, number + 1})
		}
		if len(s.queue) == 0 {
			break
		}
		next := s.queue[0]
		s.queue, s.label = s.queue[1:], next.Label
		for i := range next.Value.Len() {
			s.visit(next.Value.Index(i))
		}
	}
	s.merge()
	return s, s.err
}

func (s *survey) add(b block) {
	if s.seen[b] || b.end() == uintptr(b.start) {
		return
	}
	s.seen[b], s.blocks = true, append(s.blocks, b)
	if s.noteType(b.elem); !flat(b.elem) {
		s.queue = append(s.queue, Variable{b.array(), s.label})
	}
}

// noteType tells the session of t, whose methods may use variables.
func (s *survey) noteType(t reflect.Type) {
	if _, ok := s.session.TypeNumber(t); !ok && !abi.IsStatic(unsafe.Pointer(abi.TypeOf(t))) {
		for _, part := range parts(t) {
			s.noteType(part)
		}
	}
}

func (s *survey) refuse(what string) {
	if s.err == nil {
		s.err = fmt.Errorf("%s holds %s, which cannot be sent to another process; make it in a rich function's Open", s.label, what)
	}
}

func (s *survey) visit(v reflect.Value) {
	switch t := v.Type(); {
	case leftBehind[t] || t == addressType || v.IsZero():
	case t == typeType:
		s.noteType(v.Interface().(reflect.Type))
	case t == valueType:
		s.noteType(v.Interface().(reflect.Value).Type())
		s.visit(addressable(v.Interface().(reflect.Value)))
	case t == reflect.TypeFor[*os.File]():
		s.refuse("an open file")
	case t.Implements(reflect.TypeFor[net.Conn]()) && t.PkgPath() != "main":
		s.refuse("a connection")
	default:
		s.visitParts(v)
	}
}

func (s *survey) visitParts(v reflect.Value) {
	switch v.Kind() {
	case reflect.Chan:
		s.refuse("a channel")
	case reflect.UnsafePointer:
		s.refuse("an unsafe or atomic pointer")
	case reflect.Pointer:
		if p := v.UnsafePointer(); !abi.IsStatic(p) || isLocalZone(p) {
			s.add(block{start: p, elem: v.Type().Elem(), count: 1})
		}
	case reflect.Slice:
		s.add(block{start: v.UnsafePointer(), elem: v.Type().Elem(), count: v.Cap()})
	case reflect.Interface:
		s.noteType(v.Elem().Type())
		s.visit(addressable(v.Elem()))
	case reflect.Struct:
		for i := range v.NumField() {
			s.visit(field(v, i))
		}
	case reflect.Array:
		for i := range v.Len() {
			s.visit(v.Index(i))
		}
	case reflect.Map:
		if _, ok := s.numbers[v.UnsafePointer()]; !ok {
			s.numbers[v.UnsafePointer()], s.maps = len(s.maps), append(s.maps, v)
			for key, value := range v.Seq2() {
				s.visit(addressable(key))
				s.visit(addressable(value))
			}
		}
	case reflect.Func:
		s.visitFunc(abi.Word(v))
	}
}

func (s *survey) visitFunc(fn unsafe.Pointer) {
	if _, ok := s.numbers[fn]; ok || abi.IsStatic(fn) {
		return
	}
	_, captured, ok := s.session.Closure(fn)
	if !ok {
		s.refuse("a function that a library made")
		return
	}
	s.numbers[fn], s.closures = len(s.closures), append(s.closures, fn)
	for _, v := range captured {
		s.queue = append(s.queue, Variable{one(v.Value), v.Label})
	}
}

// merge leaves only blocks that do not overlap, in order of address.
func (s *survey) merge() {
	slices.SortFunc(s.blocks, func(a, b block) int {
		return cmp.Or(cmp.Compare(uintptr(a.start), uintptr(b.start)), cmp.Compare(b.end(), a.end()), cmp.Compare(b.variable, a.variable))
	})
	merged := s.blocks[:0]
	for _, b := range s.blocks {
		if len(merged) == 0 || uintptr(b.start) >= merged[len(merged)-1].end() {
			merged = append(merged, b)
		} else if last := &merged[len(merged)-1]; b.end() > last.end() { // two slices of one array
			for last.elem.Kind() == reflect.Array { // which it may have been converted to
				last.elem = last.elem.Elem()
			}
			last.count = int((b.end() - uintptr(last.start)) / last.elem.Size())
		}
	}
	s.blocks = merged
}

// find returns the block that p points into, and where.
func (s *survey) find(p unsafe.Pointer) (index int, offset uintptr) {
	index = sort.Search(len(s.blocks), func(i int) bool { return s.blocks[i].end() > uintptr(p) })
	return index, uintptr(p) - uintptr(s.blocks[index].start)
}

// parts returns the types that reflect makes the unnamed type t from.
func parts(t reflect.Type) []reflect.Type {
	switch t.Kind() {
	case reflect.Map:
		return []reflect.Type{t.Key(), t.Elem()}
	case reflect.Func:
		return slices.AppendSeq(slices.Collect(t.Ins()), t.Outs())
	case reflect.Struct:
		var types []reflect.Type
		for field := range t.Fields() {
			types = append(types, field.Type)
		}
		return types
	}
	return []reflect.Type{t.Elem()}
}
