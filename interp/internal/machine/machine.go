// Package machine runs lowered functions: at once on yaegi, and, when they turn
// out to be hot, as compiled code that takes over while they run.
package machine

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/runnel-go/runnel/interp/internal/code"
	"github.com/runnel-go/runnel/interp/internal/native"
	"github.com/runnel-go/runnel/interp/internal/rt"
)

// A Mode says when functions are compiled.
type Mode int

const (
	Auto   Mode = iota // when they are hot
	Always             // also before a job's first record
	Never
)

// Heat is a rough measure of time spent interpreting: about 0.3 µs a unit.
const (
	callHeat = 4
	tickFuel = 256 // loop iterations between ticks, one unit each

	warm      = 2_000   // worth including when something else is compiled
	hotInJob  = 20_000  // a job that has got this far is likely to go on
	hotInCell = 150_000 // up to about as long as compiling takes
)

// A Machine runs the functions of one session.
type Machine struct {
	mode      Mode
	world     *rt.World
	functions atomic.Int64
	relays    sync.Map // relayKey → *Function

	interpreters interpreterCache

	ctx    context.Context
	cancel context.CancelFunc
	builds sync.WaitGroup

	mu       sync.Mutex
	warm     map[*Function]bool
	building int
	primed   bool // a build has been started
	failed   bool // so hot functions stop asking; each job still tries, to learn why
}

// New returns a machine whose threads live in world.
func New(mode Mode, world *rt.World) *Machine {
	m := &Machine{mode: mode, world: world, warm: map[*Function]bool{}}
	m.ctx, m.cancel = context.WithCancel(context.Background())
	if mode != Never {
		m.builds.Go(m.primeToolchain)
	}
	return m
}

// primeToolchain uses the time in which a person types their first cells. The
// first plugin on a machine takes seconds, as Go compiles its runtime for it.
func (m *Machine) primeToolchain() {
	select {
	case <-time.After(time.Second):
	case <-m.ctx.Done():
		return
	}
	m.mu.Lock()
	primed := m.primed
	m.mu.Unlock()
	if !primed {
		_, _ = native.Build(m.ctx, nil, nil) // a job that needs compiling will say what is wrong
	}
}

// Close stops any build.
func (m *Machine) Close() {
	m.mu.Lock()
	m.cancel()
	m.mu.Unlock()
	m.builds.Wait()
	m.trim(math.MaxInt64, 0)
}

// tick is called from a loop of interpreted f. It returns the number of
// iterations until the next call, or zero to move to compiled code.
func (f *Function) tick(t *rt.Thread) (fuel int) {
	if t.Signal != 0 {
		t.Poll()
	}
	if f.compiled.Load() != nil {
		return 0
	}
	f.warm(t, tickFuel)
	return tickFuel
}

func (f *Function) warm(t *rt.Thread, by int64) {
	m := f.machine
	if m.mode == Never {
		return
	}
	heat, hot := f.heat.Add(by), int64(hotInCell)
	if t.InJob() {
		hot = hotInJob
	}
	if heat >= warm && !f.isWarm.Load() {
		m.mu.Lock()
		m.warm[f] = true
		f.isWarm.Store(true)
		m.mu.Unlock()
	}
	if heat < hot {
		return
	}
	f.heat.Store(0)
	if compileJob := t.Scope().Hot; compileJob != nil {
		compileJob()
	}
	m.compileWarm()
}

// compileWarm does nothing during a build, which may well cover what is hot. If
// it does not, that gets hot again.
func (m *Machine) compileWarm() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.building > 0 || m.failed || len(m.warm) == 0 {
		return
	}
	m.start(m.warmOnes(func(*Function) bool { return true }), nil, func(error) {})
}

// warmOnes keeps to one order, so that the plugin is found in the cache. The caller holds m.mu.
func (m *Machine) warmOnes(wanted func(*Function) bool) (functions []code.Callee) {
	for _, f := range slices.SortedFunc(maps.Keys(m.warm), func(a, b *Function) int { return cmp.Compare(a.id, b.id) }) {
		if wanted(f) {
			functions = append(functions, f)
		}
	}
	return functions
}

// deepStack is where a recursion waits to be compiled. Interpreted calls take
// many times more stack, and would overflow where a Go program does not.
const deepStack = rt.MaxStack / 8

func (f *Function) compileNow(t *rt.Thread) {
	m, built := f.machine, make(chan struct{})
	m.mu.Lock()
	needed := m.mode != Never && !m.failed && f.compiled.Load() == nil
	if needed {
		m.start([]code.Callee{f}, nil, func(error) { close(built) })
	}
	m.mu.Unlock()
	if needed {
		await(t, built, rt.Outside)
	}
}

func await(t *rt.Thread, done <-chan struct{}, on rt.Wait) {
	t.Await(on, func(ctx context.Context) {
		select {
		case <-done:
		case <-ctx.Done():
		}
	})
}

// start builds in the background. The caller holds m.mu.
func (m *Machine) start(roots []code.Callee, loops []native.LoopSpec, done func(error)) {
	if err := m.ctx.Err(); err != nil {
		done(err)
		return
	}
	m.building, m.primed = m.building+1, true
	m.builds.Go(func() {
		plugin, err := native.Compile(m.ctx, m.world, roots, loops)
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.building, m.failed = m.building-1, err != nil; err == nil {
			m.install(plugin, loops)
		}
		done(err)
	})
}

func (m *Machine) install(plugin *native.Plugin, loops []native.LoopSpec) {
	for i, spec := range loops {
		spec.Callee.(*Function).loops.Store(keyOf(spec), new(plugin.Loops[i])) // a copy, which keeps no other loop alive
	}
	for f, entry := range plugin.Entries {
		f.(*Function).compiled.Store(entry)
	}
	for _, f := range plugin.Reached {
		f.(*Function).heat.Store(0)
		m.removeWarm(f.(*Function))
	}
}
