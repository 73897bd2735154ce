package capture

import (
	"context"
	"errors"
	"io"
	"os"
	"time"
)

// A running cell is checked for waiting on input often at first, and then less.
const (
	probeInterval    = 20 * time.Millisecond
	maxProbeInterval = 250 * time.Millisecond
)

// Input stands in for os.Stdin.
type Input struct{ r, w, original *os.File }

// StartInput replaces os.Stdin until Close.
func StartInput() (*Input, error) {
	in := &Input{original: os.Stdin}
	return in, in.open()
}

func (in *Input) open() error {
	r, w, err := os.Pipe()
	if err == nil {
		in.r, in.w, os.Stdin = r, w, r
	}
	return err
}

// Close puts the original file back.
func (in *Input) Close() {
	os.Stdin = in.original
	closeAll(in.w, in.r)
}

// Serve calls readLine whenever something waits to read os.Stdin, and gives it
// the line, until ctx ends or stop is called. If readLine fails, or serving ends
// during a read, that read fails, so an abandoned reader takes no later input.
// After io.EOF, the file stays at its end until stop replaces it.
func (in *Input) Serve(ctx context.Context, readLine func(context.Context) (string, error)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	exhausted := make(chan bool)
	go func() { exhausted <- in.serve(ctx, readLine) }()
	return func() {
		cancel()
		if <-exhausted {
			_ = in.open() // failing that, it stays at its end
		}
	}
}

func (in *Input) serve(ctx context.Context, readLine func(context.Context) (string, error)) (exhausted bool) {
	for wait := probeInterval; ; wait = min(wait*5/4, maxProbeInterval) {
		select {
		case <-ctx.Done():
		case <-time.After(wait):
		}
		served := in.probe()
		if !stuck(served) {
			if ctx.Err() != nil {
				return false
			}
			continue
		}
		line, err := "", ctx.Err()
		if wait = probeInterval / 4; err == nil {
			line, err = readLine(ctx)
		}
		switch {
		case err == nil:
			in.feed(ctx, line+"\n")
		case errors.Is(err, io.EOF) || !in.failRead(served):
			closeAll(in.w)
			return true
		}
		if ctx.Err() != nil {
			return false
		}
	}
}

// failRead makes the read in progress fail, and reports whether it could. It
// cannot once the file's descriptor has been taken, as for a subprocess.
func (in *Input) failRead(served <-chan struct{}) bool {
	return in.r.SetReadDeadline(time.Now()) == nil && !stuck(served) && in.r.SetReadDeadline(time.Time{}) == nil
}

// probe returns a channel that is closed once no read is in progress. Reads of
// a file take turns, so an empty read returns at once unless another is waiting.
func (in *Input) probe() <-chan struct{} {
	started, served, file := make(chan struct{}), make(chan struct{}), in.r
	go func() {
		close(started)
		_, _ = file.Read(nil)
		close(served)
	}()
	<-started
	return served
}

// stuck waits in several steps, so that one stall of the whole process is not
// taken for a reader.
func stuck(served <-chan struct{}) bool {
	for range 4 {
		select {
		case <-served:
			return false
		case <-time.After(probeInterval / 4):
		}
	}
	return true
}

func (in *Input) feed(ctx context.Context, text string) {
	w := in.w
	_ = w.SetWriteDeadline(time.Time{})
	defer context.AfterFunc(ctx, func() { _ = w.SetWriteDeadline(time.Now()) })()
	_, _ = io.WriteString(w, text) // fails only if nobody reads the rest
}
