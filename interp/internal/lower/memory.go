package lower

import (
	"cmp"
	"go/token"
	"go/types"
	"reflect"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/runnel-go/runnel/interp/internal/code"
	"github.com/runnel-go/runnel/interp/internal/rt"
)

// A place is what an address points to. Most addresses are used only to load
// and store, so they are never computed: the place is written out at each use.
// It is either an assignable expression or an offset from a pointer.
type place struct {
	expr    operand
	pointer operand
	offset  uintptr
}

// maxFrameVariable bounds the variables that every call of a function allocates.
const maxFrameVariable = 512

func (e *emitter) fitsFrame(v *ssa.Alloc) bool {
	if appended(v) || isMake(v) {
		return appended(v)
	}
	var addressed func(v ssa.Value) bool
	addressed = func(v ssa.Value) bool {
		return e.needsAddress(v) || slices.ContainsFunc(*v.Referrers(), func(user ssa.Instruction) bool {
			part, ok := user.(ssa.Value)
			_, isLoad := user.(*ssa.UnOp)
			return ok && !isLoad && addressed(part)
		})
	}
	return e.layout(pointee(v.Type())).Size() <= maxFrameVariable && !addressed(v)
}

// isMake reports whether v is the array of a make whose capacity is constant.
func isMake(v ssa.Value) bool {
	alloc, ok := v.(*ssa.Alloc)
	return ok && alloc.Comment == "makeslice"
}

// appended reports whether v only holds the extra arguments of one append.
func appended(v *ssa.Alloc) bool {
	users := *v.Referrers()
	if v.Comment != "varargs" || len(users) == 0 {
		return false
	}
	slice, ok := users[len(users)-1].(*ssa.Slice)
	if !ok || len(*slice.Referrers()) != 1 {
		return false
	}
	call, ok := (*slice.Referrers())[0].(*ssa.Call)
	if !ok {
		return false
	}
	builtin, ok := call.Call.Value.(*ssa.Builtin)
	return ok && builtin.Name() == "append"
}

// needsAddress reports whether the address v is used as a value.
func (e *emitter) needsAddress(v ssa.Value) bool {
	if index, ok := v.(*ssa.IndexAddr); ok && !e.indexesInPlace(index) {
		return true
	}
	return slices.ContainsFunc(*v.Referrers(), func(user ssa.Instruction) bool {
		switch user := user.(type) {
		case *ssa.UnOp:
			return user.Op != token.MUL
		case *ssa.Store:
			return user.Val == v
		case *ssa.FieldAddr, *ssa.IndexAddr:
			return false
		}
		return true
	})
}

func (e *emitter) indexesInPlace(v *ssa.IndexAddr) bool {
	if e.layout(v.Index.Type()) != intType {
		return false
	}
	_, isSlice := v.X.Type().Underlying().(*types.Slice)
	_, isConstant := v.Index.(*ssa.Const)
	return isSlice || isConstant
}

func (e *emitter) place(v ssa.Value) place {
	switch v := v.(type) {
	case *ssa.Alloc:
		if e.inFrame[v] {
			return place{expr: e.value(v)}
		}
	case *ssa.FieldAddr:
		if !e.needsAddress(v) {
			return e.fieldPlace(v)
		}
	case *ssa.IndexAddr:
		if !e.needsAddress(v) {
			return e.elementPlace(v, e.value(v.Index))
		}
	}
	return place{pointer: e.value(v)}
}

func (e *emitter) fieldPlace(v *ssa.FieldAddr) place {
	p, structure := e.place(v.X), pointee(v.X.Type())
	i := e.types.Field(structure, v.Field)
	if p.expr.typ != nil {
		return place{expr: p.expr.field(i)}
	}
	p.offset += e.layout(structure).Field(i).Offset
	return p
}

func (e *emitter) elementPlace(v *ssa.IndexAddr, index operand) place {
	var p place
	if _, ok := v.X.Type().Underlying().(*types.Slice); ok {
		p.expr = e.value(v.X)
	} else if p = e.place(v.X); p.expr.typ == nil {
		p.offset += uintptr(v.Index.(*ssa.Const).Int64()) * e.layout(pointee(v.Type())).Size()
		return p
	}
	return place{expr: element(p.expr, index)}
}

