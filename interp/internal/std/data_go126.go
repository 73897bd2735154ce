//go:build !go1.27

package std

import "embed"

// GoVersion is the version of the language and of the standard library in cells: that of the toolchain that built this program.
const GoVersion = "go1.26"

//go:embed data/go1.26/*.zip
var data embed.FS
