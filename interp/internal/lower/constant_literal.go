package lower

import (
	"cmp"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"
)

// SSA builds a composite literal with several instructions for each field, which
// is too much code for pasted data. This file finds the constant elements of
// large literals, and literal_data.go turns them into data.

const (
	// minFoldedInstructions is the size from which a literal is folded. Below it, compiled code may keep it on the stack.
	minFoldedInstructions = 512
	// maxBytesPerElement keeps a sparse array, such as [1 << 30]byte{0: 1}, from being stored twice.
	maxBytesPerElement = 4096
)

// A literalFolder folds the literals of one basic block.
type literalFolder struct {
	*emitter
	indexes map[ssa.Instruction]int // in the block
}

// foldLiterals adds to skipped the instructions of b that need no code. For each
// allocation that they would have filled, it returns the function that does so instead.
func (e *emitter) foldLiterals(b *ssa.BasicBlock, skipped map[ssa.Instruction]bool) map[ssa.Instruction]fillFunc {
	if len(b.Instrs) < minFoldedInstructions {
		return nil
	}
	f, fills := literalFolder{e, map[ssa.Instruction]int{}}, map[ssa.Instruction]fillFunc{}
	for i, instr := range b.Instrs {
		f.indexes[instr] = i
	}
	for _, instr := range b.Instrs {
		container, ok := instr.(ssa.Value)
		alloc, _ := instr.(*ssa.Alloc)
		if !ok || skipped[instr] || e.inFrame[alloc] || !f.isContainer(container) {
			continue
		}
		elements, folded := f.findConstantElements(container)
		if len(folded) < minFoldedInstructions {
			continue
		}
		fills[instr] = f.newFill(container, elements)
		for _, instr := range folded {
			skipped[instr] = true
			delete(fills, instr) // an argument is built before the list that holds it
		}
	}
	return fills
}

// isContainer reports whether v allocates a map or the memory of a literal.
func (f literalFolder) isContainer(v ssa.Value) bool {
	switch v := v.(type) {
	case *ssa.Alloc:
		return literal(v) != nil && f.layout(pointee(v.Type())).Size() <= maxBytesPerElement*uintptr(len(*v.Referrers()))
	case *ssa.MakeMap:
		_, isConstant := v.Reserve.(*ssa.Const)
		return isConstant
	}
	return false
}

// A literalElement is the initialization of one field, array element or map entry.
type literalElement struct {
	key, value   ssa.Value // the key is the address, except in a map
	instructions []ssa.Instruction
}

// listElements returns what is stored in container before anything can read it, in order. No address is stored twice.
func (f literalFolder) listElements(container ssa.Value) []literalElement {
	users := slices.DeleteFunc(slices.Clone(*container.Referrers()), func(user ssa.Instruction) bool { return !f.isInBlock(user) })
	slices.SortFunc(users, func(a, b ssa.Instruction) int { return cmp.Compare(f.indexes[a], f.indexes[b]) })
	var elements []literalElement
	stored, end := map[int64]bool{}, len(f.indexes)
	for _, user := range users {
		if update, ok := user.(*ssa.MapUpdate); ok && update.Map == container && update.Key != container && update.Value != container {
			elements = append(elements, literalElement{update.Key, update.Value, []ssa.Instruction{update}})
			continue
		}
		store, index := f.findOnlyStore(user)
		if store == nil || stored[index] {
			end = f.indexes[user]
			break
		}
		stored[index] = true
		elements = append(elements, literalElement{store.Addr, store.Val, []ssa.Instruction{store, user}})
	}
	return slices.DeleteFunc(elements, func(element literalElement) bool { return f.indexes[element.instructions[0]] > end })
}

func (f literalFolder) isInBlock(instr ssa.Instruction) bool {
	_, ok := f.indexes[instr]
	return ok
}

// findOnlyStore returns the store that is the only use of address, and the constant index of its field or element.
func (f literalFolder) findOnlyStore(address ssa.Instruction) (*ssa.Store, int64) {
	var index int64
	switch address := address.(type) {
	case *ssa.FieldAddr:
		index = int64(address.Field)
	case *ssa.IndexAddr:
		constant, ok := address.Index.(*ssa.Const)
		if !ok || uint64(constant.Int64()) >= uint64(pointee(address.X.Type()).Underlying().(*types.Array).Len()) {
			return nil, 0
		}
		index = constant.Int64()
	default:
		return nil, 0
	}
	value := address.(ssa.Value)
	users := *value.Referrers()
	if len(users) != 1 || !f.isInBlock(users[0]) || inBlankField(value) {
		return nil, 0
	}
	store, ok := users[0].(*ssa.Store)
	if !ok || store.Addr != value {
		return nil, 0
	}
	return store, index
}

// findConstantElements returns the elements of container that can be set as it is allocated, and their instructions.
func (f literalFolder) findConstantElements(container ssa.Value) (elements []literalElement, folded []ssa.Instruction) {
	_, isMap := container.(*ssa.MakeMap)
	for _, element := range f.listElements(container) {
		count := len(folded)
		if f.collectElement(element, &folded) {
			elements = append(elements, element)
			continue
		}
		folded = folded[:count]
		if isMap {
			break // a later entry may have the same key
		}
	}
	return elements, folded
}

func (f literalFolder) collectElement(element literalElement, folded *[]ssa.Instruction) bool {
	*folded = append(*folded, element.instructions...)
	_, isMap := element.instructions[0].(*ssa.MapUpdate)
	return (!isMap || f.collectConstant(element.key, folded)) && f.collectConstant(element.value, folded)
}

// collectConstant reports whether v is made only of constants and has a single use. It adds v's instructions to folded.
func (f literalFolder) collectConstant(v ssa.Value, folded *[]ssa.Instruction) bool {
	if constant, ok := v.(*ssa.Const); ok {
		return constant.Value == nil || f.layout(v.Type()) != pointerType
	}
	instr, ok := v.(ssa.Instruction)
	if !ok || !f.isInBlock(instr) {
		return false
	}
	*folded = append(*folded, instr)
	otherUses := len(*v.Referrers()) - 1
	if f.isContainer(v) {
		elements := f.listElements(v)
		return len(elements) == otherUses &&
			!slices.ContainsFunc(elements, func(element literalElement) bool { return !f.collectElement(element, folded) })
	}
	switch v := v.(type) {
	case *ssa.UnOp:
		_, isLiteral := v.X.(*ssa.Alloc)
		return otherUses == 0 && v.Op == token.MUL && isLiteral && f.collectConstant(v.X, folded)
	case *ssa.Slice:
		_, isLiteral := v.X.(*ssa.Alloc)
		return otherUses == 0 && v.Low == nil && v.High == nil && v.Max == nil && isLiteral && f.collectConstant(v.X, folded)
	case *ssa.MakeInterface:
		return otherUses == 0 && f.collectConstant(v.X, folded)
	case *ssa.ChangeType:
		return otherUses == 0 && f.collectConstant(v.X, folded)
	}
	return false
}
