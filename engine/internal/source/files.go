package source

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"reflect"
	"slices"
	"time"

	"github.com/runnel-go/runnel/engine/internal/column"
	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/format"
	"github.com/runnel-go/runnel/engine/internal/udf"
)

// Files is the records in the files at Path.
type Files struct {
	Path     string
	Elem     reflect.Type
	Format   format.Format // one of these two is set
	Custom   *udf.Func     // a func(io.Reader, emit func(T)) error
	Encoding string
	Filter   *udf.Func     // a func(path string) bool; may be nil
	Watch    time.Duration // if set, there is one subtask
	BadRows  string        // the side output that takes them, laid out as [format.BadRow]
}

// Readers implements [flow.Source].
func (f Files) Readers(subtasks []*flow.Subtask) ([]flow.Reader, error) {
	return f.Resume(subtasks, nil)
}

// Location implements [flow.Endpoint].
func (f Files) Location() string { return getAbsolutePath(f.Path) }

func getAbsolutePath(path string) string {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return path // opening it will report the error
	}
	return absolute
}

// Resume implements [flow.Resumable]. Local subtasks share one enumerator. On a cluster each has its own.
func (f Files) Resume(subtasks []*flow.Subtask, positions [][]byte) (readers []flow.Reader, err error) {
	isDistributed := subtasks[0].Job().IsDistributed
	enumerators := make([]*enumerator, 1)
	if isDistributed {
		enumerators = make([]*enumerator, len(subtasks))
	}
	for i := range enumerators {
		enumerators[i] = &enumerator{caughtUp: map[*split]*cursor{}}
	}
	for i, s := range subtasks {
		if f.BadRows != "" && s.Side(f.BadRows) == nil {
			return nil, fmt.Errorf("nothing in this job reads the bad rows, so they would vanish; add a sink to SideOutput(%q, engine.BadRow{}) and run both with Execute", f.BadRows)
		}
		e := enumerators[i%len(enumerators)]
		r := &fileReader{Files: f, sub: s, task: s.Thread, enumerator: e, index: len(e.readers), out: flow.Batch{Values: column.New(f.Elem, 0)}}
		if f.Filter != nil {
			r.filter = s.Bind(f.Filter, flow.Roles{flow.Column}, flow.Roles{flow.Column})
		}
		if f.Custom != nil {
			r.custom = newCustom(r)
		}
		s.OnEnd(func() {
			if !r.hasEnded { // at the end of input, other subtasks may still be parsing
				e.files.closeAll()
			}
		})
		e.readers, readers = append(e.readers, r), append(readers, r)
	}
	if f.Watch > 0 {
		enumerators[0].schedule, err = newWatcher(enumerators[0].readers[0], positions)
		return readers, err
	}
	schedules, err := f.newBoundedSchedules(positions, len(enumerators))
	for i, schedule := range schedules {
		enumerators[i].schedule = schedule
		schedule.counts = &enumerators[i].readers[0].sub.Counts
		for _, r := range enumerators[i].readers {
			r.sub.Counts.Total.Store(0)
		}
		if f.Filter == nil || len(schedule.unfiltered) == 0 { // the user's filter can only be called once the job runs
			schedule.addListedFiles(enumerators[i].readers[0])
		}
	}
	if err != nil {
		return nil, err
	}
	return readers, nil
}

// A fileReader is one subtask of a file source. It takes one segment at a time from its enumerator.
type fileReader struct {
	Files
	sub        *flow.Subtask
	task       *flow.Thread
	filter     *flow.Caller
	custom     *custom
	enumerator *enumerator
	index      int // among the enumerator's readers
	output     flow.SegmentOutput

	out         flow.Batch
	badRows     []format.BadRow // to be sent with out
	recordBytes int64           // the mean size of the records in the latest chunk
	isFast      bool            // the latest chunk took less than fastChunkTime
	isWaiting   bool            // guarded by the enumerator's mutex
	hasEnded    bool
}

func (r *fileReader) wanted(files []File) (kept []File) {
	if r.filter == nil {
		return files
	}
	paths, keep := make([]string, len(files)), column.New(r.Filter.Out, len(files))
	for i, f := range files {
		paths[i] = f.Path
	}
	r.filter.Map(column.Of(paths), &keep, len(files))
	for i, yes := range column.As[bool](keep, len(files)) {
		if yes {
			kept = append(kept, files[i])
		}
	}
	return kept
}

