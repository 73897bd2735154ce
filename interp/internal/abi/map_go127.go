//go:build go1.27

package abi

// mapGroupLayout is the part of a map's descriptor that locates keys and elements in a group.
type mapGroupLayout struct {
	_    uintptr // group size
	_, _ uintptr // offset and stride of the keys
	_, _ uintptr // offset and stride of the elements
	_    uintptr // element offset within a slot
}
