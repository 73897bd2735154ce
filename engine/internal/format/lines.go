package format

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
)

// lines cuts text into lines, which end in LF, CRLF or CR.
type lines struct {
	file   *File
	blocks *bufio.Scanner
	block  string // whole lines that have not been handed on
	hasCR  bool
	ending string // of the latest line
	offset int64  // of block

	// Line numbers are needed only for messages, so the lines before origin,
	// where reading began, are not counted until then.
	origin int64
	before int
	count  int

	cutting *Chunk   // collects the blocks that are read
	loaded  []string // the rest of a chunk, which is the input if blocks is nil
}

func newLines(f *File) *lines { return newLinesWithBuffer(f, 64<<10) }

func newLinesWithBuffer(f *File, bufferSize int) *lines {
	l := &lines{file: f, blocks: bufio.NewScanner(f)}
	l.blocks.Buffer(make([]byte, bufferSize), MaxRecord+len("\r\n"))
	l.blocks.Split(l.splitBlocks)
	return l
}

// linesOf reads a sample of a file, which may lack its end.
func linesOf(f *File, sample string, complete bool) *lines {
	return newLinesWithBuffer(&File{Path: f.Path, text: strings.NewReader(sample), stored: &stored{}, Opening: Opening{Growing: !complete}}, blockSize)
}

func (l *lines) Splittable() bool { return l.file.plain }
func (l *lines) Offset() int64    { return l.offset }

func (l *lines) Start(offset int64, aligned bool) error {
	if offset == 0 {
		return nil
	}
	// The byte before belongs to a line of an earlier stretch. Starting there also
	// catches an LF that was written after its CR had been read.
	l.offset = offset - 1
	if err := l.file.skipTo(l.offset); err != nil {
		return err
	}
	line, err := l.next()
	switch {
	case errors.Is(err, io.EOF):
		l.offset, err = offset, nil
	case aligned && len(line) > 1: // a last line was read without its end, and went on after all
		l.block, l.offset = line[1:]+l.ending+l.block, offset
	}
	l.origin, l.count = l.offset, 0
	return err
}

func (l *lines) nextBefore(end int64) (string, error) {
	if l.offset >= end {
		return "", io.EOF
	}
	return l.next()
}

func (l *lines) next() (string, error) {
	if l.block == "" {
		if err := l.fill(); err != nil {
			return "", err
		}
	}
	end := strings.IndexByte(l.block, '\n')
	if end < 0 {
		end = len(l.block)
	}
	next := min(end+1, len(l.block))
	if l.hasCR {
		if cr := strings.IndexByte(l.block[:end], '\r'); cr >= 0 {
			if cr < end-1 {
				next = cr + 1
			}
			end = cr
		}
	}
	line := l.block[:end]
	l.ending, l.block = l.block[end:next], l.block[next:]
	l.offset += int64(next)
	l.count++
	return line, nil
}

func (l *lines) fill() error {
	if l.blocks == nil {
		return l.fillFromChunk()
	}
	if l.blocks.Scan() {
		l.block = l.blocks.Text()
		if l.cutting != nil {
			l.cutting.blocks = append(l.cutting.blocks, l.block)
		}
		l.hasCR = strings.IndexByte(l.block, '\r') >= 0
		return nil
	}
	switch err := l.blocks.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return fmt.Errorf("%s, line %d: %w", l.file.Path, l.number(l.count+1), ErrLongRecord)
	case err != nil:
		return err
	}
	return io.EOF
}

// number returns the line number of the nth line that was read.
func (l *lines) number(n int) int {
	if l.origin > 0 {
		l.before, l.origin = newLineCounter(l.file).before(l.origin), 0
	}
	return l.before + n
}

// A lineCounter counts line ends in a file of its own, as far as that can be read.
type lineCounter struct {
	file    *File // nil if it cannot
	count   int
	afterCR bool
}

func newLineCounter(f *File) *lineCounter {
	f, _ = f.again()
	return &lineCounter{file: f}
}

// before returns the count before an offset, which must not be less than the last.
func (c *lineCounter) before(offset int64) int {
	if c.file != nil {
		_, _ = io.Copy(c, io.LimitReader(c.file, offset-c.file.offset)) // a message is on its way already
	}
	return c.count
}

func (c *lineCounter) Write(text []byte) (int, error) {
	for _, b := range text {
		if b == '\r' || b == '\n' && !c.afterCR {
			c.count++
		}
		c.afterCR = b == '\r'
	}
	return len(text), nil
}

// blockSize is how many bytes of lines share one allocation. It is modest
// because a line that is kept in state keeps its whole block alive.
const blockSize = 4096

// splitBlocks is a bufio.SplitFunc whose tokens are whole lines, with their ends.
func (l *lines) splitBlocks(data []byte, atEOF bool) (int, []byte, error) {
	end := bytes.LastIndexAny(data[:min(len(data), blockSize)], "\r\n")
	if end < 0 {
		end = lineEnd(data)
	}
	switch {
	case len(data) == 0 || end < 0 && (!atEOF || !l.file.whole):
		return 0, nil, nil
	case end < 0:
		end = len(data) - 1
	case data[end] == '\r' && end+1 == len(data) && !atEOF:
		return 0, nil, nil // the next byte may be its LF
	case data[end] == '\r' && end+1 < len(data) && data[end+1] == '\n':
		end++
	}
	return end + 1, data[:end+1], nil
}

// lineEnd is bytes.IndexAny for CR and LF, but many times faster on a long line.
func lineEnd(data []byte) int {
	lf := bytes.IndexByte(data, '\n')
	if lf >= 0 {
		data = data[:lf]
	}
	if cr := bytes.IndexByte(data, '\r'); cr >= 0 {
		return cr
	}
	return lf
}
