package column

import "unsafe"

// Offset returns the address of the field that lies n bytes into the struct at p.
func Offset(p Pointer, n uintptr) Pointer { return unsafe.Add(p, n) }
