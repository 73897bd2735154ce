package job

import (
	"slices"

	"github.com/runnel-go/runnel/engine/internal/column"
	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/operator"
	"github.com/runnel-go/runnel/engine/internal/sink"
	"github.com/runnel-go/runnel/engine/internal/window"
)

// planCopies tells each subtask whether its input and output may be written,
// from the sinks back to the sources. All functions must be bound.
func (b *builder) planCopies() {
	for _, n := range slices.Backward(b.Nodes) {
		for _, st := range b.stages[n] {
			isOutputMutable := st.main.planCopies() && n.Elem != nil && column.TypeOf(n.Elem).Shares
			isInputMutable := st.sub.WritesRecords() || mayMutateInput(st, isOutputMutable)
			for i, side := range st.sides {
				_, forwardsInput := n.Sides[st.sub.Sides[i].Name] // ctx.Output copies its value
				isSideMutable := side.planCopies()
				isInputMutable = isInputMutable || forwardsInput && isSideMutable
			}
			st.sub.SetMutability(isInputMutable, isOutputMutable)
		}
	}
}

// mayMutateInput reports whether the operator of st, apart from its functions,
// lets its input records be written or kept.
func mayMutateInput(st *stage, isOutputMutable bool) bool {
	switch spec := st.node.Spec.(type) {
	case operator.Print, operator.Sink, sink.File, sink.Socket:
		return false
	case operator.Filter, operator.Watermarks, operator.Replay, operator.Sort, operator.Reduce:
		return isOutputMutable
	case operator.Map, operator.Process, operator.IntervalJoin:
		return isOutputMutable && st.sub.ReturnsRecords()
	case window.Spec:
		return isOutputMutable && (spec.Function.Reduce != nil || st.sub.ReturnsRecords())
	}
	return true
}

// isMutable reports whether the records that are pushed to l may be written or kept.
func isMutable(l link) bool {
	switch l := l.(type) {
	case *channel:
		return l.stage.sub.IsInputMutable()
	case *keying:
		return l.selector.sub.WritesRecords() || isMutable(l.link)
	case *exchange:
		return l.custom != nil && l.custom.selector.sub.WritesRecords() || isMutable(l.pipes[0].to)
	}
	return true
}

// An outlet passes one output to all who read it.
type outlet struct {
	links     []link
	needsCopy []bool // by link
	copy      column.Column
}

// planCopies gives each mutable link a copy. If all are mutable, the last gets
// the original instead, and planCopies reports true.
func (o *outlet) planCopies() (isOriginalMutable bool) {
	o.needsCopy = make([]bool, len(o.links))
	for i, l := range o.links {
		o.needsCopy[i] = isMutable(l)
	}
	if len(o.links) == 0 || slices.Contains(o.needsCopy, false) {
		return false
	}
	o.needsCopy[len(o.links)-1] = false
	return true
}

func (o *outlet) push(b *flow.Batch) {
	for i, l := range o.links {
		if !o.needsCopy[i] || b.Len == 0 || !b.Values.Type.Shares {
			l.push(b)
			continue
		}
		o.copy.Type = b.Values.Type
		o.copy.Copy(0, b.Values, b.Len)
		o.copy.Unshare(0, b.Len)
		own := *b
		own.Values = o.copy
		l.push(&own)
	}
}
