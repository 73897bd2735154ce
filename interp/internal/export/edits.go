package export

import (
	"cmp"
	"go/ast"
	"go/token"
	"math"
	"slices"
	"strings"
)

// The program is made by editing the user's text, so that comments and layout survive.
type edits []edit

type edit struct {
	from, to token.Pos
	text     string
}

func (e *edits) replace(n ast.Node, text string)  { *e = append(*e, edit{n.Pos(), n.End(), text}) }
func (e *edits) insert(at token.Pos, text string) { *e = append(*e, edit{at, at, text}) }

// span orders the edits at one place: insertions, then the longest replacement.
func (e edit) span() token.Pos {
	if e.from == e.to {
		return math.MinInt
	}
	return e.from - e.to
}

// apply returns the edited part of text between two positions. Text starts at base.
// An edit inside one that replaces more is dropped.
func (e edits) apply(text string, base, from, to token.Pos) string {
	slices.SortStableFunc(e, func(a, b edit) int { return cmp.Or(cmp.Compare(a.from, b.from), cmp.Compare(a.span(), b.span())) })
	var out strings.Builder
	for _, change := range e {
		if change.from >= from {
			out.WriteString(text[from-base:change.from-base] + change.text)
			from = change.to
		}
	}
	return out.String() + text[from-base:to-base]
}
