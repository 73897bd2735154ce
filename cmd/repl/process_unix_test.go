//go:build unix

package main

import (
	"bufio"
	"io"
	"os"
	"syscall"
	"testing"
	"time"
)

// startHolder is a cell that starts a process with a child, which hold standard output open until they end.
const startHolder = `
cmd := exec.Command("sh", "-c", "sleep 600 & echo started; wait")
cmd.Stdout = os.Stdout
`

func TestProcessesEndWithTheSession(t *testing.T) {
	for name, c := range map[string]struct {
		cell   string
		signal os.Signal
	}{
		"exit":       {startHolder + "_ = cmd.Start()\n_, _ = io.ReadAll(os.Stdin)", nil},
		"kill":       {startHolder + "_ = cmd.Run()", syscall.SIGKILL},
		"after wait": {startHolder + "cmd.Args[2] = `sleep 600 & echo started`\n_ = cmd.Run()\n_, _ = io.ReadAll(os.Stdin)", nil},
		"os.Process": {"_, _ = os.StartProcess(`/bin/sh`, []string{`sh`, `-c`, `echo started; sleep 600`}, &os.ProcAttr{Files: []*os.File{nil, os.Stdout}})\n_, _ = io.ReadAll(os.Stdin)", nil},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cmd := program(t, "run", write(t, "input", c.cell))
			stdin, err := cmd.StdinPipe()
			if err != nil {
				t.Fatal(err)
			}
			pipe, err := cmd.StdoutPipe()
			if err == nil {
				err = cmd.Start()
			}
			if err == nil {
				err = pipe.(*os.File).SetReadDeadline(time.Now().Add(patience))
			}
			if err != nil {
				t.Fatal(err)
			}
			defer func() { _ = cmd.Wait() }() // it may have been killed
			stdout := bufio.NewReader(pipe)
			if line, err := stdout.ReadString('\n'); line != "started\n" {
				t.Fatalf("first line %q, error %v", line, err)
			}
			if c.signal != nil {
				time.Sleep(200 * time.Millisecond) // the watchdog starts just after the process
				err = cmd.Process.Signal(c.signal)
			} else {
				err = stdin.Close()
			}
			if err == nil {
				_, err = io.ReadAll(stdout)
			}
			if err != nil {
				t.Errorf("a process still holds standard output: %v", err)
			}
		})
	}
}
