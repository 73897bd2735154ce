package source

import (
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/runnel-go/runnel/engine/internal/format"
)

var errOtherMode = errors.New("the option Watch has been added or taken away since the checkpoint")

// A watched file is followed by its identity, whatever it is renamed to.
type watched struct {
	split
	ID     string
	Origin string // the path that it was first seen at
	// Modified is its time of change at the latest look. Rotated files that are newer came after it.
	Modified int64 `json:",omitempty"`
	// These two are of the latest look, and seen is what they were when it was last read.
	state, seen fileState
	closed      bool // it has been read as a file that will not grow
}

type fileState struct{ size, modified int64 }

func stateOf(f File) fileState { return fileState{f.Size(), f.ModTime().UnixNano()} }

// A watcher is the schedule that looks for new files and new lines at an interval.
type watcher struct {
	r      *fileReader
	files  []*watched
	due    []*watched
	looked time.Time
	alarm  *time.Timer
}

type watchPosition struct {
	Watched []*watched
	Left    json.RawMessage `json:",omitempty"`
}

func newWatcher(r *fileReader, positions [][]byte) (*watcher, error) {
	earlier, err := Positions[watchPosition](positions)
	if err != nil {
		return nil, err
	}
	// A file that is yet to come is waited for, but a folder that is not there is a slip.
	if folder := filepath.Dir(filepath.Clean(r.Path)); !strings.ContainsAny(folder, "*?[") {
		if _, err := os.Stat(folder); err != nil {
			return nil, format.Unreadable(folder, err)
		}
	}
	w := &watcher{r: r, files: []*watched{}, alarm: time.AfterFunc(r.Watch, r.sub.Wake)}
	r.sub.OnEnd(func() { w.alarm.Stop() })
	for _, p := range earlier {
		if p.Left != nil {
			return nil, errOtherMode
		}
		w.files = append(w.files, p.Watched...)
	}
	return w, nil
}

func (w *watcher) position(*fileReader) ([]byte, error) {
	return json.Marshal(watchPosition{Watched: w.files})
}

func (w *watcher) takeSplits(*fileReader) (splits []*split, more bool) {
	if time.Since(w.looked) >= w.r.Watch {
		w.look()
		w.looked = time.Now()
	}
	if len(w.due) == 0 {
		w.alarm.Reset(w.r.Watch - time.Since(w.looked))
	}
	for _, t := range w.due {
		splits = append(splits, &t.split)
	}
	w.due = nil
	return splits, true
}

// look finds the files that have something new. Older files come first, so a
// rotated log is finished before its successor is begun.
func (w *watcher) look() {
	all, err := List(w.r.Path)
	if err != nil && !isAbsent(err) {
		w.r.sub.Fail(err)
	}
	listed := w.r.wanted(all)
	present := map[string]File{}
	for _, f := range listed {
		present[identity(f)] = f
	}
	kept, known, nearby := []*watched{}, map[string]bool{}, folders{}
	var lost, behind []*watched
	for _, t := range w.files {
		f, ok := present[t.ID]
		if t.Path == t.Origin && t.Modified != 0 && (!ok || w.mayHaveRotated(t, f)) {
			behind = append(behind, new(*t))
		}
		if !ok {
			f, ok = nearby.find(t, func(f File) bool { return identity(f) == t.ID })
		}
		if ok && (stateOf(f) == t.state || f.Size() >= t.Size && w.continues(t, f)) {
			kept, known[t.ID] = append(kept, w.update(t, f)), true
		} else {
			lost = append(lost, t)
		}
	}
	for _, t := range lost { // it may live on in a copy: saved anew, packed, or copied and then truncated
		if f, ok := nearby.find(t, func(f File) bool {
			return !known[identity(f)] && (w.isCopy(t, f) || w.isPacked(t, f)) && (f.Path != t.Path || f.Size() >= t.Size)
		}); ok {
			t.ID, t.closed = identity(f), false
			kept, known[t.ID] = append(kept, w.update(t, f)), true
		}
	}
	earlier := kept
	begin := func(f File, origin string) {
		if id := identity(f); !known[id] && !slices.ContainsFunc(earlier, func(t *watched) bool { return f.Path != t.Origin && w.isCopy(t, f) }) {
			kept, known[id] = append(kept, w.update(&watched{split: *wholeFile(f), ID: id, Origin: origin}, f)), true
		}
	}
	for origin, f := range missedRotations(behind, nearby) {
		begin(f, origin)
	}
	for _, f := range listed {
		begin(f, f.Path)
	}
	w.files = kept
}

// mayHaveRotated is given the file that has t's identity. While the job was
// down, that may have been copied, truncated and written past its old length.
func (w *watcher) mayHaveRotated(t *watched, f File) bool {
	resumed := w.looked.IsZero()
	return f.Path != t.Path || f.Size() < t.Size || resumed && (t.Mark.Length == 0 || !w.continues(t, f))
}

var rotatedName = regexp.MustCompile(`([.-]\d[\d_-]*)+(\.gz)?$`)

