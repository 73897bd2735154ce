//go:build !linux && !darwin

package memory

import "math"

func readPhysicalMemory() int64 { return math.MaxInt64 }
