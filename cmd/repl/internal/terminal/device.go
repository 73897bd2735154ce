package terminal

import (
	"os"

	"github.com/chzyer/readline"
)

const (
	announcePastes = "\x1b[?2004h"
	resetModes     = "\x1b[?2004l\x1b[?25h"
)

// A device is the terminal itself, whatever becomes of os.Stdin and os.Stdout.
type device struct {
	in, out *os.File
	cooked  *readline.State
}

// take switches to raw input.
func (d *device) take() error {
	cooked, err := readline.MakeRaw(int(d.in.Fd()))
	if err != nil {
		return err
	}
	if d.cooked == nil {
		d.cooked = cooked
	}
	_, err = d.out.WriteString(announcePastes)
	return err
}

// release leaves the terminal as it was found, unless it is gone.
func (d *device) release() {
	_, _ = d.out.WriteString(resetModes)
	_ = readline.Restore(int(d.in.Fd()), d.cooked)
}

func (d *device) size() (width, height int) {
	width, height, err := readline.GetSize(int(d.out.Fd()))
	if err != nil || width <= 0 || height <= 0 {
		return 80, 24
	}
	return width, height
}
