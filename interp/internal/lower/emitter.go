package lower

import (
	"fmt"
	"go/constant"
	"go/types"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/tools/go/ssa"

	"github.com/runnel-go/runnel/interp/internal/abi"
	"github.com/runnel-go/runnel/interp/internal/code"
	"github.com/runnel-go/runnel/interp/internal/machine"
	"github.com/runnel-go/runnel/interp/internal/rt"
)

// An operand is an expression of lowered code that has no effects.
type operand struct {
	text string
	typ  reflect.Type
}

func (o operand) String() string { return o.text }

func (o operand) field(i int) operand {
	return operand{o.text + "." + code.Field(i), o.typ.Field(i).Type}
}

var thread = operand{"t", reflect.TypeFor[*rt.Header]()}

// An emitter writes one function.
type emitter struct {
	*unit
	out      *code.Func
	deferrer operand // the frame whose panic this function may recover from
	wraps    bool    // it only passes a call on
	inCell   bool    // as opposed to library code, which has no sites
	only     code.Tier
	links    map[any]string
	values   map[ssa.Value][]operand // more than one for a tuple
	inFrame  map[*ssa.Alloc]bool     // variables that need no address
	verified map[string]bool         // pointers known not to be nil in this block
}

func (u *unit) newEmitter(f *machine.Function, inCell bool) *emitter {
	return &emitter{unit: u, out: f.Code(), inCell: inCell, links: map[any]string{},
		values: map[ssa.Value][]operand{}, inFrame: map[*ssa.Alloc]bool{}, verified: map[string]bool{}}
}

func (e *emitter) add(line code.Line) {
	if line.Only = e.only; e.inCell {
		line.Site = e.site
	}
	e.out.Lines = append(e.out.Lines, line)
}

// write adds a statement. A reflect.Type among args stands for that type.
func (e *emitter) write(format string, args ...any) {
	e.add(code.Line{Text: e.format(format, args...)})
}

func (e *emitter) format(format string, args ...any) string {
	for i, arg := range args {
		if t, ok := arg.(reflect.Type); ok {
			args[i] = e.link(t, code.Link{Kind: code.Type, Type: t})
		}
	}
	return fmt.Sprintf(format, args...)
}

// in writes lines that only one tier runs.
func (e *emitter) in(tier code.Tier, write func()) {
	if e.only != code.Both && e.only != tier {
		return
	}
	outer := e.only
	e.only = tier
	write()
	e.only = outer
}

func (e *emitter) link(key any, link code.Link) string {
	name, ok := e.links[key]
	if !ok {
		name = "$" + strconv.Itoa(len(e.out.Links))
		e.links[key], e.out.Links = name, append(e.out.Links, link)
	}
	return name
}

func (e *emitter) temp(t reflect.Type) operand {
	v := code.Var{Name: "v" + strconv.Itoa(len(e.out.Vars)) + "@", Type: t}
	e.out.Vars = append(e.out.Vars, v)
	return operand{v.Name, t}
}

func (e *emitter) temps(layouts []reflect.Type) []operand {
	temps := make([]operand, len(layouts))
	for i, t := range layouts {
		temps[i] = e.temp(t)
	}
	return temps
}

func (e *emitter) copyOf(o operand) operand {
	v := e.temp(o.typ)
	e.write("%s = %s", v, o)
	return v
}

func (e *emitter) constant(value any) operand { return e.constantValue(reflect.ValueOf(value)) }

func (e *emitter) constantValue(v reflect.Value) operand {
	if v.IsZero() {
		return e.zero(v.Type())
	}
	return operand{e.link(v.Interface(), code.Link{Kind: code.Constant, Type: v.Type(), Value: v}), v.Type()}
}

func (e *emitter) zero(t reflect.Type) operand {
	type zeroOf struct{ reflect.Type }
	return operand{e.link(zeroOf{t}, code.Link{Kind: code.Constant, Type: t}), t}
}

// address links a pointer or func of this process, seen as type t.
func (e *emitter) address(word unsafe.Pointer, t reflect.Type, callee code.Callee) operand {
	type key struct {
		word unsafe.Pointer
		typ  reflect.Type
	}
	return operand{e.link(key{word, t}, code.Link{Kind: code.Address, Type: t, Value: abi.FromWord(t, word), Callee: callee}), t}
}

func pointerTo[T any](e *emitter, p *T) operand {
	return e.address(unsafe.Pointer(p), pointerType, nil)
}

func (e *emitter) handle(t types.Type) operand { return pointerTo(e, e.batch.Handle(t)) }

// descriptor is enough to allocate and copy values of t.
func (e *emitter) descriptor(t types.Type) operand { return pointerTo(e, abi.TypeOf(e.layout(t))) }

// lend returns the address of a copy of o, for a helper that does not keep it.
func (e *emitter) lend(o operand) (variable, address operand) {
	variable = e.copyOf(o)
	return variable, operand{e.link(code.Lend, code.Link{Kind: code.Lend}) + "(&" + variable.text + ")", pointerType}
}

func (e *emitter) lent(o operand) operand {
	_, address := e.lend(o)
	return address
}

// tuple returns the variables of v, which it makes on first use: SSA names a
// value in a later block before that block is written.
func (e *emitter) tuple(v ssa.Value) []operand {
	parts, ok := e.values[v]
	if !ok {
		parts = e.newValue(v)
		e.values[v] = parts
	}
	return parts
}

func (e *emitter) value(v ssa.Value) operand { return e.tuple(v)[0] }

