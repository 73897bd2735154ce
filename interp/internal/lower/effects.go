package lower

import (
	"go/types"
	"reflect"
	"sync"
	"unsafe"

	"golang.org/x/tools/go/ssa"

	"github.com/runnel-go/runnel/engine/host"
	"github.com/runnel-go/runnel/interp/internal/check"
	"github.com/runnel-go/runnel/interp/internal/effects"
	"github.com/runnel-go/runnel/interp/internal/machine"
)

// defineEffects reduces the cell's functions for package effects, which analyzes them on demand.
func (u *unit) defineEffects(cell *check.Cell) {
	resolve := func(fn *ssa.Function) *effects.Function {
		if f := u.function(fn); f != nil {
			return f.effects
		}
		return nil
	}
	for _, fn := range u.pending {
		u.lowered[fn].effects = new(effects.Function)
	}
	for _, fn := range u.pending {
		f := u.lowered[fn]
		u.effects.Define(f.effects, fn, resolve)
		f.Code().Locks = sync.OnceValues(f.effects.FindLocks)
		if fn.Synthetic == "package initializer" {
			u.effects.AddInitializer(cell.Body().Pos(), f.effects)
		}
	}
}

// Effects returns the analysis of the cells so far.
func (s *Session) Effects() *effects.Program { return s.effects }

// Summarize returns the effects of a stream function, or false if no cell made it.
// Session variables must hold still meanwhile.
func (s *Session) Summarize(fn host.Func) (host.Effects, bool) {
	var callable effects.Callable
	callable.Function, callable.Captured = s.OpenFunc(machine.GetFuncValue(fn))
	if callable.Function == nil {
		return host.Effects{}, false
	}
	if fn.Method != "" {
		callable.Receiver = fn.Value
	}
	return s.effects.Summarize(callable, s), true
}

// OpenFunc implements [effects.Session].
func (s *Session) OpenFunc(fn unsafe.Pointer) (*effects.Function, []reflect.Value) {
	code, env := machine.Open(fn)
	f := functionOf(code)
	if f == nil {
		return nil, nil
	}
	var captured []reflect.Value
	for _, v := range f.captured(env) {
		captured = append(captured, v.Value)
	}
	return f.effects, captured
}

// DeclaredType implements [effects.Session].
func (s *Session) DeclaredType(t reflect.Type) (types.Type, bool) {
	_, declared, ok := s.types.Number(t)
	return declared, ok
}
