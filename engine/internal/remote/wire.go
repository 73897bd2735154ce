package remote

import (
	"fmt"
	"reflect"

	"github.com/runnel-go/runnel/engine/flink"
	"github.com/runnel-go/runnel/engine/internal/codec"
	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/operator"
	"github.com/runnel-go/runnel/engine/internal/plan"
)

// Watermarks cross an edge in two ways. Flink carries and combines those of all
// senders, batch by batch. But an operator with a single sender takes the marks
// that lie among the records, so that exactly the same ones are late as locally.

// An input is an edge into the worker.
type input struct {
	*batchReader
	label string
	port  int
	exact bool
}

// An output is an edge out of it.
type output struct {
	label string
	exact bool
	rows  *rowKeys
	marks map[int]flow.Mark // the latest that has gone to each subtask
	sent  flow.Mark         // to Flink
}

// A wire implements [job.Wire].
type wire struct {
	*worker
	outputs map[int]*output // by edge
	writer  *codec.Writer
}

// connect sets up the worker's inputs and returns its outputs.
func (w *worker) connect(rows *rowKeys) *wire {
	w.inputs = map[int]*input{}
	wire := &wire{w, map[int]*output{}, w.part.Codec().NewWriter()}
	rolling := w.tapRows(rows)
	_, edges := w.part.Cut()
	for id, e := range edges {
		in := e.To.Inputs[e.Input]
		senders, receivers := len(w.part.Subtasks(in.From)), len(w.part.Subtasks(e.To))
		exact := len(e.To.Inputs) == 1 && senders == 1
		switch w.fragment {
		case e.ToFragment:
			var key reflect.Type
			if in.Partition == plan.Hash {
				key = in.Key.Out
			}
			w.inputs[id] = &input{newBatchReader(w.part.Codec(), in.Elem, key, rows), e.To.Label(), in.Port, exact}
		case e.FromFragment:
			out := &output{label: in.From.Label(), exact: exact, marks: map[int]flow.Mark{}, sent: flow.Mark{Time: flow.MinTime}}
			for to := range receivers {
				if in.Partition != plan.Forward || senders != receivers || to == w.index {
					out.marks[to] = out.sent
				}
			}
			if wire.outputs[id] = out; rolling[e.To] {
				out.rows = rows
			}
		}
	}
	return wire
}

// tapRows has rows learn the keys of rolling results, if the job collects any. It
// returns the nodes that pass them on.
func (w *worker) tapRows(rows *rowKeys) map[*plan.Node]bool {
	passing, n := map[*plan.Node]bool{}, w.results
	if !w.rolls() {
		return nil
	}
	for ; n.Results == plan.Inherited; n = n.Inputs[0].From {
		passing[n] = true
	}
	for _, s := range w.part.Subtasks(n) {
		out := s.Out
		s.Out = func(b *flow.Batch) {
			if b.Len > 0 {
				rows.learn(b.Rows, s.Frame.Batch.Hashes)
			}
			out(b)
		}
	}
	return passing
}

func (c *cargo) rolls() bool {
	return c.results != nil && c.results.ResultsIn(c.config.Parallelism) == plan.Rolling
}

func (w *wire) Send(edge, subtask int, b *flow.Batch) {
	out, marks := w.outputs[edge], b.Marks
	if !out.exact {
		b.Marks = marks[:0]
	}
	if !b.Empty() {
		w.writer.Reset()
		w.writer.Data = flink.NewFrame(w.writer.Data, flink.Data, edge, subtask)
		if writeBatch(w.writer, b, out.rows); w.writer.Err() != nil {
			w.part.Fail(unsendable(out.label, w.writer.Err()))
			return
		}
		w.write(w.writer.Data)
	}
	if len(marks) > 0 {
		w.advance(edge, subtask, marks[len(marks)-1])
	}
}

// End makes the sender idle, so that it holds nobody back until its siblings end too.
func (w *wire) End(edge, subtask int) {
	w.advance(edge, subtask, flow.Mark{Time: w.outputs[edge].marks[subtask].Time, Idle: true})
}

// advance gives Flink a watermark once every subtask has been sent the records before it.
func (w *wire) advance(edge, subtask int, m flow.Mark) {
	out, lowest := w.outputs[edge], flow.Mark{Time: flow.MaxTime, Idle: true}
	out.marks[subtask] = m
	for _, m := range out.marks {
		lowest.Time, lowest.Idle = min(lowest.Time, m.Time), lowest.Idle && m.Idle
	}
	if lowest != out.sent {
		idle := 0
		if out.sent = lowest; lowest.Idle {
			idle = 1
		}
		w.write(flink.NewFrame(nil, flink.Watermark, edge, idle).WithNumber(lowest.Time))
	}
}

func (w *wire) Exhausted() { w.write(flink.NewFrame(nil, flink.Ended, 0, 0)) }

func unsendable(label string, err error) error {
	return fmt.Errorf("%s: its records must go to another process, but %w", label, err)
}

// A resultWriter is the sink whose records go to the client.
type resultWriter struct {
	*worker
	rows *rowKeys
}

func (k resultWriter) New(s *flow.Subtask) flow.Operator {
	if !k.rolls() {
		k.rows = nil
	}
	var w *codec.Writer
	var send func(b *flow.Batch)
	send = func(b *flow.Batch) {
		if w == nil {
			w = s.Job().Codec().NewWriter()
		}
		w.Reset()
		w.Data = flink.NewFrame(w.Data, flink.Note, 0, flink.Results)
		writeBatch(w, &flow.Batch{Len: b.Len, Values: b.Values, Rows: b.Rows, Spans: b.Spans}, k.rows)
		switch {
		case w.Err() != nil:
			s.Fail(fmt.Errorf("the records must go to the client, but %w", w.Err()))
		case len(w.Data) <= flink.MaxNote:
			s.Thread.Block(func() { k.write(w.Data) })
		case b.Len == 1:
			s.Fail(fmt.Errorf("a record takes %d bytes, but a cluster hands over at most %d at a time; write it to a sink", len(w.Data), flink.MaxNote))
		default:
			var half flow.Batch
			half.View(b, 0, b.Len/2)
			send(&half)
			half.View(b, b.Len/2, b.Len)
			send(&half)
		}
	}
	return operator.Consumer(send)
}
