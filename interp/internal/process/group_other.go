//go:build !unix

package process

import (
	"os"
	"syscall"
)

// A group is only its leader where there are no process groups.
type group struct {
	leader       *os.Process
	stopWatching func() bool
}

func newGroupAttr() *syscall.SysProcAttr { return nil }

func (*group) startWatchdog() error { return nil }
func (*group) releaseIfEmpty() bool { return true }

func (g *group) terminate() {
	_ = g.leader.Kill() // it may have ended
}
