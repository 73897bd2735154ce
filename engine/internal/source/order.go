package source

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// The name of a rotated log: its stem, a counter or a date, and the extensions that follow.
var rotatedLog = regexp.MustCompile(`^(.+?)(?:\.(0|[1-9]\d{0,3})|[._-](\d{4}-?\d\d-?\d\d[\dT_.-]*?))(\.log)?(?:\.gz)?$`)

// The generations of a log, oldest first.
const (
	datedGeneration = iota
	numberedGeneration
	currentGeneration
)

type sortKey struct {
	file       File
	log        string // the path that the file had before it was rotated
	generation int
	counter    int
}

// sortFiles sorts by path, with numbers compared by value and rotated logs oldest first.
func sortFiles(files []File) {
	keys := make([]sortKey, len(files))
	for i, f := range files {
		keys[i] = newSortKey(f)
	}
	slices.SortFunc(keys, func(a, b sortKey) int {
		return cmp.Or(compareNatural(a.log, b.log), strings.Compare(a.log, b.log), cmp.Compare(a.generation, b.generation),
			cmp.Compare(b.counter, a.counter), compareNatural(a.file.Path, b.file.Path), strings.Compare(a.file.Path, b.file.Path))
	})
	for i, key := range keys {
		files[i] = key.file
	}
}

func newSortKey(f File) sortKey {
	key := sortKey{file: f, log: f.Path, generation: currentGeneration}
	directory, name := filepath.Split(f.Path)
	match := rotatedLog.FindStringSubmatch(name)
	if match == nil {
		return key
	}
	log, counter, extension := directory+match[1]+match[4], match[2], match[4]
	if counter == "" {
		key.log, key.generation = log, datedGeneration
		return key
	}
	// The counters of data.1 and worker.1.log ascend, unless the current log is there too.
	info, err := os.Stat(log)
	if err == nil && !info.IsDir() || extension == "" && strings.HasSuffix(log, "log") {
		key.log, key.generation = log, numberedGeneration
		key.counter, _ = strconv.Atoi(counter) // it has at most four digits
	}
	return key
}

// compareNatural compares paths component by component, and runs of digits by value.
func compareNatural(a, b string) int {
	for a != "" && b != "" {
		digitsA, digitsB := countLeadingDigits(a), countLeadingDigits(b)
		var order int
		if digitsA > 0 && digitsB > 0 {
			numberA, numberB := strings.TrimLeft(a[:digitsA], "0"), strings.TrimLeft(b[:digitsB], "0")
			order = cmp.Or(cmp.Compare(len(numberA), len(numberB)), strings.Compare(numberA, numberB))
			a, b = a[digitsA:], b[digitsB:]
		} else {
			order = cmp.Compare(getByteRank(a[0]), getByteRank(b[0]))
			a, b = a[1:], b[1:]
		}
		if order != 0 {
			return order
		}
	}
	return cmp.Compare(len(a), len(b))
}

func countLeadingDigits(text string) (count int) {
	for count < len(text) && '0' <= text[count] && text[count] <= '9' {
		count++
	}
	return count
}

func getByteRank(b byte) int {
	if os.IsPathSeparator(b) {
		return -1
	}
	return int(b)
}
