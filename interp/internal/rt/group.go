package rt

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"

	"github.com/runnel-go/runnel/interp/internal/source"
)

// A Group is the threads that the memory limit suspends and fails together: those
// of one cell, with the goroutines that it started, or those of one job.
type Group struct {
	world            *World
	number           int64 // in the order of their making
	suspendedThreads atomic.Int32
	suspension       atomic.Pointer[context.Context] // set while the threads must wait for it to end
	site             atomic.Pointer[source.Site]
}

// NewGroup returns a group without threads.
func (w *World) NewGroup() *Group { return &Group{world: w, number: w.groupCount.Add(1)} }

// ListGroups returns the groups that have a thread which has not been cancelled, the oldest first.
func (w *World) ListGroups() (groups []*Group) {
	seen := map[*Group]bool{}
	for _, t := range w.running() {
		if s := t.scope; s.ctx.Err() == nil && !seen[s.Group] {
			seen[s.Group], groups = true, append(groups, s.Group)
		}
	}
	slices.SortFunc(groups, func(a, b *Group) int { return cmp.Compare(a.number, b.number) })
	return groups
}

// HasActiveThreads reports whether any thread is neither ended nor in a wait that cancelling cannot end.
func (w *World) HasActiveThreads() bool {
	return slices.ContainsFunc(w.running(), func(t *Thread) bool { return !t.stuck.Load() })
}

func (g *Group) listThreads() []*Thread {
	return slices.DeleteFunc(g.world.running(), func(t *Thread) bool { return t.scope.Group != g })
}

// HasThreads reports whether any thread of the group has yet to end.
func (g *Group) HasThreads() bool { return len(g.listThreads()) > 0 }

// Suspend stops the group's threads at their next loop or call, until ctx ends. It does not wait.
func (g *Group) Suspend(ctx context.Context) {
	g.suspension.Store(&ctx)
	context.AfterFunc(ctx, func() { g.suspension.CompareAndSwap(&ctx, nil) })
	for _, t := range g.listThreads() {
		t.poke()
	}
}

// HasSuspendedThreads reports whether a thread is waiting for the suspension to end.
func (g *Group) HasSuspendedThreads() bool { return g.suspendedThreads.Load() > 0 }

// Site returns where a thread of the group was last suspended or asked for memory, or nil.
func (g *Group) Site() *source.Site { return g.site.Load() }

func (t *Thread) recordSite() {
	if site := t.Site(); site != nil {
		t.scope.Group.site.Store(site)
	}
}

func (t *Thread) waitWhileSuspended() {
	suspension := t.scope.Group.suspension.Load()
	if suspension == nil || t.failure != nil {
		return
	}
	t.recordSite()
	state := t.Block(Outside)
	t.scope.Group.suspendedThreads.Add(1)
	select {
	case <-(*suspension).Done():
	case <-t.scope.ctx.Done():
	}
	t.scope.Group.suspendedThreads.Add(-1)
	t.Unblock(state)
}

// Fail stops the group's threads. If only goroutines were left, it returns the
// owner that must be told. Otherwise err is the result of [Scope.Run].
func (g *Group) Fail(err error) (untold Owner) {
	threads := g.listThreads()
	for _, t := range threads {
		if t.scope.ctx.Err() == nil {
			t.scope.Cancel(err)
		}
	}
	if len(threads) == 0 || slices.ContainsFunc(threads, func(t *Thread) bool { return !t.spawned }) {
		return nil
	}
	return threads[0].scope.Owner
}
