package operator

import (
	"errors"
	"reflect"
	"sort"
	"time"

	"github.com/runnel-go/runnel/engine/internal/column"
	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/keys"
	"github.com/runnel-go/runnel/engine/internal/timer"
	"github.com/runnel-go/runnel/engine/internal/udf"
)

// Process calls a function that emits any number of results for each record,
// and may have state and timers. Without those it is FlatMap.
type Process struct {
	Inputs  []Step
	OnTimer Step // its Func may be nil
	Elem    reflect.Type

	Key    reflect.Type // nil if there are no timers and no keyed state
	State  reflect.Type // of each key; may be nil
	Shared reflect.Type // of the one value that a subtask keeps for all keys; may be nil
	TTL    int64        // how long a key's state outlives its last use; 0 is for ever
}

// A Step is a func([state,] [shared,] v, emit).
type Step struct {
	Func                 *udf.Func
	Keyed, State, Shared bool
}

// New implements [flow.Spec].
func (spec Process) New(s *flow.Subtask) flow.Operator {
	p := &process{spec: spec, sub: s, out: s.NewCollector(spec.Elem), at: make([]time.Time, 1), nextExpiry: flow.MaxTime}
	if spec.Shared != nil {
		p.shared = column.New(reflect.PointerTo(spec.Shared), 1)
		p.shared.Set(0, reflect.New(spec.Shared))
	}
	if spec.State != nil {
		p.state = column.NewCells(spec.State)
	}
	if spec.Key != nil {
		p.table, s.Timers = keys.NewTable(spec.Key), p
	}
	for _, step := range spec.Inputs {
		p.inputs = append(p.inputs, p.bind(step, flow.Column))
	}
	if spec.OnTimer.Func != nil {
		p.onTimer = p.bind(spec.OnTimer, flow.Fixed)
	}
	return p
}

type process struct {
	spec    Process
	sub     *flow.Subtask
	inputs  []*boundStep
	onTimer *boundStep
	out     *flow.Collector

	table      *keys.Table
	state      column.Cells
	shared     column.Column
	timers     [2]timer.Queue // by clock
	lastUsed   []int64        // by slot, if there is a TTL
	nextExpiry int64

	// The run in progress.
	running *boundStep
	slots   []int32
	cutAt   int // the first of the run's marks at which a timer is due

	recordSlots, timerSlots []int32
	at                      []time.Time
	fired                   flow.Batch
}

type boundStep struct {
	Step
	*flow.Caller
	value int // the position of v
}

func (p *process) bind(step Step, value flow.Role) *boundStep {
	var roles flow.Roles
	if step.State {
		roles = append(roles, column.PointerRole(p.spec.State))
	}
	if step.Shared {
		roles = append(roles, flow.Fixed)
	}
	b := &boundStep{step, p.sub.Bind(step.Func, append(roles, value, flow.Emit), nil), len(roles)}
	for k := range roles {
		b.MarkState(k)
	}
	if step.Shared {
		b.Arg(b.value-1, p.shared, nil)
	}
	return b
}

func (p *process) begin(step *boundStep, values column.Column, slots []int32) {
	p.running, p.slots = step, slots
	step.Arg(step.value, values, nil)
	if step.State {
		step.Arg(0, p.state.Column(), slots)
	}
}

// Process calls the function in long runs that end only where a timer is due.
func (p *process) Process(input int, b *flow.Batch) {
	step := p.inputs[input]
	if step.Keyed && b.Len > 0 {
		p.lookUp(b)
	}
	frame := p.sub.Frame
	for pos, marks := 0, b.Marks; ; {
		end := b.Len
		if p.cutAt = firstReaching(marks, p.timers[flow.EventTime].Next()); p.cutAt < len(marks) {
			end = int(marks[p.cutAt].Pos)
		}
		if pos < end {
			p.sub.Frame = frame
			p.begin(step, b.Values, p.recordSlots)
		}
		p.out.Run(step.Caller, pos, end, marks[:p.cutAt])
		if p.cutAt == len(marks) {
			break
		}
		due := marks[p.cutAt]
		pos, marks = int(due.Pos), marks[p.cutAt+1:]
		p.fire(flow.EventTime, due.Time, due.Time)
		p.out.Mark(due)
	}
	p.out.Flush()
}

func firstReaching(marks []flow.Mark, t int64) int {
	return sort.Search(len(marks), func(i int) bool { return marks[i].Time >= t })
}

