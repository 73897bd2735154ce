//go:build !go1.27

package abi

// mapGroupLayout is the part of a map's descriptor that locates keys and elements in a group.
type mapGroupLayout struct {
	_, _, _ uintptr // group size, slot size, element offset
}
