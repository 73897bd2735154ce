//go:build unix

package process

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
)

// watchdogScript terminates its own process group once its input is closed, which
// the system does when this process exits, even if it is killed.
const watchdogScript = `trap '' TERM HUP; read _; kill -TERM 0; kill -CONT 0; sleep 1; kill -KILL 0`

// A group is a process and its descendants. Its watchdog is a member too, so the
// group's ID cannot be reused while it is watched.
type group struct {
	leader       *os.Process
	stopWatching func() bool

	mu       sync.Mutex
	watchdog *exec.Cmd // nil if the leader has no group of its own
	trigger  io.Closer
}

// watched keeps triggers from being closed by the garbage collector.
var watched sync.Map

func newGroupAttr() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

func (g *group) startWatchdog() error {
	watchdog := exec.Command("/bin/sh", "-c", watchdogScript)
	watchdog.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: g.leader.Pid}
	trigger, err := watchdog.StdinPipe()
	if err == nil {
		err = watchdog.Start()
	}
	if errors.Is(err, syscall.EPERM) { // the group has no member left
		return nil
	}
	if err != nil {
		return fmt.Errorf("start the watchdog that ends process %d with the session: %w", g.leader.Pid, err)
	}
	g.watchdog, g.trigger = watchdog, trigger
	watched.Store(g, nil)
	return nil
}

func (g *group) terminate() {
	g.mu.Lock()
	defer g.mu.Unlock()
	watchdog := g.watchdog
	if watchdog == nil {
		_ = g.leader.Kill() // it may have ended
		return
	}
	g.watchdog = nil
	watched.Delete(g)
	_ = g.trigger.Close()               // a pipe with nothing to flush
	go func() { _ = watchdog.Wait() }() // it ends by killing itself
}

// releaseIfEmpty is called once the leader has been waited for. It reports false if descendants are still running.
func (g *group) releaseIfEmpty() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.watchdog == nil {
		return true
	}
	_ = g.watchdog.Process.Kill() // it may have been killed with the group
	_ = g.watchdog.Wait()
	g.watchdog = nil
	watched.Delete(g)
	return syscall.Kill(-g.leader.Pid, 0) != nil || g.startWatchdog() != nil
}
