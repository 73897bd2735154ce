package engine

import "github.com/runnel-go/runnel/engine/internal/plan"

// GetSinkNodes returns the plan of the sinks that have been added.
func (e *Environment) GetSinkNodes() (nodes []*plan.Node) {
	for _, sink := range e.sinks {
		nodes = append(nodes, sink.node)
	}
	return nodes
}
