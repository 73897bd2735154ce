package host

// A Fingerprinter is a [Runner] that can recognize a function in another process.
// A restore uses it to tell apart branches that differ only in their functions.
type Fingerprinter interface {
	// Fingerprint returns false if fn is not the host's own code. It is called from the goroutine that starts the job.
	Fingerprint(fn Func) (Fingerprint, bool)
}

// A Fingerprint identifies a function independently of its position and of the process.
type Fingerprint struct {
	// Source is the source text of the function, or a hash of it.
	Source string
	// Captured holds the current values of the local variables that it captures
	// and that are booleans, numbers or strings, in a stable order.
	Captured []any
	// IsPartial is set if it captures other local variables too.
	IsPartial bool
}
