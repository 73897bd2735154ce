package window

import (
	"reflect"
	"time"

	"github.com/runnel-go/runnel/engine/internal/column"
	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/udf"
)

// An Action is a trigger's verdict: a combination of Fire and Purge.
type Action uint8

// The actions.
const (
	Continue Action = 0
	Fire     Action = 1
	Purge    Action = 2
)

// A Rule is a kind of trigger.
type Rule uint8

// The rules.
const (
	Default    Rule = iota // AtEnd for windows in time, and never for a global one
	AtEnd                  // when Clock passes the window's end, and for each record after that
	Count                  // at every Nth record
	Continuous             // every N milliseconds of Clock, and at the end
	Custom
)

// A Trigger says when a window fires.
type Trigger struct {
	Rule    Rule
	Clock   flow.Clock
	N       int64
	Purging bool // whenever it fires

	// A custom trigger's functions take a *State first, if State is set.
	State    reflect.Type
	OnRecord *udf.Func
	OnTime   [2]*udf.Func // by clock; may be nil
	OnMerge  *udf.Func
}

// noPane is what a session merges with when a record alone extends it.
const noPane = -1

// A trigger acts for the panes of one operator.
type trigger interface {
	cellSaver
	reset(id int32) // the pane is new
	isBlank(id int32) bool
	onRecord(id int32, i int) Action
	onTime(id int32, clock flow.Clock, at int64) Action
	onMerge(id, other int32) // the pane has grown and lost its timers
}

func newTrigger(g *general) (t trigger) {
	if t = (&builtin{Trigger: g.Trigger, g: g}); g.Trigger.Rule == Custom {
		t = newCustom(g)
	}
	if g.Trigger.Purging {
		t = purging{t}
	}
	return t
}

type purging struct{ trigger }

func (p purging) onRecord(id int32, i int) Action { return purged(p.trigger.onRecord(id, i)) }
func (p purging) onTime(id int32, clock flow.Clock, at int64) Action {
	return purged(p.trigger.onTime(id, clock, at))
}

func purged(a Action) Action {
	if a&Fire != 0 {
		return a | Purge
	}
	return a
}

type builtin struct {
	Trigger
	g     *general
	state []builtinState // by pane
}

type builtinState struct {
	n   int64 // the count, or the time of the next firing
	set bool
}

func (b *builtin) reset(id int32) {
	b.state = column.Resize(b.state, len(b.g.panes))
	b.state[id] = builtinState{}
}

func (b *builtin) isBlank(id int32) bool { return !b.state[id].set }

func (b *builtin) onRecord(id int32, i int) Action {
	g, s := b.g, &b.state[id]
	switch b.Rule {
	case Default:
		return Continue
	case Count:
		if *s = (builtinState{s.n + 1, true}); s.n < b.N {
			return Continue
		}
		*s = builtinState{}
		return Fire
	}
	if !b.awaitEnd(id) {
		return Fire
	}
	if b.Rule == Continuous && !s.set {
		t := g.now
		if b.Clock == flow.EventTime {
			t = g.batch.Time(i)
			checkTime(g.sub, g.batch, i, t)
		}
		b.fireNextAt(id, t-t%b.N+b.N)
	}
	return Continue
}

// awaitEnd sets the timer for a pane's end, unless that has passed.
func (b *builtin) awaitEnd(id int32) bool {
	last := b.g.panes[id].Last()
	if b.Clock == flow.EventTime && last <= b.g.watermark {
		return false
	}
	b.g.timers[b.Clock].Add(id, last)
	return true
}

func (b *builtin) fireNextAt(id int32, t int64) {
	t = min(t, b.g.panes[id].Last())
	b.state[id] = builtinState{t, true}
	b.g.timers[b.Clock].Add(id, t)
}

func (b *builtin) onTime(id int32, clock flow.Clock, at int64) Action {
	g := b.g
	switch {
	case clock != b.Clock || b.Rule != AtEnd && b.Rule != Continuous:
		return Continue
	case at == g.panes[id].Last():
		return Fire
	case b.Rule == AtEnd || b.state[id] != builtinState{at, true}:
		return Continue
	case g.ended && (clock == flow.ProcessingTime || !g.Assigner.HasTime()):
		return Continue // only the firing at the end is left, not one for each interval up to it
	}
	b.fireNextAt(id, at+b.N)
	return Fire
}

