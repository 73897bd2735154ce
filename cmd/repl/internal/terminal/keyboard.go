package terminal

import (
	"context"
	"os"
	"os/signal"
	"slices"
	"sync"

	"github.com/runnel-go/runnel/cmd/repl/internal/keys"
)

const (
	ctrlBackslash = '\\' - '@'
	statusQuit    = 131 // as shells report SIGQUIT
)

// A keyboard reads keys all the time, so that Ctrl-C acts whatever else is going
// on. Keys typed ahead of the prompt wait in a queue.
type keyboard struct {
	arrived chan struct{} // signalled when the queue grows
	closed  chan struct{} // at the end of input

	mu        sync.Mutex
	queue     []keys.Key
	interrupt context.CancelFunc // of the running cell
	table     chan<- keys.Key    // of the table being watched
}

func newKeyboard(d *device) *keyboard {
	k := &keyboard{arrived: make(chan struct{}, 1), closed: make(chan struct{})}
	go func() {
		defer close(k.closed)
		for reader := keys.NewReader(d.in); ; {
			key, err := reader.Read()
			if err != nil {
				return
			}
			if key.Code == ctrlBackslash {
				d.release()
				os.Exit(statusQuit)
			}
			k.deliver(key)
		}
	}()
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt)
	go func() {
		for range interrupts {
			k.deliver(keys.Key{Code: keys.CtrlC})
		}
	}()
	return k
}

func (k *keyboard) deliver(key keys.Key) {
	k.mu.Lock()
	defer k.mu.Unlock()
	typedAhead := key.Code == keys.Paste || key.Burst && key.Code > 0
	switch {
	case key.Code == keys.CtrlC && k.interrupt != nil:
		k.interrupt()
		k.queue = nil
	case k.table != nil && !typedAhead:
		offer(k.table, key)
	default:
		k.queue = append(k.queue, key)
		offer(k.arrived, struct{}{})
	}
}

func offer[T any](c chan<- T, value T) {
	select {
	case c <- value:
	default:
	}
}

// next returns the first key in the queue, if there is one.
func (k *keyboard) next() (key keys.Key, ok bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if ok = len(k.queue) > 0; ok {
		key, k.queue = k.queue[0], k.queue[1:]
	}
	return key, ok
}

// interruptible returns a context that Ctrl-C ends, until done is called.
func (k *keyboard) interruptible(parent context.Context) (ctx context.Context, done func()) {
	ctx, cancel := context.WithCancel(parent)
	k.mu.Lock()
	defer k.mu.Unlock()
	k.interrupt = cancel
	if i := slices.IndexFunc(k.queue, func(key keys.Key) bool { return key.Code == keys.CtrlC }); i >= 0 {
		k.queue = k.queue[i+1:]
		cancel() // it came hard on the heels of Enter
	}
	return ctx, func() {
		k.mu.Lock()
		defer k.mu.Unlock()
		k.interrupt = nil
		cancel()
	}
}

// divert sends key presses to a table, or to the queue again if that is nil.
func (k *keyboard) divert(table chan<- keys.Key) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.table = table
}
