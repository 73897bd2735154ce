// Package capture puts pipes in place of os.Stdout, os.Stderr and os.Stdin, so
// that code which uses those files directly still talks to the front end.
package capture

import (
	"io"
	"os"
)

// Output stands in for os.Stdout and os.Stderr.
type Output struct {
	stdout, stderr *outPipe
	restore        func()
}

// StartOutput replaces the two files until Close. What is written to the new
// ones is passed on to stdout and stderr. If stderr is nil the two share a
// pipe, which is the only way to keep the order between them.
func StartOutput(stdout, stderr io.Writer) (*Output, error) {
	outPipe, err := newOutPipe(stdout)
	errPipe := outPipe
	if err == nil && stderr != nil {
		errPipe, err = newOutPipe(stderr)
	}
	if err != nil {
		return nil, err
	}
	oldOut, oldErr := os.Stdout, os.Stderr
	os.Stdout, os.Stderr = outPipe.w, errPipe.w
	return &Output{stdout: outPipe, stderr: errPipe, restore: func() { os.Stdout, os.Stderr = oldOut, oldErr }}, nil
}

// Flush passes on everything that has been written to the files so far.
func (o *Output) Flush() {
	o.stdout.flush()
	if o.stderr != o.stdout {
		o.stderr.flush()
	}
}

// Close puts the original files back.
func (o *Output) Close() {
	o.restore()
	o.Flush()
	closeAll(o.stdout.w, o.stdout.r, o.stderr.w, o.stderr.r)
}

func closeAll(files ...*os.File) {
	for _, file := range files {
		_ = file.Close() // a cell may have closed it already
	}
}
