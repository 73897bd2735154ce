package source

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/runnel-go/runnel/engine/internal/format"
)

// A File is a file to read, as it was when it was listed.
type File struct {
	Path string
	fs.FileInfo
}

// List returns the files that a path, folder or glob stands for, in the order
// of sortFiles. As in Flink, names that begin with "." or "_" are passed over unless
// they are asked for.
func List(path string) ([]File, error) {
	roots := []string{path}
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) && strings.ContainsAny(path, "*?[") {
		if roots, err = filepath.Glob(path); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		if !isHidden(path) {
			roots = slices.DeleteFunc(roots, isHidden)
		}
		if len(roots) == 0 {
			return nil, fmt.Errorf("%w %s", errNoMatch, path)
		}
	}
	var files []File
	for _, root := range roots {
		if err := walk(root, nil, &files); err != nil {
			return nil, err
		}
	}
	sortFiles(files)
	return files, nil
}

func isHidden(path string) bool { return strings.IndexAny(filepath.Base(path), "._") == 0 }

// walk follows symbolic links, but not into a folder that it is already in.
func walk(path string, parents []fs.FileInfo, files *[]File) error {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) && len(parents) > 0 {
		if _, err := os.Lstat(path); err != nil {
			return nil // it has gone since its folder was read
		}
	}
	if err != nil {
		return format.Unreadable(path, err)
	}
	if !info.IsDir() {
		if len(parents) == 0 || info.Mode().IsRegular() {
			*files = append(*files, File{path, info})
		}
		return nil
	}
	if slices.ContainsFunc(parents, func(p fs.FileInfo) bool { return os.SameFile(p, info) }) {
		return nil
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return format.Unreadable(path, err)
	}
	for _, e := range entries {
		if !isHidden(e.Name()) {
			if err := walk(filepath.Join(path, e.Name()), append(parents, info), files); err != nil {
				return err
			}
		}
	}
	return nil
}

var errNoMatch = errors.New("no file matches")

// isAbsent reports whether err says that a path or glob has no file.
func isAbsent(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, errNoMatch) }
