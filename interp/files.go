package interp

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/runnel-go/runnel/display"
	"github.com/runnel-go/runnel/interp/internal/script"
)

// A FileCell is a cell of a script or notebook.
type FileCell = script.Cell

// ReadFile returns the cells of a script, in which lines of "// %%" separate
// them, or the code cells of an .ipynb notebook.
func ReadFile(path string) ([]FileCell, error) { return script.Read(path) }

// Decode returns the source code in r as UTF-8, without a byte-order mark.
func Decode(r io.Reader) io.Reader { return script.Decode(r) }

func load(c call) error {
	s, path := c.session, pathArgument(c.argument)
	absolute, err := filepath.Abs(path)
	if err != nil {
		return c.errorf("%w", err)
	}
	if slices.Contains(s.loading, absolute) {
		return c.errorf("%s loads itself", path)
	}
	cells, err := script.Read(path)
	if err != nil {
		return c.errorf("%w", err)
	}
	s.loading = append(s.loading, absolute)
	defer func() { s.loading = s.loading[:len(s.loading)-1] }()
	for i, cell := range cells {
		if err := c.run.cell(c.ctx, fmt.Sprintf("%s cell %d", filepath.Base(path), i+1), cell.Source); err != nil {
			return cell.Locate(err)
		}
	}
	return nil
}

func save(c call) error {
	s := c.session
	argument, force := strings.CutPrefix(c.argument+" ", "-f ")
	path := pathArgument(strings.TrimSpace(argument))
	if path == "" {
		return c.errorf("needs the name of a file")
	}
	if strings.EqualFold(filepath.Ext(path), ".ipynb") {
		return c.errorf("writes a script, not a notebook; choose a name that does not end in .ipynb")
	}
	absolute, err := filepath.Abs(path)
	if err != nil {
		return c.errorf("%w", err)
	}
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Size() > 0 && !force && !s.saved[absolute] {
		return c.errorf("%s exists; :save -f overwrites it", path)
	}
	for _, job := range s.Jobs() {
		job.markCellsIfFailed() // its end may not have been dealt with yet
	}
	cells := listSavedCells(s.recorded)
	if err := os.WriteFile(path, []byte(script.Join(cells)), 0o666); err != nil {
		return c.errorf("%w", err)
	}
	s.saved[absolute] = true
	c.note(fmt.Sprintf("saved %s to %s", display.Count(int64(len(cells)), "cell"), path))
	return nil
}

// pathArgument takes a path bare or quoted.
func pathArgument(argument string) string {
	if unquoted, err := strconv.Unquote(argument); err == nil {
		argument = unquoted
	}
	return expandHome(argument)
}

func expandHome(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, rest)
		}
	}
	return path
}
