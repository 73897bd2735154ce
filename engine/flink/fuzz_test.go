package flink

import (
	"bytes"
	"encoding/binary"
	"runtime"
	"testing"
)

// checkAllocation fails if parse allocates more than a linear function of inputSize.
func checkAllocation(t *testing.T, inputSize int, parse func()) {
	t.Helper()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	parse()
	runtime.ReadMemStats(&after)
	allocated, limit := after.TotalAlloc-before.TotalAlloc, uint64(2<<20+256*inputSize)
	if allocated > limit {
		t.Fatalf("%d bytes of input allocated %d bytes, expected at most %d", inputSize, allocated, limit)
	}
}

// encodeClassChain returns an object that contains classCount classes, each a subclass of the previous one.
func encodeClassChain(classCount int) []byte {
	const class = "r\x00\x01C12345678\x03\x00\x00x"
	data := []byte(javaHeader + "s" + class + "p" + class + "p")
	for index := range classCount - 1 {
		data = binary.BigEndian.AppendUint32(append(data, class+"q"...), uint32(firstHandle+2+index))
	}
	return append(data, tagEnd)
}

func TestSuperclassCountIsLimited(t *testing.T) {
	_, err := parseJava(encodeClassChain(maxJavaDepth))
	expect(t, err, "<nil>")
	_, err = parseJava(encodeClassChain(1000))
	expect(t, err, "more than 32 superclasses")
}

func FuzzJavaStream(f *testing.F) {
	f.Add((&outbox{version: "v", next: 7}).request())
	f.Add(encodeResponse(newDelivery("one", 1, "a", "b")))
	f.Add(encodeAccumulator(newDelivery("one", 1, "a", "b")))
	f.Add(encodeClassChain(3))
	f.Add([]byte(javaHeader + "ur\x00\x02[B12345678\x02\x00\x00xp\x7f\xff\xff\xff"))
	f.Add(append([]byte(javaHeader), bytes.Repeat([]byte("sr\x00\x01C12345678\x02\xff\xffL\x00\x00"), 15)...)) // 65,535 fields each
	f.Fuzz(func(t *testing.T, data []byte) {
		follower := Follower{Note: func(note Frame) {
			if len(note) < headerSize || !bytes.Contains(data, note) {
				t.Fatalf("the note %q is not a frame of the input", note)
			}
		}}
		checkAllocation(t, len(data), func() {
			_, parseError := parseJava(data)
			_, fetchError := (&outbox{Follower: follower, version: "one"}).fetched(data)
			closeError := (&outbox{Follower: follower}).close(data, true)
			notesError := (&outbox{Follower: follower}).lastWords(data)
			if parseError != nil && (fetchError == nil || closeError == nil || notesError == nil) {
				t.Fatalf("the error %q was dropped: %v, %v, %v", parseError, fetchError, closeError, notesError)
			}
		})
	})
}

func FuzzReadFrame(f *testing.F) {
	for _, frame := range []Frame{
		NewFrame(nil, Watermark, 1, 0).WithNumber(-5), NewFrame(nil, Barrier, 0, 0), append(NewFrame(nil, State, 2, -1), "state"...),
	} {
		f.Add(append(binary.BigEndian.AppendUint32(nil, uint32(len(frame))), frame...), uint8(10))
	}
	f.Add([]byte("\x7f\x00\x00\x00D"), uint8(0))
	f.Add([]byte("\xff\xff\xff\xffD"), uint8(0))
	f.Fuzz(func(t *testing.T, data []byte, bufferSize uint8) {
		var frame Frame
		var err error
		checkAllocation(t, len(data), func() { frame, err = ReadFrame(bytes.NewReader(data), make([]byte, bufferSize)) })
		if err != nil {
			return
		}
		rebuilt := NewFrame(nil, frame.Kind(), frame.A(), frame.B())
		switch frame.Kind() {
		case Watermark, Barrier, Commit:
			rebuilt = append(rebuilt.WithNumber(frame.Number()), frame.Payload()[8:]...)
		default:
			rebuilt = append(rebuilt, frame.Payload()...)
		}
		var encoded bytes.Buffer
		err = WriteFrame(&encoded, rebuilt)
		if err != nil || !bytes.HasPrefix(data, encoded.Bytes()) {
			t.Fatalf("the frame was encoded again as %q: %v", &encoded, err)
		}
	})
}

func TestLargeFrameRoundTrip(t *testing.T) {
	expected := append(NewFrame(nil, Data, 1, 2), bytes.Repeat([]byte("1234567"), initialFrameCapacity)...)
	var stream bytes.Buffer
	expect(t, WriteFrame(&stream, expected), "<nil>")
	stream.WriteString("next")
	actual, err := ReadFrame(&stream, nil)
	if err != nil || !bytes.Equal(actual, expected) || stream.String() != "next" {
		t.Errorf("read %d of %d bytes and left %d: %v", len(actual), len(expected), stream.Len(), err)
	}
}
