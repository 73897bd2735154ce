package udf

import (
	"fmt"
	"reflect"
	"strings"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/runnel-go/runnel/engine/host"
	"github.com/runnel-go/runnel/engine/internal/column"
)

// A Field is a place inside a record, reached by offsets and through pointers.
type Field struct {
	Name   string
	Record reflect.Type
	Type   reflect.Type

	hops   []uintptr // offsets of the pointers on the way
	offset uintptr
	// sharedTarget names a struct on the way that deep copies share, if there is one.
	sharedTarget string
}

var timeType = reflect.TypeFor[time.Time]()

// Whole returns the record itself as a Field.
func Whole(record reflect.Type) *Field { return &Field{Record: record, Type: record} }

// FieldNamed finds a field by its dotted path.
func FieldNamed(record reflect.Type, path string) (*Field, error) {
	f := &Field{Name: path, Record: record, Type: record}
	for name := range strings.SplitSeq(path, ".") {
		f.follow()
		if f.Type.Kind() != reflect.Struct || f.Type == timeType {
			return nil, fmt.Errorf("%s has no field %q; select the value itself with 0, or use a function", TypeName(f.Type), name)
		}
		found, ok := f.Type.FieldByName(name)
		if !ok {
			return nil, unknownField(f.Type, name)
		}
		for _, i := range found.Index {
			f.follow()
			f.enter(i)
		}
	}
	return f, nil
}

func unknownField(t reflect.Type, name string) error {
	var names []string
	for _, f := range reflect.VisibleFields(t) {
		if strings.EqualFold(f.Name, name) {
			return fmt.Errorf("%s has no field %q; did you mean %q?", TypeName(t), name, f.Name)
		}
		names = append(names, f.Name)
	}
	if len(names) == 0 {
		return fmt.Errorf("%s has no fields", TypeName(t))
	}
	return fmt.Errorf("%s has no field %q; its fields are %s", TypeName(t), name, strings.Join(names, ", "))
}

// FieldAt finds a field of a struct or an element of an array by its position.
// Position 0 of anything else is the value itself.
func FieldAt(record reflect.Type, position int) (*Field, error) {
	f := &Field{Name: fmt.Sprint(position), Record: record, Type: record}
	f.follow()
	count, t := 1, f.Type
	isStruct := t.Kind() == reflect.Struct && t != timeType
	if isStruct {
		count = t.NumField()
	} else if t.Kind() == reflect.Array {
		count = t.Len()
	}
	switch {
	case position < 0 || position >= count:
		return nil, fmt.Errorf("%s has no position %d; positions run from 0 to %d", TypeName(t), position, count-1)
	case isStruct:
		f.Name = t.Field(position).Name
		f.enter(position)
	case t.Kind() == reflect.Array:
		f.Type, f.offset = t.Elem(), f.offset+uintptr(position)*t.Elem().Size()
	}
	return f, nil
}

func (f *Field) follow() {
	if f.Type.Kind() == reflect.Pointer {
		if column.IsHandle(f.Type.Elem(), len(f.hops) == 0 && f.Type == f.Record) {
			f.sharedTarget = TypeName(f.Type)
		}
		f.Type, f.hops, f.offset = f.Type.Elem(), append(f.hops, f.offset), 0
	}
}

func (f *Field) enter(i int) {
	field := f.Type.Field(i)
	f.Type, f.offset = field.Type, f.offset+field.Offset
}

// in returns the field's address in a record, or nil if a pointer on the way is.
func (f *Field) in(record unsafe.Pointer) unsafe.Pointer {
	for _, hop := range f.hops {
		if record = *(*unsafe.Pointer)(unsafe.Add(record, hop)); record == nil {
			return nil
		}
	}
	return unsafe.Add(record, f.offset)
}

// checkWritable refuses a field that lies in memory which all copies of a record share.
func (f *Field) checkWritable() error {
	if f.sharedTarget == "" {
		return nil
	}
	return fmt.Errorf("the field %s is behind a %s, which holds a mutex, atomic, channel or other resource and is shared, not copied, so updating it would change the input; Map the field into a plain struct first", f.Name, f.sharedTarget)
}

func (f *Field) unreachable() error {
	return fmt.Errorf("the field %s is behind a nil pointer", f.Name)
}

// Getter returns the function from a column of records to a column of the field.
func (f *Field) Getter() *Func {
	return &Func{In: []reflect.Type{f.Record}, Out: f.Type, Native: getter{f}}
}

type getter struct{ *Field }

func (getter) Effects() host.Effects {
	return host.Effects{OutputAliasesParam: [host.MaxParams]bool{true}}
}

func (f getter) Loop(reflect.Value, host.Shape, *atomic.Bool) host.Loop {
	t := column.TypeOf(f.Type)
	return func(c *host.Call) {
		if len(f.hops) == 0 {
			t.Extract(at(&c.Out[0], c.I), f.in(at(&c.In[0], c.I)), c.In[0].Stride, c.End-c.I)
			c.I = c.End
		}
		for ; c.I < c.End; c.I++ {
			p := f.in(at(&c.In[0], c.I))
			if p == nil {
				c.Err = f.unreachable()
				return
			}
			t.Assign(at(&c.Out[0], c.I), p)
		}
	}
}
