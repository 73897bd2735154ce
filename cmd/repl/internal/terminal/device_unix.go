//go:build unix

package terminal

import (
	"os"
	"os/signal"
	"syscall"
	"time"
)

func notifyResize(c chan<- os.Signal) { signal.Notify(c, syscall.SIGWINCH) }

// suspend hands the terminal back to the shell until the process is resumed.
func (d *device) suspend() {
	resumed := make(chan os.Signal, 1)
	signal.Notify(resumed, syscall.SIGCONT)
	defer signal.Stop(resumed)
	d.release()
	if syscall.Kill(0, syscall.SIGTSTP) == nil {
		select {
		case <-resumed:
		case <-time.After(time.Second): // without a shell, the signal is ignored
		}
	}
	_ = d.take() // a lost terminal shows as the end of input
}