func (e *emitter) operands(values []ssa.Value) []operand {
	operands := make([]operand, len(values))
	for i, v := range values {
		operands[i] = e.value(v)
	}
	return operands
}

func (e *emitter) newValue(v ssa.Value) []operand {
	switch v := v.(type) {
	case *ssa.Const:
		return []operand{e.literal(v)}
	case *ssa.Global:
		return []operand{e.address(e.variable(v.Object().(*types.Var)), pointerType, nil)}
	case *ssa.Function:
		var callee code.Callee
		if f := e.function(v); f != nil {
			callee = f.Function
		}
		return []operand{e.address(e.funcValue(v), pointerType, callee)}
	case *ssa.Extract:
		return e.tuple(v.Tuple)[v.Index:][:1]
	case *ssa.ChangeType:
		return e.tuple(v.X)
	case *ssa.Alloc:
		if e.inFrame[v] {
			return []operand{e.temp(e.layout(pointee(v.Type())))}
		}
	case *ssa.Range:
		if e.layout(v.X.Type()) == stringType {
			return e.temps([]reflect.Type{stringType, intType})
		}
	case *ssa.Next:
		return e.temps(e.nextLayouts(v))
	}
	if tuple, ok := v.Type().(*types.Tuple); ok {
		return e.temps(e.layouts(tuple))
	}
	return []operand{e.temp(e.layout(v.Type()))}
}

func (e *emitter) literal(c *ssa.Const) operand {
	t := e.layout(c.Type())
	if c.Value == nil {
		return e.zero(t)
	}
	if t == pointerType { // converted from a uintptr
		return e.address(unsafe.Add(nil, c.Uint64()), t, nil)
	}
	return e.constantValue(convertConstant(c, t))
}

// convertConstant returns the number, string or bool c as a value of its layout t.
func convertConstant(c *ssa.Const, t reflect.Type) reflect.Value {
	v := reflect.New(t).Elem()
	switch {
	case t == boolType:
		v.SetBool(constant.BoolVal(c.Value))
	case t == stringType && c.Value.Kind() == constant.String:
		v.SetString(constant.StringVal(c.Value))
	case t == stringType:
		v.SetString(reflect.ValueOf(c.Int64()).Convert(t).String())
	case v.CanInt():
		v.SetInt(c.Int64())
	case v.CanUint():
		v.SetUint(c.Uint64())
	case t.Kind() == reflect.Float32:
		f, _ := constant.Float32Val(constant.ToFloat(c.Value))
		v.SetFloat(float64(f))
	case v.CanFloat():
		v.SetFloat(c.Float64())
	default:
		v.SetComplex(c.Complex128())
	}
	return v
}

// asInt returns an index or a size as an int.
func (e *emitter) asInt(v ssa.Value) operand {
	o := e.value(v)
	if o.typ == intType {
		return o
	}
	converted := e.temp(intType)
	e.write("%s = %s(%s)", converted, intType, o)
	return converted
}

func texts(operands []operand) []string {
	texts := make([]string, len(operands))
	for i, o := range operands {
		texts[i] = o.text
	}
	return texts
}

func layoutsOf(operands []operand) []reflect.Type {
	layouts := make([]reflect.Type, len(operands))
	for i, o := range operands {
		layouts[i] = o.typ
	}
	return layouts
}

func signature(results, args []operand) reflect.Type {
	return reflect.FuncOf(layoutsOf(args), layoutsOf(results), false)
}

func (e *emitter) call(results []operand, callee string, args []operand) {
	e.markSite()
	e.add(code.Line{Text: code.Assign(texts(results), callee+"("+strings.Join(texts(args), ", ")+")")})
}

// markSite tells the thread where it is. Compiled code has line numbers for that.
func (e *emitter) markSite() {
	if e.inCell {
		e.in(code.Interpreted, func() { e.write("t.At = %s", pointerTo(e, e.site)) })
	}
}

// helper calls a Go function through the layouts of its operands.
func (e *emitter) helper(fn any, results []operand, args ...operand) {
	value, as := reflect.ValueOf(fn), signature(results, args)
	size := func(a, b reflect.Type) bool { return a.Size() == b.Size() }
	if !slices.EqualFunc(slices.Collect(as.Ins()), slices.Collect(value.Type().Ins()), size) ||
		!slices.EqualFunc(slices.Collect(as.Outs()), slices.Collect(value.Type().Outs()), size) {
		panic(fmt.Sprintf("%s called as %s", value.Type(), as))
	}
	e.call(results, e.address(abi.Word(value), as, nil).text, args)
}

// computed is helper for a function with one result, of type t.
func (e *emitter) computed(fn any, t reflect.Type, args ...operand) operand {
	result := e.temps([]reflect.Type{t})
	e.helper(fn, result, args...)
	return result[0]
}

// when writes a conditional block.
func (e *emitter) when(condition string, write func()) {
	e.write("if %s {", condition)
	write()
	e.write("}")
}

// guard makes the interpreter panic where compiled code would by itself.
func (e *emitter) guard(condition string, raise any, args ...operand) {
	e.in(code.Interpreted, func() { e.when(condition, func() { e.helper(raise, nil, args...) }) })
}

func (e *emitter) isNil(pointer operand) string {
	return e.format("%s == %s", pointer, e.zero(pointerType))
}

func (e *emitter) guardNil(pointer operand) {
	if !e.verified[pointer.text] {
		e.verified[pointer.text] = true
		e.guard(e.isNil(pointer), rt.NilDereference)
	}
}
