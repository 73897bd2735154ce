package remote

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/runnel-go/runnel/engine/flink"
	"github.com/runnel-go/runnel/engine/internal/accum"
	"github.com/runnel-go/runnel/engine/internal/codec"
	"github.com/runnel-go/runnel/engine/internal/flow"
)

// The topics of notes, after [flink.Results].
const (
	stdout = iota + 1
	stderr
	progress
)

const reportInterval = 200 * time.Millisecond

// A report says how a worker is doing.
type report struct {
	Fragment, Index int
	Born, Number    int64 // which order its reports, even those that a restart repeats
	Mode            string
	Commits         int64
	Subtasks        []tally
}

type tally struct {
	Counts       []int64
	Idle         bool
	Accumulators []accum.Saved
}

// countsOf lists the counts of s. The first two start again with each worker.
func countsOf(s *flow.Subtask) []*atomic.Int64 {
	c := &s.Counts
	return []*atomic.Int64{&c.In, &c.Out, &c.Late, &c.InGap, &c.Unfired, &c.Done, &c.Total, &c.Watermark}
}

// reportRegularly returns a function that sends the last report.
func (w *worker) reportRegularly() (stop func() error) {
	last := report{Fragment: w.fragment, Index: w.index, Born: time.Now().UnixNano()}
	send := func() error {
		r, err := w.survey(last)
		if err == nil && !reflect.DeepEqual(r, last) {
			r.Number++
			last, err = r, w.sendReport(r)
		}
		return err
	}
	var reporting sync.WaitGroup
	stopped := make(chan struct{})
	reporting.Go(func() {
		for tick := time.Tick(reportInterval); ; {
			select {
			case <-tick:
				if err := send(); err != nil {
					w.part.Fail(err)
				}
			case <-stopped:
				return
			}
		}
	})
	return func() error {
		close(stopped)
		reporting.Wait()
		return send()
	}
}

func (w *worker) survey(r report) (report, error) {
	r.Mode, r.Commits, r.Subtasks = w.part.Runner().Mode(), w.commits.Load(), nil
	for _, s := range w.part.Task(w.fragment, w.index) {
		saved, err := s.Accumulators.SavePublished(w.part.Codec)
		if err != nil {
			return r, fmt.Errorf("%s: %w", s.Label, err)
		}
		slices.SortFunc(saved, func(a, b accum.Saved) int { return cmp.Compare(a.Name, b.Name) })
		t := tally{Idle: s.Counts.Idle.Load(), Accumulators: saved}
		for _, count := range countsOf(s) {
			t.Counts = append(t.Counts, count.Load())
		}
		r.Subtasks = append(r.Subtasks, t)
	}
	return r, nil
}

func (w *worker) sendReport(r report) error {
	writer := codec.New().NewWriter()
	writer.Data = flink.NewFrame(nil, flink.Note, 0, progress)
	if codec.Put(writer, &r); len(writer.Data) > flink.MaxNote {
		return fmt.Errorf("the accumulators of one subtask take %d bytes, but a cluster hands over at most %d", len(writer.Data), flink.MaxNote)
	}
	w.write(writer.Data)
	return writer.Err()
}

// forward copies what is written to a standard file to the client, until restore is called.
func (w *worker) forward(topic int, file **os.File) (restore func(), err error) {
	from, to, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	original, copied := *file, make(chan struct{})
	*file = to
	go func() {
		defer close(copied)
		buf := make([]byte, 64<<10)
		for held, err := 0, error(nil); err == nil; {
			var n int
			n, err = from.Read(buf[held:])
			text := buf[:held+n]
			// Only whole lines go, so that those of two workers do not mix.
			if end := bytes.LastIndexByte(text, '\n') + 1; err == nil && (end > 0 || len(text) < len(buf)) {
				text = text[:end]
			}
			if len(text) > 0 {
				_, _ = original.Write(text) // the TaskManager's own output, which may lead nowhere
				w.write(append(flink.NewFrame(nil, flink.Note, 0, topic), text...))
			}
			held = copy(buf, buf[len(text):held+n])
		}
	}()
	return func() {
		_ = to.Close() // the file stays in place, since abandoned functions may still look at it
		select {
		case <-copied:
		case <-time.After(5 * time.Second): // a process that a function started has it open
		}
	}, nil
}
