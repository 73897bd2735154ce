package engine

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/runnel-go/runnel/engine/internal/plan"
	"github.com/runnel-go/runnel/engine/internal/udf"
)

// A DataStream describes a stream of records of one type. It never changes.
type DataStream struct {
	env   *Environment
	edges []plan.Input // more than one for a union
	elem  reflect.Type
	err   error // the first mistake made in building it
}

// A Stream is a [*DataStream] or a [*KeyedStream].
type Stream interface {
	dataStream() *DataStream
}

func (s *DataStream) dataStream() *DataStream { return s }

func unwrap(s Stream) *DataStream {
	if v := reflect.ValueOf(s); !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil() {
		return nil
	}
	return s.dataStream()
}

// ElementType returns the type of the records, or nil if the stream was built wrongly.
func (s *DataStream) ElementType() reflect.Type {
	if s == nil {
		return nil
	}
	return s.elem
}

// Err returns the first mistake that was made in building the stream.
func (s *DataStream) Err() error { return s.err }

// String shows the type of the records and the steps that make them.
func (s *DataStream) String() string { return s.describe("DataStream") }

func (s *DataStream) describe(kind string) string {
	switch {
	case s == nil || s.env == nil:
		return "nil " + kind
	case s.err != nil:
		return kind + " with a mistake: " + s.err.Error()
	}
	return fmt.Sprintf("%s of %s\n%s", kind, udf.TypeName(s.elem), plan.Describe(s.edges))
}

func (s *DataStream) node() *plan.Node {
	if s.err != nil {
		return nil
	}
	return s.edges[0].From
}

func (s *DataStream) extent() (extent plan.Extent) {
	for _, e := range s.edges {
		extent = max(extent, e.From.Extent)
	}
	return extent
}

func (s *DataStream) timed() bool {
	return !slices.ContainsFunc(s.edges, func(e plan.Input) bool { return !e.From.Timed })
}

// check returns the mistake that keeps s from being built on, if there is one.
func (s *DataStream) check(c *call) error {
	if s == nil || s.env == nil {
		return c.reject(errors.New("the stream is nil; streams start at a source of an Environment"))
	}
	return s.err
}

// extend returns the stream that build makes of some others, or one that
// carries the first mistake.
func (c *call) extend(build func() (*DataStream, error), from ...*DataStream) *DataStream {
	failed := &DataStream{env: CreateLocalEnvironment()}
	if len(from) > 0 && from[0] != nil && from[0].env != nil {
		failed.env = from[0].env
	}
	for _, s := range from {
		if failed.err = s.check(c); failed.err == nil && s.env != failed.env {
			failed.err = c.reject(errors.New("the streams belong to different environments; make them from one"))
		}
		if failed.err != nil {
			return failed
		}
	}
	s, err := build()
	if failed.err = c.reject(err); err != nil {
		return failed
	}
	s.env = failed.env
	return s
}

// derive returns the output of a new node, which has a port for each input and
// which define completes.
func (c *call) derive(define func(n *plan.Node) error, inputs ...*DataStream) *DataStream {
	return c.extend(func() (*DataStream, error) {
		n := &plan.Node{Op: c.op, Site: c.site, Identical: c.identical, Timed: len(inputs) > 0}
		for port, s := range inputs {
			n.Extent, n.Timed = max(n.Extent, s.extent()), n.Timed && s.timed()
			for _, e := range s.edges {
				e.Port = port
				n.Inputs = append(n.Inputs, e)
			}
		}
		err := define(n)
		return &DataStream{edges: []plan.Input{{From: n, Elem: n.Elem}}, elem: n.Elem}, err
	}, inputs...)
}

// adjust returns s with a changed copy of its last operator.
func (s *DataStream) adjust(op string, change func(n *plan.Node) error) *DataStream {
	return newCall(op).extend(func() (*DataStream, error) {
		if len(s.edges) > 1 || s.edges[0].Side != "" {
			return nil, errors.New("a union or a side output is not an operator; call this on the operator before or after it")
		}
		edge, node := s.edges[0], *s.edges[0].From
		edge.From = &node
		return &DataStream{edges: []plan.Input{edge}, elem: s.elem}, change(&node)
	}, s)
}

// Name returns the stream with its last operator named, for plans and messages.
func (s *DataStream) Name(name string) *DataStream {
	return s.adjust("Name", func(n *plan.Node) error {
		n.Name = name
		return nil
	})
}

// SetParallelism returns the stream with its last operator run as n subtasks.
func (s *DataStream) SetParallelism(n int) *DataStream {
	return s.adjust("SetParallelism", func(node *plan.Node) error {
		if node.Parallelism = n; node.Serial && n > 1 {
			return fmt.Errorf("%s cannot run in parallel here; set the parallelism of the operator after it", node.Op)
		}
		return checkParallelism(n)
	})
}

