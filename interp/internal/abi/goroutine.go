package abi

import "unsafe"

// A Stack is the start of a goroutine's descriptor. Its address identifies the
// goroutine, which alone may read it.
type Stack struct {
	Low, High uintptr
}

// CurrentStack returns the calling goroutine's Stack.
func CurrentStack() *Stack

type label struct {
	key string
	_   string // value
}

// A labelSet is what the profiler reads from a goroutine's label slot.
type labelSet struct{ list []label }

// A local is stored in the label slot, the one thing that a new goroutine
// inherits. It differs from a plain labelSet by a sentinel in the spare
// capacity of its list, which the profiler does not read.
type local struct {
	labelSet
	value unsafe.Pointer
}

var (
	localMark [1]byte
	// noLabels holds only the sentinel, which is recognised by the address of its key.
	noLabels = [1]label{{key: unsafe.String(&localMark[0], 1)}}
)

// SetLocal gives a value to the calling goroutine and those that it starts.
// The goroutine keeps its profiler labels.
func SetLocal(value unsafe.Pointer) {
	list := noLabels[:]
	current := (*labelSet)(getLabels())
	if current != nil && len(current.list) > 0 {
		count := len(current.list)
		list = append(current.list[:count:count], noLabels[0])
	}
	setLabels(unsafe.Pointer(&local{labelSet{list[:len(list)-1]}, value}))
}

// Local returns the value given to [SetLocal], or nil. After code outside this
// package has set the profiler labels, it returns nil until the next SetLocal.
func Local() unsafe.Pointer {
	current := (*labelSet)(getLabels())
	if current == nil || unsafe.SliceData(current.list) != &noLabels[0] && !current.hasSentinel() {
		return nil
	}
	return (*local)(unsafe.Pointer(current)).value
}

func (s *labelSet) hasSentinel() bool {
	spare := s.list[len(s.list):cap(s.list)]
	return len(spare) > 0 && unsafe.StringData(spare[0].key) == &localMark[0]
}
