package rtype

import (
	"go/types"
	"reflect"
	"sync"
	"sync/atomic"

	"github.com/runnel-go/runnel/interp/internal/abi"
)

// A Handle is how running code refers to a type.
//
// The runtime and libraries cache what they learn from a descriptor, so a type
// that gains a method in a later cell gets a new one, as does every type made
// from it. Interfaces filled earlier still hold the old descriptor; [Newest]
// makes the two one type.
type Handle struct {
	declared types.Type
	number   int
	current  atomic.Pointer[abi.Type]
}

// Descriptor returns the type as it is now.
func (h *Handle) Descriptor() *abi.Type { return h.current.Load() }

// Reflect returns the type as it is now.
func (h *Handle) Reflect() reflect.Type { return h.Descriptor().Reflect() }

var (
	outdated    sync.Map // *abi.Type → *Handle
	anyOutdated atomic.Bool
)

func (h *Handle) set(t reflect.Type) {
	if old := h.current.Swap(abi.TypeOf(t)); old != nil && old != abi.TypeOf(t) {
		outdated.Store(old, h)
		anyOutdated.Store(true)
	}
}

// Newest returns the current descriptor of the type that t describes.
func Newest(t *abi.Type) *abi.Type {
	if anyOutdated.Load() {
		if h, ok := outdated.Load(t); ok {
			return h.(*Handle).Descriptor()
		}
	}
	return t
}
