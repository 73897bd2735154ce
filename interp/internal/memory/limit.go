// Package memory gives a session a memory limit, and finds the cell or job that would exceed it.
//
// The limit is the Go runtime's own, so the garbage collector keeps garbage below
// it, and only live memory is left for a [Monitor] to act on.
package memory

import (
	"errors"
	"fmt"
	"math"
	"os"
	"runtime/debug"
	"sync"
)

// defaultPercent of the available memory is the default limit. The rest is for the
// compiler, and for allocations that are seen only after they have been made.
const defaultPercent = 75

// ErrLimit is wrapped by the error of a cell or job that would have exceeded the limit.
var ErrLimit = errors.New("out of memory")

// A Limit is a number of bytes, and where it comes from.
type Limit struct {
	Bytes  int64
	Source string
}

func (l Limit) String() string { return fmt.Sprintf("%s (%s)", FormatBytes(l.Bytes), l.Source) }

// FindInitialLimit returns the limit that the user has set, or else the default. It changes nothing.
var FindInitialLimit = sync.OnceValue(func() Limit {
	current := debug.SetMemoryLimit(-1)
	switch {
	case os.Getenv("GOMEMLIMIT") != "":
		return Limit{current, "GOMEMLIMIT"}
	case current != math.MaxInt64:
		return Limit{current, setByProgram}
	}
	return chooseDefaultLimit(readCgroupLimit(os.DirFS("/")), readPhysicalMemory())
})

const setByProgram = "debug.SetMemoryLimit"

var applyInitialLimit = sync.OnceFunc(func() {
	if debug.SetMemoryLimit(-1) == math.MaxInt64 {
		debug.SetMemoryLimit(FindInitialLimit().Bytes)
	}
})

// chooseDefaultLimit takes sizes that are math.MaxInt64 if unknown.
func chooseDefaultLimit(cgroupBytes, physicalBytes int64) Limit {
	available, source := physicalBytes, "the machine's memory"
	if cgroupBytes < physicalBytes {
		available, source = cgroupBytes, "the cgroup's limit"
	}
	if available == math.MaxInt64 {
		return Limit{Bytes: available}
	}
	return Limit{available / 100 * defaultPercent, fmt.Sprintf("%d%% of %s", defaultPercent, source)}
}

// describeLimit finds the source of the runtime's current limit.
func describeLimit(bytes int64) Limit {
	if initial := FindInitialLimit(); initial.Bytes == bytes {
		return initial
	}
	return Limit{bytes, setByProgram}
}

// FormatBytes spells a size in binary units, with two or more significant digits.
func FormatBytes(bytes int64) string {
	units := []string{"B", "KiB", "MiB", "GiB", "TiB"}
	size := float64(bytes)
	for size >= 1024 && len(units) > 1 {
		size, units = size/1024, units[1:]
	}
	if size < 10 && size != math.Trunc(size) {
		return fmt.Sprintf("%.1f %s", size, units[0])
	}
	return fmt.Sprintf("%.0f %s", size, units[0])
}
