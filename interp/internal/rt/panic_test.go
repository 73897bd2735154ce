package rt

import (
	"context"
	"testing"
	"time"
	"unsafe"
)

func TestDeferredCallsHoldTheLockAfterAWaitIsCancelled(t *testing.T) {
	for _, role := range []Role{Cell, Subtask} {
		for _, need := range []Access{Read, Write} {
			scope, held := NewWorld().NewScope(standardFiles{}), make(chan Access, 1)
			err := scope.Run(role, func(thread *Thread) {
				Enter(need)
				defer thread.Leave()
				thread.Try(func(*Thread, unsafe.Pointer) {
					thread.Frame().Defer(func(*Thread, unsafe.Pointer) { held <- thread.holding() }, nil)
					thread.Await(Outside, func(context.Context) { scope.cancel(context.Canceled) })
				}, nil)
			})
			select {
			case got := <-held:
				if got != need || err == nil {
					t.Errorf("role %d: the deferred call held %d, want %d; the thread ended with %v", role, got, need, err)
				}
			case <-time.After(time.Minute):
				t.Fatalf("role %d: the deferred call did not run", role)
			}
		}
	}
}