// missedRotations yields the files that have had a log's name since it was
// last looked at, oldest first, each after that name.
func missedRotations(logs []*watched, folders folders) iter.Seq2[string, File] {
	return func(yield func(string, File) bool) {
		since, searched := map[string]int64{}, map[string]bool{}
		var rotated []File
		for _, t := range logs {
			since[filepath.Clean(t.Origin)] = t.Modified
			if folder := filepath.Dir(t.Origin); !searched[folder] {
				searched[folder], rotated = true, append(rotated, folders.files(folder)...)
			}
		}
		slices.SortStableFunc(rotated, func(a, b File) int { return a.ModTime().Compare(b.ModTime()) })
		for _, f := range rotated {
			if origin, ok := rotatedFrom(f.Path, since); ok && stateOf(f).modified > since[origin] && !yield(origin, f) {
				return
			}
		}
	}
}

// rotatedFrom returns the one of the logs whose name path extends by numbers. That name may end in one itself.
func rotatedFrom(path string, logs map[string]int64) (string, bool) {
	numbers := rotatedName.FindStringIndex(path)
	for end := len(path) - 1; numbers != nil && end >= numbers[0]; end-- {
		if _, ok := logs[path[:end]]; ok && strings.ContainsRune(".-", rune(path[end])) {
			return path[:end], true
		}
	}
	return "", false
}

// update notes how a file is now, and makes it due if that calls for reading it.
func (w *watcher) update(t *watched, f File) *watched {
	quiet := stateOf(f) == t.state
	t.Path, t.Size, t.state, t.Modified = f.Path, f.Size(), stateOf(f), stateOf(f).modified
	t.modified = f.ModTime()
	closing := quiet && !t.closed && t.Path != t.Origin // the last line of a rotated file waits no longer
	if w.r.Custom != nil && !quiet {                    // only its function knows where a record ends
		return t
	}
	if t.state != t.seen || closing {
		t.seen, t.closed, t.growing = t.state, closing, !closing && w.r.Custom == nil
		w.due = append(w.due, t)
	}
	return t
}

// folders holds the files of each folder that one look has read.
type folders map[string][]File

func (read folders) files(folder string) []File {
	if _, ok := read[folder]; !ok {
		entries, _ := os.ReadDir(folder) // it may have gone with the file
		read[folder] = nil
		for _, e := range entries {
			path := filepath.Join(folder, e.Name())
			if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
				read[folder] = append(read[folder], File{path, info})
			}
		}
	}
	return read[folder]
}

// find looks through the folder that a file was last in.
func (read folders) find(t *watched, is func(File) bool) (File, bool) {
	files := read.files(filepath.Dir(t.Path))
	if i := slices.IndexFunc(files, is); i >= 0 {
		return files[i], true
	}
	return File{}, false
}

// isCopy reports whether f has t's text under t's name or a rotated form of it.
func (w *watcher) isCopy(t *watched, f File) bool {
	suffix, ok := strings.CutPrefix(filepath.Base(f.Path), filepath.Base(t.Origin))
	return ok && t.Mark.Length > 0 && (suffix == "" || strings.IndexAny(suffix, ".-") == 0) &&
		filepath.Dir(f.Path) == filepath.Dir(t.Path) && w.continues(t, f)
}

// isPacked reports whether f is t, which was a rotated file when it was first seen, packed under its next number.
func (w *watcher) isPacked(t *watched, f File) bool {
	log := func(path string) string { return rotatedName.ReplaceAllString(filepath.Base(path), "") }
	return strings.HasSuffix(f.Path, ".gz") && !strings.HasSuffix(t.Path, ".gz") && t.Mark.Length > 0 && log(f.Path) == log(t.Origin) && w.continues(t, f)
}

// continues reports whether f begins with the text that has been read of t.
func (w *watcher) continues(t *watched, f File) bool {
	raw, err := os.Open(f.Path)
	if err != nil {
		return identity(f) == t.ID // reading it will tell
	}
	defer func() { _ = raw.Close() }() // it was only read
	how := w.r.opening()
	how.Growing = true
	text, err := format.Open(raw, how)
	if err != nil {
		return false
	}
	head, err := text.Head(markLength)
	if err != nil || !t.Mark.matches(head) {
		return false
	}
	isResuming := w.looked.IsZero()
	if !isResuming && identity(f) == t.ID && f.Size() > t.Size {
		return true // reading all of a file again whenever it grows would take quadratic time
	}
	sum, _, err := text.ComputeChecksum(t.Checksum.Start, t.Checksum.End)
	if err != nil || sum == t.Checksum || sum.End < t.Checksum.End { // a copy may lack the last lines
		return err == nil
	}
	if isResuming && f.Path == t.Path && t.Mark.Length == markLength {
		w.r.sub.Fail(fmt.Errorf("%w; restore the file, or start afresh by deleting the job's checkpoint directory", newChangedError(f.Path)))
	}
	return false
}