func element(sequence, index operand) operand {
	t := byteType
	if sequence.typ != stringType {
		t = sequence.typ.Elem()
	}
	return operand{sequence.text + "[" + index.text + "]", t}
}

// spell returns p as an assignable expression of type t.
func (e *emitter) spell(p place, t reflect.Type) string {
	switch {
	case p.expr.typ == t:
		return p.expr.text
	case p.expr.typ != nil:
		return e.format("*%s(%s(&%s))", reflect.PointerTo(t), pointerType, p.expr)
	case p.offset == 0:
		return e.format("*%s(%s)", reflect.PointerTo(t), p.pointer)
	}
	view := code.Struct(reflect.ArrayOf(int(p.offset), byteType), t)
	return e.format("%s(%s).%s", reflect.PointerTo(view), p.pointer, code.Field(1))
}

// target returns what the address v points to, having checked that it is there.
func (e *emitter) target(v ssa.Value) string {
	e.guardAddress(v)
	return e.spell(e.place(v), e.layout(pointee(v.Type())))
}

// inBlankField reports whether v points into a field named _, which stays zero whatever a literal gives it.
func inBlankField(v ssa.Value) bool {
	switch v := v.(type) {
	case *ssa.FieldAddr:
		return pointee(v.X.Type()).Underlying().(*types.Struct).Field(v.Field).Name() == "_" || inBlankField(v.X)
	case *ssa.IndexAddr:
		return inBlankField(v.X)
	}
	return false
}

func (e *emitter) guardAddress(v ssa.Value) {
	switch v.(type) {
	case *ssa.Alloc, *ssa.Global, *ssa.FieldAddr, *ssa.IndexAddr:
	case *ssa.FreeVar:
		if v.Parent().Parent() == nil { // the receiver of a method value
			e.guardNil(e.value(v))
		}
	default:
		e.guardNil(e.value(v))
	}
}

func (e *emitter) read(v ssa.Value, from operand) {
	e.write("%s = %s", e.value(v), e.spell(place{expr: from}, e.value(v).typ))
}

// addressOf computes the address of p, checking for nil in compiled code too.
func (e *emitter) addressOf(result operand, p place) {
	if p.expr.typ == nil {
		view := code.Struct(reflect.ArrayOf(int(p.offset), byteType), code.Struct())
		p.expr.text = e.format("%s(%s).%s", reflect.PointerTo(view), p.pointer, code.Field(1))
	}
	e.write("%s = %s(&%s)", result, pointerType, p.expr)
}

func (e *emitter) alloc(v *ssa.Alloc) {
	if isMake(v) {
		return
	}
	t := e.layout(pointee(v.Type()))
	if e.inFrame[v] {
		e.write("%s = %s", e.value(v), e.zero(t))
	} else {
		e.write("%s = %s(new(%s))", e.value(v), pointerType, t)
	}
}

func (e *emitter) fieldAddr(v *ssa.FieldAddr) {
	e.guardAddress(v.X)
	if e.needsAddress(v) {
		e.addressOf(e.value(v), e.fieldPlace(v))
	}
}

func (e *emitter) guardIndex(index, length operand) {
	e.guard(e.format("%s < %s || %[1]s >= %[3]s", index, e.zero(intType), length), rt.IndexOutOfRange, index, length)
}

func (e *emitter) length(sequence operand) operand {
	if sequence.typ.Kind() == reflect.Array {
		return e.constant(sequence.typ.Len())
	}
	length := e.temp(intType)
	e.in(code.Interpreted, func() { e.write("%s = len(%s)", length, sequence) })
	return length
}

// asIndex is asInt for an index into sequence, which may be a pointer to an array.
func (e *emitter) asIndex(index, sequence ssa.Value) operand {
	i := e.asInt(index)
	if t := e.value(index).typ; reflect.Zero(t).CanUint() && t.Size() == intType.Size() {
		e.when(e.format("%s < %s", i, e.zero(intType)), func() {
			length := e.temp(intType)
			e.size(length, "len", sequence)
			e.helper(rt.UnsignedOutOfRange, nil, i, length)
		})
	}
	return i
}

