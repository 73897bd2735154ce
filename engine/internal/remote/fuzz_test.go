package remote

import (
	"bytes"
	"reflect"
	"runtime"
	"testing"

	"github.com/runnel-go/runnel/engine/flink"
	"github.com/runnel-go/runnel/engine/internal/accum"
	"github.com/runnel-go/runnel/engine/internal/codec"
	"github.com/runnel-go/runnel/engine/internal/column"
	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/job"
	"github.com/runnel-go/runnel/engine/internal/plan"
	"github.com/runnel-go/runnel/engine/internal/source"
	"github.com/runnel-go/runnel/internal/expect"
)

type fuzzRecord struct {
	Name   string
	Values []int64
}

func encodeBatch(b *flow.Batch, rows *rowKeys) []byte {
	writer := codec.New().NewWriter()
	writeBatch(writer, b, rows)
	return writer.Data
}

func FuzzReadBatch(f *testing.F) {
	values, keys := column.Of([]fuzzRecord{{"a", []int64{1, 2}}, {"b", nil}}), column.Of([]string{"a", "b"})
	for _, b := range []*flow.Batch{
		{Marks: []flow.Mark{{Time: 5}}},
		{Len: 2, Values: values, Keys: keys, Hashes: []uint64{1, 2}, Times: []int64{3, 4}, Marks: []flow.Mark{{Time: 3, Pos: 1}}},
		{Len: 2, Values: values, Rows: []int32{0, 1}, Spans: []flow.Span{{End: 1}, {End: 2}}},
		{Len: 2, Values: values, Times: []int64{3}},
		{Len: 2, Values: values, Marks: []flow.Mark{{Pos: 3}}},
	} {
		f.Add(encodeBatch(b, &rowKeys{hashes: []uint64{7, 8}}))
	}
	f.Add([]byte("\x00\xff\xff\xff\xff\x0f\x01")) // 2^32-1 records
	f.Fuzz(func(t *testing.T, data []byte) {
		rows := new(rowKeys)
		reader := newBatchReader(codec.New(), reflect.TypeFor[fuzzRecord](), reflect.TypeFor[string](), rows)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		b, err := reader.read(data)
		runtime.ReadMemStats(&after)
		allocated := after.TotalAlloc - before.TotalAlloc
		if allocated > uint64(2<<20+256*len(data)) {
			t.Fatalf("%d bytes of input allocated %d bytes", len(data), allocated)
		}
		if err != nil {
			return
		}
		for _, mark := range b.Marks {
			if mark.Pos < 0 || int(mark.Pos) > b.Len {
				t.Fatalf("a batch of %d records has a watermark at %d", b.Len, mark.Pos)
			}
		}
		if len(b.Times) != 0 && len(b.Times) != b.Len {
			t.Fatalf("a batch of %d records has %d timestamps", b.Len, len(b.Times))
		}
		encoded := encodeBatch(b, rows)
		b, err = reader.read(encoded)
		expect.NoError(t, err)
		if !bytes.Equal(encodeBatch(b, rows), encoded) {
			t.Fatal("the batch changed in a round trip")
		}
	})
}

func newFuzzClient(t *testing.T) *Client {
	elem := reflect.TypeFor[int]()
	numbers := &plan.Node{Op: "FromData", Elem: elem, Source: source.Values{Records: column.Of([]int{1})}}
	sink := &plan.Node{Op: "Collect", Inputs: []plan.Input{{From: numbers, Elem: elem}}, Spec: resultWriter{worker: &worker{cargo: new(cargo)}}}
	c := &Client{workers: map[[2]int]*standing{}, types: func() []reflect.Type { return []reflect.Type{reflect.TypeFor[fuzzRecord]()} }}
	var err error
	c.mirror, err = job.NewMirror([]*plan.Node{sink}, job.Config{Parallelism: 1}, nil, c, bindsOnly)
	expect.NoError(t, err)
	return c
}

func encodeReport(r report) flink.Frame {
	writer := codec.New().NewWriter()
	writer.Data = flink.NewFrame(nil, flink.Note, 0, progress)
	codec.Put(writer, &r)
	return writer.Data
}

func newTallies(accumulators ...accum.Saved) []tally {
	return []tally{{Counts: []int64{0, 42, 0, 0, 0, 0, 0, 0}, Accumulators: accumulators}, {Counts: make([]int64, 8)}}
}

func TestMalformedReportsAreErrors(t *testing.T) {
	c := newFuzzClient(t)
	expect.NoError(t, c.receive(t.Context(), encodeReport(report{Subtasks: newTallies()})))
	for _, r := range []report{{Fragment: 1}, {Fragment: -1}, {Index: 1}, {Index: -1}, {Number: 1}, {Number: 1, Subtasks: make([]tally, 2)}} {
		if c.receive(t.Context(), encodeReport(r)) == nil {
			t.Errorf("%+v was accepted", r)
		}
	}
}

func FuzzReceiveReport(f *testing.F) {
	for _, r := range []report{
		{Fragment: 3},
		{Mode: "compiled", Subtasks: newTallies()},
		{Subtasks: newTallies(accum.Saved{Name: "sum", Kind: accum.LongCounterKind, Data: []byte{2}})},
		{Subtasks: newTallies(accum.Saved{Name: "custom", Type: "*remote.fuzzRecord", Data: []byte{0, 0}})},
	} {
		f.Add(encodeReport(r).Payload())
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		c := newFuzzClient(t)
		if c.receive(t.Context(), append(flink.NewFrame(nil, flink.Note, 0, progress), payload...)) != nil {
			return
		}
		actual, expected := c.mirror.Task(0, 0)[0].Counts.Out.Load(), c.workers[[2]int{}].Subtasks[0].Counts[1]
		if actual != expected {
			t.Fatalf("the mirror counts %d records, expected %d", actual, expected)
		}
	})
}
