//go:build go1.28 || goexperiment.mapsplitgroup || goexperiment.runtimefreegc || (go1.27 && !goexperiment.jsonv2)

package abi

// This declaration fails the build, and the compiler prints the string. A layout
// that differs from the mirrors in this package would corrupt memory at run time.
const _ int = "Runnel supports Go 1.26 and 1.27, without the GOEXPERIMENTs mapsplitgroup, runtimefreegc and nojsonv2. Run: GOTOOLCHAIN=go1.27.3 GOEXPERIMENT= go build ./cmd/repl"
