package rt

import (
	"context"
	"flag"
	"fmt"
	"io"
	"iter"
	"log"
	"reflect"
	"runtime/pprof"
	"sync"
	"time"
	"unsafe"

	"github.com/runnel-go/runnel/interp/internal/abi"
)

// Replacement returns what a cell calls in place of a library function, given
// by its full name. The originals would print past the cell, outlast an
// interrupt, show the interpreter, or take the whole process down.
func Replacement(name string) (reflect.Value, bool) {
	for _, table := range replacementTables() {
		if fn, ok := table[name]; ok {
			return reflect.ValueOf(fn), true
		}
	}
	return reflect.Value{}, false
}

func replacementTables() []map[string]any {
	return []map[string]any{replacements, mutexReplacements, processReplacements, callerReplacements, logReplacements()}
}

var replacements = map[string]any{
	"fmt.Print":   func(a ...any) (int, error) { return fmt.Fprint(stdout(), a...) },
	"fmt.Println": func(a ...any) (int, error) { return fmt.Fprintln(stdout(), a...) },
	"fmt.Printf":  func(format string, a ...any) (int, error) { return fmt.Fprintf(stdout(), format, a...) },

	"os.Exit":               exit,
	"log.Fatal":             func(a ...any) { fatal(log.Default(), fmt.Sprint(a...)) },
	"log.Fatalln":           func(a ...any) { fatal(log.Default(), fmt.Sprintln(a...)) },
	"log.Fatalf":            func(format string, a ...any) { fatal(log.Default(), fmt.Sprintf(format, a...)) },
	"(*log.Logger).Fatal":   func(l *log.Logger, a ...any) { fatal(l, fmt.Sprint(a...)) },
	"(*log.Logger).Fatalln": func(l *log.Logger, a ...any) { fatal(l, fmt.Sprintln(a...)) },
	"(*log.Logger).Fatalf":  func(l *log.Logger, format string, a ...any) { fatal(l, fmt.Sprintf(format, a...)) },
	"flag.Parse":            func() { _ = flag.CommandLine.Parse(nil) }, // the arguments are Runnel's
	"flag.NewFlagSet":       newFlagSet,

	"time.Sleep":     sleep,
	"time.AfterFunc": func(d time.Duration, f func()) *time.Timer { return time.AfterFunc(d, spawned(f)) },
	"context.AfterFunc": func(ctx context.Context, f func()) func() bool {
		return context.AfterFunc(ctx, spawned(f))
	},
	"(*sync.WaitGroup).Go": func(group *sync.WaitGroup, f func()) {
		group.Add(1)
		run := spawned(f)
		go func() { defer group.Done(); run() }()
	},

	"runtime/pprof.Do":                 doWithLabels,
	"runtime/pprof.SetGoroutineLabels": setGoroutineLabels,

	"github.com/runnel-go/runnel/interp/internal/std/coro.Coroutine": coroutine,
}

func stdout() io.Writer { return CurrentScope().Owner.Stdout() }

// Stderr writes to the error output of whichever cell the caller descends from.
type Stderr struct{}

func (Stderr) Write(p []byte) (int, error) { return CurrentScope().Owner.Stderr().Write(p) }

func exit(status int) {
	t := Current()
	t.exited = true
	t.Fail(fmt.Errorf("os.Exit(%d) would end a program here; the session goes on", status))
}

func fatal(l *log.Logger, message string) {
	l.Print(message)
	exit(1)
}

func newFlagSet(name string, handling flag.ErrorHandling) *flag.FlagSet {
	if handling == flag.ExitOnError {
		handling = flag.PanicOnError
	}
	return flag.NewFlagSet(name, handling)
}

func sleep(d time.Duration) {
	Current().Await(Outside, func(ctx context.Context) {
		timer := time.NewTimer(d)
		defer timer.Stop()
		select {
		case <-timer.C:
		case <-ctx.Done():
		}
	})
}

func spawned(f func()) func() {
	t := Current()
	t.Racing = true
	return func() { t.scope.spawn(f) }
}

// setGoroutineLabels keeps the goroutine's thread, which is stored with its labels.
func setGoroutineLabels(ctx context.Context) {
	thread := abi.Local()
	pprof.SetGoroutineLabels(ctx)
	abi.SetLocal(thread)
}

func doWithLabels(ctx context.Context, labels pprof.LabelSet, f func(context.Context)) {
	defer setGoroutineLabels(ctx)
	labelled := pprof.WithLabels(ctx, labels)
	setGoroutineLabels(labelled)
	f(labelled)
}

// coroutine is iter.Pull, with the iterator running as its caller's thread.
func coroutine(seq func(yield func() bool)) (next func() bool, stop func()) {
	var t *Thread
	become := func() {
		t.Stack = abi.CurrentStack()
		abi.SetLocal(unsafe.Pointer(t))
	}
	pull, end := iter.Pull(func(yield func(struct{}) bool) {
		become()
		seq(func() bool {
			frame, recovering := t.frame, t.recovering
			defer func() { become(); t.frame, t.recovering = frame, recovering }()
			return yield(struct{}{})
		})
	})
	resume := func(switchTo func()) {
		caller := Current()
		stack, frame, recovering := caller.Stack, caller.frame, caller.recovering
		defer func() { caller.Stack, caller.frame, caller.recovering = stack, frame, recovering }()
		t = caller
		switchTo()
	}
	next = func() (ok bool) {
		resume(func() { _, ok = pull() })
		return ok
	}
	return next, func() { resume(end) }
}
