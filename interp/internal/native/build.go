package native

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"time"
)

// A toolchain is how the go command must be run for its plugins to fit this program.
type toolchain struct {
	flags, env []string
	cgo        bool
}

func (t toolchain) String() string { return fmt.Sprintln(t.flags, t.env) }

var hostBuild = sync.OnceValue(func() toolchain {
	version, _, _ := strings.Cut(runtime.Version(), " ")
	version, _, _ = strings.Cut(version, "-X:")
	// A go command of another version switches to this one. Plugins import nothing, so it downloads nothing else.
	t := toolchain{env: []string{"GOTOOLCHAIN=" + version, "GOFLAGS=-mod=mod", "GOWORK=off", "GO111MODULE=on"}}
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return t
	}
	for _, setting := range info.Settings {
		switch key := setting.Key; {
		case slices.Contains([]string{"-race", "-msan", "-asan", "-trimpath", "-tags", "-gcflags", "-asmflags"}, key):
			t.flags = append(t.flags, key+"="+setting.Value)
		case strings.HasPrefix(key, "GO") || key == "CGO_ENABLED":
			t.env = append(t.env, key+"="+setting.Value)
			t.cgo = t.cgo || key == "CGO_ENABLED" && setting.Value == "1"
		}
	}
	return t
})

// Available returns why nothing can be compiled here, or nil.
func Available() error {
	if runtime.GOOS != "linux" && runtime.GOOS != "darwin" && runtime.GOOS != "freebsd" {
		return errors.New("Go has no plugins on " + runtime.GOOS) //nolint:staticcheck // a name
	}
	if !hostBuild().cgo {
		return errors.New("runnel was built without cgo, which needs a C compiler")
	}
	if _, err := exec.LookPath("go"); err != nil {
		return errors.New("no go command on PATH")
	}
	return nil
}

// build returns the path of the plugin with the given source, which name identifies.
func build(ctx context.Context, name, source string) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	cache = filepath.Join(cache, "runnel", "plugins")
	path, err := findPlugin(cache, name)
	if err == nil {
		now := time.Now()
		_ = os.Chtimes(path, now, now) // at worst, it is evicted early
		return path, nil
	}
	if err := Available(); err != nil {
		return "", err
	}
	if err := os.MkdirAll(cache, 0o700); err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp(cache, "build-")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.RemoveAll(dir); evict(cache) }()
	// Go refuses a second plugin with the same module path.
	if err := errors.Join(
		os.WriteFile(filepath.Join(dir, "go.mod"), []byte("module runnel/p"+name+"\n\ngo 1.26\n"), 0o600),
		os.WriteFile(filepath.Join(dir, "main.go"), []byte(source), 0o600),
	); err != nil {
		return "", err
	}
	// A job waits for this. Collecting garbage, and what only a debugger reads, would make it a third longer.
	link := "-ldflags=-w -compressdwarf=false"
	if runtime.GOOS == "linux" {
		link += " -s -B none"
		if slices.Contains(hostBuild().flags, "-race=true") {
			link += fmt.Sprintf(" -extldflags=-Wl,-Ttext-segment=%#x", raceAddress(name))
		}
	}
	cmd := exec.CommandContext(ctx, "go", slices.Concat([]string{"build", "-gcflags=all=-dwarf=false"}, hostBuild().flags,
		[]string{"-buildmode=plugin", "-buildvcs=false", "-gcflags=-d=checkptr=0 -dwarf=false", link, "-o", "plugin.so"})...)
	// Under a limit that its live heap exceeds, the compiler would collect without pause.
	memoryLimit := fmt.Sprint("GOMEMLIMIT=", 200<<20+100*len(source))
	cmd.Dir, cmd.Env = dir, slices.Concat(os.Environ(), hostBuild().env, []string{"GOTMPDIR=" + dir, "GOGC=off", memoryLimit})
	ownProcessGroup(cmd)
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("go build failed: %s", lastLine(string(output), err))
	}
	return storePlugin(filepath.Join(dir, "plugin.so"), cache, name)
}

// raceAddress is where a plugin asks to be loaded under the race detector, which
// dies if it looks back at code that lies above 1 TiB, as shared libraries do.
// The name spreads plugins over the free space between the program and its heap.
func raceAddress(name string) uint64 {
	const from, to, slot = 0x10 << 32, 0xc0 << 32, 1 << 21
	return from + uint64(crc32.ChecksumIEEE([]byte(name)))%((to-from)/slot)*slot
}

func lastLine(output string, err error) string {
	if output = strings.TrimSpace(output); output == "" {
		return err.Error()
	}
	return output[strings.LastIndexByte(output, '\n')+1:]
}
