package lower

import (
	"cmp"
	"fmt"
	"go/types"
	"reflect"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/tools/go/ssa"

	"github.com/runnel-go/runnel/interp/internal/abi"
	"github.com/runnel-go/runnel/interp/internal/code"
	"github.com/runnel-go/runnel/interp/internal/rt"
)

func (e *emitter) builtin(results []operand, name string, values []ssa.Value) {
	if name == "append" {
		e.append(results[0], values[0], values[1])
		return
	}
	args := e.operands(values)
	switch name {
	case "len", "cap":
		e.size(results[0], name, values[0])
	case "copy":
		e.in(code.Compiled, func() { e.write("%s = copy(%s, %s)", results[0], args[0], args[1]) })
		e.in(code.Interpreted, func() {
			e.helper(abi.Copy, results, e.descriptor(elem(values[0].Type())), args[0], e.asSlice(args[1]))
		})
	case "delete":
		e.mapDelete(values[0], args[1])
	case "clear":
		if args[0].typ == pointerType {
			e.helper((*rt.Thread).MapClear, nil, thread, e.handle(values[0].Type().Underlying()), args[0])
		} else {
			e.in(code.Compiled, func() { e.write("clear(%s)", args[0]) })
			e.in(code.Interpreted, func() { e.helper(rt.Clear, nil, e.descriptor(elem(values[0].Type())), args[0]) })
		}
	case "close":
		e.helper(rt.ChanClose, nil, args[0])
	case "min", "max":
		e.extreme(results[0], name, args)
	case "complex":
		e.helper(floatHelpers[typed{name, args[0].typ.Kind()}], results, args...)
	case "real", "imag":
		e.helper(floatHelpers[typed{name, results[0].typ.Kind()}], results, args...)
	case "panic":
		e.helper(rt.Panic, nil, args[0])
	case "recover":
		e.helper((*rt.Thread).Recover, results, thread, cmp.Or(e.deferrer, e.zero(pointerType))) // none in "go recover()"
	case "print", "println":
		e.print(name == "println", values)
	case "ssa:deferstack":
		e.helper((*rt.Thread).Frame, results, thread)
	case "ssa:wrapnilchk":
		e.when(e.isNil(args[0]), func() { e.helper(rt.NilReceiver, nil, args[1], args[2]) })
		e.write("%s = %s", results[0], args[0])
	default:
		e.unsafeBuiltin(results, name, values)
	}
}

func (e *emitter) size(result operand, name string, v ssa.Value) {
	x, results := e.value(v), []operand{result}
	switch t := v.Type().Underlying().(type) {
	case *types.Map:
		e.helper(rt.MapLen, results, x)
	case *types.Chan:
		e.helper(map[string]func(chan struct{}) int{"len": rt.ChanLen, "cap": rt.ChanCap}[name], results, x)
	case *types.Pointer:
		e.write("%s = %s", result, e.constant(e.layout(t.Elem()).Len()))
	default:
		e.write("%s = %s(%s)", result, name, x)
	}
}

func (e *emitter) asSlice(x operand) operand {
	if x.typ == stringType {
		return e.computed(rt.Bytes, bytesType, x)
	}
	return x
}

func (e *emitter) append(result operand, to, more ssa.Value) {
	s, results, descriptor := e.value(to), []operand{result}, e.descriptor(elem(to.Type()))
	if slice, ok := more.(*ssa.Slice); ok {
		if alloc, ok := slice.X.(*ssa.Alloc); ok && e.inFrame[alloc] {
			array := e.value(alloc)
			elements := make([]string, array.typ.Len())
			for i := range elements {
				elements[i] = fmt.Sprintf("%s[%d]", array, i)
			}
			e.in(code.Compiled, func() {
				e.reserveForAppend(s, strconv.Itoa(len(elements)))
				e.write("%s = append(%s, %s)", result, s, strings.Join(elements, ", "))
			})
			e.in(code.Interpreted, func() { e.helper(rt.AppendArray, results, descriptor, s, e.lent(array), e.constant(len(elements))) })
			return
		}
	}
	e.in(code.Compiled, func() {
		e.reserveForAppend(s, "len("+e.value(more).text+")")
		e.write("%s = append(%s, %s...)", result, s, e.value(more))
	})
	e.in(code.Interpreted, func() { e.helper(rt.Append, results, descriptor, s, e.asSlice(e.value(more))) })
}

