package native

import (
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"plugin"
	"slices"
	"strings"
	"sync"
	"time"
)

// The dynamic loader kills the process on a truncated or corrupt file. So a plugin's file
// name holds the checksum of its content, and one rename publishes both.

// computeFileName returns the name that the file at path must have, as the plugin with the given name.
func computeFileName(name, path string) (string, error) {
	content, err := os.ReadFile(path)
	return fmt.Sprintf("%s-%08x.so", name, crc32.ChecksumIEEE(content)), err
}

// storePlugin moves the file at path into directory, and returns its new path.
func storePlugin(path, directory, name string) (string, error) {
	fileName, err := computeFileName(name, path)
	if err != nil {
		return "", err
	}
	stored := filepath.Join(directory, fileName)
	return stored, os.Rename(path, stored)
}

// findPlugin returns the path of an intact plugin in directory. It removes corrupt ones.
func findPlugin(directory, name string) (string, error) {
	entries, err := os.ReadDir(directory)
	if err != nil {
		return "", err
	}
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), name+"-") {
			continue
		}
		path := filepath.Join(directory, entry.Name())
		expected, err := computeFileName(name, path)
		if err == nil && expected == entry.Name() {
			return path, nil
		}
		_ = os.RemoveAll(path) // if it stays, it is skipped again
	}
	return "", fmt.Errorf("plugin %s in %s is missing or fails its checksum", name, directory)
}

var opened = struct {
	sync.Mutex
	plugins map[string]*plugin.Plugin
}{plugins: map[string]*plugin.Plugin{}}

// openPlugin opens each name once: Go refuses a rebuilt plugin, whose path differs, if the first is loaded.
func openPlugin(name, path string) (*plugin.Plugin, error) {
	opened.Lock()
	defer opened.Unlock()
	if opened.plugins[name] != nil {
		return opened.plugins[name], nil
	}
	loaded, err := plugin.Open(path)
	if err == nil {
		opened.plugins[name] = loaded
	}
	return loaded, err
}

// cachedPlugins bounds the cache, at about 2 MB each.
const cachedPlugins = 64

// evict removes what was used longest ago, and the remains of killed builds with it.
func evict(cache string) {
	entries, _ := os.ReadDir(cache) // a cache that cannot be tidied still works
	used := map[string]time.Time{}
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			used[entry.Name()] = info.ModTime()
		}
	}
	slices.SortFunc(entries, func(a, b os.DirEntry) int { return used[b.Name()].Compare(used[a.Name()]) })
	for _, entry := range entries[min(cachedPlugins, len(entries)):] {
		_ = os.RemoveAll(filepath.Join(cache, entry.Name()))
	}
}
