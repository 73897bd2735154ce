package engine

import (
	"github.com/runnel-go/runnel/engine/internal/operator"
	"github.com/runnel-go/runnel/engine/internal/plan"
	"github.com/runnel-go/runnel/engine/internal/sink"
	"sync/atomic"
)

// A DataStreamSink is the end of a stream, waiting for [Environment.Execute].
// Unlike those of a stream, its methods change it.
type DataStreamSink struct {
	env  *Environment
	node *plan.Node
	err  error

	isTaken *atomic.Bool // by a job, or withdrawn
}

func (s *DataStream) sink(c *call, define func(n *plan.Node) error) *DataStreamSink {
	end := c.derive(define, s)
	sink := &DataStreamSink{end.env, end.node(), end.err, new(atomic.Bool)}
	end.env.addSink(c, sink)
	return sink
}

// adjust replaces the node, which a running job may be using, by a changed copy.
func (k *DataStreamSink) adjust(mistake error, change func(n *plan.Node)) *DataStreamSink {
	k.env.mu.Lock()
	defer k.env.mu.Unlock()
	if k.err = first(k.err, mistake); k.err == nil {
		node := *k.node
		change(&node)
		k.node = &node
	}
	return k
}

// Name names the sink, for plans and messages.
func (k *DataStreamSink) Name(name string) *DataStreamSink {
	return k.adjust(nil, func(n *plan.Node) { n.Name = name })
}

// SetParallelism makes the sink run as n subtasks.
func (k *DataStreamSink) SetParallelism(n int) *DataStreamSink {
	return k.adjust(newCall("SetParallelism").reject(checkParallelism(n)), func(node *plan.Node) { node.Parallelism = n })
}

func (k *DataStreamSink) String() string {
	k.env.mu.Lock()
	defer k.env.mu.Unlock()
	if k.err != nil {
		return "sink with a mistake: " + k.err.Error()
	}
	return k.node.Op + " sink; Execute runs it"
}

// Print writes each record on a line of standard output, as fmt.Println would,
// but with the values that pointers point to.
// The line starts with the prefix, if there is one, and with the subtask's
// number from 1, if there are several: "prefix:2> ".
func (s *DataStream) Print(prefix ...string) *DataStreamSink { return s.print("Print", prefix, false) }

// PrintToErr is Print to standard error.
func (s *DataStream) PrintToErr(prefix ...string) *DataStreamSink {
	return s.print("PrintToErr", prefix, true)
}

func (s *DataStream) print(op string, prefixes []string, stderr bool) *DataStreamSink {
	return s.sink(newCall(op), func(n *plan.Node) error {
		prefix, err := optional("prefix", prefixes, "")
		n.Spec = operator.Print{Label: prefix, Stderr: stderr}
		return err
	})
}

var sinkForm = form{[]string{"Invoke"}, 1, nothing, "func(%s)"}

// AddSink calls a func(T), or the Invoke method of a value, for each record.
func (s *DataStream) AddSink(fn Function) *DataStreamSink {
	return s.addSink(newCall("AddSink"), sinkForm, fn)
}

// SinkTo sends the records to a sink: [FileSink], a connector such as that of
// package kafka, or anything that AddSink takes.
func (s *DataStream) SinkTo(sink Function) *DataStreamSink {
	return s.addSink(newCall("SinkTo"), sinkForm, sink)
}

// WriteUsingOutputFormat is AddSink for a value whose method is named WriteRecord,
// as in Flink. It usually has Open and Close too.
func (s *DataStream) WriteUsingOutputFormat(format Function) *DataStreamSink {
	return s.addSink(newCall("WriteUsingOutputFormat"), form{[]string{"WriteRecord", "Invoke"}, 1, nothing, "func(%s)"}, format)
}

func (s *DataStream) addSink(c *call, f form, fn Function) *DataStreamSink {
	return s.sink(c, func(n *plan.Node) error {
		if connector, ok := fn.(plan.Connector); ok {
			return checks{c, s.elem}.connect(connector, n)
		}
		invoke, err := c.function(f, fn, s.elem)
		n.Spec = operator.Sink{Func: invoke}
		return err
	})
}

// WriteToSocket connects to a TCP server from a single subtask, and sends each
// record as a line. Given a [Selector] of a string or a []byte, it sends just that.
func (s *DataStream) WriteToSocket(host string, port int, serialize ...Selector) *DataStreamSink {
	c := newCall("WriteToSocket")
	return s.sink(c, func(n *plan.Node) error {
		server, invalid := address(host, port)
		socket := sink.Socket{Address: server, Elem: s.elem}
		fn, err := optional("function", serialize, nil)
		if fn != nil {
			socket.Serialize, err = checks{c, s.elem}.Serializer(fn)
		}
		n.Spec, n.Detail, n.Serial = socket, server, true
		return first(invalid, err)
	})
}
