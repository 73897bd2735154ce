// Package sink holds the sinks that write outside the job.
package sink

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/format"
)

// File writes part files into a folder. A part is hidden until it is complete
// and, if the job takes checkpoints, covered by one.
type File struct {
	Dir     string
	Elem    reflect.Type
	Output  format.Output
	MaxSize int64
	MaxAge  time.Duration
}

// A part is a finished file that may not have been published yet.
type part struct {
	Dir, Name, Hidden string
	Subtask           int
	checkpoint        int64
}

type fileWriter struct {
	File
	sub     *flow.Subtask
	encoder *format.Encoder
	run     string // sets this run's names apart, and sorts after those of earlier runs
	owner   string // marks the hidden files as this sink's; empty without checkpoints
	count   int

	earlierPartCount int // counted by the first subtask, before any of them writes

	mu       sync.Mutex // guards file against the cleanup of an abandoned task
	file     *os.File
	current  part
	text     []byte // not yet written to file
	size     int64
	opened   int64
	finished []part
}

// Location implements [flow.Endpoint].
func (f File) Location() string {
	dir, err := filepath.Abs(f.Dir)
	if err != nil {
		dir = f.Dir
	}
	encoder, _ := f.Output.NewEncoder(f.Elem) // it was checked when the sink was added
	return filepath.Join(dir, "*"+encoder.Extension)
}

// countParts returns the number of published parts in the directory.
func (f File) countParts() (count int) {
	entries, _ := os.ReadDir(f.Dir) // writing reports a directory that cannot be used
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), "part-") {
			count++
		}
	}
	return count
}

// New implements [flow.Spec].
func (f File) New(s *flow.Subtask) flow.Operator {
	w := &fileWriter{File: f, sub: s, run: time.Now().UTC().Format("20060102T150405.000000") + "-" + strings.ToLower(rand.Text()[:6])}
	w.run = strings.Replace(w.run, ".", "", 1)
	w.encoder, _ = f.Output.NewEncoder(f.Elem) // it was checked when the sink was added
	if s.Index == 0 {
		w.earlierPartCount = f.countParts()
	}
	s.OnEnd(w.discard)
	return w
}

func (w *fileWriter) explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot write to %s: %w", w.Dir, format.RootCause(err))
}

func (w *fileWriter) check(err error) {
	if err != nil {
		w.sub.Fail(w.explain(err))
	}
}

const writeSize = 64 << 10

func (w *fileWriter) Process(_ int, b *flow.Batch) {
	for i := range b.Len {
		if w.file == nil {
			w.check(w.begin())
		}
		text, err := w.encoder.Append(w.text, b.Values.At(i))
		if err != nil {
			w.sub.FailAt(b, i, err)
		}
		if w.text = text; w.size+int64(len(text)) >= w.MaxSize {
			w.check(w.roll())
		} else if len(text) >= writeSize {
			w.check(w.flush())
		}
	}
}

func (w *fileWriter) Finish() {
	w.check(os.MkdirAll(w.Dir, 0o777))
	w.check(w.roll())
}

func (w *fileWriter) Deadline() int64 {
	if w.file == nil {
		return flow.MaxTime
	}
	return w.opened + w.MaxAge.Milliseconds()
}

func (w *fileWriter) Tick(int64) { w.check(w.roll()) }

func (w *fileWriter) begin() error {
	dir, err := filepath.Abs(w.Dir)
	if err == nil {
		err = os.MkdirAll(dir, 0o777)
	}
	if err != nil {
		return err
	}
	name := fmt.Sprintf("part-%s-%d-%06d%s", w.run, w.sub.Index, w.count, w.encoder.Extension)
	next := part{Dir: dir, Name: name, Hidden: fmt.Sprintf(".%s.inprogress%s.%d", name, w.owner, w.sub.Index), Subtask: w.sub.Index}
	file, err := os.OpenFile(filepath.Join(dir, next.Hidden), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.file, w.current, w.count = file, next, w.count+1
	w.text, w.size, w.opened = append(w.text[:0], w.encoder.Header...), 0, w.sub.Job().Now()
	return nil
}

func (w *fileWriter) flush() error {
	n, err := w.file.Write(w.text)
	w.size, w.text = w.size+int64(n), w.text[:copy(w.text, w.text[n:])]
	return err
}

// roll finishes the open part, if there is one.
func (w *fileWriter) roll() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.file == nil {
		return nil
	}
	for _, step := range []func() error{w.flush, w.file.Sync, w.file.Close} {
		if err := step(); err != nil {
			return err
		}
	}
	if w.file = nil; w.owner == "" {
		return publish([]part{w.current})
	}
	w.current.checkpoint = flow.MaxTime
	w.finished = append(w.finished, w.current)
	return nil
}

