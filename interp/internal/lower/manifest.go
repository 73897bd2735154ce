package lower

import (
	"fmt"
	"go/token"
	"go/types"
	"reflect"
	"slices"
	"unsafe"

	"golang.org/x/tools/go/ssa"

	"github.com/runnel-go/runnel/interp/internal/code"
	"github.com/runnel-go/runnel/interp/internal/machine"
	"github.com/runnel-go/runnel/interp/internal/rtype"
	"github.com/runnel-go/runnel/interp/internal/ship"
)

// uses is what a function's own code refers to.
type uses struct {
	functions []*function
	variables []*types.Var
	types     []types.Type // whose methods it may call through interfaces
}

func (u *unit) noteUses(fn *ssa.Function) {
	uses := &u.lowered[fn].uses
	for _, b := range fn.Blocks {
		for _, instr := range b.Instrs {
			if boxed, ok := instr.(*ssa.MakeInterface); ok {
				uses.types = append(uses.types, boxed.X.Type())
			}
			for _, operand := range instr.Operands(nil) {
				switch v := (*operand).(type) {
				case *ssa.Global:
					uses.variables = append(uses.variables, v.Object().(*types.Var))
				case *ssa.Function:
					if f := u.function(v); f != nil {
						uses.functions = append(uses.functions, f)
					}
				}
			}
		}
	}
}

// A capture is something that a closure holds: a variable's address, or the
// receiver of a method value.
type capture struct {
	typ   *rtype.Handle
	label string
}

// A Manifest lists the parts of a session that a shipment reaches. Lowering is
// deterministic, so a session that lowers the same cells gives the same numbers.
type Manifest struct {
	*Session
	numbers   map[*machine.Function]int
	reached   map[*function]bool
	named     map[*types.Named]bool
	variables map[*types.Var]bool
	needed    []int
}

// NewManifest returns a manifest that has reached nothing.
func (s *Session) NewManifest() *Manifest {
	m := &Manifest{Session: s, numbers: map[*machine.Function]int{}, reached: map[*function]bool{},
		named: map[*types.Named]bool{}, variables: map[*types.Var]bool{}}
	for i, pointer := range s.functionList {
		if f := pointer.Value(); f != nil {
			m.numbers[f.Function] = i
		}
	}
	return m
}

// Reached returns the numbers of the functions that the shipment can run.
func (m *Manifest) Reached() []int {
	var numbers []int
	for f := range m.reached {
		numbers = append(numbers, m.numbers[f.Function])
	}
	slices.Sort(numbers)
	return numbers
}

// FunctionNumber is the inverse of Function.
func (m *Manifest) FunctionNumber(f *machine.Function) int { return m.numbers[f] }

// Function returns the function with the given number.
func (m *Manifest) Function(number int) *machine.Function {
	return m.functionList[number].Value().Function
}

func (m *Manifest) reach(f *function) {
	if m.reached[f] {
		return
	}
	m.reached[f] = true
	for _, callee := range f.uses.functions {
		m.reach(callee)
	}
	for _, t := range f.uses.types {
		m.reachType(t)
	}
	for _, v := range f.uses.variables {
		if stored, ok := m.findVariable(v); ok && !m.variables[v] {
			m.variables[v], m.needed = true, append(m.needed, stored.number)
		}
	}
}

func (m *Manifest) reachType(t types.Type) {
	rtype.Walk(t, m.checked.Pkg, m.named, func(named *types.Named) {
		for _, receiver := range []types.Type{named, types.NewPointer(named)} {
			methods, _ := m.methods.At(receiver).([]*function)
			for _, f := range methods {
				m.reach(f)
			}
		}
	})
}

// TypeNumber implements [ship.Session].
func (m *Manifest) TypeNumber(t reflect.Type) (int, bool) {
	number, declared, ok := m.types.Number(t)
	if ok {
		m.reachType(declared)
	}
	return number, ok
}

// Type implements [ship.Session].
func (m *Manifest) Type(number int) reflect.Type { return m.types.Numbered(number) }

// Closure implements [ship.Session].
func (m *Manifest) Closure(fn unsafe.Pointer) (int, []ship.Variable, bool) {
	f, env := machine.Open(fn)
	number, ok := m.numbers[f]
	if !ok {
		return 0, nil, false
	}
	m.reach(m.functionList[number].Value())
	return number, m.functionList[number].Value().captured(env), true
}

// NewClosure implements [ship.Session].
func (m *Manifest) NewClosure(number int) (unsafe.Pointer, []ship.Variable) {
	f := m.functionList[number].Value()
	env := reflect.New(f.envType()).UnsafePointer()
	return f.CloseShared(env), f.captured(env)
}

func (f *function) envType() reflect.Type {
	fields := make([]reflect.Type, len(f.captures))
	for i, c := range f.captures {
		fields[i] = code.Layout(c.typ.Reflect())
	}
	return code.Struct(fields...)
}

func (f *function) captured(env unsafe.Pointer) []ship.Variable {
	variables := make([]ship.Variable, len(f.captures))
	for i, c := range f.captures {
		variables[i] = ship.Variable{Value: reflect.NewAt(c.typ.Reflect(), unsafe.Add(env, f.envType().Field(i).Offset)).Elem(), Label: c.label}
	}
	return variables
}

// Needs implements [ship.Session].
func (m *Manifest) Needs() []int {
	needed := m.needed
	m.needed = nil
	return needed
}

// Variable implements [ship.Session].
func (m *Manifest) Variable(number int) ship.Variable {
	v := m.variableList[number]
	value, _ := m.Value(v)
	return ship.Variable{Value: value, Label: m.label(v.Name(), v.Pos())}
}

func (s *Session) label(name string, pos token.Pos) string {
	if site := s.checked.Site(pos); site != nil {
		return fmt.Sprintf("the variable %s (%s)", name, site.Line())
	}
	return "a function's variable " + name
}
