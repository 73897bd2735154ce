package interp

import "github.com/runnel-go/runnel/engine/host"

// A pendingSink is a sink that no job had taken when the session last looked.
type pendingSink struct {
	host.Sink
	cell *recordedCell // nil if no cell was being evaluated
}

func (s *Session) addPendingSink(sink host.Sink, cell *recordedCell) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pendingSinks = append(s.pendingSinks, pendingSink{sink, cell})
}

// takeSinks forgets the sinks that are no longer pending, and returns the cells that added them.
func (s *Session) takeSinks() (cells []*recordedCell) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var remaining []pendingSink
	for _, sink := range s.pendingSinks {
		if sink.IsPending() {
			remaining = append(remaining, sink)
		} else if sink.cell != nil {
			cells = append(cells, sink.cell)
		}
	}
	s.pendingSinks = remaining
	return cells
}

func markFailed(cells []*recordedCell) {
	for _, cell := range cells {
		cell.hasFailedJob.Store(true)
	}
}

// ListUnexecutedSinks returns the labels of the sinks that no call of Execute has run.
func (s *Session) ListUnexecutedSinks() (labels []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, sink := range s.pendingSinks {
		if sink.IsPending() {
			labels = append(labels, sink.Label)
		}
	}
	return labels
}
