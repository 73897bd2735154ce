package source

import (
	"cmp"
	"errors"
	"math"
	"os"
	"sync"

	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/format"
)

const (
	batchBytes = 1 << 20  // keeps a batch of long records from filling the memory
	chunkBytes = 64 << 10 // small enough that its results fit in an exchange's buffers
)

// A cursor reads one split.
type cursor struct {
	split        // how far it has been read
	saved *split // how far checkpoints have it, which excludes deferred segments
	id    *flow.Split

	file      *openFile // nil while it is closed
	decoder   format.Decoder
	isAtEnd   bool
	wasOpened bool
	// A split that had to be reopened is read up to this offset before any other, to amortize the cost.
	minimumOffset int64

	timestamp       int64 // the latest known to the enumerator
	probeSize       int   // the records in its latest probe
	hasDeferred     bool
	deferredBadRows []format.BadRow

	startOffset             int64
	countedBytes, sizeBytes int64 // its share of the progress, so far and in all
}

// An openFile is shared by a cursor and the subtasks that parse its chunks.
type openFile struct {
	raw        *os.File
	text       *format.File
	isRegular  bool
	parsers    []format.Decoder // by reader
	references int
}

// A fileSet counts the references to open files. It has its own mutex, so that
// closeAll can interrupt a read that is blocked on a pipe.
type fileSet struct {
	mu    sync.Mutex
	files map[*openFile]bool
}

func (s *fileSet) retain(f *openFile) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.files == nil {
		s.files = map[*openFile]bool{}
	}
	s.files[f] = true
	f.references++
}

func (s *fileSet) release(f *openFile) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f.references--
	if f.references == 0 {
		delete(s.files, f)
		_ = f.raw.Close() // it was only read
	}
}

func (s *fileSet) closeAll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for f := range s.files {
		_ = f.raw.Close() // it was only read
	}
}

// open prepares c for read. It sets isAtEnd if there is nothing to read.
func (c *cursor) open(r *fileReader) error {
	e := r.enumerator
	raw, err := os.Open(c.Path)
	if errors.Is(err, os.ErrNotExist) && r.Watch > 0 {
		c.isAtEnd = true // the next listing will find where it went
		return nil
	} else if err != nil {
		return format.Unreadable(c.Path, err)
	}
	c.file = &openFile{raw: raw, parsers: make([]format.Decoder, len(e.readers))}
	e.files.retain(c.file)
	options := r.opening()
	options.Growing, options.Reading = c.growing, r.task.Check
	text, err := format.Open(raw, options)
	if err != nil {
		return err
	}
	info, err := raw.Stat()
	c.file.text, c.file.isRegular = text, err == nil && info.Mode().IsRegular()
	if c.file.isRegular {
		head, err := text.Head(markLength)
		switch {
		case err != nil:
			return err
		case c.Mark.matches(head):
			c.Mark = fingerprintOf(head)
		case r.Watch > 0:
			c.isAtEnd = true
			return nil
		default:
			return newChangedError(c.Path)
		}
	}
	if c.Checksum.End == 0 && r.Custom == nil {
		c.Checksum = format.Checksum{Start: c.From, End: c.From}
	}
	text.ResumeChecksum(c.Checksum)
	if r.Custom != nil {
		e.readers[0].custom.open(&c.split, text)
		return nil
	}
	return c.startDecoder(r)
}

func (c *cursor) startDecoder(r *fileReader) (err error) {
	c.decoder, err = r.Format.NewDecoder(c.file.text)
	if err != nil {
		return err
	}
	isReopened := c.wasOpened
	c.wasOpened = true
	if isReopened {
		c.minimumOffset = c.From + chunkBytes
	}
	if !c.decoder.Splittable() {
		if c.From > 0 && !c.Aligned {
			c.isAtEnd = true
			c.setSize(r, 0)
			return nil
		}
		c.Whole, c.To = true, math.MaxInt64
		c.setSize(r, c.Size)
		if isReopened { // Start reads from the beginning
			c.minimumOffset += c.From
		}
	}
	return c.decoder.Start(c.From, c.Aligned)
}

// read decodes up to limit records into r.out, or cuts a chunk of about as many for r to parse later.
func (c *cursor) read(r *fileReader, limit int, work *segmentWork) {
	e := r.enumerator
	if r.Custom != nil {
		c.isAtEnd = e.readers[0].custom.read(&c.split, limit, &r.out)
		return
	}
	splitEnd := c.To
	if c.growing && c.decoder.Splittable() { // later lines would be ahead of the other files in event time
		splitEnd = c.Size
	}
	var end int64
	var isAtLimit bool
	if len(e.readers) > 1 && !work.isProbe && c.Size > chunkBytes/2 && format.CanCutChunks(c.decoder) {
		size := max(1, int64(limit)*r.recordBytes)
		if limit == r.sub.Job().BatchSize && r.isFast {
			size *= 4
		}
		end, isAtLimit = min(splitEnd, c.decoder.Offset()+min(size, chunkBytes)), true
		work.chunk, work.err = format.CutChunk(c.decoder, end)
		work.file = c.file
		e.files.retain(c.file)
	} else {
		end = min(splitEnd, c.decoder.Offset()+batchBytes)
		isAtLimit, work.err = r.decode(c.decoder, limit, end)
	}
	c.isAtEnd = isAtLimit && (end == splitEnd || c.decoder.Offset() < end)
	c.From, c.Aligned = c.decoder.Offset(), true
	c.Checksum = c.file.text.ExtendChecksum(c.From)
	if c.Whole {
		c.setProgress(r, c.file.text.Stored())
	} else {
		c.setProgress(r, c.From-c.startOffset)
	}
}

// commit makes segment release the deferred records, and advances the saved position.
func (c *cursor) commit(r *fileReader, segment *flow.Segment) {
	if c.hasDeferred {
		segment.ReleasesDeferred, r.badRows = true, append(c.deferredBadRows, r.badRows...)
		c.hasDeferred, c.deferredBadRows = false, nil
	}
	*c.saved = c.split
}

func (c *cursor) setProgress(r *fileReader, bytes int64) {
	bytes = max(c.countedBytes, min(bytes, c.sizeBytes))
	r.enumerator.readers[0].sub.Counts.Done.Add(bytes - c.countedBytes)
	c.countedBytes = bytes
}

func (c *cursor) setSize(r *fileReader, bytes int64) {
	if r.Watch == 0 {
		r.enumerator.readers[0].sub.Counts.Total.Add(bytes - c.sizeBytes)
		c.sizeBytes = bytes
	}
}

// compareCursors orders by event time, and then as listed.
func compareCursors(a, b *cursor) int {
	return cmp.Or(cmp.Compare(a.timestamp, b.timestamp), cmp.Compare(a.id.Index, b.id.Index))
}

type cursorHeap []*cursor

func (h cursorHeap) Len() int           { return len(h) }
func (h cursorHeap) Less(i, j int) bool { return compareCursors(h[i], h[j]) < 0 }
func (h cursorHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *cursorHeap) Push(value any)    { *h = append(*h, value.(*cursor)) }

func (h *cursorHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
