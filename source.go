// Package runnel carries the source of the libraries that pipelines import, so
// that an installed program can write modules that build without a checkout.
// Pipelines themselves import [github.com/runnel-go/runnel/engine].
package runnel

import "embed"

// Source is the root of this module, without the packages of the session.
//
//go:embed go.mod go.sum LICENSE engine display
var Source embed.FS
