package flow

import (
	"errors"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/runnel-go/runnel/engine/host"
	"github.com/runnel-go/runnel/engine/internal/column"
	"github.com/runnel-go/runnel/engine/internal/udf"
)

// A Caller calls one user function for runs of records.
type Caller struct {
	_     column.Apart
	sub   *Subtask
	loop  host.Loop
	call  host.Call
	roles []host.Role
	first int // the position of the first parameter after the context
	boxes []*box

	fn      *udf.Func
	effects host.Effects
	isState [host.MaxParams]bool

	// These serve copyResult.
	result       *column.Type // nil unless the result can refer to mutable memory
	resultRoles  Roles
	copier       column.Copier
	accumulators *column.AccumulatorCopier // set for a reducer
	end          int                       // of the run in progress
}

// A box converts the operands of a parameter of interface type.
type box struct {
	from  column.Column
	index []int32
	to    column.Column
}

// Role and Roles say how a function's parameters or results are passed.
type (
	Role  = host.Role
	Roles = []Role
)

// The roles, so that operators need not know of hosts.
const (
	Column  = host.Column
	Indexed = host.Indexed
	Address = host.Address
	Fixed   = host.Fixed
	Emit    = host.Emit
)

// Bind returns the subtask's caller of fn. The roles leave out the context.
func (s *Subtask) Bind(fn *udf.Func, in, out Roles) *Caller {
	c := &Caller{sub: s, roles: in, fn: fn, resultRoles: out}
	s.callers = append(s.callers, c)
	if len(out) > 0 && column.TypeOf(fn.Out).Shares {
		c.result = column.TypeOf(fn.Out)
	}
	shape := host.Shape{In: in, Out: out}
	if fn.Context != nil {
		ctx := column.New(fn.Context, 1)
		ctx.Set(0, reflect.ValueOf(s.newContext(fn.Method)))
		c.first, c.call.In[0] = 1, host.Operand{Base: ctx.At(0)}
		shape.In = slices.Concat(Roles{host.Fixed}, in)
	}
	for k, t := range fn.In {
		if t.Kind() == reflect.Interface {
			c.boxes = column.Resize(c.boxes, k+1)
			c.boxes[k] = &box{to: column.New(t, 0)}
		}
	}
	value := fn.Value
	if fn.Object != nil {
		value = s.Rich(fn.Object).Value
	}
	c.effects = s.Job().getEffects(fn)
	if value.IsValid() {
		c.loop = s.Job().Runner.Bind(host.Func{Value: value, Method: fn.Method}, shape)
	}
	if c.loop == nil {
		loop := newCompiledLoop(fn, value, shape, &s.Job().Stopping)
		c.loop = func(call *host.Call) { call.RunLoop(loop) }
	}
	return c
}

// newCompiledLoop returns the loop of a function that is not the host's own code.
func newCompiledLoop(fn *udf.Func, value reflect.Value, shape host.Shape, stop *atomic.Bool) host.Loop {
	if fn.Native != nil {
		loop := fn.Native.Loop(value, shape, stop)
		if loop != nil {
			return loop
		}
	}
	if fn.Method != "" {
		value = value.MethodByName(fn.Method)
	}
	return host.Reflective(value, fn.Fails, shape, func() bool { return !stop.Load() }, new(sync.Mutex))
}

// Arg sets parameter k to values, at the positions in index if its role has any.
func (c *Caller) Arg(k int, values column.Column, index []int32) {
	operand := values.Operand(index)
	if c.roles[k] == host.Fixed {
		operand.Stride = 0
	}
	c.call.In[c.first+k] = operand
	if k < len(c.boxes) && c.boxes[k] != nil {
		c.boxes[k].from, c.boxes[k].index = values, index
	}
}

// Result sets the kth place where results are stored.
func (c *Caller) Result(k int, values column.Column, index []int32) {
	c.call.Out[k] = values.Operand(index)
}

// EmitTo sets where the function's emit parameter leads.
func (c *Caller) EmitTo(e *host.Emitter) { c.call.Emit = e }

// Cut ends the run in progress before call end.
func (c *Caller) Cut(end int) { c.call.End = min(c.call.End, end) }

// Run makes calls lo to hi. It fails the job if one of them fails.
func (c *Caller) Run(lo, hi int) {
	if err := c.Try(lo, hi); err != nil {
		c.sub.Thread.call = c
		c.sub.Fail(err)
	}
}

var errRecovered = errors.New("panic, which a function further up recovered from while it was emitting")

// Try is Run that returns the function's error.
func (c *Caller) Try(lo, hi int) error {
	if lo >= hi {
		return nil
	}
	for k, b := range c.boxes {
		if b != nil && b.from.Type != b.to.Type {
			c.call.In[c.first+k] = b.fill(lo, hi)
		}
	}
	if c.result != nil {
		c.prepareResultCopies(lo, hi)
	}
	t := c.sub.Thread
	outer := t.call
	t.call, c.call.I, c.call.End = c, lo, hi
	active := t.active
	c.loop(&c.call)
	t.Check()
	if t.call != c || t.active != active {
		t.active.Fail(errRecovered)
	}
	t.call = outer
	return c.call.Err
}

func (b *box) fill(lo, hi int) host.Operand {
	b.to.Reserve(hi)
	for i := lo; i < hi; i++ {
		from := i
		if b.index != nil {
			from = int(b.index[i])
		}
		v := b.from.Value(from)
		if v.Kind() == reflect.Interface {
			v = v.Elem()
		}
		if b.to.Value(i).SetZero(); v.IsValid() {
			b.to.Set(i, v)
		}
	}
	if b.index == nil {
		return b.to.Operand(nil)
	}
	return b.to.Operand(column.Identity(hi))
}

// subject says what the call in progress is about.
func (c *Caller) subject() []string {
	f, i := &c.sub.Frame, c.call.I
	if f.Batch == nil || i >= c.call.End {
		return nil
	}
	if f.Batch.Values.Type != nil {
		return []string{"record " + show(f.Batch.Values.Value(f.position(i)))}
	}
	if key := f.key(i); key.IsValid() {
		return []string{"key " + show(key)}
	}
	return nil
}

// Map calls a function of one column for its first n values.
func (c *Caller) Map(in column.Column, out *column.Column, n int) {
	if n > 0 {
		out.Reserve(n)
		c.Arg(0, in, nil)
		c.Result(0, *out, nil)
		c.Run(0, n)
	}
}
