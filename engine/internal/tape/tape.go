// Package tape holds input that can be played again: what a user has fed to a
// manual source, or what a live source was recorded to give. A job that reads
// only tapes and bounded sources runs on the tapes' clock.
package tape

import (
	"errors"
	"maps"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/runnel-go/runnel/engine/internal/column"
	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/udf"
)

// A Kind is a kind of entry.
type Kind uint8

// The kinds of entry.
const (
	Record    Kind = iota
	Watermark      // Time is the watermark
	Idle
	Wait    // nothing but the clock moves
	Advance // the clock moves on by Time
	End
)

// An Entry is one thing that happened at a source.
type Entry struct {
	Kind  Kind
	Order int64         // among the entries of all tracks
	Value column.Column // one record, which nobody changes
	Time  int64         // a record's timestamp, or MinTime
	Clock int64         // the processing time that comes before it, or MinTime
}

// A Track is the entries of one source. It is a [flow.Source] and is safe for concurrent use.
type Track struct {
	Elem      reflect.Type
	Timestamp *udf.Func // gives records their timestamps, if set
	Start     int64     // the clock before the first entry, or MinTime if that does not matter
	Manual    bool      // a user feeds it
	Stepped   bool      // whoever runs the job drives its player

	mu      sync.Mutex
	entries []Entry
	players map[*Player]bool
}

var order atomic.Int64

// ErrEnded is the error of adding to a track after its end.
var ErrEnded = errors.New("the source has been closed")

// Add appends entries. It returns the order of the last one, and the players that have yet to play it.
func (t *Track) Add(entries ...Entry) (last int64, players []*Player, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ended() {
		return 0, nil, ErrEnded
	}
	for _, e := range entries {
		last = order.Add(1)
		e.Order = last
		t.entries = append(t.entries, e)
	}
	for p := range t.players {
		flow.Signal(p.added)
	}
	return last, slices.Collect(maps.Keys(t.players)), nil
}

func (t *Track) ended() bool { return len(t.entries) > 0 && t.entries[len(t.entries)-1].Kind == End }

// Ended reports whether the last entry is the end.
func (t *Track) Ended() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.ended()
}

// Entries returns the entries so far, which must not be changed.
func (t *Track) Entries() []Entry {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clip(t.entries)
}

// Records counts the records.
func (t *Track) Records() (n int) {
	for _, e := range t.Entries() {
		if e.Kind == Record {
			n++
		}
	}
	return n
}

// Copy returns a track with the entries so far, to which nobody else adds.
func (t *Track) Copy() *Track {
	return &Track{Elem: t.Elem, Timestamp: t.Timestamp, Start: t.Start, entries: t.Entries()}
}

// GoFirst puts the entries of a track that nobody plays yet before those of all
// tracks that have not been told to.
func (t *Track) GoFirst() {
	for i := range t.entries {
		t.entries[i].Order -= 1 << 62
	}
}

func (t *Track) follow(p *Player, on bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.players == nil {
		t.players = map[*Player]bool{}
	}
	if t.players[p] = true; !on {
		delete(t.players, p)
	}
}

// Readers implements [flow.Source].
func (t *Track) Readers(subtasks []*flow.Subtask) ([]flow.Reader, error) {
	s := subtasks[0] // a track's node is serial
	r := &Reader{track: t, sub: s, given: make(chan []Entry, 1), pushed: make(chan struct{}, 1), watermark: flow.MinTime}
	r.out.Values = column.New(t.Elem, 1)
	if t.Timestamp != nil {
		r.stamp, r.stamped = s.Bind(t.Timestamp, flow.Roles{flow.Column}, flow.Roles{flow.Column}), column.New(t.Timestamp.Out, 1)
	}
	return []flow.Reader{r}, nil
}
