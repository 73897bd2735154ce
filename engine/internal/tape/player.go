package tape

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/runnel-go/runnel/engine/internal/flow"
)

// A Job is what a player needs of the job that it feeds.
type Job interface {
	// Settle returns once all that has been pushed has had its effects, with the
	// processing time at which something is next due.
	Settle(ctx context.Context) (deadline int64, err error)
	Done() <-chan struct{}
	Err() error
}

// ErrJobEnded is the error of playing to a job that has ended.
var ErrJobEnded = errors.New("the job has ended")

// A Player plays the tracks of one job in the order in which their entries were added.
type Player struct {
	// OwnClock is set if the job's processing time is the player's.
	OwnClock bool

	job     Job
	cursors []*cursor
	clock   atomic.Int64
	added   chan struct{}
	retired chan struct{}

	mu       sync.Mutex
	settled  []int64       // for each cursor, the order up to which its entries have had their effects
	progress chan struct{} // closed when that changes
}

type cursor struct {
	track   *Track
	readers []*Reader
	next    int
}

// NewPlayer returns the player of a job that reads the given tracks.
func NewPlayer(job Job, tracks []*Track) *Player {
	p := &Player{job: job, added: make(chan struct{}, 1), retired: make(chan struct{}), progress: make(chan struct{})}
	start := int64(flow.MinTime)
	for _, t := range tracks {
		if start = max(start, t.Start); p.position(t) < 0 {
			p.cursors, p.settled = append(p.cursors, &cursor{track: t}), append(p.settled, 0)
		}
	}
	if start == flow.MinTime {
		start = time.Now().UnixMilli()
	}
	p.clock.Store(start)
	return p
}

func (p *Player) position(t *Track) int {
	return slices.IndexFunc(p.cursors, func(c *cursor) bool { return c.track == t })
}

// Now returns the player's clock.
func (p *Player) Now() int64 { return p.clock.Load() }

// Job returns the job that p feeds.
func (p *Player) Job() Job { return p.job }

// Retire is called when the job has restarted, with another player.
func (p *Player) Retire() { close(p.retired) }

// Attach makes p feed a reader of one of its tracks.
func (p *Player) Attach(r *Reader) {
	c := p.cursors[p.position(r.track)]
	c.readers = append(c.readers, r)
}

// Start plays the tracks as they grow, from when ready returns until ctx or the
// job ends, unless they are stepped.
func (p *Player) Start(ctx context.Context, ready func()) {
	if p.cursors[0].track.Stepped {
		return
	}
	for _, c := range p.cursors {
		c.track.follow(p, true)
	}
	go func() {
		ready()
		for p.playAll(ctx) == nil {
			select {
			case <-p.added:
			case <-ctx.Done():
			}
		}
		for _, c := range p.cursors {
			c.track.follow(p, false)
		}
	}()
}

func (p *Player) playAll(ctx context.Context) error {
	const longestRun = 1024
	for _, _, ok := p.Next(); ok; _, _, ok = p.Next() {
		if err := p.Play(ctx, longestRun); err != nil {
			return err
		}
	}
	if _, err := p.job.Settle(ctx); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, c := range p.cursors {
		if c.next > 0 {
			p.settled[i] = c.track.Entries()[c.next-1].Order
		}
	}
	close(p.progress)
	p.progress = make(chan struct{})
	return ctx.Err()
}

// Await returns once a track's entry of the given order has had its effects, or the job or ctx has ended.
func (p *Player) Await(ctx context.Context, t *Track, order int64) {
	for {
		p.mu.Lock()
		settled, progress := p.settled[p.position(t)], p.progress
		p.mu.Unlock()
		if settled >= order {
			return
		}
		select {
		case <-progress:
		case <-p.retired:
			return
		case <-p.job.Done():
			return
		case <-ctx.Done():
			return
		}
	}
}

// Next returns the entry that is played next, and its track.
func (p *Player) Next() (e Entry, t *Track, ok bool) {
	for _, c := range p.cursors {
		if entries := c.track.Entries(); c.next < len(entries) && (!ok || entries[c.next].Order < e.Order) {
			e, t, ok = entries[c.next], c.track, true
		}
	}
	return e, t, ok
}

// Play plays the next entry, and up to limit in all if they directly follow it.
func (p *Player) Play(ctx context.Context, limit int) error {
	e, t, _ := p.Next()
	c, target := p.cursors[p.position(t)], e.Clock
	if e.Kind == Advance {
		target = p.Now() + e.Time
	}
	for p.OwnClock && p.Now() < target {
		if err := p.Hop(ctx, target); err != nil {
			return err
		}
	}
	entries, n := t.Entries()[c.next:], 1
	for e.Kind == Record && n < min(limit, len(entries)) && entries[n].Kind == Record && entries[n].Order == e.Order+int64(n) && entries[n].Clock == e.Clock {
		n++
	}
	if c.next += n; e.Kind == Wait || e.Kind == Advance {
		return nil
	}
	for _, r := range c.readers {
		r.given <- entries[:n]
		r.sub.Wake()
		select {
		case <-r.pushed:
		case <-p.job.Done():
			return ErrJobEnded
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// Hop moves the clock to target, or only as far as the next thing that is due,
// so that each timer goes off at its own time.
func (p *Player) Hop(ctx context.Context, target int64) error {
	deadline, err := p.job.Settle(ctx)
	if err != nil {
		return err
	}
	if p.clock.Store(max(p.Now(), min(deadline, target))); deadline <= target {
		_, err = p.job.Settle(ctx)
	}
	return err
}
