// Package inside lets package inspect see behind the engine's API. Package
// engine sets the variables as it is initialised.
package inside

import (
	"context"
	"sync/atomic"

	"github.com/runnel-go/runnel/engine/host"
	"github.com/runnel-go/runnel/engine/internal/job"
	"github.com/runnel-go/runnel/engine/internal/plan"
	"github.com/runnel-go/runnel/engine/internal/record"
)

// A Pipeline is what an engine.Stream stands for.
type Pipeline struct {
	Edges  []plan.Input
	Config job.Config
	Sinks  []*plan.Node // those of its environment that wait for Execute
}

var (
	// Job returns the runtime of an *engine.JobClient, if that is in this process.
	Job func(client host.Job) (*job.Job, error)
	// ErrRead returns the flag that is set once the error of an *engine.JobClient has been read.
	ErrRead func(client host.Job) *atomic.Bool
	// HasUnreadResults reports whether an *engine.JobClient makes results that have no consumer.
	HasUnreadResults func(client host.Job) bool
	// Stream opens an engine.Stream, unless it was built wrongly.
	Stream func(stream any) (Pipeline, error)
	// Recording opens an *engine.Recording.
	Recording func(recording any) *record.Recording
)

// Wait runs wait so that a host can let other code proceed meanwhile. Its
// context ends with ctx, or when the user interrupts the caller.
func Wait(ctx context.Context, wait func(ctx context.Context)) {
	h := host.Current()
	if h == nil {
		wait(ctx)
		return
	}
	h.Wait(func(interrupt context.Context) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(interrupt, cancel)()
		wait(ctx)
	})
}

// Runner returns a runner for a job of the calling code's host, or nil if it has none.
func Runner() host.Runner {
	if h := host.Current(); h != nil {
		return h.NewRunner()
	}
	return nil
}
