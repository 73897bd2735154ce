//go:build !unix

package terminal

import "os"

// These systems have neither signal. A new size is noticed at the next draw.

func notifyResize(chan<- os.Signal) {}

func (d *device) suspend() {}
