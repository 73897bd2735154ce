package lower

import (
	"go/types"
	"strings"

	"github.com/runnel-go/runnel/engine/host"
	"github.com/runnel-go/runnel/interp/internal/std"
)

func receiverName(fn *types.Func) string {
	if fn.Signature().Recv() == nil {
		return ""
	}
	if named := std.Receiver(fn); named != nil {
		return named.Obj().Name()
	}
	return "interface"
}

// isForSubtask reports whether fn is one of the context's methods that change a subtask's output or state.
func isForSubtask(fn *types.Func) bool {
	name := fn.Name()
	return fn.Pkg() != nil && strings.HasPrefix(fn.Pkg().Path(), host.EnginePath) && (name == "Output" || name == "ClearState" || strings.HasSuffix(name, "Timer"))
}
