package rt

import (
	"errors"
	"reflect"
	"sync"
	"unsafe"

	"github.com/runnel-go/runnel/interp/internal/abi"
)

// Unlocking a mutex that is not locked is a fatal error of the process, so
// cells check first. The check and the unlock are atomic with respect to other
// unlocks, and nothing else can invalidate the check.
var unlockGuards [61]struct {
	sync.Mutex
	_ [56]byte // one cache line each
}

var mutexReplacements = map[string]any{
	"(*sync.Mutex).Lock":      lockMutex,
	"(*sync.Mutex).Unlock":    unlockMutex,
	"(*sync.RWMutex).Lock":    lockWriter,
	"(*sync.RWMutex).Unlock":  unlockWriter,
	"(*sync.RWMutex).RLock":   lockReader,
	"(*sync.RWMutex).RUnlock": unlockReader,
	"(*sync.Cond).Wait":       waitCond,
}

// readLockerType is the dynamic type of an RLocker, which points to the RWMutex itself.
var readLockerType = reflect.TypeOf(new(sync.RWMutex).RLocker())

var (
	errUnlock       = errors.New("sync: unlock of unlocked mutex")
	errWriterUnlock = errors.New("sync: Unlock of unlocked RWMutex")
	errReaderUnlock = errors.New("sync: RUnlock of unlocked RWMutex")
)

func lockMutex(m *sync.Mutex)    { lockOrWait(m.TryLock, m.Lock, func() { unlockMutex(m) }) }
func lockWriter(m *sync.RWMutex) { lockOrWait(m.TryLock, m.Lock, func() { unlockWriter(m) }) }
func lockReader(m *sync.RWMutex) { lockOrWait(m.TryRLock, m.RLock, func() { unlockReader(m) }) }

func lockOrWait(try func() bool, lock, unlock func()) {
	if try() {
		return
	}
	t, resumed := Current(), false
	state := t.Block(OnPeer | Stuck)
	lock()
	defer func() {
		if !resumed { // cancelled before the caller could arrange to unlock
			unlock()
		}
	}()
	t.Unblock(state)
	resumed = true
}

func unlockMutex(m *sync.Mutex) {
	// Only an unlock ends contention, so once it is seen under the guard, no other goroutine can take the fast path.
	for !abi.UnlockUncontended(m) {
		if !abi.IsLocked(m) {
			Current().Fail(errUnlock)
		}
		if unlockIf(m, abi.IsContended, (*sync.Mutex).Unlock) {
			return
		}
	}
}

func unlockWriter(m *sync.RWMutex) {
	if !unlockIf(m, abi.IsWriteLocked, (*sync.RWMutex).Unlock) {
		Current().Fail(errWriterUnlock)
	}
}

func unlockReader(m *sync.RWMutex) {
	if !unlockIf(m, abi.IsReadLocked, (*sync.RWMutex).RUnlock) {
		Current().Fail(errReaderUnlock)
	}
}

// unlockIf calls unlock(m) if condition(m) holds, and reports whether it did.
func unlockIf[M any](m *M, condition func(*M) bool, unlock func(*M)) bool {
	guard := &unlockGuards[uintptr(unsafe.Pointer(m))%uintptr(len(unlockGuards))]
	guard.Lock()
	defer guard.Unlock()
	if !condition(m) {
		return false
	}
	unlock(m)
	return true
}

func waitCond(c *sync.Cond) {
	abi.WaitCond(c, func() { unlockLocker(c.L) })
	c.L.Lock()
}

func unlockLocker(locker sync.Locker) {
	switch m := locker.(type) {
	case *sync.Mutex:
		unlockMutex(m)
	case *sync.RWMutex:
		unlockWriter(m)
	default:
		if reflect.TypeOf(locker) == readLockerType {
			unlockReader((*sync.RWMutex)(abi.FromAny(locker).Data))
		} else {
			locker.Unlock()
		}
	}
}
