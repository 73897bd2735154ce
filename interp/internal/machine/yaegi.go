package machine

import (
	"fmt"
	"io"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"github.com/traefik/yaegi/interp"

	"github.com/runnel-go/runnel/interp/internal/abi"
	"github.com/runnel-go/runnel/interp/internal/code"
	"github.com/runnel-go/runnel/interp/internal/rt"
)

// Each function has a yaegi interpreter to itself, so nothing is ever evaluated
// in an interpreter that is running, and no table grows with the session.
//
// All types are given to yaegi ready-made, and all constants as variables: it
// then builds no type and folds no constant.
type script struct {
	fn        *Function
	text      strings.Builder
	types     map[reflect.Type]string
	symbols   map[string]reflect.Value
	variables []reflect.Value
	links     map[int]string
	slots     map[string]string
	heads     int
}

// evaluate returns f as a func that yaegi runs.
func (f *Function) evaluate() implementation {
	s := &script{fn: f, types: map[reflect.Type]string{}, symbols: map[string]reflect.Value{}, links: map[int]string{}}
	source := s.source()
	yaegi := interp.New(interp.Options{Stdout: io.Discard, Stderr: io.Discard})
	err := yaegi.Use(interp.Exports{"u/u": s.symbols, "github.com/traefik/yaegi/yaegi": {"convert": reflect.ValueOf(converter)}})
	if err == nil {
		_, err = yaegi.Eval(source)
	}
	if err != nil {
		panic(fmt.Errorf("the interpreter refused this function; please report it: %w", err))
	}
	symbols := yaegi.Symbols("p")["p"]
	for i, value := range s.variables {
		symbols["V"+strconv.Itoa(i)].Set(value)
	}
	return abi.Implementation(symbols["F"])
}

func (s *script) source() string {
	fn := &s.fn.code
	lines := slices.DeleteFunc(slices.Clone(fn.Lines), func(line code.Line) bool { return line.Only == code.Compiled })
	s.slots = shareSlots(fn.Vars, lines)
	params := []string{"t " + s.typ(headerType)}
	for _, p := range fn.Params {
		params = append(params, s.expand(p.Name)+" "+s.typ(p.Type))
	}
	var results []string
	for _, t := range fn.Results {
		results = append(results, s.typ(t))
	}
	s.printf("func F(%s) (%s) {", strings.Join(params, ", "), strings.Join(results, ", "))
	// A frame starts out zeroed, so running the declarations would only allocate again.
	s.printf("goto start")
	if slices.ContainsFunc(lines, func(line code.Line) bool { return line.Op == code.LoopHead }) {
		s.printf("var fuel %s", s.typ(reflect.TypeFor[int]()))
	}
	for _, v := range fn.Vars {
		if s.slots[v.Name] == v.Name {
			s.printf("var %s %s", s.expand(v.Name), s.typ(v.Type))
		}
	}
	s.printf("start:")
	for _, line := range lines {
		s.line(line)
	}
	s.printf("}")
	for i, value := range s.variables {
		s.printf("var V%d %s", i, s.typ(value.Type()))
	}
	return "package p\nimport \"u\"\n" + s.text.String()
}

func (s *script) printf(format string, args ...any) { fmt.Fprintf(&s.text, format+"\n", args...) }

func (s *script) typ(t reflect.Type) string {
	if s.types[t] == "" {
		name := "T" + strconv.Itoa(len(s.types))
		s.types[t], s.symbols[name] = "u."+name, reflect.Zero(reflect.PointerTo(t))
	}
	return s.types[t]
}

func (s *script) variable(value reflect.Value) string {
	s.variables = append(s.variables, value)
	return "V" + strconv.Itoa(len(s.variables)-1)
}

func (s *script) expand(text string) string {
	text = variableName.ReplaceAllStringFunc(text, func(name string) string { return s.slots[name] })
	return code.Expand(text, "", func(i int) string {
		if s.links[i] == "" {
			s.links[i] = s.link(s.fn.code.Links[i])
		}
		return s.links[i]
	})
}

func (s *script) link(link code.Link) string {
	switch {
	case link.Kind == code.Type:
		return s.typ(link.Type)
	case link.Kind == code.Lend:
		return s.typ(pointerType)
	case link.Kind == code.Function:
		return s.variable(link.Callee.(*Function).caller())
	case link.Value.IsValid():
		return s.variable(link.Value)
	}
	return s.variable(reflect.Zero(link.Type))
}

// caller returns what interpreted code calls f through.
func (f *Function) caller() reflect.Value {
	signature := reflect.FuncOf(append([]reflect.Type{headerType}, code.Types(f.code.Params)...), f.code.Results, false)
	return reflect.MakeFunc(signature, func(args []reflect.Value) []reflect.Value {
		t := threadOf(args[0])
		t.Check()
		return f.call(t, args)
	})
}

func threadOf(header reflect.Value) *rt.Thread { return (*rt.Thread)(header.UnsafePointer()) }

