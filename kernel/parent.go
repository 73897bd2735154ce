package kernel

import (
	"context"
	"errors"
	"os"
	"runtime"
	"strconv"
	"syscall"
	"time"
)

const parentCheckInterval = 500 * time.Millisecond

// watchParent returns a channel that is closed when the process that started
// this one is gone, or Jupyter is, if there is a wrapper between the two.
func watchParent(ctx context.Context) <-chan struct{} {
	gone, parent := make(chan struct{}), os.Getppid()
	jupyter, _ := strconv.Atoi(os.Getenv("JPY_PARENT_PID"))
	go func() {
		if runtime.GOOS == "windows" { // where a process keeps its parent's id, and can wait for any other
			if process, err := os.FindProcess(parent); err == nil {
				if _, err := process.Wait(); err == nil {
					close(gone)
				}
			}
			return
		}
		for os.Getppid() == parent && (jupyter <= 0 || exists(jupyter)) {
			select {
			case <-time.After(parentCheckInterval):
			case <-ctx.Done():
				return
			}
		}
		close(gone)
	}()
	return gone
}

func exists(pid int) bool {
	process, err := os.FindProcess(pid)
	if err != nil {
		return false
	}
	defer func() { _ = process.Release() }()
	return !errors.Is(process.Signal(syscall.Signal(0)), os.ErrProcessDone)
}
