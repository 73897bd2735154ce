package abi

import (
	"sync"
	"sync/atomic"
	"unsafe"
)

type (
	mutex struct {
		state atomic.Int32
		_     uint32 // semaphore
	}
	rwMutex struct {
		_           mutex
		_, _        uint32       // semaphores
		readerCount atomic.Int32 // less maxReaders while a writer holds or awaits the lock
		_           int32        // readers that the writer waits for
	}
	cond struct {
		_      sync.Locker
		notify notifyList
		_      uintptr // copy checker
	}
	notifyList struct {
		_, _ uint32 // next ticket to issue, and to notify
		_    uintptr
		_, _ unsafe.Pointer
	}
)

const (
	mutexLocked = 1
	maxReaders  = 1 << 30
)

// IsLocked reports whether m.Unlock would succeed.
func IsLocked(m *sync.Mutex) bool {
	return (*mutex)(unsafe.Pointer(m)).state.Load()&mutexLocked != 0
}

// IsContended reports whether m is locked and has waiters.
func IsContended(m *sync.Mutex) bool {
	state := (*mutex)(unsafe.Pointer(m)).state.Load()
	return state&mutexLocked != 0 && state != mutexLocked
}

// UnlockUncontended unlocks m and returns true if it is locked and has no waiters.
func UnlockUncontended(m *sync.Mutex) bool {
	return (*mutex)(unsafe.Pointer(m)).state.CompareAndSwap(mutexLocked, 0)
}

// IsWriteLocked reports whether m.Unlock would succeed.
func IsWriteLocked(m *sync.RWMutex) bool {
	return (*rwMutex)(unsafe.Pointer(m)).readerCount.Load() < 0
}

// IsReadLocked reports whether m.RUnlock would succeed.
func IsReadLocked(m *sync.RWMutex) bool {
	count := (*rwMutex)(unsafe.Pointer(m)).readerCount.Load()
	return count != 0 && count != -maxReaders
}

// WaitCond is c.Wait with unlock in place of c.L.Unlock. It returns without locking c.L again.
func WaitCond(c *sync.Cond, unlock func()) {
	list := &(*cond)(unsafe.Pointer(c)).notify
	ticket, unlocked := notifyListAdd(list), false
	defer func() {
		if !unlocked {
			c.Broadcast() // or the unused ticket would consume the next Signal
		}
	}()
	unlock()
	unlocked = true
	notifyListWait(list, ticket)
}

//go:linkname notifyListAdd sync.runtime_notifyListAdd
func notifyListAdd(list *notifyList) (ticket uint32)

//go:linkname notifyListWait sync.runtime_notifyListWait
func notifyListWait(list *notifyList, ticket uint32)
