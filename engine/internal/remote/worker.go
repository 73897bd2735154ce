package remote

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/runnel-go/runnel/engine/flink"
	"github.com/runnel-go/runnel/engine/host"
	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/job"
)

// A worker runs one task of a job for the bridge that started it.
type worker struct {
	assignment
	*cargo
	in   *bufio.Reader
	part *job.Part

	mu  sync.Mutex
	out *bufio.Writer

	inputs  map[int]*input // by edge
	commits atomic.Int64
}

// An assignment is what the bridge tells a worker through its environment.
type assignment struct {
	port, token     string
	fragment, index int
}

// Serve runs this process's task of the job that a session shipped. It returns an
// error only if it cannot be reported to the cluster.
func Serve(unpack func(dir string) (root any, runner host.Runner, err error)) error {
	if started == nil {
		return errors.New("a worker is started by a Flink cluster, not by hand")
	}
	return serve(func() (*cargo, host.Runner, error) {
		root, runner, err := unpack(started.home)
		if err != nil {
			return nil, nil, fmt.Errorf("unpacking the session: %w", err)
		}
		c := root.(*cargo)
		c.unpack(runner.(interface{ Identical(a, b reflect.Type) bool }).Identical)
		return c, runner, nil
	})
}

// lastWordsTime lets what a failing worker has printed reach the client before Flink tears the job down.
const lastWordsTime = 200 * time.Millisecond

func serve(load func() (*cargo, host.Runner, error)) error {
	conn, err := net.Dial("tcp", net.JoinHostPort("127.0.0.1", started.port))
	if err != nil {
		return err
	}
	defer conn.Close() //nolint:errcheck // the bridge has had the last frame
	if _, err := io.WriteString(conn, started.token); err != nil {
		return err
	}
	w := &worker{assignment: started.assignment, in: bufio.NewReader(conn), out: bufio.NewWriter(conn)}
	last := flink.NewFrame(nil, flink.Close, 0, 0)
	if err := w.run(load); err != nil {
		if errors.Is(err, fs.ErrNotExist) && started.adrift {
			err = fmt.Errorf("%w (the TaskManager has no folder %s for relative paths to start from)", err, started.Dir)
		}
		retry := 0
		if w.part != nil && w.config.Restart.Limit > 0 {
			retry = 1
		}
		time.Sleep(lastWordsTime)
		last = append(flink.NewFrame(nil, flink.Failed, retry, 0), err.Error()...)
	}
	w.write(last)
	// Closing with frames unread would reset the connection, and lose that one.
	_ = conn.SetReadDeadline(time.Now().Add(time.Minute))
	_, _ = io.Copy(io.Discard, conn)
	return nil
}

// write sends a frame. If the bridge has gone, reading tells of it.
func (w *worker) write(f flink.Frame) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := flink.WriteFrame(w.out, f); errors.Is(err, flink.ErrTooLarge) {
		w.part.Fail(err)
	}
	_ = w.out.Flush()
}

func (w *worker) run(load func() (*cargo, host.Runner, error)) (err error) {
	var runner host.Runner
	if w.cargo, runner, err = load(); err != nil {
		return err
	}
	place := job.Place{Fragment: w.fragment, Index: w.index, Lineage: started.Lineage, RunID: started.RunID}
	for starting := true; starting; {
		switch f, err := flink.ReadFrame(w.in, nil); {
		case err != nil || f.Kind() == flink.Close:
			return nil
		case f.Kind() == flink.State:
			place.Saved = append(place.Saved, job.Piece{Holder: f.A(), Group: f.B(), Data: f.Payload()})
		default:
			starting, place.Resumed = false, string(f.Payload())
		}
	}
	for topic, file := range map[int]**os.File{stdout: &os.Stdout, stderr: &os.Stderr} {
		restore, err := w.forward(topic, file)
		if err != nil {
			return err
		}
		defer restore()
	}
	rows := new(rowKeys)
	if w.results != nil {
		w.results.Spec = resultWriter{w, rows}
	}
	if w.part, err = job.NewPart(w.sinks, w.config, runner, place, flink.Window+1); err != nil {
		return err
	}
	wire := w.connect(rows)
	w.part.Do(w.acknowledge)
	go w.listen()
	lastReport := w.reportRegularly()
	err = w.part.Run(wire)
	return cmp.Or(err, lastReport())
}

func (w *worker) acknowledge() { w.write(flink.NewFrame(nil, flink.Ack, 0, 0)) }

// listen hands the bridge's frames to the task.
func (w *worker) listen() {
	var ring [flink.Window + 1]flink.Frame // by the time that one comes round again, it has been acknowledged
	for i := 0; ; i = (i + 1) % len(ring) {
		f, err := flink.ReadFrame(w.in, ring[i])
		if err != nil || f.Kind() == flink.Close {
			w.part.Stop(err == nil && f.A() == 1)
			return
		}
		ring[i] = f
		w.part.Do(func() {
			if err := w.handle(f); err != nil {
				w.part.Fail(err)
			}
		})
	}
}

func (w *worker) handle(f flink.Frame) error {
	switch f.Kind() {
	case flink.Data:
		in := w.inputs[f.A()]
		if in == nil {
			return fmt.Errorf("received records for edge %d, which is not an input of fragment %d", f.A(), w.fragment)
		}
		b, err := in.read(f.Payload())
		if err != nil {
			return fmt.Errorf("%s: reading records from another worker: %w", in.label, err)
		}
		w.part.Push(in.port, b)
	case flink.Watermark:
		if !w.hasExactMarks() {
			w.part.Push(0, &flow.Batch{Marks: []flow.Mark{{Time: f.Number(), Idle: f.B() == 1}}})
		}
	case flink.Barrier:
		return w.save(f.Number())
	case flink.Commit:
		w.part.Commit(f.Number())
		w.commits.Add(1)
	case flink.Finish:
		w.part.Finish()
	}
	w.acknowledge()
	return nil
}

func (w *worker) hasExactMarks() bool {
	for _, in := range w.inputs {
		return in.exact
	}
	return false
}

func (w *worker) save(checkpoint int64) error {
	pieces, err := w.part.Save(checkpoint)
	if err != nil {
		return err
	}
	w.acknowledge()
	var f flink.Frame
	for i, piece := range pieces {
		if f = append(flink.NewFrame(f, flink.State, piece.Holder, piece.Group), piece.Data...); len(f) > flink.MaxFrame {
			return flink.ErrTooLarge
		}
		if w.write(f); i == len(pieces)-1 || pieces[i+1].Holder != piece.Holder {
			w.write(flink.NewFrame(f, flink.Saved, piece.Holder, 0))
		}
	}
	return nil
}
