package sink

import (
	"fmt"
	"net"
	"reflect"

	"github.com/runnel-go/runnel/engine/internal/column"
	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/format"
	"github.com/runnel-go/runnel/engine/internal/source"
	"github.com/runnel-go/runnel/engine/internal/udf"
)

// Socket sends records to a TCP server.
type Socket struct {
	Address   string
	Elem      reflect.Type
	Serialize *udf.Func // gives a string or a []byte; if nil, each record is a line
}

type socketWriter struct {
	Socket
	sub   *flow.Subtask
	conn  net.Conn
	close func() error
	lines *format.Encoder
	bytes *Serializer
	text  []byte
}

// Location implements [flow.Endpoint].
func (k Socket) Location() string { return k.Address }

// New implements [flow.Spec].
func (k Socket) New(s *flow.Subtask) flow.Operator {
	w := &socketWriter{Socket: k, sub: s, bytes: NewSerializer(s, k.Serialize)}
	w.lines, _ = format.Text{}.NewEncoder(k.Elem) // it takes any type
	return w
}

func (w *socketWriter) connect() {
	var err error
	if w.conn == nil {
		w.sub.Thread.Block(func() { w.conn, w.close, err = source.Dial(w.sub.Job().Context, w.Address) })
	}
	if err != nil {
		w.sub.Fail(err)
	}
}

func (w *socketWriter) Process(_ int, b *flow.Batch) {
	w.connect()
	w.text = w.text[:0]
	w.bytes.Run(b)
	for i := range b.Len {
		if w.bytes != nil {
			w.text = append(w.text, w.bytes.At(i)...)
		} else {
			w.text, _ = w.lines.Append(w.text, b.Values.At(i)) // printing cannot fail
		}
	}
	var err error
	w.sub.Thread.Block(func() { _, err = w.conn.Write(w.text) })
	w.check(err)
}

func (w *socketWriter) Finish() {
	w.connect()
	w.check(w.close())
}

func (w *socketWriter) check(err error) {
	if err != nil {
		w.sub.Fail(fmt.Errorf("writing to %s: %w", w.Address, format.RootCause(err)))
	}
}

// A Serializer calls a function that gives a string or a []byte for each record.
type Serializer struct {
	call    *flow.Caller
	results column.Column
}

// NewSerializer returns nil, which can be run, if fn is nil.
func NewSerializer(s *flow.Subtask, fn *udf.Func) *Serializer {
	if fn == nil {
		return nil
	}
	return &Serializer{s.Bind(fn, flow.Roles{flow.Column}, flow.Roles{flow.Column}), column.New(fn.Out, 0)}
}

// Run calls the function for the records of b.
func (z *Serializer) Run(b *flow.Batch) {
	if z != nil {
		z.call.Map(b.Values, &z.results, b.Len)
	}
}

// At returns the result for record i.
func (z *Serializer) At(i int) []byte {
	if z.results.Type.Reflect.Kind() == reflect.String {
		return []byte(*(*string)(z.results.At(i)))
	}
	return *(*[]byte)(z.results.At(i))
}
