package host

// A Shipper is a [Runner] whose user code can be run by other processes.
type Shipper interface {
	// Ship packs root, the user code that it refers to, and a snapshot of the
	// variables that the code uses. The functions bound so far go compiled.
	//
	// Root may hold plain data, shared or cyclic, and reflect.Type and
	// reflect.Value values. Its funcs must be the host's own or top-level ones.
	Ship(root any) (*Cargo, error)
}

// A Cargo is what a worker process needs. The worker is Executable, run with
// Args in a folder that holds Files; it gets back a copy of the root and a Runner.
type Cargo struct {
	Executable string // a path on this machine
	Args       []string
	Files      map[string][]byte
}
