package native

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/runnel-go/runnel/interp/internal/rt"
)

func TestCorruptPluginIsRebuilt(t *testing.T) {
	if err := Available(); err != nil || runtime.GOOS == "darwin" {
		t.Skip("needs plugins, and XDG_CACHE_HOME to move their cache: ", err)
	}
	if os.Getenv("GOCACHE") == "" { // keep the go command's own cache
		directory, err := os.UserCacheDir()
		if err != nil {
			t.Fatal(err)
		}
		t.Setenv("GOCACHE", filepath.Join(directory, "go-build"))
	}
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	for name, corrupt := range map[string]func(content []byte) []byte{
		"truncated":   func(content []byte) []byte { return content[:len(content)/2] },
		"one bit off": func(content []byte) []byte { content[len(content)/3] ^= 1; return content },
	} {
		path, err := Build(t.Context(), nil, nil)
		if err != nil {
			t.Fatal(err)
		}
		content, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		worker := t.TempDir()
		content = corrupt(content)
		for _, target := range []string{path, filepath.Join(worker, filepath.Base(path))} {
			_ = os.Remove(target) // it may be mapped into this process
			if err := os.WriteFile(target, content, 0o600); err != nil {
				t.Fatal(err)
			}
		}
		if _, err := Load(worker, rt.NewWorld(), nil, nil); err == nil {
			t.Errorf("%s: a worker loaded the plugin", name)
		}
		if _, err := Compile(t.Context(), rt.NewWorld(), nil, nil); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		if _, err := findPlugin(filepath.Dir(path), generate(nil, nil).hash()); err != nil {
			t.Errorf("%s: the plugin was not rebuilt: %v", name, err)
		}
	}
}
