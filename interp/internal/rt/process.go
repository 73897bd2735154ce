package rt

import (
	"context"
	"os"
	"os/exec"

	"github.com/runnel-go/runnel/interp/internal/process"
)

// processReplacements make an interrupt, a cancel or the session's end stop the processes that user code starts.
var processReplacements = map[string]any{
	"(*os/exec.Cmd).Start":          func(cmd *exec.Cmd) error { return process.Start(getStartContext(), cmd) },
	"(*os/exec.Cmd).Run":            func(cmd *exec.Cmd) error { return process.Run(CurrentScope().ctx, cmd) },
	"(*os/exec.Cmd).Output":         func(cmd *exec.Cmd) ([]byte, error) { return process.Output(CurrentScope().ctx, cmd) },
	"(*os/exec.Cmd).CombinedOutput": func(cmd *exec.Cmd) ([]byte, error) { return process.CombinedOutput(CurrentScope().ctx, cmd) },
	"(*os/exec.Cmd).Wait": func(cmd *exec.Cmd) (err error) {
		process.Wait(CurrentScope().ctx, cmd.Process, func() { err = cmd.Wait() })
		return err
	},
	"os.StartProcess": func(name string, argv []string, attr *os.ProcAttr) (*os.Process, error) {
		return process.StartProcess(getStartContext(), name, argv, attr)
	},
	"(*os.Process).Wait": func(p *os.Process) (state *os.ProcessState, err error) {
		process.Wait(CurrentScope().ctx, p, func() { state, err = p.Wait() })
		return state, err
	},
}

// getStartContext returns the context of a process that is not waited for yet. That of
// a job never ends, since a rich function's Close may still have to flush the process.
func getStartContext() context.Context {
	scope := CurrentScope()
	if scope.subtask != nil {
		return context.Background()
	}
	return scope.ctx
}
