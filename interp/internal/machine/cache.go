package machine

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"weak"
)

// maxIdleInterpreters bounds the yaegi interpreters that are kept for functions
// that the latest cell did not call. Each takes about 100 KiB, and a millisecond to make again.
const maxIdleInterpreters = 64

// An interpreterSlot holds a function's interpreter from its first call until it is evicted.
type interpreterSlot struct {
	mu       sync.Mutex // held while the interpreter is made
	run      atomic.Pointer[implementation]
	lastUsed atomic.Int64 // an epoch
}

// An interpreterCache lists the functions that have an interpreter, without keeping them alive.
type interpreterCache struct {
	epoch atomic.Int64 // the number of cells that have ended

	mu        sync.Mutex
	functions []weak.Pointer[Function]
}

func (f *Function) loadInterpreter() implementation {
	slot, cache := &f.interpreter, &f.machine.interpreters
	epoch := cache.epoch.Load()
	if slot.lastUsed.Load() != epoch {
		slot.lastUsed.Store(epoch)
	}
	if run := slot.run.Load(); run != nil {
		return *run
	}
	slot.mu.Lock()
	defer slot.mu.Unlock()
	if run := slot.run.Load(); run != nil {
		return *run
	}
	run := f.evaluate()
	cache.mu.Lock()
	defer cache.mu.Unlock()
	slot.run.Store(&run)
	cache.functions = append(cache.functions, weak.Make(f))
	return run
}

// evict frees the least recently used interpreters that were last used before epoch, down to idleLimit.
func (c *interpreterCache) evict(epoch int64, idleLimit int) {
	type entry struct {
		function *Function
		lastUsed int64
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	var idle []entry
	c.functions = slices.DeleteFunc(c.functions, func(pointer weak.Pointer[Function]) bool {
		f := pointer.Value()
		if f == nil {
			return true
		}
		lastUsed := f.interpreter.lastUsed.Load()
		if lastUsed < epoch {
			idle = append(idle, entry{f, lastUsed})
		}
		return lastUsed < epoch
	})
	slices.SortStableFunc(idle, func(a, b entry) int { return cmp.Compare(b.lastUsed, a.lastUsed) })
	for i, e := range idle {
		if i < idleLimit {
			c.functions = append(c.functions, weak.Make(e.function))
		} else {
			e.function.interpreter.run.Store(nil)
		}
	}
}

// DropInterpreter frees the interpreter of a function that will not be called again soon.
func (f *Function) DropInterpreter() {
	cache := &f.machine.interpreters
	cache.mu.Lock()
	defer cache.mu.Unlock()
	f.interpreter.run.Store(nil)
	cache.functions = slices.DeleteFunc(cache.functions, func(pointer weak.Pointer[Function]) bool { return pointer == weak.Make(f) })
}

// EndCell drops what the machine holds for functions that may never run again.
func (m *Machine) EndCell() { m.trim(m.interpreters.epoch.Add(1)-1, maxIdleInterpreters) }

// trim evicts interpreters and empties the warm set, which a function enters again when it is next called.
func (m *Machine) trim(epoch int64, idleLimit int) {
	m.interpreters.evict(epoch, idleLimit)
	m.mu.Lock()
	defer m.mu.Unlock()
	for f := range m.warm {
		m.removeWarm(f)
	}
}

// removeWarm is called with m.mu held.
func (m *Machine) removeWarm(f *Function) {
	delete(m.warm, f)
	f.isWarm.Store(false)
}

// Close drops the job's functions once it has ended. The job's client may be kept for much longer.
func (j *Job) Close() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.bindings = nil
}
