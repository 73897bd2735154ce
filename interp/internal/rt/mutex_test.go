package rt

import (
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
)

// When several goroutines unlock what was locked once, exactly one succeeds.
func TestConcurrentUnlocks(t *testing.T) {
	var mutex sync.Mutex
	var rw sync.RWMutex
	scope := NewWorld().NewScope(standardFiles{})
	for _, c := range []struct {
		lock, unlock func()
		expected     error
	}{
		{mutex.Lock, func() { unlockMutex(&mutex) }, errUnlock},
		{rw.Lock, func() { unlockWriter(&rw) }, errWriterUnlock},
		{rw.RLock, func() { unlockReader(&rw) }, errReaderUnlock},
	} {
		for range 200 {
			c.lock()
			var group sync.WaitGroup
			var successCount atomic.Int32
			for range 3 {
				group.Go(func() {
					err := scope.Run(Goroutine, func(*Thread) { runtime.Gosched(); c.unlock() })
					if err == nil {
						successCount.Add(1)
					} else if !errors.Is(err, c.expected) {
						t.Errorf("got error %v, expected %v", err, c.expected)
					}
				})
			}
			group.Wait()
			if successCount.Load() != 1 {
				t.Fatalf("%d unlocks succeeded, expected 1", successCount.Load())
			}
		}
	}
}
