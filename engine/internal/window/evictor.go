package window

import (
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/runnel-go/runnel/engine/internal/column"
	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/udf"
)

// An Evictor says which records to take out of a window when it fires. It keeps
// the last Count records, or those within Age of the newest, or asks the user.
type Evictor struct {
	Count, Age int64
	ByAge      bool
	Late       bool // Count or Age applies after the window's function, not before

	// Each is a func(values []T, [times []time.Time,] evict func(int)), or nil.
	Before, After *udf.Func
}

type evictor struct {
	Evictor
	g             *general
	lists         []*lists // one for each input
	before, after *flow.Caller

	positions []int32
	evicted   []bool
	callback  column.Column
}

func newEvictor(g *general) *evictor {
	e := &evictor{Evictor: *g.Evictor, g: g, lists: unwatched(g.store).(*listStore).inputs}
	e.before, e.after = e.bind(e.Before), e.bind(e.After)
	return e
}

func (e *evictor) bind(fn *udf.Func) *flow.Caller {
	if fn == nil {
		return nil
	}
	e.callback = column.Of([]func(int){func(i int) {
		if i < 0 || i >= len(e.evicted) {
			e.g.sub.Fail(fmt.Errorf("the evictor evicts record %d of a window that holds %d", i, len(e.evicted)))
		}
		e.evicted[i] = true
	}})
	return e.g.sub.Bind(fn, slices.Repeat(flow.Roles{flow.Fixed}, len(fn.In)), nil)
}

// canWait reports whether eviction before a firing leaves a record for certain and
// runs no user code. It can then be put off until the firing's flush.
func (e *evictor) canWait() bool {
	return e.before == nil && (e.after != nil || e.Late || e.Count > 0 || e.Age > 0)
}

// evict applies the evictor to a pane and reports whether any records are left.
func (e *evictor) evict(id int32, after bool) bool {
	l := e.lists[0]
	call, fn := e.before, e.Before
	if after {
		call, fn = e.after, e.After
	}
	if call == nil && (e.Before != nil || e.After != nil || e.Late != after) {
		return l.cells[id].count > 0
	}
	if c := &l.cells[id]; call == nil && !e.ByAge {
		for ; c.count > 0 && int64(c.count) > e.Count; c.head, c.count = l.next[c.head], c.count-1 {
			l.release(c.head)
		}
		return c.count > 0
	}
	e.positions = l.appendPositions(e.positions[:0], id)
	e.evicted = column.Resize(e.evicted, len(e.positions))
	if clear(e.evicted); call != nil {
		e.ask(call, fn, id)
	} else {
		newest := int64(flow.MinTime)
		for _, p := range e.positions {
			newest = max(newest, l.times[p])
		}
		for i, p := range e.positions {
			e.evicted[i] = newest != flow.MinTime && l.times[p] <= newest-e.Age
		}
	}
	l.cells[id] = list{}
	for i, p := range e.positions {
		if e.evicted[i] {
			l.release(p)
		} else {
			l.link(id, p)
		}
	}
	return l.cells[id].count > 0
}

func (e *evictor) ask(call *flow.Caller, fn *udf.Func, id int32) {
	l, n := e.lists[0], len(e.positions)
	values, arg := column.Column{Type: l.values.Type}, column.New(reflect.SliceOf(l.values.Type.Reflect), 1)
	values.Gather(0, l.values, e.positions)
	if e.g.sub.IsInputMutable() {
		values.Unshare(0, n)
	}
	arg.SetSlice(0, values, 0, n)
	if call.Arg(0, arg, nil); len(fn.In) == 3 {
		times := make([]time.Time, n)
		for i, p := range e.positions {
			if l.times[p] != flow.MinTime {
				times[i] = flow.Time(l.times[p])
			}
		}
		call.Arg(1, column.Of([][]time.Time{times}), nil)
	}
	call.Arg(len(fn.In)-1, e.callback, nil)
	e.g.aim(id, flow.MinTime)
	call.Run(0, 1)
}
