package remote_test

import (
	"archive/zip"
	"bufio"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/runnel-go/runnel/engine/flink"
	"github.com/runnel-go/runnel/engine/internal/keys"
)

// A fakeCluster does what Flink and the bridge do for one job at a time, in the
// simplest order: a fragment gets its input only once those before it have ended.
// It hands over every note at the end, and stops a job named "saved" with a savepoint.
type fakeCluster struct {
	*testing.T
	job struct {
		flink.Graph
		Args, Files []string
	}
	dir     string
	notes   []flink.Frame
	failure string
	state   map[string][]flink.Frame // by UID
}

func newFakeCluster(t *testing.T) (address string) {
	c, mux := &fakeCluster{T: t}, http.NewServeMux()
	var mu sync.Mutex
	answer := func(pattern string, answer func(r *http.Request) any) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			mu.Lock()
			defer mu.Unlock()
			c.check(json.NewEncoder(w).Encode(answer(r)))
		})
	}
	type object = map[string]any
	stopped := false
	answer("/overview", func(*http.Request) any { return object{"flink-version": "2.2.0", "slots-available": 8} })
	answer("/jars/upload", func(r *http.Request) any { c.unzip(r); return object{"filename": "/tmp/job.jar"} })
	answer("/jars/job.jar/run", func(*http.Request) any { c.run(c.job.Savepoint != ""); return object{} })
	answer("/jobs/{id}/stop", func(*http.Request) any { stopped = true; return object{"request-id": "2"} })
	answer("/jobs/{id}/savepoints/2", func(*http.Request) any { return object{"operation": object{"location": "file:/saved"}} })
	answer("/jobs/{id}/status", func(*http.Request) any {
		switch {
		case c.failure != "":
			return object{"status": "FAILED"}
		case c.job.Name == "saved" && !stopped:
			return object{"status": "RUNNING"}
		}
		return object{"status": "FINISHED"}
	})
	answer("/jobs/{id}/execution-result", func(*http.Request) any {
		accumulators := object{"outbox": javaArray(append(make([]byte, 12), append([]byte{1}, make([]byte, 12)...)...))}
		for i, note := range c.notes {
			accumulators[fmt.Sprintf("runnel %06d", i)] = javaArray(note)
		}
		return object{"job-execution-result": object{"accumulator-results": accumulators, "failure-cause": object{"stack-trace": c.failure}}}
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func javaArray(data []byte) []byte {
	const header = "\xac\xed\x00\x05ur\x00\x02[B12345678\x02\x00\x00xp"
	return append(binary.BigEndian.AppendUint32([]byte(header), uint32(len(data))), data...)
}

func (c *fakeCluster) check(err error) {
	if err != nil {
		c.Error(err)
		panic(http.ErrAbortHandler)
	}
}

func (c *fakeCluster) unzip(r *http.Request) {
	file, header, err := r.FormFile("jarfile")
	c.check(err)
	jar, err := zip.NewReader(file, header.Size)
	c.check(err)
	job, err := fs.ReadFile(jar, "runnel/job.json")
	c.check(err)
	c.job.Graph = flink.Graph{}
	c.check(json.Unmarshal(job, &c.job))
	files, err := fs.Sub(jar, "runnel/files")
	c.check(err)
	c.dir = c.TempDir()
	c.check(os.CopyFS(c.dir, files))
	c.check(os.Chmod(filepath.Join(c.dir, "worker"), 0o700))
}

func (c *fakeCluster) run(restores bool) {
	earlier := c.state
	if c.notes, c.failure, c.state = nil, "", map[string][]flink.Frame{}; !restores {
		earlier = nil
	}
	var data []flink.Frame
	for number, f := range c.job.Fragments {
		for index := 0; index < f.Parallelism && c.failure == ""; index++ {
			w := c.start(number, index, &data)
			for _, step := range f.Steps {
				for _, piece := range earlier[step.UID] {
					if piece.B() < 0 || keys.Subtask(piece.B(), f.Parallelism) == index {
						c.check(flink.WriteFrame(w.conn, append(flink.NewFrame(nil, flink.State, step.ID, piece.B()), piece.Payload()...)))
					}
				}
			}
			w.work(f, index)
			c.check(w.conn.Close())
			c.check(w.process.Wait())
		}
	}
}

type fakeTask struct {
	*fakeCluster
	process *exec.Cmd
	conn    net.Conn
	in      *bufio.Reader
	data    *[]flink.Frame
	ended   bool
}

func (c *fakeCluster) start(fragment, index int, data *[]flink.Frame) *fakeTask {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	c.check(err)
	w := &fakeTask{fakeCluster: c, process: exec.Command(filepath.Join(c.dir, "worker"), c.job.Args...), data: data}
	w.process.Dir, w.process.Stderr = c.dir, os.Stderr
	w.process.Env = []string{fmt.Sprint(flink.TaskVariable, "=", listener.Addr().(*net.TCPAddr).Port, " secret ", fragment, " ", index), "GORACE=atexit_sleep_ms=0"}
	c.check(w.process.Start())
	c.check(listener.(*net.TCPListener).SetDeadline(time.Now().Add(time.Minute)))
	w.conn, err = listener.Accept()
	c.check(err)
	c.check(listener.Close())
	token := make([]byte, len("secret"))
	if _, err = io.ReadFull(w.conn, token); string(token) != "secret" {
		c.Errorf("the token is %q: %v", token, err)
	}
	w.in = bufio.NewReader(w.conn)
	return w
}

func (w *fakeTask) work(f flink.Fragment, index int) {
	w.call(flink.NewFrame(nil, flink.Start, 0, 0), flink.Ack)
	if len(f.Inputs) == 0 && !w.ended {
		w.await(flink.Ended)
	}
	for _, batch := range slices.Clone(*w.data) {
		if batch.B() == index && slices.ContainsFunc(f.Inputs, func(e flink.Edge) bool { return e.ID == batch.A() }) {
			w.call(batch, flink.Ack)
		}
	}
	if w.job.Name == "saved" {
		w.call(flink.NewFrame(nil, flink.Barrier, 0, 0).WithNumber(1), flink.Ack)
		for _, step := range slices.Backward(f.Steps) {
			w.state[step.UID] = append(w.state[step.UID], w.await(flink.Saved)...)
		}
	} else {
		w.call(flink.NewFrame(nil, flink.Finish, 0, 0), flink.Ack)
	}
	w.call(flink.NewFrame(nil, flink.Close, 0, 0), flink.Close)
}

func (w *fakeTask) call(f flink.Frame, answer flink.Kind) {
	if w.failure == "" {
		w.check(flink.WriteFrame(w.conn, f))
		w.await(answer)
	}
}

// await returns the state that came meanwhile.
func (w *fakeTask) await(kind flink.Kind) (state []flink.Frame) {
	for w.failure == "" {
		f, err := flink.ReadFrame(w.in, nil)
		switch w.check(err); f.Kind() {
		case kind:
			return state
		case flink.Data:
			*w.data = append(*w.data, f)
		case flink.Note:
			w.notes = append(w.notes, f)
		case flink.State:
			state = append(state, f)
		case flink.Ended:
			w.ended = true
		case flink.Failed:
			w.failure = "java.lang.Exception: <runnel>" + string(f.Payload()) + "</runnel>\n\tat runnel.Worker"
		}
	}
	return nil
}