func (s *script) line(line code.Line) {
	switch line.Op {
	case code.Statement:
		s.printf("%s", s.expand(line.Text))
	case code.Label:
		s.printf("%s:", s.expand(line.Text))
	case code.LoopHead:
		s.printf("%s:", s.expand(line.Text))
		s.loopHead()
	case code.Call:
		call := fmt.Sprintf("$%d(t, %s)", line.Callee, strings.Join(line.Args, ", "))
		s.printf("%s", s.expand(code.Assign(line.Results, call)))
	case code.Return:
		if len(line.Args) == 0 { // yaegi recurses for ever on a bare return that two paths lead to
			s.printf("t = t")
		}
		s.printf("return %s", s.expand(strings.Join(line.Args, ", ")))
	}
}

// loopHead writes the check that every so often, or when the thread is
// signalled, lets a loop be stopped or carried on in compiled code.
func (s *script) loopHead() {
	f, head := s.fn, s.heads
	s.heads++
	tick := func(t *rt.Header) (fuel int) { return f.tick((*rt.Thread)(unsafe.Pointer(t))) }
	s.printf("fuel = fuel - %s", s.variable(reflect.ValueOf(1)))
	s.printf("if fuel < t.Signal {")
	s.printf("fuel = %s(t)", s.variable(reflect.ValueOf(tick)))
	s.printf("if fuel == %s {", s.variable(reflect.ValueOf(0)))
	var live []int // a variable that only compiled code mentions has no slot
	var names []string
	for i, v := range f.code.State() {
		if i < len(f.code.Params) || s.slots[v.Name] == v.Name {
			live, names = append(live, i), append(names, v.Name)
		}
	}
	// One variadic call hands over every variable without adding to the frame.
	in := []reflect.Type{headerType, reflect.TypeFor[[]any]()}
	resume := reflect.MakeFunc(reflect.FuncOf(in, f.code.Results, true), func(args []reflect.Value) []reflect.Value {
		state := reflect.New(code.Struct(code.Types(f.code.State())...))
		for i, field := range live {
			state.Elem().Field(field).Set(args[1].Index(i).Elem())
		}
		return f.compiled.Load().Resume(&threadOf(args[0]).Header, state.UnsafePointer(), head)
	})
	var results []string
	for i, t := range f.code.Results {
		results = append(results, "r"+strconv.Itoa(i))
		s.printf("var r%d %s", i, s.typ(t))
	}
	call := fmt.Sprintf("%s(t, %s)", s.variable(resume), s.expand(strings.Join(names, ", ")))
	s.printf("%s\nreturn %s\n}\n}", code.Assign(results, call), strings.Join(results, ", "))
}

// converter supplies the conversions that reflect lacks, gets wrong or allocates for.
func converter(from, to reflect.Type) func(source, target reflect.Value) {
	source := reflect.Zero(from)
	switch {
	case from.Kind() == reflect.Uintptr && to == pointerType:
		return func(source, target reflect.Value) {
			address := uintptr(source.Uint())
			target.SetPointer(*(*unsafe.Pointer)(unsafe.Pointer(&address)))
		}
	case from == pointerType && to.Kind() == reflect.Uintptr:
		return func(source, target reflect.Value) { target.SetUint(uint64(source.Pointer())) }
	case from == pointerType || to == pointerType:
		return func(source, target reflect.Value) { abi.SetWord(target, source.UnsafePointer()) }
	case source.CanInt():
		return numberConverter(reflect.Value.Int, to)
	case source.CanUint():
		return numberConverter(reflect.Value.Uint, to)
	case source.CanFloat():
		return numberConverter(reflect.Value.Float, to)
	}
	return nil
}

func numberConverter[N int64 | uint64 | float64](get func(reflect.Value) N, to reflect.Type) func(source, target reflect.Value) {
	switch to.Kind() {
	case reflect.Int, reflect.Int64:
		return func(source, target reflect.Value) { target.SetInt(int64(get(source))) }
	case reflect.Int8, reflect.Int16, reflect.Int32, reflect.Uint8, reflect.Uint16:
		// The compiler takes a float to these by way of int32.
		if reflect.Zero(to).CanUint() {
			return func(source, target reflect.Value) { target.SetUint(uint64(int32(get(source)))) }
		}
		return func(source, target reflect.Value) { target.SetInt(int64(int32(get(source)))) }
	case reflect.Uint32:
		return func(source, target reflect.Value) { target.SetUint(uint64(uint32(get(source)))) }
	case reflect.Uint, reflect.Uint64, reflect.Uintptr:
		return func(source, target reflect.Value) { target.SetUint(uint64(get(source))) }
	case reflect.Float32:
		return func(source, target reflect.Value) { target.SetFloat(float64(float32(get(source)))) }
	case reflect.Float64:
		return func(source, target reflect.Value) { target.SetFloat(float64(get(source))) }
	}
	return nil
}
