package host

// LargeAllocation is the size in bytes from which one allocation is checked against the memory limit.
const LargeAllocation = 4 << 20

// ReserveMemory is called before the engine allocates LargeAllocation bytes or
// more at once. A host with a memory limit may end the calling subtask, as if by
// runtime.Goexit. A hosting package replaces it once, while it is initialised.
var ReserveMemory = func(bytes int64) {}
