package flow

import "github.com/runnel-go/runnel/engine/internal/udf"

// GetUserFunctions returns the user's functions that the subtask has bound, in that order.
func (s *Subtask) GetUserFunctions() (functions []*udf.Func) {
	for _, c := range s.callers {
		if c.fn.Value.IsValid() {
			functions = append(functions, c.fn)
		}
	}
	return functions
}
