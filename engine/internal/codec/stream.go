package codec

import (
	"io"
	"math"
	"sort"
)

// A ChunkWriter stores the output of streaming writers. It is safe for concurrent use.
type ChunkWriter interface {
	// WriteChunk returns the offset of data in the file. It does not retain data.
	WriteChunk(data []byte) (offset int64, err error)
}

// A Blob is the output of one [Writer]: extents of a file, or else inline data.
// The JSON names are part of the checkpoint format.
type Blob struct {
	Extents []Extent `json:"extents,omitempty"`
	Data    []byte   `json:"data,omitempty"`
}

// An Extent is the offset and the size of one chunk.
type Extent [2]int64

// IsEmpty reports whether nothing was written.
func (b Blob) IsEmpty() bool { return len(b.Extents) == 0 && len(b.Data) == 0 }

// chunkSize is small because a subtask has a writer and a reader for each key group.
const chunkSize = 16 << 10

// NewStreamWriter returns a writer that moves its output to out as it grows.
// If out is nil, the output stays in memory.
func (c *Codec) NewStreamWriter(out ChunkWriter) *Writer {
	if out == nil {
		return c.NewWriter()
	}
	return &Writer{codec: c, out: out, flushSize: chunkSize}
}

// FlushIfFull is for callers that write many numbers and no values.
func (w *Writer) FlushIfFull() {
	if len(w.Data) >= w.flushSize {
		w.flush()
	}
}

func (w *Writer) flush() {
	w.writeChunk(w.Data)
	w.Data = w.Data[:0]
}

func (w *Writer) writeChunk(data []byte) {
	if len(data) == 0 || w.err != nil {
		return
	}
	offset, err := w.out.WriteChunk(data)
	w.Fail(err)
	last := len(w.extents) - 1
	if last >= 0 && w.extents[last][0]+w.extents[last][1] == offset {
		w.extents[last][1] += int64(len(data))
	} else {
		w.extents = append(w.extents, Extent{offset, int64(len(data))})
	}
}

func (w *Writer) writeBytes(data []byte) {
	if len(data) < w.flushSize {
		w.Data = append(w.Data, data...)
	} else {
		w.writeLarge(data)
	}
}

// writeLarge is separate so that writeBytes is inlined.
func (w *Writer) writeLarge(data []byte) {
	w.flush()
	w.writeChunk(data)
}

// Finish returns all that has been written, and the first failure.
func (w *Writer) Finish() (Blob, error) {
	if w.out == nil {
		return Blob{Data: w.Data}, w.err
	}
	w.flush()
	return Blob{Extents: w.extents}, w.err
}

// An extentReader presents the extents of a blob as consecutive bytes.
type extentReader struct {
	file    io.ReaderAt
	extents []Extent
	ends    []int64 // the position in the blob after each extent
	next    int64   // the position of the first byte that is not buffered
	buffer  []byte
}

// NewBlobReader returns a reader of a blob whose extents are in file. Both file
// and migrator may be nil.
func (c *Codec) NewBlobReader(blob Blob, file *io.SectionReader, migrator *Migrator) *Reader {
	r := &Reader{codec: c, data: blob.Data, migrator: migrator}
	if len(blob.Extents) == 0 {
		return r
	}
	r.data, r.source = nil, &extentReader{file: file, extents: blob.Extents}
	for _, extent := range blob.Extents {
		if file == nil || min(extent[0], extent[1]) < 0 || extent[1] > file.Size()-max(extent[0], r.unbuffered) {
			r.Fail(ErrMalformed)
			break
		}
		r.unbuffered += extent[1]
		r.source.ends = append(r.source.ends, r.unbuffered)
	}
	return r
}

// readUnbuffered fills p, which must not be longer than r.unbuffered.
func (r *Reader) readUnbuffered(p []byte) {
	s := r.source
	r.unbuffered -= int64(len(p))
	for len(p) > 0 && r.err == nil {
		i := sort.Search(len(s.ends), func(i int) bool { return s.ends[i] > s.next })
		available := s.ends[i] - s.next
		n, err := s.file.ReadAt(p[:min(int64(len(p)), available)], s.extents[i][0]+s.extents[i][1]-available)
		r.Fail(err)
		p, s.next = p[n:], s.next+int64(n)
	}
}

// fillBuffer buffers at least n bytes, or all that remain, and reports whether it added any.
func (r *Reader) fillBuffer(n int) bool {
	if r.unbuffered == 0 {
		return false
	}
	s, size := r.source, int(min(int64(max(n, chunkSize)), r.getRemaining()))
	if cap(s.buffer) < size || cap(s.buffer) > 4*max(size, chunkSize) {
		s.buffer = make([]byte, size)
	}
	buffered := copy(s.buffer[:size], r.data)
	r.data = s.buffer[:size]
	r.readUnbuffered(r.data[buffered:])
	return r.err == nil
}

func (r *Reader) getRemaining() int64 { return int64(len(r.data)) + r.unbuffered }

// rewind returns to an earlier position, at which data was buffered and remaining bytes were left.
func (r *Reader) rewind(data []byte, remaining int64) {
	s := r.source
	if s == nil || remaining-int64(len(data)) == r.unbuffered {
		r.data = data
		return
	}
	r.data, r.unbuffered, s.next = nil, remaining, s.ends[len(s.ends)-1]-remaining
}

// neverFlush is the flushSize of a writer without a [ChunkWriter].
const neverFlush = math.MaxInt
