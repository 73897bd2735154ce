package format

import (
	"errors"
	"io"
	"strings"
)

// A Chunk is the unparsed text of consecutive records. One decoder cuts a file
// into chunks, and other decoders of that file parse them in parallel.
type Chunk struct {
	Start, End int64
	blocks     []string // they may extend past End
	// These are the line counters of the cutting decoder at Start.
	origin        int64
	before, count int
}

// getLines returns nil if d's records are not separated by line ends.
func getLines(d Decoder) *lines {
	switch d := d.(type) {
	case textDecoder:
		return d.lines
	case *csvDecoder:
		return d.lines
	case *jsonDecoder:
		values, _ := d.values.(jsonLines)
		return values.lines
	}
	return nil
}

// CanCutChunks reports whether [CutChunk] accepts d.
func CanCutChunks(d Decoder) bool {
	l := getLines(d)
	return l != nil && l.file.stored.regular && !l.file.Growing
}

// CutChunk moves d past the records that begin before end, and returns them.
// After an error, the chunk holds some of the records that precede it.
func CutChunk(d Decoder, end int64) (chunk *Chunk, err error) {
	l := getLines(d)
	chunk = &Chunk{Start: d.Offset(), blocks: []string{l.block}, origin: l.origin, before: l.before, count: l.count}
	l.cutting = chunk
	csv, isCSV := d.(*csvDecoder)
	if isCSV {
		err = csv.skipTo(end)
	} else {
		err = l.skipLines(end)
	}
	l.cutting, chunk.End = nil, d.Offset()
	return chunk, err
}

// LoadChunk makes d read the chunk, which another decoder of the same file has cut. From then on d reads only chunks.
func LoadChunk(d Decoder, chunk *Chunk) {
	l := getLines(d)
	if l.blocks != nil {
		l.blocks, l.file.text, l.file.whole = nil, nil, true
		l.origin, l.before = chunk.origin, chunk.before
	}
	l.block, l.loaded, l.offset, l.count = "", chunk.blocks, chunk.Start, chunk.count
}

// fillFromChunk is fill after [LoadChunk].
func (l *lines) fillFromChunk() error {
	for l.block == "" {
		if len(l.loaded) == 0 {
			return io.EOF
		}
		l.block, l.loaded = l.loaded[0], l.loaded[1:]
	}
	l.hasCR = strings.IndexByte(l.block, '\r') >= 0
	return nil
}

// skipLines passes the lines that begin before end.
func (l *lines) skipLines(end int64) error {
	for l.offset < end {
		if l.block != "" && !l.hasCR && l.offset+int64(len(l.block)) <= end {
			l.count += strings.Count(l.block, "\n")
			l.offset, l.block = l.offset+int64(len(l.block)), ""
			continue
		}
		_, err := l.next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return nil
}

// NewChunkDecoder returns a decoder for the chunks of f. It may run in parallel with other readers of f.
func NewChunkDecoder(format Format, f *File) (Decoder, error) {
	reopened, err := f.again()
	if err != nil {
		return nil, err
	}
	d, err := format.NewDecoder(reopened)
	if err == nil && getLines(d) == nil {
		return nil, errors.New(f.Path + " has changed while it was being read")
	}
	return d, err
}
