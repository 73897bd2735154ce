package operator

import (
	"github.com/runnel-go/runnel/engine/internal/column"
	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/udf"
)

// Pairs queues the matches of a join, to call its function in long runs.
type Pairs struct {
	flow.Agenda
	Origins *Origins // set only for a watcher

	sub       *flow.Subtask
	producer  *flow.Producer
	positions [2][]int32
	copies    [2]column.Column
}

// NewPairs binds a function of a left and a right record.
func NewPairs(s *flow.Subtask, fn *udf.Func) *Pairs {
	return &Pairs{sub: s, producer: s.NewProducer(fn, flow.Indexed, flow.Indexed)}
}

// Pair gives the records of the call that was last added to the agenda.
func (p *Pairs) Pair(left, right int32) {
	p.positions[0], p.positions[1] = append(p.positions[0], left), append(p.positions[1], right)
}

// Flush calls the function for the queued pairs, which lie in the given columns.
func (p *Pairs) Flush(keys, left, right column.Column) {
	if p.Origins != nil && p.Len > 0 {
		p.sub.Watcher.Paired(p.Origins[0][p.positions[0][0]], p.Origins[1][p.positions[1][0]])
	}
	for side, values := range [2]column.Column{left, right} {
		positions := p.positions[side]
		if values.Type.Shares && p.sub.IsInputMutable() { // a stored record may be in many pairs
			own := &p.copies[side]
			own.Type = values.Type
			own.Gather(0, values, positions)
			own.Unshare(0, len(positions))
			values, positions = *own, column.Identity(len(positions))
		}
		values.Warm(positions)
		p.producer.Arg(side, values, positions)
	}
	p.Keys = keys
	p.producer.Produce(&p.Agenda)
	p.Reset()
	p.positions[0], p.positions[1] = p.positions[0][:0], p.positions[1][:0]
}
