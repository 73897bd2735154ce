// Package terminal is the interactive front end: it reads entries from the
// keyboard, runs them in a session, and paints what they produce.
package terminal

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"github.com/chzyer/readline"

	"github.com/runnel-go/runnel/cmd/repl/internal/editor"
	"github.com/runnel-go/runnel/cmd/repl/internal/keys"
	"github.com/runnel-go/runnel/cmd/repl/internal/screen"
	"github.com/runnel-go/runnel/display"
	"github.com/runnel-go/runnel/interp"
)

const banner = "Runnel: Go for streams. Type :help for help, Ctrl-D to leave."

// Available reports whether a person is at a terminal that can be drawn on.
func Available() bool {
	return readline.IsTerminal(int(os.Stdin.Fd())) && readline.IsTerminal(int(os.Stdout.Fd())) && os.Getenv("TERM") != "dumb"
}

// A repl is the front end's state, and the Output of every cell.
type repl struct {
	device   *device
	screen   *screen.Screen
	keyboard *keyboard
	printed  *display.Escaper
	color    bool
	resized  chan os.Signal

	code, text *editor.Editor // for cells, and for what they read from os.Stdin
	history    editor.History // "" if none is kept
	previous   string         // the latest entry in it
	background sync.Map       // the jobs whose tables were left running
}

// Run runs the REPL until the user leaves it.
func Run(options interp.Options) error {
	ctx, quit := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGHUP)
	defer quit()
	device := &device{in: os.Stdin, out: os.Stdout}
	r := &repl{
		device:  device,
		screen:  screen.New(device.out, device.size),
		color:   os.Getenv("NO_COLOR") == "",
		resized: make(chan os.Signal, 1),
	}
	r.printed = display.NewEscaper(r.screen)
	notifyResize(r.resized)
	if err := device.take(); err != nil {
		return fmt.Errorf("setting up the terminal: %w", err)
	}
	defer device.release()
	defer r.screen.Commit("")
	r.keyboard = newKeyboard(device)

	options.CaptureOutput, options.MergeOutput, options.CaptureInput = true, true, true
	session, err := interp.New(options)
	if err != nil {
		return err
	}
	defer session.Close()
	r.say(display.Faint, banner)
	if r.code, err = editor.New(session, r.loadHistory()); err != nil {
		return err
	}
	if r.text, err = editor.New(nil, nil); err != nil {
		return err
	}
	r.loop(ctx, session)
	return nil
}

func (r *repl) loop(ctx context.Context, session *interp.Session) {
	for toldOfExecute := false; ; {
		entry, err := r.read(ctx, r.code, fmt.Sprintf("[%d]> ", session.NextNumber()))
		if err != nil && !errors.Is(err, errAbandoned) {
			return
		}
		if err != nil || strings.TrimSpace(entry) == "" {
			continue
		}
		r.remember(entry)
		cell, done := r.keyboard.interruptible(ctx)
		err = session.Run(cell, interp.Cell{Source: entry, Output: r})
		done()
		_ = r.printed.Flush() // the screen takes every write
		if errors.Is(err, interp.ErrInterrupted) {
			r.say(display.Yellow, err.Error())
		} else if err != nil {
			r.Report(err)
		} else if !toldOfExecute && session.LeftSink() {
			toldOfExecute = true
			r.say(display.Faint, "the sink is added; env.Execute() runs it")
		}
		r.screen.Print("")
	}
}

var errAbandoned = errors.New("entry abandoned")

// read lets the user edit one entry, and leaves it on the screen.
func (r *repl) read(ctx context.Context, e *editor.Editor, prompt string) (string, error) {
	outcome, err := r.edit(ctx, e, prompt)
	echo := e.Echo(prompt, r.layout())
	switch outcome {
	case editor.Abandoned:
		echo, err = echo+"^C", errAbandoned
	case editor.EndOfInput:
		err = io.EOF
	}
	r.screen.Commit(echo + "\n")
	return e.Finish(outcome), err
}

func (r *repl) edit(ctx context.Context, e *editor.Editor, prompt string) (editor.Outcome, error) {
	for {
		key, ok := r.keyboard.next()
		if !ok { // drawing only now keeps a long burst of keys cheap
			r.screen.Show(e.Region(prompt, r.layout()))
			select {
			case <-r.keyboard.arrived:
			case <-r.resized:
			case <-r.keyboard.closed:
				return editor.EndOfInput, nil
			case <-ctx.Done():
				return editor.Editing, ctx.Err()
			}
			continue
		}
		switch key.Code {
		case keys.CtrlL:
			r.screen.Clear()
		case keys.CtrlZ:
			r.screen.Commit("")
			r.device.suspend()
		default:
			if outcome := e.Press(key); outcome != editor.Editing {
				return outcome, nil
			}
		}
	}
}

func (r *repl) loadHistory() []string {
	path, set := os.LookupEnv("RUNNEL_HISTORY")
	if home, err := os.UserHomeDir(); !set && err == nil {
		path = filepath.Join(home, ".runnel_history")
	}
	if r.history = editor.History(path); path == "" {
		return nil
	}
	entries, err := r.history.Load()
	r.checkHistory(err)
	return entries
}

func (r *repl) remember(entry string) {
	if r.history != "" && entry != r.previous {
		r.previous = entry
		r.checkHistory(r.history.Add(entry))
	}
}

func (r *repl) checkHistory(err error) {
	if err != nil {
		r.history = ""
		r.say(display.Yellow, "history will not be saved: "+err.Error())
	}
}

func (r *repl) layout() display.Layout {
	width, _ := r.screen.Size()
	return display.Layout{Width: width, Color: r.color}
}

func (r *repl) say(style display.Style, message string) {
	r.screen.Print(r.layout().Paint(style, display.Escape(strings.TrimRight(message, "\n"))) + "\n")
}

func (r *repl) Stdout() io.Writer { return r.printed }
func (r *repl) Stderr() io.Writer { return r.printed }

func (r *repl) Show(view display.View) { r.screen.Print(display.Render(view, r.layout())) }

func (r *repl) Report(err error) { r.say(display.Red, err.Error()) }

// ReadLine takes what the cell has printed on the current line as the prompt.
func (r *repl) ReadLine(ctx context.Context) (string, error) {
	r.screen.Redraw()
	return r.read(ctx, r.text, r.screen.TakeLine())
}