func (b *builtin) onMerge(id, other int32) {
	s := &b.state[id]
	if other != noPane && b.state[other].set {
		if o := b.state[other]; b.Rule == Count {
			*s = builtinState{s.n + o.n, true}
		} else if !s.set || o.n < s.n {
			*s = o
		}
	}
	if b.Rule == Continuous && s.set {
		b.g.timers[b.Clock].Add(id, s.n)
	}
	if b.Rule == AtEnd {
		b.awaitEnd(id)
	}
}

// custom calls a user's trigger, one pane at a time.
type custom struct {
	g       *general
	state   column.Cells // by pane
	record  *flow.Caller
	time    [2]*flow.Caller
	merge   *flow.Caller
	pane    []int32
	at      []time.Time
	other   column.Column
	verdict column.Column
}

func newCustom(g *general) *custom {
	t := &g.Trigger
	c := &custom{g: g, pane: make([]int32, 1), at: make([]time.Time, 1), verdict: column.New(t.OnRecord.Out, 1)}
	if t.State != nil {
		c.state, c.other = column.NewCells(t.State), column.New(t.State, 1)
	}
	g.sub.Timers = c
	c.record, c.merge = c.bind(t.OnRecord), c.bind(t.OnMerge)
	for clock, fn := range t.OnTime {
		c.time[clock] = c.bind(fn)
	}
	return c
}

func (c *custom) bind(fn *udf.Func) *flow.Caller {
	if fn == nil {
		return nil
	}
	var in, out flow.Roles
	if c.stateful() {
		in = append(in, column.PointerRole(c.g.Trigger.State))
	}
	if len(in) < len(fn.In) {
		in = append(in, flow.Column)
	}
	if fn.Out != nil {
		out = flow.Roles{flow.Column}
	}
	call := c.g.sub.Bind(fn, in, out)
	if c.stateful() {
		call.MarkState(0)
	}
	call.Result(0, c.verdict, nil)
	return call
}

func (c *custom) stateful() bool { return c.state.Elem != nil }

// ask makes one call, whose last argument is the first value of arg, if there is one.
func (c *custom) ask(call *flow.Caller, id int32, arg column.Column, timestamp int64) Action {
	if call == nil {
		return Continue
	}
	k := 0
	if c.pane[0] = id; c.stateful() {
		call.Arg(0, c.state.Column(), c.pane)
		k++
	}
	if arg.Type != nil {
		call.Arg(k, arg, nil)
	}
	c.g.aim(id, timestamp)
	call.Run(0, 1)
	return column.As[Action](c.verdict, 1)[0]
}

func (c *custom) reset(id int32) {
	if c.stateful() {
		c.state.Reserve(len(c.g.panes))
		c.state.Zero(id)
	}
}

func (c *custom) isBlank(id int32) bool { return !c.stateful() || c.state.IsZero(id) }

func (c *custom) onRecord(id int32, i int) Action {
	record := c.g.batch.Values.From(i)
	if record.Type.Shares && c.g.sub.IsInputMutable() { // the window keeps the record, so the trigger gets a copy
		own := column.Column{Type: record.Type}
		own.Copy(0, record, 1)
		own.Unshare(0, 1)
		record = own
	}
	return c.ask(c.record, id, record, c.g.batch.Time(i))
}

func (c *custom) onTime(id int32, clock flow.Clock, at int64) Action {
	c.at[0] = flow.Time(at)
	return c.ask(c.time[clock], id, column.Of(c.at), at)
}

func (c *custom) onMerge(id, other int32) {
	if c.stateful() {
		if c.other.Clear(1); other != noPane {
			c.state.CopyTo(&c.other, []int32{other})
		}
	}
	c.ask(c.merge, id, c.other, flow.MinTime)
}

// SetTimer implements [flow.Timers].
func (c *custom) SetTimer(_ int, clock flow.Clock, at int64, on bool) {
	g, id := c.g, c.pane[0]
	if on {
		g.timers[clock].Add(id, at)
	} else if !g.Assigner.HasTime() || clock != g.Assigner.Clock || at != g.cleanupTime(g.panes[id].Span) {
		g.timers[clock].Delete(id, at) // the timer that cleans the pane up is not the trigger's to delete
	}
}

// ClearState implements [flow.Timers].
func (c *custom) ClearState(int) { c.reset(c.pane[0]) }