func (p *process) lookUp(b *flow.Batch) {
	if p.table.Crowded() {
		p.table.Sweep(p.isDead)
	}
	p.recordSlots = p.table.Lookup(p.recordSlots, b.Keys, b.Hashes, column.Identity(b.Len))
	if p.spec.State != nil {
		p.state.Reserve(p.table.Slots())
	}
	p.warm(p.recordSlots)
	if p.spec.TTL > 0 {
		now := p.sub.Job().Now()
		p.lastUsed = column.Resize(p.lastUsed, p.table.Slots())
		for _, slot := range p.recordSlots {
			p.expire(slot, now)
			p.lastUsed[slot] = now
		}
		p.nextExpiry = min(p.nextExpiry, now+p.expiryPeriod())
	}
}

func (p *process) warm(slots []int32) {
	if p.timers[flow.EventTime].Warm(slots); p.spec.State != nil {
		p.state.Column().Warm(slots)
	}
}

func (p *process) isDead(slot int32) bool {
	return (p.spec.State == nil || p.state.IsZero(slot)) && p.timers[0].Count(slot) == 0 && p.timers[1].Count(slot) == 0
}

func (p *process) expire(slot int32, now int64) {
	if now-p.lastUsed[slot] >= p.spec.TTL {
		p.state.Zero(slot)
	}
}

// expiryPeriod is the time between sweeps for expired state. They only free
// memory: state is also checked whenever it is used.
func (p *process) expiryPeriod() int64 { return max(p.spec.TTL, 1000) }

// fire calls OnTimer for the timers up to a time, in runs that share one time.
func (p *process) fire(clock flow.Clock, upTo, watermark int64) {
	for {
		var at int64
		if at, p.timerSlots = p.timers[clock].Pop(upTo, p.sub.Job().BatchSize, p.timerSlots); len(p.timerSlots) == 0 {
			return
		}
		p.fired.Keys, p.fired.Times, p.at[0] = p.table.Keys, p.fired.Times[:0], flow.Time(at)
		for i := 0; clock == flow.EventTime && i < len(p.timerSlots); i++ {
			p.fired.Times = append(p.fired.Times, at)
		}
		if p.spec.TTL > 0 {
			now := p.sub.Job().Now()
			for _, slot := range p.timerSlots {
				p.expire(slot, now)
			}
		}
		if p.warm(p.timerSlots); p.sub.Watcher != nil {
			p.sub.Watcher.Rang(p.table.Key(p.timerSlots[0]), clock, at)
		}
		p.sub.Frame = flow.Frame{Batch: &p.fired, Slots: p.timerSlots, Watermark: watermark}
		p.begin(p.onTimer, column.Of(p.at), p.timerSlots)
		p.out.Run(p.onTimer.Caller, 0, len(p.timerSlots), nil)
	}
}

func (p *process) Finish() {
	p.fire(flow.EventTime, flow.MaxTime, flow.MaxTime)
	p.out.Flush()
}

func (p *process) Deadline() int64 {
	return min(p.timers[flow.ProcessingTime].Deadline(), p.nextExpiry)
}

func (p *process) Tick(now int64) {
	p.fire(flow.ProcessingTime, now-1, p.sub.Watermark)
	p.out.Flush()
	if now < p.nextExpiry {
		return
	}
	p.table.Sweep(func(slot int32) bool {
		p.expire(slot, now)
		return p.isDead(slot)
	})
	if p.nextExpiry = flow.MaxTime; p.table.Len() > 0 {
		p.nextExpiry = now + p.expiryPeriod()
	}
}

func (p *process) slotOf(call int) int32 {
	if !p.running.Keyed {
		p.sub.Fail(errors.New("a record of the broadcast stream has no key, so it has no timers and no keyed state"))
	}
	return p.slots[call]
}

func (p *process) SetTimer(call int, clock flow.Clock, at int64, on bool) {
	slot := p.slotOf(call)
	if !on {
		p.timers[clock].Delete(slot, at)
		return
	}
	if p.onTimer == nil {
		p.sub.Fail(errors.New("the function sets a timer, but nothing handles it; add engine.OnTimer(func(ctx, state, at, emit) {…})"))
	}
	if !p.timers[clock].Add(slot, at) || clock != flow.EventTime {
		return
	}
	// The timer may be due at a mark that the run was going to pass.
	if marks := p.out.Marks; len(marks) > 0 && marks[len(marks)-1].Time >= at {
		if cut := max(flow.MarksBefore(marks, call), firstReaching(marks, at)); cut < len(marks) {
			p.cutAt, p.out.Marks = cut, marks[:cut]
			p.running.Cut(int(marks[cut].Pos))
		}
	}
}

func (p *process) ClearState(call int) {
	if slot := p.slotOf(call); p.spec.State != nil {
		p.state.Zero(slot)
	}
}
