//go:build !unix

package native

import "os/exec"

func ownProcessGroup(*exec.Cmd) {}
