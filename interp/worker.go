package interp

import (
	"fmt"
	"io"
	"os"

	"github.com/runnel-go/runnel/engine"
	"github.com/runnel-go/runnel/engine/flink/worker"
	"github.com/runnel-go/runnel/engine/host"
	"github.com/runnel-go/runnel/interp/internal/eval"
)

// WorkerCommand is the subcommand with which a cluster starts this program.
const WorkerCommand = eval.WorkerCommand

// Work runs the part of a session's job that a cluster has given this process.
func Work() error {
	return worker.Serve(func(dir string) (any, host.Runner, error) { return eval.Unpack(dir, workerOwner{}) })
}

// A workerOwner leaves output to the process's standard files.
type workerOwner struct{}

func (workerOwner) Stdout() io.Writer            { return os.Stdout }
func (workerOwner) Stderr() io.Writer            { return os.Stderr }
func (workerOwner) Report(err error)             { fmt.Fprintln(os.Stderr, err) }
func (workerOwner) JobStarted(*engine.JobClient) {}
func (workerOwner) SinkAdded(host.Sink)          {}
