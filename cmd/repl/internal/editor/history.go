package editor

import (
	"errors"
	"io/fs"
	"os"
	"strconv"
	"strings"
)

const historyLimit = 1000

// A History is the path of a file of earlier entries, one quoted entry a line.
// Entries can hold secrets, so only its owner may read it.
type History string

// Load returns the latest entries, oldest first, and trims a file that has grown long.
func (h History) Load() ([]string, error) {
	data, err := os.ReadFile(string(h))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	lines := strings.SplitAfter(string(data), "\n")
	latest := lines[max(0, len(lines)-1-historyLimit):]
	var entries []string
	for _, line := range latest {
		if entry, err := strconv.Unquote(strings.TrimSpace(line)); err == nil {
			entries = append(entries, entry)
		}
	}
	if len(lines) > 2*historyLimit && len(entries) == historyLimit {
		err = os.WriteFile(string(h), []byte(strings.Join(latest, "")), 0o600)
	}
	return entries, err
}

// Add appends an entry. Sessions that run side by side can share the file.
func (h History) Add(entry string) error {
	file, err := os.OpenFile(string(h), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(strconv.Quote(entry) + "\n")
	return errors.Join(err, file.Close())
}