// SetBufferTimeout returns the stream with its own [Environment.SetBufferTimeout]
// for the output of its last operator.
func (s *DataStream) SetBufferTimeout(d time.Duration) *DataStream {
	return s.adjust("SetBufferTimeout", func(n *plan.Node) error {
		n.BufferTimeout = &d
		return nil
	})
}

// Union merges streams of one type. Its watermark is the lowest of theirs.
func (s *DataStream) Union(others ...Stream) *DataStream {
	c, all := newCall("Union"), []*DataStream{s}
	for _, other := range others {
		all = append(all, unwrap(other))
	}
	return c.extend(func() (*DataStream, error) {
		union := &DataStream{elem: s.elem}
		for _, other := range all {
			if !c.identical(s.elem, other.elem) {
				a, b := contrast(s.elem, other.elem)
				return nil, fmt.Errorf("one stream holds %s and another holds %s; Map them to one type, or use Connect", a, b)
			}
			union.edges = append(union.edges, other.edges...)
		}
		return union, nil
	}, all...)
}

// SideOutput returns what the last operator sends to [Context.Output] under the
// given name, or the late records of a window. The sample gives their type.
func (s *DataStream) SideOutput(name string, sample any) *DataStream {
	c := newCall("SideOutput")
	return c.extend(func() (*DataStream, error) {
		from, elem := s.node(), reflect.TypeOf(sample)
		declared, isDeclared := from.Sides[name]
		switch {
		case name == "" || elem == nil:
			return nil, errors.New(`give a name and a sample of the records, as in SideOutput("late", Event{})`)
		case len(s.edges) > 1 || s.edges[0].Side != "" || !isDeclared && !from.AnySide:
			return nil, fmt.Errorf("%s has no side output %q; call SideOutput on the operator that writes it, with ctx.Output or SideOutputLateData", from.Op, name)
		case isDeclared && c.takes(declared, elem) != nil:
			holds, given := contrast(declared, elem)
			return nil, fmt.Errorf("the side output %q holds %s, but the sample is %s", name, holds, given)
		case isDeclared:
			elem = declared
		}
		return &DataStream{edges: []plan.Input{{From: from, Side: name, Elem: elem}}, elem: elem}, nil
	}, s)
}

// route returns s with another way of reaching the next operator's subtasks.
func (s *DataStream) route(c *call, partition plan.Partition, complete func(e *plan.Input) error) *DataStream {
	return c.extend(func() (*DataStream, error) {
		way := plan.Input{Partition: partition, Label: c.label()}
		if complete != nil {
			if err := complete(&way); err != nil {
				return nil, err
			}
		}
		routed := &DataStream{elem: s.elem}
		for _, e := range s.edges {
			way.From, way.Side, way.Elem = e.From, e.Side, e.Elem
			routed.edges = append(routed.edges, way)
		}
		return routed, nil
	}, s)
}

func (s *DataStream) partitioned(p plan.Partition) *DataStream {
	return s.route(newCall(p.String()), p, nil)
}

// Rebalance deals records to the next operator's subtasks in turn.
func (s *DataStream) Rebalance() *DataStream { return s.partitioned(plan.Rebalance) }

// Rescale is Rebalance in which each subtask deals to its own share of the next ones.
func (s *DataStream) Rescale() *DataStream { return s.partitioned(plan.Rescale) }

// Shuffle sends each record to a subtask chosen at random.
func (s *DataStream) Shuffle() *DataStream { return s.partitioned(plan.Shuffle) }

// Broadcast sends each record to every subtask. See [ConnectedStreams.Process]
// for state that is built from a broadcast stream.
func (s *DataStream) Broadcast() *DataStream { return s.partitioned(plan.Broadcast) }

// Global sends all records to the first subtask.
func (s *DataStream) Global() *DataStream { return s.partitioned(plan.Global) }

var partitionerForm = form{[]string{"Partition", "PartitionCustom"}, 2, returns, "func(key %s, subtasks int) int"}

// PartitionCustom sends each record to the subtask that partitioner, a
// func(key K, subtasks int) int, chooses. Without a selector the key is the record.
func (s *DataStream) PartitionCustom(partitioner Function, key ...Selector) *DataStream {
	c := newCall("PartitionCustom")
	return s.route(c, plan.Custom, func(e *plan.Input) error {
		selector, err := optional("selector", key, nil)
		if e.Key = udf.Whole(s.elem).Getter(); selector != nil {
			e.Key, e.KeyName, err = c.selector(selector, s.elem)
		}
		if err != nil {
			return err
		}
		e.Partitioner, err = partitionerForm.parse(partitioner, e.Key.Out)
		if p := e.Partitioner; err == nil && (c.takes(p.In[0], e.Key.Out) != nil || p.In[1] != intType || p.Out != intType) {
			return partitionerForm.mismatch(p, e.Key.Out)
		}
		return err
	})
}
