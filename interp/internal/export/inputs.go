package export

import "slices"

// findInput returns a step that reads an environment variable or a file, and on which
// one of steps depends, or nil. What such steps write may hold a secret in any form, so
// it is never exported as a value.
func (h *history) findInput(steps []*step) *step {
	if !slices.ContainsFunc(h.steps, func(s *step) bool { return s.does.input != "" }) {
		return nil
	}
	seen := map[*step]bool{}
	for pending := slices.Clone(steps); len(pending) > 0; pending = pending[1:] {
		s := pending[0]
		if seen[s] {
			continue
		}
		seen[s] = true
		if s.does.input != "" {
			return s
		}
		end := s.index
		if s.does.startsGoroutine || s.does.startsAsyncJob() { // it goes on reading while later steps run
			end = len(h.steps)
		}
		pending = append(pending, s.sinks...)
		for _, v := range s.does.sorted() {
			if !s.does.vars[v].onlyReplaces() && !isEnvironment(v.Type()) {
				pending = append(pending, h.writers(v, end, does)...)
			}
		}
	}
	return nil
}
