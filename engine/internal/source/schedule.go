package source

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"slices"

	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/format"
)

// A schedule lists the splits of an enumerator, and holds their positions.
type schedule interface {
	// takeSplits returns the splits to read now, and whether more may come. It
	// is called by r once all earlier splits have been read.
	takeSplits(r *fileReader) (splits []*split, more bool)
	position(r *fileReader) ([]byte, error)
}

// A boundedPosition is the position of a source without Watch. The JSON names are part of the checkpoint format.
type boundedPosition struct {
	// Version is 0 in a position that has no checksums and omits the splits that are done.
	Version int      `json:"Version,omitempty"`
	Splits  []*split `json:"Left"`
	// Excluded holds the listed files that are not to be read.
	Excluded []string        `json:"Excluded,omitempty"`
	Watched  json.RawMessage `json:"Watched,omitempty"` // set only in the position of another mode
}

const positionVersion = 2

// A boundedSchedule reads each file once.
type boundedSchedule struct {
	boundedPosition
	unfiltered   []File // listed, and not yet among the splits
	index, count int    // of the schedules that divide unfiltered
	counts       *flow.Counts
	isPlanned    bool
}

// addListedFiles completes the splits. It is idempotent.
func (b *boundedSchedule) addListedFiles(r *fileReader) {
	if b.isPlanned {
		return
	}
	var added []*split
	included := r.wanted(b.unfiltered)
	for _, f := range b.unfiltered {
		if len(included) > 0 && included[0].Path == f.Path {
			s := wholeFile(f)
			s.Whole = r.Custom != nil
			added, included = append(added, s), included[1:]
		} else if b.index == 0 {
			b.Excluded = append(b.Excluded, f.Path)
		}
	}
	b.Splits = append(b.Splits, divide(added, b.count)[b.index]...)
	b.unfiltered, b.isPlanned = nil, true
	for _, s := range b.Splits {
		b.counts.Total.Add(s.length())
	}
}

func (b *boundedSchedule) takeSplits(r *fileReader) (splits []*split, more bool) {
	b.addListedFiles(r)
	return slices.DeleteFunc(slices.Clone(b.Splits), func(s *split) bool { return s.Done }), false
}

func (b *boundedSchedule) position(r *fileReader) ([]byte, error) {
	b.addListedFiles(r)
	return json.Marshal(b.boundedPosition)
}

func isUnfinished(s *split) bool { return !s.Done }

// newBoundedSchedules divides the input among count schedules. It verifies the
// files against the positions, and adds those that are new since.
func (f Files) newBoundedSchedules(positions [][]byte, count int) ([]*boundedSchedule, error) {
	saved, err := Positions[boundedPosition](positions)
	if err != nil {
		return nil, err
	}
	var parts [][]*split
	var excluded []string
	hasFinishedPart := false
	for _, p := range saved {
		if p.Watched != nil {
			return nil, errOtherMode
		}
		if p.Version == saved[0].Version { // the other local subtasks save nothing
			parts, excluded = append(parts, p.Splits), append(excluded, p.Excluded...)
			hasFinishedPart = hasFinishedPart || !slices.ContainsFunc(p.Splits, isUnfinished)
		}
	}
	hasChecksums := len(saved) == 0 || saved[0].Version == positionVersion
	splits := slices.Concat(parts...)
	var removedPath string
	for _, s := range splits {
		wasDone := s.Done
		isRemoved, err := f.verifySplit(s, hasChecksums)
		if err != nil {
			return nil, err
		}
		if wasDone && !s.Done && hasFinishedPart {
			return nil, fmt.Errorf("%s has changed: it has grown since the source finished reading", s.Path)
		}
		if isRemoved {
			removedPath = s.Path
		}
	}
	listed, err := List(f.Path)
	if err != nil && (len(saved) == 0 || !isAbsent(err)) {
		return nil, err
	}
	added := getUnknownFiles(listed, splits, excluded)
	switch {
	case !hasChecksums: // completed files cannot be told from new ones
		for _, file := range added {
			excluded = append(excluded, file.Path)
		}
		added = nil
	case len(added) > 0 && hasFinishedPart:
		return nil, fmt.Errorf("%s has changed: %s was added after the source finished reading", f.Path, added[0].Path)
	case len(added) > 0 && removedPath != "":
		return nil, fmt.Errorf("%s has changed: %s is gone and %s is new, so a renamed file might be read twice", f.Path, removedPath, added[0].Path)
	}
	if len(parts) != count {
		parts = divide(splits, count)
	}
	schedules := make([]*boundedSchedule, count)
	for i := range schedules {
		schedules[i] = &boundedSchedule{boundedPosition: boundedPosition{Version: positionVersion, Splits: parts[i]}, unfiltered: added, index: i, count: count}
	}
	schedules[0].Excluded = excluded
	return schedules, nil
}

func getUnknownFiles(listed []File, splits []*split, excluded []string) []File {
	if len(splits)+len(excluded) == 0 {
		return listed
	}
	isKnown := map[string]bool{}
	for _, s := range splits {
		isKnown[getAbsolutePath(s.Path)] = true
	}
	for _, path := range excluded {
		isKnown[getAbsolutePath(path)] = true
	}
	return slices.DeleteFunc(listed, func(f File) bool { return isKnown[getAbsolutePath(f.Path)] })
}

// verifySplit checks that the consumed text of s is unchanged, and reopens s if
// its file has grown. A file may be removed once it is done.
func (f Files) verifySplit(s *split, hasChecksum bool) (isRemoved bool, err error) {
	info, err := os.Stat(s.Path)
	switch {
	case s.Done && isAbsent(err):
		return true, nil
	case err != nil:
		return false, format.Unreadable(s.Path, err)
	case s.Done && !info.Mode().IsRegular():
		return false, nil
	case !info.Mode().IsRegular():
		return false, newChangedError(s.Path)
	}
	isCoveredFromStart := hasChecksum && s.Checksum.Start == 0 && (s.Checksum.End > 0 || s.From == 0)
	if !isCoveredFromStart && info.Size() < s.Size {
		return false, newChangedError(s.Path)
	}
	if s.Checksum.End > s.Checksum.Start {
		err = f.verifyChecksum(s)
	}
	if isCoveredFromStart {
		s.Mark = fingerprint{} // it may cover text that has not been consumed
	}
	if info.Size() > s.Size && s.To == math.MaxInt64 {
		s.Done = false
	}
	s.Size = info.Size()
	return false, err
}

func (f Files) verifyChecksum(s *split) error {
	raw, err := os.Open(s.Path)
	if err != nil {
		return format.Unreadable(s.Path, err)
	}
	defer func() { _ = raw.Close() }() // it was only read
	text, err := format.Open(raw, f.opening())
	if err != nil {
		return err
	}
	sum, isInsideLine, err := text.ComputeChecksum(s.Checksum.Start, s.Checksum.End)
	_, isJSON := f.Format.(format.JSON)
	isRowExtended := isInsideLine && f.Custom == nil && !isJSON // its last row had no line end
	if err == nil && (sum != s.Checksum || isRowExtended) {
		return newChangedError(s.Path)
	}
	return err
}

func newChangedError(path string) error {
	return fmt.Errorf("%s has changed in the part that was already read", path)
}
