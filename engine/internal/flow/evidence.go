package flow

import (
	"reflect"
	"time"

	"github.com/runnel-go/runnel/engine/internal/column"
)

// How many of an input's first records are kept, and of how many of the latest batches a key.
const (
	firstRecords      = 5
	firstKeyedRecords = 32
	keySamples        = 128
)

// Evidence is what a subtask always notes about its input, so that missing
// output can be explained later. It costs a little for each batch, and for a
// record only if that is late or leaps ahead in time.
type Evidence struct {
	First    [2]Batch // by input
	Received [2]int64 // records, by input
	Latest   time.Time

	// Keys holds one key from each of the latest batches, KeyHashes their hashes.
	Keys      column.Column
	KeyHashes []uint64
	batches   uint64

	Earliest Stamped // the first record that was given a timestamp
	Leap     Leap
	Late     Lateness
}

// A Stamped is a record with its timestamp, and its number in the subtask's input from 1.
type Stamped struct {
	Record       any
	Time, Number int64
}

// A Leap is the record that raised the largest timestamp most, give or take a factor of two.
type Leap struct {
	Stamped
	By int64
}

// Lateness describes the records that were dropped as late.
type Lateness struct {
	Worst  Stamped // the one furthest behind the watermark
	Behind int64   // by how much
	Last   int64   // the timestamp of the latest one
}

// Note is called with each batch that has records, before the operator sees it.
func (e *Evidence) Note(input int, b *Batch, now time.Time) {
	e.Received[input] += int64(b.Len)
	e.Latest = now
	wanted := firstRecords
	if b.Keys.Type != nil {
		wanted = firstKeyedRecords
		e.noteKey(b)
	}
	if first := &e.First[input]; first.Len < wanted {
		had := first.Len
		first.AppendKeyed(b, column.Identity(min(b.Len, wanted-had)))
		first.Values.Unshare(had, first.Len)
	}
}

func (e *Evidence) noteKey(b *Batch) {
	at := int(e.batches % keySamples)
	e.batches++
	i := int((e.batches * 0x9e3779b97f4a7c15 >> 32) * uint64(b.Len) >> 32) // scattered, so that no rhythm of the keys misleads
	if at == len(e.KeyHashes) {
		e.Keys.Type, e.KeyHashes = b.Keys.Type, append(e.KeyHashes, 0)
		e.Keys.Reserve(at + 1)
	}
	e.KeyHashes[at] = b.Hashes[i]
	e.Keys.Type.Assign(e.Keys.At(at), b.Keys.At(i))
}

// Stamp returns record i of the batch in hand as evidence.
func (s *Subtask) Stamp(b *Batch, i int, timestamp int64) Stamped {
	return Stamped{Own(b.Values.Value(i)), timestamp, s.Counts.In.Load() - int64(b.Len-i) + 1}
}

// DropLate counts record i of the batch in hand as late.
func (s *Subtask) DropLate(b *Batch, i int, watermark int64) {
	late, t := &s.Evidence.Late, b.Time(i)
	if late.Last = t; s.Counts.Late.Add(1) == 1 || watermark-t > late.Behind {
		late.Worst, late.Behind = s.Stamp(b, i, t), watermark-t
	}
	if s.Watcher != nil {
		s.Watcher.Refused(TooLate, watermark)
	}
}

// Own returns a copy of v that shares no memory with it, or nil if v is invalid.
func Own(v reflect.Value) any {
	if !v.IsValid() {
		return nil
	}
	held := column.New(v.Type(), 1)
	held.Set(0, v)
	held.Unshare(0, 1)
	return held.Value(0).Interface()
}
