package source

import (
	"hash/crc32"
	"math"
	"time"

	"github.com/runnel-go/runnel/engine/internal/format"
)

// A split is the records of a file that begin at the offsets from From to before
// To. It shrinks as it is read. A file's last split has no end, since not every
// file knows its size.
type split struct {
	Path     string
	Size     int64 // of the file when it was listed
	From, To int64
	Aligned  bool `json:",omitempty"` // a record is known to begin at From
	// Whole is set once the file has turned out not to be splittable. The split that
	// began at 0 then stands for all of it, and the others for nothing.
	Whole bool `json:",omitempty"`
	// Mark identifies the text, once some of it has been read.
	Mark fingerprint `json:",omitzero"`
	// Checksum covers the text that has been consumed.
	Checksum format.Checksum `json:",omitzero"`
	Done     bool            `json:",omitempty"` // a source without Watch has read all of it
	growing  bool
	modified time.Time // of a watched file, at the latest listing
}

func wholeFile(f File) *split { return &split{Path: f.Path, Size: f.Size(), To: math.MaxInt64} }

// length estimates how many bytes are left.
func (s *split) length() int64 {
	if s.Done {
		return 0
	}
	if s.Whole {
		return s.Size
	}
	return max(0, min(s.To, s.Size)-s.From)
}

// divide gives each of n subtasks an equal stretch of the splits' bytes.
func divide(splits []*split, n int) [][]*split {
	var total int64
	for _, s := range splits {
		total += s.length()
	}
	parts, each := make([][]*split, n), (total+int64(n)-1)/int64(n)
	i, room := 0, each
	for _, s := range splits {
		for ; s.length() > room && i < n-1 && (!s.Whole || room <= 0); i, room = i+1, each {
			if room > 0 {
				front := *s
				front.To, s.From, s.Aligned = s.From+room, s.From+room, false
				s.Checksum = format.Checksum{}
				parts[i] = append(parts[i], &front)
			}
		}
		parts[i] = append(parts[i], s)
		room -= s.length()
	}
	return parts
}

// A fingerprint tells a text by its first bytes.
type fingerprint struct {
	Length int
	Sum    uint32
}

const markLength = 4096

func fingerprintOf(head string) fingerprint {
	return fingerprint{len(head), crc32.ChecksumIEEE([]byte(head))}
}

func (f fingerprint) matches(head string) bool {
	return len(head) >= f.Length && fingerprintOf(head[:f.Length]) == f
}
