// Package lower turns checked cells into functions that the machine can run.
//
// go/ssa does the part that is about Go's meaning: it instantiates generics and
// spells out conversions, closures, method wrappers and range statements. This
// package writes each SSA instruction in the subset that package code defines.
package lower

import (
	"errors"
	"fmt"
	"go/token"
	"go/types"
	"maps"
	"reflect"
	"unsafe"
	"weak"

	"golang.org/x/tools/go/ssa"
	"golang.org/x/tools/go/types/typeutil"

	"github.com/runnel-go/runnel/interp/internal/check"
	"github.com/runnel-go/runnel/interp/internal/effects"
	"github.com/runnel-go/runnel/interp/internal/machine"
	"github.com/runnel-go/runnel/interp/internal/rtype"
	"github.com/runnel-go/runnel/interp/internal/source"
)

// A Session holds the functions, variables and types of the cells so far.
type Session struct {
	checked *check.Session
	machine *machine.Machine
	types   *rtype.Types
	effects *effects.Program
	// By type arguments, for each generic function.
	instances map[*types.Func]*typeutil.Map
	symbols

	// For [Manifest].
	functionList []weak.Pointer[function]
	variableList []*types.Var
	methods      typeutil.Map // receiver type → []*function
}

type symbols struct {
	functions map[*types.Func]*function
	variables map[*types.Var]variable
}

func newSymbols() symbols {
	return symbols{map[*types.Func]*function{}, map[*types.Var]variable{}}
}

type function struct {
	*machine.Function
	effects  *effects.Function
	uses     uses
	captures []capture

	mayRecover bool // itself, or in the method that it wraps
}

type variable struct {
	address  unsafe.Pointer // nil once it is released
	released weak.Pointer[byte]
	typ      *rtype.Handle
	number   int
}

// NewSession returns a session that lowers the cells of checked for m.
func NewSession(checked *check.Session, m *machine.Machine) *Session {
	return &Session{checked: checked, machine: m, types: rtype.New(checked.Pkg), effects: effects.NewProgram(checked.Pkg),
		instances: map[*types.Func]*typeutil.Map{}, symbols: newSymbols()}
}

// Value returns a session variable, unless it has been shadowed and freed.
func (s *Session) Value(v *types.Var) (reflect.Value, bool) {
	stored, ok := s.findVariable(v)
	if !ok {
		return reflect.Value{}, false
	}
	return reflect.NewAt(stored.typ.Reflect(), stored.address).Elem(), true
}

// A Cell is a lowered cell.
type Cell struct {
	// Steps are called in order, without arguments. The results of the last are
	// the values of the final expression, each as an empty interface.
	Steps []*machine.Function
	// Progress is the position up to which the cell's variables have been set.
	Progress *int
}

// A unit is the work of lowering one cell.
type unit struct {
	*Session
	instances map[*types.Func]*typeutil.Map
	program   *ssa.Program
	batch     *rtype.Batch
	added     symbols
	lowered   map[*ssa.Function]*function
	pending   []*ssa.Function
	inTables  []*types.Selection // the methods that it has put in method tables
	site      *source.Site       // of what is being lowered, for errors
}

// A refusal ends the lowering of a cell that cannot be run.
type refusal struct{ err error }

func (u *unit) refuse(err error) { panic(refusal{source.At(u.site, err)}) }

// Lower lowers a cell. If it fails, the session is unchanged.
func (s *Session) Lower(cell *check.Cell) (lowered *Cell, err error) {
	u := &unit{Session: s, instances: s.instances, added: newSymbols(), lowered: map[*ssa.Function]*function{}}
	defer func() {
		switch failure := recover().(type) {
		case nil:
		case refusal:
			err = failure.err
		default:
			err = source.At(u.site, errors.New("Runnel cannot run this; please report it: "+fmt.Sprint(failure)))
		}
	}()
	if len(cell.Extended) > 0 {
		u.instances = map[*types.Func]*typeutil.Map{} // the old ones may call the methods being replaced
	}
	outdated := s.types.Containing(cell.Extended)
	steps := u.build(cell, outdated)
	u.batch = s.types.Begin(u, outdated)
	for _, t := range outdated {
		u.batch.Handle(t)
	}
	lowered = &Cell{Progress: (*int)(u.variable(cell.Progress))}
	for _, step := range steps {
		lowered.Steps = append(lowered.Steps, u.function(step).Function)
	}
	u.declare(cell)
	for i := 0; i < len(u.pending); i++ {
		u.emit(u.pending[i])
	}
	u.defineEffects(cell)
	u.commit(cell)
	return lowered, nil
}

func (u *unit) commit(cell *check.Cell) {
	u.batch.Commit()
	u.Session.instances = u.instances
	for _, fn := range u.pending {
		u.addFunction(u.lowered[fn])
		if instances, arguments := u.instancesOf(fn); instances != nil {
			instances.Set(arguments, u.lowered[fn])
		}
	}
	maps.Copy(u.functions, u.added.functions)
	for _, obj := range cell.Declared() {
		if v, ok := obj.(*types.Var); ok {
			added := u.added.variables[v]
			added.number = len(u.variableList)
			u.variables[v], u.variableList = added, append(u.variableList, v)
		}
	}
	for _, method := range u.inTables {
		if f := u.function(u.program.MethodValue(method)); f != nil {
			known, _ := u.methods.At(method.Recv()).([]*function)
			u.methods.Set(method.Recv(), append(known, f))
		}
	}
}

// declare makes the cell's functions and variables, whether it uses them or not.
func (u *unit) declare(cell *check.Cell) {
	for _, obj := range cell.Declared() {
		u.at(obj.Pos())
		switch obj := obj.(type) {
		case *types.Var:
			u.variable(obj)
		case *types.Func:
			if !isGeneric(obj) {
				u.added.functions[obj] = u.function(u.program.FuncValue(obj))
			}
		}
	}
}

func (u *unit) at(pos token.Pos) {
	if site := u.checked.Site(pos); site != nil && (u.site == nil || *site != *u.site) {
		u.site = site
	}
}

func isGeneric(fn *types.Func) bool {
	return fn.Signature().TypeParams().Len()+fn.Signature().RecvTypeParams().Len() > 0
}
