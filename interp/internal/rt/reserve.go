package rt

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"strings"

	"github.com/runnel-go/runnel/engine/host"
)

// A Limiter enforces a memory limit.
type Limiter interface {
	// Reserve returns once the group may allocate so many bytes, or else reports
	// false, having failed the group.
	Reserve(group *Group, bytes int64) bool
}

// maxAllocation is the size beyond which the runtime panics rather than allocates.
const maxAllocation = 1 << 48

// Reserve precedes the allocation of count elements. It ends the thread if they
// would exceed the memory limit. It ignores sizes for which the allocation panics.
func Reserve(count, elementSize int) {
	bytes := float64(count) * float64(elementSize)
	if bytes >= host.LargeAllocation && bytes <= maxAllocation {
		Current().reserve(int64(bytes))
	}
}

// ReserveGrowth is [Reserve] for an append that makes a slice longer than its capacity.
func ReserveGrowth(length, elementSize int) { Reserve(length+length/4, elementSize) }

func (t *Thread) reserve(bytes int64) {
	limiter := t.scope.world.Limiter
	if limiter == nil || !t.owned {
		return
	}
	t.recordSite()
	if !limiter.Reserve(t.scope.Group, bytes) {
		t.beginGrace()
		t.Exit(context.Cause(t.scope.ctx))
	}
}

func init() {
	host.ReserveMemory = func(bytes int64) {
		if t := Current(); t.InJob() { // elsewhere the engine is not prepared for its goroutine to end
			t.reserve(bytes)
		}
	}
	maps.Copy(replacements, reservingReplacements)
}

// reservingReplacements stand in for the library functions that most often make one large allocation.
var reservingReplacements = map[string]any{
	"strings.Repeat": func(s string, count int) string { Reserve(count, len(s)); return strings.Repeat(s, count) },
	"bytes.Repeat":   func(b []byte, count int) []byte { Reserve(count, len(b)); return bytes.Repeat(b, count) },

	"(*strings.Builder).Grow":  func(b *strings.Builder, n int) { reserveBuffer(b.Len()+n, b.Cap(), 2*b.Cap()+n); b.Grow(n) },
	"(*strings.Builder).Write": writeBuilder,
	"(*strings.Builder).WriteString": func(b *strings.Builder, s string) (int, error) {
		reserveBuffer(b.Len()+len(s), b.Cap(), b.Cap()*5/4)
		return b.WriteString(s)
	},
	"(*bytes.Buffer).Grow":  func(b *bytes.Buffer, n int) { reserveBuffer(b.Len()+n, b.Cap(), 2*b.Cap()); b.Grow(n) },
	"(*bytes.Buffer).Write": writeBuffer,
	"(*bytes.Buffer).WriteString": func(b *bytes.Buffer, s string) (int, error) {
		reserveBuffer(b.Len()+len(s), b.Cap(), 2*b.Cap())
		return b.WriteString(s)
	},

	"(*strings.Builder).WriteByte": func(b *strings.Builder, c byte) error {
		reserveBuffer(b.Len()+1, b.Cap(), b.Cap()*5/4)
		return b.WriteByte(c)
	},
	"(*bytes.Buffer).WriteByte": func(b *bytes.Buffer, c byte) error {
		reserveBuffer(b.Len()+1, b.Cap(), 2*b.Cap())
		return b.WriteByte(c)
	},

	"fmt.Fprint":   func(w io.Writer, a ...any) (int, error) { return fmt.Fprint(wrapLargeBuffer(w), a...) },
	"fmt.Fprintln": func(w io.Writer, a ...any) (int, error) { return fmt.Fprintln(wrapLargeBuffer(w), a...) },
	"fmt.Fprintf": func(w io.Writer, format string, a ...any) (int, error) {
		return fmt.Fprintf(wrapLargeBuffer(w), format, a...)
	},

	"io.ReadAll":  func(r io.Reader) ([]byte, error) { return io.ReadAll(&reservingReader{reader: r}) },
	"os.ReadFile": readFile,
}

// reserveBuffer precedes a write that takes a buffer to the given length.
func reserveBuffer(length, capacity, grownCapacity int) {
	if length > capacity {
		Reserve(max(length, grownCapacity), 1)
	}
}

func writeBuilder(b *strings.Builder, p []byte) (int, error) {
	reserveBuffer(b.Len()+len(p), b.Cap(), b.Cap()*5/4)
	return b.Write(p)
}

func writeBuffer(b *bytes.Buffer, p []byte) (int, error) {
	reserveBuffer(b.Len()+len(p), b.Cap(), 2*b.Cap())
	return b.Write(p)
}

type writerFunc func(p []byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

// wrapLargeBuffer returns w, or a writer that checks its growth if w is a large buffer.
func wrapLargeBuffer(w io.Writer) io.Writer {
	switch b := w.(type) {
	case *strings.Builder:
		if b.Cap() >= host.LargeAllocation {
			return writerFunc(func(p []byte) (int, error) { return writeBuilder(b, p) })
		}
	case *bytes.Buffer:
		if b.Cap() >= host.LargeAllocation {
			return writerFunc(func(p []byte) (int, error) { return writeBuffer(b, p) })
		}
	}
	return w
}

func readFile(name string) ([]byte, error) {
	info, err := os.Stat(name)
	if err == nil { // otherwise ReadFile reports it
		Reserve(int(info.Size()), 1)
	}
	return os.ReadFile(name)
}

// A reservingReader checks that there is room for another copy of all that has
// been read, which is what growing and then trimming the result takes.
type reservingReader struct {
	reader        io.Reader
	total, checks int
}

func (r *reservingReader) Read(p []byte) (int, error) {
	if r.total/host.LargeAllocation > r.checks {
		r.checks = r.total / host.LargeAllocation
		Reserve(r.total, 1)
	}
	n, err := r.reader.Read(p)
	r.total += n
	return n, err
}
