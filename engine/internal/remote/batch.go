package remote

import (
	"cmp"
	"fmt"
	"reflect"
	"sync"

	"github.com/runnel-go/runnel/engine/internal/codec"
	"github.com/runnel-go/runnel/engine/internal/column"
	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/keys"
)

// writeBatch writes b. Its rows mean something only in one process and until it
// restarts, so each goes as the hash of its key, if rows is set.
func writeBatch(w *codec.Writer, b *flow.Batch, rows *rowKeys) {
	writeSlice(w, b.Marks)
	if w.Uint(uint64(b.Len)); b.Len == 0 {
		return
	}
	w.Column(b.Values, b.Len)
	if w.Bool(len(b.Hashes) > 0) {
		w.Column(b.Keys, b.Len)
	}
	writeSlice(w, b.Times)
	writeSlice(w, b.Spans)
	writeSlice(w, rows.hashesOf(b.Rows))
}

func writeSlice[T any](w *codec.Writer, s []T) {
	w.Len(len(s))
	w.Column(column.Of(s), len(s))
}

func readSlice[T any](r *codec.Reader, s []T) []T {
	s = column.Resize(s[:0], r.Len())
	values := column.Of(s)
	r.Column(&values, len(s))
	return s
}

// A batchReader reads the batches of one stream into the same memory.
type batchReader struct {
	flow.Batch
	reader *codec.Reader
	keys   column.Column
	hasher *keys.Hasher
	rows   *rowKeys
	hashes []uint64
}

// newBatchReader takes a nil key for a stream that has none.
func newBatchReader(c *codec.Codec, elem, key reflect.Type, rows *rowKeys) *batchReader {
	b := &batchReader{Batch: flow.Batch{Values: column.New(elem, 0)}, reader: c.NewReader(nil), rows: rows}
	if key != nil {
		b.keys = column.New(key, 0)
		b.hasher, _ = keys.HasherFor(key) // KeyBy has accepted the type
	}
	return b
}

func (b *batchReader) read(data []byte) (*flow.Batch, error) {
	r := b.reader
	r.Reset(data)
	b.Reset()
	b.Marks = readSlice(r, b.Marks)
	if b.Len = int(r.Uint()); b.Len == 0 {
		return &b.Batch, cmp.Or(r.Err(), checkBatch(&b.Batch))
	}
	if r.Column(&b.Values, b.Len); r.Bool() && b.hasher != nil {
		r.Column(&b.keys, b.Len)
		if r.Err() != nil {
			return nil, r.Err()
		}
		b.Keys, b.Hashes = b.keys, column.Resize(b.Hashes, b.Len)
		r.Fail(b.hasher.Hash(b.Hashes, b.Keys)) // which is quicker than sending them
	}
	b.Times, b.Spans, b.hashes = readSlice(r, b.Times), readSlice(r, b.Spans), readSlice(r, b.hashes)
	for _, hash := range b.hashes {
		b.Rows = append(b.Rows, b.rows.rowOf(hash))
	}
	return &b.Batch, cmp.Or(r.Err(), checkBatch(&b.Batch))
}

// checkBatch returns an error if a column or a watermark of b disagrees with b.Len.
func checkBatch(b *flow.Batch) error {
	for _, length := range [...]int{len(b.Times), len(b.Spans), len(b.Rows)} {
		if length != 0 && length != b.Len {
			return fmt.Errorf("a batch of %d records has a column of length %d", b.Len, length)
		}
	}
	var previous int32
	for _, mark := range b.Marks {
		if mark.Pos < previous || int(mark.Pos) > b.Len {
			return fmt.Errorf("a watermark has index %d, expected %d to %d", mark.Pos, previous, b.Len)
		}
		previous = mark.Pos
	}
	return nil
}

// rowKeys ties the rows of rolling results to the hashes of their keys.
type rowKeys struct {
	mu     sync.Mutex
	hashes []uint64 // by row
	rows   map[uint64]int32
	buf    []uint64
}

// learn notes the rows that an operator gave to the records with the given hashes.
func (k *rowKeys) learn(rows []int32, hashes []uint64) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for i, row := range rows {
		if int(row) >= len(k.hashes) {
			k.hashes = column.Resize(k.hashes, int(row)+1)
		}
		k.hashes[row] = hashes[i]
	}
}

func (k *rowKeys) rowOf(hash uint64) int32 {
	k.mu.Lock()
	defer k.mu.Unlock()
	row, ok := k.rows[hash]
	if !ok {
		if k.rows == nil {
			k.rows = map[uint64]int32{}
		}
		row = int32(len(k.hashes))
		k.rows[hash], k.hashes = row, append(k.hashes, hash)
	}
	return row
}

func (k *rowKeys) hashesOf(rows []int32) []uint64 {
	if k == nil {
		return nil
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.buf = k.buf[:0]
	for _, row := range rows {
		k.buf = append(k.buf, k.hashes[row])
	}
	return k.buf
}
