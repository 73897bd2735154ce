package kafka

import (
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A Record is what a topic holds.
type Record struct {
	Topic      string
	Partition  int
	Offset     int64
	Time       time.Time
	Key, Value string
	// Headers has the last value of each header.
	Headers map[string]string

	// NullValue tells a null value, such as a tombstone, from an empty one.
	NullValue bool `format:"2" json:",omitempty"`
	// EmptyKey tells an empty key from a null one.
	EmptyKey bool `format:"2" json:",omitempty"`
	// HeaderList has all headers in order, repeated ones too. The sink writes
	// those of a key from it, unless Headers lacks that key or has another value for it.
	HeaderList []Header `format:"2" json:"-"`
}

// A Header is one header of a [Record].
type Header struct {
	Key, Value string
	NullValue  bool
}

func newRecord(from *kgo.Record) Record {
	r := Record{
		Topic: from.Topic, Partition: int(from.Partition), Offset: from.Offset, Time: from.Timestamp, Key: string(from.Key), Value: string(from.Value),
		NullValue: from.Value == nil, EmptyKey: from.Key != nil && len(from.Key) == 0,
	}
	if len(from.Headers) > 0 {
		r.Headers = make(map[string]string, len(from.Headers))
	}
	for _, h := range from.Headers {
		header := Header{h.Key, string(h.Value), h.Value == nil}
		r.Headers[h.Key], r.HeaderList = header.Value, append(r.HeaderList, header)
	}
	return r
}

func toBytes(text string, isNullIfEmpty bool) []byte {
	if text == "" && isNullIfEmpty {
		return nil
	}
	return []byte(text)
}

func (r *Record) listHeaders() (headers []kgo.RecordHeader) {
	if len(r.Headers) == 0 {
		return nil
	}
	isUnchanged := map[string]bool{}
	for _, h := range r.HeaderList {
		value, isKept := r.Headers[h.Key]
		isUnchanged[h.Key] = isKept && value == h.Value
	}
	for _, h := range r.HeaderList {
		if isUnchanged[h.Key] {
			headers = append(headers, kgo.RecordHeader{Key: h.Key, Value: toBytes(h.Value, h.NullValue)})
		}
	}
	for _, key := range slices.Sorted(maps.Keys(r.Headers)) {
		if !isUnchanged[key] {
			headers = append(headers, kgo.RecordHeader{Key: key, Value: []byte(r.Headers[key])})
		}
	}
	return headers
}
