package abi

import (
	"go/build"
	"os/exec"
	"strings"
	"testing"
)

func TestUncheckedVersionFailsTheBuild(t *testing.T) {
	output, err := exec.CommandContext(t.Context(), "go", "build", "-tags=go1.28", ".").CombinedOutput()
	if err == nil || !strings.Contains(string(output), "GOTOOLCHAIN=go1.27.3 GOEXPERIMENT= go build ./cmd/repl") {
		t.Errorf("error %v, output:\n%s", err, output)
	}
}

func TestSupportedConfigurations(t *testing.T) {
	for tags, expected := range map[string]bool{
		"go1.26":                            true,
		"go1.26 goexperiment.jsonv2":        true,
		"go1.26 goexperiment.runtimefreegc": false,
		"go1.27":                            false,
		"go1.27 goexperiment.jsonv2":        true,
		"go1.27 goexperiment.jsonv2 goexperiment.mapsplitgroup": false,
		"go1.27 go1.28 goexperiment.jsonv2":                     false,
	} {
		context := build.Context{BuildTags: strings.Fields(tags)}
		refused, err := context.MatchFile(".", "version_unsupported.go")
		if err != nil || refused == expected {
			t.Errorf("%s: supported = %t, expected %t (%v)", tags, !refused, expected, err)
		}
	}
}
