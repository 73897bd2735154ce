package column

import "reflect"

// IsDeclaredByProgram reports whether t belongs to a cell or to the main module, not to a library.
func IsDeclaredByProgram(t reflect.Type) bool { return isDeclaredByProgram(t) }
