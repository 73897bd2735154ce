package source

import (
	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/udf"
)

// GetUserFunctions returns the function that produces a source's records, if the user wrote one.
func GetUserFunctions(s flow.Source) []*udf.Func {
	switch s := s.(type) {
	case Rerun:
		return GetUserFunctions(s.Source)
	case Function:
		return []*udf.Func{s.Func}
	case Iterator:
		return []*udf.Func{{Value: s.Func}}
	}
	return nil
}

// LacksResume reports whether a source's function has no Resume method to continue from a checkpoint.
func LacksResume(fn *udf.Func) bool {
	return fn.Object == nil || !fn.Object.Value.MethodByName("Resume").IsValid()
}

// IsChannel reports whether a source receives from a channel of the user's.
func IsChannel(s flow.Source) bool {
	if rerun, ok := s.(Rerun); ok {
		s = rerun.Source
	}
	_, ok := s.(Channel)
	return ok
}
