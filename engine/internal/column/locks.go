package column

import (
	"reflect"
	"slices"
	"sync"
	"time"
	"unsafe"
)

// A lockSet holds the mutexes of the structs that a deep copy is reading, so
// that goroutines which update them under those mutexes do not race with it.
type lockSet struct {
	held []sync.Locker
	// hasTimedOut is set once a mutex stayed locked for lockTimeout. Its holder is
	// then taken to be the function that is emitting, and later copies do not wait.
	hasTimedOut bool
}

const (
	lockTimeout    = 200 * time.Millisecond
	lockRetryDelay = 20 * time.Microsecond
)

// acquireAll locks the mutexes that lie inline in the value at p.
func (s *lockSet) acquireAll(plan *copyPlan, p Pointer) {
	for i := range plan.steps {
		step := &plan.steps[i]
		if step.kind != lockStep || step.scope == functionField {
			continue
		}
		at := unsafe.Add(p, step.offset)
		if step.typ.Reflect == reflect.TypeFor[sync.Mutex]() {
			s.acquire((*sync.Mutex)(at), (*sync.Mutex)(at).TryLock)
		} else {
			s.acquire((*sync.RWMutex)(at).RLocker(), (*sync.RWMutex)(at).TryRLock)
		}
	}
}

func (s *lockSet) acquire(lock sync.Locker, tryLock func() bool) {
	for waited := time.Duration(0); !tryLock(); {
		if s.hasTimedOut || slices.Contains(s.held, lock) {
			return
		}
		start := time.Now()
		time.Sleep(lockRetryDelay)
		waited += time.Since(start)
		s.hasTimedOut = waited >= lockTimeout
	}
	s.held = append(s.held, lock)
}

func (s *lockSet) releaseAll() {
	for len(s.held) > 0 {
		pop(&s.held).Unlock()
	}
}
