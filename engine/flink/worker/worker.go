// Package worker is for a program that hosts pipelines, as a session does, and
// that a cluster starts as a worker. Pipelines never need it.
package worker

import (
	"github.com/runnel-go/runnel/engine/host"
	"github.com/runnel-go/runnel/engine/internal/remote"
)

// Serve runs the task that the cluster has given this process. Unpack returns
// what [host.Shipper] packed into the files in dir.
func Serve(unpack func(dir string) (root any, runner host.Runner, err error)) error {
	return remote.Serve(unpack)
}
