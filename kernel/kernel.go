// Package kernel is the Jupyter front end: it answers the requests of the
// messaging protocol from an [interp.Session], and installs the kernelspec.
package kernel

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/runnel-go/runnel/interp"
	"github.com/runnel-go/runnel/kernel/internal/wire"
)

// closingTime is how long cells and jobs get to end when the kernel does.
const closingTime = 2 * time.Second

// An object is a JSON object on its way out.
type object = map[string]any

type kernel struct {
	server  *wire.Server
	session *interp.Session
	log     *log.Logger
	alive   context.Context
	quit    context.CancelFunc
	latest  atomic.Pointer[wire.Message] // the latest execute_request
	boards  sync.Map                     // the *board of each running *interp.Job that has one

	// Only the shell's goroutine uses these.
	history  history
	doomed   []*wire.Message // requests that were sent before a cell failed
	greeting sync.Once

	mu       sync.Mutex
	work     context.Context // ends with the next interrupt
	stopWork context.CancelFunc
}

// Run serves the connection that a file describes, until the kernel is shut
// down or its parent is gone. It takes over the process's standard files and SIGINT.
func Run(options interp.Options, connectionFile string) error {
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt)
	k := &kernel{log: log.New(os.Stderr, "runnel: ", 0)}
	k.alive, k.quit = signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGHUP)
	defer k.quit()
	k.work, k.stopWork = context.WithCancel(k.alive)

	connection, err := wire.ReadConnection(connectionFile)
	if err != nil {
		return err
	}
	if k.server, err = wire.Listen(connection, func(err error) { k.log.Print("ignored a message: ", err) }); err != nil {
		return err
	}
	defer k.server.Close()
	options.CaptureOutput, options.CaptureInput = true, true
	if k.session, err = interp.New(options); err != nil {
		return err
	}

	closed := make(chan struct{})
	go func() {
		defer close(closed)
		k.serveShell()
		k.session.Close()
	}()
	k.serveControl(interrupts)
	select {
	case <-closed:
	case <-time.After(closingTime):
	}
	return nil
}

func (k *kernel) serveShell() {
	for k.alive.Err() == nil {
		select {
		case request := <-k.server.Shell:
			k.answer(request, k.shellHandler(request.Header.Type))
			for _, request := range k.doomed {
				handle := k.shellHandler(request.Header.Type)
				if request.Header.Type == "execute_request" {
					handle = k.abort
				}
				k.answer(request, handle)
			}
			k.doomed = nil
		case <-k.alive.Done():
		}
	}
}

// serveControl does what cannot wait for a running cell.
func (k *kernel) serveControl(interrupts <-chan os.Signal) {
	orphaned := watchParent(k.alive)
	for {
		select {
		case request := <-k.server.Control:
			k.answer(request, k.controlHandler(request.Header.Type))
		case <-interrupts:
			k.interrupt()
		case <-orphaned:
			k.quit()
			return
		case <-k.alive.Done():
			return
		}
	}
}

// A handler returns the content of the reply to a request. Its status is "ok" unless it says otherwise.
type handler func(request *wire.Message) (object, error)

func (k *kernel) shellHandler(kind string) handler {
	switch kind {
	case "execute_request":
		return decoding(k.execute)
	case "complete_request":
		return decoding(k.complete)
	case "inspect_request":
		return decoding(k.inspect)
	case "is_complete_request":
		return decoding(k.isComplete)
	case "history_request":
		return decoding(k.history.answer)
	case "comm_info_request":
		return func(*wire.Message) (object, error) { return object{"comms": object{}}, nil }
	case "comm_open":
		return decoding(k.refuseComm)
	}
	return k.controlHandler(kind)
}

func (k *kernel) controlHandler(kind string) handler {
	switch kind {
	case "kernel_info_request":
		return kernelInfo
	case "interrupt_request":
		return func(*wire.Message) (object, error) {
			k.interrupt()
			return object{}, nil
		}
	case "shutdown_request":
		return decoding(func(_ *wire.Message, content struct{ Restart bool }) (object, error) {
			return object{"restart": content.Restart}, nil
		})
	}
	return func(*wire.Message) (object, error) { return nil, errors.New("not supported on this channel") }
}

// decoding gives a handler the content of its request.
func decoding[Content any](handle func(*wire.Message, Content) (object, error)) handler {
	return func(request *wire.Message) (object, error) {
		var content Content
		if err := json.Unmarshal(request.Content, &content); err != nil {
			return nil, err
		}
		return handle(request, content)
	}
}

func (k *kernel) answer(request *wire.Message, handle handler) {
	kind := request.Header.Type
	if kind == "execute_request" {
		k.greeting.Do(k.awaitSubscriber)
	}
	k.server.Publish(request, "status", object{"execution_state": "busy"})
	reply, err := handle(request)
	if err != nil {
		reply = failure(fmt.Errorf("%s: %w", kind, err))
		reply["status"] = "error"
	} else if reply["status"] == nil {
		reply["status"] = "ok"
	}
	if name, ok := strings.CutSuffix(kind, "_request"); ok {
		k.server.Reply(request, name+"_reply", reply)
	}
	k.server.Publish(request, "status", object{"execution_state": "idle"})
	if kind == "shutdown_request" && err == nil {
		k.quit() // to restart is the job of whoever started the kernel
	}
}

// awaitSubscriber saves the first cell's output from a client that is slow to subscribe.
func (k *kernel) awaitSubscriber() {
	select {
	case <-k.server.Subscribed():
	case <-time.After(time.Second):
	}
}

func (k *kernel) interrupt() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.stopWork()
}

// interruptible returns a context that an interrupt ends. If fresh is not set,
// that may be one which has come since the latest cell began.
func (k *kernel) interruptible(fresh bool) context.Context {
	k.mu.Lock()
	defer k.mu.Unlock()
	if fresh && k.work.Err() != nil {
		k.work, k.stopWork = context.WithCancel(k.alive)
	}
	return k.work
}
