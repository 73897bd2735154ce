package operator

import (
	"github.com/runnel-go/runnel/engine/internal/btree"
	"github.com/runnel-go/runnel/engine/internal/column"
	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/timer"
)

// A joinSide holds what one input of an interval join has brought.
type joinSide struct {
	lower, upper int64    // where the other side's times may lie, from a record's own
	buffers      []buffer // by slot
	spilled      int      // records added to far buffers
	warmed       int      // keeps the compiler from dropping the loads of warm

	// The records lie in chunks of cells, in order of arrival. A chunk is used
	// again once all in it have expired, whether or not buffers still list them.
	values       column.Column
	next, chunks int32
	latest       int64 // the largest time in the chunk being filled
	filled       timer.Queue
	reusable     []int32
}

const cellsPerChunk = 256

// A buffer lists one key's records in order of time. It is one cache line,
// which is all that most keys need.
type buffer struct {
	near [nearRecords]buffered // the last n are in use
	n    int
	far  *btree.Tree[bufferedCell] // in place of near, if that is too small; keyed by time
}

const nearRecords = 3

type buffered struct {
	time int64
	cell int32
	// spared is set if the watermark had reached its expiry when it came. As in
	// Flink, it then stays until the watermark next moves.
	spared bool
}

// A bufferedCell is a buffered without its time.
type bufferedCell struct {
	cell   int32
	spared bool
}

func toBuffered(entry btree.Entry[bufferedCell]) buffered {
	return buffered{entry.Key, entry.Value.cell, entry.Value.spared}
}

// getNear returns the records of a buffer whose far is nil.
func (b *buffer) getNear() []buffered { return b.near[nearRecords-b.n:] }

func (b *buffer) addFar(r buffered) { b.far.Insert(r.time, bufferedCell{r.cell, r.spared}) }

// claim returns a free cell for a record of time t.
func (s *joinSide) claim(t, watermark int64) int32 {
	if s.next%cellsPerChunk == 0 {
		s.beginChunk(t, watermark)
	}
	s.latest = max(s.latest, t)
	s.next++
	return s.next - 1
}

func (s *joinSide) beginChunk(t, watermark int64) {
	if s.chunks > 0 {
		s.filled.Add(s.next/cellsPerChunk-1, s.expiry(s.latest)+1)
	}
	s.latest = t
	if _, s.reusable = s.filled.Pop(watermark, 1, s.reusable); len(s.reusable) > 0 {
		s.next = s.reusable[0] * cellsPerChunk
		return
	}
	s.next, s.chunks = s.chunks*cellsPerChunk, s.chunks+1
	s.values.Reserve(int(s.chunks) * cellsPerChunk)
}

func (s *joinSide) expiry(t int64) int64 { return t + max(s.upper, 0) }

func (s *joinSide) expired(r buffered, watermark int64) bool {
	expiry := s.expiry(r.time)
	return expiry < watermark || expiry == watermark && !r.spared
}

// unexpired returns a copy of a key's records that have not expired.
func (s *joinSide) unexpired(slot int32, watermark int64) []buffered {
	return s.appendMatches(nil, slot, flow.MinTime+1, flow.MaxTime, watermark)
}

// warm brings the buffers of the given slots into the cache.
func (s *joinSide) warm(slots []int32) {
	column.Warm(s.buffers, slots)
	farCount := 0
	for _, slot := range slots {
		far := s.buffers[slot].far
		if far != nil {
			farCount += far.Len()
		}
	}
	s.warmed = farCount
}

// appendMatches appends a key's unexpired records with times from first to last.
func (s *joinSide) appendMatches(matches []buffered, slot int32, first, last, watermark int64) []buffered {
	b := &s.buffers[slot]
	if b.far == nil {
		near, earlier := b.getNear(), 0
		for _, r := range near { // without a branch to mispredict
			earlier += column.OneIf(r.time < first)
		}
		for _, r := range near[earlier:] {
			if r.time <= last && !s.expired(r, watermark) {
				matches = append(matches, r)
			}
		}
		return matches
	}
	s.dropExpired(b, watermark)
	for entry := range b.far.After(first - 1) {
		if entry.Key > last {
			break
		}
		matches = append(matches, toBuffered(entry))
	}
	return matches
}

// dropExpired removes the expired records of a buffer whose far is set. They all precede the others.
func (s *joinSide) dropExpired(b *buffer, watermark int64) {
	for b.far.Len() > 0 && s.expired(toBuffered(b.far.First()), watermark) {
		b.far.DeleteFirst()
	}
}

// prune drops a key's expired records, and returns how many are left.
func (s *joinSide) prune(slot int32, watermark int64) int {
	b := &s.buffers[slot]
	if b.far == nil {
		for b.n > 0 && s.expired(b.getNear()[0], watermark) {
			b.n--
		}
		return b.n
	}
	s.dropExpired(b, watermark)
	count := b.far.Len()
	if count <= nearRecords {
		s.appendMatches(b.near[nearRecords-count:][:0], slot, flow.MinTime+1, flow.MaxTime, watermark)
		b.n, b.far = count, nil
	}
	return count
}

func (s *joinSide) add(slot int32, r buffered, watermark int64) {
	b := &s.buffers[slot]
	if b.far != nil {
		s.prune(slot, watermark)
	}
	if near := &b.near; b.far == nil && (b.n < nearRecords || s.expired(near[0], watermark)) {
		near[0], near[1], near[2], b.n = near[1], near[2], r, min(b.n+1, nearRecords)
		for i := nearRecords - 1; i > nearRecords-b.n && near[i-1].time > r.time; i-- {
			near[i-1], near[i] = r, near[i-1]
		}
		return
	}
	if b.far == nil {
		b.far = btree.New[bufferedCell]()
		for _, near := range b.near {
			b.addFar(near)
		}
	}
	b.addFar(r)
	s.spilled++
}
