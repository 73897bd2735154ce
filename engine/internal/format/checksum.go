package format

import (
	"bytes"
	"errors"
	"hash/crc32"
	"io"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A Checksum is the CRC-32C of a file's text from Start to before End. The JSON names are part of the checkpoint format.
type Checksum struct {
	Start int64  `json:"Start"`
	End   int64  `json:"End"`
	CRC   uint32 `json:"CRC"`
}

// A checksummer extends a checksum up to an offset that lags behind the reads.
type checksummer struct {
	Checksum
	pending bytes.Buffer // the text after End that has been read
}

// record takes the text that was read at offset.
func (c *checksummer) record(text []byte, offset int64) {
	known := c.End + int64(c.pending.Len()) - offset
	if known >= 0 && known < int64(len(text)) {
		c.pending.Write(text[known:])
	}
}

// ResumeChecksum makes f extend the given checksum. It is called before f is read.
func (f *File) ResumeChecksum(from Checksum) { f.checksummer = &checksummer{Checksum: from} }

// ExtendChecksum returns the checksum up to end, or as far as f has been read.
func (f *File) ExtendChecksum(end int64) Checksum {
	c := f.checksummer
	text := c.pending.Next(int(max(0, min(end-c.End, int64(c.pending.Len())))))
	c.End, c.CRC = c.End+int64(len(text)), crc32.Update(c.CRC, castagnoli, text)
	return c.Checksum
}

// ComputeChecksum reads the text from start to before end, or to the end of the
// file. IsInsideLine reports whether that range ends between two bytes of a line.
func (f *File) ComputeChecksum(start, end int64) (sum Checksum, isInsideLine bool, err error) {
	sum = Checksum{Start: start, End: start}
	err = f.skipTo(start)
	buffer, last := make([]byte, min(64<<10, end-start+1)), byte('\n')
	for err == nil && sum.End < end {
		var n int
		n, err = f.Read(buffer[:min(int64(len(buffer)), end-sum.End)])
		if n > 0 {
			sum.End, sum.CRC, last = sum.End+int64(n), crc32.Update(sum.CRC, castagnoli, buffer[:n]), buffer[n-1]
		}
	}
	if err == nil {
		_, err = io.ReadFull(f, buffer[:1])
		isInsideLine = err == nil && lineEnd([]byte{last, buffer[0]}) < 0
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return sum, isInsideLine, err
}