func (e *emitter) indexAddr(v *ssa.IndexAddr) {
	index := e.asIndex(v.Index, v.X)
	if _, ok := v.X.Type().Underlying().(*types.Slice); ok {
		e.guardIndex(index, e.length(e.value(v.X)))
		if e.needsAddress(v) {
			e.addressOf(e.value(v), e.elementPlace(v, index))
		} else if len(*v.Referrers()) == 0 {
			e.in(code.Compiled, func() { e.write("_ = %s", element(e.value(v.X), index)) })
		}
		return
	}
	e.guardAddress(v.X)
	array := e.layout(pointee(v.X.Type()))
	if c, ok := v.Index.(*ssa.Const); ok && e.indexesInPlace(v) {
		if c.Int64() < 0 || c.Int64() >= int64(array.Len()) { // a variable that SSA found to be constant
			e.helper(rt.IndexOutOfRange, nil, index, e.constant(array.Len()))
		}
		if e.needsAddress(v) {
			e.addressOf(e.value(v), e.elementPlace(v, index))
		}
		return
	}
	e.addressOf(e.value(v), e.place(v.X))
	e.in(code.Compiled, func() {
		e.write("%s = %s(&%s(%[1]s)[%[4]s])", e.value(v), pointerType, reflect.PointerTo(array), index)
	})
	e.in(code.Interpreted, func() {
		e.helper(rt.Element, e.tuple(v), e.value(v), e.constant(array.Len()), e.constant(int(array.Elem().Size())), index)
	})
}

func (e *emitter) index(v *ssa.Index) {
	index := e.asIndex(v.Index, v.X)
	e.guardIndex(index, e.length(e.value(v.X)))
	e.read(v, element(e.value(v.X), index))
}

// makeOfConstantCapacity lets the compiler put a small array on the stack.
func (e *emitter) makeOfConstantCapacity(v *ssa.Slice) {
	result, length, capacity := e.value(v), e.asInt(v.High), int(pointee(v.X.Type()).(*types.Array).Len())
	onHeap := func() { e.helper(rt.MakeSlice, e.tuple(v), e.descriptor(elem(v.Type())), length, e.constant(capacity)) }
	if float64(capacity)*float64(result.typ.Elem().Size()) > maxFrameVariable {
		onHeap()
		return
	}
	e.in(code.Compiled, func() { e.write("%s = make(%s, %s, %d)", result, result.typ, length, capacity) })
	e.in(code.Interpreted, onHeap)
}

func (e *emitter) slice(v *ssa.Slice) {
	if alloc, ok := v.X.(*ssa.Alloc); ok && e.inFrame[alloc] {
		return // append reads the array itself
	}
	if isMake(v.X) {
		e.makeOfConstantCapacity(v)
		return
	}
	x, result := e.value(v.X), e.tuple(v)
	bound := func(b ssa.Value) operand {
		if b == nil {
			return operand{}
		}
		return e.asInt(b)
	}
	low, high, limit := bound(v.Low), bound(v.High), bound(v.Max)
	bounds := low.text + ":" + high.text
	if v.Max != nil {
		bounds += ":" + limit.text
	}
	whole, sequence := x, x.typ
	if x.typ == pointerType {
		sequence = e.layout(pointee(v.X.Type()))
		whole.text = e.format("%s(%s)", reflect.PointerTo(sequence), x)
		e.guardAddress(v.X)
	}
	e.in(code.Compiled, func() { e.write("%s = %s[%s]", result[0], whole, bounds) })

	zero := e.zero(intType)
	if v.High == nil {
		high = e.length(operand{x.text, sequence})
	}
	low, limit, full := cmp.Or(low, zero), cmp.Or(limit, zero), e.constant(v.Max != nil)
	e.in(code.Interpreted, func() {
		switch sequence.Kind() {
		case reflect.String:
			e.helper(rt.Substring, result, x, low, high)
		case reflect.Slice:
			e.helper(rt.Reslice, result, x, e.constant(int(sequence.Elem().Size())), low, high, limit, full)
		default:
			e.helper(rt.SliceArray, result, x, e.constant(sequence.Len()), e.constant(int(sequence.Elem().Size())), low, high, limit, full)
		}
	})
}

func elem(t types.Type) types.Type {
	return t.Underlying().(interface{ Elem() types.Type }).Elem()
}
