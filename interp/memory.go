package interp

import "github.com/runnel-go/runnel/interp/internal/memory"

// FindMemoryLimit returns the memory limit, in bytes, that a session in this
// process starts with: GOMEMLIMIT, or else a share of the available memory.
func FindMemoryLimit() int64 { return memory.FindInitialLimit().Bytes }
