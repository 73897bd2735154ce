package kernel

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-zeromq/zmq4"

	"github.com/runnel-go/runnel/internal/expect"
	"github.com/runnel-go/runnel/interp"
	"github.com/runnel-go/runnel/kernel/internal/wire"
)

const (
	asKernel  = "RUNNEL_TEST_CONNECTION"
	compiling = "RUNNEL_TEST_COMPILING"
	patience  = 2 * time.Minute
)

// TestMain lets the test binary stand in for the kernel.
func TestMain(m *testing.M) {
	if file := os.Getenv(asKernel); file != "" {
		options := interp.Options{Compile: interp.CompileNever}
		if os.Getenv(compiling) != "" {
			options.Compile = interp.CompileAlways
		}
		if err := Run(options, file); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	os.Exit(m.Run())
}

// A client talks to a kernel in another process, with its own idea of the wire format.
type client struct {
	testing.TB
	connection                              wire.Connection
	process                                 *os.Process
	exited                                  chan error
	shell, control, stdin, iopub, heartbeat zmq4.Socket
}

type message struct {
	wire.Header
	parent  string
	content object
}

// text returns the string at a path of keys in the content.
func (m message) text(path ...string) string {
	var value any = m.content
	for _, key := range path {
		parent, _ := value.(object)
		value = parent[key]
	}
	if value == nil {
		return ""
	}
	return fmt.Sprint(value)
}

func (m message) plain() string { return m.text("text") + m.text("data", "text/plain") }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (c *client) check(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func newConnection(t testing.TB, transport string) wire.Connection {
	c := wire.Connection{Transport: transport, IP: "127.0.0.1", Key: rand.Text(), Scheme: "hmac-sha256"}
	for _, port := range []*int{&c.Shell, &c.Control, &c.Stdin, &c.IOPub, &c.Heartbeat} {
		free := must(net.Listen("tcp", "127.0.0.1:0"))
		defer func() { _ = free.Close() }()
		*port = free.Addr().(*net.TCPAddr).Port
	}
	if transport == "ipc" {
		dir := must(os.MkdirTemp("", "k")) // short, as the path of a socket must be
		t.Cleanup(func() { _ = os.RemoveAll(dir) })
		c.IP = filepath.Join(dir, "k")
	}
	return c
}

func start(t testing.TB) *client { return startWith(t, newConnection(t, "tcp"), os.Args[0]) }

func startWith(t testing.TB, connection wire.Connection, command ...string) *client {
	c := &client{TB: t, connection: connection, exited: make(chan error, 1)}
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	file := filepath.Join(t.TempDir(), "connection.json")
	c.check(os.WriteFile(file, must(json.Marshal(connection)), 0o600))
	cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
	cmd.Env = append(os.Environ(), asKernel+"="+file, "JPY_PARENT_PID=", "GORACE=atexit_sleep_ms=0 halt_on_error=1")
	cmd.Stderr = t.Output() // through a pipe, so Wait waits for the kernel even behind a wrapper
	c.check(cmd.Start())
	c.process = cmd.Process
	go func() {
		c.exited <- cmd.Wait()
		close(c.exited)
	}()
	t.Cleanup(func() { <-c.exited })

	dial := func(open func(context.Context, ...zmq4.Option) zmq4.Socket, port int) zmq4.Socket {
		socket := open(ctx, zmq4.WithID(zmq4.SocketIdentity("client")), zmq4.WithDialerRetry(10*time.Millisecond), zmq4.WithDialerMaxRetries(-1))
		t.Cleanup(func() { _ = socket.Close() })
		_, address := connection.Address(port)
		c.check(socket.Dial(connection.Transport + "://" + address))
		return socket
	}
	c.stdin, c.iopub = dial(zmq4.NewDealer, connection.Stdin), dial(zmq4.NewSub, connection.IOPub)
	c.check(c.iopub.SetOption(zmq4.OptionSubscribe, ""))
	c.shell, c.control = dial(zmq4.NewDealer, connection.Shell), dial(zmq4.NewDealer, connection.Control)
	c.heartbeat = dial(zmq4.NewReq, connection.Heartbeat)
	return c
}

func (c *client) signed(parts ...[]byte) [][]byte {
	mac := hmac.New(sha256.New, []byte(c.connection.Key))
	mac.Write(slices.Concat(parts...))
	return append([][]byte{[]byte("<IDS|MSG>"), []byte(hex.EncodeToString(mac.Sum(nil)))}, parts...)
}

func (c *client) encode(kind string, metadata, content object) (id string, frames [][]byte) {
	id = rand.Text()
	return id, c.signed(must(json.Marshal(object{"msg_id": id, "msg_type": kind})), []byte("{}"), must(json.Marshal(metadata)), must(json.Marshal(content)))
}

func (c *client) sendFrames(socket zmq4.Socket, frames [][]byte) {
	c.check(socket.SendMulti(zmq4.NewMsgFrom(frames...)))
}

func (c *client) send(socket zmq4.Socket, kind string, content object) string {
	id, frames := c.encode(kind, object{}, content)
	c.sendFrames(socket, frames)
	return id
}

func (c *client) receive(socket zmq4.Socket) message {
	c.Helper()
	msg, err := socket.Recv()
	c.check(err)
	frames := msg.Frames[len(msg.Frames)-6:]
	if string(frames[1]) != string(c.signed(frames[2:]...)[1]) {
		c.Fatalf("wrongly signed: %q", frames)
	}
	var m message
	var parent wire.Header
	c.check(json.Unmarshal(frames[2], &m.Header))
	c.check(json.Unmarshal(frames[3], &parent))
	c.check(json.Unmarshal(frames[5], &m.content))
	m.parent = parent.ID
	return m
}

// await returns the first published message of a kind that has the text.
func (c *client) await(kind, text string) message {
	c.Helper()
	for {
		if m := c.receive(c.iopub); m.Type == kind && strings.Contains(m.plain(), text) {
			return m
		}
	}
}

// finish returns the reply to a request, and all that is shown until the kernel is idle.
func (c *client) finish(id string) (reply message, shown []message) {
	c.Helper()
	for {
		m := c.receive(c.iopub)
		if m.parent == id && m.text("execution_state") == "idle" {
			break
		}
		if m.Type != "status" && m.Type != "execute_input" {
			shown = append(shown, m)
		}
	}
	if reply = c.receive(c.shell); reply.parent != id {
		c.Fatalf("a reply to another request: %v", reply)
	}
	return reply, shown
}

func (c *client) ask(kind string, content object) message {
	c.Helper()
	c.send(c.shell, kind, content)
	return c.receive(c.shell)
}

func (c *client) begin(code string) string {
	return c.send(c.shell, "execute_request", object{"code": code, "allow_stdin": true})
}

// run runs a cell that must succeed, and returns what is shown meanwhile.
func (c *client) run(code string) []message {
	c.Helper()
	reply, shown := c.finish(c.begin(code))
	if reply.text("status") != "ok" {
		c.Fatalf("%s: %v", code, reply.content)
	}
	return shown
}

func summary(shown []message) string {
	var parts []string
	for _, m := range shown {
		parts = append(parts, m.Type+m.text("name")+":"+m.plain()+m.text("evalue"))
	}
	return strings.Join(parts, "|")
}

func (c *client) equal(got, want string) {
	c.Helper()
	expect.Equal(c, got, want)
}

func (c *client) contains(got string, wanted ...string) {
	c.Helper()
	expect.Contains(c, got, wanted...)
}

func (c *client) awaitExit() error {
	select {
	case err := <-c.exited:
		return err
	case <-time.After(patience):
		c.Fatal("the kernel has not exited")
		return nil
	}
}
