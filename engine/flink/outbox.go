package flink

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
)

// An outbox is the client's side of Flink's collect sink.
//
// The sink numbers its notes, and takes a new version whenever it restarts. It
// then goes on from the number that it last checkpointed, so only the notes
// before that number are final.
type outbox struct {
	Follower
	version string
	next    int64 // the number of the note to fetch next
	held    []heldResult
	// deliveredOffset is the number after that of the last result passed to Note.
	deliveredOffset int64
}

var (
	errRestarted = errors.New("the cluster restarted the job, as it does after a JobManager failover, " +
		"and without checkpoints its output would be repeated; run it again, or use EnableCheckpointing")
	errResultsRepeated = errors.New("the job restarted from before results that were already delivered, " +
		"so they would be repeated; run it again, or use EnableCheckpointing")
)

type heldResult struct {
	number int64
	note   Frame
}

// A delivery is what the sink answers.
type delivery struct {
	version      string
	checkpointed int64
	notes        [][]byte // each with its length in front
}

// request returns a CollectCoordinationRequest, which also acknowledges all before next.
func (o *outbox) request() []byte {
	text := func(b []byte, s string) []byte { return append(binary.BigEndian.AppendUint16(b, uint16(len(s))), s...) }
	b := text([]byte{0xac, 0xed, 0, 5, tagObject, tagClass}, "org.apache.flink.streaming.api.operators.collect.CollectCoordinationRequest")
	b = append(binary.BigEndian.AppendUint64(b, 1), flagSerializable, 0, 2)
	b = text(append(b, 'J'), "offset")
	b = text(append(text(append(b, 'L'), "version"), tagString), "Ljava/lang/String;")
	b = binary.BigEndian.AppendUint64(append(b, tagEnd, tagNull), uint64(o.next))
	return text(append(b, tagString), o.version)
}

// fetched takes a CollectCoordinationResponse, and reports whether to ask again at once.
func (o *outbox) fetched(response []byte) (more bool, err error) {
	found, err := parseJava(response)
	if err != nil || len(found.longs) != 1 || len(found.strings) != 1 {
		return false, unreadable(err)
	}
	d := delivery{found.strings[0], found.longs[0], found.arrays}
	if d.checkpointed < 0 { // the sink is not up
		return false, nil
	}
	return d.version != o.version || len(d.notes) > 0, o.accept(d, o.next)
}

func unreadable(err error) error {
	return fmt.Errorf("this version of Flink hands over results in a form that Runnel cannot read: %w", cmp.Or(err, errShortFrame))
}

// accept takes a delivery whose first note has the given number.
func (o *outbox) accept(d delivery, number int64) error {
	o.release(d.checkpointed)
	if d.version != o.version {
		switch {
		case o.version != "" && o.FailOnRestart:
			return errRestarted
		case d.checkpointed < o.deliveredOffset:
			return errResultsRepeated
		}
		o.version, o.next, o.held = d.version, d.checkpointed, nil
	}
	for i, note := range d.notes {
		switch {
		case len(note) < 4+headerSize:
			return unreadable(nil)
		case number+int64(i) < o.next:
			continue
		case o.Restarts && Frame(note[4:]).B() == Results:
			o.held = append(o.held, heldResult{o.next, note[4:]})
		default:
			o.deliverNote(o.next, note[4:])
		}
		o.next++
	}
	return nil
}

func (o *outbox) deliverNote(number int64, note Frame) {
	if note.B() == Results {
		o.deliveredOffset = number + 1
	}
	o.Note(note)
}

func (o *outbox) release(before int64) {
	for ; len(o.held) > 0 && o.held[0].number < before; o.held = o.held[1:] {
		o.deliverNote(o.held[0].number, o.held[0].note)
		o.held[0].note = nil
	}
}

// close takes the accumulator in which the sink left what had not been fetched.
func (o *outbox) close(accumulator []byte, finished bool) error {
	if accumulator == nil && !finished {
		return nil
	}
	found, err := parseJava(accumulator)
	if err != nil || len(found.arrays) == 0 {
		return unreadable(err)
	}
	r := reader{data: found.arrays[len(found.arrays)-1]}
	r.take(4) // the length of the rest
	first := int64(r.number(8))
	d := delivery{version: string(r.take(int(r.number(1)) - 1)), checkpointed: int64(r.number(8))}
	for n := r.number(4); n > 0 && r.err == nil; n-- {
		d.notes = append(d.notes, r.take(int(r.number(4))))
	}
	if r.err != nil {
		return unreadable(r.err)
	}
	err = o.accept(d, first)
	if err == nil && finished {
		o.release(o.next)
	}
	return err
}

// lastWords takes an accumulator with the notes of a worker that was closing.
func (o *outbox) lastWords(accumulator []byte) error {
	found, err := parseJava(accumulator)
	for _, note := range found.arrays {
		if len(note) >= headerSize {
			o.Note(note)
		}
	}
	return err
}
