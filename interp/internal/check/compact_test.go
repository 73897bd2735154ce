package check

import (
	"go/ast"
	"go/types"
	"math"
	"slices"
	"testing"

	"github.com/runnel-go/runnel/interp/internal/source"
)

// A nodeInfo is all that export reads about one node.
type nodeInfo struct {
	start, end         int
	value              types.TypeAndValue
	def, use, implicit types.Object
	selection          *types.Selection
	instance           types.Instance
	initIndex          int
	isLast             bool
}

func listNodeInfo(c *Cell) (nodes []nodeInfo) {
	roots := []ast.Node{c.File}
	for _, stmt := range c.Statements {
		roots = append(roots, stmt)
	}
	for _, root := range roots {
		for node := range ast.Preorder(root) {
			expr, _ := node.(ast.Expr)
			id, _ := node.(*ast.Ident)
			selector, _ := node.(*ast.SelectorExpr)
			initIndex := slices.IndexFunc(c.Info.InitOrder, func(i *types.Initializer) bool { return i.Rhs == expr })
			nodes = append(nodes, nodeInfo{int(node.Pos()), int(node.End()), c.Info.Types[expr], c.Info.Defs[id], c.Info.Uses[id],
				c.Info.Implicits[node], c.Info.Selections[selector], c.Info.Instances[id], initIndex, expr == c.Last})
		}
	}
	return nodes
}

func TestRestoreUndoesCompact(t *testing.T) {
	s, expected := NewSession(), map[*Cell][]nodeInfo{}
	for _, text := range []string{
		"var a, b = c + 1, 2.5\nvar c = 3",
		"var a = a + 1", // runs as a statement only because a is declared by then
		"// T is a type.\ntype T[E any] struct{ e E }\nfunc (t T[E]) Get() E { return t.e }",
		"import \"strings\"\nx := T[int]{1}.Get()\nswitch v := any(x).(type) { case int: _ = v }\nx\nstrings.ToUpper(\"a\" + \"b\")",
		"var later = 1",
		"later := 2\nlater + 1",
	} {
		cell, err := s.Check(&source.Cell{Name: "cell", Text: text})
		if err != nil {
			t.Fatal(err)
		}
		expected[cell] = listNodeInfo(cell)
		cell.Commit(math.MaxInt)
	}
	for range 2 {
		s.Compact()
		for _, cell := range s.Cells() {
			if cell.File != nil || cell.Info != nil {
				t.Errorf("%q: expected no syntax after Compact", cell.Source().Text)
			}
			cell.Restore()
			if !slices.Equal(listNodeInfo(cell), expected[cell]) {
				t.Errorf("%q: the restored information differs", cell.Source().Text)
			}
		}
	}
}
