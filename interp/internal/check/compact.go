package check

import (
	"go/ast"
	"go/types"
	"slices"

	"github.com/runnel-go/runnel/interp/internal/std"
)

// A compactInfo is the type information of a cell without its syntax. Parsing is
// deterministic, so the preorder index of a node identifies it in a new parse.
type compactInfo struct {
	values     []types.TypeAndValue // each distinct one once
	types      []indexed[int32]     // into values
	defs, uses []indexed[types.Object]
	implicits  []indexed[types.Object]
	selections []indexed[*types.Selection]
	instances  []indexed[types.Instance]
	initOrder  []indexed[[]*types.Var] // by the node of the value
}

type indexed[T any] struct {
	node  int32
	value T
}

// compactMap returns the entries of m whose keys are among nodes.
func compactMap[K interface {
	comparable
	ast.Node
}, V any](m map[K]V, nodes []ast.Node) (entries []indexed[V]) {
	for i, node := range nodes {
		key, isKey := node.(K)
		value, found := m[key]
		if isKey && found {
			entries = append(entries, indexed[V]{int32(i), value})
		}
	}
	return slices.Clone(entries) // without spare capacity
}

func restoreMap[K interface {
	comparable
	ast.Node
}, V any](m map[K]V, entries []indexed[V], nodes []ast.Node) {
	for _, entry := range entries {
		m[nodes[entry.node].(K)] = entry.value
	}
}

func newCompactInfo(info *types.Info, root ast.Node) *compactInfo {
	nodes := slices.Collect(ast.Preorder(root))
	c := &compactInfo{
		defs: compactMap(info.Defs, nodes), uses: compactMap(info.Uses, nodes), implicits: compactMap(info.Implicits, nodes),
		selections: compactMap(info.Selections, nodes), instances: compactMap(info.Instances, nodes),
	}
	valueIndexes := map[types.TypeAndValue]int32{}
	for _, entry := range compactMap(info.Types, nodes) {
		index, known := valueIndexes[entry.value]
		if !known {
			index = int32(len(c.values))
			valueIndexes[entry.value], c.values = index, append(c.values, entry.value)
		}
		c.types = append(c.types, indexed[int32]{entry.node, index})
	}
	c.values, c.types = slices.Clone(c.values), slices.Clone(c.types)

	positions := map[ast.Expr]int{}
	for i, initializer := range info.InitOrder {
		positions[initializer.Rhs] = i
	}
	initializers := compactMap(positions, nodes)
	slices.SortFunc(initializers, func(a, b indexed[int]) int { return a.value - b.value })
	for _, entry := range initializers {
		c.initOrder = append(c.initOrder, indexed[[]*types.Var]{entry.node, info.InitOrder[entry.value].Lhs})
	}
	return c
}

// restore returns the information for root, a tree like the one that c was made from. It has no scopes.
func (c *compactInfo) restore(root ast.Node) *types.Info {
	info, nodes := std.NewInfo(), slices.Collect(ast.Preorder(root))
	restoreMap(info.Defs, c.defs, nodes)
	restoreMap(info.Uses, c.uses, nodes)
	restoreMap(info.Implicits, c.implicits, nodes)
	restoreMap(info.Selections, c.selections, nodes)
	restoreMap(info.Instances, c.instances, nodes)
	for _, entry := range c.types {
		info.Types[nodes[entry.node].(ast.Expr)] = c.values[entry.value]
	}
	for _, entry := range c.initOrder {
		info.InitOrder = append(info.InitOrder, &types.Initializer{Lhs: entry.value, Rhs: nodes[entry.node].(ast.Expr)})
	}
	return info
}

// Compact frees the syntax and the type maps of the committed cells. File, Info,
// Statements, Last and Body of such a cell are nil until [Cell.Restore].
func (s *Session) Compact() {
	for _, c := range s.withSyntax {
		if c.compact == nil {
			c.compact = newCompactInfo(c.Info, c.File)
		}
		c.File, c.Info, c.Statements, c.Last, c.body = nil, nil, nil, nil, nil
		c.imports, c.undo, c.flows = nil, nil, nil
	}
	s.withSyntax = nil
}

// Restore undoes [Session.Compact] for one cell. The syntax nodes are new; their
// positions, objects and types are the same as before.
func (c *Cell) Restore() {
	if c.File != nil {
		return
	}
	c.parseSource(func() bool { return c.variablesInBody })
	c.plantHooks().remove()
	c.Info = c.compact.restore(c.File)
	c.session.withSyntax = append(c.session.withSyntax, c)
}
