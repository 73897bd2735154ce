// Package process ties the processes that cells start, and their descendants, to this one.
package process

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"sync"
	"syscall"
)

// groups holds the *group of each *os.Process that has not been waited for.
var groups sync.Map

// Start is cmd.Start for a process that is terminated when ctx ends or this process exits.
func Start(ctx context.Context, cmd *exec.Cmd) error {
	stdin, _ := cmd.Stdin.(*os.File)
	isLeader := requestGroup(&cmd.SysProcAttr, stdin)
	if err := cmd.Start(); err != nil {
		return err
	}
	return track(ctx, cmd.Process, isLeader)
}

// StartProcess is [Start] for os.StartProcess.
func StartProcess(ctx context.Context, name string, argv []string, attr *os.ProcAttr) (*os.Process, error) {
	var ownAttr os.ProcAttr
	var stdin *os.File
	if attr != nil {
		ownAttr = *attr
	}
	if len(ownAttr.Files) > 0 {
		stdin = ownAttr.Files[0]
	}
	isLeader := requestGroup(&ownAttr.Sys, stdin)
	p, err := os.StartProcess(name, argv, &ownAttr)
	if err != nil {
		return nil, err
	}
	return p, track(ctx, p, isLeader)
}

// requestGroup leaves alone a process with attributes of the user's, and one that
// reads the terminal, which only the foreground process group may do.
func requestGroup(attr **syscall.SysProcAttr, stdin *os.File) bool {
	if *attr != nil || stdin != nil && isTerminal(stdin) {
		return false
	}
	*attr = newGroupAttr()
	return *attr != nil
}

func track(ctx context.Context, p *os.Process, isLeader bool) error {
	g := &group{leader: p}
	if isLeader {
		if err := g.startWatchdog(); err != nil {
			g.terminate()
			_, _ = p.Wait() // it has been killed
			return err
		}
	}
	g.stopWatching = context.AfterFunc(ctx, g.terminate)
	groups.Store(p, g)
	return nil
}

// Wait runs wait, which waits for p, and terminates p's group if ctx ends first.
func Wait(ctx context.Context, p *os.Process, wait func()) {
	tracked, ok := groups.Load(p)
	if !ok {
		wait()
		return
	}
	g := tracked.(*group)
	stop := context.AfterFunc(ctx, g.terminate)
	wait()
	stop()
	if groups.CompareAndDelete(p, g) && g.releaseIfEmpty() {
		g.stopWatching()
	}
}

// Run is cmd.Run with [Start] and [Wait].
func Run(ctx context.Context, cmd *exec.Cmd) (err error) {
	if err := Start(ctx, cmd); err != nil {
		return err
	}
	Wait(ctx, cmd.Process, func() { err = cmd.Wait() })
	return err
}

// Output is cmd.Output with [Run].
func Output(ctx context.Context, cmd *exec.Cmd) ([]byte, error) {
	if cmd.Stdout != nil {
		return cmd.Output() // for its error
	}
	var stdout, stderr bytes.Buffer
	cmd.Stdout = &stdout
	if cmd.Stderr == nil {
		cmd.Stderr = &stderr
	}
	err := Run(ctx, cmd)
	if exitErr, ok := errors.AsType[*exec.ExitError](err); ok {
		exitErr.Stderr = stderr.Bytes()
	}
	return stdout.Bytes(), err
}

// CombinedOutput is cmd.CombinedOutput with [Run].
func CombinedOutput(ctx context.Context, cmd *exec.Cmd) ([]byte, error) {
	if cmd.Stdout != nil || cmd.Stderr != nil {
		return cmd.CombinedOutput() // for its error
	}
	var output bytes.Buffer
	cmd.Stdout, cmd.Stderr = &output, &output
	err := Run(ctx, cmd)
	return output.Bytes(), err
}

func isTerminal(file *os.File) bool {
	info, err := file.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice != 0 && file.Name() != os.DevNull
}
