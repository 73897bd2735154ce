package flink

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
)

// TaskVariable is set for a worker: "PORT TOKEN FRAGMENT SUBTASK". The worker
// connects to that port on loopback, writes the token, and then trades frames.
const TaskVariable = "RUNNEL_TASK"

// A Frame is a message between the bridge and a worker: a kind, two numbers A
// and B, and a payload. Frames are also the records that Flink carries.
type Frame []byte

// A Kind says what a [Frame] is.
type Kind byte

// These go both ways.
const (
	Data      Kind = 'D' // a batch on edge A for subtask B
	Watermark Kind = 'W' // a number; B is 1 if idle. From a worker, it is of edge A.
	State     Kind = 'S' // of step A: key group B, or what has no key if B is negative
	Close     Kind = 'X' // A is 1 if the task was cancelled. The worker's answer is its last frame.
)

// These go to the worker, after any State that it is to restore. It answers each,
// and each Data and Watermark, with an Ack once it has dealt with it.
const (
	Start   Kind = 'G' // the path of the earlier run's checkpoint that the job resumes from, if any
	Barrier Kind = 'B' // a checkpoint's number. After the Ack comes each step's State and Saved, last step first.
	Commit  Kind = 'C' // a checkpoint's number
	Finish  Kind = 'F' // input has ended
)

// These come from the worker.
const (
	Ack    Kind = 'A'
	Saved  Kind = 'Z' // step A has no more State
	Note   Kind = 'N' // for the client; B is its topic
	Ended  Kind = 'E' // its sources have no more to read
	Failed Kind = '!' // why, as text; A is 1 if the job may restart
)

// Results is the topic of the notes that must reach the client exactly once.
const Results = 0

// Window is how many frames the bridge sends ahead of the worker's Acks.
const Window = 16

// MaxNote is the size of the largest Note that reaches the client.
const MaxNote = 4<<20 - 16

// MaxFrame is the size of the largest array in Java.
const MaxFrame = 1<<31 - 16

const headerSize = 9

// NewFrame returns a frame without a payload, in the memory of buf. Append to it to give it one.
func NewFrame(buf []byte, kind Kind, a, b int) Frame {
	buf = binary.BigEndian.AppendUint32(append(buf[:0], byte(kind)), uint32(a))
	return binary.BigEndian.AppendUint32(buf, uint32(b))
}

// WithNumber returns f with a number as its payload.
func (f Frame) WithNumber(n int64) Frame { return binary.BigEndian.AppendUint64(f, uint64(n)) }

// Kind, A, B, Payload and Number take a frame apart.
func (f Frame) Kind() Kind      { return Kind(f[0]) }
func (f Frame) A() int          { return int(int32(binary.BigEndian.Uint32(f[1:]))) }
func (f Frame) B() int          { return int(int32(binary.BigEndian.Uint32(f[5:]))) }
func (f Frame) Payload() []byte { return f[headerSize:] }
func (f Frame) Number() int64   { return int64(binary.BigEndian.Uint64(f.Payload())) }

var errShortFrame = errors.New("a message from the cluster is cut short")

// ReadFrame reads a frame, into the memory of buf if it fits.
func ReadFrame(r io.Reader, buf []byte) (Frame, error) {
	var size uint32
	if err := binary.Read(r, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	if size < headerSize {
		return nil, errShortFrame
	}
	if size > MaxFrame {
		return nil, ErrTooLarge
	}
	// The buffer grows with the bytes received, so a corrupt size allocates little.
	for buf = buf[:0]; len(buf) < int(size); {
		offset := len(buf)
		count := min(int(size)-offset, max(3*offset, cap(buf)-offset, initialFrameCapacity))
		buf = slices.Grow(buf, count)[:offset+count]
		if _, err := io.ReadFull(r, buf[offset:]); err != nil {
			return nil, err
		}
	}
	return buf, Frame(buf).checkPayload()
}

const initialFrameCapacity = 256 << 10

// checkPayload returns an error if the kind of f needs a Number that f lacks.
func (f Frame) checkPayload() error {
	hasNumber := f.Kind() == Watermark || f.Kind() == Barrier || f.Kind() == Commit
	if hasNumber && len(f.Payload()) < 8 {
		return fmt.Errorf("%w: a frame of kind %c has a payload of %d bytes, expected 8", errShortFrame, f.Kind(), len(f.Payload()))
	}
	return nil
}

// ErrTooLarge is the error for a frame beyond [MaxFrame].
var ErrTooLarge = errors.New("a batch or a piece of state is larger than 2 GiB")

// WriteFrame writes what ReadFrame reads.
func WriteFrame(w io.Writer, f Frame) error {
	if len(f) > MaxFrame {
		return ErrTooLarge
	}
	if err := binary.Write(w, binary.BigEndian, uint32(len(f))); err != nil {
		return err
	}
	_, err := w.Write(f)
	return err
}
