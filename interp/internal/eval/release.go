package eval

import (
	"go/token"
	"go/types"
	"reflect"
	"time"

	"github.com/runnel-go/runnel/engine/host"
	"github.com/runnel-go/runnel/interp/internal/check"
	"github.com/runnel-go/runnel/interp/internal/lower"
)

// :export writes the variables that a pipeline was built from as literals, even
// shadowed ones, so the latest small values are kept for it. For any other it
// runs the statements that made it again, or refuses.
const (
	maxExportValueBytes = 1 << 20
	maxExportBytes      = 8 << 20
	maxExportValues     = 1024
)

// exportValues holds the values of shadowed variables, the oldest first.
type exportValues struct {
	values     []exportValue
	totalBytes int64
}

type exportValue struct {
	value reflect.Value
	bytes int64
}

func (x *exportValues) add(value reflect.Value, bytes int64) {
	x.values, x.totalBytes = append(x.values, exportValue{value, bytes}), x.totalBytes+bytes
	for x.totalBytes > maxExportBytes || len(x.values) > maxExportValues {
		x.totalBytes -= x.values[0].bytes
		x.values[0], x.values = exportValue{}, x.values[1:]
	}
}

// commit gives the session a cell's names, and frees what no later cell can use.
func (e *Evaluator) commit(cell *check.Cell, reached token.Pos) {
	e.monitor.NoteCellEnded()
	e.mu.Lock()
	e.running = nil
	cell.Commit(reached)
	e.checked.Compact()
	unreferenced := e.checked.TakeUnreferenced()
	e.mu.Unlock()

	var candidates []*types.Var
	for _, u := range unreferenced {
		if v, ok := u.Object.(*types.Var); ok && u.InPipeline && isData(v.Type(), map[types.Type]bool{}) {
			candidates = append(candidates, v)
		}
	}
	sizes := e.measureVariables(candidates)

	e.mu.Lock()
	defer e.mu.Unlock()
	for i, size := range sizes {
		value, ok := e.lowered.Value(candidates[i])
		if ok && !size.Exceeds(maxExportValueBytes) {
			e.exportValues.add(value, size.Bytes)
		}
	}
	for _, u := range unreferenced {
		e.lowered.Release(u.Object)
	}
	e.machine.EndCell()
}

// isData reports whether a value of t can be measured. A func, a channel or a
// stream hides what it keeps alive, and cannot be written as a literal anyway.
func isData(t types.Type, visited map[types.Type]bool) bool {
	if visited[t] {
		return true
	}
	visited[t] = true
	if named, ok := types.Unalias(t).(*types.Named); ok && named.Obj().Pkg() != nil && named.Obj().Pkg().Path() == host.EnginePath {
		return false
	}
	switch t := t.Underlying().(type) {
	case *types.Signature, *types.Chan:
		return false
	case *types.Map:
		return isData(t.Key(), visited) && isData(t.Elem(), visited)
	case interface{ Elem() types.Type }:
		return isData(t.Elem(), visited)
	case *types.Struct:
		for field := range t.Fields() {
			if !isData(field.Type(), visited) {
				return false
			}
		}
	}
	return true
}

// unwindTimeout bounds the wait for cancelled threads to run their deferred calls.
const unwindTimeout = time.Second

// Discard is Close for a process that goes on. It also frees the session's values
// and code, to which its jobs, methods and blocked goroutines may still refer.
func (e *Evaluator) Discard() {
	e.Close()
	unwound := waitUntil(unwindTimeout, func() bool { return !e.world.HasActiveThreads() })
	e.mu.Lock()
	defer e.mu.Unlock()
	if unwound {
		e.lowered.ClearVariables()
	}
	e.checked, e.exportValues = check.NewSession(), exportValues{}
	e.lowered = lower.NewSession(e.checked, e.machine)
}
