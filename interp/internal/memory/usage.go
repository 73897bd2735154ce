package memory

import (
	"runtime"
	"runtime/metrics"
)

// A Usage is a reading of the runtime's memory statistics, in bytes.
type Usage struct {
	Limit int64
	// Live is the stacks, and the heap that the latest collection marked. That
	// includes whatever was allocated while it ran.
	Live int64
	// InUse is the stacks and all heap objects, garbage included.
	InUse int64
	// Allocated is the total since the process started.
	Allocated int64
}

// ReadUsage does not stop the world.
func ReadUsage() Usage {
	samples := []metrics.Sample{
		{Name: "/gc/gomemlimit:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}, {Name: "/gc/heap/live:bytes"},
		{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/gc/heap/allocs:bytes"},
	}
	metrics.Read(samples)
	get := func(i int) int64 { return int64(samples[i].Value.Uint64()) }
	return Usage{Limit: get(0), Live: get(1) + get(2), InUse: get(1) + get(3), Allocated: get(4)}
}

// collectGarbage returns the usage after a full collection.
func collectGarbage() Usage {
	runtime.GC()
	return ReadUsage()
}