type typed struct {
	name string
	kind reflect.Kind
}

var floatHelpers = map[typed]any{
	{"min", reflect.Float32}:     func(a, b float32) float32 { return min(a, b) },
	{"min", reflect.Float64}:     func(a, b float64) float64 { return min(a, b) },
	{"max", reflect.Float32}:     func(a, b float32) float32 { return max(a, b) },
	{"max", reflect.Float64}:     func(a, b float64) float64 { return max(a, b) },
	{"complex", reflect.Float32}: func(a, b float32) complex64 { return complex(a, b) },
	{"complex", reflect.Float64}: func(a, b float64) complex128 { return complex(a, b) },
	{"real", reflect.Float32}:    func(c complex64) float32 { return real(c) },
	{"real", reflect.Float64}:    func(c complex128) float64 { return real(c) },
	{"imag", reflect.Float32}:    func(c complex64) float32 { return imag(c) },
	{"imag", reflect.Float64}:    func(c complex128) float64 { return imag(c) },
}

func (e *emitter) extreme(result operand, name string, args []operand) {
	e.in(code.Compiled, func() { e.write("%s = %s(%s)", result, name, strings.Join(texts(args), ", ")) })
	e.in(code.Interpreted, func() {
		e.write("%s = %s", result, args[0])
		for _, arg := range args[1:] {
			if helper := floatHelpers[typed{name, arg.typ.Kind()}]; helper != nil { // NaN and -0 have rules
				e.helper(helper, []operand{result}, result, arg)
				continue
			}
			beats := map[string]string{"min": "<", "max": ">"}[name]
			e.when(e.format("%s %s %s", arg, beats, result), func() { e.write("%s = %s", result, arg) })
		}
	})
}

func (e *emitter) print(line bool, values []ssa.Value) {
	text := e.copyOf(e.zero(stringType))
	for i, v := range values {
		if line && i > 0 {
			e.write("%s = %[1]s + %s", text, e.constant(" "))
		}
		layout := pointerTo(e, abi.TypeOf(e.value(v).typ))
		e.write("%s = %[1]s + %s", text, e.computed(rt.Printed, stringType, layout, e.lent(e.value(v))))
	}
	if line {
		e.write("%s = %[1]s + %s", text, e.constant("\n"))
	}
	e.helper((*rt.Thread).Print, nil, thread, text)
}

func (e *emitter) unsafeBuiltin(results []operand, name string, values []ssa.Value) {
	x := e.value(values[0])
	switch name {
	case "Sizeof":
		e.write("%s = %s", results[0], e.constant(x.typ.Size()))
	case "Alignof":
		e.write("%s = %s", results[0], e.constant(uintptr(x.typ.Align())))
	case "Add":
		e.helper(func(p unsafe.Pointer, n int) unsafe.Pointer { return unsafe.Add(p, n) }, results, x, e.asInt(values[1]))
	case "Slice":
		e.helper(func(p *struct{}, n int) []struct{} { return unsafe.Slice(p, n) }, results, x, e.asInt(values[1]))
	case "String":
		e.helper(func(p *byte, n int) string { return unsafe.String(p, n) }, results, x, e.asInt(values[1]))
	case "SliceData":
		e.helper(func(s []byte) *byte { return unsafe.SliceData(s) }, results, x)
	case "StringData":
		e.helper(func(s string) *byte { return unsafe.StringData(s) }, results, x)
	default:
		e.refuse(fmt.Errorf("unsafe.%s of a type parameter is not available in cells; use package reflect", name))
	}
}