// discard removes what no checkpoint can refer to.
func (w *fileWriter) discard() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.file != nil {
		_ = w.file.Close() // the job has failed already, and what is left is hidden
		_ = os.Remove(w.file.Name())
	}
}

func (w *fileWriter) Recover(job string, prepared [][]byte) error {
	if len(prepared) == 0 && w.earlierPartCount > 0 {
		fmt.Fprintf(w.sub.Job().Runner.Stderr(), "%s: %s already holds the output of an earlier run (part files: %d), and this job adds to it; "+
			"delete those files or use another directory to keep records from appearing twice\n", w.sub.Label, w.Dir, w.earlierPartCount)
	}
	// Each subtask sees to the files of certain earlier ones, its namesake among
	// them, so none removes what another is publishing or has begun to write.
	mine := func(subtask int) bool { return subtask%w.sub.Parallelism == w.sub.Index }
	for _, p := range prepared {
		var parts []part
		if err := json.Unmarshal(p, &parts); err != nil {
			return fmt.Errorf("the checkpoint is of another kind of sink: %w", err)
		}
		if err := publish(slices.DeleteFunc(parts, func(p part) bool { return !mine(p.Subtask) })); err != nil {
			return w.explain(err)
		}
	}
	if err := os.MkdirAll(w.Dir, 0o777); err != nil || job == "" {
		return w.explain(err)
	}
	w.owner = fmt.Sprintf("-%.8x", sha256.Sum256([]byte(job)))
	entries, err := os.ReadDir(w.Dir)
	for _, e := range entries {
		_, index, _ := strings.Cut(e.Name(), ".inprogress"+w.owner+".")
		var subtask int
		if _, unparsed := fmt.Sscan(index, &subtask); unparsed == nil && mine(subtask) {
			err = errors.Join(err, os.Remove(filepath.Join(w.Dir, e.Name())))
		}
	}
	return w.explain(err)
}

func (w *fileWriter) Prepare(checkpoint int64) ([]byte, error) {
	err := w.roll()
	if err == nil && len(w.finished) > 0 {
		err = syncDir(w.Dir)
	}
	if err != nil {
		return nil, w.explain(err)
	}
	for i := range w.finished {
		w.finished[i].checkpoint = min(w.finished[i].checkpoint, checkpoint)
	}
	return json.Marshal(w.finished)
}

func (w *fileWriter) Commit(checkpoint int64) error {
	n := 0
	for n < len(w.finished) && w.finished[n].checkpoint <= checkpoint {
		n++
	}
	if err := publish(w.finished[:n]); err != nil {
		return w.explain(err)
	}
	w.finished = w.finished[n:]
	return nil
}

// publish gives parts their names. One that is not hidden any more has been
// published before, and its reader may have taken it away since.
func publish(parts []part) error {
	for _, p := range parts {
		hidden, name := filepath.Join(p.Dir, p.Hidden), filepath.Join(p.Dir, p.Name)
		if _, err := os.Lstat(hidden); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if _, err := os.Lstat(name); err == nil {
			return fmt.Errorf("%s exists already", p.Name)
		}
		if err := os.Rename(hidden, name); err != nil {
			return err
		}
	}
	if len(parts) == 0 {
		return nil
	}
	return syncDir(parts[0].Dir)
}

func syncDir(path string) error {
	if runtime.GOOS == "windows" { // where a folder cannot be synced
		return nil
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
