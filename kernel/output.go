package kernel

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/runnel-go/runnel/display"
	"github.com/runnel-go/runnel/interp"
	"github.com/runnel-go/runnel/kernel/internal/wire"
)

// Jupyter's server drops what exceeds 1,000 messages or 1 MB of text a second,
// over three seconds, and a page slows down long before that. So text is sent
// in batches, and what a cell gives out beyond these limits goes to its overflow.
const (
	batchTime  = 50 * time.Millisecond
	maxText    = 1 << 20  // bytes
	maxShown   = 64 << 20 // bytes passed to display.Show
	maxOutputs = 1000     // calls of display.Show, and changes between stdout and stderr
	maxReports = 100      // failures that are shown however much else there is
)

// An output sends what one cell produces to the notebook, under that cell's request.
type output struct {
	kernel             *kernel
	request            *wire.Message
	count              int
	silent, allowStdin bool
	result             string // the text of its value, for the history
	reports            atomic.Int64

	mu                   sync.Mutex
	stream               string // the name of the one that pending is for
	pending              []byte
	due                  bool // a flush has been scheduled
	text, shown, outputs int
	overflow             *overflow // nil until a limit is reached
}

func newOutput(k *kernel, request *wire.Message, count int, content executeRequest) *output {
	return &output{kernel: k, request: request, count: count, silent: content.Silent, allowStdin: content.AllowStdin}
}

func (o *output) publish(kind string, content object) {
	if !o.silent {
		o.kernel.server.Publish(o.request, kind, content)
	}
}

func (o *output) Stdout() io.Writer { return streamWriter{o, "stdout"} }
func (o *output) Stderr() io.Writer { return streamWriter{o, "stderr"} }

type streamWriter struct {
	*output
	name string
}

func (w streamWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	rest := p
	if w.overflow == nil {
		if w.name != w.stream {
			w.sendText(len(w.pending))
			w.stream = w.name
			w.outputs++
		}
		fits := 0
		if w.outputs <= maxOutputs {
			fits = fitting(p, maxText-w.text)
		}
		w.pending, w.text, rest = append(w.pending, p[:fits]...), w.text+fits, p[fits:]
	}
	if len(rest) > 0 {
		w.overflowing().write(rest)
	}
	w.flushSoon()
	return len(p), nil
}

func (o *output) overflowing() *overflow {
	if o.overflow == nil {
		o.overflow = &overflow{}
	}
	return o.overflow
}

func (o *output) flushSoon() {
	if o.due {
		return
	}
	o.due = true
	wait := batchTime
	if o.overflow != nil {
		wait = frameInterval
	}
	time.AfterFunc(wait, func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.due = false
		o.send(wholeCharacters(o.pending))
	})
}

func (o *output) flush() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.send(len(o.pending))
}

// send sends the first n pending bytes, and the overflow if it has changed.
func (o *output) send(n int) {
	if o.overflow == nil {
		o.sendText(n)
		return
	}
	o.sendText(len(o.pending))
	switch f := o.overflow; {
	case !f.changed || o.silent:
	case f.id == "":
		f.id = rand.Text()
		o.publish("display_data", displayData(f.id, bundle(f.view())))
	default:
		o.kernel.update(f.id, bundle(f.view()))
	}
	o.overflow.changed = false
}

func (o *output) sendText(n int) {
	if n > 0 {
		o.publish("stream", object{"name": o.stream, "text": string(o.pending[:n])})
		o.pending = append([]byte(nil), o.pending[n:]...)
	}
}

// Show never leaves out a cell's value.
func (o *output) Show(view display.View) {
	aside, isAside := view.(interp.Aside)
	if !isAside {
		data := bundle(view)
		o.result = data[display.MediaText]
		o.flush()
		o.publish("execute_result", object{"execution_count": o.count, "data": data, "metadata": object{}})
		return
	}
	data := bundle(aside.View)
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.outputs++; o.overflow != nil || o.outputs > maxOutputs || o.shown > maxShown {
		o.overflowing().write([]byte(data[display.MediaText] + "\n"))
		o.flushSoon()
		return
	}
	for _, form := range data {
		o.shown += len(form)
	}
	o.sendText(len(o.pending))
	o.publish("display_data", object{"data": data, "metadata": object{}})
}

// bundle survives a view of the user's own whose Lines method panics.
func bundle(view display.View) (data map[string]string) {
	defer func() {
		if cause := recover(); cause != nil {
			data = display.Bundle(display.Text(fmt.Sprint("the value cannot be shown: ", cause)))
		}
	}()
	return display.Bundle(view)
}

func displayData(id string, data map[string]string) object {
	return object{"data": data, "metadata": object{}, "transient": object{"display_id": id}}
}

// update replaces a display wherever it is. It goes under the latest request,
// because nbclient heeds no other.
func (k *kernel) update(id string, data map[string]string) {
	k.server.Publish(k.latest.Load(), "update_display_data", displayData(id, data))
}

// Report writes to stderr, since an error message would be taken for the cell's own failure.
func (o *output) Report(err error) {
	text := display.Render(display.Text(err.Error()), display.Layout{})
	if o.reports.Add(1) > maxReports {
		fmt.Fprint(o.Stderr(), text)
		return
	}
	o.flush()
	o.publish("stream", object{"name": "stderr", "text": text})
}

func (o *output) ReadLine(ctx context.Context) (string, error) {
	const endOfInput = "\x04" // Ctrl-D, as Jupyter's console sends it
	server := o.kernel.server
	for len(server.Stdin) > 0 { // answers to questions that were interrupted
		<-server.Stdin
	}
	o.flush()
	if !o.allowStdin || !server.Ask(o.request, "input_request", object{"prompt": "", "password": false}) {
		return "", io.EOF
	}
	for {
		select {
		case <-ctx.Done():
			return "", ctx.Err()
		case reply := <-server.Stdin:
			var content struct{ Value string }
			if reply.Header.Type != "input_reply" || json.Unmarshal(reply.Content, &content) != nil {
				o.kernel.log.Print("ignored a message: it is not the input_reply that was awaited")
			} else if content.Value == endOfInput {
				return "", io.EOF
			} else {
				return content.Value, nil
			}
		}
	}
}
