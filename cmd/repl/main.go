// Runnel is a Go REPL for stream processing. Run it with --help for its usage.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"

	"github.com/runnel-go/runnel/cmd/repl/internal/batch"
	"github.com/runnel-go/runnel/cmd/repl/internal/terminal"
	"github.com/runnel-go/runnel/display"
	"github.com/runnel-go/runnel/interp"
)

// A subcommand is one way to start the program.
type subcommand struct {
	name     string // the words that choose it; of those that match, the last wins
	usage    string // its own flags and its operands
	help     string
	operands int

	// setup declares the subcommand's flags, and returns what to do once they are parsed.
	setup func(flags *flag.FlagSet) action
}

type action func(options interp.Options, operands []string) error

var subcommands = []subcommand{
	{help: "start the REPL, or run piped input", setup: replCommand},
	{name: "run", usage: "[--keep-going] FILE", help: "run a script or an .ipynb notebook", operands: 1, setup: runCommand},
	{name: "kernel", usage: "CONNECTION_FILE", help: "be a Jupyter kernel; Jupyter runs this", operands: 1, setup: kernelCommand},
	{name: "kernel install", usage: "[--prefix DIR]", help: "make the kernel known to Jupyter", setup: installCommand},
	{name: interp.WorkerCommand, help: "run part of a job; a Flink cluster starts it", setup: workerCommand},
}

func replCommand(*flag.FlagSet) action {
	return func(options interp.Options, _ []string) error {
		if terminal.Available() {
			return terminal.Run(options)
		}
		return batch.RunInput(options)
	}
}

func runCommand(flags *flag.FlagSet) action {
	keepGoing := flags.Bool("keep-going", false, "")
	return func(options interp.Options, operands []string) error {
		return batch.RunFile(options, operands[0], *keepGoing)
	}
}

// A job's live heap is often a few megabytes, and the collector would run after
// every few more. It counts this ballast, which is never touched and so takes no memory.
const ballastBytes = 48 << 20

func main() {
	ballast := make([]byte, min(ballastBytes, interp.FindMemoryLimit()/32)) // it counts against that limit
	args := os.Args[1:]
	os.Args = os.Args[:1] // a program in a cell must not take them for its own
	status := run(args)
	runtime.KeepAlive(ballast)
	os.Exit(status)
}

// run returns the exit status.
func run(args []string) int {
	start, err := parse(args)
	switch {
	case errors.Is(err, flag.ErrHelp):
		fmt.Print(usage())
		return 0
	case err != nil:
		fmt.Fprintf(os.Stderr, "runnel: %s\n\n%s", display.Escape(err.Error()), usage())
		return 2
	}
	if err = start(); err == nil {
		return 0
	}
	if !errors.Is(err, batch.ErrFailed) {
		fmt.Fprintf(os.Stderr, "runnel: %s\n", display.Escape(err.Error()))
	}
	return 1
}

// parse takes flags before, between and after the other arguments.
func parse(args []string) (start func() error, err error) {
	var chosen subcommand
	for _, c := range subcommands {
		if c.name == "" || strings.HasPrefix(strings.Join(args, " ")+" ", c.name+" ") {
			chosen = c
		}
	}
	args = args[min(len(args), len(strings.Fields(chosen.name))):]

	var options interp.Options
	flags := flag.NewFlagSet("", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.Func("compile", "", func(name string) (err error) {
		options.Compile, err = compileMode(name)
		return err
	})
	flags.Func("cluster", "", useCluster)
	act := chosen.setup(flags)
	var operands []string
	for ; ; args = flags.Args()[1:] {
		if err := flags.Parse(args); err != nil {
			return nil, err
		}
		if flags.NArg() == 0 {
			break
		}
		operands = append(operands, flags.Arg(0))
	}

	switch {
	case len(operands) == chosen.operands:
		return func() error { return act(options, operands) }, nil
	case chosen.name != "":
		return nil, fmt.Errorf("%s takes %s, not %d", chosen.name, display.Count(int64(chosen.operands), "argument"), len(operands))
	case operands[0] == "help":
		return nil, flag.ErrHelp
	}
	return nil, fmt.Errorf("unexpected %q: a subcommand comes first, and flags after it", operands[0])
}

func compileMode(name string) (interp.CompileMode, error) {
	switch name {
	case "auto":
		return interp.CompileAuto, nil
	case "always":
		return interp.CompileAlways, nil
	case "never":
		return interp.CompileNever, nil
	}
	return 0, errors.New("want auto, always or never")
}

func usage() string {
	var text strings.Builder
	text.WriteString("Usage:\n")
	for _, c := range subcommands {
		fmt.Fprintf(&text, "  %-38s %s\n", "runnel "+c.name+" "+c.usage, c.help)
	}
	text.WriteString("\nEach takes --compile=auto|always|never: when stream functions are compiled (default auto).\n")
	text.WriteString("With --cluster=HOST:PORT, env runs its jobs on the Flink cluster whose web UI is there.\n")
	return text.String()
}
