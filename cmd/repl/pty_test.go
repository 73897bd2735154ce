//go:build unix

package main

import (
	"bufio"
	"bytes"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/hinshun/vt10x"
)

// A console is the program on a pseudo-terminal, with an emulated screen.
type console struct {
	t       testing.TB
	cmd     *exec.Cmd
	pty     *os.File
	screen  vt10x.Terminal
	changed chan struct{}
	closed  chan struct{}

	mu  sync.Mutex
	raw bytes.Buffer
}

// open starts the program on a screen of 80 by 24.
func open(t testing.TB, cmd *exec.Cmd) *console {
	t.Helper()
	file, err := pty.StartWithSize(cmd, &pty.Winsize{Cols: 80, Rows: 24})
	if err != nil {
		t.Fatal(err)
	}
	c := &console{t: t, cmd: cmd, pty: file, screen: vt10x.New(vt10x.WithSize(80, 24)), changed: make(chan struct{}, 1), closed: make(chan struct{})}
	go func() {
		defer close(c.closed)
		for in := bufio.NewReader(io.TeeReader(file, c)); c.screen.Parse(in) == nil; {
			select {
			case c.changed <- struct{}{}:
			default:
			}
		}
	}()
	t.Cleanup(c.kill)
	return c
}

// prompt starts the REPL and waits for its first prompt.
func prompt(t testing.TB, env ...string) *console {
	t.Helper()
	cmd := program(t)
	cmd.Env = append(cmd.Env, env...)
	c := open(t, cmd)
	c.await(`\[1\]>$`)
	return c
}

func (c *console) kill() {
	_ = c.cmd.Process.Kill()
	_ = c.cmd.Wait()
	_ = c.pty.Close()
}

func (c *console) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.raw.Write(p)
}

// sent returns every byte that the program has sent to the terminal.
func (c *console) sent() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.raw.String()
}

func (c *console) press(keys string) {
	c.t.Helper()
	if _, err := c.pty.WriteString(keys); err != nil {
		c.t.Fatal(err)
	}
}

// enter pastes an entry and presses Enter.
func (c *console) enter(entry string) {
	c.t.Helper()
	c.press("\x1b[200~" + entry + "\x1b[201~\r")
}

func (c *console) resize(columns, rows uint16) {
	c.t.Helper()
	c.screen.Resize(int(columns), int(rows))
	if err := pty.Setsize(c.pty, &pty.Winsize{Cols: columns, Rows: rows}); err != nil {
		c.t.Fatal(err)
	}
}

var trailingSpace = regexp.MustCompile(`(?m) +$`)

func (c *console) text() string {
	return strings.TrimRight(trailingSpace.ReplaceAllString(c.screen.String(), ""), "\n")
}

// await waits until the screen matches a pattern, and returns the screen.
func (c *console) await(pattern string) string {
	c.t.Helper()
	var text string
	matches := regexp.MustCompile(pattern).MatchString
	c.until(pattern, func() bool { text = c.text(); return matches(text) })
	return text
}

func (c *console) until(what string, met func() bool) {
	c.t.Helper()
	for deadline := time.After(patience); !met(); {
		select {
		case <-c.changed:
		case <-c.closed:
			if !met() {
				c.t.Fatalf("the program ended before %s; it sent:\n%s", what, c.sent())
			}
		case <-deadline:
			c.t.Fatalf("waited in vain for %s; the screen is:\n%s", what, c.text())
		}
	}
}

func (c *console) awaitCursor(column int) {
	c.t.Helper()
	c.until("the cursor", func() bool {
		c.screen.Lock()
		defer c.screen.Unlock()
		return c.screen.CursorVisible() && c.screen.Cursor().X == column
	})
}

// exit waits for the program to end, and returns its status.
func (c *console) exit() int {
	c.t.Helper()
	select {
	case <-c.closed:
	case <-time.After(patience):
		c.t.Fatalf("the program is still running; the screen is:\n%s", c.text())
	}
	_ = c.cmd.Wait()
	return c.cmd.ProcessState.ExitCode()
}
