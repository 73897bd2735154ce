package eval

import (
	"context"
	"fmt"
	"io"
	"reflect"
	"time"

	"github.com/runnel-go/runnel/display"
	"github.com/runnel-go/runnel/engine"
	"github.com/runnel-go/runnel/engine/host"
	"github.com/runnel-go/runnel/interp/internal/abi"
	"github.com/runnel-go/runnel/interp/internal/machine"
	"github.com/runnel-go/runnel/interp/internal/rt"
	"github.com/runnel-go/runnel/interp/internal/rtype"
)

func init() {
	host.Current = func() host.Host { return rt.CurrentScope().Host }
}

// A cellHost is the engine's host for the code of one cell.
type cellHost struct {
	*Evaluator
	owner Owner
}

func (h cellHost) newScope() *rt.Scope {
	scope := h.world.NewScope(h.owner)
	scope.Host = h
	return scope
}

func (cellHost) Site() string {
	if site := rt.Current().Site(); site != nil {
		return site.Line()
	}
	return "the session"
}

func (cellHost) Identical(a, b reflect.Type) bool {
	return rtype.Newest(abi.TypeOf(a)) == rtype.Newest(abi.TypeOf(b))
}

func (cellHost) Reject(err error) {
	t := rt.Current()
	if site := t.Site(); site != nil { // err names the line already
		err = fmt.Errorf("%w\n%s", err, site.Excerpt())
	}
	t.Exit(err)
}

func (h cellHost) SinkAdded(sink host.Sink) { h.owner.SinkAdded(sink) }

// Show serves display.Show. An owner that cannot show views gets their text.
func (h cellHost) Show(view display.View) {
	if owner, ok := h.owner.(interface{ Show(display.View) }); ok {
		owner.Show(view)
	} else {
		fmt.Fprint(h.owner.Stdout(), display.Render(view, display.Layout{}))
	}
}

func (cellHost) Wait(wait func(context.Context)) { rt.Current().Await(rt.OnPeer, wait) }

func (h cellHost) NewRunner() host.Runner { return runner{h, h.world.NewGroup(), h.machine.NewJob()} }

type runner struct {
	cell  cellHost
	group *rt.Group
	*machine.Job
}

var (
	_ host.Analyzer      = runner{}
	_ host.Fingerprinter = runner{}
)

func (r runner) Identical(a, b reflect.Type) bool { return r.cell.Identical(a, b) }

func (r runner) Started(job host.Job) {
	client, ok := job.(*engine.JobClient)
	if !ok { // a worker's part of a job, or the debugger's, which is not listed
		r.Start(func() time.Duration { return 0 })
		return
	}
	r.Start(func() time.Duration {
		stats := client.Stats()
		if stats.Progress <= 0 {
			return 0
		}
		return time.Duration(min(float64(stats.Elapsed)*(1/stats.Progress-1), float64(time.Hour)))
	})
	r.cell.jobs.Store(r.group, client)
	r.cell.owner.JobStarted(client)
}

func (r runner) Run(ctx context.Context, body func()) error {
	scope := r.cell.newScope()
	scope.Hot, scope.Group = r.Compile, r.group
	// The scope outlasts body, so that goroutines which a function started end with the job.
	context.AfterFunc(ctx, func() { scope.Cancel(ctx.Err()) })
	return scope.Run(rt.Subtask, func(*rt.Thread) {
		r.AwaitBuild()
		body()
	})
}

// Effects implements [host.Analyzer].
func (r runner) Effects(fn host.Func) (summary host.Effects, ok bool) {
	r.inspect(func() { summary, ok = r.cell.lowered.Summarize(fn) })
	return summary, ok
}

// Fingerprint implements [host.Fingerprinter].
func (r runner) Fingerprint(fn host.Func) (fingerprint host.Fingerprint, ok bool) {
	r.inspect(func() { fingerprint, ok = r.cell.lowered.Fingerprint(fn) })
	return fingerprint, ok
}

// inspect runs query while the session's variables and declarations hold still.
func (r runner) inspect(query func()) {
	t, outermost := rt.Enter(rt.Read)
	if outermost {
		defer t.Leave()
	}
	r.cell.mu.Lock()
	defer r.cell.mu.Unlock()
	query()
}

// WithVariables implements [host.Analyzer].
func (runner) WithVariables(body func()) {
	t, outermost := rt.Enter(rt.Write)
	if outermost {
		defer t.Leave()
	}
	body()
}

func (runner) Block(wait func()) {
	t := rt.Current()
	state := t.Block(rt.OnPeer)
	wait()
	t.Unblock(state)
}

func (r runner) Stdout() io.Writer { return r.cell.owner.Stdout() }
func (r runner) Stderr() io.Writer { return r.cell.owner.Stderr() }

func (r runner) Close() {
	r.cell.jobs.Delete(r.group)
	r.Job.Close()
}
