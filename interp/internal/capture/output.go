package capture

import (
	"io"
	"os"
	"sync"
)

// pipeSize is the most that a pipe holds, so one read of this size empties it.
const pipeSize = 64 << 10

// An outPipe passes what is written to w on to dest.
type outPipe struct {
	r, w *os.File
	dest io.Writer

	mu  sync.Mutex // held from a read until its bytes are passed on, which keeps them in order
	buf []byte
}

func newOutPipe(dest io.Writer) (*outPipe, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	p := &outPipe{r: r, w: w, dest: dest, buf: make([]byte, pipeSize)}
	go p.pump()
	return p, nil
}
