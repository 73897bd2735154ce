package engine

import (
	"errors"
	"fmt"

	"github.com/runnel-go/runnel/engine/internal/operator"
	"github.com/runnel-go/runnel/engine/internal/plan"
	"github.com/runnel-go/runnel/engine/internal/udf"
	"github.com/runnel-go/runnel/engine/internal/window"
)

// A PartitionWindowedStream has one window for all the records of a subtask, or
// of a key if the stream is keyed. It fires when input ends. Its results have
// no timestamps that event-time operators could use.
type PartitionWindowedStream struct{ windows *WindowedStream }

// FullWindowPartition gathers the records of each subtask, or of each key, until input ends.
func (s *DataStream) FullWindowPartition() *PartitionWindowedStream {
	c := newCall("FullWindowPartition")
	all := WindowAssigner{spec: window.Assigner{Layout: window.Partition}}
	return &PartitionWindowedStream{c.windows(all, s).with(c, func(*WindowedStream) error {
		if s.extent() == plan.Endless {
			return errors.New("it waits for the end of input, but the stream never ends; use Window or WindowAll")
		}
		return nil
	})}
}

func (p *PartitionWindowedStream) String() string { return p.windows.String() }

// MapPartition calls a func(values []T, emit func(U)) with all of a partition's
// records, which it holds in memory. The function may take an iter.Seq[T] instead.
func (p *PartitionWindowedStream) MapPartition(fn Function) *DataStream {
	return p.windows.process("MapPartition", form{[]string{"MapPartition"}, 1, emits | returns, "func(values []%s, emit func(U))"}, fn)
}

// Reduce is [WindowedStream.Reduce] for each partition that has records.
func (p *PartitionWindowedStream) Reduce(fn Function, options ...Option) *DataStream {
	return p.windows.Reduce(fn, options...)
}

// Aggregate is [WindowedStream.Aggregate] for each partition.
func (p *PartitionWindowedStream) Aggregate(add Function, options ...Option) *DataStream {
	return p.windows.Aggregate(add, options...)
}

var comparatorForm = form{[]string{"Compare"}, 2, returns, "func(a, b %s) int"}

// SortPartition emits each partition's records in the order of a [Selector], or
// of a comparator func(a, b T) int. Equal records keep their order. Its options
// are [Ascending], [Descending] and [MemoryBudget].
func (p *PartitionWindowedStream) SortPartition(by Selector, options ...Option) *DataStream {
	if p.windows.err != nil {
		return p.windows.failed()
	}
	c, s := newCall("SortPartition"), p.windows.inputs[0]
	return c.derive(func(n *plan.Node) error {
		set, err := settle(options, "Ascending", "Descending", "MemoryBudget")
		if err != nil {
			return err
		}
		if set.budget < 1 {
			return fmt.Errorf("the memory budget is %d bytes; it must be positive", set.budget)
		}
		spec := operator.Sort{Key: s.key(), Elem: s.elem, Descending: set.order == Descending, Budget: set.budget}
		if fn, notFunc := udf.Parse(by, contextType, comparatorForm.methods...); notFunc == nil && len(fn.In) == 2 {
			if spec.Comparator, err = c.function(comparatorForm, by, s.elem, s.elem); err == nil && fn.Out != intType {
				err = comparatorForm.mismatch(fn, s.elem)
			}
		} else if spec.Selector, n.Detail, err = c.selector(by, s.elem); err == nil {
			if _, err = udf.Comparison(spec.Selector.Out); err != nil {
				err = fmt.Errorf("%w; give a comparator func(a, b %s) int", err, udf.TypeName(s.elem))
			}
		}
		n.Spec, n.Elem, n.Timed = spec, s.elem, false
		return err
	}, s)
}
