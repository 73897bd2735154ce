//go:build unix

package capture

import (
	"errors"
	"syscall"
)

func (p *outPipe) pump() {
	conn, err := p.r.SyscallConn()
	for open := true; open && err == nil; {
		err = conn.Read(func(fd uintptr) bool {
			n, err := p.pass(fd)
			open = n != 0
			return !errors.Is(err, syscall.EAGAIN)
		})
	}
}

func (p *outPipe) flush() {
	if conn, err := p.r.SyscallConn(); err == nil {
		_ = conn.Control(func(fd uintptr) { _, _ = p.pass(fd) }) // an empty or closed pipe has nothing to pass on
	}
}

// pass moves what the pipe holds to dest, without waiting for more.
func (p *outPipe) pass(fd uintptr) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	n, err := syscall.Read(int(fd), p.buf)
	if n > 0 {
		_, _ = p.dest.Write(p.buf[:n]) // the writer has long since been told of success
	}
	return n, err
}
