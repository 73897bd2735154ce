package kernel

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
)

const specName = "runnel"

//go:embed logo.svg
var logo []byte

// Install writes the kernelspec, for the user or else below prefix, and returns
// its folder. Jupyter will start this program with the given flags. If the
// program is a temporary file, as with `go run`, the kernelspec gets a copy.
func Install(prefix string, flags ...string) (string, error) {
	dir, err := specDir(prefix)
	if err != nil {
		return "", err
	}
	program, err := os.Executable()
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	if isTemporary(program) {
		data, err := os.ReadFile(program)
		if err != nil {
			return "", err
		}
		program = filepath.Join(dir, specName+filepath.Ext(program))
		if err := replaceFile(program, data, 0o755); err != nil {
			return "", err
		}
	}
	spec, err := json.MarshalIndent(object{
		"argv":           slices.Concat([]string{program, "kernel"}, flags, []string{"{connection_file}"}),
		"display_name":   "Go (Runnel)",
		"language":       "go",
		"interrupt_mode": "message",
	}, "", "  ")
	if err != nil {
		return "", err
	}
	return dir, errors.Join(replaceFile(filepath.Join(dir, "kernel.json"), spec, 0o644), replaceFile(filepath.Join(dir, "logo-svg.svg"), logo, 0o644))
}

// specDir follows the rules of `jupyter --data-dir`.
func specDir(prefix string) (string, error) {
	data := os.Getenv("JUPYTER_DATA_DIR")
	switch home, err := os.UserHomeDir(); {
	case prefix != "":
		data = filepath.Join(prefix, "share", "jupyter")
	case data != "":
	case err != nil:
		return "", err
	case runtime.GOOS == "darwin":
		data = filepath.Join(home, "Library", "Jupyter")
	case runtime.GOOS == "windows":
		data = filepath.Join(os.Getenv("APPDATA"), "jupyter")
	default:
		data = filepath.Join(cmp.Or(os.Getenv("XDG_DATA_HOME"), filepath.Join(home, ".local", "share")), "jupyter")
	}
	return filepath.Abs(filepath.Join(data, "kernels", specName))
}

// isTemporary knows the go command's work folders, and the entries of its cache.
func isTemporary(program string) bool {
	built := regexp.MustCompile(`/go-build\d*/|/[0-9a-f]{64}-d/`)
	return built.MatchString(filepath.ToSlash(program)) || strings.HasPrefix(program, filepath.Clean(os.TempDir())+string(filepath.Separator))
}

// replaceFile works even if the old file is a program that is running.
func replaceFile(path string, data []byte, mode os.FileMode) error {
	fresh := path + ".new"
	if err := os.WriteFile(fresh, data, mode); err != nil {
		return err
	}
	return os.Rename(fresh, path)
}
