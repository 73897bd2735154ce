package rt

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// An Access is what code does to variables that others can see.
type Access uint8

const (
	None Access = iota
	Read
	Write

	// resting is the state of a reader between two batches. It holds nothing, but
	// stays among the holders until someone wants the lock, so that coming back
	// writes no memory that other processors use.
	resting
)

const (
	// A holder is asked to yield this often while someone waits.
	pokeEvery = 2 * time.Millisecond
	// Past this, a holder yields even in the middle of a function.
	holdLimit = 30 * time.Millisecond
	// A stream function or an interrupted cell that has not yielded by now is blocked
	// in a library, on a quiet socket for example. It loses the lock until it next polls.
	stuckLimit = 250 * time.Millisecond
	// Past this, a writer stops waiting for another that kept its turn, which
	// may be waiting for it.
	turnLimit = 2 * time.Second
)

// The lock on a session's variables is a fair read-write lock whose holders can
// be asked to yield, because any of them may be in an endless loop.
//
// A stream function that writes stays atomic among stream functions even when
// it yields or sleeps: it keeps the turn, and only cells and readers get in.
type lock struct {
	mu        sync.Mutex
	holders   []*Thread
	exclusive bool
	queue     []*waiter
	wanted    atomic.Bool // the queue is not empty
	turn      *Thread
	turnSince time.Time
}

type waiter struct {
	thread  *Thread
	need    Access
	granted chan struct{}
}

func (t *Thread) holding() Access { return Access(t.held.Load()) % resting }

var processStart = time.Now()

func (t *Thread) startHolding() { t.heldSince.Store(int64(time.Since(processStart))) }
func (t *Thread) heldFor() time.Duration {
	return time.Since(processStart) - time.Duration(t.heldSince.Load())
}

func (t *Thread) changeHold(from, to Access) bool {
	return t.held.CompareAndSwap(uint32(from), uint32(to))
}

func (l *lock) acquire(t *Thread, need Access) {
	if t.startHolding(); need == Read && !l.wanted.Load() && t.changeHold(resting, Read) {
		return
	}
	l.mu.Lock()
	l.drop(t)
	if len(l.queue) == 0 && l.admits(need) && !l.outOfTurn(t, need) {
		l.take(t, need)
		l.mu.Unlock()
		return
	}
	w := &waiter{t, need, make(chan struct{})}
	l.queue = append(l.queue, w)
	l.grant()
	l.mu.Unlock()

	start, ticker := time.Now(), time.NewTicker(pokeEvery)
	defer ticker.Stop()
	cancelled := t.scope.ctx.Done()
	if t.failure != nil { // it wants the lock for its deferred calls
		cancelled = nil
	}
	for {
		select {
		case <-w.granted:
			return
		case <-ticker.C:
			l.mu.Lock()
			l.urge(time.Since(start) > stuckLimit)
			l.grant()
			l.mu.Unlock()
		case <-cancelled:
			l.mu.Lock()
			l.queue = slices.DeleteFunc(l.queue, func(other *waiter) bool { return other == w })
			l.grant()
			l.mu.Unlock()
			t.exitCancelled()
		}
	}
}

func (l *lock) urge(impatient bool) {
	for _, holder := range slices.Clone(l.holders) {
		holder.poke()
		if impatient && (holder.scope.subtask != nil || holder.scope.ctx.Err() != nil) && holder.heldFor() > stuckLimit {
			lost := holder.holding()
			l.let(holder, true)
			holder.lost = lost
		}
	}
}

// rest is release for a thread that is likely to be back soon. A waiter sets
// wanted before it looks for resting holders, so one of the two sees the other.
func (l *lock) rest(t *Thread) {
	if t.Signal != 0 || !t.changeHold(Read, resting) || l.wanted.Load() {
		l.release(t, false)
	}
}

func (l *lock) release(t *Thread, keepTurn bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.let(t, keepTurn)
}

func (l *lock) let(t *Thread, keepTurn bool) {
	if keepTurn && t.keepsTurn && t.holding() == Write {
		l.turn, l.turnSince = t, time.Now()
	} else if l.turn == t {
		l.turn = nil
	}
	l.drop(t)
	l.grant()
}

// yield lets waiters in, if t is at a good place for that or has had long enough.
func (l *lock) yield(t *Thread, atRest bool) {
	l.mu.Lock()
	held, overdue := t.holding(), t.heldFor() > holdLimit
	wanted, lost := held != None && len(l.queue) > 0, t.lost
	l.mu.Unlock()
	if lost != None {
		l.acquire(t, lost)
	} else if wanted && (atRest || overdue) {
		l.release(t, !atRest)
		l.acquire(t, held)
	}
}

func (l *lock) admits(need Access) bool {
	return len(l.holders) == 0 || need == Read && !l.exclusive
}

func (l *lock) outOfTurn(t *Thread, need Access) bool {
	return l.turn != nil && l.turn != t && need == Write && t.InJob() && time.Since(l.turnSince) < turnLimit
}

func (l *lock) take(t *Thread, need Access) {
	l.holders, l.exclusive = append(l.holders, t), need == Write
	t.startHolding()
	t.held.Store(uint32(need))
	t.keepsTurn = t.role == Subtask
}

func (l *lock) drop(t *Thread) {
	t.lost = None
	if t.held.Swap(uint32(None)) != uint32(None) {
		l.holders = slices.DeleteFunc(l.holders, func(holder *Thread) bool { return holder == t })
	}
}

func (l *lock) grant() {
	if len(l.queue) > 0 {
		l.wanted.Store(true)
		l.holders = slices.DeleteFunc(l.holders, func(holder *Thread) bool { return holder.changeHold(resting, None) })
	}
	full := false
	l.queue = slices.DeleteFunc(l.queue, func(w *waiter) bool {
		if full || l.outOfTurn(w.thread, w.need) {
			return false
		}
		if full = !l.admits(w.need); full {
			return false
		}
		l.take(w.thread, w.need)
		close(w.granted)
		return true
	})
	l.wanted.Store(len(l.queue) > 0)
}
