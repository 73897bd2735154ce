package source

import (
	"bufio"
	"fmt"
	"io"
	"math"
	"sync/atomic"

	"github.com/runnel-go/runnel/engine/internal/column"
	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/format"
)

// custom runs a user's format function on one file after another. Its offsets count
// records: to resume, the function reads the file again and those are dropped.
type custom struct {
	feed     *Feed
	files    chan *format.File
	ended    atomic.Bool // the function has returned from the current file
	skip     int64
	checksum atomic.Pointer[format.Checksum] // of the bytes that the function has been given
}

func newCustom(r *fileReader) *custom {
	c := &custom{files: make(chan *format.File, 1)}
	c.feed = newFeed(r.sub, r.Elem)
	c.feed.steady = false
	call, reader := c.feed.bind(r.Custom, flow.Fixed), make([]io.Reader, 1)
	c.feed.produce = func() error {
		for {
			file := flow.Receive(r.sub.Thread, c.files)
			if file == nil {
				return nil
			}
			reader[0] = bufio.NewReader(checksumReader{file, &c.checksum})
			call.Arg(0, column.Of(reader), nil)
			if err := call.Try(0, 1); err != nil {
				return fmt.Errorf("%s: %w", file.Path, err)
			}
			c.ended.Store(true)
			c.feed.wakeReader()
		}
	}
	return c
}

// A checksumReader publishes the checksum of what has been read from file.
type checksumReader struct {
	file     *format.File
	checksum *atomic.Pointer[format.Checksum]
}

func (r checksumReader) Read(p []byte) (int, error) {
	n, err := r.file.Read(p)
	r.checksum.Store(new(r.file.ExtendChecksum(math.MaxInt64)))
	return n, err
}

func (c *custom) open(s *split, f *format.File) {
	s.Whole, c.skip = true, s.From
	c.ended.Store(false)
	c.checksum.Store(new(s.Checksum))
	c.files <- f
}

// isReady reports whether read has records or the end of the file to return. If not, the subtask is woken once it has.
func (c *custom) isReady() bool {
	for {
		hasEnded := c.ended.Load()
		skipped := c.feed.take(int(min(c.skip, math.MaxInt32)), func(*flow.Batch) {})
		c.skip -= int64(skipped)
		if skipped == 0 {
			return hasEnded || c.skip == 0 && c.feed.written.Load() > c.feed.read.Load()
		}
	}
}

// read copies up to limit records to out, and reports whether the file has ended.
func (c *custom) read(s *split, limit int, out *flow.Batch) (isDone bool) {
	hasEnded := c.ended.Load()
	out.Len = c.feed.take(limit, func(b *flow.Batch) { out.Values.Copy(0, b.Values, b.Len) })
	s.From, s.Aligned, s.Checksum = s.From+int64(out.Len), true, *c.checksum.Load()
	return hasEnded && out.Len == 0
}
