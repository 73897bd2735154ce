//go:build unix

package source

import (
	"fmt"
	"syscall"
)

// identity names a file in a way that survives its renaming. The device is left
// out because its number can change when the machine restarts.
func identity(f File) string {
	if stat, ok := f.Sys().(*syscall.Stat_t); ok {
		return fmt.Sprint(stat.Ino)
	}
	return f.Path
}
