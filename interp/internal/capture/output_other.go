//go:build !unix

package capture

import "io"

func (p *outPipe) pump() { _, _ = io.CopyBuffer(p.dest, p.r, p.buf) }

// flush does nothing where a pipe cannot be read without waiting: output
// arrives a moment later instead.
func (p *outPipe) flush() {}
