package lower

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"
)

// The spec leaves open when a variable is read relative to the calls in its
// statement. SSA reads from left to right; the compiler makes the calls first.
// Programs depend on that, as in
//
//	return v, json.Unmarshal(data, &v)
//
// so reads are put off until something needs them or their statement ends.
type order struct {
	edges []token.Pos // where statements start and end, sorted
}

func newOrder(fn *ssa.Function) order {
	var o order
	visit := func(n ast.Node) bool {
		switch n.(type) {
		case *ast.FuncLit:
			return n == fn.Syntax()
		case ast.Stmt, *ast.ValueSpec:
			o.edges = append(o.edges, n.Pos(), n.End())
		}
		return true
	}
	if fn.Syntax() != nil {
		ast.Inspect(fn.Syntax(), visit)
	}
	slices.Sort(o.edges)
	return o
}

func (o order) of(b *ssa.BasicBlock) []ssa.Instruction {
	if o.edges == nil {
		return b.Instrs
	}
	var s scheduler
	statement := -1
	for _, instr := range b.Instrs {
		if pos := instr.Pos(); pos.IsValid() {
			next, _ := slices.BinarySearch(o.edges, pos+1)
			if next != statement {
				s.flush()
				statement = next
			}
		}
		switch {
		case canWait(instr):
			s.delay(instr)
			continue
		case isEvaluatedInOrder(instr):
			s.scheduleDependencies(instr)
		default:
			s.flush()
		}
		s.scheduled = append(s.scheduled, instr)
	}
	return s.scheduled
}

// A scheduler orders the instructions of a block. It visits each delayed one
// once, since a statement with a large literal has hundreds of thousands.
type scheduler struct {
	scheduled []ssa.Instruction
	delayed   []ssa.Instruction       // since the last flush; nil once scheduled
	indexes   map[ssa.Instruction]int // in delayed
	stores    map[*ssa.Alloc][]int    // the indexes of the delayed stores into each literal, ascending
}

func (s *scheduler) delay(instr ssa.Instruction) {
	if s.indexes == nil {
		s.indexes, s.stores = map[ssa.Instruction]int{}, map[*ssa.Alloc][]int{}
	}
	if store, ok := instr.(*ssa.Store); ok {
		target := literal(store.Addr)
		s.stores[target] = append(s.stores[target], len(s.delayed))
	}
	s.indexes[instr] = len(s.delayed)
	s.delayed = append(s.delayed, instr)
}

// flush schedules every delayed instruction.
func (s *scheduler) flush() {
	for _, instr := range s.delayed {
		if instr != nil {
			s.scheduled = append(s.scheduled, instr)
		}
	}
	*s = scheduler{scheduled: s.scheduled}
}

// scheduleDependencies schedules the delayed instructions that must run before
// instr: its operands, the earlier stores into a literal among them, and so on.
func (s *scheduler) scheduleDependencies(instr ssa.Instruction) {
	var needed []int
	require := func(user ssa.Instruction, userIndex int) {
		for _, operand := range user.Operands(nil) {
			source, _ := (*operand).(ssa.Instruction)
			if index, ok := s.indexes[source]; ok {
				needed = append(needed, index)
				delete(s.indexes, source)
			}
			if alloc, ok := source.(*ssa.Alloc); ok && len(s.stores[alloc]) > 0 {
				count, _ := slices.BinarySearch(s.stores[alloc], userIndex)
				needed = append(needed, s.stores[alloc][:count]...)
				s.stores[alloc] = s.stores[alloc][count:]
			}
		}
	}
	require(instr, len(s.delayed))
	for i := 0; i < len(needed); i++ {
		require(s.delayed[needed[i]], needed[i])
	}
	slices.Sort(needed)
	for _, index := range needed {
		s.scheduled = append(s.scheduled, s.delayed[index])
		s.delayed[index] = nil
	}
}

func canWait(instr ssa.Instruction) bool {
	switch v := instr.(type) {
	case *ssa.UnOp:
		return v.Op != token.ARROW && len(*v.Referrers()) > 0 // a load that nothing uses checks for nil
	case *ssa.Store:
		return literal(v.Addr) != nil
	case *ssa.Slice:
		return literal(v.X) != nil
	case *ssa.Convert:
		_, toSlice := v.Type().Underlying().(*types.Slice)
		return !toSlice
	case *ssa.MakeInterface:
		return !copiesEarly(v)
	case *ssa.BinOp, *ssa.FieldAddr, *ssa.IndexAddr, *ssa.Field, *ssa.Index, *ssa.Lookup, *ssa.ChangeType, *ssa.ChangeInterface:
		return true
	}
	return false
}

// copiesEarly reports whether the compiler would box v through a temporary,
// which it does for a local variable of all but the commonest types.
func copiesEarly(v *ssa.MakeInterface) bool {
	switch t := v.X.Type().Underlying().(type) {
	case *types.Struct, *types.Array:
	case *types.Basic:
		if t.Info()&(types.IsBoolean|types.IsComplex) == 0 && t.Kind() != types.Int8 && t.Kind() != types.Uint8 {
			return false
		}
	default:
		return false
	}
	load, ok := v.X.(*ssa.UnOp)
	if !ok {
		return true
	}
	switch address := load.X.(type) {
	case *ssa.Alloc, *ssa.FreeVar:
		return true
	case *ssa.Global:
		return address.Object().(*types.Var).Kind() != types.PackageVar
	}
	return false
}

func isEvaluatedInOrder(instr ssa.Instruction) bool {
	switch instr.(type) {
	case *ssa.Call:
		return instr.Pos().IsValid()
	case *ssa.Phi, *ssa.Range, *ssa.Next, *ssa.Select:
		return false
	}
	_, isValue := instr.(ssa.Value)
	return isValue
}

// literal returns the temporary of a composite literal or argument list that
// address points into, or nil.
func literal(address ssa.Value) *ssa.Alloc {
	switch v := address.(type) {
	case *ssa.FieldAddr:
		return literal(v.X)
	case *ssa.IndexAddr:
		return literal(v.X)
	case *ssa.Alloc:
		if v.Comment == "complit" || v.Comment == "slicelit" || v.Comment == "varargs" {
			return v
		}
	}
	return nil
}
