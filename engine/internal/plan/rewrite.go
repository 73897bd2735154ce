package plan

import (
	"slices"
	"strconv"
)

// Rewrite returns the edges of a copy of the plan that leads to the given ones.
// It lets change alter the copy of each node, inputs first.
func Rewrite(edges []Input, change func(original, copied *Node)) []Input {
	copies := map[*Node]*Node{}
	redirect := func(edges []Input) []Input {
		edges = slices.Clone(edges)
		for i := range edges {
			edges[i].From = copies[edges[i].From]
		}
		return edges
	}
	for _, n := range Upstream(edges) {
		copied := *n
		copied.Inputs, copies[n] = redirect(n.Inputs), &copied
		change(n, &copied)
	}
	return redirect(edges)
}

// Upstream returns the nodes that lead to the given edges, inputs first.
func Upstream(edges []Input) []*Node {
	nodes := Sorted(&Node{Inputs: edges})
	return nodes[:len(nodes)-1]
}

// Call spells the call that made the node: Sum(Count) "totals".
func (n *Node) Call() string {
	text := n.Op
	if n.Detail != "" {
		text += "(" + n.Detail + ")"
	}
	if n.Name != "" {
		text += " " + strconv.Quote(n.Name)
	}
	return text
}