// Connect implements [flow.SegmentedReader].
func (r *fileReader) Connect(output flow.SegmentOutput, trackers []*flow.SplitTracker, canDefer bool) {
	r.output = output
	r.enumerator.trackers, r.enumerator.canDefer = trackers, canDefer
	bounded, isBounded := r.enumerator.schedule.(*boundedSchedule)
	hasInput := !isBounded || len(bounded.unfiltered) > 0 || slices.ContainsFunc(bounded.Splits, isUnfinished)
	// On a cluster a tracker serves one running reader, or those of one task.
	if hasInput && (r.sub.Parallelism == 1 || !r.sub.Job().IsDistributed) {
		r.enumerator.setUnlisted(true)
	}
}

// ReleaseDeferred implements [flow.SegmentedReader].
func (r *fileReader) ReleaseDeferred() bool {
	for {
		hasBegun, isComplete := r.enumerator.takeRelease(r)
		if !hasBegun {
			return isComplete
		}
		r.pushDecoded()
		r.output.EndSegment()
	}
}

func (r *fileReader) Position() ([]byte, error) { return r.enumerator.getPosition(r) }

func (r *fileReader) Read(limit int) (int, bool) {
	work, more := r.enumerator.takeSegment(r, limit)
	if work == nil {
		r.hasEnded = !more
		return 0, more
	}
	count := r.pushDecoded()
	if work.chunk != nil {
		count += r.parseChunk(work, limit)
	}
	if work.err != nil {
		r.sub.Fail(work.err)
	}
	r.output.EndSegment()
	if count == 0 {
		r.sub.Wake()
	}
	return count, true
}

// Below fastChunkTime, a chunk may hold several batches without delaying barriers.
const fastChunkTime = 5 * time.Millisecond

func (r *fileReader) parseChunk(work *segmentWork, limit int) (count int) {
	file, start := work.file, time.Now()
	defer r.enumerator.files.release(file)
	var err error
	if file.parsers[r.index] == nil {
		file.parsers[r.index], err = format.NewChunkDecoder(r.Format, file.text)
	}
	if err != nil {
		r.sub.Fail(err)
	}
	parser := file.parsers[r.index]
	format.LoadChunk(parser, work.chunk)
	for isAtEnd := false; !isAtEnd; {
		isAtEnd, err = r.decode(parser, limit, work.chunk.End)
		count += r.pushDecoded()
		if err != nil {
			r.sub.Fail(err)
		}
	}
	// Rounded up, because the task raises its limit only after a read that reaches it.
	r.recordBytes = (work.chunk.End-work.chunk.Start)/int64(max(1, count)) + 1
	r.isFast = time.Since(start) < fastChunkTime
	return count
}

// decode fills out with up to limit records that begin before end, and reports whether there are no more.
func (r *fileReader) decode(decoder format.Decoder, limit int, end int64) (isAtEnd bool, err error) {
	values := &r.out.Values
	values.Reserve(limit)
	values.Clear(limit)
	count := 0
	for count < limit && err == nil {
		err = decoder.Next(values.At(count), end)
		if err == nil {
			count++
			continue
		}
		badRow, isBadRow := errors.AsType[*format.BadRow](err)
		if isBadRow && r.BadRows != "" {
			values.Type.Zero(values.At(count))
			r.badRows, err = append(r.badRows, *badRow), nil
		}
	}
	r.out.Len = count
	if errors.Is(err, io.EOF) {
		return true, nil
	}
	return false, err
}

// pushDecoded pushes out and badRows, and returns the length of out.
func (r *fileReader) pushDecoded() int {
	for i := range r.badRows {
		r.sub.Side(r.BadRows).Forward(&flow.Batch{Len: len(r.badRows), Values: column.Of(r.badRows)}, i)
	}
	r.sub.Push(&r.out)
	count := r.out.Len
	r.out.Len, r.badRows = 0, nil
	return count
}

func (f Files) opening() format.Opening {
	return format.Opening{Encoding: f.Encoding, Binary: f.Custom != nil && f.Encoding == ""}
}
